/* The guest must not see the helper program in wait4() or SIGCHLD. A child whose exit signal is 0 is hidden
 * from both, but execve() would restore SIGCHLD. So the program is the child of such a hidden process, the
 * KEEPER, which never calls execve(). The keeper shares our memory and the thread-local storage of the
 * calling thread, which sleeps until it ends. */
#include "support/subprocess.h"

#include "support/memory_file.h"
#include "support/message.h"
#include "support/quantity.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    KEEPER_STACK_SIZE = 64 << 10,
    NOT_STARTED = 127,
    NS_PER_SECOND = 1000000000,
    REAP_NS = NS_PER_SECOND / 20
};

struct launch {
    struct subprocess *subprocess;
    const struct subprocess_task *task;
    pid_t parent;
};

/* These are the limits that a guest sets on its host process, and that could stop a translator. */
static void lift_soft_limits(void)
{
    static const int resources[] = { RLIMIT_CPU, RLIMIT_FSIZE, RLIMIT_NOFILE, RLIMIT_NPROC };
    for (size_t i = 0; i < sizeof resources / sizeof *resources; i++) {
        struct rlimit limit;
        if (!getrlimit(resources[i], &limit))
            setrlimit(resources[i], &(struct rlimit){ limit.rlim_max, limit.rlim_max });
    }
}

static bool take_streams(const struct subprocess_task *task)
{
    int streams[3] = { memory_file("input", task->input, task->input_size), task->output, task->errors };
    int copies[3];
    for (int i = 0; i < 3; i++) copies[i] = fcntl(streams[i], F_DUPFD, 3);
    for (int i = 0; i < 3; i++)
        if (dup2(copies[i], i) < 0) return false;
    closefrom(3);
    return true;
}

static pid_t spawn_group(const char *const *argv)
{
    pid_t pid;
    sigset_t none;
    posix_spawnattr_t attributes;
    sigemptyset(&none);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETPGROUP);
    return posix_spawn(&pid, argv[0], NULL, &attributes, (char *const *)argv, environ) ? -1 : pid;
}

/* A process of the lowest priority may be slow to die on a busy machine, so the wait has a limit. */
static void end_group(pid_t leader, const sigset_t *events)
{
    kill(-leader, SIGKILL);
    for (pid_t ended; (ended = waitpid(-1, NULL, WNOHANG)) >= 0;)
        if (!ended && sigtimedwait(events, NULL, &(struct timespec){ .tv_nsec = REAP_NS }) < 0) break;
}

static int keep(void *argument)
{
    const struct launch *launch = argument;
    const struct subprocess_task *task = launch->task;
    sigset_t events;
    sigfillset(&events);
    sigprocmask(SIG_SETMASK, &events, NULL);
    lift_soft_limits();
    umask(task->umask);
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    signal(SIGCHLD, SIG_DFL);
    if (getppid() != launch->parent || launch->subprocess->cancelled || !take_streams(task))
        return NOT_STARTED;
    pid_t pid = spawn_group(task->argv);
    if (pid < 0) return NOT_STARTED;

    sigemptyset(&events);
    sigaddset(&events, SIGCHLD);
    sigaddset(&events, SIGTERM);
    int status;
    while (waitpid(pid, &status, WNOHANG) != pid) {
        uint64_t left = ns_until(task->deadline_ns ?: INT64_MAX);
        struct timespec wait = { left / NS_PER_SECOND, left % NS_PER_SECOND };
        if (left && sigtimedwait(&events, NULL, &wait) != SIGTERM) continue;
        end_group(pid, &events);
        return left ? 128 + SIGTERM : STATUS_TIMEOUT;
    }
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

/* Blocks the signals that have handlers, which must not run in the keeper. The others stay unblocked, so that
 * Ctrl-C ends a long wait. */
static void block_handled_signals(sigset_t *before)
{
    sigset_t handled;
    sigfillset(&handled);
    for (int number = 1; number < NSIG; number++) {
        struct sigaction action;
        if (!sigaction(number, NULL, &action) && action.sa_handler == SIG_DFL) sigdelset(&handled, number);
    }
    pthread_sigmask(SIG_BLOCK, &handled, before);
}

int subprocess_run(struct subprocess *subprocess, const struct subprocess_task *task)
{
    char *stack = malloc(KEEPER_STACK_SIZE);
    if (!stack) return -1;
    sigset_t before;
    block_handled_signals(&before);

    struct launch launch = { subprocess, task, getpid() };
    int flags = CLONE_VM | CLONE_VFORK | CLONE_PARENT_SETTID;
    pid_t pid = clone(keep, stack + KEEPER_STACK_SIZE, flags, &launch, &subprocess->pid);
    if (pid < 0 && errno == EINVAL) /* qemu-user knows no other exit signal */
        pid = clone(keep, stack + KEEPER_STACK_SIZE, flags | SIGCHLD, &launch, &subprocess->pid);
    int status = 0;
    bool ended = pid > 0 && TEMP_FAILURE_RETRY(waitpid(pid, &status, __WALL)) == pid;
    subprocess->pid = 0;

    pthread_sigmask(SIG_SETMASK, &before, NULL);
    free(stack);
    if (ended && WIFSIGNALED(status)) return 128 + WTERMSIG(status);
    return ended && WEXITSTATUS(status) != NOT_STARTED ? WEXITSTATUS(status) : -1;
}

void subprocess_cancel(struct subprocess *subprocess)
{
    subprocess->cancelled = true;
    pid_t pid = subprocess->pid;
    if (pid) kill(pid, SIGTERM);
}
