#include "support/memory_file.h"

#include "support/file.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

bool write_all(int fd, const void *bytes, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t count = TEMP_FAILURE_RETRY(write(fd, (const char *)bytes + done, size - done));
        if (count < 0) return false;
        done += count;
    }
    return true;
}

int memory_file(const char *name, const void *bytes, size_t size)
{
    if (!file_size_is_allowed(size)) return errno = EFBIG, -1;
    int fd = memfd_create(name, MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (fd < 0 || (write_all(fd, bytes, size) && !lseek(fd, 0, SEEK_SET) &&
                   !fcntl(fd, F_ADD_SEALS, F_SEAL_SEAL | F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_WRITE)))
        return fd;
    close(fd);
    return -1;
}

int memory_file_instead(const char *name, int fd)
{
    size_t size = lseek(fd, 0, SEEK_END);
    void *bytes = mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0);
    if (bytes == MAP_FAILED) return fd;
    int copy = memory_file(name, bytes, size);
    munmap(bytes, size);
    if (copy < 0) return fd;
    close(fd);
    return copy;
}
