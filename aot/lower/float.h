/* The floating-point operations of isa/vocabulary.h over LLVM values. */
#pragma once

#include "aot/lower/machine.h"

LLVMTypeRef float_type(const machine *m, unsigned bits);

static inline fvalue exactly(value v) { return (fvalue){ v, v, -1 }; }

/* A number's bits as RISC-V has them. */
value exact(machine *m, fvalue v);
value canonicalize(machine *m, value number);

/* Between a single and the 64 bits of a register. */
value box(machine *m, value single);
value unbox(machine *m, value raw);

/* From flags.c. These note what an instruction may have raised in the FPU: those flags, or any. */
void flags_may_rise(machine *m, value flags);
void flags_forget(machine *m);
