#include "kernel/thread.h"

#include "kernel/ipc.h"
#include "kernel/process.h"
#include "kernel/sched.h"
#include "kernel/syscalls.h"

enum error thread_create(struct process *process, word entry, word sp, word argument, struct thread **out)
{
    unsigned id = 1;
    while (id <= MAX_THREADS && process->threads[id]) id++;
    if (id > MAX_THREADS) return ERR_LIMIT;
    struct thread *thread = frame_alloc(process->space.account);
    if (!thread) return ERR_NO_MEMORY;

    thread->process = process;
    thread->id = id;
    turn_init(&thread->turn, &process->budget->turn);
    list_init(&thread->queue);
    list_init(&thread->timer);
    thread->context.x[REG_PC] = entry;
    thread->context.x[REG_RA] = EXIT_THREAD;
    thread->context.x[REG_SP] = sp;
    process->threads[id] = thread;
    process->thread_count++;
    sched_wake(thread, argument);
    *out = thread;
    return OK;
}

void thread_free(struct thread *thread)
{
    struct process *process = thread->process;
    ipc_withdraw(thread);
    sched_forget(thread);
    process->threads[thread->id] = NULL;
    process->thread_count--;
    frame_free(process->space.account, thread);
}

void thread_exit(struct thread *thread, word status)
{
    if (thread->process->thread_count == 1)
        process_end(thread->process, EXITED, status, 0, 0);
    else
        thread_free(thread);
}

word sys_thread_create(struct thread *caller, word *arg)
{
    struct thread *thread;
    enum error error = thread_create(caller->process, arg[0], arg[1], arg[2], &thread);
    if (error) return error;
    thread->context.x[REG_GP] = caller->context.x[REG_GP]; /* one value serves a whole program */
    arg[1] = thread->id;
    return OK;
}

word sys_thread_exit(struct thread *caller, word *arg)
{
    thread_exit(caller, arg[0]);
    return OK;
}
