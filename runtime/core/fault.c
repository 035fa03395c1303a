#include "core/fault.h"

#include "core/code_map.h"
#include "core/hart.h"
#include "support/sanitizers.h"

#include <sys/mman.h>

enum { SIGNAL_STACK_SIZE = 256 << 10, SIGNAL_STACK_GUARD = 64 << 10 };

struct guard {
    uintptr_t sp, fault_sp;
    const rvbox_sandbox *box;
    struct host_fault *fault;
};

_Thread_local struct thread this_thread __attribute__((tls_model("initial-exec")));

static struct sigaction previous_actions[SIGSEGV + 1];
_Static_assert(SIGILL < SIGSEGV && SIGBUS < SIGSEGV && SIGFPE < SIGSEGV, "");
static pthread_key_t signal_stack_key;

bool fault_guard(const rvbox_sandbox *box, void (*function)(void *), void *argument, struct host_fault *fault)
{
    struct guard guard = { .box = box, .fault = fault }, *outer = this_thread.guard;
    this_thread.guard = &guard;
    bool returned = platform_call(&guard.sp, function, argument) == PLATFORM_RETURNED;
    this_thread.guard = outer;
    if (!returned && __asan_unpoison_memory_region)
        __asan_unpoison_memory_region((void *)guard.fault_sp, guard.sp - guard.fault_sp);
    return returned;
}

/* Does what would have happened without our handler. */
static void pass_on(int number, siginfo_t *info, void *uc)
{
    struct sigaction *previous = &previous_actions[number], action = *previous;
    bool was_sent = info->si_code <= 0;
    if (action.sa_handler == SIG_IGN && was_sent) return;
    if (action.sa_handler == SIG_DFL || action.sa_handler == SIG_IGN) {
        signal(number, SIG_DFL); /* a fault happens again on return */
        if (was_sent) raise(number);
        return;
    }
    if (action.sa_flags & SA_RESETHAND) *previous = (struct sigaction){ .sa_handler = SIG_DFL };
    sigset_t mask = ((ucontext_t *)uc)->uc_sigmask;
    sigorset(&mask, &mask, &action.sa_mask);
    if (!(action.sa_flags & SA_NODEFER)) sigaddset(&mask, number);
    pthread_sigmask(SIG_SETMASK, &mask, NULL);
    if (action.sa_flags & SA_SIGINFO)
        action.sa_sigaction(number, info, uc);
    else
        action.sa_handler(number);
}

static struct host_fault describe(const rvbox_sandbox *box, const siginfo_t *info, const ucontext_t *uc)
{
    return (struct host_fault){ ((uintptr_t)info->si_addr - (uintptr_t)box->base) & box->mask, signal_pc(uc),
                                .is_bus_error = info->si_signo == SIGBUS };
}

bool rvbox_handle_signal(int number, void *signal_info, void *uc)
{
    const siginfo_t *info = signal_info;
    rvbox_hart *hart = info->si_code > 0 ? this_thread.hart : NULL;
    if (number == SIGFPE && hart && hart->context.flag_watch == WATCH_ON) {
        signal_stop_trapping(uc);
        hart_watch_later(hart);
        return true;
    }
    bool is_access = number == SIGSEGV || number == SIGBUS;
    if (!is_access && number != SIGILL && number != SIGFPE) return false;
    struct guard *guard = is_access && info->si_code > 0 ? this_thread.guard : NULL;
    uintptr_t address = (uintptr_t)info->si_addr;
    if (hart && signal_pc(uc) == (uintptr_t)platform_reentry) {
        signal_restore(uc, hart_saved_state(hart));
    } else if (hart && code_map_unit_at(hart->code, signal_pc(uc))) {
        /* The verifier lets through what the CPU itself refuses, such as a division by zero. */
        bool is_illegal = !is_access || !sandbox_spans(hart->box, address);
        hart->host_fault = is_illegal ? (struct host_fault){ .native_pc = signal_pc(uc), .is_illegal = true }
                                      : describe(hart->box, info, uc);
        hart->can_reenter = !is_illegal && signal_state_size(uc) <= SAVED_STATE_SIZE;
        if (hart->can_reenter) signal_save(uc, hart_saved_state(hart));
        signal_unwind(uc, hart->context.host_sp);
    } else if (hart && sandbox_spans(hart->box, address) && hart->code->baseline &&
               baseline_recover(hart->code->baseline, uc, &hart->context.cpu)) {
        hart->host_fault = describe(hart->box, info, uc);
        signal_unwind(uc, hart->context.host_sp);
    } else if (guard && (sandbox_spans(guard->box, address) || number == SIGBUS)) {
        *guard->fault = describe(guard->box, info, uc);
        guard->fault_sp = signal_sp(uc);
        signal_unwind(uc, guard->sp);
    } else {
        return false;
    }
    return true;
}

static void on_fault(int number, siginfo_t *info, void *uc)
{
    if (!rvbox_handle_signal(number, info, uc)) pass_on(number, info, uc);
}

static void free_signal_stack(void *start)
{
    stack_t current;
    if (!sigaltstack(NULL, &current) && current.ss_sp == (char *)start + SIGNAL_STACK_GUARD)
        sigaltstack(&(stack_t){ .ss_flags = SS_DISABLE }, NULL);
    munmap(start, SIGNAL_STACK_GUARD + SIGNAL_STACK_SIZE);
}

static void catch_signal(int number)
{
    struct sigaction action = { .sa_sigaction = on_fault, .sa_flags = SA_SIGINFO | SA_ONSTACK };
    sigfillset(&action.sa_mask);
    sigaction(number, &action, &previous_actions[number]);
}

static void install(void)
{
    pthread_key_create(&signal_stack_key, free_signal_stack);
    catch_signal(SIGSEGV);
    catch_signal(SIGBUS);
}

void fault_install_handlers(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, install);
}

static void install_for_illegal_code(void)
{
    catch_signal(SIGILL);
    catch_signal(SIGFPE);
}

void fault_catch_illegal_code(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, install_for_illegal_code);
}

/* Without memory for one, handlers run on the interrupted stack, where a native stack keeps room for them. */
void fault_prepare_thread(void)
{
    this_thread.has_signal_stack = true;
    stack_t current;
    if (sigaltstack(NULL, &current) || !(current.ss_flags & SS_DISABLE)) return;
    char *start = mmap(NULL, SIGNAL_STACK_GUARD + SIGNAL_STACK_SIZE, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);
    if (start == MAP_FAILED) return;
    mprotect(start, SIGNAL_STACK_GUARD, PROT_NONE);
    sigaltstack(&(stack_t){ .ss_sp = start + SIGNAL_STACK_GUARD, .ss_size = SIGNAL_STACK_SIZE }, NULL);
    pthread_setspecific(signal_stack_key, start);
}
