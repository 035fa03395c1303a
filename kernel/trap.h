/* Where entry.S calls into C, and C back into it. */
#pragma once

#include "kernel/thread.h"

/* These return the registers of the thread to run. `handoff` is 0 on all but the boot hart. */
struct context *kernel_main(unsigned hart_id, word handoff);
struct context *trap_from_user(void);

_Noreturn void trap_from_kernel(void);
