/* Repeatable random numbers for tests. Freestanding. */
#pragma once

#include <stdint.h>

static inline uint64_t seeded_next(uint64_t *state)
{
    *state = *state * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    return *state ^ *state >> 32;
}

static inline uint32_t seeded_below(uint64_t *state, uint32_t limit)
{
    return (uint32_t)(seeded_next(state) >> 32) % limit;
}
