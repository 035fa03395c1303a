/* Keeps a guest's text from acting on a terminal. */
#pragma once

#include <stddef.h>

/* Copies `text`, writing \xNN for each byte of a control character or of invalid UTF-8, and ending in "..."
 * if it does not fit. Escaping twice changes nothing. `size` is at least 8. Returns `to`. */
char *text_escape(char *to, size_t size, const char *text);
