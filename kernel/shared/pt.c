#include "kernel/shared/pt.h"

static pte *table_at(pte entry) { return phys_to_virt(pte_target(entry)); }

/* The first address after what `slot` decides. */
static word slot_end(struct pt_slot slot) { return (slot.va | (pt_span(slot.level) - 1)) + 1; }

struct pt_slot pt_find(const struct page_table *table, word va)
{
    pte *entries = table->root;
    for (int level = LEVELS - 1;; level--) {
        pte *entry = &entries[pt_index(va, level)];
        if (level == 0 || !pte_is_table(*entry)) return (struct pt_slot){ entry, va, level };
        entries = table_at(*entry);
    }
}

void pt_write(const struct page_table *table, struct pt_slot slot, pte value)
{
    pt_observe_write(table->asid, slot, value);
    __atomic_store_n(&slot.entry->bits, value.bits, __ATOMIC_RELEASE); /* after what it points to is ready */
}

struct pt_slot pt_reach(const struct page_table *table, word va, int level, void *(*new_table)(void *),
                        void *context)
{
    for (;;) {
        struct pt_slot slot = pt_find(table, va);
        if (slot.level <= level) return slot;
        pt_write(table, slot, pte_make(virt_to_phys(new_table(context)), PTE_V));
    }
}

word pt_missing_tables(const struct page_table *table, word start, word end)
{
    word count = 0;
    while (start < end) {
        struct pt_slot slot = pt_find(table, start);
        word stop = min_word(end, slot_end((struct pt_slot){ .va = start, .level = slot.level ?: 1 }));
        /* By address, not by index: the same index recurs under every entry of the level above. */
        for (int level = slot.level; level > 0; level--)
            count += ((stop - 1) >> pt_shift(level)) - (start >> pt_shift(level)) + 1;
        start = stop;
    }
    return count;
}

struct pt_slot pt_next(const struct page_table *table, word start, word end)
{
    while (start < end) {
        struct pt_slot slot = pt_find(table, start);
        if (!pte_is_empty(*slot.entry)) return slot;
        start = slot_end(slot);
    }
    return (struct pt_slot){ 0 };
}

static void visit_slot(struct pt_slot slot, void (*visit)(struct pt_slot, void *), void *context)
{
    if (slot.level > 0 && pte_is_table(*slot.entry)) {
        pte *entries = table_at(*slot.entry);
        int level = slot.level - 1;
        for (word i = 0; i < PT_ENTRIES; i++)
            if (!pte_is_empty(entries[i]))
                visit_slot((struct pt_slot){ &entries[i], slot.va + i * pt_span(level), level }, visit,
                           context);
    }
    visit(slot, context);
}

void pt_visit(const struct page_table *table, word first, word last, void (*visit)(struct pt_slot, void *),
              void *context)
{
    for (word i = first / ROOT_SPAN; i <= last / ROOT_SPAN; i++) {
        pte *entry = &table->root[i % PT_ENTRIES];
        if (!pte_is_empty(*entry))
            visit_slot((struct pt_slot){ entry, i * ROOT_SPAN, LEVELS - 1 }, visit, context);
    }
}

static bool is_shared(unsigned root_index)
{
    return root_index >= PT_ENTRIES / 2 && root_index != pt_index(PROCESS_AREA, LEVELS - 1);
}

pte *pt_prune(const struct page_table *table)
{
    pte *entries = table->root;
    pte *hook = NULL;
    for (int level = LEVELS - 1; level > 0; level--) {
        unsigned i = 0;
        while (i < PT_ENTRIES && (pte_is_empty(entries[i]) || (!hook && is_shared(i)))) i++;
        if (i == PT_ENTRIES) break;
        hook = &entries[i];
        entries = table_at(*hook);
    }
    if (hook) *hook = (pte){ 0 };
    return entries;
}

void pt_share_kernel(const struct page_table *table, const struct page_table *kernel)
{
    for (unsigned i = PT_ENTRIES / 2; i < PT_ENTRIES; i++)
        if (is_shared(i)) table->root[i] = kernel->root[i];
}
