#include "kernel/process.h"

#include "abi/trap.h"
#include "kernel/device.h"
#include "kernel/ipc.h"
#include "kernel/shared/board.h"
#include "kernel/syscalls.h"
#include "kernel/tlb.h"

enum { STACK_ALIGN = 16 };

static bool pid_in_use[MAX_PID + 1];
static struct list living = LIST_EMPTY(living); /* oldest first */

/* The budgets together allow no more processes than there are PIDs. */
static unsigned take_pid(struct budget *budget)
{
    account_charge(&budget->processes, 1);
    unsigned pid = FIRST_PID;
    while (pid_in_use[pid]) pid++;
    pid_in_use[pid] = true;
    return pid;
}

/* The budget must be able to pay. */
static struct process *create(struct budget *budget, pte *root)
{
    struct process *process = frame_alloc(&budget->frames);
    object_init(&process->object, TYPE_PROCESS, &budget->object);
    process->self = process;
    process->budget = budget;
    list_append(&living, &process->living);
    process->exit_record[EXIT_HOW] = KILLED;
    space_init(&process->space, &budget->frames, take_pid(budget), root, process);
    return process;
}

struct process *process_start_first(const struct handoff *boot)
{
    budget_init_root(boot->first.frames);
    struct process *process = create(&root_budget, phys_to_virt(boot->first.root));
    struct thread *thread;
    ASSERT(thread_create(process, boot->first.entry, STACK_TOP - STACK_ALIGN, ANON_AREA, &thread) == OK);
    thread->context.x[REG_A0 + 1] = boot->first.bundle_len;
    return process;
}

word sys_process_create(struct thread *caller, word *arg)
{
    struct budget *budget;
    enum error error = budget_lookup(arg[0], &budget);
    if (error) return error;
    word number = handle_find_free(caller->process, NO_HANDLE);
    if (!number || !account_can_pay(&budget->processes, 1)) return ERR_LIMIT;
    if (!account_can_pay(&budget->frames, 1 + SPACE_FRAMES)) return ERR_NO_MEMORY;
    handle_bind(&caller->process->handles[number], &create(budget, frame_alloc(&budget->frames))->object, 0,
                0);
    arg[1] = number;
    return OK;
}

word sys_process_start(struct thread *caller, word *arg)
{
    struct process *parent = caller->process;
    struct start start;
    struct handle *child_handle;
    struct handle *exit_endpoint = NULL;
    struct handle *gifts[MAX_START_HANDLES] = { 0 };
    enum error error = handle_lookup(arg[0], TYPE_PROCESS, 0, &child_handle)
                           ?: space_copy_in(&parent->space, &start, arg[1], sizeof start);
    if (!error && start.exit_endpoint) error = notice_lookup(start.exit_endpoint, &exit_endpoint);
    for (int i = 0; i < MAX_START_HANDLES && !error; i++)
        if (start.handles[i]) error = handle_lookup_shareable(parent, start.handles[i], &gifts[i]);
    if (error) return error;

    struct process *child = (struct process *)child_handle->object;
    struct thread *thread;
    error = thread_create(child, start.entry, start.sp, start.argument, &thread);
    if (error) return error;
    child->reflect_entry = start.reflect_entry;
    if (exit_endpoint) notice_subscribe(&child->exit_endpoint, exit_endpoint);
    for (int i = 0; i < MAX_START_HANDLES; i++)
        if (gifts[i]) handle_copy(&child->handles[i + 1], gifts[i]);
    handle_unbind(child_handle);
    return OK;
}

void process_end(struct process *process, enum exit_how how, word code, word address, word pc)
{
    if (process->space.table.asid == FIRST_PID) {
        if (how == EXITED) panic("the first process exited with status %lu", code);
        panic("the first process ended: %s at 0x%lx, pc 0x%lx", trap_name(code), address, pc);
    }
    process->exit_record[EXIT_HOW] = how;
    process->exit_record[EXIT_CODE] = code;
    process->exit_record[EXIT_ADDRESS] = address;
    process->exit_record[EXIT_PC] = pc;
    object_destroy(&process->object);
}

/* Harts leave and devices stop before any memory that they use is free. */
static void stop(struct process *process)
{
    list_remove(&process->living);
    object_revoke(&process->object);
    tlb_evict(&process->space);
    device_release_all(process);
    for (unsigned id = 1; id <= MAX_THREADS; id++)
        if (process->threads[id]) thread_stop(process->threads[id]);
}

/* A process is younger than the maker of its budget, so one pass reaches every depth. */
void process_stop_dying(void)
{
    for (struct list *link = living.next, *next; link != &living; link = next) {
        struct process *process = CONTAINER(link, struct process, living);
        next = link->next;
        if (process->object.is_dying || budget_is_dying(process->budget)) stop(process);
    }
}

/* Threads and handles go first, which closes every loan. */
bool process_reap(struct process *process)
{
    for (unsigned id = 1; process->thread_count; id++) {
        if (!process->threads[id]) continue;
        thread_free(process->threads[id]);
        return false;
    }
    for (int i = 1; i < MAX_HANDLES; i++) {
        if (process->handles[i].type == TYPE_NONE) continue;
        handle_close(process, &process->handles[i]);
        return false;
    }
    if (!space_reap(&process->space)) return false;

    notice_post(&process->exit_endpoint, MESSAGE_EXIT, process->exit_record);
    notice_unsubscribe(&process->exit_endpoint);
    pid_in_use[process->space.table.asid] = false;
    account_refund(&process->budget->processes, 1);
    return true;
}

word sys_process_exit(struct thread *caller, word *arg)
{
    process_end(caller->process, EXITED, arg[0], 0, 0);
    return OK;
}
