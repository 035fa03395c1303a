/* The address space of a random program, and what is compared after a run. Shared with the guest in
 * reference/. Each region has unmapped pages on both sides. */
#pragma once

#include <stdint.h>

enum {
    CODE_START = 0x10000,
    CODE_SIZE = 0x40000,
    TABLES_START = 0x60000, /* read-only: constants, then jump tables and function pointers */
    TABLES_SIZE = 0x8000,
    CONSTANTS_SIZE = 0x200,
    DATA_START = 0x80000,
    DATA_SIZE = 0x2000,
    STACK_START = 0x90000,
    STACK_SIZE = 0x1000,
};

struct image {
    uint8_t code[CODE_SIZE], tables[TABLES_SIZE];
};

struct state {
    uint64_t pc, x[32], f[32];
    uint64_t fcsr;
    uint64_t signal; /* 0 if the case ran to its end */
    uint64_t trap_kind, trap_address;
    uint8_t data[DATA_SIZE], stack[STACK_SIZE];
};

/* Under qemu-riscv64, this word stands in for the ecall that ends a case. */
enum { EBREAK_WORD = 0x00100073 };
