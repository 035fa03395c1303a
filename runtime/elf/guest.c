#include "elf/guest.h"

#include "rvbox_system.h"
#include "support/cpus.h"
#include "support/error.h"
#include "support/file.h"
#include "support/message.h"
#include "support/quantity.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static struct elf_file parse_or_die(const char *path, const void *bytes, size_t size)
{
    struct elf_file guest = { .path = path, .bytes = bytes, .size = size };
    const char *cause = elf_open(&guest);
    if (cause)
        die("%s: %s%s", path, cause,
            file_is_artifact(bytes, size) ? "; if you trust it, run it with `rvbox exec`" : "");
    return guest;
}

struct elf_file guest_read(const char *path)
{
    struct buffer file = must_read(path);
    return parse_or_die(path, file.bytes, file.size);
}

struct elf_file guest_map(const char *path, int *fd)
{
    struct stat about;
    bool is_file = !stat(path, &about) && S_ISREG(about.st_mode); /* a pipe must be opened only once */
    if (*fd < 0 && is_file) *fd = open(path, O_RDONLY | O_CLOEXEC);
    const uint8_t *bytes = fstat(*fd, &about) ? NULL : elf_copy_program(*fd, about.st_size);
    if (bytes) return parse_or_die(path, bytes, about.st_size);
    close(*fd);
    *fd = -1;
    return guest_read(path);
}

rvbox_status guest_plan(const struct elf_file *guest, const struct options *options, uint64_t guard_size,
                        struct plan *out)
{
    struct plan_params params = { .page_size = options->page_size ? options->page_size : RVBOX_PAGE_SIZE,
                                  .size = options->memory_size,
                                  .stack_size = options->stack_size,
                                  .guard_size = guard_size };
    if (params.stack_size >= params.size)
        return rvbox_fail(RVBOX_ERR_ARGUMENT, "--stack %s does not fit in --memory %s",
                          size_text(params.stack_size).text, size_text(params.size).text);
    rvbox_status status = elf_plan(guest, &params, out);
    return status == RVBOX_ERR_LIMIT ? rvbox_fail(status, "%s; raise --memory", rvbox_last_error()) : status;
}

void guest_check(const struct elf_file *guest, const struct options *options)
{
    struct plan plan;
    char missing[ELF_LIST_SIZE];
    if (guest_plan(guest, options, 0, &plan) ||
        elf_check_isa(guest, cpu_choose(options->target, "baseline", false)->has_tso, missing))
        die("%s: %s", guest->path, rvbox_last_error());
    if (*missing && options->output && !options->any_isa)
        say("%s: warning: built for %s, which rvbox lacks; such an instruction will trap", guest->path,
            missing);
}

struct strings guest_dynamic_strings(const struct elf_file *guest, int64_t tag)
{
    struct strings strings = { 0 };
    size_t index = 0;
    for (uint64_t offset; elf_dynamic_next(guest, tag, &index, &offset);) {
        const char *text = elf_dynamic_string(guest, offset);
        if (text) strings_add(&strings, text);
    }
    return strings;
}

enum { MAX_NAME = 4096 }; /* longer names count as equal, so that sorting stays quick */

int symbols_by_name(const void *left, const void *right)
{
    return strncmp(((const struct symbol *)left)->name, ((const struct symbol *)right)->name, MAX_NAME);
}

static int by_address(const void *left, const void *right)
{
    const struct symbol *a = left, *b = right;
    if (a->address != b->address) return a->address < b->address ? -1 : 1;
    return a->is_global != b->is_global ? b->is_global - a->is_global : -symbols_by_name(a, b);
}

struct functions functions_by_address(const struct elf_file *guest)
{
    struct symbols symbols = symbols_open(guest->bytes, guest->size);
    struct functions list = { must(calloc(symbols.count + 1, sizeof *list.items)), 0 };
    for (size_t i = 0; i < symbols.count; i++)
        list.count += symbols_get(&symbols, i, &list.items[list.count]) && list.items[list.count].is_function;
    qsort(list.items, list.count, sizeof *list.items, by_address);
    return list;
}
