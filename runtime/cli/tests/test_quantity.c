#include "support/quantity.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#define REFUSED UINT64_MAX

static const struct {
    bool (*parse)(const char *, uint64_t *);
    const char *text;
    uint64_t want;
} cases[] = {
    { parse_size, "4096", 4096 },
    { parse_size, "0x1000", 4096 },
    { parse_size, "010", 10 },
    { parse_size, "100B", 100 },
    { parse_size, "64k", 65536 },
    { parse_size, "64 KiB", 65536 },
    { parse_size, "1.5m", 1572864 },
    { parse_size, "2Gi", 2147483648 },
    { parse_size, "2gib", 2147483648 },
    { parse_size, "1TB", 1099511627776 },
    { parse_size, "", REFUSED },
    { parse_size, "k", REFUSED },
    { parse_size, "-1", REFUSED },
    { parse_size, "inf", REFUSED },
    { parse_size, "1gg", REFUSED },
    { parse_size, "16777217t", REFUSED },
    { parse_duration, "2", 2000000000 },
    { parse_duration, ".25", 250000000 },
    { parse_duration, "250ms", 250000000 },
    { parse_duration, "2m", 120000000000 },
    { parse_duration, "1e-20", 1 },
    { parse_duration, "0", 0 },
    { parse_duration, "nan", REFUSED },
    { parse_duration, "1e30", REFUSED },
    { parse_duration, "1d", REFUSED },
};

static void parses(void **state)
{
    (void)state;
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        uint64_t got = REFUSED;
        if (cases[i].parse(cases[i].text, &got) != (cases[i].want != REFUSED) || got != cases[i].want)
            fail_msg("'%s' gives %llu", cases[i].text, (unsigned long long)got);
    }
}

static void prints(void **state)
{
    (void)state;
    assert_string_equal(size_text(0).text, "0 B");
    assert_string_equal(size_text(1023).text, "1023 B");
    assert_string_equal(size_text(65536).text, "64 KiB");
    assert_string_equal(size_text(3 << 19).text, "1.5 MiB");
    assert_string_equal(size_text(UINT64_MAX).text, "16.0 EiB");
}

int main(void)
{
    const struct CMUnitTest tests[] = { cmocka_unit_test(parses), cmocka_unit_test(prints) };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
