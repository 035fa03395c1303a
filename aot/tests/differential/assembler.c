#include "assembler.h"

#include <err.h>
#include <stdlib.h>
#include <string.h>

static void require(bool fits, const char *what)
{
    if (!fits) errx(2, "the random program has no room for %s", what);
}

/* Operands that the format lacks are zero in `i`. */
static uint32_t encode(struct insn i)
{
    const struct encoding *encoding = &encodings[i.op];
    uint32_t imm = i.imm, word = encoding->match | i.rd << 7 | i.rm << 12 | i.rs1 << 15 | i.rs2 << 20 |
                                 (uint32_t)i.rs3 << 27;
    switch (encoding->format) {
    case FORMAT_UPPER: return word | imm << 12;
    case FORMAT_STORE:
    case FORMAT_F_STORE: return word | (imm & 31) << 7 | imm >> 5 << 25;
    case FORMAT_LR:
    case FORMAT_AMO: return word | imm << 25;
    case FORMAT_BRANCH:
        require(i.imm >= -4096 && i.imm < 4096, "a branch");
        return word | (imm & 0x1e) << 7 | (imm & 0x800) >> 4 | (imm & 0x7e0) << 20 | (imm & 0x1000) << 19;
    case FORMAT_JAL:
        return word | (imm & 0xff000) | (imm & 0x800) << 9 | (imm & 0x7fe) << 20 | (imm & 0x100000) << 11;
    default: return word | imm << 20;
    }
}

static int compare_expansions(const void *left, const void *right)
{
    uint32_t l = *(const uint64_t *)left >> 16, r = *(const uint64_t *)right >> 16;
    return (l > r) - (l < r);
}

/* The compressed form of a word, or 0. */
static uint16_t compressed_form(uint32_t word)
{
    static uint64_t pairs[1 << 16]; /* the word, then the 16 bits that stand for it */
    static size_t count;
    if (!count) {
        for (uint32_t half = 0; half < 1 << 16; half++)
            if (insn_length(half) == 2) pairs[count++] = (uint64_t)expand_compressed(half) << 16 | half;
        qsort(pairs, count, sizeof *pairs, compare_expansions);
    }
    uint64_t key = (uint64_t)word << 16;
    const uint64_t *found = bsearch(&key, pairs, count, sizeof *pairs, compare_expansions);
    return found ? *found : 0;
}

bool is_zcb(uint16_t half) { return (half & 0xe003) == 0x8000 || (half & 0xfc43) == 0x9c41; }

static uint8_t *code_at(struct assembler *a, uint32_t address)
{
    return a->image->code + (address - CODE_START);
}

void assembler_start(struct assembler *a, struct image *image)
{
    memset(image, 0, sizeof *image);
    *a = (struct assembler){ .image = image, .pc = CODE_START, .table_end = TABLES_START + CONSTANTS_SIZE };
}

int label_at(struct assembler *a, uint32_t address)
{
    require(a->label_count < MAX_LABELS, "a label");
    a->labels[a->label_count] = address;
    return a->label_count++;
}

int new_label(struct assembler *a) { return label_at(a, 0); }

void place(struct assembler *a, int label) { a->labels[label] = a->pc; }

void emit_bits(struct assembler *a, uint32_t bits)
{
    require(a->pc + 4 <= CODE_START + CODE_SIZE, "code");
    memcpy(code_at(a, a->pc), &bits, insn_length(bits));
    a->pc += insn_length(bits);
    a->instructions++;
    a->sure_instructions += a->weight;
}

void emit(struct assembler *a, struct insn i)
{
    uint32_t word = encode(i);
    a->has_lr |= encodings[i.op].format == FORMAT_LR;
    uint16_t half = a->compress ? compressed_form(word) : 0;
    emit_bits(a, half && (a->use_zcb || !is_zcb(half)) ? half : word);
}

static void add_fixup(struct assembler *a, struct fixup fixup)
{
    require(a->fixup_count < MAX_LABELS, "a fixup");
    a->fixups[a->fixup_count++] = fixup;
}

void emit_jump(struct assembler *a, struct insn branch_or_jal, int label)
{
    if (a->labels[label]) {
        branch_or_jal.imm = a->labels[label] - a->pc;
        emit(a, branch_or_jal);
    } else {
        add_fixup(a, (struct fixup){ .kind = FIXUP_JUMP, .at = a->pc, .label = label });
        emit_bits(a, encode(branch_or_jal));
    }
}

void emit_pair(struct assembler *a, enum op upper, struct insn low, int label)
{
    add_fixup(a, (struct fixup){ FIXUP_PAIR, a->pc, upper == OP_auipc ? a->pc : 0, label });
    emit_bits(a, encode((struct insn){ .op = upper, .rd = low.rs1 }));
    emit_bits(a, encode(low));
}

void add_table_entry(struct assembler *a, enum fixup_kind kind, int label, uint32_t base)
{
    add_fixup(a, (struct fixup){ kind, a->table_end, base, label });
    a->table_end += kind == FIXUP_POINTER ? 8 : 4;
    require(a->table_end <= TABLES_START + TABLES_SIZE, "a table");
}

static void set_immediate(struct assembler *a, uint32_t address, int32_t imm)
{
    uint32_t word;
    memcpy(&word, code_at(a, address), 4);
    struct insn i = decode(word);
    i.imm = imm;
    word = encode(i);
    memcpy(code_at(a, address), &word, 4);
}

void assembler_finish(struct assembler *a)
{
    for (const struct fixup *fixup = a->fixups; fixup < a->fixups + a->fixup_count; fixup++) {
        int64_t value = (int64_t)a->labels[fixup->label] - fixup->base;
        switch (fixup->kind) {
        case FIXUP_JUMP: set_immediate(a, fixup->at, value - fixup->at); break;
        case FIXUP_PAIR:
            set_immediate(a, fixup->at, (value + 0x800) >> 12);
            set_immediate(a, fixup->at + 4, value & 0xfff);
            break;
        case FIXUP_WORD: memcpy(a->image->tables + (fixup->at - TABLES_START), &value, 4); break;
        case FIXUP_POINTER: memcpy(a->image->tables + (fixup->at - TABLES_START), &value, 8); break;
        }
    }
}
