/* The reader of artifacts, whose format docs/artifacts.md describes.
 *
 * An artifact holds IMAGES: first the program, then the libraries bundled with it. Each is an ELF file and
 * its native unit. The reader is safe on any bytes, which it borrows and which need not be aligned. Checksums
 * catch damage, not malice; that is for the verifier. */
#pragma once

#include "rvbox_system.h"
#include "support/file.h"

enum {
    ARTIFACT_VERSION = 1,
    ARTIFACT_MAX_IMAGES = 1024,
    ARTIFACT_STORED_ALIGN = 65536, /* of uncompressed units in the file: the largest host page */
    ARTIFACT_PRECISE = 1,          /* in `flags` */
};
#define ARTIFACT_MAX_BLOB (UINT64_C(1) << 32)

/* ---- The file: header, image records, strings, then the blobs. All is little-endian. ---- */

struct artifact_header {
    char magic[8];
    uint32_t version;
    uint32_t index_size; /* of the header, the records and the strings */
    uint64_t checksum;   /* of the rest of the index */
    uint64_t file_size;
    uint64_t memory_size;
    uint64_t stack_size; /* 0 for the default */
    uint32_t flags;
    uint32_t image_count;
    uint32_t translator, target, cpu, needs; /* strings, as offsets in the file */
};

struct artifact_extent {
    uint64_t offset, stored_size;
    uint64_t size;     /* unpacked; if it equals `stored_size` the blob is not compressed */
    uint64_t checksum; /* of the stored bytes */
};

struct artifact_record {
    uint32_t name; /* a string */
    uint32_t reserved;
    uint8_t sha256[32];
    struct artifact_extent elf, unit;
};

_Static_assert(sizeof(struct artifact_header) == 72 && sizeof(struct artifact_record) == 104,
               "version 1 of the format is fixed");

uint64_t artifact_checksum(const void *bytes, size_t size);

/* ---- Reading ---- */

struct artifact {
    const uint8_t *bytes;
    size_t size;
    uint64_t memory_size;   /* a valid sandbox size */
    uint64_t stack_size;    /* 0 for the default */
    uint32_t features;      /* that its units were asked to have */
    uint32_t image_count;   /* at least 1 */
    const char *translator; /* its version */
    const char *target;     /* "x86_64" or "aarch64" */
    const char *cpu;        /* such as "x86-64-v3" */
    const char *needs;      /* CPU features, separated by spaces */
};

struct artifact_image {
    const char *name;   /* of a library, as in DT_NEEDED; of no meaning for the program */
    uint8_t sha256[32]; /* of the file that was compiled, before its debug sections were dropped */
    struct artifact_extent elf, unit;
};

/* Checks the index. Blobs are checked as they are unpacked. Errors: RVBOX_ERR_FORMAT. */
rvbox_status artifact_parse(const void *bytes, size_t size, struct artifact *out);

/* `index` is below `image_count`. */
struct artifact_image artifact_image(const struct artifact *artifact, uint32_t index);

/* The most that an untrusted file may unpack to. The writer compresses nothing if it would pass this. */
static inline uint64_t artifact_unpacked_limit(uint64_t file_size) { return (256 << 20) + 64 * file_size; }

/* Bounds the work that an untrusted artifact can cause. Errors: RVBOX_ERR_LIMIT. */
rvbox_status artifact_check_limits(const struct artifact *artifact);

/* Errors: RVBOX_ERR_FORMAT if the stored bytes of an image's `elf` or `unit` are damaged. */
rvbox_status artifact_check_blob(const struct artifact *artifact, const struct artifact_extent *blob);

/* The same for every blob. */
rvbox_status artifact_check_all(const struct artifact *artifact);

/* Checks a blob and writes its `size` bytes. Errors: RVBOX_ERR_FORMAT, RVBOX_ERR_NOMEM. */
rvbox_status artifact_unpack(const struct artifact *artifact, const struct artifact_extent *blob, void *to);

/* Whether the index says that the native code is of this runtime's ABI, and for this CPU. */
bool artifact_suits_host(const struct artifact *artifact);

/* Succeeds if an image's native code can run here, and maps none of it. Errors: those of artifact_unpack();
 * RVBOX_ERR_FORMAT for another native ABI; RVBOX_ERR_CPU, naming what this machine lacks. */
rvbox_status artifact_check_unit(const struct artifact *artifact, uint32_t index);

/* Judges the private copy of a unit, before it becomes executable. */
typedef rvbox_status unit_check_fn(const void *bytes, size_t size);

/* Loads an image's native code, which does not borrow the artifact. With no `check` it is trusted. The errors
 * are the same, and those of `check`, except that another native ABI is a success with `*out` NULL and the
 * cause in rvbox_last_error(): the image then runs from its ELF file. */
rvbox_status artifact_load_unit(const struct artifact *artifact, uint32_t index, unit_check_fn *check,
                                rvbox_unit **out);
