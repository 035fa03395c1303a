/* The ways in which a guest can fault, named alike in a sandbox and on the kernel. */
#pragma once

#include <stdint.h>

/* Signals have their numbers on RISC-V Linux, which x86-64 and AArch64 share. */
#define TRAP_KINDS(X) /* kind, name, signal */                                                               \
    X(TRAP_NONE, "no trap", 0)                                                                               \
    X(TRAP_LOAD_FAULT, "load fault", 11)                                                                     \
    X(TRAP_STORE_FAULT, "store fault", 11)                                                                   \
    X(TRAP_FETCH_FAULT, "fetch fault", 11)                                                                   \
    X(TRAP_MISALIGNED_ATOMIC, "misaligned atomic", 7)                                                        \
    X(TRAP_BUS_ERROR, "bus error", 7)                                                                        \
    X(TRAP_ILLEGAL_INSTRUCTION, "illegal instruction", 4)                                                    \
    X(TRAP_BREAKPOINT, "breakpoint", 5)                                                                      \
    X(TRAP_STACK_OVERFLOW, "stack overflow", 11)                                                             \
    X(TRAP_OUT_OF_MEMORY, "out of memory", 9)

#define TRAP_AS_ENUM(kind, name, signal) kind,
enum trap_kind { TRAP_KINDS(TRAP_AS_ENUM) TRAP_KIND_COUNT };

/* The fault record. Its layout is the same on every machine. */
struct trap {
    uint64_t address; /* what was accessed; for an illegal instruction or a breakpoint, the pc */
    uint64_t pc;
    uint32_t kind; /* enum trap_kind */
    uint32_t reserved;
};

/* These accept any value. */
const char *trap_name(uint32_t kind);
int trap_signal(uint32_t kind); /* what Linux would end the process with */

/* A load or store fault in the guard, [guard_start, stack_bottom), is a stack overflow. Any other trap keeps
 * its kind. */
enum trap_kind trap_classify(enum trap_kind kind, uint64_t address, uint64_t guard_start,
                             uint64_t stack_bottom);
