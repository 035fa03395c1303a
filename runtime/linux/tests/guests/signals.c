#include "cases.h"

#include <poll.h>
#include <setjmp.h>
#include <sys/time.h>
#include <time.h>

static volatile sig_atomic_t calls;
static volatile uintptr_t handler_sp;
static siginfo_t last_info;
static sigjmp_buf escape;

static void count(int number, siginfo_t *info, void *context)
{
    (void)context;
    CHECK(number == info->si_signo);
    last_info = *info;
    handler_sp = (uintptr_t)__builtin_frame_address(0);
    calls++;
}

static void handle(int number, void (*handler)(int, siginfo_t *, void *), int flags)
{
    CHECK(!sigaction(number, &(struct sigaction){ .sa_sigaction = handler, .sa_flags = SA_SIGINFO | flags },
                     NULL));
}

static sigset_t change_mask(int how, int number)
{
    sigset_t set, old;
    sigemptyset(&set);
    sigaddset(&set, number);
    CHECK(!sigprocmask(how, &set, &old));
    return old;
}

static void tick_every(long microseconds)
{
    CHECK(!setitimer(ITIMER_REAL, &(struct itimerval){ { 0, microseconds }, { 0, microseconds } }, NULL));
}

CASE(masks_hold_signals_back)
{
    static const int numbers[] = { SIGUSR1, SIGSEGV, SIGBUS, SIGILL, 60 };
    for (int i = 0; i < 5; i++) {
        sigset_t pending;
        handle(numbers[i], count, 0);
        change_mask(SIG_BLOCK, numbers[i]);
        CHECK(!raise(numbers[i]) && calls == i && !sigpending(&pending) && sigismember(&pending, numbers[i]));
        change_mask(SIG_UNBLOCK, numbers[i]);
        CHECK(calls == i + 1 && last_info.si_code == SI_TKILL);
    }
}

CASE(ignoring_discards_a_pending_signal)
{
    static const int numbers[] = { SIGUSR1, SIGSEGV, SIGBUS, SIGFPE, SIGILL };
    for (int i = 0; i < 5; i++) {
        change_mask(SIG_BLOCK, numbers[i]);
        CHECK(!raise(numbers[i]) && signal(numbers[i], SIG_IGN) != SIG_ERR);
        handle(numbers[i], count, 0);
        change_mask(SIG_UNBLOCK, numbers[i]);
        CHECK(calls == 0);
    }
}

CASE(real_time_signals_queue)
{
    handle(SIGRTMIN, count, 0);
    change_mask(SIG_BLOCK, SIGRTMIN);
    for (int i = 1; i <= 5; i++) CHECK(!sigqueue(getpid(), SIGRTMIN, (union sigval){ .sival_int = i }));
    change_mask(SIG_UNBLOCK, SIGRTMIN);
    CHECK(calls == 5 && last_info.si_value.sival_int == 5);
}

CASE(waits_under_another_mask)
{
    static const int numbers[] = { SIGUSR1, SIGSEGV, SIGBUS, SIGFPE, SIGILL };
    for (int i = 0; i < 5; i++) {
        calls = 0;
        handle(numbers[i], count, 0);
        sigset_t open = change_mask(SIG_BLOCK, numbers[i]);
        CHECK(!raise(numbers[i]));
        FAILS(sigsuspend(&open), EINTR);
        CHECK(calls == 1 && !raise(numbers[i]) && calls == 1);
        FAILS(ppoll(NULL, 0, NULL, &open), EINTR);
        CHECK(calls == 2 && !raise(numbers[i]) && calls == 2);
        FAILS(pselect(0, NULL, NULL, NULL, NULL, &open), EINTR);
        CHECK(calls == 3);
    }
}

CASE(delivery_needs_no_address_space)
{
    handle(SIGUSR1, count, 0);
    for (size_t size = 1UL << 32; size >= PAGE; size /= 2)
        while (mmap(NULL, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED) continue;
    CHECK(!raise(SIGUSR1) && calls == 1);
}

static void raise_twice(void)
{
    handle(SIGUSR1, count, SA_RESETHAND);
    CHECK(!raise(SIGUSR1) && calls == 1);
    raise(SIGUSR1);
}

CASE(one_shot_handler) { CHECK(status_in_child(raise_twice) == 128 + SIGUSR1); }

static void clobber(int number, siginfo_t *info, void *context)
{
    __asm__ volatile("fsrmi 1\nfsflagsi 31\nfmv.d.x fa5, zero\nli t3, -1" ::: "fa5", "t3");
    count(number, info, context);
}

static __attribute__((noinline)) double sum_of_thirds(long terms)
{
    double sum = 0;
    for (long i = 0; i < terms; i++) sum += (double)i / 3;
    return sum;
}

CASE(delivery_into_a_loop_keeps_its_state)
{
    volatile long terms = 20000;
    double expected = sum_of_thirds(terms);
    handle(SIGALRM, clobber, 0);
    tick_every(500);
    while (calls < 3) continue;
    while (calls < 40) CHECK(sum_of_thirds(terms) == expected);
}

static int ends[2];

static void write_at_third_call(int number, siginfo_t *info, void *context)
{
    count(number, info, context);
    if (calls == 3) CHECK(write(ends[1], "x", 1) == 1);
}

CASE(restart_follows_the_flag)
{
    CHECK(!pipe(ends));
    handle(SIGALRM, write_at_third_call, SA_RESTART);
    tick_every(2000);
    CHECK(reads(ends[0], "x"));
    struct timespec left = { 0 };
    FAILS(nanosleep(&(struct timespec){ .tv_sec = 100 }, &left), EINTR);
    CHECK(left.tv_sec > 0 && left.tv_sec <= 100);
    handle(SIGALRM, count, 0);
    FAILS(read(ends[0], &left, 1), EINTR);
}

CASE(posix_timer)
{
    timer_t timer;
    handle(SIGUSR2, count, 0);
    sigset_t open = change_mask(SIG_BLOCK, SIGUSR2);
    CHECK(!timer_create(CLOCK_MONOTONIC,
                        &(struct sigevent){ .sigev_signo = SIGUSR2, .sigev_value.sival_int = 7 }, &timer));
    CHECK(!timer_settime(timer, 0, &(struct itimerspec){ .it_value.tv_nsec = 1000 }, NULL));
    sigsuspend(&open);
    CHECK(last_info.si_code == SI_TIMER && last_info.si_value.sival_int == 7 && !timer_delete(timer));
    FAILS(timer_delete(timer), EINVAL);
}

static char alternate[1 << 16];

static void use_alternate_stack(void)
{
    CHECK(!sigaltstack(&(stack_t){ .ss_sp = alternate, .ss_size = sizeof alternate }, NULL));
}

CASE(alternate_stack)
{
    use_alternate_stack();
    handle(SIGUSR1, count, 0);
    CHECK(!raise(SIGUSR1) && handler_sp - (uintptr_t)alternate > sizeof alternate);
    handle(SIGUSR1, count, SA_ONSTACK);
    CHECK(!raise(SIGUSR1) && handler_sp - (uintptr_t)alternate < sizeof alternate);
}

static void unprotect(int number, siginfo_t *info, void *context)
{
    count(number, info, context);
    CHECK(!mprotect((void *)((uintptr_t)info->si_addr & -PAGE), PAGE, PROT_READ | PROT_WRITE));
}

CASE(fault_handler_returns_to_the_access)
{
    enum { PAGES = 100, STRIDE = 64 << 10 }; /* permissions follow the host's pages */
    volatile char *pages = map_pages((PAGES + 2) * STRIDE / PAGE, PROT_NONE) + STRIDE;
    handle(SIGSEGV, unprotect, 0);
    double sum = 0;
    for (int i = 0; i < PAGES; i++) {
        pages[i * STRIDE + 3] = (char)i;
        sum += pages[i * STRIDE + 3] * 0.5;
    }
    CHECK(calls == PAGES && sum == 2475 && last_info.si_code == SEGV_ACCERR);
    CHECK(last_info.si_addr == pages + (PAGES - 1) * STRIDE + 3);
}

static void jump_out(int number, siginfo_t *info, void *context)
{
    count(number, info, context);
    siglongjmp(escape, 1);
}

CASE(fault_handler_jumps_out)
{
    static volatile int *volatile null = (int *)8;
    handle(SIGSEGV, jump_out, 0);
    sigsetjmp(escape, 1);
    if (calls < 5000) *null = 1; /* more often than a sandbox has harts */
    CHECK(calls == 5000 && last_info.si_addr == (void *)8 && last_info.si_code == SEGV_MAPERR);
}

CASE(other_faults_reach_their_handlers)
{
    handle(SIGILL, jump_out, 0);
    handle(SIGTRAP, jump_out, 0);
    handle(SIGBUS, jump_out, 0);
    if (!sigsetjmp(escape, 1)) __asm__ volatile("unimp");
    CHECK(last_info.si_signo == SIGILL);
    if (!sigsetjmp(escape, 1)) __asm__ volatile("ebreak");
    CHECK(last_info.si_signo == SIGTRAP);
    volatile char *past_end = mmap(NULL, PAGE, PROT_READ, MAP_SHARED, memfd_create("empty", 0), 0);
    if (!sigsetjmp(escape, 1)) (void)*past_end;
    CHECK(last_info.si_signo == SIGBUS && last_info.si_addr == past_end);
}

static int recurse(volatile char *outer)
{
    volatile char frame[200];
    frame[0] = *outer;
    return calls ? 0 : recurse(frame) + frame[0];
}

CASE(stack_overflow_is_caught_on_the_alternate_stack)
{
    use_alternate_stack();
    handle(SIGSEGV, jump_out, SA_ONSTACK);
    if (!sigsetjmp(escape, 1)) recurse("");
    CHECK(calls == 1);
}

static void do_nothing(int number) { (void)number; }

/* Reads a pipe, while a child sends the signal many times and then writes. */
static ssize_t read_under_fire(int number)
{
    int ends[2];
    CHECK(!pipe(ends));
    pid_t child = fork();
    for (int i = 0; !child && i < 20; i++) CHECK(!usleep(1000) && !kill(getppid(), number));
    if (!child) _exit(write(ends[1], "", 1) != 1);
    ssize_t result = read(ends[0], &(char){ 0 }, 1);
    CHECK(status_of(child) == 0);
    return result;
}

CASE(fault_signals_from_kill_let_calls_restart)
{
    static const int numbers[] = { SIGSEGV, SIGBUS, SIGFPE, SIGILL };
    for (int i = 0; i < 4; i++) {
        sigset_t set;
        CHECK(signal(numbers[i], SIG_IGN) != SIG_ERR && read_under_fire(numbers[i]) == 1);
        CHECK(signal(numbers[i], do_nothing) != SIG_ERR && read_under_fire(numbers[i]) == 1);
        CHECK(!sigemptyset(&set) && !sigaddset(&set, numbers[i]) && !sigprocmask(SIG_BLOCK, &set, NULL));
        CHECK(read_under_fire(numbers[i]) == 1 && sigwaitinfo(&set, NULL) == numbers[i]);
    }
}

CASE(many_timers)
{
    for (int i = 0; i < 300; i++) CHECK(!timer_create(CLOCK_MONOTONIC, NULL, &(timer_t){ 0 }));
}
