/* Hashing: SHA-1, SHA-256, SHA-512 and SHA-3 from Nettle's portable C. */
#include "inputs.h"

#include <nettle/sha1.h>
#include <nettle/sha2.h>
#include <nettle/sha3.h>

enum { SIZE = 1 << 20, ROUNDS = 64, DIGEST_SIZE = 20 };

#define HASH(name)                                                                                           \
    do {                                                                                                     \
        struct name##_ctx context;                                                                           \
        uint8_t digest[DIGEST_SIZE];                                                                         \
        name##_init(&context);                                                                               \
        for (int round = 0; round < ROUNDS; round++) name##_update(&context, SIZE, text);                    \
        name##_digest(&context, DIGEST_SIZE, digest);                                                        \
        for (int i = 0; i < DIGEST_SIZE; i++) printf("%02x", digest[i]);                                     \
        puts(" " #name);                                                                                     \
    } while (0)

int main(void)
{
    const uint8_t *text = (uint8_t *)make_text(SIZE);
    HASH(sha1);
    HASH(sha256);
    HASH(sha512);
    HASH(sha3_256);
}
