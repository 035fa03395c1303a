/* Threads, futexes, sleeping and polling, for both homes. An argument names a way to end instead. */
#include <errno.h>
#include <fenv.h>
#include <linux/futex.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/select.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <time.h>
#include <unistd.h>

enum { THREADS = 8, ROUNDS = 2000, MS = 1000000 };

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static pthread_barrier_t barrier;
static long total, turn;
static _Thread_local long own;

static long long now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000LL + now.tv_nsec;
}

/* Shows a wait's result, and that it took at least `ms`. */
#define TIMED(ms, wait)                                                                                      \
    ({                                                                                                       \
        long long start_ = now_ns();                                                                         \
        errno = 0;                                                                                           \
        long result_ = (wait);                                                                               \
        printf("%s: %ld, errno %d, %s\n", #wait, result_, errno,                                             \
               now_ns() - start_ >= (ms) * MS ? "on time" : "EARLY");                                        \
    })

static void *work(void *argument)
{
    long id = own = (long)argument;
    pthread_barrier_wait(&barrier);
    for (int i = 0; i < ROUNDS; i++) {
        void *volatile block = malloc(i % 200 ? 64 : 1 << 20);
        pthread_mutex_lock(&mutex);
        total += own;
        if (i % 500 == 0) sched_yield();
        pthread_mutex_unlock(&mutex);
        free(block);
    }
    pthread_mutex_lock(&mutex);
    while (turn != id) pthread_cond_wait(&changed, &mutex);
    printf("thread %ld rounds upwards: %d\n", own, fegetround() == FE_UPWARD);
    turn++;
    pthread_cond_broadcast(&changed);
    pthread_mutex_unlock(&mutex);
    return (void *)(id * id);
}

static void *give_back(void *argument) { return argument; }

static pthread_t start(void *(*run)(void *), long argument)
{
    pthread_t thread;
    if (pthread_create(&thread, NULL, run, (void *)argument)) abort();
    return thread;
}

static long join(pthread_t thread)
{
    void *result;
    if (pthread_join(thread, &result)) abort();
    return (long)result;
}

static void show_threads(void)
{
    pthread_t threads[THREADS];
    long sum = 0;
    fesetround(FE_UPWARD);
    pthread_barrier_init(&barrier, NULL, THREADS);
    for (long i = 0; i < THREADS; i++) threads[i] = start(work, i);
    for (long i = 0; i < THREADS; i++) sum += join(threads[i]);
    for (long i = 0; i < 100; i++) sum += join(start(give_back, i));
    printf("total %ld, sum %ld\n", total, sum);
}

static int words[2];

static void *wait_on_word(void *bits)
{
    return (void *)syscall(SYS_futex, words, FUTEX_WAIT_BITSET_PRIVATE, 0, NULL, NULL, bits);
}

static void show_futexes(void)
{
    pthread_t threads[] = { start(wait_on_word, 1), start(wait_on_word, 2) };
    for (long moved = 0; moved < 2; sched_yield())
        moved += syscall(SYS_futex, words, FUTEX_CMP_REQUEUE_PRIVATE, 0, 2, &words[1], 0);
    TIMED(0, syscall(SYS_futex, words, FUTEX_WAKE_PRIVATE, 9));
    TIMED(0, syscall(SYS_futex, &words[1], FUTEX_WAKE_BITSET_PRIVATE, 9, NULL, NULL, 2));
    TIMED(0, join(threads[1]));
    TIMED(0, syscall(SYS_futex, &words[1], FUTEX_WAKE_PRIVATE, 9));
    TIMED(0, join(threads[0]));
    TIMED(0, syscall(SYS_futex, words, FUTEX_WAIT_PRIVATE, 1, NULL));
    TIMED(0, syscall(SYS_futex, (char *)words + 1, FUTEX_WAIT_PRIVATE, 0, NULL));
    TIMED(0, syscall(SYS_futex, 8, FUTEX_WAIT_PRIVATE, 0, NULL));
    TIMED(5, syscall(SYS_futex, words, FUTEX_WAIT_PRIVATE, 0, &(struct timespec){ 0, 5 * MS }));
}

static const struct timespec *in_20_ms(clockid_t clock)
{
    static struct timespec time;
    clock_gettime(clock, &time);
    time.tv_nsec += 20 * MS;
    time = (struct timespec){ time.tv_sec + time.tv_nsec / 1000000000, time.tv_nsec % 1000000000 };
    return &time;
}

static void show_waits(void)
{
    sem_t never;
    sem_init(&never, 0, 0);
    TIMED(15, usleep(15000));
    TIMED(0, nanosleep(&(struct timespec){ 0, 1000 * MS }, NULL));
    TIMED(20, clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, in_20_ms(CLOCK_MONOTONIC), NULL));
    TIMED(19, sem_timedwait(&never, in_20_ms(CLOCK_REALTIME)));
    TIMED(10, poll(NULL, 0, 10));
    struct pollfd fds[] = { { 1, POLLOUT, 0 }, { 77, POLLIN, 0 }, { -1, POLLIN, 0 }, { 2, 0, 0 } };
    TIMED(0, poll(fds, 4, -1));
    printf("events %#x %#x %#x %#x\n", fds[0].revents, fds[1].revents, fds[2].revents, fds[3].revents);
}

static void *read_input(void *unused)
{
    char text[8];
    struct pollfd input = { STDIN_FILENO, POLLIN, 0 };
    int ready = poll(&input, 1, -1);
    printf("%d ready: %.*s", ready, (int)read(STDIN_FILENO, text, sizeof text), text);
    return unused;
}

/* The test sends a line only when it has seen the prompt, so a reader must hold up no writer. */
static void converse(void)
{
    fd_set set;
    FD_ZERO(&set);
    FD_SET(STDIN_FILENO, &set);
    pthread_t reader = start(read_input, 0);
    TIMED(10, poll(&(struct pollfd){ STDIN_FILENO, POLLIN, 0 }, 1, 10));
    TIMED(10, select(1, &set, NULL, NULL, &(struct timeval){ 0, 10000 }) + FD_ISSET(STDIN_FILENO, &set));
    puts("prompt");
    fflush(stdout);
    join(reader);
    FD_SET(STDIN_FILENO, &set);
    TIMED(0, select(1, &set, NULL, NULL, NULL) + FD_ISSET(STDIN_FILENO, &set));
}

static void *end_by(void *how)
{
    if (!strcmp(how, "exit")) exit(7);
    if (!strcmp(how, "abort")) abort();
    usleep(10000);
    puts("outlived the first thread");
    return NULL;
}

static void *sleep_for_ever(void *unused)
{
    sleep(100000);
    return unused;
}

static void *write_lines(void *unused)
{
    pthread_barrier_wait(&barrier);
    for (int i = 0; i < 20; i++)
        if (writev(STDOUT_FILENO, (struct iovec[]){ { "one ", 4 }, { "line\n", 5 } }, 2) != 9) abort();
    return unused;
}

/* Each writev arrives in one piece. */
static void write_together(void)
{
    pthread_barrier_init(&barrier, NULL, 2);
    pthread_t other = start(write_lines, 0);
    write_lines(NULL);
    join(other);
}

static void *wait_in_crowd(void *is_reader)
{
    static char buffer[1 << 16];
    pthread_barrier_wait(&barrier);
    if (is_reader ? read(STDIN_FILENO, buffer, sizeof buffer) < 0 : poll(NULL, 0, -1)) abort();
    return NULL;
}

/* All the threads that the kernel allows wait, and the first can still write. Input ends after the prompt. */
static void crowd(long are_readers)
{
    pthread_t threads[62];
    pthread_barrier_init(&barrier, NULL, 63);
    for (int i = 0; i < 62; i++) threads[i] = start(wait_in_crowd, are_readers);
    pthread_barrier_wait(&barrier);
    usleep(200000);
    if (write(STDOUT_FILENO, "prompt\n", 7) != 7) abort();
    for (int i = 0; are_readers && i < 62; i++) join(threads[i]);
}

static void *compute(void *unused)
{
    for (volatile double value = 0;; value += 1) sched_yield();
    return unused;
}

/* The conversion changes the flags and no FP register, and then another thread takes the unit. */
static void show_flags(void)
{
    static volatile double half = 0.5;
    start(compute, 0);
    feclearexcept(FE_ALL_EXCEPT);
    long number = SYS_sched_yield;
    __asm__ volatile("fld ft0, %1; mv a7, %0; ecall; fmv.x.d a0, ft0; ecall; fmv.x.d a0, ft0;"
                     "fcvt.l.d a0, ft0; ecall; ecall"
                     :
                     : "r"(number), "m"(half)
                     : "a0", "a7", "ft0", "memory");
    printf("inexact: %d\n", !!fetestexcept(FE_INEXACT));
}

/* A signal for the process goes to a thread that does not block it. */
static void kill_while_blocking(void)
{
    sigset_t set;
    pthread_barrier_init(&barrier, NULL, 2);
    start(wait_in_crowd, false);
    pthread_barrier_wait(&barrier);
    sigemptyset(&set);
    sigaddset(&set, SIGTERM);
    pthread_sigmask(SIG_BLOCK, &set, NULL);
    kill(getpid(), SIGTERM);
    sleep(5);
}

int main(int argc, char **argv)
{
    if (argc == 1) {
        show_threads();
        show_futexes();
        show_waits();
    } else if (!strcmp(argv[1], "converse")) {
        converse();
    } else if (!strcmp(argv[1], "writev")) {
        write_together();
    } else if (!strcmp(argv[1], "readers") || !strcmp(argv[1], "pollers")) {
        crowd(!strcmp(argv[1], "readers"));
    } else if (!strcmp(argv[1], "flags")) {
        show_flags();
    } else if (!strcmp(argv[1], "kill")) {
        kill_while_blocking();
    } else if (!strcmp(argv[1], "too-many")) {
        int count = 1;
        for (pthread_t thread; !pthread_create(&thread, NULL, sleep_for_ever, NULL);) count++;
        return count;
    } else {
        start(end_by, (long)argv[1]);
        pthread_exit(NULL);
    }
    return 0;
}
