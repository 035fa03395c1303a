/* What the core knows of the baseline compiler, which runtime/baseline implements. docs/baseline.md describes
 * its code, which has a convention of its own. */
#pragma once

/* The guest registers that baseline code keeps in host registers, beside the context. They are the hot ones
 * and these. On x86-64 it also exchanges rax, rcx and rdx, which instructions need, for rbx, r10 and r11. */
// clang-format off
#define X86_64_EXTRA_F(X) /* guest, host */                                                                  \
    X(12, 4) X(13, 5) X(0, 6) X(1, 7) X(2, 8) X(3, 9) X(8, 10) X(9, 11) X(16, 12) X(17, 13)
#define AARCH64_EXTRA_X(X)                                                                                   \
    X(8, 8) X(9, 9) X(16, 10) X(17, 11) X(6, 12) X(28, 13) X(18, 19) X(19, 20) X(20, 21) X(21, 22) X(22, 23)  \
    X(23, 24) X(24, 25) X(29, 29)
#define AARCH64_EXTRA_F(X)                                                                                   \
    X(12, 4) X(13, 5) X(0, 6) X(1, 7) X(2, 8) X(3, 9) X(4, 10) X(5, 11) X(6, 12) X(7, 13) X(8, 14) X(9, 15)   \
    X(16, 16) X(17, 17) X(18, 18) X(19, 19)
// clang-format on

/* Offsets in struct link; and from the first link, of the heads of the links' chains and of the other links.
 */
#define LINK_PC 8
#define LINK_NEXT 16
#define LINK_HEADS 256
#define HEAD_COUNT 32768
#define LINK_OTHERS (LINK_HEADS + 4 * HEAD_COUNT)

#ifndef __ASSEMBLER__

#include "core/sandbox.h"

#include <ucontext.h>

/* The way to the code for a guest address. Its pc never changes. */
struct link {
    _Atomic uintptr_t native;
    uint64_t pc;
    uint32_t next;         /* in its chain; offsets count from the first link, and 0 is none */
    uint32_t next_of_page; /* among those that lead into the same page */
};

/* The first links lead to the platform's routines. */
enum routine { ROUTINE_FIND, ROUTINE_RETURN, ROUTINE_STEP, ROUTINE_PAUSE, ROUTINE_ECALL, ROUTINE_COUNT };

/* A buffer of baseline code, with its tables. Code maps hold counted references to it. */
struct baseline;

/* NULL if the host refuses the memory. `size` bounds the code and its tables together. */
struct baseline *baseline_new(size_t size);
struct baseline *baseline_retain(struct baseline *baseline);
void baseline_release(struct baseline *baseline);

/* For the context of a hart that runs it. */
const void *baseline_links(const struct baseline *baseline);

/* Makes a way into the code at `pc`, unless there is one, compiling it if need be. The caller holds the
 * sandbox's lock. Where `is_optimised`, the way leads to the hart's target cache instead. */
enum link_result { LINKED, NOT_EXECUTABLE, BUFFER_FULL, FAILS_VERIFICATION };
enum link_result baseline_link(struct baseline *baseline, const rvbox_sandbox *box, uint64_t pc,
                               bool is_optimised);

/* Forgets the code that was compiled from a guest range, or from any range that `unit` has code in. */
void baseline_forget(struct baseline *baseline, const rvbox_sandbox *box, uint64_t start, uint64_t end);
void baseline_forget_unit(struct baseline *baseline, const rvbox_unit *unit);

/* Forgets the code that the guest has rewritten, and returns whether there was any. */
bool baseline_forget_rewritten(struct baseline *baseline, const rvbox_sandbox *box);

/* If baseline code has faulted, writes its registers and the instruction's pc to `cpu`. Safe in a signal
 * handler. */
bool baseline_recover(const struct baseline *baseline, const ucontext_t *uc, rvbox_cpu *cpu);

#endif
