/* Snapshots and their pools. An instance is reset when it comes back, so taking one is a pop. */
#include "embed/frozen.h"
#include "embed/run.h"
#include "support/error.h"

#include <stdlib.h>

struct rvbox_snapshot {
    /* Under the lock. */
    size_t references;
    size_t pooled, pool_size; /* `pooled` includes instances being reset for the pool */
    rvbox_instance *pool;

    struct setup *setup;
    struct frozen memory;
    struct carried carried;
    struct handles handles;
    _Alignas(16) uint8_t system_state[];
};

static rvbox_status restore(rvbox_instance *instance)
{
    const rvbox_snapshot *snapshot = instance->snapshot;
    rvbox_abandon(instance);
    handles_clear(instance);
    bool same_mappings =
        !instance->unusable && instance->box->changes && instance->box->changes == instance->clean_changes;
    rvbox_status st = frozen_thaw(&snapshot->memory, instance->box, same_mappings);
    if (!st && !handles_copy(&instance->handles, &snapshot->handles)) st = fail_out_of_memory();
    instance_renew(instance, st ? "its reset failed" : NULL);
    instance->clean_changes = instance->box->changes;
    instance->carried = snapshot->carried;
    instance->trap = (rvbox_trap){ .kind = "" };
    memcpy(instance->system_state, snapshot->system_state, system_state_size(snapshot->setup));
    return st;
}

static rvbox_status make_copy(rvbox_snapshot *snapshot, rvbox_instance **out)
{
    const rvbox_module *module = snapshot->setup->module;
    rvbox_sandbox_config config = { .size = module->memory_size,
                                    .page_size = module->page_size,
                                    .max_mappings = snapshot->setup->max_mappings };
    rvbox_instance *instance = instance_allocate(snapshot->setup);
    if (!instance) return fail_out_of_memory();
    instance->snapshot = snapshot;
    instance->initialised = true;
    rvbox_status st = rvbox_sandbox_new(&config, &instance->box);
    if (!st) instance_limit_code(instance), st = restore(instance);
    if (st)
        instance_destroy(instance);
    else
        *out = instance;
    return st;
}

static void push(rvbox_snapshot *snapshot, rvbox_instance *instance)
{
    instance->next = snapshot->pool;
    snapshot->pool = instance;
}

/* Drops a reference. First puts `returned`, unless it is NULL, in the pool, where `pooled` already counts
 * it. */
static void release(rvbox_snapshot *snapshot, rvbox_instance *returned)
{
    plugins_lock();
    if (returned) push(snapshot, returned);
    bool is_last = !--snapshot->references;
    plugins_unlock();
    if (!is_last) return;
    for (rvbox_instance *instance = snapshot->pool, *next; instance; instance = next) {
        next = instance->next;
        instance_destroy(instance);
    }
    frozen_release(&snapshot->memory);
    free(snapshot->handles.entries);
    setup_release(snapshot->setup);
    free(snapshot);
}

rvbox_status rvbox_snapshot_new(rvbox_instance *instance, size_t pool_size, rvbox_snapshot **out)
{
    const char *refusal = instance_is_running(instance) ? "a call is running"
                          : instance->paused            ? "a call is paused"
                          : instance->handles.owners ? "a handle owns its object, which copies cannot share"
                                                     : instance->unusable;
    if (refusal) return rvbox_fail(RVBOX_ERR_STATE, "cannot snapshot the instance: %s", refusal);
    size_t state_size = system_state_size(instance->setup);
    rvbox_snapshot *snapshot = malloc(sizeof *snapshot + state_size);
    if (!snapshot) return fail_out_of_memory();
    *snapshot = (rvbox_snapshot){
        .references = 1, .pool_size = pool_size, .setup = instance->setup, .carried = instance->carried
    };
    instance->setup->references++;
    memcpy(snapshot->system_state, instance->system_state, state_size);
    rvbox_status st = frozen_take(&snapshot->memory, instance->box,
                                  instance->snapshot ? &instance->snapshot->memory : NULL);
    if (!st && !handles_copy(&snapshot->handles, &instance->handles)) st = fail_out_of_memory();
    for (rvbox_instance *copy = NULL; !st && snapshot->pooled < pool_size; snapshot->pooled++)
        if (!(st = make_copy(snapshot, &copy))) push(snapshot, copy);
    if (st)
        release(snapshot, NULL);
    else
        *out = snapshot;
    return st;
}

void rvbox_snapshot_free(rvbox_snapshot *snapshot)
{
    if (snapshot) release(snapshot, NULL);
}

rvbox_status rvbox_instance_take(rvbox_snapshot *snapshot, rvbox_instance **out)
{
    plugins_lock();
    rvbox_instance *instance = snapshot->pool;
    if (instance) {
        snapshot->pool = instance->next;
        snapshot->pooled--;
    }
    snapshot->references++;
    plugins_unlock();
    rvbox_status st = instance ? RVBOX_OK : make_copy(snapshot, &instance);
    if (st)
        release(snapshot, NULL);
    else
        *out = instance;
    return st;
}

rvbox_status rvbox_instance_reset(rvbox_instance *instance)
{
    if (!instance->snapshot || instance_is_running(instance))
        return rvbox_fail(RVBOX_ERR_STATE, "cannot reset the instance: %s",
                          instance->snapshot ? "a call is running" : "it was not taken from a snapshot");
    return restore(instance);
}

static bool change_pooled(rvbox_snapshot *snapshot, int by)
{
    plugins_lock();
    bool allowed = snapshot->pooled + by <= snapshot->pool_size;
    if (allowed) snapshot->pooled += by;
    plugins_unlock();
    return allowed;
}

void snapshot_take_back(rvbox_instance *instance)
{
    rvbox_snapshot *snapshot = instance->snapshot;
    bool has_place = change_pooled(snapshot, 1);
    if (!has_place || restore(instance)) {
        if (has_place) change_pooled(snapshot, -1);
        instance_destroy(instance);
        frozen_trim(&snapshot->memory);
        instance = NULL;
    }
    release(snapshot, instance);
}
