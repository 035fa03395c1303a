/* The portable calls on the three standard streams, which the console driver carries to the host's. */
#include "bootstrap/stub/stub.h"
#include "kernel/shared/string.h"
#include "kernel/user/console.h"

enum { STDIN, STDOUT, STDERR };
enum { MAX_VECTORS = 1024, AT_EMPTY_PATH = 0x1000, MODE_TYPE = 0170000, MODE_REGULAR = 0100000 };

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

long linux_read(word fd, word buffer, word len)
{
    if (fd != STDIN) return -EBADF;
    if (!program_can(buffer, len, PERM_W)) return -EFAULT;
    /* Only a file is sure to have more without a wait, and programs count on a file's reads being whole. */
    bool is_file = (block->host.streams[STDIN].mode & MODE_TYPE) == MODE_REGULAR;
    word done = 0;
    while (done < len) {
        long got =
            console_request(CONSOLE_HANDLE, WIRE_STDIN, state->transfer, min_word(len - done, PAGE_SIZE));
        if (got < 0) return done ? (long)done : got;
        memcpy((char *)buffer + done, state->transfer, got);
        done += got;
        if (!is_file || got < PAGE_SIZE) break;
    }
    return done;
}

long linux_write(word fd, word buffer, word len)
{
    if (fd != STDOUT && fd != STDERR) return -EBADF;
    if (!program_can(buffer, len, PERM_R)) return -EFAULT;
    for (word done = 0, chunk; done < len; done += chunk) {
        chunk = min_word(len - done, PAGE_SIZE);
        memcpy(state->transfer, (const char *)buffer + done, chunk);
        long result =
            console_request(CONSOLE_HANDLE, fd == STDOUT ? WIRE_STDOUT : WIRE_STDERR, state->transfer, chunk);
        if (result < 0) return done ? (long)done : result;
    }
    return len;
}

long linux_writev(word fd, word vectors, word count)
{
    if (fd != STDOUT && fd != STDERR) return -EBADF;
    if (count > MAX_VECTORS) return -EINVAL;
    long total = 0;
    for (word i = 0; i < count; i++) {
        struct vector vector;
        long done = copy_from_program(&vector, vectors + i * sizeof vector, sizeof vector)
                        ?: linux_write(fd, vector.base, vector.len);
        if (done < 0) return total ?: done;
        total += done;
        if ((word)done < vector.len) break;
    }
    return total;
}

long linux_fstat(word fd, word buffer)
{
    if (fd > STDERR) return -EBADF;
    const struct stat stat = {
        .mode = block->host.streams[fd].mode,
        .nlink = 1,
        .rdev = block->host.streams[fd].rdev,
        .size = block->host.streams[fd].size,
        .block_size = block->host.streams[fd].block_size,
    };
    return copy_to_program(buffer, &stat, sizeof stat);
}

long linux_newfstatat(word fd, word path, word buffer, word flags)
{
    char first;
    if (copy_from_program(&first, path, 1)) return -EFAULT;
    return !first && flags & AT_EMPTY_PATH ? linux_fstat(fd, buffer) : -ENOSYS;
}
