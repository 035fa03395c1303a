/* Floating-point state, switched lazily.
 *
 * A thread runs with the FP unit off unless the hart's registers already hold its values, so its first FP
 * instruction traps and loads them. They are saved only if it changed them. The kernel itself uses none. */
#pragma once

#include "kernel/hart.h"
#include "kernel/shared/riscv.h"
#include "kernel/thread.h"

/* In entry.S. The FP unit must be on. */
void fp_save(struct fp_context *to);
void fp_load(const struct fp_context *from);

_Static_assert(offsetof(struct fp_context, fcsr) == 32 * sizeof(uint64_t),
               "entry.S and struct fp_context must agree");

static inline void fp_suspend(struct thread *thread)
{
    if ((csr_read(sstatus) & SSTATUS_FS) == SSTATUS_FS_DIRTY) fp_save(&thread->fp);
}

/* Both links must agree: the thread may have run elsewhere since, or be a new one at a dead owner's address.
 */
static inline void fp_resume(const struct thread *thread)
{
    csr_clear(sstatus, SSTATUS_FS);
    if (thread->fp_hart == this_hart() && this_hart()->fp_owner == thread) csr_set(sstatus, SSTATUS_FS_CLEAN);
}

/* Answers an illegal instruction. Returns false if the FP unit was not the reason. */
static inline bool fp_claim(struct thread *thread)
{
    if (csr_read(sstatus) & SSTATUS_FS) return false;
    csr_set(sstatus, SSTATUS_FS_CLEAN);
    if (!(csr_read(sstatus) & SSTATUS_FS)) return false; /* this hart has none */
    fp_load(&thread->fp);
    thread->fp_hart = this_hart();
    this_hart()->fp_owner = thread;
    fp_resume(thread);
    return true;
}
