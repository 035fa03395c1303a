/* The memory calls of a process. */
#include "abi/page.h"
#include "linux/family.h"
#include "linux/signals.h"

#include <linux/membarrier.h>
#include <sys/mman.h>

/* Takes the address space's lock and applies the caller's RLIMIT_AS: after a vfork, two processes with
 * different limits share this memory. A memory limit of 0 means none, hence the `| 1`. */
static void lock_memory(struct process *process)
{
    uint64_t limit = family_limits(process)->address_space.rlim_cur;
    pthread_mutex_lock(&process->space->lock);
    process->space->memory.limit = limit == RLIM_INFINITY ? 0 : limit | 1;
}

static long under_lock(struct call *call, long (*serve)(struct memory *, const uint64_t *))
{
    lock_memory(call->process);
    long result = serve(&call->process->space->memory, call->raw);
    pthread_mutex_unlock(&call->process->space->lock);
    return result;
}

long sys_brk(struct call *call) { return under_lock(call, memory_brk); }
long sys_munmap(struct call *call) { return under_lock(call, memory_munmap); }
long sys_mremap(struct call *call) { return under_lock(call, memory_mremap); }
long sys_mprotect(struct call *call) { return under_lock(call, memory_mprotect); }
long sys_madvise(struct call *call) { return under_lock(call, memory_madvise); }

long sys_mmap(struct call *call)
{
    struct file *file = call->raw[3] & MAP_ANONYMOUS ? NULL : call->file[4];
    /* A plugin's calls come with no hart, and its host keeps the signals. */
    if (call->raw[3] & MAP_SHARED && call->thread->hart) signals_catch_fatal(call->process);
    lock_memory(call->process);
    long result = memory_mmap(&call->process->space->memory, call->raw, file ? file->host : -1);
    /* A library is whole once the dynamic linker closes it. */
    if (result >= 0 && file && call->raw[2] & PROT_EXEC && called_by_linker(call->thread)) {
        file->holds_code = true;
        file->code_address = (uint64_t)result;
        file->code_offset = call->raw[5];
    }
    pthread_mutex_unlock(&call->process->space->lock);
    return result;
}

/* Replaces the guest range in the first two arguments by the host pages that cover it. */
static long convert_range(struct call *call)
{
    uint64_t address = call->raw[0], length = call->raw[1], page = (uint64_t)getpagesize();
    long error = memory_check_mapped(call->box, address, &length);
    if (error) return error;
    call->arg[1].n = length ? (long)(align_up(address + length, page) - align_down(address, page)) : 0;
    call->arg[0].p = guest_span(align_down(address, page), call->arg[1].n);
    return call->arg[0].p ? 0 : -ENOMEM;
}

long sys_msync(struct call *call)
{
    long error = convert_range(call);
    return error ? error : call_forward(call, SYS_msync);
}

/* Locking pins the host's memory, so without --host these calls only check their range. */
static long lock_pages(struct call *call, long number)
{
    call->raw[1] += call->raw[0] % RVBOX_PAGE_SIZE;
    call->raw[0] -= call->raw[0] % RVBOX_PAGE_SIZE;
    long error = convert_range(call);
    return error || !policy_allows(RIGHT_PRIVILEGES) ? error : call_forward(call, number);
}

long sys_mlock(struct call *call) { return lock_pages(call, SYS_mlock); }
long sys_munlock(struct call *call) { return lock_pages(call, SYS_munlock); }

/* Every mapped page counts as resident: the truth would tell of the host's page cache. */
long sys_mincore(struct call *call)
{
    uint8_t resident[RVBOX_PAGE_SIZE];
    uint64_t length = call->raw[1];
    long error = memory_check_mapped(call->box, call->raw[0], &length);
    memset(resident, 1, sizeof resident);
    for (uint64_t done = 0, pages = length / RVBOX_PAGE_SIZE; !error && done < pages; done += sizeof resident)
        error = guest_write(call->raw[2] + done, resident,
                            pages - done < sizeof resident ? pages - done : sizeof resident);
    return error;
}

long sys_riscv_flush_icache(struct call *call)
{
    enum { LOCAL = 1 };
    if (call->raw[2] & ~(uint64_t)LOCAL) return -EINVAL;
    rvbox_sandbox_flush_code(call->box);
    return 0;
}

long sys_membarrier(struct call *call)
{
    long result = call_forward(call, SYS_membarrier);
    /* SYNC_CORE acts as a fence.i on every hart. */
    if (!result && (int)call->raw[0] == MEMBARRIER_CMD_PRIVATE_EXPEDITED_SYNC_CORE)
        rvbox_sandbox_flush_code(call->box);
    return result;
}
