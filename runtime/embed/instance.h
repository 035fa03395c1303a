/* An instance is a sandbox and a few registers. It has no hart: a call borrows one from its thread. */
#pragma once

#include "core/direct_calls.h"
#include "embed/module.h"

enum { ARGUMENT_REGISTERS = 8, STACK_ALIGN = 16 };

/* What an instance has in common with its snapshots and their instances. Initialisation settles it. */
struct setup {
    atomic_uint references;
    atomic_bool watched; /* the watchdog counts it */
    rvbox_module *module;
    const rvbox_system *system;
    int streams[3];
    void (*output)(rvbox_instance *instance, int stream, const void *bytes, size_t length);
    uint32_t max_mappings, max_handles;
    uint64_t heap_start, heap_end, guard_start, stack_bottom, stack_top;
    rvbox_cpu at_main;             /* the registers with which the C library called main() */
    struct direct_call bindings[]; /* one for each IMPORT_ALIGN bytes of the imports' names */
};

/* What lasts from call to call, besides memory, handles and the system's state. */
struct carried {
    uint64_t sp, gp, tp;
    uint32_t frm, fflags;
    uint64_t timeout_ns;
    void *user;
};

/* The table behind rvbox_handle. A handle holds an entry's generation in its high 32 bits, and its index plus
 * one in the low 32. */
struct handle_entry {
    void *object;
    void (*destroy)(void *object);
    uint32_t generation; /* odd while the entry is in use */
    uint32_t next_free;  /* an index plus one, or 0 */
    uint8_t tag : 7;
    bool marked : 1;
};

struct handles {
    struct handle_entry *entries;
    uint32_t count, capacity; /* of entries, in use or not */
    uint32_t live, owners;
    uint32_t first_free; /* an index plus one, or 0 */
};

struct rvbox_instance {
    rvbox_sandbox *box;
    /* Identifies the instance until its next reset; never 0 and never reused. A hart whose last call had
     * another tenant must be cleared first. */
    uint64_t tenant;
    struct carried carried;
    struct setup *setup;
    bool soft_float;
    bool initialised;
    const char *unusable; /* why it takes no calls, or NULL */
    struct paused *paused;
    struct handles handles;
    rvbox_trap trap;

    rvbox_snapshot *snapshot; /* or NULL; a counted reference, except in the pool */
    uint64_t clean_changes;   /* box->changes when it last had the snapshot's mappings */
    rvbox_instance *next;     /* in the pool */

    _Alignas(16) uint8_t system_state[];
};

static inline size_t system_state_size(const struct setup *setup)
{
    return setup->system ? setup->system->state_size : 0;
}

/* Whether a call is in progress, and not paused. */
static inline bool instance_is_running(const rvbox_instance *instance) { return instance->box->harts; }

/* An instance with no sandbox, and a new reference to `setup`; or NULL. */
rvbox_instance *instance_allocate(struct setup *setup);
void instance_destroy(rvbox_instance *instance);
void setup_release(struct setup *setup);

/* Gives the instance a new tenant number. `unusable` is a reason to refuse calls, or NULL. */
void instance_renew(rvbox_instance *instance, const char *unusable);

/* Tells the instance's new sandbox whether it may make baseline code, and how much. */
void instance_limit_code(rvbox_instance *instance);

/* ---- handles.c ---- */

/* Releases every entry. */
void handles_clear(rvbox_instance *instance);

/* Makes `to`, which owns nothing, equal to `from`. Returns false if there is no memory. */
bool handles_copy(struct handles *to, const struct handles *from);

/* ---- start.c ---- */

rvbox_status start_instance(rvbox_instance *instance, const struct plan *plan, const rvbox_config *config);

/* ---- call.c ---- */

/* Runs from a whole set of registers until the pc is the return address, and leaves the final ones there. */
rvbox_status call_from(rvbox_instance *instance, rvbox_cpu *cpu);

/* ---- snapshot.c ---- */

/* Returns the instance to its snapshot's pool, or destroys it. */
void snapshot_take_back(rvbox_instance *instance);
