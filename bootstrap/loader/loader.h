/* Where start.S calls into C, and C back into it. */
#pragma once

#include "kernel/shared/handoff.h"

extern char loader_start[], loader_end[];

_Noreturn void loader_main(unsigned hart_id, const void *device_tree);

/* Points stvec at `entry` and turns paging on. The loader's own code is not executable then, so the next
 * fetch faults into the kernel. The harts that start later follow the same way. */
_Noreturn void enter_kernel(unsigned hart_id, struct handoff *handoff, word entry, word satp);
