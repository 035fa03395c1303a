/* Growable arrays and hash maps, from stb_ds, and growable buffers. */
#pragma once

#include "support/file.h"

#include <stb/stb_ds.h>

/* `item` points at each element in turn. The list must not grow meanwhile. */
#define FOR_EACH(item, list)                                                                                 \
    for (__typeof__((list) + 0) item = (list), item##_end = item ? item + arrlen(item) : NULL;               \
         item != item##_end; item++)

/* For qsort(). Compares two addresses, or two structures that begin with one. */
int by_address(const void *a, const void *b);

/* Sorts a list of addresses, and drops repeats. */
void addresses_sort(uint64_t *list);

/* How many addresses of a sorted list are at most `address`. */
size_t addresses_up_to(const uint64_t *list, uint64_t address);

/* The first one above `address`, or UINT64_MAX. */
uint64_t addresses_after(const uint64_t *list, uint64_t address);

/* Whether a sorted list has `address`. */
bool addresses_hold(const uint64_t *list, uint64_t address);

/* Appends zeroes up to a multiple of `align`, then `size` bytes, and returns where those start. */
size_t buffer_append(struct buffer *buffer, const void *bytes, size_t size, size_t align);
