/* Decoded instructions. A compressed one decodes as the instruction it stands for. */
#pragma once

#include "isa/table.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum operand {
    X_RD = 1 << 0,
    X_RS1 = 1 << 1,
    X_RS2 = 1 << 2,
    F_RD = 1 << 3,
    F_RS1 = 1 << 4,
    F_RS2 = 1 << 5,
    F_RS3 = 1 << 6,
    ROUNDS = 1 << 7, /* has a rounding mode */
    RAISES = 1 << 8, /* every instruction of the format can raise floating-point flags or round */
    READS_MEMORY = 1 << 9,
    WRITES_MEMORY = 1 << 10,
};

#define AS_FORMAT(name, syntax, operands) FORMAT_##name,
enum format { RV_FORMATS(AS_FORMAT) };

#define AS_OPERANDS(name, syntax, operands) OPERANDS_##name = (operands),
enum { RV_FORMATS(AS_OPERANDS) };

#define AS_OP(name, ...) OP_##name,
enum op { OP_illegal, RV_INSNS(AS_OP) OP_COUNT };

enum { X_ZERO, X_RA, X_SP, X_GP, X_TP, X_T0, X_S0 = 8, X_S1, X_A0, X_A7 = 17, X_S2, X_S11 = 27 };

enum rounding { ROUND_NEAREST, ROUND_ZERO, ROUND_DOWN, ROUND_UP, ROUND_AWAY, ROUND_DYNAMIC = 7 };

enum csr { CSR_FFLAGS = 1, CSR_FRM, CSR_FCSR, CSR_CYCLE = 0xc00, CSR_TIME, CSR_INSTRET };

/* The immediate of a fence, and of an atomic. */
enum { FENCE_W = 1, FENCE_R = 2, FENCE_O = 4, FENCE_I = 8, FENCE_PRED_SHIFT = 4, FENCE_TSO = 0x833 };
enum { ORDER_RELEASE = 1, ORDER_ACQUIRE = 2 };

struct insn {
    uint8_t op, format;
    uint8_t rd, rs1, rs2, rs3; /* zero where the format has none */
    uint8_t rm;
    uint8_t length; /* in bytes */
    int32_t imm;    /* an upper immediate is not yet shifted */
};

struct encoding {
    const char *name;
    uint32_t mask, match;
    uint8_t format, bits;
};

extern const struct encoding encodings[OP_COUNT];

static inline unsigned format_operands(unsigned format)
{
#define AS_OPERAND_ROW(name, ...) OPERANDS_##name,
    static const uint16_t operands[] = { RV_FORMATS(AS_OPERAND_ROW) };
    return operands[format];
}

/* From the first 16 bits. Longer encodings are illegal, which their first 32 bits show. */
static inline unsigned insn_length(uint32_t word) { return (word & 3) == 3 ? 4 : 2; }

/* Ignores the upper half of `word` if the instruction is compressed. */
struct insn decode(uint32_t word);

/* The 32-bit form of a compressed instruction, or 0 if it is reserved. */
uint32_t expand_compressed(uint16_t half);

/* Whether a CSR instruction writes its register. */
static inline bool csr_writes(struct insn i) { return i.op == OP_csrrw || i.op == OP_csrrwi || i.rs1 != 0; }

/* The standard extension that an illegal instruction belongs to, or NULL. */
const char *missing_extension(uint32_t word);
