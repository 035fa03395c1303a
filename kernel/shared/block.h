/* What a launcher and the stub agree on.
 *
 * The launcher maps the stub at STUB_ENTRY, a copy of the ELF file at IMAGE_AT, STARTUP_SIZE writable bytes
 * at STARTUP_AT and a stack, and starts the process at STUB_ENTRY with sp at the stack's top. It fills in the
 * first half of the startup block. The stub, which has no data of its own, keeps its state and its stack in
 * the second. */
#pragma once

#include "kernel/shared/layout.h"

#define STUB_REFLECT_ENTRY (STUB_ENTRY + 4)
#define STUB_STATE_AT (STARTUP_AT + STARTUP_SIZE / 2)
#define STUB_STACK_SIZE 0x6000
#define STUB_STACK_TOP (STARTUP_AT + STARTUP_SIZE)

#ifndef __ASSEMBLER__
#include "kernel/shared/bundle.h"

/* A program's own exit status is below 0x100. */
enum { STATUS_SIGNAL = 0x100 /* plus its number */, STATUS_BAD_IMAGE = 0x200 };

struct startup_block {
    struct host_facts host;
    uint64_t image_len, stack_size;
    word argv[]; /* addresses in the new process, then 0, then the strings */
};

static inline bool startup_args_fit(uint64_t count, uint64_t string_bytes, unsigned word_size)
{
    return sizeof(struct startup_block) + (count + 1) * word_size + string_bytes <=
           STUB_STATE_AT - STARTUP_AT;
}
#endif
