/* One system call on its way through the table. Results are Linux's: a value, or minus an errno. */
#pragma once

#include "linux/guest_abi.h"
#include "linux/host.h"
#include "linux/policy.h"
#include "linux/syscall_table.h"
#include "rvbox_system.h"

enum { CALL_MAX_ARGUMENTS = 6, CALL_MAX_STRUCT = 400 };

/* A result that never reaches the guest, beside HOST_RESTART: the handler has set the registers, or a plugin
 * exits. */
enum { CALL_NO_RESULT = -514 };

struct call_row {
    const char *name; /* NULL for an unknown number */
    uint16_t flags;
    uint16_t arguments[CALL_MAX_ARGUMENTS];
};

const struct call_row *call_row(uint64_t number);

struct call {
    /* The caller sets `box` and `traces`, and those of the next five that its personality uses. */
    rvbox_sandbox *box;
    bool traces;
    struct thread *thread;
    struct process *process;
    uint64_t deadline_ns; /* after which tracing gives up on a stalled reader, or 0 */
    struct plugin *plugin;
    const rvbox_system_call *io;

    uint64_t number, raw[CALL_MAX_ARGUMENTS]; /* as the guest passed them */
    union {
        long n;
        void *p;
    } arg[CALL_MAX_ARGUMENTS];             /* converted */
    struct file *file[CALL_MAX_ARGUMENTS]; /* for ARG_FD and ARG_DIR */
    bool cloexec;                          /* what ARG_FD_FLAGS asked for */
};

typedef long call_handler(struct call *call);

/* What serves the calls of a process, or of a plugin. The dispatcher converts all that is in the guest's
 * memory. */
struct personality {
    call_handler *handlers[CALL_COUNT];

    /* Gives 0, or the error for a row that needs rights. NULL refuses all such. */
    long (*admit)(unsigned rights);

    /* Looks up argument `i` if it is a descriptor, a process, a clock, a timer or a signal mask, and gives 0
     * or an error. */
    long (*acquire)(struct call *call, int i, unsigned kind);

    /* Undoes that for the first `count`, and gives the call's result. It may be NULL. */
    long (*release)(struct call *call, const struct call_row *row, int count, long result);
};

/* Serves the call in `cpu`, and gives it the result. HOST_RESTART puts the pc back at the ecall. */
long call_dispatch(const struct personality *personality, struct call *call, rvbox_cpu *cpu);

/* Copies a string. Returns its length, -EFAULT, or -ENAMETOOLONG if it does not fit with its NUL. */
long call_string(rvbox_sandbox *box, uint64_t address, char *to, size_t size);

/* Prints a call that has its result, or CALL_NO_RESULT for one that may not return. */
void strace_call(const struct call *call, long result);
void strace_signal(int signal, uint64_t deadline_ns);

/* ---- Plugins ---- */

extern const struct personality plugin_personality;
rvbox_system_outcome plugin_serve(void *state, const rvbox_system_call *io, bool traces, int *code);

/* ---- Processes ---- */

/* The ecall function of every hart; `user` is its thread. */
rvbox_ecall_fn call_on_ecall;

/* Serves the call in the thread's registers. */
long call_serve(struct thread *thread, rvbox_cpu *cpu);

/* Makes the host's call of the same name, with the converted arguments. */
long call_pass_on(struct call *call);

/* Converts argument `i` as ARG_FD does, for a call in which it is not always a descriptor. */
long call_take_fd(struct call *call, int i);

/* The same for a descriptor inside that argument, which is replaced by the host's. */
long call_take_fd_in(struct call *call, int i, int *fd);

/* Serves the commands of fcntl() that the host can take, by the table in syscall/requests.c. */
call_handler request_of_fcntl;

#define CALL_AS_NOTHING(...)
#define CALL_AS_PROTOTYPE(name, ...) call_handler sys_##name;
LINUX_CALLS(CALL_AS_NOTHING, CALL_AS_PROTOTYPE)
