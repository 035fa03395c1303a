/* The ChaCha20 block function of RFC 8439, with a nonce of zero. */
#pragma once

#include <stdint.h>

enum { CHACHA_KEY_WORDS = 8, CHACHA_BLOCK_WORDS = 16 };

static inline void chacha_step(uint32_t *x, int a, int b, int d, int rotation)
{
    x[a] += x[b];
    x[d] ^= x[a];
    x[d] = x[d] << rotation | x[d] >> (32 - rotation);
}

static inline void chacha_quarter_round(uint32_t *x, int a, int b, int c, int d)
{
    chacha_step(x, a, b, d, 16);
    chacha_step(x, c, d, b, 12);
    chacha_step(x, a, b, d, 8);
    chacha_step(x, c, d, b, 7);
}

static inline void chacha_block(const uint32_t key[CHACHA_KEY_WORDS], uint32_t counter,
                                uint32_t out[CHACHA_BLOCK_WORDS])
{
    uint32_t start[CHACHA_BLOCK_WORDS] = { 0x61707865, 0x3320646e, 0x79622d32, 0x6b206574, [12] = counter };
    for (int i = 0; i < CHACHA_KEY_WORDS; i++) start[4 + i] = key[i];
    for (int i = 0; i < CHACHA_BLOCK_WORDS; i++) out[i] = start[i];
    for (int round = 0; round < 20; round++) {
        int slant = round % 2; /* columns, then diagonals */
        for (int i = 0; i < 4; i++)
            chacha_quarter_round(out, i, 4 + (i + slant) % 4, 8 + (i + 2 * slant) % 4,
                                 12 + (i + 3 * slant) % 4);
    }
    for (int i = 0; i < CHACHA_BLOCK_WORDS; i++) out[i] += start[i];
}
