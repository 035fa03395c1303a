/* Writes small ELF files of either class for tests. Freestanding. */
#pragma once

#include "abi/elf.h"

enum { TEST_ELF_SIZE = 8192, TEST_ELF_CODE_OFFSET = 4096, TEST_PT_LOAD = 1, TEST_PT_INTERP = 3 };

struct test_header {
    uint32_t type, perms;
    uint64_t vaddr, memsz, offset, filesz, align;
};

static inline uint8_t *put_field(uint8_t *at, uint64_t value, unsigned size)
{
    for (; size--; value >>= 8) *at++ = (uint8_t)value;
    return at;
}

static inline void make_elf(uint8_t file[TEST_ELF_SIZE], bool is_64bit, bool is_dyn, uint64_t entry,
                            const struct test_header *headers, unsigned count)
{
    unsigned word_size = is_64bit ? 8 : 4;
    __builtin_memset(file, 0, TEST_ELF_SIZE);
    put_field(put_field(file, 0x464c457f, 4), is_64bit ? 0x010102 : 0x010101, 3);
    uint8_t *at = put_field(put_field(put_field(file + 16, is_dyn ? 3 : 2, 2), 243, 2), 1, 4);
    at = put_field(put_field(at, entry, word_size), 64, word_size) + word_size + 6;
    put_field(put_field(at, elf_phdr_size(is_64bit), 2), count, 2);

    at = file + 64;
    for (const struct test_header *h = headers; h < headers + count; h++) {
        uint32_t flags = (h->perms & PERM_R ? 4 : 0) | (h->perms & PERM_W) | (h->perms & PERM_X ? 1 : 0);
        const uint64_t words[] = { h->offset, h->vaddr, h->vaddr, h->filesz, h->memsz };
        at = put_field(put_field(at, h->type, 4), flags, is_64bit ? 4 : 0);
        for (unsigned i = 0; i < 5; i++) at = put_field(at, words[i], word_size);
        at = put_field(put_field(at, flags, is_64bit ? 0 : 4), h->align, word_size);
    }
}
