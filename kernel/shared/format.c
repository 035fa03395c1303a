#include "kernel/shared/format.h"

#include <stdbool.h>

struct output {
    char *next, *last;
};

static void put(struct output *out, char c)
{
    if (out->next < out->last) *out->next++ = c;
}

static void put_number(struct output *out, unsigned long value, unsigned base)
{
    if (value >= base) put_number(out, value / base, base);
    put(out, "0123456789abcdef"[value % base]);
}

static void put_signed(struct output *out, long value)
{
    if (value < 0) put(out, '-');
    put_number(out, value < 0 ? -(unsigned long)value : (unsigned long)value, 10);
}

size_t format_list(char *buffer, size_t size, const char *format, va_list args)
{
    struct output out = { buffer, buffer + size - 1 };
    for (; *format; format++) {
        if (*format != '%') {
            put(&out, *format);
            continue;
        }
        bool is_long = *++format == 'l';
        format += is_long;
        switch (*format) {
        case 's':
            for (const char *text = va_arg(args, const char *); *text; text++) put(&out, *text);
            break;
        case 'c': put(&out, (char)va_arg(args, int)); break;
        case 'd': put_signed(&out, is_long ? va_arg(args, long) : va_arg(args, int)); break;
        case 'u':
        case 'x':
            put_number(&out, is_long ? va_arg(args, unsigned long) : va_arg(args, unsigned),
                       *format == 'x' ? 16 : 10);
            break;
        default: put(&out, '%');
        }
    }
    *out.next = 0;
    return out.next - buffer;
}

size_t format_text(char *buffer, size_t size, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    size_t len = format_list(buffer, size, format, args);
    va_end(args);
    return len;
}
