#pragma once

#include "abi/ranges.h"
#include "core/native.h"
#include "core/origins.h"

#include <pthread.h>
#include <stdatomic.h>

/* PROT_NONE on both sides of the reservation; a whole page on every host. */
enum { OUTER_GUARD = 64 << 10 };
_Static_assert(OUTER_GUARD >= NATIVE_MAX_OFFSET + NATIVE_MAX_WIDTH,
               "an access must not reach past the guards");
_Static_assert(NATIVE_MAX_OFFSET + NATIVE_MAX_WIDTH <= RVBOX_PAGE_SIZE,
               "where an access would wrap, it lands on the first or last page, so it faults either way");

struct rvbox_sandbox {
    uint8_t *base;
    uint64_t mask;
    rvbox_sandbox_config config;
    uint32_t vlenb;

    pthread_mutex_t lock; /* guards the rest */
    /* Invariant: a host page with no guest page in this set is anonymous, zero and PROT_NONE. */
    struct ranges mapped;
    struct origins origins;
    uint32_t mapping_bound; /* the reservation has at most this many host mappings */
    uint64_t changes;       /* grows with each mapping call */
    bool from_snapshot;     /* pages that the guest takes for anonymous may be a private mapping of a file */
    struct code_map *code;
    rvbox_hart *harts;
    uint32_t hart_count;
    uint32_t promises, required_features;
    bool has_decoded_mutable;           /* an interpreter has, since the code map was made */
    _Atomic int64_t jumps_to_interpret; /* before there is baseline code */
    atomic_bool lacks_baseline;
    bool trusts_baseline;
    uint64_t baseline_size;
    rvbox_profile_fn *profile;
    void *profile_user;
    _Atomic uint64_t alias_mask; /* see struct context */
};

/* Notes that there is about to be a shared mapping. The caller holds the lock. */
void sandbox_note_shared(rvbox_sandbox *box, bool is_writable);

/* Whether any page of a range is in a shared mapping. */
bool sandbox_shares(rvbox_sandbox *box, uint64_t address, uint64_t length);

/* Makes room for `count` items in a set whose items are from malloc. */
bool ranges_reserve(struct ranges *set, size_t count);

/* Whether a host address is in the reservation or its guards. */
static inline bool sandbox_spans(const rvbox_sandbox *box, uintptr_t address)
{
    return address - ((uintptr_t)box->base - OUTER_GUARD) < box->config.size + 2 * OUTER_GUARD;
}

/* Whether the host lets the guest access a range in all of these ways. Takes the lock. */
bool sandbox_allows(rvbox_sandbox *box, uint64_t address, uint64_t length, uint32_t perms);

/* In the record of mappings, beside the public flags: part of an ELF file, which nothing is expected to
 * write. */
enum { MAPS_ELF_FILE = 32 };

/* Whether the bytes at `address` can change without a mapping call. The caller holds the lock. */
bool sandbox_page_is_mutable(const rvbox_sandbox *box, uint64_t address);

/* Makes a buffer of baseline code no larger than suits that much guest memory. */
void sandbox_limit_baseline(rvbox_sandbox *box, uint64_t memory);

/* The union of the permissions in the host page at `address`. The caller holds the lock. */
uint32_t sandbox_page_perms(const rvbox_sandbox *box, uint64_t address);

/* Changes the flags from RVBOX_USER up on mapped pages. Errors are those of rvbox_protect(). */
rvbox_status sandbox_mark(rvbox_sandbox *box, uint64_t address, uint64_t length, uint32_t cleared,
                          uint32_t set);
