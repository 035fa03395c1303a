#include "aot/cli/artifact_writer.h"

#include "aot/list.h"
#include "support/message.h"

#include <llvm-c/Core.h>
#include <nettle/sha2.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define ZSTD_STATIC_LINKING_ONLY /* for the name of one parameter */
#include <zstd.h>

const char *translator_version(void)
{
    static char version[64];
    unsigned major, minor, patch;
    LLVMGetVersion(&major, &minor, &patch);
    snprintf(version, sizeof version, "rvbox %s, LLVM %u.%u.%u", rvbox_version(), major, minor, patch);
    return version;
}

void sha256_of(const uint8_t *bytes, size_t size, uint8_t digest[static 32])
{
    struct sha256_ctx context;
    sha256_init(&context);
    sha256_update(&context, size, bytes);
    sha256_digest(&context, SHA256_DIGEST_SIZE, digest);
}

static uint32_t append_string(struct buffer *file, const char *text)
{
    return buffer_append(file, text, strlen(text) + 1, 1);
}

/* Unpacking is most of a short run. Uncompressed literals and longer matches make it a third faster, and the
 * file a tenth larger. */
static size_t pack(uint8_t *to, size_t room, struct bytes blob)
{
    ZSTD_CCtx *context = must(ZSTD_createCCtx());
    ZSTD_CCtx_setParameter(context, ZSTD_c_compressionLevel, 7);
    ZSTD_CCtx_setParameter(context, ZSTD_c_minMatch, 6);
    ZSTD_CCtx_setParameter(context, ZSTD_c_literalCompressionMode, ZSTD_ps_disable);
    size_t size = ZSTD_compress2(context, to, room, blob.at, blob.size);
    if (ZSTD_isError(size)) die("cannot compress: %s", ZSTD_getErrorName(size));
    ZSTD_freeCCtx(context);
    return size;
}

static struct artifact_extent append_blob(struct buffer *file, struct bytes blob, bool compress, size_t align)
{
    if (blob.size > ARTIFACT_MAX_BLOB) die("the guest or its native code is over the limit of 4 GiB");
    struct bytes stored = blob;
    uint8_t *packed = NULL;
    if (compress) {
        size_t room = ZSTD_compressBound(blob.size);
        packed = must(malloc(room));
        size_t size = pack(packed, room, blob);
        if (size < blob.size) stored = (struct bytes){ packed, size };
    }
    struct artifact_extent extent = { .offset =
                                          buffer_append(file, stored.at, stored.size, compress ? 1 : align),
                                      .stored_size = stored.size,
                                      .size = blob.size,
                                      .checksum = artifact_checksum(stored.at, stored.size) };
    free(packed);
    return extent;
}

struct buffer artifact_write(const struct packed_artifact *artifact)
{
    const struct packed_image *images = artifact->images;
    uint32_t count = artifact->image_count;
    struct artifact_header header = { .version = ARTIFACT_VERSION,
                                      .memory_size = artifact->settings.memory_size,
                                      .stack_size = artifact->stack_size,
                                      .flags = artifact->settings.features & RVBOX_UNIT_PRECISE
                                                   ? ARTIFACT_PRECISE
                                                   : 0,
                                      .image_count = count };
    memcpy(header.magic, ARTIFACT_MAGIC, sizeof header.magic);
    struct artifact_record *records = must(calloc(count, sizeof *records));

    struct buffer file = { 0 };
    buffer_append(&file, &header, sizeof header, 1);
    buffer_append(&file, records, count * sizeof *records, 1);
    header.translator = append_string(&file, translator_version());
    header.target = append_string(&file, artifact->settings.cpu->target);
    header.cpu = append_string(&file, artifact->settings.cpu->name);
    header.needs = append_string(&file, artifact->settings.cpu->needs);
    for (uint32_t i = 0; i < count; i++) records[i].name = append_string(&file, images[i].name);
    header.index_size = file.size;

    uint64_t unpacked = 0;
    for (uint32_t i = 0; i < count; i++) {
        bool shared =
            i && images[i].elf.at == images[i - 1].elf.at && images[i].elf.size == images[i - 1].elf.size;
        memcpy(records[i].sha256, images[i].sha256, sizeof records[i].sha256);
        records[i].elf =
            shared ? records[i - 1].elf : append_blob(&file, images[i].elf, artifact->compress, 64);
        records[i].unit = append_blob(&file, images[i].unit, artifact->compress, ARTIFACT_STORED_ALIGN);
        unpacked += images[i].elf.size + images[i].unit.size;
    }
    if (artifact->compress && unpacked > artifact_unpacked_limit(file.size)) {
        struct packed_artifact plain = *artifact;
        plain.compress = false;
        free(records);
        free(file.bytes);
        return artifact_write(&plain);
    }
    header.file_size = file.size;
    memcpy(file.bytes, &header, sizeof header);
    memcpy(file.bytes + sizeof header, records, count * sizeof *records);
    size_t summed = offsetof(struct artifact_header, file_size);
    header.checksum = artifact_checksum(file.bytes + summed, header.index_size - summed);
    memcpy(file.bytes, &header, sizeof header);
    free(records);
    return file;
}
