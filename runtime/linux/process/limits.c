/* Resource limits. Those that would bind rvbox itself are emulated. */
#include "linux/family.h"

static struct rlimit *remembered_limit(struct memory_limits *limits, int resource)
{
    if (!limits) return NULL;
    switch (resource) {
    case RLIMIT_STACK: return &limits->stack;
    case RLIMIT_DATA: return &limits->data;
    case RLIMIT_CORE: return policy_allows(RIGHT_PRIVILEGES) ? NULL : &limits->core;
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
    bool may_raise =
        policy_allows(RIGHT_PRIVILEGES) && !remembered && (current.rlim_max == host_hard || !geteuid());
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
