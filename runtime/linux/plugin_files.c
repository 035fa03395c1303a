/* A plugin's system with the files of a process: calls about descriptors and paths go through the table, and
 * the others to plugin.c. */
#include "core/error.h"
#include "linux/call.h"

#include <signal.h>
#include <sys/mman.h>

enum { WATCH_MICROSECONDS = 5000 };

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
    if (!is_about_files(cpu)) return rvbox_linux_system()->serve(state, call, code);
    uint64_t first = cpu->x[RVBOX_A0];
    guest.memory.box = call->box;
    cancel_of_call = call->cancel;
    call_on_ecall(NULL, cpu, current_thread);
    cancel_of_call = NULL;
    if ((int64_t)cpu->x[RVBOX_A0] != -EINTR || !__atomic_load_n(call->cancel, __ATOMIC_RELAXED))
        return RVBOX_SYSTEM_SERVED;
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

rvbox_status rvbox_linux_system_with_files(const rvbox_linux_config *config, rvbox_system *out)
{
    rvbox_status status = process_open_files(config);
    if (status) return status;
    if (config->timeout_ns) {
        caller = pthread_self();
        sigaction(SIGALRM, &(struct sigaction){ .sa_handler = wake, .sa_flags = SA_ONSTACK }, NULL);
        if ((errno = pthread_create(&(pthread_t){ 0 }, NULL, wake_cancelled_calls, NULL)))
            return rvbox_fail(RVBOX_ERR_SYSTEM, "cannot start the thread that ends blocked calls: %m");
    }
    *out = *rvbox_linux_system();
    out->serve = serve;
    return RVBOX_OK;
}
