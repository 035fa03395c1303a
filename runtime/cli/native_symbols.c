#include "cli/native_symbols.h"

#include "cli/listing.h"
#include "cli/memory_file.h"
#include "cli/message.h"
#include "core/text.h"

#include <elf.h>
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
    char *bytes;
    size_t size;
};

RVBOX_API struct {
    uint32_t version, action;
    struct jit_file *relevant, *first;
} __jit_debug_descriptor = { .version = 1, .action = 1 /* register */ };

RVBOX_API void __jit_debug_register_code(void);
__attribute__((noinline)) void __jit_debug_register_code(void) { __asm__ volatile("" ::: "memory"); }

enum { TEXT = 1, SYMBOLS, NAMES, SECTION_COUNT };

/* The start of a file that holds only symbols. They follow, and then their names. */
struct jit_header {
    Elf64_Ehdr elf;
    Elf64_Shdr sections[SECTION_COUNT];
    Elf64_Sym none;
};

static const char section_names[] = "\0.text\0.symtab\0.strtab";

static void tell_gdb(const rvbox_unit_function *functions, char *const *names, size_t count)
{
    extern const Elf64_Ehdr __ehdr_start; /* our own, which names the machine */
    struct jit_file *file = must(calloc(1, sizeof *file));
    uintptr_t start = (uintptr_t)functions[0].code,
              end = (uintptr_t)functions[count - 1].code + functions[count - 1].size;
    size_t names_offset = sizeof(struct jit_header) + count * sizeof(Elf64_Sym),
           names_size = sizeof section_names;
    for (size_t i = 0; i < count; i++) names_size += strlen(names[i]) + 1;
    file->size = names_offset + names_size;
    file->bytes = must(malloc(file->size));

    struct jit_header *header = (struct jit_header *)file->bytes;
    *header = (struct jit_header){
        .elf = { .e_type = ET_EXEC,
                 .e_machine = __ehdr_start.e_machine,
                 .e_version = EV_CURRENT,
                 .e_shoff = offsetof(struct jit_header, sections),
                 .e_ehsize = sizeof(Elf64_Ehdr),
                 .e_shentsize = sizeof(Elf64_Shdr),
                 .e_shnum = SECTION_COUNT,
                 .e_shstrndx = NAMES },
        .sections[TEXT] = { .sh_name = 1,
                            .sh_type = SHT_NOBITS,
                            .sh_flags = SHF_ALLOC | SHF_EXECINSTR,
                            .sh_addr = start,
                            .sh_size = end - start },
        .sections[SYMBOLS] = { .sh_name = sizeof "\0.text",
                               .sh_type = SHT_SYMTAB,
                               .sh_offset = offsetof(struct jit_header, none),
                               .sh_size = (count + 1) * sizeof(Elf64_Sym),
                               .sh_link = NAMES,
                               .sh_info = 1,
                               .sh_entsize = sizeof(Elf64_Sym) },
        .sections[NAMES] = { .sh_name = sizeof "\0.text\0.symtab",
                             .sh_type = SHT_STRTAB,
                             .sh_offset = names_offset,
                             .sh_size = names_size },
    };
    memcpy(header->elf.e_ident, __ehdr_start.e_ident, EI_NIDENT);
    Elf64_Sym *symbols = (Elf64_Sym *)(header + 1);
    char *table = file->bytes + names_offset, *next = mempcpy(table, section_names, sizeof section_names);
    for (size_t i = 0; i < count; i++) {
        symbols[i] = (Elf64_Sym){ next - table, ELF64_ST_INFO(STB_GLOBAL, STT_FUNC), 0,
                                  TEXT,         (uintptr_t)functions[i].code,        functions[i].size };
        next = stpcpy(next, names[i]) + 1;
    }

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

static void tell_perf(const rvbox_unit_function *functions, char *const *names, size_t count)
{
    if (!map) map = must(open_memstream(&map_text, &map_size));
    for (size_t i = 0; i < count; i++)
        fprintf(map, "%" PRIxPTR " %zx %s\n", (uintptr_t)functions[i].code, functions[i].size, names[i]);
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

void native_symbols_add(const rvbox_unit *unit, const struct guest *guest)
{
    rvbox_unit_function *functions = must(calloc(rvbox_unit_info_of(unit).entries + 1, sizeof *functions));
    size_t count = rvbox_unit_functions(unit, functions);
    char **names = must(calloc(count + 1, sizeof *names));
    /* The symbols are read from a copy, since the guest may be able to change the file. */
    struct guest copy = { .bytes = memcpy(must(malloc(guest->size)), guest->bytes, guest->size),
                          .size = guest->size };
    struct functions symbols = functions_by_address(&copy);
    for (size_t i = 0; i < count; i++) names[i] = name_of(functions[i].address, &symbols, guest->path);
    free(symbols.items);
    free((void *)copy.bytes);

    pthread_mutex_lock(&lock);
    tell_perf(functions, names, count);
    if (count) tell_gdb(functions, names, count);
    pthread_mutex_unlock(&lock);
    for (size_t i = 0; i < count; i++) free(names[i]);
    free(names);
    free(functions);
}

void native_symbols_before_fork(void) { pthread_mutex_lock(&lock); }

void native_symbols_after_fork(bool in_child)
{
    if (in_child && map) write_map();
    pthread_mutex_unlock(&lock);
}
