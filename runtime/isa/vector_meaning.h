/* What vector instructions do to one element, in the operations of vocabulary.h. `a`, `b` and `d` are as in
 * vector_table.h, extended to 64 bits. `from` is the width of `a`, and `bits` that of the result, of which
 * only so many bits are kept. */
#pragma once

#include "isa/meaning.h"

PHRASE value shifted_down(machine *m, bool is_signed, value a, unsigned amount)
{
    return shift_right(m, 64, is_signed, a, constant(m, amount));
}

PHRASE value is_negative(machine *m, value a) { return compare(m, LESS, a, constant(m, 0)); }

PHRASE value upper_product(machine *m, unsigned bits, value a, bool a_signed, value b, bool b_signed)
{
    return bits == 64 ? mul_high(m, a, a_signed, b, b_signed) : shifted_down(m, false, mul(m, a, b), bits);
}

PHRASE value carry_out(machine *m, value less, value more, value carry)
{
    return choose(m, carry, compare(m, NOT_BELOW, more, less), compare(m, BELOW, less, more));
}

PHRASE value swap_neighbours(machine *m, value a, unsigned width, int64_t lower)
{
    value mask = constant(m, lower);
    return bit_or(m, shift_left(m, 64, bit_and(m, a, mask), constant(m, width)),
                  bit_and(m, shifted_down(m, false, a, width), mask));
}

PHRASE value reverse_each_byte(machine *m, value a)
{
    a = swap_neighbours(m, swap_neighbours(m, a, 1, 0x5555555555555555), 2, 0x3333333333333333);
    return swap_neighbours(m, a, 4, 0x0f0f0f0f0f0f0f0f);
}

PHRASE value reverse_bytes(machine *m, unsigned bits, value a)
{
    return shifted_down(m, false, swap_bytes(m, a), 64 - bits);
}

/* ---- Fixed point ---- */

/* Rounds by vxrm. `lost` has the bits that were shifted out, at its top. */
PHRASE value round_fixed(machine *m, value whole, value lost)
{
    value mode = other_csr(m, CSR_VXRM), one = constant(m, 1), odd = bit_and(m, whole, one);
    value to_even = compare(m, BELOW, sub(m, constant(m, INT64_MIN), odd), lost);
    value to_odd = compare(m, BELOW, odd, compare(m, NOT_EQUAL, lost, constant(m, 0)));
    value is_second = bit_and(m, mode, one);
    return add(m, whole,
               choose(m, shifted_down(m, false, mode, 1), bit_and(m, is_second, to_odd),
                      choose(m, is_second, to_even, is_negative(m, lost))));
}

PHRASE value scale(machine *m, unsigned bits, bool is_signed, value a, value amount)
{
    amount = bit_and(m, amount, constant(m, bits - 1));
    return round_fixed(m, shift_right(m, 64, is_signed, is_signed ? sext(m, bits, a) : a, amount),
                       shift_left(m, 64, scaled(m, a, 1), bit_not(m, amount)));
}

/* Half of a sum or a difference: `carries` is the part that the operands' differing bits do not give. */
PHRASE value average(machine *m, bool is_signed, value a, value b, value carries)
{
    value differing = bit_xor(m, a, b);
    return round_fixed(m, add(m, shifted_down(m, is_signed, differing, 1), carries),
                       scaled(m, differing, 63));
}

PHRASE value borrows(machine *m, value a, value b)
{
    return sub(m, constant(m, 0), bit_and(m, bit_not(m, a), b));
}

PHRASE value saturate(machine *m, value overflows, value limit, value result)
{
    set_other_csr(m, CSR_VXSAT, bit_or(m, other_csr(m, CSR_VXSAT), overflows));
    return choose(m, overflows, limit, result);
}

PHRASE value limit_towards(machine *m, unsigned bits, value sign)
{
    return bit_xor(m, constant(m, INT64_MAX >> (64 - bits)), shifted_down(m, true, sign, 63));
}

/* A result overflows if its sign is not that of `a`, though that of `addend` is. */
PHRASE value saturate_sum(machine *m, unsigned bits, value a, value addend, value result)
{
    value changes = bit_and(m, bit_xor(m, a, sext(m, bits, result)), bit_not(m, bit_xor(m, a, addend)));
    return saturate(m, is_negative(m, changes), limit_towards(m, bits, a), result);
}

PHRASE value clip(machine *m, unsigned bits, bool is_signed, value a)
{
    value kept = is_signed ? sext(m, bits, a) : zext(m, bits, a);
    return saturate(m, compare(m, NOT_EQUAL, kept, a),
                    is_signed ? limit_towards(m, bits, a) : constant(m, -1), a);
}

/* Only the square of the least number overflows. */
PHRASE value fractional_product(machine *m, unsigned bits, value a, value b)
{
    value low = mul(m, a, b), least = constant(m, INT64_MIN >> (64 - bits));
    value whole =
        bit_or(m, scaled(m, mul_high(m, a, true, b, true), 65 - bits), shifted_down(m, false, low, bits - 1));
    return saturate(m, bit_and(m, compare(m, EQUAL, a, least), compare(m, EQUAL, b, least)),
                    bit_not(m, least), round_fixed(m, whole, scaled(m, low, 65 - bits)));
}

/* ---- Floating point ---- */

PHRASE value f_result(machine *m, enum fp_op op, unsigned bits, value a, value b, value c)
{
    return f_to_bits(m, bits,
                     f_compute(m, op, bits, ROUND_DYNAMIC, f_from_bits(m, 64, a), f_from_bits(m, 64, b),
                               f_from_bits(m, 64, c)));
}

PHRASE value f_integer(machine *m, enum fp_op op, unsigned bits, enum rounding rm, value a, value b)
{
    return f_to_integer(m, op, bits, rm, f_from_bits(m, bits, a), f_from_bits(m, bits, b));
}

PHRASE value f_signed(machine *m, enum sign_rule rule, unsigned bits, value a, value b)
{
    return f_to_bits(m, bits, f_with_sign(m, bits, rule, f_from_bits(m, bits, a), f_from_bits(m, bits, b)));
}

PHRASE value f_resized(machine *m, unsigned bits, unsigned from, value a)
{
    if (bits == 16) return f_result(m, FP_TO_HALF, from, a, a, a);
    return f_result(m, from == 16 ? FP_FROM_HALF : FP_RESIZE, bits, a, a, a);
}

static inline enum fp_op to_integer_of(unsigned bits, bool is_signed)
{
    if (is_signed) return bits == 16 ? FP_TO_H : bits == 32 ? FP_TO_W : FP_TO_L;
    return bits == 16 ? FP_TO_HU : bits == 32 ? FP_TO_WU : FP_TO_LU;
}

// clang-format off
#define RV_VECTOR_MEANINGS(X) /* name, result */                                                                 \
    X(copy_a,     a)                                                                                             \
    X(copy_b,     b)                                                                                             \
    X(merge,      choose(m, d, b, a))                                                                            \
    X(add,        add(m, a, b))                                                                                  \
    X(sub,        sub(m, a, b))                                                                                  \
    X(rsub,       sub(m, b, a))                                                                                  \
    X(adc,        add(m, add(m, a, b), d))                                                                       \
    X(sbc,        sub(m, sub(m, a, b), d))                                                                       \
    X(madc,       carry_out(m, zext(m, from, add(m, add(m, a, b), d)), a, d))                                    \
    X(msbc,       carry_out(m, a, b, d))                                                                         \
    X(min,        choose(m, compare(m, LESS, a, b), a, b))                                                       \
    X(max,        choose(m, compare(m, LESS, a, b), b, a))                                                       \
    X(minu,       choose(m, compare(m, BELOW, a, b), a, b))                                                      \
    X(maxu,       choose(m, compare(m, BELOW, a, b), b, a))                                                      \
    X(and,        bit_and(m, a, b))                                                                              \
    X(or,         bit_or(m, a, b))                                                                               \
    X(xor,        bit_xor(m, a, b))                                                                              \
    X(andn,       bit_and(m, a, bit_not(m, b)))                                                                  \
    X(orn,        bit_or(m, a, bit_not(m, b)))                                                                   \
    X(nand,       bit_not(m, bit_and(m, a, b)))                                                                  \
    X(nor,        bit_not(m, bit_or(m, a, b)))                                                                   \
    X(xnor,       bit_not(m, bit_xor(m, a, b)))                                                                  \
    X(sll,        shift_left(m, bits, a, b))                                                                     \
    X(srl,        shift_right(m, from, false, a, b))                                                             \
    X(sra,        shift_right(m, from, true, a, b))                                                              \
    X(ror,        rotate_right(m, bits, a, b))                                                                   \
    X(ror_32,     rotate_right(m, bits, a, add(m, b, constant(m, 32))))                                          \
    X(rol,        rotate_right(m, bits, a, sub(m, constant(m, 0), b)))                                           \
    X(brev8,      reverse_each_byte(m, a))                                                                       \
    X(rev8,       reverse_bytes(m, bits, a))                                                                     \
    X(brev,       reverse_bytes(m, bits, reverse_each_byte(m, a)))                                               \
    X(clz,        leading_zeros(m, bits, a))                                                                     \
    X(ctz,        trailing_zeros(m, bits, a))                                                                    \
    X(cpop,       count_ones(m, bits, a))                                                                        \
    X(eq,         compare(m, EQUAL, a, b))                                                                       \
    X(ne,         compare(m, NOT_EQUAL, a, b))                                                                   \
    X(lt,         compare(m, LESS, a, b))                                                                        \
    X(ltu,        compare(m, BELOW, a, b))                                                                       \
    X(le,         compare(m, NOT_LESS, b, a))                                                                    \
    X(leu,        compare(m, NOT_BELOW, b, a))                                                                   \
    X(gt,         compare(m, LESS, b, a))                                                                        \
    X(gtu,        compare(m, BELOW, b, a))                                                                       \
    X(mul,        mul(m, a, b))                                                                                  \
    X(mulh,       upper_product(m, bits, a, true, b, true))                                                      \
    X(mulhu,      upper_product(m, bits, a, false, b, false))                                                    \
    X(mulhsu,     upper_product(m, bits, a, true, b, false))                                                     \
    X(macc,       add(m, d, mul(m, a, b)))                                                                       \
    X(nmsac,      sub(m, d, mul(m, a, b)))                                                                       \
    X(madd,       add(m, a, mul(m, b, d)))                                                                       \
    X(nmsub,      sub(m, a, mul(m, b, d)))                                                                       \
    X(div,        quotient(m, bits, true, a, b))                                                                 \
    X(divu,       quotient(m, bits, false, a, b))                                                                \
    X(rem,        residue(m, bits, true, a, b))                                                                  \
    X(remu,       residue(m, bits, false, a, b))                                                                 \
    X(sadd,       saturate_sum(m, bits, a, b, add(m, a, b)))                                                     \
    X(ssub,       saturate_sum(m, bits, a, bit_not(m, b), sub(m, a, b)))                                         \
    X(saddu,      saturate(m, compare(m, BELOW, zext(m, bits, add(m, a, b)), a), constant(m, -1), add(m, a, b))) \
    X(ssubu,      saturate(m, compare(m, BELOW, a, b), constant(m, 0), sub(m, a, b)))                            \
    X(aadd,       average(m, true, a, b, bit_and(m, a, b)))                                                      \
    X(aaddu,      average(m, false, a, b, bit_and(m, a, b)))                                                     \
    X(asub,       average(m, true, a, b, borrows(m, a, b)))                                                      \
    X(asubu,      average(m, false, a, b, borrows(m, a, b)))                                                     \
    X(smul,       fractional_product(m, bits, a, b))                                                             \
    X(ssra,       scale(m, from, true, a, b))                                                                    \
    X(ssrl,       scale(m, from, false, a, b))                                                                   \
    X(clip,       clip(m, bits, true, scale(m, from, true, a, b)))                                               \
    X(clipu,      clip(m, bits, false, scale(m, from, false, a, b)))                                             \
    X(fadd,       f_result(m, FP_ADD, bits, a, b, a))                                                            \
    X(fsub,       f_result(m, FP_SUB, bits, a, b, a))                                                            \
    X(frsub,      f_result(m, FP_SUB, bits, b, a, a))                                                            \
    X(fmul,       f_result(m, FP_MUL, bits, a, b, a))                                                            \
    X(fdiv,       f_result(m, FP_DIV, bits, a, b, a))                                                            \
    X(frdiv,      f_result(m, FP_DIV, bits, b, a, a))                                                            \
    X(fmin,       f_result(m, FP_MIN, bits, a, b, a))                                                            \
    X(fmax,       f_result(m, FP_MAX, bits, a, b, a))                                                            \
    X(fsqrt,      f_result(m, FP_SQRT, bits, a, a, a))                                                           \
    X(frsqrt7,    f_result(m, FP_RSQRT7, bits, a, a, a))                                                         \
    X(frec7,      f_result(m, FP_RECIPROCAL7, bits, a, a, a))                                                    \
    X(fmacc,      f_result(m, FP_MADD, bits, a, b, d))                                                           \
    X(fnmacc,     f_result(m, FP_NMADD, bits, a, b, d))                                                          \
    X(fmsac,      f_result(m, FP_MSUB, bits, a, b, d))                                                           \
    X(fnmsac,     f_result(m, FP_NMSUB, bits, a, b, d))                                                          \
    X(fmadd,      f_result(m, FP_MADD, bits, d, b, a))                                                           \
    X(fnmadd,     f_result(m, FP_NMADD, bits, d, b, a))                                                          \
    X(fmsub,      f_result(m, FP_MSUB, bits, d, b, a))                                                           \
    X(fnmsub,     f_result(m, FP_NMSUB, bits, d, b, a))                                                          \
    X(fsgnj,      f_signed(m, SIGN_COPY, bits, a, b))                                                            \
    X(fsgnjn,     f_signed(m, SIGN_NEGATE, bits, a, b))                                                          \
    X(fsgnjx,     f_signed(m, SIGN_XOR, bits, a, b))                                                             \
    X(feq,        f_integer(m, FP_EQ, from, ROUND_DYNAMIC, a, b))                                                \
    X(fne,        is_zero(m, f_integer(m, FP_EQ, from, ROUND_DYNAMIC, a, b)))                                    \
    X(flt,        f_integer(m, FP_LT, from, ROUND_DYNAMIC, a, b))                                                \
    X(fle,        f_integer(m, FP_LE, from, ROUND_DYNAMIC, a, b))                                                \
    X(fgt,        f_integer(m, FP_LT, from, ROUND_DYNAMIC, b, a))                                                \
    X(fge,        f_integer(m, FP_LE, from, ROUND_DYNAMIC, b, a))                                                \
    X(fclass,     f_integer(m, FP_CLASS, from, ROUND_DYNAMIC, a, a))                                             \
    X(to_x,       f_integer(m, to_integer_of(bits, true), from, ROUND_DYNAMIC, a, a))                            \
    X(to_xu,      f_integer(m, to_integer_of(bits, false), from, ROUND_DYNAMIC, a, a))                           \
    X(rtz_to_x,   f_integer(m, to_integer_of(bits, true), from, ROUND_ZERO, a, a))                               \
    X(rtz_to_xu,  f_integer(m, to_integer_of(bits, false), from, ROUND_ZERO, a, a))                              \
    X(from_x,     f_to_bits(m, bits, f_from_integer(m, FP_FROM_L, bits, ROUND_DYNAMIC, a)))                      \
    X(from_xu,    f_to_bits(m, bits, f_from_integer(m, FP_FROM_LU, bits, ROUND_DYNAMIC, a)))                     \
    X(resize,     f_resized(m, bits, from, a))                                                                   \
    X(resize_odd, f_result(m, FP_RESIZE_ODD, bits, a, a, a))
// clang-format on
