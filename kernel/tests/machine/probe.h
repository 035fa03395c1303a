/* The probe kernel: the checked one, linked with a call by which a test looks inside it or breaks it. */
#pragma once

#include "kernel/shared/syscall.h"

enum { PROBE_CALL = SYS_END + 100 };

enum probe {
    PROBE_LOAD, /* these take an address */
    PROBE_LOAD_WITH_SUM,
    PROBE_STORE,
    PROBE_JUMP,
    PROBE_ALIAS,           /* returns the physmap address of the same frame */
    PROBE_ENTRY,           /* returns the bits of its entry in the caller's space */
    PROBE_SPURIOUS_FAULTS, /* the tables will claim to allow the next accesses there; a1 says how many */
    PROBE_CONSTANT,        /* returns the address of one */
    PROBE_RECURSE,
    PROBE_CHECK_PHYSMAP, /* these halt if they find a fault */
    PROBE_CHECK_SPACE,
    PROBE_ASID,
    PROBE_FLUSHES,      /* so far, on all harts */
    PROBE_MAP_CALLS,    /* of map_fixed so far, by all processes */
    PROBE_SENDERS,      /* takes an endpoint, and returns how many threads wait to send to it */
    PROBE_LONGEST_HOLD, /* of the kernel's lock since the last such call, in instructions */
    PROBE_DROP,         /* takes an `enum dropped` */
};

enum dropped {
    DROP_NOTHING,
    DROP_PAGE_FLUSH,
    DROP_SPACE_FLUSH,
    DROP_STALE_MARKS,
    DROP_SHOOTDOWN,
    DROP_FENCE
};

#ifndef KERNEL_PROBE
#include "kernel/user/sys.h"

static inline word probe(enum probe what, word argument)
{
    return sys3(PROBE_CALL, argument, 0, what).values[0];
}
#endif
