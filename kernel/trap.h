/* Where entry.S calls into C, and C back into it. */
#pragma once

#include "kernel/thread.h"

/* Returns the registers of the thread to run. `handoff` is 0 on all but the boot hart. */
struct context *kernel_main(unsigned hart_id, word handoff);

_Noreturn void trap_from_user(void);
_Noreturn void trap_from_kernel(void);
_Noreturn void return_to_user(const struct context *context);
