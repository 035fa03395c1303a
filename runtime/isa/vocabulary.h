/* The words in which meaning.h describes instructions. The interpreter defines them over integers and the
 * translator over LLVM values. Before including this, define WORD, their storage class, and three types:
 *
 *   machine   the state that instructions act on
 *   value     64 bits
 *   fvalue    a floating-point number, unboxed
 *
 * A word with a width in `bits` uses that many low bits of its operands, and leaves the bits above them
 * unspecified unless it says otherwise. No word has undefined behaviour for any operand. */
#pragma once

#include "isa/softfloat.h"

enum comparison { EQUAL, NOT_EQUAL, LESS, NOT_LESS, BELOW, NOT_BELOW };
enum amo { AMO_SWAP, AMO_ADD, AMO_XOR, AMO_AND, AMO_OR, AMO_MIN, AMO_MAX, AMO_MINU, AMO_MAXU };
enum sign_rule { SIGN_COPY, SIGN_NEGATE, SIGN_XOR };

/* Registers and constants. x0 reads as zero and ignores writes. */
WORD value x(machine *m, unsigned r);
WORD void set_x(machine *m, unsigned r, value v);
WORD value constant(machine *m, int64_t c);
WORD value pc_plus(machine *m, int64_t offset);

/* Integers. */
WORD value add(machine *m, value a, value b);
WORD value sub(machine *m, value a, value b);
WORD value mul(machine *m, value a, value b);
WORD value mul_high(machine *m, value a, bool a_signed, value b, bool b_signed);
/* Division by zero gives all ones, and leaves `a`; overflow gives `a`, and leaves 0. */
WORD value quotient(machine *m, unsigned bits, bool is_signed, value a, value b);
WORD value residue(machine *m, unsigned bits, bool is_signed, value a, value b);
WORD value bit_and(machine *m, value a, value b);
WORD value bit_or(machine *m, value a, value b);
WORD value bit_xor(machine *m, value a, value b);
/* Amounts are taken modulo the width. */
WORD value shift_left(machine *m, unsigned bits, value a, value amount);
WORD value shift_right(machine *m, unsigned bits, bool is_signed, value a, value amount);
WORD value rotate_right(machine *m, unsigned bits, value a, value amount);
/* These set all 64 bits. */
WORD value sext(machine *m, unsigned bits, value a);
WORD value zext(machine *m, unsigned bits, value a);
WORD value leading_zeros(machine *m, unsigned bits, value a);
WORD value trailing_zeros(machine *m, unsigned bits, value a);
WORD value count_ones(machine *m, unsigned bits, value a);
WORD value swap_bytes(machine *m, value a);
WORD value compare(machine *m, enum comparison how, value a, value b); /* 0 or 1 */
WORD value choose(machine *m, value condition, value if_one, value if_zero);

/* Memory. Addresses wrap at the sandbox's size, and any access may trap. */
WORD value load(machine *m, unsigned bits, value base, int32_t offset);
WORD void store(machine *m, unsigned bits, value base, int32_t offset, value v);
WORD void fence(machine *m, bool orders_store_before_load);
/* Traps unless the address is aligned. If it returns false, the instruction does nothing more. */
WORD bool require_aligned(machine *m, unsigned bits, value address);
WORD value load_acquire(machine *m, unsigned bits, value address);
WORD value atomic_update(machine *m, unsigned bits, enum amo how, value address, value v);
/* Gives 1 if it stored. Traps as a store does even if it did not. */
WORD value compare_exchange(machine *m, unsigned bits, value address, value expected, value v);
WORD value wrap(machine *m, value address);

/* State that is no register: see struct context for what each holds. */
enum cell { CELL_RESERVED_TAG, CELL_RESERVED_VALUE };
WORD value cell(machine *m, enum cell which);
WORD void set_cell(machine *m, enum cell which, value v);

/* Control. Each is the last thing that an instruction does. */
WORD void branch(machine *m, value condition, int32_t offset);
WORD void jump_by(machine *m, int32_t offset);
WORD void jump_to(machine *m, value target);
WORD void environment_call(machine *m);
WORD void breakpoint(machine *m);
WORD void synchronize_code(machine *m);

/* CSRs. Writes keep only the bits that the register has. */
WORD value fflags(machine *m);
WORD void set_fflags(machine *m, value v);
WORD value frm(machine *m);
WORD void set_frm(machine *m, value v);
WORD value counter(machine *m, enum csr which);

/* Floating point. f() gives the canonical NaN for a single that is not boxed; f_low() takes the bits as
 * they are. Operands that an operation does not have are ignored. */
WORD fvalue f(machine *m, unsigned bits, unsigned r);
WORD fvalue f_low(machine *m, unsigned bits, unsigned r);
WORD void set_f(machine *m, unsigned bits, unsigned r, fvalue v);
WORD fvalue f_load(machine *m, unsigned bits, value base, int32_t offset);
WORD void f_store(machine *m, unsigned bits, value base, int32_t offset, fvalue v);
WORD fvalue f_from_bits(machine *m, unsigned bits, value v);
WORD value f_to_bits(machine *m, unsigned bits, fvalue v);
WORD fvalue f_with_sign(machine *m, unsigned bits, enum sign_rule rule, fvalue magnitude, fvalue sign);
WORD fvalue f_compute(machine *m, enum fp_op op, unsigned bits, enum rounding rm, fvalue a, fvalue b,
                      fvalue c);
WORD value f_to_integer(machine *m, enum fp_op op, unsigned bits, enum rounding rm, fvalue a, fvalue b);
WORD fvalue f_from_integer(machine *m, enum fp_op op, unsigned bits, enum rounding rm, value v);
