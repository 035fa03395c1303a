/* Where a program goes in a process, and whether it may run there at all. rvbox-boot asks the same question
 * beforehand, so that it can tell the user why not. */
#pragma once

#include "abi/plan.h"

/* Zero selects the default of either stack parameter. Returns NULL, or a phrase that names the reason for
 * refusing. */
const char *stub_place(const struct elf_program *elf, uint64_t stack_top, uint64_t stack_size,
                       struct plan *out);
