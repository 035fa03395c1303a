#include "kernel/shared/format.h"

#include "kernel/shared/string.h"

#include <stdbool.h>
#include <stdint.h>

struct output {
    char *next, *last;
};

static void put(struct output *out, char c)
{
    if (out->next < out->last) *out->next++ = c;
}

/* What lies between a % and its conversion. */
struct field {
    bool is_left, has_zeros;
    size_t width;
    unsigned longs; /* the `l`s of the argument's type */
};

static const char *read_field(const char *at, struct field *out)
{
    *out = (struct field){ 0 };
    for (; *at == '-' || *at == '0'; at++) {
        out->is_left |= *at == '-';
        out->has_zeros |= *at == '0';
    }
    for (; *at >= '0' && *at <= '9'; at++) out->width = out->width * 10 + (*at - '0');
    for (; *at == 'l' || *at == 'z'; at++) out->longs++;
    return at;
}

static void put_field(struct output *out, struct field field, const char *prefix, const char *text,
                      size_t len)
{
    size_t used = strlen(prefix) + len;
    for (; !field.is_left && !field.has_zeros && used < field.width; used++) put(out, ' ');
    while (*prefix) put(out, *prefix++);
    for (; !field.is_left && used < field.width; used++) put(out, '0');
    while (len--) put(out, *text++);
    for (; used < field.width; used++) put(out, ' ');
}

static void put_number(struct output *out, struct field field, const char *prefix, uint64_t value,
                       unsigned base)
{
    char digits[sizeof "18446744073709551615"];
    char *end = digits + sizeof digits;
    char *first = end;
    do *--first = "0123456789abcdef"[value % base];
    while (value /= base);
    put_field(out, field, prefix, first, end - first);
}

#define NEXT_INTEGER(args, field, sign)                                                                      \
    ((field).longs > 1 ? va_arg(args, sign long long)                                                        \
     : (field).longs   ? va_arg(args, sign long)                                                             \
                       : va_arg(args, sign int))

size_t format_list(char *buffer, size_t size, const char *format, va_list args)
{
    struct output out = { buffer, buffer + size - 1 };
    for (; *format; format++) {
        if (*format != '%') {
            put(&out, *format);
            continue;
        }
        struct field field;
        const char *conversion = read_field(format + 1, &field);
        if (*conversion == '%') {
            put(&out, '%');
        } else if (*conversion == 's') {
            const char *text = va_arg(args, const char *);
            put_field(&out, field, "", text, strlen(text));
        } else if (*conversion == 'c') {
            put_field(&out, field, "", &(char){ (char)va_arg(args, int) }, 1);
        } else if (*conversion == 'd' || *conversion == 'i') {
            int64_t value = NEXT_INTEGER(args, field, signed);
            put_number(&out, field, value < 0 ? "-" : "", value < 0 ? -(uint64_t)value : (uint64_t)value, 10);
        } else if (*conversion == 'u' || *conversion == 'x') {
            put_number(&out, field, "", NEXT_INTEGER(args, field, unsigned), *conversion == 'x' ? 16 : 10);
        } else if (*conversion == 'p') {
            put_number(&out, field, "0x", (uintptr_t)va_arg(args, void *), 16);
        } else {
            break;
        }
        format = conversion;
    }
    /* An unknown conversion has an argument of unknown size, so none after it can be found. */
    while (*format) put(&out, *format++);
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
