/* An artifact that the command runs. These die on a failure. */
#pragma once

#include "core/artifact.h"
#include "linux/rvbox_linux.h"

#include <pthread.h>

struct shipped {
    const char *path; /* for messages */
    struct artifact artifact;
    rvbox_linux_file *files; /* the program, then its libraries */
    rvbox_unit **units;
    pthread_t unpacker;
    bool is_unpacking;
};

/* With `seal`, what is read stays as it is even if the guest can write to the file. */
int shipped_open(const char *path, bool seal);

/* With `native`, the units are unpacked meanwhile on another thread. Without, any target is accepted. */
void shipped_load(struct shipped *shipped, int fd, const char *path, bool native);

/* The first call waits for all units. NULL where a file needs translating again, or if none was loaded. */
rvbox_unit *shipped_unit(struct shipped *shipped, uint32_t index);
