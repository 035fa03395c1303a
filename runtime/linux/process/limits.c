/* Resource limits. Those that would bind rvbox itself are emulated. */
#include "linux/family.h"
#include "support/memory_file.h"

static struct rlimit *remembered_limit(struct limits *limits, int resource)
{
    if (!limits) return NULL;
    switch (resource) {
    case RLIMIT_STACK: return &limits->stack;
    case RLIMIT_DATA: return &limits->data;
    case RLIMIT_CORE: return policy_allows(RIGHT_PRIVILEGES) ? NULL : &limits->core;
    case RLIMIT_AS: return &limits->address_space;
    case RLIMIT_NOFILE: return &limits->files;
    default: return NULL;
    }
}

static rlim_t hard_limit(const struct limits *limits, int resource, rlim_t host_hard)
{
    rlim_t hard = RLIM_INFINITY - limits->hard_lowered_by[resource];
    return hard < host_hard ? hard : host_hard;
}

static void lift(int resource)
{
    struct rlimit limit;
    if (!getrlimit(resource, &limit) && limit.rlim_cur < limit.rlim_max)
        setrlimit(resource, &(struct rlimit){ limit.rlim_max, limit.rlim_max });
}

void limits_lift(void)
{
    lift(RLIMIT_NOFILE);
    if (!policy_allows(RIGHT_PRIVILEGES))
        return; /* the user's limits on a sandbox's memory bind all of rvbox */
    lift(RLIMIT_DATA);
    lift(RLIMIT_AS);
}

void limits_inherit(struct limits *limits)
{
    const struct rlimit unlimited = { RLIM_INFINITY, RLIM_INFINITY };
    *limits = (struct limits){ unlimited, unlimited, unlimited, .core = { 0, RLIM_INFINITY } };
    getrlimit(RLIMIT_NOFILE, &limits->files);
    if (policy_allows(RIGHT_PRIVILEGES)) {
        getrlimit(RLIMIT_STACK, &limits->stack);
        getrlimit(RLIMIT_DATA, &limits->data);
        getrlimit(RLIMIT_AS, &limits->address_space);
    }
    limits_lift();
}

/* rvbox could not go on after a failed execve under the guest's hard limits on memory, so those stay. */
void limits_make_real(struct limits *limits)
{
    struct rlimit host;
    for (int resource = 0; resource < RLIM_NLIMITS; resource++) {
        const struct rlimit *remembered = remembered_limit(limits, resource);
        if ((!remembered && !limits->hard_lowered_by[resource]) || getrlimit(resource, &host)) continue;
        struct rlimit real = { host.rlim_cur, hard_limit(limits, resource, host.rlim_max) };
        if (remembered) real = *remembered;
        if (resource == RLIMIT_DATA || resource == RLIMIT_AS) real.rlim_max = host.rlim_max;
        setrlimit(resource, &real);
    }
}

long limits_memory_file(const char *name, const void *bytes, size_t size)
{
    struct rlimit limit;
    getrlimit(RLIMIT_FSIZE, &limit);
    bool lifts = size > limit.rlim_cur;
    if (lifts) setrlimit(RLIMIT_FSIZE, &(struct rlimit){ limit.rlim_max, limit.rlim_max });
    long fd = host_result(memory_file(name, bytes, size));
    if (lifts) setrlimit(RLIMIT_FSIZE, &limit);
    return fd;
}

static long exchange_locked(pid_t pid, int resource, const struct rlimit *wanted, struct rlimit *old)
{
    struct limits *limits = family_limits_of(pid);
    struct rlimit host, *remembered = remembered_limit(limits, resource);
    if (prlimit(pid, resource, NULL, &host)) return -errno;
    /* The host's kernel sends SIGKILL at the hard RLIMIT_CPU, so that one cannot be emulated. */
    bool keeps_hard = limits && !remembered && resource != RLIMIT_CPU && resource < RLIM_NLIMITS;
    struct rlimit current = remembered ? *remembered : host;
    if (keeps_hard) current.rlim_max = hard_limit(limits, resource, host.rlim_max);
    if (old) *old = current;
    if (!wanted) return 0;
    if (wanted->rlim_cur > wanted->rlim_max) return -EINVAL;
    bool raises = wanted->rlim_max > current.rlim_max;
    if (raises && !(policy_allows(RIGHT_PRIVILEGES) && (current.rlim_max == host.rlim_max || !geteuid())))
        return -EPERM;
    struct rlimit real = *wanted;
    if (keeps_hard && real.rlim_max < host.rlim_max) real.rlim_max = host.rlim_max;
    if (remembered) real.rlim_cur = real.rlim_max;
    bool tells_host = !remembered || (raises && real.rlim_max > host.rlim_max);
    if (tells_host && prlimit(pid, resource, &real, NULL)) return -errno;
    if (remembered) *remembered = *wanted;
    if (keeps_hard) limits->hard_lowered_by[resource] = RLIM_INFINITY - wanted->rlim_max;
    return 0;
}

static long exchange_limit(pid_t pid, int resource, const struct rlimit *wanted, struct rlimit *old)
{
    /* The family's record is a file in memory, which a lower limit may forbid. */
    if (resource == RLIMIT_FSIZE && wanted) family_have_record();
    pthread_mutex_lock(&current_process()->fds.lock); /* see limits_memory_file() */
    long result = exchange_locked(pid, resource, wanted, old);
    pthread_mutex_unlock(&current_process()->fds.lock);
    return result;
}

long sys_prlimit64(struct call *call)
{
    return exchange_limit((pid_t)call->raw[0], (int)call->raw[1], call->arg[2].p, call->arg[3].p);
}

long sys_getrlimit(struct call *call) { return exchange_limit(0, (int)call->raw[0], NULL, call->arg[1].p); }
long sys_setrlimit(struct call *call) { return exchange_limit(0, (int)call->raw[0], call->arg[1].p, NULL); }
