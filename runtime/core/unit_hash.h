/* Ties a unit to the guest code that it was translated from. A guest that forges a match deceives only
 * itself. */
#pragma once

#include <stdint.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

/* Chains from 0 over the extents. */
static inline uint64_t unit_hash_code(uint64_t hash, const uint8_t *bytes, size_t length)
{
    return (hash << 1 | hash >> 63) ^ XXH3_64bits(bytes, length);
}
