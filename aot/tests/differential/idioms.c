/* Sequences that compilers emit and that a translator may replace with something wider. They also run across
 * page ends, overlap, and come as look-alikes with one detail changed. */
#include "generator.h"

int emit_pointer(struct scope *s, int reach)
{
    int pointer = reserve_x(s);
    emit_i(s->a, OP_andi, pointer, any_x(s), ONE_OF(&s->random, int, 0x1f, 0x1f, 0xf8, 0xff));
    struct scope inner = *s;
    inner.random.state = random_bits(&s->random);
    int base = s->test->data_register;
    if (percent(&s->random, 15)) {
        base = writable_x(&inner);
        int edge = reach < 0 ? DATA_START - reach / 2
                             : DATA_START + ONE_OF(&s->random, int, 4096, DATA_SIZE) - reach - 16;
        emit_address(&inner, base, label_at(s->a, edge));
    }
    emit_r(s->a, OP_add, pointer, pointer, base);
    return pointer;
}

/* 0, or rarely the difference that makes a look-alike. */
static int flaw(struct scope *s) { return percent(&s->random, 3); }

static void shuffle(struct scope *s, int *order, int count)
{
    for (int k = 0; k < count; k++) order[k] = k;
    for (int k = 1; k < count && percent(&s->random, 50); k++) {
        int other = below(&s->random, count), swapped = order[k];
        order[k] = order[other];
        order[other] = swapped;
    }
}

/* A word of 2 to 8 bytes in memory, accessed in smaller pieces. */
struct pieces {
    int width, count; /* each has 1 << width bytes */
    int base, offset;
    bool big_endian;
    int order[8];
};

static struct pieces random_pieces(struct scope *s, int size)
{
    struct pieces p = { .width = percent(&s->random, 75) ? 0 : below(&s->random, __builtin_ctz(size)) };
    p.count = size >> p.width;
    p.base = emit_pointer(s, size);
    p.offset = percent(&s->random, 90) ? between(&s->random, -4, 8) : 2030;
    if (p.offset == 2030) emit_i(s->a, OP_addi, p.base, p.base, -2030);
    p.big_endian = percent(&s->random, 25);
    shuffle(s, p.order, p.count);
    return p;
}

/* For the piece that is accessed `step`-th. */
static int piece_offset(struct scope *s, const struct pieces *p, int step)
{
    return p->offset + ((p->big_endian ? p->count - 1 - p->order[step] : p->order[step]) << p->width) +
           flaw(s);
}

static int piece_shift(struct scope *s, const struct pieces *p, int step)
{
    return (8 * p->order[step] << p->width) + flaw(s);
}

static enum op shift_op(struct scope *s, const struct pieces *p, enum op wide)
{
    return p->count << p->width < 8 && percent(&s->random, 30) ? wide + 1 : wide;
}

/* One of the operations that move whole bytes around. */
static void emit_byte_shuffle(struct scope *s, int rd, int left, int right)
{
    enum op op = ONE_OF(&s->random, enum op, OP_slli, OP_srli, OP_srai, OP_slliw, OP_srliw, OP_sraiw,
                        OP_addiw, OP_andi, OP_or, OP_add, OP_addw, OP_xor);
    if (encodings[op].format == FORMAT_REG)
        emit_r(s->a, op, rd, left, right);
    else if (encodings[op].format == FORMAT_SHIFT)
        emit_i(s->a, op, rd, left, 8 * below(&s->random, encodings[op].bits / 8));
    else
        emit_i(s->a, op, rd, left, op == OP_andi ? 0xff : 0);
}

static void emit_piecewise_store(struct scope *s, int size, int value)
{
    s->reserved |= bit(value);
    struct pieces p = random_pieces(s, size);
    bool disturbed = percent(&s->random, 10);
    for (int step = 0; step < p.count; step++) {
        int part = writable_x(s);
        enum op op = shift_op(s, &p, percent(&s->random, 85) ? OP_srli : OP_srai);
        emit_i(s->a, op, part, value, piece_shift(s, &p, step));
        if (percent(&s->random, 5)) emit_byte_shuffle(s, part, part, X_ZERO);
        emit_store(s->a, op_sized(OP_sb, p.width), part, p.base, piece_offset(s, &p, step));
        if (disturbed && step == 0) emit_access(s, p.base, p.offset, true);
    }
}

void node_piecewise_load(struct scope *s)
{
    struct assembler *a = s->a;
    register_set reserved = s->reserved;
    int size = ONE_OF(&s->random, int, 2, 4, 4, 8), parts[8];
    struct pieces p = random_pieces(s, size);
    bool loads_first = percent(&s->random, 60), is_signed = percent(&s->random, 15);
    bool disturbed = percent(&s->random, 15);
    for (int k = 0; k < p.count; k++) parts[k] = reserve_x(s);
    if (percent(&s->random, 30)) parts[p.count - 1] = p.base;
    for (int k = 0; k < 2 * p.count; k++) {
        int step = loads_first ? k % p.count : k / 2, part = parts[step];
        if (loads_first ? k < p.count : k % 2 == 0) {
            bool extends = (is_signed && p.order[step] == p.count - 1) || flaw(s);
            emit_i(a, (extends ? OP_lb : OP_lbu) + p.width, part, p.base, piece_offset(s, &p, step));
            if (disturbed && step == 0 && percent(&s->random, 50))
                emit_store(a, OP_sb, any_x(s), p.base, p.offset + below(&s->random, size));
            else if (disturbed && step == 0)
                emit_i(a, OP_lw, X_ZERO, p.base, between(&s->random, -16, 16));
            continue;
        }
        enum op op = shift_op(s, &p, OP_slli);
        if (p.order[step]) emit_i(a, op, part, part, piece_shift(s, &p, step));
        if (step)
            emit_r(a, flaw(s) ? OP_sub : ONE_OF(&s->random, enum op, OP_or, OP_or, OP_add, OP_xor), part,
                   part, parts[step - 1]);
    }
    int result = parts[p.count - 1];
    while (percent(&s->random, 45)) {
        int other = parts[below(&s->random, p.count)];
        emit_byte_shuffle(s, percent(&s->random, 50) ? result : other, result, other);
    }
    /* A compiler's temporaries are soon dead. */
    for (int k = 0; k < p.count - 1; k++)
        if (percent(&s->random, 70)) emit_i(a, OP_addi, parts[k], X_ZERO, k);
    s->reserved = reserved;
    if (percent(&s->random, 25)) emit_piecewise_store(s, percent(&s->random, 70) ? size : 8, result);
}

void node_piecewise_store(struct scope *s)
{
    int size = ONE_OF(&s->random, int, 2, 4, 4, 8, 8);
    emit_piecewise_store(s, size, any_x(s));
}

void node_piecewise_copy(struct scope *s)
{
    int size = ONE_OF(&s->random, int, 4, 8), parts[8];
    struct pieces from = random_pieces(s, size), to = from;
    to.base = emit_pointer(s, size);
    to.offset = between(&s->random, -4, 8);
    to.big_endian = percent(&s->random, 25);
    bool loads_first = percent(&s->random, 75);
    for (int k = 0; k < from.count; k++) parts[k] = reserve_x(s);
    for (int k = 0; k < 2 * from.count; k++) {
        int step = loads_first ? k % from.count : k / 2;
        if (loads_first ? k < from.count : k % 2 == 0)
            emit_i(s->a, op_sized(OP_lbu, from.width), parts[step], from.base, piece_offset(s, &from, step));
        else
            emit_store(s->a, op_sized(OP_sb, to.width), parts[step], to.base, piece_offset(s, &to, step));
    }
}

/* A comparison between a save and a restore of the flags. */
void node_quiet_comparison(struct scope *s)
{
    if (!s->program->flavour.reads_flags) return;
    int saved = writable_x(s), result = writable_x(s), left = any_f(s), right = any_f(s);
    enum op op = (s->test->float_bits == 32 ? OP_fle_s : OP_fle_d) + below(&s->random, 3);
    emit_i(s->a, OP_csrrs, saved, X_ZERO, CSR_FFLAGS);
    emit_r(s->a, op, result, left, right);
    emit_i(s->a, OP_csrrw, flaw(s) ? result : X_ZERO, flaw(s) ? result : saved, CSR_FFLAGS);
}

/* Rotations and extensions. */
void node_shift_pair(struct scope *s)
{
    int value = any_x(s), left = reserve_x(s), bits = ONE_OF(&s->random, int, 32, 64);
    int amount = between(&s->random, 2, bits - 2);
    emit_i(s->a, bits == 32 ? OP_slliw : OP_slli, left, value, amount);
    if (percent(&s->random, 40)) {
        emit_i(s->a, ONE_OF(&s->random, enum op, OP_srli, OP_srai), left, left,
               amount - below(&s->random, 3));
        return;
    }
    int right = writable_x(s);
    emit_i(s->a, bits == 32 ? OP_srliw : OP_srli, right, value, bits - amount + flaw(s));
    emit_r(s->a, ONE_OF(&s->random, enum op, OP_or, OP_or, OP_xor, OP_add, OP_addw), left, left, right);
}

/* Emits where `pointer` will be after 1 to 32 steps. */
static int emit_end(struct scope *s, int pointer, int step)
{
    int end = reserve_x(s);
    emit_i(s->a, OP_andi, end, any_x(s), 31);
    emit_i(s->a, OP_addi, end, end, 1);
    emit_i(s->a, OP_slli, end, end, __builtin_ctz(step));
    emit_r(s->a, step < 0 ? OP_sub : OP_add, end, pointer, end);
    return end;
}

/* Copies or fills, up or down, perhaps unrolled. */
void node_copy_loop(struct scope *s)
{
    struct assembler *a = s->a;
    int width = ONE_OF(&s->random, int, 0, 0, 2, 3, 3), size = 1 << width,
        unroll = ONE_OF(&s->random, int, 1, 1, 2, 4);
    int step = size * unroll * (percent(&s->random, 25) ? -1 : 1), head = new_label(a), values[4];
    bool fills = percent(&s->random, 30), loads_first = percent(&s->random, 50),
         steps_first = percent(&s->random, 50);
    int to = emit_pointer(s, 24 * step), from = fills ? X_ZERO : emit_pointer(s, 24 * step),
        end = emit_end(s, to, step);
    for (int k = 0; k < unroll; k++) values[k] = fills && k ? values[0] : reserve_x(s);

    place(a, head);
    for (int k = 0; k < unroll && !fills && loads_first; k++)
        emit_i(a, width == 3 ? OP_ld : op_sized(OP_lbu, width), values[k], from, k * size);
    if (steps_first) emit_i(a, OP_addi, to, to, step);
    for (int k = 0; k < unroll; k++) {
        if (!fills && !loads_first) emit_i(a, op_sized(OP_lb, width), values[k], from, k * size + flaw(s));
        emit_store(a, op_sized(OP_sb, width), values[k], to, k * size - (steps_first ? step : 0) + flaw(s));
    }
    if (!fills) emit_i(a, OP_addi, from, from, step + flaw(s));
    if (!steps_first) emit_i(a, OP_addi, to, to, step);
    emit_branch(a, OP_bne, to, end, head);
}

/* The loops of strlen, strcmp, memchr and memcmp. With no bound, they may run off the data. */
void node_scan_loop(struct scope *s)
{
    struct assembler *a = s->a;
    bool compares = percent(&s->random, 50), bounded = percent(&s->random, 50);
    int left = emit_pointer(s, 16), right = compares ? emit_pointer(s, 16) : 0,
        end = bounded ? emit_end(s, left, 1) : 0;
    int byte = reserve_x(s), other = reserve_x(s), head = new_label(a), done = new_label(a),
        weight = a->weight;
    if (!compares) emit_i(a, OP_addi, other, X_ZERO, ONE_OF(&s->random, int, 0, 0xe1));
    a->weight = 0;
    place(a, head);
    emit_i(a, flaw(s) ? OP_lb : OP_lbu, byte, left, 0);
    if (compares) emit_i(a, OP_lbu, other, right, 0);
    emit_i(a, OP_addi, left, left, 1);
    if (compares) emit_i(a, OP_addi, right, right, 1);
    emit_branch(a, compares ? OP_bne : OP_beq, byte, other, done);
    emit_branch(a, OP_bne, bounded ? left : byte, end, head);
    place(a, done);
    a->weight = weight;
}

/* Walks an array around a random body, so that one range check could stand for all of its masks. */
void node_strided_loop(struct scope *s)
{
    int step = ONE_OF(&s->random, int, 4, 8, 8, 32, -8), head = new_label(s->a);
    int pointer = emit_pointer(s, 24 * step), end = emit_end(s, pointer, step);
    place(s->a, head);
    emit_access(s, pointer, 0, false);
    generate_block(s, 3);
    emit_access(s, pointer, 8 * between(&s->random, -1, 1), true);
    emit_i(s->a, OP_addi, pointer, pointer, step);
    emit_branch(s->a, OP_bne, pointer, end, head);
}
