/* A child whose exit signal is 0 is invisible to wait4(), but execve() would restore SIGCHLD. So the program
 * is the child of such a process, the keeper, which executes nothing. The keeper shares our memory and the
 * thread-local storage of the calling thread, which sleeps until it ends. */
#include "cli/helper.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum { KEEPER_STACK_SIZE = 64 << 10, NOT_STARTED = 127, REAP_NS = 50 * 1000 * 1000 };

struct launch {
    struct helper *helper;
    const char *const *argv;
    const int *streams;
    pid_t parent;
};

static bool take_streams(const int *streams)
{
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
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    signal(SIGCHLD, SIG_DFL);
    if (getppid() != launch->parent || launch->helper->cancelled || !take_streams(launch->streams))
        return NOT_STARTED;
    pid_t pid = spawn_group(launch->argv);
    if (pid < 0) return NOT_STARTED;

    sigset_t events;
    sigemptyset(&events);
    sigaddset(&events, SIGCHLD);
    sigaddset(&events, SIGTERM);
    int status;
    while (waitpid(pid, &status, WNOHANG) != pid) {
        if (sigwaitinfo(&events, NULL) != SIGTERM) continue;
        end_group(pid, &events);
        return 128 + SIGTERM;
    }
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

int helper_run(struct helper *helper, const char *const *argv, const int streams[static 3])
{
    char *stack = malloc(KEEPER_STACK_SIZE);
    if (!stack) return -1;
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);

    struct launch launch = { helper, argv, streams, getpid() };
    int flags = CLONE_VM | CLONE_VFORK | CLONE_PARENT_SETTID;
    pid_t pid = clone(keep, stack + KEEPER_STACK_SIZE, flags, &launch, &helper->pid);
    if (pid < 0 && errno == EINVAL) /* qemu-user knows no other exit signal */
        pid = clone(keep, stack + KEEPER_STACK_SIZE, flags | SIGCHLD, &launch, &helper->pid);
    int status = 0;
    bool ended = pid > 0 && TEMP_FAILURE_RETRY(waitpid(pid, &status, __WALL)) == pid;
    helper->pid = 0;

    pthread_sigmask(SIG_SETMASK, &before, NULL);
    free(stack);
    if (ended && WIFSIGNALED(status)) return 128 + WTERMSIG(status);
    return ended && WEXITSTATUS(status) != NOT_STARTED ? WEXITSTATUS(status) : -1;
}

void helper_cancel(struct helper *helper)
{
    helper->cancelled = true;
    pid_t pid = helper->pid;
    if (pid) kill(pid, SIGTERM);
}
