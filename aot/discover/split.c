/* Splits an enormous function into pieces, since LLVM's time grows with the square of a function's size.
 *
 * A piece is a range of the function's addresses. It is a function of its own that begins with a switch over
 * all of its entry points, and an edge into another piece is a tail call. */
#include "aot/discover/function.h"
#include "aot/list.h"

#include <stdlib.h>

/* An interpreter's main loop stays whole, since the way from piece to piece is slow. */
enum { MAX_WHOLE_COST = 30000, PIECE_COST = 3000 };
enum { BRANCHING_COST = 10, INLINED_COST = 20 };

enum { NO_PIECE = -1 };

struct splitter {
    const struct function *whole;
    struct place {
        int32_t piece;           /* NO_PIECE for a node that is copied into each piece that reaches it */
        bool is_entry;           /* another piece goes to it */
        int32_t copied_to, copy; /* the last piece to get a node for it, counted from 1, and that node */
    } *places;                   /* for each node of the whole */
    struct function *pieces;     /* the last is being made */
    int32_t *pending;            /* nodes of that one whose edges are still those of the whole */
};

/* Whether a node can be an entry point: it is a real instruction, and assumes nothing about the one before
 * it. */
static bool can_enter(const struct node *n)
{
    return n->insn.length && !n->inlined && (n->insn.op != OP_jalr || n->target == COMPUTED);
}

/* The translation of a floating-point operation or an atomic may branch. */
static int cost_of(const struct node *n)
{
    return insn_has(n->insn, RAISES) || n->insn.format == FORMAT_AMO ? BRANCHING_COST : 1;
}

static bool is_foreign(const struct splitter *s, int32_t index)
{
    return s->places[index].piece != NO_PIECE && s->places[index].piece != arrlen(s->pieces) - 1;
}

static int32_t copy_node(struct splitter *s, int32_t index)
{
    if (index == NO_NODE) return NO_NODE;
    struct place *place = &s->places[index];
    if (place->copied_to == arrlen(s->pieces)) return place->copy;
    struct function *piece = &arrlast(s->pieces);
    struct node n = s->whole->nodes[index];
    place->copied_to = arrlen(s->pieces);
    place->copy = arrlen(piece->nodes);
    place->is_entry |= is_foreign(s, index);
    if (is_foreign(s, index))
        n = exit_node(END_TAIL, n.pc);
    else
        arrput(s->pending, place->copy);
    arrput(piece->nodes, n);
    return place->copy;
}

/* A switch keeps only the cases of its own piece. It finds the others as it does any computed target. */
static void copy_cases(struct splitter *s, struct node *n)
{
    int32_t *cases = NULL;
    FOR_EACH (c, s->whole->cases[n->target])
        if (is_foreign(s, *c))
            s->places[*c].is_entry = true;
        else
            arrput(cases, copy_node(s, *c));
    n->target = arrlen(arrlast(s->pieces).cases);
    arrput(arrlast(s->pieces).cases, cases);
}

static void make_piece(struct splitter *s, const int32_t *first, const int32_t *end)
{
    arrput(s->pieces, ((struct function){ .returns = MAY_RETURN }));
    struct function *piece = &arrlast(s->pieces);
    arrput(piece->nodes, exit_node(END_CASES, 0));
    arrput(piece->cases, NULL);
    while (first < end) copy_node(s, *first++);
    while (arrlen(s->pending)) {
        int32_t index = arrpop(s->pending);
        struct node n = piece->nodes[index];
        if (n.ending == END_CASES) copy_cases(s, &n);
        n.next = copy_node(s, n.next);
        n.taken = copy_node(s, n.taken);
        piece->nodes[index] = n;
    }
    FOR_EACH (n, piece->nodes)
        if (n->ending == END_SWITCH && !piece->cases[piece->nodes[n->next].target])
            n->ending = END_TAIL, n->next = NO_NODE;
}

/* Lists each piece's entry points in its opening switch, except those that already start another function. A
 * piece's address is the whole function's entry if it holds that, and otherwise its lowest entry point. */
static void add_entries(struct program *p, const struct splitter *s, const int32_t *order)
{
    int32_t *next_copy = NULL; /* each piece begins with its switch, and then its own nodes in order */
    FOR_EACH (piece, s->pieces) arrput(next_copy, 1);
    FOR_EACH (index, order) {
        struct place place = s->places[*index];
        struct function *piece = &s->pieces[place.piece];
        uint64_t pc = s->whole->nodes[*index].pc;
        int32_t copy = next_copy[place.piece]++;
        if (*index && (!place.is_entry || program_marks(p, pc) & MARK_FUNCTION)) continue;
        if (!*index || !piece->cases[0]) piece->entry = piece->nodes[0].pc = pc;
        piece->nodes[0].returned_to = true;
        arrput(piece->cases[0], copy);
        program_mark(p, pc, MARK_FUNCTION | MARK_PIECE);
    }
    arrfree(next_copy);
}

static int by_pc(const void *a, const void *b, void *nodes)
{
    uint64_t x = ((struct node *)nodes)[*(const int32_t *)a].pc,
             y = ((struct node *)nodes)[*(const int32_t *)b].pc;
    return (x > y) - (x < y);
}

void function_add_in_pieces(struct program *p, struct function whole, struct function **functions)
{
    int64_t total = 0;
    FOR_EACH (n, whole.nodes) total += cost_of(n);
    if (total <= MAX_WHOLE_COST) return (void)arrput(*functions, whole);

    struct splitter s = { .whole = &whole };
    int32_t *order = NULL, *starts = NULL, cost = PIECE_COST;
    FOR_EACH (n, whole.nodes) {
        arrput(s.places, ((struct place){ .piece = NO_PIECE }));
        if (can_enter(n)) arrput(order, n - whole.nodes);
    }
    qsort_r(order, arrlenu(order), sizeof *order, by_pc, whole.nodes);
    FOR_EACH (index, order) {
        const struct node *n = &whole.nodes[*index];
        if (cost >= PIECE_COST) arrput(starts, index - order), cost = 0;
        cost += cost_of(n) + (n->next != NO_NODE && !can_enter(&whole.nodes[n->next]) ? INLINED_COST : 0);
        s.places[*index].piece = arrlen(starts) - 1;
    }
    arrput(starts, arrlen(order));
    for (ptrdiff_t k = 1; k < arrlen(starts); k++) make_piece(&s, order + starts[k - 1], order + starts[k]);
    add_entries(p, &s, order);
    FOR_EACH (piece, s.pieces)
        if (piece->cases[0])
            arrput(*functions, *piece);
        else
            function_free(piece);
    arrfree(s.places);
    arrfree(s.pieces);
    arrfree(s.pending);
    arrfree(starts);
    arrfree(order);
    function_free(&whole);
}
