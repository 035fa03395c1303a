/* Threads. Each is one frame, its IPC page, which ends with its saved registers. */
#pragma once

#include "kernel/list.h"
#include "kernel/loan.h"
#include "kernel/turn.h"

struct context {
    word x[32]; /* with the pc in place of x0 */
};

struct fp_context {
    uint64_t f[32];
    uint32_t fcsr;
};

struct vector_context {
    void *registers; /* a frame, from the thread's first vector instruction on */
    word vl, vtype, vstart, vcsr;
};

struct thread {
    struct process *process;
    unsigned id;
    struct turn turn;  /* in the tree while it is ready and no hart runs it */
    struct list queue; /* among those that wait for the same thing */
    struct list timer; /* among those that wait with a deadline */
    uint64_t deadline;
    bool is_roused; /* thread_wake came while it was not asleep */

    /* The message being sent. The rest of it is in the saved registers. */
    word badge;
    struct loan loan;    /* `len` is 0 if there is none */
    struct handle *call; /* the server's handle to it, from delivery until the reply */

    /* The last page fault that was retried although the tables allowed the access. */
    bool has_retried;
    word retried_va, retried_version;

    bool is_reflected;
    struct context before_reflection;

    struct hart *units_hart; /* the hart that last loaded these two */
    struct fp_context fp;
    struct vector_context vector;

    _Alignas(PAGE_SIZE / 2) char unused[PAGE_SIZE / 2 - sizeof(struct context)];
    struct context context;
};

_Static_assert(offsetof(struct thread, context) + sizeof(struct context) == PAGE_SIZE,
               "the saved registers end the IPC page");

static inline struct thread *thread_first_in(struct list *queue)
{
    return list_is_empty(queue) ? NULL : CONTAINER(queue->next, struct thread, queue);
}

/* Makes a thread that is ready to run, and exits if it returns from `entry`. */
enum error thread_create(struct process *process, word entry, word sp, word argument, struct thread **out);

/* Ends the calling thread; if it is the last, the process ends with `status`. */
void thread_exit(struct thread *thread, word status);

/* Makes sure that a thread, in any state, never runs again. No other hart may be running it in user mode. */
void thread_stop(struct thread *thread);

/* Frees a thread that has been stopped. */
void thread_free(struct thread *thread);
