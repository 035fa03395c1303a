/* Groups a function's instructions into blocks. */
#include "aot/analyze/graph.h"

#include "aot/list.h"

#include <stdlib.h>

/* RV64GC has no conditional move, so compilers branch where they would use the host's. */
enum { MAX_GUARDED_INSNS = 5, MAX_GUARDED_RESULTS = 2 };

struct builder {
    const struct function *f;
    struct graph g;
    int32_t *entries; /* for each node, how many edges enter it */
    int32_t *block_of;
    ptrdiff_t block_start; /* the first step of the one being made */
};

static void count_entries(struct builder *b)
{
    int32_t *stack = NULL;
    for (arrput(stack, 0); arrlen(stack);) {
        int32_t index = arrpop(stack);
        if (index == NO_NODE || b->entries[index]++) continue;
        const struct node *n = &b->f->nodes[index];
        arrput(stack, n->next);
        arrput(stack, n->taken);
        if (n->ending == END_CASES)
            FOR_EACH (c, b->f->cases[n->target]) arrput(stack, *c);
    }
    arrfree(stack);
}

/* A write to gp or tp goes to the context at once, so it cannot be speculative. */
static bool can_speculate(struct insn i)
{
    return (insn_has(i, ALU) || i.op == OP_lui) && !insn_has(i, SLOW) && !(insn_writes(i) & ALWAYS_STORED);
}

struct arm {
    int32_t end; /* the first node that is not part of it */
    int count;
    int32_t nodes[MAX_GUARDED_INSNS];
    registers writes;
};

static struct arm measure_arm(const struct builder *b, int32_t index)
{
    struct arm arm = { .end = index };
    for (const struct node *n; n = &b->f->nodes[arm.end], b->entries[arm.end] == 1 && n->ending == END_FALL;
         arm.end = n->next) {
        if (insn_has(n->insn, JUMPS) && !n->insn.rd) continue;
        if (!can_speculate(n->insn) || arm.count == MAX_GUARDED_INSNS) break;
        arm.nodes[arm.count++] = arm.end;
        arm.writes |= insn_writes(n->insn);
    }
    return arm;
}

/* Compilers make a comparison quiet by saving the flags before it and restoring them after. */
static bool restores_flags(const struct step *steps, ptrdiff_t count, struct insn i)
{
    if (count < 2 || i.op != OP_csrrw || i.imm != CSR_FFLAGS || i.rd || !i.rs1) return false;
    struct insn save = steps[count - 2].insn, compare = steps[count - 1].insn;
    return save.op == OP_csrrs && save.imm == CSR_FFLAGS && !save.rs1 && save.rd == i.rs1 &&
           compare.format == FORMAT_F_COMPARE && compare.rd != i.rs1;
}

static void add_step(struct builder *b, int32_t node, enum role role)
{
    const struct node *n = &b->f->nodes[node];
    if (role == ROLE_PLAIN &&
        restores_flags(b->g.steps + b->block_start, arrlen(b->g.steps) - b->block_start, n->insn))
        arrlast(b->g.steps).raises_nothing = true;
    else if (!node_is_empty(n))
        arrput(b->g.steps, ((struct step){ .pc = n->pc,
                                           .insn = n->insn,
                                           .model = n->model,
                                           .reads = node_reads(n),
                                           .writes = node_writes(n),
                                           .role = role }));
}

/* Adds the branch at `index` and its arms as straight code if they are short, and gives the node after them.
 */
static int32_t add_guarded(struct builder *b, int32_t index)
{
    const struct node *n = &b->f->nodes[index];
    struct arm arms[2] = { measure_arm(b, n->next), measure_arm(b, n->taken) };
    if (n->model.part || arms[0].end != arms[1].end || arms[0].count + arms[1].count > MAX_GUARDED_INSNS ||
        __builtin_popcount((arms[0].writes | arms[1].writes) & X_REGISTERS) > MAX_GUARDED_RESULTS)
        return NO_NODE;
    add_step(b, index, ROLE_GUARD);
    for (int side = 0; side < 2; side++)
        for (int k = 0; k < arms[side].count; k++) add_step(b, arms[side].nodes[k], ROLE_IF_NOT_TAKEN + side);
    arrput(
        b->g.steps,
        ((struct step){ .pc = n->pc, .role = ROLE_JOIN, .in_both_arms = arms[0].writes & arms[1].writes }));
    b->entries[arms[0].end]--;
    return arms[0].end;
}

/* Its successors are nodes until the blocks have their order. */
static struct block make_block(struct builder *b, int32_t index)
{
    const struct node *n = &b->f->nodes[index];
    struct block block = {
        .pc = n->pc, .inlined = n->inlined, .returned_to = n->returned_to, .first_step = arrlen(b->g.steps)
    };
    b->block_start = block.first_step;
    for (;; n = &b->f->nodes[index]) {
        int32_t joined = n->ending == END_BRANCH ? add_guarded(b, index) : NO_NODE;
        if (joined == NO_NODE) add_step(b, index, ROLE_PLAIN);
        block.ending = joined == NO_NODE ? n->ending : END_FALL;
        index = joined == NO_NODE ? n->next : joined;
        if (block.ending != END_FALL || b->entries[index] > 1 || b->block_of[index] ||
            node_is_empty(&b->f->nodes[index]))
            break;
    }
    block.target = block.ending == END_SIDE_EXIT ? n->pc : n->target;
    block.step_count = arrlen(b->g.steps) - block.first_step;
    if (index != NO_NODE) arrput(block.successors, index);
    if (block.ending == END_BRANCH) arrput(block.successors, n->taken);
    if (block.ending == END_CASES)
        FOR_EACH (c, b->f->cases[n->target]) arrput(block.successors, *c);
    return block;
}

/* Searches the last successor first, so that reverse postorder follows the guest's own. */
static struct block *blocks_in_postorder(struct builder *b)
{
    struct visit {
        struct block block;
        int32_t node;
        ptrdiff_t left;
    } *stack = NULL;
    struct block *done = NULL;
    for (int32_t node = 0; node != NO_NODE || arrlen(stack);) {
        if (node != NO_NODE && !b->block_of[node]) {
            b->block_of[node] = -1;
            struct block block = make_block(b, node);
            arrput(stack, ((struct visit){ block, node, arrlen(block.successors) }));
        }
        struct visit *top = &arrlast(stack);
        node = top->left ? top->block.successors[--top->left] : NO_NODE;
        if (node != NO_NODE) continue;
        arrput(done, top->block);
        b->block_of[top->node] = arrlen(done);
        (void)arrpop(stack);
    }
    arrfree(stack);
    return done;
}

struct graph graph_build(const struct function *f, struct function *callees)
{
    struct builder b = { .f = f,
                         .g.entry = f->entry,
                         .entries = calloc(arrlenu(f->nodes), sizeof(int32_t)),
                         .block_of = calloc(arrlenu(f->nodes), sizeof(int32_t)) };
    count_entries(&b);
    struct block *postorder = blocks_in_postorder(&b);
    int32_t count = arrlen(postorder);
    while (arrlen(postorder)) arrput(b.g.blocks, arrpop(postorder));
    for (int32_t k = 0; k < count; k++) {
        FOR_EACH (to, b.g.blocks[k].successors) {
            *to = count - b.block_of[*to];
            arrput(b.g.blocks[*to].predecessors, k);
        }
    }
    FOR_EACH (block, b.g.blocks) {
        const struct function *callee =
            block->ending == END_CALL ? function_at(callees, block->target) : NULL;
        if (block_exposes_registers(block) || block->ending == END_CASES)
            block->exposed = ALL_REGISTERS & ~(callee ? callee->ignores : 0);
    }
    arrfree(postorder);
    free(b.entries);
    free(b.block_of);
    return b.g;
}

void graph_free(struct graph *g)
{
    FOR_EACH (b, g->blocks) {
        arrfree(b->successors);
        arrfree(b->predecessors);
    }
    arrfree(g->blocks);
    arrfree(g->steps);
}
