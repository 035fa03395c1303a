/* The three ways to run a case. Each turns the state at its start into the state at its end. A failure of the
 * tester's own ends the process with status 2. */
#pragma once

#include "program.h"

#include "core/rvbox_system.h"

#include <sys/types.h>

/* Returns NULL if the translator fails, which it should never do. */
rvbox_unit *translate_program(const struct program *program, const char *rvbox, const char *folder);

/* With no unit, the sandbox interprets. */
rvbox_sandbox *sandbox_start(const struct program *program, rvbox_unit *unit);

struct run_report {
    bool ended; /* false if it was stopped as endless */
    bool used_interpreter;
};

/* `obstacle` is 0, or a page of the data or the stack. The first access to it traps and is tried again, and
 * the run is interrupted at the poll after that and resumed. None of this may change the result. */
struct run_report sandbox_run(rvbox_sandbox *box, const struct program *program, uint32_t obstacle,
                              struct state *state);

struct qemu {
    pid_t pid;
    int socket;
};

struct qemu qemu_start(const struct program *program, const char *reference_guest);
void qemu_run(const struct qemu *qemu, struct state *state);
void qemu_stop(const struct qemu *qemu);
