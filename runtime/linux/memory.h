/* brk and the mmap family, for processes and plugins alike. Results are Linux's. */
#pragma once

#include "rvbox_system.h"

/* Marks on mappings. */
enum {
    MEMORY_STACK = RVBOX_USER,
    MEMORY_GUARD = RVBOX_USER << 1, /* keeps other mappings away, but is a hole to the guest */
    MEMORY_NOT_FORKED = RVBOX_USER << 2,
    MEMORY_WIPED_ON_FORK = RVBOX_USER << 3,
    MEMORY_SEGMENT_SHIFT = 16, /* from this bit up: which shmat() made the mapping, or 0 */
};

/* The caller makes sure that only one thread at a time uses this. */
struct memory {
    rvbox_sandbox *box;
    uint64_t brk_start, brk;
    uint64_t limit;      /* on mapped bytes; 0 for none */
    uint64_t data_limit; /* likewise on those that are private and writable, and not the stack */
    bool out_of_memory;  /* set when a mapping did not fit, and would in a larger sandbox */
};

/* Each takes the call's six arguments. `fd` is the host's descriptor, or -1. */
long memory_brk(struct memory *memory, const uint64_t *args);
long memory_mmap(struct memory *memory, const uint64_t *args, int fd);
long memory_munmap(struct memory *memory, const uint64_t *args);
long memory_mremap(struct memory *memory, const uint64_t *args);
long memory_mprotect(struct memory *memory, const uint64_t *args);
long memory_madvise(struct memory *memory, const uint64_t *args);

uint64_t memory_mapped_bytes(rvbox_sandbox *box);

/* Finds the first mapped part of [*start, end), and moves `*start` past it. */
bool memory_next_part(rvbox_sandbox *box, uint64_t *start, uint64_t end, rvbox_mapping *part);

/* Checks that a range starts on a page and is all mapped, and rounds `*length` up to pages. */
long memory_check_mapped(rvbox_sandbox *box, uint64_t address, uint64_t *length);
