/* Baseline code for AArch64. x15 and d31 are the accumulators; x14, x16, x17 and d28 to d30 belong to one
 * operation. Each result depends on all of its operands, since RISC-V orders accesses by such dependencies.
 */
#include "baseline/compiler.h"

#include <string.h>

// clang-format off
enum { x0, x1, x2, x3, x4, x5, x6, x7, X14 = 14, X15, X16, X17, POINTER = 26, BASE, CONTEXT, LR = 30, ZR, SP = ZR };
enum { d0 = FIRST_FLOAT, d1, d2, d3, D28 = d0 + 28, D29, D30, D31 };
// clang-format on

#define AS_X(guest, host) [guest] = 1 + (host),
#define AS_F(guest, host) [FIRST_FLOAT + (guest)] = 1 + (host),
#define AS_EXTRA_F(guest, host) AS_F(guest, d0 + (host))
const struct placement standard_placement = { { AARCH64_HOT_X(AS_X) AARCH64_EXTRA_X(AS_X) AARCH64_HOT_F(AS_F)
                                                    AARCH64_EXTRA_F(AS_EXTRA_F) } };
const uint8_t host_accumulator = X15, host_float_accumulator = D31;

/* ---- Encoding ---- */

// clang-format off
#define ADD     0x8b000000U
#define SUB     0xcb000000U
#define AND     0x8a000000U
#define BIC     0x8a200000U
#define ORR     0xaa000000U
#define EOR     0xca000000U
#define CMP     0x6b00001fU /* this and those below it that lack bit 31 work on words without wide() */
#define ADD_IMM 0x91000000U
#define SUBS_IMM 0x71000000U
#define SBFM    0x13000000U
#define UBFM    0x53000000U
#define CLZ     0x5ac01000U
#define RBIT    0x5ac00000U
#define FCMP    0x1e202000U
#define B       0x14000000U
#define B_COND  0x54000000U
#define CBNZ    0x35000000U
#define DMB_ISH 0xd5033bbfU
enum { EQ, NE, LO = 3, MI, VS = 6, LS = 9, LT = 11 };
// clang-format on

static uint32_t wide(unsigned bits) { return bits == 64 ? 1U << 31 : 0; }
static uint32_t size_of(unsigned bits) { return (uint32_t)__builtin_ctz(bits / 8) << 30; }
static uint32_t precision(unsigned bits) { return bits == 64 ? 1 << 22 : 0; }

/* Returns where it is, which is a site if it is a branch. */
static uint8_t *put(struct emitter *e, uint32_t opcode, int d, int n, int m)
{
    memcpy(e->at, &(uint32_t){ opcode | m % 32 << 16 | n % 32 << 5 | d % 32 }, 4);
    return (e->at += 4) - 4;
}

bool host_patch(uint8_t *site, const uint8_t *target)
{
    uint32_t *word = (uint32_t *)site;
    ptrdiff_t distance = (target - site) / 4;
    if (*word == B) return *word |= distance & 0x3ffffff, true;
    if (distance < -(1 << 18)) return false;
    return *word |= (distance & 0x7ffff) << 5, true;
}

uint8_t *host_jump(struct emitter *e) { return put(e, B, 0, 0, 0); }
static uint8_t *jump_if(struct emitter *e, int condition) { return put(e, B_COND, condition, 0, 0); }

static void set_if(struct emitter *e, int to, int condition)
{
    put(e, 0x9a800400 | (condition ^ 1) << 12, to, ZR, ZR);
}

static void bitfield(struct emitter *e, uint32_t opcode, unsigned bits, int to, int from, int rotation,
                     int top)
{
    put(e, opcode | wide(bits) | precision(bits) | rotation << 16 | top << 10, to, from, 0);
}

static void access_context(struct emitter *e, bool loads, unsigned bits, int r, struct operand field)
{
    put(e, size_of(bits) | 0x39000000 | (r >= d0) << 26 | loads << 22 | field.n / (bits / 8) << 10, r,
        CONTEXT, 0);
}

/* ---- Operands ---- */

static void load_constant(struct emitter *e, int to, int64_t n)
{
    uint16_t filler = n < 0 ? UINT16_MAX : 0;
    bool is_first = true;
    for (int k = 0; k < 4; k++) {
        uint16_t part = (uint64_t)n >> 16 * k;
        if (part == filler && !(is_first && k == 3)) continue;
        uint32_t opcode = !is_first ? 0xf2800000 : filler ? 0x92800000 : 0xd2800000;
        put(e, opcode | k << 21 | (is_first ? part ^ filler : part) << 5, to, 0, 0);
        is_first = false;
    }
}

static void move(struct emitter *e, int to, struct operand from)
{
    if (is_register(from, to)) return;
    if (from.place == IN_CONTEXT) return access_context(e, true, 64, to, from);
    if (from.place == CONSTANT) {
        load_constant(e, to < d0 ? to : X16, from.n);
        if (to < d0) return;
        from = in_register(X16);
    }
    if (to < d0 && from.n < d0)
        put(e, ORR, to, ZR, from.n);
    else
        put(e, to < d0 ? 0x9e660000 : from.n < d0 ? 0x9e670000 : 0x1e604000, to, from.n, 0);
}

static int register_for(struct emitter *e, struct operand o, int scratch)
{
    return o.place == IN_REGISTER ? (int)o.n : (move(e, scratch, o), scratch);
}

/* For where register 31 is zero, and not the stack pointer. */
static int source_for(struct emitter *e, struct operand o, int scratch)
{
    return o.place == CONSTANT && !o.n ? ZR : register_for(e, o, scratch);
}

static bool is_imm12(struct operand o) { return o.place == CONSTANT && o.n > -4096 && o.n < 4096; }

/* A negative constant turns an addition into a subtraction, and back. */
static void put_immediate(struct emitter *e, uint32_t opcode, int to, int from, int64_t n)
{
    put(e, n < 0 ? (opcode ^ 1 << 30) | -n << 10 : opcode | n << 10, to, from, 0);
}

static int condition_for(enum comparison how) { return (const uint8_t[]){ EQ, LT, LO }[how / 2] ^ how % 2; }

uint8_t *host_branch(struct emitter *e, enum comparison how, struct operand a, struct operand b)
{
    int left = register_for(e, a, X16);
    if (is_imm12(b))
        put_immediate(e, SUBS_IMM | wide(64), ZR, left, b.n);
    else
        put(e, CMP | wide(64), 0, left, register_for(e, b, X17));
    return jump_if(e, condition_for(how));
}

/* A conditional set passes no dependency on, so this adds one on x16. */
static void set_depending(struct emitter *e, int to, int condition)
{
    set_if(e, to, condition);
    put(e, AND, X16, X16, ZR);
    put(e, ORR, to, to, X16);
}

/* ---- Operations ---- */

static void emit_integer(struct emitter *e, const struct operation *o)
{
    static const uint32_t opcodes[] = { [DO_ADD] = ADD,
                                        [DO_SUB] = SUB,
                                        [DO_MUL] = 0x9b007c00,
                                        [DO_AND] = AND,
                                        [DO_OR] = ORR,
                                        [DO_XOR] = EOR,
                                        [DO_MUL_HIGH] = 0x9bc07c00,
                                        [DO_QUOTIENT] = 0x1ac00800,
                                        [DO_RESIDUE] = 0x1ac00800,
                                        [DO_SHIFT_LEFT] = 0x1ac02000,
                                        [DO_SHIFT_RIGHT] = 0x1ac02400,
                                        [DO_ROTATE_RIGHT] = 0x1ac02c00 };
    int to = o->to.n, a = register_for(e, o->a, X16), top = o->bits - 1, n = o->b.n;
    if (o->kind == DO_ADD && is_imm12(o->b)) return put_immediate(e, ADD_IMM, to, a, n);
    if (o->kind == DO_SHIFT_LEFT && o->b.place == CONSTANT)
        return bitfield(e, UBFM, o->bits, to, a, -n & top, top - n);
    if (o->kind == DO_SHIFT_RIGHT && o->b.place == CONSTANT)
        return bitfield(e, o->is_signed ? SBFM : UBFM, o->bits, to, a, n, top);
    int b = source_for(e, o->b, X17);
    uint32_t opcode = opcodes[o->kind] | wide(o->bits);
    if (o->is_signed) opcode = o->kind == DO_MUL_HIGH ? opcode ^ 1 << 23 : opcode + (1 << 10);
    put(e, opcode, o->kind == DO_RESIDUE ? X14 : to, a, b);
    if (o->kind == DO_RESIDUE) put(e, 0x9b008000 | a << 10, to, X14, b); /* msub */
}

static void emit_unary(struct emitter *e, const struct operation *o)
{
    int to = o->to.n, a = register_for(e, o->a, X16);
    switch (o->kind) {
    case DO_EXTEND: return bitfield(e, o->is_signed ? SBFM : UBFM, 64, to, a, 0, o->bits - 1);
    case DO_SWAP_BYTES: put(e, 0xdac00c00, to, a, 0); return;
    case DO_COUNT_ONES:
        put(e, 0x1e270000 | wide(o->bits) | precision(o->bits), D30, a, 0); /* fmov */
        put(e, 0x0e205800, D30, D30, 0);                                    /* cnt */
        put(e, 0x0e31b800, D30, D30, 0);                                    /* addv */
        return move(e, to, in_register(D30));
    case DO_TRAILING_ZEROS: put(e, RBIT | wide(o->bits), X16, a, 0), a = X16; /* fall through */
    default: put(e, CLZ | wide(o->bits), to, a, 0);
    }
}

/* An exclusive store that fails is left to the interpreter, so this has no loop. It stores even where the
 * values differ, to fault as a store does. */
static void emit_compare_exchange(struct emitter *e, const struct operation *o)
{
    int expected = source_for(e, o->b, X16), wanted = source_for(e, o->c, expected == X15 ? X16 : X15);
    put(e, size_of(o->bits) | 0x085ffc00, X17, POINTER, 0); /* ldaxr */
    put(e, CMP | wide(o->bits), 0, X17, expected);
    put(e, 0x9a800000 | EQ << 12, X15, wanted, X17);          /* csel */
    put(e, size_of(o->bits) | 0x0800fc00, X15, POINTER, X16); /* stlxr */
    step_from(e, put(e, CBNZ, X16, 0, 0));
    put(e, DMB_ISH, 0, 0, 0);
    set_if(e, o->to.n, EQ);
}

static void emit_access(struct emitter *e, const struct operation *o)
{
    enum { UXTW = 2 << 13 };
    bool is_atomic = o->kind == DO_COMPARE_EXCHANGE, is_indexed = e->mask == UINT32_MAX && !is_atomic;
    int address = register_for(e, o->a, X14);
    if (!is_atomic && o->b.n) put_immediate(e, ADD_IMM, X14, address, o->b.n), address = X14;
    if (!is_indexed) {
        put(e, 0x92400000 | (63 - __builtin_clzll(e->mask)) << 10, POINTER, address, 0); /* and */
        put(e, ADD, POINTER, BASE, POINTER);
    }
    if (is_atomic) return emit_compare_exchange(e, o);
    int r = o->kind == DO_LOAD ? (int)o->to.n : source_for(e, o->c, X16);
    uint32_t opcode = size_of(o->bits) | (r >= d0) << 26 | (o->kind == DO_STORE ? 0 : 1 + o->is_signed) << 22;
    if (is_indexed)
        put(e, opcode | 0x38200800 | UXTW, r, BASE, address);
    else
        put(e, opcode | 0x39000000, r, POINTER, 0);
}

static void emit_fence(struct emitter *e, enum fence how)
{
    access_context(e, true, 8, X16, FIELD(is_alone));
    uint8_t *alone = put(e, CBNZ, X16, 0, 0);
    put(e, how == FENCE_AFTER_LOAD ? 0xd50339bf : DMB_ISH, 0, 0, 0);
    host_patch(alone, e->at);
}

/* FPSR has the flags in the opposite order. Its underflow is not RISC-V's. */
static void emit_fflags(struct emitter *e, int to)
{
    put(e, 0xd53b4420, X16, 0, 0); /* mrs fpsr */
    put(e, RBIT, X16, X16, 0);
    load_constant(e, X17, FLAG_ALL & ~FLAG_UF);
    put(e, AND | 1 << 22 | 27 << 10, X16, X17, X16); /* shifted right */
    access_context(e, true, 32, X17, FIELD(fflags));
    put(e, ORR, to, X16, X17);
}

static void step_if_unordered(struct emitter *e, unsigned bits, int a, int b)
{
    put(e, FCMP | precision(bits), 0, a, b);
    step_from(e, jump_if(e, VS));
}

/* RISC-V detects underflow after rounding. A result is exact if a factor is zero. */
static void step_if_tiny(struct emitter *e, const struct operation *o, int a, int b)
{
    uint32_t against_zero = FCMP | 8 | precision(o->how == FP_RESIZE ? 64 : o->bits);
    move(e, X16, in_register(D31));
    bitfield(e, UBFM, 64, X16, X16, o->bits == 64 ? 53 : 24, o->bits - 2);
    uint8_t *is_large = put(e, CBNZ, X16, 0, 0);
    put(e, against_zero, 0, a, 0);
    uint8_t *is_exact = jump_if(e, EQ);
    put(e, against_zero, 0, b, 0);
    step_from(e, jump_if(e, NE));
    host_patch(is_large, e->at), host_patch(is_exact, e->at);
}

static void emit_float(struct emitter *e, const struct operation *o)
{
    static const uint32_t opcodes[] = {
        [FP_ADD] = 0x1e202800,   [FP_SUB] = 0x1e203800,  [FP_MUL] = 0x1e200800,  [FP_DIV] = 0x1e201800,
        [FP_SQRT] = 0x1e21c000,  [FP_MADD] = 0x1f000000, [FP_MSUB] = 0x1f208000, [FP_NMSUB] = 0x1f008000,
        [FP_NMADD] = 0x1f200000, [FP_MIN] = 0x1e205800,  [FP_MAX] = 0x1e204800
    };
    static const uint32_t to_integer[] = { [ROUND_NEAREST] = 0x9e200000, [ROUND_ZERO] = 0x9e380000,
                                           [ROUND_DOWN] = 0x9e300000,    [ROUND_UP] = 0x9e280000,
                                           [ROUND_AWAY] = 0x9e240000,    [ROUND_DYNAMIC] = 0x9e380000 };
    uint32_t type = precision(o->bits);
    int to = o->to.n, a = register_for(e, o->a, o->how == FP_FROM_L ? X16 : D28);
    if (o->how == FP_FROM_L) return (void)put(e, 0x9e220000 | type, to, a, 0);
    if (o->how == FP_TO_L) {
        if (o->rm == ROUND_DYNAMIC) put(e, 0x1e274000 | type, D28, a, 0), a = D28; /* frintx */
        return (void)put(e, to_integer[o->rm] | type, to, a, 0);
    }
    int b = register_for(e, o->b, D29);
    if (o->how >= FP_EQ) {
        put(e, FCMP | type | (o->how == FP_EQ ? 0 : 16), 0, a, b);
        put(e, 0x0ea01c00, D30, a, b); /* orr */
        move(e, X16, in_register(D30));
        return set_depending(e, to, (const uint8_t[]){ EQ, MI, LS }[o->how - FP_EQ]);
    }
    bool is_fused = o->how >= FP_MADD && o->how <= FP_NMADD;
    if (o->how == FP_RESIZE)
        put(e, o->bits == 64 ? 0x1e22c000 : 0x1e624000, D31, a, 0);
    else
        put(e, opcodes[o->how] | type | (is_fused ? register_for(e, o->c, D30) % 32 << 10 : 0), D31, a,
            o->how == FP_SQRT ? 0 : b);
    step_if_unordered(e, o->bits, D31, D31);
    if (is_fused || o->how == FP_MUL || o->how == FP_DIV || (o->how == FP_RESIZE && o->bits == 32))
        step_if_tiny(e, o, a, b);
    move(e, to, in_register(D31));
}

bool host_emit(struct emitter *e, const struct operation *o)
{
    int to = o->to.n;
    switch ((enum kind)o->kind) {
    case DO_MOVE:
        if (o->to.place == IN_CONTEXT)
            access_context(e, false, o->bits, source_for(e, o->a, X16), o->to);
        else if (o->bits == 32)
            access_context(e, true, 32, to, o->a);
        else
            move(e, to, o->a);
        break;
    case DO_ADD ... DO_ROTATE_RIGHT: emit_integer(e, o); break;
    case DO_EXTEND ... DO_SWAP_BYTES: emit_unary(e, o); break;
    case DO_COMPARE: {
        int a = source_for(e, o->a, X16), b = source_for(e, o->b, X17);
        put(e, CMP | wide(64), 0, a, b);
        put(e, ORR, X16, a, b);
        set_depending(e, to, condition_for(o->how));
        break;
    }
    case DO_CHOOSE:
        put(e, SUB, X14, ZR, source_for(e, o->a, X14));
        put(e, AND, X16, source_for(e, o->b, X16), X14);
        put(e, BIC, X17, source_for(e, o->c, X17), X14);
        put(e, ORR, to, X16, X17);
        break;
    case DO_LOAD ... DO_COMPARE_EXCHANGE: emit_access(e, o); break;
    case DO_FENCE: emit_fence(e, o->how); break;
    case DO_STEP_IF: step_from(e, host_branch(e, o->how, o->a, o->b)); break;
    case DO_FFLAGS: emit_fflags(e, to); break;
    case DO_BOX:
        move(e, to, o->a);
        put(e, 0x2f07e600, D30, 0, 0); /* movi FP_BOX */
        put(e, 0x0ea01c00, to, to, D30);
        break;
    case DO_FLOAT: emit_float(e, o);
    }
    return true;
}

/* ---- Control ---- */

#define BR 0xd61f0000U
#define BLR 0xd63f0000U

const uint8_t host_lead_in = 8;

void host_prologue(struct emitter *e)
{
    uint8_t *lead_in = e->at;
    move(e, POINTER, FIELD(region_helper));
    put(e, BR, 0, POINTER, 0);
    move(e, POINTER, FIELD(fp_limit));
    put(e, 0xeb206000, ZR, SP, POINTER); /* cmp, in the form that takes the stack pointer */
    host_patch(jump_if(e, LO), lead_in);
    move(e, X16, in_register(ZR));
    move(e, X17, in_register(ZR));
}

uint8_t *host_safepoint(struct emitter *e)
{
    access_context(e, true, 8, X16, FIELD(limit.bytes[LIMIT_REQUEST_BYTE]));
    return put(e, CBNZ, X16, 0, 0);
}

uint8_t *host_count_down(struct emitter *e, unsigned weight)
{
    access_context(e, true, 32, X16, FIELD(countdown));
    put_immediate(e, SUBS_IMM, X16, X16, weight);
    access_context(e, false, 32, X16, FIELD(countdown));
    return jump_if(e, MI);
}

/* Puts the link in x17. If that of a computed pc is not the head of its chain, ROUTINE_FIND stands in. */
static void go_through(struct emitter *e, uint32_t how, const struct link *link)
{
    if (link) {
        uint32_t pages = ((uintptr_t)link >> 12) - ((uintptr_t)(e->at + e->to_executable) >> 12);
        put(e, 0x90000000 | (pages & 3) << 29 | (pages >> 2 & 0x7ffff) << 5, X17, 0, 0); /* adrp */
        put_immediate(e, ADD_IMM, X17, X17, (uintptr_t)link % 4096);
    } else {
        move(e, POINTER, FIELD(links));
        put(e, 0x927f3800, X17, X15, 0);                        /* and with 0xfffe */
        put(e, ADD | 1 << 10, X17, POINTER, X17);               /* doubled */
        put(e, 0xb9400000 | LINK_HEADS / 4 << 10, X17, X17, 0); /* ldr a word */
        put(e, ADD, X17, POINTER, X17);
        put(e, 0xf9400000 | LINK_PC / 8 << 10, X16, X17, 0);
        put(e, CMP | wide(64), 0, X15, X16);
        put(e, 0x9a800000 | EQ << 12, X17, X17, POINTER); /* csel */
    }
    put(e, 0xf9400000, POINTER, X17, 0);
    put(e, how, 0, POINTER, 0);
}

void host_jump_through(struct emitter *e, const struct link *link) { go_through(e, BR, link); }

static void call_through(struct emitter *e, const struct link *link)
{
    put(e, 0xa9bf0000 | x7 << 10, LR, SP, 0); /* stp, pushing */
    go_through(e, BLR, link);
    put(e, 0xa8c10000 | X16 << 10, LR, SP, 0); /* ldp, popping */
}

uint8_t *host_call_through(struct emitter *e, const struct link *link)
{
    call_through(e, link);
    return host_branch(e, NOT_EQUAL, in_register(X16), in_register(x7));
}

void host_return(struct emitter *e) { put(e, 0xd65f0000, 0, LR, 0); }

void host_call_routine(struct emitter *e, enum routine routine) { call_through(e, &e->links[routine]); }
