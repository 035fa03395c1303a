#include "core/code_map.h"

#include "core/hart.h"
#include "core/platform.h"
#include "core/unit_hash.h"
#include "support/error.h"

#include <stdlib.h>

struct code_map code_map_of_last_resort = { .references = 1 };

struct code_map *code_map_new(uint32_t capacity)
{
    struct code_map *map = malloc(sizeof *map + capacity * sizeof *map->attached);
    if (map) *map = (struct code_map){ .references = 1 };
    return map;
}

void code_map_release(struct code_map *map)
{
    if (!map || --map->references) return;
    for (uint32_t k = 0; k < map->count; k++) rvbox_unit_free(map->attached[k].unit);
    baseline_release(map->baseline);
    free(map);
}

struct entry_point code_map_find(const struct code_map *map, uint64_t pc)
{
    for (uint32_t k = map->count; k--;) {
        const rvbox_unit *unit = map->attached[k].unit;
        const struct unit_entry *entry =
            pc - unit_origin(unit) <= UINT32_MAX ? unit_find_entry(unit, pc) : NULL;
        if (!entry) continue;
        uintptr_t start = (uintptr_t)unit->header + entry->native;
        return (struct entry_point){ start - (entry->osr_index ? PLATFORM_LEAD_IN : 0), entry->osr_index };
    }
    return (struct entry_point){ 0 };
}

bool code_map_overlaps(const struct code_map *map, uint64_t start, uint64_t end)
{
    for (uint32_t k = 0; k < map->count; k++)
        if (unit_overlaps(map->attached[k].unit, start, end)) return true;
    return false;
}

const rvbox_unit *code_map_unit_at(const struct code_map *map, uintptr_t native)
{
    for (uint32_t k = 0; k < map->count; k++)
        if (unit_holds(map->attached[k].unit, native)) return map->attached[k].unit;
    return NULL;
}

static void keep(struct code_map *map, struct attachment attachment)
{
    attachment.unit->references++;
    map->attached[map->count++] = attachment;
}

static void publish(rvbox_sandbox *box, struct code_map *map)
{
    code_map_release(box->code);
    box->code = map;
    box->has_decoded_mutable = false;
    for (rvbox_hart *hart = box->harts; hart; hart = hart->next) hart_request(hart, REQUEST_NEW_CODE);
}

/* Gives a new map the sandbox's baseline code, if that may be changed. */
static struct baseline *inherit(const rvbox_sandbox *box, struct code_map *map)
{
    return map->baseline = box->code->is_shared ? NULL : baseline_retain(box->code->baseline);
}

/* Stale code would be a wrong result, so a lack of memory retires all of it. */
static void publish_or_retire_all(rvbox_sandbox *box, struct code_map *map)
{
    publish(box, map ?: code_map_retain(&code_map_of_last_resort));
}

struct code_map *code_map_copy(const struct code_map *map)
{
    struct code_map *copy = code_map_new(map->count + 1);
    for (uint32_t k = 0; copy && k < map->count; k++) keep(copy, map->attached[k]);
    return copy;
}

struct code_map *code_map_to_share(const rvbox_sandbox *box)
{
    for (size_t k = 0; k < box->mapped.count; k++) {
        const struct range *r = &box->mapped.items[k];
        if (r->attrs & PERM_X &&
            (sandbox_page_is_mutable(box, r->start) || sandbox_page_is_mutable(box, r->end - 1)))
            return NULL;
    }
    for (uint32_t k = 0; k < box->code->count; k++)
        if (box->code->attached[k].writable) return NULL;
    box->code->is_shared = true;
    return code_map_retain(box->code);
}

void code_adopt(rvbox_sandbox *box, struct code_map *map)
{
    if (box->code != map) publish(box, code_map_retain(map));
}

rvbox_status code_retire(rvbox_sandbox *box, uint64_t start, uint64_t end, bool becomes_writable)
{
    struct code_map *map = code_map_new(box->code->count);
    if (!map) return fail_out_of_memory();
    uint64_t page = box->config.page_size;
    for (uint32_t k = 0; k < box->code->count; k++) {
        struct attachment a = box->code->attached[k];
        a.writable |= becomes_writable && unit_overlaps(a.unit, align_down(start, page), align_up(end, page));
        if (!unit_overlaps(a.unit, start, end)) keep(map, a);
    }
    if (inherit(box, map)) baseline_forget(map->baseline, box, start, end);
    publish(box, map);
    return RVBOX_OK;
}

struct match {
    const rvbox_sandbox *box;
    struct attachment *attachment;
    bool same;
};

static void compare_code(void *argument)
{
    struct match *c = argument;
    const rvbox_unit *unit = c->attachment->unit;
    const struct unit_extent *extents = unit_table(unit, unit->header->extents);
    uint64_t hash = 0, origin = unit_origin(unit), checked = 0, page = c->box->config.page_size;
    for (uint32_t k = 0; k < unit->header->extents.count; k++) {
        uint64_t start = origin + extents[k].start, length = extents[k].end - extents[k].start;
        if (!span_fits(start, length, c->box->config.size)) return;
        for (checked = start > checked ? align_down(start, page) : checked; checked < start + length;
             checked += page) {
            uint32_t perms = sandbox_page_perms(c->box, checked);
            if (!(perms & PERM_X)) return;
            c->attachment->writable |= perms & PERM_W;
        }
        hash = unit_hash_code(hash, c->box->base + start, length);
    }
    c->same = hash == unit->header->code_hash;
}

/* Whether the guest's code is what the unit was made from. Also finds out whether it is writable. */
static bool code_matches(rvbox_sandbox *box, struct attachment *attachment)
{
    struct match c = { box, attachment, false };
    return !rvbox_guard(box, compare_code, &c) && c.same;
}

void rvbox_sandbox_require(rvbox_sandbox *box, uint32_t features) { box->required_features |= features; }

rvbox_status rvbox_sandbox_attach(rvbox_sandbox *box, rvbox_unit *unit, uint64_t bias)
{
    if (unit->header->memory_size != box->config.size)
        return rvbox_fail(RVBOX_ERR_ARGUMENT, "the native code was compiled for another memory size");
    if (box->required_features & ~unit->header->features)
        return rvbox_fail(RVBOX_ERR_ARGUMENT, "the native code lacks a feature that the sandbox requires");
    if (bias % RVBOX_PAGE_SIZE || (bias && !(unit->header->features & RVBOX_UNIT_RELOCATABLE)))
        return rvbox_fail(RVBOX_ERR_ARGUMENT, "the native code cannot run at that address");
    struct attachment added = { 0 };
    rvbox_status st = unit_place(unit, bias, &added.unit);
    if (st) return st;

    pthread_mutex_lock(&box->lock);
    struct code_map *map = NULL;
    if (!code_matches(box, &added)) {
        st = rvbox_fail(RVBOX_ERR_RANGE, "the guest's code is not what was translated");
    } else if (!(map = code_map_copy(box->code))) {
        st = fail_out_of_memory();
    } else {
        keep(map, added);
        if (inherit(box, map)) baseline_forget_unit(map->baseline, added.unit);
        publish(box, map);
    }
    pthread_mutex_unlock(&box->lock);
    rvbox_unit_free(added.unit);
    return st;
}

void code_empty_baseline(rvbox_sandbox *box) { publish_or_retire_all(box, code_map_copy(box->code)); }

/* A JIT flushes often, and mostly after writing code that has never run. That disturbs no hart. */
void code_recheck(rvbox_sandbox *box, uint64_t start, uint64_t end)
{
    struct code_map *map = code_map_new(box->code->count);
    if (!map) return publish_or_retire_all(box, NULL);
    for (uint32_t k = 0; k < box->code->count; k++) {
        struct attachment a = box->code->attached[k];
        if (!(a.writable || (start < end && unit_overlaps(a.unit, start, end))) || code_matches(box, &a))
            keep(map, a);
    }
    bool has_changed = start < end || map->count != box->code->count || box->has_decoded_mutable;
    if (inherit(box, map)) {
        if (start < end) baseline_forget(map->baseline, box, start, end);
        has_changed |= baseline_forget_rewritten(map->baseline, box);
    }
    if (has_changed)
        publish(box, map);
    else
        code_map_release(map);
}

void rvbox_sandbox_flush_code(rvbox_sandbox *box)
{
    pthread_mutex_lock(&box->lock);
    code_recheck(box, 0, 0);
    pthread_mutex_unlock(&box->lock);
}
