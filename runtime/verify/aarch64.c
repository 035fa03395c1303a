/* Decodes AArch64. The context is at x28, and guest memory at x27. Those two, x26, x30 and sp are the only
 * registers that hold host addresses. */
#include "verify/function.h"

enum { POINTER = 26, BASE = 27, CONTEXT = 28, LINK = 30, SP = 31 };
enum { RESERVED = 1 << POINTER | 1 << BASE | 1 << CONTEXT | 1 << LINK };
enum { WORD = 4, PAGE = 4096 };

/* `masked` has one bit here, for x26 when it points into the sandbox. */
enum { MASKED_POINTER = 0 };

static uint32_t word_at(const uint8_t *at, unsigned index) { return read_signed(at + WORD * index, WORD); }
static uint32_t field(uint32_t word, unsigned low, unsigned bits) { return word >> low & ((1u << bits) - 1); }

static int64_t signed_field(uint32_t word, unsigned low, unsigned bits)
{
    return (int32_t)(word << (32 - low - bits)) >> (32 - bits);
}

/* ---- The list ---- */

/* Which fields name general registers, and whether 31 is sp there. */
enum {
    RD = 1,
    RN = 2,
    RM = 4,
    RA = 8, /* at bits 0, 5, 16 and 10 */
    RD_SP = 16 | RD,
    RN_SP = 32 | RN,
    FPU = 64, /* reads FPCR or writes FPSR */
};

/* In this order, since the checks compare them: the accesses that may use sp or the context end at PAIR. */
enum role { COMPUTES, SCALED, UNSCALED, PAIR, ATOMIC, LANE, JUMP, BRANCH, TEST_BIT };

/* A row with `opcodes` matches only if that has the bit which the five bits from `opcode_low` choose. */
struct row {
    uint32_t mask, match;
    uint8_t operands, role, opcode_low;
    uint32_t opcodes;
};

// clang-format off
/* The first row that matches decides. Each list is for one value of bits 25 to 28, or a few. */
static const struct row immediates[] = {
    { 0x3f800000, 0x11000000, RD_SP | RN_SP },       /* add, sub */
    { 0x3f800000, 0x31000000, RD | RN_SP },          /* adds, subs */
    { 0x7f800000, 0x72000000, RD | RN },             /* ands */
    { 0x1f800000, 0x12000000, RD_SP | RN },          /* and, orr, eor */
    { 0x1f800000, 0x12800000, RD },                  /* movn, movz, movk */
    { 0x1f800000, 0x13000000, RD | RN },             /* sbfm, bfm, ubfm */
    { 0x7f800000, 0x13800000, RD | RN | RM },        /* extr */
    { 0 },
}, registers[] = {
    { 0x1f000000, 0x0a000000, RD | RN | RM },        /* and, orr, eor */
    { 0x1f200000, 0x0b000000, RD | RN | RM },        /* add, sub */
    { 0x3fe00000, 0x0b200000, RD_SP | RN_SP | RM },  /* the same, extending */
    { 0x3fe00000, 0x2b200000, RD | RN_SP | RM },
    { 0x3fe00800, 0x1a800000, RD | RN | RM },        /* csel, csinc, csinv, csneg */
    { 0x1fe0fc00, 0x1a000000, RD | RN | RM },        /* adc, sbc */
    { 0x3fe00c10, 0x3a400000, RN | RM },             /* ccmn, ccmp */
    { 0x3fe00c10, 0x3a400800, RN },
    { 0x7fe0f800, 0x1ac00800, RD | RN | RM },        /* udiv, sdiv */
    { 0x7fe0f000, 0x1ac02000, RD | RN | RM },        /* lslv, lsrv, asrv, rorv */
    { 0x7ffff000, 0x5ac00000, RD | RN },             /* rbit, rev */
    { 0x7ffff800, 0x5ac01000, RD | RN },             /* clz, cls */
    { 0x7fe00000, 0x1b000000, RD | RN | RM | RA },   /* madd, msub */
    { 0xff600000, 0x9b200000, RD | RN | RM | RA },   /* smaddl, umaddl */
    { 0xff60fc00, 0x9b407c00, RD | RN | RM },        /* smulh, umulh */
    { 0 },
}, controls[] = {
    { 0xfc000000, 0x14000000, 0, JUMP },
    { 0xff000010, 0x54000000, 0, BRANCH },           /* b.cond */
    { 0x7e000000, 0x34000000, RD, BRANCH },          /* cbz, cbnz */
    { 0x7e000000, 0x36000000, RD, TEST_BIT },        /* tbz, tbnz */
    { 0xffffffff, 0xd503201f },                      /* nop */
    { 0xffffffff, 0xd5033f5f },                      /* clrex */
    { 0xffffffe0, 0xd53b4420, RD | FPU },            /* mrs of FPSR */
    { 0xfffffcff, 0xd50338bf },                      /* dmb ish, ishld, ishst */
    { 0 },
}, accesses[] = { /* none of which changes its base */
    { 0x3f000000, 0x39000000, RD, SCALED },          /* ldr, str */
    { 0x3f000000, 0x3d000000, 0, SCALED },
    { 0x3f200c00, 0x38000000, RD, UNSCALED },        /* ldur, stur */
    { 0x3f200c00, 0x3c000000, 0, UNSCALED },
    { 0x7f800000, 0x29000000, RD | RA, PAIR },       /* ldp, stp */
    { 0xffc00000, 0x69400000, RD | RA, PAIR },       /* ldpsw */
    { 0x7f800000, 0x2d000000, 0, PAIR },
    { 0xff800000, 0x6d000000, 0, PAIR },
    { 0x3f207c00, 0x08007c00, RD | RM, ATOMIC },     /* ldxr, stxr, ldar, stlr */
    { 0x3fa07c00, 0x08a07c00, RD | RM, ATOMIC },     /* cas */
    { 0x3f208c00, 0x38200000, RD | RM, ATOMIC },     /* ldadd to ldumin */
    { 0x3f20fc00, 0x38208000, RD | RM, ATOMIC },     /* swp */
    { 0xbfbf2000, 0x0d000000, 0, LANE },             /* ld1 and st1 of one lane, ld1r */
    { 0 },
}, vectors[] = {
    /* Scalar floating point */
    { 0x7f37fc00, 0x1e260000, RD },                  /* fmov to a general register */
    { 0x7f37fc00, 0x1e270000, RN },                  /* and from one */
    { 0x7f3efc00, 0x1e220000, RN | FPU },            /* scvtf, ucvtf */
    { 0x7f26fc00, 0x1e200000, RD | FPU },            /* fcvtns to fcvtzu */
    { 0x7f3efc00, 0x1e240000, RD | FPU },            /* fcvtas, fcvtau */
    { 0xff3e7c00, 0x1e204000, 0, COMPUTES, 15, 7 },  /* fmov, fabs, fneg */
    { 0xff207c00, 0x1e204000, FPU },                 /* fsqrt, fcvt, frint */
    { 0xff203c00, 0x1e202000, FPU },                 /* fcmp */
    { 0xff201c00, 0x1e201000 },                      /* fmov of an immediate */
    { 0xff200c00, 0x1e200c00 },                      /* fcsel */
    { 0xff200c00, 0x1e200400, FPU },                 /* fccmp */
    { 0xff200c00, 0x1e200800, FPU },                 /* fmul to fnmul */
    { 0xff000000, 0x1f000000, FPU },                 /* fmadd to fnmsub */
    /* Moves between lanes and general registers */
    { 0xbfe0ec00, 0x0e000c00, RN },                  /* dup, ins */
    { 0xbfe0ec00, 0x0e002c00, RD },                  /* smov, umov */
    /* Advanced SIMD has no other use of a general register. These neither round nor saturate. */
    { 0xbfe0fc00, 0x0e000400 },                      /* dup of a lane */
    { 0xffe0fc00, 0x5e000400 },
    { 0xffe08400, 0x6e000400 },                      /* ins of a lane */
    { 0xbf208400, 0x0e000000 },                      /* tbl, zip, uzp, trn */
    { 0xbfe08400, 0x2e000000 },                      /* ext */
    { 0x9ff80400, 0x0f000400 },                      /* movi, and its kin */
#define BOTH(mask, match, ...) { 0x9f000000 | (mask), 0x0e000000 | (match), __VA_ARGS__ }, \
                               { 0xdf000000 | (mask), 0x5e000000 | (match), __VA_ARGS__ }
    BOTH(0x00200400, 0x00200400, 0, COMPUTES, 11, 0x00bff5dd), /* three of one width */
    BOTH(0x00200c00, 0x00200000, 0, COMPUTES, 12, 0x15ff15ff), /* widening and narrowing */
    BOTH(0x003e0c00, 0x00200800, 0, COMPUTES, 12, 0x00080f77), /* one operand */
    BOTH(0x203ffc00, 0x00212800, 0),                           /* xtn */
    BOTH(0x00bffc00, 0x00a0f800, 0),                           /* fabs, fneg */
    BOTH(0x003e0c00, 0x00300800, 0, COMPUTES, 12, 0x0c000408), /* across lanes */
    BOTH(0x00800400, 0x01000400, 0, COMPUTES, 11, 0x00100555), /* shifts */
    BOTH(0x2080f400, 0x01008400, 0),                           /* shrn, rshrn */
    /* And these may: all the rest. */
    BOTH(0x00200000, 0x00200000, FPU),
    BOTH(0x00000000, 0x01000000, FPU),
    { 0 },
};
// clang-format on

static const struct row *find_row(uint32_t word)
{
    static const struct row *const lists[16] = {
        [4] = accesses,  [6] = accesses,   [12] = accesses,  [14] = accesses,
        [5] = registers, [13] = registers, [8] = immediates, [9] = immediates,
        [10] = controls, [11] = controls,  [7] = vectors,    [15] = vectors,
    };
    for (const struct row *row = lists[field(word, 25, 4)]; row && row->mask; row++)
        if ((word & row->mask) == row->match &&
            (!row->opcodes || row->opcodes >> field(word, row->opcode_low, 5) & 1))
            return row;
    return NULL;
}

static void check_registers(struct check *c, uint32_t word, unsigned operands)
{
    uint32_t rd = 1u << field(word, 0, 5), rn = 1u << field(word, 5, 5);
    uint32_t named = (operands & RD ? rd : 0) | (operands & RN ? rn : 0) |
                     (operands & RM ? 1u << field(word, 16, 5) : 0) |
                     (operands & RA ? 1u << field(word, 10, 5) : 0);
    uint32_t may_be_sp = ((operands & RD_SP) == RD_SP ? rd : 0) | ((operands & RN_SP) == RN_SP ? rn : 0);
    require(c, !(named & RESERVED) && !(may_be_sp >> SP), RULE_REGISTER);
}

/* ---- Accesses ---- */

static struct access describe_access(uint32_t word, enum role role)
{
    bool is_vector = field(word, 26, 1);
    unsigned size = field(word, 30, 2), opc = field(word, 22, 2);
    if (role == PAIR) {
        unsigned each = 4 << (is_vector ? size : size / 2);
        return (struct access){ signed_field(word, 15, 7) * each, 2 * each, !(opc & 1) };
    }
    if (role == LANE) return (struct access){ 0, 8, !(opc & 1) };
    if (role == ATOMIC) return (struct access){ 0, 1 << size, true };
    unsigned width = is_vector && opc & 2 ? 16 : 1 << size;
    int64_t offset = role == SCALED ? (int64_t)field(word, 10, 12) * width : signed_field(word, 12, 9);
    return (struct access){ offset, width, is_vector ? !(opc & 1) : !opc };
}

/* The manual lets these load or store an unknown value, where it might have had them trap. */
static bool is_unpredictable(uint32_t word, enum role role)
{
    unsigned rt = field(word, 0, 5), rs = field(word, 16, 5);
    if (role == PAIR) return field(word, 22, 1) && rt == field(word, 10, 5);
    if ((word & 0x3f200000) != 0x08000000) return false;
    return field(word, 22, 2) ? rs != SP : rs == rt; /* only an exclusive store has a status register */
}

static void check_access(struct check *c, uint32_t word, enum role role)
{
    struct access a = describe_access(word, role);
    unsigned base = field(word, 5, 5);
    require(c, !is_unpredictable(word, role), RULE_INSTRUCTION);
    require(c, base == POINTER || (role <= PAIR && (base == CONTEXT || base == SP)), RULE_ADDRESS);
    if (base == POINTER) check_guest(c, MASKED_POINTER, a);
    if (base == CONTEXT) check_context(c, a);
    if (base == SP) check_frame(c, a);
}

/* ---- Fixed sequences. Each returns its length in words, or 0 if it is not there. ---- */

#define FIELD(name) ((uint32_t)offsetof(struct context, name))
#define LOAD_POINTER(base, offset)                                                                           \
    (0xf9400000 | (offset) / 8 << 10 | (base) << 5 | POINTER) /* ldr x26, [base, #offset] */
#define STARTS_WITH(at, ...)                                                                                 \
    (!memcmp(at, (const uint32_t[]){ __VA_ARGS__ }, sizeof((const uint32_t[]){ __VA_ARGS__ })))

#define SAVE_LINK 0xf81f0ffe    /* str x30, [sp, #-16]! */
#define RESTORE_LINK 0xf84107fe /* ldr x30, [sp], #16 */
#define CALL_POINTER 0xd63f0340 /* blr x26 */
#define JUMP_POINTER 0xd61f0340 /* br x26 */

/*        b    anywhere                    for on-stack replacement
 * 0:     str  x30, [sp, #-16]!;  ldr x26, [x28, #prologue_helper];  blr x26;  ldr x30, [sp], #16
 * entry: ldr  x26, [x28, #limit]          or fp_limit
 *        cmp  sp, x26
 *        b.lo 0b */
static uint32_t prologue(struct check *c, const uint8_t *lead_in)
{
    c->has_fpu = word_at(c->bytes, 0) == LOAD_POINTER(CONTEXT, FIELD(fp_limit));
    uint32_t load = LOAD_POINTER(CONTEXT, c->has_fpu ? FIELD(fp_limit) : FIELD(limit)),
             jump = word_at(lead_in, 0);
    require(c,
            STARTS_WITH(lead_in, 0x14000000 | field(jump, 0, 26), SAVE_LINK,
                        LOAD_POINTER(CONTEXT, FIELD(prologue_helper)), CALL_POINTER, RESTORE_LINK) &&
                STARTS_WITH(c->bytes, load, 0xeb3a63ff, 0x54ffff43),
            RULE_PROLOGUE);
    check_branch(c, BRANCH_IF, WORD * signed_field(jump, 0, 26) - AARCH64_LEAD_IN);
    return 3 * WORD;
}

/* ldrb wN, [x28, #request], and then cbz or cbnz wN. */
static unsigned safepoint(struct check *c, const uint8_t *at)
{
    uint32_t load = word_at(at, 0), branch = word_at(at, 1), r = field(load, 0, 5);
    if (load != (0x39400000 | FIELD(limit.bytes[LIMIT_REQUEST_BYTE]) << 10 | CONTEXT << 5 | r) || r == SP ||
        (branch & 0xfe00001f) != (0x34000000 | r))
        return 0;
    check_registers(c, load, RD);
    check_branch(c, field(branch, 24, 1) ? BRANCH_IF_REQUEST : BRANCH_IF_NO_REQUEST,
                 c->at + WORD + WORD * signed_field(branch, 5, 19));
    return 2;
}

/* add x26, x27, wN, uxtw; a load or store at [x27, wN, uxtw]; or `and x26, xN, #mask` and `add x26, x27,
 * x26`. */
static unsigned guest_address(struct check *c, const uint8_t *at)
{
    uint32_t word = word_at(at, 0);
    bool is_access = (word & 0x3b20ffe0) == (0x38204800 | BASE << 5);
    if (is_access || (word & 0xffe0ffff) == 0x8b20437a) {
        check_registers(c, word, is_access && !field(word, 26, 1) ? RD | RM : RM);
        require(c, c->code->memory_size > UINT32_MAX, RULE_MASK);
        if (!is_access) check_masks(c, MASKED_POINTER);
        return 1;
    }
    if ((word & 0xffff001f) != (0x92400000 | POINTER) || word_at(at, 1) != 0x8b1a037a) return 0;
    check_registers(c, word, RN);
    require(c, UINT64_MAX >> (63 - field(word, 10, 6)) < c->code->memory_size, RULE_MASK);
    check_masks(c, MASKED_POINTER);
    return 2;
}

/* Whether a word is an `adrp` to that register, and if so of which offset in the code. */
static bool is_page(const struct check *c, const uint8_t *at, unsigned r, int64_t *page)
{
    uint32_t word = word_at(at, 0);
    int64_t here = c->entry + (at - c->bytes);
    *page = (here / PAGE + signed_field(word, 5, 19) * 4 + field(word, 29, 2)) * PAGE;
    return (word & 0x9f00001f) == (0x90000000 | r);
}

/* Loads x26 from a helper's slot, and goes there with `transfer`. */
static unsigned through_slot(struct check *c, const uint8_t *at, uint32_t transfer)
{
    uint32_t offset = field(word_at(at, 0), 10, 12) * 8;
    if (!STARTS_WITH(at, LOAD_POINTER(CONTEXT, offset), transfer)) return 0;
    check_helper(c, offset);
    return 2;
}

/* A call comes between a save and a restore of x30, so that register always has the function's return
 * address. */
static unsigned call(struct check *c, const uint8_t *at)
{
    if (word_at(at, 0) != SAVE_LINK) return 0;
    uint32_t word = word_at(at, 1);
    bool is_direct = (word & 0xfc000000) == 0x94000000;
    if (is_direct) check_call(c, c->at + WORD + WORD * signed_field(word, 0, 26));
    unsigned length = is_direct ? 1 : through_slot(c, at + WORD, CALL_POINTER);
    return length && word_at(at, length + 1) == RESTORE_LINK ? length + 2 : 0;
}

static unsigned tail_call(struct check *c, const uint8_t *at)
{
    unsigned length = word_at(at, 0) == 0xd65f03c0 ? 1 : through_slot(c, at, JUMP_POINTER); /* or ret */
    if (length) check_leaves(c);
    return length;
}

/* adrp x26, and then a load from there. */
static unsigned constant(struct check *c, const uint8_t *at)
{
    int64_t page;
    uint32_t load = word_at(at, 1);
    if (!is_page(c, at, POINTER, &page) || (load & 0x3b0003e0) != (0x39000000 | POINTER << 5)) return 0;
    struct access a = describe_access(load, SCALED);
    check_registers(c, load, field(load, 26, 1) ? 0 : RD);
    check_constant(c, (struct access){ page + a.offset, a.width, a.writes });
    return 2;
}

/* A jump through a table, by the index in x16. */
static unsigned table_jump(struct check *c, const uint8_t *at)
{
    int64_t page;
    uint32_t low = field(word_at(at, 1), 10, 12);
    // clang-format off
    if (!is_page(c, at, POINTER, &page) || !STARTS_WITH(at + WORD,
            0x9100035a | low << 10, /* add   x26, x26, #low */
            0xb85fc359,             /* ldur  w25, [x26, #-4] */
            0xeb19021f,             /* cmp   x16, x25 */
            0x54000082,             /* b.hs  1f */
            0xb8b07b59,             /* ldrsw x25, [x26, x16, lsl #2] */
            0x8b19035a,             /* add   x26, x26, x25 */
            JUMP_POINTER,
            0x00000000))            /* 1: udf #0 */
        return 0;
    // clang-format on
    check_table_jump(c, page + low - c->entry - 2 * WORD);
    return 9;
}

/* `stp xzr, xzr, [sp, #-16]!` is the only way to grow a frame; `add sp, sp, #N` keeps it aligned. */
static unsigned move_sp(struct check *c, const uint8_t *at)
{
    uint32_t word = word_at(at, 0), bytes = field(word, 10, 12) << 12 * field(word, 22, 1);
    if (word == 0xa9bf7fff) return check_grows(c, 16), 1;
    if ((word & 0xff8003ff) != 0x910003ff || bytes % 16) return 0;
    return check_grows(c, -(int32_t)bytes), 1;
}

/* ---- Baseline code ---- */

/* 0:     ldr  x26, [x28, #region_helper];  br x26
 * entry: ldr  x26, [x28, #fp_limit];  cmp sp, x26;  b.lo 0b
 *        mov  x16, xzr;  mov x17, xzr     which have the runtime's values after a jump through a link */
static uint32_t region_prologue(struct check *c)
{
    require(c,
            STARTS_WITH(c->bytes, LOAD_POINTER(CONTEXT, FIELD(region_helper)), JUMP_POINTER,
                        LOAD_POINTER(CONTEXT, FIELD(fp_limit)), 0xeb3a63ff, 0x54ffff83, 0xaa1f03f0,
                        0xaa1f03f1),
            RULE_PROLOGUE);
    return 7 * WORD;
}

/* A link in x17, and then a jump through it; or a call, between `stp x30, x7, [sp, #-16]!` and `ldp x30, x16,
 * [sp], #16`. */
static unsigned through_link(struct check *c, const uint8_t *start)
{
    enum { LINK_REGISTER = 17 };
    // clang-format off
    static const uint32_t look_up[] = {
        LOAD_POINTER(CONTEXT, FIELD(links)),
        0x927f39f1,                         /* and  x17, x15, #last_head */
        0x8b110751,                         /* add  x17, x26, x17, lsl #1 */
        0xb9400231 | LINK_HEADS / 4 << 10,  /* ldr  w17, [x17, #heads] */
        0x8b110351,                         /* add  x17, x26, x17 */
        0xf9400230 | LINK_PC / 8 << 10,     /* ldr  x16, [x17, #pc] */
        0xeb1001ff,                         /* cmp  x15, x16 */
        0x9a9a0231,                         /* csel x17, x17, x26, eq */
    };
    // clang-format on
    _Static_assert(2 * HEAD_COUNT - 2 == 0xfffe, "");
    if (!is_region(c)) return 0;
    bool is_call = word_at(start, 0) == 0xa9bf1ffe;
    const uint8_t *at = start + WORD * is_call;
    int64_t page;
    uint32_t low = field(word_at(at, 1), 10, 12);
    bool is_named =
        is_page(c, at, LINK_REGISTER, &page) && word_at(at, 1) == (0x91000231 | low << 10); /* add */
    if (!is_named && memcmp(at, look_up, sizeof look_up) != 0) return 0;
    at += is_named ? 2 * WORD : sizeof look_up;
    if (is_call ? !STARTS_WITH(at, LOAD_POINTER(LINK_REGISTER, 0), CALL_POINTER, 0xa8c143fe)
                : !STARTS_WITH(at, LOAD_POINTER(LINK_REGISTER, 0), JUMP_POINTER))
        return 0;
    check_link(c, is_named ? page + low : c->code->links, is_call);
    return (at - start) / WORD + 2 + is_call;
}

/* ---- One instruction ---- */

static uint32_t instruction(struct check *c, const uint8_t *at)
{
    enum { TABLE_MARK = 1 }; /* udf #1 */
    uint32_t word = word_at(at, 0);
    unsigned length = guest_address(c, at) ?: safepoint(c, at) ?: move_sp(c, at);
    if (length) return WORD * length;
    length = call(c, at) ?: tail_call(c, at) ?: constant(c, at) ?: table_jump(c, at) ?: through_link(c, at);
    if (length) return c->masked = 0, WORD * length;
    if (word == TABLE_MARK) return check_table(c, WORD, WORD);

    const struct row *row = find_row(word);
    if (!require(c, row, RULE_INSTRUCTION)) return WORD;
    check_registers(c, word, row->operands);
    require(c, c->has_fpu || !(row->operands & FPU), RULE_FPU);
    if (row->role == JUMP)
        check_branch(c, BRANCH_ALWAYS, c->at + WORD * signed_field(word, 0, 26));
    else if (row->role > JUMP)
        check_branch(c, BRANCH_IF, c->at + WORD * signed_field(word, 5, row->role == BRANCH ? 19 : 14));
    else if (row->role != COMPUTES)
        check_access(c, word, row->role);
    return WORD;
}

const struct decoder aarch64_decoder = { AARCH64_LEAD_IN, WORD, prologue, region_prologue, instruction };
