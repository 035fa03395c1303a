/* Linked into a test guest, this samples it as a profiler would: every millisecond, a signal's handler takes
 * a backtrace. The unwinder follows the interrupted registers, so a stale one soon ends in a fault. */
#include <errno.h>
#include <execinfo.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

/* No test guest uses it, and qemu-riscv64 has no host signal for the highest numbers. */
#define TICK (SIGRTMIN + 9)

/* A static program registers its frames with the unwinder, under a lock that the interrupted code may hold.
 * With these in the place of libgcc's, by --wrap, the unwinder reads .eh_frame_hdr instead. */
void __wrap___register_frame_info(void) {}
void __wrap___deregister_frame_info(void) {}

static void take_backtrace(void)
{
    enum { DEPTH = 16 };
    void *frames[DEPTH];
    backtrace(frames, DEPTH);
}

static void on_tick(int number, siginfo_t *info, void *context)
{
    (void)number, (void)info;
    const unsigned long *registers = ((ucontext_t *)context)->uc_mcontext.__gregs;
    int saved = errno;
    /* libgcc cannot unwind from the trampoline to which another handler has just returned. */
    if (registers[REG_PC] != (unsigned long)__builtin_return_address(0)) take_backtrace();
    /* No flag restarts a call such as sleep(), and a test that relies on one may fail for that alone. */
    static const char notice[] = "a tick cut a wait short\n";
    if ((long)registers[REG_A0] == -EINTR) write(STDERR_FILENO, notice, sizeof notice - 1);
    errno = saved;
}

/* Ticks fall on whole milliseconds of the clock, so a shorter run is hit at a new place each time. */
static void start_timer(void)
{
    timer_t timer;
    const struct itimerspec ticks = { .it_value.tv_nsec = 1, .it_interval.tv_nsec = 1000000 };
    if (timer_create(CLOCK_MONOTONIC, &(struct sigevent){ .sigev_signo = TICK }, &timer) ||
        timer_settime(timer, TIMER_ABSTIME, &ticks, NULL))
        abort();
}

__attribute__((constructor)) static void start_sampling(void)
{
    /* The first backtrace allocates, which a handler may not. */
    take_backtrace();
    /* With all signals blocked, the guest's own fault handlers cannot hide a fault in the unwinder. */
    struct sigaction action = { .sa_sigaction = on_tick, .sa_flags = SA_SIGINFO | SA_RESTART };
    sigfillset(&action.sa_mask);
    if (sigaction(TICK, &action, NULL) || pthread_atfork(NULL, NULL, start_timer)) abort();
    start_timer();
}
