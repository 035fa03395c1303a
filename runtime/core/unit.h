/* Loaded native code. */
#pragma once

#include "core/native.h"

#include <stdatomic.h>

struct rvbox_unit {
    /* Mapped read-and-execute, after one page of its own that ends in the bias. */
    const struct unit_header *header;
    size_t size;
    atomic_uint references;
    _Atomic uint64_t bias; /* UNIT_UNPLACED until the first attachment */
};

#define UNIT_UNPLACED UINT64_MAX

static inline const void *unit_table(const rvbox_unit *unit, struct unit_table table)
{
    return (const uint8_t *)unit->header + table.offset;
}

/* Errors: RVBOX_ERR_FORMAT unless the bytes are a unit of this runtime's native ABI. */
rvbox_status unit_check_abi(const void *bytes, size_t size);

/* Whether `size` bytes hold the header and its tables. */
bool unit_tables_fit(const struct unit_header *h, size_t size);

/* A new reference to this unit, or to a copy if it already runs at another bias. */
rvbox_status unit_place(rvbox_unit *unit, uint64_t bias, rvbox_unit **out);

/* The guest address that the tables of a placed unit count from. */
static inline uint64_t unit_origin(const rvbox_unit *unit) { return unit->header->origin + unit->bias; }

const struct unit_entry *unit_find_entry(const rvbox_unit *unit, uint64_t pc);

/* Whether translated code of a placed unit lies in a guest range. */
bool unit_overlaps(const rvbox_unit *unit, uint64_t start, uint64_t end);

static inline bool unit_holds(const rvbox_unit *unit, uintptr_t native)
{
    return native - (uintptr_t)unit->header < unit->size;
}

/* Where the function that holds `native` starts in the guest. */
uint64_t unit_function_pc(const rvbox_unit *unit, uintptr_t native);

/* The guest instruction whose memory access is at `native`. */
uint64_t unit_guest_pc(const rvbox_unit *unit, uintptr_t native, enum access_kind *kind);
