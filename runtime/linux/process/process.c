/* Access to the guest's memory, and the end of a process. */
#include "linux/process.h"

#include "linux/family.h"
#include "linux/images.h"
#include "linux/signals.h"
#include "linux/view.h"
#include "support/quantity.h"

#include <sys/uio.h>

__thread struct thread *current_thread;

long guest_iovecs(uint64_t address, uint64_t count, struct iovec *to)
{
    _Static_assert(sizeof(struct iovec) == sizeof(struct guest_iovec), "they are converted in place");
    if (count > IOV_MAX) return -EINVAL;
    if (guest_read(address, to, count * sizeof *to)) return -EFAULT;
    for (size_t i = 0; i < count; i++) {
        if ((ssize_t)to[i].iov_len < 0) return -EINVAL;
        if (!(to[i].iov_base = guest_span((uintptr_t)to[i].iov_base, to[i].iov_len))) return -EFAULT;
    }
    return 0;
}

bool policy_allows(enum right right) { return !(right & ~current_process()->policy->rights); }

long policy_refuse(int error)
{
    current_process()->policy->has_refused = true;
    return -error;
}

bool called_by_linker(const struct thread *thread)
{
    uint64_t pc = thread->hart ? rvbox_hart_cpu(thread->hart)->pc : 0;
    return pc > thread->process->space->linker_start && pc <= thread->process->space->linker_end;
}

bool process_keeps_stderr(const struct process *process)
{
    bool has_reports = process->config->strace || process->config->interpreter_ns;
    return !process->is_child && (has_reports || !policy_allows(RIGHT_PRIVILEGES));
}

void process_quiet_helpers(const struct process *process)
{
    const rvbox_linux_hooks *hooks = &process->config->hooks;
    if (hooks->before_exec && !process->is_vfork_child) hooks->before_exec();
}

void process_announce_root(const struct process *process)
{
    const rvbox_linux_hooks *hooks = &process->config->hooks;
    if (hooks->root_changed && !process->is_vfork_child) hooks->root_changed();
}

void process_begin_end(void)
{
    struct process *process = current_process();
    signals_block();
    current_thread->is_running = false;
    pthread_mutex_lock(&process->lock);
    bool first = !process->is_ending;
    process->is_ending = true;
    for (struct thread *thread = process->threads; thread; thread = thread->next) thread->attention = 1;
    pthread_mutex_unlock(&process->lock);
    if (!first) process_wait_for_end();
    robust_release_all(process);
    robust_resume(process); /* they see `is_ending` and stop in process_wait_for_end() */
}

void process_end(rvbox_linux_result result)
{
    struct process *process = current_process();
    process_begin_end();

    const struct file *errors = process_keeps_stderr(process) ? NULL : fds_get(&process->fds, STDERR_FILENO);
    if (errors && errors->host != STDERR_FILENO) dup2(errors->host, STDERR_FILENO);

    pthread_mutex_lock(&process->space->lock);
    if (result.end == RVBOX_LINUX_TRAPPED) result.image = images_find(result.fault.pc);
    if (!process->is_child && (result.end != RVBOX_LINUX_EXITED || result.status))
        view_explain(process->view, &result);
    result.is_child = process->is_child;
    result.refused_host = process->policy->has_refused;
    result.lacked_proc = process->policy->has_lacked_proc;
    result.out_of_memory = process->space->memory.out_of_memory;
    if (process->is_vfork_child) pthread_mutex_unlock(&process->space->lock);
    process->config->hooks.finish(&result, process->is_vfork_child);
    abort();
}

void process_wait_for_end(void)
{
    /* The thread that ends the process may block while writing its report, so enforce the deadline here. */
    signals_block();
    do pause();
    while (!current_process()->deadline_ns || ns_until(current_process()->deadline_ns + NS_PER_SECOND));
    kill(getpid(), SIGKILL);
    abort();
}

void process_end_if_due(void)
{
    if (family_has_notice(current_process()))
        process_end((rvbox_linux_result){ .end = RVBOX_LINUX_SIGNALLED, .signal = SIGKILL });
    if (current_process()->deadline_ns && !ns_until(current_process()->deadline_ns))
        process_end((rvbox_linux_result){ .end = RVBOX_LINUX_TIMED_OUT });
}

bool deadline_arm(void)
{
    /* The guest can neither block nor ignore SIGBUS on the host. SIGCONT wakes a guest that has stopped
     * itself. Both repeat, in case one is lost by merging with a signal from the guest. */
    static const int signals[DEADLINE_TIMERS] = { SIGBUS, SIGCONT };
    enum { REPEAT_NS = 50 * 1000 * 1000 };
    for (size_t i = 0; current_process()->deadline_ns && i < COUNT_OF(signals); i++) {
        struct sigevent event = { .sigev_notify = SIGEV_THREAD_ID, .sigev_signo = signals[i] };
        event._sigev_un._tid = gettid();
        struct itimerspec when = { timespec_of_ns(REPEAT_NS),
                                   timespec_of_ns(current_process()->deadline_ns) };
        int *timer = &current_process()->deadline_timers[i];
        if (syscall(SYS_timer_create, CLOCK_MONOTONIC, &event, timer) ||
            syscall(SYS_timer_settime, *timer, TIMER_ABSTIME, &when, NULL))
            return false;
    }
    return true;
}
