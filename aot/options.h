/* What a translation is asked for. Every stage reads it. */
#pragma once

#include "support/file.h"

enum emit { EMIT_UNIT, EMIT_LLVM, EMIT_ASM };

struct translate_options {
    const char *target;       /* "x86_64" or "aarch64" */
    const char *cpu;          /* LLVM's name for it */
    const char *cpu_features; /* LLVM's list, "+a,-b", on top of the CPU's */
    uint64_t memory_size;
    uint32_t features; /* RVBOX_UNIT_ bits that the code must have */
    unsigned jobs;
    enum emit emit;

    /* If given, only a few functions are translated: those where these samples of the pc are densest, but for
     * those that start at one of `done`. Both are lists of link addresses, and `done` is sorted. */
    uint64_t *samples, *done;
    uint64_t worth, budget; /* in instructions: what all the samples repay, and what there is time for */

    /* If given, partitions are kept in this folder by content, and reused. */
    const char *partition_cache;

    /* If given, told how many guest instructions are done, by one thread at a time. */
    void (*progress)(uint64_t done, uint64_t total);

    /* If given, told of each function that is left to the interpreter because its translation failed. */
    void (*left_out)(const void *user, uint64_t entry, const char *reason);
    const void *user;
};
