#include "core/artifact.h"

#include "abi/plan.h"
#include "core/unit.h"
#include "support/error.h"
#include "support/host_cpu.h"
#include "support/text.h"

#include <elf.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <zstd.h>
#include <zstd_errors.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "the index is read in place");

uint64_t artifact_checksum(const void *bytes, size_t size) { return XXH3_64bits(bytes, size); }

static rvbox_status damaged(const char *cause)
{
    return rvbox_fail(RVBOX_ERR_FORMAT, "damaged artifact: %s", cause);
}

static struct artifact_record record_at(const uint8_t *bytes, uint32_t index)
{
    struct artifact_record record;
    memcpy(&record, bytes + sizeof(struct artifact_header) + index * sizeof record, sizeof record);
    return record;
}

static bool extent_is_valid(const struct artifact_extent *blob, size_t file_size)
{
    return span_fits(blob->offset, blob->stored_size, file_size) && blob->stored_size &&
           blob->stored_size <= blob->size && blob->size <= ARTIFACT_MAX_BLOB;
}

/* Invariant: the index lies in the file. Its last byte ends every string that starts inside it. */
static bool index_is_valid(const uint8_t *bytes, const struct artifact_header *header)
{
    uint32_t end = header->index_size;
    if (!header->image_count || header->image_count > ARTIFACT_MAX_IMAGES ||
        sizeof *header + header->image_count * sizeof(struct artifact_record) >= end || bytes[end - 1])
        return false;
    for (uint32_t i = 0; i < header->image_count; i++) {
        struct artifact_record record = record_at(bytes, i);
        if (record.name >= end || !extent_is_valid(&record.elf, header->file_size) ||
            !extent_is_valid(&record.unit, header->file_size))
            return false;
    }
    return header->translator < end && header->target < end && header->cpu < end && header->needs < end &&
           is_power_of_two(header->memory_size) && header->memory_size >= PLAN_MIN_SIZE &&
           header->memory_size <= PLAN_MAX_SIZE && header->stack_size < header->memory_size;
}

rvbox_status artifact_parse(const void *bytes, size_t size, struct artifact *out)
{
    const char *text = bytes;
    struct artifact_header header;
    if (size >= SELFMAG && !memcmp(bytes, ELFMAG, SELFMAG))
        return rvbox_fail(RVBOX_ERR_FORMAT, "an ELF file, not an artifact; `rvbox compile` makes one");
    if (!file_is_artifact(bytes, size))
        return rvbox_fail(RVBOX_ERR_FORMAT, "not an rvbox artifact%s", size ? "" : ": the file is empty");
    if (size < sizeof header) return damaged("it is truncated inside its header");
    memcpy(&header, bytes, sizeof header);
    if (header.version != ARTIFACT_VERSION)
        return rvbox_fail(RVBOX_ERR_FORMAT,
                          "artifact format %" PRIu32 " is unknown; this rvbox reads format %d",
                          header.version, ARTIFACT_VERSION);

    size_t summed = offsetof(struct artifact_header, file_size);
    if (header.index_size < sizeof header || header.index_size > size)
        return damaged("it is truncated inside its index");
    if (artifact_checksum(text + summed, header.index_size - summed) != header.checksum)
        return damaged("its index fails its checksum");
    if (header.file_size != size)
        return rvbox_fail(RVBOX_ERR_FORMAT, "damaged artifact: it is %s, with %zu bytes in place of %" PRIu64,
                          size < header.file_size ? "truncated" : "too long", size, header.file_size);
    if (!index_is_valid(bytes, &header)) return damaged("its index is inconsistent");

    *out = (struct artifact){
        .bytes = bytes,
        .size = size,
        .memory_size = header.memory_size,
        .stack_size = header.stack_size,
        .features = header.flags & ARTIFACT_PRECISE ? RVBOX_UNIT_PRECISE : 0,
        .image_count = header.image_count,
        .translator = text + header.translator,
        .target = text + header.target,
        .cpu = text + header.cpu,
        .needs = text + header.needs,
    };
    return RVBOX_OK;
}

struct artifact_image artifact_image(const struct artifact *artifact, uint32_t index)
{
    struct artifact_record record = record_at(artifact->bytes, index);
    struct artifact_image image = { .name = (const char *)artifact->bytes + record.name,
                                    .elf = record.elf,
                                    .unit = record.unit };
    memcpy(image.sha256, record.sha256, sizeof image.sha256);
    return image;
}

rvbox_status artifact_check_limits(const struct artifact *artifact)
{
    uint64_t stored = 0, unpacked = 0;
    for (uint32_t i = 0; i < artifact->image_count; i++) {
        struct artifact_image image = artifact_image(artifact, i);
        stored += image.elf.stored_size + image.unit.stored_size;
        unpacked += image.elf.size + image.unit.size;
    }
    uint64_t limit = artifact_unpacked_limit(artifact->size);
    if (stored > artifact->size) return rvbox_fail(RVBOX_ERR_LIMIT, "the artifact's blobs overlap");
    if (unpacked <= limit) return RVBOX_OK;
    return rvbox_fail(RVBOX_ERR_LIMIT,
                      "the artifact unpacks to %" PRIu64 " bytes, but the limit for its size is %" PRIu64,
                      unpacked, limit);
}

rvbox_status artifact_check_blob(const struct artifact *artifact, const struct artifact_extent *blob)
{
    if (artifact_checksum(artifact->bytes + blob->offset, blob->stored_size) != blob->checksum)
        return damaged("its contents fail their checksum");
    return RVBOX_OK;
}

rvbox_status artifact_check_all(const struct artifact *artifact)
{
    rvbox_status status = RVBOX_OK;
    for (uint32_t i = 0; !status && i < artifact->image_count; i++) {
        struct artifact_image image = artifact_image(artifact, i);
        if (!(status = artifact_check_blob(artifact, &image.elf)))
            status = artifact_check_blob(artifact, &image.unit);
    }
    return status;
}

rvbox_status artifact_unpack(const struct artifact *artifact, const struct artifact_extent *blob, void *to)
{
    rvbox_status status = artifact_check_blob(artifact, blob);
    if (status) return status;
    const uint8_t *stored = artifact->bytes + blob->offset;
    if (blob->stored_size == blob->size) {
        memcpy(to, stored, blob->size);
        return RVBOX_OK;
    }
    size_t size = ZSTD_decompress(to, blob->size, stored, blob->stored_size);
    if (ZSTD_getErrorCode(size) == ZSTD_error_memory_allocation)
        return rvbox_fail(RVBOX_ERR_NOMEM, "no memory to unpack an artifact");
    return size == blob->size ? RVBOX_OK : damaged("its contents do not decompress");
}

static rvbox_status check_cpu(const struct artifact *artifact)
{
    char target[32], missing[256];
    if (strcmp(artifact->target, HOST_TARGET))
        return rvbox_fail(RVBOX_ERR_CPU,
                          "compiled for %s, but this machine is %s; compile it with --target %s",
                          text_escape(target, sizeof target, artifact->target), HOST_TARGET, HOST_TARGET);
    if (!host_cpu_has(artifact->needs, missing, sizeof missing))
        return rvbox_fail(RVBOX_ERR_CPU,
                          "compiled for %s, but this CPU lacks %s; compile it with a lower --cpu",
                          text_escape(target, sizeof target, artifact->cpu), missing);
    return RVBOX_OK;
}

bool artifact_suits_host(const struct artifact *artifact)
{
    char release[32];
    int length = snprintf(release, sizeof release, "rvbox %.*s",
                          (int)(strrchr(rvbox_version(), '.') + 1 - rvbox_version()), rvbox_version());
    return !strncmp(artifact->translator, release, length) && !check_cpu(artifact);
}

struct unit_source {
    const struct artifact *artifact;
    struct artifact_extent blob;
    unit_check_fn *check;
    bool has_other_abi;
};

/* The CPU matters only to code that will run, so the ABI comes first. */
static rvbox_status fill_unit(void *to, size_t size, void *user)
{
    struct unit_source *source = user;
    rvbox_status status = artifact_unpack(source->artifact, &source->blob, to);
    if (status) return status;
    source->has_other_abi = unit_check_abi(to, size);
    if (source->has_other_abi) return RVBOX_ERR_FORMAT;
    return check_cpu(source->artifact) ?: source->check ? source->check(to, size) : RVBOX_OK;
}

rvbox_status artifact_check_unit(const struct artifact *artifact, uint32_t index)
{
    struct unit_source source = { .artifact = artifact, .blob = artifact_image(artifact, index).unit };
    void *bytes = malloc(source.blob.size);
    rvbox_status status = bytes ? fill_unit(bytes, source.blob.size, &source) : fail_out_of_memory();
    free(bytes);
    return status;
}

rvbox_status artifact_load_unit(const struct artifact *artifact, uint32_t index, unit_check_fn *check,
                                rvbox_unit **out)
{
    struct unit_source source = { artifact, artifact_image(artifact, index).unit, .check = check };
    rvbox_status status = rvbox_unit_new(source.blob.size, fill_unit, &source, out);
    if (!source.has_other_abi) return status;
    *out = NULL;
    return RVBOX_OK;
}
