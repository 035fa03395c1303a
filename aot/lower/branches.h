/* Control flow within the translation of one instruction. */
#pragma once

#include "aot/lower/machine.h"

#define RARE_ODDS 1e-5

LLVMBasicBlockRef new_block(machine *m);
value phi(machine *m, value *values, LLVMBasicBlockRef *blocks, unsigned count);
void set_weights(machine *m, value terminator, const unsigned *weights, size_t count);
void branch_with_odds(machine *m, value condition, LLVMBasicBlockRef if_true, LLVMBasicBlockRef if_false,
                      double odds);

/* An `if` with an `else`. Closing it gives a phi of the two arms' values, which may be NULL. */
struct diamond {
    LLVMBasicBlockRef second, rest, first_end;
};
struct diamond diamond_with_odds(machine *m, value condition, double odds);
struct diamond diamond_if(machine *m, value likely);
void diamond_else(machine *m, struct diamond *diamond);
value diamond_close(machine *m, struct diamond diamond, value first, value second);
/* For several values. The results replace the first. */
void diamond_close_all(machine *m, struct diamond diamond, value *first, const value *second, size_t count);

/* An `if` that is rarely taken, as a diamond whose first arm is empty: emit its body, and close it with the
 * usual value and the rare one, if any. The body must leave `m->regs` as it was. */
struct diamond slow_path_if(machine *m, value condition);

/* What a vector machine does instead. `lanes` is a vector of i1. */
void add_slow_lanes(machine *m, value lanes);
