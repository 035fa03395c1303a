/* A small snprintf. It has %s, %c, %p, %%, and %d, %i, %u and %x with l, ll or z; a width; and the flags -
 * and 0. From any other conversion on, the format is copied as it stands. */
#pragma once

#include <stdarg.h>
#include <stddef.h>

/* These cut the text to fit, end it with a NUL and return its length. */
__attribute__((format(printf, 3, 0))) size_t format_list(char *buffer, size_t size, const char *format,
                                                         va_list args);
__attribute__((format(printf, 3, 4))) size_t format_text(char *buffer, size_t size, const char *format, ...);
