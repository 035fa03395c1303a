/* What a launcher and the stub agree on.
 *
 * The launcher maps the stub at STUB_ENTRY, a copy of the ELF file at IMAGE_AT and STARTUP_SIZE writable
 * bytes at STARTUP_AT, and starts the process at STUB_ENTRY. It fills in the first half of the startup block.
 * The stub, which has no data of its own, keeps its state and the stack that it loads on in the second. It
 * maps the program's stack itself, and under the startup block a slot for each thread, in which it serves
 * calls. */
#pragma once

#include "kernel/shared/layout.h"

#define STUB_REFLECT_ENTRY (STUB_ENTRY + 4)
#define STUB_STATE_AT (STARTUP_AT + STARTUP_SIZE / 2)
#define STUB_STACK_SIZE 0x6000
#define STUB_STACK_TOP (STARTUP_AT + STARTUP_SIZE)
#define STUB_SLOTS_AT (STARTUP_AT - 0x440000)
#define STUB_SLOT_SIZE 0x11000
#define PROGRAM_STACK_TOP (STUB_SLOTS_AT - STACK_GUARD_SIZE)

#ifndef __ASSEMBLER__
#include "kernel/shared/bundle.h"

/* A program's own exit status is below 0x100. */
enum { STATUS_SIGNAL = 0x100 /* plus its number */, STATUS_BAD_IMAGE = 0x200 };

struct startup_block {
    struct host_facts host;
    uint64_t image_len;
    uint64_t stack_top, stack_size; /* 0 for the defaults */
    word
        lists[]; /* addresses in the new process: the arguments, 0, the environment, 0. The strings follow. */
};

/* `count` and `string_bytes` are of the arguments and the environment together. */
static inline uint64_t startup_block_size(uint64_t count, uint64_t string_bytes, unsigned word_size)
{
    return sizeof(struct startup_block) + (count + 2) * word_size + string_bytes;
}

static inline bool startup_args_fit(uint64_t count, uint64_t string_bytes, unsigned word_size)
{
    return startup_block_size(count, string_bytes, word_size) <= STUB_STATE_AT - STARTUP_AT;
}
#endif
