#include "isa/softfloat.h"

/* Everything is inlined into one copy for each width, in which the format's numbers are constants. */
#define INLINE static inline __attribute__((always_inline))

typedef unsigned __int128 uint128;

struct env {
    unsigned bits;
    enum rounding rm;
    uint32_t *flags;
};

enum category { ZERO, FINITE, INFINITE, QUIET_NAN, SIGNALLING_NAN };

/* A FINITE number is significand * 2^(exponent - 63), with the significand's top bit set. */
struct number {
    enum category category;
    bool negative;
    int exponent;
    uint64_t significand;
};

INLINE unsigned precision(unsigned bits) { return bits == 16 ? 11 : bits == 32 ? 24 : 53; }
INLINE int max_exponent(unsigned bits) { return bits == 16 ? 15 : bits == 32 ? 127 : 1023; }
INLINE uint64_t infinity(unsigned bits) { return (2ULL * max_exponent(bits) + 1) << (precision(bits) - 1); }
INLINE uint64_t with_sign(struct env e, bool negative, uint64_t magnitude)
{
    return (uint64_t)negative << (e.bits - 1) | magnitude;
}
INLINE bool is_nan(struct number n) { return n.category >= QUIET_NAN; }

INLINE struct number unpack(unsigned bits, uint64_t value)
{
    unsigned fraction_bits = precision(bits) - 1;
    uint64_t magnitude = value & (fp_sign_bit(bits) - 1), fraction = magnitude << (64 - fraction_bits) >> 1;
    int biased = magnitude >> fraction_bits;
    struct number n = { FINITE, value != magnitude, biased - max_exponent(bits), fraction | 1ULL << 63 };
    if (__builtin_expect(biased && magnitude < infinity(bits), true)) return n;
    if (biased) {
        n.category = !fraction ? INFINITE : fraction >> 62 ? QUIET_NAN : SIGNALLING_NAN;
    } else if (fraction) {
        n.exponent += 1 - __builtin_clzll(fraction);
        n.significand = fraction << __builtin_clzll(fraction);
    } else {
        n.category = ZERO;
    }
    return n;
}

INLINE uint64_t nan_result(struct env e, bool invalid)
{
    if (invalid) *e.flags |= FLAG_NV;
    return fp_canonical_nan(e.bits);
}

INLINE bool signals(struct number a, struct number b)
{
    return a.category == SIGNALLING_NAN || b.category == SIGNALLING_NAN;
}

/* Rounds a magnitude divided by 2^shift to an integer. */
INLINE uint64_t round_shifted(enum rounding rm, bool negative, uint64_t magnitude, unsigned shift,
                              bool *inexact)
{
    const uint64_t half = 1ULL << 63;
    uint64_t whole = shift < 64 ? magnitude >> shift : 0;
    uint64_t rest = shift == 0 ? 0 : shift <= 64 ? magnitude << (64 - shift) : magnitude != 0;
    *inexact = rest != 0;
    if (__builtin_expect(rm == ROUND_NEAREST, true)) return whole + (rest > half - (whole & 1));
    if (rm == ROUND_AWAY) return whole + (rest >= half);
    return whole + (rest && rm == (negative ? ROUND_DOWN : ROUND_UP));
}

/* The lowest bit of `significand` stands for everything nonzero below it. */
INLINE uint64_t round_and_pack(struct env e, bool negative, int exponent, uint64_t significand)
{
    unsigned p = precision(e.bits), shift = 64 - p;
    int min_exponent = 1 - max_exponent(e.bits);
    bool inexact, tiny = false;
    if (__builtin_expect(exponent < min_exponent, false)) {
        /* Tininess is detected after rounding, as if the exponent had no bound. */
        tiny =
            exponent + (int)(round_shifted(e.rm, negative, significand, shift, &inexact) >> p) < min_exponent;
        shift += min_exponent - exponent;
        exponent = min_exponent;
    }
    /* The leading bit, and any carry from rounding, add into the exponent field. */
    uint64_t magnitude = ((uint64_t)(exponent - min_exponent) << (p - 1)) +
                         round_shifted(e.rm, negative, significand, shift, &inexact);
    if (__builtin_expect(exponent > max_exponent(e.bits) || magnitude >= infinity(e.bits), false)) {
        *e.flags |= FLAG_OF | FLAG_NX;
        bool inward = e.rm == ROUND_ZERO || e.rm == (negative ? ROUND_UP : ROUND_DOWN);
        return with_sign(e, negative, infinity(e.bits) - inward);
    }
    *e.flags |= inexact ? FLAG_NX | (tiny ? FLAG_UF : 0) : 0;
    return with_sign(e, negative, magnitude);
}

/* An exact, nonzero intermediate: significand * 2^(exponent - 126). Normal ones have bit 126 on top. */
struct wide {
    bool negative;
    int exponent;
    uint128 significand;
};

INLINE struct wide widen(struct number n)
{
    return (struct wide){ n.negative, n.exponent, (uint128)n.significand << 63 };
}

INLINE uint64_t round_wide(struct env e, struct wide w)
{
    uint64_t high = w.significand >> 64;
    int zeros = high ? __builtin_clzll(high) : 64 + __builtin_clzll((uint64_t)w.significand);
    uint128 top = w.significand << zeros;
    return round_and_pack(e, w.negative, w.exponent + 1 - zeros,
                          (uint64_t)(top >> 64) | ((uint64_t)top != 0));
}

INLINE struct wide product(struct number a, struct number b)
{
    uint128 p = (uint128)a.significand * b.significand;
    unsigned carry = p >> 127;
    return (struct wide){ a.negative != b.negative, a.exponent + b.exponent + (int)carry, p >> carry };
}

INLINE uint64_t cancelled(struct env e) { return with_sign(e, e.rm == ROUND_DOWN, 0); }

INLINE uint64_t sum(struct env e, struct wide a, struct wide b)
{
    bool swap = a.exponent != b.exponent ? a.exponent < b.exponent : a.significand < b.significand;
    struct wide large = swap ? b : a, small = swap ? a : b;
    unsigned distance = large.exponent - small.exponent < 127 ? large.exponent - small.exponent : 127;
    uint128 aligned = small.significand >> distance;
    aligned |= aligned << distance != small.significand;
    large.significand += a.negative == b.negative ? aligned : -aligned;
    return large.significand ? round_wide(e, large) : cancelled(e);
}

INLINE uint64_t repack(struct env e, struct number n)
{
    if (n.category == FINITE) return round_and_pack(e, n.negative, n.exponent, n.significand);
    if (is_nan(n)) return nan_result(e, signals(n, n));
    return with_sign(e, n.negative, n.category == INFINITE ? infinity(e.bits) : 0);
}

/* A sum in which an operand is not FINITE, so that the result is a NaN, a zero or one of them. */
static uint64_t special_sum(struct env e, struct number a, struct number b)
{
    if (is_nan(a) || is_nan(b)) return nan_result(e, signals(a, b));
    if (a.category == b.category && a.negative != b.negative)
        return a.category == ZERO ? cancelled(e) : nan_result(e, true);
    return repack(e, a.category > b.category ? a : b);
}

/* Likewise a product. An invalid one is a signalling NaN, which raises the flag where it is used. */
static struct number special_product(struct number a, struct number b)
{
    enum category low = a.category < b.category ? a.category : b.category;
    enum category high = a.category < b.category ? b.category : a.category;
    enum category category = low != ZERO || high >= QUIET_NAN ? high
                             : high == INFINITE               ? SIGNALLING_NAN
                                                              : ZERO;
    return (struct number){ .category = category, .negative = a.negative != b.negative };
}

INLINE bool both_finite(struct number a, struct number b)
{
    return a.category == FINITE && b.category == FINITE;
}

INLINE uint64_t add(struct env e, struct number a, struct number b)
{
    return both_finite(a, b) ? sum(e, widen(a), widen(b)) : special_sum(e, a, b);
}

INLINE uint64_t multiply(struct env e, struct number a, struct number b)
{
    return both_finite(a, b) ? round_wide(e, product(a, b)) : repack(e, special_product(a, b));
}

INLINE uint64_t multiply_add(struct env e, struct number a, struct number b, struct number c)
{
    if (!both_finite(a, b)) return special_sum(e, special_product(a, b), c);
    if (c.category == FINITE) return sum(e, product(a, b), widen(c));
    return c.category == ZERO ? round_wide(e, product(a, b)) : repack(e, c);
}

INLINE uint64_t divide(struct env e, struct number a, struct number b)
{
    if (!both_finite(a, b)) {
        if (a.category == FINITE && b.category == ZERO) *e.flags |= FLAG_DZ;
        if (!is_nan(b)) b.category = INFINITE - b.category; /* its reciprocal */
        return repack(e, special_product(a, b));
    }
    uint128 dividend = (uint128)a.significand << 63;
    uint64_t quotient = dividend / b.significand;
    bool rest = (uint128)quotient * b.significand != dividend;
    return round_wide(e, (struct wide){ a.negative != b.negative, a.exponent - b.exponent,
                                        (uint128)quotient << 63 | rest });
}

INLINE uint64_t square_root(struct env e, struct number a)
{
    if (a.negative && (a.category == FINITE || a.category == INFINITE)) return nan_result(e, true);
    if (a.category != FINITE) return repack(e, a);
    /* Newton's method from above, on a square in [2^122, 2^124): first its upper half, then all of it. */
    uint128 square = (uint128)a.significand << (59 + (a.exponent & 1));
    uint64_t upper = square >> 64, root = 1ULL << 30;
    for (int step = 0; step < 5; step++) root = (root + upper / root) / 2;
    root <<= 32;
    root = (root + square / root) / 2;
    while ((uint128)root * root > square) root--;
    return round_and_pack(e, false, a.exponent >> 1, root << 2 | ((uint128)root * root != square));
}

/* Orders numbers as integers, with -0 just below +0. */
INLINE int64_t rank(struct env e, uint64_t value)
{
    return value & fp_sign_bit(e.bits) ? ~(int64_t)(value ^ fp_sign_bit(e.bits)) : (int64_t)value;
}

INLINE uint64_t classify(struct env e, struct number n)
{
    if (is_nan(n)) return n.category == QUIET_NAN ? 0x200 : 0x100;
    unsigned from_zero = n.category == ZERO       ? 0
                         : n.category == INFINITE ? 3
                                                  : 1 + (n.exponent > -max_exponent(e.bits));
    return n.negative ? 8 >> from_zero : 16 << from_zero;
}

INLINE uint64_t to_integer(struct env e, enum fp_op op, struct number n)
{
    if (n.category == ZERO) return 0;
    bool negative = n.negative && !is_nan(n), is_signed = fp_integer_is_signed(op), inexact = false;
    uint64_t max = UINT64_MAX >> (64 - fp_integer_bits(op) + is_signed);
    uint64_t limit = !negative ? max : is_signed ? max + 1 : 0;
    bool fits = n.category == FINITE && n.exponent < 64;
    uint64_t magnitude = fits ? round_shifted(e.rm, negative, n.significand, 63 - n.exponent, &inexact) : 0;
    if (!fits || magnitude > limit) {
        *e.flags |= FLAG_NV;
        magnitude = limit;
    } else if (inexact) {
        *e.flags |= FLAG_NX;
    }
    uint64_t result = negative ? -magnitude : magnitude;
    return fp_integer_bits(op) == 32 ? (uint64_t)(int32_t)result : result;
}

INLINE uint64_t from_integer(struct env e, enum fp_op op, uint64_t value)
{
    if (op == FP_FROM_W) value = (int32_t)value;
    if (op == FP_FROM_WU) value = (uint32_t)value;
    if (!value) return 0;
    bool negative = fp_integer_is_signed(op) && (int64_t)value < 0;
    return round_wide(e, (struct wide){ negative, 126, negative ? -value : value });
}

INLINE uint64_t compute(struct env e, enum fp_op op, uint64_t x, uint64_t y, uint64_t z)
{
    if (op >= FP_FROM_W) return from_integer(e, op, x);
    if (op == FP_RESIZE) return repack(e, unpack(96 - e.bits, x));
    struct number a = unpack(e.bits, x), b = unpack(e.bits, y);
    switch (op) {
    case FP_SUB: b.negative ^= 1; __attribute__((fallthrough));
    case FP_ADD: return add(e, a, b);
    case FP_MUL: return multiply(e, a, b);
    case FP_DIV: return divide(e, a, b);
    case FP_SQRT: return square_root(e, a);
    case FP_MADD ... FP_NMADD: {
        struct number c = unpack(e.bits, z);
        a.negative ^= op == FP_NMSUB || op == FP_NMADD;
        c.negative ^= op == FP_MSUB || op == FP_NMADD;
        return multiply_add(e, a, b, c);
    }
    case FP_MIN:
    case FP_MAX:
        if (signals(a, b)) *e.flags |= FLAG_NV;
        if (is_nan(a) || is_nan(b)) return !is_nan(a) ? x : !is_nan(b) ? y : fp_canonical_nan(e.bits);
        return (rank(e, x) < rank(e, y)) == (op == FP_MIN) ? x : y;
    case FP_EQ ... FP_LE:
        if (is_nan(a) || is_nan(b)) {
            if (op != FP_EQ || signals(a, b)) *e.flags |= FLAG_NV;
            return 0;
        }
        if (x == y || (a.category == ZERO && b.category == ZERO)) return op != FP_LT;
        return op != FP_EQ && rank(e, x) < rank(e, y);
    case FP_CLASS: return classify(e, a);
    default: return to_integer(e, op, a);
    }
}

/* ---- Zfa, half precision, and the estimates of V ---- */

static uint64_t round_to_whole(struct env e, struct number n, bool raises_inexact)
{
    if (n.category != FINITE || n.exponent >= 63) return repack(e, n);
    bool inexact;
    uint64_t whole = round_shifted(e.rm, n.negative, n.significand, 63 - n.exponent, &inexact);
    if (inexact && raises_inexact) *e.flags |= FLAG_NX;
    return whole ? round_wide(e, (struct wide){ n.negative, 126, whole }) : with_sign(e, n.negative, 0);
}

static uint64_t to_word_modular(struct env e, struct number n)
{
    e.rm = ROUND_ZERO;
    to_integer(e, FP_TO_W, n); /* for the flags */
    if (n.category != FINITE || n.exponent < 0 || n.exponent > 126) return 0;
    uint32_t low = (uint128)n.significand << 63 >> (126 - n.exponent);
    return (int32_t)(n.negative ? -low : low);
}

static uint64_t round_to_odd(struct env e, struct number n)
{
    uint32_t flags = 0;
    uint64_t result = repack((struct env){ e.bits, ROUND_ZERO, &flags }, n);
    *e.flags |= flags;
    return result | (flags & FLAG_NX ? 1 : 0);
}

/* Each entry of the manual's tables is the nearest eight bits to the result for the middle of its interval.
 */
static uint64_t estimate(struct env e, struct number n, bool takes_root)
{
    if (takes_root && n.negative && (n.category == FINITE || n.category == INFINITE))
        return nan_result(e, true);
    if (n.category != FINITE) return divide(e, (struct number){ FINITE, false, 0, 1ULL << 63 }, n);
    uint64_t middle = n.significand >> (56 - !takes_root) | 1, digits = 0; /* in 128ths, or 256ths */
    if (takes_root) middle <<= n.exponent & 1;
    for (uint64_t bit = 128; bit; bit /= 2) {
        uint64_t lower_bound = 2 * (digits + bit) - 1;
        if (takes_root ? lower_bound * lower_bound * middle <= 1 << 25 : lower_bound * middle <= 1 << 17)
            digits += bit;
    }
    return round_and_pack(e, n.negative, (-1 - n.exponent) >> takes_root, digits << 56);
}

static uint64_t compute_rare(struct env e, enum fp_op op, uint64_t x, uint64_t y)
{
    struct number a = unpack(e.bits, x), b = unpack(e.bits, y);
    switch (op) {
    case FP_FROM_HALF: return repack(e, unpack(16, x));
    case FP_TO_HALF: return repack((struct env){ 16, e.rm, e.flags }, a);
    case FP_RESIZE_ODD: return round_to_odd(e, unpack(64, x));
    case FP_ROUND:
    case FP_ROUND_NX: return round_to_whole(e, a, op == FP_ROUND_NX);
    case FP_MINM:
    case FP_MAXM:
        if (is_nan(a) || is_nan(b)) return nan_result(e, signals(a, b));
        return fp_compute(op == FP_MINM ? FP_MIN : FP_MAX, e.bits, e.rm, x, y, 0, e.flags);
    case FP_LTQ:
    case FP_LEQ:
        return fp_compute(is_nan(a) || is_nan(b) ? FP_EQ
                          : op == FP_LTQ         ? FP_LT
                                                 : FP_LE,
                          e.bits, e.rm, x, y, 0, e.flags);
    case FP_RECIPROCAL7:
    case FP_RSQRT7: return estimate(e, a, op == FP_RSQRT7);
    case FP_TO_W_MODULAR: return to_word_modular(e, a);
    default: return to_integer(e, op, a);
    }
}

uint64_t fp_constant(unsigned bits, unsigned index)
{
    /* From the third on, each has an exponent and two bits of fraction: 4 * exponent + fraction. */
    static const int8_t steps[] = { -64, -60, -32, -28, -16, -12, -8, -7, -6, -5, -4, -3, -2, -1,
                                    0,   1,   2,   3,   4,   5,   6,  8,  12, 16, 28, 32, 60, 64 };
    uint64_t step = 1ULL << (precision(bits) - 3), one = 4 * max_exponent(bits) * step;
    if (index < 2) return index ? 4 * step : fp_sign_bit(bits) | one;
    return index < 30 ? one + steps[index - 2] * step : index == 30 ? infinity(bits) : fp_canonical_nan(bits);
}

uint64_t fp_compute(enum fp_op op, unsigned bits, enum rounding rm, uint64_t a, uint64_t b, uint64_t c,
                    uint32_t *flags)
{
    if (op > FP_FROM_LU) return compute_rare((struct env){ bits, rm, flags }, op, a, b);
    return bits == 32 ? compute((struct env){ 32, rm, flags }, op, a, b, c)
                      : compute((struct env){ 64, rm, flags }, op, a, b, c);
}
