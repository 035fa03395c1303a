/* A guest's functions and instructions, in order. */
#pragma once

#include "cli/guest.h"
#include "cli/outline.h"
#include "core/symbols.h"

struct functions {
    struct symbol *items; /* from malloc */
    size_t count;
};

/* Of several at one address, the best name comes first. */
struct functions functions_by_address(const struct guest *guest);

/* Lists a plugin's imports, and what a host can call: its exports and its global functions. */
void list_interface(struct outline *out, const struct guest *guest, uint64_t memory_size);

/* The instructions of the code sections, or else of the executable segments. In JSON, they are the items of
 * an open list. */
void list_instructions(struct outline *out, const struct guest *guest);
