#include "linux/signals.h"

#include "abi/page.h"
#include "linux/family.h"

#include <sys/mman.h>

/* By default these would dump the host's core. They end in a report instead. */
#define CORE_SIGNALS                                                                                         \
    (FAULT_SIGNALS | SIGNAL_BIT(SIGQUIT) | SIGNAL_BIT(SIGTRAP) | SIGNAL_BIT(SIGABRT) | SIGNAL_BIT(SIGXCPU) | \
     SIGNAL_BIT(SIGXFSZ) | SIGNAL_BIT(SIGSYS))

/* An instruction raises these, with a positive code. */
#define SYNCHRONOUS_SIGNALS (FAULT_SIGNALS | SIGNAL_BIT(SIGTRAP) | SIGNAL_BIT(SIGSYS))

/* The code of signals_interrupt()'s SIGBUS. */
enum { CODE_INTERRUPT = SI_DETHREAD };

/* Whether we carry out the default action of a signal, which is then to end the process. */
static bool ends_process_here(int signal)
{
    return SIGNAL_BIT(signal) &
           (current_space()->shares_memory ? ~(HARMLESS_SIGNALS | UNBLOCKABLE_SIGNALS) : CORE_SIGNALS);
}

static bool is_synchronous(int signal, const siginfo_t *info)
{
    return signal >= 1 && signal <= GUEST_SIGNALS && SYNCHRONOUS_SIGNALS & SIGNAL_BIT(signal) &&
           info->si_code > 0;
}

static void send_again(const siginfo_t *info)
{
    syscall(SYS_rt_tgsigqueueinfo, getpid(), gettid(), info->si_signo, info);
}

/* We read a library's mapping long after it is loaded, for a report or a translation, and by then its file
 * may have been truncated. Its readers take the zeroes for a damaged file. */
static bool replace_lost_page(void *address)
{
    size_t size = getpagesize();
    void *page = (void *)align_down((uintptr_t)address, size);
    return mmap(page, size, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) != MAP_FAILED;
}

static void keep_for_guest(struct thread *thread, int signal, const siginfo_t *info)
{
    int slot = FAULT_SIGNALS & SIGNAL_BIT(signal) ? signal : CAUGHT_OTHER;
    struct caught_signal *caught = &thread->signals.caught[slot];
    if (!caught->waits) {
        caught->info = *info;
        caught->waits = true;
    } else if (slot == CAUGHT_OTHER) {
        int saved = errno;
        send_again(info);
        errno = saved;
    }
}

static void on_host_signal(int signal, siginfo_t *info, void *context)
{
    struct thread *thread = current_thread;
    if ((signal == SIGFPE || signal == SIGILL) && rvbox_handle_signal(signal, info, context)) return;
    if (is_synchronous(signal, info)) {
        /* The sandbox's handler has already taken the guest's faults, so this one is in rvbox's own code. */
        if (signal == SIGBUS && info->si_code == BUS_ADRERR && replace_lost_page(info->si_addr)) return;
        host_set_action(signal, SIG_DFL, 0);
        send_again(info);
        return;
    }
    if (!thread) return;

    if (signal != SIGBUS || info->si_code != CODE_INTERRUPT) keep_for_guest(thread, signal, info);
    /* Block the other signals on return, until this one is delivered. The kernel's mask is the first 8 bytes
     * of the C library's sigset_t. */
    uint64_t others = ~FAULT_SIGNALS;
    memcpy(&((ucontext_t *)context)->uc_sigmask, &others, sizeof others);
    thread->attention = 1;
    host_call_abandon(context);
    if (thread->hart) rvbox_hart_interrupt(thread->hart);
}

static void mirror_action(int signal, const struct guest_action *action)
{
    if (FAULT_SIGNALS & SIGNAL_BIT(signal)) return;
    void *handler = on_host_signal;
    if (action->handler == GUEST_SIG_IGN) handler = SIG_IGN;
    if (action->handler == GUEST_SIG_DFL && !ends_process_here(signal)) handler = SIG_DFL;
    /* With the guest's SA_RESTART, the host kernel decides which calls are made again. */
    unsigned long flags = action->flags & (SA_RESTART | SA_NOCLDSTOP | SA_NOCLDWAIT);
    host_set_action(signal, handler, flags | SA_SIGINFO | SA_ONSTACK);
}

/* The caller holds the process's lock. */
static struct guest_action *action_of(struct process *process, int signal)
{
    struct guest_action *action = &process->actions[signal];
    if (!(process->known_actions & SIGNAL_BIT(signal)) && host_handler_of(signal) == SIG_IGN)
        action->handler = GUEST_SIG_IGN;
    process->known_actions |= SIGNAL_BIT(signal);
    return action;
}

void signals_init(struct thread *thread)
{
    struct process *process = thread->process;
    for (int signal = 1; signal <= GUEST_SIGNALS; signal++) {
        if (!(CORE_SIGNALS & SIGNAL_BIT(signal))) continue;
        if (host_set_action(signal, on_host_signal, SA_SIGINFO | SA_ONSTACK) != SIG_IGN) continue;
        process->actions[signal].handler = GUEST_SIG_IGN;
        mirror_action(signal, &process->actions[signal]);
    }
    process->known_actions = CORE_SIGNALS;
    signals_unblock(thread);
}

void signals_reclaim(struct process *process)
{
    enum { LIBC_SIGNAL = 32 };
    pthread_mutex_lock(&process->lock);
    for (int signal = LIBC_SIGNAL; signal <= LIBC_SIGNAL + 1; signal++)
        if (process->known_actions & SIGNAL_BIT(signal)) mirror_action(signal, &process->actions[signal]);
    pthread_mutex_unlock(&process->lock);
}

void signals_catch_fatal(struct process *process)
{
    pthread_mutex_lock(&process->lock);
    bool is_first = !atomic_exchange(&process->space->shares_memory, true);
    for (int signal = 1; is_first && signal <= GUEST_SIGNALS; signal++)
        if (ends_process_here(signal) && action_of(process, signal)->handler == GUEST_SIG_DFL)
            mirror_action(signal, &process->actions[signal]);
    pthread_mutex_unlock(&process->lock);
    family_ask_for_notice(process);
}

void signals_drop_handlers(struct thread *thread)
{
    for (int signal = 1; signal <= GUEST_SIGNALS; signal++)
        if (!(FAULT_SIGNALS & SIGNAL_BIT(signal)) && host_handler_of(signal) == on_host_signal)
            host_set_action(signal, SIG_DFL, 0);
    thread->attention = 0;
}

void signals_interrupt(pid_t process, pid_t thread)
{
    siginfo_t info = { .si_signo = SIGBUS, .si_code = CODE_INTERRUPT };
    syscall(SYS_rt_tgsigqueueinfo, process, thread, SIGBUS, &info);
}

void signals_block(void) { host_set_mask(~FAULT_SIGNALS); }

void signals_block_for_exec(const struct thread *thread)
{
    host_set_mask(UINT64_MAX);
    for (int slot = CAUGHT_OTHER + 1; slot < CAUGHT_SLOTS; slot++)
        if (thread->signals.caught[slot].waits) send_again(&thread->signals.caught[slot].info);
}

void signals_unblock(const struct thread *thread) { host_set_mask(thread->signals.mask & ~FAULT_SIGNALS); }

static uint64_t caught_signals(const struct thread *thread)
{
    uint64_t set = 0;
    for (int slot = 0; slot < CAUGHT_SLOTS; slot++)
        if (thread->signals.caught[slot].waits) set |= SIGNAL_BIT(thread->signals.caught[slot].info.si_signo);
    return set;
}

/* The host does not know of a fault signal that is pending, so it cannot deliver one that `mask` unblocks. */
static bool unblocks_caught(struct thread *thread, uint64_t mask)
{
    if (!(caught_signals(thread) & ~mask)) return false;
    thread->attention = 1;
    rvbox_hart_interrupt(thread->hart);
    return true;
}

long signals_set_mask(struct thread *thread, uint64_t mask)
{
    uint64_t host_mask = mask & ~FAULT_SIGNALS;
    if (host_mask != (thread->signals.mask & ~FAULT_SIGNALS)) {
        long error = HOST_CALL(rt_sigprocmask, SIG_SETMASK, &host_mask, NULL, sizeof host_mask);
        if (error) return error;
    } else if (thread->attention) {
        return HOST_RESTART;
    }
    thread->signals.mask = mask & ~UNBLOCKABLE_SIGNALS;
    unblocks_caught(thread, mask);
    return 0;
}

long signals_begin_wait(struct thread *thread, uint64_t mask)
{
    thread->signals.wait_mask = mask & ~UNBLOCKABLE_SIGNALS;
    thread->signals.waited = true;
    return unblocks_caught(thread, mask | ~thread->signals.mask) ? -EINTR : 0;
}

void signals_end_wait(struct thread *thread, long result)
{
    if (result != -EINTR || !thread->attention) thread->signals.waited = false;
}

bool signals_restart_call(struct thread *thread, bool ends_at_handler)
{
    const struct thread_signals *signals = &thread->signals;
    bool restarts = thread->attention && !signals->caught[CAUGHT_OTHER].waits;
    uint64_t due = caught_signals(thread) & ~(signals->waited ? signals->wait_mask : signals->mask);
    pthread_mutex_lock(&thread->process->lock);
    for (int signal = 1; restarts && signal <= GUEST_SIGNALS; signal++) {
        const struct guest_action *action = &thread->process->actions[signal];
        if (due & SIGNAL_BIT(signal) && action->handler > GUEST_SIG_IGN)
            restarts = !ends_at_handler && action->flags & SA_RESTART;
    }
    pthread_mutex_unlock(&thread->process->lock);
    return restarts;
}

struct guest_action signals_take_action(struct process *process, int signal)
{
    pthread_mutex_lock(&process->lock);
    struct guest_action *current = action_of(process, signal), action = *current;
    if (action.handler > GUEST_SIG_IGN && action.flags & SA_RESETHAND) {
        current->handler = GUEST_SIG_DFL;
        mirror_action(signal, current);
    }
    pthread_mutex_unlock(&process->lock);
    return action;
}

static void deliver(struct thread *thread, const siginfo_t *info)
{
    int signal = info->si_signo;
    if (thread->process->config->strace) strace_signal(signal, thread->process->deadline_ns);
    struct guest_action action = signals_take_action(thread->process, signal);
    if (action.handler == GUEST_SIG_IGN) return;
    if (action.handler != GUEST_SIG_DFL) {
        if (frame_push(thread, &action, info)) return;
        signal = SIGSEGV;
    }
    if (ends_process_here(signal))
        process_end((rvbox_linux_result){ .end = RVBOX_LINUX_SIGNALLED, .signal = signal });
    send_again(info); /* the action has become the default since, and that is the host's too */
}

void signals_deliver(struct thread *thread)
{
    struct thread_signals *signals = &thread->signals;
    if (!signals->caught[CAUGHT_OTHER].waits) signals_block();
    do {
        thread->attention = 0;
        if (thread->process->is_ending) process_wait_for_end();
        process_end_if_due();
        for (int slot = 0; slot < CAUGHT_SLOTS; slot++) {
            struct caught_signal *caught = &signals->caught[slot];
            uint64_t mask = signals->waited ? signals->wait_mask : signals->mask;
            if (!caught->waits) continue;
            siginfo_t info = caught->info;
            bool blocked = mask & SIGNAL_BIT(info.si_signo);
            if (blocked && slot != CAUGHT_OTHER) continue;
            caught->waits = false;
            if (blocked)
                send_again(&info); /* blocked since it was caught, by the mask of another handler */
            else
                deliver(thread, &info);
        }
    } while (thread->attention);
    signals->waited = false;
    signals_unblock(thread);
}

long sys_rt_sigaction(struct call *call)
{
    int signal = (int)call->raw[0];
    const struct guest_action *wanted = call->arg[1].p;
    struct guest_action *old = call->arg[2].p;
    if (call->raw[3] != sizeof(uint64_t) || signal < 1 || signal > GUEST_SIGNALS) return -EINVAL;
    if (wanted && UNBLOCKABLE_SIGNALS & SIGNAL_BIT(signal)) return -EINVAL;

    pthread_mutex_lock(&call->process->lock);
    struct guest_action *action = action_of(call->process, signal);
    if (old) *old = *action;
    if (wanted) {
        *action =
            (struct guest_action){ wanted->handler, wanted->flags, wanted->mask & ~UNBLOCKABLE_SIGNALS };
        mirror_action(signal, action);
    }
    /* Ignoring a signal discards it even while it is blocked. The host does that for the others. */
    if (wanted && wanted->handler == GUEST_SIG_IGN && FAULT_SIGNALS & SIGNAL_BIT(signal))
        for (struct thread *thread = call->process->threads; thread; thread = thread->next)
            thread->signals.caught[signal].waits = false;
    pthread_mutex_unlock(&call->process->lock);
    return 0;
}

long sys_rt_sigprocmask(struct call *call)
{
    const uint64_t *set = call->arg[1].p;
    uint64_t *old = call->arg[2].p, mask = call->thread->signals.mask;
    if (call->raw[3] != sizeof mask) return -EINVAL;
    if (old) *old = mask;
    if (!set) return 0;
    return mask_change(&mask, (int)call->raw[0], *set) ? signals_set_mask(call->thread, mask) : -EINVAL;
}

long sys_rt_sigpending(struct call *call)
{
    long result = call_pass_on(call);
    uint64_t *set = call->arg[0].p;
    *set = (*set | caught_signals(call->thread)) & call->thread->signals.mask;
    return result;
}

/* The host never blocks a fault signal, so one that came before the call has been caught. SIGSEGV and SIGBUS
 * are caught during it too, since they may be rvbox's own, and the call then restarts. */
long sys_rt_sigtimedwait(struct call *call)
{
    uint64_t *set = call->arg[0].p;
    for (int slot = CAUGHT_OTHER + 1; call->raw[3] == sizeof *set && slot < CAUGHT_SLOTS; slot++) {
        struct caught_signal *caught = &call->thread->signals.caught[slot];
        if (!caught->waits || !(*set & SIGNAL_BIT(slot))) continue;
        if (call->arg[1].p) memcpy(call->arg[1].p, &caught->info, sizeof caught->info);
        caught->waits = false;
        return slot;
    }
    *set &= ~FAULT_SIGNALS | SIGNAL_BIT(SIGFPE) | SIGNAL_BIT(SIGILL);
    return call_pass_on(call);
}

/* SIGKILL cannot be caught, so have its targets release their robust mutexes first. `pid` is as for kill().
 */
static void before_sending(pid_t pid, int signal)
{
    if (signal != SIGKILL) return;
    family_give_notice(pid);
    if (pid > 0 && family_is_caller(pid))
        process_end((rvbox_linux_result){ .end = RVBOX_LINUX_SIGNALLED, .signal = SIGKILL });
}

long sys_kill(struct call *call)
{
    pid_t pid = (pid_t)call->raw[0];
    int signal = (int)call->raw[1];
    before_sending(pid, signal);
    bool kills_own_group = signal == SIGKILL && (!pid || (pid < -1 && pid == -getpgrp()));
    if (kills_own_group) process_begin_end();
    long result = policy_allows(RIGHT_PROCESSES) ? host_result(kill(pid, signal)) : family_kill(pid, signal);
    if (kills_own_group) _exit(128 + SIGKILL); /* process 1 ignores its own signals */
    return result;
}

/* The host would take a signal that claims to come from an instruction for a fault of its own. The signal's
 * information, if the call has any, is the next argument. */
static long send_signal(struct call *call, int signal_argument)
{
    const siginfo_t *info = call->arg[signal_argument + 1].p;
    return info && is_synchronous((int)call->raw[signal_argument], info) ? -EPERM : call_pass_on(call);
}

long sys_tkill(struct call *call)
{
    if ((pid_t)call->raw[0] > 0) before_sending((pid_t)call->raw[0], (int)call->raw[1]);
    return send_signal(call, 1);
}

long sys_tgkill(struct call *call)
{
    if ((int)call->raw[2] == SIGKILL && !tgkill((pid_t)call->raw[0], (pid_t)call->raw[1], 0))
        before_sending((pid_t)call->raw[0], SIGKILL);
    return send_signal(call, 2);
}

long sys_rt_sigqueueinfo(struct call *call) { return sys_tkill(call); }
long sys_rt_tgsigqueueinfo(struct call *call) { return sys_tgkill(call); }
long sys_pidfd_send_signal(struct call *call) { return send_signal(call, 1); }

long sys_signalfd4(struct call *call)
{
    bool is_new = (int)call->raw[0] == -1;
    if (!is_new && (!call->file[0] || call->file[0]->host < 0)) return -EBADF;
    long result = call_pass_on(call);
    if (is_new) return fds_adopt(&call->process->fds, result, call->cloexec);
    return result < 0 ? result : (int)call->raw[0];
}
