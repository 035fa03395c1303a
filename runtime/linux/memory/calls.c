/* The memory calls of a process. */
#include "abi/page.h"
#include "core/sandbox.h"
#include "linux/family.h"
#include "linux/signals.h"

#include <linux/membarrier.h>
#include <sys/mman.h>
#include <sys/shm.h>

/* A limit of 0 means none to memory/mmap.c, hence the `| 1`. */
static uint64_t as_limit(struct rlimit limit)
{
    return limit.rlim_cur == RLIM_INFINITY ? 0 : limit.rlim_cur | 1;
}

/* Takes the address space's lock and applies the caller's limits: after a vfork, two processes with different
 * ones share this memory. */
static void lock_memory(struct process *process)
{
    const struct limits *limits = family_limits(process);
    pthread_mutex_lock(&process->space->lock);
    process->space->memory.limit = as_limit(limits->address_space);
    process->space->memory.data_limit = as_limit(limits->data);
}

/* Locks the mapped pages of a range as mlockall() with these flags does, and like it ignores those that
 * cannot be read in. */
static long pin(uint64_t start, uint64_t end, int flags)
{
    for (rvbox_mapping part; memory_next_part(current_space()->memory.box, &start, end, &part);) {
        void *pages = guest_pointer(part.address);
        if (mlock2(pages, part.length, MLOCK_ONFAULT)) return -errno;
        if (!(flags & MCL_ONFAULT)) mlock(pages, part.length);
    }
    return 0;
}

static long under_lock(struct call *call, long (*serve)(struct memory *, const uint64_t *))
{
    lock_memory(call->process);
    long result = serve(&call->process->space->memory, call->raw);
    pthread_mutex_unlock(&call->process->space->lock);
    return result;
}

static long move_break(struct memory *memory, const uint64_t *args)
{
    uint64_t old = memory->brk;
    long result = memory_brk(memory, args);
    if (current_space()->future_locks) pin(old, memory->brk, current_space()->future_locks);
    return result;
}

/* Serves the advice about fork too, which a plugin has no use for. */
static long advise(struct memory *memory, const uint64_t *args)
{
    int advice = (int)args[2];
    bool sets = advice == MADV_DONTFORK || advice == MADV_WIPEONFORK;
    uint32_t mark = advice == MADV_DONTFORK || advice == MADV_DOFORK         ? MEMORY_NOT_FORKED
                    : advice == MADV_WIPEONFORK || advice == MADV_KEEPONFORK ? MEMORY_WIPED_ON_FORK
                                                                             : 0;
    if (!mark) return memory_madvise(memory, args);
    uint64_t at = args[0], length = args[1];
    long error = memory_check_mapped(memory->box, at, &length);
    current_space()->has_fork_advice |= sets;
    for (rvbox_mapping part; !error && memory_next_part(memory->box, &at, args[0] + length, &part);) {
        if (advice == MADV_WIPEONFORK && part.flags & (RVBOX_FILE | RVBOX_SHARED)) return -EINVAL;
        if (sandbox_mark(memory->box, part.address, part.length, mark, sets ? mark : 0)) error = -ENOMEM;
    }
    return error;
}

void memory_after_fork(struct address_space *space)
{
    rvbox_sandbox *box = space->memory.box;
    uint64_t at = 0;
    space->future_locks = 0;
    for (rvbox_mapping part; space->has_fork_advice && memory_next_part(box, &at, UINT64_MAX, &part);)
        if (part.flags & MEMORY_NOT_FORKED)
            rvbox_unmap(box, part.address, part.length);
        else if (part.flags & MEMORY_WIPED_ON_FORK)
            rvbox_discard(box, part.address, part.length);
}

long sys_brk(struct call *call) { return under_lock(call, move_break); }
long sys_munmap(struct call *call) { return under_lock(call, memory_munmap); }
long sys_mremap(struct call *call) { return under_lock(call, memory_mremap); }
long sys_mprotect(struct call *call) { return under_lock(call, memory_mprotect); }
long sys_madvise(struct call *call) { return under_lock(call, advise); }

long sys_mmap(struct call *call)
{
    struct file *file = call->raw[3] & MAP_ANONYMOUS ? NULL : call->file[4];
    /* A plugin's calls come with no hart, and its host keeps the signals. */
    if (call->raw[3] & MAP_SHARED && call->thread->hart) signals_catch_fatal(call->process);
    lock_memory(call->process);
    long result = memory_mmap(&call->process->space->memory, call->raw, file ? file->host : -1);
    int locks = call->process->space->future_locks;
    if (result >= 0 && locks) pin(result, result + call->raw[1], locks);
    /* A library is whole once the dynamic linker closes it. */
    if (result >= 0 && file && call->raw[2] & PROT_EXEC && called_by_linker(call->thread)) {
        file->holds_code = true;
        file->code_address = (uint64_t)result;
        file->code_offset = call->raw[5];
    }
    pthread_mutex_unlock(&call->process->space->lock);
    return result;
}

/* Maps shared memory of the segment's size by the usual rules, then puts the segment in its place. */
static long attach(struct memory *memory, const uint64_t *args)
{
    static uint16_t attachments;
    int id = (int)args[0], flags = (int)args[2];
    uint64_t page = rvbox_sandbox_config_of(memory->box)->page_size;
    uint64_t address = flags & SHM_RND ? align_down(args[1], page) : args[1];
    struct shmid_ds status;
    if (shmctl(id, IPC_STAT, &status)) return -errno;
    if (address % page || (!address && flags & SHM_REMAP)) return -EINVAL;
    uint64_t length = align_up(status.shm_segsz, page);
    int prot = PROT_READ | (flags & SHM_RDONLY ? 0 : PROT_WRITE) | (flags & SHM_EXEC ? PROT_EXEC : 0);
    int placement = !address ? 0 : flags & SHM_REMAP ? MAP_FIXED : MAP_FIXED_NOREPLACE;
    long at = memory_mmap(
        memory, (uint64_t[]){ address, length, prot, MAP_SHARED | MAP_ANONYMOUS | placement, 0, 0 }, -1);
    if (at < 0) return at == -EEXIST ? -EINVAL : at;

    attachments = attachments % INT16_MAX + 1;
    long error = sandbox_mark(memory->box, at, length, 0, (uint32_t)attachments << MEMORY_SEGMENT_SHIFT)
                     ? -ENOMEM
                     : host_result((long)shmat(id, guest_pointer(at), (flags & SHM_RDONLY) | SHM_REMAP));
    if (error >= 0) return at;
    rvbox_unmap(memory->box, at, length);
    return error;
}

static long detach(struct memory *memory, const uint64_t *args)
{
    rvbox_mapping part;
    if (!rvbox_find_mapping(memory->box, args[0], &part) || part.address != args[0]) return -EINVAL;
    uint32_t attachment = part.flags >> MEMORY_SEGMENT_SHIFT;
    for (uint64_t at = args[0]; attachment && memory_next_part(memory->box, &at, UINT64_MAX, &part) &&
                                part.flags >> MEMORY_SEGMENT_SHIFT == attachment;)
        rvbox_unmap(memory->box, part.address, part.length);
    return attachment ? 0 : -EINVAL;
}

long sys_shmat(struct call *call)
{
    signals_catch_fatal(call->process);
    return under_lock(call, attach);
}

long sys_shmdt(struct call *call) { return under_lock(call, detach); }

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

long sys_msync(struct call *call) { return convert_range(call) ?: call_pass_on(call); }

/* Locking pins the host's memory, so without --host these calls only check their range. */
long sys_mlock(struct call *call)
{
    call->raw[1] += call->raw[0] % RVBOX_PAGE_SIZE;
    call->raw[0] -= call->raw[0] % RVBOX_PAGE_SIZE;
    long error = convert_range(call);
    return error || !policy_allows(RIGHT_PRIVILEGES) ? error : call_pass_on(call);
}

long sys_munlock(struct call *call) { return sys_mlock(call); }

long sys_mlockall(struct call *call)
{
    int flags = (int)call->raw[0];
    if (flags & ~(MCL_CURRENT | MCL_FUTURE | MCL_ONFAULT) || !(flags & ~MCL_ONFAULT)) return -EINVAL;
    if (!policy_allows(RIGHT_PRIVILEGES)) return 0;
    long error = flags & MCL_CURRENT ? pin(0, UINT64_MAX, flags) : 0;
    if (!error) call->process->space->future_locks = flags & MCL_FUTURE ? flags : 0;
    return error;
}

long sys_munlockall(struct call *call)
{
    call->process->space->future_locks = 0;
    return call_pass_on(call);
}

/* In a sandbox every mapped page counts as resident: the truth would tell of the host's page cache. So it
 * does where the host's pages are larger than the guest's. */
long sys_mincore(struct call *call)
{
    uint8_t resident[RVBOX_PAGE_SIZE];
    uint64_t length = call->raw[1];
    long error = memory_check_mapped(call->box, call->raw[0], &length);
    if (!error && policy_allows(RIGHT_PRIVILEGES) && getpagesize() == RVBOX_PAGE_SIZE)
        return HOST_CALL(mincore, guest_pointer(call->raw[0]), length, guest_pointer(call->raw[2]));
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
    long result = call_pass_on(call);
    /* SYNC_CORE acts as a fence.i on every hart. */
    if (!result && (int)call->raw[0] == MEMBARRIER_CMD_PRIVATE_EXPEDITED_SYNC_CORE)
        rvbox_sandbox_flush_code(call->box);
    return result;
}
