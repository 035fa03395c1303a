/* RISC-V floating point in integer arithmetic, so that it neither reads nor changes the host's state. */
#pragma once

#include "isa/insn.h"

enum fp_flag { FLAG_NX = 1, FLAG_UF = 2, FLAG_OF = 4, FLAG_DZ = 8, FLAG_NV = 16, FLAG_ALL = 31 };

enum fp_op {
    FP_ADD,
    FP_SUB,
    FP_MUL,
    FP_DIV,
    FP_SQRT,
    FP_MADD,
    FP_MSUB,
    FP_NMSUB,
    FP_NMADD,
    FP_MIN,
    FP_MAX,
    FP_RESIZE, /* from the other width */
    /* These give an integer. */
    FP_EQ,
    FP_LT,
    FP_LE,
    FP_CLASS,
    FP_TO_W,
    FP_TO_WU,
    FP_TO_L,
    FP_TO_LU,
    /* These take one. */
    FP_FROM_W,
    FP_FROM_WU,
    FP_FROM_L,
    FP_FROM_LU,
    /* Only the interpreter uses these. */
    FP_FROM_HALF,
    FP_TO_HALF,
    FP_RESIZE_ODD,
    FP_ROUND,
    FP_ROUND_NX,
    FP_MINM,
    FP_MAXM,
    FP_RECIPROCAL7,
    FP_RSQRT7,
    FP_LTQ,
    FP_LEQ,
    FP_TO_H,
    FP_TO_HU,
    FP_TO_W_MODULAR,
};

#define FP_BOX UINT64_C(0xffffffff00000000)

static inline uint64_t fp_canonical_nan(unsigned bits)
{
    return bits == 16 ? 0x7e00 : bits == 32 ? 0x7fc00000 : 0x7ff8000000000000;
}
static inline uint64_t fp_sign_bit(unsigned bits) { return UINT64_C(1) << (bits - 1); }

static inline bool fp_integer_is_signed(enum fp_op op)
{
    return op == FP_TO_W || op == FP_TO_L || op == FP_FROM_W || op == FP_FROM_L || op == FP_TO_H;
}

static inline unsigned fp_integer_bits(enum fp_op op)
{
    if (op == FP_TO_H || op == FP_TO_HU) return 16;
    return op == FP_TO_W || op == FP_TO_WU || op == FP_FROM_W || op == FP_FROM_WU ? 32 : 64;
}

/* What fli gives. */
uint64_t fp_constant(unsigned bits, unsigned index);

/* Singles are unboxed, with their upper half zero. `rm` is not dynamic. Adds to `*flags`. */
uint64_t fp_compute(enum fp_op op, unsigned bits, enum rounding rm, uint64_t a, uint64_t b, uint64_t c,
                    uint32_t *flags);
