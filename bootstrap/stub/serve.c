/* The portable calls: enough of Linux, by its own numbers, for a static program with one thread and no files.
 */
#include "bootstrap/stub/stub.h"
#include "kernel/user/sys.h"

enum {
    LINUX_READ = 63,
    LINUX_WRITE = 64,
    LINUX_WRITEV = 66,
    LINUX_NEWFSTATAT = 79,
    LINUX_FSTAT = 80,
    LINUX_EXIT = 93,
    LINUX_EXIT_GROUP = 94,
    LINUX_SET_TID_ADDRESS = 96,
    LINUX_FUTEX = 98,
    LINUX_CLOCK_GETTIME = 113,
    LINUX_TGKILL = 131,
    LINUX_RT_SIGPROCMASK = 135,
    LINUX_GETPID = 172,
    LINUX_GETTID = 178,
    LINUX_BRK = 214,
    LINUX_MUNMAP = 215,
    LINUX_MMAP = 222,
    LINUX_MPROTECT = 226,
    LINUX_GETRANDOM = 278,
};
enum { OWN_ID = 1 }; /* of the process and of its thread */
enum { FUTEX_WAKE = 1, FUTEX_COMMAND = 0x7f };
enum { CLOCK_REALTIME = 0, CLOCK_REALTIME_COARSE = 5, CLOCK_BOOTTIME = 7, NS_PER_SECOND = 1000000000 };
enum { SIG_BLOCK, SIG_UNBLOCK, SIG_SETMASK };
enum { SIGKILL = 9, SIGCHLD = 17, SIGTTOU = 22, SIGURG = 23, SIGWINCH = 28, MAX_SIGNAL = 64 };

static uint64_t signal_bit(unsigned signal) { return UINT64_C(1) << (signal - 1); }

/* No handler can be installed, so a signal that is not blocked ends the program. */
static long deliver_signals(void)
{
    uint64_t due = state->pending_signals & ~state->blocked_signals;
    if (due) process_exit(STATUS_SIGNAL + __builtin_ffsll(due));
    return 0;
}

static long linux_tgkill(word process, word thread, word signal)
{
    if (process != OWN_ID || thread != OWN_ID) return -ESRCH;
    if (signal > MAX_SIGNAL) return -EINVAL;
    /* Those from SIGCHLD to SIGTTOU stop or continue a job, or are ignored. */
    if (!signal || (signal >= SIGCHLD && signal <= SIGTTOU) || signal == SIGURG || signal == SIGWINCH)
        return 0;
    state->pending_signals |= signal_bit(signal);
    return deliver_signals();
}

static long linux_rt_sigprocmask(word how, word new_set, word old_set, word size)
{
    uint64_t old = state->blocked_signals;
    uint64_t set;
    if (size != sizeof set || (new_set && how > SIG_SETMASK)) return -EINVAL;
    if (new_set) {
        if (copy_from_program(&set, new_set, sizeof set)) return -EFAULT;
        set = how == SIG_BLOCK ? old | set : how == SIG_UNBLOCK ? old & ~set : set;
        state->blocked_signals = set & ~signal_bit(SIGKILL);
    }
    deliver_signals();
    return old_set ? copy_to_program(old_set, &old, sizeof old) : 0;
}

/* The CPU-time clocks give the time since boot, as the monotonic ones do. */
static long linux_clock_gettime(word clock, word buffer)
{
    if (clock > CLOCK_BOOTTIME) return -EINVAL;
    uint64_t ns = time_now() +
                  (clock == CLOCK_REALTIME || clock == CLOCK_REALTIME_COARSE ? block->host.boot_time_ns : 0);
    const uint64_t timespec[2] = { ns / NS_PER_SECOND, ns % NS_PER_SECOND };
    return copy_to_program(buffer, timespec, sizeof timespec);
}

static long linux_getrandom(word buffer, word len)
{
    if (!program_can(buffer, len, PERM_W)) return -EFAULT;
    for (word done = 0; done < len; done += MAX_RANDOM_BYTES)
        if (random_bytes((char *)buffer + done, min_word(len - done, MAX_RANDOM_BYTES))) return -ENOMEM;
    return len;
}

long stub_serve(word a0, word a1, word a2, word a3, word a4, word a5, word a6, word number)
{
    (void)a4, (void)a5, (void)a6;
    switch (number) {
    case LINUX_READ: return linux_read(a0, a1, a2);
    case LINUX_WRITE: return linux_write(a0, a1, a2);
    case LINUX_WRITEV: return linux_writev(a0, a1, a2);
    case LINUX_NEWFSTATAT: return linux_newfstatat(a0, a1, a2, a3);
    case LINUX_FSTAT: return linux_fstat(a0, a1);
    case LINUX_EXIT:
    case LINUX_EXIT_GROUP: process_exit((uint8_t)a0);
    case LINUX_SET_TID_ADDRESS:
    case LINUX_GETPID:
    case LINUX_GETTID: return OWN_ID;
    case LINUX_FUTEX: return (a1 & FUTEX_COMMAND) == FUTEX_WAKE ? 0 : -ENOSYS; /* nobody can be waiting */
    case LINUX_CLOCK_GETTIME: return linux_clock_gettime(a0, a1);
    case LINUX_TGKILL: return linux_tgkill(a0, a1, a2);
    case LINUX_RT_SIGPROCMASK: return linux_rt_sigprocmask(a0, a1, a2, a3);
    case LINUX_BRK: return linux_brk(a0);
    case LINUX_MUNMAP: return linux_munmap(a0, a1);
    case LINUX_MMAP: return linux_mmap(a0, a1, a2, a3);
    case LINUX_MPROTECT: return linux_mprotect(a0, a1, a2);
    case LINUX_GETRANDOM: return linux_getrandom(a0, a1);
    default: return -ENOSYS;
    }
}
