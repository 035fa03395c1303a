/* The cache of native code, which docs/cache.md describes.
 *
 *     ROOT/translator-ID/KEY.whole   an uncompressed artifact: the loaded part of one ELF file, and its unit
 *                        KEY.hot     the same with several units, for the functions that ran most
 *                        KEY.samples where baseline code has spent its time
 *                        others      the translator's partitions
 *
 * KEY is a fast hash, so a hit is confirmed by comparing the ELF bytes. Only rvbox-aot writes entries, by
 * rename. No failure of the cache is fatal: it then holds nothing. */
#pragma once

#include "core/artifact.h"
#include "elf/guest.h"
#include "support/cpus.h"

#include <sys/stat.h>

#define CACHE_FOLDER_PREFIX "translator-"

enum { MAX_HOT_UNITS = 64 };     /* in one entry */
enum { CACHE_FILE_MODE = 0444 }; /* running guests map entries, so a write would change their code */

/* All that a unit depends on, besides the file and the translator. */
struct unit_settings {
    const struct cpu_level *cpu;
    uint64_t memory_size;
    uint32_t features; /* as asked for: a Go program gets precise code in any case */
};

struct cache_name {
    char text[48];
};

struct cache_key {
    struct cache_name whole, hot, samples;
};

/* The absolute path of the cache, which need not exist, or NULL if there is none. `option` may be NULL. */
char *cache_root(const char *option);

/* Every place where this run or another may have its cache: --cache, and each default that it overrides. */
struct strings cache_roots(const char *option);

/* Opens for reading what only this user and root can change. Otherwise returns -1, with errno EPERM. */
int cache_open_trusted(int folder, const char *path, int flags, struct stat *about);

/* Opens the root, or returns -1. If another user can write there, prints a warning and sets errno to
 * EPERM. */
int cache_open_root(const char *root);

/* Opens the folder of the translator that is open as `compiler_fd`, or returns -1. `root` may be NULL. */
int cache_open(const char *root, int compiler_fd, bool create);

/* For a machine with no translator: the folder that one last added to. */
int cache_open_latest(const char *root);

struct cache_key cache_key(const struct elf_file *guest, const struct unit_settings *settings);

struct cache_entry {
    struct artifact artifact; /* mapped; its units are verified */
    int fd;
};

/* False unless the entry is whole and is for this very file and these settings. */
bool cache_find(int folder, const struct cache_name *name, const struct elf_file *guest,
                const struct unit_settings *settings, struct cache_entry *out);
void cache_entry_close(struct cache_entry *entry);

/* ---- files.c ---- */

struct cache_file {
    char *path; /* below the root */
    uint64_t size;
    int64_t used; /* in seconds since 1970 */
};

/* All files of all translators, the most recently used first. Release them with cache_files_free(). */
size_t cache_files(int root_fd, struct cache_file **out);
void cache_files_free(struct cache_file *files, size_t count);

/* $RVBOX_CACHE_SIZE or its default. Dies if it is no size. */
uint64_t cache_limit(void);

/* Removes the least recently used files until at most `limit` bytes remain. False if a removal failed. */
bool cache_prune(int root_fd, uint64_t limit);
