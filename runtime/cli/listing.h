/* A guest's functions and instructions, in order. */
#pragma once

#include "cli/outline.h"
#include "elf/guest.h"

/* Lists a plugin's imports, and what a host can call: its exports and its global functions. */
void list_interface(struct outline *out, const struct elf_file *guest, uint64_t memory_size);

/* The instructions of the code sections, or else of the executable segments. In JSON, they are the items of
 * an open list. */
void list_instructions(struct outline *out, const struct elf_file *guest);
