/* Finds the loops and long blocks of a stretch, and chooses the guest registers that each keeps in the
 * host's. */
#include "baseline/compiler.h"

/* Scores count accesses to the context, and a store as two. A swap makes two loads and two stores. */
enum { SWAP_COST = 8, MAX_SWAPS = 12, LOOP_FACTOR = 4, SHORTEST_BLOCK = 32 /* halfwords */ };

void stretch_analyze(struct stretch *s)
{
    for (unsigned k = 0; k < s->length; k++) {
        struct insn i = s->halves[k].insn;
        unsigned target = k + i.imm / 2;
        if (i.format != FORMAT_BRANCH || target >= s->length || !s->halves[target].insn.length) continue;
        s->halves[target].is_target = true;
        if (target <= k) s->halves[target].loops++, s->halves[k + i.length / 2].loops--;
    }
    for (unsigned k = 1; k < s->length; k++) s->halves[k].loops += s->halves[k - 1].loops;
}

static void count_uses(unsigned scores[static REGISTER_COUNT], struct insn i, unsigned weight)
{
    unsigned has = format_properties(i.format);
    if (has & (X_RD | F_RD)) scores[i.rd + (has & F_RD ? FIRST_FLOAT : 0)] += 2 * weight;
    if (has & (X_RS1 | F_RS1)) scores[i.rs1 + (has & F_RS1 ? FIRST_FLOAT : 0)] += weight;
    if (has & (X_RS2 | F_RS2)) scores[i.rs2 + (has & F_RS2 ? FIRST_FLOAT : 0)] += weight;
    if (has & F_RS3) scores[i.rs3 + FIRST_FLOAT] += weight;
}

/* Gives the host register that is used least to the guest register that needs one most, if that pays. */
static bool swap(struct placement *p, const unsigned *scores, unsigned first, unsigned end)
{
    unsigned in = 0, out = 0;
    for (unsigned r = first; r < end; r++) {
        if (!p->host[r] && (!in || scores[r] > scores[in])) in = r;
        if (p->host[r] && (!out || scores[r] < scores[out])) out = r;
    }
    if (scores[in] < scores[out] + SWAP_COST) return false;
    p->host[in] = p->host[out];
    p->host[out] = 0;
    return true;
}

unsigned stretch_next_span(const struct stretch *s, unsigned start, struct placement *better, bool *is_better)
{
    bool is_loop = s->halves[start].loops;
    unsigned end = start + 1;
    for (; end < s->length; end++) {
        const struct half *h = &s->halves[end];
        if (is_loop ? !h->loops : h->is_target || h->insn.format == FORMAT_BRANCH || !insn_goes_on(h->insn))
            break;
    }
    *is_better = false;
    if (!is_loop && end - start < SHORTEST_BLOCK) return end;

    unsigned scores[REGISTER_COUNT] = { 0 }, swaps = 0;
    for (const struct half *h = s->halves + start; h < s->halves + end; h++)
        count_uses(scores, h->insn, h->loops > 1 ? LOOP_FACTOR * LOOP_FACTOR : h->loops ? LOOP_FACTOR : 1);
    *better = standard_placement;
    while (swaps < MAX_SWAPS &&
           (swap(better, scores, 1, FIRST_FLOAT) || swap(better, scores, FIRST_FLOAT, REGISTER_COUNT)))
        swaps++;
    *is_better = swaps;
    return end;
}
