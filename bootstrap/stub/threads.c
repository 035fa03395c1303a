/* Threads, futexes and the stub's lock. The kernel knows only how to put a thread to sleep and wake it. It
 * remembers a wake that comes early, and each sleep here is in a loop, so a stray wake does no harm. */
#include "bootstrap/stub/stub.h"

#include <stdatomic.h>

enum {
    CLONE_VM = 0x100,
    CLONE_FS = 0x200,
    CLONE_FILES = 0x400,
    CLONE_SIGHAND = 0x800,
    CLONE_THREAD = 0x10000,
    CLONE_SYSVSEM = 0x40000,
    CLONE_SETTLS = 0x80000,
    CLONE_PARENT_SETTID = 0x100000,
    CLONE_CHILD_CLEARTID = 0x200000,
    CLONE_DETACHED = 0x400000,
    CLONE_CHILD_SETTID = 0x1000000,
    CLONE_REQUIRED = CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD,
    CLONE_OPTIONAL = CLONE_SYSVSEM | CLONE_SETTLS | CLONE_PARENT_SETTID | CLONE_CHILD_CLEARTID |
                     CLONE_DETACHED | CLONE_CHILD_SETTID,
};
enum {
    FUTEX_WAIT,
    FUTEX_WAKE,
    FUTEX_REQUEUE = 3,
    FUTEX_CMP_REQUEUE,
    FUTEX_WAIT_BITSET = 9,
    FUTEX_WAKE_BITSET
};
enum { FUTEX_COMMAND = 0x7f, FUTEX_CLOCK_REALTIME = 0x100 };

void stub_lock(void)
{
    while (atomic_exchange(&state->is_locked, true)) {
        /* Announce first and look again, so that the unlock cannot fall between the look and the sleep. */
        self()->awaits_lock = true;
        state->is_contended = true;
        if (state->is_locked) thread_sleep(TIMEOUT_NEVER);
        self()->awaits_lock = false;
    }
}

void stub_unlock(void)
{
    state->is_locked = false;
    if (!atomic_exchange(&state->is_contended, false)) return;
    for (word i = 0; i < MAX_THREADS; i++)
        if (state->threads[i].awaits_lock) thread_wake(i + 1);
}

/* It lies on its thread's stack in the stub. */
struct waiter {
    struct list link;
    word id, address;
    uint32_t bits;
};

static long futex_wait(word address, uint32_t value, uint32_t bits, word timeout, long clock)
{
    uint64_t deadline;
    long error = read_deadline(timeout, clock, &deadline);
    if (error) return error;
    if (!program_can(address, sizeof value, PERM_R)) return -EFAULT;
    if (*(_Atomic uint32_t *)address != value) return -EAGAIN;

    struct waiter waiter = { .id = own_slot() + 1, .address = address, .bits = bits };
    list_append(&state->futex_waiters, &waiter.link);
    while (!list_is_empty(&waiter.link) && stub_sleep(deadline)) continue;
    bool was_woken = list_is_empty(&waiter.link);
    list_remove(&waiter.link);
    return was_woken ? 0 : -ETIMEDOUT;
}

/* Wakes the first `wakes` that wait at the address, and moves the next `moves` to `other`. */
static long futex_wake(word address, uint32_t bits, uint32_t wakes, uint32_t moves, word other)
{
    uint32_t count = 0;
    for (struct list *link = state->futex_waiters.next, *next; link != &state->futex_waiters; link = next) {
        struct waiter *waiter = CONTAINER(link, struct waiter, link);
        next = link->next;
        if (waiter->address != address || !(waiter->bits & bits) || count == wakes + moves) continue;
        if (count++ < wakes) {
            list_remove(link);
            thread_wake(waiter->id);
        } else {
            waiter->address = other;
        }
    }
    return count;
}

long linux_futex(word address, word operation, uint32_t value, word fourth, word other, uint32_t third_value)
{
    word command = operation & FUTEX_COMMAND;
    uint32_t bits = command == FUTEX_WAIT_BITSET || command == FUTEX_WAKE_BITSET ? third_value : UINT32_MAX;
    if (address % sizeof value || !bits) return -EINVAL;
    switch (command) {
    case FUTEX_WAIT: return futex_wait(address, value, bits, fourth, RELATIVE);
    case FUTEX_WAIT_BITSET:
        return futex_wait(address, value, bits, fourth,
                          operation & FUTEX_CLOCK_REALTIME ? CLOCK_REALTIME : CLOCK_MONOTONIC);
    case FUTEX_WAKE:
    case FUTEX_WAKE_BITSET: return futex_wake(address, bits, (int32_t)value > 0 ? value : 1, 0, 0);
    case FUTEX_CMP_REQUEUE:
        if (!program_can(address, sizeof value, PERM_R)) return -EFAULT;
        if (*(_Atomic uint32_t *)address != third_value) return -EAGAIN;
        __attribute__((fallthrough));
    case FUTEX_REQUEUE:
        if ((int32_t)value < 0 || (int32_t)fourth < 0 || other % sizeof value) return -EINVAL;
        return futex_wake(address, bits, value, fourth, other);
    default: return stub_lacks(LINUX_futex);
    }
}

/* In one store, since other threads are watching. */
static void write_tid(word address, uint32_t tid)
{
    if (address % sizeof tid == 0 && program_can(address, sizeof tid, PERM_W))
        *(_Atomic uint32_t *)address = tid;
}

/* The new thread runs at once, but its first call waits for the lock, and so for its record. */
long linux_clone(word flags, word sp, word parent_tid, word tp, word child_tid)
{
    if ((flags & ~(word)CLONE_OPTIONAL) != CLONE_REQUIRED || !sp) return stub_lacks(LINUX_clone);
    uint32_t tid = state->last_tid = state->last_tid % INT32_MAX + 1;
    if (flags & CLONE_PARENT_SETTID) write_tid(parent_tid, tid);
    if (flags & CLONE_CHILD_SETTID) write_tid(child_tid, tid);
    word id;
    if (thread_fork(sp, flags & CLONE_SETTLS ? tp : (word)__builtin_thread_pointer(), &id)) return -EAGAIN;

    struct linux_thread *thread = &state->threads[id - 1];
    thread->tid = tid;
    thread->clear_tid = flags & CLONE_CHILD_CLEARTID ? child_tid : 0;
    thread->blocked_signals = self()->blocked_signals;
    return tid;
}

void linux_exit(word status)
{
    write_tid(self()->clear_tid, 0);
    futex_wake(self()->clear_tid, UINT32_MAX, 1, 0, 0);
    *self() = (struct linux_thread){ 0 };
    stub_unlock();
    thread_exit(status);
}
