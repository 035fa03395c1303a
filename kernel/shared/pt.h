/* Page tables and their entries, for any number of levels. No other code reads or writes an entry's bits. */
#pragma once

#include "kernel/shared/layout.h"

enum {
    PTE_V = 1 << 0,
    PTE_R = 1 << 1,
    PTE_W = 1 << 2,
    PTE_X = 1 << 3,
    PTE_U = 1 << 4,
    PTE_G = 1 << 5,
    PTE_A = 1 << 6,
    PTE_D = 1 << 7,
    PTE_S = 1 << 8,
    PTE_P = 1 << 9,
    PTE_PERM_SHIFT = 1,
    PTE_PPN_SHIFT = 10,
    PT_ENTRIES = 1 << INDEX_BITS,
};

/* The states of a user page. Each but the first has U, and each after the second names a frame. */
enum page_state {
    PAGE_EMPTY,
    PAGE_RESERVED = PTE_U,                 /* gets a zeroed frame when first needed */
    PAGE_OWNED = PTE_U | PTE_V,            /* the ordinary case */
    PAGE_KEPT = PTE_U | PTE_P,             /* owned, but with no access */
    PAGE_LENT = PTE_U | PTE_S,             /* owned, and away with a call */
    PAGE_BORROWED = PTE_U | PTE_V | PTE_S, /* came with a call, and leaves with the reply */
    PAGE_PINNED =
        PTE_U | PTE_V | PTE_P, /* a device's registers or DMA memory: stays until the process ends */
};

typedef struct {
    word bits;
} pte;

struct page_table {
    pte *root;
    unsigned asid;
};

/* Level 0 maps a single page. */
struct pt_slot {
    pte *entry;
    word va;
    int level;
};

/* Supplied by the user of this module: the loader runs with paging off, and the kernel has the physmap. */
void *phys_to_virt(paddr address);
paddr virt_to_phys(const void *pointer);

static inline pte pte_make(paddr target, word flags)
{
    return (pte){ target.pa >> PAGE_SHIFT << PTE_PPN_SHIFT | flags };
}
static inline paddr pte_target(pte e) { return (paddr){ e.bits >> PTE_PPN_SHIFT << PAGE_SHIFT }; }
static inline unsigned pte_perms(pte e) { return e.bits >> PTE_PERM_SHIFT & PERM_ALL; }
static inline enum page_state pte_state(pte e)
{
    return (enum page_state)(e.bits & (PTE_U | PTE_V | PTE_S | PTE_P));
}
static inline bool pte_is_empty(pte e) { return !e.bits; }
static inline bool pte_is_valid(pte e) { return e.bits & PTE_V; }
static inline bool pte_is_table(pte e) { return pte_is_valid(e) && !pte_perms(e); }
static inline bool pte_is_user(pte e) { return e.bits & PTE_U; }
static inline bool pte_is_global(pte e) { return e.bits & PTE_G; }
static inline bool pte_allows(pte e, unsigned perms) { return (pte_perms(e) & perms) == perms; }

/* What a user page may be given. */
static inline bool perms_are_legal(word perms)
{
    return perms <= PERM_ALL && (!(perms & PERM_W) || perms == (PERM_R | PERM_W));
}

/* Leaves have A and D preset, so that no hart has to trap or write to set them. */
static inline pte pte_leaf(paddr frame, unsigned perms, word flags)
{
    return pte_make(frame, perms << PTE_PERM_SHIFT | PTE_A | PTE_D | flags);
}
static inline pte pte_global(paddr frame, unsigned perms) { return pte_leaf(frame, perms, PTE_V | PTE_G); }
static inline pte pte_private(paddr frame, unsigned perms) { return pte_leaf(frame, perms, PTE_V); }
static inline pte pte_reserved(unsigned perms) { return pte_leaf((paddr){ 0 }, perms, PAGE_RESERVED); }
static inline pte pte_with_state(pte e, enum page_state state)
{
    return pte_leaf(pte_target(e), pte_perms(e), state);
}

/* V with no permissions would mean a table, so such a page is kept instead. */
static inline pte pte_owned(paddr frame, unsigned perms)
{
    return pte_leaf(frame, perms, perms ? PAGE_OWNED : PAGE_KEPT);
}

static inline unsigned pt_shift(int level) { return PAGE_SHIFT + INDEX_BITS * level; }
static inline word pt_span(int level) { return (word)1 << pt_shift(level); }
static inline unsigned pt_index(word va, int level) { return va >> pt_shift(level) & (PT_ENTRIES - 1); }

static inline word pt_satp(const struct page_table *table)
{
    return SATP_MODE | (word)table->asid << SATP_ASID_SHIFT | virt_to_phys(table->root).pa >> PAGE_SHIFT;
}

/* Finds the entry that decides `va`: a leaf, or the first invalid one. */
struct pt_slot pt_find(const struct page_table *table, word va);

/* The only way to change an entry. The caller owes a flush if the old or the new value is valid. */
void pt_write(const struct page_table *table, struct pt_slot slot, pte value);

/* Returns the slot for `va` at `level`, after hanging any missing tables above it. `new_table` returns a
 * zeroed page and cannot fail. */
struct pt_slot pt_reach(const struct page_table *table, word va, int level, void *(*new_table)(void *),
                        void *context);

/* These two take page-aligned ranges of the user half, and step over a missing table at once. */
word pt_missing_tables(const struct page_table *table, word start, word end);
struct pt_slot pt_next(const struct page_table *table, word start, word end); /* `entry` is NULL at the end */

/* Runs the statement for each page of [start, end) whose entry is not empty. */
#define PT_FOR_EACH(slot, table, start, end)                                                                 \
    for (struct pt_slot slot = pt_next(table, start, end); slot.entry;                                       \
         slot = pt_next(table, slot.va + PAGE_SIZE, end))

/* Visits each entry that is not empty under the root entries for `first` to `last`, a table after its
 * contents. */
void pt_visit(const struct page_table *table, word first, word last, void (*visit)(struct pt_slot, void *),
              void *context);

/* Unhooks and returns a table that has no other under it, or else returns the root. The tables of the shared
 * kernel half stay. It is for a space that no hart will enter again, so it owes no flush. */
pte *pt_prune(const struct page_table *table);

/* Copies every root entry of the kernel half but that of the process area. */
void pt_share_kernel(const struct page_table *table, const struct page_table *kernel);

/* A checked build defines this, to see each change of an entry before it is made. */
#ifdef KERNEL_CHECKED
void pt_observe_write(unsigned asid, struct pt_slot slot, pte value);
#else
#define pt_observe_write(asid, slot, value) ((void)(asid))
#endif
