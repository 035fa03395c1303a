/* The ways to run a case: translated, as baseline code, interpreted and under qemu-riscv64. A failure of the
 * tester's own ends the process with status 2. */
#pragma once

#include "program.h"

#include "rvbox_system.h"

#include <sys/types.h>

/* Returns NULL if the translator fails, which it should never do. */
rvbox_unit *translate_program(const struct program *program, const char *rvbox, const char *folder);

rvbox_sandbox *sandbox_start(const struct program *program);

/* Attaches the unit, or with NULL leaves all to the baseline compiler. */
void sandbox_set_unit(rvbox_sandbox *box, const struct program *program, rvbox_unit *unit);

/* A hart that is about to run a case. A sandbox has one at a time. */
rvbox_hart *sandbox_load(rvbox_sandbox *box, const struct program *program, const struct state *state);
void sandbox_read_registers(rvbox_hart *hart, struct state *out);
void sandbox_read_memory(rvbox_hart *hart, const struct program *program, struct state *out);

/* Interprets one instruction. Returns false once the case has ended or trapped. */
bool sandbox_step(rvbox_hart *hart);

enum run_end { RUN_FINISHED, RUN_AT_SAFEPOINT, RUN_TIMED_OUT };

/* With `obstacles`, the first access to each page of the data and the stack traps and is tried again. That
 * many times in a hundred, the run then stops at the next safepoint. None of this may change the result. */
enum run_end sandbox_run(rvbox_hart *hart, const struct program *program, struct random *obstacles,
                         int stop_percent);

struct qemu {
    pid_t pid;
    int socket;
};

struct qemu qemu_start(const struct program *program, const char *reference_guest);
void qemu_run(const struct qemu *qemu, struct state *state);
void qemu_stop(const struct qemu *qemu);
