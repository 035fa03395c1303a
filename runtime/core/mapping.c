/* The mapping calls: each checks, changes the record of guest pages, and then has pages.c follow it. */
#include "core/code_map.h"
#include "core/pages.h"
#include "support/error.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

_Static_assert((int)RVBOX_READ == PERM_R && (int)RVBOX_WRITE == PERM_W && (int)RVBOX_EXEC == PERM_X, "");

enum { SHED_ALLOWANCE = 16 };

#define LOCKED(box, call)                                                                                    \
    ({                                                                                                       \
        pthread_mutex_lock(&(box)->lock);                                                                    \
        rvbox_status result = (call);                                                                        \
        pthread_mutex_unlock(&(box)->lock);                                                                  \
        result;                                                                                              \
    })

bool ranges_reserve(struct ranges *set, size_t count)
{
    if (count <= set->capacity) return true;
    struct range *items = reallocarray(set->items, 2 * count, sizeof *items);
    if (items) *set = (struct ranges){ items, set->count, 2 * count };
    return items;
}

static rvbox_status host_failure(void)
{
    return rvbox_fail(RVBOX_ERR_SYSTEM, "the host refused to map guest memory%s: %m",
                      errno == ENOMEM ? " (see vm.max_map_count)" : "");
}

static rvbox_status over_budget(const rvbox_sandbox *box)
{
    return rvbox_fail(RVBOX_ERR_LIMIT, "the sandbox has used its budget of %u host mappings",
                      box->config.max_mappings);
}

static rvbox_status bad_range(uint64_t address, uint64_t length, const char *why)
{
    return rvbox_fail(RVBOX_ERR_RANGE, "%" PRIu64 " bytes at guest address 0x%" PRIx64 " %s", length, address,
                      why);
}

static rvbox_status check_range(const rvbox_sandbox *box, uint64_t address, uint64_t length)
{
    if ((address | length) % RVBOX_PAGE_SIZE || !length)
        return rvbox_fail(RVBOX_ERR_ARGUMENT, "a guest range must be one or more whole pages");
    return span_fits(address, length, box->config.size) ? RVBOX_OK
                                                        : bad_range(address, length, "pass the end");
}

static rvbox_status check_mapped(const rvbox_sandbox *box, uint64_t address, uint64_t length)
{
    rvbox_status st = check_range(box, address, length);
    if (st || ranges_covers(&box->mapped, address, address + length, 0)) return st;
    return bad_range(address, length, "are not all mapped");
}

static bool any_has(const rvbox_sandbox *box, uint64_t start, uint64_t end, uint32_t flags)
{
    for (const struct range *r = ranges_next(&box->mapped, start); r && r->start < end;
         r = ranges_next(&box->mapped, r->end))
        if (r->attrs & flags) return true;
    return false;
}

bool sandbox_shares(rvbox_sandbox *box, uint64_t address, uint64_t length)
{
    pthread_mutex_lock(&box->lock);
    bool shares = any_has(box, address, address + length, RVBOX_SHARED);
    pthread_mutex_unlock(&box->lock);
    return shares;
}

/* Before a range changes: charges the budget of host mappings, allocates what recording the change needs, and
 * invalidates the translated code in the range. */
static rvbox_status prepare(rvbox_sandbox *box, uint64_t start, uint64_t end, uint32_t new_flags,
                            uint32_t allowance)
{
    struct ranges *set = &box->mapped;
    if (new_flags & RVBOX_SHARED) sandbox_note_shared(box, new_flags & PERM_W);
    if (!pages_charge(box, allowance)) return over_budget(box);
    if (!ranges_reserve(set, set->count + 2 * RANGES_MAX_GROWTH) || !origins_reserve(&box->origins))
        return fail_out_of_memory();
    uint64_t page = box->config.page_size;
    if (!(new_flags & RVBOX_EXEC) && !any_has(box, align_down(start, page), align_up(end, page), RVBOX_EXEC))
        return RVBOX_OK;
    return code_retire(box, start, end, new_flags & RVBOX_WRITE);
}

/* Empties a prepared range. */
static bool release(rvbox_sandbox *box, uint64_t start, uint64_t end)
{
    ranges_clear(&box->mapped, start, end);
    origins_clear(&box->origins, start, end);
    return pages_release(box, start, end);
}

static rvbox_status unmap(rvbox_sandbox *box, uint64_t address, uint64_t length)
{
    rvbox_status st = check_range(box, address, length);
    if (st || ranges_is_free(&box->mapped, address, address + length)) return st;
    /* Removing a mapping frees host mappings, so it may exceed the budget briefly. Splitting one may not. */
    const struct range *first = ranges_find(&box->mapped, address);
    bool splits = first && first->start < address && first->end > address + length;
    if ((st = prepare(box, address, address + length, 0, splits ? 0 : SHED_ALLOWANCE))) return st;
    return release(box, address, address + length) ? RVBOX_OK : host_failure();
}

/* Checks mapping->address, or chooses one for RVBOX_ANYWHERE. */
static rvbox_status place(const rvbox_sandbox *box, rvbox_mapping *mapping, rvbox_placement placement)
{
    uint64_t page = box->config.page_size, high = box->config.size - page;
    uint64_t start = mapping->address, end = start + mapping->length;
    if (!mapping->length || (mapping->length | start) % RVBOX_PAGE_SIZE)
        return check_range(box, start, mapping->length);
    bool fits = start >= page && span_fits(start, mapping->length, high);
    if (placement == RVBOX_ANYWHERE) {
        if (fits && start % page == 0 && ranges_is_free(&box->mapped, start, align_up(end, page)))
            return RVBOX_OK;
        /* A gap this long holds enough whole host pages, however it is aligned. */
        uint64_t length = align_up(mapping->length, page), slack = page - RVBOX_PAGE_SIZE;
        if (mapping->length > high || !ranges_gap_down(&box->mapped, page, high, length + slack, &start))
            return bad_range(0, mapping->length, "or anywhere else do not fit in the sandbox");
        mapping->address = align_up(start, page);
        return RVBOX_OK;
    }
    if (!fits) return bad_range(start, mapping->length, "do not fit in the sandbox");
    if (placement == RVBOX_AT && !ranges_is_free(&box->mapped, start, end))
        return rvbox_fail(RVBOX_ERR_EXISTS, "guest address 0x%" PRIx64 " is already mapped", start);
    if (any_has(box, align_down(start, page), start, RVBOX_SHARED) && start % page) goto shared;
    if (any_has(box, end, align_up(end, page), RVBOX_SHARED) && end % page) goto shared;
    return RVBOX_OK;
shared:
    return rvbox_fail(RVBOX_ERR_ARGUMENT, "a shared mapping needs whole host pages of %" PRIu64 " bytes",
                      page);
}

/* Reports the host's failure to fill a range, and leaves that empty. */
static rvbox_status abandon(rvbox_sandbox *box, uint64_t start, uint64_t end)
{
    rvbox_status st = host_failure();
    int cause = errno;
    release(box, start, end);
    errno = cause;
    return st;
}

/* Puts `staged`, or else zeroes, in a prepared range. */
static rvbox_status commit(rvbox_sandbox *box, const rvbox_mapping *mapping, void *staged)
{
    uint64_t start = mapping->address, end = start + mapping->length;
    bool was_free = ranges_is_free(&box->mapped, start, end);
    ranges_clear(&box->mapped, start, end);
    bool filled = staged ? pages_install(box, staged, start, end)
                         : (was_free || pages_release(box, start, end)) && pages_zero_edges(box, start, end);
    ranges_set(&box->mapped, start, end, perm_effective(mapping->flags));
    if (filled && pages_protect(box, start, end)) return RVBOX_OK;
    return abandon(box, start, end);
}

static bool is_settled_elf_file(int fd)
{
    char magic[SELFMAG];
    int seals = fcntl(fd, F_GET_SEALS);
    return ((fcntl(fd, F_GETFL) & O_ACCMODE) == O_RDONLY || (seals > 0 && seals & F_SEAL_WRITE)) &&
           pread(fd, magic, SELFMAG, 0) == SELFMAG && !memcmp(magic, ELFMAG, SELFMAG);
}

static rvbox_status map(rvbox_sandbox *box, rvbox_mapping *mapping, rvbox_placement placement, int fd,
                        uint64_t offset)
{
    rvbox_mapping m = *mapping;
    m.flags = (m.flags & ~(RVBOX_FILE | MAPS_ELF_FILE)) | (fd >= 0 ? RVBOX_FILE : 0);
    if (fd >= 0 && m.flags & RVBOX_EXEC && is_settled_elf_file(fd)) m.flags |= MAPS_ELF_FILE;
    if (m.flags & RVBOX_SHARED && placement != RVBOX_OVER && m.length < box->config.size)
        m.length = align_up(m.length, box->config.page_size);
    rvbox_status st;
    if ((st = place(box, &m, placement)) || (st = prepare(box, m.address, m.address + m.length, m.flags, 0)))
        return st;
    void *staged = NULL;
    if (m.flags & (RVBOX_FILE | RVBOX_SHARED) && !(staged = pages_stage(box, &m, fd, offset)))
        return host_failure();
    uint64_t end = m.address + m.length;
    origins_clear(&box->origins, m.address, end);
    if ((st = commit(box, &m, staged))) return st;
    /* With larger host pages, the kernel cannot restore a single discarded guest page, so record its
     * origin. */
    if (fd >= 0 && !(m.flags & RVBOX_SHARED) && box->config.page_size != RVBOX_PAGE_SIZE &&
        !origins_add_file(&box->origins, m.address, end, fd, offset, pages_can_map(box, &m, offset)))
        return abandon(box, m.address, end);
    mapping->address = m.address;
    return RVBOX_OK;
}

/* Goes range by range, as Linux does, so a failure of the host's leaves the earlier ones changed. */
static rvbox_status protect(rvbox_sandbox *box, uint64_t address, uint64_t length, uint32_t cleared,
                            uint32_t set)
{
    rvbox_status st = check_mapped(box, address, length);
    for (uint64_t at = address, end; !st && at < address + length; at = end) {
        struct range old = *ranges_find(&box->mapped, at);
        uint32_t attrs = (old.attrs & ~cleared) | set;
        end = old.end < address + length ? old.end : address + length;
        if (attrs == old.attrs || (st = prepare(box, at, end, attrs, 0))) continue;
        ranges_set(&box->mapped, at, end, attrs);
        if (pages_protect(box, at, end)) continue;
        st = host_failure();
        int cause = errno;
        ranges_set(&box->mapped, at, end, old.attrs);
        pages_protect(box, at, end);
        errno = cause;
    }
    return st;
}

static rvbox_status discard(rvbox_sandbox *box, uint64_t address, uint64_t length)
{
    uint64_t end = address + length;
    rvbox_status st = check_mapped(box, address, length);
    if (st) return st;
    for (struct range part = { .end = address }; !st && part.end < end;) {
        const struct range *r = ranges_find(&box->mapped, part.end);
        part = (struct range){ part.end, r->end < end ? r->end : end, r->attrs };
        if (pages_may_hide_files(box) && !pages_charge(box, 0))
            st = over_budget(box);
        else if (!pages_discard(box, part))
            st = host_failure();
    }
    if (any_has(box, address, end, RVBOX_EXEC)) code_recheck(box, address, end);
    return st;
}

static rvbox_status remap(rvbox_sandbox *box, uint64_t address, uint64_t length, rvbox_mapping *to,
                          rvbox_placement placement)
{
    rvbox_status st = check_range(box, address, length);
    const struct range *source = st ? NULL : ranges_find(&box->mapped, address);
    if (!source || source->end < address + length || !to->length || to->length % RVBOX_PAGE_SIZE)
        return rvbox_fail(RVBOX_ERR_ARGUMENT, "only whole pages of one mapping can be remapped");
    rvbox_mapping m = { placement == RVBOX_OVER ? to->address : address, to->length, source->attrs };

    bool in_place = placement != RVBOX_OVER;
    if (in_place && m.length <= length) {
        if (m.length < length && (st = unmap(box, address + m.length, length - m.length))) return st;
        goto done;
    }
    if (in_place) {
        rvbox_mapping tail = { address + length, m.length - length, m.flags };
        st = place(box, &tail, RVBOX_AT);
        if (st && placement == RVBOX_AT) return st;
        in_place = !st;
        if (in_place && !(m.flags & (RVBOX_FILE | RVBOX_SHARED))) {
            if ((st = map(box, &tail, RVBOX_AT, -1, 0))) return st;
            goto done;
        }
    }
    if (!in_place && (st = place(box, &m, placement))) return st;
    if (!in_place && spans_overlap(address, address + length, m.address, m.address + m.length))
        return rvbox_fail(RVBOX_ERR_ARGUMENT, "a mapping cannot be moved onto itself");
    if ((st = prepare(box, m.address, m.address + m.length, m.flags, 0)) ||
        (st = prepare(box, address, address + length, 0, 0)))
        return st;
    uint64_t kept = length < m.length ? length : m.length;
    void *staged = pages_stage_from(box, address, kept, m.length, m.flags);
    if (!staged) return host_failure();
    if ((st = commit(box, &m, staged))) return st;
    if (!in_place) {
        origins_clear(&box->origins, m.address, m.address + m.length);
        origins_repeat(&box->origins, address, address + kept, m.address);
        if (!release(box, address, address + length)) return host_failure();
    }
done:
    to->address = m.address;
    return RVBOX_OK;
}

rvbox_status rvbox_map(rvbox_sandbox *box, rvbox_mapping *mapping, rvbox_placement placement, int fd,
                       uint64_t offset)
{
    return LOCKED(box, map(box, mapping, placement, fd, offset));
}

rvbox_status rvbox_unmap(rvbox_sandbox *box, uint64_t address, uint64_t length)
{
    return LOCKED(box, unmap(box, address, length));
}

rvbox_status rvbox_protect(rvbox_sandbox *box, uint64_t address, uint64_t length, uint32_t flags)
{
    return LOCKED(box, protect(box, address, length, PERM_ALL, perm_effective(flags & PERM_ALL)));
}

rvbox_status sandbox_mark(rvbox_sandbox *box, uint64_t address, uint64_t length, uint32_t cleared,
                          uint32_t set)
{
    return LOCKED(box, protect(box, address, length, cleared, set));
}

rvbox_status rvbox_discard(rvbox_sandbox *box, uint64_t address, uint64_t length)
{
    return LOCKED(box, discard(box, address, length));
}

rvbox_status rvbox_remap(rvbox_sandbox *box, uint64_t address, uint64_t length, rvbox_mapping *to,
                         rvbox_placement placement)
{
    return LOCKED(box, remap(box, address, length, to, placement));
}

bool rvbox_find_mapping(rvbox_sandbox *box, uint64_t address, rvbox_mapping *out)
{
    pthread_mutex_lock(&box->lock);
    const struct range *r = ranges_next(&box->mapped, address);
    if (r) *out = (rvbox_mapping){ r->start, r->end - r->start, r->attrs & ~MAPS_ELF_FILE };
    pthread_mutex_unlock(&box->lock);
    return r != NULL;
}
