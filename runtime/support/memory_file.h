#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Writes all of the bytes. False, with errno, if that fails. */
bool write_all(int fd, const void *bytes, size_t size);

/* Opens a sealed, close-on-exec memfd that holds the bytes, at offset 0. Returns -1, with errno, on failure.
 */
int memory_file(const char *name, const void *bytes, size_t size);

/* Closes `fd` and returns such a copy of its file. If that fails, as under `ulimit -f`, returns `fd`. */
int memory_file_instead(const char *name, int fd);
