/* Files appear whole, by rename, so a reader or a failure never sees a part. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

/* False, with errno, if that fails; what `path` named is then as it was. */
bool replace_file(int folder, const char *path, const void *bytes, size_t size, mode_t mode);

/* Dies at once if `path` could not be written, or is the file `input`. */
void output_check(const char *path, const char *input);

/* Writes a file of the user's, or dies. Follows a link; "-", a pipe or a device is written directly. */
void output_write(const char *path, const void *bytes, size_t size);
