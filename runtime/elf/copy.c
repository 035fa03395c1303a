/* A private copy of a program, which Linux would keep from being overwritten while it runs. */
#include "elf/file.h"
#include "elf/symbols.h"
#include "support/file.h"

#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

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
static bool read_program(int fd, const struct elf_file *file, uint8_t *copy)
{
    uint64_t done = 0, loaded_end = elf_loaded_size(file);
    struct section section;
    for (uint32_t k = 0; section_get(file->bytes, file->size, k, &section); k++) {
        uint64_t start = section.bytes - file->bytes;
        if (section.type != SHT_PROGBITS || start < loaded_end || start < done) continue;
        if (!read_range(fd, copy, done, start)) return false;
        done = start + section.size;
    }
    return read_range(fd, copy, done, file->size);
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

const uint8_t *elf_copy_program(int fd, size_t size)
{
    uint8_t *bytes = mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0);
    if (bytes == MAP_FAILED) return NULL;
    struct elf_file file = { .bytes = bytes, .size = size };
    if (elf_parse(bytes, size, &file.elf)) return bytes;

    uint8_t *copy = map_for_copy(size);
    bool copied = copy && read_program(fd, &file, copy);
    munmap(bytes, size);
    return copied ? copy : NULL;
}
