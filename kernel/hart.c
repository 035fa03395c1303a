#include "kernel/hart.h"

#include "kernel/shared/riscv.h"

#include <stdatomic.h>

enum { SPINS_BEFORE_DOZING = 2000, ALL_IRQS = IRQ_SOFTWARE | IRQ_TIMER | IRQ_EXTERNAL };

struct hart harts[MAX_HARTS];

/* Whoever finds the lock free takes it, unless some hart holds a ticket. A hart takes one when it has waited
 * through a few holds. Tickets for all would be simpler, but under an emulator every hart would then wait
 * whenever the host left the next one off its CPUs. */
enum { PATIENCE = 4 * SPINS_BEFORE_DOZING };
static atomic_uint locked, next_ticket, ticket_served;
static atomic_uint dozing; /* the harts that wait_until() has put to sleep */

void hart_init(unsigned id)
{
    struct hart *hart = &harts[id];
    hart->id = id;
    hart->bit = 1U << id;
    hart->stack_top = TRAP_STACK_TOP(id);
    __asm__ volatile("mv tp, %0" : : "r"(hart) : "memory");
    csr_write(sscratch, hart);
    csr_write(scounteren, COUNTERS_CYCLE_TIME_INSTRET);
    csr_write(sie, ALL_IRQS);
}

unsigned hart_asid_bits(void)
{
    word satp = csr_read(satp);
    word field = (((word)1 << ASID_BITS) - 1) << SATP_ASID_SHIFT;
    csr_write(satp, satp | field);
    word implemented = csr_read(satp) & field;
    csr_write(satp, satp);
    __asm__ volatile("sfence.vma" : : : "memory");
    return __builtin_popcountl(implemented);
}

/* Spins, then sleeps until wake_dozers(). Under an emulator the awaited hart may need this one's host CPU. */
static __attribute__((noinline)) void wait_until(bool (*done)(void))
{
    for (bool finished = false; !finished;) {
        for (int i = 0; i < SPINS_BEFORE_DOZING; i++)
            if (done()) return;
        /* Announce first and look again, so that a wake-up cannot fall between the look and the sleep. */
        dozing |= this_hart()->bit;
        csr_clear(sip, IRQ_SOFTWARE);
        csr_write(sie, IRQ_SOFTWARE);
        finished = done();
        if (!finished) wait_for_interrupt();
        csr_write(sie, ALL_IRQS);
        dozing &= ~this_hart()->bit;
    }
}

static void wake_dozers(void)
{
    unsigned sleepers = dozing;
    if (sleepers) sbi_send_ipi(sleepers);
}

/* The lock's holder may be waiting for this hart, so waiting for the lock includes serving it. */
static bool serve_or_lock(void)
{
    struct hart *hart = this_hart();
    hart_request *request = hart->request;
    if (request) {
        request();
        hart->request = NULL;
        wake_dozers();
    }
    if (hart->tries < PATIENCE && ++hart->tries == PATIENCE) hart->ticket = next_ticket++;
    bool has_ticket = hart->tries == PATIENCE;
    if (ticket_served != (has_ticket ? hart->ticket : next_ticket) || locked ||
        atomic_exchange(&locked, true))
        return false;
    ticket_served += has_ticket;
    return true;
}

/* A stale value costs fairness for one hold, and nothing else. */
static unsigned glance(const atomic_uint *value) { return atomic_load_explicit(value, memory_order_relaxed); }

void kernel_lock(void)
{
    if (glance(&ticket_served) == glance(&next_ticket) && !atomic_exchange(&locked, true)) return;
    this_hart()->tries = 0;
    wait_until(serve_or_lock);
}

void kernel_unlock(void)
{
    locked = false;
    wake_dozers();
}

static bool all_served(void)
{
    FOR_EACH_HART (hart)
        if (hart->request) return false;
    return true;
}

void hart_ask_others(const struct space *space, hart_request *request)
{
    unsigned asked = 0;
    FOR_EACH_HART (hart) {
        if (hart == this_hart() || hart->space != space) continue;
        asked |= hart->bit;
        hart->request = request;
    }
    if (!asked) return;
    sbi_send_ipi(asked);
    wait_until(all_served);
}
