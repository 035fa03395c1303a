/* The portable calls on the three standard streams, which the console driver carries to the host's. */
#include "bootstrap/stub/stub.h"
#include "kernel/shared/string.h"

enum { STDIN, STDOUT, STDERR };
enum { POLLIN = 1, POLLPRI = 2, POLLOUT = 4, POLLERR = 8, POLLHUP = 0x10, POLLNVAL = 0x20 };
enum { MAX_VECTORS = 1024, MODE_TYPE = 0170000, MODE_REGULAR = 0100000 };

/* RV64 Linux's. */
struct stat {
    uint64_t dev, ino;
    uint32_t mode, nlink, uid, gid;
    uint64_t rdev, padding, size;
    uint32_t block_size, more_padding;
    uint64_t blocks, times[6], unused;
};
_Static_assert(sizeof(struct stat) == 128, "the size that Linux gives it");

struct vector {
    word base, len;
};

struct pollfd {
    int32_t fd;
    uint16_t events, found;
};

bool stream_is_open(word fd) { return fd <= STDERR && !(state->closed_streams & 1U << fd); }

long linux_close(word fd)
{
    if (!stream_is_open(fd)) return -EBADF;
    state->closed_streams |= 1U << fd;
    return 0;
}

static bool is_file(word fd) { return (block->host.streams[fd].mode & MODE_TYPE) == MODE_REGULAR; }

long linux_lseek(word fd)
{
    if (!stream_is_open(fd)) return -EBADF;
    if (is_file(fd)) stub_lacks(LINUX_lseek);
    return -ESPIPE;
}

/* Another thread may unmap the buffer while this one waits, so each copy checks it again. */
static long read_input(word buffer, word len)
{
    word done = 0;
    while (done < len) {
        long got = stub_request(WIRE_STDIN, min_word(len - done, WIRE_MAX_PAYLOAD));
        if (got > 0) got = copy_to_program(buffer + done, slots[own_slot()].transfer, got) ?: got;
        if (got < 0) return done ? (long)done : got;
        done += got;
        /* Only a file is sure to have more without a wait, and programs expect its reads to be whole. */
        if (!is_file(STDIN) || got < WIRE_MAX_PAYLOAD) break;
    }
    return done;
}

/* One thread reads at a time. Each waiting request costs the console driver a handle and the lent pages, and
 * a crowd of them would leave it none for output. */
long linux_read(word fd, word buffer, word len)
{
    if (fd != STDIN || !stream_is_open(fd)) return -EBADF;
    if (!program_can(buffer, len, PERM_W)) return -EFAULT;
    if (!len) return 0;
    while ((self()->awaits_input = state->is_reading)) stub_sleep(WIRE_FOREVER);
    state->is_reading = true;
    long result = read_input(buffer, len);
    state->is_reading = false;
    for (word i = 0; i < MAX_THREADS; i++)
        if (state->threads[i].awaits_input) thread_wake(i + 1);
    return result;
}

static long send_output(word fd, word len)
{
    return stub_request(fd == STDOUT ? WIRE_STDOUT : WIRE_STDERR, len);
}

long linux_write(word fd, word buffer, word len)
{
    if (fd == STDIN || !stream_is_open(fd)) return -EBADF;
    if (!program_can(buffer, len, PERM_R)) return -EFAULT;
    for (word done = 0, chunk; done < len; done += chunk) {
        chunk = min_word(len - done, WIRE_MAX_PAYLOAD);
        long result =
            copy_from_program(slots[own_slot()].transfer, buffer + done, chunk) ?: send_output(fd, chunk);
        if (result < 0) return done ? (long)done : result;
    }
    return len;
}

static long each_vector(long (*transfer)(word, word, word), word fd, word vectors, word count, bool only_one)
{
    long total = transfer(fd, 0, 0); /* which checks the descriptor */
    if (total) return total;
    if (count > MAX_VECTORS) return -EINVAL;
    for (word i = 0; i < count && !(only_one && total); i++) {
        struct vector vector;
        long done = copy_from_program(&vector, vectors + i * sizeof vector, sizeof vector)
                        ?: transfer(fd, vector.base, vector.len);
        if (done < 0) return total ?: done;
        total += done;
        if ((word)done < vector.len) break;
    }
    return total;
}

long linux_readv(word fd, word vectors, word count)
{
    return each_vector(linux_read, fd, vectors, count, !is_file(STDIN));
}

/* Joins the pieces in the thread's `transfer` buffer. Returns their length, or 0 if that cannot be done. */
static word gather(word vectors, word count)
{
    word len = 0;
    struct vector vector;
    for (word i = 0; i < count; i++, len += vector.len)
        if (copy_from_program(&vector, vectors + i * sizeof vector, sizeof vector) ||
            vector.len > WIRE_MAX_PAYLOAD - len ||
            copy_from_program(slots[own_slot()].transfer + len, vector.base, vector.len))
            return 0;
    return len;
}

/* Pieces that fit in one request go in one, so that no other thread's output comes between them. */
long linux_writev(word fd, word vectors, word count)
{
    word len = fd != STDIN && stream_is_open(fd) && count <= MAX_VECTORS ? gather(vectors, count) : 0;
    return len ? send_output(fd, len) : each_vector(linux_write, fd, vectors, count, false);
}

static const struct wire_poll nothing_watched = { 0, { WIRE_UNWATCHED, WIRE_UNWATCHED, WIRE_UNWATCHED } };

static void watch(struct wire_poll *poll, word fd, uint16_t events)
{
    poll->events[fd] = poll->events[fd] == WIRE_UNWATCHED ? events : poll->events[fd] | events;
}

/* Has the host wait for the events, or sleeps here if there are none to wait for. Leaves what remains of the
 * timeout in the program's timespec. */
static long await_events(struct wire_poll *poll, word timeout, bool must_not_wait)
{
    uint64_t deadline;
    long result = read_deadline(timeout, RELATIVE, &deadline);
    if (result) return result;
    if (!memcmp(poll->events, nothing_watched.events, sizeof poll->events)) {
        while (!must_not_wait && stub_sleep(deadline)) continue;
        memset(poll->events, 0, sizeof poll->events);
    } else {
        poll->timeout_ns = must_not_wait ? 0 : time_left(deadline);
        memcpy(slots[own_slot()].transfer, poll, sizeof *poll);
        result = stub_request(WIRE_POLL, sizeof *poll);
        if (result < 0) return result;
        memcpy(poll, slots[own_slot()].transfer, sizeof *poll);
    }
    if (timeout && deadline != WIRE_FOREVER) write_timespec(timeout, time_left(deadline));
    return 0;
}

long linux_ppoll(word fds, word count, word timeout)
{
    if (count > MAX_VECTORS) return -EINVAL;
    struct pollfd *first = (struct pollfd *)fds;
    if (!program_can(fds, count * sizeof *first, PERM_W)) return -EFAULT;
    struct wire_poll poll = nothing_watched;
    bool has_invalid = false;
    for (const struct pollfd *entry = first; entry < first + count; entry++) {
        int32_t fd = entry->fd;
        if (stream_is_open(fd))
            watch(&poll, fd, entry->events);
        else
            has_invalid |= fd >= 0;
    }

    long ready = await_events(&poll, timeout, has_invalid);
    if (ready) return ready;
    if (!program_can(fds, count * sizeof *first, PERM_W)) return -EFAULT;
    for (struct pollfd *entry = first; entry < first + count; entry++) {
        int32_t fd = entry->fd;
        entry->found = stream_is_open(fd) ? poll.events[fd] & (entry->events | POLLERR | POLLHUP)
                       : fd >= 0          ? POLLNVAL
                                          : 0;
        ready += entry->found != 0;
    }
    return ready;
}

/* No descriptor past the first byte of a set is ever open, so only that byte changes. */
long linux_pselect6(word count, const word sets[3], word timeout)
{
    static const uint16_t events[] = { POLLIN | POLLHUP | POLLERR, POLLOUT | POLLERR, POLLPRI };
    struct wire_poll poll = nothing_watched;
    uint8_t asked[3] = { 0 };
    if (count > MAX_VECTORS) return -EINVAL;
    for (int i = 0; i < 3; i++)
        for (word fd = 0; sets[i] && fd < count; fd++) {
            uint8_t byte;
            if (copy_from_program(&byte, sets[i] + fd / 8, 1)) return -EFAULT;
            if (!(byte >> fd % 8 & 1)) continue;
            if (!stream_is_open(fd)) return -EBADF;
            watch(&poll, fd, events[i]);
            asked[i] |= 1 << fd;
        }

    long ready = await_events(&poll, timeout, false);
    for (int i = 0; i < 3 && ready >= 0; i++) {
        uint8_t found = 0;
        for (word fd = STDIN; fd <= STDERR; fd++)
            found |= (poll.events[fd] & events[i] ? 1 << fd : 0) & asked[i];
        if (sets[i] && count && copy_to_program(sets[i], &found, 1)) return -EFAULT;
        ready += __builtin_popcount(found);
    }
    return ready;
}

long linux_fstat(word fd, word buffer)
{
    if (!stream_is_open(fd)) return -EBADF;
    const struct stat stat = {
        .mode = block->host.streams[fd].mode,
        .nlink = 1,
        .rdev = block->host.streams[fd].rdev,
        .size = block->host.streams[fd].size,
        .block_size = block->host.streams[fd].block_size,
    };
    return copy_to_program(buffer, &stat, sizeof stat);
}
