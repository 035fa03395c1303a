/* The portable calls: enough of Linux, by its own numbers, for a static program with threads and no files. */
#include "bootstrap/stub/stub.h"
#include "kernel/shared/string.h"

enum { LINUX_rseq = 293, LINUX_clone3 = 435 };
enum { AT_EMPTY_PATH = 0x1000, RLIMIT_STACK = 3, RLIMIT_COUNT = 16 };

long stub_request(enum wire_kind kind, word len)
{
    stub_unlock();
    long result = console_request(CONSOLE_HANDLE, kind, slots[own_slot()].transfer, len);
    stub_lock();
    return result;
}

long stub_lacks(uint32_t number)
{
    if (state->last_lacked != number + 1) { /* a loop of one failing call is told of once */
        state->last_lacked = number + 1;
        memcpy(slots[own_slot()].transfer, &number, sizeof number);
        stub_request(WIRE_LACKED, sizeof number);
    }
    return -ENOSYS;
}

static bool starts_with(word path, const char *prefix, word len)
{
    return program_can(path, len, PERM_R) && !memcmp((const char *)path, prefix, len);
}

/* Run-time libraries look into /proc and /sys unasked, and do without them as on a Linux that has neither. */
static long refuse_path(word number, word path)
{
    return starts_with(path, "/proc/", 6) || starts_with(path, "/sys/", 5) ? -ENOENT : stub_lacks(number);
}

static long linux_getrandom(word buffer, word len)
{
    if (!program_can(buffer, len, PERM_W)) return -EFAULT;
    for (word done = 0; done < len; done += MAX_RANDOM_BYTES)
        if (random_bytes((char *)buffer + done, min_word(len - done, MAX_RANDOM_BYTES))) return -ENOMEM;
    return len;
}

static long linux_prlimit64(word resource, word new_limit, word old_limit)
{
    if (new_limit) return stub_lacks(LINUX_prlimit64);
    if (resource >= RLIMIT_COUNT) return -EINVAL;
    uint64_t limit = resource == RLIMIT_STACK ? state->stack_size : UINT64_MAX;
    return old_limit ? copy_to_program(old_limit, (uint64_t[]){ limit, limit }, 2 * sizeof limit) : 0;
}

static long linux_sched_getaffinity(word size, word buffer)
{
    word harts = ((word)1 << (block->host.harts ?: 1)) - 1;
    if (!size || size % sizeof harts) return -EINVAL;
    return copy_to_program(buffer, &harts, sizeof harts) ?: (long)sizeof harts;
}

static long serve(word number, word a0, word a1, word a2, word a3, word a4, word a5)
{
    switch (number) {
    case LINUX_read: return linux_read(a0, a1, a2);
    case LINUX_write: return linux_write(a0, a1, a2);
    case LINUX_readv: return linux_readv(a0, a1, a2);
    case LINUX_writev: return linux_writev(a0, a1, a2);
    case LINUX_close: return linux_close(a0);
    case LINUX_ioctl: return stream_is_open(a0) ? -ENOTTY : -EBADF;
    case LINUX_lseek: return linux_lseek(a0);
    case LINUX_fstat: return linux_fstat(a0, a1);
    case LINUX_ppoll: return linux_ppoll(a0, a1, a2);
    case LINUX_pselect6: return linux_pselect6(a0, (word[]){ a1, a2, a3 }, a4);
    case LINUX_newfstatat:
        return starts_with(a1, "", 1) && a3 & AT_EMPTY_PATH ? linux_fstat(a0, a2) : refuse_path(number, a1);
    case LINUX_openat:
    case LINUX_readlinkat: return refuse_path(number, a1);

    case LINUX_brk: return linux_brk(a0);
    case LINUX_mmap: return linux_mmap(a0, a1, a2, a3);
    case LINUX_munmap: return linux_munmap(a0, a1);
    case LINUX_mprotect: return linux_mprotect(a0, a1, a2);
    case LINUX_madvise: return linux_madvise(a0, a1, a2);
    case LINUX_riscv_flush_icache: return 0; /* code changes only by way of mprotect, which has flushed */

    case LINUX_clone: return linux_clone(a0, a1, a2, a3, a4);
    case LINUX_exit: linux_exit((uint8_t)a0);
    case LINUX_exit_group: process_exit((uint8_t)a0);
    case LINUX_futex: return linux_futex(a0, a1, a2, a3, a4, a5);
    case LINUX_getpid: return PROCESS_ID;
    case LINUX_set_tid_address: self()->clear_tid = a0; return self()->tid;
    case LINUX_gettid: return self()->tid;
    case LINUX_sched_getaffinity: return linux_sched_getaffinity(a1, a2);
    case LINUX_prlimit64: return linux_prlimit64(a1, a2, a3);

    case LINUX_kill: return linux_kill(a0 ?: PROCESS_ID, a1);
    case LINUX_tkill: return linux_tgkill(PROCESS_ID, a0, a1);
    case LINUX_tgkill: return linux_tgkill(a0, a1, a2);
    case LINUX_rt_sigaction: return linux_rt_sigaction(a0, a1, a2, a3);
    case LINUX_rt_sigprocmask: return linux_rt_sigprocmask(a0, a1, a2, a3);
    case LINUX_sigaltstack: return linux_sigaltstack(a0, a1);

    case LINUX_clock_gettime: return linux_clock_gettime(a0, a1);
    case LINUX_nanosleep: return linux_clock_nanosleep(CLOCK_MONOTONIC, 0, a0);
    case LINUX_clock_nanosleep: return linux_clock_nanosleep(a0, a1, a2);
    case LINUX_getrandom: return linux_getrandom(a0, a1);

    /* Run-time libraries try these and then manage without, so they explain no failure. */
    case LINUX_clone3:
    case LINUX_dup: /* by perror() */
    case LINUX_mremap:
    case LINUX_riscv_hwprobe:
    case LINUX_rseq:
    case LINUX_set_robust_list:
    case LINUX_statx: return -ENOSYS;
    default: return stub_lacks(number);
    }
}

long stub_serve(word a0, word a1, word a2, word a3, word a4, word a5, word a6, word number)
{
    (void)a6;
    if (number == LINUX_sched_yield) { /* which must not hold the lock meanwhile */
        thread_sleep(0);
        return 0;
    }
    stub_lock();
    long result = serve(number, a0, a1, a2, a3, a4, a5);
    stub_unlock();
    return result;
}
