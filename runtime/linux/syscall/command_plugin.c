/* The system of the plugin in `rvbox call`. If it has grants, its calls about descriptors and paths go to the
 * personality of a process. */
#include "linux/process.h"
#include "support/error.h"

#include <sys/mman.h>

enum { WATCH_MICROSECONDS = 5000 };

static bool has_files, traces;
static pthread_t caller;
static const volatile uint32_t *_Atomic cancel_of_call; /* NULL between calls */

static bool is_about_files(const rvbox_cpu *cpu)
{
    uint64_t number = cpu->x[RVBOX_A7];
    const struct call_row *row = call_row(number);
    if (row->flags & CALL_BETWEEN_RUNS) return false;
    for (int k = 0; k < CALL_MAX_ARGUMENTS; k++) {
        unsigned kind = row->arguments[k] & ARG_KIND_MASK;
        if (kind == ARG_FD || kind == ARG_STRING) return true;
    }
    if (number == NR_mmap) return !(cpu->x[RVBOX_A0 + 3] & MAP_ANONYMOUS);
    return number == NR_close || number == NR_getcwd || number == NR_msync;
}

static rvbox_system_outcome serve(void *state, const rvbox_system_call *call, int *code)
{
    rvbox_cpu *cpu = call->cpu;
    if (!has_files || !is_about_files(cpu)) return plugin_serve(state, call, traces, code);
    uint64_t first = cpu->x[RVBOX_A0];
    current_space()->memory.box = call->box;
    cancel_of_call = call->cancel;
    long result = call_serve(current_thread, cpu);
    cancel_of_call = NULL;
    if (result != -EINTR || !__atomic_load_n(call->cancel, __ATOMIC_RELAXED)) return RVBOX_SYSTEM_SERVED;
    cpu->x[RVBOX_A0] = first;
    cpu->pc -= ECALL_BYTES;
    return RVBOX_SYSTEM_CANCELLED;
}

static void wake(int number) { (void)number; }

/* Interrupts a blocked system call with SIGALRM once the plugin's call is cancelled. A periodic signal would
 * also cut writes short. */
static _Noreturn void *wake_cancelled_calls(void *unused)
{
    (void)unused;
    for (;;) {
        usleep(WATCH_MICROSECONDS);
        const volatile uint32_t *cancel = cancel_of_call;
        if (cancel && __atomic_load_n(cancel, __ATOMIC_RELAXED)) pthread_kill(caller, SIGALRM);
    }
}

rvbox_status rvbox_linux_system_for_command(const rvbox_linux_config *config, rvbox_system *out)
{
    has_files = config->grant_count || config->host || config->sysroot;
    traces = config->strace;
    rvbox_status status = has_files ? process_open_files(config) : RVBOX_OK;
    if (status) return status;
    if (has_files && config->timeout_ns) {
        caller = pthread_self();
        sigaction(SIGALRM, &(struct sigaction){ .sa_handler = wake, .sa_flags = SA_ONSTACK }, NULL);
        if ((errno = pthread_create(&(pthread_t){ 0 }, NULL, wake_cancelled_calls, NULL)))
            return rvbox_fail(RVBOX_ERR_SYSTEM, "cannot start the thread that ends blocked calls: %m");
    }
    *out = *rvbox_linux_system();
    out->serve = serve;
    return RVBOX_OK;
}
