/* The personality of a process: most calls go to the host's kernel. */
#include "linux/family.h"
#include "linux/signals.h"
#include "linux/view.h"

/* No host has these two, and their handlers never pass them on. */
enum { SYS_riscv_hwprobe, SYS_riscv_flush_icache };

long call_pass_on(struct call *call)
{
#define AS_HOST_NUMBER(name, number, ...) [number] = SYS_##name,
    static const uint16_t host_numbers[CALL_COUNT] = { LINUX_CALLS(AS_HOST_NUMBER, AS_HOST_NUMBER) };
    bool is_synthetic = call->file[0] && call->file[0]->origin.kind != FILE_PLAIN;
    long result = is_synthetic ? procfs_transfer(call) : NOT_SYNTHETIC;
    if (result != NOT_SYNTHETIC) return result;
    return host_call(&call->thread->attention, host_numbers[call->number], call->arg[0].n, call->arg[1].n,
                     call->arg[2].n, call->arg[3].n, call->arg[4].n, call->arg[5].n);
}

/* Negative clocks hold a descriptor, or the process or thread whose CPU time they count. */
static bool may_read_clock(int clock)
{
    enum { CLOCK_FD = 3, CLOCK_TYPE_BITS = 3 };
    if (clock >= 0) return true;
    return (clock & CLOCK_FD) != CLOCK_FD && family_may_see(~(clock >> CLOCK_TYPE_BITS));
}

static bool is_deadline_timer(const struct process *process, int timer)
{
    return process->deadline_ns &&
           (timer == process->deadline_timers[0] || timer == process->deadline_timers[1]);
}

long call_take_fd_in(struct call *call, int i, int *fd)
{
    if (!(call->file[i] = fds_get(&call->process->fds, *fd))) return -EBADF;
    *fd = call->file[i]->host;
    return 0;
}

long call_take_fd(struct call *call, int i)
{
    int fd = (int)call->raw[i];
    long error = call_take_fd_in(call, i, &fd);
    call->arg[i].n = fd;
    return error;
}

static long admit(unsigned rights) { return policy_allows(rights) ? 0 : policy_refuse(EPERM); }

static long acquire(struct call *call, int i, unsigned kind)
{
    int number = (int)call->raw[i];
    if (kind == ARG_PID) return family_may_see(number) ? 0 : -ESRCH;
    if (kind == ARG_CLOCK) return may_read_clock(number) ? 0 : -EINVAL;
    if (kind == ARG_TIMER) return is_deadline_timer(call->process, number) ? -EINVAL : 0;
    if (kind == ARG_SIGSET || kind == ARG_WAIT_MASK) {
        uint64_t *set = call->arg[i].p;
        long error = kind == ARG_WAIT_MASK ? signals_begin_wait(call->thread, *set) : 0;
        *set &= ~FAULT_SIGNALS;
        return error;
    }
    if (kind == ARG_FD) return call_take_fd(call, i);
    if (number == AT_FDCWD) return 0;
    call->file[i] = fds_get(&call->process->fds, number) ?: file_invalid();
    call->arg[i].n = call->file[i]->host;
    return 0;
}

static long release(struct call *call, const struct call_row *row, int count, long result)
{
    if (row->flags & CALL_GIVES_FD)
        result = fds_adopt(&call->process->fds, result, call->cloexec || row->flags & CALL_ALWAYS_CLOEXEC);
    for (int i = 0; i < count; i++) {
        if ((row->arguments[i] & ARG_KIND_MASK) == ARG_WAIT_MASK) signals_end_wait(call->thread, result);
        if (call->file[i]) file_put(call->file[i]);
    }
    /* A descriptor is closed even if that is interrupted. */
    if (result == -EINTR && call->number != NR_close &&
        signals_restart_call(call->thread, row->flags & CALL_ENDS_AT_HANDLER))
        return HOST_RESTART;
    return call->process->policy->poses_as_root ? identity_pose(call, result) : result;
}

#define AS_SAME(name, number, ...) [number] = call_pass_on,
#define AS_OWN(name, number, ...) [number] = sys_##name,
static const struct personality personality = { { LINUX_CALLS(AS_SAME, AS_OWN) }, admit, acquire, release };

long call_serve(struct thread *thread, rvbox_cpu *cpu)
{
    struct call *call = &thread->call;
    call->thread = thread;
    call->process = thread->process;
    call->box = thread->process->space->memory.box;
    call->deadline_ns = thread->process->deadline_ns;
    call->traces = thread->process->config->strace;
    return call_dispatch(&personality, call, cpu);
}

void call_on_ecall(rvbox_hart *hart, rvbox_cpu *cpu, void *user)
{
    struct thread *thread = user;
    if (thread->attention) {
        /* A signal is pending: deliver it first, then execute the ecall again. */
        cpu->pc -= ECALL_BYTES;
        rvbox_hart_stop(hart);
    } else if (call_row(cpu->x[RVBOX_A7])->flags & CALL_BETWEEN_RUNS) {
        thread->call_waits = true;
        rvbox_hart_stop(hart);
    } else {
        call_serve(thread, cpu);
    }
}
