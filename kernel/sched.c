#include "kernel/sched.h"

#include "kernel/audit.h"
#include "kernel/device.h"
#include "kernel/hart.h"
#include "kernel/process.h"
#include "kernel/shared/riscv.h"
#include "kernel/syscalls.h"
#include "kernel/tlb.h"
#include "kernel/units.h"

enum { TURNS_PER_SECOND = 100, US_PER_SECOND = 1000000, NS_PER_SECOND = 1000000000 };

static struct list timers = LIST_EMPTY(timers);
static unsigned idle_harts;
static uint32_t tick_rate;

/* While there is work for it, the reaper either waits in the tree or has a hart. */
static struct turn reaper;
static struct hart *reaper_hart;

void sched_init(uint32_t ticks_per_second)
{
    tick_rate = ticks_per_second;
    turn_init(&reaper, &root_budget.turn);
}

static bool any_ready(void) { return !list_is_empty(&root_budget.turn.members); }

word sys_time_now(struct thread *caller, word *arg)
{
    (void)caller;
    uint64_t ticks = read_time();
    uint64_t now = ticks / tick_rate * NS_PER_SECOND + ticks % tick_rate * NS_PER_SECOND / tick_rate;
    arg[1] = (uint32_t)now;
    arg[2] = now >> 32;
    return OK;
}

void sched_block(struct list *queue)
{
    struct thread *thread = this_hart()->thread;
    if (csr_read(sstatus) & SSTATUS_FS) units_save(thread);
    this_hart()->thread = NULL;
    if (queue) list_append(queue, &thread->queue);
}

void sched_unlink(struct thread *thread)
{
    if (!list_is_empty(&thread->queue)) list_remove(&thread->queue);
    if (!list_is_empty(&thread->timer)) list_remove(&thread->timer);
}

void sched_wake(struct thread *thread, word a0)
{
    sched_unlink(thread);
    thread->context.x[REG_A0] = a0;
    turn_join(&thread->turn);
}

void sched_hand_over(struct thread *thread, word a0)
{
    thread->context.x[REG_A0] = a0;
    this_hart()->heir = thread;
}

static void set_alarm(uint64_t time) { sbi_set_timer(this_hart()->alarm = time); }

static __attribute__((noinline)) void set_timeout(struct thread *thread, word microseconds)
{
    uint64_t seconds = microseconds / US_PER_SECOND;
    uint64_t rest = microseconds % US_PER_SECOND;
    if (seconds > INT32_MAX) return; /* decades away */
    /* One more tick for the rounding, and one for the part of this one that has passed. */
    thread->deadline = read_time() + seconds * tick_rate + rest * tick_rate / US_PER_SECOND + 2;
    list_append(&timers, &thread->timer);
    if (thread->deadline < this_hart()->alarm) set_alarm(thread->deadline);
}

void sched_wait(struct list *queue, word microseconds)
{
    if (microseconds != TIMEOUT_NEVER) set_timeout(this_hart()->thread, microseconds);
    sched_block(queue);
}

void sched_yield(void)
{
    struct thread *thread = this_hart()->thread;
    sched_block(NULL);
    turn_join(&thread->turn);
}

void sched_start_reaper(void)
{
    turn_leave(&reaper);
    if (!reaper_hart) reaper_hart = this_hart();
}

void sched_forget(struct thread *thread)
{
    sched_unlink(thread);
    turn_leave(&thread->turn);
    FOR_EACH_HART (hart)
        if (hart->thread == thread) hart->thread = NULL;
}

static void end_turn(struct hart *hart)
{
    if (!any_ready()) return;
    if (hart->thread) sched_yield();
    if (reaper_hart != hart) return;
    reaper_hart = NULL;
    turn_join(&reaper);
}

static void tick(void)
{
    struct hart *hart = this_hart();
    uint64_t now = read_time();
    bool is_turn_over = now >= hart->turn_end;
    if (is_turn_over) hart->turn_end = now + tick_rate / TURNS_PER_SECOND;
    uint64_t alarm = hart->turn_end;
    for (struct list *link = timers.next, *next; link != &timers; link = next) {
        struct thread *thread = CONTAINER(link, struct thread, timer);
        next = link->next;
        if (thread->deadline <= now)
            sched_wake(thread, ERR_TIMEOUT);
        else if (thread->deadline < alarm)
            alarm = thread->deadline;
    }
    set_alarm(alarm);
    if (is_turn_over) end_turn(hart);
}

__attribute__((noinline)) void sched_interrupt(void)
{
    word pending = csr_read(sip);
    csr_clear(sip, IRQ_SOFTWARE); /* its only purpose was to bring this hart here */
    if (pending & IRQ_EXTERNAL) device_interrupt();
    if (pending & IRQ_TIMER) tick();
}

/* The woken hart comes this way too, and wakes the next if work remains. */
static void wake_idle_hart(void)
{
    if (!idle_harts || !any_ready()) return;
    unsigned lowest = idle_harts & -idle_harts;
    idle_harts &= ~lowest;
    sbi_send_ipi(lowest);
}

/* Lets other harts and interrupts in. An idle hart waits for one. */
static void pause(struct hart *hart, bool is_idle)
{
    tlb_enter(&kernel_space);
    wake_idle_hart();
    if (is_idle) idle_harts |= hart->bit;
    audit_return(KERNEL_PID);
    kernel_unlock();
    if (is_idle) wait_for_interrupt();
    kernel_lock();
    idle_harts &= ~hart->bit;
    sched_interrupt();
}

static __attribute__((noinline)) struct thread *wait_for_work(struct hart *hart)
{
    for (;;) {
        if (reaper_hart == hart) {
            if (!object_reap()) reaper_hart = NULL;
            pause(hart, false);
        } else if (!any_ready()) {
            pause(hart, true);
        } else {
            struct turn *turn = turn_take(&root_budget.turn);
            if (turn != &reaper) return CONTAINER(turn, struct thread, turn);
            reaper_hart = hart;
        }
    }
}

__attribute__((always_inline)) struct context *sched_resume(void)
{
    struct hart *hart = this_hart();
    if (!hart->thread) {
        hart->thread = hart->heir ?: wait_for_work(hart);
        hart->context = &hart->thread->context;
        units_resume(hart->thread);
    } else if (hart->heir) {
        turn_join(&hart->heir->turn);
    }
    hart->heir = NULL;
    wake_idle_hart();

    struct space *space = &hart->thread->process->space;
    tlb_enter(space);
    audit_return(space->table.asid);
    kernel_unlock();
    return hart->context;
}
