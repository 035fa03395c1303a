/* Decodes x86-64. The context is at rbp, and guest memory at gs. rsp and rbp are the only registers that hold
 * host addresses. */
#include "verify/function.h"
#include "verify/x86_64_forms.h"

enum { RAX, RCX, RDX, RBX, RSP, RBP, NO_REGISTER = 16, RIP };
enum { RESERVED = 1 << RSP | 1 << RBP };
enum { REX_B = 1, REX_X = 2, REX_R = 4, REX_W = 8 };
enum { MAX_LENGTH = 15 };

enum prefix { OPERAND_SIZE = 1, ADDRESS_SIZE = 2, GS = 4, CS = 8, LOCK = 16, REP = 32, REPNE = 64 };
static const uint8_t prefix_bits[256] = { [0x66] = OPERAND_SIZE, [0x67] = ADDRESS_SIZE, [0x65] = GS,
                                          [0x2e] = CS,           [0xf0] = LOCK,         [0xf3] = REP,
                                          [0xf2] = REPNE };

struct instruction {
    uint32_t form, length;
    unsigned prefixes, rex;
    bool is_vex, is_wide; /* VEX.L */
    unsigned reg, rm, vvvv;
    bool has_memory;
    unsigned base, index;
    int64_t displacement, immediate;
};

/* ---- Fixed sequences ---- */

#define FROM_RBP(field) ((int)offsetof(struct context, field) - CONTEXT_BIAS)
#define LE32(n) (uint8_t)(n), (uint8_t)((n) >> 8), (uint8_t)((n) >> 16), (uint8_t)((n) >> 24)
#define STARTS_WITH(at, ...)                                                                                 \
    (!memcmp(at, (const uint8_t[]){ __VA_ARGS__ }, sizeof((const uint8_t[]){ __VA_ARGS__ })))

#define COMPARE_RSP(limit) 0x48, 0x3b, 0x65, FROM_RBP(limit)
#define SET_REQUEST(limit) 0xc6, 0x45, FROM_RBP(limit.bytes[LIMIT_REQUEST_BYTE]), 1
enum { JMP = 0xe9, JMP_SIZE = 5, COMPARE_SIZE = 4, JB = 0x72, JAE = 0x73, UD2_SIZE = 2 };

/*        jmp  anywhere                    for on-stack replacement
 * 0:     call *prologue_helper(%rbp)
 * entry: cmp  limit(%rbp), %rsp          or fp_limit
 *        jb   0b */
static uint32_t prologue(struct check *c, const uint8_t *lead_in)
{
    enum { SIZE = COMPARE_SIZE + 2, BACK = 256 - SIZE - (X86_64_LEAD_IN - JMP_SIZE) };
    int32_t jump = (int32_t)read_signed(lead_in + 1, 4);
    c->has_fpu = STARTS_WITH(c->bytes, COMPARE_RSP(fp_limit), JB, BACK);
    require(c,
            STARTS_WITH(lead_in, JMP, LE32(jump), 0xff, 0x95, LE32(FROM_RBP(prologue_helper))) &&
                (c->has_fpu || STARTS_WITH(c->bytes, COMPARE_RSP(limit), JB, BACK)),
            RULE_PROLOGUE);
    check_branch(c, BRANCH_IF, (int64_t)jump + JMP_SIZE - X86_64_LEAD_IN);
    return SIZE;
}

/* cmp limit(%rbp), %rsp, and then jb or jae. Returns 0 for anything else. */
static uint32_t safepoint(struct check *c, const uint8_t *at)
{
    if (!STARTS_WITH(at, COMPARE_RSP(limit))) return 0;
    const uint8_t *branch = at + COMPARE_SIZE;
    bool is_long = *branch == 0x0f;
    unsigned opcode = is_long ? branch[1] - 0x10u : *branch, size = is_long ? 4 : 1,
             length = COMPARE_SIZE + 1 + is_long + size;
    if (opcode != JB && opcode != JAE) return 0;
    check_branch(c, opcode == JB ? BRANCH_IF_REQUEST : BRANCH_IF_NO_REQUEST,
                 c->at + length + read_signed(at + length - size, size));
    return length;
}

/* A jump through a table, by an index in register i, with a as rax or rcx. Returns 0 for anything else. */
static uint32_t table_jump(struct check *c, const uint8_t *at)
{
    if ((*at & ~1u) != 0x50) return 0;
    unsigned a = *at & 1, high = at[8] >> 2 & 1, low = at[10] >> 3 & 7, i = 8 * high + low;
    int32_t table = (int32_t)read_signed(at + 4, 4);
    // clang-format off
    const uint8_t expected[] = {
        0x50 | a,                                                  /* push a */
        0x48, 0x8d, 0x05 | a << 3, LE32(table),                    /* lea  table(%rip), a */
        0x48 | high << 2, 0x3b, 0x40 | low << 3 | a, 0xf8,         /* cmp  -8(a), i */
        JAE, 18,                                                   /* jae  1f */
        0x48 | high << 1, 0x03, 0x04 | a << 3, 0xc0 | low << 3 | a, /* add  (a, i, 8), a */
        0x48, 0x89, 0x85 | a << 3, LE32(FROM_RBP(jump_target)),    /* mov  a, jump_target(%rbp) */
        0x58 | a,                                                  /* pop  a */
        0xff, 0xa5, LE32(FROM_RBP(jump_target)),                   /* jmp  *jump_target(%rbp) */
        0x0f, 0x0b,                                                /* 1: ud2 */
    };
    // clang-format on
    if (memcmp(at, expected, sizeof expected) != 0) return 0;
    require(c, i != a && !(RESERVED >> i & 1), RULE_REGISTER);
    check_table_jump(c, (int64_t)c->at + 8 + table - (int)sizeof(uint64_t) - UD2_SIZE);
    return sizeof expected;
}

/* A call or jump through the pc's slot of the target cache, or through HELPER_ENTER's if the tag differs.
 * Returns 0 for anything else. */
static uint32_t cached_call(struct check *c, const uint8_t *at)
{
    enum { MODRM_AT = 45, CALLS = 0x94, JUMPS = 0xa4 };
    if (!STARTS_WITH(at, 0x4c, 0x8b, 0x9d)) return 0;
    bool jumps = at[MODRM_AT] == JUMPS;
    // clang-format off
    const uint8_t expected[] = {
        0x4c, 0x8b, 0x9d, LE32(FROM_RBP(cpu.pc)),                  /* mov    pc(%rbp), %r11 */
        0x46, 0x8d, 0x14, 0xdd, LE32(0),                           /* lea    (, %r11, 8), %r10d */
        0x41, 0x81, 0xe2, LE32(16 * (TARGET_COUNT - 1)),           /* and    $last_slot, %r10d */
        0x49, 0x83, 0xcb, 1,                                       /* or     $1, %r11 */
        0x4e, 0x39, 0x9c, 0x15, LE32(FROM_RBP(targets[0].tag)),    /* cmp    %r11, tag(%rbp, %r10) */
        0x74, 7,                                                   /* je     1f */
        0x49, 0xc7, 0xc2, LE32(FROM_RBP(helpers[HELPER_ENTER]) - FROM_RBP(targets[0].native)), /* mov $enter, %r10 */
        0x42, 0xff, jumps ? JUMPS : CALLS, 0x15, LE32(FROM_RBP(targets[0].native)), /* 1: call *native(%rbp, %r10) */
    };
    // clang-format on
    if (memcmp(at, expected, sizeof expected) != 0) return 0;
    c->masked = 0;
    if (jumps) check_leaves(c);
    return sizeof expected;
}

/* ---- Baseline code ---- */

/* 0:     jmp  *region_helper(%rbp)
 * entry: cmp  fp_limit(%rbp), %rsp
 *        jb   0b
 *        xor  %eax, %eax                  which, with rcx, has a host address after a jump through a link
 *        xor  %ecx, %ecx */
static uint32_t region_prologue(struct check *c)
{
    static const uint8_t expected[] = {
        0xff, 0xa5, LE32(FROM_RBP(region_helper)), COMPARE_RSP(fp_limit), JB, 256 - 12, 0x31, 0xc0, 0x31, 0xc9
    };
    require(c, !memcmp(c->bytes, expected, sizeof expected), RULE_PROLOGUE);
    return sizeof expected;
}

/* A link in rcx, and then a call or jump through it. Returns 0 for anything else. */
static uint32_t through_link(struct check *c, const uint8_t *at)
{
    enum { LEA_SIZE = 7, CALLS = 0x11, JUMPS = 0x21 };
    // clang-format off
    static const uint8_t look_up[] = {
        0x48, 0x8b, 0x85, LE32(FROM_RBP(links)), /* mov    links(%rbp), %rax */
        0x8b, 0xca,                              /* mov    %edx, %ecx */
        0x81, 0xe1, LE32(2 * HEAD_COUNT - 2),    /* and    $last_head, %ecx */
        0x8b, 0x8c, 0x48, LE32(LINK_HEADS),      /* mov    heads(%rax, %rcx, 2), %ecx */
        0x48, 0x03, 0xc8,                        /* add    %rax, %rcx */
        0x48, 0x3b, 0x51, LINK_PC,               /* cmp    pc(%rcx), %rdx */
        0x48, 0x0f, 0x45, 0xc8,                  /* cmovne %rax, %rcx */
    };
    // clang-format on
    bool is_named = STARTS_WITH(at, 0x48, 0x8d, 0x0d); /* lea link(%rip), %rcx */
    if (!is_region(c) || (!is_named && memcmp(at, look_up, sizeof look_up) != 0)) return 0;
    uint32_t length = is_named ? LEA_SIZE : sizeof look_up;
    bool is_call = STARTS_WITH(at + length, 0xff, CALLS);
    if (!is_call && !STARTS_WITH(at + length, 0xff, JUMPS)) return 0;
    check_link(c, is_named ? c->entry + c->at + length + read_signed(at + 3, 4) : c->code->links, is_call);
    return length + 2;
}

/* ---- Decoding ---- */

/* Reads up to the end of the opcode. The form is 0 unless the list has it, with these prefixes. */
static const uint8_t *decode_opcode(const uint8_t *at, struct instruction *i)
{
    const uint8_t *limit = at + MAX_LENGTH;
    for (; prefix_bits[*at] && at < limit; at++) i->prefixes |= prefix_bits[*at];
    unsigned map = MAP_NONE, prefix = i->prefixes & REP            ? PF3
                                      : i->prefixes & REPNE        ? PF2
                                      : i->prefixes & OPERAND_SIZE ? P66
                                                                   : NP;
    unsigned choosers = i->prefixes & (OPERAND_SIZE | REP | REPNE);
    i->is_vex = (*at & ~1u) == 0xc4;
    if (i->is_vex) {
        bool is_long = *at == 0xc4;
        uint8_t first = at[1], last = at[1 + is_long];
        i->rex = is_long ? (~first >> 5 & 7) | (last & 0x80 ? REX_W : 0) : first & 0x80 ? 0 : REX_R;
        map = is_long ? first & 31 : MAP_0F;
        i->vvvv = ~last >> 3 & 15;
        i->is_wide = last & 4;
        prefix = last & 3;
        at += 2 + is_long;
    } else {
        if ((*at & 0xf0) == 0x40) i->rex = *at++;
        if (*at == 0x0f) {
            map = at[1] == 0x38 ? MAP_0F38 : at[1] == 0x3a ? MAP_0F3A : MAP_0F;
            at += map == MAP_0F ? 1 : 2;
        }
    }
    uint32_t form = map <= MAP_0F3A ? forms[map][prefix][*at] : 0;
    bool prefixes_agree = i->is_vex ? !choosers : !(choosers & (choosers - 1));
    /* Decoders disagree about REX.W on an SSE instruction that has no general register. */
    bool has_stray_rex = !i->is_vex && i->rex & REX_W && form & VEX && !(form & (REG | RM));
    i->form = form & (i->is_vex ? VEX : PLAIN) && prefixes_agree && !has_stray_rex ? form : 0;
    i->rm = (*at & 7) | (i->rex & REX_B ? 8 : 0);
    return at + 1;
}

static const uint8_t *decode_modrm(const uint8_t *at, struct instruction *i)
{
    unsigned mod = *at >> 6, reg = *at >> 3 & 7, rm = *at & 7, group = i->form >> GROUP_SHIFT;
    at++;
    if (group) i->form = groups[group][reg] ? i->form | groups[group][reg] : 0;
    i->reg = reg | (i->rex & REX_R ? 8 : 0);
    i->rm = rm | (i->rex & REX_B ? 8 : 0);
    i->has_memory = mod != 3;
    if (!i->has_memory) return at;

    bool has_sib = rm == RSP;
    i->index = NO_REGISTER;
    if (has_sib) {
        unsigned index = (*at >> 3 & 7) | (i->rex & REX_X ? 8 : 0);
        if (index != RSP) i->index = index;
        rm = *at++ & 7;
    }
    bool lacks_base = !mod && rm == RBP;
    i->base = !lacks_base ? rm | (i->rex & REX_B ? 8 : 0) : has_sib ? NO_REGISTER : RIP;
    unsigned size = mod == 2 || lacks_base ? 4 : mod;
    i->displacement = read_signed(at, size);
    return at + size;
}

static unsigned operand_size(const struct instruction *i)
{
    return i->rex & REX_W ? 8 : i->prefixes & OPERAND_SIZE ? 2 : 4;
}

static void decode(const uint8_t *start, struct instruction *i)
{
    const uint8_t *at = decode_opcode(start, i);
    if (i->form & WIDTH_BITS) at = decode_modrm(at, i);
    unsigned kind = i->form & IMMEDIATE_BITS, size = kind <= IB ? kind / IB : operand_size(i);
    if (kind == IZ && size == 8) size = 4;
    i->immediate = read_signed(at, size);
    i->length = at + size - start;
}

static unsigned width_of(const struct instruction *i)
{
    enum width width = i->form & WIDTH_BITS;
    if (width <= O) return 1 << (width - B);
    if (width == V) return operand_size(i);
    if (width == Y) return i->rex & REX_W ? 8 : 4;
    if (width == DUP) return i->is_wide ? 32 : 8;
    return (i->is_wide ? 32 : 16) >> (width - X);
}

/* A bit for each general register that is an operand, other than in an address. */
static uint32_t registers_named(const struct instruction *i)
{
    bool high_reg = !i->rex && (i->form & REG8) == REG8, high_rm = !i->rex && (i->form & RM8) == RM8;
    uint32_t set = (i->form & SETS_RAX ? 1 << RAX : 0) | (i->form & SETS_RDX ? 1 << RDX : 0);
    if (i->form & REG) set |= 1u << (high_reg ? i->reg & 3 : i->reg);
    if (i->form & (RM | IN_OPCODE) && !i->has_memory) set |= 1u << (high_rm ? i->rm & 3 : i->rm);
    if (i->form & VVVV) set |= 1u << i->vvvv;
    return set;
}

/* ---- Checking ---- */

/* Where an operand that is relative to rip is in the code. */
static int64_t place_in_code(const struct check *c, const struct instruction *i)
{
    return (int64_t)c->entry + c->at + i->length + i->displacement;
}

/* An address that is computed from these registers would tell of the host's. */
static void check_address_registers(struct check *c, const struct instruction *i)
{
    require(c, !((1u << i->base | 1u << i->index) & (RESERVED | 1 << RIP)), RULE_REGISTER);
}

static void check_guest_access(struct check *c, const struct instruction *i, struct access a)
{
    check_address_registers(c, i);
    if (i->prefixes & ADDRESS_SIZE)
        require(c, c->code->memory_size > UINT32_MAX, RULE_MASK); /* the CPU keeps 32 bits of the sum */
    else if (require(c, i->base < NO_REGISTER && i->index == NO_REGISTER, RULE_MASK))
        check_guest(c, i->base, a);
}

static void check_access(struct check *c, const struct instruction *i)
{
    struct access a = { i->displacement, width_of(i), i->form & WRITES };
    if (i->prefixes & GS) return check_guest_access(c, i, a);
    bool is_simple = i->index == NO_REGISTER && !(i->prefixes & ADDRESS_SIZE);
    require(c, is_simple && (i->base == RBP || i->base == RSP || i->base == RIP), RULE_ADDRESS);
    if (i->base == RSP) check_frame(c, a);
    if (i->base == RBP) check_context(c, (struct access){ a.offset + CONTEXT_BIAS, a.width, a.writes });
    if (i->base == RIP) check_constant(c, (struct access){ place_in_code(c, i), a.width, a.writes });
}

/* An `and` of 32 or 64 bits is a mask if it is with a small enough immediate, or constant of the unit, or
 * with the context's mask. */
static void check_and(struct check *c, const struct instruction *i)
{
    unsigned target = i->form & SETS_RAX ? RAX : i->rm;
    uint64_t mask = i->immediate;
    if ((i->form & WIDTH_BITS) == B || i->prefixes) return;
    if (i->form & REG) {
        if (i->has_memory && i->base == RBP && i->displacement == FROM_RBP(mask))
            return check_masks(c, i->reg);
        if (!i->has_memory || i->base != RIP) return;
        uint64_t place = place_in_code(c, i);
        if (place > c->code->size || c->code->size - place < sizeof mask) return;
        mask = read_signed(c->code->bytes + place, sizeof mask);
        target = i->reg;
    } else if (i->has_memory) {
        return;
    }
    if (mask < c->code->memory_size) check_masks(c, target);
}

static void check_lea(struct check *c, const struct instruction *i)
{
    if (require(c, i->has_memory, RULE_INSTRUCTION)) check_address_registers(c, i);
}

/* lea N(%rsp), %rsp. It only drops bytes, since a frame grows by pushes alone. */
static bool releases_frame(const struct instruction *i)
{
    return i->reg == RSP && i->has_memory && i->base == RSP && i->index == NO_REGISTER && i->rex & REX_W &&
           i->displacement >= 0;
}

static void check_pointer(struct check *c, const struct instruction *i)
{
    if (require(c, i->has_memory && i->index == NO_REGISTER && i->base == RBP, RULE_SLOT))
        check_helper(c, i->displacement + CONTEXT_BIAS);
}

static unsigned allowed_prefixes(const struct instruction *i, enum role role)
{
    if (role == NOP) return OPERAND_SIZE | CS;
    if (role > NOP) return 0;
    return OPERAND_SIZE | REP | REPNE | (i->has_memory ? GS | ADDRESS_SIZE | LOCK : 0);
}

static uint32_t instruction(struct check *c, const uint8_t *at)
{
    uint32_t length = safepoint(c, at) ?: table_jump(c, at) ?: cached_call(c, at) ?: through_link(c, at);
    if (length) return length;
    if (STARTS_WITH(at, SET_REQUEST(limit)) || STARTS_WITH(at, SET_REQUEST(fp_limit))) return 4; /* movb $1 */

    struct instruction i = { 0 };
    decode(at, &i);
    enum role role = i.form >> ROLE_SHIFT & 15;
    bool is_listed = i.form && i.length <= MAX_LENGTH && !(i.prefixes & ~allowed_prefixes(&i, role)) &&
                     !(i.has_memory && (i.form & WIDTH_BITS) == NO_MEMORY);
    if (!require(c, is_listed, RULE_INSTRUCTION)) return i.length;
    if (role == LEA && releases_frame(&i)) return check_grows(c, (int32_t)-i.displacement), i.length;

    uint32_t named = registers_named(&i);
    require(c, !(named & RESERVED), RULE_REGISTER);
    require(c, c->has_fpu || !(i.form & FPU), RULE_FPU);
    if (role < NOP && i.has_memory) check_access(c, &i);
    c->masked &= role == CALL || role == CALL_THROUGH ? 0 : ~named;

    int64_t target = (int64_t)c->at + i.length + (int32_t)i.immediate;
    switch (role) {
    case COMPUTES:
    case NOP: break;
    case ANDS: check_and(c, &i); break;
    case LEA: check_lea(c, &i); break;
    case PUSH: check_grows(c, 8); break;
    case POP: check_grows(c, -8); break;
    case RETURN: check_leaves(c); break;
    case CALL: check_call(c, target); break;
    case JUMP: check_branch(c, BRANCH_ALWAYS, target); break;
    case BRANCH: check_branch(c, BRANCH_IF, target); break;
    case CALL_THROUGH: check_pointer(c, &i); break;
    case JUMP_THROUGH: check_pointer(c, &i), check_leaves(c); break;
    case TABLE:
        return require(c, !i.rex, RULE_INSTRUCTION) ? check_table(c, UD2_SIZE, sizeof(uint64_t)) : i.length;
    }
    return i.length;
}

const struct decoder x86_64_decoder = { X86_64_LEAD_IN, 1, prologue, region_prologue, instruction };
