/* The readers of artifacts and symbols and the stripper, on good files and on seeded damage. Each input ends
 * at an inaccessible page, so reading past it crashes the test. */
#include "aot/cli/artifact_writer.h"
#include "elf/guest.h"
#include "elf/symbols.h"
#include "support/host_cpu.h"
#include "support/text.h"

#include <elf.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include <cmocka.h>

enum { FENCE_SIZE = 1 << 20, ROUNDS = 4000 };

static uint8_t *fenced_copy(const uint8_t *bytes, size_t size)
{
    static uint8_t *region;
    if (!region) {
        region = mmap(NULL, 2 * FENCE_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        assert_int_equal(mprotect(region + FENCE_SIZE, FENCE_SIZE, PROT_NONE), 0);
    }
    return memcpy(region + FENCE_SIZE - size, bytes, size);
}

static void scramble(uint8_t *bytes, size_t size)
{
    for (long count = 1 + lrand48() % 4; count--;) bytes[lrand48() % size] = lrand48() % 2 ? 0xff : lrand48();
}

static const uint8_t zeroes[3000], noise[] = "too short to compress";

static struct buffer sample_artifact(void)
{
    const struct packed_image images[] = {
        { "", { 1 }, { zeroes, sizeof zeroes }, { noise, sizeof noise } },
        { "libc.so.6", { 2 }, { noise, sizeof noise }, { zeroes, sizeof zeroes } }
    };
    return artifact_write(&(struct packed_artifact){
        { cpu_choose(NULL, "baseline", false), 1 << 20, RVBOX_UNIT_PRECISE }, 4096, images, 2, true });
}

static rvbox_status read_all(const uint8_t *bytes, size_t size)
{
    struct artifact artifact;
    rvbox_status status = artifact_parse(bytes, size, &artifact);
    for (uint32_t i = 0; !status && i < artifact.image_count; i++) {
        struct artifact_image image = artifact_image(&artifact, i);
        assert_true(strlen(image.name) + strlen(artifact.cpu) + strlen(artifact.translator) < 3 * size);
        static uint8_t room[sizeof zeroes];
        if (image.elf.size > sizeof room || image.unit.size > sizeof room) return RVBOX_ERR_LIMIT;
        if (!(status = artifact_unpack(&artifact, &image.elf, room)))
            status = artifact_unpack(&artifact, &image.unit, room);
    }
    return status;
}

static void artifacts_round_trip(void **state)
{
    (void)state;
    struct buffer file = sample_artifact();
    struct artifact artifact;
    assert_int_equal(artifact_parse(file.bytes, file.size, &artifact), RVBOX_OK);
    assert_true(artifact.features == RVBOX_UNIT_PRECISE && artifact.memory_size == 1 << 20 &&
                artifact.stack_size == 4096);
    assert_true(artifact.image_count == 2 && file.size < sizeof zeroes);
    struct artifact_image image = artifact_image(&artifact, 1);
    assert_string_equal(image.name, "libc.so.6");
    uint8_t elf[sizeof noise];
    assert_int_equal(artifact_unpack(&artifact, &image.elf, elf), RVBOX_OK);
    assert_memory_equal(elf, noise, sizeof noise);

    rvbox_unit *unit = (rvbox_unit *)&unit;
    assert_int_equal(artifact_load_unit(&artifact, 1, NULL, &unit), RVBOX_OK);
    assert_null(unit); /* zeroes name no native ABI */
    free(file.bytes);
}

static void every_damaged_bit_shows(void **state)
{
    (void)state;
    struct buffer file = sample_artifact();
    assert_int_equal(read_all(file.bytes, file.size), RVBOX_OK);
    for (size_t bit = 0; bit < 8 * file.size; bit++) {
        uint8_t *copy = fenced_copy(file.bytes, file.size);
        copy[bit / 8] ^= 1 << bit % 8;
        assert_int_equal(read_all(copy, file.size), RVBOX_ERR_FORMAT);
        assert_int_equal(read_all(fenced_copy(file.bytes, bit / 8), bit / 8), RVBOX_ERR_FORMAT);
    }
    free(file.bytes);
}

static void a_forged_index_stays_in_bounds(void **state)
{
    (void)state;
    struct buffer file = sample_artifact();
    size_t summed = offsetof(struct artifact_header, file_size);
    size_t length = ((struct artifact_header *)file.bytes)->index_size - summed, refused = 0;
    for (int round = 0; round < ROUNDS; round++) {
        uint8_t *copy = fenced_copy(file.bytes, file.size);
        scramble(copy + summed, length);
        uint64_t checksum = artifact_checksum(copy + summed, length);
        memcpy(copy + offsetof(struct artifact_header, checksum), &checksum, sizeof checksum);
        refused += read_all(copy, file.size) != RVBOX_OK;
    }
    assert_in_range(refused, ROUNDS / 2, ROUNDS - 1);
    free(file.bytes);
}

static void symbols_survive_stripping(void **state)
{
    (void)state;
    struct elf_file guest = guest_read("debug.elf");
    struct section section;
    assert_true(section_find(guest.bytes, guest.size, ".debug_info", &section));
    elf_strip_debug(&guest);
    assert_false(section_find(guest.bytes, guest.size, ".debug_info", &section));

    struct symbols symbols = symbols_open(guest.bytes, guest.size);
    struct symbol symbol;
    assert_false(symbols_find(&symbols, "absent", &symbol));
    assert_true(symbols_find(&symbols, "_start", &symbol) && symbol.is_function && symbol.is_global);
    assert_int_equal(symbol.address, guest.elf.entry);
    assert_true(symbols_at(&symbols, guest.elf.entry + 4, &symbol));
    assert_string_equal(symbol.name, "_start");
    assert_false(symbols_at(&symbols, 8, &symbol));
    free((void *)guest.bytes);
}

static void damaged_sections_stay_in_bounds(void **state)
{
    (void)state;
    struct elf_file good = guest_read("debug.elf");
    size_t tables = 3000, names = 0; /* the symbols and the section headers end the file */
    for (int round = 0; round < ROUNDS; round++) {
        uint8_t *copy = fenced_copy(good.bytes, good.size);
        scramble(copy + good.size - tables, tables);
        if (round % 4 == 0) scramble(copy, 512);
        struct symbols symbols = symbols_open(copy, good.size);
        struct symbol symbol;
        for (size_t i = 0; i < symbols.count; i++)
            names += symbols_get(&symbols, i, &symbol) && strlen(symbol.name);

        struct elf_file guest = { .bytes = copy, .size = good.size };
        if (elf_open(&guest)) continue;
        char isa[64];
        elf_isa(&guest, isa, sizeof isa);
        free(guest_dynamic_strings(&guest, DT_NEEDED).items);
        guest.bytes = memcpy(malloc(good.size), copy, good.size);
        elf_strip_debug(&guest);
        assert_null(elf_open(&guest));
        free((void *)guest.bytes);
    }
    assert_true(names > ROUNDS);
    free((void *)good.bytes);
}

static void text_is_escaped(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        { "caf\xc3\xa9 \\", "caf\xc3\xa9 \\" },
        { "\x1b[0m\n", "\\x1b[0m\\x0a" },
        { "\xc2\x9b", "\\xc2\\x9b" },
        { "\xe2\x80\xa8", "\\xe2\\x80\\xa8" },
        { "\xc0\xaf", "\\xc0\\xaf" },
        { "\xed\xa0\x80", "\\xed\\xa0\\x80" },
        { "\xf0\x9f", "\\xf0\\x9f" },
        { "fifteen letters", "fifteen letters" },
        { "sixteen letters!", "sixteen lett..." },
        { "elevenbytes\xc3\xa9tail", "elevenbytes..." },
    };
    char text[16];
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        assert_string_equal(text_escape(text, sizeof text, cases[i][0]), cases[i][1]);
}

static void unknown_features_are_missing(void **state)
{
    (void)state;
    char missing[64];
    assert_true(host_cpu_has(cpu_choose(NULL, "native", false)->needs, missing, sizeof missing));
    assert_false(host_cpu_has(" sse  a-name-longer-than-any ", missing, sizeof missing));
    assert_string_equal(missing, "sse, a-name-longer-than-any");
}

int main(void)
{
    srand48(1);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(artifacts_round_trip),
        cmocka_unit_test(every_damaged_bit_shows),
        cmocka_unit_test(a_forged_index_stays_in_bounds),
        cmocka_unit_test(symbols_survive_stripping),
        cmocka_unit_test(damaged_sections_stay_in_bounds),
        cmocka_unit_test(text_is_escaped),
        cmocka_unit_test(unknown_features_are_missing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
