/* Gets native code for an ELF file, from the cache or from rvbox-aot. Any thread may call these. */
#pragma once

#include "cache/cache.h"
#include "support/subprocess.h"

/* Call this before the others. Borrows the options. */
void units_init(const struct options *given);

/* Uses neither the translator nor the cache from now on, since their paths cannot be trusted. */
void units_forgo(void);

bool units_have_compiler(void);

/* What to give another process as --cache. */
const char *units_cache_option(void);

/* Opens this translator's folder of the cache, or returns -1. */
int units_open_cache(bool create);

/* The cached unit for all of the file, or NULL. */
rvbox_unit *units_find_whole(const struct elf_file *guest, const struct cache_key *key);

/* False if the guest's code is no longer the file's. Uses only the path, bytes and size of `guest`. */
bool units_attach(rvbox_sandbox *box, rvbox_unit *unit, const struct elf_file *guest, uint64_t bias);

/* Gives the cached units for the file's hot functions, and returns how many. */
uint32_t units_find_hot(const struct elf_file *guest, const struct cache_key *key,
                        rvbox_unit *out[static MAX_HOT_UNITS]);

/* One of those, or NULL. */
rvbox_unit *units_find_round(const struct elf_file *guest, const struct cache_key *key, uint32_t round);

struct cache_key units_key(const struct elf_file *guest);

struct translation {
    const char *samples;    /* link addresses in hex, with commas between; NULL for all of the file */
    const char *done;       /* likewise, the functions that are native already */
    uint64_t worth, budget; /* see --worth and --budget */
    bool is_background;     /* prints nothing, and uses one core */
    uint64_t deadline_ns;   /* or 0; the process ends if it passes */
    struct subprocess subprocess;
};

/* Runs rvbox-aot, which also fills the cache. NULL if it fails. */
rvbox_unit *units_translate(const struct elf_file *guest, struct translation *translation);

/* The unit for all of the file, translated now if it is not cached. Dies if that fails, or at --timeout. */
rvbox_unit *units_require(const struct elf_file *guest);

struct unit_counts {
    _Atomic unsigned cached, translated, failed;
};
extern struct unit_counts unit_counts;
