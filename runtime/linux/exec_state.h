/* What survives an execve of a RISC-V program. The host's own execve ends the other threads and resets the
 * signals; the rest travels in a file that the new rvbox inherits. */
#pragma once

#include "linux/process.h"

struct next_program {
    struct file *file;
    char path[PATH_MAX];        /* for /proc/self/exe */
    bool is_synthetic;          /* as view.program_is_synthetic */
    char execfn[PATH_MAX + 32]; /* as the guest named it */
    const char **argv, **envp;
};

/* Writes the file, and executes rvbox to read it. Returns only an error. Hold the lock of the descriptors: a
 * number that another thread closed meanwhile would name some other file in the new process. */
long exec_state_hand_over(const struct thread *thread, const struct next_program *next);

/* Restores the guest, its view and the thread from the file, and closes that. */
rvbox_status exec_state_read(int fd, struct thread *thread, const char **execfn);
