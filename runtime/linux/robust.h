/* Robust mutexes. Linux marks those that a dying thread holds, so that their next owner learns of it. We do
 * that ourselves: the guest's list holds guest addresses, which the host's kernel would take for its own. */
#pragma once

#include "linux/process.h"

/* Releases the mutexes of a thread that runs no more guest code, and returns whether it held any. */
bool robust_release(const struct thread *thread);

/* The same for all threads of the calling one's process, which is about to end or be replaced. Another
 * process may enter a critical section at once, so the threads are stopped first, until robust_resume(). */
bool robust_release_all(struct process *process);
void robust_resume(struct process *process);
