/* The instruction set, as three lists: extensions, instructions and formats. The decoder, the disassembler,
 * the interpreter and the translator all expand these. Nothing may rest on the order of their rows: what a
 * pass needs to know is a column, or a flag of enum property in insn.h. */
#pragma once

// clang-format off
/* Every extension that rvbox implements, by its name in an ISA string. The letters are in their canonical order. */
#define RV_EXTENSIONS(X)                                                                           \
    X(i) X(m) X(a) X(f) X(d) X(zicsr) X(zifencei) X(zba) X(zbb) X(zbs) X(zicond)                   \
    X(zfhmin) X(zfa) X(zimop) X(zawrs) X(zicbom) X(zicboz) X(zvbb) X(zvfhmin)                      \
    /* Other encodings of these, and counters, which compressed.c and decode.c know. */            \
    X(c) X(zcb) X(zcmop) X(zicntr)                                                                 \
    /* V, and names for parts or groups. */                                                        \
    X(g) X(b) X(zmmul) X(zaamo) X(zalrsc) X(zca) X(zcd)                                            \
    X(v) X(zve32x) X(zve32f) X(zve64x) X(zve64f) X(zve64d) X(zvkb)                                 \
    /* Hints, and properties of a machine, which add no instruction. */                            \
    X(zihintpause) X(zihintntl) X(zicbop) X(zihpm) X(zic64b) X(ziccamoa) X(ziccif) X(zicclsm)      \
    X(ziccrse) X(za64rs) X(za128rs) X(zkt) X(zvkt) X(ztso)

/* Every instruction, as its 32-bit encoding. A dot in its name is written as an underscore. Its meaning is the
 * function op_MEANING in meaning.h, which gets the width; for Zba that is the width of the index in rs1. A
 * vector row stands for many instructions, which vector_table.h and core/vector_memory.c tell apart. */
#define RV_INSNS(X) /* name, mask, match, format, meaning, width, extension, properties */                               \
    X(lui,       0x0000007f, 0x00000037, UPPER,     lui,          64, i,        FITS_WORD | LANEWISE)                    \
    X(auipc,     0x0000007f, 0x00000017, UPPER,     auipc,        64, i,        LANEWISE)                                \
    X(jal,       0x0000007f, 0x0000006f, JAL,       jal,          64, i,        LANEWISE)                                \
    X(jalr,      0x0000707f, 0x00000067, JALR,      jalr,         64, i,        0)                                       \
    X(beq,       0x0000707f, 0x00000063, BRANCH,    beq,          64, i,        LANEWISE)                                \
    X(bne,       0x0000707f, 0x00001063, BRANCH,    bne,          64, i,        NEGATED | LANEWISE)                      \
    X(blt,       0x0000707f, 0x00004063, BRANCH,    blt,          64, i,        ORDERED | LANEWISE)                      \
    X(bge,       0x0000707f, 0x00005063, BRANCH,    bge,          64, i,        ORDERED | NEGATED | LANEWISE)            \
    X(bltu,      0x0000707f, 0x00006063, BRANCH,    bltu,         64, i,        UNSIGNED | ORDERED | LANEWISE)           \
    X(bgeu,      0x0000707f, 0x00007063, BRANCH,    bgeu,         64, i,        UNSIGNED | ORDERED | NEGATED | LANEWISE) \
    X(lb,        0x0000707f, 0x00000003, LOAD,      load,          8, i,        FITS_WORD | LANEWISE)                    \
    X(lh,        0x0000707f, 0x00001003, LOAD,      load,         16, i,        FITS_WORD | LANEWISE)                    \
    X(lw,        0x0000707f, 0x00002003, LOAD,      load,         32, i,        FITS_WORD | LANEWISE)                    \
    X(ld,        0x0000707f, 0x00003003, LOAD,      load,         64, i,        LANEWISE)                                \
    X(lbu,       0x0000707f, 0x00004003, LOAD,      loadu,         8, i,        UNSIGNED | FITS_WORD | LANEWISE)         \
    X(lhu,       0x0000707f, 0x00005003, LOAD,      loadu,        16, i,        UNSIGNED | FITS_WORD | LANEWISE)         \
    X(lwu,       0x0000707f, 0x00006003, LOAD,      loadu,        32, i,        UNSIGNED | LANEWISE)                     \
    X(sb,        0x0000707f, 0x00000023, STORE,     store,         8, i,        LANEWISE)                                \
    X(sh,        0x0000707f, 0x00001023, STORE,     store,        16, i,        LANEWISE)                                \
    X(sw,        0x0000707f, 0x00002023, STORE,     store,        32, i,        LANEWISE)                                \
    X(sd,        0x0000707f, 0x00003023, STORE,     store,        64, i,        LANEWISE)                                \
    X(addi,      0x0000707f, 0x00000013, IMM,       add,          64, i,        LANEWISE)                                \
    X(slti,      0x0000707f, 0x00002013, IMM,       slt,          64, i,        FITS_WORD | SELECTS | LANEWISE)          \
    X(sltiu,     0x0000707f, 0x00003013, IMM,       sltu,         64, i,        FITS_WORD | SELECTS | LANEWISE)          \
    X(xori,      0x0000707f, 0x00004013, IMM,       xor,          64, i,        BITWISE | LANEWISE)                      \
    X(ori,       0x0000707f, 0x00006013, IMM,       or,           64, i,        BITWISE | LANEWISE)                      \
    X(andi,      0x0000707f, 0x00007013, IMM,       and,          64, i,        BITWISE | LANEWISE)                      \
    X(addiw,     0x0000707f, 0x0000001b, IMM,       add,          32, i,        W_FORM | LANEWISE)                       \
    X(slli,      0xfc00707f, 0x00001013, SHIFT,     sll,          64, i,        LANEWISE)                                \
    X(slliw,     0xfe00707f, 0x0000101b, SHIFT,     sll,          32, i,        W_FORM | LANEWISE)                       \
    X(srli,      0xfc00707f, 0x00005013, SHIFT,     srl,          64, i,        LANEWISE)                                \
    X(srliw,     0xfe00707f, 0x0000501b, SHIFT,     srl,          32, i,        W_FORM | LANEWISE)                       \
    X(srai,      0xfc00707f, 0x40005013, SHIFT,     sra,          64, i,        LANEWISE)                                \
    X(sraiw,     0xfe00707f, 0x4000501b, SHIFT,     sra,          32, i,        W_FORM | LANEWISE)                       \
    X(add,       0xfe00707f, 0x00000033, REG,       add,          64, i,        LANEWISE)                                \
    X(addw,      0xfe00707f, 0x0000003b, REG,       add,          32, i,        W_FORM | LANEWISE)                       \
    X(sub,       0xfe00707f, 0x40000033, REG,       sub,          64, i,        LANEWISE)                                \
    X(subw,      0xfe00707f, 0x4000003b, REG,       sub,          32, i,        W_FORM | LANEWISE)                       \
    X(sll,       0xfe00707f, 0x00001033, REG,       sll,          64, i,        LANEWISE)                                \
    X(sllw,      0xfe00707f, 0x0000103b, REG,       sll,          32, i,        W_FORM | LANEWISE)                       \
    X(slt,       0xfe00707f, 0x00002033, REG,       slt,          64, i,        FITS_WORD | SELECTS | LANEWISE)          \
    X(sltu,      0xfe00707f, 0x00003033, REG,       sltu,         64, i,        FITS_WORD | SELECTS | LANEWISE)          \
    X(xor,       0xfe00707f, 0x00004033, REG,       xor,          64, i,        BITWISE | LANEWISE)                      \
    X(srl,       0xfe00707f, 0x00005033, REG,       srl,          64, i,        LANEWISE)                                \
    X(srlw,      0xfe00707f, 0x0000503b, REG,       srl,          32, i,        W_FORM | LANEWISE)                       \
    X(sra,       0xfe00707f, 0x40005033, REG,       sra,          64, i,        LANEWISE)                                \
    X(sraw,      0xfe00707f, 0x4000503b, REG,       sra,          32, i,        W_FORM | LANEWISE)                       \
    X(or,        0xfe00707f, 0x00006033, REG,       or,           64, i,        BITWISE | LANEWISE)                      \
    X(and,       0xfe00707f, 0x00007033, REG,       and,          64, i,        BITWISE | LANEWISE)                      \
    X(fence,     0x0000707f, 0x0000000f, FENCE,     fence,         0, i,        0)                                       \
    X(ecall,     0xffffffff, 0x00000073, SYSTEM,    ecall,         0, i,        0)                                       \
    X(ebreak,    0xffffffff, 0x00100073, SYSTEM,    ebreak,        0, i,        0)                                       \
    X(fence_i,   0x0000707f, 0x0000100f, SYSTEM,    fence_i,       0, zifencei, 0)                                       \
    X(csrrw,     0x0000707f, 0x00001073, CSR,       csrrw,        64, zicsr,    0)                                       \
    X(csrrwi,    0x0000707f, 0x00005073, CSR_IMM,   csrrw,        64, zicsr,    0)                                       \
    X(csrrs,     0x0000707f, 0x00002073, CSR,       csrrs,        64, zicsr,    0)                                       \
    X(csrrsi,    0x0000707f, 0x00006073, CSR_IMM,   csrrs,        64, zicsr,    0)                                       \
    X(csrrc,     0x0000707f, 0x00003073, CSR,       csrrc,        64, zicsr,    0)                                       \
    X(csrrci,    0x0000707f, 0x00007073, CSR_IMM,   csrrc,        64, zicsr,    0)                                       \
    X(mul,       0xfe00707f, 0x02000033, REG,       mul,          64, m,        SLOW | LANEWISE)                         \
    X(mulw,      0xfe00707f, 0x0200003b, REG,       mul,          32, m,        W_FORM | SLOW | LANEWISE)                \
    X(mulh,      0xfe00707f, 0x02001033, REG,       mulh,         64, m,        SLOW)                                    \
    X(mulhsu,    0xfe00707f, 0x02002033, REG,       mulhsu,       64, m,        SLOW)                                    \
    X(mulhu,     0xfe00707f, 0x02003033, REG,       mulhu,        64, m,        SLOW)                                    \
    X(div,       0xfe00707f, 0x02004033, REG,       div,          64, m,        SLOW | SELECTS)                          \
    X(divw,      0xfe00707f, 0x0200403b, REG,       div,          32, m,        W_FORM | SLOW | SELECTS)                 \
    X(divu,      0xfe00707f, 0x02005033, REG,       divu,         64, m,        SLOW | SELECTS)                          \
    X(divuw,     0xfe00707f, 0x0200503b, REG,       divu,         32, m,        W_FORM | SLOW | SELECTS)                 \
    X(rem,       0xfe00707f, 0x02006033, REG,       rem,          64, m,        SLOW | SELECTS)                          \
    X(remw,      0xfe00707f, 0x0200603b, REG,       rem,          32, m,        W_FORM | SLOW | SELECTS)                 \
    X(remu,      0xfe00707f, 0x02007033, REG,       remu,         64, m,        SLOW | SELECTS)                          \
    X(remuw,     0xfe00707f, 0x0200703b, REG,       remu,         32, m,        W_FORM | SLOW | SELECTS)                 \
    X(lr_w,      0xf9f0707f, 0x1000202f, LR,        lr,           32, a,        0)                                       \
    X(lr_d,      0xf9f0707f, 0x1000302f, LR,        lr,           64, a,        0)                                       \
    X(sc_w,      0xf800707f, 0x1800202f, AMO,       sc,           32, a,        0)                                       \
    X(sc_d,      0xf800707f, 0x1800302f, AMO,       sc,           64, a,        0)                                       \
    X(amoswap_w, 0xf800707f, 0x0800202f, AMO,       amoswap,      32, a,        0)                                       \
    X(amoswap_d, 0xf800707f, 0x0800302f, AMO,       amoswap,      64, a,        0)                                       \
    X(amoadd_w,  0xf800707f, 0x0000202f, AMO,       amoadd,       32, a,        0)                                       \
    X(amoadd_d,  0xf800707f, 0x0000302f, AMO,       amoadd,       64, a,        0)                                       \
    X(amoxor_w,  0xf800707f, 0x2000202f, AMO,       amoxor,       32, a,        0)                                       \
    X(amoxor_d,  0xf800707f, 0x2000302f, AMO,       amoxor,       64, a,        0)                                       \
    X(amoand_w,  0xf800707f, 0x6000202f, AMO,       amoand,       32, a,        0)                                       \
    X(amoand_d,  0xf800707f, 0x6000302f, AMO,       amoand,       64, a,        0)                                       \
    X(amoor_w,   0xf800707f, 0x4000202f, AMO,       amoor,        32, a,        0)                                       \
    X(amoor_d,   0xf800707f, 0x4000302f, AMO,       amoor,        64, a,        0)                                       \
    X(amomin_w,  0xf800707f, 0x8000202f, AMO,       amomin,       32, a,        0)                                       \
    X(amomin_d,  0xf800707f, 0x8000302f, AMO,       amomin,       64, a,        0)                                       \
    X(amomax_w,  0xf800707f, 0xa000202f, AMO,       amomax,       32, a,        0)                                       \
    X(amomax_d,  0xf800707f, 0xa000302f, AMO,       amomax,       64, a,        0)                                       \
    X(amominu_w, 0xf800707f, 0xc000202f, AMO,       amominu,      32, a,        0)                                       \
    X(amominu_d, 0xf800707f, 0xc000302f, AMO,       amominu,      64, a,        0)                                       \
    X(amomaxu_w, 0xf800707f, 0xe000202f, AMO,       amomaxu,      32, a,        0)                                       \
    X(amomaxu_d, 0xf800707f, 0xe000302f, AMO,       amomaxu,      64, a,        0)                                       \
    X(flw,       0x0000707f, 0x00002007, F_LOAD,    fload,        32, f,        LANEWISE)                                \
    X(fsw,       0x0000707f, 0x00002027, F_STORE,   fstore,       32, f,        LANEWISE)                                \
    X(fmadd_s,   0x0600007f, 0x00000043, F_FUSED,   fmadd,        32, f,        LANEWISE)                                \
    X(fmsub_s,   0x0600007f, 0x00000047, F_FUSED,   fmsub,        32, f,        LANEWISE)                                \
    X(fnmsub_s,  0x0600007f, 0x0000004b, F_FUSED,   fnmsub,       32, f,        LANEWISE)                                \
    X(fnmadd_s,  0x0600007f, 0x0000004f, F_FUSED,   fnmadd,       32, f,        LANEWISE)                                \
    X(fadd_s,    0xfe00007f, 0x00000053, F_ARITH,   fadd,         32, f,        LANEWISE)                                \
    X(fsub_s,    0xfe00007f, 0x08000053, F_ARITH,   fsub,         32, f,        LANEWISE)                                \
    X(fmul_s,    0xfe00007f, 0x10000053, F_ARITH,   fmul,         32, f,        LANEWISE)                                \
    X(fdiv_s,    0xfe00007f, 0x18000053, F_ARITH,   fdiv,         32, f,        LANEWISE)                                \
    X(fsqrt_s,   0xfff0007f, 0x58000053, F_UNARY,   fsqrt,        32, f,        LANEWISE)                                \
    X(fsgnj_s,   0xfe00707f, 0x20000053, F_PICK,    fsgnj,        32, f,        LANEWISE)                                \
    X(fsgnjn_s,  0xfe00707f, 0x20001053, F_PICK,    fsgnjn,       32, f,        LANEWISE)                                \
    X(fsgnjx_s,  0xfe00707f, 0x20002053, F_PICK,    fsgnjx,       32, f,        LANEWISE)                                \
    X(fmin_s,    0xfe00707f, 0x28000053, F_ORDER,   fmin,         32, f,        LANEWISE)                                \
    X(fmax_s,    0xfe00707f, 0x28001053, F_ORDER,   fmax,         32, f,        LANEWISE)                                \
    X(fle_s,     0xfe00707f, 0xa0000053, F_COMPARE, fle,          32, f,        LANEWISE)                                \
    X(flt_s,     0xfe00707f, 0xa0001053, F_COMPARE, flt,          32, f,        LANEWISE)                                \
    X(feq_s,     0xfe00707f, 0xa0002053, F_COMPARE, feq,          32, f,        LANEWISE)                                \
    X(fcvt_w_s,  0xfff0007f, 0xc0000053, F_TO_X,    fcvt_to_w,    32, f,        LANEWISE)                                \
    X(fcvt_wu_s, 0xfff0007f, 0xc0100053, F_TO_X,    fcvt_to_wu,   32, f,        0)                                       \
    X(fcvt_l_s,  0xfff0007f, 0xc0200053, F_TO_X,    fcvt_to_l,    32, f,        0)                                       \
    X(fcvt_lu_s, 0xfff0007f, 0xc0300053, F_TO_X,    fcvt_to_lu,   32, f,        0)                                       \
    X(fcvt_s_w,  0xfff0007f, 0xd0000053, X_TO_F,    fcvt_from_w,  32, f,        LANEWISE)                                \
    X(fcvt_s_wu, 0xfff0007f, 0xd0100053, X_TO_F,    fcvt_from_wu, 32, f,        0)                                       \
    X(fcvt_s_l,  0xfff0007f, 0xd0200053, X_TO_F,    fcvt_from_l,  32, f,        0)                                       \
    X(fcvt_s_lu, 0xfff0007f, 0xd0300053, X_TO_F,    fcvt_from_lu, 32, f,        0)                                       \
    X(fclass_s,  0xfff0707f, 0xe0001053, F_MOVE_X,  fclass,       32, f,        0)                                       \
    X(fmv_x_w,   0xfff0707f, 0xe0000053, F_MOVE_X,  fmv_to_x,     32, f,        0)                                       \
    X(fmv_w_x,   0xfff0707f, 0xf0000053, X_MOVE_F,  fmv_from_x,   32, f,        0)                                       \
    X(fld,       0x0000707f, 0x00003007, F_LOAD,    fload,        64, d,        LANEWISE)                                \
    X(fsd,       0x0000707f, 0x00003027, F_STORE,   fstore,       64, d,        LANEWISE)                                \
    X(fmadd_d,   0x0600007f, 0x02000043, F_FUSED,   fmadd,        64, d,        LANEWISE)                                \
    X(fmsub_d,   0x0600007f, 0x02000047, F_FUSED,   fmsub,        64, d,        LANEWISE)                                \
    X(fnmsub_d,  0x0600007f, 0x0200004b, F_FUSED,   fnmsub,       64, d,        LANEWISE)                                \
    X(fnmadd_d,  0x0600007f, 0x0200004f, F_FUSED,   fnmadd,       64, d,        LANEWISE)                                \
    X(fadd_d,    0xfe00007f, 0x02000053, F_ARITH,   fadd,         64, d,        LANEWISE)                                \
    X(fsub_d,    0xfe00007f, 0x0a000053, F_ARITH,   fsub,         64, d,        LANEWISE)                                \
    X(fmul_d,    0xfe00007f, 0x12000053, F_ARITH,   fmul,         64, d,        LANEWISE)                                \
    X(fdiv_d,    0xfe00007f, 0x1a000053, F_ARITH,   fdiv,         64, d,        LANEWISE)                                \
    X(fsqrt_d,   0xfff0007f, 0x5a000053, F_UNARY,   fsqrt,        64, d,        LANEWISE)                                \
    X(fsgnj_d,   0xfe00707f, 0x22000053, F_PICK,    fsgnj,        64, d,        LANEWISE)                                \
    X(fsgnjn_d,  0xfe00707f, 0x22001053, F_PICK,    fsgnjn,       64, d,        LANEWISE)                                \
    X(fsgnjx_d,  0xfe00707f, 0x22002053, F_PICK,    fsgnjx,       64, d,        LANEWISE)                                \
    X(fmin_d,    0xfe00707f, 0x2a000053, F_ORDER,   fmin,         64, d,        LANEWISE)                                \
    X(fmax_d,    0xfe00707f, 0x2a001053, F_ORDER,   fmax,         64, d,        LANEWISE)                                \
    X(fle_d,     0xfe00707f, 0xa2000053, F_COMPARE, fle,          64, d,        LANEWISE)                                \
    X(flt_d,     0xfe00707f, 0xa2001053, F_COMPARE, flt,          64, d,        LANEWISE)                                \
    X(feq_d,     0xfe00707f, 0xa2002053, F_COMPARE, feq,          64, d,        LANEWISE)                                \
    X(fcvt_w_d,  0xfff0007f, 0xc2000053, F_TO_X,    fcvt_to_w,    64, d,        LANEWISE)                                \
    X(fcvt_wu_d, 0xfff0007f, 0xc2100053, F_TO_X,    fcvt_to_wu,   64, d,        0)                                       \
    X(fcvt_l_d,  0xfff0007f, 0xc2200053, F_TO_X,    fcvt_to_l,    64, d,        0)                                       \
    X(fcvt_lu_d, 0xfff0007f, 0xc2300053, F_TO_X,    fcvt_to_lu,   64, d,        0)                                       \
    X(fcvt_d_w,  0xfff0007f, 0xd2000053, X_TO_F,    fcvt_from_w,  64, d,        EXACT | LANEWISE)                        \
    X(fcvt_d_wu, 0xfff0007f, 0xd2100053, X_TO_F,    fcvt_from_wu, 64, d,        0)                                       \
    X(fcvt_d_l,  0xfff0007f, 0xd2200053, X_TO_F,    fcvt_from_l,  64, d,        0)                                       \
    X(fcvt_d_lu, 0xfff0007f, 0xd2300053, X_TO_F,    fcvt_from_lu, 64, d,        0)                                       \
    X(fclass_d,  0xfff0707f, 0xe2001053, F_MOVE_X,  fclass,       64, d,        0)                                       \
    X(fmv_x_d,   0xfff0707f, 0xe2000053, F_MOVE_X,  fmv_to_x,     64, d,        0)                                       \
    X(fmv_d_x,   0xfff0707f, 0xf2000053, X_MOVE_F,  fmv_from_x,   64, d,        0)                                       \
    X(fcvt_s_d,  0xfff0007f, 0x40100053, F_UNARY,   fcvt_resize,  32, d,        LANEWISE)                                \
    X(fcvt_d_s,  0xfff0007f, 0x42000053, F_UNARY,   fcvt_resize,  64, d,        EXACT | LANEWISE)                        \
    X(add_uw,    0xfe00707f, 0x0800003b, REG,       sh0add,       32, zba,      INDEXES | LANEWISE)                      \
    X(sh1add,    0xfe00707f, 0x20002033, REG,       sh1add,       64, zba,      INDEXES | LANEWISE)                      \
    X(sh1add_uw, 0xfe00707f, 0x2000203b, REG,       sh1add,       32, zba,      INDEXES | LANEWISE)                      \
    X(sh2add,    0xfe00707f, 0x20004033, REG,       sh2add,       64, zba,      INDEXES | LANEWISE)                      \
    X(sh2add_uw, 0xfe00707f, 0x2000403b, REG,       sh2add,       32, zba,      INDEXES | LANEWISE)                      \
    X(sh3add,    0xfe00707f, 0x20006033, REG,       sh3add,       64, zba,      INDEXES | LANEWISE)                      \
    X(sh3add_uw, 0xfe00707f, 0x2000603b, REG,       sh3add,       32, zba,      INDEXES | LANEWISE)                      \
    X(slli_uw,   0xfc00707f, 0x0800101b, SHIFT,     slli_uw,      32, zba,      LANEWISE)                                \
    X(andn,      0xfe00707f, 0x40007033, REG,       andn,         64, zbb,      LANEWISE)                                \
    X(orn,       0xfe00707f, 0x40006033, REG,       orn,          64, zbb,      LANEWISE)                                \
    X(xnor,      0xfe00707f, 0x40004033, REG,       xnor,         64, zbb,      LANEWISE)                                \
    X(max,       0xfe00707f, 0x0a006033, REG,       max,          64, zbb,      SELECTS | LANEWISE)                      \
    X(maxu,      0xfe00707f, 0x0a007033, REG,       maxu,         64, zbb,      SELECTS | LANEWISE)                      \
    X(min,       0xfe00707f, 0x0a004033, REG,       min,          64, zbb,      SELECTS | LANEWISE)                      \
    X(minu,      0xfe00707f, 0x0a005033, REG,       minu,         64, zbb,      SELECTS | LANEWISE)                      \
    X(rol,       0xfe00707f, 0x60001033, REG,       rol,          64, zbb,      LANEWISE)                                \
    X(rolw,      0xfe00707f, 0x6000103b, REG,       rol,          32, zbb,      W_FORM | LANEWISE)                       \
    X(ror,       0xfe00707f, 0x60005033, REG,       ror,          64, zbb,      LANEWISE)                                \
    X(rorw,      0xfe00707f, 0x6000503b, REG,       ror,          32, zbb,      W_FORM | LANEWISE)                       \
    X(rori,      0xfc00707f, 0x60005013, SHIFT,     ror,          64, zbb,      LANEWISE)                                \
    X(roriw,     0xfe00707f, 0x6000501b, SHIFT,     ror,          32, zbb,      W_FORM | LANEWISE)                       \
    X(clz,       0xfff0707f, 0x60001013, UNARY,     clz,          64, zbb,      0)                                       \
    X(clzw,      0xfff0707f, 0x6000101b, UNARY,     clz,          32, zbb,      0)                                       \
    X(ctz,       0xfff0707f, 0x60101013, UNARY,     ctz,          64, zbb,      0)                                       \
    X(ctzw,      0xfff0707f, 0x6010101b, UNARY,     ctz,          32, zbb,      0)                                       \
    X(cpop,      0xfff0707f, 0x60201013, UNARY,     cpop,         64, zbb,      0)                                       \
    X(cpopw,     0xfff0707f, 0x6020101b, UNARY,     cpop,         32, zbb,      0)                                       \
    X(sext_b,    0xfff0707f, 0x60401013, UNARY,     sext,          8, zbb,      LANEWISE)                                \
    X(sext_h,    0xfff0707f, 0x60501013, UNARY,     sext,         16, zbb,      LANEWISE)                                \
    X(zext_h,    0xfff0707f, 0x0800403b, UNARY,     zext,         16, zbb,      LANEWISE)                                \
    X(orc_b,     0xfff0707f, 0x28705013, UNARY,     orc_b,        64, zbb,      0)                                       \
    X(rev8,      0xfff0707f, 0x6b805013, UNARY,     rev8,         64, zbb,      0)                                       \
    X(bclr,      0xfe00707f, 0x48001033, REG,       bclr,         64, zbs,      0)                                       \
    X(bclri,     0xfc00707f, 0x48001013, SHIFT,     bclr,         64, zbs,      0)                                       \
    X(bext,      0xfe00707f, 0x48005033, REG,       bext,         64, zbs,      0)                                       \
    X(bexti,     0xfc00707f, 0x48005013, SHIFT,     bext,         64, zbs,      0)                                       \
    X(binv,      0xfe00707f, 0x68001033, REG,       binv,         64, zbs,      0)                                       \
    X(binvi,     0xfc00707f, 0x68001013, SHIFT,     binv,         64, zbs,      0)                                       \
    X(bset,      0xfe00707f, 0x28001033, REG,       bset,         64, zbs,      0)                                       \
    X(bseti,     0xfc00707f, 0x28001013, SHIFT,     bset,         64, zbs,      0)                                       \
    X(czero_eqz, 0xfe00707f, 0x0e005033, REG,       czero_eqz,    64, zicond,   SELECTS | LANEWISE)                      \
    X(czero_nez, 0xfe00707f, 0x0e007033, REG,       czero_nez,    64, zicond,   SELECTS | LANEWISE)                      \
    X(flh,       0x0000707f, 0x00001007, F_LOAD,    fload,        16, zfhmin,   STEPPED)                                 \
    X(fsh,       0x0000707f, 0x00001027, F_STORE,   fstore,       16, zfhmin,   STEPPED)                                 \
    X(fmv_x_h,   0xfff0707f, 0xe4000053, F_MOVE_X,  fmv_to_x,     16, zfhmin,   STEPPED)                                 \
    X(fmv_h_x,   0xfff0707f, 0xf4000053, X_MOVE_F,  fmv_from_x,   16, zfhmin,   STEPPED)                                 \
    X(fcvt_s_h,  0xfff0007f, 0x40200053, F_UNARY,   fcvt_from_h,  32, zfhmin,   STEPPED)                                 \
    X(fcvt_d_h,  0xfff0007f, 0x42200053, F_UNARY,   fcvt_from_h,  64, zfhmin,   STEPPED)                                 \
    X(fcvt_h_s,  0xfff0007f, 0x44000053, F_UNARY,   fcvt_to_h,    32, zfhmin,   STEPPED)                                 \
    X(fcvt_h_d,  0xfff0007f, 0x44100053, F_UNARY,   fcvt_to_h,    64, zfhmin,   STEPPED)                                 \
    X(fli_s,     0xfff0707f, 0xf0100053, F_CONST,   fli,          32, zfa,      0)                                       \
    X(fminm_s,   0xfe00707f, 0x28002053, F_ORDER,   fminm,        32, zfa,      STEPPED)                                 \
    X(fmaxm_s,   0xfe00707f, 0x28003053, F_ORDER,   fmaxm,        32, zfa,      STEPPED)                                 \
    X(fround_s,  0xfff0007f, 0x40400053, F_UNARY,   fround,       32, zfa,      STEPPED)                                 \
    X(froundnx_s, 0xfff0007f, 0x40500053, F_UNARY,   froundnx,     32, zfa,      STEPPED)                                \
    X(fleq_s,    0xfe00707f, 0xa0004053, F_COMPARE, fleq,         32, zfa,      STEPPED)                                 \
    X(fltq_s,    0xfe00707f, 0xa0005053, F_COMPARE, fltq,         32, zfa,      STEPPED)                                 \
    X(fli_d,     0xfff0707f, 0xf2100053, F_CONST,   fli,          64, zfa,      0)                                       \
    X(fminm_d,   0xfe00707f, 0x2a002053, F_ORDER,   fminm,        64, zfa,      STEPPED)                                 \
    X(fmaxm_d,   0xfe00707f, 0x2a003053, F_ORDER,   fmaxm,        64, zfa,      STEPPED)                                 \
    X(fround_d,  0xfff0007f, 0x42400053, F_UNARY,   fround,       64, zfa,      STEPPED)                                 \
    X(froundnx_d, 0xfff0007f, 0x42500053, F_UNARY,   froundnx,     64, zfa,      STEPPED)                                \
    X(fleq_d,    0xfe00707f, 0xa2004053, F_COMPARE, fleq,         64, zfa,      STEPPED)                                 \
    X(fltq_d,    0xfe00707f, 0xa2005053, F_COMPARE, fltq,         64, zfa,      STEPPED)                                 \
    X(fcvtmod_w_d, 0xfff0707f, 0xc2801053, F_MOVE_X,  fcvtmod,      64, zfa,      STEPPED)                               \
    X(mop_r,     0xb3c0707f, 0x81c04073, UNARY,     mop,          64, zimop,    0)                                       \
    X(mop_rr,    0xb200707f, 0x82004073, REG,       mop,          64, zimop,    0)                                       \
    X(wrs_nto,   0xffffffff, 0x00d00073, WAIT,      wrs,           0, zawrs,    0)                                       \
    X(wrs_sto,   0xffffffff, 0x01d00073, WAIT,      wrs,           0, zawrs,    0)                                       \
    X(cbo_clean, 0xfff07fff, 0x0010200f, BLOCK,     cbo_flush,     8, zicbom,   STEPPED)                                 \
    X(cbo_flush, 0xfff07fff, 0x0020200f, BLOCK,     cbo_flush,     8, zicbom,   STEPPED)                                 \
    X(cbo_zero,  0xfff07fff, 0x0040200f, BLOCK,     cbo_zero,     64, zicboz,   STEPPED)                                 \
    X(vector,    0x0000007f, 0x00000057, V_COMPUTE, vector,        0, v,        STEPPED)                                 \
    X(vl_e8,     0x0000707f, 0x00000007, V_LOAD,    vector,        8, v,        STEPPED)                                 \
    X(vs_e8,     0x0000707f, 0x00000027, V_STORE,   vector,        8, v,        STEPPED)                                 \
    X(vl_e16,    0x0000707f, 0x00005007, V_LOAD,    vector,       16, v,        STEPPED)                                 \
    X(vs_e16,    0x0000707f, 0x00005027, V_STORE,   vector,       16, v,        STEPPED)                                 \
    X(vl_e32,    0x0000707f, 0x00006007, V_LOAD,    vector,       32, v,        STEPPED)                                 \
    X(vs_e32,    0x0000707f, 0x00006027, V_STORE,   vector,       32, v,        STEPPED)                                 \
    X(vl_e64,    0x0000707f, 0x00007007, V_LOAD,    vector,       64, v,        STEPPED)                                 \
    X(vs_e64,    0x0000707f, 0x00007027, V_STORE,   vector,       64, v,        STEPPED)

/* A format says which operands an instruction has, and how they are written:
 * d, 1, 2: integer rd, rs1, rs2;  D, A, B, C: floating-point rd, rs1, rs2, rs3;  r: rounding mode;
 * i: immediate;  u: upper immediate;  p: pc-relative target;  c: CSR;  z: the number in the rs1 field. */
#define RV_FORMATS(X) /* name, syntax, properties */                                      \
    X(ILLEGAL,   "",          COMPRESSIBLE)                                             \
    X(SYSTEM,    "",          COMPRESSIBLE)                                             \
    X(FENCE,     "",          0)                                                        \
    X(REG,       "d,1,2",     X_RD | X_RS1 | X_RS2 | ALU | COMPRESSIBLE)                \
    X(IMM,       "d,1,i",     X_RD | X_RS1 | ALU | COMPRESSIBLE)                        \
    X(SHIFT,     "d,1,i",     X_RD | X_RS1 | ALU | COMPRESSIBLE)                        \
    X(UNARY,     "d,1",       X_RD | X_RS1 | ALU | COMPRESSIBLE)                        \
    X(UPPER,     "d,u",       X_RD | COMPRESSIBLE)                                      \
    X(JAL,       "d,p",       X_RD | JUMPS | COMPRESSIBLE)                              \
    X(JALR,      "d,i(1)",    X_RD | X_RS1 | JUMPS | COMPRESSIBLE)                      \
    X(BRANCH,    "1,2,p",     X_RS1 | X_RS2 | COMPRESSIBLE)                             \
    X(LOAD,      "d,i(1)",    X_RD | X_RS1 | READS_MEMORY | COMPRESSIBLE)               \
    X(STORE,     "2,i(1)",    X_RS1 | X_RS2 | WRITES_MEMORY | COMPRESSIBLE)             \
    X(CSR,       "d,c,1",     X_RD | X_RS1 | ACCESSES_CSR)                              \
    X(CSR_IMM,   "d,c,z",     X_RD | ACCESSES_CSR)                                      \
    X(LR,        "d,(1)",     X_RD | X_RS1 | READS_MEMORY)                              \
    X(AMO,       "d,2,(1)",   X_RD | X_RS1 | X_RS2 | READS_MEMORY | WRITES_MEMORY)      \
    X(F_LOAD,    "D,i(1)",    F_RD | X_RS1 | READS_MEMORY | COMPRESSIBLE)               \
    X(F_STORE,   "B,i(1)",    X_RS1 | F_RS2 | WRITES_MEMORY | COMPRESSIBLE)             \
    X(F_FUSED,   "D,A,B,Cr",  F_RD | F_RS1 | F_RS2 | F_RS3 | ROUNDS | RAISES)           \
    X(F_ARITH,   "D,A,Br",    F_RD | F_RS1 | F_RS2 | ROUNDS | RAISES)                   \
    X(F_UNARY,   "D,Ar",      F_RD | F_RS1 | ROUNDS | RAISES)                           \
    X(F_PICK,    "D,A,B",     F_RD | F_RS1 | F_RS2)                                     \
    X(F_ORDER,   "D,A,B",     F_RD | F_RS1 | F_RS2 | RAISES)                            \
    X(F_COMPARE, "d,A,B",     X_RD | F_RS1 | F_RS2 | RAISES)                            \
    X(F_TO_X,    "d,Ar",      X_RD | F_RS1 | ROUNDS | RAISES)                           \
    X(X_TO_F,    "D,1r",      F_RD | X_RS1 | ROUNDS | RAISES)                           \
    X(F_MOVE_X,  "d,A",       X_RD | F_RS1)                                             \
    X(X_MOVE_F,  "D,1",       F_RD | X_RS1)                                             \
    X(F_CONST,   "D,z",       F_RD)                                                     \
    X(WAIT,      "",          0)                                                        \
    X(BLOCK,     "(1)",       X_RS1 | WRITES_MEMORY)                                    \
    X(V_COMPUTE, "",          VECTOR)                                                   \
    X(V_LOAD,    "",          VECTOR | READS_MEMORY)                                    \
    X(V_STORE,   "",          VECTOR | WRITES_MEMORY)
// clang-format on
