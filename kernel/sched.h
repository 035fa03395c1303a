/* The scheduler: one tree of ready threads for all harts, and the clock that preempts them.
 */
#pragma once

#include "kernel/thread.h"

void sched_init(uint32_t ticks_per_second);

/* Takes the running thread off this hart and puts it in `queue`, if there is one. */
void sched_block(struct list *queue);

/* Makes a thread ready, wherever it waits, with `a0` as its call's result. */
void sched_wake(struct thread *thread, word a0);

/* Like sched_wake(), for the receiver of a message, once in a system call that kills no thread. If the caller
 * then blocks, this thread gets the rest of its turn: a server works on its client's time. */
void sched_hand_over(struct thread *thread, word a0);

/* Wakes the thread with ERR_TIMEOUT at the first tick after `microseconds`, unless something else has. */
void sched_set_timeout(struct thread *thread, word microseconds);

/* Removes a dying thread from every hart and queue. */
void sched_forget(struct thread *thread);

/* Serves this hart's pending interrupts. A timer's ends the running thread's turn. */
void sched_interrupt(void);

/* The way out of the kernel: finds this hart a thread, idling until there is one, and drops the lock. Returns
 * the registers to load. */
struct context *sched_resume(void);
