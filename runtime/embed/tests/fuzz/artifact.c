/* Any bytes as an artifact. Native code is trusted, so units are loaded but never run. */
#include "core/artifact.h"

#include "exercise.h"

enum { MAX_BLOB = 4 << 20 };

/* Gives the file the size and checksums that it claims, so that damage gets past them. */
static void reseal(uint8_t *bytes, size_t size)
{
    struct artifact_header *header = (void *)bytes;
    size_t summed = offsetof(struct artifact_header, file_size);
    if (size < sizeof *header || header->index_size < sizeof *header || header->index_size > size) return;
    struct artifact_record *records = (void *)(header + 1);
    for (size_t k = 0; k < header->image_count && (uint8_t *)&records[k + 1] <= bytes + size; k++) {
        struct artifact_extent *blobs[] = { &records[k].elf, &records[k].unit };
        for (int b = 0; b < 2; b++)
            if (blobs[b]->offset <= size && blobs[b]->stored_size <= size - blobs[b]->offset)
                blobs[b]->checksum = artifact_checksum(bytes + blobs[b]->offset, blobs[b]->stored_size);
    }
    header->file_size = size;
    header->checksum = artifact_checksum(bytes + summed, header->index_size - summed);
}

static void read_all(const uint8_t *bytes, size_t size)
{
    struct artifact artifact;
    if (artifact_parse(bytes, size, &artifact)) return;
    require(strlen(artifact.translator) + strlen(artifact.cpu) < 2 * size);
    for (uint32_t k = 0; k < artifact.image_count && k < 4; k++) {
        struct artifact_image image = artifact_image(&artifact, k);
        require(strlen(image.name) < size);
        if (image.elf.size > MAX_BLOB || image.unit.size > MAX_BLOB) continue;
        uint8_t *elf = malloc(image.elf.size);
        artifact_unpack(&artifact, &image.elf, elf);
        free(elf);
        rvbox_unit *unit = NULL;
        if (artifact_load_unit(&artifact, k, NULL, &unit) || !unit)
            require_plain_text(rvbox_last_error());
        else
            require(rvbox_unit_info_of(unit).code_size <= image.unit.size);
        rvbox_unit_free(unit);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    read_all(data, size);
    uint8_t *copy = malloc(size ?: 1);
    reseal(memcpy(copy, data, size), size);
    read_all(copy, size);
    free(copy);
    return 0;
}
