/* A RUN is a hart and what other threads need to stop it. Each thread keeps a few, and lends one to each call
 * into a plugin.
 *
 * A call announces itself with plain stores, and has a serial number. A request to stop names that number, so
 * one that arrives late makes the next call check, find another number, and continue. */
#pragma once

#include "core/hart.h"
#include "embed/instance.h"

struct run {
    rvbox_hart *hart;
    uint64_t tenant; /* of the instance whose data the registers hold, or 0 */

    /* Written by the run's thread, in this order. */
    _Atomic uint64_t serial, timeout_ns;
    _Atomic(rvbox_instance *) instance; /* NULL while idle */
    _Atomic(struct run *) inner;        /* the call that is nested in this one */

    /* Written by others, under the lock. */
    _Atomic uint64_t timed_out, interrupted; /* serial numbers */
    uint32_t cancel;                         /* wakes a blocked system call */
    uint64_t seen_serial, seen_ns;           /* the watchdog's */
    struct run *next;                        /* of all threads */

    /* The thread's own. */
    struct run *outer, *next_of_thread;
    rvbox_status ending; /* why a host function or the system stopped the hart */
    char message[200];   /* with RVBOX_ERR_RAISED */
    int code;            /* with RVBOX_ERR_EXIT or RVBOX_ERR_TRAP */
};

struct runs {
    struct run *ready;   /* for the next call to try first; NULL during a call */
    struct run *current; /* the innermost call */
    struct run *all;     /* the most recently used first */
};

extern _Thread_local struct runs thread_runs __attribute__((tls_model("initial-exec")));

/* Guards the list of all runs, the watchdog and the snapshots' pools. It is held across a fork. */
void plugins_lock(void);
void plugins_unlock(void);
extern pthread_mutex_t plugins_mutex;
extern struct run *all_runs;

/* Finds an idle run, gives it the instance's code, and clears any registers that another instance left.
 * Errors: RVBOX_ERR_STATE, RVBOX_ERR_LIMIT, RVBOX_ERR_NOMEM. */
rvbox_status run_prepare(rvbox_instance *instance, struct run **out);

/* After an outermost call: puts its run first, and frees what a deep nest of calls left. */
void run_keep(struct run *run);

static inline void run_set_tenant(struct run *run, rvbox_instance *instance)
{
    const struct setup *setup = instance->setup;
    /* Clears the registers. The fence stops the compiler from merging this into one memset, whose start-up
     * cost is higher than the stores'. */
    uint64_t *registers = (uint64_t *)&run->hart->context.cpu + 1;
#pragma GCC unroll 16
    for (int k = 0; k < 64; k += 4) {
        memset(registers + k, 0, 4 * sizeof *registers);
        __atomic_signal_fence(__ATOMIC_SEQ_CST);
    }
    hart_clear_fields(run->hart);
    hart_bind(run->hart, instance->box);
    run->tenant = instance->tenant;
    run->hart->direct_calls = (struct direct_calls){ setup->module->imports_start,
                                                     setup->module->imports_size, setup->bindings, instance };
}

/* The serial number of the call in progress and what it runs on, or 0. For other threads, under the lock. */
uint64_t run_observe(const struct run *run, const rvbox_instance **instance, uint64_t *timeout_ns);

/* Makes the run, and those nested in it, look at their `timed_out` and `interrupted`. Under the lock. */
void run_alert(struct run *run);

/* RVBOX_ERR_TIMEOUT or RVBOX_ERR_INTERRUPTED if this call or one around it must end. */
rvbox_status run_cancellation(const struct run *run);

/* ---- watchdog.c ---- */

/* Makes the period suit this timeout, until watchdog_forget() is called with the same flag. */
rvbox_status watchdog_watch(atomic_bool *watched, uint64_t timeout_ns);
void watchdog_forget(atomic_bool *watched);

/* In the child of a fork, under the lock. */
void watchdog_lost(void);

/* Starts the thread again if a fork lost it and it is needed. */
rvbox_status watchdog_revive(void);

/* ---- ecall.c ---- */

rvbox_ecall_fn ecall_serve;

/* ---- trap.c ---- */

/* Records why the call ended, for rvbox_last_trap() and rvbox_last_error(). Returns `status`. */
rvbox_status trap_record(rvbox_instance *instance, const struct run *run, rvbox_status status);

/* ---- backtrace.c ---- */

/* Fills in the frames of a hart that has just stopped. */
void backtrace_infer(const rvbox_instance *instance, const rvbox_hart *hart, rvbox_trap *trap);
