#include "abi/tests/unit.h"
#include "kernel/shared/format.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>

/* Compares with the C library at every size of buffer. */
__attribute__((format(printf, 1, 2))) static void same(const char *format, ...)
{
    char got[100];
    char wanted[sizeof got];
    for (size_t size = 1; size <= sizeof got; size++) {
        va_list ours;
        va_list theirs;
        va_start(ours, format);
        va_copy(theirs, ours);
        size_t len = format_list(got, size, format, ours);
        vsnprintf(wanted, size, format, theirs);
        va_end(theirs);
        va_end(ours);
        assert_string_equal(got, wanted);
        assert_int_equal(len, strlen(wanted));
    }
}

static void conversions_agree_with_the_c_library(void **state)
{
    same("%s, %c and 100%%", "text", 'c');
    same("%d %i %ld %lld", INT_MIN, 0, LONG_MIN, LLONG_MAX);
    same("%u %x %lx %llu", UINT_MAX, UINT_MAX, ULONG_MAX, ULLONG_MAX);
    same("%zu %p %s", sizeof state, (void *)state, "after");
    same("[%5d] [%-5d] [%05d] [%08lx] [%2d]", -42, -42, -42, 0xbeefUL, 12345);
    same("[%6s] [%-6s] [%3c] [%20p]", "ab", "ab", 'c', (void *)state);
}

static void an_unknown_conversion_takes_no_more_arguments(void **state)
{
    (void)state;
    char text[32];
    format_text(text, sizeof text, "%d %.*s %s", 1, 2, "abc", "def");
    assert_string_equal(text, "1 %.*s %s");

    const char *volatile cut_short = "%d%\0 past the end";
    format_text(text, sizeof text, cut_short, 5);
    assert_string_equal(text, "5%");
}

UNIT_MAIN(cmocka_unit_test(conversions_agree_with_the_c_library),
          cmocka_unit_test(an_unknown_conversion_takes_no_more_arguments))
