/* The range allocator behind brk and mmap: a sorted set of disjoint, half-open address ranges, each with an
 * attribute word. Neighbours with equal attributes are always merged. Callers pass whole pages with
 * start <= end, and do their own locking. */
#pragma once

#include "abi/page.h"

#include <stddef.h>

/* The most entries that one change adds. */
enum { RANGES_MAX_GROWTH = 2 };

struct range {
    uint64_t start, end;
    uint32_t attrs; /* PERM_ bits; the bits above PERM_ALL are the caller's */
};

/* The caller owns `items`, and may move it and raise `capacity` between calls. */
struct ranges {
    struct range *items;
    size_t count, capacity;
};

/* These replace whatever [start, end) held. They return false, and change nothing, if `items` is too small.
 */
bool ranges_set(struct ranges *set, uint64_t start, uint64_t end, uint32_t attrs);
bool ranges_clear(struct ranges *set, uint64_t start, uint64_t end);

/* These return NULL if there is no such range. A change to the set invalidates the result. */
const struct range *ranges_find(const struct ranges *set, uint64_t addr); /* the one that holds `addr` */
const struct range *ranges_next(const struct ranges *set, uint64_t addr); /* that, or else the first after */

bool ranges_is_free(const struct ranges *set, uint64_t start, uint64_t end);

/* Whether every address in [start, end) is in a range that has all the bits of `required`. */
bool ranges_covers(const struct ranges *set, uint64_t start, uint64_t end, uint32_t required);

/* These find `len` free bytes within [low, high): the highest such, or the lowest. Pass a hint as `low`. */
bool ranges_gap_down(const struct ranges *set, uint64_t low, uint64_t high, uint64_t len, uint64_t *start);
bool ranges_gap_up(const struct ranges *set, uint64_t low, uint64_t high, uint64_t len, uint64_t *start);
