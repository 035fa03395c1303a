/* Builds one function's control-flow graph, with small callees inlined. */
#include "aot/discover/function.h"
#include "aot/discover/inlining.h"
#include "aot/discover/jump_tables.h"
#include "aot/discover/routines.h"
#include "aot/list.h"

#include <stdlib.h>

enum { MAX_MODELLED_COPY = 32 }; /* bytes, for memcpy to be modelled where it is called */

/* An instruction, and the copy that it belongs to: the address that the copy returns to, or 0. */
struct place {
    uint64_t pc, returns_to;
};

/* Added to the pc of a jalr that is reached from its auipc, where its target is known. */
enum { PAIRED = 1 };

struct pending {
    int32_t node;
    uint64_t returns_to;
    uint8_t link;  /* the register that holds that address */
    uint64_t rest; /* if not 0, the copy ends there by calling the rest of its function */
    uint64_t paired_target;
    struct guesses guesses;
};

struct builder {
    struct program *p;
    struct function f;
    struct span range; /* from the entry to the next sure function */
    struct {
        struct place key;
        int32_t value;
    } *found;
    struct pending *pending;
    struct spill *spills;
    struct {
        struct jump {
            uint64_t table, base;
            uint32_t entry_bits, frame_is_closed;
        } key;
        int32_t value;
    } *by_jump; /* the END_CASES for what is known of a jump */
    struct {
        uint64_t key;
        int32_t value;
    } *by_cases; /* and for a hash of its cases */
};

static int32_t add_node(struct builder *e, struct node node)
{
    node.next = node.taken = NO_NODE;
    arrput(e->f.nodes, node);
    return arrlen(e->f.nodes) - 1;
}

static int32_t add_exit(struct builder *e, enum ending ending, uint64_t pc)
{
    return add_node(e, exit_node(ending, pc));
}

/* The node for `pc`, in the same copy and with the same guesses as `from`. */
static int32_t node_for(struct builder *e, const struct pending *from, uint64_t pc)
{
    struct place place = { pc, from->returns_to };
    ptrdiff_t index = hmgeti(e->found, place);
    if (index >= 0) return e->found[index].value;
    uint64_t target = pc & PAIRED ? from->paired_target : COMPUTED;
    pc &= ~(uint64_t)PAIRED;
    struct insn insn = program_insn(e->p, pc);
    int32_t node;
    if (!insn.length) {
        node = add_exit(e, END_SIDE_EXIT, pc);
    } else if (!from->returns_to && program_marks(e->p, pc) & (MARK_CUT | MARK_PIECE) && pc != e->f.entry) {
        node = add_exit(e, END_TAIL, pc);
    } else {
        node = add_node(e, (struct node){ .pc = pc,
                                          .target = insn.op == OP_jal ? pc + insn.imm : target,
                                          .insn = insn,
                                          .inlined = from->returns_to });
        arrput(e->pending, *from);
        arrlast(e->pending).node = node;
    }
    hmput(e->found, place, node);
    return node;
}

static bool is_tail_call(const struct builder *e, const struct guesses *g, uint64_t target, bool is_jump)
{
    unsigned marks = program_marks(e->p, target);
    bool inside = target >= e->range.start && target < e->range.end;
    if (!guess_frame_is_closed(g)) return !inside && marks & MARK_BOUNDARY && !is_epilogue(e->p, target);
    return !inside || (is_jump && target != e->f.entry &&
                       (marks & (MARK_TAKEN | MARK_DETACHED | MARK_LABEL)) == (MARK_TAKEN | MARK_DETACHED));
}

static int32_t go_to(struct builder *e, const struct pending *from, uint64_t target, bool is_jump)
{
    if (!from->returns_to && is_tail_call(e, &from->guesses, target, is_jump))
        return add_exit(e, END_TAIL, target);
    return node_for(e, from, target);
}

/* A call that is the last thing before another function does not return. */
static int32_t after_call(struct builder *e, struct pending *from, uint64_t pc)
{
    from->returns_to = 0;
    if (program_marks(e->p, pc) & MARK_BOUNDARY) return add_exit(e, END_SIDE_EXIT, pc);
    return node_for(e, from, pc);
}

static void make_call(struct builder *e, struct pending *at, struct node *n, uint64_t returns_to)
{
    n->ending = END_CALL;
    guess_call(&at->guesses);
    n->next = after_call(e, at, returns_to);
}

/* Jumps with the same targets share their END_CASES, which takes over the list. */
static int32_t add_cases(struct builder *e, uint64_t pc, int32_t *cases)
{
    size_t size = arrlen(cases) * sizeof *cases;
    uint64_t hash = stbds_hash_bytes(cases, size, 0);
    int32_t node = hmget(e->by_cases, hash), *theirs = node ? e->f.cases[e->f.nodes[node].target] : NULL;
    if (arrlen(theirs) == arrlen(cases) && !memcmp(theirs, cases, size)) {
        arrfree(cases);
        return node;
    }
    node = add_node(e, (struct node){ .pc = pc, .target = arrlen(e->f.cases), .ending = END_CASES });
    arrput(e->f.cases, cases);
    hmput(e->by_cases, hash, node);
    return node;
}

/* The END_CASES for a computed jump, or NO_NODE if it has no targets in this function. */
static int32_t cases_for(struct builder *e, const struct pending *from, struct guess target)
{
    bool closed = guess_frame_is_closed(&from->guesses);
    struct jump key = { .frame_is_closed = closed };
    if (target.kind == GUESS_ENTRY) key = (struct jump){ target.table, target.value, target.bits, closed };
    int32_t node = hmget(e->by_jump, key), *cases = NULL;
    if (node) return node;
    uint64_t *targets = guess_jump_targets(e->p, target, e->range, closed);
    FOR_EACH (pc, targets)
        if (!(program_marks(e->p, *pc) & MARK_PIECE)) arrput(cases, node_for(e, from, *pc));
    arrfree(targets);
    node = cases ? add_cases(e, e->f.nodes[from->node].pc, cases) : NO_NODE;
    hmput(e->by_jump, key, node);
    return node;
}

static int32_t add_model_node(struct builder *e, struct node node, enum model_part part, int32_t next,
                              int32_t taken)
{
    node.model.part = part;
    node.ending = taken == NO_NODE ? END_FALL : END_BRANCH;
    int32_t index = add_node(e, node);
    e->f.nodes[index].next = next;
    e->f.nodes[index].taken = taken;
    return index;
}

/* With nowhere else to go it returns by itself, so that ways that touch other registers need not meet. */
static int32_t add_model_body(struct builder *e, struct node node, int32_t then)
{
    return add_model_node(e, node, MODEL_BODY, then == NO_NODE ? add_exit(e, END_RETURN, node.pc) : then,
                          NO_NODE);
}

/* Runs a routine's model and goes to `then`, unless the model declines, which goes to `otherwise`. */
static int32_t add_model(struct builder *e, enum routine routine, uint8_t length, uint64_t pc, int32_t then,
                         int32_t otherwise)
{
    struct node node = { .pc = pc, .model = { .routine = routine, .length = length }, .inlined = true };
    if (length && length < MIN_WIDE_COPY) node.model.path = COPY_BYTES;
    int32_t model = add_model_body(e, node, routine_facts[routine].use == MODEL_THEN_CODE ? otherwise : then);
    if (routine_facts[routine].use != MODEL_OR_CODE) return model;
    for (node.model.path = COPY_ALIGNED;
         routine != ROUTINE_MEMSET && !length && node.model.path <= COPY_BYTES; node.model.path++)
        model = add_model_node(e, node, MODEL_PATH_TEST, model, add_model_body(e, node, then));
    otherwise = add_model_node(e, node, MODEL_FULL_TEST, model, otherwise);
    for (int hazard = routine == ROUTINE_MEMSET ? HAZARD_PAGES : HAZARD_FRAME; hazard >= HAZARD_PAGES;
         hazard--) {
        node.model.hazard = hazard;
        model = add_model_node(e, node, MODEL_QUICK_TEST, model, otherwise);
    }
    return model;
}

/* Has a model stand at a call, if it is small there. */
static void model_call(struct builder *e, struct node *call, struct guess length)
{
    enum routine routine = call->target == COMPUTED ? NO_ROUTINE : routine_at(e->p, call->target);
    bool is_short = length.kind == GUESS_NUMBER && length.value - 1 < MAX_MODELLED_COPY;
    if (routine != ROUTINE_CTZ && routine != ROUTINE_CLZ && (routine != ROUTINE_MEMCPY || !is_short)) return;
    int32_t otherwise = add_node(
        e, (struct node){ .pc = call->target, .target = call->target, .ending = END_CALL, .inlined = true });
    e->f.nodes[otherwise].next = call->next;
    call->ending = END_FALL;
    call->next = add_model(e, routine, is_short ? length.value : 0, call->target, call->next, otherwise);
}

/* Puts a routine's model before its code. Only one that skips ahead has a jump back to its start. */
static void model_entry(struct builder *e, enum routine routine)
{
    int32_t code = arrlen(e->f.nodes);
    struct node first = e->f.nodes[0];
    arrput(e->f.nodes, first);
    int32_t model = add_model(e, routine, 0, e->f.entry, NO_NODE, code);
    e->f.nodes[0] = e->f.nodes[model];
}

static void follow_jump(struct builder *e, struct pending *at, struct node *n, struct guess through)
{
    struct insn i = n->insn;
    uint64_t target = n->target;
    uint64_t rest = i.rd == X_RA && target != COMPUTED ? after_early_exit(e->p, target) : 0;
    if (at->returns_to) {
        if (jumps_to_link(i, at->link)) {
            n->next = after_call(e, at, at->returns_to);
        } else if (i.op == OP_jal && (at->link != X_RA || !(program_marks(e->p, target) & MARK_BOUNDARY))) {
            n->next = node_for(e, at, target);
        } else { /* a tail call from the copy is a call from here */
            make_call(e, at, n, at->returns_to);
        }
    } else if (i.rd == X_RA && target != COMPUTED && keeps_return_address(e->p, target)) {
        make_call(e, at, n, n->pc + i.length);
        e->f.nodes[n->next].returned_to = e->f.nodes[n->next].insn.length;
    } else if (i.rd && target != COMPUTED && (rest || can_inline(e->p, target, i.rd))) {
        at->rest = rest;
        at->returns_to = n->pc + i.length;
        at->link = i.rd;
        n->next = node_for(e, at, target);
    } else if (i.rd == X_RA) {
        struct guess length = at->guesses.x[X_A0 + 2];
        make_call(e, at, n, n->pc + i.length);
        model_call(e, n, length);
    } else if (target != COMPUTED) {
        n->next = go_to(e, at, target, true);
    } else if (jumps_to_link(i, X_RA)) {
        n->ending = END_RETURN;
    } else {
        n->next = cases_for(e, at, through);
        n->ending = n->next == NO_NODE ? END_TAIL : END_SWITCH;
    }
}

static void follow(struct builder *e, struct pending *at)
{
    struct node n = e->f.nodes[at->node];
    struct insn i = n.insn;
    struct guess through = at->guesses.x[i.rs1];
    if (at->returns_to && n.pc == at->rest) {
        n = (struct node){ .pc = n.pc, .target = n.pc, .inlined = true, .taken = NO_NODE };
        make_call(e, at, &n, at->returns_to);
        e->f.nodes[at->node] = n;
        return;
    }
    if (!at->returns_to) program_mark(e->p, n.pc, MARK_COVERED);
    guess_step(e->p, &at->guesses, &e->spills, i, n.pc);
    uint64_t after = n.pc + i.length;
    struct insn then = i.op == OP_auipc ? program_insn(e->p, after) : (struct insn){ 0 };
    if (i.op == OP_jal || i.op == OP_jalr) {
        follow_jump(e, at, &n, through);
    } else if (then.op == OP_jalr && then.rs1 == i.rd && i.rd) {
        at->paired_target = (n.pc + i.imm * INT64_C(4096) + then.imm) & -2;
        n.next = node_for(e, at, after + PAIRED);
    } else if (i.op == OP_illegal || i.op == OP_ebreak) {
        n.ending = END_RUNTIME;
        n.next = add_exit(e, END_SIDE_EXIT, after);
    } else {
        n.ending = i.format == FORMAT_BRANCH ? END_BRANCH : insn_needs_runtime(i) ? END_RUNTIME : END_FALL;
        if (n.ending == END_BRANCH) n.taken = go_to(e, at, n.pc + i.imm, false);
        n.next = after == e->range.end ? go_to(e, at, after, false) : node_for(e, at, after);
    }
    e->f.nodes[at->node] = n;
}

struct function function_build(struct program *p, uint64_t entry)
{
    struct builder e = { .p = p,
                         .f = { .entry = entry },
                         .range = { entry, addresses_after(p->boundaries, entry) } };
    struct pending at = { .guesses.x[X_SP].kind = GUESS_STACK };
    program_mark(p, after_early_exit(p, entry), MARK_CUT);
    enum routine routine = routine_at(p, entry);
    /* Apart from the code, a model needs no frame for it. */
    if (routine_facts[routine].use == MODEL_OR_CODE)
        program_mark(p, entry + program_insn(p, entry).length, MARK_CUT);
    node_for(&e, &at, entry);
    while (arrlen(e.pending)) {
        at = arrpop(e.pending);
        follow(&e, &at);
    }
    if (routine) model_entry(&e, routine);
    hmfree(e.found);
    hmfree(e.spills);
    arrfree(e.pending);
    hmfree(e.by_jump);
    hmfree(e.by_cases);
    return e.f;
}

void function_free(struct function *f)
{
    FOR_EACH (cases, f->cases) arrfree(*cases);
    arrfree(f->cases);
    arrfree(f->nodes);
    free(f->failure);
}
