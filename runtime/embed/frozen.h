/* A frozen copy of a sandbox's memory: a sparse file with each page at its guest address. Sandboxes map it
 * privately, and since offsets follow addresses, neighbours with equal protection make one host mapping. */
#pragma once

#include "core/code_map.h"

struct frozen {
    int fd;
    const uint8_t *view; /* of the whole file */
    uint64_t size;
    struct ranges mapped; /* the sandbox's record */
    struct origins origins;
    struct ranges runs;    /* what to map from the file, with the host's protection */
    struct ranges content; /* the pages that are not zero */
    uint64_t content_bytes, run_bytes;
    struct code_map *code;
    bool shares_code;
};

/* `origin` is the copy that the sandbox was made from, or NULL. Call frozen_release() afterwards, even on
 * failure. */
rvbox_status frozen_take(struct frozen *frozen, rvbox_sandbox *box, const struct frozen *origin);
void frozen_release(struct frozen *frozen);

/* Makes a sandbox, which no other thread is using, equal to the copy. If `same_mappings`, it differs only in
 * the contents of writable pages and in its code map. */
rvbox_status frozen_thaw(const struct frozen *frozen, rvbox_sandbox *box, bool same_mappings);

/* Frees the pages that sandboxes have brought into the file's holes, if they are many. */
void frozen_trim(const struct frozen *frozen);

/* ---- pagemap.c ---- */

/* Calls `visit` for each run of host pages in a range that may no longer be those of its file, or untouched.
 * Returns false, perhaps after some, if the kernel does not tell. */
bool pagemap_each_written(uint8_t *start, size_t length,
                          void (*visit)(uint8_t *run, size_t length, void *user), void *user);
