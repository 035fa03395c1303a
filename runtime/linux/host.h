/* What differs between host architectures, and host system calls with no race between testing for a signal
 * and blocking. */
#pragma once

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdint.h>
#include <sys/syscall.h>

/* Like the kernel's ERESTARTSYS: the call has had no effect, and the guest repeats it once its pending
 * signals are delivered. */
enum { HOST_RESTART = -513 };

/* Makes a system call, unless `*attention` is set, or becomes so before the kernel is entered. Returns the
 * kernel's raw result. */
long host_call(const atomic_int *attention, long number, long a0, long a1, long a2, long a3, long a4,
               long a5);

/* For a signal handler that has set `attention`: makes the host_call() that it interrupted, if the kernel has
 * not begun it or wants it begun again, give HOST_RESTART. */
void host_call_abandon(ucontext_t *context);

/* Unlike the C library's, these reach signals 32 and 33, which the guest's C library uses. A handler runs
 * with all signals blocked. The first returns the old handler. */
void *host_set_action(int signal, void *handler, unsigned long flags);
void *host_handler_of(int signal);
uint64_t host_set_mask(uint64_t mask);

/* Convert the flags of open(). Both drop unknown bits. */
int open_flags_to_host(uint64_t flags);
int open_flags_to_guest(int flags);

/* Turns the result of a C library call into Linux's form. */
static inline long host_result(long result) { return result == -1 ? -errno : result; }

#define HOST_CALL_ARGUMENTS(attention, number, a0, a1, a2, a3, a4, a5, ...)                                  \
    host_call(attention, number, (long)(a0), (long)(a1), (long)(a2), (long)(a3), (long)(a4), (long)(a5))

/* Any host call that may block goes through this, on a guest's thread. */
#define HOST_CALL(name, ...)                                                                                 \
    HOST_CALL_ARGUMENTS(&current_thread->attention, SYS_##name, __VA_ARGS__, 0, 0, 0, 0, 0, 0)
