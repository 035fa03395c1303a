/* The calls that a C library needs, for a guest inside someone else's process. */
#include "linux/call_table.h"
#include "linux/guest_abi.h"
#include "linux/host.h"
#include "linux/memory.h"
#include "linux/rvbox_linux.h"

#include <limits.h>
#include <linux/futex.h>
#include <poll.h>
#include <sched.h>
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

struct request {
    rvbox_linux_plugin *plugin;
    const rvbox_linux_plugin_io *io;
    rvbox_sandbox *box;
    uint64_t *args;
};

static bool is_cancelled(const struct request *request)
{
    return request->io->cancel && __atomic_load_n(request->io->cancel, __ATOMIC_RELAXED);
}

static long copy_in(const struct request *request, uint64_t address, void *to, size_t length)
{
    return rvbox_read(request->box, address, to, length) ? -EFAULT : 0;
}

static long copy_out(const struct request *request, uint64_t address, const void *from, size_t length)
{
    return rvbox_write(request->box, address, from, length) ? -EFAULT : 0;
}

/* ---- Memory ---- */

static long map_anonymous(struct memory *memory, const uint64_t *args)
{
    /* Shared pages would outlive a reset, and be shared with a forked host. */
    uint64_t private[6] = { args[0], args[1], args[2], args[3], args[4], args[5] };
    if ((args[3] & MAP_TYPE) == MAP_SHARED) private[3] ^= MAP_SHARED | MAP_PRIVATE;
    return (args[3] & MAP_TYPE) == MAP_SHARED_VALIDATE ? -EINVAL : memory_mmap(memory, private, -1);
}

static long change_memory(const struct request *request, long (*change)(struct memory *, const uint64_t *))
{
    rvbox_linux_plugin *plugin = request->plugin;
    while (__atomic_exchange_n(&plugin->lock, 1, __ATOMIC_ACQUIRE)) sched_yield();
    struct memory memory = { request->box, plugin->brk_start, plugin->brk, plugin->memory_limit,
                             plugin->out_of_memory };
    long result = change(&memory, request->args);
    plugin->brk = memory.brk;
    plugin->out_of_memory = memory.out_of_memory;
    __atomic_store_n(&plugin->lock, 0, __ATOMIC_RELEASE);
    return result;
}

/* ---- Streams ---- */

static bool is_open(const struct request *request)
{
    uint32_t stream = (uint32_t)request->args[0];
    return stream < STREAM_COUNT && !(request->plugin->closed_streams >> stream & 1);
}

static long wait_until_ready(const struct request *request, int fd, short events)
{
    struct pollfd entry = { fd, events, 0 };
    while (!is_cancelled(request))
        if (poll(&entry, 1, request->io->cancel ? SLICE_MS : -1) > 0) return 0;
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
static long write_chunk(const struct request *request, uint64_t address, size_t length)
{
    const rvbox_linux_plugin_io *io = request->io;
    int stream = (int)request->args[0], fd = io->streams[stream];
    char chunk[CHUNK_BYTES];
    long error = is_cancelled(request) ? CANCELLED : copy_in(request, address, chunk, length);
    if (error) return error;
    if (io->output) io->output(io->user, stream, chunk, length);
    if (io->output || fd < 0) return (long)length;
    return (error = wait_until_ready(request, fd, POLLOUT)) ? error
                                                            : write_without_sigpipe(fd, chunk, length);
}

static long write_stream(const struct request *request, uint64_t address, uint64_t length)
{
    if (!is_open(request) || (int)request->args[0] == STDIN_FILENO) return -EBADF;
    if (!rvbox_host_address(request->box, address, length)) return -EFAULT;
    uint64_t done = 0;
    while (done < length) {
        long result =
            write_chunk(request, address + done, length - done < CHUNK_BYTES ? length - done : CHUNK_BYTES);
        if (result == -EINTR || result == -EAGAIN) continue;
        if (result <= 0) return done ? (long)done : result;
        done += result;
    }
    return (long)done;
}

static long read_stream(const struct request *request, uint64_t address, uint64_t length)
{
    if (!is_open(request) || (int)request->args[0] != STDIN_FILENO) return -EBADF;
    if (!rvbox_host_address(request->box, address, length)) return -EFAULT;
    int fd = request->io->streams[STDIN_FILENO];
    if (fd < 0 || !length) return 0;
    char chunk[CHUNK_BYTES];
    long result;
    do
        if (!(result = wait_until_ready(request, fd, POLLIN)))
            result = host_result(read(fd, chunk, length < sizeof chunk ? length : sizeof chunk));
    while (result == -EINTR || result == -EAGAIN);
    return result > 0 && copy_out(request, address, chunk, result) ? -EFAULT : result;
}

static long transfer_vector(const struct request *request, bool reads)
{
    if (!is_open(request)) return -EBADF;
    if (request->args[2] > IOV_MAX) return -EINVAL;
    long total = 0;
    for (uint64_t i = 0; i < request->args[2]; i++) {
        struct guest_iovec piece;
        long result = copy_in(request, request->args[1] + i * sizeof piece, &piece, sizeof piece);
        if (!result) result = (reads ? read_stream : write_stream)(request, piece.base, piece.length);
        if (result < 0) return total ? total : result;
        total += result;
        if ((uint64_t)result < piece.length || (reads && result)) break;
    }
    return total;
}

/* Each stream looks like a terminal's device, so that the C library writes whole lines at once. */
static long stat_stream(const struct request *request, uint64_t address)
{
    enum { PTY_MAJOR = 136 };
    struct guest_stat info = {
        .mode = S_IFCHR | 0600, .nlink = 1, .rdev = PTY_MAJOR << 8, .blksize = CHUNK_BYTES
    };
    return is_open(request) ? copy_out(request, address, &info, sizeof info) : -EBADF;
}

static long stat_at(const struct request *request)
{
    char first;
    if (copy_in(request, request->args[1], &first, 1)) return -EFAULT;
    return first || !(request->args[3] & AT_EMPTY_PATH) ? -ENOENT : stat_stream(request, request->args[2]);
}

/* ---- Time ---- */

/* Clocks of CPU time would tell of the host's other work. */
static bool is_plain_clock(uint64_t clock)
{
    return (uint32_t)clock <= CLOCK_BOOTTIME && (int)clock != CLOCK_PROCESS_CPUTIME_ID;
}

static long read_clock(const struct request *request, int (*reader)(clockid_t, struct timespec *))
{
    struct timespec value;
    clockid_t clock = (clockid_t)request->args[0];
    if (clock == CLOCK_PROCESS_CPUTIME_ID) clock = CLOCK_THREAD_CPUTIME_ID;
    if (!is_plain_clock(clock) || reader(clock, &value)) return -EINVAL;
    return request->args[1] || reader == clock_gettime
               ? copy_out(request, request->args[1], &value, sizeof value)
               : 0;
}

/* Turns a guest's timeout into a time on `clock`. */
static long read_deadline(const struct request *request, uint64_t address, clockid_t clock, bool absolute,
                          uint64_t *out)
{
    const int64_t longest = INT64_MAX / NS_PER_SECOND / 2;
    struct timespec given;
    if (copy_in(request, address, &given, sizeof given)) return -EFAULT;
    if (given.tv_sec < 0 || given.tv_nsec < 0 || given.tv_nsec >= NS_PER_SECOND) return -EINVAL;
    *out = (given.tv_sec < longest ? given.tv_sec : longest) * NS_PER_SECOND + given.tv_nsec +
           (absolute ? 0 : clock_now_ns(clock));
    return 0;
}

/* Waits for a wake on `word`, while it holds `value`. Gives the futex's result. */
static long wait_on(const struct request *request, void *word, uint32_t value, clockid_t clock,
                    uint64_t deadline)
{
    for (bool first = true; !is_cancelled(request); first = false) {
        uint64_t now = clock_now_ns(clock), left = deadline > now ? deadline - now : 0;
        struct timespec slice =
            timespec_of_ns(request->io->cancel && left > SLICE_MS * 1000000 ? SLICE_MS * 1000000 : left);
        long result = host_result(syscall(SYS_futex, word, FUTEX_WAIT_PRIVATE, value, &slice, NULL, 0));
        if (result == -EAGAIN && !first) return 0; /* the wake came between two slices */
        if (!left || (result != -ETIMEDOUT && result != -EINTR)) return result;
    }
    return CANCELLED;
}

static long sleep_until(const struct request *request, uint64_t clock, bool absolute, uint64_t address)
{
    uint32_t never_woken = 0;
    uint64_t deadline;
    if (!is_plain_clock(clock) || (int)clock == CLOCK_THREAD_CPUTIME_ID) return -EINVAL;
    long result = read_deadline(request, address, (clockid_t)clock, absolute, &deadline);
    while (!result) result = wait_on(request, &never_woken, 0, (clockid_t)clock, deadline);
    return result == -ETIMEDOUT ? 0 : result;
}

static long futex(const struct request *request)
{
    const uint64_t *args = request->args;
    int command = (int)args[1] & FUTEX_CMD_MASK;
    void *word = rvbox_host_address(request->box, args[0], sizeof(uint32_t));
    if (!word) return -EFAULT;
    if (command == FUTEX_WAKE || command == FUTEX_WAKE_BITSET)
        return host_result(syscall(SYS_futex, word, FUTEX_WAKE_PRIVATE, (int)args[2], NULL, NULL, 0));
    if (command != FUTEX_WAIT && command != FUTEX_WAIT_BITSET) return -ENOSYS;
    clockid_t clock = args[1] & FUTEX_CLOCK_REALTIME ? CLOCK_REALTIME : CLOCK_MONOTONIC;
    uint64_t deadline = INT64_MAX;
    long error =
        args[3] ? read_deadline(request, args[3], clock, command == FUTEX_WAIT_BITSET, &deadline) : 0;
    return error ? error : wait_on(request, word, (uint32_t)args[2], clock, deadline);
}

/* ---- Signals: no handler is ever called, so a signal is ignored, blocked or fatal ---- */

static long set_action(const struct request *request)
{
    uint64_t *ignored = &request->plugin->signals_ignored;
    int signal = (int)request->args[0];
    if (signal < 1 || signal > GUEST_SIGNALS ||
        (request->args[1] && UNBLOCKABLE_SIGNALS & SIGNAL_BIT(signal)))
        return -EINVAL;
    struct guest_action old = { .handler = *ignored & SIGNAL_BIT(signal) ? GUEST_SIG_IGN : GUEST_SIG_DFL },
                        wanted = old;
    if (request->args[1] && copy_in(request, request->args[1], &wanted, sizeof wanted)) return -EFAULT;
    *ignored =
        wanted.handler == GUEST_SIG_IGN ? *ignored | SIGNAL_BIT(signal) : *ignored & ~SIGNAL_BIT(signal);
    return request->args[2] ? copy_out(request, request->args[2], &old, sizeof old) : 0;
}

static long set_mask(const struct request *request)
{
    uint64_t old = request->plugin->signal_mask, set;
    if (request->args[1]) {
        if (copy_in(request, request->args[1], &set, sizeof set)) return -EFAULT;
        if (!mask_change(&request->plugin->signal_mask, (int)request->args[0], set)) return -EINVAL;
    }
    return request->args[2] ? copy_out(request, request->args[2], &old, sizeof old) : 0;
}

static long send_signal(const struct request *request, uint64_t pid, uint64_t signal)
{
    if ((uint32_t)signal > GUEST_SIGNALS) return -EINVAL;
    if ((uint32_t)pid > PLUGIN_PID) return -ESRCH;
    if ((uint32_t)signal)
        request->plugin->signals_pending |= SIGNAL_BIT((uint32_t)signal) & ~HARMLESS_SIGNALS;
    return 0;
}

/* ---- The rest ---- */

static long get_limit(const struct request *request)
{
    uint64_t value = (int)request->args[1] == RLIMIT_STACK ? request->plugin->stack_size : RLIM_INFINITY;
    if (request->args[2]) return -EPERM;
    return request->args[3]
               ? copy_out(request, request->args[3], &(struct rlimit){ value, value }, sizeof(struct rlimit))
               : 0;
}

static long get_random(const struct request *request)
{
    char chunk[CHUNK_BYTES];
    long length =
        host_result(getrandom(chunk, request->args[1] < sizeof chunk ? request->args[1] : sizeof chunk, 0));
    return length > 0 && copy_out(request, request->args[0], chunk, length) ? -EFAULT : length;
}

static long serve(const struct request *request, uint64_t number)
{
    const uint64_t *args = request->args;
    switch (number) {
    case NR_brk: return change_memory(request, memory_brk);
    case NR_mmap: return change_memory(request, map_anonymous);
    case NR_munmap: return change_memory(request, memory_munmap);
    case NR_mremap: return change_memory(request, memory_mremap);
    case NR_mprotect: return change_memory(request, memory_mprotect);
    case NR_madvise: return change_memory(request, memory_madvise);
    case NR_riscv_flush_icache: rvbox_sandbox_flush_code(request->box); return 0;
    case NR_read: return read_stream(request, args[1], args[2]);
    case NR_write: return write_stream(request, args[1], args[2]);
    case NR_readv: return transfer_vector(request, true);
    case NR_writev: return transfer_vector(request, false);
    case NR_fstat: return stat_stream(request, args[1]);
    case NR_newfstatat: return stat_at(request);
    case NR_ioctl: return is_open(request) ? -ENOTTY : -EBADF;
    case NR_lseek: return is_open(request) ? -ESPIPE : -EBADF;
    case NR_close:
        if (!is_open(request)) return -EBADF;
        request->plugin->closed_streams |= 1U << (uint32_t)args[0];
        return 0;
    case NR_clock_gettime: return read_clock(request, clock_gettime);
    case NR_clock_getres: return read_clock(request, clock_getres);
    case NR_nanosleep: return sleep_until(request, CLOCK_MONOTONIC, false, args[0]);
    case NR_clock_nanosleep: return sleep_until(request, args[0], args[1] & TIMER_ABSTIME, args[2]);
    case NR_futex: return futex(request);
    case NR_sched_yield: return sched_yield();
    case NR_rt_sigaction: return set_action(request);
    case NR_rt_sigprocmask: return set_mask(request);
    case NR_kill:
    case NR_tkill: return send_signal(request, args[0], args[1]);
    case NR_tgkill: return send_signal(request, args[1], args[2]);
    case NR_getpid:
    case NR_gettid:
    case NR_set_tid_address: return PLUGIN_PID;
    case NR_set_robust_list: return 0;
    case NR_prlimit64: return get_limit(request);
    case NR_getrandom: return get_random(request);
    default: return -ENOSYS;
    }
}

rvbox_linux_outcome rvbox_linux_plugin_serve(rvbox_linux_plugin *plugin, const rvbox_linux_plugin_io *io,
                                             rvbox_sandbox *box, rvbox_cpu *cpu, int *code)
{
    uint64_t number = cpu->x[RVBOX_A7];
    if (number == NR_exit || number == NR_exit_group) {
        *code = (int)(cpu->x[RVBOX_A0] & 0xff);
        return RVBOX_LINUX_EXIT;
    }
    int saved = errno;
    long result = serve(&(struct request){ plugin, io, box, &cpu->x[RVBOX_A0] }, number);
    errno = saved;
    if (result == CANCELLED) {
        cpu->pc -= ECALL_BYTES;
        return RVBOX_LINUX_CANCELLED;
    }
    cpu->x[RVBOX_A0] = (uint64_t)result;

    uint64_t due = plugin->signals_pending & ~plugin->signal_mask, fatal = due & ~plugin->signals_ignored;
    if (due) plugin->signals_pending &= ~due;
    if (fatal) *code = __builtin_ctzll(fatal) + 1;
    return fatal ? RVBOX_LINUX_KILLED : RVBOX_LINUX_SERVED;
}
