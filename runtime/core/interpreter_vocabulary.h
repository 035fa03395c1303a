/* The vocabulary of isa/vocabulary.h, over integers. */
#pragma once

#include "core/hart.h"

/* How an instruction ended. It is a constant in most handlers, so testing it costs nothing. */
enum outcome { GO_ON, JUMP_BY, JUMP_TO, ECALL, SYNCHRONIZE, TRAP, ILLEGAL };

typedef struct {
    rvbox_hart *hart;
    uint64_t mask;
    uint64_t pc;
    enum outcome outcome;
    uint64_t target; /* an offset or an address */
} machine;

typedef uint64_t value, fvalue;

#define OPERATION static inline __attribute__((always_inline))
#include "isa/meaning.h"

/* Most operations do not need the machine. */
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wunused-parameter"

OPERATION value x(machine *m, unsigned r) { return m->hart->context.cpu.x[r]; }

OPERATION void set_x(machine *m, unsigned r, value v)
{
    m->hart->context.cpu.x[r] = v;
    m->hart->context.cpu.x[0] = 0;
}

OPERATION value constant(machine *m, int64_t c) { return c; }
OPERATION value pc_plus(machine *m, int64_t offset) { return m->pc + offset; }
OPERATION value add(machine *m, value a, value b) { return a + b; }
OPERATION value sub(machine *m, value a, value b) { return a - b; }
OPERATION value mul(machine *m, value a, value b) { return a * b; }
OPERATION value bit_and(machine *m, value a, value b) { return a & b; }
OPERATION value bit_or(machine *m, value a, value b) { return a | b; }
OPERATION value bit_xor(machine *m, value a, value b) { return a ^ b; }
OPERATION value sext(machine *m, unsigned bits, value a)
{
    return (int64_t)(a << (64 - bits)) >> (64 - bits);
}
OPERATION value zext(machine *m, unsigned bits, value a) { return a << (64 - bits) >> (64 - bits); }
OPERATION value choose(machine *m, value condition, value if_one, value if_zero)
{
    return condition ? if_one : if_zero;
}
OPERATION value swap_bytes(machine *m, value a) { return __builtin_bswap64(a); }
OPERATION value count_ones(machine *m, unsigned bits, value a)
{
    return __builtin_popcountll(zext(m, bits, a));
}

OPERATION value mul_high(machine *m, value a, bool a_signed, value b, bool b_signed)
{
    unsigned __int128 wide_a = a_signed ? (__int128)(int64_t)a : a,
                      wide_b = b_signed ? (__int128)(int64_t)b : b;
    return wide_a * wide_b >> 64;
}

OPERATION value quotient(machine *m, unsigned bits, bool is_signed, value a, value b)
{
    if (!zext(m, bits, b)) return -1;
    if (!is_signed) return zext(m, bits, a) / zext(m, bits, b);
    return sext(m, bits, b) == UINT64_MAX ? -a
                                          : (value)((int64_t)sext(m, bits, a) / (int64_t)sext(m, bits, b));
}

OPERATION value residue(machine *m, unsigned bits, bool is_signed, value a, value b)
{
    return a - quotient(m, bits, is_signed, a, b) * b;
}

OPERATION value shift_left(machine *m, unsigned bits, value a, value amount) { return a << amount % bits; }

OPERATION value shift_right(machine *m, unsigned bits, bool is_signed, value a, value amount)
{
    return is_signed ? (value)((int64_t)sext(m, bits, a) >> amount % bits)
                     : zext(m, bits, a) >> amount % bits;
}

OPERATION value rotate_right(machine *m, unsigned bits, value a, value amount)
{
    return shift_right(m, bits, false, a, amount) | shift_left(m, bits, a, -amount);
}

OPERATION value leading_zeros(machine *m, unsigned bits, value a)
{
    return zext(m, bits, a) ? (unsigned)__builtin_clzll(a << (64 - bits)) : bits;
}

OPERATION value trailing_zeros(machine *m, unsigned bits, value a)
{
    return zext(m, bits, a) ? (unsigned)__builtin_ctzll(a) : bits;
}

OPERATION value compare(machine *m, enum comparison how, value a, value b)
{
    bool holds = how <= NOT_EQUAL ? a == b : how <= NOT_LESS ? (int64_t)a < (int64_t)b : a < b;
    return holds != (how == NOT_EQUAL || how == NOT_LESS || how == NOT_BELOW);
}

OPERATION value wrap(machine *m, value address) { return address & m->mask; }

/* The one way to guest memory. A fault finds the pc, and the registers as the last instruction left them. */
OPERATION volatile void *reach(machine *m, value address)
{
    __atomic_store_n(&m->hart->context.cpu.pc, m->pc, __ATOMIC_RELAXED);
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    return m->hart->context.base + wrap(m, address);
}

#define UNALIGNED(bits) typedef volatile uint##bits##_t __attribute__((aligned(1), may_alias)) unaligned##bits
UNALIGNED(8);
UNALIGNED(16);
UNALIGNED(32);
UNALIGNED(64);

OPERATION value load(machine *m, unsigned bits, value base, int32_t offset)
{
    volatile void *at = reach(m, base + offset);
    value loaded = bits == 8    ? *(unaligned8 *)at
                   : bits == 16 ? *(unaligned16 *)at
                   : bits == 32 ? *(unaligned32 *)at
                                : *(unaligned64 *)at;
    hart_order_after_loads(m->hart);
    return loaded;
}

OPERATION void store(machine *m, unsigned bits, value base, int32_t offset, value v)
{
    volatile void *at = reach(m, base + offset);
    if (bits == 8) *(unaligned8 *)at = v;
    if (bits == 16) *(unaligned16 *)at = v;
    if (bits == 32) *(unaligned32 *)at = v;
    if (bits == 64) *(unaligned64 *)at = v;
}

OPERATION void fence(machine *m, bool orders_store_before_load)
{
    if (orders_store_before_load)
        __atomic_thread_fence(__ATOMIC_SEQ_CST);
    else
        __atomic_thread_fence(__ATOMIC_ACQ_REL);
}

OPERATION void trap(machine *m, enum trap_kind kind, uint64_t address)
{
    hart_set_trap(m->hart, kind, address, m->pc, true);
    m->outcome = TRAP;
}

OPERATION bool require_aligned(machine *m, unsigned bits, value address)
{
    if (address % (bits / 8)) trap(m, TRAP_MISALIGNED_ATOMIC, wrap(m, address));
    return address % (bits / 8) == 0;
}

OPERATION value load_acquire(machine *m, unsigned bits, value address)
{
    volatile void *at = reach(m, address);
    return bits == 32 ? __atomic_load_n((volatile uint32_t *)at, __ATOMIC_ACQUIRE)
                      : __atomic_load_n((volatile uint64_t *)at, __ATOMIC_ACQUIRE);
}

/* Adds nothing, to learn the value and to fault as a store does. */
OPERATION value touch(unsigned bits, volatile void *at)
{
    return bits == 32 ? __atomic_fetch_add((volatile uint32_t *)at, 0, __ATOMIC_SEQ_CST)
                      : __atomic_fetch_add((volatile uint64_t *)at, 0, __ATOMIC_SEQ_CST);
}

OPERATION bool exchange_if(unsigned bits, volatile void *at, value expected, value v)
{
    return bits == 32 ? __sync_bool_compare_and_swap((volatile uint32_t *)at, expected, v)
                      : __sync_bool_compare_and_swap((volatile uint64_t *)at, expected, v);
}

OPERATION value compare_exchange(machine *m, unsigned bits, value address, value expected, value v)
{
    volatile void *at = reach(m, address);
    if (exchange_if(bits, at, expected, v)) return 1;
    touch(bits, at);
    return 0;
}

OPERATION value atomic_update(machine *m, unsigned bits, enum amo how, value address, value v)
{
    for (;;) {
        value old = load_acquire(m, bits, address);
        if (exchange_if(bits, reach(m, address), old, amo_result(m, bits, how, old, v))) return old;
    }
}

OPERATION uint64_t *cell_at(machine *m, enum cell which)
{
    return which == CELL_RESERVED_TAG ? &m->hart->context.reserved_tag : &m->hart->context.reserved_value;
}

OPERATION value cell(machine *m, enum cell which) { return *cell_at(m, which); }
OPERATION void set_cell(machine *m, enum cell which, value v) { *cell_at(m, which) = v; }

OPERATION void end_with(machine *m, enum outcome outcome, uint64_t target)
{
    m->outcome = outcome;
    m->target = target;
}

OPERATION void jump_by(machine *m, int32_t offset) { end_with(m, JUMP_BY, offset); }
OPERATION void jump_to(machine *m, value target) { end_with(m, JUMP_TO, target); }
OPERATION void environment_call(machine *m) { m->outcome = ECALL; }
OPERATION void breakpoint(machine *m) { trap(m, TRAP_BREAKPOINT, m->pc); }
OPERATION void synchronize_code(machine *m) { m->outcome = SYNCHRONIZE; }

OPERATION void branch(machine *m, value condition, int32_t offset)
{
    if (condition) jump_by(m, offset);
}

OPERATION value fflags(machine *m) { return hart_fflags(m->hart); }
OPERATION void set_fflags(machine *m, value v) { hart_set_fflags(m->hart, v); }
OPERATION value frm(machine *m) { return m->hart->context.frm; }
OPERATION void set_frm(machine *m, value v) { hart_set_frm(m->hart, v); }
OPERATION value other_csr(machine *m, enum csr which) { return hart_csr(m->hart, which); }
OPERATION void set_other_csr(machine *m, enum csr which, value v) { hart_set_csr(m->hart, which, v); }

OPERATION void vector_instruction(machine *m, struct insn i, unsigned bits)
{
    uint32_t word = (uint32_t)i.imm << 12 | i.rd << 7;
    m->hart->context.cpu.pc = m->pc;
    if (i.format == FORMAT_V_COMPUTE ? vector_compute(m->hart, word)
                                     : vector_access(m->hart, word, bits, i.format == FORMAT_V_STORE))
        m->hart->vector.vstart = 0;
    else
        m->outcome = ILLEGAL;
}

/* The bits of a register above a number of that width. */
OPERATION uint64_t box_of(unsigned bits) { return bits == 64 ? 0 : UINT64_MAX << bits; }

OPERATION fvalue f_low(machine *m, unsigned bits, unsigned r)
{
    return zext(m, bits, m->hart->context.cpu.f[r]);
}

OPERATION fvalue f(machine *m, unsigned bits, unsigned r)
{
    return m->hart->context.cpu.f[r] < box_of(bits) ? fp_canonical_nan(bits) : f_low(m, bits, r);
}

OPERATION void set_f(machine *m, unsigned bits, unsigned r, fvalue v)
{
    m->hart->context.cpu.f[r] = v | box_of(bits);
}
OPERATION fvalue f_load(machine *m, unsigned bits, value base, int32_t offset)
{
    return load(m, bits, base, offset);
}
OPERATION void f_store(machine *m, unsigned bits, value base, int32_t offset, fvalue v)
{
    store(m, bits, base, offset, v);
}
OPERATION fvalue f_from_bits(machine *m, unsigned bits, value v) { return zext(m, bits, v); }
OPERATION value f_to_bits(machine *m, unsigned bits, fvalue v) { return v; }

OPERATION fvalue f_with_sign(machine *m, unsigned bits, enum sign_rule rule, fvalue magnitude, fvalue sign)
{
    uint64_t flip = rule == SIGN_XOR ? sign : rule == SIGN_COPY ? magnitude ^ sign : ~(magnitude ^ sign);
    return magnitude ^ (flip & fp_sign_bit(bits));
}

OPERATION fvalue f_compute(machine *m, enum fp_op op, unsigned bits, enum rounding rm, fvalue a, fvalue b,
                           fvalue c)
{
    return fp_compute(op, bits, rm == ROUND_DYNAMIC ? frm(m) : rm, a, b, c, &m->hart->context.fflags);
}

OPERATION value f_to_integer(machine *m, enum fp_op op, unsigned bits, enum rounding rm, fvalue a, fvalue b)
{
    return f_compute(m, op, bits, rm, a, b, 0);
}

OPERATION fvalue f_from_integer(machine *m, enum fp_op op, unsigned bits, enum rounding rm, value v)
{
    return f_compute(m, op, bits, rm, v, 0, 0);
}

#pragma GCC diagnostic pop
