/* Waiting for descriptors. */
#include "linux/signals.h"

#include <poll.h>
#include <sys/epoll.h>

/* Polls entries that hold the guest's numbers. */
static long poll_guest_fds(struct call *call, struct pollfd *entries, size_t count, struct timespec *timeout,
                           const uint64_t *mask, size_t mask_size)
{
    struct held {
        struct file *file;
        int fd;
    } *held = calloc(count + 1, sizeof *held);
    if (!held) return -ENOMEM;
    for (size_t i = 0; i < count; i++) {
        held[i] = (struct held){ fds_get(&call->process->fds, entries[i].fd), entries[i].fd };
        /* No host descriptor is this high, so the host reports POLLNVAL. */
        if (entries[i].fd >= 0) entries[i].fd = held[i].file ? held[i].file->host : INT_MAX;
    }
    long result = HOST_CALL(ppoll, entries, count, timeout, mask, mask_size);
    for (size_t i = 0; i < count; i++) {
        entries[i].fd = held[i].fd;
        file_put(held[i].file);
    }
    free(held);
    return result;
}

long sys_ppoll(struct call *call)
{
    size_t count = (uint32_t)call->raw[1], bytes = count * sizeof(struct pollfd);
    if (count && !fds_allow((int)(count - 1))) return -EINVAL;
    struct pollfd *entries = malloc(bytes + 1);
    long result = entries ? guest_read(call->raw[0], entries, bytes) : -ENOMEM;
    if (!result) result = poll_guest_fds(call, entries, count, call->arg[2].p, call->arg[3].p, call->raw[4]);
    if (result >= 0 && guest_write(call->raw[0], entries, bytes)) result = -EFAULT;
    free(entries);
    return result;
}

/* select() is served by poll(). For each of its three sets: what to ask for, and what counts as ready. */
enum { SETS = 3, LONG_BITS = 64 };
static const short asked[SETS] = { POLLIN, POLLOUT, POLLPRI };
static const short ready[SETS] = { POLLIN | POLLHUP | POLLERR, POLLOUT | POLLERR, POLLPRI };

static size_t entries_of_sets(const uint64_t *sets, size_t longs, int limit, struct pollfd *entries)
{
    size_t count = 0;
    for (int fd = 0; fd < limit; fd++) {
        short events = 0;
        for (int set = 0; set < SETS; set++)
            if (sets[set * longs + fd / LONG_BITS] >> fd % LONG_BITS & 1) events |= asked[set];
        if (events) entries[count++] = (struct pollfd){ fd, events, 0 };
    }
    return count;
}

static long sets_of_entries(struct pollfd *entries, size_t count, uint64_t *sets, size_t longs)
{
    long total = 0;
    memset(sets, 0, SETS * longs * sizeof *sets);
    for (struct pollfd *entry = entries; entry < entries + count; entry++) {
        if (entry->revents & POLLNVAL) return -EBADF;
        for (int set = 0; set < SETS; set++) {
            if (!(entry->events & asked[set] && entry->revents & ready[set])) continue;
            sets[set * longs + entry->fd / LONG_BITS] |= UINT64_C(1) << entry->fd % LONG_BITS;
            total++;
        }
        /* poll() always reports a hang-up, but select() goes on waiting unless a set asks for it. */
        if (entry->revents) entry->fd = -1;
    }
    return total;
}

static long select_sets(struct call *call, int limit, uint64_t *sets, size_t longs, struct pollfd *entries)
{
    for (int set = 0; set < SETS; set++)
        if (call->raw[1 + set] && guest_read(call->raw[1 + set], sets + set * longs, longs * sizeof *sets))
            return -EFAULT;
    const struct guest_iovec *mask_at = call->arg[5].p;
    bool has_mask = mask_at && mask_at->base;
    uint64_t mask = 0;
    if (has_mask && guest_read(mask_at->base, &mask, sizeof mask)) return -EFAULT;
    if (has_mask && signals_begin_wait(call->thread, mask)) return -EINTR;
    uint64_t host_mask = mask & ~FAULT_SIGNALS;

    size_t count = entries_of_sets(sets, longs, limit, entries);
    long polled, result;
    do {
        polled = poll_guest_fds(call, entries, count, call->arg[4].p, has_mask ? &host_mask : NULL,
                                has_mask ? mask_at->length : 0);
        result = polled < 0 ? polled : sets_of_entries(entries, count, sets, longs);
    } while (polled && !result);
    signals_end_wait(call->thread, result);

    for (int set = 0; result >= 0 && set < SETS; set++)
        if (call->raw[1 + set] && guest_write(call->raw[1 + set], sets + set * longs, longs * sizeof *sets))
            return -EFAULT;
    return result;
}

long sys_pselect6(struct call *call)
{
    enum { USUAL_SET_SIZE = 1024 };
    int limit = (int)call->raw[0], table_size = call->process->fds.capacity;
    if (limit < 0) return -EINVAL;
    if (limit > USUAL_SET_SIZE && limit > table_size)
        limit = table_size > USUAL_SET_SIZE ? table_size : USUAL_SET_SIZE;
    size_t longs = (limit + LONG_BITS - 1) / LONG_BITS;
    uint64_t *sets = calloc(SETS * longs + 1, sizeof *sets);
    struct pollfd *entries = malloc((limit + 1) * sizeof *entries);
    long result = sets && entries ? select_sets(call, limit, sets, longs, entries) : -ENOMEM;
    free(sets);
    free(entries);
    return result;
}

long sys_epoll_ctl(struct call *call)
{
    const struct guest_epoll_event *given = call->arg[3].p;
    struct epoll_event event;
    if (given) {
        event = (struct epoll_event){ given->events, { .u64 = given->data } };
        call->arg[3].p = &event;
    }
    return call_pass_on(call);
}

long sys_epoll_pwait(struct call *call)
{
    enum { BATCH = 1024 };
    struct epoll_event events[BATCH];
    struct guest_epoll_event converted[BATCH];
    call->arg[1].p = events;
    if ((int)call->raw[2] > BATCH) call->arg[2].n = BATCH;
    long count = call_pass_on(call);
    for (long i = 0; i < count; i++)
        converted[i] = (struct guest_epoll_event){ events[i].events, 0, events[i].data.u64 };
    return count > 0 && guest_write(call->raw[1], converted, count * sizeof *converted) ? -EFAULT : count;
}
