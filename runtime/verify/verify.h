/* The verifier: proves that machine code stays in its sandbox, and trusts nothing that made it.
 * docs/verifier.md has the rules and the argument for each. It reads code for either host on any host. */
#pragma once

#include "core/native.h"

enum { VERIFY_MAX_FUNCTION_SIZE = 8 << 20 };

/* Code as it will lie in memory, in which it must never change. Offsets count from `bytes`, whose place there
 * is a multiple of 4096. */
struct verify_code {
    uint16_t machine; /* EM_X86_64 or EM_AARCH64 */
    uint64_t memory_size;
    const uint8_t *bytes;
    uint32_t size;                         /* the code may read all of these */
    uint32_t readable_before;              /* and this many before them */
    const struct unit_function *functions; /* ascending; each ends where the next one's prologue starts */
    uint32_t function_count, code_end;

    /* For baseline code, which has no constants and no functions. */
    uint8_t *region_targets; /* a bit for each byte, set where later regions may jump; NULL in a unit */
    int64_t links;           /* the first; see core/baseline.h */
    uint32_t link_count;     /* from LINK_OTHERS */
};

/* Working memory that one thread can use again and again. It starts zeroed; free() `memory` at the end. */
struct verify_scratch {
    void *memory;
    size_t room;
};

/* A function may run once it has passed, and so has each that it can reach by direct calls and jumps.
 * Errors: RVBOX_ERR_FORMAT, naming the place and the rule; RVBOX_ERR_NOMEM. */
rvbox_status verify_function(const struct verify_code *code, uint32_t index, struct verify_scratch *scratch);

/* Checks a region of baseline code, from `start` to `code_end`, and adds to `region_targets`. Errors are the
 * same.
 */
rvbox_status verify_region(const struct verify_code *code, uint32_t start, struct verify_scratch *scratch);

/* Checks a unit's header and tables, and describes its code. `bytes` is aligned as by malloc().
 * Errors: RVBOX_ERR_FORMAT. */
rvbox_status verify_tables(const void *bytes, size_t size, struct verify_code *out);

/* Checks the tables, and each function. */
rvbox_status verify_unit(const void *bytes, size_t size);
