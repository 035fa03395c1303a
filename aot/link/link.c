#include "aot/link/link.h"

#include "aot/list.h"
#include "support/error.h"

#include <errno.h>
#include <inttypes.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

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
        fprintf(archive, "%-16s%-12d%-6d%-6d%-8d%-10zu`\n", "part.o/", 0, 0, 0, 644, p->output.size);
        fwrite(p->output.bytes, 1, p->output.size, archive);
        if (p->output.size % 2) fputc('\n', archive);
    }
    fprintf(script,
            "SECTIONS { .text %#x : { HIDDEN(\"" BIAS_NAME "\" = . - 8); BYTE(0); . = ALIGN(%d);\n"
            "*(.text .text.*) HIDDEN(\"" CODE_END_NAME "\" = .);\n"
            "*(.rodata .rodata.*) . = ALIGN(8); HIDDEN(\"" MASK_NAME "\" = .); QUAD(%#" PRIx64
            "); } =%#x }\n",
            LINK_BASE, LINK_HEADER_ROOM, job->options->memory_size - 1, job->host->padding);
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
