/* Every instruction, as its 32-bit encoding. The decoder, the disassembler, the interpreter and the
 * translator all expand this one list. A row's meaning is the function op_MEANING in meaning.h; a dot in a
 * name is written as an underscore. */
#pragma once

// clang-format off
#define RV_INSNS(X) /* name, mask, match, format, meaning, width in bits */    \
    /* I */                                                                    \
    X(lui,       0x0000007f, 0x00000037, UPPER,     lui,          64)          \
    X(auipc,     0x0000007f, 0x00000017, UPPER,     auipc,        64)          \
    X(jal,       0x0000007f, 0x0000006f, JAL,       jal,          64)          \
    X(jalr,      0x0000707f, 0x00000067, JALR,      jalr,         64)          \
    X(beq,       0x0000707f, 0x00000063, BRANCH,    beq,          64)          \
    X(bne,       0x0000707f, 0x00001063, BRANCH,    bne,          64)          \
    X(blt,       0x0000707f, 0x00004063, BRANCH,    blt,          64)          \
    X(bge,       0x0000707f, 0x00005063, BRANCH,    bge,          64)          \
    X(bltu,      0x0000707f, 0x00006063, BRANCH,    bltu,         64)          \
    X(bgeu,      0x0000707f, 0x00007063, BRANCH,    bgeu,         64)          \
    X(lb,        0x0000707f, 0x00000003, LOAD,      load,          8)          \
    X(lh,        0x0000707f, 0x00001003, LOAD,      load,         16)          \
    X(lw,        0x0000707f, 0x00002003, LOAD,      load,         32)          \
    X(ld,        0x0000707f, 0x00003003, LOAD,      load,         64)          \
    X(lbu,       0x0000707f, 0x00004003, LOAD,      loadu,         8)          \
    X(lhu,       0x0000707f, 0x00005003, LOAD,      loadu,        16)          \
    X(lwu,       0x0000707f, 0x00006003, LOAD,      loadu,        32)          \
    X(sb,        0x0000707f, 0x00000023, STORE,     store,         8)          \
    X(sh,        0x0000707f, 0x00001023, STORE,     store,        16)          \
    X(sw,        0x0000707f, 0x00002023, STORE,     store,        32)          \
    X(sd,        0x0000707f, 0x00003023, STORE,     store,        64)          \
    X(addi,      0x0000707f, 0x00000013, IMM,       add,          64)          \
    X(slti,      0x0000707f, 0x00002013, IMM,       slt,          64)          \
    X(sltiu,     0x0000707f, 0x00003013, IMM,       sltu,         64)          \
    X(xori,      0x0000707f, 0x00004013, IMM,       xor,          64)          \
    X(ori,       0x0000707f, 0x00006013, IMM,       or,           64)          \
    X(andi,      0x0000707f, 0x00007013, IMM,       and,          64)          \
    X(addiw,     0x0000707f, 0x0000001b, IMM,       add,          32)          \
    X(slli,      0xfc00707f, 0x00001013, SHIFT,     sll,          64)          \
    X(slliw,     0xfe00707f, 0x0000101b, SHIFT,     sll,          32)          \
    X(srli,      0xfc00707f, 0x00005013, SHIFT,     srl,          64)          \
    X(srliw,     0xfe00707f, 0x0000501b, SHIFT,     srl,          32)          \
    X(srai,      0xfc00707f, 0x40005013, SHIFT,     sra,          64)          \
    X(sraiw,     0xfe00707f, 0x4000501b, SHIFT,     sra,          32)          \
    X(add,       0xfe00707f, 0x00000033, REG,       add,          64)          \
    X(addw,      0xfe00707f, 0x0000003b, REG,       add,          32)          \
    X(sub,       0xfe00707f, 0x40000033, REG,       sub,          64)          \
    X(subw,      0xfe00707f, 0x4000003b, REG,       sub,          32)          \
    X(sll,       0xfe00707f, 0x00001033, REG,       sll,          64)          \
    X(sllw,      0xfe00707f, 0x0000103b, REG,       sll,          32)          \
    X(slt,       0xfe00707f, 0x00002033, REG,       slt,          64)          \
    X(sltu,      0xfe00707f, 0x00003033, REG,       sltu,         64)          \
    X(xor,       0xfe00707f, 0x00004033, REG,       xor,          64)          \
    X(srl,       0xfe00707f, 0x00005033, REG,       srl,          64)          \
    X(srlw,      0xfe00707f, 0x0000503b, REG,       srl,          32)          \
    X(sra,       0xfe00707f, 0x40005033, REG,       sra,          64)          \
    X(sraw,      0xfe00707f, 0x4000503b, REG,       sra,          32)          \
    X(or,        0xfe00707f, 0x00006033, REG,       or,           64)          \
    X(and,       0xfe00707f, 0x00007033, REG,       and,          64)          \
    X(fence,     0x0000707f, 0x0000000f, FENCE,     fence,         0)          \
    X(ecall,     0xffffffff, 0x00000073, SYSTEM,    ecall,         0)          \
    X(ebreak,    0xffffffff, 0x00100073, SYSTEM,    ebreak,        0)          \
    /* Zifencei, Zicsr */                                                      \
    X(fence_i,   0x0000707f, 0x0000100f, SYSTEM,    fence_i,       0)          \
    X(csrrw,     0x0000707f, 0x00001073, CSR,       csrrw,        64)          \
    X(csrrwi,    0x0000707f, 0x00005073, CSR_IMM,   csrrw,        64)          \
    X(csrrs,     0x0000707f, 0x00002073, CSR,       csrrs,        64)          \
    X(csrrsi,    0x0000707f, 0x00006073, CSR_IMM,   csrrs,        64)          \
    X(csrrc,     0x0000707f, 0x00003073, CSR,       csrrc,        64)          \
    X(csrrci,    0x0000707f, 0x00007073, CSR_IMM,   csrrc,        64)          \
    /* M */                                                                    \
    X(mul,       0xfe00707f, 0x02000033, REG,       mul,          64)          \
    X(mulw,      0xfe00707f, 0x0200003b, REG,       mul,          32)          \
    X(mulh,      0xfe00707f, 0x02001033, REG,       mulh,         64)          \
    X(mulhsu,    0xfe00707f, 0x02002033, REG,       mulhsu,       64)          \
    X(mulhu,     0xfe00707f, 0x02003033, REG,       mulhu,        64)          \
    X(div,       0xfe00707f, 0x02004033, REG,       div,          64)          \
    X(divw,      0xfe00707f, 0x0200403b, REG,       div,          32)          \
    X(divu,      0xfe00707f, 0x02005033, REG,       divu,         64)          \
    X(divuw,     0xfe00707f, 0x0200503b, REG,       divu,         32)          \
    X(rem,       0xfe00707f, 0x02006033, REG,       rem,          64)          \
    X(remw,      0xfe00707f, 0x0200603b, REG,       rem,          32)          \
    X(remu,      0xfe00707f, 0x02007033, REG,       remu,         64)          \
    X(remuw,     0xfe00707f, 0x0200703b, REG,       remu,         32)          \
    /* A */                                                                    \
    X(lr_w,      0xf9f0707f, 0x1000202f, LR,        lr,           32)          \
    X(lr_d,      0xf9f0707f, 0x1000302f, LR,        lr,           64)          \
    X(sc_w,      0xf800707f, 0x1800202f, AMO,       sc,           32)          \
    X(sc_d,      0xf800707f, 0x1800302f, AMO,       sc,           64)          \
    X(amoswap_w, 0xf800707f, 0x0800202f, AMO,       amoswap,      32)          \
    X(amoswap_d, 0xf800707f, 0x0800302f, AMO,       amoswap,      64)          \
    X(amoadd_w,  0xf800707f, 0x0000202f, AMO,       amoadd,       32)          \
    X(amoadd_d,  0xf800707f, 0x0000302f, AMO,       amoadd,       64)          \
    X(amoxor_w,  0xf800707f, 0x2000202f, AMO,       amoxor,       32)          \
    X(amoxor_d,  0xf800707f, 0x2000302f, AMO,       amoxor,       64)          \
    X(amoand_w,  0xf800707f, 0x6000202f, AMO,       amoand,       32)          \
    X(amoand_d,  0xf800707f, 0x6000302f, AMO,       amoand,       64)          \
    X(amoor_w,   0xf800707f, 0x4000202f, AMO,       amoor,        32)          \
    X(amoor_d,   0xf800707f, 0x4000302f, AMO,       amoor,        64)          \
    X(amomin_w,  0xf800707f, 0x8000202f, AMO,       amomin,       32)          \
    X(amomin_d,  0xf800707f, 0x8000302f, AMO,       amomin,       64)          \
    X(amomax_w,  0xf800707f, 0xa000202f, AMO,       amomax,       32)          \
    X(amomax_d,  0xf800707f, 0xa000302f, AMO,       amomax,       64)          \
    X(amominu_w, 0xf800707f, 0xc000202f, AMO,       amominu,      32)          \
    X(amominu_d, 0xf800707f, 0xc000302f, AMO,       amominu,      64)          \
    X(amomaxu_w, 0xf800707f, 0xe000202f, AMO,       amomaxu,      32)          \
    X(amomaxu_d, 0xf800707f, 0xe000302f, AMO,       amomaxu,      64)          \
    /* F */                                                                    \
    X(flw,       0x0000707f, 0x00002007, F_LOAD,    fload,        32)          \
    X(fsw,       0x0000707f, 0x00002027, F_STORE,   fstore,       32)          \
    X(fmadd_s,   0x0600007f, 0x00000043, F_FUSED,   fmadd,        32)          \
    X(fmsub_s,   0x0600007f, 0x00000047, F_FUSED,   fmsub,        32)          \
    X(fnmsub_s,  0x0600007f, 0x0000004b, F_FUSED,   fnmsub,       32)          \
    X(fnmadd_s,  0x0600007f, 0x0000004f, F_FUSED,   fnmadd,       32)          \
    X(fadd_s,    0xfe00007f, 0x00000053, F_ARITH,   fadd,         32)          \
    X(fsub_s,    0xfe00007f, 0x08000053, F_ARITH,   fsub,         32)          \
    X(fmul_s,    0xfe00007f, 0x10000053, F_ARITH,   fmul,         32)          \
    X(fdiv_s,    0xfe00007f, 0x18000053, F_ARITH,   fdiv,         32)          \
    X(fsqrt_s,   0xfff0007f, 0x58000053, F_UNARY,   fsqrt,        32)          \
    X(fsgnj_s,   0xfe00707f, 0x20000053, F_PICK,    fsgnj,        32)          \
    X(fsgnjn_s,  0xfe00707f, 0x20001053, F_PICK,    fsgnjn,       32)          \
    X(fsgnjx_s,  0xfe00707f, 0x20002053, F_PICK,    fsgnjx,       32)          \
    X(fmin_s,    0xfe00707f, 0x28000053, F_ORDER,   fmin,         32)          \
    X(fmax_s,    0xfe00707f, 0x28001053, F_ORDER,   fmax,         32)          \
    X(fle_s,     0xfe00707f, 0xa0000053, F_COMPARE, fle,          32)          \
    X(flt_s,     0xfe00707f, 0xa0001053, F_COMPARE, flt,          32)          \
    X(feq_s,     0xfe00707f, 0xa0002053, F_COMPARE, feq,          32)          \
    X(fcvt_w_s,  0xfff0007f, 0xc0000053, F_TO_X,    fcvt_to_w,    32)          \
    X(fcvt_wu_s, 0xfff0007f, 0xc0100053, F_TO_X,    fcvt_to_wu,   32)          \
    X(fcvt_l_s,  0xfff0007f, 0xc0200053, F_TO_X,    fcvt_to_l,    32)          \
    X(fcvt_lu_s, 0xfff0007f, 0xc0300053, F_TO_X,    fcvt_to_lu,   32)          \
    X(fcvt_s_w,  0xfff0007f, 0xd0000053, X_TO_F,    fcvt_from_w,  32)          \
    X(fcvt_s_wu, 0xfff0007f, 0xd0100053, X_TO_F,    fcvt_from_wu, 32)          \
    X(fcvt_s_l,  0xfff0007f, 0xd0200053, X_TO_F,    fcvt_from_l,  32)          \
    X(fcvt_s_lu, 0xfff0007f, 0xd0300053, X_TO_F,    fcvt_from_lu, 32)          \
    X(fclass_s,  0xfff0707f, 0xe0001053, F_MOVE_X,  fclass,       32)          \
    X(fmv_x_w,   0xfff0707f, 0xe0000053, F_MOVE_X,  fmv_to_x,     32)          \
    X(fmv_w_x,   0xfff0707f, 0xf0000053, X_MOVE_F,  fmv_from_x,   32)          \
    /* D */                                                                    \
    X(fld,       0x0000707f, 0x00003007, F_LOAD,    fload,        64)          \
    X(fsd,       0x0000707f, 0x00003027, F_STORE,   fstore,       64)          \
    X(fmadd_d,   0x0600007f, 0x02000043, F_FUSED,   fmadd,        64)          \
    X(fmsub_d,   0x0600007f, 0x02000047, F_FUSED,   fmsub,        64)          \
    X(fnmsub_d,  0x0600007f, 0x0200004b, F_FUSED,   fnmsub,       64)          \
    X(fnmadd_d,  0x0600007f, 0x0200004f, F_FUSED,   fnmadd,       64)          \
    X(fadd_d,    0xfe00007f, 0x02000053, F_ARITH,   fadd,         64)          \
    X(fsub_d,    0xfe00007f, 0x0a000053, F_ARITH,   fsub,         64)          \
    X(fmul_d,    0xfe00007f, 0x12000053, F_ARITH,   fmul,         64)          \
    X(fdiv_d,    0xfe00007f, 0x1a000053, F_ARITH,   fdiv,         64)          \
    X(fsqrt_d,   0xfff0007f, 0x5a000053, F_UNARY,   fsqrt,        64)          \
    X(fsgnj_d,   0xfe00707f, 0x22000053, F_PICK,    fsgnj,        64)          \
    X(fsgnjn_d,  0xfe00707f, 0x22001053, F_PICK,    fsgnjn,       64)          \
    X(fsgnjx_d,  0xfe00707f, 0x22002053, F_PICK,    fsgnjx,       64)          \
    X(fmin_d,    0xfe00707f, 0x2a000053, F_ORDER,   fmin,         64)          \
    X(fmax_d,    0xfe00707f, 0x2a001053, F_ORDER,   fmax,         64)          \
    X(fle_d,     0xfe00707f, 0xa2000053, F_COMPARE, fle,          64)          \
    X(flt_d,     0xfe00707f, 0xa2001053, F_COMPARE, flt,          64)          \
    X(feq_d,     0xfe00707f, 0xa2002053, F_COMPARE, feq,          64)          \
    X(fcvt_w_d,  0xfff0007f, 0xc2000053, F_TO_X,    fcvt_to_w,    64)          \
    X(fcvt_wu_d, 0xfff0007f, 0xc2100053, F_TO_X,    fcvt_to_wu,   64)          \
    X(fcvt_l_d,  0xfff0007f, 0xc2200053, F_TO_X,    fcvt_to_l,    64)          \
    X(fcvt_lu_d, 0xfff0007f, 0xc2300053, F_TO_X,    fcvt_to_lu,   64)          \
    X(fcvt_d_w,  0xfff0007f, 0xd2000053, X_TO_F,    fcvt_from_w,  64)          \
    X(fcvt_d_wu, 0xfff0007f, 0xd2100053, X_TO_F,    fcvt_from_wu, 64)          \
    X(fcvt_d_l,  0xfff0007f, 0xd2200053, X_TO_F,    fcvt_from_l,  64)          \
    X(fcvt_d_lu, 0xfff0007f, 0xd2300053, X_TO_F,    fcvt_from_lu, 64)          \
    X(fclass_d,  0xfff0707f, 0xe2001053, F_MOVE_X,  fclass,       64)          \
    X(fmv_x_d,   0xfff0707f, 0xe2000053, F_MOVE_X,  fmv_to_x,     64)          \
    X(fmv_d_x,   0xfff0707f, 0xf2000053, X_MOVE_F,  fmv_from_x,   64)          \
    X(fcvt_s_d,  0xfff0007f, 0x40100053, F_UNARY,   fcvt_resize,  32)          \
    X(fcvt_d_s,  0xfff0007f, 0x42000053, F_UNARY,   fcvt_resize,  64)          \
    /* Zba: the width is that of the index in rs1 */                           \
    X(add_uw,    0xfe00707f, 0x0800003b, REG,       sh0add,       32)          \
    X(sh1add,    0xfe00707f, 0x20002033, REG,       sh1add,       64)          \
    X(sh1add_uw, 0xfe00707f, 0x2000203b, REG,       sh1add,       32)          \
    X(sh2add,    0xfe00707f, 0x20004033, REG,       sh2add,       64)          \
    X(sh2add_uw, 0xfe00707f, 0x2000403b, REG,       sh2add,       32)          \
    X(sh3add,    0xfe00707f, 0x20006033, REG,       sh3add,       64)          \
    X(sh3add_uw, 0xfe00707f, 0x2000603b, REG,       sh3add,       32)          \
    X(slli_uw,   0xfc00707f, 0x0800101b, SHIFT,     slli_uw,      32)          \
    /* Zbb */                                                                  \
    X(andn,      0xfe00707f, 0x40007033, REG,       andn,         64)          \
    X(orn,       0xfe00707f, 0x40006033, REG,       orn,          64)          \
    X(xnor,      0xfe00707f, 0x40004033, REG,       xnor,         64)          \
    X(max,       0xfe00707f, 0x0a006033, REG,       max,          64)          \
    X(maxu,      0xfe00707f, 0x0a007033, REG,       maxu,         64)          \
    X(min,       0xfe00707f, 0x0a004033, REG,       min,          64)          \
    X(minu,      0xfe00707f, 0x0a005033, REG,       minu,         64)          \
    X(rol,       0xfe00707f, 0x60001033, REG,       rol,          64)          \
    X(rolw,      0xfe00707f, 0x6000103b, REG,       rol,          32)          \
    X(ror,       0xfe00707f, 0x60005033, REG,       ror,          64)          \
    X(rorw,      0xfe00707f, 0x6000503b, REG,       ror,          32)          \
    X(rori,      0xfc00707f, 0x60005013, SHIFT,     ror,          64)          \
    X(roriw,     0xfe00707f, 0x6000501b, SHIFT,     ror,          32)          \
    X(clz,       0xfff0707f, 0x60001013, UNARY,     clz,          64)          \
    X(clzw,      0xfff0707f, 0x6000101b, UNARY,     clz,          32)          \
    X(ctz,       0xfff0707f, 0x60101013, UNARY,     ctz,          64)          \
    X(ctzw,      0xfff0707f, 0x6010101b, UNARY,     ctz,          32)          \
    X(cpop,      0xfff0707f, 0x60201013, UNARY,     cpop,         64)          \
    X(cpopw,     0xfff0707f, 0x6020101b, UNARY,     cpop,         32)          \
    X(sext_b,    0xfff0707f, 0x60401013, UNARY,     sext,          8)          \
    X(sext_h,    0xfff0707f, 0x60501013, UNARY,     sext,         16)          \
    X(zext_h,    0xfff0707f, 0x0800403b, UNARY,     zext,         16)          \
    X(orc_b,     0xfff0707f, 0x28705013, UNARY,     orc_b,        64)          \
    X(rev8,      0xfff0707f, 0x6b805013, UNARY,     rev8,         64)          \
    /* Zbs */                                                                  \
    X(bclr,      0xfe00707f, 0x48001033, REG,       bclr,         64)          \
    X(bclri,     0xfc00707f, 0x48001013, SHIFT,     bclr,         64)          \
    X(bext,      0xfe00707f, 0x48005033, REG,       bext,         64)          \
    X(bexti,     0xfc00707f, 0x48005013, SHIFT,     bext,         64)          \
    X(binv,      0xfe00707f, 0x68001033, REG,       binv,         64)          \
    X(binvi,     0xfc00707f, 0x68001013, SHIFT,     binv,         64)          \
    X(bset,      0xfe00707f, 0x28001033, REG,       bset,         64)          \
    X(bseti,     0xfc00707f, 0x28001013, SHIFT,     bset,         64)          \
    /* Zicond */                                                               \
    X(czero_eqz, 0xfe00707f, 0x0e005033, REG,       czero_eqz,    64)          \
    X(czero_nez, 0xfe00707f, 0x0e007033, REG,       czero_nez,    64)

/* A format says which operands an instruction has, and how they are written:
 * d, 1, 2: integer rd, rs1, rs2;  D, A, B, C: floating-point rd, rs1, rs2, rs3;  r: rounding mode;
 * i: immediate;  u: upper immediate;  p: pc-relative target;  c: CSR;  z: the number in the rs1 field. */
#define RV_FORMATS(X) /* name, syntax, operands */                             \
    X(ILLEGAL,   "",          0)                                               \
    X(SYSTEM,    "",          0)                                               \
    X(FENCE,     "",          0)                                               \
    X(REG,       "d,1,2",     X_RD | X_RS1 | X_RS2)                            \
    X(IMM,       "d,1,i",     X_RD | X_RS1)                                    \
    X(SHIFT,     "d,1,i",     X_RD | X_RS1)                                    \
    X(UNARY,     "d,1",       X_RD | X_RS1)                                    \
    X(UPPER,     "d,u",       X_RD)                                            \
    X(JAL,       "d,p",       X_RD)                                            \
    X(JALR,      "d,i(1)",    X_RD | X_RS1)                                    \
    X(BRANCH,    "1,2,p",     X_RS1 | X_RS2)                                   \
    X(LOAD,      "d,i(1)",    X_RD | X_RS1 | READS_MEMORY)                     \
    X(STORE,     "2,i(1)",    X_RS1 | X_RS2 | WRITES_MEMORY)                   \
    X(CSR,       "d,c,1",     X_RD | X_RS1)                                    \
    X(CSR_IMM,   "d,c,z",     X_RD)                                            \
    X(LR,        "d,(1)",     X_RD | X_RS1 | READS_MEMORY)                     \
    X(AMO,       "d,2,(1)",   X_RD | X_RS1 | X_RS2 | READS_MEMORY | WRITES_MEMORY) \
    X(F_LOAD,    "D,i(1)",    F_RD | X_RS1 | READS_MEMORY)                     \
    X(F_STORE,   "B,i(1)",    X_RS1 | F_RS2 | WRITES_MEMORY)                   \
    X(F_FUSED,   "D,A,B,Cr",  F_RD | F_RS1 | F_RS2 | F_RS3 | ROUNDS | RAISES)  \
    X(F_ARITH,   "D,A,Br",    F_RD | F_RS1 | F_RS2 | ROUNDS | RAISES)          \
    X(F_UNARY,   "D,Ar",      F_RD | F_RS1 | ROUNDS | RAISES)                  \
    X(F_PICK,    "D,A,B",     F_RD | F_RS1 | F_RS2)                            \
    X(F_ORDER,   "D,A,B",     F_RD | F_RS1 | F_RS2 | RAISES)                   \
    X(F_COMPARE, "d,A,B",     X_RD | F_RS1 | F_RS2 | RAISES)                   \
    X(F_TO_X,    "d,Ar",      X_RD | F_RS1 | ROUNDS | RAISES)                  \
    X(X_TO_F,    "D,1r",      F_RD | X_RS1 | ROUNDS | RAISES)                  \
    X(F_MOVE_X,  "d,A",       X_RD | F_RS1)                                    \
    X(X_MOVE_F,  "D,1",       F_RD | X_RS1)
// clang-format on
