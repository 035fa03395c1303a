/* The vocabulary of isa/vocabulary.h, as a list of operations for one instruction. Whatever is rare, such as
 * a division by zero or a NaN, is left to the interpreter, so an instruction tests for it before it changes
 * anything. */
#include "baseline/compiler.h"

typedef struct instruction machine;
typedef struct operand value, fvalue;

#define OPERATION static
#include "isa/meaning.h"

/* Many operations do not need all of their arguments. */
#pragma GCC diagnostic ignored "-Wunused-parameter"

static const value none;

static struct operation *last_if(machine *m, value v)
{
    return v.place == RESULT && v.n == m->count - 1 ? &m->operations[v.n] : NULL;
}

/* A result passes to the next operation in an accumulator, and to later ones through the context. */
static inline value locate(machine *m, value v)
{
    struct operation *source = &m->operations[v.n];
    if (last_if(m, v)) return source->to;
    if (!source->spill) source->spill = offsetof(struct context, scratch) + 8 * m->spills++;
    return (value){ IN_CONTEXT, source->spill };
}

static value finish(machine *m)
{
    struct operation *o = &m->operations[m->count];
    if (o->a.place == RESULT) o->a = locate(m, o->a);
    if (o->b.place == RESULT) o->b = locate(m, o->b);
    if (o->c.place == RESULT) o->c = locate(m, o->c);
    if (o->to.place == CONSTANT) o->to = in_register(host_accumulator);
    return (value){ RESULT, m->count++ };
}

/* Inlined, so that the operation is built in its place. */
PHRASE value record(machine *m, struct operation o)
{
    m->operations[m->count] = o;
    return finish(m);
}
#define RECORD(...) record(m, (struct operation){ .kind = __VA_ARGS__ })
#define RECORD_FLOAT(...) RECORD(__VA_ARGS__, .to = in_register(host_float_accumulator))

static value home(const machine *m, unsigned r)
{
    return m->placement->host[r] ? in_register(m->placement->host[r] - 1) : in_context(r);
}

static bool is_float(value v) { return v.place == IN_REGISTER && v.n >= FIRST_FLOAT; }

/* Nothing reads a value after it has been assigned. */
static void assign(machine *m, value to, value v)
{
    struct operation *source = last_if(m, v);
    if (source && to.place == IN_REGISTER && is_float(to) == is_float(source->to))
        source->to = to;
    else
        RECORD(DO_MOVE, 64, .to = to, .a = v);
}

static void step_if(machine *m, enum comparison how, value a, value b)
{
    RECORD(DO_STEP_IF, 64, how, .a = a, .b = b);
}

static value interpret(machine *m) { return m->ending = IS_INTERPRETED, none; }

/* ---- Integers ---- */

value x(machine *m, unsigned r)
{
    if (!r) return immediate(0);
    return m->base.place == CONSTANT ? m->base : home(m, r);
}

void set_x(machine *m, unsigned r, value v)
{
    if (r) assign(m, home(m, r), v);
}

static bool is_constant(value v, int64_t n) { return v.place == CONSTANT && v.n == n; }
static bool are_constants(value a, value b) { return a.place == CONSTANT && b.place == CONSTANT; }

value constant(machine *m, int64_t c) { return immediate(c); }
value pc_plus(machine *m, int64_t offset) { return immediate((int64_t)(m->pc + offset)); }

value add(machine *m, value a, value b)
{
    if (are_constants(a, b)) return immediate((int64_t)((uint64_t)a.n + b.n));
    return is_constant(a, 0) ? b : is_constant(b, 0) ? a : RECORD(DO_ADD, 64, .a = a, .b = b);
}

value sub(machine *m, value a, value b) { return RECORD(DO_SUB, 64, .a = a, .b = b); }
value mul(machine *m, value a, value b) { return RECORD(DO_MUL, 64, .a = a, .b = b); }
value bit_or(machine *m, value a, value b) { return RECORD(DO_OR, 64, .a = a, .b = b); }
value bit_xor(machine *m, value a, value b) { return RECORD(DO_XOR, 64, .a = a, .b = b); }

value bit_and(machine *m, value a, value b)
{
    return are_constants(a, b) ? immediate(a.n & b.n) : RECORD(DO_AND, 64, .a = a, .b = b);
}

value mul_high(machine *m, value a, bool a_signed, value b, bool b_signed)
{
    value high = RECORD(DO_MUL_HIGH, 64, .is_signed = b_signed, .a = a, .b = b);
    if (a_signed == b_signed) return high;
    return sub(m, high, bit_and(m, shift_right(m, 64, true, a, immediate(63)), b));
}

static value divide(machine *m, enum kind kind, unsigned bits, bool is_signed, value a, value b)
{
    step_if(m, BELOW, zext(m, bits, add(m, b, immediate(is_signed))), immediate(1 + is_signed));
    return RECORD(kind, bits, .is_signed = is_signed, .a = a, .b = b);
}

value quotient(machine *m, unsigned bits, bool is_signed, value a, value b)
{
    return divide(m, DO_QUOTIENT, bits, is_signed, a, b);
}

value residue(machine *m, unsigned bits, bool is_signed, value a, value b)
{
    return divide(m, DO_RESIDUE, bits, is_signed, a, b);
}

value shift_left(machine *m, unsigned bits, value a, value amount)
{
    return RECORD(DO_SHIFT_LEFT, bits, .a = a, .b = amount);
}

value shift_right(machine *m, unsigned bits, bool is_signed, value a, value amount)
{
    return RECORD(DO_SHIFT_RIGHT, bits, .is_signed = is_signed, .a = a, .b = amount);
}

value rotate_right(machine *m, unsigned bits, value a, value amount)
{
    return RECORD(DO_ROTATE_RIGHT, bits, .a = a, .b = amount);
}

static value extend(machine *m, unsigned bits, bool is_signed, value a)
{
    if (bits == 64) return a;
    struct operation *source = last_if(m, a);
    if (source && source->kind == DO_LOAD && source->bits == bits) return source->is_signed = is_signed, a;
    /* A word that was shifted right has no sign, and hosts clear the upper half. */
    if (source && source->kind == DO_SHIFT_RIGHT && source->bits == bits && !source->is_signed &&
        source->b.place == CONSTANT && source->b.n % bits)
        return a;
    return RECORD(DO_EXTEND, bits, .is_signed = is_signed, .a = a);
}

value sext(machine *m, unsigned bits, value a) { return extend(m, bits, true, a); }
value zext(machine *m, unsigned bits, value a) { return extend(m, bits, false, a); }
value leading_zeros(machine *m, unsigned bits, value a) { return RECORD(DO_LEADING_ZEROS, bits, .a = a); }
value trailing_zeros(machine *m, unsigned bits, value a) { return RECORD(DO_TRAILING_ZEROS, bits, .a = a); }
value count_ones(machine *m, unsigned bits, value a) { return RECORD(DO_COUNT_ONES, bits, .a = a); }
value swap_bytes(machine *m, value a) { return RECORD(DO_SWAP_BYTES, 64, .a = a); }

value compare(machine *m, enum comparison how, value a, value b)
{
    return RECORD(DO_COMPARE, 64, how, .a = a, .b = b);
}

value choose(machine *m, value condition, value if_one, value if_zero)
{
    return RECORD(DO_CHOOSE, 64, .a = condition, .b = if_one, .c = if_zero);
}

/* ---- Memory ---- */

value load(machine *m, unsigned bits, value base, int32_t offset)
{
    return RECORD(DO_LOAD, bits, .a = base, .b = immediate(offset));
}

void store(machine *m, unsigned bits, value base, int32_t offset, value v)
{
    RECORD(DO_STORE, bits, .a = base, .b = immediate(offset), .c = v);
}

void fence(machine *m, bool orders_store_before_load)
{
    RECORD(DO_FENCE, 0, orders_store_before_load ? FENCE_ALL : FENCE_BUT_STORE_LOAD);
}

bool require_aligned(machine *m, unsigned bits, value address)
{
    step_if(m, NOT_EQUAL, bit_and(m, address, immediate(bits / 8 - 1)), immediate(0));
    return true;
}

value load_acquire(machine *m, unsigned bits, value address)
{
    value loaded = load(m, bits, address, 0);
    RECORD(DO_FENCE, 0, FENCE_AFTER_LOAD);
    return loaded;
}

value compare_exchange(machine *m, unsigned bits, value address, value expected, value v)
{
    return RECORD(DO_COMPARE_EXCHANGE, bits, .a = address, .b = expected, .c = v);
}

value atomic_update(machine *m, unsigned bits, enum amo how, value address, value v)
{
    value old = load(m, bits, address, 0);
    step_if(m, EQUAL, compare_exchange(m, bits, address, old, amo_result(m, bits, how, old, v)),
            immediate(0));
    return old;
}

value wrap(machine *m, value address) { return bit_and(m, address, immediate((int64_t)m->mask)); }

value cell(machine *m, enum cell which)
{
    return which == CELL_RESERVED_TAG ? FIELD(reserved_tag) : FIELD(reserved_value);
}

void set_cell(machine *m, enum cell which, value v) { assign(m, cell(m, which), v); }

/* ---- Control ---- */

void branch(machine *m, value condition, int32_t offset)
{
    m->condition = m->operations[--m->count];
    m->ending = MAY_BRANCH;
    m->target = pc_plus(m, offset);
}

void jump_by(machine *m, int32_t offset) { jump_to(m, pc_plus(m, offset)); }

/* Only the move to the link register has come since the target was computed, so the accumulator still has it.
 */
void jump_to(machine *m, value target)
{
    m->ending = LEAVES;
    m->target = target;
}

void environment_call(machine *m) { m->ending = CALLS_HOST; }
void breakpoint(machine *m) { interpret(m); }
void synchronize_code(machine *m) { interpret(m); }

/* ---- CSRs ---- */

value fflags(machine *m) { return RECORD(DO_FFLAGS); }
value frm(machine *m) { return RECORD(DO_MOVE, 32, .a = FIELD(frm)); }
void set_frm(machine *m, value v) { interpret(m); }
value other_csr(machine *m, enum csr which) { return interpret(m); }
void set_other_csr(machine *m, enum csr which, value v) { interpret(m); }
void vector_instruction(machine *m, struct insn i, unsigned bits) { interpret(m); }

/* Only clearing a flag concerns the FPU. */
void set_fflags(machine *m, value v)
{
    value flags = bit_and(m, v, immediate(FLAG_ALL));
    step_if(m, NOT_EQUAL, bit_or(m, fflags(m), flags), flags);
    RECORD(DO_MOVE, 32, .to = FIELD(fflags), .a = flags);
}

/* ---- Floating point ---- */

fvalue f_low(machine *m, unsigned bits, unsigned r) { return home(m, FIRST_FLOAT + r); }

fvalue f(machine *m, unsigned bits, unsigned r)
{
    if (bits == 32 && !(m->boxed >> r & 1))
        step_if(m, BELOW, f_to_bits(m, 64, f_low(m, 64, r)), immediate((int64_t)FP_BOX));
    return f_low(m, bits, r);
}

void set_f(machine *m, unsigned bits, unsigned r, fvalue v)
{
    assign(m, f_low(m, bits, r), bits == 32 ? RECORD_FLOAT(DO_BOX, .a = v) : v);
    m->boxed = (m->boxed & ~(1U << r)) | (uint32_t)(bits == 32) << r;
}

fvalue f_load(machine *m, unsigned bits, value base, int32_t offset)
{
    return RECORD_FLOAT(DO_LOAD, bits, .a = base, .b = immediate(offset));
}

void f_store(machine *m, unsigned bits, value base, int32_t offset, fvalue v)
{
    store(m, bits, base, offset, v);
}
fvalue f_from_bits(machine *m, unsigned bits, value v) { return v; }
value f_to_bits(machine *m, unsigned bits, fvalue v) { return is_float(v) ? RECORD(DO_MOVE, 64, .a = v) : v; }

fvalue f_with_sign(machine *m, unsigned bits, enum sign_rule rule, fvalue magnitude, fvalue sign)
{
    value sign_bit = immediate((int64_t)fp_sign_bit(bits));
    bool is_same = magnitude.place == sign.place && magnitude.n == sign.n;
    if (is_same && rule == SIGN_COPY) return magnitude;
    value a = f_to_bits(m, bits, magnitude);
    if (is_same) return rule == SIGN_NEGATE ? bit_xor(m, a, sign_bit) : bit_and(m, a, immediate(~sign_bit.n));
    value flip = f_to_bits(m, bits, sign);
    if (rule != SIGN_XOR) flip = bit_xor(m, flip, a);
    if (rule == SIGN_NEGATE) flip = bit_not(m, flip);
    return bit_xor(m, bit_and(m, flip, sign_bit), a);
}

fvalue f_compute(machine *m, enum fp_op op, unsigned bits, enum rounding rm, fvalue a, fvalue b, fvalue c)
{
    bool rounds = op != FP_MIN && op != FP_MAX && (op != FP_RESIZE || bits == 32);
    if (rounds && rm != ROUND_DYNAMIC) step_if(m, NOT_EQUAL, frm(m), immediate(rm));
    return RECORD_FLOAT(DO_FLOAT, bits, op, .a = a, .b = b, .c = c);
}

value f_to_integer(machine *m, enum fp_op op, unsigned bits, enum rounding rm, fvalue a, fvalue b)
{
    if (op == FP_CLASS) return interpret(m);
    if (op <= FP_LE) return RECORD(DO_FLOAT, bits, op, .a = a, .b = b);
    /* The largest numbers that fit in every mode, as singles and as doubles. */
    static const uint64_t limits[][2] = { [FP_TO_W] = { 0x4effffff, 0x41dfffffffc00000 },
                                          [FP_TO_WU] = { 0x4f7fffff, 0x41efffffffe00000 },
                                          [FP_TO_L] = { 0x5effffff, 0x43dfffffffffffff },
                                          [FP_TO_LU] = { 0x5effffff, 0x43dfffffffffffff } };
    unsigned shift = 64 - bits + fp_integer_is_signed(op);
    step_if(m, BELOW, immediate((int64_t)(limits[op][bits == 64] << shift)),
            shift_left(m, 64, f_to_bits(m, bits, a), immediate(shift)));
    value whole = RECORD(DO_FLOAT, bits, FP_TO_L, rm, .a = a);
    return op == FP_TO_WU ? sext(m, 32, whole) : whole;
}

fvalue f_from_integer(machine *m, enum fp_op op, unsigned bits, enum rounding rm, value v)
{
    if (op == FP_FROM_LU) step_if(m, LESS, v, immediate(0));
    v = extend(m, fp_integer_bits(op), fp_integer_is_signed(op), v);
    /* A small integer converts exactly, in any mode. */
    int64_t small = INT64_C(1) << (bits == 32 ? 24 : 53);
    if (rm != ROUND_DYNAMIC && (bits == 32 || fp_integer_bits(op) == 64))
        step_if(m, NOT_BELOW, add(m, v, immediate(small)), immediate(2 * small));
    return RECORD_FLOAT(DO_FLOAT, bits, FP_FROM_L, .a = v);
}

void operations_record(struct instruction *out, struct insn i)
{
#define AS_MEANING(name, mask, match, format, meaning, ...) op_##meaning,
    static void (*const meanings[OP_COUNT])(machine *, struct insn, unsigned) = { op_ebreak,
                                                                                  RV_INSNS(AS_MEANING) };
    out->count = out->spills = 0;
    out->ending = GOES_ON;
    if (!insn_has(i, STEPPED)) return meanings[i.op](out, i, insn_bits(i));
    out->ending = IS_INTERPRETED;
    out->boxed = 0;
}
