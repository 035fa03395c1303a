/* The C and Zcb extensions, as the 32-bit instructions that they stand for. */
#include "isa/insn.h"

enum { RESERVED = 0 };

/* Bits `high` to `low` of `half`, moved so that the lowest is at `to`. */
static uint32_t take(uint32_t half, unsigned high, unsigned low, unsigned to)
{
    return (half >> low & ((2U << (high - low)) - 1)) << to;
}

/* Bit 12 is the sign of every signed immediate. */
static uint32_t sign_from(uint32_t half, unsigned bit) { return -take(half, 12, 12, 0) << bit; }

static uint32_t r_type(enum op op, uint32_t rd, uint32_t rs1, uint32_t rs2)
{
    return encodings[op].match | rd << 7 | rs1 << 15 | rs2 << 20;
}

static uint32_t i_type(enum op op, uint32_t rd, uint32_t rs1, uint32_t imm)
{
    return r_type(op, rd, rs1, imm);
}

static uint32_t s_type(enum op op, uint32_t rs2, uint32_t rs1, uint32_t imm)
{
    return r_type(op, imm & 31, rs1, rs2) | imm >> 5 << 25;
}

static uint32_t branch_on_zero(enum op op, uint32_t h)
{
    uint32_t to =
        sign_from(h, 8) | take(h, 11, 10, 3) | take(h, 6, 5, 6) | take(h, 4, 3, 1) | take(h, 2, 2, 5);
    return s_type(op, X_ZERO, 8 + take(h, 9, 7, 0), (to & 0xffe) | to >> 31);
}

static uint32_t jump(uint32_t h)
{
    uint32_t to = take(h, 11, 11, 4) | take(h, 10, 9, 8) | take(h, 8, 8, 10) | take(h, 7, 7, 6) |
                  take(h, 6, 6, 7) | take(h, 5, 3, 1) | take(h, 2, 2, 5);
    return encodings[OP_jal].match | to << 20 | (sign_from(h, 0) & 0x801ff000);
}

static uint32_t quadrant0(uint32_t h)
{
    uint32_t r = 8 + take(h, 4, 2, 0), base = 8 + take(h, 9, 7, 0);
    uint32_t to_double = take(h, 12, 10, 3) | take(h, 6, 5, 6);
    uint32_t to_word = take(h, 12, 10, 3) | take(h, 6, 6, 2) | take(h, 5, 5, 6);
    uint32_t to_half = take(h, 5, 5, 1), bit6 = take(h, 6, 6, 0);
    switch (h >> 13) {
    case 0: {
        uint32_t imm = take(h, 12, 11, 4) | take(h, 10, 7, 6) | take(h, 6, 6, 2) | take(h, 5, 5, 3);
        return imm ? i_type(OP_addi, r, X_SP, imm) : RESERVED;
    }
    case 1: return i_type(OP_fld, r, base, to_double);
    case 2: return i_type(OP_lw, r, base, to_word);
    case 3: return i_type(OP_ld, r, base, to_double);
    case 4:
        switch (take(h, 12, 10, 0)) {
        case 0: return i_type(OP_lbu, r, base, to_half | bit6);
        case 1: return i_type(bit6 ? OP_lh : OP_lhu, r, base, to_half);
        case 2: return s_type(OP_sb, r, base, to_half | bit6);
        case 3: return bit6 ? RESERVED : s_type(OP_sh, r, base, to_half);
        default: return RESERVED;
        }
    case 5: return s_type(OP_fsd, r, base, to_double);
    case 6: return s_type(OP_sw, r, base, to_word);
    default: return s_type(OP_sd, r, base, to_double);
    }
}

static uint32_t arithmetic(uint32_t h, uint32_t imm)
{
    static const uint8_t binary[] = { OP_sub, OP_xor, OP_or, OP_and, OP_subw, OP_addw, OP_mul };
    static const uint8_t unary[] = { OP_andi, OP_sext_b, OP_zext_h, OP_sext_h, OP_add_uw, OP_xori };
    static const uint16_t unary_operand[] = { 0xff, 0, 0, 0, 0, 0xfff };
    uint32_t rd = 8 + take(h, 9, 7, 0), low = take(h, 4, 2, 0), which = take(h, 12, 12, 2) | take(h, 6, 5, 0);
    switch (take(h, 11, 10, 0)) {
    case 0: return i_type(OP_srli, rd, rd, imm & 63);
    case 1: return i_type(OP_srai, rd, rd, imm & 63);
    case 2: return i_type(OP_andi, rd, rd, imm);
    default:
        if (which < sizeof binary) return r_type(binary[which], rd, rd, 8 + low);
        return low < sizeof unary ? i_type(unary[low], rd, rd, unary_operand[low]) : RESERVED;
    }
}

static uint32_t quadrant1(uint32_t h)
{
    uint32_t rd = take(h, 11, 7, 0), imm = sign_from(h, 5) | take(h, 6, 2, 0);
    switch (h >> 13) {
    case 0: return i_type(OP_addi, rd, rd, imm);
    case 1: return rd ? i_type(OP_addiw, rd, rd, imm) : RESERVED;
    case 2: return i_type(OP_addi, rd, X_ZERO, imm);
    case 3:
        if (!imm) return rd % 2 && rd < 16 ? i_type(OP_addi, 0, 0, 0) : RESERVED; /* c.mop */
        if (rd != X_SP) return r_type(OP_lui, rd, 0, 0) | imm << 12;
        return i_type(OP_addi, X_SP, X_SP,
                      sign_from(h, 9) | take(h, 6, 6, 4) | take(h, 5, 5, 6) | take(h, 4, 3, 7) |
                          take(h, 2, 2, 5));
    case 4: return arithmetic(h, imm);
    case 5: return jump(h);
    case 6: return branch_on_zero(OP_beq, h);
    default: return branch_on_zero(OP_bne, h);
    }
}

static uint32_t quadrant2(uint32_t h)
{
    uint32_t rd = take(h, 11, 7, 0), rs2 = take(h, 6, 2, 0), bit5 = take(h, 12, 12, 5);
    uint32_t load_double = bit5 | take(h, 6, 5, 3) | take(h, 4, 2, 6);
    uint32_t store_double = take(h, 12, 10, 3) | take(h, 9, 7, 6);
    switch (h >> 13) {
    case 0: return i_type(OP_slli, rd, rd, bit5 | rs2);
    case 1: return i_type(OP_fld, rd, X_SP, load_double);
    case 2: return rd ? i_type(OP_lw, rd, X_SP, bit5 | take(h, 6, 4, 2) | take(h, 3, 2, 6)) : RESERVED;
    case 3: return rd ? i_type(OP_ld, rd, X_SP, load_double) : RESERVED;
    case 4:
        if (rs2) return r_type(OP_add, rd, bit5 ? rd : X_ZERO, rs2);
        if (rd) return i_type(OP_jalr, bit5 ? X_RA : X_ZERO, rd, 0);
        return bit5 ? encodings[OP_ebreak].match : RESERVED;
    case 5: return s_type(OP_fsd, rs2, X_SP, store_double);
    case 6: return s_type(OP_sw, rs2, X_SP, take(h, 12, 9, 2) | take(h, 8, 7, 6));
    default: return s_type(OP_sd, rs2, X_SP, store_double);
    }
}

uint32_t expand_compressed(uint16_t half)
{
    return (half & 3) == 0 ? quadrant0(half) : (half & 3) == 1 ? quadrant1(half) : quadrant2(half);
}
