/* Writes instructions, labels and tables into a program's image. */
#pragma once

#include "isa/insn.h"
#include "program.h"

enum { MAX_LABELS = 1 << 14 };

enum fixup_kind {
    FIXUP_JUMP,    /* a branch or jal */
    FIXUP_PAIR,    /* auipc or lui, then an instruction with the low bits */
    FIXUP_WORD,    /* 32 bits in a table, less `base` */
    FIXUP_POINTER, /* 64 bits in a table */
};

struct fixup {
    enum fixup_kind kind;
    uint32_t at, base;
    int label;
};

struct assembler {
    struct image *image;
    uint32_t pc, table_end;
    bool compress, use_zcb, has_lr;
    int weight; /* how often the next instruction is sure to run */
    int instructions, sure_instructions;
    int label_count, fixup_count;
    uint32_t labels[MAX_LABELS];
    struct fixup fixups[MAX_LABELS];
};

void assembler_start(struct assembler *a, struct image *image);
void assembler_finish(struct assembler *a);

int new_label(struct assembler *a);
int label_at(struct assembler *a, uint32_t address);
void place(struct assembler *a, int label);

bool is_zcb(uint16_t half);

/* Emits the compressed form if there is one and `compress` is set. */
void emit(struct assembler *a, struct insn i);
void emit_bits(struct assembler *a, uint32_t bits);

void emit_jump(struct assembler *a, struct insn branch_or_jal, int label);
/* Emits `upper` (auipc or lui) into low.rs1, then `low`, so that together they address the label. */
void emit_pair(struct assembler *a, enum op upper, struct insn low, int label);
void add_table_entry(struct assembler *a, enum fixup_kind kind, int label, uint32_t base);

static inline void emit_r(struct assembler *a, enum op op, int rd, int rs1, int rs2)
{
    emit(a, (struct insn){ .op = op, .rd = rd, .rs1 = rs1, .rs2 = rs2 });
}

static inline void emit_i(struct assembler *a, enum op op, int rd, int rs1, int imm)
{
    emit(a, (struct insn){ .op = op, .rd = rd, .rs1 = rs1, .imm = imm });
}

static inline void emit_store(struct assembler *a, enum op op, int value, int base, int offset)
{
    emit(a, (struct insn){ .op = op, .rs1 = base, .rs2 = value, .imm = offset });
}

static inline void emit_branch(struct assembler *a, enum op op, int rs1, int rs2, int label)
{
    emit_jump(a, (struct insn){ .op = op, .rs1 = rs1, .rs2 = rs2 }, label);
}

static inline void emit_jal(struct assembler *a, int link, int label)
{
    emit_jump(a, (struct insn){ .op = OP_jal, .rd = link }, label);
}
