/* The flush audit of the checked build. QEMU empties its whole TLB at any flush and needs no fence.i, so a
 * missing one would never show. The audit keeps its own account of what each hart owes, and halts over a
 * debt. */
#pragma once

#include "kernel/shared/pt.h"

#ifdef KERNEL_CHECKED
/* Debts, besides those of pt_observe_write(). */
void audit_retire(unsigned asid);

/* Payments, by this hart. */
void audit_flush_page(unsigned asid, word va);
void audit_flush_global(word va);
void audit_flush_asid(unsigned asid);
void audit_flush_instructions(void);

/* Checks: before a frame can be reused, and before the lock is dropped. */
void audit_other_harts(void);
void audit_return(unsigned asid);
#else
#define audit_retire(asid) ((void)0)
#define audit_flush_page(asid, va) ((void)0)
#define audit_flush_global(va) ((void)0)
#define audit_flush_asid(asid) ((void)0)
#define audit_flush_instructions() ((void)0)
#define audit_other_harts() ((void)0)
#define audit_return(asid) ((void)0)
#endif
