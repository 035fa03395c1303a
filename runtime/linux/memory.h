/* brk and the mmap family, for processes and plugins alike. Results are Linux's. */
#pragma once

#include "rvbox_system.h"

/* Marks on mappings. */
enum { MEMORY_STACK = RVBOX_USER, MEMORY_GUARD = RVBOX_USER << 1 };

/* The caller makes sure that only one thread at a time uses this. */
struct memory {
    rvbox_sandbox *box;
    uint64_t brk_start, brk;
    uint64_t limit;     /* on mapped bytes; 0 for none */
    bool out_of_memory; /* set when a mapping did not fit */
};

/* Each takes the call's six arguments. `fd` is the host's descriptor, or -1. */
long memory_brk(struct memory *memory, const uint64_t *args);
long memory_mmap(struct memory *memory, const uint64_t *args, int fd);
long memory_munmap(struct memory *memory, const uint64_t *args);
long memory_mremap(struct memory *memory, const uint64_t *args);
long memory_mprotect(struct memory *memory, const uint64_t *args);
long memory_madvise(struct memory *memory, const uint64_t *args);

/* Checks that a range starts on a page and is all mapped, and rounds `*length` up to pages. */
long memory_check_mapped(rvbox_sandbox *box, uint64_t address, uint64_t *length);
