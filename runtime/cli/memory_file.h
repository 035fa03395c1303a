#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Writes all of the bytes. False, with errno, if that fails. */
bool write_all(int fd, const void *bytes, size_t size);

/* A close-on-exec file in memory that holds the bytes and can never change, or -1. It is at its start. */
int memory_file(const char *name, const void *bytes, size_t size);

/* Replaces an open file by such a copy. Where the limit on the size of files forbids that, the file stays. */
int memory_file_instead(const char *name, int fd);
