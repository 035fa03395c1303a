/* Register placement. Decides where registers live between blocks: in SSA values, or in the context.
 *
 * No host register survives a call, so the context is where they would be spilled anyway. Outside loops, a
 * value is loaded where it is first needed and stored where it is made. A loop keeps what it uses in SSA
 * values, unless its calls would have them reloaded more often than that saves. The hot registers come and
 * go in host registers, and mostly stay there. */
#include "aot/analyze/graph.h"
#include "aot/list.h"

/* LLVM's time grows with the square of a web of phis. So in a function of more blocks than this, paths meet
 * with their registers in the context, except in small loops. */
enum { SPRAWLING_BLOCKS = 1500, BLOCKS_PER_CALL = 4, SMALL_LOOP_BLOCKS = 64 };

/* What the planning knows about a block, and for a header about its loop. */
struct facts {
    registers reads, writes, kills; /* reads before any write; may write; surely writes */
    registers used;                 /* read from here on before they are written or exposed */
    registers cached_out, dirty_out;

    registers loop_touches, loop_writes;
    double loop_calls; /* how often it calls */
    registers may_stay_dirty;
};

static void step_back(const struct step *s, registers *live) { *live = (*live & ~step_kills(s)) | s->reads; }

static registers live_out(const struct graph *g, const struct block *b)
{
    registers live = b->exposed;
    if (block_exposes_registers(b)) return live;
    FOR_EACH (to, b->successors) live |= g->blocks[*to].live;
    return live;
}

registers graph_live_before(const struct graph *g, const struct block *b, uint32_t step)
{
    registers live = live_out(g, b);
    for (uint32_t k = b->first_step + block_own_steps(b); k-- > step;) step_back(&g->steps[k], &live);
    return live | OBSERVABLE;
}

static struct facts summarize(const struct graph *g, const struct block *b)
{
    struct facts f = { 0 };
    for (uint32_t k = b->first_step + block_own_steps(b); k-- > b->first_step;) {
        const struct step *s = &g->steps[k];
        step_back(s, &f.reads);
        f.writes |= s->writes;
        f.kills |= step_kills(s);
    }
    return f;
}

static void find_liveness(struct graph *g, struct facts *facts, bool precise)
{
    for (bool changed = true; changed;) {
        changed = false;
        for (ptrdiff_t k = arrlen(g->blocks); k--;) {
            struct block *b = &g->blocks[k];
            struct facts *f = &facts[k];
            registers used = 0, live = f->reads | (live_out(g, b) & ~f->kills);
            live |= precise ? ALL_REGISTERS : observed_at_safepoint(b);
            FOR_EACH (to, b->successors) used |= block_exposes_registers(b) ? 0 : facts[*to].used;
            used = f->reads | (used & ~f->kills);
            changed |= live != b->live || used != f->used;
            b->live = live;
            f->used = used;
        }
    }
}

static void summarize_loops(const struct graph *g, struct facts *facts)
{
    for (ptrdiff_t k = arrlen(g->blocks); k--;) {
        const struct block *b = &g->blocks[k];
        if (b->loop == NO_LOOP) continue;
        struct facts *loop = &facts[b->loop];
        loop->loop_touches |= facts[k].reads | facts[k].writes;
        loop->loop_writes |= facts[k].writes;
        loop->loop_calls += block_exposes_registers(b) ? b->frequency : 0;
        if (!b->is_header || b->outer == NO_LOOP) continue;
        facts[b->outer].loop_touches |= loop->loop_touches;
        facts[b->outer].loop_writes |= loop->loop_writes;
        facts[b->outer].loop_calls += loop->loop_calls;
    }
}

static void plan_header(struct graph *g, struct facts *facts, int32_t header, registers hot)
{
    struct block *h = &g->blocks[header];
    struct facts *f = &facts[header];
    h->cached = (f->used & f->loop_touches) | (OBSERVABLE & f->loop_writes);
    h->dirty = f->loop_writes & ~ALWAYS_STORED;
    f->may_stay_dirty = ALL_REGISTERS;
    if (f->loop_calls) {
        double reads[REGISTER_COUNT] = { 0 }, writes[REGISTER_COUNT] = { 0 };
        for (ptrdiff_t k = header; k < arrlen(g->blocks); k++) {
            if (g->blocks[k].loop < header || !graph_in_loop(g, k, header)) continue;
            double frequency = g->blocks[k].frequency < h->frequency ? g->blocks[k].frequency : h->frequency;
            FOR_EACH_REGISTER (r, facts[k].reads) reads[r] += frequency;
            FOR_EACH_REGISTER (r, facts[k].writes) writes[r] += frequency;
        }
        FOR_EACH_REGISTER (r, h->cached) {
            if (f->loop_calls > h->frequency / 2 || reads[r] < 2 * f->loop_calls)
                h->cached &= ~one_register(r);
            if (writes[r] < 2 * f->loop_calls) h->dirty &= ~one_register(r);
        }
        f->may_stay_dirty = h->dirty & h->cached;
    }
    /* The hot registers stay where they are, but a loop that only computes in floating point needs the room.
     */
    bool needs_room = f->loop_touches & F_REGISTERS && !f->loop_calls;
    registers kept = (needs_room ? X_REGISTERS | f->used : ALL_REGISTERS) & hot;
    h->cached |= kept;
    h->dirty = (h->dirty | kept) & h->cached;
    f->may_stay_dirty |= hot;
}

/* Follows the way in that is likeliest, so that the others bear the loads. */
static void plan_from_predecessors(struct graph *g, const struct facts *facts, int32_t index, registers hot)
{
    struct block *b = &g->blocks[index];
    double total = 0, cached[REGISTER_COUNT] = { 0 };
    registers dirty = 0, any = 0, all = ALL_REGISTERS;
    FOR_EACH (from, b->predecessors) {
        total += g->blocks[*from].frequency;
        dirty |= facts[*from].dirty_out;
        any |= facts[*from].cached_out;
        all &= facts[*from].cached_out;
        FOR_EACH_REGISTER (r, facts[*from].cached_out) cached[r] += g->blocks[*from].frequency;
    }
    dirty &= b->live & (b->loop == NO_LOOP ? hot : facts[b->loop].may_stay_dirty);
    b->cached = dirty & all;
    FOR_EACH_REGISTER (r, any & (facts[index].used | (b->loop == NO_LOOP ? hot : 0)))
        if (cached[r] > total / 2) b->cached |= one_register(r);
    b->dirty = dirty & b->cached;
}

void graph_place_registers(struct graph *g, registers hot, bool precise)
{
    struct facts *facts = NULL;
    FOR_EACH (b, g->blocks) arrput(facts, summarize(g, b));
    find_liveness(g, facts, precise);
    summarize_loops(g, facts);
    ptrdiff_t web = 0;
    FOR_EACH (b, g->blocks)
        web += block_exposes_registers(b) ? -BLOCKS_PER_CALL : 1; /* a call cuts the web */
    for (int32_t k = 0; k < arrlen(g->blocks); k++) {
        struct block *b = &g->blocks[k];
        if (b->is_header)
            plan_header(g, facts, k, precise ? 0 : hot);
        else if (k)
            plan_from_predecessors(g, facts, k, hot);
        else
            b->cached = b->dirty = hot;
        bool in_small_loop = b->loop != NO_LOOP && g->blocks[b->loop].loop_size <= SMALL_LOOP_BLOCKS;
        if (web > SPRAWLING_BLOCKS && arrlen(b->predecessors) > 1 && !in_small_loop)
            b->cached &= one_register(X_SP);
        b->cached &= b->live;
        b->dirty &= precise ? 0 : b->cached;
        facts[k].cached_out = block_exposes_registers(b) ? hot : b->cached | facts[k].reads | facts[k].writes;
        facts[k].dirty_out = block_exposes_registers(b) ? hot : (b->dirty | facts[k].writes) & ~ALWAYS_STORED;
    }
    arrfree(facts);
}
