#pragma once

#include "isa/insn.h"

/* A set of registers: x0 to x31, then f0 to f31, with room for the vector registers above them. */
typedef unsigned __int128 registers;

enum { FIRST_F = 32, REGISTER_COUNT = 64 };
#define X_REGISTERS ((registers)UINT32_MAX - 1) /* without x0, which holds nothing */
#define F_REGISTERS ((registers)UINT32_MAX << FIRST_F)
#define ALL_REGISTERS (X_REGISTERS | F_REGISTERS)

/* A fault handler needs these in the context. */
#define ALWAYS_STORED ((registers)1 << X_GP | (registers)1 << X_TP)

#define CALLEE_SAVED ((registers)0x0ffc0300) /* s0 to s11 */

/* A signal handler, an unwinder or a debugger may read these at any safepoint, though no instruction does:
 * ra, sp, gp, tp, s0 to s11 and fs0 to fs11. */
#define OBSERVABLE (1 << X_RA | 1 << X_SP | ALWAYS_STORED | CALLEE_SAVED | CALLEE_SAVED << FIRST_F)

static inline registers one_register(unsigned r) { return (registers)1 << r; }

static inline unsigned first_register(registers set)
{
    return (uint64_t)set ? __builtin_ctzll(set) : 64 + __builtin_ctzll(set >> 64);
}

/* `r` takes each member's number in turn. */
#define FOR_EACH_REGISTER(r, set)                                                                            \
    for (registers r##_left = (set); r##_left; r##_left = 0)                                                 \
        for (unsigned r; r##_left && (r = first_register(r##_left), true); r##_left &= r##_left - 1)

registers insn_reads(struct insn i);
registers insn_writes(struct insn i);

static inline unsigned access_size(struct insn i) { return insn_bits(i) / 8; }
static inline bool insn_accesses(struct insn i) { return insn_has(i, READS_MEMORY | WRITES_MEMORY); }
static inline bool insn_stores(struct insn i) { return insn_has(i, WRITES_MEMORY); }

/* The register that an instruction only copies, or -1. */
int insn_copies(struct insn i);

/* The width of an instruction's floating-point operands, if it has any. */
static inline unsigned insn_float_bits_read(struct insn i)
{
    return i.op == OP_fcvt_s_d ? 64 : i.op == OP_fcvt_d_s ? 32 : insn_bits(i);
}
