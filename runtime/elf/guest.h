/* How the commands take a guest's ELF file. Unlike the rest of this folder, these die on a mistake. */
#pragma once

#include "elf/file.h"
#include "elf/symbols.h"
#include "support/options.h"

/* Reads and parses a file, or dies. Free `bytes`. */
struct elf_file guest_read(const char *path);

/* Like guest_read(), but the bytes last as long as the process, and debugging information reads as zeroes.
 * `*fd` is the file if it is open already, or -1. A regular file is left open there. */
struct elf_file guest_map(const char *path, int *fd);

/* Lays the program out as the options say. */
rvbox_status guest_plan(const struct elf_file *guest, const struct options *options, uint64_t guard_size,
                        struct plan *out);

/* Dies unless the program fits its memory and can be run as it was meant. `compile` also warns of
 * extensions that rvbox lacks, which a program may name without using them. */
void guest_check(const struct elf_file *guest, const struct options *options);

/* The strings of the dynamic entries with `tag`, such as DT_NEEDED. They borrow the file. Free `items`. */
struct strings guest_dynamic_strings(const struct elf_file *guest, int64_t tag);

struct functions {
    struct symbol *items; /* from malloc */
    size_t count;
};

/* Of several at one address, the best name comes first. */
struct functions functions_by_address(const struct elf_file *guest);

/* Compares two symbols, for qsort(). */
int symbols_by_name(const void *left, const void *right);
