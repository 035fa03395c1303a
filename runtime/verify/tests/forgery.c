#include "forgery.h"

#include "abi/page.h"

#include <err.h>
#include <stdlib.h>
#include <string.h>

void must_succeed(bool succeeded)
{
    if (!succeeded) errx(2, "%s", rvbox_last_error());
}

struct forgery forgery_open(const char *path)
{
    struct buffer old;
    struct artifact artifact;
    must_succeed(!file_read(path, &old.bytes, &old.size) && !artifact_parse(old.bytes, old.size, &artifact));
    struct artifact_extent blob = artifact_image(&artifact, 0).unit;
    size_t offset = align_up(old.size, 8), size = offset + blob.size;
    uint8_t *bytes = calloc(1, size);
    must_succeed(bytes && !artifact_unpack(&artifact, &blob, bytes + offset));
    memcpy(bytes, old.bytes, old.size);
    free(old.bytes);
    struct forgery f = {
        { bytes, size }, bytes + offset, blob.size, (void *)(bytes + sizeof(struct artifact_header))
    };
    f.record->unit =
        (struct artifact_extent){ .offset = offset, .stored_size = blob.size, .size = blob.size };
    return f;
}

void forgery_seal(const struct forgery *f)
{
    struct artifact_header *header = (void *)f->file.bytes;
    f->record->unit.checksum = artifact_checksum(f->unit, f->unit_size);
    header->file_size = f->file.size;
    size_t summed = offsetof(struct artifact_header, file_size);
    header->checksum = artifact_checksum(f->file.bytes + summed, header->index_size - summed);
}
