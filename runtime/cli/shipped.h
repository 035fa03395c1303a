/* The artifact that the command runs. These die on a failure. */
#pragma once

#include "core/artifact.h"
#include "linux/rvbox_linux.h"
#include "support/options.h"

struct shipped {
    struct artifact artifact;
    rvbox_linux_file *files; /* the program, then its libraries */
};

/* Opens a sealed copy of the artifact, so that overwriting the file does not affect the run. If `ulimit -f`
 * forbids a copy, dies with `seal` and otherwise opens the file itself. */
int shipped_open(const char *path, bool seal);

/* Checks and unpacks the artifact; call it once in a process. The units are unpacked and verified in
 * order on another thread; with --interpret they are not, and any target is accepted. `path` is for messages.
 * It is NULL after a guest's execve, so that the warning about unusable native code is not repeated. */
struct shipped shipped_load(int fd, const char *path, const struct options *options);

/* Waits for a file's unit. NULL if the file needs translating again, or if no native code was loaded. */
rvbox_unit *shipped_unit(uint32_t index);

/* If a unit is not yet unpacked, has it attached when it is, and returns true. */
bool shipped_attach_later(uint32_t index, rvbox_sandbox *box, uint64_t bias);

/* Waits for all units, as a fork must. */
void shipped_finish(void);
