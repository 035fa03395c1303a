/* The thread that keeps deadlines. A call never reads the clock or wakes anyone: the watchdog looks at all
 * runs once a period, and times a call from when it first sees it. It sleeps while nothing has a timeout. */
#include "embed/run.h"
#include "support/error.h"

#include <errno.h>
#include <sys/param.h>

enum {
    MILLISECOND = 1000000,
    SECOND = 1000 * MILLISECOND,
    MIN_PERIOD = MILLISECOND,
    MAX_PERIOD = 50 * MILLISECOND
};

/* All change under the lock. */
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static bool started;
static atomic_bool lost;
static size_t watchers;
static _Atomic uint64_t period_ns = UINT64_MAX; /* the shortest asked for since there were no watchers */

/* Stops the calls whose time is up. Returns the monotonic time of the next check. */
static uint64_t look(void)
{
    uint64_t next = counter_read(CSR_CYCLE) + period_ns;
    for (struct run *run = all_runs; run; run = run->next) {
        const rvbox_instance *instance;
        uint64_t timeout_ns, serial = run_observe(run, &instance, &timeout_ns);
        if (!serial || !timeout_ns || run->timed_out == serial) continue;
        uint64_t now = counter_read(CSR_CYCLE);
        if (run->seen_serial != serial) run->seen_ns = now;
        run->seen_serial = serial;
        uint64_t spent = now - run->seen_ns;
        if (spent >= timeout_ns) {
            run->timed_out = serial;
            run_alert(run);
        } else if (next > now && timeout_ns - spent < next - now) {
            next = now + (timeout_ns - spent);
        }
    }
    return next;
}

static void *watch(void *unused)
{
    plugins_lock();
    for (;;) {
        while (!watchers) {
            period_ns = UINT64_MAX; /* so that the next watcher signals */
            pthread_cond_wait(&changed, &plugins_mutex);
        }
        uint64_t next = look();
        pthread_cond_clockwait(&changed, &plugins_mutex, CLOCK_MONOTONIC,
                               &(struct timespec){ next / SECOND, next % SECOND });
    }
    return unused;
}

/* The thread takes none of the host's signals. */
static rvbox_status start(void)
{
    if (started) return RVBOX_OK;
    sigset_t all, before;
    pthread_t thread;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int error = pthread_create(&thread, NULL, watch, NULL);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (error)
        return errno = error,
               rvbox_fail(RVBOX_ERR_SYSTEM, "cannot start the thread that keeps deadlines: %m");
    pthread_setname_np(thread, "rvbox-watchdog");
    pthread_detach(thread);
    started = true;
    lost = false;
    return RVBOX_OK;
}

rvbox_status watchdog_watch(atomic_bool *watched, uint64_t timeout_ns)
{
    uint64_t wanted = MIN(MAX(timeout_ns / 8, MIN_PERIOD), MAX_PERIOD);
    if (*watched && period_ns <= wanted) return RVBOX_OK;
    plugins_lock();
    rvbox_status st = start();
    if (!st && wanted < period_ns) {
        period_ns = wanted;
        pthread_cond_signal(&changed);
    }
    if (!st) watchers += !atomic_exchange(watched, true);
    plugins_unlock();
    return st;
}

void watchdog_forget(atomic_bool *watched)
{
    if (!*watched) return;
    plugins_lock();
    watchers--;
    plugins_unlock();
}

void watchdog_lost(void)
{
    changed = (pthread_cond_t)PTHREAD_COND_INITIALIZER;
    lost = watchers;
    started = false;
}

rvbox_status watchdog_revive(void)
{
    if (!atomic_load_explicit(&lost, memory_order_relaxed)) return RVBOX_OK;
    plugins_lock();
    rvbox_status st = start();
    plugins_unlock();
    return st;
}
