/* The sections and symbols of a 64-bit ELF file. The file may be hostile and need not be aligned, but must
 * not change while it is borrowed. What is damaged reads as absent, since no guest needs either to run. Names
 * are the guest's text, of any length: print them through text_escape(). */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct section {
    const char *name;
    uint32_t type, link; /* SHT_; a section's index */
    uint64_t flags, address;
    const uint8_t *bytes; /* inside the file */
    uint64_t size;        /* of `bytes`: 0 for SHT_NOBITS */
};

uint32_t section_count(const void *elf, size_t size);
bool section_get(const void *elf, size_t size, uint32_t index, struct section *out);
bool section_find(const void *elf, size_t size, const char *name, struct section *out);

struct symbol {
    const char *name;
    uint64_t address, size; /* as linked: add the load bias */
    bool is_function;       /* or an assembler label in code */
    bool is_global;         /* or weak */
    bool is_ifunc;          /* the address is that of a resolver, which returns the function's */
};

struct symbols {
    const void *elf;
    size_t elf_size;
    size_t count;
    struct symbol_table {
        const uint8_t *entries;
        const char *names;
        size_t count, names_size;
    } tables[2]; /* .symtab and .dynsym, so a symbol may appear twice */
};

/* Allocates nothing. */
struct symbols symbols_open(const void *elf, size_t size);

/* `index` is below `count`. False for an entry that names no place in the file: undefined, absolute,
 * thread-local, a section, a source file or a mapping symbol. */
bool symbols_get(const struct symbols *symbols, size_t index, struct symbol *out);

/* These two take time in proportion to `count`, and prefer a global symbol. */
bool symbols_find(const struct symbols *symbols, const char *name, struct symbol *out);

/* The symbol that holds `address`, or else the last label before it in its section. */
bool symbols_at(const struct symbols *symbols, uint64_t address, struct symbol *out);

/* The value of a symbol of .symtab that need name no place in the file, such as __global_pointer$; or 0. */
uint64_t symbols_absolute(const struct symbols *symbols, const char *name);
