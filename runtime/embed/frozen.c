#include "embed/frozen.h"

#include "core/pages.h"
#include "support/error.h"
#include "support/file.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

/* Copying a page back costs a twentieth of dropping it and faulting it in again. So a reset copies the
 * written pages where a plugin is busiest, at the start of its data and the top of its stack, and drops the
 * others. */
enum { KEPT_DATA = 2 << 20, KEPT_STACK = 64 << 10, MAX_HOLE_BYTES = 64 << 20, BLOCK_SIZE = 512 };

static rvbox_status host_failure(const char *what)
{
    return rvbox_fail(RVBOX_ERR_NOMEM, "cannot %s a snapshot (see vm.max_map_count and ulimit): %m", what);
}

static bool copy_ranges(struct ranges *to, const struct ranges *from)
{
    if (!ranges_reserve(to, from->count)) return false;
    if (from->count) memcpy(to->items, from->items, from->count * sizeof *to->items);
    to->count = from->count;
    return true;
}

static bool add_range(struct ranges *set, struct range range)
{
    return ranges_reserve(set, set->count + RANGES_MAX_GROWTH) &&
           ranges_set(set, range.start, range.end, range.attrs);
}

struct transfer {
    const struct frozen *from;
    struct frozen *to;
    const rvbox_sandbox *box;
    bool failed;
};

static bool is_zero(const uint8_t *page) { return !*page && !memcmp(page, page + 1, RVBOX_PAGE_SIZE - 1); }

static void save_pages(uint8_t *start, size_t length, void *user)
{
    struct transfer *t = user;
    for (const uint8_t *page = start; !t->failed && page < start + length; page += RVBOX_PAGE_SIZE) {
        uint64_t address = page - t->box->base;
        if (is_zero(page) || ranges_find(&t->to->content, address)) continue;
        t->failed = pwrite(t->to->fd, page, RVBOX_PAGE_SIZE, address) != RVBOX_PAGE_SIZE ||
                    !add_range(&t->to->content, (struct range){ address, address + RVBOX_PAGE_SIZE, 0 });
        t->to->content_bytes += RVBOX_PAGE_SIZE;
    }
}

static bool save_run(struct transfer *t, rvbox_sandbox *box, struct range run)
{
    uint8_t *start = box->base + run.start;
    uint64_t length = run.end - run.start;
    if (!run.attrs && mprotect(start, length, PROT_READ)) return false;
    if (!pagemap_each_written(start, length, save_pages, t)) save_pages(start, length, t);
    const struct ranges *inherited = t->from ? &t->from->content : &(struct ranges){ 0 };
    for (const struct range *r = ranges_next(inherited, run.start); r && r->start < run.end;
         r = ranges_next(inherited, r->end)) {
        uint64_t low = MAX(r->start, run.start), high = MIN(r->end, run.end);
        save_pages(box->base + low, high - low, t);
    }
    if ((!run.attrs && mprotect(start, length, PROT_NONE)) || t->failed) return false;
    if (!run.attrs && ranges_is_free(&t->to->content, run.start, run.end)) return true;
    t->to->run_bytes += length;
    return add_range(&t->to->runs, run);
}

rvbox_status frozen_take(struct frozen *frozen, rvbox_sandbox *box, const struct frozen *origin)
{
    *frozen = (struct frozen){ .fd = memfd_create("rvbox-snapshot", MFD_CLOEXEC),
                               .view = MAP_FAILED,
                               .size = box->config.size };
    if (!file_size_is_allowed(frozen->size))
        return rvbox_fail(RVBOX_ERR_LIMIT,
                          "a snapshot is a sparse file as large as the memory, which ulimit -f forbids");
    if (frozen->fd < 0 || ftruncate(frozen->fd, frozen->size) ||
        (frozen->view = mmap(NULL, frozen->size, PROT_READ, MAP_SHARED, frozen->fd, 0)) == MAP_FAILED ||
        !copy_ranges(&frozen->mapped, &box->mapped))
        return host_failure("make");
    struct transfer t = { origin, frozen, box, false };
    uint64_t page = box->config.page_size, done = 0;
    for (size_t k = 0; k < box->mapped.count; k++) {
        const struct range *r = &box->mapped.items[k];
        if (r->attrs & (RVBOX_FILE | RVBOX_SHARED))
            return rvbox_fail(RVBOX_ERR_STATE,
                              "cannot snapshot an instance with a file or shared memory mapped");
        if (done < r->start) done = align_down(r->start, page);
        while (done < r->end) {
            struct range run = pages_run_at(box, done, align_up(r->end, page));
            if (!save_run(&t, box, run)) return host_failure("make");
            done = run.end;
        }
    }
    frozen->code = code_map_to_share(box);
    frozen->shares_code = frozen->code;
    if (!frozen->code) frozen->code = code_map_copy(box->code);
    return frozen->code && origins_copy(&frozen->origins, &box->origins) ? RVBOX_OK : fail_out_of_memory();
}

void frozen_release(struct frozen *frozen)
{
    if (frozen->view != MAP_FAILED) munmap((void *)frozen->view, frozen->size);
    if (frozen->fd >= 0) close(frozen->fd);
    free(frozen->mapped.items);
    origins_free(&frozen->origins);
    free(frozen->runs.items);
    free(frozen->content.items);
    code_map_release(frozen->code);
}

static void copy_back(uint8_t *start, size_t length, void *user)
{
    const struct transfer *t = user;
    for (uint64_t at = start - t->box->base, end = at + length, next; at < end; at = next) {
        const struct range *r = ranges_next(&t->from->content, at);
        bool has_content = r && r->start <= at;
        next = r ? MIN(has_content ? r->end : r->start, end) : end;
        if (has_content)
            memcpy(t->box->base + at, t->from->view + at, next - at);
        else
            memset(t->box->base + at, 0, next - at);
    }
}

static bool drop(uint8_t *start, uint8_t *end)
{
    return start == end || !madvise(start, end - start, MADV_DONTNEED);
}

static bool revert_contents(const struct frozen *frozen, rvbox_sandbox *box)
{
    struct transfer t = { .from = frozen, .box = box };
    uint64_t budget = KEPT_DATA;
    for (size_t k = 0; k < frozen->runs.count; k++) {
        const struct range *run = &frozen->runs.items[k];
        if (!(run->attrs & PROT_WRITE)) continue;
        bool is_stack = k + 1 == frozen->runs.count;
        uint8_t *start = box->base + run->start, *end = box->base + run->end;
        uint64_t kept = MIN(is_stack ? KEPT_STACK : budget, run->end - run->start);
        budget -= is_stack ? 0 : kept;
        if (!pagemap_each_written(is_stack ? end - kept : start, kept, copy_back, &t)) kept = 0;
        if (!(is_stack ? drop(start, end - kept) : drop(start + kept, end))) return false;
    }
    return true;
}

static bool map_again(const struct frozen *frozen, rvbox_sandbox *box)
{
    bool was_empty = !box->changes;
    box->changes++;
    box->mapped.count = 0;
    box->from_snapshot = true;
    box->mapping_bound = 2 * frozen->runs.count + 1;
    if (!was_empty && !pages_release(box, 0, box->config.size)) return false;
    for (size_t k = 0; k < frozen->runs.count; k++) {
        const struct range *run = &frozen->runs.items[k];
        if (!pages_map_over(box, *run, frozen->fd)) return false;
    }
    return copy_ranges(&box->mapped, &frozen->mapped) && origins_copy(&box->origins, &frozen->origins);
}

rvbox_status frozen_thaw(const struct frozen *frozen, rvbox_sandbox *box, bool same_mappings)
{
    if (!(same_mappings && revert_contents(frozen, box)) && !map_again(frozen, box))
        return host_failure("map");
    frozen_trim(frozen);
    struct code_map *own = frozen->shares_code ? NULL : code_map_copy(frozen->code);
    if (!own && !frozen->shares_code) return fail_out_of_memory();
    code_adopt(box, own ?: frozen->code);
    code_map_release(own);
    return RVBOX_OK;
}

/* A fault on a hole allocates a page in the memfd, even through a private mapping. Punching the holes again
 * frees those pages, and leaves the sandboxes' private copies alone. */
void frozen_trim(const struct frozen *frozen)
{
    struct stat status;
    uint64_t allowed = frozen->content_bytes + MAX_HOLE_BYTES;
    if (frozen->run_bytes <= allowed || fstat(frozen->fd, &status) ||
        (uint64_t)status.st_blocks * BLOCK_SIZE <= allowed)
        return;
    for (size_t k = 0; k <= frozen->content.count; k++) {
        uint64_t start = k ? frozen->content.items[k - 1].end : 0;
        uint64_t end = k < frozen->content.count ? frozen->content.items[k].start : frozen->size;
        fallocate(frozen->fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, start, end - start);
    }
}
