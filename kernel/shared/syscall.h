/* The native system calls: the contract between the kernel and its programs. docs/kernel-calls.md is the
 * manual.
 *
 * The number goes in a7 and arguments from a0. The kernel returns an `enum error` in a0 and results from a1.
 */
#pragma once

#include "kernel/shared/layout.h"

#define SYS_BASE 0x10000 /* above every Linux call */
#define SYS_RESUME SYS_BASE
#define SYS_PROCESS_EXIT (SYS_BASE + 8)

#ifndef __ASSEMBLER__
#define SYSCALLS(X)    /* name                 arguments -> results */                                       \
    X(resume)          /* value for the reflected call's a0 */                                               \
    X(map_anon)        /* len, perms -> address */                                                           \
    X(map_fixed)       /* address, len, perms */                                                             \
    X(unmap)           /* address, len */                                                                    \
    X(set_flags)       /* address, len, perms */                                                             \
    X(process_create)  /* budget -> process */                                                               \
    X(process_map)     /* process, from, to, len, perms */                                                   \
    X(process_start)   /* process, struct start * */                                                         \
    X(process_exit)    /* status */                                                                          \
    X(thread_create)   /* entry, sp, argument -> thread ID */                                                \
    X(thread_exit)     /* status, which counts if this is the last thread */                                 \
    X(endpoint_create) /* -> endpoint */                                                                     \
    X(mint)            /* handle, rights, badge -> handle */                                                 \
    X(call)            /* endpoint, message -> words */                                                      \
    X(send)            /* endpoint, message */                                                               \
    X(receive)         /* endpoint, timeout in microseconds, most bytes of pages, ACCEPT_ bits -> message */ \
    X(reply)           /* call, words */                                                                     \
    X(reply_receive)   /* call, words, endpoint, most bytes of pages, ACCEPT_ bits -> message */             \
    X(handle_close)    /* handle */                                                                          \
    X(budget_create)   /* frames, processes -> budget */                                                     \
    X(budget_destroy)  /* budget */                                                                          \
    X(budget_usage)    /* budget -> frames used, limit, and for the root budget the machine's free frames */ \
    X(map_device)      /* device, endpoint for its interrupts -> address */                                  \
    X(interrupt_done)  /* device */                                                                          \
    X(dma_alloc)       /* device, len -> address, physical address */                                        \
    X(time_now)        /* -> nanoseconds since boot: low 32 bits, high 32 bits */                            \
    X(random)          /* address, len */                                                                    \
    X(system_reset)    /* power device, status */                                                            \
    X(thread_sleep)    /* timeout in microseconds */                                                         \
    X(thread_wake)     /* thread ID */                                                                       \
    X(thread_fork)     /* sp, tp -> thread ID */

#define SYSCALL_AS_ENUM(name) SYS_##name,
enum { SYS_BEFORE_FIRST = SYS_BASE - 1, SYSCALLS(SYSCALL_AS_ENUM) SYS_END };
_Static_assert(SYS_resume == SYS_RESUME && SYS_process_exit == SYS_PROCESS_EXIT,
               "assembly and the table must agree");

enum error {
    OK,
    ERR_RANGE,     /* a range is misaligned, empty, wraps or passes USER_AREA_END */
    ERR_INVALID,   /* another argument makes no sense */
    ERR_HANDLE,    /* no such handle, or it has the wrong type or rights */
    ERR_NO_MEMORY, /* the budget is spent, or the area has no room */
    ERR_LIMIT,     /* out of handles, threads, processes or notices */
    ERR_BUSY,      /* the pages are already mapped, lent or pinned; the device is taken */
    ERR_FAULT,     /* the pages are not mapped with the permission needed */
    ERR_DEAD,      /* the object or the other party is gone */
    ERR_REFUSED,   /* the receiver does not accept what the message carries */
    ERR_TIMEOUT,
    ERR_NO_CALL, /* no such system call */
    ERR_AGAIN,   /* within the kernel alone: the call has further steps */
};

enum { MAX_HANDLES = 64, MAX_THREADS = 63, MAX_NOTICES = 64, MAX_START_HANDLES = 8, MAX_RANDOM_BYTES = 256 };

/* Handle 0 names nothing. Where a budget is expected, it stands for the caller's own. */
enum { NO_HANDLE = 0, OWN_BUDGET = 0 };
enum {
    FIRST_POWER = 1,
    FIRST_UART,
    FIRST_VIRTIO
}; /* the first process's handles; one for each virtio slot */
enum { RIGHT_SEND = 1, RIGHT_RECEIVE = 2 };

/* Registers by number. A message travels in those from REG_WORDS on. */
enum {
    REG_PC = 0, /* in a saved context, where x0 needs no place */
    REG_RA = 1,
    REG_SP = 2,
    REG_GP = 3,
    REG_TP = 4,
    REG_THREAD_ID = 5, /* t0, at the entry for reflected calls */
    REG_A0 = 10,
    REG_A7 = 17,
    REG_WORDS = 11, /* a1 to a4 */
    REG_PAGES = 15, /* a5 */
    REG_LEN = 16,   /* a6: 0 if the message carries no pages */
    REG_HANDLE = 5, /* t0 */
    REG_MODE = 6,   /* t1 */
    REG_BADGE = 7,  /* t2, set on receipt */
    REG_KIND = 28,  /* t3, likewise */
    REG_CALL = 29,  /* t4, likewise: the handle to reply to */
};
enum { MESSAGE_WORDS = 4, MAX_MESSAGE_LEN = 256 * PAGE_SIZE };
enum page_mode { PAGES_LEND_READ, PAGES_LEND, PAGES_TRANSFER };
enum { ACCEPT_TRANSFER = 1, ACCEPT_HANDLE = 2 };
enum message_kind { MESSAGE_SEND, MESSAGE_CALL, MESSAGE_EXIT, MESSAGE_INTERRUPT };
#define TIMEOUT_NEVER ((word) - 1)

/* The words of a MESSAGE_EXIT. The code is a status, or after a fault an `enum trap_kind`. */
enum { EXIT_HOW, EXIT_CODE, EXIT_ADDRESS, EXIT_PC };
enum exit_how { EXITED, FAULTED, KILLED };

struct start {
    word entry, sp, argument;
    word reflect_entry; /* where an ecall that is not native goes; with 0 it fails */
    word exit_endpoint; /* gets the MESSAGE_EXIT, with this handle's badge; needs RIGHT_RECEIVE */
    word handles[MAX_START_HANDLES]; /* copied to the child's handles 1 and up */
};
#endif
