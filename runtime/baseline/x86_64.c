/* Baseline code for x86-64. rdx and xmm15 are the accumulators; rax, rcx and xmm14 belong to one operation.
 */
#include "baseline/compiler.h"
#include "support/host_cpu.h"

#include <string.h>

// clang-format off
enum { RAX, RCX, RDX, RBX, RSP, RBP, RSI, RDI, R8, R9, R10, R11, R12, R13, R14, R15, RIP };
enum { XMM0 = FIRST_FLOAT, XMM1, XMM2, XMM3, XMM14 = XMM0 + 14, XMM15 };
enum { rax = RBX, rcx = R10, rdx = R11, rdi = RDI, rsi = RSI, r8 = R8, r9, r12 = R12, r13, r14, r15 };
enum { xmm0 = XMM0, xmm1, xmm2, xmm3 };
// clang-format on

#define AS_X(guest, host) [guest] = 1 + (host),
#define AS_F(guest, host) [FIRST_FLOAT + (guest)] = 1 + (host),
#define AS_EXTRA_F(guest, host) AS_F(guest, XMM0 + (host))
const struct placement standard_placement = { { X86_64_HOT_X(AS_X) X86_64_HOT_F(AS_F)
                                                    X86_64_EXTRA_F(AS_EXTRA_F) } };
const uint8_t host_accumulator = RDX, host_float_accumulator = XMM15;

/* The extensions of x86-64-v3 that are used. */
static bool has_v3(void)
{
    static int known;
    char missing[8];
    if (!known)
        known = host_cpu_has("sse4.1 popcnt avx bmi bmi2 fma lzcnt", missing, sizeof missing) ? 1 : -1;
    return known > 0;
}

/* ---- Encoding ---- */

/* An opcode is its last byte, with these. */
enum {
    MAP_0F = 1 << 8,
    MAP_0F38 = 2 << 8,
    MAP_0F3A = 3 << 8,
    P_66 = 1 << 10,
    P_F3 = 2 << 10,
    P_F2 = 3 << 10,
    MAP_BITS = 3 << 8,
    PREFIX_BITS = 3 << 10,
    W = 1 << 12,
    BYTE = 1 << 13, /* names the low byte of a register */
    LOCK = 1 << 14,
    GUEST = 1 << 15, /* through gs */
    WRAPS = 1 << 16, /* at 4 GiB */
};

enum { OPERATE_ADD, OPERATE_OR, OPERATE_AND = 4, OPERATE_SUB, OPERATE_XOR, OPERATE_CMP };
enum { IF_BELOW = 2, IF_EQUAL = 4, IF_NOT_EQUAL, IF_SIGN = 8, IF_PARITY = 10, IF_LESS = 12 };

/* A register, or memory at a register and a displacement. */
struct rm {
    bool is_memory;
    uint8_t base;
    int32_t displacement;
};

static struct rm direct(int r) { return (struct rm){ false, r % 16, 0 }; }
static struct rm at(int base, int64_t displacement)
{
    return (struct rm){ true, base, (int32_t)displacement };
}
static struct rm rm_of(struct operand o)
{
    return o.place == IN_CONTEXT ? at(RBP, o.n - CONTEXT_BIAS) : direct(o.n);
}
static bool fits_8(int64_t n) { return n == (int8_t)n; }
static bool is_imm32(struct operand o) { return o.place == CONSTANT && o.n == (int32_t)o.n; }
static bool is_xmm(struct operand o) { return o.place == IN_REGISTER && o.n >= XMM0; }
static unsigned wide(unsigned bits) { return bits == 64 ? W : 0; }

static void put(struct emitter *e, int size, uint64_t bytes)
{
    memcpy(e->at, &bytes, sizeof bytes);
    e->at += size;
}

static inline uint8_t *put_modrm(uint8_t *p, int reg, struct rm rm)
{
    int size = !rm.is_memory ? 0 : !fits_8(rm.displacement) ? 4 : rm.displacement || rm.base % 8 == RBP;
    if (rm.base == RIP)
        *p++ = reg % 8 << 3 | RBP, size = 4;
    else
        *p++ = (!rm.is_memory ? 3 : size == 4 ? 2 : size) << 6 | reg % 8 << 3 | rm.base % 8;
    if (rm.is_memory && rm.base % 8 == RSP) *p++ = 0x24;
    memcpy(p, &rm.displacement, 4);
    return p + size;
}

static inline void encode(struct emitter *e, unsigned opcode, int reg, struct rm rm)
{
    uint8_t *p = e->at;
    if (opcode & LOCK) *p++ = 0xf0;
    if (opcode & GUEST) *p++ = 0x65;
    if (opcode & WRAPS) *p++ = 0x67;
    if (opcode & PREFIX_BITS) *p++ = (const uint8_t[]){ 0, 0x66, 0xf3, 0xf2 }[opcode >> 10 & 3];
    unsigned rex = (opcode & W ? 8 : 0) | (reg & 8) >> 1 | (rm.base & 8) >> 3;
    if (rex || opcode & BYTE) *p++ = 0x40 | rex;
    if (opcode & MAP_BITS) *p++ = 0x0f;
    if ((opcode & MAP_BITS) > MAP_0F) *p++ = (opcode & MAP_BITS) == MAP_0F3A ? 0x3a : 0x38;
    *p++ = opcode;
    e->at = put_modrm(p, reg, rm);
}

static void encode_vex(struct emitter *e, unsigned opcode, int reg, int second, struct rm rm)
{
    put(e, 2, 0xc4 | (~reg & 8) << 12 | 1 << 14 | (~rm.base & 8) << 10 | (opcode & MAP_BITS));
    put(e, 2, (opcode & W ? 0x80 : 0) | (~second & 15) << 3 | (opcode >> 10 & 3) | (opcode & 0xff) << 8);
    e->at = put_modrm(e->at, reg, rm);
}

/* A site is the end of its instruction. */
bool host_patch(uint8_t *site, const uint8_t *target)
{
    memcpy(site - 4, &(int32_t){ (int32_t)(target - site) }, 4);
    return true;
}

uint8_t *host_jump(struct emitter *e) { return put(e, 5, 0xe9), e->at; }
static uint8_t *jump_if(struct emitter *e, unsigned condition)
{
    return put(e, 6, 0x800f | condition << 8), e->at;
}

/* ---- Operands ---- */

/* Leaves the flags as they are. */
static void move(struct emitter *e, int to, struct operand from)
{
    if (is_register(from, to)) return;
    if (to >= XMM0 && from.place == CONSTANT) move(e, RAX, from), from = in_register(RAX);
    if (to >= XMM0)
        encode(e, is_xmm(from) ? MAP_0F | 0x28 : P_66 | W | MAP_0F | 0x6e, to, rm_of(from));
    else if (is_xmm(from))
        encode(e, P_66 | W | MAP_0F | 0x7e, from.n, direct(to));
    else if (from.place != CONSTANT)
        encode(e, W | 0x8b, to, rm_of(from));
    else if (from.n < 0 && is_imm32(from))
        encode(e, W | 0xc7, 0, direct(to)), put(e, 4, from.n);
    else {
        bool is_long = from.n != (uint32_t)from.n;
        if (is_long || to >= R8) put(e, 1, 0x40 | is_long << 3 | to / 8);
        put(e, 1, 0xb8 | to % 8);
        put(e, is_long ? 8 : 4, from.n);
    }
}

static int register_for(struct emitter *e, struct operand o, int scratch)
{
    return o.place == IN_REGISTER ? (int)o.n : (move(e, scratch, o), scratch);
}

static struct rm rm_for(struct emitter *e, struct operand o, int scratch)
{
    return o.place == CONSTANT ? direct(register_for(e, o, scratch)) : rm_of(o);
}

static void store(struct emitter *e, unsigned prefixes, unsigned bits, struct rm to, struct operand from)
{
    unsigned width = prefixes | wide(bits) | (bits == 16 ? P_66 : 0);
    if (is_xmm(from))
        encode(e, prefixes | P_66 | MAP_0F | (bits == 64 ? 0xd6 : 0x7e), from.n, to);
    else if (is_imm32(from))
        encode(e, width | (bits == 8 ? 0xc6 : 0xc7), 0, to), put(e, bits == 64 ? 4 : bits / 8, from.n);
    else
        encode(e, width | (bits == 8 ? BYTE | 0x88 : 0x89), register_for(e, from, RAX), to);
}

static unsigned extending(unsigned bits, bool is_signed)
{
    if (bits >= 32) return bits == 64 ? W | 0x8b : is_signed ? W | 0x63 : 0x8b;
    return MAP_0F | (is_signed ? W | 0xbe : 0xb6) | (bits == 16);
}

/* Guest memory at `base` + `offset`. Adds the prefixes that it needs. */
static struct rm guest(struct emitter *e, unsigned *opcode, struct operand base, int64_t offset)
{
    *opcode |= GUEST;
    if (e->mask == UINT32_MAX) return *opcode |= WRAPS, at(register_for(e, base, RCX), offset);
    move(e, RCX, base);
    if (e->mask < UINT32_MAX)
        encode(e, 0x81, OPERATE_AND, direct(RCX)), put(e, 4, e->mask);
    else
        encode(e, W | 0x23, RCX, rm_of(FIELD(mask)));
    return at(RCX, offset);
}

static void operate_on_constant(struct emitter *e, unsigned width, int operation, struct rm a, int64_t n)
{
    encode(e, width | (fits_8(n) ? 0x83 : 0x81), operation, a);
    put(e, fits_8(n) ? 1 : 4, n);
}

static unsigned compare(struct emitter *e, enum comparison how, struct operand a, struct operand b)
{
    if (a.place == IN_REGISTER && b.place == CONSTANT && !b.n) {
        encode(e, W | 0x85, a.n, direct(a.n));
    } else if (is_imm32(b)) {
        operate_on_constant(e, W, OPERATE_CMP, rm_for(e, a, RAX), b.n);
    } else if (a.place == IN_CONTEXT && b.place == IN_REGISTER) {
        encode(e, W | 0x39, b.n, rm_of(a));
    } else {
        int left = register_for(e, a, RAX);
        encode(e, W | 0x3b, left, rm_for(e, b, RCX));
    }
    return (const uint8_t[]){ IF_EQUAL, IF_LESS, IF_BELOW }[how / 2] | how % 2;
}

uint8_t *host_branch(struct emitter *e, enum comparison how, struct operand a, struct operand b)
{
    return jump_if(e, compare(e, how, a, b));
}

static void set_if(struct emitter *e, int to, unsigned condition)
{
    encode(e, MAP_0F | 0x90 | condition, 0, direct(RAX));
    encode(e, extending(8, false), to, direct(RAX));
}

/* ---- Operations ---- */

static void emit_arithmetic(struct emitter *e, const struct operation *o)
{
    static const uint8_t operations[] = { [DO_ADD] = OPERATE_ADD,
                                          [DO_SUB] = OPERATE_SUB,
                                          [DO_AND] = OPERATE_AND,
                                          [DO_OR] = OPERATE_OR,
                                          [DO_XOR] = OPERATE_XOR };
    struct operand a = o->a, b = o->b;
    int to = o->to.n;
    if (o->kind != DO_SUB && is_register(b, to)) b = a, a = o->b;
    if (o->kind == DO_ADD && a.place == IN_REGISTER && a.n != to && is_imm32(b))
        return encode(e, W | 0x8d, to, at(a.n, b.n));
    int work = is_register(b, to) && !is_register(a, to) ? RAX : to;
    move(e, work, a);
    if (o->kind == DO_MUL)
        encode(e, W | MAP_0F | 0xaf, work, rm_for(e, b, RCX));
    else if (is_imm32(b))
        operate_on_constant(e, W, operations[o->kind], direct(work), b.n);
    else
        encode(e, W | operations[o->kind] << 3 | 3, work, rm_for(e, b, RCX));
    move(e, to, in_register(work));
}

/* What takes and gives rax and rdx. */
static void emit_double_width(struct emitter *e, const struct operation *o)
{
    move(e, RCX, o->b);
    move(e, RAX, o->a);
    if (o->kind != DO_MUL_HIGH && !o->is_signed) move(e, RDX, immediate(0));
    if (o->kind != DO_MUL_HIGH && o->is_signed) put(e, o->bits / 32, o->bits == 64 ? 0x9948 : 0x99);
    encode(e, wide(o->bits) | 0xf7, (o->kind == DO_MUL_HIGH ? 4 : 6) + o->is_signed, direct(RCX));
    move(e, o->to.n, in_register(o->kind == DO_QUOTIENT ? RAX : RDX));
}

static void emit_shift(struct emitter *e, const struct operation *o)
{
    int which = o->kind == DO_ROTATE_RIGHT ? 1 : o->kind == DO_SHIFT_LEFT ? 4 : o->is_signed ? 7 : 5;
    bool is_variable = o->b.place != CONSTANT;
    if (is_variable && o->kind != DO_ROTATE_RIGHT && has_v3()) {
        unsigned prefix = o->kind == DO_SHIFT_LEFT ? P_66 : o->is_signed ? P_F3 : P_F2;
        int amount = register_for(e, o->b, RCX);
        return encode_vex(e, prefix | wide(o->bits) | MAP_0F38 | 0xf7, o->to.n, amount, rm_for(e, o->a, RAX));
    }
    if (is_variable) move(e, RCX, o->b);
    move(e, o->to.n, o->a);
    encode(e, wide(o->bits) | (is_variable ? 0xd3 : 0xc1), which, direct(o->to.n));
    if (!is_variable) put(e, 1, o->b.n);
}

static void emit_access(struct emitter *e, const struct operation *o)
{
    unsigned opcode = 0;
    struct rm address = guest(e, &opcode, o->a, o->kind == DO_COMPARE_EXCHANGE ? 0 : o->b.n);
    if (o->kind == DO_STORE) return store(e, opcode, o->bits, address, o->c);
    if (o->kind == DO_LOAD) {
        opcode |=
            is_xmm(o->to) ? MAP_0F | 0x10 | (o->bits == 64 ? P_F2 : P_F3) : extending(o->bits, o->is_signed);
        return encode(e, opcode, o->to.n, address);
    }
    move(e, RAX, o->b);
    encode(e, opcode | LOCK | wide(o->bits) | MAP_0F | 0xb1, register_for(e, o->c, RDX), address);
    set_if(e, o->to.n, IF_EQUAL);
}

static void emit_fence(struct emitter *e)
{
    encode(e, 0x80, OPERATE_CMP, rm_of(FIELD(is_alone))), put(e, 1, 0);
    uint8_t *alone = jump_if(e, IF_NOT_EQUAL);
    operate_on_constant(e, LOCK, OPERATE_OR, rm_of(FIELD(scratch)), 0);
    host_patch(alone, e->at);
}

/* MXCSR has the flags in the opposite order, with a gap. The first product puts each where the mask picks it
 * alone, and the second gathers them. MXCSR passes through the context's pc, which baseline code does not
 * keep. */
static void emit_fflags(struct emitter *e, int to)
{
    enum { SPREAD = 0x1041, PICK = 0x10909 };
    const uint32_t GATHER = 0x84411000;
    encode(e, MAP_0F | 0xae, 3, rm_of(FIELD(cpu.pc)));
    encode(e, 0x8b, RAX, rm_of(FIELD(cpu.pc)));
    operate_on_constant(e, 0, OPERATE_AND, direct(RAX), 0x3d);
    encode(e, 0x69, RAX, direct(RAX)), put(e, 4, SPREAD);
    operate_on_constant(e, 0, OPERATE_AND, direct(RAX), PICK);
    encode(e, 0x69, to, direct(RAX)), put(e, 4, GATHER);
    encode(e, 0xc1, 5, direct(to)), put(e, 1, 27);
    encode(e, 0x0b, to, rm_of(FIELD(fflags)));
}

static unsigned scalar(unsigned bits, unsigned opcode)
{
    return (bits == 64 ? P_F2 : P_F3) | MAP_0F | opcode;
}

static void step_if_unordered(struct emitter *e, unsigned bits, int a, struct rm b)
{
    encode(e, (bits == 64 ? P_66 : 0) | MAP_0F | 0x2e, a, b);
    step_from(e, jump_if(e, IF_PARITY));
}

static bool emit_to_integer(struct emitter *e, const struct operation *o)
{
    static const uint8_t modes[] = { [ROUND_NEAREST] = 0, [ROUND_DOWN] = 1, [ROUND_UP] = 2 };
    struct rm a = rm_of(o->a);
    if (o->rm != ROUND_ZERO && o->rm != ROUND_DYNAMIC) {
        if (o->rm == ROUND_AWAY || !has_v3()) return false;
        move(e, XMM15, o->a);
        encode(e, P_66 | MAP_0F3A | (o->bits == 64 ? 0x0b : 0x0a), XMM15, a = direct(XMM15)),
            put(e, 1, modes[o->rm]);
    }
    encode(e, W | scalar(o->bits, o->rm == ROUND_DYNAMIC ? 0x2d : 0x2c), o->to.n, a);
    return true;
}

static bool emit_float(struct emitter *e, const struct operation *o)
{
    static const uint8_t opcodes[] = { [FP_ADD] = 0x58,  [FP_SUB] = 0x5c,   [FP_MUL] = 0x59,
                                       [FP_DIV] = 0x5e,  [FP_SQRT] = 0x51,  [FP_MADD] = 0xa9,
                                       [FP_MSUB] = 0xab, [FP_NMSUB] = 0xad, [FP_NMADD] = 0xaf,
                                       [FP_MIN] = 0x5d,  [FP_MAX] = 0x5f,   [FP_RESIZE] = 0x5a };
    int to = o->to.n;
    if (o->how == FP_TO_L) return emit_to_integer(e, o);
    if (o->how == FP_FROM_L) {
        encode(e, MAP_0F | 0x57, to, direct(to));
        return encode(e, W | scalar(o->bits, 0x2a), to, rm_for(e, o->a, RAX)), true;
    }
    move(e, XMM15, o->a);
    if (o->how >= FP_EQ) {
        encode(e, scalar(o->bits, 0xc2), XMM15, rm_of(o->b)), put(e, 1, o->how - FP_EQ);
        encode(e, P_66 | MAP_0F | 0x7e, XMM15, direct(to));
        return operate_on_constant(e, 0, OPERATE_AND, direct(to), 1), true;
    }
    unsigned opcode = scalar(o->how == FP_RESIZE ? 96 - o->bits : o->bits, opcodes[o->how]);
    if (o->how == FP_MIN || o->how == FP_MAX) {
        /* Equal operands differ at most in the sign of zero, so the bits of the two choices settle it. */
        step_if_unordered(e, o->bits, XMM15, rm_of(o->b));
        move(e, XMM14, o->b);
        encode(e, opcode, XMM14, direct(XMM15));
        encode(e, opcode, XMM15, rm_of(o->b));
        encode(e, MAP_0F | (o->how == FP_MIN ? 0x56 : 0x54), XMM15, direct(XMM14));
    } else {
        if (o->how >= FP_MADD && o->how <= FP_NMADD) {
            if (!has_v3()) return false;
            int b = register_for(e, o->b, XMM14);
            encode_vex(e, P_66 | wide(o->bits) | MAP_0F38 | opcodes[o->how], XMM15, b, rm_of(o->c));
        } else {
            encode(e, opcode, XMM15, o->how <= FP_DIV ? rm_of(o->b) : direct(XMM15));
        }
        step_if_unordered(e, o->bits, XMM15, direct(XMM15));
    }
    return move(e, to, in_register(XMM15)), true;
}

bool host_emit(struct emitter *e, const struct operation *o)
{
    static const uint8_t counts[] = { 0xbd, 0xbc, 0xb8 };
    int to = o->to.n;
    switch ((enum kind)o->kind) {
    case DO_MOVE:
        if (o->to.place == IN_CONTEXT)
            store(e, 0, o->bits, rm_of(o->to), o->a);
        else if (o->bits == 32)
            encode(e, 0x8b, to, rm_of(o->a));
        else
            move(e, to, o->a);
        break;
    case DO_ADD ... DO_XOR: emit_arithmetic(e, o); break;
    case DO_MUL_HIGH ... DO_RESIDUE: emit_double_width(e, o); break;
    case DO_SHIFT_LEFT ... DO_ROTATE_RIGHT: emit_shift(e, o); break;
    case DO_EXTEND:
        encode(e, extending(o->bits, o->is_signed) | (o->bits == 8 ? BYTE : 0), to, rm_for(e, o->a, RAX));
        break;
    case DO_LEADING_ZEROS ... DO_COUNT_ONES:
        encode(e, P_F3 | wide(o->bits) | MAP_0F | counts[o->kind - DO_LEADING_ZEROS], to,
               rm_for(e, o->a, RAX));
        return has_v3();
    case DO_SWAP_BYTES: move(e, to, o->a), put(e, 3, 0xc80f48 | to / 8 | to % 8 << 16); break;
    case DO_COMPARE: set_if(e, to, compare(e, o->how, o->a, o->b)); break;
    case DO_CHOOSE:
        compare(e, EQUAL, o->a, immediate(0));
        move(e, RAX, o->c);
        encode(e, W | MAP_0F | 0x40 | IF_NOT_EQUAL, RAX, rm_for(e, o->b, RCX));
        move(e, to, in_register(RAX));
        break;
    case DO_LOAD ... DO_COMPARE_EXCHANGE: emit_access(e, o); break;
    case DO_FENCE:
        if (o->how == FENCE_ALL) emit_fence(e);
        break;
    case DO_STEP_IF: step_from(e, host_branch(e, o->how, o->a, o->b)); break;
    case DO_FFLAGS: emit_fflags(e, to); break;
    case DO_BOX:
        move(e, to, o->a);
        encode(e, P_66 | MAP_0F | 0x76, XMM14, direct(XMM14));
        encode(e, MAP_0F | 0x14, to, direct(XMM14));
        break;
    case DO_FLOAT: return emit_float(e, o);
    }
    return true;
}

/* ---- Control ---- */

enum { CALL = 2, JUMP = 4 };

const uint8_t host_lead_in = 6;

void host_prologue(struct emitter *e)
{
    uint8_t *lead_in = e->at;
    encode(e, 0xff, JUMP, rm_of(FIELD(region_helper)));
    encode(e, W | 0x3b, RSP, rm_of(FIELD(fp_limit)));
    put(e, 2, 0x70 | IF_BELOW | (lead_in - e->at - 2) * 256);
    encode(e, 0x31, RAX, direct(RAX));
    encode(e, 0x31, RCX, direct(RCX));
}

uint8_t *host_safepoint(struct emitter *e)
{
    encode(e, W | 0x3b, RSP, rm_of(FIELD(limit)));
    return jump_if(e, IF_BELOW);
}

uint8_t *host_count_down(struct emitter *e, unsigned weight)
{
    operate_on_constant(e, 0, OPERATE_SUB, rm_of(FIELD(countdown)), weight);
    return jump_if(e, IF_SIGN);
}

/* Puts the link in rcx. If that of a computed pc is not the head of its chain, ROUTINE_FIND stands in. */
static void go_through(struct emitter *e, int how, const struct link *link)
{
    if (link) {
        encode(e, W | 0x8d, RCX, at(RIP, 0));
        host_patch(e->at, (const uint8_t *)link - e->to_executable);
    } else {
        move(e, RAX, FIELD(links));
        encode(e, 0x8b, RCX, direct(RDX));
        operate_on_constant(e, 0, OPERATE_AND, direct(RCX), 2 * HEAD_COUNT - 2);
        put(e, 7, 0x488c8b | (uint64_t)LINK_HEADS << 24); /* mov LINK_HEADS(%rax,%rcx,2), %ecx */
        encode(e, W | 0x03, RCX, direct(RAX));
        encode(e, W | 0x3b, RDX, at(RCX, LINK_PC));
        encode(e, W | MAP_0F | 0x40 | IF_NOT_EQUAL, RCX, direct(RAX));
    }
    encode(e, 0xff, how, at(RCX, 0));
}

void host_jump_through(struct emitter *e, const struct link *link) { go_through(e, JUMP, link); }

uint8_t *host_call_through(struct emitter *e, const struct link *link)
{
    put(e, 2, 0x5741); /* push %r15 */
    go_through(e, CALL, link);
    put(e, 1, 0x58); /* pop %rax */
    return host_branch(e, NOT_EQUAL, in_register(RAX), in_register(R15));
}

void host_return(struct emitter *e) { put(e, 1, 0xc3); }

void host_call_routine(struct emitter *e, enum routine routine) { go_through(e, CALL, &e->links[routine]); }
