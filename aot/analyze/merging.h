/* Access merging. RV64GC has no fast unaligned access, so compilers load and store such values in pieces.
 * This finds the pieces in a block, by following each byte from where it was loaded or made. */
#pragma once

#include "aot/analyze/graph.h"

/* Accesses of neighbouring bytes that can be one. Indices are of the graph's steps. */
struct merge_group {
    uint32_t first, last;
    int32_t offset; /* of its lowest byte, from the first step's rs1 */
    uint8_t size;
    bool stores;
    /* If a page boundary runs through it, the wide access may not fault as the pieces would. */
    bool needs_check;

    /* What a store writes: a load group's bytes, or else the low bytes of rs2 at the step `source`. */
    int32_t source_group;
    uint32_t source;
    bool swapped;
};

enum { NO_GROUP = -1 };

/* What becomes of one step. */
struct merge_step {
    int32_t piece_of; /* the group that takes over its access */
    uint8_t position; /* of that access in the group, in bytes */

    /* Its result is some bytes of a load group, shifted. */
    int32_t result_from;
    bool swapped;       /* of the group in reverse order */
    int8_t shift_bytes; /* to the left */
    uint8_t kept_bytes; /* a bit for each that is not zero */
    bool extends_word;  /* and is then sign-extended from 32 bits */
};

struct merges {
    struct merge_group *groups;
    struct merge_step *steps; /* for each of the graph's */
};

/* A block with a group that needs a check has a safepoint, since the interpreter may take over there. */
struct merges merges_find(struct graph *g);
