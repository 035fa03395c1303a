/* Guest threads, each on a host thread, and futexes. */
#include "abi/trap.h"
#include "linux/family.h"
#include "linux/signals.h"

#include <linux/futex.h>
#include <sched.h>
#include <semaphore.h>

enum { HOST_STACK_BYTES = 512 << 10 };

/* The arguments of clone(), in RISC-V's order. */
enum { CLONE_ARG_FLAGS, CLONE_ARG_STACK, CLONE_ARG_PARENT_TID, CLONE_ARG_TLS, CLONE_ARG_CHILD_TID };

rvbox_hart *thread_new_hart(struct thread *thread, rvbox_hart *like)
{
    rvbox_hart *hart;
    if (rvbox_hart_new(current_space()->memory.box, call_on_ecall, thread, &hart)) return NULL;
    if (current_process()->config->interpreter_ns)
        rvbox_hart_time_interpreter(hart, current_process()->config->interpreter_ns);
    if (like) {
        *rvbox_hart_cpu(hart) = *rvbox_hart_cpu(like);
        rvbox_hart_set_fcsr(hart, rvbox_hart_fcsr(like));
    }
    rvbox_vectors from, to;
    if (like && rvbox_hart_vectors(like, &from)) {
        rvbox_hart_set_vectors(hart, &from);
        rvbox_hart_vectors(hart, &to);
        memcpy(to.registers, from.registers, 32 * from.vlenb);
    }
    return hart;
}

static rvbox_run_result run_hart(struct thread *thread)
{
    /* The registers of a hart that retries a trap cannot be touched, so a signal waits for its next
     * safepoint. */
    bool retries = thread->retries;
    thread->retries = false;
    while (!retries && thread->attention) signals_deliver(thread);
    if (thread->attention) rvbox_hart_interrupt(thread->hart);

    struct process *process = thread->process;
    pthread_mutex_lock(&process->run_gate);
    thread->is_running = !process->is_ending;
    pthread_mutex_unlock(&process->run_gate);
    if (!thread->is_running) process_wait_for_end();
    rvbox_run_result result = retries ? rvbox_hart_retry(thread->hart) : rvbox_hart_run(thread->hart);
    thread->is_running = false;
    return result;
}

/* Runs the calling thread. Returns if it exits while other threads live on. */
static void thread_run(struct thread *thread)
{
    current_thread = thread;
    signals_deliver(thread);
    while (!thread->has_exited) {
        rvbox_run_result result = run_hart(thread);
        if (result == RVBOX_RUN_TRAPPED) {
            signals_on_fault(thread, *rvbox_hart_trap(thread->hart));
        } else if (result == RVBOX_RUN_RETURNED) {
            uint64_t pc = rvbox_hart_cpu(thread->hart)->pc;
            signals_on_fault(thread, (rvbox_hart_fault){ TRAP_FETCH_FAULT, pc, pc, .precise = true });
        } else if (thread->call_waits) {
            thread->call_waits = false;
            call_serve(thread, rvbox_hart_cpu(thread->hart));
        }
    }
}

/* Keeps the host's main thread alive after its guest thread exits: the deadline's timers signal it, and
 * /proc/self/fd works only while it lives. */
static _Noreturn void outlast_others(void)
{
    for (;; pause()) process_end_if_due();
}

void thread_run_first(struct thread *thread)
{
    thread_run(thread);
    outlast_others();
}

static void write_tid(uint64_t address, pid_t tid) { guest_write(address, &tid, sizeof tid); }

void thread_start_clone(struct thread *thread, const uint64_t *args)
{
    uint64_t flags = args[CLONE_ARG_FLAGS];
    rvbox_cpu *cpu = rvbox_hart_cpu(thread->hart);
    thread->tid = gettid();
    cpu->x[RVBOX_A0] = 0;
    if (args[CLONE_ARG_STACK]) cpu->x[RVBOX_SP] = args[CLONE_ARG_STACK];
    if (flags & CLONE_SETTLS) cpu->x[RVBOX_TP] = args[CLONE_ARG_TLS];
    if (flags & CLONE_CHILD_SETTID) write_tid(args[CLONE_ARG_CHILD_TID], thread->tid);
    if (flags & CLONE_PARENT_SETTID && flags & CLONE_VM) write_tid(args[CLONE_ARG_PARENT_TID], thread->tid);
    thread->clear_tid = flags & CLONE_CHILD_CLEARTID ? args[CLONE_ARG_CHILD_TID] : 0;
    thread->robust_list = 0;
}

struct launch {
    struct thread *thread;
    const uint64_t *args;
    pid_t tid;
    sem_t started;
};

static void *host_thread_main(void *argument)
{
    struct launch *launch = argument;
    struct thread *thread = launch->thread;
    current_thread = thread;
    signals_block();
    thread_start_clone(thread, launch->args);
    launch->tid = thread->tid;
    sem_post(&launch->started);

    thread_run(thread);
    if (gettid() == getpid()) outlast_others(); /* it has forked, and is the child's first */
    current_thread = NULL;
    rvbox_hart_free(thread->hart);
    free(thread);
    return NULL;
}

/* Returns whether other threads are left. */
static bool unlink_thread(struct thread *thread)
{
    struct process *process = thread->process;
    pthread_mutex_lock(&process->lock);
    struct thread **link = &process->threads;
    while (*link != thread) link = &(*link)->next;
    *link = thread->next;
    bool others = process->threads;
    pthread_mutex_unlock(&process->lock);
    if (others) family_release_thread();
    return others;
}

static long start_host_thread(struct thread *thread, const uint64_t *args)
{
    struct launch launch = { .thread = thread, .args = args };
    sem_init(&launch.started, 0, 0);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, HOST_STACK_BYTES);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    pthread_t host;
    int error = pthread_create(&host, &attributes, host_thread_main, &launch);
    pthread_attr_destroy(&attributes);
    if (error) return -EAGAIN;
    while (sem_wait(&launch.started)) continue;
    return launch.tid;
}

static long clone_thread(struct call *call)
{
    struct process *process = call->process;
    if (process->is_vfork_child || !family_reserve_thread()) return -EAGAIN;
    struct thread *thread = calloc(1, sizeof *thread);
    if (!thread || !(thread->hart = thread_new_hart(thread, call->thread->hart))) {
        free(thread);
        family_release_thread();
        return -EAGAIN;
    }
    thread->process = process;
    thread->signals.mask = call->thread->signals.mask;
    pthread_mutex_lock(&process->lock);
    thread->next = process->threads;
    process->threads = thread;
    pthread_mutex_unlock(&process->lock);

    bool is_first = !process->space->has_threads;
    if (is_first) process->space->has_threads = true;
    rvbox_sandbox_share(process->space->memory.box);
    long tid = start_host_thread(thread, call->raw);
    if (tid < 0) {
        unlink_thread(thread);
        rvbox_hart_free(thread->hart);
        free(thread);
    }
    if (is_first) signals_reclaim(process);
    return tid;
}

long sys_clone(struct call *call)
{
    enum {
        THREAD = CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD,
        ANY_KIND = CLONE_SETTLS | CLONE_PARENT_SETTID | CLONE_CHILD_SETTID | CLONE_CHILD_CLEARTID |
                   CLONE_SYSVSEM | CLONE_DETACHED,
    };
    uint32_t kind = (uint32_t)call->raw[CLONE_ARG_FLAGS] & ~ANY_KIND;
    bool gives_pidfd = kind & CLONE_PIDFD;
    if (gives_pidfd && !policy_allows(RIGHT_PROCESSES)) return -EINVAL;
    if (gives_pidfd && call->raw[CLONE_ARG_FLAGS] & (CLONE_THREAD | CLONE_PARENT_SETTID | CLONE_DETACHED))
        return -EINVAL;
    kind &= ~CLONE_PIDFD;
    long (*start)(struct call *) = NULL;
    if ((kind & ~CSIGNAL) == THREAD) start = clone_thread;
    if (kind == SIGCHLD || kind == (CLONE_VFORK | SIGCHLD)) start = process_fork;
    if (kind == (CLONE_VM | CLONE_VFORK | SIGCHLD)) start = process_vfork;
    if (!start) return -EINVAL;

    signals_block();
    long result = call->thread->attention ? HOST_RESTART : start(call);
    if (result > 0 && call->raw[CLONE_ARG_FLAGS] & CLONE_PARENT_SETTID && !(kind & CLONE_VM))
        write_tid(call->raw[CLONE_ARG_PARENT_TID], (pid_t)result);
    if (result > 0 && gives_pidfd) {
        long fd = fds_adopt(&call->process->fds, host_result(syscall(SYS_pidfd_open, result, 0)), true);
        write_tid(call->raw[CLONE_ARG_PARENT_TID], fd < 0 ? -1 : (int)fd);
    }
    if (!call->thread->attention) signals_unblock(call->thread);
    return result;
}

void futex_wake_one(uint64_t address)
{
    void *word = guest_span(address, sizeof(uint32_t));
    if (word) syscall(SYS_futex, word, FUTEX_WAKE, 1, NULL, NULL, 0);
}

static _Noreturn void exit_process(const struct call *call)
{
    process_end((rvbox_linux_result){ .end = RVBOX_LINUX_EXITED, .status = (int)(call->raw[0] & 0xff) });
}

long sys_exit_group(struct call *call)
{
    if (call->traces) strace_call(call, CALL_NO_RESULT);
    exit_process(call);
}

long sys_exit(struct call *call)
{
    struct thread *thread = call->thread;
    signals_block();
    if (thread->attention) return HOST_RESTART;
    robust_release(thread);
    if (!unlink_thread(thread)) exit_process(call);
    frames_release(thread);
    if (thread->clear_tid) {
        write_tid(thread->clear_tid, 0);
        futex_wake_one(thread->clear_tid);
    }
    thread->has_exited = true;
    return CALL_NO_RESULT;
}

long sys_set_tid_address(struct call *call)
{
    call->thread->clear_tid = call->raw[0];
    return gettid();
}

long sys_futex(struct call *call)
{
    bool has_timeout = false, has_second_word = false;
    switch ((int)call->raw[1] & FUTEX_CMD_MASK) {
    case FUTEX_WAKE:
    case FUTEX_WAKE_BITSET:
    case FUTEX_TRYLOCK_PI:
    case FUTEX_UNLOCK_PI: break;
    case FUTEX_WAIT:
    case FUTEX_WAIT_BITSET:
    case FUTEX_LOCK_PI:
    case FUTEX_LOCK_PI2: has_timeout = true; break;
    case FUTEX_REQUEUE:
    case FUTEX_CMP_REQUEUE:
    case FUTEX_WAKE_OP: has_second_word = true; break;
    default: return -ENOSYS;
    }
    struct timespec timeout;
    if (!(call->arg[0].p = guest_span(call->raw[0], sizeof(uint32_t)))) return -EFAULT;
    if (has_timeout && call->raw[3] && guest_read(call->raw[3], call->arg[3].p = &timeout, sizeof timeout))
        return -EFAULT;
    if (has_second_word && !(call->arg[4].p = guest_span(call->raw[4], sizeof(uint32_t)))) return -EFAULT;
    return call_pass_on(call);
}
