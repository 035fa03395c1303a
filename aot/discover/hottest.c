/* Chooses the functions to translate for a running guest. */
#include "aot/discover/function.h"
#include "aot/list.h"

#include <stdlib.h>

enum { FUNCTION_OVERHEAD = 20 }; /* in instructions */

struct candidate {
    size_t index, cost;
    double density;
};

static int densest_first(const void *a, const void *b)
{
    const struct candidate *x = a, *y = b;
    if (x->density != y->density) return x->density < y->density ? 1 : -1;
    return x->index < y->index ? -1 : 1;
}

static struct candidate *find_candidates(struct function *functions, const struct translate_options *options)
{
    struct {
        uint64_t key;
        size_t value;
    } *hits = NULL;
    for (size_t k = 0; k < options->sample_count; k++) {
        size_t count = hmget(hits, options->samples[k]) + 1;
        hmput(hits, options->samples[k], count);
    }
    bool *is_done = NULL;
    FOR_EACH (f, functions) arrput(is_done, false);
    for (size_t k = 0; k < options->done_count; k++) {
        const struct function *f = function_at(functions, options->done[k]);
        if (f) is_done[f - functions] = true;
    }

    struct candidate *candidates = NULL;
    FOR_EACH (f, functions) {
        size_t heat = 0, cost = arrlenu(f->nodes) + FUNCTION_OVERHEAD;
        FOR_EACH (n, f->nodes)
            if (n->insn.length && !n->inlined) heat += hmget(hits, n->pc);
        if (heat * options->worth >= cost * options->sample_count && !is_done[f - functions])
            arrput(candidates, ((struct candidate){ f - functions, cost, (double)heat / cost }));
    }
    arrfree(is_done);
    hmfree(hits);
    return candidates;
}

void keep_hottest(struct function *functions, const struct translate_options *options)
{
    struct candidate *candidates = find_candidates(functions, options);
    if (candidates) qsort(candidates, arrlenu(candidates), sizeof *candidates, densest_first);
    uint64_t *kept = NULL;
    size_t total = 0;
    FOR_EACH (c, candidates) {
        if (total + c->cost > options->budget) continue;
        total += c->cost;
        arrput(kept, functions[c->index].entry);
    }
    addresses_sort(kept);

    size_t count = 0;
    FOR_EACH (f, functions)
        if (addresses_after(kept, f->entry - 1) == f->entry)
            functions[count++] = *f;
        else
            function_free(f);
    if (functions) arrsetlen(functions, count);
    arrfree(kept);
    arrfree(candidates);
}
