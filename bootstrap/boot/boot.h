/* rvbox-boot: runs a guest on the kernel under QEMU, and stands in for it on the host. */
#pragma once

#include "elf/file.h"
#include "kernel/shared/bundle.h"
#include "kernel/shared/wire.h"
#include "support/options.h"

#include <sys/types.h>

/* Each of these functions reports its own failure and exits. */

struct program {
    struct elf_file file;
    struct plan plan;
};

struct packed {
    int fd; /* the bundle, in memory */
    unsigned xlen;
    bool needs_extensions; /* a program was built for more than RV64GC or RV32GC */
    const char *loader;
    struct program guest, server;
};

/* Checks that the kernel can run the guest, and builds the bundle. */
void boot_pack(const struct options *options, struct packed *out);

struct machine {
    pid_t pid;
    int port; /* a socket that carries the frames of wire.h */
    int log;  /* the UART, and QEMU's own errors */
};

/* QEMU ends when this process does. `gdb_listener` is a socket, or -1. */
struct machine boot_start_qemu(const struct options *options, const struct packed *packed, int gdb_listener);

/* Carries the standard streams until QEMU exits. Returns false if the guest's end was never reported. */
bool boot_relay(const struct machine *machine, bool verbose, struct wire_end *end);

/* Names the calls that were made and are not served, if there were any. */
void boot_show_lacked(void);

/* Prints what the firmware, the loader, the kernel and QEMU have said, unless it was printed as it came. */
void boot_show_log(void);
