/* A guest call is a host call. The callee returns only if ra is what it was called with; otherwise it takes a
 * side exit to the dispatcher, as it does for anything else that it cannot do. So a frame holds no guest
 * state across a call, and can be dropped at any time. */
#include "aot/lower/calls.h"

#include "aot/lower/branches.h"
#include "aot/lower/context.h"
#include "aot/lower/float.h"
#include "aot/lower/registers.h"

#include <llvm-c/DebugInfo.h>

/* Calls with the convention of translated code. Registers that are not `live` pass as `nothing`. */
static value call_translated(machine *m, value callee, registers live, value (*nothing)(LLVMTypeRef))
{
    const struct host *host = m->job->host;
    value arguments[sizeof host->hot];
    for (unsigned k = 0; k < host->hot_count; k++) {
        unsigned r = host->hot[k];
        arguments[k] =
            live & one_register(r) ? register_view(m, r, VIEW_RAW) : nothing(register_type(m->mod, r));
    }
    registers_flush(m, live & ~m->job->hot);
    value call = LLVMBuildCall2(m->ir, m->mod->function_type, callee, arguments, host->hot_count, "");
    LLVMSetInstructionCallConv(call, host->convention);
    add_attribute(call, "nounwind", NULL);
    add_attribute(call, "no_callee_saved_registers", NULL);
    /* LLVM wants one on a call between functions that have them. */
    LLVMInstructionSetDebugLoc(call, LLVMDIBuilderCreateDebugLocation(m->mod->llvm, 0, 0, m->scope, NULL));
    return call;
}

static void tail_call(machine *m, value callee, registers live)
{
    value call = call_translated(m, callee, live, LLVMConstNull); /* a signal handler may see them */
    LLVMSetTailCallKind(call, LLVMTailCallKindMustTail);
    LLVMBuildRet(m->ir, call);
}

static void set_pc(machine *m, value pc) { LLVMBuildStore(m->ir, pc, CONTEXT_FIELD(m, cpu.pc)); }

void side_exit(machine *m, value pc, registers live)
{
    registers_flush(m, live & ~m->job->hot);
    set_pc(m, pc);
    tail_call(m, helper_function(m, HELPER_SIDE_EXIT), live);
}

static void side_exit_if(machine *m, value condition, value pc, registers live)
{
    struct register_state regs = m->regs;
    struct diamond slow_path = slow_path_if(m, condition);
    side_exit(m, pc, live);
    diamond_close(m, slow_path, NULL, NULL);
    m->regs = regs;
}

void receive_registers(machine *m, value results, value ra)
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

/* The pc may be an entry, where the dispatcher would come straight back; so take its instruction first. */
void deoptimize(machine *m, registers live)
{
    value results = call_translated(m, helper_function(m, HELPER_STEP), live, LLVMConstNull);
    receive_registers(m, results, context_load(m, m->mod->i64, CONTEXT_FIELD(m, cpu.x[X_RA])));
    tail_call(m, helper_function(m, HELPER_SIDE_EXIT), ALL_REGISTERS);
}

void deoptimize_if(machine *m, value condition)
{
    struct register_state regs = m->regs;
    struct diamond slow_path = slow_path_if(m, condition);
    set_pc(m, pc_plus(m, 0));
    deoptimize(m, m->job->program->precise
                      ? ALL_REGISTERS
                      : graph_live_before(m->graph, m->block, m->step - m->graph->steps));
    diamond_close(m, slow_path, NULL, NULL);
    m->regs = regs;
}

void inner_safepoint(machine *m) { deoptimize_if(m, m->job->host->safepoint_fails(m)); }

/* What to call for a guest address: its function, or the helper that looks for one. */
static value callee_for(machine *m, uint64_t target, value computed)
{
    uint64_t reach = m->job->host->direct_reach;
    bool is_near = !reach || target - m->graph->entry + reach < 2 * reach;
    if (target != COMPUTED && is_near && function_at(m->job->functions, target))
        return module_function(m->mod, target);
    set_pc(m, target == COMPUTED ? computed : guest_address(m, target));
    return helper_function(m, HELPER_ENTER);
}

static value ra_has_changed(machine *m)
{
    return LLVMBuildICmp(m->ir, LLVMIntNE, x(m, X_RA), m->entry_ra, "");
}

void lower_tail(machine *m, uint64_t target, value computed)
{
    registers_flush(m, ~m->job->hot);
    side_exit_if(m, ra_has_changed(m), target == COMPUTED ? computed : guest_address(m, target),
                 ALL_REGISTERS);
    tail_call(m, callee_for(m, target, computed), ALL_REGISTERS);
}

void lower_return(machine *m)
{
    registers_flush(m, ~m->job->hot);
    side_exit_if(m, ra_has_changed(m), x(m, X_RA), ALL_REGISTERS); /* the dispatcher clears bit 0 */
    value results = LLVMGetPoison(m->mod->result_type);            /* until each is filled in */
    for (unsigned k = 0, index = 0; k < m->job->host->hot_count; k++) {
        unsigned r = m->job->host->hot[k];
        if (r != X_RA)
            results = LLVMBuildInsertValue(m->ir, results, register_view(m, r, VIEW_RAW), index++, "");
    }
    LLVMBuildRet(m->ir, results);
}

void lower_call(machine *m, const struct block *b)
{
    registers_flush(m, b->exposed & ~m->job->hot);
    value results = call_translated(m, callee_for(m, b->target, m->target), b->exposed, LLVMGetUndef);
    receive_registers(m, results, guest_address(m, m->graph->blocks[b->successors[0]].pc));
}

void lower_runtime_call(machine *m, const struct step *s)
{
    bool is_ecall = s->insn.op == OP_ecall;
    registers_flush(m, ~m->job->hot);
    set_pc(m, guest_address(m, s->pc + (is_ecall ? s->insn.length : 0)));
    value results =
        call_translated(m, helper_function(m, is_ecall ? HELPER_ECALL : HELPER_STEP), ALL_REGISTERS, NULL);
    receive_registers(m, results, context_load(m, m->mod->i64, CONTEXT_FIELD(m, cpu.x[X_RA])));
}
