#include "core/file.h"

#include "abi/elf.h"
#include "core/error.h"
#include "core/symbols.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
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

static bool read_range(int fd, uint8_t *copy, uint64_t start, uint64_t end)
{
    while (start < end) {
        ssize_t count = TEMP_FAILURE_RETRY(pread(fd, copy + start, end - start, (off_t)start));
        if (!count) errno = EIO; /* the file has shrunk */
        if (count <= 0) return false;
        start += count;
    }
    return true;
}

/* Copies all but the SHT_PROGBITS sections after the last segment, which are mostly debugging information. */
static bool read_program(int fd, const uint8_t *file, size_t size, const struct elf_program *elf,
                         uint8_t *copy)
{
    uint64_t done = 0, loaded_end = 0;
    for (uint32_t k = 0; k < elf->load_count; k++)
        if (loaded_end < elf->load[k].offset + elf->load[k].filesz)
            loaded_end = elf->load[k].offset + elf->load[k].filesz;
    struct section section;
    for (uint32_t k = 0; section_get(file, size, k, &section); k++) {
        uint64_t start = section.bytes - file;
        if (section.type != SHT_PROGBITS || start < loaded_end || start < done) continue;
        if (!read_range(fd, copy, done, start)) return false;
        done = start + section.size;
    }
    return read_range(fd, copy, done, size);
}

/* With huge pages, a copy costs little more than faulting in a mapping of the file. */
static uint8_t *map_for_copy(size_t size)
{
    enum { WORTH_A_HUGE_PAGE = HUGE_PAGE_SIZE / 8 };
    size_t length = align_up(size, HUGE_PAGE_SIZE) + HUGE_PAGE_SIZE;
    void *start =
        mmap(NULL, length, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (start == MAP_FAILED) return NULL;
    madvise(start, length, size >= WORTH_A_HUGE_PAGE ? MADV_HUGEPAGE : MADV_NOHUGEPAGE);
    return (uint8_t *)align_up((uintptr_t)start, HUGE_PAGE_SIZE);
}

const uint8_t *file_copy_program(int fd, size_t size)
{
    struct elf_program elf;
    uint8_t *file = mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0);
    if (file == MAP_FAILED) return NULL;
    if (elf_parse(file, size, &elf)) return file;

    uint8_t *copy = map_for_copy(size);
    bool copied = copy && read_program(fd, file, size, &elf, copy);
    munmap(file, size);
    return copied ? copy : NULL;
}
