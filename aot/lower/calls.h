/* Lowers the ways in which a function passes control, and its registers, to other code. */
#pragma once

#include "aot/lower/machine.h"

/* Takes the hot registers from the function's arguments, or from a call's `results` and `ra`. */
void receive_registers(machine *m, value results, value ra);

void lower_call(machine *m, const struct block *b);
void lower_runtime_call(machine *m, const struct step *s);

/* These end the LLVM block. */
void lower_return(machine *m);
void lower_tail(machine *m, uint64_t target, value computed);
void side_exit(machine *m, value pc, registers live); /* to the dispatcher */
void deoptimize(machine *m, registers live); /* likewise, after the interpreter has run the context's pc */

/* Leaves the current step, and what follows, to the interpreter. */
void deoptimize_if(machine *m, value condition);

/* A safepoint for a loop within one step. If it fails, the interpreter starts the step again. */
void inner_safepoint(machine *m);
