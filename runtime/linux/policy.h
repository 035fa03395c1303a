/* What a guest may do beyond its sandbox and its grants. By default it has none of these rights, --host gives
 * all, and --root all but the first. They are also flags of the table of calls. */
#pragma once

#include <stdbool.h>

enum right {
    /* The host's file system and working directory. */
    RIGHT_FILES = 1 << 8,
    RIGHT_NETWORK = 1 << 9,
    /* To see and signal processes outside its family, to use the host's /proc, to control a terminal, and to
       learn the host's name. */
    RIGHT_PROCESSES = 1 << 10,
    /* The user's own privileges: set-ID bits, devices, identities, priorities, hard limits, locked memory and
     * all inherited descriptors, and no budget of processes and threads. */
    RIGHT_PRIVILEGES = 1 << 11,
    ALL_RIGHTS = RIGHT_FILES | RIGHT_NETWORK | RIGHT_PROCESSES | RIGHT_PRIVILEGES,
};

struct policy {
    unsigned rights;
    bool poses_as_root;   /* see identity_pose() */
    bool has_refused;     /* something for want of a right, which may explain a failure */
    bool has_lacked_proc; /* for an execve, which may too */
};

/* These apply the calling process's policy. The second notes a refusal, and returns `-error`. */
bool policy_allows(enum right right);
long policy_refuse(int error);
