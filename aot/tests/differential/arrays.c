/* Loops over arrays, whose iterations a translator may run side by side. They overlap, cross page ends, run
 * off the data, count in every way and meet NaNs; and some have a detail that rules it out. */
#include "generator.h"

enum { MAX_STREAMS = 3, MAX_VALUES = 3, MAX_TRIPS = 63 };

struct stream {
    int pointer, width, stride; /* an element has 1 << width bytes */
};

struct array_loop {
    struct scope *s;
    struct stream streams[MAX_STREAMS];
    int stream_count, float_bits; /* the second is 0 for integers */
    int values[MAX_VALUES], defined, latest;
    int invariant, index, index_step;
    int trail; /* which a search writes after an exit */
    int head, done;
};

static int any_value(struct array_loop *l)
{
    struct random *random = &l->s->random;
    if (l->defined && percent(random, 60)) return l->values[below(random, l->defined)];
    if (percent(random, 2)) return l->values[MAX_VALUES - 1]; /* perhaps from the iteration before */
    if (l->float_bits) return l->invariant;
    return ONE_OF(random, int, l->invariant, l->invariant, l->index, l->streams[0].pointer, X_ZERO);
}

static int fresh_value(struct array_loop *l)
{
    return l->defined && percent(&l->s->random, 85) ? l->latest : any_value(l);
}

static int new_value(struct array_loop *l)
{
    return l->latest = l->values[l->defined < MAX_VALUES ? l->defined++ : below(&l->s->random, MAX_VALUES)];
}

static void emit_element(struct array_loop *l, bool stores)
{
    struct scope *s = l->s;
    struct stream stream = l->streams[below(&s->random, l->stream_count)];
    int base = percent(&s->random, stores ? 2 : 12) ? s->test->data_register : stream.pointer;
    int offset = percent(&s->random, 60)
                     ? 0
                     : between(&s->random, -5, 5) * (percent(&s->random, 90) ? stream.stride : 1);
    enum op load = stream.width < 3 && percent(&s->random, 50) ? op_sized(OP_lbu, stream.width)
                                                               : op_sized(OP_lb, stream.width),
            store = op_sized(OP_sb, stream.width);
    if (l->float_bits) {
        load = stream.width == 2 ? OP_flw : OP_fld;
        store = load + 1;
    }
    if (stores)
        emit_store(s->a, store, fresh_value(l), base, offset);
    else
        emit_i(s->a, load, new_value(l), base, offset);
}

static void emit_float_operation(struct array_loop *l)
{
    struct scope *s = l->s;
    static const enum op singles[] = { OP_fmadd_s,  OP_fmsub_s,  OP_fnmsub_s, OP_fnmadd_s, OP_fadd_s,
                                       OP_fsub_s,   OP_fmul_s,   OP_fdiv_s,   OP_fsqrt_s,  OP_fsgnj_s,
                                       OP_fsgnjn_s, OP_fsgnjx_s, OP_fmin_s,   OP_fmax_s };
    uint32_t double_bit = (l->float_bits == 32) != percent(&s->random, 2) ? 0 : 1 << 25;
    int choices = percent(&s->random, 30) ? 4 : sizeof singles / sizeof *singles;
    struct insn i = { .op = op_flipped(singles[below(&s->random, choices)], double_bit),
                      .rs1 = fresh_value(l) };
    unsigned has = format_properties(encodings[i.op].format);
    if (has & F_RS2) i.rs2 = has & RAISES || percent(&s->random, 10) ? any_value(l) : i.rs1;
    if (has & F_RS3) i.rs3 = any_value(l);
    if (has & ROUNDS) i.rm = percent(&s->random, 95) ? ROUND_DYNAMIC : ROUND_ZERO;
    if (percent(&s->random, 10))
        i = (struct insn){ .op = op_flipped(OP_fcvt_s_w, double_bit), .rs1 = l->index, .rm = ROUND_DYNAMIC };
    i.rd = new_value(l);
    emit(s->a, i);
    if (!percent(&s->random, 15)) return;
    enum op there = l->float_bits == 32 ? OP_fcvt_d_s : OP_fcvt_s_d,
            back = there == OP_fcvt_d_s ? OP_fcvt_s_d : OP_fcvt_d_s;
    emit(s->a, (struct insn){ .op = there, .rd = i.rd, .rs1 = i.rd, .rm = ROUND_DYNAMIC });
    emit(s->a, (struct insn){ .op = back, .rd = i.rd, .rs1 = i.rd, .rm = ROUND_DYNAMIC });
}

static bool is_lanewise_integer(enum op op)
{
    return encodings[op].properties & ALU && encodings[op].properties & LANEWISE;
}

static void emit_integer_operation(struct array_loop *l, bool may_define)
{
    struct scope *s = l->s;
    enum op op = random_op(s, is_lanewise_integer);
    int left = any_value(l), right = any_value(l), rd = may_define ? new_value(l) : l->values[0];
    if (encodings[op].format == FORMAT_REG)
        emit_r(s->a, op, rd, left, right);
    else
        emit_i(s->a, op, rd, left,
               encodings[op].format == FORMAT_IMM ? between(&s->random, -130, 130) : below(&s->random, 32));
}

static void emit_operation(struct array_loop *l)
{
    if (l->float_bits) return emit_float_operation(l);
    int skipped = percent(&l->s->random, 20) ? new_label(l->s->a) : -1, left = any_value(l),
        right = any_value(l);
    if (skipped >= 0) emit_branch(l->s->a, any_branch(&l->s->random), left, right, skipped);
    emit_integer_operation(l, skipped < 0);
    if (skipped >= 0) place(l->s->a, skipped);
}

/* A step of a sum, a count, a maximum or the like, or of something that only resembles one. */
static void emit_gathering(struct array_loop *l, int total)
{
    struct scope *s = l->s;
    struct assembler *a = s->a;
    int operand = fresh_value(l), other = any_value(l), copy = l->values[MAX_VALUES - 1],
        skipped = new_label(a);
    enum op branch = any_branch(&s->random);
    bool swapped = percent(&s->random, 65);
    switch (below(&s->random, 5)) {
    case 0:
        emit_branch(a, branch, operand, other, skipped);
        emit_i(a, ONE_OF(&s->random, enum op, OP_addi, OP_addiw), total, total, between(&s->random, 0, 2));
        break;
    case 1:
        emit_branch(a, branch, swapped ? operand : total, swapped ? total : operand, skipped);
        emit_i(a, OP_addi, total, percent(&s->random, 90) ? operand : other, 0);
        break;
    case 2:
        emit_i(a, OP_addi, copy, operand, 0);
        emit_branch(a, branch, swapped ? operand : total, swapped ? total : operand, skipped);
        emit_i(a, OP_addi, copy, total, 0);
        place(a, skipped);
        return emit_i(a, ONE_OF(&s->random, enum op, OP_addi, OP_addiw), total, copy, 0);
    default:
        emit_r(a,
               ONE_OF(&s->random, enum op, OP_add, OP_addw, OP_sub, OP_subw, OP_sub, OP_subw, OP_sub, OP_xor,
                      OP_or, OP_and, OP_max, OP_minu, OP_mul),
               total, swapped ? operand : total, swapped ? total : operand);
    }
    place(a, skipped);
    if (percent(&s->random, 15)) emit_i(a, OP_addiw, total, total, 0);
}

/* Counts the results of a comparison, or adds up those of a conversion. */
static void emit_float_gathering(struct array_loop *l, int total)
{
    struct scope inner = *l->s;
    struct insn i = { .op = (l->float_bits == 32 ? OP_fle_s : OP_fle_d) + below(&l->s->random, 5),
                      .rs1 = any_value(l) };
    i.rd = writable_x(&inner);
    if (encodings[i.op].format == FORMAT_F_COMPARE)
        i.rs2 = any_value(l);
    else
        i.rm = percent(&l->s->random, 90) ? ROUND_ZERO : ROUND_DYNAMIC;
    emit(inner.a, i);
    emit_r(inner.a, OP_add, total, total, i.rd);
}

static void emit_body(struct array_loop *l, int sum)
{
    struct scope *s = l->s;
    bool searches = !l->float_bits && percent(&s->random, 30);
    for (int k = between(&s->random, percent(&s->random, 90), 2); k; k--) emit_element(l, false);
    for (int round = between(&s->random, 1, 2); round; round--) {
        for (int k = below(&s->random, 3); k; k--) emit_operation(l);
        if (percent(&s->random, 20)) emit_element(l, false);
        if (searches) {
            int left = fresh_value(l), right = percent(&s->random, 70) ? X_ZERO : any_value(l);
            emit_branch(s->a, ONE_OF(&s->random, enum op, OP_beq, OP_beq, OP_beq, OP_bne, OP_bltu), left,
                        right, l->done);
        }
        if (searches && percent(&s->random, 50)) emit_i(s->a, OP_xori, l->trail, l->streams[0].pointer, 1);
        if (percent(&s->random, searches ? 3 : 65)) emit_element(l, true);
    }
    while (percent(&s->random, searches ? 3 : 40))
        (l->float_bits ? emit_float_gathering : emit_gathering)(l, sum);
}

/* The last instruction of the loop, which goes on while `counter` has not reached `end`. */
static void emit_test(struct array_loop *l, int counter, int end, bool ascends)
{
    struct random *random = &l->s->random;
    enum op op = ONE_OF(random, enum op, OP_bne, OP_bne, OP_blt, OP_bge, OP_bltu, OP_bgeu);
    bool counter_first = op == OP_bne ? percent(random, 50) : (op == OP_blt || op == OP_bltu) == ascends;
    if (percent(random, 3)) counter_first = !counter_first;
    int left = counter_first ? counter : end, right = counter_first ? end : counter;
    if (percent(random, 80)) return emit_branch(l->s->a, op, left, right, l->head);
    emit_branch(l->s->a, op_flipped(op, 1 << 12), left, right, l->done);
    emit_jal(l->s->a, X_ZERO, l->head);
}

static void choose_streams(struct array_loop *l)
{
    struct scope *s = l->s;
    int width = l->float_bits ? l->float_bits / 32 + 1 : below(&s->random, 4),
        sign = percent(&s->random, 25) ? -1 : 1;
    l->stream_count = between(&s->random, 1, MAX_STREAMS);
    for (struct stream *stream = l->streams; stream < l->streams + l->stream_count; stream++) {
        stream->width = !l->float_bits && percent(&s->random, 20) ? below(&s->random, 4) : width;
        stream->stride = (percent(&s->random, 10) ? -sign : sign) * (percent(&s->random, 3) ? 2 : 1) *
                         (1 << stream->width);
        stream->pointer = emit_pointer(s, 24 * stream->stride);
        if (percent(&s->random, 60))
            emit_i(s->a, OP_addi, stream->pointer, stream->pointer, between(&s->random, -2, 2) * 600);
    }
}

void node_array_loop(struct scope *s)
{
    struct assembler *a = s->a;
    struct array_loop l = { .s = s, .head = new_label(a), .done = new_label(a) };
    l.float_bits = percent(&s->random, 10 + s->float_percent / 2) ? s->test->float_bits : 0;
    choose_streams(&l);
    l.index = reserve_x(s);
    l.index_step = ONE_OF(&s->random, int, 1, 1, -1, 3);
    bool index_is_word = percent(&s->random, 60), counts_index = percent(&s->random, 40);
    int end = reserve_x(s), sum = reserve_x(s), counter = counts_index ? l.index : l.streams[0].pointer;
    int step = counts_index ? l.index_step : l.streams[0].stride,
        first_f = below(&s->random, 32 - MAX_VALUES);
    for (int k = 0; k < MAX_VALUES; k++) l.values[k] = l.float_bits ? first_f + k : reserve_x(s);
    l.trail = sum;
    l.invariant = l.float_bits ? any_f(s) : any_x(s);

    emit_i(a, OP_andi, end, any_x(s), MAX_TRIPS);
    emit_i(a, OP_addi, end, end, ONE_OF(&s->random, int, 1, 1, 20, 60));
    emit_i(a, OP_addi, sum, X_ZERO, step);
    emit_r(a, OP_mul, end, end, sum);
    emit_i(a, ONE_OF(&s->random, enum op, OP_addi, OP_addiw), sum, any_x(s), 0);
    if (index_is_word) emit_i(a, OP_addiw, l.index, l.index, -20 * l.index_step);
    emit_r(a, counts_index && index_is_word ? OP_addw : OP_add, end, end, counter);

    int weight = a->weight;
    a->weight = 0;
    place(a, l.head);
    bool steps_first = percent(&s->random, 30);
    if (!steps_first) emit_body(&l, sum);
    for (int k = 0; k < l.stream_count; k++)
        emit_i(a, OP_addi, l.streams[k].pointer, l.streams[k].pointer, l.streams[k].stride);
    emit_i(a, index_is_word ? OP_addiw : OP_addi, l.index, l.index, l.index_step);
    if (steps_first) emit_body(&l, sum);
    emit_test(&l, counter, end, step > 0);
    place(a, l.done);
    a->weight = weight;
    emit_store(a, OP_sd, sum, s->test->data_register, 8 * below(&s->random, 200));
}
