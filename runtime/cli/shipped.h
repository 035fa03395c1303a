/* An artifact that `rvbox exec` runs. These die on a failure. */
#pragma once

#include "core/artifact.h"
#include "linux/rvbox_linux.h"

struct shipped {
    struct artifact artifact;
    int fd;                  /* holds the artifact for a guest's execve */
    rvbox_linux_file *files; /* the program, then its libraries */
    rvbox_unit **units;      /* for each file; NULL where it needs translating again */
};

/* With `seal`, what is read stays as it is even if the guest can write to the file. */
int shipped_open(const char *path, bool seal);

/* `path` is for messages. Without `native`, loads no unit and accepts any target. */
struct shipped shipped_load(int fd, const char *path, bool native);
