#include "core/origins.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

/* A read-only host mapping of a file, outside the sandbox. */
struct file_view {
    size_t references, length;
    uint8_t *start;
};

static void release(struct file_view *view)
{
    if (!view || --view->references) return;
    munmap(view->start, view->length);
    free(view);
}

static bool make_room(struct origins *set, size_t capacity)
{
    if (capacity <= set->capacity) return true;
    struct origin *items = reallocarray(set->items, capacity, sizeof *items);
    if (items) *set = (struct origins){ items, set->count, capacity };
    return items;
}

/* The worst case is a remap: it splits one origin at the destination, duplicates every origin, and splits one
 * at the source. */
bool origins_reserve(struct origins *set) { return make_room(set, 2 * (set->count + 1) + 1); }

struct origin origin_within(struct origin origin, uint64_t start, uint64_t end)
{
    if (origin.end > end) origin.end = end;
    if (origin.start < start && start < origin.end) origin.bytes += start - origin.start;
    if (origin.start < start) origin.start = start;
    return origin;
}

void origins_add(struct origins *set, struct origin origin)
{
    if (origin.start >= origin.end) return;
    if (origin.view) origin.view->references++;
    set->items[set->count++] = origin;
}

void origins_clear(struct origins *set, uint64_t start, uint64_t end)
{
    for (size_t k = set->count; k--;) {
        struct origin old = set->items[k];
        if (old.end <= start || old.start >= end) continue;
        set->items[k] = set->items[--set->count];
        origins_add(set, origin_within(old, 0, start));
        origins_add(set, origin_within(old, end, UINT64_MAX));
        release(old.view);
    }
}

bool origins_add_file(struct origins *set, uint64_t start, uint64_t end, int fd, uint64_t offset,
                      bool is_mapped)
{
    struct file_view *view = malloc(sizeof *view);
    if (!view) return false;
    uint64_t lead = offset % getpagesize(), length = lead + (end - start);
    *view = (struct file_view){ 0, length, mmap(NULL, length, PROT_READ, MAP_PRIVATE, fd, offset - lead) };
    if (view->start == MAP_FAILED) return free(view), false;
    origins_add(set, (struct origin){ start, end, view->start + lead, view, is_mapped });
    return true;
}

void origins_repeat(struct origins *set, uint64_t start, uint64_t end, uint64_t to)
{
    for (size_t k = set->count; k--;) {
        struct origin part = origin_within(set->items[k], start, end);
        if (part.start >= part.end) continue;
        part.start += to - start;
        part.end += to - start;
        origins_add(set, part);
    }
}

bool origins_copy(struct origins *to, const struct origins *from)
{
    origins_clear(to, 0, UINT64_MAX);
    if (!make_room(to, from->count)) return false;
    for (size_t k = 0; k < from->count; k++) origins_add(to, from->items[k]);
    return true;
}

void origins_free(struct origins *set)
{
    origins_clear(set, 0, UINT64_MAX);
    free(set->items);
}
