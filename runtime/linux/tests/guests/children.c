/* These run in a writable working directory. */
#include "cases.h"

#include <pthread.h>
#include <sched.h>
#include <spawn.h>
#include <sys/resource.h>
#include <sys/sendfile.h>

static char self[] = "/proc/self/exe";

CASE(fork_copies_private_memory_only)
{
    static int private = 1;
    int *shared = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    pid_t child = fork();
    if (!child) {
        private = 2;
        *shared = getppid();
        _exit(3);
    }
    CHECK(status_of(child) == 3 && *(volatile int *)&private == 1 && *shared == getpid());
    FAILS(wait(NULL), ECHILD);
}

CASE(vfork_shares_memory_but_not_descriptors)
{
    static volatile int written;
    int kept = dup(0);
    pid_t child = vfork(); // NOLINT(bugprone-unsafe-functions)
    if (!child) {
        written = !close(kept);
        _exit(4);
    }
    CHECK(written == 1 && status_of(child) == 4 && !close(kept));
}

static const struct rlimit small = { 256 << 20, 256 << 20 };

static bool has_small_limit(pid_t pid, int resource)
{
    struct rlimit limit;
    CHECK(!prlimit(pid, resource, NULL, &limit));
    return limit.rlim_cur == small.rlim_cur;
}

static bool can_pass_small_limit(void)
{
    return mmap(NULL, small.rlim_cur, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED;
}

CASE(vfork_child_has_limits_of_its_own)
{
    pid_t child = vfork(); // NOLINT(bugprone-unsafe-functions)
    if (!child)
        _exit(setrlimit(RLIMIT_AS, &small) || setrlimit(RLIMIT_STACK, &small) || can_pass_small_limit());
    CHECK(status_of(child) == 0 && !has_small_limit(0, RLIMIT_STACK) && can_pass_small_limit());
}

/* The host's limit would leave the next rvbox no room for its sandbox. */
CASE(prlimit_binds_a_child_across_exec)
{
    int ends[2];
    CHECK(!pipe(ends) && !setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 64, 256 }));
    pid_t child = fork();
    if (!child) {
        CHECK(reads(ends[0], "set") && has_small_limit(0, RLIMIT_AS) && !can_pass_small_limit());
        CHECK(dup2(0, 100) == 100);
        execl(self, "", "address_space_is_limited", NULL);
    }
    CHECK(!prlimit(child, RLIMIT_AS, &small, NULL) && has_small_limit(child, RLIMIT_AS));
    CHECK(!prlimit(child, RLIMIT_NOFILE, &(struct rlimit){ 256, 256 }, NULL));
    CHECK(write(ends[1], "set", 3) == 3 && status_of(child) == 0 && can_pass_small_limit());
}

CASE(spawn_reports_a_missing_program)
{
    pid_t child;
    CHECK(posix_spawn(&child, "missing", NULL, NULL, arguments, environ) == ENOENT);
}

CASE(exec_errors)
{
    write_file("not-executable", "#!/bin/sh\n", 0600);
    write_file("no-format", "text\n", 0700);
    write_file("truncated", "\177ELF\2\1\1.........\2.\363", 0700);
    write_file("itself", "#!./itself\n", 0700);
    FAILS(execv("not-executable", arguments), EACCES);
    FAILS(execv(".", arguments), EACCES);
    FAILS(execv("no-format", arguments), ENOEXEC);
    FAILS(execv("truncated", arguments), ENOEXEC);
    FAILS(execv("itself", arguments), ELOOP);
    static char huge[200000];
    memset(huge, 'x', sizeof huge - 1);
    FAILS(execl(self, huge, NULL), E2BIG);
}

CASE(exec_keeps_what_linux_keeps)
{
    int ends[2];
    sigset_t blocked;
    sigemptyset(&blocked);
    sigaddset(&blocked, SIGUSR2);
    sigaddset(&blocked, SIGSEGV);
    sigprocmask(SIG_BLOCK, &blocked, NULL);
    signal(SIGUSR1, SIG_IGN);
    signal(SIGBUS, SIG_IGN);
    signal(SIGTERM, exit);
    CHECK(!pipe(ends) && write(ends[1], "kept", 4) == 4 && dup2(ends[0], 20) == 20 &&
          dup3(0, 21, O_CLOEXEC) == 21);
    CHECK(!setrlimit(RLIMIT_STACK, &(struct rlimit){ 32 << 20, 32 << 20 }));
    CHECK(!mkdir("entered", 0700) && !chdir("entered") && !raise(SIGUSR2));
    execle(self, "other name", "after_exec", "two words", NULL, (char *[]){ "ONLY=1", NULL });
    CHECK(false);
}

CASE(ignored_signals_stay_ignored_during_exec)
{
    int status;
    signal(SIGFPE, SIG_IGN);
    signal(SIGSEGV, SIG_IGN);
    pid_t child = fork();
    if (!child) CHECK(!execl(self, "", "print_arguments", NULL));
    while (!waitpid(child, &status, WNOHANG))
        CHECK(!kill(child, SIGFPE) && !kill(child, SIGSEGV) && !usleep(200));
    CHECK(status == 0);
}

CASE(exec_keeps_pending_fault_signals)
{
    sigset_t set;
    CHECK(!sigfillset(&set) && !sigprocmask(SIG_BLOCK, &set, NULL) && !raise(SIGFPE));
    CHECK(!execl(self, "", "sigfpe_is_pending", NULL));
}

CASE(exec_without_arguments_gets_an_empty_one)
{
    CHECK(!syscall(SYS_execve, self, NULL, (char *[]){ "NO_ARGUMENTS=1", NULL }));
}

static pid_t spawn_with_output(char *const *argv, int *output)
{
    int ends[2];
    pid_t child;
    posix_spawn_file_actions_t actions;
    CHECK(!pipe2(ends, O_CLOEXEC) && !posix_spawn_file_actions_init(&actions));
    CHECK(!posix_spawn_file_actions_adddup2(&actions, ends[1], 1));
    CHECK(!posix_spawn(&child, argv[0], &actions, NULL, argv, environ) && !close(ends[1]));
    *output = ends[0];
    return child;
}

CASE(script_gets_its_interpreters_arguments)
{
    int output;
    write_file("script", "#! /proc/self/exe  print_arguments \n", 0700);
    CHECK(status_of(spawn_with_output((char *[]){ "./script", "a b", NULL }, &output)) == 0);
    CHECK(reads(output, "[./script][a b]") && reads(output, ""));
}

CASE(executed_program_survives_truncation)
{
    struct stat about;
    int from = open(self, O_RDONLY), to = open("copy", O_WRONLY | O_CREAT, 0700);
    CHECK(!fstat(from, &about) && sendfile(to, from, NULL, about.st_size) == about.st_size && !close(to));
    CHECK(!execl("copy", "", "truncate_argument", "copy", NULL));
}

CASE(fexecve_runs_a_descriptor)
{
    fexecve(open(self, O_RDONLY | O_CLOEXEC), (char *[]){ "name", "print_arguments", NULL }, environ);
    CHECK(false);
}

static void *replace_descriptor(void *unused)
{
    while (dup2(0, 30) == 30) continue;
    return unused;
}

static void exec_while_replacing(void)
{
    CHECK(dup2(0, 30) == 30 && !pthread_create(&(pthread_t){ 0 }, NULL, replace_descriptor, NULL));
    usleep(500);
    CHECK(!execl(self, "", "descriptor_30_is_standard_input", NULL));
}

CASE(exec_races_with_a_close)
{
    for (int i = 0; i < 20; i++) CHECK(status_in_child(exec_while_replacing) == 0);
}

CASE(signals_reach_children_and_groups)
{
    pid_t child = fork();
    if (!child) _exit(pause());
    int status;
    CHECK(!setpgid(child, child) && getpgid(child) == child);
    CHECK(!kill(child, SIGSTOP) && waitpid(child, &status, WUNTRACED) == child && WIFSTOPPED(status));
    CHECK(!kill(-child, SIGKILL) && status_of(child) == 128 + SIGKILL);
    FAILS(kill(child, 0), ESRCH);
}

CASE(vfork_without_shared_memory_suspends_the_parent)
{
    pid_t child = (pid_t)syscall(SYS_clone, CLONE_VFORK | SIGCHLD, 0, 0, 0, 0);
    if (!child) _exit(usleep(20000) || mkdir("made-by-child", 0700));
    CHECK(!access("made-by-child", F_OK) && status_of(child) == 0);
}
