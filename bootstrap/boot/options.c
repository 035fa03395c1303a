#include "bootstrap/boot/boot.h"
#include "kernel/shared/layout.h"
#include "support/message.h"
#include "support/quantity.h"

#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MIB = 1 << 20, MIN_RAM_MIB = 16, DEFAULT_RAM_MIB = 2016 /* within the physmap of both widths */ };

static const char usage[] =
    "Usage: rvbox boot [options] GUEST.elf [args]\n\n"
    "Runs a static RISC-V program on rvbox's kernel under QEMU. The guest's standard streams and exit\n"
    "status are this command's; 124 is a timeout and 125 an error of rvbox or of the kernel.\n\n"
    "  --smp N             harts, from 1 to 8 (default 1)\n"
    "  --timeout SECONDS   stop the machine after this long\n"
    "  --gdb               wait for a debugger before the first instruction\n"
    "  --ram SIZE          the machine's memory (default 2016 MiB)\n"
    "  --server FILE       start this program too, and give both an endpoint to talk by\n"
    "  --firmware FILE     OpenSBI's fw_dynamic.bin (default: $RVBOX_FIRMWARE, else the installed one)\n"
    "  --verbose           copy the log of the firmware and the kernel to standard error\n\n"
    "For work on the kernel:\n"
    "  --checked           boot the kernel that audits its TLB flushes\n"
    "  --image NAME=FILE   replace the loader, kernel, init, stub or console\n"
    "  --qemu ARGUMENT     add an argument to QEMU's command line";

enum {
    OPT_SMP = 256,
    OPT_TIMEOUT,
    OPT_GDB,
    OPT_RAM,
    OPT_SERVER,
    OPT_FIRMWARE,
    OPT_CHECKED,
    OPT_IMAGE,
    OPT_QEMU
};

static const struct option table[] = {
    { "smp", required_argument, NULL, OPT_SMP },
    { "timeout", required_argument, NULL, OPT_TIMEOUT },
    { "gdb", no_argument, NULL, OPT_GDB },
    { "ram", required_argument, NULL, OPT_RAM },
    { "server", required_argument, NULL, OPT_SERVER },
    { "firmware", required_argument, NULL, OPT_FIRMWARE },
    { "verbose", no_argument, NULL, 'v' },
    { "checked", no_argument, NULL, OPT_CHECKED },
    { "image", required_argument, NULL, OPT_IMAGE },
    { "qemu", required_argument, NULL, OPT_QEMU },
    { "help", no_argument, NULL, 'h' },
    { 0 },
};

static unsigned parse_harts(const char *text)
{
    char *end;
    unsigned long harts = strtoul(text, &end, 10);
    if (*end || harts < 1 || harts > MAX_HARTS) die("--smp takes 1 to %d harts, not '%s'", MAX_HARTS, text);
    return harts;
}

static void replace_image(struct boot_options *options, const char *text)
{
    const struct {
        const char *prefix, **path;
    } images[] = {
        { "loader=", &options->loader },
        { "kernel=", &options->files[PART_KERNEL] },
        { "init=", &options->files[PART_INIT] },
        { "stub=", &options->files[PART_STUB] },
        { "console=", &options->files[PART_CONSOLE] },
    };
    for (size_t i = 0; i < sizeof images / sizeof *images; i++) {
        size_t len = strlen(images[i].prefix);
        if (strncmp(text, images[i].prefix, len)) continue;
        *images[i].path = text + len;
        return;
    }
    die("--image takes loader, kernel, init, stub or console, then =FILE, not '%s'", text);
}

struct boot_options boot_parse_options(int argc, char **argv)
{
    struct boot_options options = { .harts = 1,
                                    .ram_bytes = (uint64_t)DEFAULT_RAM_MIB * MIB,
                                    .firmware = getenv("RVBOX_FIRMWARE") };
    unsigned qemu_count = 0;
    for (int option; (option = getopt_long(argc, argv, "+:hv", table, NULL)) != -1;) {
        switch (option) {
        case OPT_SMP: options.harts = parse_harts(optarg); break;
        case OPT_TIMEOUT:
            if (!parse_duration(optarg, &options.timeout_ns) || !options.timeout_ns)
                die("--timeout takes a time such as 10, 0.5 or 5m, not '%s'", optarg);
            break;
        case OPT_RAM:
            if (!parse_size(optarg, &options.ram_bytes) || options.ram_bytes < (uint64_t)MIN_RAM_MIB * MIB ||
                options.ram_bytes % MIB)
                die("--ram takes a whole number of MiB from %d up, such as 64M or 8G, not '%s'", MIN_RAM_MIB,
                    optarg);
            break;
        case OPT_GDB: options.gdb = true; break;
        case OPT_SERVER: options.files[PART_SERVER] = optarg; break;
        case OPT_FIRMWARE: options.firmware = optarg; break;
        case 'v': options.verbose = true; break;
        case OPT_CHECKED: options.checked = true; break;
        case OPT_IMAGE: replace_image(&options, optarg); break;
        case OPT_QEMU:
            if (qemu_count == MAX_QEMU_ARGS) die("--qemu can be given at most %d times", MAX_QEMU_ARGS);
            options.qemu_args[qemu_count++] = optarg;
            break;
        case 'h': puts(usage); exit(finish_output());
        case ':': die("%s needs a value", argv[optind - 1]);
        default:
            die("unknown option '%s'; see `rvbox boot --help`",
                optopt && optopt < OPT_SMP ? text_of("-%c", optopt) : argv[optind - 1]);
        }
    }
    if (optind == argc) die("no guest; see `rvbox boot --help`");
    options.argv = argv + optind;
    options.files[PART_GUEST] = argv[optind];
    return options;
}
