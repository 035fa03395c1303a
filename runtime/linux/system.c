/* What a process learns and sets about itself and its machine: clocks, timers, limits, names, scheduling. */
#include "linux/call.h"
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

static struct rlimit *remembered_limit(struct memory_limits *limits, int resource)
{
    if (!limits) return NULL;
    switch (resource) {
    case RLIMIT_STACK: return &limits->stack;
    case RLIMIT_DATA: return &limits->data;
    case RLIMIT_CORE: return guest.host ? NULL : &limits->core;
    case RLIMIT_AS: return &limits->address_space;
    default: return NULL;
    }
}

static rlim_t hard_limit(const struct memory_limits *limits, int resource, rlim_t host_hard)
{
    rlim_t hard = RLIM_INFINITY - limits->hard_lowered_by[resource];
    return hard < host_hard ? hard : host_hard;
}

void limits_make_real(const struct memory_limits *limits)
{
    struct rlimit limit;
    for (int resource = 0; resource < RLIM_NLIMITS; resource++)
        if (limits->hard_lowered_by[resource] && !getrlimit(resource, &limit))
            setrlimit(resource,
                      &(struct rlimit){ limit.rlim_cur, hard_limit(limits, resource, limit.rlim_max) });
}

long limits_write_own(int fd, const void *bytes, size_t size)
{
    struct rlimit limit;
    long result = 0;
    getrlimit(RLIMIT_FSIZE, &limit);
    bool lifts = size > limit.rlim_cur;
    if (lifts) setrlimit(RLIMIT_FSIZE, &(struct rlimit){ limit.rlim_max, limit.rlim_max });
    for (size_t done = 0; result >= 0 && done < size; done += result)
        result = host_result(pwrite(fd, (const char *)bytes + done, size - done, (off_t)done));
    if (lifts) setrlimit(RLIMIT_FSIZE, &limit);
    return result < 0 ? result : 0;
}

static long exchange_locked(pid_t pid, int resource, const struct rlimit *wanted, struct rlimit *old)
{
    struct memory_limits *limits = family_limits_of(pid);
    struct rlimit current, *remembered = remembered_limit(limits, resource);
    if (remembered)
        current = *remembered;
    else if (prlimit(pid, resource, NULL, &current))
        return -errno;
    /* The host's kernel sends SIGKILL at the hard RLIMIT_CPU, so that one cannot be emulated. */
    bool keeps_hard = limits && !remembered && resource != RLIMIT_CPU && resource < RLIM_NLIMITS;
    rlim_t host_hard = current.rlim_max;
    if (keeps_hard) current.rlim_max = hard_limit(limits, resource, host_hard);
    if (old) *old = current;
    if (!wanted) return 0;
    if (wanted->rlim_cur > wanted->rlim_max) return -EINVAL;
    bool may_raise = guest.host && !remembered && (current.rlim_max == host_hard || !geteuid());
    if (wanted->rlim_max > current.rlim_max && !may_raise) return -EPERM;
    struct rlimit real = *wanted;
    if (keeps_hard && real.rlim_max < host_hard) real.rlim_max = host_hard;
    if (!remembered && prlimit(pid, resource, &real, NULL)) return -errno;
    if (remembered) *remembered = *wanted;
    if (keeps_hard) limits->hard_lowered_by[resource] = RLIM_INFINITY - wanted->rlim_max;
    return 0;
}

static long exchange_limit(struct process *process, pid_t pid, int resource, const struct rlimit *wanted,
                           struct rlimit *old)
{
    /* The family's record is a file in memory, which a lower limit may forbid. */
    if (resource == RLIMIT_FSIZE && wanted) family_have_record();
    pthread_mutex_lock(&process->fds.lock); /* see limits_write_own() */
    long result = exchange_locked(pid, resource, wanted, old);
    if (resource == RLIMIT_NOFILE) fds_read_limit(&process->fds);
    pthread_mutex_unlock(&process->fds.lock);
    return result;
}

long sys_prlimit64(struct call *call)
{
    return exchange_limit(call->process, (pid_t)call->raw[0], (int)call->raw[1], call->arg[2].p,
                          call->arg[3].p);
}

long sys_getrlimit(struct call *call)
{
    return exchange_limit(call->process, 0, (int)call->raw[0], NULL, call->arg[1].p);
}
long sys_setrlimit(struct call *call)
{
    return exchange_limit(call->process, 0, (int)call->raw[0], call->arg[1].p, NULL);
}

long sys_uname(struct call *call)
{
    struct utsname *names = call->arg[0].p;
    if (uname(names)) return -errno;
    strncpy(names->machine, "riscv64", sizeof names->machine);
    if (!guest.host) {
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
        if (guest_string(call->raw[1], name, sizeof name - 1) == -EFAULT) return -EFAULT;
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
    return !guest.host && (int)call->raw[0] != PRIO_PROCESS;
}

long sys_getpriority(struct call *call)
{
    return names_strangers(call) ? -EPERM : call_forward(call, SYS_getpriority);
}

long sys_setpriority(struct call *call)
{
    if (names_strangers(call)) return -EPERM;
    if (!guest.host && (int)call->raw[2] < getpriority(PRIO_PROCESS, (id_t)call->raw[1])) return -EACCES;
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
    enum { IMA = 1, FD_AND_C = 3, MISALIGNED_IS_FAST = 3, MAX_PAIRS = 4096 };
    /* By key: vendor, architecture and implementation; base; extensions; speed of misaligned accesses. */
    static const uint64_t values[] = { 0, 0, 0, IMA, FD_AND_C, MISALIGNED_IS_FAST };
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
