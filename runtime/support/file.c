#include "support/file.h"

#include "support/error.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

static rvbox_status read_all(int fd, uint8_t **bytes, size_t *size)
{
    struct stat about;
    if (fstat(fd, &about)) return rvbox_fail(RVBOX_ERR_SYSTEM, "%m");
    if (S_ISCHR(about.st_mode) || S_ISBLK(about.st_mode))
        return rvbox_fail(RVBOX_ERR_SYSTEM, "a device, not a file");
    /* One spare byte lets the read that finds the end do so without growing the buffer. */
    for (size_t capacity = about.st_size + 1; capacity <= FILE_MAX_SIZE; capacity *= 2) {
        uint8_t *grown = realloc(*bytes, capacity);
        if (!grown) return rvbox_fail(RVBOX_ERR_NOMEM, "no memory for %zu bytes", capacity);
        *bytes = grown;
        while (*size < capacity) {
            ssize_t count = TEMP_FAILURE_RETRY(read(fd, grown + *size, capacity - *size));
            if (count <= 0) return count ? rvbox_fail(RVBOX_ERR_SYSTEM, "%m") : RVBOX_OK;
            *size += count;
        }
    }
    return rvbox_fail(RVBOX_ERR_LIMIT, "larger than the limit of 4 GiB");
}

rvbox_status file_read(const char *path, uint8_t **bytes, size_t *size)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0) return rvbox_fail(RVBOX_ERR_SYSTEM, "%m");
    uint8_t *contents = NULL;
    size_t length = 0;
    rvbox_status status = read_all(fd, &contents, &length);
    close(fd);
    if (status) {
        free(contents);
        return status;
    }
    *bytes = contents;
    *size = length;
    return RVBOX_OK;
}

bool file_size_is_allowed(uint64_t size)
{
    struct rlimit limit;
    return getrlimit(RLIMIT_FSIZE, &limit) || size <= limit.rlim_cur;
}

bool file_is_artifact(const void *bytes, size_t size)
{
    return size >= strlen(ARTIFACT_MAGIC) && !memcmp(bytes, ARTIFACT_MAGIC, strlen(ARTIFACT_MAGIC));
}
