/* The floating-point and vector units, whose state is switched lazily.
 *
 * A thread runs with both off unless the hart's registers already hold its values, so its first use of either
 * traps and loads them. They are saved only if it changed them. The kernel itself uses neither. */
#pragma once

#include "kernel/hart.h"
#include "kernel/shared/riscv.h"
#include "kernel/thread.h"

/* Sets up the calling hart's optional extensions. The handoff is NULL on all but the first. */
void units_init(const struct handoff *boot);

/* Saves what the running thread has changed. */
void units_save(struct thread *thread);

/* Answers an illegal instruction by turning a unit on. Fails with ERR_INVALID if none was off, or with
 * ERR_NO_MEMORY. */
enum error units_claim(struct thread *thread);

/* Both links must agree: the thread may have run elsewhere since, or be a new one at a dead owner's address.
 */
static inline void units_resume(const struct thread *thread)
{
    csr_clear(sstatus, SSTATUS_FS | SSTATUS_VS);
    if (thread->units_hart == this_hart() && this_hart()->units_owner == thread)
        csr_set(sstatus, SSTATUS_FS_CLEAN | (thread->vector.registers ? SSTATUS_VS_CLEAN : 0));
}
