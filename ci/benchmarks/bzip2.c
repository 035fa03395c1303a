/* Block-sorting compression and its inverse. */
#include "inputs.h"

#include <bzlib.h>

int main(void)
{
    unsigned size = 6 << 20, packed_size = size * 2, unpacked_size = size;
    char *text = make_text(size), *packed = malloc(packed_size), *unpacked = malloc(size);
    BZ2_bzBuffToBuffCompress(packed, &packed_size, text, size, 9, 0, 0);
    BZ2_bzBuffToBuffDecompress(unpacked, &unpacked_size, packed, packed_size, 0, 0);
    printf("%u %d\n", packed_size, memcmp(text, unpacked, size));
}
