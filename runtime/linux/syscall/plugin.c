/* The personality of a plugin: the calls that a C library needs, for a guest inside someone else's process.
 * It installs no signal handler, and the host never gets SIGPIPE. */
#include "linux/memory.h"
#include "linux/syscall.h"

#include <limits.h>
#include <linux/futex.h>
#include <poll.h>
#include <sched.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <unistd.h>

enum {
    PLUGIN_PID = 1,
    STREAM_COUNT = 3,
    SLICE_MS = 2, /* a blocked call looks this often whether it is cancelled */
    CHUNK_BYTES = PIPE_BUF,
    CANCELLED = HOST_RESTART,
};

/* All that Linux keeps for one instance. It is plain data, which a snapshot copies. */
struct plugin {
    struct memory memory;
    uint64_t stack_size; /* what getrlimit() reports */
    uint64_t signal_mask, signals_pending, signals_ignored;
    uint32_t closed_streams;
};

static bool is_cancelled(const struct call *call)
{
    return call->io->cancel && __atomic_load_n(call->io->cancel, __ATOMIC_RELAXED);
}

static long succeed(__attribute__((unused)) struct call *call) { return 0; }

/* ---- Memory ---- */

static long plugin_brk(struct call *call) { return memory_brk(&call->plugin->memory, call->raw); }
static long plugin_munmap(struct call *call) { return memory_munmap(&call->plugin->memory, call->raw); }
static long plugin_mremap(struct call *call) { return memory_mremap(&call->plugin->memory, call->raw); }
static long plugin_mprotect(struct call *call) { return memory_mprotect(&call->plugin->memory, call->raw); }
static long plugin_madvise(struct call *call) { return memory_madvise(&call->plugin->memory, call->raw); }
static long plugin_riscv_flush_icache(struct call *call) { return rvbox_sandbox_flush_code(call->box), 0; }

/* Shared pages would outlive a reset, and be shared with a forked host. */
static long plugin_mmap(struct call *call)
{
    if ((call->raw[3] & MAP_TYPE) == MAP_SHARED_VALIDATE) return -EINVAL;
    uint64_t args[CALL_MAX_ARGUMENTS];
    memcpy(args, call->raw, sizeof args);
    if ((args[3] & MAP_TYPE) == MAP_SHARED) args[3] ^= MAP_SHARED | MAP_PRIVATE;
    return memory_mmap(&call->plugin->memory, args, -1);
}

/* ---- Streams ---- */

static bool is_open(const struct call *call)
{
    uint32_t stream = (uint32_t)call->raw[0];
    return stream < STREAM_COUNT && !(call->plugin->closed_streams >> stream & 1);
}

static long plugin_ioctl(__attribute__((unused)) struct call *call) { return -ENOTTY; }
static long plugin_lseek(__attribute__((unused)) struct call *call) { return -ESPIPE; }

static long plugin_close(struct call *call)
{
    if (!is_open(call)) return -EBADF;
    call->plugin->closed_streams |= 1U << (uint32_t)call->raw[0];
    return 0;
}

static long wait_until_ready(const struct call *call, int fd, short events)
{
    struct pollfd entry = { fd, events, 0 };
    while (!is_cancelled(call))
        if (poll(&entry, 1, call->io->cancel ? SLICE_MS : -1) > 0) return 0;
    return CANCELLED;
}

static long write_without_sigpipe(int fd, const void *bytes, size_t length)
{
    sigset_t pipe_only, old, pending;
    sigemptyset(&pipe_only);
    sigaddset(&pipe_only, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &pipe_only, &old);
    bool was_blocked = sigismember(&old, SIGPIPE);
    bool was_pending = was_blocked && !sigpending(&pending) && sigismember(&pending, SIGPIPE);
    long result = host_result(write(fd, bytes, length));
    if (result == -EPIPE && !was_pending) sigtimedwait(&pipe_only, NULL, &(struct timespec){ 0 });
    if (!was_blocked) pthread_sigmask(SIG_SETMASK, &old, NULL);
    return result;
}

/* A pipe that polls as writable takes one chunk without blocking. */
static long write_chunk(const struct call *call, uint64_t address, size_t length)
{
    const rvbox_system_call *io = call->io;
    int stream = (int)call->raw[0], fd = io->streams[stream];
    char chunk[CHUNK_BYTES];
    long error = is_cancelled(call) ? CANCELLED : rvbox_read(call->box, address, chunk, length) ? -EFAULT : 0;
    if (error) return error;
    if (io->output) io->output(io->user, stream, chunk, length);
    if (io->output || fd < 0) return (long)length;
    return (error = wait_until_ready(call, fd, POLLOUT)) ? error : write_without_sigpipe(fd, chunk, length);
}

static long write_stream(const struct call *call, uint64_t address, uint64_t length)
{
    if ((int)call->raw[0] == STDIN_FILENO) return -EBADF;
    if (!rvbox_host_address(call->box, address, length)) return -EFAULT;
    uint64_t done = 0;
    while (done < length) {
        long result =
            write_chunk(call, address + done, length - done < CHUNK_BYTES ? length - done : CHUNK_BYTES);
        if (result == -EINTR || result == -EAGAIN) continue;
        if (result <= 0) return done ? (long)done : result;
        done += result;
    }
    return (long)done;
}

static long read_stream(const struct call *call, uint64_t address, uint64_t length)
{
    if ((int)call->raw[0] != STDIN_FILENO) return -EBADF;
    if (!rvbox_host_address(call->box, address, length)) return -EFAULT;
    int fd = call->io->streams[STDIN_FILENO];
    if (fd < 0 || !length) return 0;
    char chunk[CHUNK_BYTES];
    long result;
    do
        if (!(result = wait_until_ready(call, fd, POLLIN)))
            result = host_result(read(fd, chunk, length < sizeof chunk ? length : sizeof chunk));
    while (result == -EINTR || result == -EAGAIN);
    return result > 0 && rvbox_write(call->box, address, chunk, result) ? -EFAULT : result;
}

static long transfer_vector(const struct call *call, bool reads)
{
    if (call->raw[2] > IOV_MAX) return -EINVAL;
    long total = 0;
    for (uint64_t i = 0; i < call->raw[2]; i++) {
        struct guest_iovec piece;
        long result =
            rvbox_read(call->box, call->raw[1] + i * sizeof piece, &piece, sizeof piece) ? -EFAULT : 0;
        if (!result) result = (reads ? read_stream : write_stream)(call, piece.base, piece.length);
        if (result < 0) return total ? total : result;
        total += result;
        if ((uint64_t)result < piece.length || (reads && result)) break;
    }
    return total;
}

static long plugin_read(struct call *call) { return read_stream(call, call->raw[1], call->raw[2]); }
static long plugin_write(struct call *call) { return write_stream(call, call->raw[1], call->raw[2]); }
static long plugin_readv(struct call *call) { return transfer_vector(call, true); }
static long plugin_writev(struct call *call) { return transfer_vector(call, false); }

/* Each stream looks like a terminal's device, so that the C library writes whole lines at once. */
static long stat_stream(struct guest_stat *out)
{
    enum { PTY_MAJOR = 136 };
    *out = (struct guest_stat){
        .mode = S_IFCHR | 0600, .nlink = 1, .rdev = PTY_MAJOR << 8, .blksize = CHUNK_BYTES
    };
    return 0;
}

static long plugin_fstat(struct call *call) { return stat_stream(call->arg[1].p); }

static long plugin_newfstatat(struct call *call)
{
    if (*(char *)call->arg[1].p || !(call->raw[3] & AT_EMPTY_PATH)) return -ENOENT;
    return is_open(call) ? stat_stream(call->arg[2].p) : -EBADF;
}

/* ---- Time ---- */

/* The process's CPU time would tell of the host's other work. */
static clockid_t clock_of(const struct call *call)
{
    return (int)call->raw[0] == CLOCK_PROCESS_CPUTIME_ID ? CLOCK_THREAD_CPUTIME_ID : (int)call->raw[0];
}

static long plugin_clock_gettime(struct call *call)
{
    return host_result(clock_gettime(clock_of(call), call->arg[1].p));
}
static long plugin_clock_getres(struct call *call)
{
    return host_result(clock_getres(clock_of(call), call->arg[1].p));
}

/* Turns a guest's timeout into a time on `clock`. */
static long to_deadline(const struct timespec *given, clockid_t clock, bool absolute, uint64_t *out)
{
    const int64_t longest = INT64_MAX / NS_PER_SECOND / 2;
    if (given->tv_sec < 0 || given->tv_nsec < 0 || given->tv_nsec >= NS_PER_SECOND) return -EINVAL;
    *out = (given->tv_sec < longest ? given->tv_sec : longest) * NS_PER_SECOND + given->tv_nsec +
           (absolute ? 0 : clock_now_ns(clock));
    return 0;
}

/* Waits for a wake on `word`, while it holds `value`. Gives the futex's result. */
static long wait_on(const struct call *call, void *word, uint32_t value, clockid_t clock, uint64_t deadline)
{
    for (bool first = true; !is_cancelled(call); first = false) {
        uint64_t now = clock_now_ns(clock), left = deadline > now ? deadline - now : 0;
        struct timespec slice =
            timespec_of_ns(call->io->cancel && left > SLICE_MS * 1000000 ? SLICE_MS * 1000000 : left);
        long result = host_result(syscall(SYS_futex, word, FUTEX_WAIT_PRIVATE, value, &slice, NULL, 0));
        if (result == -EAGAIN && !first) return 0; /* the wake came between two slices */
        if (!left || (result != -ETIMEDOUT && result != -EINTR)) return result;
    }
    return CANCELLED;
}

static long sleep_until(const struct call *call, clockid_t clock, bool absolute, const struct timespec *given)
{
    uint32_t never_woken = 0;
    uint64_t deadline;
    long result = clock == CLOCK_THREAD_CPUTIME_ID ? -EINVAL : to_deadline(given, clock, absolute, &deadline);
    while (!result) result = wait_on(call, &never_woken, 0, clock, deadline);
    return result == -ETIMEDOUT ? 0 : result;
}

static long plugin_nanosleep(struct call *call)
{
    return sleep_until(call, CLOCK_MONOTONIC, false, call->arg[0].p);
}
static long plugin_clock_nanosleep(struct call *call)
{
    return sleep_until(call, clock_of(call), call->raw[1] & TIMER_ABSTIME, call->arg[2].p);
}
static long plugin_sched_yield(__attribute__((unused)) struct call *call) { return sched_yield(); }

static long plugin_futex(struct call *call)
{
    const uint64_t *args = call->raw;
    int command = (int)args[1] & FUTEX_CMD_MASK;
    void *word = rvbox_host_address(call->box, args[0], sizeof(uint32_t));
    if (!word) return -EFAULT;
    if (command == FUTEX_WAKE || command == FUTEX_WAKE_BITSET)
        return host_result(syscall(SYS_futex, word, FUTEX_WAKE_PRIVATE, (int)args[2], NULL, NULL, 0));
    if (command != FUTEX_WAIT && command != FUTEX_WAIT_BITSET) return -ENOSYS;
    clockid_t clock = args[1] & FUTEX_CLOCK_REALTIME ? CLOCK_REALTIME : CLOCK_MONOTONIC;
    uint64_t deadline = INT64_MAX;
    struct timespec given;
    if (args[3] && rvbox_read(call->box, args[3], &given, sizeof given)) return -EFAULT;
    long error = args[3] ? to_deadline(&given, clock, command == FUTEX_WAIT_BITSET, &deadline) : 0;
    return error ? error : wait_on(call, word, (uint32_t)args[2], clock, deadline);
}

/* ---- Signals: no handler is ever called, so a signal is ignored, blocked or fatal ---- */

static long plugin_rt_sigaction(struct call *call)
{
    uint64_t *ignored = &call->plugin->signals_ignored;
    struct guest_action *wanted = call->arg[1].p, *old = call->arg[2].p;
    int signal = (int)call->raw[0];
    if (signal < 1 || signal > GUEST_SIGNALS || (wanted && UNBLOCKABLE_SIGNALS & SIGNAL_BIT(signal)))
        return -EINVAL;
    if (old && *ignored & SIGNAL_BIT(signal)) old->handler = GUEST_SIG_IGN;
    if (wanted)
        *ignored =
            wanted->handler == GUEST_SIG_IGN ? *ignored | SIGNAL_BIT(signal) : *ignored & ~SIGNAL_BIT(signal);
    return 0;
}

static long plugin_rt_sigprocmask(struct call *call)
{
    uint64_t *set = call->arg[1].p, *old = call->arg[2].p;
    if (old) *old = call->plugin->signal_mask;
    return !set || mask_change(&call->plugin->signal_mask, (int)call->raw[0], *set) ? 0 : -EINVAL;
}

/* For kill, tkill and tgkill, whose last two arguments are the target and the signal. */
static long plugin_kill(struct call *call)
{
    const uint64_t *target = call->raw + (call->number == NR_tgkill);
    uint32_t signal = target[1];
    if (signal > GUEST_SIGNALS) return -EINVAL;
    if ((uint32_t)*target > PLUGIN_PID) return -ESRCH;
    if (signal) call->plugin->signals_pending |= SIGNAL_BIT(signal) & ~HARMLESS_SIGNALS;
    return 0;
}

/* ---- The rest ---- */

static long plugin_getpid(__attribute__((unused)) struct call *call) { return PLUGIN_PID; }
static long plugin_exit(__attribute__((unused)) struct call *call) { return CALL_NO_RESULT; }

static long plugin_prlimit64(struct call *call)
{
    uint64_t value = (int)call->raw[1] == RLIMIT_STACK ? call->plugin->stack_size : RLIM_INFINITY;
    if (call->arg[3].p) *(struct rlimit *)call->arg[3].p = (struct rlimit){ value, value };
    return call->arg[2].p ? -EPERM : 0;
}

static long plugin_getrandom(struct call *call)
{
    char chunk[CHUNK_BYTES];
    long length = host_result(getrandom(chunk, call->raw[1] < sizeof chunk ? call->raw[1] : sizeof chunk, 0));
    return length > 0 && rvbox_write(call->box, call->raw[0], chunk, length) ? -EFAULT : length;
}

static long acquire(struct call *call, int i, unsigned kind)
{
    if (kind == ARG_FD && !is_open(call)) return -EBADF;
    return kind == ARG_CLOCK && (uint32_t)call->raw[i] > CLOCK_BOOTTIME ? -EINVAL : 0;
}

#define SERVES(name) [NR_##name] = plugin_##name
// clang-format off
const struct personality plugin_personality = { .acquire = acquire, .handlers = {
    SERVES(brk), SERVES(mmap), SERVES(munmap), SERVES(mremap), SERVES(mprotect), SERVES(madvise),
    SERVES(riscv_flush_icache),
    SERVES(read), SERVES(write), SERVES(readv), SERVES(writev), SERVES(fstat), SERVES(newfstatat),
    SERVES(ioctl), SERVES(lseek), SERVES(close),
    SERVES(clock_gettime), SERVES(clock_getres), SERVES(nanosleep), SERVES(clock_nanosleep), SERVES(futex),
    SERVES(sched_yield),
    SERVES(rt_sigaction), SERVES(rt_sigprocmask), SERVES(kill), [NR_tkill] = plugin_kill, [NR_tgkill] = plugin_kill,
    SERVES(getpid), [NR_gettid] = plugin_getpid, [NR_set_tid_address] = plugin_getpid,
    SERVES(exit), [NR_exit_group] = plugin_exit, SERVES(prlimit64), SERVES(getrandom), [NR_set_robust_list] = succeed,
} };
// clang-format on

rvbox_system_outcome plugin_serve(void *state, const rvbox_system_call *io, bool traces, int *code)
{
    struct plugin *plugin = state;
    plugin->memory.box = io->box; /* a snapshot's copy names another */
    int saved = errno;
    long result = call_dispatch(&plugin_personality,
                                &(struct call){ io->box, traces, .plugin = plugin, .io = io }, io->cpu);
    errno = saved;
    if (result == CANCELLED) return RVBOX_SYSTEM_CANCELLED;
    if (result == CALL_NO_RESULT) return *code = (int)(io->cpu->x[RVBOX_A0] & 0xff), RVBOX_SYSTEM_EXIT;

    uint64_t due = plugin->signals_pending & ~plugin->signal_mask, fatal = due & ~plugin->signals_ignored;
    plugin->signals_pending &= ~due;
    if (fatal) *code = __builtin_ctzll(fatal) + 1;
    return fatal ? RVBOX_SYSTEM_KILLED : RVBOX_SYSTEM_SERVED;
}

static void start(void *state, uint64_t image_end, uint64_t stack_size, uint64_t memory_limit)
{
    *(struct plugin *)state =
        (struct plugin){ { .brk_start = image_end, .brk = image_end, .limit = memory_limit },
                         .stack_size = stack_size };
}

static rvbox_system_outcome serve(void *state, const rvbox_system_call *io, int *code)
{
    return plugin_serve(state, io, false, code);
}

const rvbox_system *rvbox_linux_system(void)
{
    static const rvbox_system system = { sizeof(struct plugin), start, serve };
    return &system;
}
