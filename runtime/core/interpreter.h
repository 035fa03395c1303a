/* The reference tier: runs a start, single instructions for the other tiers, and all where code cannot be
 * made. */
#pragma once

#include "core/hart.h"

enum interpreter_exit {
    INTERPRETER_PAUSED, /* at a native entry, a request, or the return address */
    INTERPRETER_ECALL,  /* after one, which has not been served */
    INTERPRETER_TRAPPED,
};

/* These leave all state in the context. */
enum interpreter_exit interpret(rvbox_hart *hart);
enum interpreter_exit interpret_one(rvbox_hart *hart);

/* Names the trap of the instruction at the pc, whose access has faulted with all state in the context. */
void trap_at_access(rvbox_hart *hart, const struct host_fault *fault);
