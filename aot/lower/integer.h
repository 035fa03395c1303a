/* The integer operations of isa/vocabulary.h over LLVM values, and conversions between widths. */
#pragma once

#include "aot/lower/machine.h"

/* `type`, or in a vector machine a vector of it. Likewise for a value. */
LLVMTypeRef in_lanes(const machine *m, LLVMTypeRef type);
value in_each_lane(machine *m, value v);
value splat(machine *m, value v, unsigned count);

LLVMTypeRef integer(const machine *m, unsigned bits);
value truth(machine *m, value zero_or_one); /* as an i1 */
value to_i64(machine *m, value a);          /* zero-extends */
value low_part(machine *m, unsigned bits, value a);
value is_no_word(machine *m, value a);            /* 1 unless it is sign-extended from 32 bits */
bool is_extended_word(const machine *m, value a); /* the IR shows that it is */

/* The same i64 or float, but the optimiser cannot see what it is. */
value hide(machine *m, value v);
