#include "cache/samples.h"

#include "cache/units.h"
#include "support/file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

int samples_open(const struct cache_key *key)
{
    int folder = units_open_cache(true);
    if (folder < 0) return -1;
    int fd = openat(folder, key->samples.text, O_RDWR | O_CREAT | O_APPEND | O_NOFOLLOW | O_CLOEXEC, 0600);
    if (fd >= 0) fchmod(fd, 0600); /* whatever the guest's umask */
    close(folder);
    return fd;
}

/* The file is the addresses in order. Runs append to it at once, and a wrong one only misleads a round. */
static void merge(struct samples *samples, int fd)
{
    enum { SIZE = sizeof *samples->latest, MOST_KEPT = 1 << 20 };
    uint64_t batch[SAMPLE_BATCH];
    for (int k = 0; k < SAMPLE_BATCH; k++)
        batch[k] = samples->latest[(samples->count - SAMPLE_BATCH + k) % SAMPLE_WINDOW];
    if (samples->count > MOST_KEPT || !file_size_is_allowed(UINT32_MAX)) return;
    bool is_written = write(fd, batch, sizeof batch) == sizeof batch;
    uint64_t count = lseek(fd, 0, SEEK_END) / SIZE;
    if (!is_written && ftruncate(fd, count * SIZE)) return;
    if (count <= samples->count) return;
    for (uint64_t at = count > SAMPLE_WINDOW ? count - SAMPLE_WINDOW : 0, length; at < count; at += length) {
        length =
            SAMPLE_WINDOW - at % SAMPLE_WINDOW < count - at ? SAMPLE_WINDOW - at % SAMPLE_WINDOW : count - at;
        if (pread(fd, &samples->latest[at % SAMPLE_WINDOW], length * SIZE, at * SIZE) < 0) return;
    }
    samples->count = count;
}

bool samples_add(struct samples *samples, const struct cache_key *key, uint64_t address)
{
    samples->latest[samples->count++ % SAMPLE_WINDOW] = address;
    if (++samples->taken % SAMPLE_BATCH) return false;
    int fd = samples_open(key);
    if (fd >= 0) merge(samples, fd), close(fd);
    return true;
}
