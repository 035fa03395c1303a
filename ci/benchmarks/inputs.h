/* Seeded inputs, the same for every build of a benchmark. */
#pragma once

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static inline uint64_t next_random(void)
{
    static uint64_t state = 88172645463325252ULL;
    state ^= state << 13;
    state ^= state >> 7;
    state ^= state << 17;
    return state;
}

/* A number below `limit`, small ones more often. */
static inline uint64_t skewed_random(uint64_t limit)
{
    uint64_t first = next_random() % limit;
    return first * (next_random() % limit) / limit;
}

/* At least `size` bytes of words whose frequencies resemble a language's. The caller frees them. */
static inline char *make_text(size_t size)
{
    enum { WORDS = 4096 };
    static char words[WORDS][12];
    for (int i = 0; i < WORDS; i++) {
        int length = 2 + next_random() % 8;
        for (int j = 0; j < length; j++) words[i][j] = 'a' + skewed_random(26);
    }
    char *text = (char *)malloc(size + 16);
    for (size_t used = 0; used < size;) {
        uint64_t word = skewed_random(WORDS);
        word = word * (next_random() % WORDS) / WORDS;
        for (const char *letter = words[word]; *letter; letter++) text[used++] = *letter;
        text[used++] = next_random() % 12 ? ' ' : '\n';
    }
    return text;
}

/* An RGB picture of noisy gradients. The caller frees it. */
static inline unsigned char *make_picture(int width, int height)
{
    unsigned char *picture = (unsigned char *)malloc(width * height * 3);
    for (int i = 0; i < width * height * 3; i++) {
        int gradient = i / 3 % width * (i % 3 + 1) / 5 + i / 3 / width / 3;
        picture[i] = gradient + next_random() % 8;
    }
    return picture;
}
