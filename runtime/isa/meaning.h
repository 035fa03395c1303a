/* What each instruction does, once, in the operations of vocabulary.h. `bits` is the width in its table row.
 * C leaves the order of arguments open, so anything that can trap or store stands in its own statement. */
#pragma once

#include "isa/vocabulary.h"

/* Always inlined, so that the interpreter's machine stays in registers. */
#define PHRASE static inline __attribute__((always_inline))

#define MEANING(name)                                                                                        \
    PHRASE void op_##name(machine *m, __attribute__((unused)) struct insn i,                                 \
                          __attribute__((unused)) unsigned bits)

/* An instruction that computes rd from `a`, which is rs1, and `b`, which is rs2 or the immediate. */
#define COMPUTES(name, result)                                                                               \
    MEANING(name)                                                                                            \
    {                                                                                                        \
        value a = x(m, i.rs1);                                                                               \
        __attribute__((unused)) value b = i.format == FORMAT_REG ? x(m, i.rs2) : constant(m, i.imm);         \
        set_x(m, i.rd, result);                                                                              \
    }

#define BRANCHES(name, how)                                                                                  \
    MEANING(name)                                                                                            \
    {                                                                                                        \
        value a = x(m, i.rs1), b = x(m, i.rs2);                                                              \
        branch(m, compare(m, how, a, b), i.imm);                                                             \
    }

#define UPDATES(name, how)                                                                                   \
    MEANING(name)                                                                                            \
    {                                                                                                        \
        value address = x(m, i.rs1);                                                                         \
        if (!require_aligned(m, bits, address)) return;                                                      \
        set_x(m, i.rd, sext(m, bits, atomic_update(m, bits, how, address, x(m, i.rs2))));                    \
    }

#define F_COMPUTES(name, op)                                                                                 \
    MEANING(name)                                                                                            \
    {                                                                                                        \
        fvalue a = f(m, bits, i.rs1);                                                                        \
        fvalue b = format_properties(i.format) & F_RS2 ? f(m, bits, i.rs2) : a;                              \
        fvalue c = format_properties(i.format) & F_RS3 ? f(m, bits, i.rs3) : a;                              \
        set_f(m, bits, i.rd, f_compute(m, op, bits, i.rm, a, b, c));                                         \
    }

#define F_SIGNS(name, rule)                                                                                  \
    MEANING(name)                                                                                            \
    {                                                                                                        \
        fvalue a = f(m, bits, i.rs1), b = f(m, bits, i.rs2);                                                 \
        set_f(m, bits, i.rd, f_with_sign(m, bits, rule, a, b));                                              \
    }

#define F_GIVES_INTEGER(name, op)                                                                            \
    MEANING(name)                                                                                            \
    {                                                                                                        \
        fvalue a = f(m, bits, i.rs1), b = format_properties(i.format) & F_RS2 ? f(m, bits, i.rs2) : a;       \
        set_x(m, i.rd, f_to_integer(m, op, bits, i.rm, a, b));                                               \
    }

#define F_TAKES_INTEGER(name, op)                                                                            \
    MEANING(name) { set_f(m, bits, i.rd, f_from_integer(m, op, bits, i.rm, x(m, i.rs1))); }

PHRASE value bit_not(machine *m, value a) { return bit_xor(m, a, constant(m, -1)); }
PHRASE value one_bit(machine *m, value index) { return shift_left(m, 64, constant(m, 1), index); }
PHRASE value scaled(machine *m, value a, unsigned log2) { return shift_left(m, 64, a, constant(m, log2)); }
PHRASE value is_zero(machine *m, value a) { return compare(m, EQUAL, a, constant(m, 0)); }

/* Each nonzero byte becomes 0xff: its low seven bits carry into its top bit, which is then spread. */
PHRASE value or_combine(machine *m, value a)
{
    value low = constant(m, 0x7f7f7f7f7f7f7f7f);
    value any = bit_or(m, add(m, bit_and(m, a, low), low), a);
    value ones = bit_and(m, shift_right(m, 64, false, any, constant(m, 7)), constant(m, 0x0101010101010101));
    return mul(m, ones, constant(m, 0xff));
}

// clang-format off
COMPUTES(add,       sext(m, bits, add(m, a, b)))
COMPUTES(sub,       sext(m, bits, sub(m, a, b)))
COMPUTES(sll,       sext(m, bits, shift_left(m, bits, a, b)))
COMPUTES(srl,       sext(m, bits, shift_right(m, bits, false, a, b)))
COMPUTES(sra,       sext(m, bits, shift_right(m, bits, true, a, b)))
COMPUTES(slt,       compare(m, LESS, a, b))
COMPUTES(sltu,      compare(m, BELOW, a, b))
COMPUTES(and,       bit_and(m, a, b))
COMPUTES(or,        bit_or(m, a, b))
COMPUTES(xor,       bit_xor(m, a, b))

COMPUTES(mul,       sext(m, bits, mul(m, a, b)))
COMPUTES(mulh,      mul_high(m, a, true, b, true))
COMPUTES(mulhsu,    mul_high(m, a, true, b, false))
COMPUTES(mulhu,     mul_high(m, a, false, b, false))
COMPUTES(div,       sext(m, bits, quotient(m, bits, true, a, b)))
COMPUTES(divu,      sext(m, bits, quotient(m, bits, false, a, b)))
COMPUTES(rem,       sext(m, bits, residue(m, bits, true, a, b)))
COMPUTES(remu,      sext(m, bits, residue(m, bits, false, a, b)))

COMPUTES(sh0add,    add(m, zext(m, bits, a), b))
COMPUTES(sh1add,    add(m, scaled(m, zext(m, bits, a), 1), b))
COMPUTES(sh2add,    add(m, scaled(m, zext(m, bits, a), 2), b))
COMPUTES(sh3add,    add(m, scaled(m, zext(m, bits, a), 3), b))
COMPUTES(slli_uw,   shift_left(m, 64, zext(m, bits, a), b))

COMPUTES(andn,      bit_and(m, a, bit_not(m, b)))
COMPUTES(orn,       bit_or(m, a, bit_not(m, b)))
COMPUTES(xnor,      bit_xor(m, a, bit_not(m, b)))
COMPUTES(min,       choose(m, compare(m, LESS, a, b), a, b))
COMPUTES(max,       choose(m, compare(m, LESS, a, b), b, a))
COMPUTES(minu,      choose(m, compare(m, BELOW, a, b), a, b))
COMPUTES(maxu,      choose(m, compare(m, BELOW, a, b), b, a))
COMPUTES(rol,       sext(m, bits, rotate_right(m, bits, a, sub(m, constant(m, 0), b))))
COMPUTES(ror,       sext(m, bits, rotate_right(m, bits, a, b)))
COMPUTES(clz,       leading_zeros(m, bits, a))
COMPUTES(ctz,       trailing_zeros(m, bits, a))
COMPUTES(cpop,      count_ones(m, bits, a))
COMPUTES(sext,      sext(m, bits, a))
COMPUTES(zext,      zext(m, bits, a))
COMPUTES(orc_b,     or_combine(m, a))
COMPUTES(rev8,      swap_bytes(m, a))

COMPUTES(bclr,      bit_and(m, a, bit_not(m, one_bit(m, b))))
COMPUTES(bset,      bit_or(m, a, one_bit(m, b)))
COMPUTES(binv,      bit_xor(m, a, one_bit(m, b)))
COMPUTES(bext,      bit_and(m, shift_right(m, 64, false, a, b), constant(m, 1)))

COMPUTES(czero_eqz, choose(m, is_zero(m, b), constant(m, 0), a))
COMPUTES(czero_nez, choose(m, is_zero(m, b), a, constant(m, 0)))

COMPUTES(mop,       bit_and(m, a, constant(m, 0)))

BRANCHES(beq,  EQUAL)
BRANCHES(bne,  NOT_EQUAL)
BRANCHES(blt,  LESS)
BRANCHES(bge,  NOT_LESS)
BRANCHES(bltu, BELOW)
BRANCHES(bgeu, NOT_BELOW)

UPDATES(amoswap, AMO_SWAP)
UPDATES(amoadd,  AMO_ADD)
UPDATES(amoxor,  AMO_XOR)
UPDATES(amoand,  AMO_AND)
UPDATES(amoor,   AMO_OR)
UPDATES(amomin,  AMO_MIN)
UPDATES(amomax,  AMO_MAX)
UPDATES(amominu, AMO_MINU)
UPDATES(amomaxu, AMO_MAXU)

F_COMPUTES(fadd,   FP_ADD)
F_COMPUTES(fsub,   FP_SUB)
F_COMPUTES(fmul,   FP_MUL)
F_COMPUTES(fdiv,   FP_DIV)
F_COMPUTES(fsqrt,  FP_SQRT)
F_COMPUTES(fmadd,  FP_MADD)
F_COMPUTES(fmsub,  FP_MSUB)
F_COMPUTES(fnmsub, FP_NMSUB)
F_COMPUTES(fnmadd, FP_NMADD)
F_COMPUTES(fmin,   FP_MIN)
F_COMPUTES(fmax,   FP_MAX)
F_COMPUTES(fminm,  FP_MINM)
F_COMPUTES(fmaxm,  FP_MAXM)
F_COMPUTES(fround, FP_ROUND)
F_COMPUTES(froundnx, FP_ROUND_NX)

F_SIGNS(fsgnj,  SIGN_COPY)
F_SIGNS(fsgnjn, SIGN_NEGATE)
F_SIGNS(fsgnjx, SIGN_XOR)

F_GIVES_INTEGER(feq,        FP_EQ)
F_GIVES_INTEGER(flt,        FP_LT)
F_GIVES_INTEGER(fle,        FP_LE)
F_GIVES_INTEGER(fltq,       FP_LTQ)
F_GIVES_INTEGER(fleq,       FP_LEQ)
F_GIVES_INTEGER(fcvtmod,    FP_TO_W_MODULAR)
F_GIVES_INTEGER(fclass,     FP_CLASS)
F_GIVES_INTEGER(fcvt_to_w,  FP_TO_W)
F_GIVES_INTEGER(fcvt_to_wu, FP_TO_WU)
F_GIVES_INTEGER(fcvt_to_l,  FP_TO_L)
F_GIVES_INTEGER(fcvt_to_lu, FP_TO_LU)

F_TAKES_INTEGER(fcvt_from_w,  FP_FROM_W)
F_TAKES_INTEGER(fcvt_from_wu, FP_FROM_WU)
F_TAKES_INTEGER(fcvt_from_l,  FP_FROM_L)
F_TAKES_INTEGER(fcvt_from_lu, FP_FROM_LU)

MEANING(lui)        { set_x(m, i.rd, constant(m, (int64_t)i.imm * 4096)); }
MEANING(auipc)      { set_x(m, i.rd, pc_plus(m, (int64_t)i.imm * 4096)); }
MEANING(load)       { set_x(m, i.rd, sext(m, bits, load(m, bits, x(m, i.rs1), i.imm))); }
MEANING(loadu)      { set_x(m, i.rd, zext(m, bits, load(m, bits, x(m, i.rs1), i.imm))); }
MEANING(fload)      { set_f(m, bits, i.rd, f_load(m, bits, x(m, i.rs1), i.imm)); }
MEANING(fmv_to_x)   { set_x(m, i.rd, sext(m, bits, f_to_bits(m, bits, f_low(m, bits, i.rs1)))); }
MEANING(fmv_from_x) { set_f(m, bits, i.rd, f_from_bits(m, bits, x(m, i.rs1))); }
MEANING(fli)        { set_f(m, bits, i.rd, f_from_bits(m, bits, constant(m, (int64_t)fp_constant(bits, i.rs1)))); }
MEANING(vector)     { vector_instruction(m, i, bits); }
MEANING(wrs)        { (void)m; } /* a wait may end at any time */
MEANING(ecall)      { environment_call(m); }
MEANING(ebreak)     { breakpoint(m); }
MEANING(fence_i)    { synchronize_code(m); }
// clang-format on

MEANING(store)
{
    value base = x(m, i.rs1);
    store(m, bits, base, i.imm, x(m, i.rs2));
}

MEANING(fstore)
{
    value base = x(m, i.rs1);
    f_store(m, bits, base, i.imm, f_low(m, bits, i.rs2));
}

MEANING(fcvt_resize)
{
    fvalue a = f(m, 96 - bits, i.rs1);
    set_f(m, bits, i.rd, f_compute(m, FP_RESIZE, bits, i.rm, a, a, a));
}

MEANING(fcvt_from_h)
{
    fvalue a = f(m, 16, i.rs1);
    set_f(m, bits, i.rd, f_compute(m, FP_FROM_HALF, bits, i.rm, a, a, a));
}

MEANING(fcvt_to_h)
{
    fvalue a = f(m, bits, i.rs1);
    set_f(m, 16, i.rd, f_compute(m, FP_TO_HALF, bits, i.rm, a, a, a));
}

/* Memory is coherent, so all that shows is a fault. */
MEANING(cbo_flush) { load(m, bits, x(m, i.rs1), 0); }

MEANING(cbo_zero)
{
    value address = x(m, i.rs1), block = bit_and(m, address, constant(m, -CACHE_BLOCK_SIZE));
    store(m, 8, address, 0, constant(m, 0)); /* so that a fault names that address */
    for (int offset = 0; offset < CACHE_BLOCK_SIZE; offset += 8)
        store(m, bits, block, offset, constant(m, 0));
}

MEANING(jal)
{
    set_x(m, i.rd, pc_plus(m, i.length));
    jump_by(m, i.imm);
}

MEANING(jalr)
{
    value target = bit_and(m, add(m, x(m, i.rs1), constant(m, i.imm)), constant(m, -2));
    set_x(m, i.rd, pc_plus(m, i.length));
    jump_to(m, target);
}

MEANING(fence)
{
    bool stores_before = i.imm >> FENCE_PRED_SHIFT & (FENCE_W | FENCE_O),
         loads_after = i.imm & (FENCE_R | FENCE_I);
    fence(m, stores_before && loads_after && i.imm != FENCE_TSO);
}

/* Names an address and a width. It is never 0, which stands for no reservation. */
PHRASE value reservation_tag(machine *m, unsigned bits, value address)
{
    return add(m, wrap(m, address), constant(m, bits / 32));
}

MEANING(lr)
{
    value address = x(m, i.rs1);
    if (!require_aligned(m, bits, address)) return;
    if (i.imm & ORDER_RELEASE) fence(m, true);
    value loaded = sext(m, bits, load_acquire(m, bits, address));
    set_cell(m, CELL_RESERVED_TAG, reservation_tag(m, bits, address));
    set_cell(m, CELL_RESERVED_VALUE, loaded);
    set_x(m, i.rd, loaded);
}

/* Without a reservation it exchanges a value for itself, so that a bad address still traps. */
MEANING(sc)
{
    value address = x(m, i.rs1), wanted = x(m, i.rs2);
    if (!require_aligned(m, bits, address)) return;
    value tag = reservation_tag(m, bits, address);
    value reserved = compare(m, EQUAL, tag, cell(m, CELL_RESERVED_TAG));
    value expected = cell(m, CELL_RESERVED_VALUE);
    value exchanged = compare_exchange(m, bits, address, expected, choose(m, reserved, wanted, expected));
    set_cell(m, CELL_RESERVED_TAG, constant(m, 0));
    set_x(m, i.rd, is_zero(m, bit_and(m, reserved, exchanged)));
}

enum { FRM_SHIFT = 5 };

PHRASE value csr_read(machine *m, enum csr which)
{
    if (which == CSR_FFLAGS) return fflags(m);
    if (which == CSR_FRM) return frm(m);
    if (which != CSR_FCSR) return other_csr(m, which);
    value flags = fflags(m);
    return bit_or(m, scaled(m, frm(m), FRM_SHIFT), flags);
}

PHRASE void csr_write(machine *m, enum csr which, value v)
{
    if (which > CSR_FCSR) return set_other_csr(m, which, v);
    if (which != CSR_FRM) set_fflags(m, v);
    if (which == CSR_FRM) set_frm(m, v);
    if (which == CSR_FCSR) set_frm(m, shift_right(m, 64, false, v, constant(m, FRM_SHIFT)));
}

#define CSR_BECOMES(name, result)                                                                            \
    MEANING(name)                                                                                            \
    {                                                                                                        \
        value operand = i.format == FORMAT_CSR ? x(m, i.rs1) : constant(m, i.rs1);                           \
        bool only_writes = (i.op == OP_csrrw || i.op == OP_csrrwi) && !i.rd;                                 \
        value old = only_writes ? operand : csr_read(m, i.imm);                                              \
        if (csr_writes(i)) csr_write(m, i.imm, result);                                                      \
        set_x(m, i.rd, old);                                                                                 \
    }

CSR_BECOMES(csrrw, operand)
CSR_BECOMES(csrrs, bit_or(m, old, operand))
CSR_BECOMES(csrrc, bit_and(m, old, bit_not(m, operand)))
