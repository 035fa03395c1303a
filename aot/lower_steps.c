/* Lowers the instructions of a block. */
#include "machine.h"
#include "routines.h"

#include "isa/meaning.h"

static void lower_meaning(machine *m, struct insn i)
{
#define AS_CASE(name, mask, match, format, meaning, bits, ...)                                               \
    case OP_##name: return op_##meaning(m, i, bits);
    switch (i.op) {
        RV_INSNS(AS_CASE)
    }
}

static void lower_step(machine *m, const struct step *s)
{
    struct held *h = &m->held;
    struct insn i = s->insn;
    m->step = s;
    if (s->model.part) return lower_model(m);
    if (lower_wide(m, s)) return;
    if (m->job->options->precise && insn_accesses(i)) registers_flush(m, ALL_REGISTERS);
    /* The two halves of an address change together when code moves, so they become one symbol. */
    bool completes = (i.op == OP_addi || insn_accesses(i) || i.op == OP_jalr) && i.format != FORMAT_AMO &&
                     i.format != FORMAT_LR && i.rs1 != i.rs2 && !m->arm && h->addressed & one_register(i.rs1);
    if (completes) {
        m->base = guest_address(m, h->addresses[i.rs1] + i.imm);
        i.imm = 0;
    }
    struct dependencies dependencies = dependencies_at_risk(m, i);
    lower_meaning(m, i);
    m->base = NULL;
    dependencies_restore(m, i.rd, dependencies);
    if (i.op == OP_auipc && i.rd) {
        h->addressed |= one_register(i.rd);
        h->addresses[i.rd] = s->pc + i.imm * INT64_C(4096);
    }
}

/* Lowers from a guard to its join, which it returns. */
static const struct step *lower_guarded(machine *m, const struct step *s)
{
    value arms[2][FIRST_F] = { 0 };
    FOR_EACH_REGISTER (r, s->reads) order_stores_after(m, x(m, r));
    lower_step(m, s);
    for (s++; s->role != ROLE_JOIN; s++) {
        m->arm = arms[s->role == ROLE_IF_TAKEN];
        lower_step(m, s);
    }
    m->arm = NULL;
    for (unsigned r = 1; r < FIRST_F; r++) {
        if (!arms[0][r] && !arms[1][r]) continue;
        value if_taken = arms[1][r] ?: x(m, r), if_not = arms[0][r] ?: x(m, r);
        set_x(m, r, LLVMBuildSelect(m->ir, m->condition, if_taken, if_not, ""));
    }
    return s;
}

/* Whether a step's result may depend on loads in ways that its translation does not. */
static bool needs_barrier(const machine *m, const struct step *s)
{
    bool reads_csr = insn_has(s->insn, ACCESSES_CSR) && s->insn.rd;
    return s->model.part == MODEL_BODY || reads_csr ||
           (m->wide.groups && m->wide.steps[s - m->graph->steps].result_from != NO_GROUP);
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
