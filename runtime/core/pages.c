#include "core/pages.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { ANONYMOUS = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, READ_WRITE = PROT_READ | PROT_WRITE };

/* No host page is executable; the interpreter reads the guest's code. */
static uint32_t host_protection(uint32_t perms)
{
    return perms & PERM_W ? READ_WRITE : perms & PERM_ALL ? PROT_READ : PROT_NONE;
}

uint32_t sandbox_page_perms(const rvbox_sandbox *box, uint64_t address)
{
    uint64_t start = align_down(address, box->config.page_size), end = start + box->config.page_size;
    uint32_t perms = 0;
    for (const struct range *r = ranges_next(&box->mapped, start); r && r->start < end;
         r = r->end < end ? ranges_next(&box->mapped, r->end) : NULL)
        perms |= r->attrs & PERM_ALL;
    return perms ? perms | PERM_R : 0;
}

bool sandbox_page_is_mutable(const rvbox_sandbox *box, uint64_t address)
{
    const struct range *r = ranges_find(&box->mapped, address);
    return !r || sandbox_page_perms(box, address) & PERM_W || r->attrs & RVBOX_SHARED ||
           (r->attrs & (RVBOX_FILE | MAPS_ELF_FILE)) == RVBOX_FILE;
}

bool sandbox_allows(rvbox_sandbox *box, uint64_t address, uint64_t length, uint32_t perms)
{
    bool allowed = true;
    pthread_mutex_lock(&box->lock);
    for (uint64_t done = 0; allowed && done < length;) {
        uint64_t at = (address + done) & box->mask;
        const struct range *r = ranges_find(&box->mapped, at);
        if (r && (r->attrs & perms) == perms) {
            done += r->end - at;
            continue;
        }
        allowed = (sandbox_page_perms(box, at) & perms) == perms;
        done += box->config.page_size - at % box->config.page_size;
    }
    pthread_mutex_unlock(&box->lock);
    return allowed;
}

struct range pages_run_at(const rvbox_sandbox *box, uint64_t start, uint64_t limit)
{
    uint64_t page = box->config.page_size;
    struct range run = { start, start, host_protection(sandbox_page_perms(box, start)) };
    do {
        const struct range *r = ranges_next(&box->mapped, run.end);
        uint64_t next = align_down(!r ? limit : r->start > run.end ? r->start : r->end, page);
        run.end = next <= run.end ? run.end + page : next < limit ? next : limit;
    } while (run.end < limit && host_protection(sandbox_page_perms(box, run.end)) == run.attrs);
    return run;
}

bool pages_protect(rvbox_sandbox *box, uint64_t start, uint64_t end)
{
    end = align_up(end, box->config.page_size);
    for (struct range run = { .end = align_down(start, box->config.page_size) }; run.end < end;) {
        run = pages_run_at(box, run.end, end);
        if (mprotect(box->base + run.start, run.end - run.start, run.attrs)) return false;
    }
    return true;
}

static bool map_zeroes(rvbox_sandbox *box, uint64_t start, uint64_t end, uint32_t protection)
{
    return mmap(box->base + start, end - start, protection, ANONYMOUS | MAP_FIXED, -1, 0) != MAP_FAILED;
}

bool pages_release(rvbox_sandbox *box, uint64_t start, uint64_t end)
{
    uint64_t page = box->config.page_size, low = align_down(start, page), high = align_up(end, page);
    bool keep_low = !ranges_is_free(&box->mapped, low, low + page);
    bool keep_high = !ranges_is_free(&box->mapped, high - page, high);
    low += keep_low ? page : 0;
    high -= keep_high ? page : 0;
    if (low < high && !map_zeroes(box, low, high, PROT_NONE)) return false;
    return (!keep_low || pages_protect(box, start, start + 1)) &&
           (!keep_high || pages_protect(box, end - 1, end));
}

/* Writes `from`, or zeroes, whatever the permissions. */
static bool overwrite(rvbox_sandbox *box, uint64_t start, uint64_t end, const uint8_t *from)
{
    static const uint8_t zeroes[RVBOX_PAGE_SIZE];
    if (start == end) return true;
    uint64_t low = align_down(start, box->config.page_size), high = align_up(end, box->config.page_size);
    if (mprotect(box->base + low, high - low, READ_WRITE)) return false;
    for (uint64_t at = start; at < end; at += sizeof zeroes)
        if (rvbox_write(box, at, from ? from + (at - start) : zeroes, sizeof zeroes))
            return errno = EFAULT, false;
    return true;
}

bool pages_zero_edges(rvbox_sandbox *box, uint64_t start, uint64_t end)
{
    uint64_t low = align_up(start, box->config.page_size), high = align_down(end, box->config.page_size);
    if (low > high) return overwrite(box, start, end, NULL);
    return overwrite(box, start, low, NULL) && overwrite(box, high, end, NULL);
}

bool pages_may_hide_files(const rvbox_sandbox *box)
{
    return box->from_snapshot || box->config.page_size != RVBOX_PAGE_SIZE;
}

struct guest_page {
    const rvbox_sandbox *box;
    uint64_t address;
    bool is_anonymous;
};

static void restore_page(void *argument)
{
    const struct guest_page *page = argument;
    const struct origins *origins = &page->box->origins;
    uint8_t first[RVBOX_PAGE_SIZE] = { 0 }, *now = page->box->base + page->address;
    bool is_known = page->is_anonymous;
    for (size_t k = 0; k < origins->count; k++) {
        struct origin part = origin_within(origins->items[k], page->address, page->address + sizeof first);
        if (part.start >= part.end) continue;
        memcpy(first + (part.start - page->address), part.bytes, part.end - part.start);
        is_known = true;
    }
    if (is_known && memcmp(now, first, sizeof first) != 0) memcpy(now, first, sizeof first);
}

/* The range is within one host page. A guest page past the end of its file faults, and stays as it is. */
static bool restore(rvbox_sandbox *box, uint64_t start, uint64_t end, bool is_anonymous)
{
    uint64_t page = box->config.page_size;
    if (mprotect(box->base + align_down(start, page), page, READ_WRITE)) return false;
    for (uint64_t at = start; at < end; at += RVBOX_PAGE_SIZE)
        rvbox_guard(box, restore_page, &(struct guest_page){ box, at, is_anonymous });
    return pages_protect(box, start, end);
}

/* The end of the whole host pages from `start` that MADV_DONTNEED restores correctly, with no help from their
 * origins. At most `start` if there are none. */
static uint64_t droppable_until(const rvbox_sandbox *box, uint64_t start, uint64_t end)
{
    if (start % box->config.page_size) return start;
    for (size_t k = 0; k < box->origins.count; k++) {
        struct origin part = origin_within(box->origins.items[k], start, end);
        if (part.start < part.end) end = part.is_mapped && part.start == start ? part.end : part.start;
    }
    return align_down(end, box->config.page_size);
}

bool pages_discard(rvbox_sandbox *box, struct range range)
{
    bool is_anonymous = !(range.attrs & (RVBOX_FILE | RVBOX_SHARED)), done = true;
    for (uint64_t at = range.start, next; done && at < range.end; at = next) {
        if ((next = droppable_until(box, at, range.end)) <= at) {
            next = align_up(at + 1, box->config.page_size);
            done = restore(box, at, next < range.end ? next : range.end, is_anonymous);
        } else if (is_anonymous && pages_may_hide_files(box)) {
            done = map_zeroes(box, at, next, host_protection(range.attrs));
        } else {
            done = !madvise(box->base + at, next - at, MADV_DONTNEED);
        }
    }
    return done;
}

static bool whole_pages(const rvbox_sandbox *box, uint64_t numbers)
{
    return numbers % box->config.page_size == 0;
}

bool pages_can_map(const rvbox_sandbox *box, const rvbox_mapping *mapping, uint64_t offset)
{
    return whole_pages(box, mapping->address | mapping->length | offset);
}

void *pages_stage(rvbox_sandbox *box, const rvbox_mapping *mapping, int fd, uint64_t offset)
{
    if (pages_can_map(box, mapping, offset)) {
        int kind = (mapping->flags & RVBOX_SHARED ? MAP_SHARED : MAP_PRIVATE) | (fd < 0 ? MAP_ANONYMOUS : 0);
        void *staged =
            mmap(NULL, mapping->length, host_protection(mapping->flags), kind | MAP_NORESERVE, fd, offset);
        return staged == MAP_FAILED ? NULL : staged;
    }
    if (mapping->flags & RVBOX_SHARED) return errno = EINVAL, NULL;

    /* The host cannot map at this granularity, so read a copy. */
    uint8_t *copy = mmap(NULL, mapping->length, READ_WRITE, ANONYMOUS, -1, 0);
    if (copy == MAP_FAILED) return NULL;
    ssize_t got = 1;
    for (uint64_t done = 0; got > 0 && done < mapping->length; done += got)
        got = pread(fd, copy + done, mapping->length - done, offset + done);
    if (got >= 0) return copy;
    munmap(copy, mapping->length);
    return NULL;
}

void *pages_stage_from(rvbox_sandbox *box, uint64_t address, uint64_t length, uint64_t new_length,
                       uint32_t flags)
{
    uint8_t *source = box->base + address;
    if (whole_pages(box, address | length | new_length) && !box->from_snapshot) {
        void *moved = mremap(source, length, length, MREMAP_MAYMOVE | MREMAP_DONTUNMAP, NULL);
        if (moved != MAP_FAILED) {
            void *grown = mremap(moved, length, new_length, MREMAP_MAYMOVE);
            if (grown != MAP_FAILED) return grown;
            mremap(moved, length, length, MREMAP_MAYMOVE | MREMAP_FIXED, source);
            return NULL;
        }
    }
    /* One guest mapping may be several of the host's, which mremap refuses. */
    if (flags & (RVBOX_SHARED | RVBOX_FILE)) return errno = EFAULT, NULL;
    void *copy = mmap(NULL, new_length, READ_WRITE, ANONYMOUS, -1, 0);
    if (copy == MAP_FAILED) return NULL;
    uint64_t low = align_down(address, box->config.page_size);
    bool copied =
        (flags & PERM_ALL ||
         !mprotect(box->base + low, align_up(address + length - low, box->config.page_size), PROT_READ)) &&
        !rvbox_read(box, address, copy, length);
    if (pages_protect(box, address, address + length) && copied) return copy;
    munmap(copy, new_length);
    return errno = EFAULT, NULL;
}

/* A failed MAP_FIXED or MREMAP_FIXED may leave its destination unmapped. The host could then map its own data
 * there, within the guest's reach, so this fills the hole or stops the process. Returns false. */
static bool close_hole(rvbox_sandbox *box, uint64_t start, uint64_t end)
{
    if (!map_zeroes(box, start, end, PROT_NONE) && msync(box->base + start, end - start, MS_ASYNC))
        __builtin_trap();
    return errno = ENOMEM, false;
}

bool pages_install(rvbox_sandbox *box, void *staged, uint64_t start, uint64_t end)
{
    uint64_t length = end - start;
    if (!whole_pages(box, start | end)) {
        bool written = !mprotect(staged, length, PROT_READ) && overwrite(box, start, end, staged);
        munmap(staged, length);
        return written;
    }
    if (mremap(staged, length, length, MREMAP_MAYMOVE | MREMAP_FIXED, box->base + start) != MAP_FAILED)
        return true;
    munmap(staged, length);
    return close_hole(box, start, end);
}

bool pages_map_over(rvbox_sandbox *box, struct range run, int fd)
{
    return mmap(box->base + run.start, run.end - run.start, run.attrs,
                MAP_PRIVATE | MAP_NORESERVE | MAP_FIXED, fd, run.start) != MAP_FAILED ||
           close_hole(box, run.start, run.end);
}

/* Only the kernel knows which adjacent mappings it has merged. Without /proc, this counts one mapping and one
 * hole for each guest range. */
static uint32_t count_host_mappings(const rvbox_sandbox *box)
{
    FILE *maps = fopen("/proc/self/maps", "re");
    if (!maps) return 2 * box->mapped.count + 1;
    uint32_t count = 1; /* the lower guard, which may be part of a neighbour */
    char *line = NULL;
    for (size_t capacity = 0; getline(&line, &capacity, maps) > 0;) {
        uintptr_t start = strtoull(line, NULL, 16);
        if (start > (uintptr_t)box->base + box->mask) break;
        count += start > (uintptr_t)box->base;
    }
    free(line);
    fclose(maps);
    return count;
}

bool pages_charge(rvbox_sandbox *box, uint32_t allowance)
{
    uint64_t budget = (uint64_t)box->config.max_mappings + allowance;
    /* A change splits a mapping at each end; a shared host page at either may split it again. */
    uint32_t cost = box->config.page_size == RVBOX_PAGE_SIZE ? 2 : 4;
    if (box->mapping_bound + cost > budget) box->mapping_bound = count_host_mappings(box);
    if (box->mapping_bound + cost > budget) return false;
    box->mapping_bound += cost;
    box->changes++;
    return true;
}
