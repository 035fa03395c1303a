/* Asks the kernel which pages of a private mapping have been written. */
#include "embed/frozen.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

enum { PRESENT_BIT = 63, SWAPPED_BIT = 62, FILE_BIT = 61, BATCH = 512 };

static bool is_written(uint64_t entry)
{
    return (entry >> PRESENT_BIT | entry >> SWAPPED_BIT) & ~(entry >> FILE_BIT) & 1;
}

static bool read_entries(int fd, const void *start, uint64_t *entries, size_t count)
{
    ssize_t size = count * sizeof *entries;
    return pread(fd, entries, size, (uintptr_t)start / getpagesize() * sizeof *entries) == size;
}

/* A wrong answer would leave one tenant's data to the next, and under an emulator the page map can be wrong.
 * So this checks that a page known to be written, on the stack, is reported as such. */
static int open_pagemap(void)
{
    uint64_t entry = 0;
    int fd = open("/proc/self/pagemap", O_RDONLY | O_CLOEXEC);
    if (fd < 0 || (read_entries(fd, &entry, &entry, 1) && is_written(entry))) return fd;
    close(fd);
    return -1;
}

static _Atomic uint64_t opened; /* the opener's process ID in the high half, the descriptor in the low */

/* In a new PID namespace, a child can have the same ID as its parent. */
static void forget(void) { opened = 0; }
static void watch_forks(void) { pthread_atfork(NULL, NULL, forget); }

/* The descriptor describes the process that opened it, so a child opens its own. It does not close the
 * inherited one, since the host may have closed that and used the number again. */
static int pagemap_fd(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_forks);
    uint64_t known = opened, pid = getpid();
    if (known >> 32 == pid) return (int)known;
    int fd = open_pagemap();
    if (atomic_compare_exchange_strong(&opened, &known, pid << 32 | (uint32_t)fd)) return fd;
    if (fd >= 0) close(fd);
    return (int)known;
}

bool pagemap_each_written(uint8_t *start, size_t length,
                          void (*visit)(uint8_t *run, size_t length, void *user), void *user)
{
    int fd = pagemap_fd();
    size_t page = getpagesize();
    for (uint8_t *at = start; at < start + length; at += BATCH * page) {
        uint64_t entries[BATCH];
        size_t left = (start + length - at) / page, count = left < BATCH ? left : BATCH;
        if (!read_entries(fd, at, entries, count)) return false;
        for (size_t first = 0, end; first < count; first = end + 1) {
            for (end = first; end < count && is_written(entries[end]);) end++;
            if (end > first) visit(at + first * page, (end - first) * page, user);
        }
    }
    return true;
}
