/* A backtracking regular-expression engine: PCRE2 without its JIT. */
#include "inputs.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

static const char *const patterns[] = {
    "\\b(\\w+) \\1\\b",
    "[a-d]+[m-z]{2}\\w*",
    "(?:ab|ba|cad|dab)+[e-k]",
    "(?m)^\\w+ .*?f$",
    "\\b(?=\\w*g)\\w{4,7}(?<!a)\\b",
};

int main(void)
{
    size_t size = 3 << 20;
    PCRE2_SPTR text = (PCRE2_SPTR)make_text(size);
    pcre2_match_data *match = pcre2_match_data_create(4, NULL);
    for (size_t i = 0; i < sizeof patterns / sizeof *patterns; i++) {
        int error;
        size_t offset;
        pcre2_code *code =
            pcre2_compile((PCRE2_SPTR)patterns[i], PCRE2_ZERO_TERMINATED, 0, &error, &offset, NULL);
        if (!code) return 1;
        long count = 0;
        for (offset = 0; pcre2_match(code, text, size, offset, 0, match, NULL) > 0; count++)
            offset = pcre2_get_ovector_pointer(match)[1];
        printf("%ld\n", count);
        pcre2_code_free(code);
    }
}
