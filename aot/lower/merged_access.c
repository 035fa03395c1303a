/* Emits the wide accesses that analyze/merging.c has found. */
#include "aot/lower/branches.h"
#include "aot/lower/calls.h"
#include "aot/lower/integer.h"
#include "aot/lower/memory.h"
#include "aot/lower/ordering.h"
#include "aot/lower/steps.h"

static value swap_low_bytes(machine *m, value v, unsigned size)
{
    return shift_right(m, 64, false, swap_bytes(m, v), constant(m, 64 - 8 * size));
}

/* Within one page, the group faults where its first piece does, or not at all. Across two, it either cannot
 * fault, or the interpreter does it piece by piece. The test is a little wider than it must be, to be short.
 */
static void check_pages(machine *m, const struct merge_group *group, value base)
{
    value address = add(m, base, constant(m, group->offset));
    value near_end =
        bit_and(m, add(m, address, constant(m, group->size)), constant(m, RVBOX_PAGE_SIZE - group->size));
    struct diamond crossing = slow_path_if(m, truth(m, compare(m, EQUAL, near_end, constant(m, 0))));
    deoptimize_if(m,
                  LLVMBuildNot(m->ir, is_allowed(m, address, constant(m, group->size), group->stores), ""));
    diamond_close(m, crossing, NULL, NULL);
}

static void begin_group(machine *m, const struct merge_group *group, struct merged_values *values,
                        struct insn i)
{
    values->base = x(m, i.rs1);
    if (group->needs_check) check_pages(m, group, values->base);
    if (i.imm != group->offset && group->stores) store(m, insn_bits(i), values->base, i.imm, x(m, i.rs2));
    if (i.imm != group->offset && !group->stores) load(m, insn_bits(i), values->base, i.imm);
    if (!group->stores) values->data = load(m, 8 * group->size, values->base, group->offset);
}

static value result_from_group(machine *m, const struct merge_step *merged)
{
    value v = m->locals->merged_values[merged->result_from].data;
    if (merged->swapped) v = swap_low_bytes(m, v, m->analysis->merges.groups[merged->result_from].size);
    v = merged->shift_bytes < 0 ? shift_right(m, 64, false, v, constant(m, -8 * merged->shift_bytes))
                                : shift_left(m, 64, v, constant(m, 8 * merged->shift_bytes));
    uint64_t mask = 0;
    for (int k = 0; k < 8; k++) mask |= merged->kept_bytes >> k & 1 ? UINT64_C(0xff) << 8 * k : 0;
    return sext(m, merged->extends_word ? 32 : 64, bit_and(m, v, constant(m, mask)));
}

bool lower_merged_access(machine *m)
{
    if (!m->analysis->merges.groups) return false;
    uint32_t index = m->step - m->graph->steps;
    const struct merge_step *merged = &m->analysis->merges.steps[index];
    if (merged->piece_of == NO_GROUP && merged->result_from == NO_GROUP) return false;
    const struct merge_group *group =
        merged->piece_of == NO_GROUP ? NULL : &m->analysis->merges.groups[merged->piece_of];
    struct merged_values *values = group ? &m->locals->merged_values[merged->piece_of] : NULL;
    struct insn i = m->step->insn;
    if (group && index == group->first) begin_group(m, group, values, i);

    if (merged->result_from != NO_GROUP) {
        set_x(m, i.rd, result_from_group(m, merged));
    } else if (group && !group->stores) { /* a piece that is sign-extended */
        set_x(m, i.rd,
              sext(m, insn_bits(i),
                   shift_right(m, 64, false, values->data, constant(m, 8 * merged->position))));
    } else if (group) {
        if (index == group->source) values->data = x(m, i.rs2);
        if (index != group->last) return true;
        value data = group->source_group == NO_GROUP ? values->data
                                                     : m->locals->merged_values[group->source_group].data;
        m->step = &m->graph->steps[group->first];
        order_after_loads(m); /* only one piece's register is read */
        store(m, 8 * group->size, values->base, group->offset,
              group->swapped ? swap_low_bytes(m, data, group->size) : data);
    }
    return true;
}
