#include "kernel/tlb.h"

#include "kernel/audit.h"
#include "kernel/hart.h"
#include "kernel/shared/riscv.h"

static void flush_asid(unsigned asid)
{
    __asm__ volatile("sfence.vma zero, %0" : : "r"((word)asid) : "memory");
    audit_flush_asid(asid);
}

void tlb_flush_page(struct space *space, word va)
{
    __asm__ volatile("sfence.vma %0, %1" : : "r"(va), "r"((word)space->table.asid) : "memory");
    audit_flush_page(space->table.asid, va);
    space->stale_harts |= ~this_hart()->bit;
}

void tlb_flush_space(struct space *space)
{
    flush_asid(space->table.asid);
    space->stale_harts |= ~this_hart()->bit;
}

void tlb_flush_global(word va)
{
    __asm__ volatile("sfence.vma %0, zero" : : "r"(va) : "memory");
    audit_flush_global(va);
}

static void flush_current(void) { flush_asid(this_hart()->space->table.asid); }

void tlb_shootdown(struct space *space) { hart_ask_others(space, flush_current); }

void tlb_renew(struct space *space)
{
    space->stale_harts = ~0U;
    tlb_shootdown(space);
}

static void switch_to(struct space *space)
{
    this_hart()->space = space;
    csr_write(satp, space->satp);
}

static void flush_instructions(void)
{
    __asm__ volatile("fence.i" : : : "memory");
    audit_flush_instructions();
}

void tlb_enter(struct space *space)
{
    struct hart *hart = this_hart();
    if (hart->space != space) switch_to(space);
    if (space->stale_harts & hart->bit) {
        space->stale_harts &= ~hart->bit;
        flush_current();
        flush_instructions();
    }
}

static void leave(void) { switch_to(&kernel_space); }

void tlb_evict(struct space *space)
{
    if (this_hart()->space == space) leave();
    hart_ask_others(space, leave);
}
