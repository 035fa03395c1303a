/* Calls tiny functions through a table, in an order that a branch predictor can learn. */
#include "inputs.h"

static uint64_t add(uint64_t value) { return value + 12345; }
static uint64_t multiply(uint64_t value) { return value * 5; }
static uint64_t mix(uint64_t value) { return value ^ value >> 7; }
static uint64_t invert(uint64_t value) { return ~value; }

enum { STEPS = 16 };

int main(void)
{
    static uint64_t (*const choices[])(uint64_t) = { add, multiply, mix, invert };
    static uint64_t (*volatile program[STEPS])(uint64_t);
    for (int i = 0; i < STEPS; i++) program[i] = choices[next_random() % 4];
    uint64_t value = 1;
    for (unsigned i = 0; i < 100000000; i++) value = program[i % STEPS](value);
    printf("%lx\n", value);
}
