/* Dispatch, the reflection of foreign calls, and the mapping calls. */
#include "kernel/syscalls.h"

#include "kernel/hart.h"
#include "kernel/process.h"
#include "kernel/sched.h"

enum { ECALL_SIZE = 4 };

#define AS_HANDLER(name) sys_##name,
static word (*const handlers[])(struct thread *, word *) = { SYSCALLS(AS_HANDLER) };

/* Sends the thread to its process's own handler, with its arguments as they are. */
static word reflect(struct thread *caller, word *arg)
{
    if (!caller->process->reflect_entry || caller->is_reflected) return ERR_NO_CALL;
    caller->is_reflected = true;
    caller->before_reflection = caller->context;
    caller->context.x[REG_PC] = caller->process->reflect_entry;
    caller->context.x[REG_THREAD_ID] = caller->id;
    return arg[0];
}

word sys_resume(struct thread *caller, word *arg)
{
    word result = arg[0];
    if (!caller->is_reflected) return ERR_INVALID;
    caller->is_reflected = false;
    caller->context = caller->before_reflection;
    return result;
}

void syscall_dispatch(struct thread *caller)
{
    word *x = caller->context.x;
    word index = x[REG_A7] - SYS_BASE;
    word result;
    x[REG_PC] += ECALL_SIZE;
    /* The two calls of a round trip are named, so that the release build inlines them into the trap handler.
     */
    if (index == SYS_call - SYS_BASE)
        result = sys_call(caller, &x[REG_A0]);
    else if (index == SYS_reply_receive - SYS_BASE)
        result = sys_reply_receive(caller, &x[REG_A0]);
    else
        result = (index < SYS_END - SYS_BASE ? handlers[index] : reflect)(caller, &x[REG_A0]);
    if (this_hart()->thread) x[REG_A0] = result;
}

word syscall_again(struct thread *caller)
{
    caller->context.x[REG_PC] -= ECALL_SIZE;
    return caller->context.x[REG_A0];
}

static enum error process_map(struct space *space, const word *arg)
{
    if (!range_is_valid(arg[1], arg[3]) || !range_is_valid(arg[2], arg[3])) return ERR_RANGE;
    struct handle *child;
    return handle_lookup(arg[0], TYPE_PROCESS, 0, &child)
               ?: space_move(space, arg[1], &((struct process *)child->object)->space, arg[2], arg[3],
                             arg[4]);
}

static enum error mapping_step(struct space *space, word number, word *arg)
{
    switch (number) {
    case SYS_map_anon: return space_map_anon(space, arg[0], arg[1], &arg[1]);
    case SYS_map_fixed: return space_map_fixed(space, arg[0], arg[1], arg[2]);
    case SYS_unmap: return space_unmap(space, arg[0], arg[1]);
    case SYS_set_flags: return space_protect(space, arg[0], arg[1], arg[2]);
    default: return process_map(space, arg);
    }
}

/* A process's mapping calls run one at a time, so none sees another half done. */
static word mapping_call(struct thread *caller, word *arg)
{
    struct process *process = caller->process;
    if (process->mapper && process->mapper != caller) {
        sched_yield();
        return syscall_again(caller);
    }
    enum error error = mapping_step(&process->space, caller->context.x[REG_A7], arg);
    process->mapper = error == ERR_AGAIN ? caller : NULL;
    if (process->mapper) return syscall_again(caller);
    process->space.progress = (struct progress){ 0 };
    return error;
}

word sys_map_anon(struct thread *caller, word *arg) { return mapping_call(caller, arg); }
word sys_map_fixed(struct thread *caller, word *arg) { return mapping_call(caller, arg); }
word sys_unmap(struct thread *caller, word *arg) { return mapping_call(caller, arg); }
word sys_set_flags(struct thread *caller, word *arg) { return mapping_call(caller, arg); }
word sys_process_map(struct thread *caller, word *arg) { return mapping_call(caller, arg); }
