/* Nodes of one instruction, drawn from the instruction table, with whatever sets up its operands. */
#include "generator.h"

enum { FLOAT_OPERANDS = F_RD | F_RS1 | F_RS2, MEMORY = READS_MEMORY | WRITES_MEMORY };

static unsigned operands_of(enum op op) { return format_properties(encodings[op].format); }

static bool computes(enum op op)
{
    enum format format = encodings[op].format;
    if (format == FORMAT_JAL || format == FORMAT_JALR || format == FORMAT_CSR || format == FORMAT_CSR_IMM)
        return false;
    return operands_of(op) & (X_RD | F_RD) && !(operands_of(op) & MEMORY);
}

/* runtime/isa/tests/rva23 has the vector and cache-block instructions. */
static bool accesses(enum op op)
{
    return operands_of(op) & MEMORY && !(operands_of(op) & VECTOR) && encodings[op].format != FORMAT_BLOCK;
}

static bool is_atomic(enum op op)
{
    return encodings[op].format == FORMAT_AMO || encodings[op].format == FORMAT_LR;
}
static bool is_plain_access(enum op op) { return accesses(op) && !is_atomic(op); }
static bool is_load(enum op op) { return is_plain_access(op) && operands_of(op) & READS_MEMORY; }
static bool is_sc(enum op op) { return op == OP_sc_w || op == OP_sc_d; }
static bool is_amo(enum op op) { return encodings[op].format == FORMAT_AMO && !is_sc(op); }
static bool is_csr(enum op op)
{
    return encodings[op].format == FORMAT_CSR || encodings[op].format == FORMAT_CSR_IMM;
}

/* qemu-riscv64 7.2 lacks these extensions, and its ctzw looks at all 64 bits. */
static bool qemu_agrees(enum op op)
{
    enum extension e = encodings[op].extension;
    return e != EXTENSION_zicond && e != EXTENSION_zfhmin && e != EXTENSION_zfa && e != EXTENSION_zimop &&
           op != OP_ctzw;
}

enum op random_op(struct scope *s, bool (*wanted)(enum op))
{
    bool wants_float = percent(&s->random, s->float_percent);
    for (;;) {
        enum op op = between(&s->random, 1, OP_COUNT - 1);
        if (!wanted(op) || (s->program->flavour.ordinary && !qemu_agrees(op))) continue;
        bool is_float = operands_of(op) & FLOAT_OPERANDS;
        if (is_float != wants_float && (is_float || percent(&s->random, 99))) continue;
        if (is_float && encodings[op].bits != s->test->float_bits && percent(&s->random, 92)) continue;
        return op;
    }
}

static struct insn random_operands(struct scope *s, enum op op)
{
    const struct encoding *encoding = &encodings[op];
    uint32_t bits = percent(&s->random, 50) ? random_bits(&s->random) : random_integer(&s->random) << 20;
    struct insn i = { .op = op };
    /* With rm at 0, the decoder accepts any other bits, and extracts the immediate. */
    if (!is_csr(op)) i.imm = decode(encoding->match | (bits & ~encoding->mask & ~0x7000U)).imm;
    unsigned has = operands_of(op);
    if (has & X_RD) i.rd = percent(&s->random, 3) ? X_ZERO : writable_x(s);
    if (has & F_RD) i.rd = any_f(s);
    if (has & (X_RS1 | F_RS1)) i.rs1 = has & X_RS1 ? any_x(s) : any_f(s);
    if (has & (X_RS2 | F_RS2)) i.rs2 = has & X_RS2 ? any_x(s) : any_f(s);
    if (encoding->format == FORMAT_F_CONST) i.rs1 = below(&s->random, 32);
    if (has & F_RS3) i.rs3 = any_f(s);
    if (has & ROUNDS) i.rm = percent(&s->random, 60) ? ROUND_DYNAMIC : below(&s->random, ROUND_AWAY + 1);
    return i;
}

static int random_offset(struct scope *s)
{
    return percent(&s->random, 70) ? 8 * between(&s->random, -2, 3) : between(&s->random, -2048, 2040);
}

/* Now and then a result goes to memory, so that it is compared even if its register is written again. */
void node_compute(struct scope *s)
{
    struct insn i = random_operands(s, random_op(s, computes));
    emit(s->a, i);
    if (percent(&s->random, 20))
        emit_store(s->a, operands_of(i.op) & F_RD ? OP_fsd : OP_sd, i.rd, s->test->data_register,
                   8 * below(&s->random, 255));
}

/* Any 16 bits that compute or access memory, HINTs included. */
void node_compressed(struct scope *s)
{
    for (;;) {
        uint16_t half = random_bits(&s->random);
        if (insn_length(half) != 2 || (is_zcb(half) && !s->a->use_zcb)) continue;
        struct insn i = decode(half);
        if (operands_of(i.op) & X_RD && s->reserved & bit(i.rd)) continue;
        if (is_load(i.op) && i.rs1 == X_SP) {
            /* Nothing to set up. */
        } else if (is_plain_access(i.op) && !(s->reserved & bit(i.rs1))) {
            emit_i(s->a, OP_addi, i.rs1, s->test->data_register, -i.imm);
        } else if (!computes(i.op)) {
            continue;
        }
        emit_bits(s->a, half);
        return;
    }
}

void emit_access(struct scope *s, int base, int offset, bool may_store)
{
    struct insn i = random_operands(s, random_op(s, may_store ? is_plain_access : is_load));
    int size = encodings[i.op].bits / 8;
    i.rs1 = base;
    i.imm = offset + size * below(&s->random, 8 / size);
    emit(s->a, i);
}

void node_access(struct scope *s)
{
    int data = s->test->data_register, pointer = writable_x(s);
    switch (below(&s->random, 8)) {
    case 0:
        emit_i(s->a, OP_andi, pointer, any_x(s), ONE_OF(&s->random, int, 0x18, 0x7f8, 0x3ff));
        emit_r(s->a, OP_add, pointer, pointer, data);
        emit_access(s, pointer, -8 * below(&s->random, 3), true);
        break;
    case 1:
        emit_address(s, pointer, label_at(s->a, DATA_START + 4096));
        emit_access(s, pointer, random_offset(s), true);
        break;
    case 2:
        emit_address(s, pointer, label_at(s->a, TABLES_START));
        emit_access(s, pointer, 8 * below(&s->random, CONSTANTS_SIZE / 8), false);
        break;
    case 3: emit_access(s, X_SP, 8 * below(&s->random, SLOTS_SIZE / 8), s->has_slots); break;
    default: emit_access(s, data, random_offset(s), true);
    }
}

void node_atomic(struct scope *s)
{
    int pointer = reserve_x(s);
    emit_i(s->a, OP_addi, pointer, s->test->data_register,
           percent(&s->random, 97) ? 8 * below(&s->random, 3) : 2);
    struct insn i = random_operands(s, random_op(s, is_amo));
    if (percent(&s->random, 30)) {
        bool wide = percent(&s->random, 50);
        emit_r(s->a, wide ? OP_lr_d : OP_lr_w, writable_x(s), pointer, 0);
        node_constant(s);
        i.op = wide ? OP_sc_d : OP_sc_w;
    }
    i.rs1 = pointer;
    emit(s->a, i);
}

/* Operands that the optimiser can fold. */
void node_constant(struct scope *s)
{
    int r = writable_x(s);
    bool is_float = percent(&s->random, s->float_percent);
    uint64_t value = is_float ? random_float(&s->random, s->test->float_bits) : random_integer(&s->random);
    emit_i(s->a, OP_addi, r, X_ZERO, (int64_t)value >> 55);
    for (int shift = 44; shift >= 0 && (value + 1) > 1; shift -= 11) {
        emit_i(s->a, OP_slli, r, r, 11);
        if (value >> shift & 0x7ff) emit_i(s->a, OP_ori, r, r, value >> shift & 0x7ff);
    }
    if (is_float) emit_r(s->a, OP_fmv_d_x, any_f(s), r, 0);
}

void node_csr(struct scope *s)
{
    const struct flavour *flavour = &s->program->flavour;
    if (!flavour->reads_flags) return;
    struct insn i = random_operands(s, random_op(s, is_csr));
    if (encodings[i.op].format == FORMAT_CSR_IMM) i.rs1 = below(&s->random, 32);
    i.imm = CSR_FFLAGS;
    if (flavour->sets_rounding && percent(&s->random, 50))
        i = (struct insn){
            .op = OP_csrrwi, .rd = i.rd, .rs1 = below(&s->random, ROUND_AWAY + 1), .imm = CSR_FRM
        };
    else if (flavour->sets_rounding && percent(&s->random, 30))
        i.imm = between(&s->random, CSR_FRM, CSR_FCSR);
    else if (percent(&s->random, 40))
        i = (struct insn){ .op = OP_csrrs, .rd = i.rd, .imm = between(&s->random, CSR_FFLAGS, CSR_FCSR) };
    emit(s->a, i);
}

/* The ecall function changes a0. */
void node_system(struct scope *s)
{
    if (!s->program->flavour.ordinary && !(s->reserved & bit(X_A0)) && percent(&s->random, 60)) {
        emit_bits(s->a, encodings[OP_ecall].match);
        node_compute(s);
    } else {
        emit_i(s->a, percent(&s->random, 20) ? OP_fence_i : OP_fence, 0, 0, 0);
    }
}

/* What most often traps, so it runs only sometimes. */
void node_wild(struct scope *s)
{
    if (s->program->flavour.ordinary) return;
    int skip = new_label(s->a), weight = s->a->weight, target = writable_x(s);
    emit_random_branch(s, skip);
    s->a->weight = 0;
    switch (below(&s->random, 8)) {
    case 0: emit_bits(s->a, ONE_OF(&s->random, uint32_t, EBREAK_WORD, 0x0008, 0x0205131b, 0x02005053)); break;
    case 1:
        emit_i(s->a, OP_andi, target, any_x(s), 0x3ff);
        emit_r(s->a, OP_add, target, target, s->test->data_register);
        emit_i(s->a, OP_jalr, percent(&s->random, 50) ? X_ZERO : writable_x(s), target, 0);
        break;
    case 2:
        emit_address(s, target, label_at(s->a, ONE_OF(&s->random, uint32_t, CODE_START, TABLES_START)));
        emit_access(s, target, between(&s->random, -8, 8), true);
        break;
    case 3: {
        struct insn i = random_operands(s, random_op(s, is_atomic));
        emit_address(s, target, label_at(s->a, TABLES_START));
        i.rs1 = target;
        if (percent(&s->random, 50)) i.rs2 = X_ZERO;
        emit(s->a, i);
        break;
    }
    default: emit(s->a, random_operands(s, random_op(s, accesses)));
    }
    s->a->weight = weight;
    place(s->a, skip);
}
