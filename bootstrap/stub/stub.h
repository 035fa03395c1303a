/* The stub's state, and the parts that share it.
 *
 * One lock covers the state. A thread holds it for the whole of a portable call, except while it waits. */
#pragma once

#include "abi/ranges.h"
#include "kernel/list.h"
#include "kernel/shared/block.h"
#include "kernel/user/console.h"
#include "linux/syscall_table.h"

#define AS_LINUX_NUMBER(name, number, ...) LINUX_##name = number,
enum { LINUX_CALLS(AS_LINUX_NUMBER, AS_LINUX_NUMBER) };

enum { MAX_RANGES = 4096, MAX_SIGNAL = 64, PROCESS_ID = 1 /* which is its first thread's too */ };

/* Marks a range that is not the program's to map, unmap or protect. */
enum { RANGE_OFF_LIMITS = PERM_ALL + 1 };

/* Where a thread's calls are served. That of the thread with ID n is number n - 1. */
struct slot {
    char transfer[WIRE_MAX_PAYLOAD]; /* lent to the console */
    char stack[PAGE_SIZE];
};
_Static_assert(sizeof(struct slot) == STUB_SLOT_SIZE, "entry.S and struct slot must agree");
_Static_assert(STUB_SLOTS_AT + MAX_THREADS * STUB_SLOT_SIZE <= STARTUP_AT, "every thread has a slot");
static struct slot *const slots = (struct slot *)STUB_SLOTS_AT;

struct linux_thread {
    _Atomic bool awaits_lock;
    bool awaits_input; /* it waits for another thread's read to end */
    uint32_t tid;      /* 0 if there is no such thread, or `clone` did not make it */
    word clear_tid;    /* the address to zero and wake when it exits */
    uint64_t blocked_signals, pending_signals;
    struct signal_stack {
        word base;
        int32_t flags;
        word size;
    } signal_stack;
};

struct stub_state {
    _Atomic unsigned is_locked, is_contended;
    word heap_start, heap_end, brk, stack_size;
    unsigned closed_streams; /* a bit for each */
    bool is_reading;
    uint32_t last_tid, last_lacked;
    struct list futex_waiters;
    struct linux_thread threads[MAX_THREADS]; /* in the order of the slots */
    struct signal_action {
        word handler, flags;
        uint64_t mask;
    } actions[MAX_SIGNAL];
    struct ranges memory;
    struct range storage[MAX_RANGES];
};

_Static_assert(STUB_STATE_AT + sizeof(struct stub_state) <= STUB_STACK_TOP - STUB_STACK_SIZE,
               "the stub's state and stack share half of the startup block");

static struct stub_state *const state = (struct stub_state *)STUB_STATE_AT;
static const struct startup_block *const block = (const struct startup_block *)STARTUP_AT;

static inline word own_slot(void)
{
    return ((word)__builtin_frame_address(0) - 1 - STUB_SLOTS_AT) / STUB_SLOT_SIZE;
}
static inline struct linux_thread *self(void) { return &state->threads[own_slot()]; }

enum {
    ENOENT = 2,
    ESRCH = 3,
    EBADF = 9,
    EAGAIN = 11,
    ENOMEM = 12,
    EACCES = 13,
    EFAULT = 14,
    EEXIST = 17,
    ENODEV = 19,
    EINVAL = 22,
    ENOTTY = 25,
    ESPIPE = 29,
    ENOSYS = 38,
    ETIMEDOUT = 110,
};

/* Called from entry.S. */
struct program_start {
    word pc, sp;
};
struct program_start stub_load(void);
long stub_serve(word a0, word a1, word a2, word a3, word a4, word a5, word a6, word number);

void stub_lock(void);
void stub_unlock(void);

/* Sleeps without the lock, perhaps for less than was asked. Returns false if the deadline had passed. */
bool stub_sleep(uint64_t deadline);

/* Makes a console request with the thread's own `transfer` buffer, without the lock. */
long stub_request(enum wire_kind kind, word len);

/* Tells the host that a call is not served, for it to say if the program fails. Returns -ENOSYS. */
long stub_lacks(uint32_t number);

/* Whether the program may access [address, address + len) with `perms`. */
static inline bool program_can(word address, word len, unsigned perms)
{
    return span_fits(address, len, STACK_TOP) && ranges_covers(&state->memory, address, address + len, perms);
}

/* These return 0 or -EFAULT. */
long copy_from_program(void *to, word from, word len);
long copy_to_program(word to, const void *from, word len);

/* Deadlines are in nanoseconds since boot, or WIRE_FOREVER. This reads one from the program's timespec, which
 * is a time on `clock` or, with RELATIVE, an interval. A null one never comes. */
enum { CLOCK_REALTIME, CLOCK_MONOTONIC, RELATIVE = -1 };
long read_deadline(word timespec, long clock, uint64_t *out);
uint64_t time_left(uint64_t deadline);
long write_timespec(word timespec, uint64_t ns);

/* The portable calls, which return a negated errno when they fail. */
long linux_brk(word address);
long linux_mmap(word address, word len, word prot, word flags);
long linux_munmap(word address, word len);
long linux_mprotect(word address, word len, word prot);
long linux_madvise(word address, word len, word advice);

long linux_read(word fd, word buffer, word len);
long linux_write(word fd, word buffer, word len);
long linux_readv(word fd, word vectors, word count);
long linux_writev(word fd, word vectors, word count);
long linux_close(word fd);
long linux_lseek(word fd);
long linux_fstat(word fd, word buffer);
long linux_ppoll(word fds, word count, word timeout);
long linux_pselect6(word count, const word sets[3], word timeout);
bool stream_is_open(word fd);

long linux_clone(word flags, word sp, word parent_tid, word tp, word child_tid);
_Noreturn void linux_exit(word status);
long linux_futex(word address, word operation, uint32_t value, word fourth, word other, uint32_t third_value);

long linux_kill(word process, word signal);
long linux_tgkill(word process, word tid, word signal);
long linux_rt_sigaction(word signal, word new_action, word old_action, word size);
long linux_rt_sigprocmask(word how, word new_set, word old_set, word size);
long linux_sigaltstack(word new_stack, word old_stack);

long linux_clock_gettime(word clock, word buffer);
long linux_clock_nanosleep(word clock, word flags, word timespec);
