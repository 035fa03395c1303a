/* What the options give the guest. These die on a mistake. */
#pragma once

#include "cli/options.h"
#include "linux/rvbox_linux.h"

struct grants {
    rvbox_linux_grant *items;
    size_t count;
};

/* The folders of --dir. Refuses one through which the guest could put native code into the cache. */
struct grants grants_parse(const struct options *options);

/* Whether the guest could change what the absolute `path` names. */
bool grants_can_write(const struct grants *grants, const char *path);

/* The guest's whole environment, ending in NULL. */
const char **grants_environment(const struct options *options);
