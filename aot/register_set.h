#pragma once

#include "isa/insn.h"

/* A set of registers: x0 to x31, then f0 to f31. */
typedef uint64_t registers;

enum { FIRST_F = 32, REGISTER_COUNT = 64 };
#define ALL_REGISTERS (~(registers)1)
#define X_REGISTERS ((registers)UINT32_MAX - 1)

/* A fault handler needs these in the context. */
#define ALWAYS_STORED ((registers)1 << X_GP | (registers)1 << X_TP)

/* A signal handler, an unwinder or a debugger may read these at any safepoint, though no instruction does:
 * ra, sp, gp, tp, s0 to s11 and fs0 to fs11. */
#define CALLEE_SAVED ((registers)0x0ffc0300)
#define OBSERVABLE (1 << X_RA | 1 << X_SP | ALWAYS_STORED | CALLEE_SAVED | CALLEE_SAVED << FIRST_F)

static inline registers one_register(unsigned r) { return (registers)1 << r; }

/* `r` takes each member's number in turn. */
#define FOR_EACH_REGISTER(r, set)                                                                            \
    for (registers r##_left = (set), r; r##_left && (r = __builtin_ctzll(r##_left), true);                   \
         r##_left &= r##_left - 1)

registers insn_reads(struct insn i);
registers insn_writes(struct insn i);

static inline unsigned access_size(struct insn i) { return encodings[i.op].bits / 8; }
static inline bool insn_accesses(struct insn i)
{
    return format_operands(i.format) & (READS_MEMORY | WRITES_MEMORY);
}
static inline bool insn_stores(struct insn i) { return format_operands(i.format) & WRITES_MEMORY; }

/* The register that an instruction only copies, or -1. */
int insn_copies(struct insn i);

/* Whether its result is sign-extended from 32 bits, if `words` are. */
bool insn_gives_word(struct insn i, registers words);

/* The width of an instruction's floating-point operands, if it has any. */
static inline unsigned insn_float_bits_read(struct insn i)
{
    return i.op == OP_fcvt_s_d ? 64 : i.op == OP_fcvt_d_s ? 32 : encodings[i.op].bits;
}
