/* Zstandard at five levels: unaligned words and many short copies. */
#include "inputs.h"

#include <zstd.h>

int main(void)
{
    size_t size = 8 << 20, packed_size = 0;
    char *text = make_text(size), *packed = malloc(2 * size), *unpacked = malloc(size);
    for (int level = 1; level <= 9; level += 2) {
        packed_size = ZSTD_compress(packed, 2 * size, text, size, level);
        for (int i = 0; i < 4; i++) ZSTD_decompress(unpacked, size, packed, packed_size);
    }
    printf("%zu %d\n", packed_size, memcmp(text, unpacked, size));
}
