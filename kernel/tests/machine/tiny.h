/* The smallest program that the stub will load. */
#pragma once

#include "abi/tests/make_elf.h"
#include "kernel/tests/machine/harness.h"

enum { TINY_AT = 0x10000, TINY_STATUS = 42 };

/* Writes a program that exits through a portable call, with one more segment if `extra` has a type. */
static inline struct launch tiny_program(struct test_header extra)
{
    static uint8_t *file;
    static const uint32_t code[] = { 0x02a00513 /* li a0, 42 */, 0x05d00893 /* li a7, 93 */,
                                     0x00000073 /* ecall */ };
    const struct test_header headers[] = {
        { TEST_PT_LOAD, RX, TINY_AT, sizeof code, TEST_ELF_CODE_OFFSET, sizeof code, 0 }, extra
    };
    if (!file) file = new_pages(TEST_ELF_SIZE / PAGE_SIZE);
    make_elf(file, XLEN == 64, false, TINY_AT, headers, 2);
    memcpy(file + TEST_ELF_CODE_OFFSET, code, sizeof code);
    return (struct launch){ .stub = bundle_part(BUNDLE, PART_STUB), .elf = { file, TEST_ELF_SIZE } };
}

static inline struct child launch_child(struct launch request)
{
    struct child child = child_prepare(200, 1);
    request.budget = child.budget;
    request.exit_endpoint = child.exits;
    MUST(launch(&request));
    return child;
}
