#include "aot/lower/steps.h"

#include "aot/lower/context.h"
#include "aot/lower/models.h"
#include "aot/lower/ordering.h"
#include "aot/lower/registers.h"
#include "isa/meaning.h"

static void lower_meaning(machine *m, struct insn i)
{
#define AS_CASE(name, mask, match, format, meaning, bits, ...)                                               \
    case OP_##name: return op_##meaning(m, i, bits);
    switch (i.op) {
        RV_INSNS(AS_CASE)
    }
}

/* The two halves of an address change together when code moves, so they become one symbol. That stands in for
 * rs1 while the second instruction runs. */
static void lower_with_known_address(machine *m, struct insn i)
{
    value upper = x(m, i.rs1);
    register_add_view(m, i.rs1, VIEW_RAW, guest_address(m, m->step->address));
    i.imm = 0;
    lower_meaning(m, i);
    if (!(m->step->writes & one_register(i.rs1))) register_add_view(m, i.rs1, VIEW_RAW, upper);
}

static void lower_step(machine *m, const struct step *s)
{
    m->step = s;
    if (s->model.part) return lower_model(m);
    if (lower_merged_access(m)) return;
    if (m->job->program->precise && insn_accesses(s->insn)) registers_flush(m, ALL_REGISTERS);
    if (s->has_known_address) return lower_with_known_address(m, s->insn);
    struct dependencies dependencies = dependencies_at_risk(m, s->insn);
    lower_meaning(m, s->insn);
    dependencies_restore(m, s->insn.rd, dependencies);
}

/* Runs each arm on a copy of the machine, and selects between their results. Returns the join. */
static const struct step *lower_guarded(machine *m, const struct step *s)
{
    FOR_EACH_REGISTER (r, s->reads) order_stores_after(m, x(m, r));
    lower_step(m, s);
    /* Fetch the arms' operands first, so that both copies and the machine share the loads. */
    for (const struct step *k = s + 1; k->role != ROLE_JOIN; k++)
        FOR_EACH_REGISTER (r, k->reads) x(m, r);
    machine if_not = *m, if_taken = *m;
    registers written = 0;
    for (s++; s->role != ROLE_JOIN; s++) {
        lower_step(s->role == ROLE_IF_TAKEN ? &if_taken : &if_not, s);
        written |= s->writes;
    }
    FOR_EACH_REGISTER (r, written) {
        value taken = x(&if_taken, r), not_taken = x(&if_not, r);
        set_x(m, r, LLVMBuildSelect(m->ir, m->condition, taken, not_taken, ""));
    }
    return s;
}

/* Whether a step's result may depend on loads in ways that its translation does not. */
static bool needs_barrier(const machine *m, const struct step *s)
{
    bool reads_csr = insn_has(s->insn, ACCESSES_CSR) && s->insn.rd;
    return s->model.part == MODEL_BODY || reads_csr ||
           (m->analysis->merges.groups &&
            m->analysis->merges.steps[s - m->graph->steps].result_from != NO_GROUP);
}

void lower_steps(machine *m, const struct step *s, const struct step *end, registers to_store)
{
    const struct step *last_writes[REGISTER_COUNT];
    for (const struct step *k = s; k < end; k++)
        FOR_EACH_REGISTER (r, k->writes) last_writes[r] = k;
    for (; s < end; s++) {
        if (s->role == ROLE_GUARD) {
            s = lower_guarded(m, s);
            continue;
        }
        lower_step(m, s);
        if (needs_barrier(m, s) && (s + 1 == end || !needs_barrier(m, s + 1))) order_after_loads(m);
        /* The sooner it is stored, the sooner its host register is free. */
        FOR_EACH_REGISTER (r, s->writes & to_store)
            if (last_writes[r] == s) registers_flush(m, one_register(r));
    }
}
