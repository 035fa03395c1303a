/* What compilers make of switches, computed gotos and function pointers. Built in many ways, always stripped.
 */
#include "bare.h"

#define OPAQUE __attribute__((noinline))

static volatile long zero;

OPAQUE static long twice(long value) { return 2 * value + zero; }

OPAQUE static long dense_switch(long selector, long value)
{
    switch (selector) {
    case 0: return value + 1;
    case 1: return value * 3;
    case 2: return twice(value) + 5;
    case 3: return value ^ 0x55;
    case 4: value -= 9; /* fall through */
    case 5: return value >> 1;
    case 7: return twice(value + 7);
    case 8: return ~value;
    case 9: return value % 1000;
    case 10: return twice(twice(value));
    default: return value - 1;
    }
}

OPAQUE static long threaded_code(const volatile uint8_t *program, long value)
{
    static const void *const labels[] = { &&add, &&multiply, &&call, &&stop };
    goto *labels[*program++];
add:
    value += 3;
    goto *labels[*program++];
multiply:
    value *= 5;
    goto *labels[*program++];
call:
    value = twice(value);
    goto *labels[*program++];
stop:
    return value;
}

OPAQUE static long label_differences(const volatile uint8_t *program, long value)
{
    static const int offsets[] = { &&add - &&add, &&multiply - &&add, &&negate - &&add, &&stop - &&add };
    goto *(&&add + offsets[*program++]);
add:
    value += 7;
    goto *(&&add + offsets[*program++]);
multiply:
    value *= 3;
    goto *(&&add + offsets[*program++]);
negate:
    value = -value;
    goto *(&&add + offsets[*program++]);
stop:
    return value;
}

/* No word of the file holds this function's address. */
OPAQUE __attribute__((used)) static long hidden(long value) { return twice(value) + 11; }

OPAQUE static long call_hidden(long value)
{
    uintptr_t address;
    __asm__("lla %0, hidden + 0x123457" : "=r"(address));
    return ((long (*)(long))(address + zero - 0x123457))(value);
}

/* Needs every saved register, and ends in a tail call. */
OPAQUE static long many_live(long seed, int depth)
{
    long a = twice(seed), b = twice(a + 1), c = twice(b + 2), d = twice(c + 3), e = twice(d + 4),
         f = twice(e + 5);
    long g = twice(f + 6), h = twice(g + 7), i = twice(h + 8), j = twice(i + 9);
    long below = depth ? many_live(seed + 1, depth - 1) : 0;
    return twice((below + (a ^ b) + (c ^ d) + (e ^ f) + (g ^ h) + (i ^ j)) & 0xfffff);
}

#ifdef STATIC_PIE
/* With no libc, a static PIE applies its own relocations. All of them are R_RISCV_RELATIVE. */
static void relocate(void)
{
    enum { DT_RELA = 7, DT_RELASZ = 8, R_RISCV_RELATIVE = 3 };
    const uint64_t *dynamic, *table = NULL;
    uintptr_t base;
    size_t words = 0;
    __asm__("lla %0, _DYNAMIC; lla %1, __ehdr_start" : "=r"(dynamic), "=r"(base));
    for (; dynamic[0]; dynamic += 2) {
        if (dynamic[0] == DT_RELA) table = (const uint64_t *)(base + dynamic[1]);
        if (dynamic[0] == DT_RELASZ) words = dynamic[1] / 8;
    }
    for (size_t i = 0; i < words; i += 3)
        if (table[i + 1] == R_RISCV_RELATIVE) *(volatile uint64_t *)(base + table[i]) = base + table[i + 2];
}
#endif

static void report(const char *name, long value)
{
    print(name);
    print_hex(value);
    print("\n");
}

int main(int argc, char **argv)
{
    (void)argv;
#ifdef STATIC_PIE
    relocate();
#endif
    static volatile uint8_t program[] = { 0, 1, 2, 2, 0, 1, 1, 0, 2, 3 };
    for (long selector = -1; selector < 12; selector++)
        report("switch ", dense_switch(selector, 1234 + argc));
    report("threaded ", threaded_code(program, argc));
    report("differences ", label_differences(program, argc));
    if (argc > 1) report("hidden ", call_hidden(argc));
    report("saved ", many_live(argc, 50));
    return 0;
}
