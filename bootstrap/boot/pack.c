#include "bootstrap/boot/boot.h"
#include "bootstrap/stub/placement.h"
#include "kernel/shared/block.h"
#include "rvbox_system.h"
#include "support/file.h"
#include "support/memory_file.h"
#include "support/message.h"
#include "support/programs.h"
#include "support/quantity.h"

#include <argz.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

/* The installed files: the first parts of the bundle, and then the loader. */
enum { IMAGE_LOADER = PART_CONSOLE + 1, IMAGE_COUNT };

#define RAM_START 0x80000000
enum { DEVICE_TREE_ROOM = 2 << 20 };

static struct bytes read_whole(const char *path)
{
    uint8_t *data;
    size_t len;
    if (file_read(path, &data, &len)) die("%s: %s", path, rvbox_last_error());
    return (struct bytes){ data, len };
}

static const char *installed(unsigned xlen, const char *name)
{
    const char *path = program_path(text_of(KERNEL_IMAGES "/rv%u/%s", xlen, name));
    if (access(path, R_OK)) die("%s: %m; install rvbox-kernel", path);
    return path;
}

static struct bytes read_program(const char *path, uint64_t stack_size, struct program *out)
{
    struct bytes file = read_whole(path);
    out->file = (struct elf_file){ .path = path, .bytes = file.data, .size = file.len };
    enum elf_error error = elf_parse(file.data, file.len, &out->file.elf);
    const char *refusal =
        error ? elf_error_text(error, &out->file.elf) : stub_place(&out->file.elf, 0, stack_size, &out->plan);
    if (refusal) die("%s: %s", path, refusal);
    return file;
}

/* Adds what a program's attributes ask for. An ISA string is names with versions, such as rv64i2p1_m2p0. */
static void note_extensions(const struct program *program, bool *any, bool *vectors)
{
    static const char in_gc[] = " m a f d c zicsr zifencei zmmul zaamo zalrsc zca zcd zcf ";
    char isa[4096];
    if (!program->file.bytes || !elf_isa(&program->file, isa, sizeof isa)) return;
    for (const char *name = isa; (name = strchr(name, '_'));) {
        name++;
        *any |= !strstr(in_gc, text_of(" %.*s ", (int)strcspn(name, "0123456789_"), name));
    }
    *vectors |= elf_least_vlen(&program->file) >= RVBOX_MIN_VLEN;
}

static struct bytes join(const char **strings, uint64_t *count)
{
    char *text;
    size_t len;
    if (argz_create((char **)strings, &text, &len)) die("out of memory");
    *count += argz_count(text, len);
    return (struct bytes){ text, len };
}

static struct host_facts host_facts(const struct options *options, bool has_vectors)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    struct host_facts facts = { .boot_time_ns = (uint64_t)now.tv_sec * 1000000000 + now.tv_nsec,
                                .stack_size = options->stack_size,
                                .harts = options->harts,
                                .has_vectors = has_vectors };
    for (int fd = 0; fd <= STDERR_FILENO; fd++) {
        struct stat status;
        if (fstat(fd, &status)) die("cannot examine standard stream %d: %m", fd);
        facts.streams[fd].mode = status.st_mode;
        facts.streams[fd].rdev = status.st_rdev;
        facts.streams[fd].size = status.st_size;
        facts.streams[fd].block_size = status.st_blksize;
    }
    return facts;
}

static int write_bundle(const struct bytes parts[PART_COUNT], const struct options *options)
{
    struct bundle header = { .magic = BUNDLE_MAGIC };
    uint64_t size = sizeof header;
    for (int i = 0; i < PART_COUNT; i++) {
        size = align_up(size, BUNDLE_ALIGN);
        header.parts[i].offset = size;
        header.parts[i].len = parts[i].len;
        size += parts[i].len;
    }
    if (size > BUNDLE_MAX_SIZE)
        die("%s: too large; the boot bundle holds %s", options->operands.items[0],
            size_text(BUNDLE_MAX_SIZE).text);
    /* The bundle, the launcher's copy and the loaded image all exist at once. QEMU puts the bundle half of
     * the RAM above the loader, and the device tree in the last 2 MiB. */
    uint64_t below_tree = options->ram_size / 2 - (LOADER_AT - RAM_START) - DEVICE_TREE_ROOM;
    if (size > options->ram_size / 4 || size > below_tree)
        die("%s: too large for this machine; raise --ram", options->operands.items[0]);

    char *image = must(calloc(1, size));
    memcpy(image, &header, sizeof header);
    for (int i = 0; i < PART_COUNT; i++)
        if (parts[i].len) memcpy(image + header.parts[i].offset, parts[i].data, parts[i].len);
    int fd = memory_file("bundle", image, size);
    if (fd < 0) die("cannot make the boot bundle: %m");
    free(image);
    return fd;
}

static void find_images(const struct options *options, unsigned xlen, const char *paths[IMAGE_COUNT])
{
    static const char *const names[] = { [PART_KERNEL] = "kernel",
                                         [PART_INIT] = "init",
                                         [PART_STUB] = "stub",
                                         [PART_CONSOLE] = "console",
                                         [IMAGE_LOADER] = "loader" };
    for (size_t given = 0; given < options->images.count; given++) {
        const char *text = options->images.items[given];
        int i = 0;
        while (i < IMAGE_COUNT && strstr(text, text_of("%s=", names[i])) != text) i++;
        if (i == IMAGE_COUNT)
            die("--image takes loader, kernel, init, stub or console, then =FILE, not '%s'", text);
        paths[i] = strchr(text, '=') + 1;
    }
    for (int i = 0; i < IMAGE_COUNT; i++) {
        const char *ending = i == PART_STUB                         ? ".bin"
                             : i == PART_KERNEL && options->checked ? "-checked.elf"
                                                                    : ".elf";
        if (!paths[i]) paths[i] = installed(xlen, text_of("%s%s", names[i], ending));
    }
}

void boot_pack(const struct options *options, struct packed *out)
{
    *out = (struct packed){ 0 };
    struct bytes parts[PART_COUNT] = { 0 };
    parts[PART_GUEST] = read_program(options->operands.items[0], options->stack_size, &out->guest);
    out->xlen = out->guest.file.elf.is_64bit ? 64 : 32;
    if (options->server) {
        parts[PART_SERVER] = read_program(options->server, 0, &out->server);
        if (out->server.file.elf.is_64bit != out->guest.file.elf.is_64bit)
            die("%s: the server must be built for RV%u, as the guest is", options->server, out->xlen);
    }

    const char *images[IMAGE_COUNT] = { 0 };
    find_images(options, out->xlen, images);
    for (int i = 0; i < IMAGE_LOADER; i++) parts[i] = read_whole(images[i]);
    out->loader = images[IMAGE_LOADER];

    bool has_vectors = false;
    note_extensions(&out->guest, &out->needs_extensions, &has_vectors);
    note_extensions(&out->server, &out->needs_extensions, &has_vectors);
    struct host_facts facts = host_facts(options, has_vectors);
    parts[PART_HOST] = (struct bytes){ &facts, sizeof facts };

    uint64_t count = 0;
    parts[PART_ARGS] = join(options->operands.items, &count);
    parts[PART_ENV] = join(options_environment(options), &count);
    if (!startup_args_fit(count, parts[PART_ARGS].len + parts[PART_ENV].len, out->xlen / 8))
        die("the guest's environment and arguments take more than %s",
            size_text(STUB_STATE_AT - STARTUP_AT).text);
    out->fd = write_bundle(parts, options);
}
