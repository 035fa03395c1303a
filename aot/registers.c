/* Moves guest registers between SSA values, the variables that join blocks, and the context. */
#include "machine.h"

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
           (view == VIEW_DOUBLE ? m->read_as_double : m->read_as_single) & one_register(r);
}

static value variable(machine *m, unsigned r, enum view view)
{
    if (m->variables[r][view]) return m->variables[r][view];
    LLVMBasicBlockRef here = LLVMGetInsertBlock(m->ir);
    LLVMPositionBuilderBefore(m->ir, LLVMGetBasicBlockTerminator(m->prologue));
    m->variables[r][view] = LLVMBuildAlloca(m->ir, view_type(m, r, view), "");
    LLVMPositionBuilderAtEnd(m->ir, here);
    return m->variables[r][view];
}

void registers_begin_block(machine *m, const struct block *b)
{
    struct held *h = &m->held;
    h->present = h->changed = h->boxed = h->addressed = 0;
    h->division.a = NULL;
    h->cached = b->cached;
    h->words = b->words;
    h->dirty = b->dirty;
}

static void forget(struct held *h, unsigned r)
{
    for (enum view view = 0; view < VIEW_COUNT; view++) h->views[r][view] = NULL;
    h->present |= one_register(r);
    h->boxed &= ~one_register(r);
    h->addressed &= ~one_register(r);
}

static void fetch(machine *m, unsigned r)
{
    struct held *h = &m->held;
    forget(h, r);
    if (h->words & one_register(r)) {
        value word = LLVMBuildLoad2(m->ir, m->mod->i32, m->word_variables[r], "");
        h->views[r][VIEW_RAW] = sext(m, 32, widen(m, word));
        return;
    }
    if (h->cached & one_register(r)) {
        for (enum view view = 0; view < VIEW_COUNT; view++)
            if (is_carried(m, r, view))
                h->views[r][view] = LLVMBuildLoad2(m->ir, view_type(m, r, view), variable(m, r, view), "");
        return;
    }
    h->views[r][VIEW_RAW] = context_load(m, view_type(m, r, VIEW_RAW), home(m, r));
    h->changed |= one_register(r);
}

value register_view(machine *m, unsigned r, enum view view)
{
    if (!(m->held.present & one_register(r))) fetch(m, r);
    value *views = m->held.views[r];
    if (views[view]) return views[view];
    bool boxed = m->held.boxed & one_register(r);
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

static void store_home(machine *m, unsigned r)
{
    value v = register_view(m, r, VIEW_RAW);
    LLVMSetVolatile(LLVMBuildStore(m->ir, v, home(m, r)), m->job->options->precise);
}

void register_set(machine *m, unsigned r, enum view view, value v)
{
    struct held *h = &m->held;
    forget(h, r);
    h->views[r][view] = v;
    h->changed |= one_register(r);
    h->boxed |= view >= VIEW_SINGLE ? one_register(r) : 0;
    if (ALWAYS_STORED & one_register(r) && !m->lanes)
        store_home(m, r);
    else
        h->dirty |= one_register(r);
}

void register_add_view(machine *m, unsigned r, enum view view, value v) { m->held.views[r][view] = v; }

void registers_flush(machine *m, registers set)
{
    FOR_EACH_REGISTER (r, m->held.dirty & set) store_home(m, r);
    m->held.dirty &= ~set;
}

void registers_publish(machine *m, registers set)
{
    /* Both forms come from the one in use, so that the other need not live on beside it. */
    FOR_EACH_REGISTER (r, set & X_REGISTERS & (m->held.cached | m->held.changed)) {
        if (!m->word_variables[r]) continue;
        LLVMBuildStore(m->ir, low_part(m, 32, register_view(m, r, VIEW_RAW)), m->word_variables[r]);
        m->held.changed |= one_register(r);
    }
    FOR_EACH_REGISTER (r, m->held.changed & set)
        for (enum view view = 0; view < VIEW_COUNT; view++) {
            if (!is_carried(m, r, view)) continue;
            value v = register_view(m, r, view);
            LLVMBuildStore(m->ir, v, variable(m, r, view));
        }
    m->held.cached |= m->held.changed & set;
    m->held.changed &= ~set;
}

bool registers_need_moving(const machine *m, const struct block *to)
{
    return (m->held.dirty & to->live & ~to->dirty) || (to->cached & ~(m->held.cached | m->held.present));
}

void registers_prepare_for(machine *m, const struct block *to)
{
    registers_flush(m, to->live & ~to->dirty);
    FOR_EACH_REGISTER (r, to->cached & ~(m->held.cached | m->held.present)) fetch(m, r);
    registers_publish(m, to->cached);
}
