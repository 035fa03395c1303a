#include "abi/tests/seeded.h"
#include "abi/tests/unit.h"
#include "kernel/chacha.h"

#include <nettle/chacha.h>

static void chacha_agrees_with_nettle(void **state)
{
    (void)state;
    uint64_t random = 1;
    uint32_t key[CHACHA_KEY_WORDS];
    for (size_t i = 0; i < COUNT(key); i++) key[i] = seeded_next(&random);
    struct chacha_ctx reference;
    chacha_set_key(&reference, (const uint8_t *)key);
    chacha_set_nonce96(&reference, (const uint8_t[CHACHA_NONCE96_SIZE]){ 0 });
    for (uint32_t counter = 0; counter < 5; counter++) {
        uint32_t block[CHACHA_BLOCK_WORDS];
        uint8_t wanted[sizeof block] = { 0 };
        chacha_crypt32(&reference, sizeof wanted, wanted, wanted);
        chacha_block(key, counter, block);
        assert_memory_equal(block, wanted, sizeof block);
    }
}

UNIT_MAIN(cmocka_unit_test(chacha_agrees_with_nettle))
