/* Where a shortcut of translated code must end: flags that are not read from the FPU, fences that do not
 * wait, and copies that take different addresses for different bytes. The argument names the case. */
#include <fenv.h>
#include <float.h>
#include <math.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

enum { PAGE = 4096, OFTEN = 40000 };

static volatile double result, left, right;
static volatile sig_atomic_t signals;

static void count_signal(int number) { signals += number == SIGFPE; }

static int read_flags_often(void)
{
    int all = 0;
    for (int i = 0; i < OFTEN; i++) all |= fetestexcept(FE_ALL_EXCEPT);
    return all;
}

/* Each product raises a flag that is new; but the first, which is tiny and exact, raises none. */
static void raise_each_flag(const char *when)
{
    static const double factors[][2] = {
        { DBL_MIN, .5 }, { .1, .1 }, { DBL_MIN, .1 }, { DBL_MAX, 2 }, { INFINITY, 0 }
    };
    printf("%s:", when);
    feclearexcept(FE_ALL_EXCEPT);
    for (size_t i = 0; i < sizeof factors / sizeof *factors; i++) {
        int before = read_flags_often();
        left = factors[i][0], right = factors[i][1];
        result = left * right;
        int after = fetestexcept(FE_ALL_EXCEPT);
        double product = result;
        printf(" %x %a %x,", before, product, after);
    }
    read_flags_often();
    feclearexcept(FE_INEXACT | FE_OVERFLOW);
    printf(" %x", fetestexcept(FE_ALL_EXCEPT));
    result = left / right + .1 / result;
    left = 1;
    result = left / right;
    printf(" %x\n", fetestexcept(FE_ALL_EXCEPT));
}

static void flags(void)
{
    raise_each_flag("plainly");
    signal(SIGFPE, SIG_IGN);
    raise_each_flag("with SIGFPE ignored");
    raise(SIGFPE);

    sigset_t all, before;
    signal(SIGFPE, count_signal);
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, &before);
    raise(SIGFPE);
    siginfo_t info;
    printf("waited for %d\n", sigwaitinfo(&all, &info) == SIGFPE ? info.si_signo : 0);
    raise(SIGFPE);
    raise_each_flag("with all signals blocked");
    printf("%d signals, then ", signals);
    sigprocmask(SIG_SETMASK, &before, NULL);
    printf("%d\n", signals);

    signal(SIGALRM, count_signal);
    setitimer(ITIMER_REAL, &(struct itimerval){ { 0, 100 }, { 0, 100 } }, NULL);
    for (int i = 0; i < 10; i++) raise_each_flag("with a timer");
    setitimer(ITIMER_REAL, &(struct itimerval){ 0 }, NULL);
    printf("%d signals\n", signals);
}

enum { ROUNDS = 20000 };

static struct shared {
    atomic_int arrivals;
    struct {
        _Alignas(64) volatile int stored;
        _Alignas(64) volatile int seen;
    } sides[2];
} *shared;

static void meet(int *meetings)
{
    shared->arrivals++;
    ++*meetings;
    for (int spins = 0; shared->arrivals < 2 * *meetings; spins++)
        if (spins > 1000) syscall(SYS_sched_yield);
}

/* With a fence or a swap between its store and its load, one of two sides sees the other's store. */
static void *store_then_load(void *side)
{
    int self = side != NULL, meetings = 0, missed[2] = { 0 };
    for (int round = 1; round <= ROUNDS; round++) {
        volatile int *stored = &shared->sides[self].stored;
        meet(&meetings);
        if (round % 2)
            __asm__ volatile("sw %1, 0(%0); fence rw, rw" : : "r"(stored), "r"(round) : "memory");
        else
            __asm__ volatile("amoswap.w.aqrl zero, %1, (%0)" : : "r"(stored), "r"(round) : "memory");
        shared->sides[self].seen = shared->sides[!self].stored;
        meet(&meetings);
        missed[round % 2] += shared->sides[0].seen != round && shared->sides[1].seen != round;
    }
    if (!self) printf("%d swaps and %d fences missed\n", missed[0], missed[1]);
    return NULL;
}

/* The memory becomes writable only after it is mapped. */
static void processes(void)
{
    shared = mmap(NULL, sizeof *shared, PROT_READ, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (shared == MAP_FAILED || mprotect(shared, sizeof *shared, PROT_READ | PROT_WRITE)) abort();
    bool is_child = !fork();
    store_then_load(is_child ? shared : NULL);
    if (is_child) _exit(0);
    wait(NULL);
}

static void threads(void)
{
    static struct shared memory;
    pthread_t other;
    if (pthread_create(&other, NULL, store_then_load, shared = &memory)) abort();
    store_then_load(NULL);
    pthread_join(other, NULL);
}

__attribute__((noinline)) static void add_one(unsigned char *to, const unsigned char *from, size_t size)
{
    for (size_t i = 0; i < size; i++) to[i] = from[i] + 1;
}

/* Two views of the same pages, as in a ring buffer. */
static void mirror(void)
{
    enum { SIZE = 4 * PAGE };
    int fd = (int)syscall(SYS_memfd_create, "ring", 0);
    if (fd < 0 || ftruncate(fd, SIZE)) abort();
    unsigned char *one = mmap(NULL, SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0),
                  *other = mmap(NULL, SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (one == MAP_FAILED || other == MAP_FAILED) abort();
    for (int way = 0; way < 3; way++) {
        unsigned long hash = 0;
        for (volatile size_t size = 24; size < 2 * PAGE; size *= 3)
            for (int distance = -40; distance <= 40; distance++) {
                for (int i = 0; i < SIZE; i++) one[i] = i * 7 + i / 256;
                unsigned char *to = one + 200, *from = other + 200 + distance;
                if (way == 0) add_one(to, from, size);
                if (way == 1) memcpy(to, from, size);
                if (way == 2) memmove(to, from, size);
                for (int i = 0; i < SIZE; i++) hash = hash * 31 + one[i];
            }
        printf("%lx\n", hash);
    }
}

int main(int argc, char **argv)
{
    const char *name = argc > 1 ? argv[1] : "";
    if (!strcmp(name, "flags")) flags();
    if (!strcmp(name, "processes")) processes();
    if (!strcmp(name, "threads")) threads();
    if (!strcmp(name, "mirror")) mirror();
    return 0;
}
