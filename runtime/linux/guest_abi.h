/* The structures and constants of RISC-V Linux that some host lays out or numbers differently. All others are
 * taken from the host's headers. */
#pragma once

#include "rvbox_system.h"

#include <signal.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/stat.h>
#include <time.h>

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))

enum { ECALL_BYTES = 4, NS_PER_SECOND = 1000000000 };

enum {
    GUEST_O_DIRECT = 0x4000,
    GUEST_O_LARGEFILE = 0x8000,
    GUEST_O_DIRECTORY = 0x10000,
    GUEST_O_NOFOLLOW = 0x20000,
};

struct guest_stat {
    uint64_t dev, ino;
    uint32_t mode, nlink, uid, gid;
    uint64_t rdev, unused1;
    int64_t size;
    int32_t blksize, unused2;
    int64_t blocks;
    struct timespec atime, mtime, ctime;
    uint64_t unused3;
};
_Static_assert(sizeof(struct guest_stat) == 128, "struct stat of RISC-V Linux");

struct guest_iovec {
    uint64_t base, length;
};

struct guest_epoll_event {
    uint32_t events, unused;
    uint64_t data;
};

enum { GUEST_SIGNALS = 64, GUEST_SIG_DFL = 0, GUEST_SIG_IGN = 1, GUEST_MIN_SIGNAL_STACK = 2048 };

#define SIGNAL_BIT(signal) (UINT64_C(1) << ((signal) - 1))

/* The signals that do not end a process by default. */
#define HARMLESS_SIGNALS                                                                                     \
    (SIGNAL_BIT(SIGCHLD) | SIGNAL_BIT(SIGCONT) | SIGNAL_BIT(SIGURG) | SIGNAL_BIT(SIGWINCH) |                 \
     SIGNAL_BIT(SIGSTOP) | SIGNAL_BIT(SIGTSTP) | SIGNAL_BIT(SIGTTIN) | SIGNAL_BIT(SIGTTOU))
#define UNBLOCKABLE_SIGNALS (SIGNAL_BIT(SIGKILL) | SIGNAL_BIT(SIGSTOP))

struct guest_action {
    uint64_t handler, flags, mask;
};

struct guest_stack {
    uint64_t sp;
    uint32_t flags, unused;
    uint64_t size;
};

struct guest_registers {
    uint64_t x[32]; /* the pc stands in for x0 */
    uint64_t f[32];
    uint32_t fcsr, reserved[65];
    uint32_t next_magic, next_size; /* of a record that follows the frame, with these two words */
};

/* That record is an rvbox_vectors with a guest address. The registers follow it, and then two words of
 * zeroes. */
enum { GUEST_VECTOR_MAGIC = 0x53465457 };
static inline uint32_t vector_record_size(uint64_t vlenb)
{
    return sizeof(rvbox_vectors) + 32 * vlenb + sizeof(uint64_t);
}

struct guest_signal_frame {
    siginfo_t info;
    uint64_t flags, link;
    struct guest_stack stack;
    uint64_t mask, unused[16];
    struct guest_registers registers;
};
_Static_assert(offsetof(struct guest_signal_frame, registers) == 128 + 176 &&
                   sizeof(struct guest_signal_frame) == 128 + 960,
               "struct rt_sigframe of RISC-V Linux");

/* The mask that rt_sigprocmask() asks for. Returns false for an unknown `how`. */
static inline bool mask_change(uint64_t *mask, int how, uint64_t set)
{
    if (how != SIG_BLOCK && how != SIG_UNBLOCK && how != SIG_SETMASK) return false;
    *mask = (how == SIG_BLOCK ? *mask | set : how == SIG_UNBLOCK ? *mask & ~set : set) & ~UNBLOCKABLE_SIGNALS;
    return true;
}

static inline uint64_t clock_now_ns(clockid_t clock)
{
    struct timespec now = { 0 };
    clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec * NS_PER_SECOND + (uint64_t)now.tv_nsec;
}

static inline struct timespec timespec_of_ns(uint64_t ns)
{
    return (struct timespec){ (time_t)(ns / NS_PER_SECOND), (long)(ns % NS_PER_SECOND) };
}

static inline struct guest_stat stat_to_guest(const struct stat *host)
{
    return (struct guest_stat){
        .dev = host->st_dev,
        .ino = host->st_ino,
        .mode = host->st_mode,
        .nlink = (uint32_t)host->st_nlink,
        .uid = host->st_uid,
        .gid = host->st_gid,
        .rdev = host->st_rdev,
        .size = host->st_size,
        .blksize = (int32_t)host->st_blksize,
        .blocks = host->st_blocks,
        .atime = host->st_atim,
        .mtime = host->st_mtim,
        .ctime = host->st_ctim,
    };
}
