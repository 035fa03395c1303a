/* Drops the debug sections of a file that goes into an artifact. */
#include "elf/file.h"

#include "elf/symbols.h"
#include "support/message.h"

#include <stdlib.h>
#include <string.h>

static bool is_debug(const struct section *section)
{
    return !(section->flags & SHF_ALLOC) && (!strncmp(section->name, ".debug_", strlen(".debug_")) ||
                                             !strncmp(section->name, ".zdebug_", strlen(".zdebug_")) ||
                                             !strncmp(section->name, ".rela.debug_", strlen(".rela.debug_")));
}

/* Whether all that follows the loaded part is sections and their headers, some of them debug sections. A
 * program may read a payload from the end of its own file. */
static bool is_worth_stripping(const struct elf_file *file, const Elf64_Ehdr *header)
{
    uint32_t count = section_count(file->bytes, file->size);
    uint64_t end = header->e_shoff + count * sizeof(Elf64_Shdr), total = 0;
    bool has_debug = false;
    for (uint32_t i = 0; i < count; i++) {
        struct section section;
        if (!section_get(file->bytes, file->size, i, &section)) return false;
        uint64_t offset = section.bytes - file->bytes;
        if (offset + section.size > end) end = offset + section.size;
        has_debug |= is_debug(&section) && offset >= elf_loaded_size(file);
        total += section.size;
    }
    return has_debug && end == file->size && total <= file->size;
}

/* The attributes have a program header but are not loaded, so they move with their section. */
static void move_segments(uint8_t *copy, const Elf64_Ehdr *header, uint64_t from, uint64_t to)
{
    for (uint32_t i = 0; i < header->e_phnum; i++) {
        Elf64_Phdr segment;
        uint8_t *at = copy + header->e_phoff + i * sizeof segment;
        memcpy(&segment, at, sizeof segment);
        if (segment.p_type == PT_LOAD || segment.p_offset != from) continue;
        segment.p_offset = to;
        memcpy(at, &segment, sizeof segment);
    }
}

void elf_strip_debug(struct elf_file *file)
{
    Elf64_Ehdr header;
    memcpy(&header, file->bytes, sizeof header);
    if (!is_worth_stripping(file, &header)) return;

    size_t loaded = elf_loaded_size(file), size = loaded;
    Elf64_Shdr *headers = must(calloc(header.e_shnum, sizeof *headers));
    memcpy(headers, file->bytes + header.e_shoff, header.e_shnum * sizeof *headers);
    uint8_t *copy = must(calloc(1, loaded + file->size + (header.e_shnum + 1) * (sizeof *headers + 8)));
    memcpy(copy, file->bytes, loaded);
    for (uint32_t i = 1; i < header.e_shnum; i++) {
        struct section section;
        section_get(file->bytes, file->size, i, &section);
        if (headers[i].sh_type == SHT_NOBITS || headers[i].sh_offset + section.size <= loaded) continue;
        if (is_debug(&section)) {
            headers[i] = (Elf64_Shdr){ 0 }; /* symbols name sections by index, so the slot stays */
            continue;
        }
        size = align_up(size, 8);
        memcpy(copy + size, section.bytes, section.size);
        move_segments(copy, &header, headers[i].sh_offset, size);
        headers[i].sh_offset = size;
        size += section.size;
    }
    header.e_shoff = align_up(size, 8);
    memcpy(copy, &header, sizeof header);
    memcpy(copy + header.e_shoff, headers, header.e_shnum * sizeof *headers);
    free(headers);

    struct elf_file stripped = { .path = file->path,
                                 .bytes = copy,
                                 .size = header.e_shoff + header.e_shnum * sizeof *headers };
    if (elf_open(&stripped)) {
        free(copy);
        return;
    }
    free((void *)file->bytes);
    *file = stripped;
}
