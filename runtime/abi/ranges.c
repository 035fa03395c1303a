#include "abi/ranges.h"

/* The index of the first range that ends after `addr`, or the count. */
static size_t index_after(const struct ranges *set, uint64_t addr)
{
    size_t low = 0;
    size_t high = set->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (set->items[middle].end > addr)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

/* The number of ranges that start before `addr`. */
static size_t count_before(const struct ranges *set, uint64_t addr)
{
    size_t i = index_after(set, addr);
    return i + (i < set->count && set->items[i].start < addr);
}

static void append(struct ranges *set, struct range range)
{
    struct range *next = &set->items[set->count];
    if (set->count && next[-1].end == range.start && next[-1].attrs == range.attrs) {
        next[-1].end = range.end;
    } else {
        *next = range;
        set->count++;
    }
}

/* Rewrites every range that overlaps or touches `span` as at most three: what is left below it, the span
 * itself if `keep`, and what is left above it. */
static bool replace(struct ranges *set, struct range span, bool keep)
{
    if (span.start >= span.end) return true;
    size_t first = span.start ? index_after(set, span.start - 1) : 0;
    size_t last = count_before(set, span.end);
    if (last < set->count && set->items[last].start == span.end) last++;

    struct range pieces[3];
    struct ranges patch = { pieces, 0, 3 };
    if (first < last && set->items[first].start < span.start)
        append(&patch, (struct range){ set->items[first].start, span.start, set->items[first].attrs });
    if (keep) append(&patch, span);
    if (first < last && set->items[last - 1].end > span.end)
        append(&patch, (struct range){ span.end, set->items[last - 1].end, set->items[last - 1].attrs });

    size_t count = set->count - (last - first) + patch.count;
    if (count > set->capacity) return false;
    if (count != set->count)
        __builtin_memmove(&set->items[first + patch.count], &set->items[last],
                          (set->count - last) * sizeof(struct range));
    for (size_t i = 0; i < patch.count; i++) set->items[first + i] = pieces[i];
    set->count = count;
    return true;
}

bool ranges_set(struct ranges *set, uint64_t start, uint64_t end, uint32_t attrs)
{
    return replace(set, (struct range){ start, end, attrs }, true);
}

bool ranges_clear(struct ranges *set, uint64_t start, uint64_t end)
{
    return replace(set, (struct range){ start, end, 0 }, false);
}

const struct range *ranges_next(const struct ranges *set, uint64_t addr)
{
    size_t i = index_after(set, addr);
    return i < set->count ? &set->items[i] : NULL;
}

const struct range *ranges_find(const struct ranges *set, uint64_t addr)
{
    const struct range *range = ranges_next(set, addr);
    return range && range->start <= addr ? range : NULL;
}

bool ranges_is_free(const struct ranges *set, uint64_t start, uint64_t end)
{
    const struct range *range = ranges_next(set, start);
    return start >= end || !range || range->start >= end;
}

bool ranges_covers(const struct ranges *set, uint64_t start, uint64_t end, uint32_t required)
{
    for (size_t i = index_after(set, start); start < end; start = set->items[i++].end)
        if (i == set->count || set->items[i].start > start || (set->items[i].attrs & required) != required)
            return false;
    return true;
}

bool ranges_gap_down(const struct ranges *set, uint64_t low, uint64_t high, uint64_t len, uint64_t *start)
{
    for (size_t i = count_before(set, high); span_fits(low, len, high); high = set->items[--i].start) {
        if (i == 0 || set->items[i - 1].end <= high - len) {
            *start = high - len;
            return true;
        }
    }
    return false;
}

bool ranges_gap_up(const struct ranges *set, uint64_t low, uint64_t high, uint64_t len, uint64_t *start)
{
    for (size_t i = index_after(set, low); span_fits(low, len, high); low = set->items[i++].end) {
        if (i == set->count || set->items[i].start >= low + len) {
            *start = low;
            return true;
        }
    }
    return false;
}
