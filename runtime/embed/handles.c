#include "embed/instance.h"
#include "support/error.h"

#include <inttypes.h>
#include <stdlib.h>

static bool is_live(const struct handle_entry *entry) { return entry->generation & 1; }

static bool reserve_entries(struct handles *table, uint32_t count)
{
    if (count <= table->capacity) return true;
    uint32_t capacity = count < UINT32_MAX / 2 ? 2 * count : UINT32_MAX;
    struct handle_entry *entries = reallocarray(table->entries, capacity, sizeof *entries);
    if (!entries) return false;
    table->entries = entries;
    table->capacity = capacity;
    return true;
}

rvbox_status rvbox_handle_new(rvbox_instance *instance, unsigned tag, void *object,
                              void (*destroy)(void *object), rvbox_handle *out)
{
    struct handles *table = &instance->handles;
    if (tag > RVBOX_MAX_TAG)
        return rvbox_fail(RVBOX_ERR_ARGUMENT, "a handle's tag is at most %d", RVBOX_MAX_TAG);
    if (!rvbox_is_outside(instance, object, 1))
        return rvbox_fail(RVBOX_ERR_ARGUMENT, "a handle's object must not lie in guest memory");
    if (table->live >= instance->setup->max_handles || table->count == UINT32_MAX)
        return rvbox_fail(RVBOX_ERR_LIMIT, "the instance has used its budget of %" PRIu32 " handles",
                          instance->setup->max_handles);
    if (!table->first_free) {
        if (!reserve_entries(table, table->count + 1)) return fail_out_of_memory();
        table->entries[table->count] = (struct handle_entry){ 0 };
        table->first_free = ++table->count;
    }
    uint32_t number = table->first_free;
    struct handle_entry *entry = &table->entries[number - 1];
    table->first_free = entry->next_free;
    *entry = (struct handle_entry){
        .object = object, .destroy = destroy, .generation = entry->generation + 1, .tag = tag
    };
    table->live++;
    table->owners += destroy != NULL;
    *out = (uint64_t)entry->generation << 32 | number;
    return RVBOX_OK;
}

static struct handle_entry *find(const rvbox_instance *instance, rvbox_handle handle, unsigned first_tag,
                                 unsigned last_tag)
{
    uint32_t index = (uint32_t)handle - 1;
    if (index >= instance->handles.count) return NULL;
    struct handle_entry *entry = &instance->handles.entries[index];
    bool matches = is_live(entry) && entry->generation == handle >> 32 && entry->tag >= first_tag &&
                   entry->tag <= last_tag;
    return matches ? entry : NULL;
}

static rvbox_status no_such(const rvbox_instance *instance, rvbox_handle handle)
{
    return rvbox_fail(RVBOX_ERR_NOT_FOUND, "handle 0x%" PRIx64 " %s", handle,
                      find(instance, handle, 0, RVBOX_MAX_TAG) ? "is of another type" : "is stale or forged");
}

/* The destructor comes last, since it may change the table. An entry whose generations are used up is
 * retired. */
static void release(struct handles *table, struct handle_entry *entry)
{
    if (++entry->generation) {
        entry->next_free = table->first_free;
        table->first_free = entry - table->entries + 1;
    }
    table->live--;
    table->owners -= entry->destroy != NULL;
    if (entry->destroy) entry->destroy(entry->object);
}

rvbox_status rvbox_handle_get(const rvbox_instance *instance, rvbox_handle handle, unsigned first_tag,
                              unsigned last_tag, void **object)
{
    const struct handle_entry *entry = find(instance, handle, first_tag, last_tag);
    if (!entry) return no_such(instance, handle);
    RVBOX_CHECK(instance, rvbox_is_outside(instance, entry, sizeof *entry));
    *object = entry->object;
    return RVBOX_OK;
}

rvbox_status rvbox_handle_release(rvbox_instance *instance, rvbox_handle handle, unsigned first_tag,
                                  unsigned last_tag)
{
    struct handle_entry *entry = find(instance, handle, first_tag, last_tag);
    if (!entry) return no_such(instance, handle);
    release(&instance->handles, entry);
    return RVBOX_OK;
}

void rvbox_handle_mark(rvbox_instance *instance, rvbox_handle handle)
{
    struct handle_entry *entry = find(instance, handle, 0, RVBOX_MAX_TAG);
    if (entry) entry->marked = true;
}

size_t rvbox_handle_sweep(rvbox_instance *instance)
{
    struct handles *table = &instance->handles;
    size_t released = 0;
    for (uint32_t k = table->count; k--;) {
        struct handle_entry *entry = &table->entries[k];
        bool is_garbage = is_live(entry) && !entry->marked;
        entry->marked = false;
        if (is_garbage) release(table, entry);
        released += is_garbage;
    }
    return released;
}

/* One sweep is not enough: it spares the marked entries, and only clears their marks. */
void handles_clear(rvbox_instance *instance)
{
    while (instance->handles.live) rvbox_handle_sweep(instance);
}

bool handles_copy(struct handles *to, const struct handles *from)
{
    if (!reserve_entries(to, from->count)) return false;
    if (from->count) memcpy(to->entries, from->entries, from->count * sizeof *to->entries);
    *to = (struct handles){
        to->entries, from->count, to->capacity, from->live, from->owners, from->first_free
    };
    return true;
}
