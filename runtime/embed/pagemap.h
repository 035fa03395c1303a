/* Asks the kernel which pages of a private mapping have been written. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Calls `visit` for each run of host pages in a range that may no longer be those of its file, or untouched.
 * Returns false, perhaps after some, if the kernel does not tell. */
bool pagemap_each_written(uint8_t *start, size_t length,
                          void (*visit)(uint8_t *run, size_t length, void *user), void *user);
