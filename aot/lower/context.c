#include "aot/lower/context.h"

#include "aot/lower/integer.h"

#include <stdio.h>
#include <stdlib.h>

value context_at(machine *m, size_t offset) { return build_offset(m->mod, m->context, constant(m, offset)); }

value context_load(machine *m, LLVMTypeRef type, value pointer)
{
    return LLVMBuildLoad2(m->ir, type, pointer, "");
}

value declare_helper(machine *m, enum helper which, LLVMTypeRef type, unsigned convention)
{
    char name[32];
    snprintf(name, sizeof name, HELPER_PREFIX "%d", which);
    value function = LLVMGetNamedFunction(m->mod->ir, name) ?: LLVMAddFunction(m->mod->ir, name, type);
    LLVMSetVisibility(function, LLVMHiddenVisibility);
    LLVMSetFunctionCallConv(function, convention);
    return function;
}

value helper_function(machine *m, enum helper which)
{
    return declare_helper(m, which, m->mod->function_type, m->job->host->convention);
}

static value cell_at(machine *m, enum cell which)
{
    return which == CELL_RESERVED_TAG ? CONTEXT_FIELD(m, reserved_tag) : CONTEXT_FIELD(m, reserved_value);
}

value cell(machine *m, enum cell which) { return context_load(m, m->mod->i64, cell_at(m, which)); }
void set_cell(machine *m, enum cell which, value v) { LLVMBuildStore(m->ir, v, cell_at(m, which)); }

value frm(machine *m) { return to_i64(m, context_load(m, m->mod->i32, CONTEXT_FIELD(m, frm))); }
value other_csr(machine *m, enum csr which)
{
    return m->job->host->call_helper(m, HELPER_CSR, (value[]){ constant(m, which) }, 1);
}

/* The instructions that use these are never lowered: see insn_needs_runtime(). */
void set_frm(machine *m, value v) { (void)m, (void)v, abort(); }
void set_other_csr(machine *m, enum csr which, value v) { (void)m, (void)which, (void)v, abort(); }
void vector_instruction(machine *m, struct insn i, unsigned bits) { (void)m, (void)i, (void)bits, abort(); }
void environment_call(machine *m) { (void)m, abort(); }
void breakpoint(machine *m) { (void)m, abort(); }
void synchronize_code(machine *m) { (void)m, abort(); }

/* The graph already has the direct targets. */
void branch(machine *m, value condition, int32_t offset) { (void)offset, m->condition = truth(m, condition); }
void jump_by(machine *m, int32_t offset) { (void)m, (void)offset; }
void jump_to(machine *m, value target) { m->target = target; }

static value symbol_value(machine *m, uint64_t address)
{
    if (address - 1 >= SYMBOL_LIMIT - 1 || address >= m->job->options->memory_size)
        return constant(m, address);
    /* An auipc's result may equal another address by chance. Sharing that one's symbol would make the module
     * depend on where the code lies. */
    bool is_half = m->step && m->step->insn.op == OP_auipc;
    return m->job->host->symbol_value(m->mod, module_address(m->mod, address, !is_half));
}

value guest_address(machine *m, uint64_t link_address)
{
    value address = symbol_value(m, link_address);
    if (!m->job->program->file.elf.is_dyn) return address;
    return add(m, LLVMBuildLoad2(m->ir, m->mod->i64, module_linked_constant(m->mod, BIAS_NAME), ""), address);
}

value pc_plus(machine *m, int64_t offset) { return guest_address(m, m->step->pc + offset); }
