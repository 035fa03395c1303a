/* A robust mutex in shared memory outlives its owner, however that dies. */
#include "cases.h"

#include <pthread.h>
#include <time.h>

static struct {
    pthread_mutex_t mutex;
    volatile bool is_held;
    volatile long work; /* changes only under the mutex */
} *shared;

static void share_mutex(void)
{
    pthread_mutexattr_t attributes;
    shared = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    CHECK(!pthread_mutexattr_init(&attributes) &&
          !pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST) &&
          !pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED) &&
          !pthread_mutex_init(&shared->mutex, &attributes));
}

static void take_mutex(void)
{
    CHECK(!pthread_mutex_lock(&shared->mutex));
    shared->is_held = true;
}

static _Noreturn void *hold_and_work(void *unused)
{
    (void)unused;
    take_mutex();
    for (;;) shared->work++;
}

static _Noreturn void *hold_and_sleep(void *unused)
{
    (void)unused;
    take_mutex();
    for (;;) pause();
}

static void by_exit(void) { _exit(0); }
static void by_trap(void) { *map_pages(1, PROT_READ) = 1; }
static void by_sigterm(void) { raise(SIGTERM); }
static void by_sigkill(void) { raise(SIGKILL); }
static void by_killing_itself(void) { kill(getpid(), SIGKILL); }
static void by_queueing_sigkill(void) { sigqueue(getpid(), SIGKILL, (union sigval){ 0 }); }
static void by_killing_its_group(void) { CHECK(!setpgid(0, 0) && !kill(0, SIGKILL)); }
static void by_a_timer(void) { CHECK(!ualarm(1000, 0) && !pause()); }
static void by_exec(void) { execl("/proc/self/exe", "", "print_arguments", NULL); }

/* The time limit only ends a test that would hang. */
static bool owner_has_died(void)
{
    return pthread_mutex_timedlock(&shared->mutex, &(struct timespec){ time(NULL) + 30, 0 }) == EOWNERDEAD;
}

static void check_death(void (*die)(void), int status)
{
    static void *(*const holders[])(void *) = { NULL /* the dying thread */, hold_and_work, hold_and_sleep };
    for (size_t i = 0; i < sizeof holders / sizeof *holders; i++) {
        share_mutex();
        pid_t child = fork();
        if (!child) {
            close(STDERR_FILENO);
            if (holders[i])
                CHECK(!pthread_create(&(pthread_t){ 0 }, NULL, holders[i], NULL));
            else
                take_mutex();
        }
        while (!shared->is_held) usleep(100);
        if (!child) die(), _exit(1);
        CHECK(owner_has_died());
        long work = shared->work;
        CHECK(status_of(child) == status && shared->work == work);
    }
}

CASE(owner_exits) { check_death(by_exit, 0); }
CASE(owner_traps) { check_death(by_trap, 128 + SIGSEGV); }
CASE(owner_aborts) { check_death(abort, 128 + SIGABRT); }
CASE(owner_raises_sigterm) { check_death(by_sigterm, 128 + SIGTERM); }
CASE(owner_raises_sigkill) { check_death(by_sigkill, 128 + SIGKILL); }
CASE(owner_kills_itself) { check_death(by_killing_itself, 128 + SIGKILL); }
CASE(owner_queues_sigkill) { check_death(by_queueing_sigkill, 128 + SIGKILL); }
CASE(owner_kills_its_group) { check_death(by_killing_its_group, 128 + SIGKILL); }
CASE(owner_gets_an_alarm) { check_death(by_a_timer, 128 + SIGALRM); }
CASE(owner_executes) { check_death(by_exec, 0); }

CASE(owner_is_signalled_by_its_parent)
{
    static const struct {
        int signal, sign; /* of kill()'s first argument */
        bool is_stopped;
    } rows[] = { { SIGTERM, 1, false }, { SIGKILL, 1, false }, { SIGKILL, -1, false }, { SIGKILL, 1, true } };
    for (size_t i = 0; i < sizeof rows / sizeof *rows; i++) {
        share_mutex();
        pid_t child = fork();
        if (!child) hold_and_work(NULL);
        while (!shared->is_held) usleep(100);
        CHECK(!setpgid(child, child));
        if (rows[i].is_stopped) CHECK(!kill(child, SIGSTOP) && waitpid(child, NULL, WUNTRACED) == child);
        CHECK(!kill(rows[i].sign * child, rows[i].signal));
        CHECK(owner_has_died() && status_of(child) == 128 + rows[i].signal);
    }
}

CASE(owner_survives_a_failed_exec)
{
    share_mutex();
    take_mutex();
    FAILS(execv("/missing", arguments), ENOENT);
    CHECK(!pthread_mutex_unlock(&shared->mutex));
}
