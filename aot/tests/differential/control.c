/* Nodes that branch within a function. */
#include "generator.h"

void node_if(struct scope *s)
{
    int otherwise = new_label(s->a), end = new_label(s->a), weight = s->a->weight;
    emit_random_branch(s, otherwise);
    s->a->weight = 0;
    generate_block(s, 4);
    bool has_else = percent(&s->random, 50);
    if (has_else) emit_jal(s->a, X_ZERO, end);
    place(s->a, otherwise);
    if (has_else) generate_block(s, 4);
    place(s->a, end);
    s->a->weight = weight;
}

/* An access, at which the tester can ask for a stop at the safepoint that follows. */
static void emit_probe(struct scope *s) { emit_i(s->a, OP_lb, X_ZERO, s->test->data_register, 0); }

/* A loop that only an interrupt ends, so that no later instruction reads any register. */
void node_endless_loop(struct scope *s)
{
    int head = new_label(s->a), end = new_label(s->a);
    emit_branch(s->a, OP_bltu, any_x(s), any_x(s), end);
    place(s->a, head);
    generate_optional_block(s, 3);
    emit_probe(s);
    emit_jal(s->a, X_ZERO, head);
    place(s->a, end);
}

/* Counts down from a constant or from a register. Some loops have a second entry or a second exit. */
void node_loop(struct scope *s)
{
    struct assembler *a = s->a;
    int counter = reserve_x(s), head = new_label(a), middle = new_label(a), end = new_label(a);
    int weight = a->weight, sure_trips = 1;
    if (percent(&s->random, 60)) {
        sure_trips = between(&s->random, 1, s->depth == 1 ? 40 : 6);
        emit_i(a, OP_addi, counter, X_ZERO, sure_trips);
    } else {
        emit_i(a, OP_andi, counter, any_x(s), 7);
        emit_i(a, OP_addi, counter, counter, 1);
    }
    bool two_entries = percent(&s->random, 15), two_exits = percent(&s->random, 20);
    if (two_entries) emit_random_branch(s, middle);
    a->weight = two_entries || two_exits ? 0 : weight * sure_trips;
    place(a, head);
    generate_block(s, 4);
    place(a, middle);
    if (two_exits) emit_random_branch(s, end);
    generate_block(s, 3);
    if (percent(&s->random, 50)) emit_probe(s);
    emit_i(a, percent(&s->random, 50) ? OP_addi : OP_addiw, counter, counter, -1);
    emit_branch(a, ONE_OF(&s->random, enum op, OP_bne, OP_blt, OP_bltu), X_ZERO, counter, head);
    place(a, end);
    a->weight = weight;
}

/* A jump table of offsets, 32-bit addresses or pointers, indexed after a bounds check or a mask. */
void node_switch(struct scope *s)
{
    enum { MOST_ARMS = 4 };
    struct assembler *a = s->a;
    struct scope dispatch = *s;
    int index = reserve_x(&dispatch), base = reserve_x(&dispatch), end = new_label(a), weight = a->weight;
    int entries = 8, arms[MOST_ARMS + 1] = { end };
    for (int arm = 1; arm <= MOST_ARMS; arm++) arms[arm] = new_label(a);

    emit_i(a, OP_andi, index, any_x(s), entries - 1);
    a->weight = 0;
    if (percent(&s->random, 70)) {
        entries = between(&s->random, 3, 7);
        emit_i(a, OP_addi, base, X_ZERO, entries - 1);
        emit_branch(a, OP_bltu, base, index, end);
    }
    bool relative = s->program->flavour.bias || percent(&s->random, 50);
    bool wide = !relative && percent(&s->random, 30);
    uint32_t table = a->table_end = (a->table_end + 7) & -8;
    while (entries--)
        add_table_entry(a, wide ? FIXUP_POINTER : FIXUP_WORD, arms[below(&s->random, MOST_ARMS + 1)],
                        relative ? table : 0);
    emit_address(s, base, label_at(a, table));
    emit_i(a, OP_slli, index, index, wide ? 3 : 2);
    emit_r(a, OP_add, index, index, base);
    emit_i(a, wide ? OP_ld : OP_lw, index, index, 0);
    if (relative) emit_r(a, OP_add, index, index, base);
    emit_i(a, OP_jalr, X_ZERO, index, 0);

    for (int arm = 1; arm <= MOST_ARMS; arm++) {
        place(a, arms[arm]);
        generate_block(s, 2);
        if (percent(&s->random, 75)) emit_jal(a, X_ZERO, end);
    }
    place(a, end);
    a->weight = weight;
}
