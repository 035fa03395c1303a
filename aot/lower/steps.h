/* Lowers the instructions of a block: one by one, as wide accesses, or as vectors. */
#pragma once

#include "aot/lower/machine.h"

/* Stores each register of `to_store` in the context as soon as the steps are done with it. */
void lower_steps(machine *m, const struct step *s, const struct step *end, registers to_store);

/* From merged_access.c. Returns false if the current step has no part in a wide access. */
bool lower_merged_access(machine *m);

/* From vector_loop.c: for the start of a loop with a vector form, and for its back edge. Both give the value
 * of its counter at which that form is next to run. */
value vector_loop_first_stop(machine *m, const struct vector_loop *loop);
value vector_loop_run(machine *m, const struct vector_loop *loop);
