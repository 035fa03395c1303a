/* The host's FPU has the guest's rounding mode and gathers its flags, so arithmetic is one constrained
 * intrinsic. Where the two architectures differ, a test sends the rare case to isa/softfloat.c. */
#include "aot/lower/float.h"

#include "aot/lower/branches.h"
#include "aot/lower/integer.h"
#include "aot/lower/memory.h"
#include "aot/lower/ordering.h"
#include "aot/lower/registers.h"

#include <stdio.h>
#include <string.h>

LLVMTypeRef float_type(const machine *m, unsigned bits)
{
    return in_lanes(m, bits == 32 ? m->mod->f32 : m->mod->f64);
}
static unsigned bits_of(const machine *m, value number)
{
    return LLVMTypeOf(number) == float_type(m, 32) ? 32 : 64;
}

static value as_float(machine *m, unsigned bits, value v)
{
    return LLVMBuildBitCast(m->ir, LLVMBuildTruncOrBitCast(m->ir, v, integer(m, bits), ""),
                            float_type(m, bits), "");
}

static value as_bits(machine *m, value number)
{
    return to_i64(m, LLVMBuildBitCast(m->ir, number, integer(m, bits_of(m, number)), ""));
}

static value like(machine *m, value number, double constant)
{
    return in_each_lane(m, LLVMConstReal(bits_of(m, number) == 32 ? m->mod->f32 : m->mod->f64, constant));
}

/* For a result of arithmetic, which is never a signalling NaN; so this may move, or go. */
static value result_is_nan(machine *m, value number)
{
    return LLVMBuildFCmp(m->ir, LLVMRealUNO, number, number, "");
}

value canonicalize(machine *m, value number)
{
    unsigned bits = bits_of(m, number);
    value nan = as_float(m, bits, constant(m, fp_canonical_nan(bits)));
    if (!m->job->host->reorders_loads || m->lanes)
        return LLVMBuildSelect(m->ir, result_is_nan(m, number), nan, number, "");
    return m->job->host->replace_nan(m->mod, number, nan);
}

/* As vectors, these stay in the host's floating-point registers. */
static value half(machine *m, LLVMTypeRef type, value raw, unsigned which)
{
    return LLVMBuildExtractElement(m->ir, LLVMBuildBitCast(m->ir, raw, LLVMVectorType(type, 2), ""),
                                   constant(m, which), "");
}

value box(machine *m, value single)
{
    value pair = LLVMBuildInsertElement(m->ir, LLVMConstAllOnes(LLVMVectorType(m->mod->f32, 2)), single,
                                        constant(m, 0), "");
    return LLVMBuildBitCast(m->ir, pair, m->mod->f64, "");
}

value unbox(machine *m, value raw)
{
    LLVMTypeRef words = LLVMVectorType(m->mod->i32, 4);
    value both =
        LLVMBuildInsertElement(m->ir, LLVMConstNull(LLVMVectorType(m->mod->f64, 2)), raw, constant(m, 0), "");
    value low = LLVMBuildBitCast(m->ir, both, words, "");
    value one = LLVMConstInt(m->mod->i32, 1, false),
          nan = LLVMConstInt(m->mod->i32, fp_canonical_nan(32), false);
    value high =
        LLVMBuildShuffleVector(m->ir, low, low, LLVMConstVector((value[]){ one, one, one, one }, 4), "");
    value boxed = LLVMBuildICmp(m->ir, LLVMIntEQ, high, LLVMConstAllOnes(words), "");
    value chosen = opaque(
        m, LLVMBuildSelect(m->ir, boxed, low, LLVMConstVector((value[]){ nan, nan, nan, nan }, 4), ""));
    return LLVMBuildExtractElement(m->ir, LLVMBuildBitCast(m->ir, chosen, LLVMVectorType(m->mod->f32, 4), ""),
                                   constant(m, 0), "");
}

static fvalue up_to_nan(value v) { return (fvalue){ v, NULL, -1 }; }

value exact(machine *m, fvalue v)
{
    if (v.exact) return v.exact;
    if (v.from < 0) return canonicalize(m, v.number);
    return register_view(m, v.from, bits_of(m, v.number) == 32 ? VIEW_SINGLE_EXACT : VIEW_RAW);
}

fvalue f(machine *m, unsigned bits, unsigned r)
{
    return (fvalue){ register_view(m, FIRST_F + r, bits == 32 ? VIEW_SINGLE : VIEW_DOUBLE), NULL,
                     FIRST_F + r };
}

fvalue f_low(machine *m, unsigned bits, unsigned r)
{
    value raw = register_view(m, FIRST_F + r, VIEW_RAW);
    if (bits == 64) return exactly(raw);
    return exactly(m->regs.boxed & one_register(FIRST_F + r)
                       ? register_view(m, FIRST_F + r, VIEW_SINGLE_EXACT)
                       : half(m, m->mod->f32, raw, 0));
}

void set_f(machine *m, unsigned bits, unsigned r, fvalue v)
{
    enum view as_number = bits == 32 ? VIEW_SINGLE : VIEW_DOUBLE,
              as_exact = bits == 32 ? VIEW_SINGLE_EXACT : VIEW_RAW;
    if (!v.exact && v.from < 0) return register_set(m, FIRST_F + r, as_number, v.number);
    register_set(m, FIRST_F + r, as_exact, exact(m, v));
    register_add_view(m, FIRST_F + r, as_number, v.number);
}

fvalue f_load(machine *m, unsigned bits, value base, int32_t offset)
{
    return exactly(access_load(m, float_type(m, bits), base, offset));
}

void f_store(machine *m, unsigned bits, value base, int32_t offset, fvalue v)
{
    (void)bits, access_store(m, exact(m, v), base, offset);
}

/* LLVM folds constrained arithmetic on constants when it is exact, though 1 - 1 depends on the rounding mode.
 * So it never sees a constant operand. */
fvalue f_from_bits(machine *m, unsigned bits, value v) { return exactly(hide(m, as_float(m, bits, v))); }

value f_to_bits(machine *m, unsigned bits, fvalue v) { return (void)bits, as_bits(m, exact(m, v)); }

static value float_intrinsic(machine *m, const char *name, value a, value b)
{
    LLVMTypeRef type = LLVMTypeOf(a);
    return build_intrinsic(m->mod, name, &type, 1, (value[]){ a, b }, b ? 2 : 1);
}

static value negated(machine *m, value a) { return LLVMBuildFNeg(m->ir, a, ""); }
static value absolute(machine *m, value a) { return float_intrinsic(m, "llvm.fabs", a, NULL); }

fvalue f_with_sign(machine *m, unsigned bits, enum sign_rule rule, fvalue magnitude, fvalue sign)
{
    if (magnitude.from == sign.from && rule == SIGN_COPY) return magnitude;
    value a = exact(m, magnitude), b = exact(m, sign);
    if (magnitude.from == sign.from && rule == SIGN_NEGATE)
        return (fvalue){ negated(m, magnitude.number), negated(m, a), -1 };
    if (magnitude.from == sign.from) return (fvalue){ absolute(m, magnitude.number), absolute(m, a), -1 };
    a = opaque(m, a), b = opaque(m, b);
    if (rule != SIGN_XOR)
        return exactly(float_intrinsic(m, "llvm.copysign", a, rule == SIGN_COPY ? b : negated(m, b)));
    return exactly(as_float(
        m, bits, bit_xor(m, as_bits(m, a), bit_and(m, as_bits(m, b), constant(m, fp_sign_bit(bits))))));
}

static value text(machine *m, const char *string)
{
    return LLVMMetadataAsValue(m->mod->llvm, LLVMMDStringInContext2(m->mod->llvm, string, strlen(string)));
}

/* `result` is NULL unless the intrinsic is overloaded on it too. `mode` is the rounding mode or predicate, if
 * any. */
static value constrained(machine *m, const char *op, LLVMTypeRef result, const value *operands,
                         unsigned count, const char *mode)
{
    char name[64];
    snprintf(name, sizeof name, "llvm.experimental.constrained.%s", op);
    value arguments[5];
    memcpy(arguments, operands, count * sizeof *operands);
    if (mode) arguments[count++] = text(m, mode);
    arguments[count++] = text(m, "fpexcept.strict");
    LLVMTypeRef types[] = { result, LLVMTypeOf(operands[0]) };
    value call = build_intrinsic(m->mod, name, types + !result, result ? 2 : 1, arguments, count);
    add_attribute(call, "strictfp", NULL);
    return call;
}

static const char DYNAMIC[] = "round.dynamic";

/* Raises the invalid flag only for a signalling NaN. */
static value quiet(machine *m, value a, const char *predicate, value b)
{
    return constrained(m, "fcmp", NULL, (value[]){ a, b }, 2, predicate);
}

static value both(machine *m, value a, value b) { return !a ? b : !b ? a : LLVMBuildAnd(m->ir, a, b, ""); }

struct operation {
    enum fp_op op;
    unsigned bits;
    enum rounding rm;
    value a, b, c;
};

static value in_software(machine *m, struct operation o)
{
    value arguments[] = { constant(m, o.op | o.bits << 8 | o.rm << 16), o.a, o.b, o.c };
    for (int k = 1; k < 4; k++)
        if (LLVMTypeOf(arguments[k]) != m->mod->i64) arguments[k] = as_bits(m, arguments[k]);
    order_helper_after_loads(m);
    value result = m->job->host->call_helper(m, HELPER_FLOAT, arguments, 4);
    return o.op >= FP_EQ && o.op <= FP_TO_LU ? result : as_float(m, o.bits, result);
}

/* Uses `in_hardware` where `usable` holds, which NULL does always. */
static value either(machine *m, struct operation o, value usable,
                    value (*in_hardware)(machine *, struct operation))
{
    if (usable && m->lanes) add_slow_lanes(m, LLVMBuildNot(m->ir, usable, ""));
    if (!usable || m->lanes) return in_hardware(m, o);
    struct diamond diamond = diamond_if(m, usable);
    value usual = in_hardware(m, o);
    diamond_else(m, &diamond);
    return diamond_close(m, diamond, usual, in_software(m, o));
}

/* Whether the FPU is in an instruction's rounding mode. */
static value mode_is_set(machine *m, enum rounding rm)
{
    return rm == ROUND_DYNAMIC ? NULL : truth(m, compare(m, EQUAL, frm(m), constant(m, rm)));
}

static bool is_fused(struct operation o) { return o.op >= FP_MADD && o.op <= FP_NMADD; }

/* A host may raise no flag for infinity * 0 + a quiet NaN. A square is never that. */
static bool may_hide_invalid(struct operation o) { return is_fused(o) && o.a != o.b; }

/* Where the FPU's flags may be wrong for a result, it has raised none too many; software adds the rest. */
static value needs_software_check(machine *m, struct operation o, value result)
{
    if (!m->job->host->tiny_before_rounding) return may_hide_invalid(o) ? result_is_nan(m, result) : NULL;
    /* RISC-V detects underflow after rounding. A sum that is tiny is exact. This test also takes a NaN. */
    if (!is_fused(o) && o.op != FP_MUL && o.op != FP_DIV && (o.op != FP_RESIZE || o.bits == 64)) return NULL;
    return quiet(m, absolute(m, result), "ule", like(m, result, o.bits == 32 ? 0x1p-126 : 0x1p-1022));
}

static value arithmetic(machine *m, struct operation o)
{
    static const char *const names[] = {
        [FP_ADD] = "fadd", [FP_SUB] = "fsub", [FP_MUL] = "fmul", [FP_DIV] = "fdiv", [FP_SQRT] = "sqrt"
    };
    value result;
    if (o.op <= FP_SQRT) {
        result = constrained(m, names[o.op], NULL, (value[]){ o.a, o.b }, o.op == FP_SQRT ? 1 : 2, DYNAMIC);
    } else if (o.op == FP_RESIZE) {
        result = constrained(m, o.bits == 32 ? "fptrunc" : "fpext", float_type(m, o.bits), &o.a, 1,
                             o.bits == 32 ? DYNAMIC : NULL);
    } else {
        value a = o.op == FP_NMSUB || o.op == FP_NMADD ? negated(m, o.a) : o.a;
        value c = o.op == FP_MSUB || o.op == FP_NMADD ? negated(m, o.c) : o.c;
        result = constrained(m, "fma", NULL, (value[]){ a, o.b, c }, 3, DYNAMIC);
    }
    value doubtful = needs_software_check(m, o, result);
    if (doubtful && m->lanes) add_slow_lanes(m, doubtful);
    if (!doubtful || m->lanes) return result;
    struct diamond slow_path = slow_path_if(m, doubtful);
    /* Where only the product is in doubt, the addend need not outlive the instruction. */
    if (!m->job->host->tiny_before_rounding) o.c = constant(m, fp_canonical_nan(o.bits));
    return diamond_close(m, slow_path, result, in_software(m, o));
}

/* For operands that are ordered. Only a comparison of vectors gives a mask, which spares the choice a branch.
 */
static value pick_ordered(machine *m, struct operation o)
{
    unsigned count = 128 / o.bits;
    value a = m->lanes ? o.a : splat(m, o.a, count), b = m->lanes ? o.b : splat(m, o.b, count);
    LLVMTypeRef bits =
        LLVMVectorType(LLVMIntTypeInContext(m->mod->llvm, o.bits), LLVMGetVectorSize(LLVMTypeOf(a)));
    value is_less = quiet(m, a, "olt", b), is_more = quiet(m, b, "olt", a);
    /* Equal operands differ at most in the sign of zero, so the two choices' bits settle it. */
    bool is_min = o.op == FP_MIN;
    value one =
        LLVMBuildBitCast(m->ir, LLVMBuildSelect(m->ir, is_min ? is_less : is_more, a, b, ""), bits, "");
    value other =
        LLVMBuildBitCast(m->ir, LLVMBuildSelect(m->ir, is_min ? is_more : is_less, b, a, ""), bits, "");
    value both_bits = LLVMBuildBinOp(m->ir, is_min ? LLVMOr : LLVMAnd, one, other, "");
    value result = LLVMBuildBitCast(m->ir, both_bits, LLVMTypeOf(a), "");
    return m->lanes ? result : LLVMBuildExtractElement(m->ir, result, constant(m, 0), "");
}

fvalue f_compute(machine *m, enum fp_op op, unsigned bits, enum rounding rm, fvalue a, fvalue b, fvalue c)
{
    struct operation o = { op, bits, rm, a.number, b.number, c.number };
    flags_forget(m);
    if (op == FP_MIN || op == FP_MAX) return exactly(either(m, o, quiet(m, o.a, "ord", o.b), pick_ordered));
    bool is_exact = op == FP_RESIZE && bits == 64;
    if ((rm == ROUND_AWAY && !is_exact) || (is_fused(o) && !m->job->has_fma))
        return exactly(in_software(m, o));
    value result = either(m, o, is_exact ? NULL : mode_is_set(m, rm), arithmetic);
    return may_hide_invalid(o) ? exactly(result) : up_to_nan(result); /* a NaN has gone to software */
}

static value classify(machine *m, unsigned bits, value number)
{
    unsigned fraction_bits = bits == 32 ? 23 : 52;
    uint64_t sign = fp_sign_bit(bits), min_normal = UINT64_C(1) << fraction_bits,
             infinity = sign - min_normal;
    value all = as_bits(m, number), magnitude = bit_and(m, all, constant(m, sign - 1)), rank = constant(m, 0);
    /* Counts from zero: subnormal, normal, infinite, signalling NaN, quiet NaN. */
    const uint64_t thresholds[] = { 1, min_normal, infinity, infinity + 1, infinity + min_normal / 2 };
    for (int k = 0; k < 5; k++)
        rank = add(m, rank, compare(m, NOT_BELOW, magnitude, constant(m, thresholds[k])));
    value is_negative = compare(m, BELOW, sub(m, all, constant(m, sign)), constant(m, infinity + 1));
    value index = choose(m, is_negative, sub(m, constant(m, 3), rank), add(m, constant(m, 4), rank));
    return shift_left(m, 64, constant(m, 1), index);
}

static value truncated(machine *m, value number)
{
    /* A vector is converted only to words, for which the host has an instruction with the same flags. */
    return to_i64(m, constrained(m, "fptosi", integer(m, m->lanes ? 32 : 64), &number, 1, NULL));
}

/* For a number whose result is in range in every mode. Truncating it raises the inexact flag, if that is due.
 */
static value to_integer(machine *m, struct operation o)
{
    if (o.rm == ROUND_DYNAMIC) return truncated(m, constrained(m, "rint", NULL, &o.a, 1, DYNAMIC));
    value whole = truncated(m, o.a);
    if (o.rm == ROUND_ZERO) return whole;
    static const char *const silent[] = { [ROUND_NEAREST] = "roundeven",
                                          [ROUND_DOWN] = "floor",
                                          [ROUND_UP] = "ceil" };
    if (m->job->has_round && o.rm != ROUND_AWAY)
        return truncated(m, constrained(m, silent[o.rm], NULL, &o.a, 1, NULL));
    value back =
        constrained(m, "sitofp", LLVMTypeOf(o.a), &whole, 1, DYNAMIC); /* exact, as is the difference */
    value rest = constrained(m, "fsub", NULL, (value[]){ o.a, back }, 2, DYNAMIC);
    if (o.rm == ROUND_DOWN || o.rm == ROUND_UP) {
        value moves = quiet(m, rest, o.rm == ROUND_UP ? "ogt" : "olt", like(m, rest, 0));
        return add(m, whole, LLVMBuildIntCast2(m->ir, moves, m->mod->i64, o.rm == ROUND_DOWN, ""));
    }
    value size = absolute(m, rest), on_tie = o.rm == ROUND_AWAY ? NULL : truth(m, whole);
    value moves = LLVMBuildOr(m->ir, quiet(m, size, "ogt", like(m, size, .5)),
                              both(m, quiet(m, size, "oeq", like(m, size, .5)), on_tie), "");
    value outward =
        LLVMBuildSelect(m->ir, quiet(m, rest, "olt", like(m, rest, 0)), constant(m, -1), constant(m, 1), "");
    return add(m, whole, LLVMBuildSelect(m->ir, moves, outward, constant(m, 0), ""));
}

/* Even a quiet comparison raises a flag for a signalling NaN, so look at the bits first. */
static value compare_silently(machine *m, enum fp_op op, fvalue a, fvalue b)
{
    unsigned bits = bits_of(m, a.number);
    value is_number = NULL,
          infinity = constant(m, (bits == 32 ? UINT64_C(0xff) << 56 : UINT64_C(0x7ff) << 53));
    for (int k = 0; k < 2; k++) {
        value magnitude = shift_left(m, 64, as_bits(m, (k ? b : a).number), constant(m, 65 - bits));
        is_number = both(m, is_number, truth(m, compare(m, NOT_BELOW, infinity, magnitude)));
    }
    struct diamond diamond = diamond_if(m, is_number);
    value holds = quiet(m, a.number, op == FP_EQ ? "oeq" : op == FP_LT ? "olt" : "ole", b.number);
    diamond_else(m, &diamond);
    return to_i64(m, diamond_close(m, diamond, holds, LLVMConstNull(m->mod->i1)));
}

value f_to_integer(machine *m, enum fp_op op, unsigned bits, enum rounding rm, fvalue a, fvalue b)
{
    struct operation o = { op, bits, rm, a.number, b.number, b.number };
    if (op == FP_CLASS) return classify(m, bits, a.number);
    if (op <= FP_LE && m->step->raises_nothing) return compare_silently(m, op, a, b);
    /* The FPU's comparisons raise a flag only for a NaN, and it converts only what is in range. */
    if (m->flag_bound) {
        value invalid = to_i64(m, quiet(m, o.a, "uno", o.b));
        flags_may_rise(
            m, bit_or(m, mul(m, invalid, constant(m, FLAG_NV)), constant(m, op <= FP_LE ? 0 : FLAG_NX)));
    }
    if (op <= FP_LE) {
        value holds = op == FP_EQ ? quiet(m, o.a, "oeq", o.b)
                                  : constrained(m, "fcmps", NULL, (value[]){ o.a, o.b }, 2,
                                                op == FP_LT ? "olt" : "ole");
        return to_i64(m, holds);
    }
    if (rm == ROUND_DYNAMIC && !m->job->has_round) return in_software(m, o);
    double limit = op == FP_TO_W ? 0x1p31 - 128 : op == FP_TO_WU ? 0x1p32 - 256 : 0x1p63;
    value in_range = quiet(m, absolute(m, o.a), "olt", like(m, o.a, limit));
    if (!fp_integer_is_signed(op)) in_range = both(m, in_range, quiet(m, o.a, "oge", like(m, o.a, 0)));
    return sext(m, fp_integer_bits(op), either(m, o, in_range, to_integer));
}

static value from_integer(machine *m, struct operation o)
{
    LLVMTypeRef type = float_type(m, o.bits);
    value v = o.op == FP_FROM_W ? low_part(m, 32, o.a) : o.op == FP_FROM_WU ? zext(m, 32, o.a) : o.a;
    return constrained(m, o.op == FP_FROM_LU ? "uitofp" : "sitofp", type, &v, 1, DYNAMIC);
}

fvalue f_from_integer(machine *m, enum fp_op op, unsigned bits, enum rounding rm, value v)
{
    struct operation o = { op, bits, rm, v, v, v };
    bool is_exact = bits == 64 && fp_integer_bits(op) == 32;
    flags_may_rise(m, constant(m, FLAG_NX));
    if (is_exact || rm == ROUND_DYNAMIC) return exactly(from_integer(m, o));
    /* A small integer converts exactly, in any mode. */
    int64_t small = INT64_C(1) << (bits == 32 ? 24 : 53), lowest = fp_integer_is_signed(op) ? -small : 0;
    value usable = truth(m, compare(m, BELOW, sub(m, v, constant(m, lowest)), constant(m, small - lowest)));
    if (rm != ROUND_AWAY) usable = LLVMBuildOr(m->ir, usable, mode_is_set(m, rm), "");
    return exactly(either(m, o, usable, from_integer));
}
