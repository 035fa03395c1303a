#include "cli/shipped.h"

#include "abi/page.h"
#include "support/file.h"
#include "support/memory_file.h"
#include "support/message.h"
#include "support/quantity.h"
#include "support/thread.h"
#include "verify/verify.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum { WORTH_A_THREAD = 256 << 10, HEAD_START_NS = 2000000, NS_PER_SECOND = 1000000000 };

static struct artifact artifact;
static const char *name;
static bool is_first_load, is_trusted;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t one_more_ready = PTHREAD_COND_INITIALIZER;
static pthread_cond_t awaited = PTHREAD_COND_INITIALIZER;
static bool is_awaited;
static uint32_t ready_count;
static struct slot {
    rvbox_unit *unit;
    rvbox_sandbox *box; /* waits for the unit, at `bias` */
    uint64_t bias;
} *slots;

int shipped_open(const char *path, bool seal)
{
    struct stat about;
    int fd = -1;
    if (!seal && !stat(path, &about) && S_ISREG(about.st_mode)) fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd >= 0) return memory_file_instead("artifact", fd);

    uint8_t *bytes;
    size_t size;
    if (file_read(path, &bytes, &size)) die("%s: %s", path, rvbox_last_error());
    if ((fd = memory_file("artifact", bytes, size)) < 0) die("%s: cannot hold it in memory: %m", path);
    free(bytes);
    return fd;
}

static void *map_or_die(size_t size, int protection, int flags, int fd)
{
    void *bytes = size ? mmap(NULL, size, protection, flags | MAP_PRIVATE | MAP_POPULATE, fd, 0) : "";
    if (bytes == MAP_FAILED) die("%s: %m", name);
    return bytes;
}

/* Drops the resident pages of a blob that has been unpacked, which would count as the guest's memory. */
static void let_go(struct artifact_extent blob)
{
    uint64_t start = align_down(blob.offset, getpagesize());
    madvise((void *)(artifact.bytes + start), blob.offset + blob.stored_size - start, MADV_DONTNEED);
}

static void *unpack_units(void *unused)
{
    for (uint32_t i = 0; i < artifact.image_count; i++) {
        rvbox_unit *unit;
        if (artifact_load_unit(&artifact, i, is_trusted ? NULL : verify_unit, &unit))
            die("%s: %s", name, rvbox_last_error());
        if (!unit && !i && is_first_load)
            say("%s: its native code is not used: %s", name, rvbox_last_error());
        let_go(artifact_image(&artifact, i).unit);
        pthread_mutex_lock(&lock);
        slots[i].unit = unit;
        if (unit && slots[i].box) rvbox_sandbox_attach(slots[i].box, unit, slots[i].bias);
        ready_count++;
        pthread_cond_broadcast(&one_more_ready);
        pthread_mutex_unlock(&lock);
    }
    return unused;
}

/* A short run is over before this starts, unless it asks for a unit. */
static void *unpack_units_soon(void *unused)
{
    uint64_t end = monotonic_ns() + HEAD_START_NS;
    struct timespec deadline = { end / NS_PER_SECOND, end % NS_PER_SECOND };
    pthread_mutex_lock(&lock);
    while (!is_awaited && !pthread_cond_clockwait(&awaited, &lock, CLOCK_MONOTONIC, &deadline)) continue;
    pthread_mutex_unlock(&lock);
    return unpack_units(unused);
}

struct shipped shipped_load(int fd, const char *path, const struct options *options)
{
    bool native = options->tier == TIER_OPTIMISED;
    is_trusted = options->trusted;
    is_first_load = path;
    name = path ?: "the running artifact";
    size_t size = lseek(fd, 0, SEEK_END);
    if (artifact_parse(map_or_die(size, PROT_READ, 0, fd), size, &artifact) ||
        (!is_trusted && artifact_check_limits(&artifact)) || artifact_check_all(&artifact))
        die("%s: %s", name, rvbox_last_error());

    slots = native ? must(calloc(artifact.image_count, sizeof *slots)) : NULL;
    bool can_wait = size >= WORTH_A_THREAD && artifact_suits_host(&artifact);
    if (native && !(can_wait && thread_start(unpack_units_soon, NULL))) unpack_units(NULL);
    rvbox_linux_file *files = must(calloc(artifact.image_count, sizeof *files));
    for (uint32_t i = 0; i < artifact.image_count; i++) {
        struct artifact_image image = artifact_image(&artifact, i);
        void *elf = map_or_die(image.elf.size, PROT_READ | PROT_WRITE, MAP_ANONYMOUS, -1);
        if (artifact_unpack(&artifact, &image.elf, elf)) die("%s: %s", name, rvbox_last_error());
        let_go(image.elf);
        files[i] = (rvbox_linux_file){ image.name, elf, image.elf.size };
    }
    return (struct shipped){ artifact, files };
}

rvbox_unit *shipped_unit(uint32_t index)
{
    if (!slots) return NULL;
    pthread_mutex_lock(&lock);
    is_awaited = true;
    pthread_cond_signal(&awaited);
    while (ready_count <= index) pthread_cond_wait(&one_more_ready, &lock);
    pthread_mutex_unlock(&lock);
    return slots[index].unit;
}

bool shipped_attach_later(uint32_t index, rvbox_sandbox *box, uint64_t bias)
{
    pthread_mutex_lock(&lock);
    bool is_later = slots && ready_count <= index && !slots[index].box;
    if (is_later) slots[index] = (struct slot){ .box = box, .bias = bias };
    pthread_mutex_unlock(&lock);
    return is_later;
}

void shipped_finish(void) { shipped_unit(artifact.image_count - 1); }
