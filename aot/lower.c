/* Lowers a function: its blocks, the edges between them, its calls and its polls.
 *
 * A guest call is a host call. The callee returns only if ra is what it was called with; otherwise it leaves
 * for the dispatcher, as it does for anything else that it cannot do. So a frame holds no guest state across
 * a call, and can be dropped at any time. */
#include "lower.h"

#include "list.h"
#include "machine.h"

#include "isa/meaning.h"

#include <llvm-c/DebugInfo.h>
#include <stdlib.h>

enum { MAX_LOOP_ENTRIES = 0xffff };

#define QUOTE(word) #word
#define TEXT(macro) QUOTE(macro)

struct lowering {
    machine m;
    value entry_ra;
    value case_target;          /* the variable through which an END_SWITCH passes its target */
    LLVMBasicBlockRef *starts;  /* for each block */
    LLVMBasicBlockRef *latches; /* for each header, where its back edges meet to poll */
};

/* ---- Instructions ---- */

static void lower_meaning(machine *m, struct insn i)
{
#define AS_CASE(name, mask, match, format, meaning, bits)                                                    \
    case OP_##name: return op_##meaning(m, i, bits);
    switch (i.op) {
        RV_INSNS(AS_CASE)
    }
}

static void lower_step(machine *m, const struct step *s)
{
    struct held *h = &m->held;
    struct insn i = s->insn;
    m->step = s;
    if (i.op >= OP_COUNT) return lower_model(m, i);
    if (lower_wide(m, s)) return;
    /* The two halves of an address change together when code moves, so they become one symbol. */
    bool completes =
        (i.op == OP_addi || format_operands(i.format) & (READS_MEMORY | WRITES_MEMORY) || i.op == OP_jalr) &&
        i.format != FORMAT_AMO && i.format != FORMAT_LR && i.rs1 != i.rs2 && !m->arm &&
        h->addressed & one_register(i.rs1);
    if (completes) {
        m->base = guest_address(m, h->addresses[i.rs1] + i.imm);
        i.imm = 0;
    }
    lower_meaning(m, i);
    m->base = NULL;
    if (i.op == OP_auipc && i.rd) {
        h->addressed |= one_register(i.rd);
        h->addresses[i.rd] = s->pc + i.imm * INT64_C(4096);
    }
}

/* Lowers from a guard to its join, which it returns. */
static const struct step *lower_guarded(machine *m, const struct step *s)
{
    value arms[2][FIRST_F] = { 0 };
    lower_step(m, s);
    for (s++; s->role != ROLE_JOIN; s++) {
        m->arm = arms[s->role == ROLE_IF_TAKEN];
        lower_step(m, s);
    }
    m->arm = NULL;
    for (unsigned r = 1; r < FIRST_F; r++) {
        if (!arms[0][r] && !arms[1][r]) continue;
        value if_taken = arms[1][r] ?: x(m, r), if_not = arms[0][r] ?: x(m, r);
        set_x(m, r, LLVMBuildSelect(m->ir, m->condition, if_taken, if_not, ""));
    }
    return s;
}

/* ---- Handing over ---- */

/* Calls with the convention of translated code. Registers that are not `live` pass as `nothing`. */
static value hand_over(machine *m, value callee, registers live, value (*nothing)(LLVMTypeRef))
{
    const struct host *host = m->job->host;
    value arguments[sizeof host->hot];
    for (unsigned k = 0; k < host->hot_count; k++) {
        unsigned r = host->hot[k];
        arguments[k] = live & one_register(r) ? register_view(m, r, VIEW_RAW)
                                              : nothing(r < FIRST_F ? m->mod->i64 : m->mod->f64);
    }
    registers_flush(m, live & ~m->job->hot);
    value call = LLVMBuildCall2(m->ir, m->mod->function_type, callee, arguments, host->hot_count, "");
    LLVMSetInstructionCallConv(call, host->convention);
    add_attribute(call, "nounwind", NULL);
    add_attribute(call, "no_callee_saved_registers", NULL);
    /* LLVM wants one on a call between functions that have them. */
    if (LLVMIsAFunction(callee))
        LLVMInstructionSetDebugLoc(call,
                                   LLVMDIBuilderCreateDebugLocation(m->mod->llvm, 0, 0, m->scope, NULL));
    return call;
}

static void tail_call(machine *m, value callee, registers live)
{
    value call = hand_over(m, callee, live, LLVMConstNull); /* a signal handler may see them */
    LLVMSetTailCallKind(call, LLVMTailCallKindMustTail);
    LLVMBuildRet(m->ir, call);
}

static void set_pc(machine *m, value pc) { LLVMBuildStore(m->ir, pc, CONTEXT_FIELD(m, cpu.pc)); }

static void leave(machine *m, value pc, registers live)
{
    registers_flush(m, live & ~m->job->hot);
    set_pc(m, pc);
    tail_call(m, helper_address(m, HELPER_LEAVE), live);
}

static void leave_if(machine *m, value condition, value pc, registers live)
{
    struct held held = m->held;
    struct detour detour = detour_if(m, condition);
    leave(m, pc, live);
    detour_close(m, detour, NULL, NULL);
    m->held = held;
}

/* Takes the hot registers from the function's arguments, or from a call's `results` and `ra`. */
static void receive(machine *m, value results, value ra)
{
    const struct host *host = m->job->host;
    registers_begin_block(m, &(struct block){ 0 });
    flags_forget(m);
    for (unsigned k = 0, index = 0; k < host->hot_count; k++) {
        value v = !results               ? LLVMGetParam(m->function, k)
                  : host->hot[k] == X_RA ? ra
                                         : LLVMBuildExtractValue(m->ir, results, index++, "");
        register_set(m, host->hot[k], VIEW_RAW, v);
    }
}

void replay_if(machine *m, value condition)
{
    struct held held = m->held;
    struct detour detour = detour_if(m, condition);
    registers live = graph_live_before(m->graph, m->block, m->step - m->graph->steps);
    registers_flush(m, live & ~m->job->hot);
    /* The step may be an entry, where the dispatcher would come straight back; so take it first. */
    set_pc(m, pc_plus(m, 0));
    value results = hand_over(m, helper_address(m, HELPER_STEP), live, LLVMConstNull);
    receive(m, results, context_load(m, m->mod->i64, CONTEXT_FIELD(m, cpu.x[X_RA])));
    tail_call(m, helper_address(m, HELPER_LEAVE), ALL_REGISTERS);
    detour_close(m, detour, NULL, NULL);
    m->held = held;
}

/* What to call for a guest address: its function, or the helper that looks for one. */
static value callee_for(machine *m, uint64_t target, value computed)
{
    if (target != COMPUTED && function_at(m->job->functions, target)) return module_function(m->mod, target);
    value pc = target == COMPUTED ? computed : guest_address(m, target);
    value find = module_pure_function(m->mod, SLOT_NAME, LLVMTypeOf(m->context), 1);
    value slot = LLVMBuildCall2(m->ir, LLVMGlobalGetValueType(find), find, &pc, 1, "");
    value tag = context_load(m, m->mod->i64, slot);
    value native = context_load(
        m, m->mod->pointer, build_offset(m->mod, slot, constant(m, offsetof(struct target_slot, native))));
    struct detour miss = detour_if(m, truth(m, compare(m, NOT_EQUAL, tag, bit_or(m, pc, constant(m, 1)))));
    set_pc(m, pc);
    return detour_close(m, miss, helper_address(m, HELPER_ENTER), native);
}

static value ra_has_changed(struct lowering *l)
{
    return truth(&l->m, compare(&l->m, NOT_EQUAL, x(&l->m, X_RA), l->entry_ra));
}

static void lower_tail(struct lowering *l, uint64_t target, value computed)
{
    machine *m = &l->m;
    registers_flush(m, ~m->job->hot);
    leave_if(m, ra_has_changed(l), target == COMPUTED ? computed : guest_address(m, target), ALL_REGISTERS);
    tail_call(m, callee_for(m, target, computed), ALL_REGISTERS);
}

static void lower_return(struct lowering *l)
{
    machine *m = &l->m;
    registers_flush(m, ~m->job->hot);
    leave_if(m, ra_has_changed(l), x(m, X_RA), ALL_REGISTERS); /* the dispatcher clears bit 0 */
    value results = LLVMGetPoison(m->mod->result_type);        /* until each is filled in */
    for (unsigned k = 0, index = 0; k < m->job->host->hot_count; k++) {
        unsigned r = m->job->host->hot[k];
        if (r != X_RA)
            results = LLVMBuildInsertValue(m->ir, results, register_view(m, r, VIEW_RAW), index++, "");
    }
    LLVMBuildRet(m->ir, results);
}

static void lower_call(machine *m, const struct block *b)
{
    registers_flush(m, b->handed_over & ~m->job->hot);
    value results = hand_over(m, callee_for(m, b->target, m->target), b->handed_over, LLVMGetUndef);
    receive(m, results, guest_address(m, m->graph->blocks[b->successors[0]].pc));
}

static void lower_service(machine *m, const struct step *s)
{
    bool is_ecall = s->insn.op == OP_ecall;
    registers_flush(m, ~m->job->hot);
    set_pc(m, guest_address(m, s->pc + (is_ecall ? s->insn.length : 0)));
    value results =
        hand_over(m, helper_address(m, is_ecall ? HELPER_ECALL : HELPER_STEP), ALL_REGISTERS, NULL);
    receive(m, results, context_load(m, m->mod->i64, CONTEXT_FIELD(m, cpu.x[X_RA])));
}

/* ---- Edges and polls ---- */

static value poll_fails(machine *m, value limit)
{
    value sp = build_read_register(m->mod, m->job->host->stack_pointer),
          bound = context_load(m, m->mod->i64, limit);
    LLVMSetVolatile(bound, true);
    return truth(m, compare(m, BELOW, sp, bound));
}

static LLVMBasicBlockRef destination(const struct lowering *l, int32_t to)
{
    return to <= l->m.block - l->m.graph->blocks ? l->latches[to] : l->starts[to];
}

static void go_to(struct lowering *l, int32_t to)
{
    registers_prepare_for(&l->m, &l->m.graph->blocks[to]);
    LLVMBuildBr(l->m.ir, destination(l, to));
}

/* What goes to the context whichever way a block ends. */
static registers stored_by_the_end(const machine *m, const struct block *b)
{
    if (block_hands_over(b)) return b->handed_over & ~m->job->hot;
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
    struct held held = m->held;
    LLVMBasicBlockRef here = LLVMGetInsertBlock(m->ir), edge = new_block(m);
    LLVMPositionBuilderAtEnd(m->ir, edge);
    go_to(l, to);
    LLVMPositionBuilderAtEnd(m->ir, here);
    m->held = held;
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
    LLVMPositionBuilderAtEnd(m->ir, l->latches[header]);
    registers_begin_block(m, b);
    LLVMBasicBlockRef rare = new_block(m);
    branch_with_odds(m, poll_fails(m, CONTEXT_FIELD(m, limit)), rare, l->starts[header], RARE_ODDS);
    LLVMPositionBuilderAtEnd(m->ir, rare);
    leave(m, block_pc(l, b), b->live);
}

/* The switch is on the address itself, so it does not matter how the guest came by it. */
static void lower_cases(struct lowering *l, const struct block *b)
{
    machine *m = &l->m;
    const struct block *blocks = m->graph->blocks;
    uint64_t first = blocks[b->successors[0]].pc;
    value target = block_pc(l, b),
          index = shift_right(m, 64, false, sub(m, target, guest_address(m, first)), constant(m, 1));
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
    lower_tail(l, COMPUTED, target);
}

static void lower_block(struct lowering *l, const struct block *b)
{
    machine *m = &l->m;
    m->block = b;
    registers_begin_block(m, b);
    const struct step *s = &m->graph->steps[b->first_step],
                      *end = s + b->step_count - (b->ending == END_SERVICE);
    registers to_store = stored_by_the_end(m, b);
    const struct step *last_writes[REGISTER_COUNT];
    for (const struct step *k = s; k < end; k++)
        FOR_EACH_REGISTER (r, insn_writes(k->insn)) last_writes[r] = k;
    for (; s < end; s++) {
        if (s->role == ROLE_GUARD) {
            s = lower_guarded(m, s);
            continue;
        }
        lower_step(m, s);
        /* The sooner it is stored, the sooner its host register is free. */
        FOR_EACH_REGISTER (r, insn_writes(s->insn) & to_store)
            if (last_writes[r] == s) registers_flush(m, one_register(r));
    }

    switch (b->ending) {
    case END_FALL: break;
    case END_SWITCH: LLVMBuildStore(m->ir, m->target, l->case_target); break;
    case END_CALL: lower_call(m, b); break;
    case END_SERVICE: lower_service(m, end); break;
    case END_TAIL: return lower_tail(l, b->target, m->target);
    case END_RETURN: return lower_return(l);
    case END_LEAVE: return leave(m, guest_address(m, b->target), ALL_REGISTERS);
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

static void add_loop_entry(machine *m, const struct block *b, uint32_t resume)
{
    arrput(m->mod->bindings.loop_entries, ((struct loop_entry){ b->pc, m->graph->entry, resume }));
}

/* The dispatcher enters at a loop by making the entry poll fail, with the loop's number in the context. */
static void lower_loop_entries(struct lowering *l)
{
    machine *m = &l->m;
    const struct block *blocks = m->graph->blocks;
    value choice = NULL;
    LLVMBasicBlockRef other = NULL;
    struct held held = m->held;
    uint32_t count = 0;
    for (int32_t k = 0; k < arrlen(blocks) && count < MAX_LOOP_ENTRIES; k++) {
        const struct block *b = &blocks[k];
        if (!(b->is_header || b->returned_to) || b->inlined || (k == 0 && b->ending != END_CASES)) continue;
        if (!choice) {
            value resume = context_load(m, m->mod->i32, CONTEXT_FIELD(m, resume)),
                  zero = LLVMConstNull(m->mod->i8);
            other = new_block(m);
            LLVMBasicBlockRef resuming = new_block(m);
            LLVMBuildCondBr(m->ir, LLVMBuildIsNull(m->ir, resume, ""), other, resuming);
            LLVMPositionBuilderAtEnd(m->ir, resuming);
            LLVMBuildStore(m->ir, LLVMConstNull(m->mod->i32), CONTEXT_FIELD(m, resume));
            LLVMBuildStore(m->ir, zero, CONTEXT_FIELD(m, limit.bytes[LIMIT_OWN_BYTE]));
            LLVMBuildStore(m->ir, zero, CONTEXT_FIELD(m, fp_limit.bytes[LIMIT_OWN_BYTE]));
            choice = LLVMBuildSwitch(m->ir, resume, other, 0);
        }
        LLVMBasicBlockRef edge = new_block(m);
        LLVMAddCase(choice, LLVMConstInt(m->mod->i32, ++count, false), edge);
        LLVMPositionBuilderAtEnd(m->ir, edge);
        if (b->ending == END_CASES) {
            LLVMBuildStore(m->ir, context_load(m, m->mod->i64, CONTEXT_FIELD(m, cpu.pc)), l->case_target);
            FOR_EACH (to, b->successors) add_loop_entry(m, &blocks[*to], count);
        } else {
            add_loop_entry(m, b, count);
        }
        registers_prepare_for(m, b);
        LLVMBuildBr(m->ir, l->starts[k]);
        m->held = held;
    }
    if (other) LLVMPositionBuilderAtEnd(m->ir, other);
}

static bool names_flags(struct insn i)
{
    return (i.format == FORMAT_CSR || i.format == FORMAT_CSR_IMM) &&
           (i.imm == CSR_FFLAGS || i.imm == CSR_FCSR) && !insn_needs_service(i);
}

/* A function polls on entry unless it is sure to return soon, on no more stack than its own frame. */
static void lower_entry(struct lowering *l, registers ignored)
{
    machine *m = &l->m;
    bool polls = false, uses_fpu = false;
    FOR_EACH (s, m->graph->steps)
        uses_fpu |= format_operands(s->insn.format) & RAISES || names_flags(s->insn);
    FOR_EACH (b, m->graph->blocks)
        polls |= b->is_header || b->ending == END_CALL || b->ending == END_TAIL || b->ending == END_CASES;
    receive(m, NULL, NULL);
    l->entry_ra = x(m, X_RA);
    if (polls || uses_fpu) {
        struct held held = m->held;
        struct detour detour =
            detour_if(m, poll_fails(m, uses_fpu ? CONTEXT_FIELD(m, fp_limit) : CONTEXT_FIELD(m, limit)));
        lower_loop_entries(l);
        set_pc(m, guest_address(m, m->graph->entry));
        tail_call(m, helper_address(m, HELPER_ENTER), ~ignored);
        detour_close(m, detour, NULL, NULL);
        m->held = held;
    }
    FOR_EACH_REGISTER (r, ignored & m->job->hot) /* the caller may have left anything there */
        register_set(m, r, VIEW_RAW, LLVMConstNull(r < FIRST_F ? m->mod->i64 : m->mod->f64));
    registers_prepare_for(m, &m->graph->blocks[0]);
    LLVMBuildBr(m->ir, l->starts[0]);
}

static void survey_steps(machine *m)
{
    bool touches_floats = false;
    FOR_EACH (s, m->graph->steps) {
        registers floats = insn_reads(s->insn) & ~X_REGISTERS;
        bool is_single = floats && (encodings[s->insn.op].bits == 32) !=
                                       (s->insn.op == OP_fcvt_s_d || s->insn.op == OP_fcvt_d_s);
        if (s->insn.format != FORMAT_F_STORE)
            *(is_single ? &m->read_as_single : &m->read_as_double) |= floats;
        if (names_flags(s->insn) && csr_writes(s->insn) && !m->flag_bound)
            m->flag_bound = LLVMBuildAlloca(m->ir, m->mod->i64, "");
        touches_floats |= floats || insn_writes(s->insn) & ~X_REGISTERS;
    }
    if (touches_floats) add_attribute(m->function, "strictfp", NULL);
}

static void define_function(machine *m)
{
    struct module *mod = m->mod;
    m->function = module_function(mod, m->graph->entry);
    add_attribute(m->function, "warn-stack-size", TEXT(NATIVE_MAX_FRAME)); /* which fails the translation */
    if (m->job->host->target == TARGET_X86_64) add_attribute(m->function, "frame-pointer", "reserved");
    LLVMMetadataRef type =
        LLVMDIBuilderCreateSubroutineType(mod->debug, mod->debug_file, NULL, 0, LLVMDIFlagZero);
    m->scope = LLVMDIBuilderCreateFunction(mod->debug, mod->debug_file, "", 0, "", 0, mod->debug_file, 0,
                                           type, false, true, 0, LLVMDIFlagZero, true);
    LLVMSetSubprogram(m->function, m->scope);

    m->prologue = new_block(m);
    LLVMPositionBuilderAtEnd(m->ir, m->prologue);
    if (m->job->host->target == TARGET_X86_64) {
        m->context =
            LLVMGetNamedGlobal(mod->ir, CONTEXT_NAME)
                ?: LLVMAddGlobalInAddressSpace(mod->ir, LLVMArrayType2(mod->i64, sizeof(struct context) / 8),
                                               CONTEXT_NAME, m->job->host->context_space);
    } else {
        value function = module_pure_function(mod, CONTEXT_NAME, mod->pointer, 0);
        m->context = LLVMBuildCall2(m->ir, LLVMGlobalGetValueType(function), function, NULL, 0, "");
    }
}

void lower_function(struct module *mod, const struct function *f)
{
    struct graph graph = graph_build(f, mod->job->functions);
    graph_find_loops(&graph);
    graph_plan_registers(&graph, mod->job->hot, mod->job->options->precise);

    struct lowering l = { .m = { .mod = mod, .ir = mod->builder, .job = mod->job, .graph = &graph } };
    machine *m = &l.m;
    if (!m->job->options->precise) m->wide = widening_find(&graph);
    arrsetlen(m->wide_values, arrlen(m->wide.groups));
    define_function(m);
    survey_steps(m);
    l.case_target = LLVMBuildAlloca(m->ir, mod->i64, "");
    LLVMBasicBlockRef entry = new_block(m);
    LLVMBuildBr(m->ir, entry);
    FOR_EACH (b, graph.blocks) {
        arrput(l.starts, new_block(m));
        arrput(l.latches, b->is_header ? new_block(m) : NULL);
    }
    LLVMPositionBuilderAtEnd(m->ir, entry);
    lower_entry(&l, f->ignores);
    for (int32_t k = 0; k < arrlen(graph.blocks); k++) {
        LLVMMoveBasicBlockAfter(l.starts[k], LLVMGetLastBasicBlock(m->function));
        LLVMPositionBuilderAtEnd(m->ir, l.starts[k]);
        lower_block(&l, &graph.blocks[k]);
    }
    for (int32_t k = 0; k < arrlen(graph.blocks); k++)
        if (l.latches[k]) lower_latch(&l, k);
    arrfree(m->wide_values);
    widening_free(&m->wide);
    arrfree(l.starts);
    arrfree(l.latches);
    graph_free(&graph);
}
