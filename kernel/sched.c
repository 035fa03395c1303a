#include "kernel/sched.h"

#include "kernel/audit.h"
#include "kernel/device.h"
#include "kernel/fp.h"
#include "kernel/hart.h"
#include "kernel/process.h"
#include "kernel/shared/riscv.h"
#include "kernel/syscalls.h"
#include "kernel/tlb.h"

enum { TURNS_PER_SECOND = 100, NS_PER_US = 1000, NS_PER_SECOND = 1000000000 };

static struct list timers = LIST_EMPTY(timers);
static unsigned idle_harts;
static uint32_t tick_rate;

void sched_init(uint32_t ticks_per_second) { tick_rate = ticks_per_second; }

static bool any_ready(void) { return !list_is_empty(&root_budget.turn.members); }

static uint64_t now_ns(void)
{
    uint64_t ticks = read_time();
    return ticks / tick_rate * NS_PER_SECOND + ticks % tick_rate * NS_PER_SECOND / tick_rate;
}

word sys_time_now(struct thread *caller, word *arg)
{
    (void)caller;
    uint64_t now = now_ns();
    arg[1] = (uint32_t)now;
    arg[2] = now >> 32;
    return OK;
}

void sched_block(struct list *queue)
{
    struct thread *thread = this_hart()->thread;
    fp_suspend(thread);
    this_hart()->thread = NULL;
    if (queue) list_append(queue, &thread->queue);
}

static void unlink(struct thread *thread)
{
    if (!list_is_empty(&thread->queue)) list_remove(&thread->queue);
    if (!list_is_empty(&thread->timer)) list_remove(&thread->timer);
}

void sched_wake(struct thread *thread, word a0)
{
    unlink(thread);
    thread->context.x[REG_A0] = a0;
    turn_join(&thread->turn);
}

void sched_hand_over(struct thread *thread, word a0)
{
    unlink(thread);
    thread->context.x[REG_A0] = a0;
    this_hart()->heir = thread;
}

void sched_set_timeout(struct thread *thread, word microseconds)
{
    uint64_t delay;
    if (__builtin_mul_overflow(microseconds, NS_PER_US, &delay) ||
        __builtin_add_overflow(now_ns(), delay, &thread->deadline))
        return; /* centuries away */
    list_append(&timers, &thread->timer);
}

void sched_forget(struct thread *thread)
{
    unlink(thread);
    turn_leave(&thread->turn);
    FOR_EACH_HART (hart)
        if (hart->thread == thread) hart->thread = NULL;
}

static void tick(void)
{
    sbi_set_timer(read_time() + tick_rate / TURNS_PER_SECOND);
    uint64_t now = now_ns();
    for (struct list *link = timers.next, *next; link != &timers; link = next) {
        struct thread *thread = CONTAINER(link, struct thread, timer);
        next = link->next;
        if (thread->deadline <= now) sched_wake(thread, ERR_TIMEOUT);
    }
    struct thread *running = this_hart()->thread;
    if (!running || !any_ready()) return;
    sched_block(NULL);
    turn_join(&running->turn);
}

void sched_interrupt(void)
{
    word pending = csr_read(sip);
    csr_clear(sip, IRQ_SOFTWARE); /* its only purpose was to bring this hart here */
    if (pending & IRQ_EXTERNAL) device_interrupt();
    if (pending & IRQ_TIMER) tick();
}

static __attribute__((noinline)) struct thread *wait_for_work(struct hart *hart)
{
    while (!any_ready()) {
        tlb_enter(&kernel_space);
        idle_harts |= hart->bit;
        kernel_unlock();
        wait_for_interrupt();
        kernel_lock();
        idle_harts &= ~hart->bit;
        sched_interrupt();
    }
    return CONTAINER(turn_take(&root_budget.turn), struct thread, turn);
}

/* The woken hart passes through sched_resume() too, and wakes the next if work remains. */
static void wake_idle_hart(void)
{
    unsigned lowest = idle_harts & -idle_harts;
    idle_harts &= ~lowest;
    sbi_send_ipi(lowest);
}

struct context *sched_resume(void)
{
    struct hart *hart = this_hart();
    if (!hart->thread) {
        hart->thread = hart->heir ?: wait_for_work(hart);
        hart->context = &hart->thread->context;
        fp_resume(hart->thread);
    } else if (hart->heir) {
        turn_join(&hart->heir->turn);
    }
    hart->heir = NULL;
    if (idle_harts && any_ready()) wake_idle_hart();

    struct space *space = &hart->thread->process->space;
    tlb_enter(space);
    audit_return(space->table.asid);
    kernel_unlock();
    return hart->context;
}
