/* Seeded choices. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct random {
    uint64_t state;
};

/* SplitMix64. */
static inline uint64_t random_bits(struct random *random)
{
    uint64_t bits = random->state += 0x9e3779b97f4a7c15;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
    return bits ^ bits >> 31;
}

static inline int below(struct random *random, int limit) { return random_bits(random) % limit; }
static inline int between(struct random *random, int low, int high)
{
    return low + below(random, high - low + 1);
}
static inline bool percent(struct random *random, int chance) { return below(random, 100) < chance; }

#define COUNT(array) ((int)(sizeof(array) / sizeof *(array)))
#define ONE_OF(random, type, ...)                                                                            \
    ((const type[]){ __VA_ARGS__ }[below(random, COUNT(((const type[]){ __VA_ARGS__ })))])
