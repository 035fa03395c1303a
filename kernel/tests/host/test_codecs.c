#include "abi/tests/seeded.h"
#include "abi/tests/unit.h"
#include "kernel/chacha.h"
#include "kernel/shared/wire.h"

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

static struct wire_reader reader;

static enum wire_event feed(const void *bytes, size_t len)
{
    for (size_t i = 0; i + 1 < len; i++)
        assert_int_equal(wire_decode(&reader, ((const uint8_t *)bytes)[i]), WIRE_MORE);
    return wire_decode(&reader, ((const uint8_t *)bytes)[len - 1]);
}

static void frames_survive_the_wire_and_a_break_ends_one(void **state)
{
    (void)state;
    uint64_t random = 1;
    for (size_t len = 0; len <= WIRE_MAX_PAYLOAD; len++) {
        uint8_t payload[WIRE_MAX_PAYLOAD];
        uint8_t frame[WIRE_MAX_FRAME];
        for (size_t i = 0; i < len; i++)
            payload[i] = seeded_below(&random, 2) ? WIRE_MARK + (i & 1) : seeded_below(&random, 256);
        size_t size = wire_encode(frame, WIRE_STDERR, payload, len);
        assert_int_equal(feed(frame, size), WIRE_FRAME);
        assert_true(wire_kind(&reader) == WIRE_STDERR && reader.len == len &&
                    !memcmp(reader.payload, payload, len));

        assert_int_equal(feed(frame, 1 + seeded_below(&random, size - 1)), WIRE_MORE);
        assert_int_equal(feed(WIRE_BREAK, sizeof WIRE_BREAK - 1), WIRE_FRAME);
        assert_int_equal(wire_kind(&reader), WIRE_NOTHING);
        assert_int_equal(feed("p", 1), WIRE_LOG_BYTE);
    }
    assert_int_equal(feed((const uint8_t[]){ WIRE_MARK, WIRE_STDOUT, 1, WIRE_MAX_PAYLOAD >> 8 }, 4),
                     WIRE_MORE);
    assert_int_equal(feed("p", 1), WIRE_LOG_BYTE); /* that frame was too long to be one */
}

UNIT_MAIN(cmocka_unit_test(chacha_agrees_with_nettle),
          cmocka_unit_test(frames_survive_the_wire_and_a_break_ends_one))
