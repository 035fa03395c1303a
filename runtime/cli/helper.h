/* Runs a program from a process that belongs to a guest. The guest's wait4() and SIGCHLD never see it, it
 * holds none of the guest's descriptors, and it ends with the thread that started it. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* Zero it before a run. */
struct helper {
    _Atomic pid_t pid;
    _Atomic bool cancelled;
};

/* Runs argv[0] with `streams` as its standard ones, and waits. Returns its exit status, 128 plus the signal
 * that ended it, or -1 if it could not start. */
int helper_run(struct helper *helper, const char *const *argv, const int streams[static 3]);

/* Makes helper_run() return soon. Any thread may call it, also just before the run. */
void helper_cancel(struct helper *helper);
