/* The x86-64 instructions that native code may use. An opcode with no row is refused. */
#pragma once

#include <stdint.h>

/* How many bytes a memory operand has. The short names keep a row on one line. */
enum width {
    B = 1,
    W,
    D,
    Q,
    O, /* 1, 2, 4, 8 and 16 */
    V, /* the operand size: 2, 4 or 8 */
    Y, /* 4, or 8 with REX.W or VEX.W */
    X,
    X2,
    X4,
    X8,  /* the vector's 16 or 32, and a half, a quarter and an eighth of that */
    DUP, /* 8 or 32 */
    NO_MEMORY,
};

/* A row is a sum of these. It has a ModRM byte if it has a width. */
enum {
    WIDTH_BITS = 15,
    IB = 1 << 4, /* the immediate: a byte; 2 or 4 bytes; the operand size */
    IZ = 2 << 4,
    IV = 3 << 4,
    IMMEDIATE_BITS = 3 << 4,

    /* Which fields name general registers; and whether as bytes, where 4 to 7 can be ah to bh. */
    REG = 1 << 6,
    RM = 1 << 7,
    VVVV = 1 << 8,
    IN_OPCODE = 1 << 9,
    REG8 = 1 << 10 | REG,
    RM8 = 1 << 11 | RM,

    SETS_RAX = 1 << 12,
    SETS_RDX = 1 << 13,
    WRITES = 1 << 14, /* its memory operand */
    FPU = 1 << 15,    /* reads or writes MXCSR */
    PLAIN = 1 << 16,  /* may be written without VEX */
    VEX = 1 << 17,    /* may be written with it */
    SSE = PLAIN | VEX,

    ROLE_SHIFT = 18,
    GROUP_SHIFT = 22, /* its reg field chooses a row of `groups`, which is added */
};

/* In this order, since the checks compare them: those before NOP access their memory operand, and take
 * prefixes. */
enum role {
    COMPUTES,
    ANDS,
    NOP,
    LEA,
    PUSH,
    POP,
    RETURN,
    CALL,
    JUMP,
    BRANCH,
    CALL_THROUGH,
    JUMP_THROUGH,
    TABLE
};
#define ROLE(name) ((name) << ROLE_SHIFT)

enum group {
    NO_GROUP,
    ALU,
    SHIFT,
    MOVE,
    UNARY8,
    UNARY,
    STEP8,
    STEP,
    BIT,
    STATE,
    LOWEST_BIT,
    HINT,
    VECTOR_SHIFT
};
#define GROUP(name) ((name) << GROUP_SHIFT)

/* The opcode maps, and the prefixes that are part of an opcode, as VEX numbers them. */
enum { MAP_NONE, MAP_0F, MAP_0F38, MAP_0F3A };
enum { NP, P66, PF3, PF2 };

// clang-format off
static const uint32_t groups[][8] = {
    [ALU]        = { WRITES, WRITES, WRITES, WRITES, WRITES | ROLE(ANDS), WRITES, WRITES, RM },
    [SHIFT]      = { [0 ... 5] = WRITES, [7] = WRITES },
    [MOVE]       = { WRITES },
    [UNARY8]     = { IB, 0, WRITES, WRITES, [4 ... 7] = SETS_RAX },            /* test, not, neg, mul, div */
    [UNARY]      = { IZ, 0, WRITES, WRITES, [4 ... 7] = SETS_RAX | SETS_RDX },
    [STEP8]      = { WRITES, WRITES },                                         /* inc, dec */
    [STEP]       = { WRITES, WRITES, ROLE(CALL_THROUGH), 0, ROLE(JUMP_THROUGH) },
    [BIT]        = { [4] = RM, WRITES, WRITES, WRITES },                       /* bt, bts, btr, btc */
    [STATE]      = { [3] = WRITES | FPU },                                     /* stmxcsr */
    [LOWEST_BIT] = { [1 ... 3] = VVVV },                                       /* blsr, blsmsk, blsi */
    [HINT]       = { RM | ROLE(NOP) },
    [VECTOR_SHIFT] = { [2] = IB, IB, IB, [6] = IB, IB },
};

/* An integer instruction, to which 0x66 gives 16-bit operands. */
#define INTEGER(map, opcodes, form) [map][NP][opcodes] = PLAIN | (form), [map][P66][opcodes] = PLAIN | (form)
#define ONE(opcodes, form) INTEGER(MAP_NONE, opcodes, form)
#define TWO(opcodes, form) INTEGER(MAP_0F, opcodes, form)
#define BARE(map, opcodes, form) [map][NP][opcodes] = PLAIN | (form)
#define ARITHMETIC(first, writes, role)                                                                      \
    ONE(first, B | REG8 | RM8 | (writes)),  ONE((first) + 1, V | REG | RM | (writes)),                       \
    ONE((first) + 2, B | REG8 | RM8),       ONE((first) + 3, V | REG | RM | ROLE(role)),                     \
    ONE((first) + 4, IB | SETS_RAX),        ONE((first) + 5, IZ | SETS_RAX | ROLE(role))

/* Without a prefix, most opcodes of vector integers are MMX's, whose registers are the host's x87 stack. */
#define ROW(map, prefix, opcodes, form) [map][prefix][opcodes] = (form)
#define VECTOR(map, opcodes, form) ROW(map, P66, opcodes, form)
#define PACKED(opcodes, form) ROW(MAP_0F, NP, opcodes, SSE | (form)), VECTOR(MAP_0F, opcodes, SSE | (form))
#define SCALAR(opcodes, form) ROW(MAP_0F, PF3, opcodes, SSE | D | (form)), ROW(MAP_0F, PF2, opcodes, SSE | Q | (form))
#define FLOAT(opcodes, form) PACKED(opcodes, X | (form)), SCALAR(opcodes, form)
#define EXTEND(first)                                                                                        \
    VECTOR(MAP_0F38, first, SSE | X2),       VECTOR(MAP_0F38, (first) + 1, SSE | X4),                        \
    VECTOR(MAP_0F38, (first) + 2, SSE | X8), VECTOR(MAP_0F38, (first) + 3, SSE | X2),                        \
    VECTOR(MAP_0F38, (first) + 4, SSE | X4), VECTOR(MAP_0F38, (first) + 5, SSE | X2)
#define FUSED_PAIR(first) VECTOR(MAP_0F38, first, VEX | X | FPU), VECTOR(MAP_0F38, (first) + 1, VEX | Y | FPU)
#define FUSED(first) FUSED_PAIR(first), FUSED_PAIR((first) + 2), FUSED_PAIR((first) + 4), FUSED_PAIR((first) + 6)

static const uint32_t forms[4][4][256] = {
    ARITHMETIC(0x00, WRITES, COMPUTES), ARITHMETIC(0x08, WRITES, COMPUTES),    /* add, or */
    ARITHMETIC(0x10, WRITES, COMPUTES), ARITHMETIC(0x18, WRITES, COMPUTES),    /* adc, sbb */
    ARITHMETIC(0x20, WRITES, ANDS),     ARITHMETIC(0x28, WRITES, COMPUTES),    /* and, sub */
    ARITHMETIC(0x30, WRITES, COMPUTES), ARITHMETIC(0x38, 0, COMPUTES),         /* xor, cmp */
    BARE(MAP_NONE, 0x50 ... 0x57, IN_OPCODE | ROLE(PUSH)),
    BARE(MAP_NONE, 0x58 ... 0x5f, IN_OPCODE | ROLE(POP)),
    BARE(MAP_NONE, 0x63, D | REG | RM),                                        /* movslq */
    ONE(0x69, V | REG | RM | IZ),       ONE(0x6b, V | REG | RM | IB),          /* imul */
    BARE(MAP_NONE, 0x70 ... 0x7f, IB | ROLE(BRANCH)),
    ONE(0x80, B | RM8 | IB | GROUP(ALU)),
    ONE(0x81, V | RM | IZ | GROUP(ALU)), ONE(0x83, V | RM | IB | GROUP(ALU)),
    ONE(0x84, B | REG8 | RM8),          ONE(0x85, V | REG | RM),               /* test */
    ONE(0x86, B | REG8 | RM8 | WRITES), ONE(0x87, V | REG | RM | WRITES),      /* xchg */
    ONE(0x88, B | REG8 | RM8 | WRITES), ONE(0x89, V | REG | RM | WRITES),      /* mov */
    ONE(0x8a, B | REG8 | RM8),          ONE(0x8b, V | REG | RM),
    ONE(0x8d, V | REG | RM | ROLE(LEA)),
    ONE(0x90 ... 0x97, IN_OPCODE | SETS_RAX),                                  /* nop, xchg */
    ONE(0x98, SETS_RAX),                ONE(0x99, SETS_RDX),                   /* cltq, cqto */
    ONE(0xa8, IB),                      ONE(0xa9, IZ),                         /* test */
    ONE(0xb0 ... 0xb7, IN_OPCODE | RM8 | IB), ONE(0xb8 ... 0xbf, IN_OPCODE | IV), /* mov */
    ONE(0xc0, B | RM8 | IB | GROUP(SHIFT)), ONE(0xc1, V | RM | IB | GROUP(SHIFT)),
    BARE(MAP_NONE, 0xc3, ROLE(RETURN)),
    ONE(0xc6, B | RM8 | IB | GROUP(MOVE)), ONE(0xc7, V | RM | IZ | GROUP(MOVE)),
    ONE(0xd0, B | RM8 | GROUP(SHIFT)),  ONE(0xd1, V | RM | GROUP(SHIFT)),
    ONE(0xd2, B | RM8 | GROUP(SHIFT)),  ONE(0xd3, V | RM | GROUP(SHIFT)),
    BARE(MAP_NONE, 0xe8, IZ | ROLE(CALL)),
    BARE(MAP_NONE, 0xe9, IZ | ROLE(JUMP)), BARE(MAP_NONE, 0xeb, IB | ROLE(JUMP)),
    ONE(0xf6, B | RM8 | GROUP(UNARY8)), ONE(0xf7, V | RM | GROUP(UNARY)),
    ONE(0xfe, B | RM8 | GROUP(STEP8)),  ONE(0xff, V | RM | GROUP(STEP)),

    BARE(MAP_0F, 0x0b, ROLE(TABLE)),                                           /* ud2 */
    TWO(0x1f, V | GROUP(HINT)),
    TWO(0x40 ... 0x4f, V | REG | RM),                                          /* cmov */
    BARE(MAP_0F, 0x80 ... 0x8f, IZ | ROLE(BRANCH)),
    TWO(0x90 ... 0x9f, B | RM8 | WRITES),                                      /* set */
    /* bt, bts, btr and btc. With a memory operand, the bit's number would be part of the address. */
    TWO(0xa3, NO_MEMORY | REG | RM),    TWO(0xab, NO_MEMORY | REG | RM),
    TWO(0xb3, NO_MEMORY | REG | RM),    TWO(0xbb, NO_MEMORY | REG | RM),
    TWO(0xba, V | RM | IB | GROUP(BIT)),
    TWO(0xa4, V | REG | RM | WRITES | IB), TWO(0xa5, V | REG | RM | WRITES),   /* shld */
    TWO(0xac, V | REG | RM | WRITES | IB), TWO(0xad, V | REG | RM | WRITES),   /* shrd */
    ROW(MAP_0F, NP, 0xae, SSE | D | RM | GROUP(STATE)),
    TWO(0xaf, V | REG | RM),                                                   /* imul */
    TWO(0xb1, V | REG | RM | WRITES | SETS_RAX),                               /* cmpxchg */
    TWO(0xb6, B | REG | RM8),           TWO(0xb7, W | REG | RM),               /* movz */
    TWO(0xbe, B | REG | RM8),           TWO(0xbf, W | REG | RM),               /* movs */
    TWO(0xbc ... 0xbd, V | REG | RM),                                          /* bsf, bsr */
    ROW(MAP_0F, PF3, 0xb8, PLAIN | V | REG | RM),                              /* popcnt */
    ROW(MAP_0F, PF3, 0xbc ... 0xbd, PLAIN | V | REG | RM),                     /* tzcnt, lzcnt */
    TWO(0xc1, V | REG | RM | WRITES),                                          /* xadd */
    BARE(MAP_0F, 0xc8 ... 0xcf, IN_OPCODE),                                    /* bswap */
    INTEGER(MAP_0F38, 0xf0, V | REG | RM), INTEGER(MAP_0F38, 0xf1, V | REG | RM | WRITES), /* movbe */
    ROW(MAP_0F38, NP, 0xf2, VEX | Y | REG | RM | VVVV),                        /* andn */
    ROW(MAP_0F38, NP, 0xf3, VEX | Y | RM | GROUP(LOWEST_BIT)),
    ROW(MAP_0F38, NP, 0xf5, VEX | Y | REG | RM | VVVV),                        /* bzhi */
    ROW(MAP_0F38, PF3, 0xf5, VEX | Y | REG | RM | VVVV | ROLE(ANDS)),          /* pext gives no more than its mask */
    ROW(MAP_0F38, PF2, 0xf5, VEX | Y | REG | RM | VVVV),                       /* pdep */
    ROW(MAP_0F38, PF2, 0xf6, VEX | Y | REG | RM | VVVV),                       /* mulx */
    ROW(MAP_0F38, NP ... PF2, 0xf7, VEX | Y | REG | RM | VVVV),                /* bextr, shlx, sarx, shrx */
    ROW(MAP_0F3A, PF2, 0xf0, VEX | Y | REG | RM | IB),                         /* rorx */

    /* Floating point */
    FLOAT(0x10, 0),                     FLOAT(0x11, WRITES),                   /* movups, movss */
    PACKED(0x12, Q),                    PACKED(0x13, Q | WRITES),              /* movlps */
    PACKED(0x16, Q),                    PACKED(0x17, Q | WRITES),              /* movhps */
    ROW(MAP_0F, PF3, 0x12, SSE | X),    ROW(MAP_0F, PF3, 0x16, SSE | X),       /* movsldup, movshdup */
    ROW(MAP_0F, PF2, 0x12, SSE | DUP),                                         /* movddup */
    PACKED(0x14 ... 0x15, X),                                                  /* unpcklps, unpckhps */
    PACKED(0x28, X),                    PACKED(0x29, X | WRITES),              /* movaps */
    ROW(MAP_0F, PF3 ... PF2, 0x2a, SSE | Y | RM | FPU),                        /* cvtsi2ss */
    SCALAR(0x2c ... 0x2d, REG | FPU),                                          /* cvttss2si, cvtss2si */
    ROW(MAP_0F, NP, 0x2e ... 0x2f, SSE | D | FPU), VECTOR(MAP_0F, 0x2e ... 0x2f, SSE | Q | FPU), /* comiss */
    PACKED(0x50, NO_MEMORY | REG),                                             /* movmskps */
    FLOAT(0x51, FPU),                   FLOAT(0x58 ... 0x59, FPU),             /* sqrt; add, mul */
    FLOAT(0x5c ... 0x5f, FPU),          FLOAT(0xc2, IB | FPU),                 /* sub, min, div, max; cmp */
    PACKED(0x54 ... 0x57, X),           PACKED(0xc6, X | IB),                  /* and, andn, or, xor; shufps */
    ROW(MAP_0F, NP, 0x5a, SSE | X2 | FPU), VECTOR(MAP_0F, 0x5a, SSE | X | FPU), SCALAR(0x5a, FPU), /* cvt */
    ROW(MAP_0F, NP ... PF3, 0x5b, SSE | X | FPU),
    VECTOR(MAP_0F, 0xe6, SSE | X | FPU), ROW(MAP_0F, PF3, 0xe6, SSE | X2 | FPU), ROW(MAP_0F, PF2, 0xe6, SSE | X | FPU),
    FUSED(0x98), FUSED(0xa8), FUSED(0xb8),
    VECTOR(MAP_0F3A, 0x08 ... 0x09, SSE | X | IB | FPU),                       /* round */
    VECTOR(MAP_0F3A, 0x0a, SSE | D | IB | FPU), VECTOR(MAP_0F3A, 0x0b, SSE | Q | IB | FPU),

    /* Vectors: moves */
    ROW(MAP_0F, NP, 0x77, VEX),                                                /* vzeroupper */
    VECTOR(MAP_0F, 0x6e, SSE | Y | RM), VECTOR(MAP_0F, 0x7e, SSE | Y | RM | WRITES), /* movd */
    ROW(MAP_0F, PF3, 0x7e, SSE | Q),    VECTOR(MAP_0F, 0xd6, SSE | Q | WRITES), /* movq */
    ROW(MAP_0F, P66 ... PF3, 0x6f, SSE | X), ROW(MAP_0F, P66 ... PF3, 0x7f, SSE | X | WRITES), /* movdqu */
    VECTOR(MAP_0F, 0xd7, SSE | NO_MEMORY | REG),                               /* pmovmskb */
    VECTOR(MAP_0F, 0xc4, SSE | W | RM | IB), VECTOR(MAP_0F, 0xc5, SSE | NO_MEMORY | REG | IB), /* pinsrw, pextrw */
    VECTOR(MAP_0F3A, 0x14, SSE | B | RM | IB | WRITES), VECTOR(MAP_0F3A, 0x15, SSE | W | RM | IB | WRITES), /* pextr */
    VECTOR(MAP_0F3A, 0x16, SSE | Y | RM | IB | WRITES), VECTOR(MAP_0F3A, 0x17, SSE | D | RM | IB | WRITES),
    VECTOR(MAP_0F3A, 0x20, SSE | B | RM | IB), VECTOR(MAP_0F3A, 0x22, SSE | Y | RM | IB), /* pinsr */
    VECTOR(MAP_0F3A, 0x21, SSE | D | IB),                                      /* insertps */
    VECTOR(MAP_0F3A, 0x18, VEX | O | IB), VECTOR(MAP_0F3A, 0x19, VEX | O | IB | WRITES), /* vinsert, vextract */
    VECTOR(MAP_0F3A, 0x38, VEX | O | IB), VECTOR(MAP_0F3A, 0x39, VEX | O | IB | WRITES),
    VECTOR(MAP_0F38, 0x18, VEX | D), VECTOR(MAP_0F38, 0x19, VEX | Q), VECTOR(MAP_0F38, 0x1a, VEX | O), /* vbroadcast */
    VECTOR(MAP_0F38, 0x58, VEX | D), VECTOR(MAP_0F38, 0x59, VEX | Q), VECTOR(MAP_0F38, 0x5a, VEX | O),
    VECTOR(MAP_0F38, 0x78, VEX | B), VECTOR(MAP_0F38, 0x79, VEX | W),
    EXTEND(0x20), EXTEND(0x30),                                                /* pmovsx, pmovzx */

    /* Vectors: integer arithmetic, comparisons, shifts, shuffles and blends */
    VECTOR(MAP_0F, 0x60 ... 0x6d, SSE | X), ROW(MAP_0F, P66 ... PF2, 0x70, SSE | X | IB),
    VECTOR(MAP_0F, 0x71 ... 0x73, SSE | NO_MEMORY | GROUP(VECTOR_SHIFT)),
    VECTOR(MAP_0F, 0x74 ... 0x76, SSE | X), VECTOR(MAP_0F, 0xd1 ... 0xd3, SSE | O),
    VECTOR(MAP_0F, 0xd4 ... 0xd5, SSE | X), VECTOR(MAP_0F, 0xd8 ... 0xe0, SSE | X),
    VECTOR(MAP_0F, 0xe1 ... 0xe2, SSE | O), VECTOR(MAP_0F, 0xe3 ... 0xe5, SSE | X),
    VECTOR(MAP_0F, 0xe8 ... 0xef, SSE | X), VECTOR(MAP_0F, 0xf1 ... 0xf3, SSE | O),
    VECTOR(MAP_0F, 0xf4 ... 0xf6, SSE | X), VECTOR(MAP_0F, 0xf8 ... 0xfe, SSE | X),
    VECTOR(MAP_0F38, 0x00 ... 0x0b, SSE | X), VECTOR(MAP_0F38, 0x0c ... 0x0f, VEX | X),
    VECTOR(MAP_0F38, 0x10, PLAIN | X),      VECTOR(MAP_0F38, 0x14 ... 0x15, PLAIN | X),
    VECTOR(MAP_0F38, 0x16, VEX | X),        VECTOR(MAP_0F38, 0x17, SSE | X),
    VECTOR(MAP_0F38, 0x1c ... 0x1e, SSE | X), VECTOR(MAP_0F38, 0x28 ... 0x29, SSE | X),
    VECTOR(MAP_0F38, 0x2b, SSE | X),        VECTOR(MAP_0F38, 0x36, VEX | X),
    VECTOR(MAP_0F38, 0x37 ... 0x41, SSE | X), VECTOR(MAP_0F38, 0x45 ... 0x47, VEX | X),
    VECTOR(MAP_0F3A, 0x00 ... 0x02, VEX | X | IB), VECTOR(MAP_0F3A, 0x04 ... 0x06, VEX | X | IB),
    VECTOR(MAP_0F3A, 0x0c ... 0x0f, SSE | X | IB), VECTOR(MAP_0F3A, 0x46, VEX | X | IB),
    VECTOR(MAP_0F3A, 0x4a ... 0x4c, VEX | X | IB),
};
// clang-format on
