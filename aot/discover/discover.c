/* Finds a program's functions. What it misses runs as baseline code. */
#include "aot/discover/function.h"
#include "aot/list.h"

#include <stdlib.h>

/* Functions overlap, so a file could be made to have them grow with the square of its size. */
enum { MAX_NODES_PER_HALFWORD = 4, SPARE_NODES = 100000, MAX_CALL_DEPTH = 200 };

struct search {
    struct program *p;
    struct function *functions;
    uint64_t *queue;
    int64_t budget;
    uint64_t *focus; /* if set, the search stays within these stretches between boundaries, by their number */
};

static void enqueue(struct search *s, uint64_t entry)
{
    if (program_marks(s->p, entry) & MARK_FUNCTION || program_insn(s->p, entry).op == OP_illegal) return;
    if (s->focus && !addresses_hold(s->focus, addresses_up_to(s->p->boundaries, entry))) return;
    program_mark(s->p, entry, MARK_FUNCTION);
    arrput(s->queue, entry);
}

static void discover_from(struct search *s, uint64_t entry)
{
    enqueue(s, entry);
    while (arrlen(s->queue) && s->budget > 0) {
        struct function f = function_build(s->p, arrpop(s->queue));
        s->budget -= arrlen(f.nodes);
        FOR_EACH (n, f.nodes)
            if ((n->ending == END_CALL || n->ending == END_TAIL) && n->target != COMPUTED)
                enqueue(s, n->target);
        function_add_in_pieces(s->p, f, &s->functions);
    }
}

struct function *function_at(struct function *functions, uint64_t entry)
{
    return functions ? bsearch(&entry, functions, arrlenu(functions), sizeof *functions, by_address) : NULL;
}

/* Also cuts the graph after each call that is not expected to return. If one does, the dispatcher goes on. */
static bool may_return(struct function *functions, uint64_t entry, int depth)
{
    struct function *f = function_at(functions, entry);
    if (!f || depth > MAX_CALL_DEPTH) return true;
    if (f->returns) return f->returns == MAY_RETURN;
    f->returns = MAY_RETURN;

    bool returns = false, *seen = NULL;
    int32_t *stack = NULL;
    arrsetlen(seen, arrlen(f->nodes));
    memset(seen, 0, arrlenu(seen));
    for (arrput(stack, 0); arrlen(stack);) {
        int32_t index = arrpop(stack);
        if (index == NO_NODE || seen[index]) continue;
        seen[index] = true;
        struct node n = f->nodes[index];
        if (n.ending == END_CALL && !may_return(functions, n.target, depth + 1)) {
            f->nodes[index].next = arrlen(f->nodes);
            struct node exit = exit_node(END_SIDE_EXIT, f->nodes[n.next].pc);
            arrput(f->nodes, exit);
            continue;
        }
        returns |=
            n.ending == END_RETURN || (n.ending == END_TAIL && may_return(functions, n.target, depth + 1));
        if (n.ending == END_CASES)
            FOR_EACH (c, f->cases[n.target]) arrput(stack, *c);
        arrput(stack, n.next);
        arrput(stack, n.taken);
    }
    arrfree(stack);
    arrfree(seen);
    f->returns = returns ? MAY_RETURN : NEVER_RETURNS;
    return returns;
}

/* Those of `undecided` that may be observed from a node on. Only the first few nodes are worth a look. */
static registers may_observe(struct function *functions, const struct function *f, int32_t index,
                             registers undecided, int *budget)
{
    registers observed = 0;
    while (undecided && --*budget > 0) {
        const struct node *n = &f->nodes[index];
        if (n->ending == END_RUNTIME) break;
        observed |= undecided & node_reads(n);
        undecided &= ~(node_reads(n) | node_writes(n));
        const struct function *callee = n->ending == END_CALL ? function_at(functions, n->target) : NULL;
        if (callee) return observed | may_observe(functions, callee, 0, undecided, budget);
        if (n->ending == END_BRANCH) observed |= may_observe(functions, f, n->taken, undecided, budget);
        if (n->ending != END_BRANCH && n->ending != END_FALL) break;
        undecided &= ~observed;
        index = n->next;
    }
    return observed | undecided;
}

static void find_ignored(struct function *functions, struct function *f)
{
    enum { NODES = 60 };
    for (unsigned r = X_A0; r < X_A7; r++) {
        int budget = NODES;
        f->ignores |= one_register(r) & ~may_observe(functions, f, 0, one_register(r), &budget);
    }
}

/* The callers are out of sight, so code that nothing in its stretch reaches is taken for a function. */
static void discover_in_stretch(struct search *s, size_t stretch)
{
    const struct program *p = s->p;
    if (stretch >= arrlenu(p->boundaries)) return;
    FOR_EACH (code, p->code) {
        uint64_t start =
            stretch && p->boundaries[stretch - 1] > code->start ? p->boundaries[stretch - 1] : code->start;
        for (uint64_t pc = start; pc < p->boundaries[stretch] && pc < code->end; pc += 2)
            if (pc == start || (program_marks(p, pc) & (MARK_INSN | MARK_DETACHED | MARK_COVERED)) ==
                                   (MARK_INSN | MARK_DETACHED))
                discover_from(s, pc);
    }
}

struct function *discover_functions(struct program *p, const uint64_t *near)
{
    struct search s = { .p = p, .budget = SPARE_NODES };
    FOR_EACH (pc, near) arrput(s.focus, addresses_up_to(p->boundaries, *pc));
    addresses_sort(s.focus);
    FOR_EACH (code, p->code) s.budget += (code->end - code->start) / 2 * MAX_NODES_PER_HALFWORD;
    FOR_EACH (root, p->roots) discover_from(&s, *root);
    FOR_EACH (stretch, s.focus) discover_in_stretch(&s, *stretch);
    /* In ascending order, a function claims its labels before they are taken for functions. */
    FOR_EACH (pc, p->taken)
        if ((program_marks(p, *pc) & (MARK_DETACHED | MARK_LABEL)) == MARK_DETACHED) discover_from(&s, *pc);
    /* A loop that nothing is known to reach, as in an exception handler, may still run for long. */
    FOR_EACH (code, p->code)
        for (uint64_t pc = code->start; pc < code->end; pc += 2)
            if ((program_marks(p, pc) & (MARK_INSN | MARK_LOOP | MARK_COVERED)) == (MARK_INSN | MARK_LOOP))
                discover_from(&s, pc);
    arrfree(s.queue);
    arrfree(s.focus);

    if (s.functions) qsort(s.functions, arrlenu(s.functions), sizeof *s.functions, by_address);
    FOR_EACH (f, s.functions) may_return(s.functions, f->entry, 0);
    if (!p->precise)
        FOR_EACH (f, s.functions) find_ignored(s.functions, f);
    return s.functions;
}
