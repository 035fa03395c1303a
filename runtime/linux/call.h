/* One system call on its way through the table. Results are Linux's: a value, or minus an errno. */
#pragma once

#include "linux/call_table.h"
#include "linux/process.h"

enum { CALL_MAX_ARGUMENTS = 6, CALL_MAX_STRUCT = 400 };

/* A result that never reaches the guest, beside HOST_RESTART: the handler has set the registers itself. */
enum { CALL_NO_RESULT = -514 };

struct call;

struct call_row {
    const char *name; /* NULL for an unknown number */
    long (*serve)(struct call *call);
    uint16_t host_number;
    uint16_t flags;
    uint16_t arguments[CALL_MAX_ARGUMENTS];
};

struct call {
    struct thread *thread;
    struct process *process;
    uint64_t raw[CALL_MAX_ARGUMENTS]; /* as the guest passed them */
    union {
        long n;
        void *p;
    } arg[CALL_MAX_ARGUMENTS];             /* converted */
    struct file *file[CALL_MAX_ARGUMENTS]; /* for ARG_FD and ARG_DIR */
    bool cloexec;                          /* what ARG_FD_FLAGS asked for */
};

const struct call_row *call_row(uint64_t number);

/* The ecall function of every hart; `user` is its thread. */
rvbox_ecall_fn call_on_ecall;

/* Serves the call in the thread's registers. */
void call_serve(struct thread *thread);

/* Makes the host call `number` with the converted arguments. */
long call_forward(const struct call *call, long number);

/* Prints a call that has its result, or CALL_NO_RESULT for one that may not return. */
void strace_call(uint64_t number, const uint64_t *arguments, long result);
void strace_signal(int signal);

#define CALL_AS_NOTHING(...)
#define CALL_AS_PROTOTYPE(name, ...) long sys_##name(struct call *call);
LINUX_CALLS(CALL_AS_NOTHING, CALL_AS_PROTOTYPE)
