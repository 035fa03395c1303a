/* Readies a sandbox for a program's first instruction, beside rvbox_sandbox_load(). */
#pragma once

#include "abi/plan.h"
#include "abi/startup.h"
#include "rvbox_system.h"

/* Writes the first stack into at most `room` bytes of the planned one, which is mapped. It completes
 * `startup` with what the file, the plan and the machine say. Errors: RVBOX_ERR_LIMIT, RVBOX_ERR_SYSTEM. */
rvbox_status load_stack(rvbox_sandbox *box, const struct elf_program *elf, const struct plan *plan,
                        uint64_t room, struct startup startup, struct startup_stack *out);
