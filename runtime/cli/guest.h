/* What the commands need to know about a guest's ELF file. */
#pragma once

#include "abi/plan.h"
#include "cli/options.h"
#include "core/rvbox.h"

struct guest {
    const char *path;
    const uint8_t *bytes;
    size_t size;
    struct elf_program elf;
};

/* Fills `elf`. Returns NULL, or why the file is no RV64 program or library. */
const char *guest_parse(struct guest *guest);

/* Reads and parses a file, or dies. Free `bytes`. */
struct guest guest_read(const char *path);

/* Like guest_read(), but the bytes last as long as the process, and debugging information reads as zeroes.
 * Leaves a regular file open in `*fd`, which is otherwise -1. */
struct guest guest_map(const char *path, int *fd);

/* Lays the program out as the options say. */
rvbox_status guest_plan(const struct guest *guest, const struct options *options, struct plan *out);

/* Dies unless the program fits its memory and can be run as it was meant. `compile` also warns of
 * extensions that rvbox lacks, which a program may name without using them. */
void guest_check(const struct guest *guest, const struct options *options);

/* Copies the ISA string of the attributes, such as "rv64i2p1_m2p0". False if there is none. */
bool guest_isa(const struct guest *guest, char *to, size_t size);

/* The length of the start of the file that holds the headers and all that is loaded. */
size_t guest_loaded_size(const struct guest *guest);

/* The dynamic linker's path, or NULL. */
const char *guest_interpreter(const struct guest *guest);

/* The strings of the dynamic entries with `tag`, such as DT_NEEDED. They borrow the file. Free `items`. */
struct words guest_dynamic_strings(const struct guest *guest, int64_t tag);
