/* The writer of the format that core/artifact.h reads. The same inputs give the same bytes. */
#pragma once

#include "aot/link/translate.h"
#include "cache/cache.h"

struct bytes {
    const uint8_t *at;
    size_t size;
};

struct packed_image {
    const char *name;
    uint8_t sha256[32];
    struct bytes elf; /* stored once if it is the very span of the image before */
    struct bytes unit;
};

struct packed_artifact {
    struct unit_settings settings;
    uint64_t stack_size;
    const struct packed_image *images;
    uint32_t image_count;
    bool compress; /* otherwise units are aligned, to be mapped in place */
};

struct buffer artifact_write(const struct packed_artifact *artifact);

/* The versions of rvbox and LLVM, as artifacts name them. */
const char *translator_version(void);

void sha256_of(const uint8_t *bytes, size_t size, uint8_t digest[static 32]);
