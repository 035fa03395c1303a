/* Page permissions and address arithmetic. Guest addresses are 64 bits wide on every machine. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* The same values as Linux's PROT_ bits. */
enum { PERM_R = 1, PERM_W = 2, PERM_X = 4, PERM_ALL = PERM_R | PERM_W | PERM_X };

/* RISC-V has no write-only page, so asking for W grants R too. */
static inline uint32_t perm_effective(uint32_t perms) { return perms & PERM_W ? perms | PERM_R : perms; }

static inline bool is_power_of_two(uint64_t n) { return n && !(n & (n - 1)); }

/* `unit` is a power of two. Rounding up wraps to 0 in the last unit of the address space. */
static inline uint64_t align_down(uint64_t n, uint64_t unit) { return n & ~(unit - 1); }
static inline uint64_t align_up(uint64_t n, uint64_t unit) { return align_down(n + unit - 1, unit); }

/* Whether [start, start + len) ends at or before `limit`. No operands can make it wrap. */
static inline bool span_fits(uint64_t start, uint64_t len, uint64_t limit)
{
    return start <= limit && len <= limit - start;
}

/* Whether two half-open, non-empty ranges share an address. */
static inline bool spans_overlap(uint64_t a_start, uint64_t a_end, uint64_t b_start, uint64_t b_end)
{
    return a_start < b_end && b_start < a_end;
}
