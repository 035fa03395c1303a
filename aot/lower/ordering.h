/* Keeps RISC-V's dependency orders on a host that reorders loads. On any other, all of this emits nothing. */
#pragma once

#include "aot/lower/machine.h"

/* The same value, about which LLVM knows nothing. The second is for what goes into an integer register. */
value opaque(machine *m, value v);
value opaque_result(machine *m, value v);

/* Call these before and after an instruction, to make its result depend on each of its operands. */
struct dependencies {
    value sources[2];
    unsigned count;
};
struct dependencies dependencies_at_risk(machine *m, struct insn i);
void dependencies_restore(machine *m, unsigned rd, struct dependencies d);

/* A control dependency on `v`. */
void order_stores_after(machine *m, value v);

/* Keeps the branch that leads here from being removed. */
void keep_branch(machine *m);

/* A barrier between all earlier loads and all later accesses. The first is skipped while the hart is alone;
 * the second goes before a helper, since compiled C keeps no dependency. */
void order_after_loads(machine *m);
void order_helper_after_loads(machine *m);
