#include "linux/memory.h"

#include "abi/page.h"
#include "abi/plan.h"

#include <errno.h>
#include <sys/mman.h>

enum { PAGE = RVBOX_PAGE_SIZE, GUEST_PROT_SEM = 8 };

static uint64_t sandbox_size(rvbox_sandbox *box) { return rvbox_sandbox_config_of(box)->size; }

static long errno_of(rvbox_status status)
{
    switch (status) {
    case RVBOX_OK: return 0;
    case RVBOX_ERR_ARGUMENT: return -EINVAL;
    case RVBOX_ERR_EXISTS: return -EEXIST;
    case RVBOX_ERR_SYSTEM: return -errno;
    default: return -ENOMEM;
    }
}

static long no_room(struct memory *memory, uint64_t needed)
{
    if (needed < PLAN_MAX_SIZE) memory->out_of_memory = true;
    return -ENOMEM;
}

bool memory_next_part(rvbox_sandbox *box, uint64_t *start, uint64_t end, rvbox_mapping *part)
{
    if (*start >= end || !rvbox_find_mapping(box, *start, part) || part->address >= end) return false;
    uint64_t from = part->address > *start ? part->address : *start;
    *start = part->address + part->length;
    *part = (rvbox_mapping){ from, (*start < end ? *start : end) - from, part->flags };
    return !(part->flags & MEMORY_GUARD) || memory_next_part(box, start, end, part);
}

static bool is_data(uint32_t flags)
{
    return (flags & (RVBOX_WRITE | RVBOX_SHARED | MEMORY_STACK)) == RVBOX_WRITE;
}

/* How many bytes of [start, end) are mapped, in all or as data. */
static uint64_t mapped_bytes(rvbox_sandbox *box, uint64_t start, uint64_t end, bool only_data)
{
    uint64_t total = 0;
    for (rvbox_mapping part; memory_next_part(box, &start, end, &part);)
        if (!only_data || is_data(part.flags)) total += part.length;
    return total;
}

uint64_t memory_mapped_bytes(rvbox_sandbox *box) { return mapped_bytes(box, 0, sandbox_size(box), false); }

/* Whether `added` may be mapped in place of the first `replaced` bytes at its address. Pages with no
 * permission count towards `limit`, since they keep what was written to them. */
static bool within_limits(struct memory *memory, rvbox_mapping added, uint64_t replaced)
{
    for (int only_data = 0; only_data <= is_data(added.flags); only_data++) {
        uint64_t limit = only_data ? memory->data_limit : memory->limit;
        if (!limit) continue;
        uint64_t now = mapped_bytes(memory->box, 0, sandbox_size(memory->box), only_data),
                 freed = mapped_bytes(memory->box, added.address, added.address + replaced, only_data);
        if (added.length > freed && !span_fits(now - freed, added.length, limit)) return false;
    }
    return true;
}

long memory_check_mapped(rvbox_sandbox *box, uint64_t address, uint64_t *length)
{
    if (address % PAGE) return -EINVAL;
    if (!span_fits(address, *length, sandbox_size(box))) return -ENOMEM;
    *length = align_up(*length, PAGE);
    return mapped_bytes(box, address, address + *length, false) == *length ? 0 : -ENOMEM;
}

long memory_brk(struct memory *memory, const uint64_t *args)
{
    uint64_t wanted = args[0];
    if (wanted < memory->brk_start || wanted > sandbox_size(memory->box)) return (long)memory->brk;
    uint64_t old_end = align_up(memory->brk, PAGE), new_end = align_up(wanted, PAGE);
    bool moved = true;
    if (new_end < old_end) moved = !rvbox_unmap(memory->box, new_end, old_end - new_end);
    if (new_end > old_end) {
        rvbox_mapping added = { old_end, new_end - old_end, RVBOX_READ | RVBOX_WRITE };
        if (!within_limits(memory, added, 0)) return (long)memory->brk;
        moved = !rvbox_map(memory->box, &added, RVBOX_AT, -1, 0);
    }
    if (moved)
        memory->brk = wanted;
    else
        no_room(memory, wanted);
    return (long)memory->brk;
}

long memory_mmap(struct memory *memory, const uint64_t *args, int fd)
{
    uint64_t address = args[0], length = args[1], offset = args[5], size = sandbox_size(memory->box);
    int flags = (int)args[3], type = flags & MAP_TYPE;
    bool anonymous = flags & MAP_ANONYMOUS, fixed = flags & (MAP_FIXED | MAP_FIXED_NOREPLACE);

    if (offset % PAGE) return -EINVAL;
    if (!anonymous && fd < 0) return -EBADF;
    if (!length || (fixed && address % PAGE)) return -EINVAL;
    if (type != MAP_PRIVATE && type != MAP_SHARED && type != MAP_SHARED_VALIDATE) return -EINVAL;
    if (type == MAP_SHARED_VALIDATE && flags & MAP_SYNC) return -EOPNOTSUPP;
    if (flags & MAP_HUGETLB) return -ENOMEM;
    if (length > size) return no_room(memory, length);

    uint32_t perms = perm_effective(args[2] & PERM_ALL);
    rvbox_mapping mapping = { align_down(address, PAGE), align_up(length, PAGE),
                              perms | (type == MAP_PRIVATE ? 0 : RVBOX_SHARED) };
    if (!span_fits(mapping.address, mapping.length, size)) {
        if (fixed) return no_room(memory, address);
        mapping.address = 0;
    }
    if (fixed && !address) return -EPERM;
    if (!within_limits(memory, mapping, fixed ? mapping.length : 0)) return -ENOMEM;

    rvbox_placement placement = flags & MAP_FIXED_NOREPLACE ? RVBOX_AT : fixed ? RVBOX_OVER : RVBOX_ANYWHERE;
    rvbox_status status =
        rvbox_map(memory->box, &mapping, placement, anonymous ? -1 : fd, anonymous ? 0 : offset);
    if (status == RVBOX_ERR_RANGE) return no_room(memory, length);
    return status ? errno_of(status) : (long)mapping.address;
}

long memory_munmap(struct memory *memory, const uint64_t *args)
{
    /* Linux has 2^38 bytes or more, and there is nothing to unmap in those past the sandbox. */
    const uint64_t linux_size = UINT64_C(1) << 56;
    uint64_t address = args[0], length = args[1], size = sandbox_size(memory->box);
    if (address % PAGE || !length || !span_fits(address, length, linux_size)) return -EINVAL;
    if (address >= size) return 0;
    if (length > size - address) length = size - address;
    return errno_of(rvbox_unmap(memory->box, address, align_up(length, PAGE)));
}

long memory_mremap(struct memory *memory, const uint64_t *args)
{
    uint64_t address = args[0], length = args[1], size = sandbox_size(memory->box);
    int flags = (int)args[3];
    bool fixed = flags & MREMAP_FIXED, may_move = flags & MREMAP_MAYMOVE;
    if (flags & ~(MREMAP_FIXED | MREMAP_MAYMOVE) || (fixed && (!may_move || args[4] % PAGE))) return -EINVAL;
    if (address % PAGE || !length || !args[2]) return -EINVAL;
    if (memory_check_mapped(memory->box, address, &length)) return -EFAULT;
    if (args[2] > size) return no_room(memory, args[2]);

    rvbox_mapping to = { fixed ? args[4] : address, align_up(args[2], PAGE), 0 };
    if (fixed && (!span_fits(to.address, to.length, size) ||
                  spans_overlap(address, address + length, to.address, to.address + to.length)))
        return -EINVAL;
    rvbox_mapping source = { 0 };
    rvbox_find_mapping(memory->box, address, &source);
    if (!within_limits(memory, (rvbox_mapping){ address, to.length, source.flags }, length)) return -ENOMEM;

    rvbox_placement placement = fixed ? RVBOX_OVER : may_move ? RVBOX_ANYWHERE : RVBOX_AT;
    switch (rvbox_remap(memory->box, address, length, &to, placement)) {
    case RVBOX_OK: return (long)to.address;
    case RVBOX_ERR_ARGUMENT: return -EFAULT;
    case RVBOX_ERR_RANGE: return may_move ? no_room(memory, to.length) : -ENOMEM;
    default: return -ENOMEM;
    }
}

long memory_mprotect(struct memory *memory, const uint64_t *args)
{
    uint64_t address = args[0], length = args[1], prot = args[2];
    if (prot & ~(uint64_t)(PERM_ALL | GUEST_PROT_SEM | PROT_GROWSDOWN)) return -EINVAL;
    long error = memory_check_mapped(memory->box, address, &length);
    if (error || !length) return error;

    /* The dynamic linker makes the whole stack executable by naming its top page. */
    rvbox_mapping first = { 0 };
    rvbox_find_mapping(memory->box, address, &first);
    if (prot & PROT_GROWSDOWN) {
        if (!(first.flags & MEMORY_STACK)) return -EINVAL;
        length += address - first.address;
        address = first.address;
    }
    uint32_t flags = (first.flags & ~PERM_ALL) | (prot & PERM_ALL);
    if (memory->data_limit && !within_limits(memory, (rvbox_mapping){ address, length, flags }, length))
        return -ENOMEM;
    return errno_of(rvbox_protect(memory->box, address, length, perm_effective(prot & PERM_ALL)));
}

/* As on Linux, a hole does not keep the pages around it from being discarded. */
static long discard(rvbox_sandbox *box, uint64_t start, uint64_t end, uint32_t refused_flags)
{
    long error = 0;
    for (rvbox_mapping part; !error && memory_next_part(box, &start, end, &part);)
        error =
            part.flags & refused_flags ? -EINVAL : errno_of(rvbox_discard(box, part.address, part.length));
    return error;
}

long memory_madvise(struct memory *memory, const uint64_t *args)
{
    uint64_t address = args[0], length = args[1];
    long error = memory_check_mapped(memory->box, address, &length);
    if (error == -EINVAL || !span_fits(address, length, UINT64_MAX - PAGE)) return -EINVAL;
    uint64_t end = align_up(address + length, PAGE);
    switch ((int)args[2]) {
    case MADV_DONTNEED: return discard(memory->box, address, end, 0) ?: error;
    case MADV_FREE: return discard(memory->box, address, end, RVBOX_FILE | RVBOX_SHARED) ?: error;
    /* Hints, which change no result. */
    case MADV_NORMAL:
    case MADV_RANDOM:
    case MADV_SEQUENTIAL:
    case MADV_WILLNEED:
    case MADV_DONTFORK:
    case MADV_DOFORK:
    case MADV_MERGEABLE:
    case MADV_UNMERGEABLE:
    case MADV_HUGEPAGE:
    case MADV_NOHUGEPAGE:
    case MADV_DONTDUMP:
    case MADV_DODUMP:
    case MADV_COLD:
    case MADV_PAGEOUT: return error;
    default: return -EINVAL;
    }
}
