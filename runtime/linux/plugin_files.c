/* A plugin's system with the files of a process: calls about descriptors and paths go through the table, and
 * the others to plugin.c. */
#include "linux/call.h"

#include <signal.h>
#include <sys/time.h>

enum { WAKE_MICROSECONDS = 5000 };

static bool is_about_files(uint64_t number)
{
    const struct call_row *row = call_row(number);
    if (row->flags & CALL_BETWEEN_RUNS) return false;
    for (int k = 0; k < CALL_MAX_ARGUMENTS; k++) {
        unsigned kind = row->arguments[k] & ARG_KIND_MASK;
        if (kind == ARG_FD || kind == ARG_STRING) return true;
    }
    return number == NR_close || number == NR_getcwd;
}

static rvbox_system_outcome serve(void *state, const rvbox_system_call *call, int *code)
{
    rvbox_cpu *cpu = call->cpu;
    if (!is_about_files(cpu->x[RVBOX_A7])) return rvbox_linux_system()->serve(state, call, code);
    uint64_t first = cpu->x[RVBOX_A0];
    guest.memory.box = call->box;
    while (!__atomic_load_n(call->cancel, __ATOMIC_RELAXED)) {
        call_on_ecall(NULL, cpu, current_thread);
        bool was_woken = (int64_t)cpu->x[RVBOX_A0] == -EINTR;
        if (!was_woken) return RVBOX_SYSTEM_SERVED;
        cpu->x[RVBOX_A0] = first;
    }
    cpu->pc -= ECALL_BYTES;
    return RVBOX_SYSTEM_CANCELLED;
}

static void wake(int number) { (void)number; }

rvbox_status rvbox_linux_system_with_files(const rvbox_linux_config *config, rvbox_system *out)
{
    rvbox_status status = process_open_files(config);
    if (status) return status;
    if (config->timeout_ns) { /* a blocked call must come back to see that it is cancelled */
        struct timeval period = { .tv_usec = WAKE_MICROSECONDS };
        sigaction(SIGALRM, &(struct sigaction){ .sa_handler = wake, .sa_flags = SA_ONSTACK }, NULL);
        setitimer(ITIMER_REAL, &(struct itimerval){ period, period }, NULL);
    }
    *out = *rvbox_linux_system();
    out->serve = serve;
    return RVBOX_OK;
}
