#include "kernel/object.h"

#include "kernel/budget.h"
#include "kernel/hart.h"
#include "kernel/ipc.h"
#include "kernel/process.h"
#include "kernel/sched.h"
#include "kernel/syscalls.h"

/* In order of death, so that later deaths cannot hold one up for ever. What the reaper itself destroys goes
 * first, so that a process's unstarted children are free before the notice of its end goes out. */
static struct list doomed = LIST_EMPTY(doomed);

void object_init(struct object *object, enum object_type type, struct object *owner)
{
    object->type = type;
    object->owner = owner;
    list_init(&object->sibling);
    list_init(&object->owned);
    list_init(&object->handles);
    list_init(&object->doomed);
    list_init(&object->waiters);
    if (owner) list_append(&owner->owned, &object->sibling);
}

void object_revoke(struct object *object)
{
    object->is_dying = true;
    while (!list_is_empty(&object->handles)) {
        struct handle *handle = CONTAINER(object->handles.next, struct handle, link);
        list_remove(&handle->link);
        handle->object = NULL;
    }
}

void object_destroy(struct object *object)
{
    object_revoke(object);
    list_remove(&object->doomed);
    bool is_reaper = !this_hart()->thread;
    list_append(is_reaper ? doomed.next : &doomed, &object->doomed);
    process_stop_dying();
    if (this_hart()->thread) sched_block(&object->waiters);
    sched_start_reaper();
}

/* Returns whether only the object's own frame is left. */
static bool empty_by_a_step(struct object *object)
{
    switch (object->type) {
    case TYPE_BUDGET: budget_return((struct budget *)object); return true;
    case TYPE_PROCESS: return process_reap((struct process *)object);
    default: return endpoint_reap((struct endpoint *)object);
    }
}

/* Leaves first, and without recursion: programs choose how deep the tree is. */
bool object_reap(void)
{
    if (list_is_empty(&doomed)) return false;
    struct object *at = CONTAINER(doomed.next, struct object, doomed);
    while (!list_is_empty(&at->owned)) at = CONTAINER(at->owned.next, struct object, sibling);
    object_revoke(at);
    if (!empty_by_a_step(at)) return true;

    list_remove(&at->sibling);
    list_remove(&at->doomed);
    for (struct thread *waiter; (waiter = thread_first_in(&at->waiters));) sched_wake(waiter, OK);
    struct budget *payer =
        at->type == TYPE_PROCESS ? (struct budget *)at->owner : ((struct process *)at->owner)->budget;
    frame_free(&payer->frames, at);
    return true;
}

void handle_bind(struct handle *handle, struct object *object, unsigned rights, word badge)
{
    *handle = (struct handle){ .type = object->type, .rights = rights, .object = object, .badge = badge };
    list_append(&object->handles, &handle->link);
}

void handle_unbind(struct handle *handle)
{
    if (handle->object) list_remove(&handle->link);
    handle->type = TYPE_NONE;
    handle->object = NULL;
}

word handle_find_free(const struct process *process, word after)
{
    for (word number = after + 1; number < MAX_HANDLES; number++)
        if (process->handles[number].type == TYPE_NONE) return number;
    return NO_HANDLE;
}

static enum error find(struct process *process, word number, unsigned types, struct handle **out)
{
    if (number >= MAX_HANDLES || !(types & 1U << process->handles[number].type)) return ERR_HANDLE;
    *out = &process->handles[number];
    return OK;
}

enum error handle_lookup(word number, enum object_type type, unsigned rights, struct handle **out)
{
    if (find(current_process(), number, 1U << type, out) || ((*out)->rights & rights) != rights)
        return ERR_HANDLE;
    return type == TYPE_CALL || (*out)->object ? OK : ERR_DEAD;
}

enum error handle_lookup_shareable(struct process *process, word number, struct handle **out)
{
    return find(process, number, 1U << TYPE_BUDGET | 1U << TYPE_ENDPOINT | 1U << TYPE_DEVICE, out)
               ?: (*out)->object ? OK
                                 : ERR_DEAD;
}

void handle_close(struct process *process, struct handle *handle)
{
    if (handle->type == TYPE_CALL) {
        ipc_fail_call(process, handle);
        return;
    }
    /* Nobody else could ever start it. */
    if (handle->type == TYPE_PROCESS && handle->object) object_destroy(handle->object);
    handle_unbind(handle);
}

word sys_handle_close(struct thread *caller, word *arg)
{
    struct handle *handle;
    enum error error = find(caller->process, arg[0], ~(1U << TYPE_NONE), &handle);
    if (!error) handle_close(caller->process, handle);
    return error;
}

word sys_mint(struct thread *caller, word *arg)
{
    word rights = arg[1];
    word badge = arg[2];
    struct handle *original;
    enum error error = handle_lookup_shareable(caller->process, arg[0], &original);
    if (error) return error;
    /* A server knows its clients by their badges, so only a receiver may choose one. */
    if (rights & ~(word)original->rights || (badge != original->badge && !(original->rights & RIGHT_RECEIVE)))
        return ERR_HANDLE;
    word number = handle_find_free(caller->process, NO_HANDLE);
    if (!number) return ERR_LIMIT;
    handle_bind(&caller->process->handles[number], original->object, rights, badge);
    arg[1] = number;
    return OK;
}
