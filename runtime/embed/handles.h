/* The table behind rvbox_handle. A handle holds an entry's generation in its high 32 bits, and its index plus
 * one in the low 32. */
#pragma once

#include "rvbox.h"

struct handle_entry {
    void *object;
    void (*destroy)(void *object);
    uint32_t generation; /* odd while the entry is in use */
    uint32_t next_free;  /* an index plus one, or 0 */
    uint8_t tag : 7;
    bool marked : 1;
};

struct handles {
    struct handle_entry *entries;
    uint32_t count, capacity; /* of entries, in use or not */
    uint32_t live, owners;
    uint32_t first_free; /* an index plus one, or 0 */
};

/* Releases every entry. */
void handles_clear(rvbox_instance *instance);

/* Makes `to`, which owns nothing, equal to `from`. Returns false if there is no memory. */
bool handles_copy(struct handles *to, const struct handles *from);
