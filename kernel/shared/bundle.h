/* The boot bundle: a table of parts, then their bytes. rvbox-boot writes it, QEMU loads it as the initial RAM
 * disk, and the loader and then the first process read it. */
#pragma once

#include "abi/page.h"

#include <stddef.h>

#define BUNDLE_MAGIC UINT64_C(0x3262786f627672) /* "rvboxb2" */

/* It must leave the first process some of its map_anon area. */
enum { BUNDLE_ALIGN = 16, BUNDLE_MAX_SIZE = 252 << 20 };

enum bundle_part {
    PART_KERNEL,
    PART_INIT,
    PART_STUB,
    PART_CONSOLE,
    PART_SERVER, /* may be empty */
    PART_GUEST,
    PART_ARGS, /* the guest's arguments, each ending in a NUL */
    PART_ENV,  /* its environment, likewise */
    PART_HOST, /* a struct host_facts */
    PART_COUNT,
};

struct bundle {
    uint64_t magic;
    struct {
        uint32_t offset, len;
    } parts[PART_COUNT];
};

/* What a guest can learn of the world outside the machine. */
struct host_facts {
    uint64_t boot_time_ns; /* since 1970 */
    uint32_t stack_size;   /* that the user asked for, or 0 */
    uint16_t harts, has_vectors;
    struct {
        uint64_t rdev, size;
        uint32_t mode, block_size;
    } streams[3];
};

struct bytes {
    const void *data;
    size_t len;
};

static inline bool bundle_is_valid(const struct bundle *bundle, size_t len)
{
    if (len < sizeof *bundle || len > BUNDLE_MAX_SIZE || bundle->magic != BUNDLE_MAGIC) return false;
    for (int i = 0; i < PART_COUNT; i++)
        if (!span_fits(bundle->parts[i].offset, bundle->parts[i].len, len)) return false;
    return true;
}

static inline struct bytes bundle_part(const struct bundle *bundle, enum bundle_part part)
{
    return (struct bytes){ (const char *)bundle + bundle->parts[part].offset, bundle->parts[part].len };
}
