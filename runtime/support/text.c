#include "support/text.h"

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

static bool is_printable(uint32_t code)
{
    bool control = code < 0x20 || (code >= 0x7f && code < 0xa0);
    bool reorders = (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
    bool surrogate = code >= 0xd800 && code < 0xe000;
    return !control && !reorders && !surrogate && code <= 0x10ffff;
}

/* The length of the printable character at `text`, or 0. */
static size_t printable_length(const uint8_t *text)
{
    static const uint32_t least[] = { [2] = 0x80, [3] = 0x800, [4] = 0x10000 };
    if (*text < 0x80) return is_printable(*text);
    if (*text < 0xc0 || *text >= 0xf8) return 0;
    size_t length = *text < 0xe0 ? 2 : *text < 0xf0 ? 3 : 4;
    uint32_t code = *text & (0x7f >> length);
    for (size_t i = 1; i < length; i++) {
        if ((text[i] & 0xc0) != 0x80) return 0;
        code = code << 6 | (text[i] & 0x3f);
    }
    return code >= least[length] && is_printable(code) ? length : 0;
}

char *text_escape(char *to, size_t size, const char *text)
{
    size_t used = 0, cut = 0; /* `cut` is the last boundary that leaves room for the dots */
    while (*text) {
        size_t length = printable_length((const uint8_t *)text);
        size_t width = length ? length : strlen("\\xNN");
        if (used + width >= size) {
            memcpy(to + cut, "...", sizeof "...");
            return to;
        }
        if (length)
            memcpy(to + used, text, length);
        else
            snprintf(to + used, width + 1, "\\x%02x", (uint8_t)*text);
        text += length ? length : 1;
        used += width;
        if (used + sizeof "..." <= size) cut = used;
    }
    to[used] = 0;
    return to;
}
