/* The stub's state, and the parts that share it. */
#pragma once

#include "abi/ranges.h"
#include "kernel/shared/block.h"

enum { MAX_RANGES = 4096 };

/* Marks a range that is not the program's to map, unmap or protect. */
enum { RANGE_OFF_LIMITS = PERM_ALL + 1 };

struct stub_state {
    uint32_t lock; /* entry.S takes it around each call, because all threads share the stub's stack */
    word heap_start, heap_end, brk;
    uint64_t blocked_signals, pending_signals;
    struct ranges memory;
    struct range storage[MAX_RANGES];
    _Alignas(PAGE_SIZE) char transfer[PAGE_SIZE]; /* the page lent to the console */
};

_Static_assert(offsetof(struct stub_state, lock) == 0, "entry.S and struct stub_state must agree");
_Static_assert(STUB_STATE_AT + sizeof(struct stub_state) <= STUB_STACK_TOP - STUB_STACK_SIZE,
               "the stub's state and stack share half of the startup block");

static struct stub_state *const state = (struct stub_state *)STUB_STATE_AT;
static const struct startup_block *const block = (const struct startup_block *)STARTUP_AT;

enum {
    EBADF = 9,
    ENOMEM = 12,
    EACCES = 13,
    EFAULT = 14,
    EEXIST = 17,
    ENODEV = 19,
    EINVAL = 22,
    ENOSYS = 38,
    ESRCH = 3
};

/* Called from entry.S. */
struct program_start {
    word pc, sp;
};
struct program_start stub_load(word stack_top);
long stub_serve(word a0, word a1, word a2, word a3, word a4, word a5, word a6, word number);

/* The portable calls, which return a negated errno when they fail. */
long linux_brk(word address);
long linux_mmap(word address, word len, word prot, word flags);
long linux_munmap(word address, word len);
long linux_mprotect(word address, word len, word prot);
long linux_read(word fd, word buffer, word len);
long linux_write(word fd, word buffer, word len);
long linux_writev(word fd, word vectors, word count);
long linux_fstat(word fd, word buffer);
long linux_newfstatat(word fd, word path, word buffer, word flags);

/* Whether the program may access [address, address + len) with `perms`. */
static inline bool program_can(word address, word len, unsigned perms)
{
    return span_fits(address, len, STACK_TOP) && ranges_covers(&state->memory, address, address + len, perms);
}

/* These return 0 or -EFAULT. */
long copy_from_program(void *to, word from, word len);
long copy_to_program(word to, const void *from, word len);
