/* Signals. The host's masks, timers and actions mirror the guest's, so the host kernel queues and routes
 * them. A host handler takes one signal for its thread, blocks the others and interrupts the hart; the
 * guest's frame is built once the run has returned. */
#pragma once

#include "linux/process.h"

/* rvbox uses these signals itself, so the host never blocks or ignores them. The guest's mask and actions for
 * them are emulated. */
#define FAULT_SIGNALS (SIGNAL_BIT(SIGSEGV) | SIGNAL_BIT(SIGBUS) | SIGNAL_BIT(SIGFPE) | SIGNAL_BIT(SIGILL))
_Static_assert(FAULT_SIGNALS < SIGNAL_BIT(CAUGHT_SLOTS), "each has a slot");

/* Installs the host's handlers, then applies the first thread's mask. Call it with all signals blocked, and
 * before there is a sandbox, whose handlers must come in front of these. */
void signals_init(struct thread *thread);

/* The host's C library claims signals 32 and 33 when it starts its first thread. This takes them back. */
void signals_reclaim(struct process *process);

/* Notes that the guest shares memory. A fatal signal must then release its robust mutexes, so it can no
 * longer be left to the host's default action. */
void signals_catch_fatal(struct process *process);

/* Gives the host's signals the actions that execve would, so that none interrupts the thread before that. */
void signals_drop_handlers(struct thread *thread);

/* Ends the run of a thread of this or a related process, or its blocked call, with no signal for the guest.
 */
void signals_interrupt(pid_t process, pid_t thread);

/* Blocks all signals on the host but the fault signals, and lets the thread's through again. */
void signals_block(void);
void signals_unblock(const struct thread *thread);

/* Blocks the fault signals too, and leaves those that the guest has not taken pending on the host. The next
 * rvbox has no handlers until signals_init(), and a default action would dump the host's core. */
void signals_block_for_exec(const struct thread *thread);

/* Changes the thread's mask, or gives HOST_RESTART if a signal was taken under the old one. */
long signals_set_mask(struct thread *thread, uint64_t mask);

/* Bracket a call such as ppoll(), which waits under a temporary mask. If a signal interrupts the call, that
 * mask stays in force until the signal is delivered. The first gives -EINTR if the mask unblocks a pending
 * signal. */
long signals_begin_wait(struct thread *thread, uint64_t mask);
void signals_end_wait(struct thread *thread, long result);

/* Whether to repeat a call that gave EINTR. The host interrupts one for every fault signal, even if the guest
 * has blocked or ignored that, or has asked for SA_RESTART. */
bool signals_restart_call(struct thread *thread, bool ends_at_handler);

/* The action for a signal that is being delivered; this resets a one-shot action. */
struct guest_action signals_take_action(struct process *process, int signal);

/* Delivers the thread's caught signals, or ends the process if that is due. */
void signals_deliver(struct thread *thread);

/* Runs the guest's handler for a fault, or ends the process. */
void signals_on_fault(struct thread *thread, rvbox_hart_fault fault);

/* Maps the code that handlers return to. Call it before the guest runs: later its memory may be full, or the
 * free page may be a hole that it is about to map over. */
void frames_map_trampoline(void);

/* Points the hart at a handler. Returns false if the stack has no room for the frame. */
bool frame_push(struct thread *thread, const struct guest_action *action, const siginfo_t *info);

/* Frees the harts and stacks that handlers of faults have left behind. */
void frames_release(struct thread *thread);
