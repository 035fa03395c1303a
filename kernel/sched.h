/* The scheduler: one tree of ready threads for all harts, and the clock that preempts them.
 */
#pragma once

#include "kernel/thread.h"

void sched_init(uint32_t ticks_per_second);

/* Takes the running thread off this hart and puts it in `queue`, if there is one. */
void sched_block(struct list *queue);

/* Makes a thread ready, wherever it waits, with `a0` as its call's result. */
void sched_wake(struct thread *thread, word a0);

/* Takes a thread out of its queue, and cancels its timeout. */
void sched_unlink(struct thread *thread);

/* Like sched_wake(), for an unlinked thread that gets a message, once in a system call that kills no thread.
 * If the caller then blocks, this thread gets the rest of its turn: a server works on its client's time. */
void sched_hand_over(struct thread *thread, word a0);

/* Like sched_block(), but wakes the thread with ERR_TIMEOUT after that long, unless something else has. */
void sched_wait(struct list *queue, word microseconds);

/* Ends the running thread's turn. */
void sched_yield(void);

/* Has object_reap() called until it is done. It takes turns as a budget does, starting with what is left of
 * this hart's, which must have no thread. */
void sched_start_reaper(void);

/* Removes a dying thread from every hart and queue. */
void sched_forget(struct thread *thread);

/* Serves this hart's pending interrupts. A timer's ends the running thread's turn. */
void sched_interrupt(void);

/* The way out of the kernel: finds this hart a thread, idling until there is one, and drops the lock. Returns
 * the registers to load. */
struct context *sched_resume(void);
