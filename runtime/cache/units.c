#include "cache/units.h"

#include "debug/native_symbols.h"
#include "support/error.h"
#include "support/message.h"
#include "support/programs.h"

#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <unistd.h>

struct unit_counts unit_counts;

static const struct options *options;
static struct unit_settings settings;
static const char *root; /* found before the guest can change the working directory */

/* Found at first use, so that running an artifact pays for none of it. */
static pthread_once_t once = PTHREAD_ONCE_INIT;
static char *compiler_path;
static int compiler_fd;
static _Atomic bool is_forgone;

void units_init(const struct options *given)
{
    options = given;
    is_forgone = getauxval(AT_SECURE);
    root = cache_root(options->cache);
    cache_limit(); /* a translator in the background could not say that it is wrong */
    settings = (struct unit_settings){ cpu_choose(NULL, options->cpu, true), options->memory_size,
                                       options->features };
}

static void find_compiler(void)
{
    compiler_path = program_path(COMPILER_NAME);
    compiler_fd = open(compiler_path, O_RDONLY | O_CLOEXEC);
}

void units_forgo(void) { is_forgone = true; }

bool units_have_compiler(void)
{
    if (is_forgone) return false;
    pthread_once(&once, find_compiler);
    return compiler_fd >= 0;
}

const char *units_cache_option(void) { return root ? root : "none"; }

int units_open_cache(bool create)
{
    if (is_forgone) return -1;
    return units_have_compiler() ? cache_open(root, compiler_fd, create) : cache_open_latest(root);
}

struct cache_key units_key(const struct elf_file *guest) { return cache_key(guest, &settings); }

static bool find_entry(const struct elf_file *guest, const struct cache_name *name, struct cache_entry *out)
{
    int folder = units_open_cache(false);
    if (folder < 0) return false;
    bool found = cache_find(folder, name, guest, &settings, out);
    close(folder);
    return found;
}

static rvbox_unit *entry_unit(const struct cache_entry *entry, uint32_t index)
{
    rvbox_unit *unit = NULL;
    struct artifact_extent blob = artifact_image(&entry->artifact, index).unit;
    /* perf reads its map only for anonymous memory, and a noexec mount refuses the mapping. */
    if (options->native_symbols || rvbox_unit_map(entry->fd, blob.offset, blob.size, &unit))
        artifact_load_unit(&entry->artifact, index, NULL, &unit);
    unit_counts.cached += unit != NULL;
    return unit;
}

rvbox_unit *units_find_whole(const struct elf_file *guest, const struct cache_key *key)
{
    struct cache_entry entry;
    if (!find_entry(guest, &key->whole, &entry)) return NULL;
    rvbox_unit *unit = entry_unit(&entry, 0);
    cache_entry_close(&entry);
    return unit;
}

bool units_attach(rvbox_sandbox *box, rvbox_unit *unit, const struct elf_file *guest, uint64_t bias)
{
    if (options->native_symbols) native_symbols_add(unit, guest); /* first, so that a breakpoint is in time */
    return !rvbox_sandbox_attach(box, unit, bias);
}

uint32_t units_find_hot(const struct elf_file *guest, const struct cache_key *key,
                        rvbox_unit *out[static MAX_HOT_UNITS])
{
    struct cache_entry entry;
    if (!find_entry(guest, &key->hot, &entry)) return 0;
    uint32_t count = 0;
    for (uint32_t i = 0; i < entry.artifact.image_count && i < MAX_HOT_UNITS; i++)
        count += (out[count] = entry_unit(&entry, i)) != NULL;
    cache_entry_close(&entry);
    return count;
}

rvbox_unit *units_find_round(const struct elf_file *guest, const struct cache_key *key, uint32_t round)
{
    struct cache_entry entry;
    if (!find_entry(guest, &key->hot, &entry)) return NULL;
    rvbox_unit *unit = round < entry.artifact.image_count ? entry_unit(&entry, round) : NULL;
    cache_entry_close(&entry);
    return unit;
}

static rvbox_status read_unit(void *to, size_t size, void *fd)
{
    return pread(*(int *)fd, to, size, 0) == (ssize_t)size ? RVBOX_OK
                                                           : rvbox_fail(RVBOX_ERR_SYSTEM, "short read");
}

static int run_compiler(const struct elf_file *guest, struct translation *translation, int output, int errors)
{
    char memory[24], jobs[32], worth[32], budget[32];
    snprintf(memory, sizeof memory, "%" PRIu64, settings.memory_size);
    snprintf(jobs, sizeof jobs, "--jobs=%" PRIu64, options->jobs ?: 1);
    snprintf(worth, sizeof worth, "--worth=%" PRIu64, translation->worth);
    snprintf(budget, sizeof budget, "--budget=%" PRIu64, translation->budget);
    const char *argv[24] = { compiler_path, "--unit",
                             "--memory",    memory,

                             "--target",    settings.cpu->target,
                             "--cpu",       settings.cpu->name,
                             "--cache",     units_cache_option() };
    const char **next = argv;
    while (*next) next++;
    if (settings.features & RVBOX_UNIT_PRECISE) *next++ = "--precise";
    if (translation->samples) {
        *next++ = "--samples";
        *next++ = translation->samples;
        *next++ = "--done";
        *next++ = translation->done;
        *next++ = worth;
        *next++ = budget;
    }
    if (options->jobs || translation->is_background) *next++ = jobs;
    if (translation->is_background) *next++ = "--background";
    *next++ = "--";
    *next = guest->path;
    return subprocess_run(&translation->subprocess,
                          &(struct subprocess_task){ argv, guest->bytes, guest->size, output, errors,
                                                     options->umask, translation->deadline_ns });
}

rvbox_unit *units_translate(const struct elf_file *guest, struct translation *translation)
{
    if (!units_have_compiler()) return NULL;
    int output = memfd_create("unit", MFD_CLOEXEC);
    int errors = translation->is_background ? -1 : fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 3);
    if (errors < 0) errors = memfd_create("messages", MFD_CLOEXEC);
    int status = run_compiler(guest, translation, output, errors);
    if (status == STATUS_TIMEOUT && translation->deadline_ns) {
        say("timeout: %s was still being translated at --timeout", guest->path);
        _exit(STATUS_TIMEOUT);
    }

    rvbox_unit *unit = NULL;
    if (!status)
        rvbox_unit_new(lseek(output, 0, SEEK_END), read_unit, &output, &unit);
    else if (status == STATUS_ERROR && !translation->is_background)
        _exit(STATUS_ERROR); /* it has said why */
    else if (status > 128)
        rvbox_fail(RVBOX_ERR_SYSTEM, "%s died by signal %d", compiler_path, status - 128);
    else
        rvbox_fail(RVBOX_ERR_SYSTEM, "%s cannot run", compiler_path);
    close(output);
    close(errors);
    unit_counts.translated += unit != NULL;
    unit_counts.failed += !unit && !translation->subprocess.cancelled;
    return unit;
}

rvbox_unit *units_require(const struct elf_file *guest)
{
    if (is_forgone) return NULL;
    if (!units_have_compiler())
        die("%s is missing; install rvbox-compiler, or pass --tier baseline", compiler_path);
    struct cache_key key = units_key(guest);
    rvbox_unit *unit = units_find_whole(guest, &key);
    if (!unit) unit = units_translate(guest, &(struct translation){ .deadline_ns = options->deadline_ns });
    if (!unit) die("cannot translate %s: %s", guest->path, rvbox_last_error());
    return unit;
}
