/* Finds the libraries that a program needs, where its dynamic linker would. The program is untrusted, so
 * whatever paths it names, a library comes only from the sysroot or from where the user says. */
#pragma once

#include "elf/guest.h"

struct bundle_file {
    const char *name; /* as in DT_NEEDED; empty for the program */
    struct elf_file guest;
};

struct bundle {
    struct bundle_file *files; /* the program first */
    uint32_t count;
};

/* Reads the program and the libraries of --bundle. Unless `no_bundle` is set, adds the dynamic linker and all
 * that they need. Dies if one is missing, or if two differ and have the same name. */
struct bundle bundle_collect(const char *path, const struct options *options);
void bundle_free(struct bundle *bundle);
