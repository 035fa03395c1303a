#include "bootstrap/boot/boot.h"
#include "bootstrap/stub/placement.h"
#include "kernel/shared/block.h"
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

/* Returns the program's width. */
static unsigned check_program(const char *path, struct bytes file)
{
    struct elf_program elf;
    struct plan plan;
    enum elf_error error = elf_parse(file.data, file.len, &elf);
    const char *refusal =
        error ? elf_error_text(error, &elf) : stub_place(&elf, STACK_TOP, MAX_STACK_SIZE, &plan);
    if (refusal) die("%s: %s", path, refusal);
    return elf.is_64bit ? 64 : 32;
}

static struct bytes join_arguments(char **argv, unsigned xlen)
{
    char *text;
    size_t len;
    if (argz_create(argv, &text, &len)) die("out of memory");
    if (!startup_args_fit(argz_count(text, len), len, xlen / 8))
        die("the guest's arguments take more than %s", size_text(STUB_STATE_AT - STARTUP_AT).text);
    return (struct bytes){ text, len };
}

static struct host_facts host_facts(void)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    struct host_facts facts = { .boot_time_ns = (uint64_t)now.tv_sec * 1000000000 + now.tv_nsec };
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

static int write_bundle(const struct bytes parts[PART_COUNT], const struct boot_options *options)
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
        die("%s: too large; the boot bundle holds %s", options->files[PART_GUEST],
            size_text(BUNDLE_MAX_SIZE).text);
    /* The bundle, the launcher's copy and the loaded image all exist at once, and QEMU starts the first
     * halfway up. */
    if (size > options->ram_bytes / 4)
        die("%s: too large for this machine; raise --ram", options->files[PART_GUEST]);

    char *image = must(calloc(1, size));
    memcpy(image, &header, sizeof header);
    for (int i = 0; i < PART_COUNT; i++)
        if (parts[i].len) memcpy(image + header.parts[i].offset, parts[i].data, parts[i].len);
    int fd = memory_file("bundle", image, size);
    if (fd < 0) die("cannot make the boot bundle: %m");
    free(image);
    return fd;
}

struct packed boot_pack(const struct boot_options *options)
{
    const char *const *files = options->files;
    struct bytes parts[PART_COUNT] = { [PART_GUEST] = read_whole(files[PART_GUEST]) };
    unsigned xlen = check_program(files[PART_GUEST], parts[PART_GUEST]);
    if (files[PART_SERVER]) {
        parts[PART_SERVER] = read_whole(files[PART_SERVER]);
        if (check_program(files[PART_SERVER], parts[PART_SERVER]) != xlen)
            die("%s: the server must be built for RV%u, as the guest is", files[PART_SERVER], xlen);
    }

    const char *const images[] = {
        [PART_KERNEL] = options->checked ? "kernel-checked.elf" : "kernel.elf",
        [PART_INIT] = "init.elf",
        [PART_STUB] = "stub.bin",
        [PART_CONSOLE] = "console.elf",
    };
    for (size_t i = 0; i < sizeof images / sizeof *images; i++)
        parts[i] = read_whole(files[i] ?: installed(xlen, images[i]));
    struct host_facts facts = host_facts();
    parts[PART_HOST] = (struct bytes){ &facts, sizeof facts };
    parts[PART_ARGS] = join_arguments(options->argv, xlen);

    const char *loader = options->loader ?: installed(xlen, "loader.elf");
    return (struct packed){ write_bundle(parts, options), xlen, loader, parts[PART_GUEST],
                            parts[PART_SERVER] };
}
