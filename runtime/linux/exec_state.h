/* What survives an execve of a RISC-V program. The host's own execve ends the other threads and resets the
 * signals; the rest travels in a file that the new rvbox inherits. */
#pragma once

#include "linux/process.h"

struct next_program {
    struct file *file;
    const char *path;   /* for /proc/self/exe */
    bool is_synthetic;  /* as view.program_is_synthetic */
    const char *execfn; /* as the guest named it */
    const char *const *argv, *const *envp;
};

/* Hold the lock of the descriptors from the first of these two until the execve. A number that another thread
 * closed in between would name some other file in the new process. */

/* Writes the file. Returns its descriptor, or an error. */
long exec_state_write(const struct thread *thread, const struct next_program *next);

/* Sets whether the host's descriptors that the file names are inherited. */
void exec_state_keep_fds(struct process *process, const struct next_program *next, bool keep);

/* Restores the guest, its view and the thread from the file, and closes that. */
rvbox_status exec_state_read(int fd, struct thread *thread, const char **execfn);
