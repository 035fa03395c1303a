/* Where a shortcut of translated code must end: flags that are not read from the FPU, fences that do not wait,
 * and copies that take different addresses for different bytes. The argument names the case. */
#include <fenv.h>
#include <float.h>
#include <math.h>
#include <signal.h>
#include <stdatomic.h>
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
    static const double factors[][2] = { { DBL_MIN, .5 }, { .1, .1 }, { DBL_MIN, .1 }, { DBL_MAX, 2 }, { INFINITY, 0 } };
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

enum { CELLS = 256, ROUNDS = 400 };

struct shared {
    atomic_int arrivals;
    struct {
        _Alignas(64) volatile int stored, seen;
    } cells[2][CELLS];
};

static void meet(struct shared *s, int *meetings)
{
    s->arrivals++;
    ++*meetings;
    for (int spins = 0; s->arrivals < 2 * *meetings; spins++)
        if (spins > 1000) syscall(SYS_sched_yield);
}

/* With a fence or a swap between its store and its load, one of two processes sees the other's store. The
 * memory becomes writable only after it is mapped. */
static void order(void)
{
    struct shared *s = mmap(NULL, sizeof *s, PROT_READ, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (s == MAP_FAILED || mprotect(s, sizeof *s, PROT_READ | PROT_WRITE)) abort();
    int self = !fork(), meetings = 0, missed = 0;
    for (int round = 1; round <= ROUNDS; round++) {
        meet(s, &meetings);
        for (int i = 0; i < CELLS; i++) {
            volatile int *stored = &s->cells[self][i].stored;
            if (round % 2)
                __asm__ volatile("sw %1, 0(%0); fence rw, rw" : : "r"(stored), "r"(round) : "memory");
            else
                __asm__ volatile("amoswap.w.aqrl zero, %1, (%0)" : : "r"(stored), "r"(round) : "memory");
            s->cells[self][i].seen = s->cells[!self][i].stored;
        }
        meet(s, &meetings);
        for (int i = 0; i < CELLS; i++) missed += s->cells[0][i].seen != round && s->cells[1][i].seen != round;
    }
    if (self) _exit(0);
    wait(NULL);
    printf("%d missed\n", missed);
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
    if (!strcmp(name, "order")) order();
    if (!strcmp(name, "mirror")) mirror();
    return 0;
}
