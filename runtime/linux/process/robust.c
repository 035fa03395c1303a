/* Releasing the robust mutexes of threads that end. */
#include "linux/family.h"
#include "linux/signals.h"

#include <linux/futex.h>

struct release {
    _Atomic uint32_t *word;
    uint32_t owner;
    bool was_held;
};

static void mark_owner_dead(void *argument)
{
    struct release *release = argument;
    uint32_t value = *release->word;
    while (!release->was_held && (value & FUTEX_TID_MASK) == release->owner)
        release->was_held =
            atomic_compare_exchange_weak(release->word, &value, (value & FUTEX_WAITERS) | FUTEX_OWNER_DIED);
}

/* The waiter is woken in any case, since the thread may have died between unlocking and waking. */
static bool release_mutex(const struct thread *thread, uint64_t address)
{
    struct release release = { guest_span(address, sizeof(uint32_t)), (uint32_t)thread->tid, false };
    if (release.word && address % sizeof(uint32_t) == 0 &&
        !rvbox_guard(thread->process->space->memory.box, mark_owner_dead, &release))
        futex_wake_one(address);
    return release.was_held;
}

bool robust_release(const struct thread *thread)
{
    const uint64_t address_bits = ~UINT64_C(1); /* the lowest marks a priority-inheriting mutex */
    struct {
        uint64_t first, offset, pending;
    } head;
    if (!thread->robust_list || guest_read(thread->robust_list, &head, sizeof head)) return false;
    bool held_any = false;
    uint64_t entry = head.first & address_bits, next;
    for (int i = 0; i < ROBUST_LIST_LIMIT && entry != thread->robust_list; i++) {
        if (guest_read(entry, &next, sizeof next)) break;
        held_any |= release_mutex(thread, entry + head.offset);
        entry = next & address_bits;
    }
    if (head.pending) held_any |= release_mutex(thread, (head.pending & address_bits) + head.offset);
    return held_any;
}

/* Interrupts each running thread, and returns whether there was any. The caller holds the process's lock. */
static bool interrupt_running(const struct process *process)
{
    bool any = false;
    for (const struct thread *thread = process->threads; thread; thread = thread->next) {
        if (!thread->is_running) continue;
        signals_interrupt(getpid(), thread->tid);
        any = true;
    }
    return any;
}

bool robust_release_all(struct process *process)
{
    enum { RETRY_MICROSECONDS = 100 };
    pthread_mutex_lock(&process->run_gate);
    if (!process->space->shares_memory) return false;

    pthread_mutex_lock(&process->lock);
    while (interrupt_running(process)) {
        pthread_mutex_unlock(&process->lock);
        usleep(RETRY_MICROSECONDS);
        pthread_mutex_lock(&process->lock);
    }
    bool held_any = false;
    for (const struct thread *thread = process->threads; thread; thread = thread->next)
        held_any |= robust_release(thread);
    pthread_mutex_unlock(&process->lock);
    if (family_waive_notice(process)) {
        sleep(1); /* wait for the sender's SIGKILL, so that its kill() does not fail with ESRCH */
        kill(getpid(), SIGKILL);
    }
    return held_any;
}

void robust_resume(struct process *process) { pthread_mutex_unlock(&process->run_gate); }

long sys_set_robust_list(struct call *call)
{
    if (call->raw[1] != sizeof(struct robust_list_head)) return -EINVAL;
    call->thread->robust_list = call->raw[0];
    return 0;
}
