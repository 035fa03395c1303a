/* Emits the wide accesses that widen.c has found. */
#include "machine.h"

static value swap_low_bytes(machine *m, value v, unsigned size)
{
    return shift_right(m, 64, false, swap_bytes(m, v), constant(m, 64 - 8 * size));
}

value crosses_page(machine *m, value address, value length)
{
    value end = add(m, bit_and(m, address, constant(m, RVBOX_PAGE_SIZE - 1)), length);
    return truth(m, compare(m, BELOW, constant(m, RVBOX_PAGE_SIZE), end));
}

value is_allowed(machine *m, value address, value length, bool writes)
{
    value allowed =
        call_helper(m, HELPER_ALLOWS, address, length, constant(m, writes ? RVBOX_WRITE : RVBOX_READ), NULL);
    return truth(m, compare(m, NOT_EQUAL, allowed, constant(m, 0)));
}

/* Within one page, the group faults where its first piece does, or not at all. Across two, it either cannot
 * fault, or the interpreter does it piece by piece. The test is a little wider than it must be, to be short.
 */
static void check_pages(machine *m, const struct wide_group *group, value base)
{
    value address = add(m, base, constant(m, group->offset));
    value near_end =
        bit_and(m, add(m, address, constant(m, group->size)), constant(m, RVBOX_PAGE_SIZE - group->size));
    struct detour crossing = detour_if(m, truth(m, compare(m, EQUAL, near_end, constant(m, 0))));
    replay_if(m, LLVMBuildNot(m->ir, is_allowed(m, address, constant(m, group->size), group->stores), ""));
    detour_close(m, crossing, NULL, NULL);
}

static void begin_group(machine *m, const struct wide_group *group, struct wide_values *values, struct insn i)
{
    values->base = x(m, i.rs1);
    if (group->needs_check) check_pages(m, group, values->base);
    if (i.imm != group->offset && group->stores) store(m, insn_bits(i), values->base, i.imm, x(m, i.rs2));
    if (i.imm != group->offset && !group->stores) load(m, insn_bits(i), values->base, i.imm);
    if (!group->stores) values->data = load(m, 8 * group->size, values->base, group->offset);
}

static value result_from_group(machine *m, const struct wide_step *w)
{
    value v = m->wide_values[w->result_from].data;
    if (w->swapped) v = swap_low_bytes(m, v, m->wide.groups[w->result_from].size);
    v = w->shift_bytes < 0 ? shift_right(m, 64, false, v, constant(m, -8 * w->shift_bytes))
                           : shift_left(m, 64, v, constant(m, 8 * w->shift_bytes));
    uint64_t mask = 0;
    for (int k = 0; k < 8; k++) mask |= w->kept_bytes >> k & 1 ? UINT64_C(0xff) << 8 * k : 0;
    return sext(m, w->extends_word ? 32 : 64, bit_and(m, v, constant(m, mask)));
}

bool lower_wide(machine *m, const struct step *s)
{
    if (!m->wide.groups) return false;
    uint32_t index = s - m->graph->steps;
    const struct wide_step *w = &m->wide.steps[index];
    if (w->piece_of == NO_GROUP && w->result_from == NO_GROUP) return false;
    const struct wide_group *group = w->piece_of == NO_GROUP ? NULL : &m->wide.groups[w->piece_of];
    struct wide_values *values = group ? &m->wide_values[w->piece_of] : NULL;
    struct insn i = s->insn;
    if (group && index == group->first) begin_group(m, group, values, i);

    if (w->result_from != NO_GROUP) {
        set_x(m, i.rd, result_from_group(m, w));
    } else if (group && !group->stores) { /* a piece that is sign-extended */
        set_x(m, i.rd,
              sext(m, insn_bits(i), shift_right(m, 64, false, values->data, constant(m, 8 * w->position))));
    } else if (group) {
        if (index == group->source) values->data = x(m, i.rs2);
        if (index != group->last) return true;
        value data =
            group->source_group == NO_GROUP ? values->data : m->wide_values[group->source_group].data;
        m->step = &m->graph->steps[group->first];
        order_after_loads(m); /* only one piece's register is read */
        store(m, 8 * group->size, values->base, group->offset,
              group->swapped ? swap_low_bytes(m, data, group->size) : data);
    }
    return true;
}
