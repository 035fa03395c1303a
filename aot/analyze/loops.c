/* Finds loops, and guesses how often each block runs. */
#include "aot/analyze/graph.h"
#include "aot/list.h"

static const double TRIPS = 16, DECLINE_ODDS = .01, COLD_ODDS = 1. / 2048, MAX_FREQUENCY = 1e30;

/* The guest's compiler has put the likelier way next. */
static const double TAKEN_ODDS = .35, TAKEN_TO_CALL_ODDS = .08;

bool graph_in_loop(const struct graph *g, int32_t block, int32_t header)
{
    int32_t loop = g->blocks[block].loop;
    while (loop > header) loop = g->blocks[loop].outer;
    return loop == header;
}

/* Takes in what reaches the header's back edges. Inner loops come later in the order, so they are done. */
static void gather_loop(struct graph *g, int32_t header)
{
    struct block *h = &g->blocks[header];
    int32_t *stack = NULL;
    FOR_EACH (from, h->predecessors)
        if (*from >= header) arrput(stack, *from);
    h->is_header = arrlen(stack);
    if (h->is_header) h->loop = header;
    h->has_safepoint = h->is_header;
    h->loop_size = h->is_header;
    while (arrlen(stack)) {
        int32_t index = arrpop(stack);
        if (index < header) continue; /* another way into the loop */
        struct block *b = &g->blocks[index];
        if (b->loop == NO_LOOP) {
            b->loop = header;
            h->loop_size++;
        } else {
            for (b = &g->blocks[b->loop]; b->outer != NO_LOOP;) b = &g->blocks[b->outer];
            if (b == h) continue;
            b->outer = header;
            h->loop_size += b->loop_size;
        }
        FOR_EACH (from, b->predecessors) arrput(stack, *from);
    }
    arrfree(stack);
}

static bool calls(const struct block *b) { return b->ending == END_CALL || b->ending == END_RUNTIME; }

static double guess_taken(const struct graph *g, int32_t index)
{
    const struct block *b = &g->blocks[index];
    int32_t next = b->successors[0], taken = b->successors[1];
    if (g->steps[b->first_step + b->step_count - 1].model.part == MODEL_QUICK_TEST) return DECLINE_ODDS;
    if (g->blocks[next].is_cold != g->blocks[taken].is_cold)
        return g->blocks[taken].is_cold ? COLD_ODDS : 1 - COLD_ODDS;
    bool next_stays = graph_in_loop(g, next, b->loop), taken_stays = graph_in_loop(g, taken, b->loop);
    if (next_stays != taken_stays) return taken_stays ? 1 - 1 / TRIPS : 1 / TRIPS;
    if (calls(&g->blocks[next]) != calls(&g->blocks[taken]) && taken > index)
        return calls(&g->blocks[taken]) ? TAKEN_TO_CALL_ODDS : .5;
    return taken <= index && next > index ? 1 - TAKEN_ODDS : TAKEN_ODDS;
}

static double edge_odds(const struct block *from, ptrdiff_t successor)
{
    if (from->ending != END_BRANCH) return 1. / arrlen(from->successors);
    return successor ? from->taken_odds : 1 - from->taken_odds;
}

/* An entry into an inner loop makes the loops around it irreducible, which costs them a few percent. That
 * does not pay for a small part of a large loop, where baseline code can take control to the next entry. */
static bool deserves_osr_entry(const struct graph *g, const struct block *header)
{
    enum { LARGE_LOOP = 32, SMALL_PART = 4 };
    const struct block *outermost = header;
    while (outermost->outer != NO_LOOP) outermost = &g->blocks[outermost->outer];
    return outermost->loop_size < LARGE_LOOP || header->loop_size * SMALL_PART > outermost->loop_size;
}

void graph_find_loops(struct graph *g)
{
    int32_t count = arrlen(g->blocks);
    FOR_EACH (b, g->blocks) b->loop = b->outer = NO_LOOP;
    for (int32_t k = count; k--;) {
        struct block *b = &g->blocks[k];
        gather_loop(g, k);
        b->is_cold = b->ending == END_SIDE_EXIT || b->successors;
        FOR_EACH (to, b->successors) b->is_cold &= g->blocks[*to].is_cold;
    }
    g->blocks[0].frequency = 1;
    for (int32_t k = 0; k < count; k++) {
        struct block *b = &g->blocks[k];
        b->is_osr_entry = (b->returned_to || (b->is_header && deserves_osr_entry(g, b))) && !b->inlined &&
                          (k || b->ending == END_CASES);
        if (b->is_header && b->frequency < MAX_FREQUENCY) b->frequency *= TRIPS;
        if (b->ending == END_BRANCH) b->taken_odds = guess_taken(g, k);
        FOR_EACH (to, b->successors)
            if (*to > k) g->blocks[*to].frequency += b->frequency * edge_odds(b, to - b->successors);
    }
}
