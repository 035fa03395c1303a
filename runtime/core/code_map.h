/* Which native code a sandbox runs. */
#pragma once

#include "core/baseline.h"
#include "core/unit.h"

struct attachment {
    rvbox_unit *unit; /* placed */
    bool writable;    /* the guest can rewrite the code without a mapping call */
};

/* Its units never change. A sandbox gets a new map whenever its code may have changed, so what a hart has
 * cached holds for as long as it keeps the same map; and so does the code that its frames are in. */
struct code_map {
    atomic_uint references;
    uint32_t count;
    bool is_shared; /* by several sandboxes, so none may hand its baseline code on to a later map */
    struct baseline *_Atomic baseline; /* NULL until it is needed */
    struct attachment attached[];      /* oldest first */
};

struct code_map *code_map_new(uint32_t capacity);
void code_map_release(struct code_map *map);

static inline struct code_map *code_map_retain(struct code_map *map)
{
    map->references++;
    return map;
}

struct entry_point {
    uintptr_t native; /* 0 if there is none */
    uint32_t osr_index;
};

struct entry_point code_map_find(const struct code_map *map, uint64_t pc);

bool code_map_overlaps(const struct code_map *map, uint64_t start, uint64_t end);

/* The unit that holds a host address, or NULL. Safe in a signal handler. */
const rvbox_unit *code_map_unit_at(const struct code_map *map, uintptr_t native);

/* The map that the sandbox may share with others that have the very same code, or NULL if the guest can write
 * to some of that. Gives a new reference. */
struct code_map *code_map_to_share(const rvbox_sandbox *box);

/* Gives the sandbox a new reference to `map`. The caller holds the lock, or has the sandbox to itself. */
void code_adopt(rvbox_sandbox *box, struct code_map *map);

/* The same units under another identity, with room for one more; or NULL. */
struct code_map *code_map_copy(const struct code_map *map);

/* Stands in where there is no memory for a map, in any sandbox, so nothing cached under it may outlast a run.
 */
extern struct code_map code_map_of_last_resort;

/* Retires the units with code in a range that is about to change. If it becomes writable, so do its host
 * pages. The caller holds the lock. */
rvbox_status code_retire(rvbox_sandbox *box, uint64_t start, uint64_t end, bool becomes_writable);

/* Starts again with no baseline code. The caller holds the lock. */
void code_empty_baseline(rvbox_sandbox *box);

/* Retires the code that has changed, of that which is writable or in the range. The caller
 * holds the lock. */
void code_recheck(rvbox_sandbox *box, uint64_t start, uint64_t end);
