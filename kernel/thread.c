#include "kernel/thread.h"

#include "kernel/ipc.h"
#include "kernel/process.h"
#include "kernel/sched.h"
#include "kernel/syscalls.h"
#include "kernel/units.h"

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

void thread_stop(struct thread *thread)
{
    if (thread->call) thread->call->client = NULL;
    sched_forget(thread);
}

void thread_free(struct thread *thread)
{
    struct process *process = thread->process;
    ipc_settle_loan(thread);
    process->threads[thread->id] = NULL;
    process->thread_count--;
    if (thread->vector.registers) frame_free(process->space.account, thread->vector.registers);
    frame_free(process->space.account, thread);
}

void thread_exit(struct thread *thread, word status)
{
    if (thread->process->thread_count == 1) {
        process_end(thread->process, EXITED, status, 0, 0);
    } else {
        thread_stop(thread);
        thread_free(thread);
    }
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

word sys_thread_fork(struct thread *caller, word *arg)
{
    struct thread *thread;
    enum error error = caller->is_reflected ? thread_create(caller->process, 0, 0, 0, &thread) : ERR_INVALID;
    if (error) return error;
    units_save(caller);
    thread->fp = caller->fp;
    thread->context = caller->before_reflection;
    thread->context.x[REG_A0] = 0;
    thread->context.x[REG_SP] = arg[0];
    thread->context.x[REG_TP] = arg[1];
    arg[1] = thread->id;
    return OK;
}

word sys_thread_exit(struct thread *caller, word *arg)
{
    thread_exit(caller, arg[0]);
    return OK;
}

word sys_thread_sleep(struct thread *caller, word *arg)
{
    static struct list sleepers = LIST_EMPTY(sleepers);
    if (caller->is_roused) {
        caller->is_roused = false;
    } else if (arg[0]) {
        sched_wait(&sleepers, arg[0]);
    } else {
        sched_block(NULL);
        sched_wake(caller, ERR_TIMEOUT);
    }
    return OK;
}

word sys_thread_wake(struct thread *caller, word *arg)
{
    struct thread *thread = arg[0] <= MAX_THREADS ? caller->process->threads[arg[0]] : NULL;
    if (!thread) return ERR_DEAD;
    if (!list_is_empty(&thread->queue) && thread->context.x[REG_A7] == SYS_thread_sleep)
        sched_wake(thread, OK);
    else
        thread->is_roused = true;
    return OK;
}
