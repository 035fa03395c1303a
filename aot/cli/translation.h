/* The translator behind the cache. These die if it fails. */
#pragma once

#include "aot/link/translate.h"
#include "cache/cache.h"

struct translation {
    struct unit_settings settings;
    unsigned jobs;
    int root_fd, folder_fd; /* of the cache, or -1 */
};

struct translation translation_open(const struct options *options, const struct cpu_level *cpu);

/* Brings the cache back within its limit. */
void translation_close(struct translation *translation);

/* Translates a file, and caches no unit. Fills in the options that come from the settings. */
struct buffer translation_run(const struct translation *translation, const struct elf_file *guest,
                              struct translate_options options);

/* Returns the unit for all of a file, and caches it. `stored`, unless NULL, tells whether caching worked. */
struct buffer translation_whole(const struct translation *translation, const struct elf_file *guest,
                                bool *stored);

/* The unit for the hottest functions, which joins the file's other such units. The lists are those of
 * --samples and --done, which may be NULL. */
struct buffer translation_hot(const struct translation *translation, const struct elf_file *guest,
                              const struct options *given);
