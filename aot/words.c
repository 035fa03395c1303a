/* The vocabulary of isa/vocabulary.h over LLVM values, but for memory and floating point. */
#include "machine.h"

#include <stdlib.h>

value constant(machine *m, int64_t c) { return in_each_lane(m, LLVMConstInt(m->mod->i64, c, false)); }

LLVMTypeRef integer(const machine *m, unsigned bits)
{
    return in_lanes(m, LLVMIntTypeInContext(m->mod->llvm, bits));
}
static value narrow(machine *m, unsigned bits, value a)
{
    return LLVMBuildTruncOrBitCast(m->ir, a, integer(m, bits), "");
}
value widen(machine *m, value a) { return LLVMBuildZExtOrBitCast(m->ir, a, integer(m, 64), ""); }

value x(machine *m, unsigned r)
{
    if (!r) return constant(m, 0);
    if (m->base && r == m->step->insn.rs1) return m->base;
    return m->arm && m->arm[r] ? m->arm[r] : register_view(m, r, VIEW_RAW);
}

void set_x(machine *m, unsigned r, value v)
{
    if (r && m->arm)
        m->arm[r] = opaque_result(m, v);
    else if (r)
        register_set(m, r, VIEW_RAW, opaque_result(m, v));
}

static value symbol_value(machine *m, uint64_t address)
{
    if (address - 1 >= SYMBOL_LIMIT - 1 || address >= m->job->options->memory_size)
        return constant(m, address);
    /* Half of an address equals another by chance, and sharing its symbol would make the module depend on
     * where the code lies. */
    bool is_half = m->step && m->step->insn.op == OP_auipc;
    value symbol = module_address(m->mod, address, !is_half);
    if (m->job->host->target == TARGET_X86_64) return LLVMConstPtrToInt(symbol, m->mod->i64);
    /* LLVM has no form for an absolute symbol on AArch64. */
    static const char code[] = "movz $0, #:abs_g1:${1:c}\nmovk $0, #:abs_g0_nc:${1:c}";
    return build_assembly(m->mod, m->mod->i64, code, "=r,S", &symbol, 1, false);
}

value guest_address(machine *m, uint64_t link_address)
{
    value address = symbol_value(m, link_address);
    if (!m->job->program->elf.is_dyn) return address;
    return add(m, LLVMBuildLoad2(m->ir, m->mod->i64, module_linked_word(m->mod, BIAS_NAME), ""), address);
}

value pc_plus(machine *m, int64_t offset) { return guest_address(m, m->step->pc + offset); }

value hide(machine *m, value v)
{
    LLVMTypeRef type = LLVMTypeOf(v);
    const char *operands = type == m->mod->i64                     ? "=r,0"
                           : m->job->host->target == TARGET_X86_64 ? "=x,0"
                                                                   : "=w,0";
    return build_assembly(m->mod, type, "", operands, &v, 1, false);
}

/* ---- The context and the helpers ---- */

value context_at(machine *m, size_t offset) { return build_offset(m->mod, m->context, constant(m, offset)); }

value context_load(machine *m, LLVMTypeRef type, value pointer)
{
    return LLVMBuildLoad2(m->ir, type, pointer, "");
}

value helper_address(machine *m, enum helper which)
{
    /* Volatile keeps it beside its call, into which it folds. */
    value address = context_load(m, m->mod->pointer,
                                 context_at(m, offsetof(struct context, helpers) + which * sizeof(void *)));
    LLVMSetVolatile(address, true);
    return address;
}

value call_helper(machine *m, enum helper which, value a, value b, value c, value d)
{
    value arguments[] = { a, b, c, d };
    LLVMTypeRef i64 = m->mod->i64, types[] = { i64, i64, i64, i64 };
    unsigned count = !a ? 0 : !b ? 1 : !c ? 2 : !d ? 3 : 4;
    value call = LLVMBuildCall2(m->ir, LLVMFunctionType(i64, types, count, false), helper_address(m, which),
                                arguments, count, "");
    LLVMSetInstructionCallConv(call, m->job->host->helper_convention);
    add_attribute(call, "nounwind", NULL);
    return call;
}

static value cell_at(machine *m, enum cell which)
{
    return which == CELL_RESERVED_TAG ? CONTEXT_FIELD(m, reserved_tag) : CONTEXT_FIELD(m, reserved_value);
}

value cell(machine *m, enum cell which) { return context_load(m, m->mod->i64, cell_at(m, which)); }
void set_cell(machine *m, enum cell which, value v) { LLVMBuildStore(m->ir, v, cell_at(m, which)); }

value frm(machine *m) { return widen(m, context_load(m, m->mod->i32, CONTEXT_FIELD(m, frm))); }
value counter(machine *m, enum csr which)
{
    return call_helper(m, HELPER_COUNTER, constant(m, which), NULL, NULL, NULL);
}

/* The instructions that use these are never lowered: see insn_needs_service(). */
void set_frm(machine *m, value v) { (void)m, (void)v, abort(); }
void environment_call(machine *m) { (void)m, abort(); }
void breakpoint(machine *m) { (void)m, abort(); }
void synchronize_code(machine *m) { (void)m, abort(); }

/* The graph already has the direct targets. */
void branch(machine *m, value condition, int32_t offset) { (void)offset, m->condition = truth(m, condition); }
void jump_by(machine *m, int32_t offset) { (void)m, (void)offset; }
void jump_to(machine *m, value target) { m->target = target; }

/* ---- Integers ---- */

value add(machine *m, value a, value b)
{
    return LLVMIsNull(b) ? a : LLVMIsNull(a) ? b : LLVMBuildAdd(m->ir, a, b, "");
}
value sub(machine *m, value a, value b) { return LLVMBuildSub(m->ir, a, b, ""); }
value mul(machine *m, value a, value b) { return LLVMBuildMul(m->ir, a, b, ""); }

/* What a word left in the low `bits` of a value, without the extension that it added to give 64. */
value low_part(machine *m, unsigned bits, value a)
{
    bool is_extension = LLVMIsAZExtInst(a) || LLVMIsASExtInst(a);
    return is_extension && LLVMTypeOf(LLVMGetOperand(a, 0)) == integer(m, bits) ? LLVMGetOperand(a, 0)
                                                                                : narrow(m, bits, a);
}

bool is_extended_word(const machine *m, value a)
{
    return LLVMIsASExtInst(a) && LLVMTypeOf(LLVMGetOperand(a, 0)) == integer(m, 32);
}

/* RV64 has no 32-bit form of these, and LLVM sees a rotation only if all of it has one width. */
static value bitwise(machine *m, LLVMOpcode op, value a, value b)
{
    if (!is_extended_word(m, a) || !is_extended_word(m, b)) return LLVMBuildBinOp(m->ir, op, a, b, "");
    return sext(m, 32, widen(m, LLVMBuildBinOp(m->ir, op, low_part(m, 32, a), low_part(m, 32, b), "")));
}

value bit_and(machine *m, value a, value b) { return bitwise(m, LLVMAnd, a, b); }
value bit_or(machine *m, value a, value b) { return bitwise(m, LLVMOr, a, b); }
value bit_xor(machine *m, value a, value b) { return bitwise(m, LLVMXor, a, b); }

value sext(machine *m, unsigned bits, value a)
{
    return LLVMBuildSExtOrBitCast(m->ir, low_part(m, bits, a), integer(m, 64), "");
}
value zext(machine *m, unsigned bits, value a) { return widen(m, low_part(m, bits, a)); }
value is_no_word(machine *m, value a) { return compare(m, NOT_EQUAL, sext(m, 32, a), a); }
value truth(machine *m, value zero_or_one) { return low_part(m, 1, zero_or_one); }

value mul_high(machine *m, value a, bool a_signed, value b, bool b_signed)
{
    LLVMTypeRef wide = integer(m, 128);
    value wide_a = LLVMBuildIntCast2(m->ir, a, wide, a_signed, ""),
          wide_b = LLVMBuildIntCast2(m->ir, b, wide, b_signed, "");
    return narrow(m, 64, LLVMBuildLShr(m->ir, mul(m, wide_a, wide_b), LLVMConstInt(wide, 64, false), ""));
}

/* LLVM leaves division by 0 undefined, and by -1 where it overflows, so both go another way. The host gives
 * both results at once, and the guest often asks for the other one next. */
static const struct division *divide(machine *m, unsigned bits, bool is_signed, value a, value b)
{
    struct division *d = &m->held.division;
    if (d->a == a && d->b == b && d->bits == bits && d->is_signed == is_signed) return d;
    *d = (struct division){ a, b, .bits = bits, .is_signed = is_signed };
    a = low_part(m, bits, a);
    b = low_part(m, bits, b);
    value zero = LLVMConstNull(LLVMTypeOf(b)), one = LLVMConstInt(LLVMTypeOf(b), 1, false);
    value ordinary = is_signed ? LLVMBuildICmp(m->ir, LLVMIntUGT, add(m, b, one), one, "")
                               : LLVMBuildICmp(m->ir, LLVMIntNE, b, zero, "");
    struct fork fork = fork_if(m, ordinary);
    value usual[] = { LLVMBuildBinOp(m->ir, is_signed ? LLVMSDiv : LLVMUDiv, a, b, ""),
                      LLVMBuildBinOp(m->ir, is_signed ? LLVMSRem : LLVMURem, a, b, "") };
    fork_switch(m, &fork);
    value by_zero = LLVMBuildICmp(m->ir, LLVMIntEQ, b, zero, "");
    value rare[] = { LLVMBuildSelect(m->ir, by_zero, LLVMConstAllOnes(LLVMTypeOf(b)), sub(m, zero, a), ""),
                     LLVMBuildSelect(m->ir, by_zero, a, zero, "") };
    fork_close_all(m, fork, usual, rare, 2);
    d->quotient = widen(m, usual[0]);
    d->residue = widen(m, usual[1]);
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
    return widen(
        m, LLVMBuildBinOp(m->ir, op, a,
                          bit_and(m, low_part(m, bits, amount), narrow(m, bits, constant(m, bits - 1))), ""));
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
    return widen(m, build_intrinsic(m->mod, name, &type, 1, arguments, count));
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
    return widen(m, LLVMBuildICmp(m->ir, predicates[how], a, shows_b ? b : opaque(m, b), ""));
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
