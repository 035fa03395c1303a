/* Brotli at three qualities. Both builds use clang. */
#include "inputs.h"

#include <brotli/decode.h>
#include <brotli/encode.h>

int main(void)
{
    size_t size = 4 << 20;
    uint8_t *text = (uint8_t *)make_text(size), *packed = malloc(2 * size), *unpacked = malloc(size);
    for (int quality = 2; quality <= 8; quality += 3) {
        size_t packed_size = 2 * size, unpacked_size = size;
        BrotliEncoderCompress(quality, 22, BROTLI_MODE_TEXT, size, text, &packed_size, packed);
        for (int i = 0; i < 4; i++) BrotliDecoderDecompress(packed_size, packed, &unpacked_size, unpacked);
        printf("%zu %d\n", packed_size, memcmp(text, unpacked, size));
    }
}
