#include "kernel/random.h"

#include "kernel/chacha.h"
#include "kernel/process.h"
#include "kernel/shared/string.h"
#include "kernel/syscalls.h"

static uint32_t key[CHACHA_KEY_WORDS];
_Static_assert(sizeof key == SEED_BYTES, "the seed is the first key");

void random_init(uint8_t seed[SEED_BYTES])
{
    memcpy(key, seed, sizeof key);
    memset(seed, 0, SEED_BYTES);
}

/* The stream's first bytes replace the key, so the kernel keeps nothing that would give away earlier output.
 */
word sys_random(struct thread *caller, word *arg)
{
    uint32_t stream[MAX_RANDOM_BYTES / sizeof(uint32_t) + CHACHA_BLOCK_WORDS];
    word len = arg[1];
    if (len > MAX_RANDOM_BYTES) return ERR_INVALID;
    for (uint32_t block = 0; block * CHACHA_BLOCK_WORDS * sizeof(uint32_t) < sizeof key + len; block++)
        chacha_block(key, block, &stream[block * CHACHA_BLOCK_WORDS]);
    memcpy(key, stream, sizeof key);
    word result = space_copy_out(&caller->process->space, arg[0], stream + CHACHA_KEY_WORDS, len);
    memset(stream, 0, sizeof stream);
    return result;
}
