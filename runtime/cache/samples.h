/* Where baseline code has spent its time in one ELF file, over all the runs that share a cache. */
#pragma once

#include "cache/cache.h"

enum { SAMPLE_WINDOW = 4096, SAMPLE_BATCH = 32 };

struct samples {
    uint64_t count;                 /* ever */
    unsigned taken;                 /* in this run */
    uint64_t latest[SAMPLE_WINDOW]; /* a ring of link addresses */
};

/* Opens the file of samples in the cache, or returns -1. */
int samples_open(const struct cache_key *key);

/* Returns true after each batch, which it has merged with those in the cache. */
bool samples_add(struct samples *samples, const struct cache_key *key, uint64_t address);
