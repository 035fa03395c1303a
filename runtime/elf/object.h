/* The host's own ELF files: objects that LLVM has written, and small ones that we write. */
#pragma once

#include "elf/symbols.h"
#include "support/file.h"

/* A file of one section and the global symbols in it. If the section has bytes it is read-only data, in an
 * object to link. If not, it describes code that is in memory at its address, as debuggers want. */
struct buffer object_write(uint16_t machine, struct section section, const struct symbol *symbols,
                           size_t count);

/* These change a trusted object in place. */

/* Shows `bind` each global symbol's name, whose characters it may change. If it returns true, the symbol
 * becomes a weak, hidden one with the absolute `*value`. */
void object_bind_symbols(struct buffer object, bool (*bind)(char *name, uint64_t *value, const void *user),
                         const void *user);

/* For the relocations of .text. */
void object_replace_relocations(struct buffer object, uint32_t old_type, uint32_t new_type);
