/* rvbox-boot: runs a guest on the kernel under QEMU, and stands in for it on the host. */
#pragma once

#include "kernel/shared/bundle.h"
#include "kernel/shared/wire.h"

#include <sys/types.h>

enum { MAX_QEMU_ARGS = 32 };

struct boot_options {
    char **argv; /* the guest's */
    unsigned harts;
    uint64_t ram_bytes, timeout_ns;
    bool gdb, verbose, checked;
    const char *firmware, *loader;
    const char *files[PART_COUNT]; /* where a part is not the installed one */
    const char *qemu_args[MAX_QEMU_ARGS + 1];
};

/* Each of these functions reports its own failure and exits. */

struct boot_options boot_parse_options(int argc, char **argv);

struct packed {
    int fd; /* the bundle, in memory */
    unsigned xlen;
    const char *loader;
    struct bytes guest, server;
};

/* Checks that the kernel can run the guest, and builds the bundle. */
struct packed boot_pack(const struct boot_options *options);

struct machine {
    pid_t pid;
    int input, output; /* the UART */
    int errors;        /* QEMU's own */
};

/* QEMU ends when this process does. `gdb_listener` is a socket, or -1. */
struct machine boot_start_qemu(const struct boot_options *options, const struct packed *packed,
                               int gdb_listener);

/* Carries the standard streams until QEMU exits. Returns false if the guest's end was never reported. */
bool boot_relay(const struct machine *machine, bool verbose, struct wire_end *end);

/* Prints what the firmware, the loader, the kernel and QEMU have said, unless it was printed as it came. */
void boot_show_log(void);
