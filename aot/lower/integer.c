#include "aot/lower/integer.h"

#include "aot/lower/branches.h"
#include "aot/lower/ordering.h"

LLVMTypeRef in_lanes(const machine *m, LLVMTypeRef type)
{
    return m->lanes ? LLVMVectorType(type, m->lanes) : type;
}

value splat(machine *m, value v, unsigned count)
{
    value one = LLVMBuildInsertElement(m->ir, LLVMConstNull(LLVMVectorType(LLVMTypeOf(v), count)), v,
                                       LLVMConstNull(m->mod->i32), "");
    return LLVMBuildShuffleVector(m->ir, one, one, LLVMConstNull(LLVMVectorType(m->mod->i32, count)), "");
}

value in_each_lane(machine *m, value v) { return m->lanes ? splat(m, v, m->lanes) : v; }

value constant(machine *m, int64_t c) { return in_each_lane(m, LLVMConstInt(m->mod->i64, c, false)); }

LLVMTypeRef integer(const machine *m, unsigned bits)
{
    return in_lanes(m, LLVMIntTypeInContext(m->mod->llvm, bits));
}
static value to_width(machine *m, unsigned bits, value a)
{
    return LLVMBuildTruncOrBitCast(m->ir, a, integer(m, bits), "");
}
value to_i64(machine *m, value a) { return LLVMBuildZExtOrBitCast(m->ir, a, integer(m, 64), ""); }

value hide(machine *m, value v)
{
    LLVMTypeRef type = LLVMTypeOf(v);
    const char *operands = type == m->mod->i64 ? "=r,0" : m->job->host->float_constraint;
    return build_assembly(m->mod, type, "", operands, &v, 1, false);
}

value add(machine *m, value a, value b)
{
    return LLVMIsNull(b) ? a : LLVMIsNull(a) ? b : LLVMBuildAdd(m->ir, a, b, "");
}
value sub(machine *m, value a, value b) { return LLVMBuildSub(m->ir, a, b, ""); }
value mul(machine *m, value a, value b) { return LLVMBuildMul(m->ir, a, b, ""); }

/* The low `bits` of a value. Looks through an extension from that width. */
value low_part(machine *m, unsigned bits, value a)
{
    bool is_extension = LLVMIsAZExtInst(a) || LLVMIsASExtInst(a);
    return is_extension && LLVMTypeOf(LLVMGetOperand(a, 0)) == integer(m, bits) ? LLVMGetOperand(a, 0)
                                                                                : to_width(m, bits, a);
}

bool is_extended_word(const machine *m, value a)
{
    return LLVMIsASExtInst(a) && LLVMTypeOf(LLVMGetOperand(a, 0)) == integer(m, 32);
}

/* RV64 has no 32-bit form of these, and LLVM sees a rotation only if all of it has one width. */
static value bitwise(machine *m, LLVMOpcode op, value a, value b)
{
    if (!is_extended_word(m, a) || !is_extended_word(m, b)) return LLVMBuildBinOp(m->ir, op, a, b, "");
    return sext(m, 32, to_i64(m, LLVMBuildBinOp(m->ir, op, low_part(m, 32, a), low_part(m, 32, b), "")));
}

value bit_and(machine *m, value a, value b) { return bitwise(m, LLVMAnd, a, b); }
value bit_or(machine *m, value a, value b) { return bitwise(m, LLVMOr, a, b); }
value bit_xor(machine *m, value a, value b) { return bitwise(m, LLVMXor, a, b); }

value sext(machine *m, unsigned bits, value a)
{
    return LLVMBuildSExtOrBitCast(m->ir, low_part(m, bits, a), integer(m, 64), "");
}
value zext(machine *m, unsigned bits, value a) { return to_i64(m, low_part(m, bits, a)); }
value is_no_word(machine *m, value a) { return compare(m, NOT_EQUAL, sext(m, 32, a), a); }
value truth(machine *m, value zero_or_one) { return low_part(m, 1, zero_or_one); }

value mul_high(machine *m, value a, bool a_signed, value b, bool b_signed)
{
    LLVMTypeRef wide = integer(m, 128);
    value wide_a = LLVMBuildIntCast2(m->ir, a, wide, a_signed, ""),
          wide_b = LLVMBuildIntCast2(m->ir, b, wide, b_signed, "");
    return to_width(m, 64, LLVMBuildLShr(m->ir, mul(m, wide_a, wide_b), LLVMConstInt(wide, 64, false), ""));
}

/* LLVM leaves division by 0 undefined, and by -1 where it overflows, so both go another way. The host gives
 * both results at once, and the guest often asks for the other one next. */
static const struct division *divide(machine *m, unsigned bits, bool is_signed, value a, value b)
{
    struct division *d = &m->regs.division;
    if (d->a == a && d->b == b && d->bits == bits && d->is_signed == is_signed) return d;
    *d = (struct division){ a, b, .bits = bits, .is_signed = is_signed };
    a = low_part(m, bits, a);
    b = low_part(m, bits, b);
    value zero = LLVMConstNull(LLVMTypeOf(b)), one = LLVMConstInt(LLVMTypeOf(b), 1, false);
    value ordinary = is_signed ? LLVMBuildICmp(m->ir, LLVMIntUGT, add(m, b, one), one, "")
                               : LLVMBuildICmp(m->ir, LLVMIntNE, b, zero, "");
    struct diamond diamond = diamond_if(m, ordinary);
    value usual[] = { LLVMBuildBinOp(m->ir, is_signed ? LLVMSDiv : LLVMUDiv, a, b, ""),
                      LLVMBuildBinOp(m->ir, is_signed ? LLVMSRem : LLVMURem, a, b, "") };
    diamond_else(m, &diamond);
    value by_zero = LLVMBuildICmp(m->ir, LLVMIntEQ, b, zero, "");
    value rare[] = { LLVMBuildSelect(m->ir, by_zero, LLVMConstAllOnes(LLVMTypeOf(b)), sub(m, zero, a), ""),
                     LLVMBuildSelect(m->ir, by_zero, a, zero, "") };
    diamond_close_all(m, diamond, usual, rare, 2);
    d->quotient = to_i64(m, usual[0]);
    d->residue = to_i64(m, usual[1]);
    return d;
}

value quotient(machine *m, unsigned bits, bool is_signed, value a, value b)
{
    return divide(m, bits, is_signed, a, b)->quotient;
}
value residue(machine *m, unsigned bits, bool is_signed, value a, value b)
{
    return divide(m, bits, is_signed, a, b)->residue;
}

/* A wider shift would be poison. */
static value shift(machine *m, LLVMOpcode op, unsigned bits, value a, value amount)
{
    a = low_part(m, bits, a);
    return to_i64(
        m,
        LLVMBuildBinOp(m->ir, op, a,
                       bit_and(m, low_part(m, bits, amount), to_width(m, bits, constant(m, bits - 1))), ""));
}

value shift_left(machine *m, unsigned bits, value a, value amount)
{
    return shift(m, LLVMShl, bits, a, amount);
}

value shift_right(machine *m, unsigned bits, bool is_signed, value a, value amount)
{
    return shift(m, is_signed ? LLVMAShr : LLVMLShr, bits, a, amount);
}

static value integer_intrinsic(machine *m, const char *name, value *arguments, unsigned count)
{
    LLVMTypeRef type = LLVMTypeOf(arguments[0]);
    return to_i64(m, build_intrinsic(m->mod, name, &type, 1, arguments, count));
}

value rotate_right(machine *m, unsigned bits, value a, value amount)
{
    a = low_part(m, bits, a);
    return integer_intrinsic(m, "llvm.fshr", (value[]){ a, a, low_part(m, bits, amount) }, 3);
}

/* The second argument says that zero is no poison. */
value leading_zeros(machine *m, unsigned bits, value a)
{
    return integer_intrinsic(m, "llvm.ctlz", (value[]){ low_part(m, bits, a), LLVMConstNull(m->mod->i1) }, 2);
}

value trailing_zeros(machine *m, unsigned bits, value a)
{
    return integer_intrinsic(m, "llvm.cttz", (value[]){ low_part(m, bits, a), LLVMConstNull(m->mod->i1) }, 2);
}

value count_ones(machine *m, unsigned bits, value a)
{
    return integer_intrinsic(m, "llvm.ctpop", (value[]){ low_part(m, bits, a) }, 1);
}
value swap_bytes(machine *m, value a) { return integer_intrinsic(m, "llvm.bswap", &a, 1); }

value compare(machine *m, enum comparison how, value a, value b)
{
    static const LLVMIntPredicate predicates[] = { [EQUAL] = LLVMIntEQ,  [NOT_EQUAL] = LLVMIntNE,
                                                   [LESS] = LLVMIntSLT,  [NOT_LESS] = LLVMIntSGE,
                                                   [BELOW] = LLVMIntULT, [NOT_BELOW] = LLVMIntUGE };
    /* Nothing is below zero, so there even the constant would decide the result. */
    bool shows_b = LLVMIsConstant(b) && !(LLVMIsNull(b) && how >= BELOW);
    a = LLVMIsConstant(a) ? a : opaque(m, a);
    return to_i64(m, LLVMBuildICmp(m->ir, predicates[how], a, shows_b ? b : opaque(m, b), ""));
}

value choose(machine *m, value condition, value if_one, value if_zero)
{
    value choice = LLVMBuildSelect(m->ir, truth(m, condition), if_one, if_zero, "");
    static const char keep[] = "unpredictable"; /* so that it does not become a branch */
    if (LLVMIsASelectInst(choice))
        LLVMSetMetadata(choice, LLVMGetMDKindIDInContext(m->mod->llvm, keep, sizeof keep - 1),
                        LLVMMetadataAsValue(m->mod->llvm, LLVMMDNodeInContext2(m->mod->llvm, NULL, 0)));
    return choice;
}
