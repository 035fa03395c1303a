/* Loops that a signal interrupts. Each never reads again some register that the delivery of the signal, or
 * an unwinder, does. The argument names the case. */
#include <algorithm>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <execinfo.h>
#include <pthread.h>
#include <sys/time.h>
#include <unistd.h>

/* Neither compiler inlines a weak function, or assumes that it cannot throw or never returns. */
#define OPAQUE __attribute__((weak))

enum { SAMPLES = 20 };

static volatile long turns, seed = 1;
static void *volatile return_to_main;

/* ---- The loops ---- */

OPAQUE void endless()
{
    for (;;) turns++;
}

OPAQUE void endless_with_array()
{
    volatile long array[seed];
    for (array[0] = 0;; array[0]++) turns++;
}

/* The epilogue computes sp from the frame pointer. */
OPAQUE void finite_with_array()
{
    volatile long array[seed];
    for (array[0] = 0; seed; array[0]++) turns++;
}

/* The epilogue loads the frame pointer, if there is one, without reading it. */
OPAQUE void finite()
{
    while (seed) turns++;
}

OPAQUE void take_turn() { turns++; }

OPAQUE void endless_with_call()
{
    for (;;) take_turn();
}

static void (*loop)();

/* Leaves work for after the call, so that the frame stays. */
OPAQUE void call_loop()
{
    return_to_main = __builtin_return_address(0);
    loop();
    turns = 0;
}

/* ---- The interruptions ---- */

static void start_timer(int timer, int number, void (*handler)(int))
{
    const itimerval ticks = { { 0, 1000 }, { 0, 1000 } };
    std::signal(number, handler);
    setitimer(timer, &ticks, nullptr);
}

static void on_alarm(int)
{
    if (!turns) return;
    std::puts("the handler ran");
    std::fflush(stdout);
    _exit(0);
}

static void on_profile(int)
{
    static int samples, complete;
    void *frames[16];
    if (!turns) return;
    void **end = frames + backtrace(frames, 16);
    complete += std::find(frames, end, return_to_main) != end;
    if (++samples < SAMPLES) return;
    std::printf("%d of %d backtraces reach main\n", complete, samples);
    std::fflush(stdout);
    _exit(complete != samples);
}

/* The compiler keeps a local of this type in two callee-saved registers, which only the unwinder restores. */
struct Held {
    long integer = seed++;
    double real = (double)seed / 4;
    __attribute__((always_inline)) ~Held() { std::printf("destroyed %ld and %g\n", integer, real); }
};

static void print_cleanup(void *argument) { std::printf("cleaned up %ld\n", (long)argument); }

static void *hold_registers(void *)
{
    pthread_cleanup_push(print_cleanup, (void *)seed++);
    Held a, b, c, d, e, f, g, h, i, j, k, l;
    pthread_setcanceltype(PTHREAD_CANCEL_ASYNCHRONOUS, nullptr);
    call_loop();
    pthread_cleanup_pop(0);
    return nullptr;
}

static bool cancel()
{
    pthread_t thread;
    void *result;
    if (pthread_create(&thread, nullptr, hold_registers, nullptr)) return false;
    while (turns < 1000) sched_yield();
    return !pthread_cancel(thread) && !pthread_join(thread, &result) && result == PTHREAD_CANCELED;
}

int main(int argc, char **argv)
{
    if (argc != 3) return 2;
    if (!std::strcmp(argv[2], "endless")) loop = endless;
    if (!std::strcmp(argv[2], "endless_with_array")) loop = endless_with_array;
    if (!std::strcmp(argv[2], "endless_with_call")) loop = endless_with_call;
    if (!std::strcmp(argv[2], "finite")) loop = finite;
    if (!std::strcmp(argv[2], "finite_with_array")) loop = finite_with_array;

    void *frame;
    backtrace(&frame, 1); /* the first one allocates, which a handler may not */
    if (!std::strcmp(argv[1], "cancel")) return !cancel();
    if (!std::strcmp(argv[1], "alarm")) start_timer(ITIMER_REAL, SIGALRM, on_alarm);
    if (!std::strcmp(argv[1], "profile")) start_timer(ITIMER_PROF, SIGPROF, on_profile);
    call_loop();
    return 1;
}
