#include "embed/run.h"

#include "support/error.h"

#include <stdlib.h>

/* A thread keeps this many, so that it can take turns between modules without refilling a hart's caches. */
enum { KEPT_RUNS = 8 };

_Thread_local struct runs thread_runs __attribute__((tls_model("initial-exec")));
pthread_mutex_t plugins_mutex = PTHREAD_MUTEX_INITIALIZER;
struct run *all_runs;
static pthread_key_t thread_key;

static void lock(void) { pthread_mutex_lock(&plugins_mutex); }

void plugins_unlock(void) { pthread_mutex_unlock(&plugins_mutex); }

/* The watchdog thread does not survive a fork. This sends the next call, and any call in progress, down the
 * slow path, which starts another. */
static void in_child(void)
{
    watchdog_lost();
    thread_runs.ready = NULL;
    for (struct run *run = thread_runs.current; run; run = run->outer) rvbox_hart_interrupt(run->hart);
    plugins_unlock();
}

/* Frees this thread's runs from `*link` on. */
static void free_runs(struct run **link)
{
    while (*link) {
        struct run *run = *link, **listed = &all_runs;
        *link = run->next_of_thread;
        lock();
        while (*listed != run) listed = &(*listed)->next;
        *listed = run->next;
        plugins_unlock();
        hart_free_unbound(run->hart);
        free(run);
    }
}

static void at_thread_exit(void *unused)
{
    (void)unused;
    free_runs(&thread_runs.all);
    thread_runs = (struct runs){ 0 };
}

static void install(void)
{
    pthread_key_create(&thread_key, at_thread_exit);
    pthread_atfork(lock, plugins_unlock, in_child);
}

void plugins_lock(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, install);
    lock();
}

static rvbox_status run_new(struct run **out)
{
    struct run *run = calloc(1, sizeof *run);
    rvbox_status st = run ? hart_new_unbound(ecall_serve, run, &run->hart) : fail_out_of_memory();
    if (st) {
        free(run);
        return st;
    }
    plugins_lock();
    run->next = all_runs;
    all_runs = run;
    plugins_unlock();
    pthread_setspecific(thread_key, run);
    *out = run;
    return RVBOX_OK;
}

rvbox_status run_prepare(rvbox_instance *instance, struct run **out)
{
    struct code_map *code = instance->box->code;
    if (instance->unusable)
        return rvbox_fail(RVBOX_ERR_STATE, "the instance takes no calls: %s", instance->unusable);
    unsigned depth = 0, idle = 0;
    for (const struct run *run = thread_runs.current; run; run = run->outer) depth++;
    if (depth == RVBOX_MAX_DEPTH)
        return rvbox_fail(RVBOX_ERR_LIMIT, "calls are nested more than %d deep", RVBOX_MAX_DEPTH);
    rvbox_status st = watchdog_revive();
    if (st) return st;

    /* Prefer an idle run that has this code, or code that nothing else uses. Failing that make a new one, or
     * at KEPT_RUNS take the least recently used. */
    struct run **best = NULL, *run;
    bool found = false;
    for (struct run **link = &thread_runs.all; *link && !(best && (*best)->hart->code == code);
         link = &run->next_of_thread) {
        run = *link;
        if (atomic_load_explicit(&run->instance, memory_order_relaxed)) continue;
        idle++;
        bool suits = run->hart->code == code || run->hart->code->references == 1;
        if (suits || !found) best = link;
        found |= suits;
    }
    if (found || idle >= KEPT_RUNS) {
        run = *best;
        *best = run->next_of_thread;
    } else if ((st = run_new(&run))) {
        return st;
    }
    run->next_of_thread = thread_runs.all;
    thread_runs.all = run;

    if (run->hart->code != code || code == &code_map_of_last_resort)
        hart_use_code(run->hart, code_map_retain(code));
    if (run->tenant != instance->tenant) run_set_tenant(run, instance);
    *out = run;
    return RVBOX_OK;
}

void run_keep(struct run *run)
{
    struct run **link = &thread_runs.all;
    while (*link != run) link = &(*link)->next_of_thread;
    *link = run->next_of_thread;
    run->next_of_thread = thread_runs.all;
    thread_runs.all = run;
    link = &thread_runs.all;
    for (int k = 0; *link && k < KEPT_RUNS; k++) link = &(*link)->next_of_thread;
    free_runs(link);
}

uint64_t run_observe(const struct run *run, const rvbox_instance **instance, uint64_t *timeout_ns)
{
    uint64_t serial = run->serial;
    *instance = run->instance;
    *timeout_ns = run->timeout_ns;
    return *instance && serial == run->serial ? serial : 0;
}

/* A nested run may end during the walk and be reused as an outer one, which makes a cycle. So the walk is
 * bounded. */
void run_alert(struct run *run)
{
    for (int k = 0; run && k < RVBOX_MAX_DEPTH; k++, run = run->inner) {
        __atomic_store_n(&run->cancel, 1, __ATOMIC_SEQ_CST);
        rvbox_hart_interrupt(run->hart);
    }
}

rvbox_status run_cancellation(const struct run *run)
{
    for (; run; run = run->outer) {
        if (run->interrupted == run->serial) return RVBOX_ERR_INTERRUPTED;
        if (run->timed_out == run->serial) return RVBOX_ERR_TIMEOUT;
    }
    return RVBOX_OK;
}

bool rvbox_interrupt(rvbox_instance *instance)
{
    bool found = false;
    plugins_lock();
    for (struct run *run = all_runs; run; run = run->next) {
        const rvbox_instance *running;
        uint64_t timeout_ns, serial = run_observe(run, &running, &timeout_ns);
        if (!serial || running != instance) continue;
        run->interrupted = serial;
        run_alert(run);
        found = true;
    }
    plugins_unlock();
    return found;
}

bool rvbox_is_cancelled(const rvbox_instance *instance)
{
    return instance_is_running(instance) && run_cancellation(instance->box->harts->user);
}
