/* `rvbox cache`. */
#include "cache/cache.h"
#include "cli/commands.h"
#include "support/file.h"
#include "support/message.h"
#include "support/programs.h"
#include "support/quantity.h"
#include "support/text.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static void list_entry(const char *root, const struct cache_file *file, const char *kind)
{
    char *path = text_of("%s/%s", root, file->path);
    uint8_t *bytes = NULL;
    size_t size;
    struct artifact entry;
    char used[24], name[512], cpu[16];
    strftime(used, sizeof used, "%Y-%m-%d %H:%M", localtime(&(time_t){ file->used }));
    printf("%-16s  %10s  %-5s  ", used, size_text(file->size).text, kind);
    if (file_read(path, &bytes, &size) || artifact_parse(bytes, size, &entry))
        printf("(%s)\n", rvbox_last_error());
    else
        printf("%-9s  %7s  %s%s\n", text_escape(cpu, sizeof cpu, entry.cpu),
               size_text(entry.memory_size).text,
               text_escape(name, sizeof name, artifact_image(&entry, 0).name),
               entry.features & RVBOX_UNIT_PRECISE ? " (precise)" : "");
    free(bytes);
    free(path);
}

static void list(const char *root, int root_fd)
{
    struct cache_file *files;
    size_t count = cache_files(root_fd, &files), entries = 0;
    uint64_t total = 0;
    for (size_t i = 0; i < count; i++) {
        const char *suffix = strrchr(files[i].path, '.');
        total += files[i].size;
        if (!suffix || (strcmp(suffix, ".whole") != 0 && strcmp(suffix, ".hot") != 0)) continue;
        if (!entries++)
            printf("%-16s  %10s  %-5s  %-9s  %7s  FILE\n", "USED", "SIZE", "CODE", "CPU", "MEMORY");
        list_entry(root, &files[i], suffix + 1);
    }
    printf("%zu entries and %zu partitions take %s of %s\n", entries, count - entries, size_text(total).text,
           size_text(cache_limit()).text);
    cache_files_free(files, count);
}

int cache_main(int argc, char **argv)
{
    for (int i = 1; i < argc; i += strcmp(argv[i], "--cache") ? 1 : 2) {
        if (strcmp(argv[i], "warm") != 0) continue;
        memmove(&argv[2], &argv[1], (i - 1) * sizeof *argv);
        argv[1] = "--warm";
        options_parse(COMMAND_WARM, argc - 1, argv + 1);
        program_exec(COMPILER_NAME, "rvbox-compiler", argv);
    }

    struct options options = options_parse(COMMAND_CACHE, argc, argv);
    const char *action = options.operands.items[0], *root = cache_root(options.cache);
    bool is_list = !strcmp(action, "list"), is_prune = !strcmp(action, "prune"),
         is_dir = !strcmp(action, "dir");
    if (!is_list && !is_prune && !is_dir && strcmp(action, "clear") != 0)
        die("unknown action '%s'; choose dir, list, warm, prune or clear", action);
    if (!root) die("there is no cache; set RVBOX_CACHE_DIR or HOME");
    if (is_dir) {
        puts(root);
        return finish_output();
    }

    int root_fd = cache_open_root(root);
    if (root_fd < 0 && errno == EPERM) return STATUS_ERROR;
    if (root_fd < 0 && errno != ENOENT) die("%s: %m", root);
    if (is_list)
        list(root, root_fd);
    else if (!cache_prune(root_fd, is_prune ? cache_limit() : 0))
        die("cannot drop files from %s: %m", root);
    return finish_output();
}
