/* The proof that optimised IR stays in its sandbox. */
#pragma once

#include "aot/lower/ir.h"

/* Passes only if each memory access is to guest memory through the mask, or to the context within bounds, and
 * each call is to translated code, through the runtime's tables, or to an intrinsic that touches no memory.
 */
rvbox_status confine_check(const struct module *mod);

/* Replaces the placeholders that the check relies on with the host's code. No optimiser may run afterwards.
 */
void confine_expand(struct module *mod);
