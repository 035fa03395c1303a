/* The dispatcher's way in for a call that native code will probably finish by itself. */
#pragma once

#include "core/hart.h"

/* Returns the hart that this thread was running. */
static inline rvbox_hart *hart_begin_run(rvbox_hart *hart)
{
    rvbox_hart *outer = this_thread.hart;
    this_thread.hart = hart;
    hart->trap.kind = TRAP_NONE;
    hart->can_reenter = false;
    hart->context.reserved_tag = 0;
    return outer;
}

static inline void hart_end_run(rvbox_hart *hart, rvbox_hart *outer)
{
    hart_fp_off(hart);
    this_thread.hart = outer;
}

/* Goes on with a run whose native code has taken a side exit or trapped, and ends it. */
rvbox_run_result dispatch_after(rvbox_hart *hart, enum platform_exit exit, rvbox_hart *outer);

/* Like rvbox_hart_run(), for a hart that has run on this thread and has the sandbox's code map, with the
 * return address in ra. The pc and ra are undefined once it has returned. */
static inline __attribute__((always_inline)) rvbox_run_result dispatch_call(rvbox_hart *hart)
{
    struct context *context = &hart->context;
    const struct target_slot *slot = &context->targets[context->cpu.pc / 2 % TARGET_COUNT];
    if (__builtin_expect(slot->tag != (context->cpu.pc | 1) || !hart_can_run_native(hart), false))
        return rvbox_hart_run(hart);
    rvbox_hart *outer = hart_begin_run(hart);
    platform_set_base(context->base);
    enum platform_exit exit = platform_call_native(context, slot->native);
    if (__builtin_expect(exit != PLATFORM_RETURNED, false)) return dispatch_after(hart, exit, outer);
    hart_end_run(hart, outer);
    return RVBOX_RUN_RETURNED;
}
