#include "aot/cli/translation.h"

#include "aot/cli/artifact_writer.h"
#include "aot/cli/progress.h"
#include "aot/list.h"
#include "support/error.h"
#include "support/message.h"
#include "support/output.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MAX_JOBS = 1024 };

struct translation translation_open(const struct options *options, const struct cpu_level *cpu)
{
    cpu_set_t cores;
    uint64_t jobs = options->jobs                                ? options->jobs
                    : sched_getaffinity(0, sizeof cores, &cores) ? 1
                                                                 : (uint64_t)CPU_COUNT(&cores);
    char *root = cache_root(options->cache);
    int self = open("/proc/self/exe", O_RDONLY | O_CLOEXEC);
    int folder = cache_open(root, self, true);
    struct translation translation = { .settings = { cpu, options->memory_size, options->features },
                                       .jobs = jobs < MAX_JOBS ? jobs : MAX_JOBS,
                                       .root_fd = folder < 0 ? -1 : cache_open_root(root),
                                       .folder_fd = folder };
    close(self);
    free(root);
    return translation;
}

void translation_close(struct translation *translation)
{
    if (translation->root_fd >= 0) cache_prune(translation->root_fd, cache_limit());
    close(translation->root_fd);
    close(translation->folder_fd);
}

/* Go's fault handler edits the registers to raise a panic. The linker puts this mark in every Go program. */
static bool is_go(const struct elf_file *guest)
{
    static const char mark[] = "\xff Go buildinf:";
    return memmem(guest->bytes, elf_loaded_size(guest), mark, strlen(mark));
}

static void report_left_out(const void *path, uint64_t entry, const char *reason)
{
    progress_end();
    if (is_strict())
        die("%s: cannot translate the function at 0x%" PRIx64 ": %s", (const char *)path, entry, reason);
    say("%s: the function at 0x%" PRIx64 " is left to the baseline compiler: %s", (const char *)path, entry,
        reason);
}

struct buffer translation_run(const struct translation *translation, const struct elf_file *guest,
                              struct translate_options options)
{
    const struct unit_settings *settings = &translation->settings;
    char folder[48]; /* the very folder that was checked, whatever its path names by now */
    snprintf(folder, sizeof folder, "/proc/%d/fd/%d", getpid(), translation->folder_fd);
    options.target = settings->cpu->target;
    options.cpu = settings->cpu->llvm_cpu;
    options.cpu_features = settings->cpu->llvm_features;
    options.memory_size = settings->memory_size;
    options.features = settings->features | (is_go(guest) ? RVBOX_UNIT_PRECISE : 0);
    options.jobs = translation->jobs;
    options.partition_cache = translation->folder_fd < 0 || options.samples ? NULL : folder;
    options.progress = progress_update;
    options.left_out = report_left_out;
    options.user = guest->path;

    struct buffer out;
    progress_begin(guest->path);
    rvbox_status status = translate(guest->bytes, guest->size, &options, &out);
    progress_end();
    if (status) die("%s: %s", guest->path, rvbox_last_error());
    return out;
}

static struct packed_image entry_image(const struct elf_file *guest)
{
    struct packed_image image = { .name = guest->path, .elf = { guest->bytes, elf_loaded_size(guest) } };
    sha256_of(guest->bytes, guest->size, image.sha256);
    return image;
}

static struct bytes entry_unit(const struct cache_entry *entry, uint32_t index)
{
    struct artifact_extent unit = artifact_image(&entry->artifact, index).unit;
    return (struct bytes){ entry->artifact.bytes + unit.offset, unit.size };
}

static bool store(const struct translation *translation, const struct cache_name *name,
                  const struct packed_image *images, uint32_t count)
{
    if (translation->folder_fd < 0) return false;
    struct buffer file = artifact_write(&(struct packed_artifact){
        .settings = translation->settings, .images = images, .image_count = count });
    bool stored = replace_file(translation->folder_fd, name->text, file.bytes, file.size, CACHE_FILE_MODE);
    free(file.bytes);
    return stored;
}

/* Takes the cached unit only if it came from the identical file and translator. Symbols and LLVM's version
 * affect the code but not the cache key, and an artifact must not depend on what the cache held. */
static bool reuse(const struct translation *translation, const struct elf_file *guest,
                  const struct cache_name *name, const uint8_t *sha256, struct buffer *out)
{
    struct cache_entry entry;
    if (!cache_find(translation->folder_fd, name, guest, &translation->settings, &entry)) return false;
    struct artifact_image image = artifact_image(&entry.artifact, 0);
    bool same = !memcmp(image.sha256, sha256, sizeof image.sha256) &&
                !strcmp(entry.artifact.translator, translator_version());
    struct bytes unit = entry_unit(&entry, 0);
    if (same) *out = (struct buffer){ memcpy(must(malloc(unit.size)), unit.at, unit.size), unit.size };
    cache_entry_close(&entry);
    return same;
}

struct buffer translation_whole(const struct translation *translation, const struct elf_file *guest,
                                bool *stored)
{
    struct cache_key key = cache_key(guest, &translation->settings);
    struct packed_image image = entry_image(guest);
    struct buffer unit;
    bool is_stored = reuse(translation, guest, &key.whole, image.sha256, &unit);
    if (!is_stored) {
        unit = translation_run(translation, guest, (struct translate_options){ .emit = EMIT_UNIT });
        image.unit = (struct bytes){ unit.bytes, unit.size };
        is_stored = store(translation, &key.whole, &image, 1);
        if (is_stored)
            unlinkat(translation->folder_fd, key.hot.text, 0),
                unlinkat(translation->folder_fd, key.samples.text, 0);
    }
    if (stored) *stored = is_stored;
    return unit;
}

/* `list` is in hex, with commas between. */
static uint64_t *parse_addresses(const char *list)
{
    uint64_t *addresses = NULL;
    arrsetcap(addresses, 1); /* an empty list is still given */
    for (char *end; *list; list = end + (*end == ',')) {
        arrput(addresses, strtoull(list, &end, 16));
        if (end == list) die("'%.20s' is no list of addresses", list);
    }
    return addresses;
}

struct buffer translation_hot(const struct translation *translation, const struct elf_file *guest,
                              const struct options *given)
{
    struct translate_options options = { .emit = EMIT_UNIT, .worth = given->worth, .budget = given->budget };
    options.samples = parse_addresses(given->samples);
    options.done = parse_addresses(given->done ?: "");
    addresses_sort(options.done);
    struct buffer unit = translation_run(translation, guest, options);
    arrfree(options.samples);
    arrfree(options.done);

    struct cache_key key = cache_key(guest, &translation->settings);
    struct cache_entry entry;
    bool found = cache_find(translation->folder_fd, &key.hot, guest, &translation->settings, &entry);
    uint32_t earlier = found ? entry.artifact.image_count : 0;
    if (earlier < MAX_HOT_UNITS) {
        struct packed_image images[MAX_HOT_UNITS] = { entry_image(guest) };
        for (uint32_t i = 0; i <= earlier; i++) {
            images[i] = images[0];
            images[i].unit = i < earlier ? entry_unit(&entry, i) : (struct bytes){ unit.bytes, unit.size };
        }
        store(translation, &key.hot, images, earlier + 1);
    }
    if (found) cache_entry_close(&entry);
    return unit;
}
