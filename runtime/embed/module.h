/* A plugin's ELF file and native code, and what was learned from loading them once. */
#pragma once

#include "core/code_map.h"
#include "core/direct_calls.h"
#include "elf/file.h"
#include "elf/symbols.h"

enum { MAX_NAME = 256, MAX_NAMES = 65536, IMPORT_ALIGN = DIRECT_STRIDE };

struct names {
    size_t count;
    char **texts;
    uint64_t *addresses; /* of an export; of an import's name, which is its ecall number */
};

struct rvbox_module {
    atomic_uint references;
    struct elf_file file; /* its bytes are from malloc */
    uint64_t memory_size, stack_size;
    uint32_t page_size;
    rvbox_unit *unit;      /* or NULL */
    struct code_map *code; /* for all instances, or NULL if each needs its own */
    struct plan_image image;
    struct symbols symbols;
    struct names exports, imports;
    uint64_t imports_start, imports_size;
    uint64_t gp; /* or 0 */
    bool has_libc, soft_float, interprets;
    char why_interpreted[MAX_NAME]; /* if there is no unit */
};

/* ---- names.c ---- */

/* Reads the exports and imports from a sandbox with the image in it. */
rvbox_status names_read(rvbox_module *module, rvbox_sandbox *box);
void names_free(struct names *names);

/* Writes an escaped "name+0x1c" for a guest address, or "". A return address is named after the function that
 * holds the call before it. */
void names_describe(const rvbox_module *module, uint64_t address, bool is_return, char *to, size_t size);

/* ---- image.c ---- */

/* Refuses a file that needs a dynamic linker. */
rvbox_status image_check(const rvbox_module *module);

/* Refuses a file that needs a C library's start-up code to finish relocating it. */
rvbox_status image_check_bare(const rvbox_module *module);

/* Errors: RVBOX_ERR_LIMIT if the image and stack do not fit. `memory_limit` may be 0. */
rvbox_status image_plan(const rvbox_module *module, uint64_t stack_size, uint64_t memory_limit,
                        struct plan *out);

/* Makes a sandbox with the image loaded and relocated, a stack and the guard under it. */
rvbox_status image_load(const rvbox_module *module, const struct plan *plan, uint32_t max_mappings,
                        rvbox_sandbox **out);

/* ---- start.c ---- */

/* Interprets the first few instructions from the entry point. If they pass main() to a C library's start
 * routine, sets `*main` to it and `*cpu` to the registers at that call. Otherwise sets `*main` to 0. The
 * sandbox must have no native code yet. */
rvbox_status start_find_main(const rvbox_module *module, const struct plan *plan, const rvbox_config *config,
                             rvbox_sandbox *box, rvbox_cpu *cpu, uint64_t *main);
