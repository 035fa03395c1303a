#include "isa/insn.h"

#define AS_ENCODING(name, mask, match, format, meaning, bits, extension, properties)                         \
    { #name, mask, match, PROPERTIES_##format | (properties), FORMAT_##format, bits, EXTENSION_##extension },
const struct encoding encodings[OP_COUNT] = { { "illegal", .properties = PROPERTIES_ILLEGAL },
                                              RV_INSNS(AS_ENCODING) };

static uint32_t field(uint32_t word, unsigned low, unsigned width)
{
    return word >> low & ((1U << width) - 1);
}

/* `major` is a constant at each call, so only that opcode's rows remain. */
static inline __attribute__((always_inline)) enum op match_major(uint32_t word, uint32_t major)
{
#define AS_TEST(name, mask, match, ...)                                                                      \
    if (((match) & 0x7f) == major && (word & (mask)) == (match)) return OP_##name;
    RV_INSNS(AS_TEST)
    return OP_illegal;
}

static enum op match(uint32_t word)
{
#define MAJOR(n)                                                                                             \
    case n: return match_major(word, (n) << 2 | 3);
#define MAJORS(n) MAJOR(n) MAJOR((n) + 1) MAJOR((n) + 2) MAJOR((n) + 3)
    switch (field(word, 2, 5)) {
        MAJORS(0) MAJORS(4) MAJORS(8) MAJORS(12) MAJORS(16) MAJORS(20) MAJORS(24) MAJORS(28)
    }
    return OP_illegal;
}

static int32_t immediate(uint32_t word, enum format format)
{
    uint32_t sign = -(word >> 31);
    switch (format) {
    case FORMAT_IMM:
    case FORMAT_JALR:
    case FORMAT_LOAD:
    case FORMAT_F_LOAD: return (int32_t)word >> 20;
    case FORMAT_STORE:
    case FORMAT_F_STORE: return sign << 12 | field(word, 25, 7) << 5 | field(word, 7, 5);
    case FORMAT_SHIFT: return field(word, 20, 6);
    case FORMAT_V_COMPUTE:
    case FORMAT_V_LOAD:
    case FORMAT_V_STORE:
    case FORMAT_UPPER: return (int32_t)word >> 12;
    case FORMAT_BRANCH:
        return sign << 12 | field(word, 7, 1) << 11 | field(word, 25, 6) << 5 | field(word, 8, 4) << 1;
    case FORMAT_JAL:
        return sign << 20 | field(word, 12, 8) << 12 | field(word, 20, 1) << 11 | field(word, 21, 10) << 1;
    case FORMAT_FENCE:
    case FORMAT_CSR:
    case FORMAT_CSR_IMM: return word >> 20;
    case FORMAT_LR:
    case FORMAT_AMO: return field(word, 25, 2);
    default: return 0;
    }
}

/* What the table's masks cannot say. */
static bool is_reserved(struct insn i)
{
    if (!insn_has(i, ACCESSES_CSR)) return i.rm > ROUND_AWAY && i.rm != ROUND_DYNAMIC;
    switch (i.imm) {
    case CSR_FFLAGS ... CSR_FCSR:
    case CSR_VSTART ... CSR_VXRM:
    case CSR_VCSR: return false;
    case CSR_CYCLE ... CSR_INSTRET:
    case CSR_VL ... CSR_VLENB: return csr_writes(i);
    default: return true;
    }
}

struct insn decode(uint32_t word)
{
    unsigned length = insn_length(word);
    if (length == 2) word = expand_compressed(word);
    enum op op = match(word);
    enum format format = encodings[op].format;
    unsigned has = format_properties(format);
    struct insn i = {
        .op = op,
        .format = format,
        .rd = has & (X_RD | F_RD | VECTOR) ? field(word, 7, 5) : 0,
        .rs1 = has & (X_RS1 | F_RS1) || format == FORMAT_CSR_IMM || format == FORMAT_F_CONST
                   ? field(word, 15, 5)
                   : 0,
        .rs2 = has & (X_RS2 | F_RS2) ? field(word, 20, 5) : 0,
        .rs3 = has & F_RS3 ? field(word, 27, 5) : 0,
        .rm = has & ROUNDS ? field(word, 12, 3) : 0,
        .length = length,
        .imm = immediate(word, format),
    };
    return is_reserved(i) ? (struct insn){ .length = length } : i;
}
