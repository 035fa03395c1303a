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

const uint8_t *elf_copy_program(int fd, size_t size)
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
