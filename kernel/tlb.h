/* Keeps every hart's cached translations true to the page tables.
 *
 * The hart that changes a space flushes at once, and marks the space stale on all others, which flush its
 * ASID when they next enter it. That is too late only for a hart that is in the space now and only if access
 * was taken away, which is what a shootdown is for. */
#pragma once

#include "kernel/space.h"

void tlb_flush_page(struct space *space, word va);
void tlb_flush_space(struct space *space);
void tlb_flush_global(word va); /* on this hart alone: kernel leaves are mapped before the others start */

/* Returns when no other hart can still use a translation that `space` has lost. */
void tlb_shootdown(struct space *space);

/* Makes every hart flush the ASID, and its instruction cache, before it runs `space` again. */
void tlb_renew(struct space *space);

void tlb_enter(struct space *space);

/* Moves every hart that is in `space` to the kernel's own. */
void tlb_evict(struct space *space);
