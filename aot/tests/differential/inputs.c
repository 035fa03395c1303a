/* The values that a case starts from. */
#include "program.h"

#include "isa/insn.h"

#include <string.h>

uint64_t random_integer(struct random *random)
{
    uint64_t bits = random_bits(random);
    switch (below(random, 8)) {
    case 0: return between(random, -2, 2);
    case 1: return below(random, 130);
    case 2: return (UINT64_C(1) << ONE_OF(random, int, 7, 8, 15, 16, 24, 31, 32, 53, 63)) - (bits & 1);
    case 3: return -(UINT64_C(1) << ONE_OF(random, int, 31, 32, 63)) + (bits & 1);
    case 4: return (int32_t)bits;
    case 5: return (int64_t)bits >> below(random, 64);
    default: return bits;
    }
}

uint64_t random_float(struct random *random, int bits)
{
    int fraction_bits = bits == 32 ? 23 : 52, top = bits == 32 ? 0xff : 0x7ff, one = top / 2;
    uint64_t all = (UINT64_C(1) << fraction_bits) - 1, fraction = random_bits(random) & all;
    switch (below(random, 8)) {
    case 0:
    case 1: fraction = 0; break;
    case 2: fraction = ONE_OF(random, uint64_t, 1, all, all - 1, all / 2 + 1); break;
    case 3:
    case 4: fraction &= all << below(random, fraction_bits); break; /* exact results and ties */
    }
    int exponent;
    switch (below(random, 10)) {
    case 0: exponent = ONE_OF(random, int, 0, 0, 1); break;
    case 1: exponent = ONE_OF(random, int, top, top, top - 1); break;
    case 2:
        exponent =
            one + ONE_OF(random, int, 23, 24, 30, 31, 32, 52, 53, 62, 63, 64, -24, -53, -126, -127, 127);
        break;
    case 3: exponent = below(random, top); break;
    default: exponent = one + between(random, -3, 3);
    }
    uint64_t value = ((uint64_t)below(random, 2) * (top + 1) + exponent) << fraction_bits | fraction;
    return bits == 32 ? value | UINT64_MAX << 32 : value;
}

/* Addresses wrap, so a wild program's pointers carry high bits. */
static uint64_t pointer(const struct flavour *flavour, struct random *random, uint64_t address)
{
    uint64_t high = random_integer(random) * flavour->memory_size;
    return flavour->bias + address + (!flavour->ordinary && percent(random, 30) ? high : 0);
}

static uint64_t integer_or_pointer(const struct flavour *flavour, struct random *random)
{
    if (flavour->ordinary || percent(random, 70)) return random_integer(random);
    uint64_t edge = ONE_OF(random, uint64_t, DATA_START, DATA_START + 4096, DATA_START + DATA_SIZE,
                           TABLES_START, -flavour->bias);
    return pointer(flavour, random, edge + between(random, -16, 16));
}

/* Words of every type; or text, with long equal stretches and a zero now and then. */
static void fill_memory(struct random *random, int float_bits, uint8_t *bytes, size_t size)
{
    bool is_text = percent(random, 30);
    for (size_t at = 0; at < size; at += 8) {
        uint64_t word = 0x6161616161616161;
        if (is_text)
            word ^= percent(random, 10) ? ONE_OF(random, uint64_t, 0x61, 0x80) << 8 * below(random, 8) : 0;
        else if (percent(random, 50))
            word = random_integer(random);
        else if ((word = random_float(random, float_bits)) && float_bits == 32)
            word = word << 32 | (uint32_t)random_float(random, 32);
        memcpy(bytes + at, &word, 8);
    }
}

void program_input(const struct program *program, const struct test_case *test, int run, struct state *out)
{
    const struct flavour *flavour = &program->flavour;
    struct random random = { test->seed + run };
    random.state = random_bits(&random);
    *out = (struct state){ .pc = flavour->bias + test->start };
    for (int r = 1; r < 32; r++) out->x[r] = integer_or_pointer(flavour, &random);
    for (int r = 0; r < 32; r++)
        out->f[r] = percent(&random, 97) ? random_float(&random, test->float_bits)
                                         : random_float(&random, 96 - test->float_bits);
    out->x[X_SP] = pointer(flavour, &random, STACK_START + STACK_SIZE - 512);
    out->x[test->data_register] = pointer(flavour, &random, DATA_START + 2048 + 8 * below(&random, 511));
    if (percent(&random, 30)) out->fcsr = below(&random, 32);
    if (percent(&random, 30)) out->fcsr |= below(&random, 5) << 5;
    fill_memory(&random, test->float_bits, out->data, DATA_SIZE);
    fill_memory(&random, test->float_bits, out->stack, STACK_SIZE);
}
