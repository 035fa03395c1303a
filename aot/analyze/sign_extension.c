/* Sign-extension elimination. Decides which registers pass from block to block as words, of 32 bits.
 *
 * RV64 extends the sign of each 32-bit result, which takes the host an instruction. In a loop that would
 * double the time from one value of a counter or a hash to the next. */
#include "aot/analyze/graph.h"
#include "aot/list.h"

static bool is_bitwise(struct insn i) { return insn_has(i, BITWISE) || insn_copies(i) >= 0; }

bool insn_gives_word(struct insn i, registers words)
{
    if (insn_has(i, W_FORM | FITS_WORD) || (i.op == OP_addi && !i.rs1) || (i.op == OP_andi && i.imm >= 0))
        return true;
    return is_bitwise(i) && !(insn_reads(i) & ~words);
}

/* At the start or the end of a block. */
struct state {
    registers words;    /* surely sign-extended from 32 bits */
    registers computed; /* on some path, by an instruction that had to extend it */
};

static struct state state_after(const struct graph *g, const struct block *b, struct state s)
{
    for (const struct step *step = &g->steps[b->first_step], *end = step + b->step_count; step < end;
         step++) {
        struct insn i = step->insn;
        registers written = step->writes, kept = step->role == ROLE_PLAIN ? ~written : ALL_REGISTERS;
        bool is_computed = insn_has(i, W_FORM) || (is_bitwise(i) && insn_reads(i) & s.computed);
        s.words = insn_gives_word(i, s.words) ? s.words | (written & ~kept) : s.words & ~written;
        s.computed = (s.computed & kept) | (is_computed ? written : 0);
    }
    return block_exposes_registers(b) ? (struct state){ 0 } : s;
}

/* Those whose upper half may be observed from the start of a block, given the same for its end. */
static registers wide_before(const struct graph *g, const struct block *b, registers wide)
{
    for (uint32_t k = b->first_step + block_own_steps(b); k-- > b->first_step;) {
        const struct step *s = &g->steps[k];
        wide &= ~step_kills(s);
        wide |= insn_has(s->insn, W_FORM) ? 0 : s->reads;
    }
    return wide;
}

/* An entry checks what is assumed. Where that fails, it needs an ordinary instruction to step over. */
static bool can_check_entry(const struct graph *g, const struct block *b)
{
    if (!b->is_header) return !b->returned_to;
    const struct step *first = &g->steps[b->first_step];
    return b->step_count && (first->model.part || !insn_needs_runtime(first->insn));
}

/* Takes each assumption back to the instructions that make it true. */
static void spread_assumptions(struct graph *g)
{
    for (bool changed = true; changed;) {
        changed = false;
        for (struct block *b = g->blocks + arrlen(g->blocks); b-- > g->blocks;) {
            registers assumed = 0;
            FOR_EACH (to, b->successors) assumed |= g->blocks[*to].assumed_words;
            for (uint32_t k = b->first_step + b->step_count; assumed && k-- > b->first_step;) {
                const struct step *s = &g->steps[k];
                bool rests_on_operands = assumed & s->writes && !insn_gives_word(s->insn, 0);
                if (s->role == ROLE_PLAIN) assumed &= ~s->writes;
                if (rests_on_operands) assumed |= s->reads;
            }
            changed |= (assumed & ~b->assumed_words) != 0;
            b->assumed_words |= assumed;
        }
    }
}

void graph_eliminate_sign_extensions(struct graph *g)
{
    struct facts {
        struct state in, out;
        registers wide;
    } *facts = NULL;
    FOR_EACH (b, g->blocks) arrput(facts, ((struct facts){ .out.words = X_REGISTERS }));
    for (bool changed = true; changed;) {
        changed = false;
        for (int32_t k = 0; k < arrlen(g->blocks); k++) {
            const struct block *b = &g->blocks[k];
            struct state in = { .words = k && can_check_entry(g, b) ? X_REGISTERS : 0 };
            FOR_EACH (from, b->predecessors) {
                in.words &= facts[*from].out.words;
                if (!b->is_header || *from >= k) in.computed |= facts[*from].out.computed;
            }
            struct state out = state_after(g, b, facts[k].in = in);
            changed |= out.words != facts[k].out.words || out.computed != facts[k].out.computed;
            facts[k].out = out;
        }
        for (ptrdiff_t k = arrlen(g->blocks); k--;) {
            const struct block *b = &g->blocks[k];
            registers wide = b->exposed;
            FOR_EACH (to, b->successors) wide |= block_exposes_registers(b) ? 0 : facts[*to].wide;
            wide = wide_before(g, b, wide) | observed_at_safepoint(b);
            changed |= wide != facts[k].wide;
            facts[k].wide = wide;
        }
    }
    FOR_EACH (b, g->blocks) {
        const struct facts *f = &facts[b - g->blocks];
        if (b->loop != NO_LOOP)
            b->words = b->cached & f->in.computed & ~ALWAYS_STORED & (f->in.words | ~f->wide) & X_REGISTERS;
        b->assumed_words = b->words & f->wide;
    }
    spread_assumptions(g);
    arrfree(facts);
}
