/* The stack that a Linux program finds at its entry point:
 *
 *     sp -> argc, argv..., 0, envp..., 0, auxv..., AT_NULL, padding, random bytes, strings, 0 <- top
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { STARTUP_RANDOM_BYTES = 16 };

struct startup {
    bool is_64bit;
    const char *const *argv, *const *envp; /* each ends in NULL; NULL stands for an empty list */
    const char *execfn;                    /* AT_EXECFN; NULL leaves it out */
    uint64_t page_size, hwcap;
    uint64_t least_signal_stack;      /* AT_MINSIGSTKSZ; 0 leaves it out */
    uint64_t entry, phdr, phdr_count; /* of the program, not of its dynamic linker */
    uint64_t base;                    /* the dynamic linker's load bias, or 0 */
    uint32_t uid, euid, gid, egid;
    bool is_secure; /* AT_SECURE */
    uint8_t random[STARTUP_RANDOM_BYTES];
};

/* Guest addresses within the stack that was written. */
struct startup_stack {
    uint64_t sp; /* 16-byte aligned */
    uint64_t auxv, auxv_bytes;
    uint64_t arguments, environment, environment_end; /* the strings of the two lists */
};

/* How far below the top the stack pointer will be. */
uint64_t startup_size(const struct startup *startup);

/* Writes the stack at the end of `buffer`, whose `len` bytes stand for the guest's [top - len, top). `top` is
 * 16-byte aligned. Returns false, having written nothing, if it does not fit. It never reads `buffer`. */
bool startup_write(const struct startup *startup, void *buffer, size_t len, uint64_t top,
                   struct startup_stack *out);
