/* fork, vfork and waiting for children. A child is a host process. */
#include "linux/exec_state.h"
#include "linux/family.h"
#include "linux/images.h"
#include "linux/signals.h"

#include <linux/kcmp.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/wait.h>

/* Resets the state that a child does not inherit. The child is killed if its deadline cannot be armed. */
static void start_child(struct thread *thread, const uint64_t *args, struct family_place place)
{
    struct process *process = thread->process;
    process->is_child = true;
    process->is_ending = false;
    process->run_gate = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    process->threads = thread;
    thread->next = NULL;
    for (int slot = 0; slot < CAUGHT_SLOTS; slot++) thread->signals.caught[slot].waits = false;
    process->place = place.index;
    process->own_limits = place.limits;
    family_record(place, getpid());
    family_ask_for_notice(process);
    fds_release_streams(&process->fds);
    thread_start_clone(thread, args);
    if (!deadline_arm()) kill(getpid(), SIGKILL);
}

/* Forks, and for CLONE_VFORK gives the parent in `*gate` a pipe that ends once the child has executed a
 * program or ended. The caller holds the descriptors' lock, so no other child gets that pipe. */
static long fork_with_gate(struct process *process, bool suspends, int *gate)
{
    int ends[2] = { 0, 0 };
    if (suspends && pipe2(ends, O_CLOEXEC)) return -EAGAIN;
    long child = host_result(fork());
    if (suspends) close(ends[child != 0]);
    if (!child && process->parent_gate) close(process->parent_gate);
    if (!child) process->parent_gate = ends[1];
    *gate = ends[0];
    return child;
}

long process_fork(struct call *call)
{
    struct process *process = call->process;
    const rvbox_linux_hooks *hooks = &process->config->hooks;
    struct family_place place;
    if (!family_reserve(&place)) return -EAGAIN;

    pthread_mutex_t *const locks[] = { &images_hook_lock, &process->space->lock, &process->lock,
                                       &process->fds.lock };
    pthread_mutex_lock(locks[0]);
    if (hooks->before_fork) hooks->before_fork();
    for (size_t i = 1; i < COUNT_OF(locks); i++) pthread_mutex_lock(locks[i]);
    rvbox_sandbox_before_fork(process->space->memory.box);
    int gate = 0;
    long child = fork_with_gate(process, call->raw[0] & CLONE_VFORK, &gate);
    rvbox_sandbox_after_fork(process->space->memory.box, child ? NULL : call->thread->hart);
    for (size_t i = 0; i < COUNT_OF(locks); i++) pthread_mutex_unlock(locks[i]);
    if (hooks->after_fork) hooks->after_fork(!child);

    if (child) {
        family_record(place, child > 0 ? (pid_t)child : -1);
        while (gate && read(gate, &(char){ 0 }, 1) < 0 && errno == EINTR) process_end_if_due();
        if (gate) close(gate);
        return child;
    }
    /* The other threads are gone, with their harts and the references that their calls held. */
    call->thread->signals.suspended = NULL;
    for (int fd = 0; (fd = fds_next(&process->fds, fd)) >= 0; fd++)
        process->fds.slots[fd].file->references = 1;
    process->is_vfork_child = false;
    memory_after_fork(process->space);
    start_child(call->thread, call->raw, place);
    return 0;
}

/* The child of a vfork runs on the host's memory too, with its own descriptors and signal actions, so what it
 * writes to the guest's memory reaches its parent and no page tables are copied. */
struct vfork_child {
    struct thread thread;
    struct process process;
    struct family_place place;
    const uint64_t *args;
    pthread_mutex_t *parent_fds_lock;
    _Alignas(16) char stack[512 << 10];
};

static int vfork_child_main(void *argument)
{
    struct vfork_child *child = argument;
    /* The parent has held this lock since copying the descriptor table, so that the kernel's copy matches. It
     * is suspended now, and this child shares its thread-local storage, so may unlock for it. */
    pthread_mutex_unlock(child->parent_fds_lock);
    child->parent_fds_lock = NULL;
    current_thread = &child->thread;
    signals_block();
    start_child(&child->thread, child->args, child->place);
    thread_run_first(&child->thread);
}

static long start_vfork_child(struct call *call, struct vfork_child *child)
{
    struct process *parent = call->process;
    child->args = call->raw;
    child->thread.process = &child->process;
    child->thread.signals.mask = call->thread->signals.mask;
    child->thread.signals.stack = call->thread->signals.stack;
    child->process.config = parent->config;
    child->process.policy = parent->policy;
    child->process.space = parent->space;
    child->process.view = parent->view;
    child->process.deadline_ns = parent->deadline_ns;
    child->process.proc = parent->proc;
    child->process.lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    child->process.is_vfork_child = true;
    pthread_mutex_lock(&parent->lock);
    memcpy(child->process.actions, parent->actions, sizeof parent->actions);
    child->process.known_actions = parent->known_actions;
    pthread_mutex_unlock(&parent->lock);

    /* The two share their thread-local storage, so no handler may run here until it is this thread's again.
     */
    host_set_mask(UINT64_MAX);
    pthread_mutex_lock(child->parent_fds_lock = &parent->fds.lock);
    long result = -ENOMEM;
    if (fds_copy(&parent->fds, &child->process.fds))
        result = host_result(clone(vfork_child_main, child->stack + sizeof child->stack,
                                   CLONE_VM | CLONE_VFORK | SIGCHLD, child));
    if (child->parent_fds_lock) pthread_mutex_unlock(child->parent_fds_lock);
    current_thread = call->thread;
    signals_block();
    fds_free_copy(&child->process.fds);
    return result;
}

long process_vfork(struct call *call)
{
    struct vfork_child *child =
        mmap(NULL, sizeof *child, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);
    if (child == MAP_FAILED) return -ENOMEM;
    long result = -EAGAIN;
    if (family_reserve(&child->place)) {
        if ((child->thread.hart = thread_new_hart(&child->thread, call->thread->hart))) {
            result = start_vfork_child(call, child);
            frames_release(&child->thread);
            rvbox_hart_free(child->thread.hart);
            /* Like those of the copied table, this file was open only in the child. */
            if (child->thread.next_program) free(child->thread.next_program->file);
            free(child->thread.next_program);
        }
        family_record(child->place, result > 0 ? (pid_t)result : -1);
    }
    munmap(child, sizeof *child);
    return result;
}

long sys_waitid(struct call *call)
{
    return ((int)call->raw[0] == P_PIDFD ? call_take_fd(call, 1) : 0) ?: call_pass_on(call);
}

/* The guest's table of descriptors is rvbox's, so only a lone thread can have one to itself. */
long sys_unshare(struct call *call)
{
    if (call->raw[0] & CLONE_FILES && call->process->threads->next) return -EINVAL;
    call->arg[0].n &= ~CLONE_FILES;
    if (call->raw[0] & CLONE_NEWUSER) process_quiet_helpers(call->process);
    return call_pass_on(call);
}

/* Descriptors can be compared only within the caller, since another guest's numbers are not the host's. */
long sys_kcmp(struct call *call)
{
    if ((unsigned)call->raw[2] > KCMP_SYSVSEM) return -EINVAL;
    if ((int)call->raw[2] != KCMP_FILE) return call_pass_on(call);
    if (!family_is_caller((pid_t)call->raw[0]) || !family_is_caller((pid_t)call->raw[1])) return -EPERM;
    return call_take_fd(call, 3) ?: call_take_fd(call, 4) ?: call_pass_on(call);
}
