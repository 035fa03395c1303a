/* Runs random words from the encodings that RVA23 adds to RV64GC, each from a random state, and prints a line
 * for each: the word, the signal that it raised, and hashes of the state after it. It knows nothing of
 * rvbox's tables.
 *
 *     random SEED COUNT [CASE]     with a CASE, prints that one's whole state */
#include <setjmp.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum { PAGE = 4096, MAX_VLENB = 128, A0 = 10, A1, A2, RET = 0x00008067 };

/* state.S knows this layout. */
struct state {
    uint64_t vtype, vl, vstart, vcsr, fcsr, x[3], f[3];
    uint8_t v[32 * MAX_VLENB];
};
void run_with_state(struct state *state, const void *code);

static uint8_t *const data = (uint8_t *)0x20000000; /* two pages between two that fault */
static uint64_t seed, vlenb, fault_address;
static sigjmp_buf after_signal;

static uint64_t random_bits(void)
{
    uint64_t z = seed += 0x9e3779b97f4a7c15;
    z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9;
    z = (z ^ z >> 27) * 0x94d049bb133111eb;
    return z ^ z >> 31;
}

static uint32_t below(uint32_t limit) { return random_bits() % limit; }

/* Rich in what is special as an integer or as a floating-point number of that width. */
static uint64_t random_element(unsigned bits)
{
    unsigned fraction_bits = bits == 64 ? 52 : bits == 32 ? 23 : bits == 16 ? 10 : 3;
    uint64_t sign = UINT64_C(1) << (bits - 1), top = (sign - 1) >> fraction_bits, any = random_bits();
    uint64_t fraction = (any << below(64) >> (64 - fraction_bits)) >> (below(4) ? 0 : below(fraction_bits));
    switch (below(10)) {
    case 0: return below(40) - UINT64_C(8);
    case 1: return sign + below(3) - 1;
    case 2:
        return (any & sign) | (below(2) ? top - below(4) : below(3)) << fraction_bits | fraction * below(2);
    case 3: return any;
    case 4:
        return (any & sign) |
               (top / 2 + (bits == 64 ? 130 : 20) - below(bits == 64 ? 300 : 50)) << fraction_bits | fraction;
    default: return (any & sign) | (top / 2 - 2 + below(below(2) ? 5 : 68)) << fraction_bits | fraction;
    }
}

static unsigned random_width(unsigned sew)
{
    return below(4) ? sew << (sew < 64 && below(2)) : 8u << below(4);
}

static uint32_t random_register(void) { return below(3) ? 8 * below(4) : below(32) & -(1 << below(3)); }

/* Reading a register with two widths of element is reserved. QEMU traps, and rvbox does not. So the sources
 * come from different eights, and not from that of the mask. */
static uint32_t random_source(bool is_masked, uint32_t other)
{
    uint32_t r;
    do r = random_register();
    while ((is_masked && r < 8) || r / 8 == other / 8);
    return r;
}

static uint32_t random_scalar_word(void)
{
    static const uint32_t tops[] = { 0xe40, 0xf40, 0x402, 0x422, 0x440, 0x441, 0xf01, 0xf21, 0x28c,
                                     0x2ac, 0x404, 0x405, 0x424, 0x425, 0xa0c, 0xa2c, 0xc28 };
    uint32_t top = tops[below(sizeof tops / sizeof *tops)], operands = A1 << 15 | A0 << 7;
    switch (below(16)) {
    case 0: return 0x81c04073 | operands | (random_bits() & 0x4c300000);          /* mop.r */
    case 1: return 0x82c04073 | operands | (random_bits() & 0x4c000000);          /* mop.rr */
    case 2: return (below(2) ? 0x1007 : 0x00c01027) | operands;                   /* flh, fsh */
    case 3: return below(2) ? 0x0040200f | A1 << 15 : 0x00016081 | below(8) << 8; /* cbo.zero, c.mop */
    case 4: return (8 + below(8)) << 20 | (1 + below(3)) << 12 | operands | 0x73; /* a CSR */
    default:
        return top << 20 | ((top & 0xf01) == 0xf01 ? below(32) : A1) << 15 | below(8) << 12 | A0 << 7 | 0x53;
    }
}

static uint32_t random_arithmetic(void)
{
    static const uint8_t have_codes[] = { 0x10, 0x12, 0x12, 0x12, 0x13, 0x14 };
    bool is_masked = !below(3);
    uint32_t form = below(40) ? below(7) : 7, funct6 = below(64), vd = random_register();
    uint32_t vs2 = random_source(is_masked, 32), vs1 = random_source(is_masked, vs2);
    while (funct6 >= 0x3c && (vd / 8 == vs1 / 8 || vd / 8 == vs2 / 8))
        vd = random_register(); /* it is read, too */
    if (!below(4)) form = 1 + below(2), funct6 = have_codes[below(6)], vs1 = below(24);
    if (form >= 3) vs1 = form == 3 ? below(32) : below(8) ? A2 : 0;
    if (form == 7 || (funct6 == 0x10 && (form == 1 || form == 2))) vd = A0;
    if (form == 7) vs2 = funct6 >> 4 == 2 ? A1 : below(32), funct6 &= below(8) ? 0x30 : 0x3f;
    return funct6 << 26 | !is_masked << 25 | vs2 << 20 | vs1 << 15 | form << 12 | vd << 7 | 0x57;
}

static uint32_t random_access(void)
{
    static const uint8_t widths[] = { 0, 5, 6, 7 }, kinds[] = { 0, 0, 0, 8, 11, 16, 16, 1 };
    bool is_masked = !below(3), stores = below(2);
    uint32_t mode = below(2) ? 0 : below(4), index = random_source(is_masked, 32);
    uint32_t rs2 = mode == 0 ? kinds[below(8)] : mode == 2 ? A2 : index;
    uint32_t vd = stores ? random_source(is_masked, index) & (mode % 2 ? 24 : 31) : random_register();
    return (below(2) ? 0 : below(8)) << 29 | !below(50) << 28 | mode << 26 | !is_masked << 25 | rs2 << 20 |
           A1 << 15 | widths[below(4)] << 12 | vd << 7 | (stores ? 0x27 : 0x07);
}

static void fill(uint8_t *bytes, unsigned size, unsigned bits, uint64_t mask)
{
    for (unsigned k = 0; k < size; k += bits / 8)
        memcpy(bytes + k, &(uint64_t){ random_element(bits) & mask }, bits / 8);
}

static uint32_t make_case(struct state *s)
{
    unsigned kind = below(8), sew_code = below(2) ? 2 : below(4), sew = 8 << sew_code;
    uint32_t word = kind == 0 ? random_scalar_word() : kind < 3 ? random_access() : random_arithmetic();
    s->vtype = below(4) << 6 | sew_code << 3 | (below(3) ? below(3) : below(8));
    if ((word & 0xfc00707f) == 0x9c003057) s->vtype &= ~7; /* only rvbox moves registers while vill is set */
    s->vl = below(2) ? 1024 : below(vlenb);
    s->vstart = kind && !below(8) ? below(6) : 0;
    s->vcsr = below(8);
    s->fcsr = (below(30) ? below(5) : 5) << 5;
    for (int k = 0; k < 3; k++) {
        unsigned bits = below(4) && kind ? sew : 16u << below(3);
        s->x[k] = random_element(random_width(sew));
        s->f[k] = random_element(bits) | (bits < 64 && below(16) ? UINT64_MAX << bits : 0);
    }
    for (unsigned k = 0; k < 32; k += 4) fill(s->v + k * vlenb, 4 * vlenb, random_width(sew), UINT64_MAX);
    if ((word & 0x7f) == 0x57) s->x[1] = below(2) ? below(256) : s->x[1];
    if ((word & 0x7f) == 0x57 || (word & 0x7f) == 0x53 || (word & 0x7f) == 0x73) return word;

    if ((word & 0x0c800000) == 0x00800000)
        s->vstart %= 2; /* QEMU aborts if it is past a whole register or mask */
    s->x[1] = (uintptr_t)data + (below(3) ? PAGE - below(300) : 2 * PAGE - below(100));
    s->x[2] = below(40) - UINT64_C(20);
    if (kind && word >> 26 & 1) /* indices that stay near */
        for (unsigned k = 0; k < 32; k += 4)
            fill(s->v + k * vlenb, 4 * vlenb, word >> 12 & 7 ? 8 << (word >> 12 & 3) : 8, 0x7f);
    return word;
}

static uint32_t hash(const void *bytes, size_t size)
{
    uint64_t h = 0;
    for (size_t k = 0; k < size / 8; k++)
        h = (h ^ h >> 29 ^ ((const uint64_t *)bytes)[k]) * 0x9e3779b97f4a7c15;
    return h >> 32;
}

static void print_state(const struct state *s)
{
    for (const uint64_t *at = &s->vtype; at < (const uint64_t *)s->v; at++) printf("%lx ", *at);
    for (unsigned k = 0; k < 32 * vlenb; k += 8)
        printf(k % vlenb ? " %2$016lx" : "\nv%1$-2lu %2$016lx", k / vlenb, *(const uint64_t *)(s->v + k));
    puts("");
}

static void on_signal(int number, siginfo_t *info, __attribute__((unused)) void *context)
{
    fault_address = number == SIGSEGV ? (uintptr_t)info->si_addr / PAGE : 0;
    siglongjmp(after_signal, number);
}

static void run_case(uint32_t *code, long number, bool is_shown)
{
    static struct state state;
    code[0] = make_case(&state);
    code[1] = RET;
    __builtin___clear_cache((char *)code, (char *)(code + 2));
    for (unsigned k = 0; k < 2 * PAGE / 8; k++) ((uint64_t *)data)[k] = seed * (k + 1);
    if (is_shown) print_state(&state);
    printf("%ld %08x vtype %02lx vstart %lu: ", number, code[0], state.vtype, state.vstart);
    int raised = sigsetjmp(after_signal, false);
    if (raised) return (void)printf("signal %d at page %lx\n", raised, fault_address);
    run_with_state(&state, code);
    printf("scalars %08x vectors %08x memory %08x\n", hash(&state, sizeof state - sizeof state.v),
           hash(state.v, 32 * vlenb), hash(data, 2 * PAGE));
    if (is_shown) print_state(&state);
}

int main(int argc, char **argv)
{
    if (argc < 3) return 2;
    __asm__("csrr %0, 0xc22" : "=r"(vlenb));
    uint32_t *code = mmap(NULL, PAGE, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (code == MAP_FAILED ||
        mmap(data - PAGE, 4 * PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) ==
            MAP_FAILED ||
        mprotect(data, 2 * PAGE, PROT_READ | PROT_WRITE))
        return 2;
    struct sigaction action = { .sa_sigaction = on_signal, .sa_flags = SA_SIGINFO | SA_NODEFER };
    sigaction(SIGILL, &action, NULL);
    sigaction(SIGSEGV, &action, NULL);
    for (long k = 0; k < strtol(argv[2], NULL, 0); k++) {
        seed = strtol(argv[1], NULL, 0) << 32 | k;
        seed = random_bits();
        if (argc < 4 || k == strtol(argv[3], NULL, 0)) run_case(code, k, argc > 3);
    }
}
