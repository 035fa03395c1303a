#include "kernel/trap.h"

#include "abi/trap.h"
#include "kernel/process.h"
#include "kernel/sched.h"
#include "kernel/shared/board.h"
#include "kernel/syscalls.h"
#include "kernel/tlb.h"
#include "kernel/units.h"

static void fault(struct thread *thread, enum trap_kind kind, word address)
{
    process_end(thread->process, FAULTED, kind, address, thread->context.x[REG_PC]);
}

/* The tables allow the access, so this hart may have cached the entry before another changed it. If nothing
 * has changed since the last such flush, that is not the reason. */
static bool flush_and_retry(struct thread *thread, word va)
{
    struct space *space = &thread->process->space;
    if (thread->has_retried && thread->retried_va == va && thread->retried_version == space->version)
        return false;
    thread->has_retried = true;
    thread->retried_va = va;
    thread->retried_version = space->version;
    tlb_flush_page(space, page_down(va));
    return true;
}

static void page_fault(struct thread *thread, word va, unsigned perm, enum trap_kind kind)
{
    struct space *space = &thread->process->space;
    word version = space->version;
    enum error error = space_touch(space, va, perm);
    bool was_backed = space->version != version;
    if (error == ERR_NO_MEMORY)
        fault(thread, TRAP_OUT_OF_MEMORY, va);
    else if (error || !(was_backed || flush_and_retry(thread, va)))
        fault(thread, kind, va);
}

static __attribute__((noinline)) void exception(struct thread *thread, word cause, word address)
{
    word pc = thread->context.x[REG_PC];
    switch (cause) {
    case CAUSE_LOAD_PAGE_FAULT: page_fault(thread, address, PERM_R, TRAP_LOAD_FAULT); break;
    case CAUSE_STORE_PAGE_FAULT: page_fault(thread, address, PERM_W, TRAP_STORE_FAULT); break;
    case CAUSE_FETCH_PAGE_FAULT:
        if (pc == EXIT_THREAD)
            thread_exit(thread, thread->context.x[REG_A0]);
        else
            page_fault(thread, address, PERM_X, TRAP_FETCH_FAULT);
        break;
    case CAUSE_ILLEGAL_INSTRUCTION: {
        enum error error = units_claim(thread);
        if (error) fault(thread, error == ERR_NO_MEMORY ? TRAP_OUT_OF_MEMORY : TRAP_ILLEGAL_INSTRUCTION, pc);
        break;
    }
    case CAUSE_BREAKPOINT: fault(thread, TRAP_BREAKPOINT, pc); break;
    case CAUSE_LOAD_MISALIGNED: /* the hart or the firmware carries out every other misaligned access */
    case CAUSE_STORE_MISALIGNED: fault(thread, TRAP_MISALIGNED_ATOMIC, address); break;
    default: fault(thread, TRAP_BUS_ERROR, address);
    }
}

void trap_from_user(void)
{
    kernel_lock();
    struct thread *thread = this_hart()->thread; /* NULL if another hart killed it while this one waited */
    word cause = csr_read(scause);
    if (__builtin_expect(thread && cause == CAUSE_USER_ECALL, true))
        syscall_dispatch(thread);
    else if (thread && !(cause & CAUSE_INTERRUPT))
        exception(thread, cause, csr_read(stval));
    else
        sched_interrupt();
    return_to_user(sched_resume());
}

/* The kernel touches no user mapping and maps its own in advance, so its faults are never retried. */
void trap_from_kernel(void)
{
    panic("kernel fault: cause %lu at 0x%lx, pc 0x%lx", csr_read(scause), csr_read(stval), csr_read(sepc));
}
