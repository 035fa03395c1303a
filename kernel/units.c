#include "kernel/units.h"

#include "kernel/process.h"

/* In entry.S. The unit must be on. */
void fp_save(struct fp_context *to);
void fp_load(const struct fp_context *from);
void vector_save(struct vector_context *to);
void vector_load(const struct vector_context *from);

_Static_assert(offsetof(struct fp_context, fcsr) == 32 * sizeof(uint64_t) &&
                   offsetof(struct vector_context, vcsr) == 4 * WORD_SIZE,
               "entry.S and the contexts must agree");

static bool has_vectors, has_cache_blocks;

/* Vector registers that do not fit in a frame stay off. */
void units_init(const struct handoff *boot)
{
    if (boot) has_cache_blocks = boot->has_cache_blocks;
    if (has_cache_blocks) csr_write(senvcfg, SENVCFG_CACHE_BLOCKS);
    if (!boot || !boot->has_vectors) return;
    csr_set(sstatus, SSTATUS_VS_CLEAN);
    has_vectors = 32 * csr_read(vlenb) <= PAGE_SIZE;
    csr_clear(sstatus, SSTATUS_VS);
}

__attribute__((noinline)) void units_save(struct thread *thread)
{
    word status = csr_read(sstatus);
    if ((status & SSTATUS_FS) == SSTATUS_FS_DIRTY) fp_save(&thread->fp);
    /* QEMU leaves the unit clean after an instruction that changes only the flags, such as fcvt.l.d. */
    if ((status & SSTATUS_FS) == SSTATUS_FS_CLEAN) thread->fp.fcsr = csr_read(fcsr);
    if ((status & SSTATUS_VS) == SSTATUS_VS_DIRTY) vector_save(&thread->vector);
}

/* Instructions are not decoded. One that traps again with the FP unit on is taken for a vector instruction.
 */
enum error units_claim(struct thread *thread)
{
    if (csr_read(sstatus) & SSTATUS_FS) {
        if (!has_vectors || thread->vector.registers) return ERR_INVALID;
        units_save(thread);
        thread->vector =
            (struct vector_context){ frame_alloc(thread->process->space.account), .vtype = VTYPE_ILLEGAL };
        if (!thread->vector.registers) return ERR_NO_MEMORY;
    }
    thread->units_hart = this_hart();
    this_hart()->units_owner = thread;
    units_resume(thread);
    if (!(csr_read(sstatus) & SSTATUS_FS)) return ERR_INVALID; /* this hart has no FP unit */
    fp_load(&thread->fp);
    if (thread->vector.registers) vector_load(&thread->vector);
    units_resume(thread); /* loading made them dirty */
    return OK;
}
