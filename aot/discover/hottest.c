/* Chooses the functions to translate for a running guest. */
#include "aot/discover/function.h"
#include "aot/list.h"

#include <stdlib.h>

enum { FUNCTION_OVERHEAD = 20 }; /* in instructions */

struct candidate {
    uint64_t entry;
    size_t cost;
    double density;
};

static int densest_first(const void *a, const void *b)
{
    const struct candidate *x = a, *y = b;
    if (x->density != y->density) return x->density < y->density ? 1 : -1;
    return x->entry < y->entry ? -1 : 1;
}

static struct candidate *find_candidates(struct function *functions, const struct translate_options *options)
{
    struct {
        uint64_t key;
        size_t value;
    } *hits = NULL;
    FOR_EACH (pc, options->samples) {
        size_t count = hmget(hits, *pc) + 1;
        hmput(hits, *pc, count);
    }

    struct candidate *candidates = NULL;
    FOR_EACH (f, functions) {
        size_t heat = 0, cost = arrlenu(f->nodes) + FUNCTION_OVERHEAD;
        FOR_EACH (n, f->nodes)
            if (n->insn.length && !n->inlined) heat += hmget(hits, n->pc);
        if (heat * options->worth >= cost * arrlenu(options->samples) &&
            !addresses_hold(options->done, f->entry))
            arrput(candidates, ((struct candidate){ f->entry, cost, (double)heat / cost }));
    }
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
        arrput(kept, c->entry);
    }
    addresses_sort(kept);

    size_t count = 0;
    FOR_EACH (f, functions)
        if (addresses_hold(kept, f->entry))
            functions[count++] = *f;
        else
            function_free(f);
    if (functions) arrsetlen(functions, count);
    arrfree(kept);
    arrfree(candidates);
}
