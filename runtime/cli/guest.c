#include "cli/guest.h"

#include "cli/cpus.h"
#include "cli/message.h"
#include "cli/quantity.h"
#include "core/artifact.h"
#include "core/error.h"
#include "core/file.h"
#include "core/symbols.h"
#include "isa/insn.h"

#include <elf.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

const char *guest_parse(struct guest *guest)
{
    if (!guest->size) return "not an ELF file: it is empty";
    if (artifact_has_magic(guest->bytes, guest->size))
        return "an artifact, not an ELF file; if you trust it, run it with `rvbox exec`";
    enum elf_error error = elf_parse(guest->bytes, guest->size, &guest->elf);
    if (error) return elf_error_text(error, &guest->elf);
    return guest->elf.is_64bit ? NULL : "a 32-bit (RV32) program; rvbox translates RV64";
}

static struct guest parse_or_die(const char *path, const void *bytes, size_t size)
{
    struct guest guest = { .path = path, .bytes = bytes, .size = size };
    const char *cause = guest_parse(&guest);
    if (cause) die("%s: %s", path, cause);
    return guest;
}

struct guest guest_read(const char *path)
{
    uint8_t *bytes;
    size_t size;
    if (file_read(path, &bytes, &size)) die("%s: %s", path, rvbox_last_error());
    return parse_or_die(path, bytes, size);
}

struct guest guest_map(const char *path, int *fd)
{
    struct stat about;
    bool is_file = !stat(path, &about) && S_ISREG(about.st_mode); /* a pipe must be opened only once */
    *fd = is_file ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    const uint8_t *bytes = fstat(*fd, &about) ? NULL : file_copy_program(*fd, about.st_size);
    if (bytes) return parse_or_die(path, bytes, about.st_size);
    close(*fd);
    *fd = -1;
    return guest_read(path);
}

rvbox_status guest_plan(const struct guest *guest, const struct options *options, struct plan *out)
{
    struct plan_params params = { .page_size = options->page_size ? options->page_size : RVBOX_PAGE_SIZE,
                                  .size = options->memory_size,
                                  .stack_size = options->stack_size };
    if (params.stack_size >= params.size)
        return rvbox_fail(RVBOX_ERR_ARGUMENT, "--stack %s does not fit in --memory %s",
                          size_text(params.stack_size).text, size_text(params.size).text);
    enum plan_error error = plan_layout(&guest->elf, &params, out);
    if (error == PLAN_ERR_NO_ROOM)
        return rvbox_fail(RVBOX_ERR_RANGE, "--memory %s is too small: the image and the stack need %s",
                          size_text(params.size).text, size_text(out->needed_bytes).text);
    return error ? rvbox_fail(RVBOX_ERR_FORMAT, "%s", plan_error_text(error)) : RVBOX_OK;
}

bool guest_isa(const struct guest *guest, char *to, size_t size)
{
    struct section section = { .bytes = guest->bytes + guest->elf.attributes.offset,
                               .size = guest->elf.attributes.filesz };
    if (!section.size && !section_find(guest->bytes, guest->size, ".riscv.attributes", &section))
        return false;
    static const char tag_and_base[] = "\5rv64"; /* Tag_RISCV_arch */
    const char *isa = memmem(section.bytes, section.size, tag_and_base, strlen(tag_and_base));
    if (!isa++) return false;
    size_t room = (const char *)section.bytes + section.size - isa;
    snprintf(to, size, "%.*s", (int)(room < size ? room : size), isa);
    return true;
}

/* These give another meaning to instructions that rvbox has, so nothing would trap. */
static bool conflicts(const char *extension)
{
    return !fnmatch("z@(cm[pt]|ce|[fdh]inx*)", extension, FNM_EXTMATCH);
}

/* The supervisor's and the hypervisor's extensions add no user instruction. */
static bool is_privileged(const char *extension) { return *extension == 's' || !strcmp(extension, "h"); }

/* Cuts a version such as "2p1" from the end of an extension's name. */
static void drop_version(char *name)
{
    char *end = strchr(name, 0);
    while (end > name && end[-1] >= '0' && end[-1] <= '9') end--;
    if (*end && end > name + 1 && end[-1] == 'p')
        for (end--; end > name && end[-1] >= '0' && end[-1] <= '9';) end--;
    *end = 0;
}

void guest_check(const struct guest *guest, const struct options *options)
{
    struct plan plan;
    if (guest_plan(guest, options, &plan)) die("%s: %s", guest->path, rvbox_last_error());
    char isa[2048], missing[256] = "";
    if (!guest_isa(guest, isa, sizeof isa)) return;
    bool has_tso = !strcmp(cpu_choose(options->target, "baseline", false)->target, "x86_64");
    for (char *rest = isa + strlen("rv64"), *name; (name = strsep(&rest, "_"));) {
        drop_version(name);
        if (conflicts(name) || (!strcmp(name, "ztso") && !has_tso))
            die("%s: built for %s, an unsupported extension that changes what instructions mean; build it "
                "with "
                "-march=rv64gc",
                guest->path, name);
        size_t used = strlen(missing);
        if (*name && !isa_has_extension(name) && !is_privileged(name))
            snprintf(missing + used, sizeof missing - used, "%s%.32s", used ? ", " : "", name);
    }
    if (*missing && options->output && !options->any_isa)
        say("%s: warning: built for %s, which rvbox lacks; it will trap unless it checks for them at run "
            "time",
            guest->path, missing);
}

size_t guest_loaded_size(const struct guest *guest)
{
    Elf64_Ehdr header;
    memcpy(&header, guest->bytes, sizeof header);
    uint64_t end = header.e_phoff + guest->elf.phdr_count * sizeof(Elf64_Phdr);
    for (uint32_t i = 0; i < guest->elf.load_count; i++) {
        const struct elf_segment *segment = &guest->elf.load[i];
        if (segment->filesz && segment->offset + segment->filesz > end)
            end = segment->offset + segment->filesz;
    }
    return end < guest->size ? end : guest->size;
}

const char *guest_interpreter(const struct guest *guest)
{
    return guest->elf.interp.filesz ? (const char *)guest->bytes + guest->elf.interp.offset : NULL;
}

static const char *string_at(const struct guest *guest, uint64_t address)
{
    for (uint32_t i = 0; i < guest->elf.load_count; i++) {
        const struct elf_segment *segment = &guest->elf.load[i];
        uint64_t offset = address - segment->vaddr;
        if (offset >= segment->filesz) continue;
        const char *text = (const char *)guest->bytes + segment->offset + offset;
        uint64_t room = segment->filesz - offset;
        return memchr(text, 0, room < 16 * PATH_MAX ? room : 16 * PATH_MAX) ? text : NULL;
    }
    return NULL;
}

static Elf64_Dyn dynamic_entry(const struct guest *guest, size_t index)
{
    Elf64_Dyn entry = { .d_tag = DT_NULL };
    if (index < guest->elf.dynamic.filesz / sizeof entry)
        memcpy(&entry, guest->bytes + guest->elf.dynamic.offset + index * sizeof entry, sizeof entry);
    return entry;
}

struct words guest_dynamic_strings(const struct guest *guest, int64_t tag)
{
    Elf64_Dyn entry;
    uint64_t table = 0;
    for (size_t i = 0; (entry = dynamic_entry(guest, i)).d_tag != DT_NULL; i++)
        if (entry.d_tag == DT_STRTAB) table = entry.d_un.d_ptr;
    struct words strings = { 0 };
    for (size_t i = 0; (entry = dynamic_entry(guest, i)).d_tag != DT_NULL; i++) {
        const char *text = entry.d_tag == tag ? string_at(guest, table + entry.d_un.d_val) : NULL;
        if (text && strings.count < ARTIFACT_MAX_IMAGES) words_add(&strings, text);
    }
    return strings;
}
