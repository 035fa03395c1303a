/* The vector instructions that compute, which share one row of table.h. Each takes elements `a` from vs2, and
 * `b` from vs1, a scalar or an immediate, and writes `d`. Unless a property says otherwise, all three are
 * groups of registers with elements of SEW bits, extended with zeroes. */
#pragma once

/* A bit for each funct3: integer, other and floating-point operations, by where `b` comes from. */
enum vector_form { IVV = 1, FVV = 2, MVV = 4, IVI = 8, IVX = 16, FVF = 32, MVX = 64 };

enum vector_property {
    A_WIDE = 1 << 0, /* twice SEW */
    A_HALF = 1 << 1,
    A_QUARTER = 1 << 2,
    A_EIGHTH = 1 << 3,
    A_MASK = 1 << 4,
    A_FIRST = 1 << 5, /* element 0 of one register */
    NO_A = 1 << 6,    /* vs2 is 0 */
    A_SIGNED = 1 << 7,
    A_INTEGER = 1 << 8, /* though the form is a floating-point one */

    B_HALF = 1 << 9, /* 16 bits */
    B_MASK = 1 << 10,
    B_SIGNED = 1 << 11,
    B_UIMM = 1 << 12,

    D_WIDE = 1 << 13,
    D_MASK = 1 << 14,
    D_FIRST = 1 << 15,
    D_SCALAR = 1 << 16, /* an integer or floating-point register */
    D_INTEGER = 1 << 17,
    READS_D = 1 << 18,

    MASKED = 1 << 19, /* the encoding has only that value of vm */
    UNMASKED = 1 << 20,
    CARRIES = 1 << 21,      /* v0 masks nothing; `d` comes in as its bit, or as 0 if vm is set */
    APART = 1 << 22,        /* the destination overlaps no source */
    SCANS = 1 << 23,        /* vstart must be 0 */
    INDEXES_A = 1 << 24,    /* `b` is a place in all of vs2, so a scalar keeps its 64 bits */
    FOLDS = 1 << 25,        /* `b` is element 0 of vs1, and then each result in turn */
    WIDENS_FIRST = 1 << 26, /* narrow floating-point operands are converted before the operation */
    TAKES_HALVES = 1 << 27, /* its floating-point elements may have 16 bits */

    SIGNED = A_SIGNED | B_SIGNED,
    ON_MASKS = A_MASK | B_MASK | D_MASK | UNMASKED,
    INDEXED = INDEXES_A | B_UIMM,
    REDUCES = FOLDS | D_FIRST | SCANS,
    PROMOTES = WIDENS_FIRST | D_WIDE,
};

/* In the column for vs1: it names `b`, and is no part of the opcode. */
enum { B = 32 };

// clang-format off
/* A meaning is in vector_meaning.h, unless elements move between lanes. */
#define RV_VECTOR_INSNS(X) /* name, funct6, vs1, forms, meaning, properties */                              \
    X(vadd,             0x00, B,  IVV | IVX | IVI, add,          0)                                         \
    X(vandn,            0x01, B,  IVV | IVX,       andn,         0)                                         \
    X(vsub,             0x02, B,  IVV | IVX,       sub,          0)                                         \
    X(vrsub,            0x03, B,  IVX | IVI,       rsub,         0)                                         \
    X(vminu,            0x04, B,  IVV | IVX,       minu,         0)                                         \
    X(vmin,             0x05, B,  IVV | IVX,       min,          SIGNED)                                    \
    X(vmaxu,            0x06, B,  IVV | IVX,       maxu,         0)                                         \
    X(vmax,             0x07, B,  IVV | IVX,       max,          SIGNED)                                    \
    X(vand,             0x09, B,  IVV | IVX | IVI, and,          0)                                         \
    X(vor,              0x0a, B,  IVV | IVX | IVI, or,           0)                                         \
    X(vxor,             0x0b, B,  IVV | IVX | IVI, xor,          0)                                         \
    X(vrgather,         0x0c, B,  IVV | IVX | IVI, gather,       INDEXED | APART)                           \
    X(vrgatherei16,     0x0e, B,  IVV,             gather,       INDEXED | APART | B_HALF)                  \
    X(vslideup,         0x0e, B,  IVX | IVI,       slide_up,     INDEXED | APART)                           \
    X(vslidedown,       0x0f, B,  IVX | IVI,       slide_down,   INDEXED)                                   \
    X(vadc,             0x10, B,  IVV | IVX | IVI, adc,          CARRIES | MASKED)                          \
    X(vmadc,            0x11, B,  IVV | IVX | IVI, madc,         CARRIES | D_MASK)                          \
    X(vsbc,             0x12, B,  IVV | IVX,       sbc,          CARRIES | MASKED)                          \
    X(vmsbc,            0x13, B,  IVV | IVX,       msbc,         CARRIES | D_MASK)                          \
    X(vror,             0x14, B,  IVV | IVX | IVI, ror,          B_UIMM)                                    \
    X(vror_32,          0x15, B,  IVI,             ror_32,       B_UIMM)                                    \
    X(vrol,             0x15, B,  IVV | IVX,       rol,          0)                                         \
    X(vmerge,           0x17, B,  IVV | IVX | IVI, merge,        CARRIES | MASKED)                          \
    X(vmv_v,            0x17, B,  IVV | IVX | IVI, copy_b,       NO_A | UNMASKED)                           \
    X(vmseq,            0x18, B,  IVV | IVX | IVI, eq,           D_MASK)                                    \
    X(vmsne,            0x19, B,  IVV | IVX | IVI, ne,           D_MASK)                                    \
    X(vmsltu,           0x1a, B,  IVV | IVX,       ltu,          D_MASK)                                    \
    X(vmslt,            0x1b, B,  IVV | IVX,       lt,           D_MASK | SIGNED)                           \
    X(vmsleu,           0x1c, B,  IVV | IVX | IVI, leu,          D_MASK)                                    \
    X(vmsle,            0x1d, B,  IVV | IVX | IVI, le,           D_MASK | SIGNED)                           \
    X(vmsgtu,           0x1e, B,  IVX | IVI,       gtu,          D_MASK)                                    \
    X(vmsgt,            0x1f, B,  IVX | IVI,       gt,           D_MASK | SIGNED)                           \
    X(vsaddu,           0x20, B,  IVV | IVX | IVI, saddu,        0)                                         \
    X(vsadd,            0x21, B,  IVV | IVX | IVI, sadd,         SIGNED)                                    \
    X(vssubu,           0x22, B,  IVV | IVX,       ssubu,        0)                                         \
    X(vssub,            0x23, B,  IVV | IVX,       ssub,         SIGNED)                                    \
    X(vsll,             0x25, B,  IVV | IVX | IVI, sll,          B_UIMM)                                    \
    X(vsmul,            0x27, B,  IVV | IVX,       smul,         SIGNED)                                    \
    X(vsrl,             0x28, B,  IVV | IVX | IVI, srl,          B_UIMM)                                    \
    X(vsra,             0x29, B,  IVV | IVX | IVI, sra,          B_UIMM)                                    \
    X(vssrl,            0x2a, B,  IVV | IVX | IVI, ssrl,         B_UIMM)                                    \
    X(vssra,            0x2b, B,  IVV | IVX | IVI, ssra,         B_UIMM)                                    \
    X(vnsrl,            0x2c, B,  IVV | IVX | IVI, srl,          B_UIMM | A_WIDE)                           \
    X(vnsra,            0x2d, B,  IVV | IVX | IVI, sra,          B_UIMM | A_WIDE)                           \
    X(vnclipu,          0x2e, B,  IVV | IVX | IVI, clipu,        B_UIMM | A_WIDE)                           \
    X(vnclip,           0x2f, B,  IVV | IVX | IVI, clip,         B_UIMM | A_WIDE)                           \
    X(vwredsumu,        0x30, B,  IVV,             add,          REDUCES | D_WIDE)                          \
    X(vwredsum,         0x31, B,  IVV,             add,          REDUCES | D_WIDE | SIGNED)                 \
    X(vwsll,            0x35, B,  IVV | IVX | IVI, sll,          B_UIMM | D_WIDE)                           \
    X(vredsum,          0x00, B,  MVV,             add,          REDUCES)                                   \
    X(vredand,          0x01, B,  MVV,             and,          REDUCES)                                   \
    X(vredor,           0x02, B,  MVV,             or,           REDUCES)                                   \
    X(vredxor,          0x03, B,  MVV,             xor,          REDUCES)                                   \
    X(vredminu,         0x04, B,  MVV,             minu,         REDUCES)                                   \
    X(vredmin,          0x05, B,  MVV,             min,          REDUCES | SIGNED)                          \
    X(vredmaxu,         0x06, B,  MVV,             maxu,         REDUCES)                                   \
    X(vredmax,          0x07, B,  MVV,             max,          REDUCES | SIGNED)                          \
    X(vaaddu,           0x08, B,  MVV | MVX,       aaddu,        0)                                         \
    X(vaadd,            0x09, B,  MVV | MVX,       aadd,         SIGNED)                                    \
    X(vasubu,           0x0a, B,  MVV | MVX,       asubu,        0)                                         \
    X(vasub,            0x0b, B,  MVV | MVX,       asub,         SIGNED)                                    \
    X(vslide1up,        0x0e, B,  MVX,             slide_1_up,   APART)                                     \
    X(vslide1down,      0x0f, B,  MVX,             slide_1_down, 0)                                         \
    X(vmv_x_s,          0x10, 0,  MVV,             first_to_x,   D_SCALAR | A_FIRST | UNMASKED | A_SIGNED)  \
    X(vcpop_m,          0x10, 16, MVV,             count_to_x,   D_SCALAR | A_MASK | SCANS)                 \
    X(vfirst_m,         0x10, 17, MVV,             find_to_x,    D_SCALAR | A_MASK | SCANS)                 \
    X(vmv_s_x,          0x10, B,  MVX,             b_to_first,   D_FIRST | NO_A | UNMASKED)                 \
    X(vzext_vf8,        0x12, 2,  MVV,             copy_a,       A_EIGHTH)                                  \
    X(vsext_vf8,        0x12, 3,  MVV,             copy_a,       A_EIGHTH | A_SIGNED)                       \
    X(vzext_vf4,        0x12, 4,  MVV,             copy_a,       A_QUARTER)                                 \
    X(vsext_vf4,        0x12, 5,  MVV,             copy_a,       A_QUARTER | A_SIGNED)                      \
    X(vzext_vf2,        0x12, 6,  MVV,             copy_a,       A_HALF)                                    \
    X(vsext_vf2,        0x12, 7,  MVV,             copy_a,       A_HALF | A_SIGNED)                         \
    X(vbrev8,           0x12, 8,  MVV,             brev8,        0)                                         \
    X(vrev8,            0x12, 9,  MVV,             rev8,         0)                                         \
    X(vbrev,            0x12, 10, MVV,             brev,         0)                                         \
    X(vclz,             0x12, 12, MVV,             clz,          0)                                         \
    X(vctz,             0x12, 13, MVV,             ctz,          0)                                         \
    X(vcpop_v,          0x12, 14, MVV,             cpop,         0)                                         \
    X(vmsbf,            0x14, 1,  MVV,             before_first, D_MASK | A_MASK | SCANS | APART)           \
    X(vmsof,            0x14, 2,  MVV,             only_first,   D_MASK | A_MASK | SCANS | APART)           \
    X(vmsif,            0x14, 3,  MVV,             up_to_first,  D_MASK | A_MASK | SCANS | APART)           \
    X(viota,            0x14, 16, MVV,             count_before, A_MASK | SCANS | APART)                    \
    X(vid,              0x14, 17, MVV,             index,        NO_A)                                      \
    X(vcompress,        0x17, B,  MVV,             compress,     B_MASK | SCANS | APART | UNMASKED)         \
    X(vmandn,           0x18, B,  MVV,             andn,         ON_MASKS)                                  \
    X(vmand,            0x19, B,  MVV,             and,          ON_MASKS)                                  \
    X(vmor,             0x1a, B,  MVV,             or,           ON_MASKS)                                  \
    X(vmxor,            0x1b, B,  MVV,             xor,          ON_MASKS)                                  \
    X(vmorn,            0x1c, B,  MVV,             orn,          ON_MASKS)                                  \
    X(vmnand,           0x1d, B,  MVV,             nand,         ON_MASKS)                                  \
    X(vmnor,            0x1e, B,  MVV,             nor,          ON_MASKS)                                  \
    X(vmxnor,           0x1f, B,  MVV,             xnor,         ON_MASKS)                                  \
    X(vdivu,            0x20, B,  MVV | MVX,       divu,         0)                                         \
    X(vdiv,             0x21, B,  MVV | MVX,       div,          0)                                         \
    X(vremu,            0x22, B,  MVV | MVX,       remu,         0)                                         \
    X(vrem,             0x23, B,  MVV | MVX,       rem,          0)                                         \
    X(vmulhu,           0x24, B,  MVV | MVX,       mulhu,        0)                                         \
    X(vmul,             0x25, B,  MVV | MVX,       mul,          0)                                         \
    X(vmulhsu,          0x26, B,  MVV | MVX,       mulhsu,       A_SIGNED)                                  \
    X(vmulh,            0x27, B,  MVV | MVX,       mulh,         SIGNED)                                    \
    X(vmadd,            0x29, B,  MVV | MVX,       madd,         READS_D)                                   \
    X(vnmsub,           0x2b, B,  MVV | MVX,       nmsub,        READS_D)                                   \
    X(vmacc,            0x2d, B,  MVV | MVX,       macc,         READS_D)                                   \
    X(vnmsac,           0x2f, B,  MVV | MVX,       nmsac,        READS_D)                                   \
    X(vwaddu,           0x30, B,  MVV | MVX,       add,          D_WIDE)                                    \
    X(vwadd,            0x31, B,  MVV | MVX,       add,          D_WIDE | SIGNED)                           \
    X(vwsubu,           0x32, B,  MVV | MVX,       sub,          D_WIDE)                                    \
    X(vwsub,            0x33, B,  MVV | MVX,       sub,          D_WIDE | SIGNED)                           \
    X(vwaddu_w,         0x34, B,  MVV | MVX,       add,          D_WIDE | A_WIDE)                           \
    X(vwadd_w,          0x35, B,  MVV | MVX,       add,          D_WIDE | A_WIDE | SIGNED)                  \
    X(vwsubu_w,         0x36, B,  MVV | MVX,       sub,          D_WIDE | A_WIDE)                           \
    X(vwsub_w,          0x37, B,  MVV | MVX,       sub,          D_WIDE | A_WIDE | SIGNED)                  \
    X(vwmulu,           0x38, B,  MVV | MVX,       mul,          D_WIDE)                                    \
    X(vwmulsu,          0x3a, B,  MVV | MVX,       mul,          D_WIDE | A_SIGNED)                         \
    X(vwmul,            0x3b, B,  MVV | MVX,       mul,          D_WIDE | SIGNED)                           \
    X(vwmaccu,          0x3c, B,  MVV | MVX,       macc,         D_WIDE | READS_D)                          \
    X(vwmacc,           0x3d, B,  MVV | MVX,       macc,         D_WIDE | READS_D | SIGNED)                 \
    X(vwmaccus,         0x3e, B,  MVX,             macc,         D_WIDE | READS_D | A_SIGNED)               \
    X(vwmaccsu,         0x3f, B,  MVV | MVX,       macc,         D_WIDE | READS_D | B_SIGNED)               \
    X(vfadd,            0x00, B,  FVV | FVF,       fadd,         0)                                         \
    X(vfredusum,        0x01, B,  FVV,             fadd,         REDUCES)                                   \
    X(vfsub,            0x02, B,  FVV | FVF,       fsub,         0)                                         \
    X(vfredosum,        0x03, B,  FVV,             fadd,         REDUCES)                                   \
    X(vfmin,            0x04, B,  FVV | FVF,       fmin,         0)                                         \
    X(vfredmin,         0x05, B,  FVV,             fmin,         REDUCES)                                   \
    X(vfmax,            0x06, B,  FVV | FVF,       fmax,         0)                                         \
    X(vfredmax,         0x07, B,  FVV,             fmax,         REDUCES)                                   \
    X(vfsgnj,           0x08, B,  FVV | FVF,       fsgnj,        0)                                         \
    X(vfsgnjn,          0x09, B,  FVV | FVF,       fsgnjn,       0)                                         \
    X(vfsgnjx,          0x0a, B,  FVV | FVF,       fsgnjx,       0)                                         \
    X(vfslide1up,       0x0e, B,  FVF,             slide_1_up,   APART)                                     \
    X(vfslide1down,     0x0f, B,  FVF,             slide_1_down, 0)                                         \
    X(vfmv_f_s,         0x10, 0,  FVV,             first_to_f,   D_SCALAR | A_FIRST | UNMASKED)             \
    X(vfmv_s_f,         0x10, B,  FVF,             b_to_first,   D_FIRST | NO_A | UNMASKED)                 \
    X(vfcvt_xu_f,       0x12, 0,  FVV,             to_xu,        D_INTEGER)                                 \
    X(vfcvt_x_f,        0x12, 1,  FVV,             to_x,         D_INTEGER)                                 \
    X(vfcvt_f_xu,       0x12, 2,  FVV,             from_xu,      A_INTEGER)                                 \
    X(vfcvt_f_x,        0x12, 3,  FVV,             from_x,       A_INTEGER | A_SIGNED)                      \
    X(vfcvt_rtz_xu_f,   0x12, 6,  FVV,             rtz_to_xu,    D_INTEGER)                                 \
    X(vfcvt_rtz_x_f,    0x12, 7,  FVV,             rtz_to_x,     D_INTEGER)                                 \
    X(vfwcvt_xu_f,      0x12, 8,  FVV,             to_xu,        D_WIDE | D_INTEGER)                        \
    X(vfwcvt_x_f,       0x12, 9,  FVV,             to_x,         D_WIDE | D_INTEGER)                        \
    X(vfwcvt_f_xu,      0x12, 10, FVV,             from_xu,      D_WIDE | A_INTEGER)                        \
    X(vfwcvt_f_x,       0x12, 11, FVV,             from_x,       D_WIDE | A_INTEGER | A_SIGNED)             \
    X(vfwcvt_f_f,       0x12, 12, FVV,             resize,       D_WIDE | TAKES_HALVES)                     \
    X(vfwcvt_rtz_xu_f,  0x12, 14, FVV,             rtz_to_xu,    D_WIDE | D_INTEGER)                        \
    X(vfwcvt_rtz_x_f,   0x12, 15, FVV,             rtz_to_x,     D_WIDE | D_INTEGER)                        \
    X(vfncvt_xu_f,      0x12, 16, FVV,             to_xu,        A_WIDE | D_INTEGER)                        \
    X(vfncvt_x_f,       0x12, 17, FVV,             to_x,         A_WIDE | D_INTEGER)                        \
    X(vfncvt_f_xu,      0x12, 18, FVV,             from_xu,      A_WIDE | A_INTEGER)                        \
    X(vfncvt_f_x,       0x12, 19, FVV,             from_x,       A_WIDE | A_INTEGER | A_SIGNED)             \
    X(vfncvt_f_f,       0x12, 20, FVV,             resize,       A_WIDE | TAKES_HALVES)                     \
    X(vfncvt_rod_f_f,   0x12, 21, FVV,             resize_odd,   A_WIDE)                                    \
    X(vfncvt_rtz_xu_f,  0x12, 22, FVV,             rtz_to_xu,    A_WIDE | D_INTEGER)                        \
    X(vfncvt_rtz_x_f,   0x12, 23, FVV,             rtz_to_x,     A_WIDE | D_INTEGER)                        \
    X(vfsqrt,           0x13, 0,  FVV,             fsqrt,        0)                                         \
    X(vfrsqrt7,         0x13, 4,  FVV,             frsqrt7,      0)                                         \
    X(vfrec7,           0x13, 5,  FVV,             frec7,        0)                                         \
    X(vfclass,          0x13, 16, FVV,             fclass,       0)                                         \
    X(vfmerge,          0x17, B,  FVF,             merge,        CARRIES | MASKED)                          \
    X(vfmv_v_f,         0x17, B,  FVF,             copy_b,       NO_A | UNMASKED)                           \
    X(vmfeq,            0x18, B,  FVV | FVF,       feq,          D_MASK)                                    \
    X(vmfle,            0x19, B,  FVV | FVF,       fle,          D_MASK)                                    \
    X(vmflt,            0x1b, B,  FVV | FVF,       flt,          D_MASK)                                    \
    X(vmfne,            0x1c, B,  FVV | FVF,       fne,          D_MASK)                                    \
    X(vmfgt,            0x1d, B,  FVF,             fgt,          D_MASK)                                    \
    X(vmfge,            0x1f, B,  FVF,             fge,          D_MASK)                                    \
    X(vfdiv,            0x20, B,  FVV | FVF,       fdiv,         0)                                         \
    X(vfrdiv,           0x21, B,  FVF,             frdiv,        0)                                         \
    X(vfmul,            0x24, B,  FVV | FVF,       fmul,         0)                                         \
    X(vfrsub,           0x27, B,  FVF,             frsub,        0)                                         \
    X(vfmadd,           0x28, B,  FVV | FVF,       fmadd,        READS_D)                                   \
    X(vfnmadd,          0x29, B,  FVV | FVF,       fnmadd,       READS_D)                                   \
    X(vfmsub,           0x2a, B,  FVV | FVF,       fmsub,        READS_D)                                   \
    X(vfnmsub,          0x2b, B,  FVV | FVF,       fnmsub,       READS_D)                                   \
    X(vfmacc,           0x2c, B,  FVV | FVF,       fmacc,        READS_D)                                   \
    X(vfnmacc,          0x2d, B,  FVV | FVF,       fnmacc,       READS_D)                                   \
    X(vfmsac,           0x2e, B,  FVV | FVF,       fmsac,        READS_D)                                   \
    X(vfnmsac,          0x2f, B,  FVV | FVF,       fnmsac,       READS_D)                                   \
    X(vfwadd,           0x30, B,  FVV | FVF,       fadd,         PROMOTES)                                  \
    X(vfwredusum,       0x31, B,  FVV,             fadd,         PROMOTES | REDUCES)                        \
    X(vfwsub,           0x32, B,  FVV | FVF,       fsub,         PROMOTES)                                  \
    X(vfwredosum,       0x33, B,  FVV,             fadd,         PROMOTES | REDUCES)                        \
    X(vfwadd_w,         0x34, B,  FVV | FVF,       fadd,         PROMOTES | A_WIDE)                         \
    X(vfwsub_w,         0x36, B,  FVV | FVF,       fsub,         PROMOTES | A_WIDE)                         \
    X(vfwmul,           0x38, B,  FVV | FVF,       fmul,         PROMOTES)                                  \
    X(vfwmacc,          0x3c, B,  FVV | FVF,       fmacc,        PROMOTES | READS_D)                        \
    X(vfwnmacc,         0x3d, B,  FVV | FVF,       fnmacc,       PROMOTES | READS_D)                        \
    X(vfwmsac,          0x3e, B,  FVV | FVF,       fmsac,        PROMOTES | READS_D)                        \
    X(vfwnmsac,         0x3f, B,  FVV | FVF,       fnmsac,       PROMOTES | READS_D)
// clang-format on
