/* Processes. Each is one frame, its header page, which its own address space also shows at PROCESS_AREA. */
#pragma once

#include "kernel/budget.h"
#include "kernel/thread.h"

struct process {
    struct object object;
    struct process *self; /* this page's address in the physmap, which holds in every space */
    struct budget *budget;
    struct list living;          /* among the processes that have not been stopped */
    struct space space;          /* its ASID is the PID */
    const struct thread *mapper; /* the one whose mapping call is unfinished. Only ever compared. */
    word reflect_entry;
    struct handle exit_endpoint;
    word exit_record[MESSAGE_WORDS];
    unsigned thread_count;
    struct thread *threads[MAX_THREADS + 1]; /* by ID, from 1 */
    struct handle handles[MAX_HANDLES];      /* from 1 */
};

_Static_assert(sizeof(struct process) <= PAGE_SIZE, "a process's header is one page");

/* The process that trapped. Meaningless once it may have died. */
static inline struct process *current_process(void) { return ((struct process *)PROCESS_AREA)->self; }

/* Makes the first process out of the user half that the loader built. */
struct process *process_start_first(const struct handoff *boot);

/* Ends a process and all that it owns, and sends its MESSAGE_EXIT. */
void process_end(struct process *process, enum exit_how how, word code, word address, word pc);

/* For object_destroy(): stops each process that is dying, or has a dying owner at any height. */
void process_stop_dying(void);

/* For object_reap(): frees a part of a stopped process. Returns whether only its header is left. */
bool process_reap(struct process *process);
