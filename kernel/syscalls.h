/* The kernel's side of the system calls. Each lives with the thing that it acts on.
 *
 * `arg` is the caller's saved a0 to a7; results go back in from arg[1]. The returned value becomes a0, unless
 * the caller has blocked or died. A call that may have killed its caller touches neither parameter again. */
#pragma once

#include "kernel/shared/syscall.h"

struct thread;

#define SYSCALL_AS_PROTOTYPE(name) word sys_##name(struct thread *caller, word *arg);
SYSCALLS(SYSCALL_AS_PROTOTYPE)

void syscall_dispatch(struct thread *caller);

/* Returning this makes the caller repeat its ecall, after any interrupt and with the lock dropped meanwhile.
 */
word syscall_again(struct thread *caller);
