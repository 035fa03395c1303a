/* Built on the public interface alone, so that it links with either librvbox. */
#include "rvbox_system.h"
#include "rvbox_testing.h"
#include "support/error.h"
#include "support/sanitizers.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

enum { MAX_TARGETS = 16, MAX_WATCHED = 64, DATA_REACH = 1 << 20, STACK_REACH = 4 << 10 };

struct write {
    void *to;
    uint64_t bits;
};

MAY_BE_ABANDONED static void write_word(void *argument)
{
    typedef volatile uint64_t __attribute__((aligned(1), may_alias)) any_word;
    const struct write *write = argument;
    *(any_word *)write->to = write->bits;
}

bool rvbox_corrupt(const rvbox_instance *instance, uint64_t address, uint64_t bits)
{
    rvbox_sandbox *box = rvbox_instance_sandbox(instance);
    struct write write = { rvbox_host_address(box, address, sizeof bits), bits };
    return write.to && !rvbox_guard(box, write_word, &write);
}

struct rvbox_scribbler {
    const rvbox_instance *instance;
    pthread_t thread;
    atomic_bool stopping;
    uint64_t state, written;
    size_t target_count;
    rvbox_mapping targets[MAX_TARGETS];
};

static uint64_t next_random(rvbox_scribbler *s)
{
    s->state = s->state * 6364136223846793005U + 1442695040888963407U;
    return (s->state ^ s->state >> 29) * 0xbf58476d1ce4e5b9U ^ s->state >> 32;
}

/* Favours the start of a target, where a plugin's variables are. */
static uint64_t random_address(rvbox_scribbler *s)
{
    const rvbox_mapping *target = &s->targets[next_random(s) % s->target_count];
    uint64_t reach = next_random(s) % 2 ? target->length : RVBOX_PAGE_SIZE;
    return target->address + next_random(s) % reach / 4 * 4;
}

static uint64_t random_word(rvbox_scribbler *s)
{
    uint64_t size = rvbox_sandbox_config_of(rvbox_instance_sandbox(s->instance))->size,
             small = next_random(s) % 64;
    switch (next_random(s) % 8) {
    case 0: return small;
    case 1: return -small;
    case 2: return size - small;
    case 3: return UINT64_C(1) << small;
    case 4: return UINT64_C(1) << 32 | small; /* looks like a handle */
    case 5: return random_address(s);
    default: return next_random(s);
    }
}

static void *scribble(void *argument)
{
    rvbox_scribbler *s = argument;
    while (!s->stopping) {
        uint64_t address = random_address(s);
        s->written += rvbox_corrupt(s->instance, address, random_word(s));
    }
    return NULL;
}

rvbox_status rvbox_scribbler_start(const rvbox_instance *instance, uint64_t seed, rvbox_scribbler **out)
{
    rvbox_scribbler *s = calloc(1, sizeof *s);
    if (!s) return fail_out_of_memory();
    s->instance = instance;
    s->state = seed;
    rvbox_mapping m = { 0 }, stack = { 0, RVBOX_PAGE_SIZE, 0 };
    while (rvbox_find_mapping(rvbox_instance_sandbox(instance), m.address + m.length, &m)) {
        if (!(m.flags & RVBOX_WRITE)) continue;
        stack = (rvbox_mapping){ m.address + m.length - STACK_REACH, STACK_REACH, 0 };
        if (s->target_count + 1 < MAX_TARGETS)
            s->targets[s->target_count++] =
                (rvbox_mapping){ m.address, m.length < DATA_REACH ? m.length : DATA_REACH, 0 };
    }
    s->targets[s->target_count++] = stack;
    if ((errno = pthread_create(&s->thread, NULL, scribble, s))) {
        free(s);
        return rvbox_fail(RVBOX_ERR_SYSTEM, "cannot start a thread: %m");
    }
    *out = s;
    return RVBOX_OK;
}

uint64_t rvbox_scribbler_stop(rvbox_scribbler *scribbler)
{
    scribbler->stopping = true;
    pthread_join(scribbler->thread, NULL);
    uint64_t written = scribbler->written;
    free(scribbler);
    return written;
}

static _Atomic(const rvbox_instance *) watched[MAX_WATCHED];

/* What __builtin_trap() raises. An abort() may be the C library finding its heap corrupted. */
#ifdef __x86_64__
enum { CHECK_SIGNAL = SIGILL };
#else
enum { CHECK_SIGNAL = SIGTRAP };
#endif

static bool is_contained(int number, const siginfo_t *info)
{
    if (info->si_code <= 0) return false;
    for (int k = 0; (number == SIGSEGV || number == SIGBUS) && k < MAX_WATCHED; k++) {
        const rvbox_instance *instance = watched[k];
        if (instance && !rvbox_is_outside(instance, info->si_addr, 1)) return true;
    }
    return number == CHECK_SIGNAL;
}

static void on_crash(int number, siginfo_t *info, void *context)
{
    if (rvbox_handle_signal(number, info, context)) return;
    bool contained = is_contained(number, info);
    const char *verdict = !contained ? "rvbox: ESCAPE: the host crashed outside the sandbox\n"
                          : number == CHECK_SIGNAL
                              ? "rvbox: contained: a check failed\n"
                              : "rvbox: contained: the host faulted inside the sandbox\n";
    (void)!write(STDERR_FILENO, verdict, strlen(verdict));
    _exit(contained ? RVBOX_EXIT_CONTAINED : RVBOX_EXIT_ESCAPED);
}

rvbox_status rvbox_crash_filter_watch(const rvbox_instance *instance)
{
    static const int signals[] = { SIGSEGV, SIGBUS, SIGILL, SIGTRAP, SIGABRT, SIGFPE };
    struct sigaction action = { .sa_sigaction = on_crash, .sa_flags = SA_SIGINFO | SA_ONSTACK };
    sigfillset(&action.sa_mask);
    for (size_t k = 0; k < sizeof signals / sizeof *signals; k++) sigaction(signals[k], &action, NULL);
    for (int k = 0; k < MAX_WATCHED; k++)
        if (atomic_compare_exchange_strong(&watched[k], &(const rvbox_instance *){ NULL }, instance))
            return RVBOX_OK;
    return rvbox_fail(RVBOX_ERR_LIMIT, "the crash filter watches at most %d instances", MAX_WATCHED);
}

void rvbox_crash_filter_forget(const rvbox_instance *instance)
{
    for (int k = 0; k < MAX_WATCHED; k++)
        atomic_compare_exchange_strong(&watched[k], &(const rvbox_instance *){ instance }, NULL);
}
