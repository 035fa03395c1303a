#include "aot/link/link.h"

#include "aot/list.h"
#include "aot/target/assembly.h"
#include "core/error.h"

#include <elf.h>
#include <errno.h>
#include <inttypes.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

/* Names each symbol by its value, so that they agree between objects, and defines those that are addresses.
 */
static void bind_symbols(Elf64_Sym *symbols, size_t count, char *names, const struct bindings *bindings)
{
    for (Elf64_Sym *s = symbols; s < symbols + count; s++) {
        char *name = names + s->st_name;
        if (ELF64_ST_BIND(s->st_info) == STB_LOCAL || (*name != SYMBOL_ADDRESS && *name != SYMBOL_FUNCTION) ||
            strlen(name) != SYMBOL_NAME_SIZE - 1)
            continue;
        uint64_t value = bindings->symbols[strtoul(name + 1, NULL, 16)];
        snprintf(name + 1, SYMBOL_NAME_SIZE - 1, "%08x", (unsigned)value);
        if (*name == SYMBOL_ADDRESS)
            *s =
                (Elf64_Sym){ s->st_name, ELF64_ST_INFO(STB_WEAK, STT_NOTYPE), STV_HIDDEN, SHN_ABS, value, 0 };
    }
}

/* The object is LLVM's own work, so it is trusted. */
static void bind(const struct job *job, const struct partition *partition)
{
    uint8_t *object = partition->output.bytes;
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)object;
    const Elf64_Shdr *sections = (const Elf64_Shdr *)(object + header->e_shoff);
    const char *section_names = (const char *)object + sections[header->e_shstrndx].sh_offset;
    for (const Elf64_Shdr *s = sections; s < sections + header->e_shnum; s++) {
        void *data = object + s->sh_offset;
        const char *name = section_names + s->sh_name;
        if (s->sh_type == SHT_SYMTAB)
            bind_symbols(data, s->sh_size / sizeof(Elf64_Sym),
                         (char *)object + sections[s->sh_link].sh_offset, &partition->bindings);
        uint32_t from = job->host->unsigned_relocation, to = job->host->signed_relocation;
        for (Elf64_Rela *r = data;
             from && !strcmp(name, ".rela.text") && (uint8_t *)r < object + s->sh_offset + s->sh_size; r++)
            if (ELF64_R_TYPE(r->r_info) == from) r->r_info = ELF64_R_INFO(ELF64_R_SYM(r->r_info), to);
        for (size_t at = 4; !strcmp(name, LINES_SECTION) && at < s->sh_size; at += 8) {
            uint32_t row;
            memcpy(&row, (char *)data + at, sizeof row);
            uint64_t pc = row >> 2 ? partition->bindings.lines[(row >> 2) - 1] : partition->functions->entry;
            row = line_pack(pc - job->program->origin, row & 3);
            memcpy((char *)data + at, &row, sizeof row);
        }
    }
}

/* Files in memory leave nothing behind, however the process ends. */
static FILE *memory_file(void)
{
    int fd = memfd_create("rvbox", 0);
    return fd < 0 ? NULL : fdopen(fd, "w+");
}

static struct buffer read_back(FILE *file)
{
    size_t size = lseek(fileno(file), 0, SEEK_END);
    struct buffer out = { calloc(size + 1, 1), size };
    if (!out.bytes || pread(fileno(file), out.bytes, size, 0) != (ssize_t)size) abort();
    return out;
}

static void write_inputs(const struct job *job, struct partition *partitions, FILE *archive, FILE *script)
{
    fputs("!<arch>\n", archive);
    FOR_EACH (p, partitions) {
        bind(job, p);
        fprintf(archive, "%-16s%-12d%-6d%-6d%-8d%-10zu`\n", "part.o/", 0, 0, 0, 644, p->output.size);
        fwrite(p->output.bytes, 1, p->output.size, archive);
        if (p->output.size % 2) fputc('\n', archive);
    }
    fprintf(script,
            "SECTIONS { .text %#x : { HIDDEN(\"" BIAS_NAME "\" = . - 8); BYTE(0); . = ALIGN(%d);\n"
            "*(.text .text.*) *(.rodata .rodata.*) . = ALIGN(8); HIDDEN(\"" MASK_NAME
            "\" = .); QUAD(%#" PRIx64 "); } }\n",
            LINK_BASE, LINK_HEADER_ROOM, job->options->memory_size - 1);
}

/* As a position-independent executable with no imports and no relocations, or not at all. */
static rvbox_status run_linker(FILE *archive, FILE *script, FILE *output, FILE *errors)
{
    char archive_path[32], script_path[32];
    snprintf(archive_path, sizeof archive_path, "/proc/self/fd/%d", fileno(archive));
    snprintf(script_path, sizeof script_path, "/proc/self/fd/%d", fileno(script));
    char *const arguments[] = { "ld.lld",
                                "-pie",
                                "--no-dynamic-linker",
                                "-z",
                                "text",
                                "--entry=0",
                                "--threads=1",
                                "--error-limit=1",
                                "-O0",
                                "-T",
                                script_path,
                                "--whole-archive",
                                archive_path,
                                "-o",
                                "-",
                                NULL };
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, fileno(output), STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, fileno(errors), STDERR_FILENO);
    pid_t child;
    errno = posix_spawn(&child, LLD_PATH, &actions, NULL, arguments, environ);
    posix_spawn_file_actions_destroy(&actions);
    if (errno)
        return rvbox_fail(RVBOX_ERR_SYSTEM, "cannot start the linker " LLD_PATH " (install lld-22): %m");
    int status = 0;
    if (TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) == child && !status) return RVBOX_OK;
    char *message = (char *)read_back(errors).bytes;
    rvbox_fail(RVBOX_ERR_SYSTEM, "the linker failed: %.*s", (int)strcspn(message, "\n"), message);
    free(message);
    return RVBOX_ERR_SYSTEM;
}

rvbox_status link_partitions(const struct job *job, struct partition *partitions, struct buffer *out)
{
    enum { ARCHIVE, SCRIPT, OUTPUT, ERRORS, FILE_COUNT };
    FILE *files[FILE_COUNT];
    bool ready = true;
    for (int k = 0; k < FILE_COUNT; k++) ready &= (files[k] = memory_file()) != NULL;
    if (ready) write_inputs(job, partitions, files[ARCHIVE], files[SCRIPT]);
    rvbox_status st = !ready || fflush(files[ARCHIVE]) || fflush(files[SCRIPT])
                          ? rvbox_fail(RVBOX_ERR_SYSTEM, "cannot write the linker's input: %m")
                          : run_linker(files[ARCHIVE], files[SCRIPT], files[OUTPUT], files[ERRORS]);
    if (!st) *out = read_back(files[OUTPUT]);
    for (int k = 0; k < FILE_COUNT; k++)
        if (files[k]) fclose(files[k]);
    return st;
}
