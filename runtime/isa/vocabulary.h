/* The operations in which meaning.h describes instructions. The interpreter defines them over integers and
 * the translator over LLVM values. Before including this, define OPERATION, their storage class, and three
 * types:
 *
 *   machine   the state that instructions act on
 *   value     64 bits
 *   fvalue    a floating-point number, unboxed
 *
 * An operation with a width in `bits` uses that many low bits of its operands, and leaves the bits above them
 * unspecified unless it says otherwise. None has undefined behaviour for any operand. */
#pragma once

#include "isa/softfloat.h"

enum amo { AMO_SWAP, AMO_ADD, AMO_XOR, AMO_AND, AMO_OR, AMO_MIN, AMO_MAX, AMO_MINU, AMO_MAXU };
enum sign_rule { SIGN_COPY, SIGN_NEGATE, SIGN_XOR };

/* Registers and constants. x0 reads as zero and ignores writes. */
OPERATION value x(machine *m, unsigned r);
OPERATION void set_x(machine *m, unsigned r, value v);
OPERATION value constant(machine *m, int64_t c);
OPERATION value pc_plus(machine *m, int64_t offset);

/* Integers. */
OPERATION value add(machine *m, value a, value b);
OPERATION value sub(machine *m, value a, value b);
OPERATION value mul(machine *m, value a, value b);
OPERATION value mul_high(machine *m, value a, bool a_signed, value b, bool b_signed);
/* Division by zero gives all ones, and leaves `a`; overflow gives `a`, and leaves 0. */
OPERATION value quotient(machine *m, unsigned bits, bool is_signed, value a, value b);
OPERATION value residue(machine *m, unsigned bits, bool is_signed, value a, value b);
OPERATION value bit_and(machine *m, value a, value b);
OPERATION value bit_or(machine *m, value a, value b);
OPERATION value bit_xor(machine *m, value a, value b);
/* Amounts are taken modulo the width. */
OPERATION value shift_left(machine *m, unsigned bits, value a, value amount);
OPERATION value shift_right(machine *m, unsigned bits, bool is_signed, value a, value amount);
OPERATION value rotate_right(machine *m, unsigned bits, value a, value amount);
/* These set all 64 bits. */
OPERATION value sext(machine *m, unsigned bits, value a);
OPERATION value zext(machine *m, unsigned bits, value a);
OPERATION value leading_zeros(machine *m, unsigned bits, value a);
OPERATION value trailing_zeros(machine *m, unsigned bits, value a);
OPERATION value count_ones(machine *m, unsigned bits, value a);
OPERATION value swap_bytes(machine *m, value a);
OPERATION value compare(machine *m, enum comparison how, value a, value b); /* 0 or 1 */
OPERATION value choose(machine *m, value condition, value if_one, value if_zero);

/* Memory. Addresses wrap at the sandbox's size, and any access may trap. */
OPERATION value load(machine *m, unsigned bits, value base, int32_t offset);
OPERATION void store(machine *m, unsigned bits, value base, int32_t offset, value v);
OPERATION void fence(machine *m, bool orders_store_before_load);
/* Traps unless the address is aligned. If it returns false, the instruction does nothing more. */
OPERATION bool require_aligned(machine *m, unsigned bits, value address);
OPERATION value load_acquire(machine *m, unsigned bits, value address);
OPERATION value atomic_update(machine *m, unsigned bits, enum amo how, value address, value v);
/* Gives 1 if it stored. Traps as a store does even if it did not. */
OPERATION value compare_exchange(machine *m, unsigned bits, value address, value expected, value v);
OPERATION value wrap(machine *m, value address);

/* State that is no register: see struct context for what each holds. */
enum cell { CELL_RESERVED_TAG, CELL_RESERVED_VALUE };
OPERATION value cell(machine *m, enum cell which);
OPERATION void set_cell(machine *m, enum cell which, value v);

/* Control. Each is the last thing that an instruction does. */
OPERATION void branch(machine *m, value condition, int32_t offset);
OPERATION void jump_by(machine *m, int32_t offset);
OPERATION void jump_to(machine *m, value target);
OPERATION void environment_call(machine *m);
OPERATION void breakpoint(machine *m);
OPERATION void synchronize_code(machine *m);

/* CSRs. Writes keep only the bits that the register has. */
OPERATION value fflags(machine *m);
OPERATION void set_fflags(machine *m, value v);
OPERATION value frm(machine *m);
OPERATION void set_frm(machine *m, value v);
OPERATION value other_csr(machine *m, enum csr which); /* a counter, or one of V */
OPERATION void set_other_csr(machine *m, enum csr which, value v);

/* Runs an instruction of V; see vector_table.h. */
OPERATION void vector_instruction(machine *m, struct insn i, unsigned bits);

/* Floating point. f() gives the canonical NaN for a single that is not boxed; f_low() takes the bits as
 * they are. Operands that an operation does not have are ignored. */
OPERATION fvalue f(machine *m, unsigned bits, unsigned r);
OPERATION fvalue f_low(machine *m, unsigned bits, unsigned r);
OPERATION void set_f(machine *m, unsigned bits, unsigned r, fvalue v);
OPERATION fvalue f_load(machine *m, unsigned bits, value base, int32_t offset);
OPERATION void f_store(machine *m, unsigned bits, value base, int32_t offset, fvalue v);
OPERATION fvalue f_from_bits(machine *m, unsigned bits, value v);
OPERATION value f_to_bits(machine *m, unsigned bits, fvalue v);
OPERATION fvalue f_with_sign(machine *m, unsigned bits, enum sign_rule rule, fvalue magnitude, fvalue sign);
OPERATION fvalue f_compute(machine *m, enum fp_op op, unsigned bits, enum rounding rm, fvalue a, fvalue b,
                           fvalue c);
OPERATION value f_to_integer(machine *m, enum fp_op op, unsigned bits, enum rounding rm, fvalue a, fvalue b);
OPERATION fvalue f_from_integer(machine *m, enum fp_op op, unsigned bits, enum rounding rm, value v);

/* What an AMO stores, for an implementation that builds it from compare_exchange(). */
static inline __attribute__((always_inline)) value amo_result(machine *m, unsigned bits, enum amo how,
                                                              value old, value v)
{
    switch (how) {
    case AMO_SWAP: return v;
    case AMO_ADD: return add(m, old, v);
    case AMO_XOR: return bit_xor(m, old, v);
    case AMO_AND: return bit_and(m, old, v);
    case AMO_OR: return bit_or(m, old, v);
    default: break;
    }
    value is_less =
        compare(m, how == AMO_MIN || how == AMO_MAX ? LESS : BELOW, sext(m, bits, old), sext(m, bits, v));
    return how == AMO_MIN || how == AMO_MINU ? choose(m, is_less, old, v) : choose(m, is_less, v, old);
}
