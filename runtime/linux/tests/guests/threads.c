#include "cases.h"

#include <linux/futex.h>
#include <pthread.h>
#include <stdatomic.h>

enum { THREADS = 4, ROUNDS = 20000 };

static pthread_t start(void *(*function)(void *), void *argument)
{
    pthread_t thread;
    CHECK(!pthread_create(&thread, NULL, function, argument));
    return thread;
}

static void *join(pthread_t thread)
{
    void *result;
    CHECK(!pthread_join(thread, &result));
    return result;
}

CASE(futex_errors)
{
    int word = 1;
    FAILS(syscall(SYS_futex, &word, FUTEX_WAIT_PRIVATE, 0, NULL), EAGAIN);
    FAILS(syscall(SYS_futex, &word, FUTEX_WAIT_PRIVATE, 1, &(struct timespec){ .tv_nsec = 1000 }), ETIMEDOUT);
    FAILS(syscall(SYS_futex, 8, FUTEX_WAIT_PRIVATE, 0, NULL), EFAULT);
    CHECK(syscall(SYS_futex, &word, FUTEX_WAKE_PRIVATE, 1) == 0);
}

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static long locked_total;
static atomic_long added_total, swapped_total;
static __thread long own_total;

static void *add_three_ways(void *unused)
{
    (void)unused;
    for (int i = 0; i < ROUNDS; i++) {
        added_total++;
        long seen = swapped_total;
        while (!atomic_compare_exchange_weak(&swapped_total, &seen, seen + 1)) continue;
        pthread_mutex_lock(&mutex);
        locked_total++;
        pthread_mutex_unlock(&mutex);
        own_total++;
    }
    return (void *)own_total;
}

CASE(atomics_and_locks_lose_nothing)
{
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++) threads[i] = start(add_three_ways, NULL);
    for (int i = 0; i < THREADS; i++) CHECK(join(threads[i]) == (void *)ROUNDS);
    CHECK(added_total == THREADS * ROUNDS && swapped_total == added_total && locked_total == added_total &&
          !own_total);
}

/* Store buffering: with a full fence between its store and its load, one of two threads sees the other's
 * store. */
static struct {
    _Alignas(64) volatile int stored, seen;
} cells[2][256];
static pthread_barrier_t barrier;

static void *store_then_load(void *argument)
{
    long self = (long)argument;
    for (int round = 1; round <= 400; round++) {
        pthread_barrier_wait(&barrier);
        for (int i = 0; i < 256; i++) {
            cells[self][i].stored = round;
            __asm__ volatile("fence rw, rw" ::: "memory");
            cells[self][i].seen = cells[!self][i].stored;
        }
        pthread_barrier_wait(&barrier);
        for (int i = 0; i < 256; i++) CHECK(cells[0][i].seen == round || cells[1][i].seen == round);
    }
    return NULL;
}

CASE(fences_order_stores_before_loads)
{
    pthread_barrier_init(&barrier, NULL, 2);
    pthread_t other = start(store_then_load, (void *)1);
    store_then_load(NULL);
    join(other);
}

static volatile pid_t handled_on;

static void note_thread(int number)
{
    (void)number;
    handled_on = gettid();
}

static void *spin_until_signalled(void *unused)
{
    while (!handled_on) continue;
    CHECK(handled_on == gettid());
    return unused;
}

CASE(signal_reaches_a_spinning_thread)
{
    signal(SIGUSR1, note_thread);
    pthread_t thread = start(spin_until_signalled, NULL);
    CHECK(!pthread_kill(thread, SIGUSR1));
    join(thread);
}

static void *wait_for_ever(void *unused)
{
    while (pause()) continue;
    return unused;
}

CASE(cancellation_unwinds_through_a_signal_frame)
{
    pthread_t thread = start(wait_for_ever, NULL);
    usleep(2000);
    CHECK(!pthread_cancel(thread) && join(thread) == PTHREAD_CANCELED);
}

static void *lock_and_leave(void *robust)
{
    CHECK(!pthread_mutex_lock(robust));
    return NULL;
}

CASE(robust_mutex_outlives_its_owner)
{
    pthread_mutexattr_t attributes;
    pthread_mutex_t robust;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
    pthread_mutex_init(&robust, &attributes);
    join(start(lock_and_leave, &robust));
    CHECK(pthread_mutex_lock(&robust) == EOWNERDEAD);
}

static void *identity(void *argument) { return argument; }

CASE(ended_threads_leave_the_budget)
{
    for (long i = 0; i < 4200; i++) CHECK(join(start(identity, (void *)i)) == (void *)i);
}

static void *exit_after(void *first)
{
    join((pthread_t)first);
    CHECK(open("/proc/self/exe", O_RDONLY) >= 0);
    exit(7);
}

static void leave_first(void)
{
    start(wait_for_ever, NULL);
    start(exit_after, (void *)pthread_self());
    pthread_exit(NULL);
}

CASE(process_outlives_its_first_thread) { CHECK(status_in_child(leave_first) == 7); }

static void use_files_and_memory(void)
{
    CHECK(!munmap(map_pages(1, PROT_READ), PAGE) && !close(dup(0)));
    signal(SIGUSR2, SIG_IGN);
}

static void *hold_locks_often(void *stop)
{
    while (!*(volatile bool *)stop) use_files_and_memory();
    return NULL;
}

static void use_all_and_a_thread(void)
{
    use_files_and_memory();
    join(start(identity, NULL));
}

static void *fork_often(void *unused)
{
    for (int i = 0; i < 40; i++) CHECK(status_in_child(use_all_and_a_thread) == 0);
    return unused;
}

CASE(child_inherits_no_held_lock)
{
    volatile bool stop = false;
    pthread_t busy = start(hold_locks_often, (void *)&stop);
    join(start(fork_often, NULL));
    stop = true;
    join(busy);
}
