/* Lowers a function: its blocks, the edges between them, its safepoints and its entries. */
#include "aot/lower/lower.h"

#include "aot/list.h"
#include "aot/lower/branches.h"
#include "aot/lower/calls.h"
#include "aot/lower/context.h"
#include "aot/lower/integer.h"
#include "aot/lower/ordering.h"
#include "aot/lower/registers.h"
#include "aot/lower/steps.h"

#include <llvm-c/DebugInfo.h>
#include <string.h>

static const double STOP_ODDS = .02;

#define QUOTE(word) #word
#define TEXT(macro) QUOTE(macro)

struct lowering {
    machine m;
    value case_target;         /* the variable through which an END_SWITCH passes its target */
    LLVMBasicBlockRef *starts; /* for each block */
    struct loop {
        LLVMBasicBlockRef latch; /* where the back edges meet, for the safepoint */
        LLVMBasicBlockRef body;  /* of a loop with a vector form, whose start only sets `stop` */
        value stop;              /* the variable for the counter's value at which that form is to run */
    } *loops;                    /* for each block, but empty unless it is a header */
};

/* ---- Edges and safepoints ---- */

static LLVMBasicBlockRef destination(const struct lowering *l, int32_t to)
{
    return to <= l->m.block - l->m.graph->blocks ? l->loops[to].latch : l->starts[to];
}

static void go_to(struct lowering *l, int32_t to)
{
    registers_prepare_for(&l->m, &l->m.graph->blocks[to]);
    LLVMBuildBr(l->m.ir, destination(l, to));
}

/* What goes to the context whichever way a block ends. */
static registers stored_by_the_end(const machine *m, const struct block *b)
{
    if (block_exposes_registers(b)) return b->exposed & ~m->job->hot;
    registers stored = ALL_REGISTERS;
    FOR_EACH (to, b->successors) stored &= m->graph->blocks[*to].live & ~m->graph->blocks[*to].dirty;
    return stored;
}

/* Does what all of a block's edges need, before it branches. */
static void prepare_edges(machine *m)
{
    registers to_publish = 0;
    FOR_EACH (to, m->block->successors) to_publish |= m->graph->blocks[*to].cached;
    registers_flush(m, stored_by_the_end(m, m->block));
    registers_publish(m, to_publish);
}

/* Where to branch for one of them. */
static LLVMBasicBlockRef edge_to(struct lowering *l, int32_t to)
{
    machine *m = &l->m;
    if (!registers_need_moving(m, &m->graph->blocks[to])) return destination(l, to);
    struct register_state regs = m->regs;
    LLVMBasicBlockRef here = LLVMGetInsertBlock(m->ir), edge = new_block(m);
    LLVMPositionBuilderAtEnd(m->ir, edge);
    go_to(l, to);
    LLVMPositionBuilderAtEnd(m->ir, here);
    m->regs = regs;
    return edge;
}

static value block_pc(struct lowering *l, const struct block *b)
{
    return b->ending == END_CASES ? LLVMBuildLoad2(l->m.ir, l->m.mod->i64, l->case_target, "")
                                  : guest_address(&l->m, b->pc);
}

static void lower_latch(struct lowering *l, int32_t header)
{
    machine *m = &l->m;
    const struct block *b = &m->graph->blocks[header];
    const struct loop *loop = &l->loops[header];
    const struct vector_loop *vector = &m->analysis->vector_loops[header];
    LLVMPositionBuilderAtEnd(m->ir, loop->latch);
    registers_begin_block(m, b);
    LLVMBasicBlockRef rare = new_block(m), passed = loop->body ? new_block(m) : l->starts[header];
    branch_with_odds(m, m->job->host->safepoint_fails(m), rare, passed, RARE_ODDS);
    LLVMPositionBuilderAtEnd(m->ir, rare);
    side_exit(m, block_pc(l, b), b->live);
    if (!loop->body) return;
    LLVMPositionBuilderAtEnd(m->ir, passed);
    registers_begin_block(m, b);
    LLVMBasicBlockRef stopped = new_block(m);
    value stop = LLVMBuildLoad2(m->ir, m->mod->i64, loop->stop, "");
    branch_with_odds(m, truth(m, compare(m, EQUAL, x(m, vector->counter), stop)), stopped, loop->body,
                     STOP_ODDS);
    LLVMPositionBuilderAtEnd(m->ir, stopped);
    LLVMBuildStore(m->ir, vector_loop_run(m, vector), loop->stop);
    registers_prepare_for(m, b);
    LLVMBuildBr(m->ir, loop->body);
}

static void begin_loop(machine *m, const struct block *b, const struct loop *loop)
{
    registers_begin_block(m, b);
    LLVMBuildStore(m->ir, vector_loop_first_stop(m, &m->analysis->vector_loops[b - m->graph->blocks]),
                   loop->stop);
    LLVMBuildBr(m->ir, loop->body);
    LLVMMoveBasicBlockAfter(loop->body, LLVMGetInsertBlock(m->ir));
    LLVMPositionBuilderAtEnd(m->ir, loop->body);
}

static struct loop new_loop(machine *m, int32_t index)
{
    if (!m->graph->blocks[index].is_header) return (struct loop){ 0 };
    struct loop loop = { .latch = new_block(m) };
    if (!m->analysis->vector_loops[index].steps) return loop;
    if (m->job->host->saturation_is_a_flag) add_attribute(m->function, USES_FPU_ATTRIBUTE, NULL);
    loop.body = new_block(m);
    loop.stop = LLVMBuildAlloca(m->ir, m->mod->i64, "");
    return loop;
}

static value before_clearing_bit_0(value target)
{
    return LLVMIsAInstruction(target) ? LLVMGetOperand(target, 0) : target;
}

/* The switch is on the address itself, so it does not matter how the guest came by it. An odd one misses. */
static void lower_cases(struct lowering *l, const struct block *b)
{
    machine *m = &l->m;
    const struct block *blocks = m->graph->blocks;
    uint64_t first = blocks[b->successors[0]].pc;
    value target = block_pc(l, b),
          index = rotate_right(m, 64, sub(m, target, guest_address(m, first)), constant(m, 1));
    prepare_edges(m);
    LLVMBasicBlockRef *edges = NULL, other = new_block(m);
    unsigned *weights = NULL;
    arrput(weights, 1);
    FOR_EACH (to, b->successors) {
        arrput(edges, edge_to(l, *to));
        arrput(weights, blocks[*to].is_cold ? 1 : 1000);
    }
    value choice = LLVMBuildSwitch(m->ir, index, other, arrlen(edges));
    for (ptrdiff_t k = 0; k < arrlen(edges); k++)
        LLVMAddCase(choice, constant(m, (blocks[b->successors[k]].pc - first) / 2), edges[k]);
    set_weights(m, choice, weights, arrlenu(weights));
    arrfree(edges);
    arrfree(weights);
    LLVMPositionBuilderAtEnd(m->ir, other);
    lower_tail(m, COMPUTED, bit_and(m, target, constant(m, -2)));
}

static void lower_block(struct lowering *l, const struct block *b)
{
    machine *m = &l->m;
    m->block = b;
    registers_begin_block(m, b);
    const struct step *s = &m->graph->steps[b->first_step], *end = s + block_own_steps(b);
    keep_branch(m);
    lower_steps(m, s, end, stored_by_the_end(m, b));

    switch (b->ending) {
    case END_FALL: break;
    case END_SWITCH: LLVMBuildStore(m->ir, before_clearing_bit_0(m->target), l->case_target); break;
    case END_CALL: lower_call(m, b); break;
    case END_RUNTIME: lower_runtime_call(m, end); break;
    case END_TAIL: return lower_tail(m, b->target, m->target);
    case END_RETURN: return lower_return(m);
    case END_SIDE_EXIT: return side_exit(m, guest_address(m, b->target), ALL_REGISTERS);
    case END_CASES: return lower_cases(l, b);
    case END_BRANCH: {
        prepare_edges(m);
        LLVMBasicBlockRef next = edge_to(l, b->successors[0]), taken = edge_to(l, b->successors[1]);
        return branch_with_odds(m, m->condition, taken, next, b->taken_odds);
    }
    }
    go_to(l, b->successors[0]);
}

/* ---- Entering ---- */

static void add_osr_entry(machine *m, const struct block *b, uint32_t osr_index)
{
    arrput(m->mod->osr_entries, ((struct osr_entry){ b->pc, m->graph->entry, osr_index }));
}

/* Sign-extension elimination assumes what holds on each path through the function. That need not hold where
 * other code jumps in. */
static void check_words(machine *m, const struct block *b, LLVMBasicBlockRef *refused)
{
    if (!b->assumed_words) return;
    value is_wrong = constant(m, 0);
    FOR_EACH_REGISTER (r, b->assumed_words) is_wrong = bit_or(m, is_wrong, is_no_word(m, x(m, r)));
    LLVMBasicBlockRef passed = new_block(m);
    if (!*refused) *refused = new_block(m);
    branch_with_odds(m, truth(m, is_wrong), *refused, passed, RARE_ODDS);
    LLVMPositionBuilderAtEnd(m->ir, passed);
}

/* LLVM knows of one entry, so the second is a branch that costs no instruction: the last pass copies the code
 * before the mark, and has the copy jump. Goes on in the second, and gives the block of the first. */
static LLVMBasicBlockRef fork_osr_entry(machine *m)
{
    static const char code[] = OSR_MARK "${0:l}";
    LLVMTypeRef type = LLVMFunctionType(LLVMVoidTypeInContext(m->mod->llvm), NULL, 0, false);
    value mark =
        LLVMGetInlineAsm(type, code, strlen(code), "!i", 2, true, false, LLVMInlineAsmDialectATT, false);
    LLVMBasicBlockRef first = new_block(m), second = new_block(m);
    m->mod->osr_mark_count++;
    LLVMBuildCallBr(m->ir, type, mark, first, &second, 1, NULL, 0, NULL, 0, "");
    LLVMPositionBuilderAtEnd(m->ir, second);
    return first;
}

/* On-stack replacement: the dispatcher calls the second entry with the number of a loop in the context. */
static void lower_osr_entries(struct lowering *l)
{
    machine *m = &l->m;
    const struct block *blocks = m->graph->blocks;
    value choice = NULL;
    LLVMBasicBlockRef other = NULL, refused = NULL;
    struct register_state regs = m->regs;
    uint32_t count = 0;
    for (int32_t k = 0; k < arrlen(blocks) && count < MAX_OSR_INDEX; k++) {
        const struct block *b = &blocks[k];
        if (!b->is_osr_entry) continue;
        if (!choice) {
            other = fork_osr_entry(m);
            value osr_index = context_load(m, m->mod->i32, CONTEXT_FIELD(m, osr_index));
            choice = LLVMBuildSwitch(m->ir, osr_index, other, 0);
        }
        LLVMBasicBlockRef edge = new_block(m);
        LLVMAddCase(choice, LLVMConstInt(m->mod->i32, ++count, false), edge);
        LLVMPositionBuilderAtEnd(m->ir, edge);
        if (b->ending == END_CASES) {
            LLVMBuildStore(m->ir, context_load(m, m->mod->i64, CONTEXT_FIELD(m, cpu.pc)), l->case_target);
            FOR_EACH (to, b->successors) add_osr_entry(m, &blocks[*to], count);
        } else {
            add_osr_entry(m, b, count);
        }
        check_words(m, b, &refused);
        registers_prepare_for(m, b);
        LLVMBuildBr(m->ir, l->starts[k]);
        m->regs = regs;
    }
    if (refused) {
        LLVMPositionBuilderAtEnd(m->ir, refused);
        deoptimize(m, ALL_REGISTERS);
        m->regs = regs;
    }
    if (other) LLVMPositionBuilderAtEnd(m->ir, other);
}

/* The last pass puts a safepoint before this. */
static void lower_entry(struct lowering *l, registers ignored)
{
    machine *m = &l->m;
    receive_registers(m, NULL, NULL);
    m->entry_ra = x(m, X_RA);
    lower_osr_entries(l);
    FOR_EACH_REGISTER (r, ignored & m->job->hot) /* the caller may have left anything there */
        register_set(m, r, VIEW_RAW, LLVMConstNull(register_type(m->mod, r)));
    if (m->graph->blocks[0].ending == END_CASES)
        LLVMBuildStore(m->ir, guest_address(m, m->graph->entry), l->case_target);
    registers_prepare_for(m, &m->graph->blocks[0]);
    LLVMBuildBr(m->ir, l->starts[0]);
}

static void define_function(machine *m)
{
    struct module *mod = m->mod;
    m->function = module_function(mod, m->graph->entry);
    add_attribute(m->function, "warn-stack-size", TEXT(NATIVE_MAX_FRAME)); /* which fails the translation */
    if (m->job->host->reserves_frame_pointer) add_attribute(m->function, "frame-pointer", "reserved");
    /* A small function's speed varies by 15% with its place in a cache line. */
    LLVMSetAlignment(m->function, 64);
    add_attribute(m->function, "no-realign-stack", NULL);
    add_attribute(m->function, "noredzone", NULL);
    add_attribute(m->function, "aarch64-jump-table-hardening", NULL); /* which keeps the jump in one piece */
    if (m->analysis->uses_fpu) add_attribute(m->function, USES_FPU_ATTRIBUTE, NULL);
    LLVMMetadataRef type =
        LLVMDIBuilderCreateSubroutineType(mod->debug, mod->debug_file, NULL, 0, LLVMDIFlagZero);
    m->scope = LLVMDIBuilderCreateFunction(mod->debug, mod->debug_file, "", 0, "", 0, mod->debug_file, 0,
                                           type, false, true, 0, LLVMDIFlagZero, true);
    LLVMSetSubprogram(m->function, m->scope);

    m->locals->prologue = new_block(m);
    LLVMPositionBuilderAtEnd(m->ir, m->locals->prologue);
    m->context = m->job->host->context(mod);
    if (m->analysis->writes_flags) m->flag_bound = LLVMBuildAlloca(m->ir, mod->i64, "");
    FOR_EACH (b, m->graph->blocks)
        FOR_EACH_REGISTER (r, b->words)
            if (!m->locals->word_variables[r])
                m->locals->word_variables[r] = LLVMBuildAlloca(m->ir, mod->i32, "");
    if (m->analysis->touches_floats) add_attribute(m->function, "strictfp", NULL);
}

void lower_function(struct module *mod, const struct analysis *analysis, registers ignored)
{
    const struct graph graph = analysis->graph;
    struct locals locals = { 0 };
    struct lowering l = { .m = { .mod = mod,
                                 .ir = mod->builder,
                                 .job = mod->job,
                                 .analysis = analysis,
                                 .graph = &graph,
                                 .locals = &locals } };
    machine *m = &l.m;
    arrsetlen(locals.merged_values, arrlen(analysis->merges.groups));
    define_function(m);
    l.case_target = LLVMBuildAlloca(m->ir, mod->i64, "");
    LLVMBasicBlockRef entry = new_block(m);
    for (int32_t k = 0; k < arrlen(graph.blocks); k++) {
        arrput(l.starts, new_block(m));
        arrput(l.loops, new_loop(m, k));
    }
    LLVMBuildBr(m->ir, entry);
    LLVMPositionBuilderAtEnd(m->ir, entry);
    lower_entry(&l, ignored);
    for (int32_t k = 0; k < arrlen(graph.blocks); k++) {
        LLVMMoveBasicBlockAfter(l.starts[k], LLVMGetLastBasicBlock(m->function));
        LLVMPositionBuilderAtEnd(m->ir, l.starts[k]);
        if (l.loops[k].body) begin_loop(m, &graph.blocks[k], &l.loops[k]);
        lower_block(&l, &graph.blocks[k]);
    }
    for (int32_t k = 0; k < arrlen(graph.blocks); k++)
        if (l.loops[k].latch) lower_latch(&l, k);
    arrfree(locals.merged_values);
    arrfree(l.starts);
    arrfree(l.loops);
}
