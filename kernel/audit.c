#include "kernel/audit.h"

#include "kernel/hart.h"
#include "kernel/shared/board.h"
#include "kernel/shared/riscv.h"
#include "kernel/space.h"

enum { MAX_UNFLUSHED = 2 * LEVELS };

/* The writes that this hart, which holds the kernel lock, has yet to flush. */
static struct write {
    enum { SPARE, LEAF, GLOBAL_LEAF, TABLE } kind;
    unsigned asid;
    word va;
} unflushed[MAX_UNFLUSHED];

/* For each ASID, the harts that may still hold a translation that is gone. Harts pay without the lock. */
static _Atomic unsigned debtors[MAX_PID + 1];

/* A hart owes a fence.i if its last is older than the newest executable leaf of the ASID that it runs. */
static uint64_t code_clock, code_mapped_at[MAX_PID + 1], fenced_at[MAX_HARTS];

/* The harts that may be in user mode. A hart that flushes an ASID is in the kernel, and leaves this set until
 * its next audit_return(). */
static _Atomic unsigned running;

static _Noreturn void report(const struct write *write)
{
    static const char *const names[] = { [LEAF] = "leaf", [GLOBAL_LEAF] = "kernel leaf", [TABLE] = "table" };
    panic("flush audit: unflushed %s at 0x%lx in ASID %u", names[write->kind], write->va, write->asid);
}

void pt_observe_write(unsigned asid, struct pt_slot slot, pte value)
{
    if (pte_is_valid(value) && pte_allows(value, PERM_X) && pte_state(*slot.entry) != PAGE_LENT)
        code_mapped_at[asid] = ++code_clock; /* code that comes back from a loan is unchanged */
    if (pte_is_valid(*slot.entry))
        debtors[asid] |= ~this_hart()->bit;
    else if (!pte_is_valid(value))
        return; /* no TLB holds either value */

    struct write write = { pte_is_table(value)    ? TABLE
                           : pte_is_global(value) ? GLOBAL_LEAF
                                                  : LEAF,
                           asid, slot.va };
    for (struct write *w = unflushed; w < unflushed + MAX_UNFLUSHED; w++) {
        /* One flush of an ASID serves for any number of its tables. */
        if (w->kind == SPARE || (write.kind == TABLE && w->kind == TABLE && w->asid == asid)) {
            *w = write;
            return;
        }
    }
    report(&unflushed[0]);
}

void audit_retire(unsigned asid) { debtors[asid] = ~0U; }

void audit_flush_page(unsigned asid, word va)
{
    for (struct write *w = unflushed; w < unflushed + MAX_UNFLUSHED; w++)
        if (w->kind == LEAF && w->asid == asid && w->va == va) w->kind = SPARE;
}

void audit_flush_global(word va)
{
    for (struct write *w = unflushed; w < unflushed + MAX_UNFLUSHED; w++)
        if (w->kind == GLOBAL_LEAF && w->va == va) w->kind = SPARE;
}

void audit_flush_asid(unsigned asid)
{
    debtors[asid] &= ~this_hart()->bit;
    running &= ~this_hart()->bit;
    if (this_hart()->request) return; /* flushing for the lock's holder, whose writes are not this hart's */
    for (struct write *w = unflushed; w < unflushed + MAX_UNFLUSHED; w++)
        if (w->kind != GLOBAL_LEAF && w->asid == asid) w->kind = SPARE;
}

void audit_flush_instructions(void) { fenced_at[this_hart()->id] = code_clock; }

static void check_hart(const struct hart *hart)
{
    if (hart->space && debtors[hart->space->table.asid] & hart->bit)
        panic("flush audit: hart %u runs ASID %u with stale translations", hart->id, hart->space->table.asid);
}

void audit_other_harts(void)
{
    FOR_EACH_HART (hart)
        if (hart != this_hart()) check_hart(hart);
}

void audit_return(unsigned asid)
{
    for (const struct write *w = unflushed; w < unflushed + MAX_UNFLUSHED; w++)
        if (w->kind != SPARE) report(w);
    running |= this_hart()->bit;
    FOR_EACH_HART (hart) {
        check_hart(hart);
        if (running & hart->bit && fenced_at[hart->id] < code_mapped_at[hart->space->table.asid])
            panic("flush audit: hart %u runs ASID %u with stale instructions", hart->id,
                  hart->space->table.asid);
    }
    ASSERT((csr_read(satp) & ~SATP_MODE) >> SATP_ASID_SHIFT == asid);
    ASSERT(!(csr_read(sstatus) & (SSTATUS_SUM | SSTATUS_MXR)));
}
