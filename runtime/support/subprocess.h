/* Runs a program from a process that belongs to a guest. The guest's wait4() and SIGCHLD never see it, it
 * has none of the guest's descriptors, umask or limits, and it ends with the thread that started it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* Zero it before a run. */
struct subprocess {
    _Atomic pid_t pid;
    _Atomic bool cancelled;
};

struct subprocess_task {
    const char *const *argv;
    const void *input; /* the bytes of its standard input */
    size_t input_size;
    int output, errors;
    mode_t umask;
    uint64_t deadline_ns; /* on the monotonic clock, or 0 */
};

/* Runs argv[0], and waits. Returns its exit status, 128 plus the signal that ended it, STATUS_TIMEOUT if the
 * deadline did, or -1 if it could not start. */
int subprocess_run(struct subprocess *subprocess, const struct subprocess_task *task);

/* Makes subprocess_run() return soon. Any thread may call it, also just before the run. */
void subprocess_cancel(struct subprocess *subprocess);
