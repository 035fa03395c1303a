/* The host's side of guest mappings. The caller holds the sandbox's lock, and ranges are of guest pages. The
 * RECORD is the sandbox's `mapped`: the ranges that the guest has mapped, with their flags.
 *
 * Nothing here may leave a hole in the reservation, even briefly, since the host could map something into it.
 * So whatever can fail is done outside first, or by mprotect. Failures set errno. */
#pragma once

#include "core/sandbox.h"

/* The longest run of host pages from `start` that the record gives one protection, which is in `attrs`. */
struct range pages_run_at(const rvbox_sandbox *box, uint64_t start, uint64_t limit);

/* Gives the host pages that a range touches the permissions that the record calls for. */
bool pages_protect(rvbox_sandbox *box, uint64_t start, uint64_t end);

/* Returns the host pages of a range that is no longer in the record to the reservation. */
bool pages_release(rvbox_sandbox *box, uint64_t start, uint64_t end);

/* Zeroes the parts of a range that share a host page with other guest pages; pages_protect() must follow. */
bool pages_zero_edges(rvbox_sandbox *box, uint64_t start, uint64_t end);

/* Whether a host page whose guest pages are all anonymous may still be a mapping of a file. Discarding it
 * then takes a new host mapping. */
bool pages_may_hide_files(const rvbox_sandbox *box);

/* Returns a part of one range of the record to its first contents. Other threads see the old bytes or the
 * new, so a page of code stays fit to run. */
bool pages_discard(rvbox_sandbox *box, struct range range);

/* Whether the host can map a file there, which must otherwise be copied. */
bool pages_can_map(const rvbox_sandbox *box, const rvbox_mapping *mapping, uint64_t offset);

/* Builds a mapping of a file, or of shared zeroes, outside the sandbox. Returns NULL on failure. */
void *pages_stage(rvbox_sandbox *box, const rvbox_mapping *mapping, int fd, uint64_t offset);

/* Moves `length` bytes at `address` outside, resized to `new_length`. The source stays mapped. */
void *pages_stage_from(rvbox_sandbox *box, uint64_t address, uint64_t length, uint64_t new_length,
                       uint32_t flags);

/* Moves a staged mapping into place, consuming it; pages_protect() must follow. */
bool pages_install(rvbox_sandbox *box, void *staged, uint64_t start, uint64_t end);

/* Maps a run of pages_run_at() privately from the same offset in a file. */
bool pages_map_over(rvbox_sandbox *box, struct range run, int fd);

/* Whether the budget of host mappings, stretched by `allowance`, has room for one more change. */
bool pages_charge(rvbox_sandbox *box, uint32_t allowance);
