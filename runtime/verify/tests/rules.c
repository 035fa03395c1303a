/* Each rule has hand-made units that break it alone: they are refused with its reason, and pass without it.
 */
#include "elf/symbols.h"
#include "support/file.h"
#include "verify/verify.h"
#include "waiver.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

enum { UNIT_SIZE = 4096 };

static rvbox_status verify_without(enum rule rule, const uint8_t *unit)
{
    struct verify_code code;
    struct verify_scratch scratch = { 0 };
    waived_rule = rule;
    rvbox_status st = verify_tables(unit, UNIT_SIZE, &code);
    const struct unit_header *header = (const void *)unit;
    if (header->features) {
        uint8_t landings[UNIT_SIZE / 8] = { [1] = 1 };
        code = (struct verify_code){ .machine = code.machine,
                                     .memory_size = code.memory_size,
                                     .bytes = unit,
                                     .code_end = code.code_end,
                                     .region_targets = landings,
                                     .links = -(1 << 19),
                                     .link_count = 1 };
        st = verify_region(&code, header->code.offset, &scratch);
    } else if (!st && code.function_count) {
        st = verify_function(&code, 0, &scratch);
    }
    free(scratch.memory);
    return st;
}

static void check_units(void **path)
{
    uint8_t *file;
    size_t size;
    struct section text;
    unsigned cases[RULE_COUNT] = { 0 }, failures = 0;
    assert_int_equal(file_read(*path, &file, &size), RVBOX_OK);
    assert_true(section_find(file, size, ".text", &text));
    for (const uint8_t *unit = text.bytes; unit < text.bytes + text.size; unit += UNIT_SIZE) {
        const char *name = (const char *)unit + ((const struct unit_header *)unit)->lines.offset;
        enum rule rule = rule_named(name);
        assert_true(rule || !strcmp(name, "NONE"));
        cases[rule]++;
        const char *complaint = NULL;
        if (rule && !verify_without(RULE_NONE, unit))
            complaint = "passes";
        else if ((rule && !strstr(rvbox_last_error(), rule_text(rule))) || verify_without(rule, unit))
            complaint = rvbox_last_error();
        if (complaint) print_error("%s \"%s\": %s\n", name, strchr(name, 0) + 1, complaint);
        failures += complaint != NULL;
    }
    free(file);
    assert_int_equal(failures, 0);
    for (enum rule rule = RULE_NONE + 1; rule < RULE_COUNT; rule++)
        if (!cases[rule]) fail_msg("no unit shows that %s", rule_text(rule));
}

int main(void)
{
    const struct CMUnitTest tests[] = { { "x86_64", check_units, .initial_state = "x86_64.o" },
                                        { "aarch64", check_units, .initial_state = "aarch64.o" } };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
