/* Dispatch, the reflection of foreign calls, and the calls that only unpack their arguments. */
#include "kernel/syscalls.h"

#include "kernel/hart.h"
#include "kernel/process.h"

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
    x[REG_PC] += ECALL_SIZE;
    word result = (index < SYS_END - SYS_BASE ? handlers[index] : reflect)(caller, &x[REG_A0]);
    if (this_hart()->thread) x[REG_A0] = result;
}

static struct space *space_of(struct thread *thread) { return &thread->process->space; }

word sys_map_anon(struct thread *caller, word *arg)
{
    return space_map_anon(space_of(caller), arg[0], arg[1], &arg[1]);
}
word sys_map_fixed(struct thread *caller, word *arg)
{
    return space_map_fixed(space_of(caller), arg[0], arg[1], arg[2]);
}
word sys_unmap(struct thread *caller, word *arg) { return space_unmap(space_of(caller), arg[0], arg[1]); }
word sys_set_flags(struct thread *caller, word *arg)
{
    return space_protect(space_of(caller), arg[0], arg[1], arg[2]);
}
