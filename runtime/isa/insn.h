/* Decoded instructions. A compressed one decodes as the instruction it stands for. */
#pragma once

#include "isa/table.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum property {
    /* Of a format: its integer and floating-point operands, and what its instructions do. */
    X_RD = 1 << 0,
    X_RS1 = 1 << 1,
    X_RS2 = 1 << 2,
    F_RD = 1 << 3,
    F_RS1 = 1 << 4,
    F_RS2 = 1 << 5,
    F_RS3 = 1 << 6,
    ROUNDS = 1 << 7, /* has a rounding mode */
    RAISES = 1 << 8, /* can raise floating-point flags, or round */
    READS_MEMORY = 1 << 9,
    WRITES_MEMORY = 1 << 10,
    ALU = 1 << 11, /* computes an integer from integer registers, and does nothing else */
    JUMPS = 1 << 12,
    ACCESSES_CSR = 1 << 13,
    COMPRESSIBLE = 1 << 14, /* some of its instructions have a 16-bit encoding */
    VECTOR = 1 << 15, /* `rd` is that field, whatever it names, and the immediate is all the bits above it */

    /* Of one instruction. */
    UNSIGNED = 1 << 16,  /* a load that zero-extends, or a branch that compares without sign */
    ORDERED = 1 << 17,   /* a branch that tests for less, not for equal */
    NEGATED = 1 << 18,   /* a branch that is taken if that test fails */
    W_FORM = 1 << 19,    /* reads only the low 32 bits of two operands, and sign-extends its result from 32 */
    FITS_WORD = 1 << 20, /* is no W form, but its result is sign-extended from 32 bits all the same */
    BITWISE = 1 << 21,
    INDEXES = 1 << 22,  /* adds a scaled rs1 to rs2 */
    SLOW = 1 << 23,     /* is not worth running speculatively */
    SELECTS = 1 << 24,  /* a host computes its result with a comparison */
    EXACT = 1 << 25,    /* has a rounding mode, but never rounds */
    LANEWISE = 1 << 26, /* the translator can apply its meaning to each lane of a host vector */
    STEPPED = 1 << 27,  /* the compilers give all registers to the interpreter, so it may use any */
};

#define AS_EXTENSION(name) EXTENSION_##name,
enum extension { RV_EXTENSIONS(AS_EXTENSION) EXTENSION_COUNT };

#define AS_FORMAT(name, ...) FORMAT_##name,
enum format { RV_FORMATS(AS_FORMAT) };

#define AS_PROPERTIES(name, syntax, properties) PROPERTIES_##name = (properties),
enum { RV_FORMATS(AS_PROPERTIES) };

#define AS_OP(name, ...) OP_##name,
enum op { OP_illegal, RV_INSNS(AS_OP) OP_COUNT };

enum { X_ZERO, X_RA, X_SP, X_GP, X_TP, X_T0, X_S0 = 8, X_S1, X_A0, X_A7 = 17, X_S2, X_S11 = 27 };

/* Each odd one negates the one before it. */
enum comparison { EQUAL, NOT_EQUAL, LESS, NOT_LESS, BELOW, NOT_BELOW };

enum rounding { ROUND_NEAREST, ROUND_ZERO, ROUND_DOWN, ROUND_UP, ROUND_AWAY, ROUND_DYNAMIC = 7 };

// clang-format off
enum csr {
    CSR_FFLAGS = 1, CSR_FRM, CSR_FCSR,
    CSR_VSTART = 8, CSR_VXSAT, CSR_VXRM, CSR_VCSR = 15,
    CSR_CYCLE = 0xc00, CSR_TIME, CSR_INSTRET,
    CSR_VL = 0xc20, CSR_VTYPE, CSR_VLENB,
};
// clang-format on

enum { CACHE_BLOCK_SIZE = 64 };

/* The immediate of a fence, and of an atomic. */
enum { FENCE_W = 1, FENCE_R = 2, FENCE_O = 4, FENCE_I = 8, FENCE_PRED_SHIFT = 4, FENCE_TSO = 0x833 };
enum { ORDER_RELEASE = 1, ORDER_ACQUIRE = 2 };

struct insn {
    uint16_t op;
    uint8_t format;
    uint8_t rd, rs1, rs2, rs3; /* zero where the format has none */
    uint8_t rm;
    uint8_t length; /* in bytes */
    int32_t imm;    /* an upper immediate is not yet shifted */
};

struct encoding {
    const char *name;
    uint32_t mask, match;
    uint32_t properties; /* with those of its format */
    uint8_t format, bits, extension;
};

extern const struct encoding encodings[OP_COUNT];

/* Folds to a constant where the format is one, as in the interpreter's handlers. */
static inline unsigned format_properties(unsigned format)
{
#define AS_PROPERTY_ROW(name, ...) PROPERTIES_##name,
    static const uint16_t properties[] = { RV_FORMATS(AS_PROPERTY_ROW) };
    return properties[format];
}

/* Whether it has any of these. */
static inline bool insn_has(struct insn i, uint32_t properties)
{
    return encodings[i.op].properties & properties;
}

static inline unsigned insn_bits(struct insn i) { return encodings[i.op].bits; }

/* From the first 16 bits. Longer encodings are illegal, which their first 32 bits show. */
static inline unsigned insn_length(uint32_t word) { return (word & 3) == 3 ? 4 : 2; }

/* Ignores the upper half of `word` if the instruction is compressed. */
struct insn decode(uint32_t word);

/* The 32-bit form of a compressed instruction, or 0 if it is reserved. */
uint32_t expand_compressed(uint16_t half);

/* Whether a CSR instruction writes its register. */
static inline bool csr_writes(struct insn i) { return i.op == OP_csrrw || i.op == OP_csrrwi || i.rs1 != 0; }

/* Whether rvbox implements the extension with this lower-case name. */
bool isa_has_extension(const char *name);

/* Whether a guest is told of it. A program that picks its code at run time would be slower with what the
 * compilers leave to the interpreter, so only one that was built for V is told of those. */
bool isa_is_shown(const char *name, bool is_built_for_v);

/* A bit for each extension whose name is one letter, from 'a', as in AT_HWCAP. It leaves out V. */
uint32_t isa_letters(void);

/* The standard extension that an illegal instruction belongs to, or NULL. */
const char *missing_extension(uint32_t word);
