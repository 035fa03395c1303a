/* Harts, and the one lock that makes the kernel single-threaded.
 *
 * The kernel runs with interrupts off and never sleeps: a hart takes the lock on entry, finishes what it came
 * for, and drops the lock on the way to user mode or to idle. Work that grows with a process's memory is cut
 * into steps, with the lock dropped between them, and no hart waits through more than a few holds for each
 * other hart. Unless a comment says otherwise, every kernel function runs under that lock. */
#pragma once

#include "kernel/shared/layout.h"

/* Offsets that entry.S uses. */
#define HART_SCRATCH (0 * WORD_SIZE)
#define HART_CONTEXT (1 * WORD_SIZE)
#define HART_STACK_TOP (2 * WORD_SIZE)

#ifndef __ASSEMBLER__
typedef void hart_request(void);

/* In the kernel, tp points to the hart's own block. So does sscratch, always. */
struct hart {
    word scratch;
    struct context *context; /* where the next trap from user mode saves the registers */
    word stack_top;
    unsigned id, bit;
    struct thread *thread;      /* NULL once it has blocked or died */
    struct thread *heir;        /* see sched_hand_over() */
    struct space *space;        /* the one in satp; NULL until the hart has started */
    struct thread *units_owner; /* whose values the units last held. Only ever compared: it may be dead. */
    uint64_t turn_end, alarm;   /* in the timer's ticks */
    unsigned tries, ticket;     /* while it waits for the lock */
    hart_request *_Atomic request;
};

_Static_assert(offsetof(struct hart, context) == HART_CONTEXT &&
                   offsetof(struct hart, stack_top) == HART_STACK_TOP &&
                   offsetof(struct hart, scratch) == HART_SCRATCH,
               "entry.S and struct hart must agree");

extern struct hart harts[MAX_HARTS];
#define FOR_EACH_HART(hart) for (struct hart *hart = harts; hart < harts + MAX_HARTS; hart++)

static inline struct hart *this_hart(void) { return __builtin_thread_pointer(); }

/* Sets up the calling hart. Needs no lock. */
void hart_init(unsigned id);

/* How many bits of ASID this hart implements. */
unsigned hart_asid_bits(void);

void kernel_lock(void);
void kernel_unlock(void);

/* Interrupts the other harts that are in `space`, has each run `request`, and waits for them. They then wait
 * for the lock, so none returns to user mode before the caller is done. */
void hart_ask_others(const struct space *space, hart_request *request);
#endif
