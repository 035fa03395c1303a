/* gzip at four levels, from libdeflate's portable C. */
#include "inputs.h"

#include <libdeflate.h>

int main(void)
{
    size_t size = 4 << 20;
    char *text = make_text(size), *packed = malloc(2 * size), *unpacked = malloc(size);
    struct libdeflate_decompressor *decompressor = libdeflate_alloc_decompressor();
    for (int level = 1; level <= 10; level += 3) {
        struct libdeflate_compressor *compressor = libdeflate_alloc_compressor(level);
        size_t packed_size = libdeflate_gzip_compress(compressor, text, size, packed, 2 * size);
        for (int i = 0; i < 4; i++)
            libdeflate_gzip_decompress(decompressor, packed, packed_size, unpacked, size, NULL);
        printf("%zu %d\n", packed_size, memcmp(text, unpacked, size));
        libdeflate_free_compressor(compressor);
    }
}
