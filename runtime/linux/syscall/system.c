/* What a process learns and sets about itself and its machine: clocks, names, scheduling. */
#include "isa/insn.h"
#include "linux/family.h"

#include <sched.h>
#include <sys/personality.h>
#include <sys/utsname.h>

/* The host's C library reads the clock through the vDSO, without entering the kernel. */
long sys_clock_gettime(struct call *call)
{
    return host_result(clock_gettime((clockid_t)call->raw[0], call->arg[1].p));
}

long sys_uname(struct call *call)
{
    struct utsname *names = call->arg[0].p;
    if (uname(names)) return -errno;
    strncpy(names->machine, "riscv64", sizeof names->machine);
    const char *release = call->process->config->release;
    if (release && *release) strncpy(names->release, release, sizeof names->release - 1);
    if (!policy_allows(RIGHT_PROCESSES)) {
        strncpy(names->nodename, "rvbox", sizeof names->nodename);
        strncpy(names->domainname, "(none)", sizeof names->domainname);
    }
    return 0;
}

long sys_getcpu(struct call *call) { return host_result(getcpu(call->arg[0].p, call->arg[1].p)); }

/* A group or a user may have processes that are not the guest's. */
static bool names_strangers(const struct call *call)
{
    return !policy_allows(RIGHT_PROCESSES) && (int)call->raw[0] != PRIO_PROCESS;
}

long sys_getpriority(struct call *call) { return names_strangers(call) ? -EPERM : call_pass_on(call); }

long sys_setpriority(struct call *call)
{
    if (names_strangers(call)) return -EPERM;
    if (!policy_allows(RIGHT_PRIVILEGES) && (int)call->raw[2] < getpriority(PRIO_PROCESS, (id_t)call->raw[1]))
        return -EACCES;
    return call_pass_on(call);
}

/* With READ_IMPLIES_EXEC, the host would make guest memory executable. */
long sys_personality(struct call *call)
{
    uint32_t persona = call->raw[0];
    return persona != UINT32_MAX && persona & READ_IMPLIES_EXEC ? -EINVAL : call_pass_on(call);
}

static uint64_t shown_extensions(void)
{
    // clang-format off
    static const char *const bits[64] = {
        "d", "c", "v", "zba", "zbb", "zbs", "zicboz", [17] = "zvbb", [19] = "zvkb", [28] = "zfhmin", "zihintntl",
        [31] = "zvfhmin", "zfa", [35] = "zicond", "zihintpause", "zve32x", "zve32f", "zve64x", "zve64f", "zve64d",
        "zimop", "zca", "zcb", "zcd", [47] = "zcmop", "zawrs",
    };
    // clang-format on
    uint64_t set = 0;
    for (int k = 0; k < 64; k++)
        set |= (uint64_t)(bits[k] && isa_is_shown(bits[k], current_space()->shows_vectors)) << k;
    return set;
}

long sys_riscv_hwprobe(struct call *call)
{
    enum { IMA = 1, MISALIGNED_IS_FAST = 3, MAX_PAIRS = 4096 };
    /* By key: vendor, architecture and implementation; base; extensions; misaligned accesses; Zicboz's block.
     */
    const uint64_t values[] = { 0,
                                0,
                                0,
                                IMA,
                                shown_extensions(),
                                MISALIGNED_IS_FAST,
                                current_space()->shows_vectors ? CACHE_BLOCK_SIZE : 0 };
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
