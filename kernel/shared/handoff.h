/* What the loader tells the kernel. Every address is physical unless it says otherwise.
 *
 * A hart enters the kernel with its ID in a0. The boot hart has this record's address in a1, the others 0. */
#pragma once

#include "kernel/shared/layout.h"

enum { MAX_RESERVED = 16, SEED_BYTES = 32 };

/* Places in the table of devices. Device n has page n of the device window, and is handle n + 1 of the first
 * process. */
enum { DEVICE_POWER, DEVICE_UART, DEVICE_VIRTIO, MAX_DEVICES = DEVICE_WINDOW_SIZE / PAGE_SIZE };

struct region {
    word start, end;
};

struct device_info {
    paddr registers; /* one page */
    unsigned irq;    /* 0 if it has none */
};

struct handoff {
    struct region ram;
    struct region reserved[MAX_RESERVED]; /* whole pages of RAM that are in use; spare entries are empty */
    paddr frame_bitmap;                   /* zeroed, with a bit for each page of RAM */
    paddr kernel_root;

    unsigned harts; /* a bit for each hart ID */
    paddr hart_entry;
    bool has_vectors, has_cache_blocks; /* the extensions V and Zicboz, which all harts have or none */
    uint32_t ticks_per_second;
    uint8_t seed[SEED_BYTES];

    paddr plic;
    unsigned plic_context; /* of the boot hart's supervisor mode */
    unsigned device_count;
    struct device_info devices[MAX_DEVICES];

    struct {
        paddr root; /* holds the user half alone */
        word entry; /* virtual */
        word bundle_len;
        word frames; /* all that the root leads to, and the root */
    } first;
};
