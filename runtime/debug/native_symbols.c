#include "debug/native_symbols.h"

#include "core/platform.h"
#include "elf/object.h"
#include "support/memory_file.h"
#include "support/message.h"
#include "support/text.h"

#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { NAME_SIZE = 512 };

/* ---- gdb's JIT interface: it reads this list of ELF files whenever the function is called. ---- */

struct jit_file {
    struct jit_file *next, *previous;
    struct buffer file;
};

RVBOX_API struct {
    uint32_t version, action;
    struct jit_file *relevant, *first;
} __jit_debug_descriptor = { .version = 1, .action = 1 /* register */ };

RVBOX_API void __jit_debug_register_code(void);
__attribute__((noinline)) void __jit_debug_register_code(void) { __asm__ volatile("" ::: "memory"); }

static void tell_gdb(const struct symbol *functions, size_t count)
{
    struct section text = { .address = functions[0].address };
    text.size = functions[count - 1].address + functions[count - 1].size - text.address;
    struct jit_file *file = must(calloc(1, sizeof *file));
    file->file = object_write(PLATFORM_MACHINE, text, functions, count);
    file->next = __jit_debug_descriptor.first;
    if (file->next) file->next->previous = file;
    __jit_debug_descriptor.first = __jit_debug_descriptor.relevant = file;
    __jit_debug_register_code();
}

/* ---- perf's map, which is kept here too, since a forked child needs a file of its own. ---- */

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static FILE *map;
static char *map_text;
static size_t map_size;

static void write_map(void)
{
    char path[32];
    snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
    unlink(path); /* the name can be guessed, so never write through what is there */
    int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0 || !write_all(fd, map_text, map_size)) say("cannot write %s: %m", path);
    close(fd);
}

static void tell_perf(const struct symbol *functions, size_t count)
{
    if (!map) map = must(open_memstream(&map_text, &map_size));
    for (const struct symbol *f = functions; f < functions + count; f++)
        fprintf(map, "%" PRIx64 " %" PRIx64 " %s\n", f->address, f->size, f->name);
    fflush(map);
    write_map();
}

static char *name_of(uint64_t address, const struct functions *symbols, const char *path)
{
    size_t low = 0; /* becomes the first symbol at or after the address */
    for (size_t high = symbols->count; low < high;) {
        size_t middle = (low + high) / 2;
        if (symbols->items[middle].address < address)
            low = middle + 1;
        else
            high = middle;
    }
    char name[NAME_SIZE];
    const struct symbol *at = symbols->items + low;
    if (low < symbols->count && at->address == address)
        return text_of("%s", text_escape(name, sizeof name, at->name));
    bool is_inside = low && address - at[-1].address < at[-1].size;
    text_escape(name, sizeof name, is_inside ? at[-1].name : basename(path));
    return text_of("%s+0x%" PRIx64, name, is_inside ? address - at[-1].address : address);
}

void native_symbols_add(const rvbox_unit *unit, const struct elf_file *guest)
{
    rvbox_unit_function *functions = must(calloc(rvbox_unit_info_of(unit).entries + 1, sizeof *functions));
    size_t count = rvbox_unit_functions(unit, functions);
    struct symbol *named = must(calloc(count + 1, sizeof *named));
    /* The symbols are read from a copy, since the guest may be able to change the file. */
    struct elf_file copy = { .bytes = memcpy(must(malloc(guest->size)), guest->bytes, guest->size),
                             .size = guest->size };
    struct functions symbols = functions_by_address(&copy);
    for (size_t i = 0; i < count; i++)
        named[i] = (struct symbol){ name_of(functions[i].address, &symbols, guest->path),
                                    (uintptr_t)functions[i].code, .size = functions[i].size };
    free(symbols.items);
    free((void *)copy.bytes);

    pthread_mutex_lock(&lock);
    tell_perf(named, count);
    if (count) tell_gdb(named, count);
    pthread_mutex_unlock(&lock);
    for (size_t i = 0; i < count; i++) free((void *)named[i].name);
    free(named);
    free(functions);
}

void native_symbols_before_fork(void) { pthread_mutex_lock(&lock); }

void native_symbols_after_fork(bool in_child)
{
    if (in_child && map) write_map();
    pthread_mutex_unlock(&lock);
}
