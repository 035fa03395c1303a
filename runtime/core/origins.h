/* An ORIGIN records where private guest pages got their first contents, for MADV_DONTNEED. The host's kernel
 * restores a page only if the whole host page is mapped from a file. A page that was copied in, or is a part
 * of a larger host page, is restored from its origin. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct origin {
    uint64_t start, end;    /* guest addresses */
    const uint8_t *bytes;   /* what belongs at `start` */
    struct file_view *view; /* a counted mapping that holds the bytes; NULL if they are borrowed */
    bool is_mapped;         /* the guest's pages are a host mapping of the same file, and no copy */
};

/* Disjoint, and in no order. Zero it to begin. */
struct origins {
    struct origin *items;
    size_t count, capacity;
};

/* Makes room for the changes of one mapping call, so that they cannot fail. */
bool origins_reserve(struct origins *set);

void origins_add(struct origins *set, struct origin origin);
void origins_clear(struct origins *set, uint64_t start, uint64_t end);

/* Adds a file from `offset` as the origin of a range. False, with errno, if the host cannot map it. */
bool origins_add_file(struct origins *set, uint64_t start, uint64_t end, int fd, uint64_t offset,
                      bool is_mapped);

/* Gives the origins of [start, end) also to the range at `to`, which has none. */
void origins_repeat(struct origins *set, uint64_t start, uint64_t end, uint64_t to);

/* Makes `to` equal to `from`, whose bytes must all be borrowed. */
bool origins_copy(struct origins *to, const struct origins *from);
void origins_free(struct origins *set);

/* The part of an origin that lies in a range. If there is none, its start is not below its end. */
struct origin origin_within(struct origin origin, uint64_t start, uint64_t end);
