/* What a process learns and sets about itself and its machine: clocks, timers, names, scheduling. */
#include "isa/insn.h"
#include "linux/family.h"

#include <sched.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/utsname.h>

/* The host's C library reads the clock through the vDSO, without entering the kernel. */
long sys_clock_gettime(struct call *call)
{
    return host_result(clock_gettime((clockid_t)call->raw[0], call->arg[1].p));
}

/* A guest's timer ID is an index into `timers`, so that it cannot name the timers of deadline_arm(). */
long sys_timer_create(struct call *call)
{
    struct process *process = call->process;
    int *id = call->arg[2].p, index = 0;
    pthread_mutex_lock(&process->lock);
    while (index < MAX_TIMERS && process->timers[index]) index++;
    struct sigevent by_default = { .sigev_value.sival_int = index,
                                   .sigev_signo = SIGALRM,
                                   .sigev_notify = SIGEV_SIGNAL };
    if (!call->arg[1].p) call->arg[1].p = &by_default;
    long result = index < MAX_TIMERS ? call_forward(call, SYS_timer_create) : -EAGAIN;
    if (!result) process->timers[index] = *id + 1;
    pthread_mutex_unlock(&process->lock);
    *id = index;
    return result;
}

static long forward_timer(struct call *call, long number)
{
    struct process *process = call->process;
    uint32_t index = (uint32_t)call->raw[0];
    if (index >= MAX_TIMERS) return -EINVAL;
    pthread_mutex_lock(&process->lock);
    call->arg[0].n = process->timers[index] - 1;
    long result = call_forward(call, number);
    if (!result && number == SYS_timer_delete) process->timers[index] = 0;
    pthread_mutex_unlock(&process->lock);
    return result;
}

long sys_timer_gettime(struct call *call) { return forward_timer(call, SYS_timer_gettime); }
long sys_timer_getoverrun(struct call *call) { return forward_timer(call, SYS_timer_getoverrun); }
long sys_timer_settime(struct call *call) { return forward_timer(call, SYS_timer_settime); }
long sys_timer_delete(struct call *call) { return forward_timer(call, SYS_timer_delete); }

long sys_uname(struct call *call)
{
    struct utsname *names = call->arg[0].p;
    if (uname(names)) return -errno;
    strncpy(names->machine, "riscv64", sizeof names->machine);
    if (!policy_allows(RIGHT_PROCESSES)) {
        strncpy(names->nodename, "rvbox", sizeof names->nodename);
        strncpy(names->domainname, "(none)", sizeof names->domainname);
    }
    return 0;
}

long sys_prctl(struct call *call)
{
    char name[16] = "";
    int signal = 0;
    switch ((int)call->raw[0]) {
    case PR_SET_NAME:
        if (call_string(call->box, call->raw[1], name, sizeof name - 1) == -EFAULT) return -EFAULT;
        return host_result(prctl(PR_SET_NAME, name));
    case PR_GET_NAME: return prctl(PR_GET_NAME, name) ? -errno : guest_write(call->raw[1], name, sizeof name);
    case PR_GET_PDEATHSIG:
        return prctl(PR_GET_PDEATHSIG, &signal) ? -errno : guest_write(call->raw[1], &signal, sizeof signal);
    case PR_SET_PDEATHSIG:
    case PR_GET_DUMPABLE:
    case PR_SET_CHILD_SUBREAPER:
    case PR_GET_NO_NEW_PRIVS:
    case PR_SET_NO_NEW_PRIVS:
    case PR_GET_TIMERSLACK:
    case PR_SET_TIMERSLACK: return call_forward(call, SYS_prctl);
    default: return -EINVAL;
    }
}

long sys_getcpu(struct call *call) { return host_result(getcpu(call->arg[0].p, call->arg[1].p)); }

enum { MAX_CPU_SET_BYTES = 1024 };

long sys_sched_getaffinity(struct call *call)
{
    unsigned long set[MAX_CPU_SET_BYTES / sizeof(long)];
    if ((uint32_t)call->raw[1] > sizeof set) call->arg[1].n = sizeof set;
    call->arg[2].p = set;
    long length = call_forward(call, SYS_sched_getaffinity);
    return length > 0 && guest_write(call->raw[2], set, length) ? -EFAULT : length;
}

long sys_sched_setaffinity(struct call *call)
{
    unsigned long set[MAX_CPU_SET_BYTES / sizeof(long)];
    call->arg[1].n = (uint32_t)call->raw[1] < sizeof set ? (uint32_t)call->raw[1] : sizeof set;
    return guest_read(call->raw[2], call->arg[2].p = set, call->arg[1].n)
               ? -EFAULT
               : call_forward(call, SYS_sched_setaffinity);
}

/* A group or a user may have processes that are not the guest's. */
static bool names_strangers(const struct call *call)
{
    return !policy_allows(RIGHT_PROCESSES) && (int)call->raw[0] != PRIO_PROCESS;
}

long sys_getpriority(struct call *call)
{
    return names_strangers(call) ? -EPERM : call_forward(call, SYS_getpriority);
}

long sys_setpriority(struct call *call)
{
    if (names_strangers(call)) return -EPERM;
    if (!policy_allows(RIGHT_PRIVILEGES) && (int)call->raw[2] < getpriority(PRIO_PROCESS, (id_t)call->raw[1]))
        return -EACCES;
    return call_forward(call, SYS_setpriority);
}

static long forward_groups(struct call *call, long number)
{
    int count = (int)call->raw[0];
    if (count < 0) return -EINVAL;
    if (count > NGROUPS_MAX && number == SYS_setgroups) return -EINVAL;
    call->arg[1].p = guest_span(call->raw[1], (count < NGROUPS_MAX ? count : NGROUPS_MAX) * sizeof(gid_t));
    return call->arg[1].p ? call_forward(call, number) : -EFAULT;
}

long sys_getgroups(struct call *call) { return forward_groups(call, SYS_getgroups); }
long sys_setgroups(struct call *call) { return forward_groups(call, SYS_setgroups); }

long sys_riscv_hwprobe(struct call *call)
{
    enum { IMA = 1, MISALIGNED_IS_FAST = 3, MAX_PAIRS = 4096 };
    /* By key: vendor, architecture and implementation; base; extensions; speed of misaligned accesses. */
    const uint64_t values[] = {
        0, 0, 0, IMA, isa_has_extension("d") | isa_has_extension("c") << 1, MISALIGNED_IS_FAST
    };
    if (call->raw[4] || call->raw[1] > MAX_PAIRS) return -EINVAL;
    for (uint64_t i = 0; i < call->raw[1]; i++) {
        uint64_t pair[2], at = call->raw[0] + i * sizeof pair;
        if (guest_read(at, pair, sizeof pair)) return -EFAULT;
        bool known = pair[0] < COUNT_OF(values);
        pair[1] = known ? values[pair[0]] : 0;
        if (!known) pair[0] = UINT64_MAX;
        if (guest_write(at, pair, sizeof pair)) return -EFAULT;
    }
    return 0;
}
