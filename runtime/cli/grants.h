/* What the options give the guest. These die on a mistake. */
#pragma once

#include "linux/rvbox_linux.h"
#include "support/options.h"

struct grants {
    rvbox_linux_grant *items;
    size_t count;
};

/* The folders of --dir. */
struct grants grants_parse(const struct options *options);

/* The host's path of a program that is named under --root. */
const char *grants_find_program(const struct options *options, const char *path);

/* The paths from which this run or a later one takes native code, ending in NULL. */
const char **grants_protected(const struct options *options);
