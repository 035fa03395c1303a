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

static int32_t add_node(struct builder *b, struct node node)
{
    node.next = node.taken = NO_NODE;
    arrput(b->f.nodes, node);
    return arrlen(b->f.nodes) - 1;
}

static int32_t add_exit(struct builder *b, enum ending ending, uint64_t pc)
{
    return add_node(b, exit_node(ending, pc));
}

/* The node for `pc`, in the same copy and with the same guesses as `from`. */
static int32_t node_for(struct builder *b, const struct pending *from, uint64_t pc)
{
    struct place place = { pc, from->returns_to };
    ptrdiff_t index = hmgeti(b->found, place);
    if (index >= 0) return b->found[index].value;
    uint64_t target = pc & PAIRED ? from->paired_target : COMPUTED;
    pc &= ~(uint64_t)PAIRED;
    struct insn insn = program_insn(b->p, pc);
    int32_t node;
    if (!insn.length) {
        node = add_exit(b, END_SIDE_EXIT, pc);
    } else if (!from->returns_to && program_marks(b->p, pc) & (MARK_CUT | MARK_PIECE) && pc != b->f.entry) {
        node = add_exit(b, END_TAIL, pc);
    } else {
        node = add_node(b, (struct node){ .pc = pc,
                                          .target = insn.op == OP_jal ? pc + insn.imm : target,
                                          .insn = insn,
                                          .inlined = from->returns_to });
        arrput(b->pending, *from);
        arrlast(b->pending).node = node;
    }
    hmput(b->found, place, node);
    return node;
}

static bool is_tail_call(const struct builder *b, const struct guesses *g, uint64_t target, bool is_jump)
{
    unsigned marks = program_marks(b->p, target);
    bool inside = target >= b->range.start && target < b->range.end;
    if (!guess_frame_is_closed(g)) return !inside && marks & MARK_BOUNDARY && !is_epilogue(b->p, target);
    return !inside || (is_jump && target != b->f.entry &&
                       (marks & (MARK_TAKEN | MARK_DETACHED | MARK_LABEL)) == (MARK_TAKEN | MARK_DETACHED));
}

static int32_t go_to(struct builder *b, const struct pending *from, uint64_t target, bool is_jump)
{
    if (!from->returns_to && is_tail_call(b, &from->guesses, target, is_jump))
        return add_exit(b, END_TAIL, target);
    return node_for(b, from, target);
}

/* A call that is the last thing before another function does not return. */
static int32_t after_call(struct builder *b, struct pending *from, uint64_t pc)
{
    from->returns_to = 0;
    if (program_marks(b->p, pc) & MARK_BOUNDARY) return add_exit(b, END_SIDE_EXIT, pc);
    return node_for(b, from, pc);
}

static void make_call(struct builder *b, struct pending *at, struct node *n, uint64_t returns_to)
{
    n->ending = END_CALL;
    guess_call(&at->guesses);
    n->next = after_call(b, at, returns_to);
}

/* Jumps with the same targets share their END_CASES, which takes over the list. */
static int32_t add_cases(struct builder *b, uint64_t pc, int32_t *cases)
{
    size_t size = arrlen(cases) * sizeof *cases;
    uint64_t hash = stbds_hash_bytes(cases, size, 0);
    int32_t node = hmget(b->by_cases, hash), *theirs = node ? b->f.cases[b->f.nodes[node].target] : NULL;
    if (arrlen(theirs) == arrlen(cases) && !memcmp(theirs, cases, size)) {
        arrfree(cases);
        return node;
    }
    node = add_node(b, (struct node){ .pc = pc, .target = arrlen(b->f.cases), .ending = END_CASES });
    arrput(b->f.cases, cases);
    hmput(b->by_cases, hash, node);
    return node;
}

/* The END_CASES for a computed jump, or NO_NODE if it has no targets in this function. */
static int32_t cases_for(struct builder *b, const struct pending *from, struct guess target)
{
    bool closed = guess_frame_is_closed(&from->guesses);
    struct jump key = { .frame_is_closed = closed };
    if (target.kind == GUESS_ENTRY) key = (struct jump){ target.table, target.value, target.bits, closed };
    int32_t node = hmget(b->by_jump, key), *cases = NULL;
    if (node) return node;
    uint64_t *targets = guess_jump_targets(b->p, target, b->range, closed);
    FOR_EACH (pc, targets)
        if (!(program_marks(b->p, *pc) & MARK_PIECE)) arrput(cases, node_for(b, from, *pc));
    arrfree(targets);
    node = cases ? add_cases(b, b->f.nodes[from->node].pc, cases) : NO_NODE;
    hmput(b->by_jump, key, node);
    return node;
}

static int32_t add_model_node(struct builder *b, struct node node, enum model_part part, int32_t next,
                              int32_t taken)
{
    node.model.part = part;
    node.ending = taken == NO_NODE ? END_FALL : END_BRANCH;
    int32_t index = add_node(b, node);
    b->f.nodes[index].next = next;
    b->f.nodes[index].taken = taken;
    return index;
}

/* Adds a model's body. With no successor it gets its own return, so that paths that write different registers
 * are not joined. */
static int32_t add_model_body(struct builder *b, struct node node, int32_t then)
{
    return add_model_node(b, node, MODEL_BODY, then == NO_NODE ? add_exit(b, END_RETURN, node.pc) : then,
                          NO_NODE);
}

/* Runs a routine's model and goes to `then`, unless the model declines, which goes to `otherwise`. */
static int32_t add_model(struct builder *b, enum routine routine, uint8_t length, uint64_t pc, int32_t then,
                         int32_t otherwise)
{
    struct node node = { .pc = pc, .model = { .routine = routine, .length = length }, .inlined = true };
    if (length && length < MIN_WIDE_COPY) node.model.path = COPY_BYTES;
    int32_t model = add_model_body(b, node, routine_facts[routine].use == MODEL_THEN_CODE ? otherwise : then);
    if (routine_facts[routine].use != MODEL_OR_CODE) return model;
    for (node.model.path = COPY_ALIGNED;
         routine != ROUTINE_MEMSET && !length && node.model.path <= COPY_BYTES; node.model.path++)
        model = add_model_node(b, node, MODEL_PATH_TEST, model, add_model_body(b, node, then));
    otherwise = add_model_node(b, node, MODEL_FULL_TEST, model, otherwise);
    for (int hazard = routine == ROUTINE_MEMSET ? HAZARD_PAGES : HAZARD_FRAME; hazard >= HAZARD_PAGES;
         hazard--) {
        node.model.hazard = hazard;
        model = add_model_node(b, node, MODEL_QUICK_TEST, model, otherwise);
    }
    return model;
}

/* Inlines the model of ctz, clz or a short memcpy at a call. */
static void model_call(struct builder *b, struct node *call, struct guess length)
{
    enum routine routine = call->target == COMPUTED ? NO_ROUTINE : routine_at(b->p, call->target);
    bool is_short = length.kind == GUESS_NUMBER && length.value - 1 < MAX_MODELLED_COPY;
    if (routine != ROUTINE_CTZ && routine != ROUTINE_CLZ && (routine != ROUTINE_MEMCPY || !is_short)) return;
    int32_t otherwise = add_node(
        b, (struct node){ .pc = call->target, .target = call->target, .ending = END_CALL, .inlined = true });
    b->f.nodes[otherwise].next = call->next;
    call->ending = END_FALL;
    call->next = add_model(b, routine, is_short ? length.value : 0, call->target, call->next, otherwise);
}

/* Makes a routine's model the function's entry, with the original code as its fallback. */
static void model_entry(struct builder *b, enum routine routine)
{
    int32_t code = arrlen(b->f.nodes);
    struct node first = b->f.nodes[0];
    arrput(b->f.nodes, first);
    int32_t model = add_model(b, routine, 0, b->f.entry, NO_NODE, code);
    b->f.nodes[0] = b->f.nodes[model];
}

static void follow_jump(struct builder *b, struct pending *at, struct node *n, struct guess through)
{
    struct insn i = n->insn;
    uint64_t target = n->target;
    uint64_t rest = i.rd == X_RA && target != COMPUTED ? after_early_exit(b->p, target) : 0;
    if (at->returns_to) {
        if (jumps_to_link(i, at->link)) {
            n->next = after_call(b, at, at->returns_to);
        } else if (i.op == OP_jal && (at->link != X_RA || !(program_marks(b->p, target) & MARK_BOUNDARY))) {
            n->next = node_for(b, at, target);
        } else { /* a tail call from the copy is a call from here */
            make_call(b, at, n, at->returns_to);
        }
    } else if (i.rd == X_RA && target != COMPUTED && keeps_return_address(b->p, target)) {
        make_call(b, at, n, n->pc + i.length);
        b->f.nodes[n->next].returned_to = b->f.nodes[n->next].insn.length;
    } else if (i.rd && target != COMPUTED && (rest || can_inline(b->p, target, i.rd))) {
        at->rest = rest;
        at->returns_to = n->pc + i.length;
        at->link = i.rd;
        n->next = node_for(b, at, target);
    } else if (i.rd == X_RA) {
        struct guess length = at->guesses.x[X_A0 + 2];
        make_call(b, at, n, n->pc + i.length);
        model_call(b, n, length);
    } else if (target != COMPUTED) {
        n->next = go_to(b, at, target, true);
    } else if (jumps_to_link(i, X_RA)) {
        n->ending = END_RETURN;
    } else {
        n->next = cases_for(b, at, through);
        n->ending = n->next == NO_NODE ? END_TAIL : END_SWITCH;
    }
}

static void follow(struct builder *b, struct pending *at)
{
    struct node n = b->f.nodes[at->node];
    struct insn i = n.insn;
    struct guess through = at->guesses.x[i.rs1];
    if (at->returns_to && n.pc == at->rest) {
        n = (struct node){ .pc = n.pc, .target = n.pc, .inlined = true, .taken = NO_NODE };
        make_call(b, at, &n, at->returns_to);
        b->f.nodes[at->node] = n;
        return;
    }
    if (!at->returns_to) program_mark(b->p, n.pc, MARK_COVERED);
    guess_step(b->p, &at->guesses, &b->spills, i, n.pc);
    uint64_t after = n.pc + i.length;
    struct insn then = i.op == OP_auipc ? program_insn(b->p, after) : (struct insn){ 0 };
    if (insn_has(i, JUMPS)) {
        follow_jump(b, at, &n, through);
    } else if (then.op == OP_jalr && then.rs1 == i.rd && i.rd) {
        at->paired_target = (n.pc + i.imm * INT64_C(4096) + then.imm) & -2;
        n.next = node_for(b, at, after + PAIRED);
    } else if (i.op == OP_illegal || i.op == OP_ebreak) {
        n.ending = END_RUNTIME;
        n.next = add_exit(b, END_SIDE_EXIT, after);
    } else {
        n.ending = i.format == FORMAT_BRANCH ? END_BRANCH : insn_needs_runtime(i) ? END_RUNTIME : END_FALL;
        if (n.ending == END_BRANCH) n.taken = go_to(b, at, n.pc + i.imm, false);
        n.next = after == b->range.end ? go_to(b, at, after, false) : node_for(b, at, after);
    }
    b->f.nodes[at->node] = n;
}

struct function function_build(struct program *p, uint64_t entry)
{
    struct builder b = { .p = p,
                         .f = { .entry = entry },
                         .range = { entry, addresses_after(p->boundaries, entry) } };
    struct pending at = { .guesses.x[X_SP].kind = GUESS_STACK };
    program_mark(p, after_early_exit(p, entry), MARK_CUT);
    enum routine routine = routine_at(p, entry);
    /* Splits the fallback code off, so that the model does not pay for its stack frame. */
    if (routine_facts[routine].use == MODEL_OR_CODE)
        program_mark(p, entry + program_insn(p, entry).length, MARK_CUT);
    node_for(&b, &at, entry);
    while (arrlen(b.pending)) {
        at = arrpop(b.pending);
        follow(&b, &at);
    }
    if (routine) model_entry(&b, routine);
    hmfree(b.found);
    hmfree(b.spills);
    arrfree(b.pending);
    hmfree(b.by_jump);
    hmfree(b.by_cases);
    return b.f;
}

void function_free(struct function *f)
{
    FOR_EACH (cases, f->cases) arrfree(*cases);
    arrfree(f->cases);
    arrfree(f->nodes);
    free(f->failure);
}
