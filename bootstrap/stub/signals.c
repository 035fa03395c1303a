/* Signals that a program sends itself. They can be blocked or ignored, but no handler is ever run. */
#include "bootstrap/stub/stub.h"

enum { SIG_BLOCK, SIG_UNBLOCK, SIG_SETMASK };
enum { SIG_DFL, SIG_IGN };
enum { SIGKILL = 9, SIGCHLD = 17, SIGSTOP = 19, SIGURG = 23, SIGWINCH = 28 };
enum { SS_DISABLE = 2 };

static uint64_t signal_bit(unsigned signal) { return UINT64_C(1) << (signal - 1); }

static void deliver(struct linux_thread *thread)
{
    for (unsigned signal; (signal = __builtin_ffsll(thread->pending_signals & ~thread->blocked_signals));) {
        thread->pending_signals &= ~signal_bit(signal);
        word handler = state->actions[signal - 1].handler;
        if (handler > SIG_IGN) stub_lacks(LINUX_rt_sigreturn); /* which stands for running a handler */
        /* Those from SIGCHLD to SIGURG stop or continue a job, or are ignored. */
        bool is_harmless = (signal >= SIGCHLD && signal <= SIGURG) || signal == SIGWINCH;
        if (handler != SIG_IGN && !is_harmless) process_exit(STATUS_SIGNAL + signal);
    }
}

long linux_tgkill(word process, word tid, word signal)
{
    struct linux_thread *thread = state->threads;
    while (thread < state->threads + MAX_THREADS && thread->tid != tid) thread++;
    if (process != PROCESS_ID || thread == state->threads + MAX_THREADS) return -ESRCH;
    if (signal > MAX_SIGNAL) return -EINVAL;
    if (signal) thread->pending_signals |= signal_bit(signal);
    deliver(thread);
    return 0;
}

/* Any thread that does not block the signal takes it. If all do, it waits for the caller. */
long linux_kill(word process, word signal)
{
    word tid = self()->tid;
    for (word i = 0; i < MAX_THREADS && signal && signal <= MAX_SIGNAL; i++) {
        const struct linux_thread *thread = &state->threads[i];
        if (thread->tid && !(thread->blocked_signals & signal_bit(signal))) tid = thread->tid;
    }
    return linux_tgkill(process, tid, signal);
}

long linux_rt_sigaction(word signal, word new_action, word old_action, word size)
{
    if (size != sizeof(uint64_t) || !signal || signal > MAX_SIGNAL ||
        (new_action && (signal == SIGKILL || signal == SIGSTOP)))
        return -EINVAL;
    struct signal_action old = state->actions[signal - 1];
    if (new_action && copy_from_program(&state->actions[signal - 1], new_action, sizeof old)) return -EFAULT;
    return old_action ? copy_to_program(old_action, &old, sizeof old) : 0;
}

long linux_rt_sigprocmask(word how, word new_set, word old_set, word size)
{
    uint64_t old = self()->blocked_signals;
    uint64_t set;
    if (size != sizeof set || (new_set && how > SIG_SETMASK)) return -EINVAL;
    if (new_set) {
        if (copy_from_program(&set, new_set, sizeof set)) return -EFAULT;
        set = how == SIG_BLOCK ? old | set : how == SIG_UNBLOCK ? old & ~set : set;
        self()->blocked_signals = set & ~signal_bit(SIGKILL) & ~signal_bit(SIGSTOP);
    }
    deliver(self());
    return old_set ? copy_to_program(old_set, &old, sizeof old) : 0;
}

long linux_sigaltstack(word new_stack, word old_stack)
{
    struct signal_stack old = self()->signal_stack;
    if (!old.size || old.flags & SS_DISABLE) old = (struct signal_stack){ .flags = SS_DISABLE };
    if (new_stack && copy_from_program(&self()->signal_stack, new_stack, sizeof old)) return -EFAULT;
    return old_stack ? copy_to_program(old_stack, &old, sizeof old) : 0;
}
