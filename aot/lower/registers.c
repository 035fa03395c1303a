#include "aot/lower/registers.h"

#include "aot/lower/context.h"
#include "aot/lower/float.h"
#include "aot/lower/integer.h"
#include "aot/lower/ordering.h"

static LLVMTypeRef view_type(const machine *m, unsigned r, enum view view)
{
    return r < FIRST_F ? m->mod->i64 : view < VIEW_SINGLE ? m->mod->f64 : m->mod->f32;
}

static value home(machine *m, unsigned r)
{
    size_t first = r < FIRST_F ? offsetof(struct context, cpu.x) : offsetof(struct context, cpu.f);
    return context_at(m, first + r % FIRST_F * sizeof(uint64_t));
}

/* A function carries only the views that it reads. */
static bool is_carried(const machine *m, unsigned r, enum view view)
{
    return view == VIEW_RAW ||
           (view == VIEW_DOUBLE ? m->analysis->read_as_double : m->analysis->read_as_single) &
               one_register(r);
}

static value variable(machine *m, unsigned r, enum view view)
{
    if (m->locals->variables[r][view]) return m->locals->variables[r][view];
    LLVMBasicBlockRef here = LLVMGetInsertBlock(m->ir);
    LLVMPositionBuilderBefore(m->ir, LLVMGetBasicBlockTerminator(m->locals->prologue));
    m->locals->variables[r][view] = LLVMBuildAlloca(m->ir, view_type(m, r, view), "");
    LLVMPositionBuilderAtEnd(m->ir, here);
    return m->locals->variables[r][view];
}

void registers_begin_block(machine *m, const struct block *b)
{
    struct register_state *regs = &m->regs;
    regs->present = regs->changed = regs->boxed = 0;
    regs->division.a = NULL;
    regs->cached = b->cached;
    regs->words = b->words;
    regs->dirty = b->dirty;
}

static void forget(struct register_state *regs, unsigned r)
{
    for (enum view view = 0; view < VIEW_COUNT; view++) regs->views[r][view] = NULL;
    regs->present |= one_register(r);
    regs->boxed &= ~one_register(r);
}

static void fetch(machine *m, unsigned r)
{
    struct register_state *regs = &m->regs;
    forget(regs, r);
    if (regs->words & one_register(r)) {
        value word = LLVMBuildLoad2(m->ir, m->mod->i32, m->locals->word_variables[r], "");
        regs->views[r][VIEW_RAW] = sext(m, 32, to_i64(m, word));
        return;
    }
    if (regs->cached & one_register(r)) {
        for (enum view view = 0; view < VIEW_COUNT; view++)
            if (is_carried(m, r, view))
                regs->views[r][view] = LLVMBuildLoad2(m->ir, view_type(m, r, view), variable(m, r, view), "");
        return;
    }
    regs->views[r][VIEW_RAW] = context_load(m, view_type(m, r, VIEW_RAW), home(m, r));
    regs->changed |= one_register(r);
}

value register_view(machine *m, unsigned r, enum view view)
{
    if (!(m->regs.present & one_register(r))) fetch(m, r);
    value *views = m->regs.views[r];
    if (views[view]) return views[view];
    bool boxed = m->regs.boxed & one_register(r);
    switch (view) {
    case VIEW_RAW:
        return views[view] = boxed ? box(m, register_view(m, r, VIEW_SINGLE_EXACT))
                                   : canonicalize(m, views[VIEW_DOUBLE]);
    case VIEW_SINGLE_EXACT:
        return views[view] =
                   boxed ? canonicalize(m, views[VIEW_SINGLE]) : unbox(m, register_view(m, r, VIEW_RAW));
    default: return views[view] = register_view(m, r, view == VIEW_DOUBLE ? VIEW_RAW : VIEW_SINGLE_EXACT);
    }
}

value x(machine *m, unsigned r) { return r ? register_view(m, r, VIEW_RAW) : constant(m, 0); }

void set_x(machine *m, unsigned r, value v)
{
    if (r) register_set(m, r, VIEW_RAW, opaque_result(m, v));
}

static void store_home(machine *m, unsigned r)
{
    value v = register_view(m, r, VIEW_RAW);
    LLVMSetVolatile(LLVMBuildStore(m->ir, v, home(m, r)), m->job->program->precise);
}

void register_set(machine *m, unsigned r, enum view view, value v)
{
    struct register_state *regs = &m->regs;
    forget(regs, r);
    regs->views[r][view] = v;
    regs->changed |= one_register(r);
    regs->boxed |= view >= VIEW_SINGLE ? one_register(r) : 0;
    if (ALWAYS_STORED & one_register(r) && !m->lanes) /* a vector machine only broadcasts these */
        store_home(m, r);
    else
        regs->dirty |= one_register(r);
}

void register_add_view(machine *m, unsigned r, enum view view, value v) { m->regs.views[r][view] = v; }

void registers_flush(machine *m, registers set)
{
    FOR_EACH_REGISTER (r, m->regs.dirty & set) store_home(m, r);
    m->regs.dirty &= ~set;
}

void registers_publish(machine *m, registers set)
{
    /* Both forms come from the one in use, so that the other need not live on beside it. */
    FOR_EACH_REGISTER (r, set & X_REGISTERS & (m->regs.cached | m->regs.changed)) {
        if (!m->locals->word_variables[r]) continue;
        LLVMBuildStore(m->ir, low_part(m, 32, register_view(m, r, VIEW_RAW)), m->locals->word_variables[r]);
        m->regs.changed |= one_register(r);
    }
    FOR_EACH_REGISTER (r, m->regs.changed & set)
        for (enum view view = 0; view < VIEW_COUNT; view++) {
            if (!is_carried(m, r, view)) continue;
            value v = register_view(m, r, view);
            LLVMBuildStore(m->ir, v, variable(m, r, view));
        }
    m->regs.cached |= m->regs.changed & set;
    m->regs.changed &= ~set;
}

bool registers_need_moving(const machine *m, const struct block *to)
{
    return (m->regs.dirty & to->live & ~to->dirty) || (to->cached & ~(m->regs.cached | m->regs.present));
}

void registers_prepare_for(machine *m, const struct block *to)
{
    registers_flush(m, to->live & ~to->dirty);
    FOR_EACH_REGISTER (r, to->cached & ~(m->regs.cached | m->regs.present)) fetch(m, r);
    registers_publish(m, to->cached);
}
