/* A small snprintf: %s, %c, %%, and %d, %u and %x with an optional l. */
#pragma once

#include <stdarg.h>
#include <stddef.h>

/* These cut the text to fit, end it with a NUL and return its length. */
__attribute__((format(printf, 3, 0))) size_t format_list(char *buffer, size_t size, const char *format,
                                                         va_list args);
__attribute__((format(printf, 3, 4))) size_t format_text(char *buffer, size_t size, const char *format, ...);
