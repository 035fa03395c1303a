#include "embed/run.h"
#include "support/error.h"
#include "support/text.h"

#include <stdlib.h>

enum { DEFAULT_MAPPINGS = 1024, DEFAULT_HANDLES = 65536 };

/* A plugin with a C library gets an empty range, since that library maps the heap itself. */
static void tell_heap(rvbox_instance *instance, rvbox_cpu *cpu, void *user)
{
    (void)user;
    const struct setup *setup = instance->setup;
    cpu->x[RVBOX_A0] = setup->heap_start;
    cpu->x[RVBOX_A0 + 1] = setup->module->has_libc ? setup->heap_start : setup->heap_end;
}

static void tell_memory_size(rvbox_instance *instance, rvbox_cpu *cpu, void *user)
{
    (void)user;
    rvbox_return(cpu, instance->box->config.size);
}

static const rvbox_import *find_import(const rvbox_import *imports, size_t count, const char *name)
{
    for (size_t k = 0; k < count; k++)
        if (imports[k].name && imports[k].function && !strcmp(imports[k].name, name)) return &imports[k];
    return NULL;
}

static rvbox_status bind_imports(struct setup *setup, const rvbox_config *config)
{
    static const rvbox_import built_in[] = { { "rvbox_heap", tell_heap, NULL },
                                             { "rvbox_memory_size", tell_memory_size, NULL } };
    const rvbox_module *module = setup->module;
    for (size_t k = 0; k < module->imports.count; k++) {
        const char *name = module->imports.texts[k];
        const rvbox_import *import = find_import(built_in, sizeof built_in / sizeof *built_in, name)
                                         ?: find_import(config->imports, config->import_count, name);
        char text[MAX_NAME];
        if (!import)
            return rvbox_fail(RVBOX_ERR_NOT_FOUND, "the plugin imports `%s`, which the host does not offer",
                              text_escape(text, sizeof text, name));
        setup->bindings[(module->imports.addresses[k] - module->imports_start) / IMPORT_ALIGN] =
            (struct direct_call){ (void (*)(void))import->function, import->user };
    }
    return RVBOX_OK;
}

static struct setup *setup_new(rvbox_module *module, const rvbox_config *config, const struct plan *plan)
{
    struct setup *setup =
        calloc(1, sizeof *setup + (module->imports_size / IMPORT_ALIGN + 1) * sizeof *setup->bindings);
    if (!setup) return NULL;
    module->references++;
    *setup = (struct setup){ .references = 1,
                             .module = module,
                             .system = config->system,
                             .output = config->output,
                             .max_mappings = config->max_mappings ?: DEFAULT_MAPPINGS,
                             .max_handles = config->max_handles ?: DEFAULT_HANDLES,
                             .heap_start = plan->heap_start,
                             .heap_end = plan->heap_end,
                             .guard_start = plan->guard_start,
                             .stack_bottom = plan->stack_bottom,
                             .stack_top = plan->stack_top };
    for (int k = 0; k < 3; k++) setup->streams[k] = config->streams ? config->streams[k] : -1;
    return setup;
}

void setup_release(struct setup *setup)
{
    if (!setup || --setup->references) return;
    watchdog_forget(&setup->watched);
    rvbox_module_free(setup->module);
    free(setup);
}

void instance_renew(rvbox_instance *instance, const char *unusable)
{
    static _Atomic uint64_t tenants;
    instance->tenant = ++tenants;
    instance->unusable = unusable;
}

rvbox_instance *instance_allocate(struct setup *setup)
{
    rvbox_instance *instance = calloc(1, sizeof *instance + system_state_size(setup));
    if (!instance) return NULL;
    setup->references++;
    instance->setup = setup;
    instance->soft_float = setup->module->soft_float;
    instance->trap.kind = "";
    instance_renew(instance, NULL);
    return instance;
}

void instance_destroy(rvbox_instance *instance)
{
    rvbox_abandon(instance);
    handles_clear(instance);
    free(instance->handles.entries);
    rvbox_sandbox_free(instance->box);
    setup_release(instance->setup);
    free(instance);
}

void instance_limit_code(rvbox_instance *instance)
{
    const struct setup *setup = instance->setup;
    if (setup->module->interprets) rvbox_sandbox_interpret(instance->box, INT64_MAX);
    sandbox_limit_baseline(instance->box, setup->heap_end - setup->heap_start);
}

rvbox_status rvbox_instance_new(rvbox_module *module, const rvbox_config *config, rvbox_instance **out)
{
    static const rvbox_config defaults;
    if (!config) config = &defaults;
    if (module->has_libc && !config->system)
        return rvbox_fail(RVBOX_ERR_ARGUMENT,
                          "the plugin has a C library, so it needs `.system = rvbox_linux_system()`");
    struct plan plan;
    rvbox_status st = image_plan(module, config->stack_size, config->memory_limit, &plan);
    if (st) return st;
    struct setup *setup = setup_new(module, config, &plan);
    rvbox_instance *instance = setup ? instance_allocate(setup) : NULL;
    setup_release(setup);
    if (!instance) return fail_out_of_memory();

    instance->carried.user = config->user;
    if (config->system)
        config->system->start(instance->system_state, plan.heap_start, plan.stack_top - plan.stack_bottom,
                              config->memory_limit && config->memory_limit < module->memory_size
                                  ? config->memory_limit + (plan.stack_bottom - plan.guard_start)
                                  : 0);
    if ((st = bind_imports(instance->setup, config)) ||
        (st = rvbox_set_timeout(instance, config->timeout_ns)) ||
        (st = image_load(module, &plan, instance->setup->max_mappings, &instance->box)) ||
        (st = start_instance(instance, &plan, config))) {
        instance_destroy(instance);
        return st;
    }
    instance->initialised = true;
    *out = instance;
    return RVBOX_OK;
}

void rvbox_instance_free(rvbox_instance *instance)
{
    if (instance && instance->snapshot)
        snapshot_take_back(instance);
    else if (instance)
        instance_destroy(instance);
}

void *rvbox_instance_user(const rvbox_instance *instance) { return instance->carried.user; }

void rvbox_instance_set_user(rvbox_instance *instance, void *user) { instance->carried.user = user; }

rvbox_sandbox *rvbox_instance_sandbox(const rvbox_instance *instance) { return instance->box; }

rvbox_status rvbox_set_timeout(rvbox_instance *instance, uint64_t nanoseconds)
{
    rvbox_status st = nanoseconds ? watchdog_watch(&instance->setup->watched, nanoseconds) : RVBOX_OK;
    if (!st) instance->carried.timeout_ns = nanoseconds;
    return st;
}
