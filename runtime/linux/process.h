/* The state of a guest process: its threads, its address space, and what else they share. */
#pragma once

#include "abi/startup.h"
#include "linux/fds.h"
#include "linux/memory.h"
#include "linux/rvbox_linux.h"
#include "linux/syscall.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

/* A signal that the host's handler has caught for a thread. `waits` is set until it is delivered to the
 * guest. */
struct caught_signal {
    volatile bool waits;
    siginfo_t info;
};

/* A hart that stays as it trapped while the guest's handler runs on another. */
struct suspended_hart {
    rvbox_hart *hart;
    uint64_t frame; /* the address of the handler's signal frame */
    uint64_t stack; /* mapped for handlers in this slot, or 0 */
    rvbox_hart_fault fault;
    struct guest_registers shown;
};

/* Each of the four fault signals is caught in the slot of its number, and all others share the first. */
enum { CAUGHT_OTHER, CAUGHT_SLOTS = SIGSEGV + 1, MAX_SUSPENDED_HARTS = 8 };

struct thread_signals {
    uint64_t mask;
    uint64_t wait_mask; /* the temporary mask of a call such as ppoll(); in force while `waited` is set */
    bool waited;
    struct guest_stack stack;
    struct caught_signal caught[CAUGHT_SLOTS];
    struct suspended_hart *suspended; /* a ring of MAX_SUSPENDED_HARTS, or NULL */
    unsigned suspended_count;
};

struct thread {
    atomic_int attention; /* a signal, the deadline or the end of the process is pending */
    rvbox_hart *volatile hart;
    struct process *process;
    pid_t tid;
    atomic_bool is_running; /* it is inside rvbox_hart_run(), in guest code or a system call */
    bool call_waits;        /* the hart has stopped for a CALL_BETWEEN_RUNS */
    bool retries;           /* the next run retries the access that trapped */
    bool has_exited;
    uint64_t clear_tid, robust_list;
    struct thread_signals signals;
    struct next_program *next_program; /* here so that the parent of a vfork can free it */
    struct call call;                  /* the one being served */
    struct thread *next;
};

/* The resource limits that rvbox emulates. Set on the host, these five would bind rvbox's own memory and
 * descriptors, or let it write a core file outside the grants. */
struct limits {
    struct rlimit stack, data, address_space, files, core;

    /* How far below RLIM_INFINITY the guest has put each hard limit. The host's stays, since rvbox's own
     * files and helpers may need it and could never raise it again. */
    rlim_t hard_lowered_by[RLIM_NLIMITS];
};

/* Takes the first process's limits from the host, and frees rvbox of the soft ones that are emulated. */
void limits_inherit(struct limits *limits);

/* Gives the host the guest's limits, for a host program that is about to replace it. If that fails,
 * limits_lift() frees rvbox again. */
void limits_make_real(struct limits *limits);
void limits_lift(void);

/* memory_file(), with the guest's RLIMIT_FSIZE lifted meanwhile. Gives the descriptor or an error. The caller
 * holds the descriptor table's lock, which keeps getrlimit(), setrlimit() and fork() from seeing the lifted
 * limit. */
long limits_memory_file(const char *name, const void *bytes, size_t size);

enum { DEADLINE_TIMERS = 2, NO_PLACE = -1 };

struct address_space {
    pthread_mutex_t lock; /* for `memory`, the images and the view's refusals */
    struct memory memory;
    struct loaded_image *images;
    uint64_t guard_start, stack_bottom;
    uint64_t linker_start, linker_end;
    struct startup_stack first_stack;
    uint64_t sigreturn_code;   /* where handlers return to; 0 if there was no room for it */
    bool shows_vectors;        /* see isa_is_shown() */
    bool has_threads;          /* it has ever had a second one */
    bool has_fork_advice;      /* it has ever had pages that a child must not inherit */
    int future_locks;          /* the flags of mlockall(), if they hold MCL_FUTURE */
    atomic_bool shares_memory; /* it has ever had a shared mapping */
};

struct process {
    /* The child of a vfork shares the first four with its parent, and copies the next two. */
    rvbox_linux_config *config;
    struct policy *policy;
    struct address_space *space;
    struct view *view;
    uint64_t deadline_ns; /* on CLOCK_MONOTONIC, or 0 */
    int proc;             /* AT_FDCWD until the root changes; then the first root's /proc, or -1 */

    struct fds fds;
    int place;                /* in the family's record, or NO_PLACE */
    struct limits own_limits; /* in force while it has no place; see family_limits() */
    pthread_mutex_t run_gate; /* no thread starts a run while another holds it */
    pthread_mutex_t lock;     /* guards `threads` and the signal actions */
    struct thread *threads;
    struct guest_action actions[GUEST_SIGNALS + 1];
    uint64_t known_actions; /* the others are as the host inherited them */
    int deadline_timers[DEADLINE_TIMERS];
    int parent_gate; /* a descriptor whose closing wakes the parent, or 0 */
    atomic_bool is_ending;
    bool is_child;       /* a guest process started it */
    bool has_executed;   /* its program is not the first */
    bool is_vfork_child; /* it is the child of a vfork, and runs in its parent's memory */
};

extern __thread struct thread *current_thread __attribute__((tls_model("initial-exec")));

static inline struct process *current_process(void) { return current_thread->process; }
static inline struct address_space *current_space(void) { return current_process()->space; }

static inline bool process_has_left_root(const struct process *process) { return process->proc != AT_FDCWD; }

/* Whether rvbox's messages go to the user's standard error, whatever the guest does with its own. In a
 * sandbox they must, since a hint reveals whether a host path exists. */
bool process_keeps_stderr(const struct process *process);

/* These call hooks.before_exec and hooks.root_changed. */
void process_quiet_helpers(const struct process *process);
void process_announce_root(const struct process *process);

/* In the child of a fork: applies MADV_DONTFORK and MADV_WIPEONFORK, and forgets mlockall(). */
void memory_after_fork(struct address_space *space);

/* Copies to and from the guest give 0 or -EFAULT. */
static inline long guest_read(uint64_t address, void *to, size_t length)
{
    return length && rvbox_read(current_space()->memory.box, address, to, length) ? -EFAULT : 0;
}

static inline long guest_write(uint64_t address, const void *from, size_t length)
{
    return length && rvbox_write(current_space()->memory.box, address, from, length) ? -EFAULT : 0;
}

/* The host address of a guest range, or NULL if it passes the end of the sandbox. Its pages may be unmapped,
 * so pass it only to the host's kernel, or use it under rvbox_guard(). */
static inline void *guest_span(uint64_t address, uint64_t length)
{
    return rvbox_host_address(current_space()->memory.box, address, length);
}

/* The same for data that holds no pointer, and whose length the host's kernel knows. That works upwards from
 * the address, so it faults on the sandbox's last page at the latest. */
static inline void *guest_pointer(uint64_t address) { return guest_span(address, 0); }

/* Copies and converts at most IOV_MAX entries. */
struct iovec;
long guest_iovecs(uint64_t address, uint64_t count, struct iovec *to);

/* Whether the thread's current call comes from the dynamic linker. */
bool called_by_linker(const struct thread *thread);

/* Sets up the descriptors, the grants and the working directory, but no program. */
rvbox_status process_open_files(const rvbox_linux_config *config);

/* Makes a hart for the thread, with the registers of `like` unless that is NULL. NULL on failure. */
rvbox_hart *thread_new_hart(struct thread *thread, rvbox_hart *like);

/* Runs a process's first thread, which must outlast the others. */
_Noreturn void thread_run_first(struct thread *thread);

/* Sets up the child's registers and thread IDs as the clone() arguments in `args` ask. */
void thread_start_clone(struct thread *thread, const uint64_t *args);

/* Wakes one waiter, of any process, on the futex at a guest address. */
void futex_wake_one(uint64_t address);

/* Linux marks the robust mutexes that a dying thread holds, so that their next owner learns of it. We do that
 * ourselves: the guest's list holds guest addresses, which the host's kernel would take for its own. This
 * releases those of a thread that runs no more guest code, and returns whether it held any. */
bool robust_release(const struct thread *thread);

/* The same for all threads of the calling one's process, which is about to end or be replaced. Another
 * process may enter a critical section at once, so the threads are stopped first, until robust_resume(). */
bool robust_release_all(struct process *process);
void robust_resume(struct process *process);

/* Keeps the other threads from running on, and releases the robust mutexes. It returns only
 * to the first thread that calls it, which must end the process. */
void process_begin_end(void);

/* Adds the hints to `result` and ends the process. */
_Noreturn void process_end(rvbox_linux_result result);

/* Ends the process if the deadline has passed, or a relative is killing it. */
void process_end_if_due(void);

/* Stops the calling thread while another ends the process. */
_Noreturn void process_wait_for_end(void);

/* Starts the timers that end the process at the deadline; call it on its first thread. */
bool deadline_arm(void);

long process_fork(struct call *call);
long process_vfork(struct call *call);
