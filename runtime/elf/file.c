#include "elf/file.h"

#include "elf/symbols.h"
#include "isa/insn.h"
#include "support/error.h"
#include "support/file.h"
#include "support/quantity.h"

#include <fnmatch.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* These keep the time for a hostile file linear. */
enum { MAX_DYNAMIC_ENTRIES = 2048, MAX_STRING = 16 * PATH_MAX };

const char *elf_open(struct elf_file *file)
{
    if (!file->size) return "not an ELF file: it is empty";
    if (file_is_artifact(file->bytes, file->size)) return "an artifact, not an ELF file";
    enum elf_error error = elf_parse(file->bytes, file->size, &file->elf);
    if (error) return elf_error_text(error, &file->elf);
    return file->elf.is_64bit ? NULL : "a 32-bit (RV32) program; rvbox translates RV64";
}

bool elf_isa(const struct elf_file *file, char *to, size_t size)
{
    struct section section = { .bytes = file->bytes + file->elf.attributes.offset,
                               .size = file->elf.attributes.filesz };
    if (!section.size && !section_find(file->bytes, file->size, ".riscv.attributes", &section)) return false;
    static const char tag_and_base[] = "\5rv64"; /* Tag_RISCV_arch */
    const char *isa = memmem(section.bytes, section.size, tag_and_base, strlen(tag_and_base));
    if (!isa) return false;
    isa++;
    size_t room = (const char *)section.bytes + section.size - isa;
    snprintf(to, size, "%.*s", (int)(room < size ? room : size), isa);
    return true;
}

/* These give another meaning to instructions that rvbox has, so nothing would trap. */
static bool conflicts(const char *extension)
{
    return !fnmatch("z@(cm[pt]|ce|[fdh]inx?(min))", extension, FNM_EXTMATCH);
}

/* Cuts a version such as "2p1" from the end of an extension's name. */
static void drop_version(char *name)
{
    char *end = strchr(name, 0);
    while (end > name && end[-1] >= '0' && end[-1] <= '9') end--;
    if (*end && end > name + 1 && end[-1] == 'p')
        for (end--; end > name && end[-1] >= '0' && end[-1] <= '9';) end--;
    *end = 0;
}

unsigned long elf_least_vlen(const struct elf_file *file)
{
    char isa[2048];
    unsigned long least = 0;
    for (char *at = elf_isa(file, isa, sizeof isa) ? isa : ""; (at = strstr(at, "_zvl"));) {
        unsigned long bits = strtoul(at + strlen("_zvl"), &at, 10);
        if (bits > least) least = bits;
    }
    return least;
}

rvbox_status elf_check_isa(const struct elf_file *file, bool has_tso, char missing[static ELF_LIST_SIZE])
{
    char isa[2048];
    *missing = 0;
    if (!elf_isa(file, isa, sizeof isa)) return RVBOX_OK;
    for (char *rest = isa + strlen("rv64"), *name; (name = strsep(&rest, "_"));) {
        drop_version(name);
        if (conflicts(name) || (!strcmp(name, "ztso") && !has_tso))
            return rvbox_fail(RVBOX_ERR_FORMAT,
                              "built for %.8s, which changes what instructions mean; use -march=rv64gc",
                              name);
        bool is_privileged = *name == 's' || !strcmp(name, "h");
        size_t used = strlen(missing);
        if (*name && !is_privileged && strncmp(name, "zvl", strlen("zvl")) != 0 && !isa_has_extension(name))
            snprintf(missing + used, ELF_LIST_SIZE - used, "%s%.32s", used ? ", " : "", name);
    }
    return RVBOX_OK;
}

size_t elf_loaded_size(const struct elf_file *file)
{
    Elf64_Ehdr header;
    memcpy(&header, file->bytes, sizeof header);
    uint64_t end = header.e_phoff + file->elf.phdr_count * sizeof(Elf64_Phdr);
    for (uint32_t i = 0; i < file->elf.load_count; i++) {
        const struct elf_segment *segment = &file->elf.load[i];
        if (segment->filesz && segment->offset + segment->filesz > end)
            end = segment->offset + segment->filesz;
    }
    return end < file->size ? end : file->size;
}

const char *elf_interpreter(const struct elf_file *file)
{
    return file->elf.interp.filesz ? (const char *)file->bytes + file->elf.interp.offset : NULL;
}

uint16_t elf_machine(const void *start)
{
    uint16_t machine;
    memcpy(&machine, (const char *)start + offsetof(Elf64_Ehdr, e_machine), sizeof machine);
    return memcmp(start, ELFMAG, SELFMAG) ? EM_NONE : machine;
}

const struct elf_segment *elf_segment_at(const struct elf_file *file, uint64_t address, uint64_t length)
{
    for (const struct elf_segment *s = file->elf.load; s < file->elf.load + file->elf.load_count; s++)
        if (address >= s->vaddr && span_fits(address - s->vaddr, length, s->filesz)) return s;
    return NULL;
}

const uint8_t *elf_bytes_at(const struct elf_file *file, uint64_t address, uint64_t length)
{
    const struct elf_segment *s = elf_segment_at(file, address, length);
    return s ? file->bytes + s->offset + (address - s->vaddr) : NULL;
}

bool elf_dynamic_next(const struct elf_file *file, int64_t tag, size_t *index, uint64_t *value)
{
    for (Elf64_Dyn entry; *index < file->elf.dynamic.filesz / sizeof entry && *index < MAX_DYNAMIC_ENTRIES;) {
        memcpy(&entry, file->bytes + file->elf.dynamic.offset + *index * sizeof entry, sizeof entry);
        if (entry.d_tag == DT_NULL) break;
        ++*index;
        if (entry.d_tag == tag) return *value = entry.d_un.d_val, true;
    }
    return false;
}

uint64_t elf_dynamic(const struct elf_file *file, int64_t tag)
{
    uint64_t value = 0;
    elf_dynamic_next(file, tag, &(size_t){ 0 }, &value);
    return value;
}

const char *elf_dynamic_string(const struct elf_file *file, uint64_t offset)
{
    uint64_t address = elf_dynamic(file, DT_STRTAB) + offset;
    const struct elf_segment *s = elf_segment_at(file, address, 1);
    if (!s || address == offset) return NULL;
    const char *text = (const char *)elf_bytes_at(file, address, 1);
    uint64_t room = s->vaddr + s->filesz - address;
    return memchr(text, 0, room < MAX_STRING ? room : MAX_STRING) ? text : NULL;
}

bool elf_dynamic_symbol(const struct elf_file *file, uint32_t index, Elf64_Sym *out)
{
    uint64_t table = elf_dynamic(file, DT_SYMTAB);
    const uint8_t *bytes = table ? elf_bytes_at(file, table + index * sizeof *out, sizeof *out) : NULL;
    if (bytes) memcpy(out, bytes, sizeof *out);
    return bytes;
}

struct relocations elf_relocations(const struct elf_file *file, int64_t table_tag, int64_t size_tag)
{
    uint64_t table = elf_dynamic(file, table_tag), size = table ? elf_dynamic(file, size_tag) : 0;
    return (struct relocations){ elf_bytes_at(file, table, size), size };
}

bool relocations_next(struct relocations *table, struct relocation *out)
{
    Elf64_Rela r;
    if (!table->bytes || table->size < sizeof r) return false;
    memcpy(&r, table->bytes, sizeof r);
    *table = (struct relocations){ table->bytes + sizeof r, table->size - sizeof r };
    *out = (struct relocation){ r.r_offset, ELF64_R_TYPE(r.r_info), ELF64_R_SYM(r.r_info), r.r_addend };
    return true;
}

rvbox_status elf_plan(const struct elf_file *file, const struct plan_params *params, struct plan *out)
{
    enum plan_error error = plan_layout(&file->elf, params, out);
    if (error == PLAN_ERR_NO_ROOM)
        return rvbox_fail(RVBOX_ERR_LIMIT,
                          "memory too small: the image and the stack need %s, but the memory size is %s",
                          size_text(out->needed_bytes).text, size_text(params->size).text);
    if (!error) return RVBOX_OK;
    return rvbox_fail(error == PLAN_ERR_NULL_PAGE ? RVBOX_ERR_FORMAT : RVBOX_ERR_ARGUMENT, "%s",
                      plan_error_text(error));
}
