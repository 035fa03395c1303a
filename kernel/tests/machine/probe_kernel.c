/* Linked into the probe kernel with --wrap, so that the kernel's own sources hold no test code. */
#define KERNEL_PROBE
#include "kernel/hart.h"
#include "kernel/ipc.h"
#include "kernel/shared/board.h"
#include "kernel/shared/riscv.h"
#include "kernel/tests/machine/probe.h"

#define WRAP(result, name, ...)                                                                              \
    result __real_##name(__VA_ARGS__);                                                                       \
    result __wrap_##name(__VA_ARGS__);                                                                       \
    result __wrap_##name(__VA_ARGS__)

static enum dropped dropped;
static _Atomic word flushes;
static word spurious_va, spurious_left;
static word map_calls, locked_at, longest_hold;

WRAP(void, kernel_lock, void)
{
    __real_kernel_lock();
    locked_at = csr_read(instret);
}

WRAP(void, kernel_unlock, void)
{
    word hold = csr_read(instret) - locked_at;
    if (hold > longest_hold) longest_hold = hold;
    __real_kernel_unlock();
}

WRAP(void, audit_flush_instructions, void)
{
    if (dropped != DROP_FENCE) __real_audit_flush_instructions();
}

WRAP(void, tlb_flush_page, struct space *space, word va)
{
    if (dropped != DROP_PAGE_FLUSH) __real_tlb_flush_page(space, va);
}

WRAP(void, tlb_flush_space, struct space *space)
{
    if (dropped != DROP_SPACE_FLUSH) __real_tlb_flush_space(space);
}

WRAP(void, tlb_enter, struct space *space)
{
    if (dropped == DROP_STALE_MARKS && space->table.asid > FIRST_PID + 1) {
        space->stale_harts = 0;
        __real_audit_flush_instructions(); /* so that the flush alone is missed */
    }
    __real_tlb_enter(space);
}

WRAP(void, tlb_shootdown, struct space *space)
{
    if (dropped != DROP_SHOOTDOWN) __real_tlb_shootdown(space);
}

WRAP(void, audit_flush_page, unsigned asid, word va)
{
    flushes++;
    __real_audit_flush_page(asid, va);
}

WRAP(void, audit_flush_asid, unsigned asid)
{
    flushes++;
    __real_audit_flush_asid(asid);
}

WRAP(enum error, space_touch, struct space *space, word va, unsigned perms)
{
    if (va != spurious_va || !spurious_left) return __real_space_touch(space, va, perms);
    spurious_left--;
    return OK;
}

/* The physmap's leaves, in order. */
struct physmap_check {
    word next_pa, read_only_pages;
};

static bool is_all_ram(word pa, int level)
{
    return frame_is_ram((paddr){ pa }) && frame_is_ram((paddr){ pa + pt_span(level) - 1 });
}

static bool holds_kernel_code(word pa, int level)
{
    for (word va = KERNEL_CODE; pte_is_valid(space_get(&kernel_space, va)); va += PAGE_SIZE)
        if (pte_target(space_get(&kernel_space, va)).pa - pa < pt_span(level)) return true;
    return false;
}

static void check_physmap_leaf(struct pt_slot slot, void *context)
{
    struct physmap_check *check = context;
    pte entry = *slot.entry;
    word pa = pte_target(entry).pa;
    if (pte_is_table(entry)) {
        ASSERT((entry.bits & ((1 << PTE_PPN_SHIFT) - 1)) == PTE_V);
        return;
    }
    ASSERT(check->next_pa ? pa == check->next_pa : !frame_is_ram((paddr){ pa - 1 }));
    ASSERT(is_all_ram(pa, slot.level) && slot.va == physmap_address((paddr){ pa }));
    check->next_pa = pa + pt_span(slot.level);

    bool is_code = holds_kernel_code(pa, slot.level);
    ASSERT(!is_code || slot.level == 0);
    ASSERT((entry.bits & ((1 << PTE_PPN_SHIFT) - 1)) ==
           (PTE_V | PTE_R | PTE_G | PTE_A | PTE_D | (is_code ? 0 : PTE_W)));
    check->read_only_pages += is_code;
    if (slot.level < LEVELS - 1) {
        word larger = pa & ~(pt_span(slot.level + 1) - 1);
        ASSERT(!is_all_ram(larger, slot.level + 1) || holds_kernel_code(larger, slot.level + 1));
    }
}

static word check_physmap(void)
{
    struct physmap_check check = { 0 };
    pt_visit(&kernel_space.table, PHYSMAP_BASE, PHYSMAP_BASE + PHYSMAP_SIZE - 1, check_physmap_leaf, &check);
    ASSERT(check.read_only_pages && !frame_is_ram((paddr){ check.next_pa }));
    return check.next_pa;
}

static void count_leaf(struct pt_slot slot, void *count) { *(word *)count += !pte_is_table(*slot.entry); }

static void check_stack(word top)
{
    ASSERT(pte_is_valid(space_get(&kernel_space, top - KERNEL_STACK_SIZE)));
    ASSERT(pte_is_empty(space_get(&kernel_space, top - KERNEL_STACK_SIZE - PAGE_SIZE)));
}

static void check_space(struct thread *caller)
{
    struct process *process = caller->process;
    const struct page_table *table = &process->space.table;
    for (unsigned i = PT_ENTRIES / 2; i < PT_ENTRIES; i++)
        ASSERT((table->root[i].bits == kernel_space.table.root[i].bits) ==
               (i != pt_index(PROCESS_AREA, LEVELS - 1)));
    for (word va = PLIC_WINDOW; va < DEVICE_WINDOW + DEVICE_WINDOW_SIZE; va += pt_span(1))
        ASSERT(pt_find(table, va).level == 0);
    check_stack(KERNEL_STACK_TOP);
    FOR_EACH_HART (hart)
        if (hart->stack_top) check_stack(hart->stack_top);

    word leaves = 0;
    pte header = space_get(&process->space, PROCESS_AREA);
    pt_visit(table, PROCESS_AREA, PROCESS_AREA, count_leaf, &leaves);
    ASSERT(leaves == 1 && !pte_is_user(header) && !pte_is_global(header));
    ASSERT(((struct process *)PROCESS_AREA)->threads[caller->id] == caller);
    ASSERT((word)(this_hart()->context + 1) == (word)caller + PAGE_SIZE);
    ASSERT(csr_read(sscratch) == (word)&harts[this_hart()->id]);
}

static word recurse(word depth)
{
    volatile word frame[32] = { depth };
    return depth ? recurse(depth - 1) + frame[0] : 0;
}

static word count_senders(word number)
{
    struct handle *handle;
    ASSERT(handle_lookup(number, TYPE_ENDPOINT, 0, &handle) == OK);
    const struct list *senders = &((struct endpoint *)handle->object)->senders;
    word count = 0;
    for (const struct list *link = senders->next; link != senders; link = link->next) count++;
    return count;
}

static word run_probe(struct thread *caller, enum probe what, word argument, word second)
{
    struct space *space = &caller->process->space;
    switch (what) {
    case PROBE_LOAD: return *(volatile word *)argument;
    case PROBE_LOAD_WITH_SUM: {
        csr_set(sstatus, SSTATUS_SUM);
        word value = *(volatile word *)argument;
        csr_clear(sstatus, SSTATUS_SUM);
        return value;
    }
    case PROBE_STORE: return *(volatile word *)argument = *(volatile word *)argument;
    case PROBE_JUMP: return ((word (*)(void))argument)();
    case PROBE_ALIAS: return physmap_address(pte_target(space_get(space, argument)));
    case PROBE_ENTRY: return space_get(space, argument).bits;
    case PROBE_SPURIOUS_FAULTS: {
        word unspent = spurious_left;
        spurious_va = argument;
        spurious_left = second;
        return unspent;
    }
    case PROBE_CONSTANT: return page_down((word) "constant");
    case PROBE_RECURSE: return recurse(argument);
    case PROBE_CHECK_PHYSMAP: return check_physmap();
    case PROBE_CHECK_SPACE: check_space(caller); return this_hart()->id;
    case PROBE_ASID: return (csr_read(satp) & ~SATP_MODE) >> SATP_ASID_SHIFT;
    case PROBE_FLUSHES: return flushes;
    case PROBE_MAP_CALLS: return map_calls;
    case PROBE_SENDERS: return count_senders(argument);
    case PROBE_LONGEST_HOLD: return __atomic_exchange_n(&longest_hold, 0, __ATOMIC_RELAXED);
    case PROBE_DROP: return dropped = argument;
    }
    return 0;
}

WRAP(void, syscall_dispatch, struct thread *caller)
{
    word *x = caller->context.x;
    map_calls += x[REG_A7] == SYS_map_fixed;
    if (x[REG_A7] != PROBE_CALL) {
        __real_syscall_dispatch(caller);
        return;
    }
    x[REG_PC] += 4;
    x[REG_A0 + 1] = run_probe(caller, x[REG_A0 + 2], x[REG_A0], x[REG_A0 + 1]);
}

/* Each of these is wrapped in a kernel of its own, since it acts before any call. */

WRAP(unsigned, hart_asid_bits, void) { return 8; }

WRAP(void, tlb_flush_global, word va) { (void)va; }
