/* What the device tree says of the machine. */
#pragma once

#include "kernel/shared/handoff.h"

/* Fills in the machine's part of `out` and starts the log. Halts if the kernel cannot run on such a machine.
 * Returns where the bundle lies. */
struct region machine_probe(const void *tree, unsigned boot_hart, struct handoff *out);

/* Adds the pages of RAM that [start, start + size) touches to the handoff's reserved regions. */
void machine_reserve(struct handoff *handoff, uint64_t start, uint64_t size);
