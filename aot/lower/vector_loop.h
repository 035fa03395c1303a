/* Emits the vector form of a loop that analyze/vectorize.c has found. */
#pragma once

#include "aot/lower/machine.h"

/* For the start of the loop, and for its back edge. Both give the value of its counter at which the vector
 * form is next to run. */
value vector_loop_first_stop(machine *m, const struct vector_loop *loop);
value vector_loop_run(machine *m, const struct vector_loop *loop);
