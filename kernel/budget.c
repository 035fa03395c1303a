#include "kernel/budget.h"

#include "kernel/process.h"
#include "kernel/shared/board.h"
#include "kernel/syscalls.h"

struct budget root_budget;

void budget_init_root(word frames_in_use)
{
    object_init(&root_budget.object, TYPE_BUDGET, NULL);
    turn_init(&root_budget.turn, NULL);
    root_budget.frames = (struct account){ frames_in_use, frames_in_use + frame_free_count() };
    root_budget.processes.limit = MAX_PID - FIRST_PID + 1;
}

enum error budget_lookup(word number, struct budget **out)
{
    struct handle *handle = NULL;
    enum error error = number == OWN_BUDGET ? OK : handle_lookup(number, TYPE_BUDGET, 0, &handle);
    if (error) return error;
    *out = handle ? (struct budget *)handle->object : current_process()->budget;
    return budget_is_dying(*out) ? ERR_DEAD : OK;
}

word sys_budget_create(struct thread *caller, word *arg)
{
    struct process *maker = caller->process;
    struct budget *parent = maker->budget;
    word frames = arg[0];
    word processes = arg[1];
    word number = handle_find_free(maker, NO_HANDLE);
    if (!number || !account_can_pay(&parent->processes, processes)) return ERR_LIMIT;
    if (frames >= parent->frames.limit - parent->frames.used)
        return ERR_NO_MEMORY; /* one more holds the object */

    struct budget *budget = frame_alloc(&parent->frames);
    object_init(&budget->object, TYPE_BUDGET, &maker->object);
    turn_init(&budget->turn, &parent->turn);
    budget->parent = parent;
    budget->frames.limit = frames;
    budget->processes.limit = processes;
    account_charge(&parent->frames, frames);
    account_charge(&parent->processes, processes);
    handle_bind(&maker->handles[number], &budget->object, 0, 0);
    arg[1] = number;
    return OK;
}

void budget_return(struct budget *budget)
{
    ASSERT(budget->frames.used == 0 && budget->processes.used == 0);
    account_refund(&budget->parent->frames, budget->frames.limit);
    account_refund(&budget->parent->processes, budget->processes.limit);
}

word sys_budget_destroy(struct thread *caller, word *arg)
{
    struct handle *handle;
    enum error error = handle_lookup(arg[0], TYPE_BUDGET, 0, &handle);
    if (error) return error;
    struct object *budget = handle->object;
    handle_close(caller->process, &caller->process->handles[arg[0]]);
    object_destroy(budget);
    return OK;
}

word sys_budget_usage(struct thread *caller, word *arg)
{
    (void)caller;
    struct budget *budget;
    enum error error = budget_lookup(arg[0], &budget);
    if (error) return error;
    arg[1] = budget->frames.used;
    arg[2] = budget->frames.limit;
    arg[3] = budget->parent ? 0 : frame_free_count();
    return OK;
}
