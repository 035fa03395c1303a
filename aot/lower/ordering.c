/* Keeps the orders that RISC-V's dependencies give, on a host that reorders loads as AArch64 does.
 *
 * In RVWMO, a load comes before each access whose address depends on it, and before each store whose value or
 * execution does. The dependency is syntactic: `xor t0, a0, a0` carries one. Arm's model has the same rules,
 * so the orders hold as long as the host's instructions depend on each other as the guest's do. Three things
 * see to that:
 *
 *  - LLVM sees one instruction at a time, since each result and each compared value is opaque;
 *  - where one instruction can still lose a dependency, an artificial one takes its place;
 *  - where several instructions become something else, a barrier does.
 *
 * A vector machine needs none of this, since its code runs only while the hart is alone. */
#include "aot/lower/ordering.h"

#include "aot/lower/branches.h"
#include "aot/lower/integer.h"
#include "aot/lower/memory.h"

static bool reorders(const machine *m) { return m->job->host->reorders_loads && !m->lanes; }

value opaque(machine *m, value v)
{
    if (!reorders(m)) return v;
    /* The number keeps LLVM from taking two of these for the same value. */
    value operands[] = { v, constant(m, m->locals->opaque_count++) };
    bool is_integer = LLVMGetTypeKind(LLVMTypeOf(v)) == LLVMIntegerTypeKind;
    return build_assembly(m->mod, LLVMTypeOf(v), "", is_integer ? "=r,0,i" : "=w,0,i", operands, 2, false);
}

/* A sign extension stays in view, so that it can go where nothing reads the upper half. */
value opaque_result(machine *m, value v)
{
    if (!reorders(m)) return v;
    bool extends = is_extended_word(m, v) && !LLVMIsALoadInst(LLVMGetOperand(v, 0));
    return extends ? sext(m, 32, to_i64(m, opaque(m, LLVMGetOperand(v, 0)))) : opaque(m, v);
}

/* Whether the host computes an integer result from each of its operands. It does not where the result is a
 * constant; and a conditional select gives only a pick dependency, which does not order a later load. */
static bool carries_dependencies(struct insn i)
{
    if (insn_has(i, SELECTS) || (i.op == OP_andi && !i.imm) || (i.op == OP_ori && i.imm == -1)) return false;
    if (i.op == OP_add || i.op == OP_addw || i.op == OP_sub || i.op == OP_subw) return i.rs1 != i.rs2;
    if (i.format == FORMAT_REG) return i.rs1 != i.rs2 && i.rs1 && i.rs2;
    return !insn_has(i, F_RS1);
}

struct dependencies dependencies_at_risk(machine *m, struct insn i)
{
    struct dependencies d = { 0 };
    if (!reorders(m) || !(insn_writes(i) & X_REGISTERS) || carries_dependencies(i)) return d;
    FOR_EACH_REGISTER (r, insn_reads(i))
        d.sources[d.count++] = r < FIRST_F ? x(m, r) : f_to_bits(m, 64, f_low(m, 64, r - FIRST_F));
    return d;
}

void dependencies_restore(machine *m, unsigned rd, struct dependencies d)
{
    for (unsigned k = 0; k < d.count; k++)
        set_x(m, rd, m->job->host->add_dependency(m->mod, x(m, rd), d.sources[k]));
}

void order_stores_after(machine *m, value v)
{
    if (!reorders(m)) return;
    value function = module_integer_function(m->mod, BRANCH_NAME, m->mod->i64, 1);
    build_call(m->mod, function, &v, 1);
}

/* The number keeps LLVM from merging two arms that do the same. */
void keep_branch(machine *m) { order_stores_after(m, constant(m, m->locals->opaque_count++)); }

void order_helper_after_loads(machine *m)
{
    if (reorders(m)) LLVMBuildFence(m->ir, LLVMAtomicOrderingAcquire, false, "");
}

void order_after_loads(machine *m)
{
    if (!reorders(m)) return;
    struct diamond diamond = diamond_with_odds(m, truth(m, is_alone(m)), .5);
    diamond_else(m, &diamond);
    order_helper_after_loads(m);
    diamond_close(m, diamond, NULL, NULL);
}
