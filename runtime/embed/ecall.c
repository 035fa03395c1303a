/* Calls out of a plugin: to a host function, or to its system. */
#include "embed/run.h"
#include "support/text.h"

static void pass_output(void *instance, int stream, const void *bytes, size_t length)
{
    ((rvbox_instance *)instance)->setup->output(instance, stream, bytes, length);
}

static __attribute__((noinline)) void serve_system_call(struct run *run, rvbox_instance *instance,
                                                        rvbox_cpu *cpu)
{
    const struct setup *setup = instance->setup;
    rvbox_system_outcome outcome = RVBOX_SYSTEM_KILLED;
    run->code = SIGSYS;
    if (setup->system) {
        rvbox_system_call call = { instance->box,  cpu,
                                   setup->streams, setup->output ? pass_output : NULL,
                                   instance,       &run->cancel };
        outcome = setup->system->serve(instance->system_state, &call, &run->code);
    }
    if (outcome == RVBOX_SYSTEM_SERVED) return;
    if (outcome != RVBOX_SYSTEM_CANCELLED)
        run->ending = outcome == RVBOX_SYSTEM_EXIT ? RVBOX_ERR_EXIT : RVBOX_ERR_TRAP;
    rvbox_hart_stop(run->hart);
}

void ecall_serve(rvbox_hart *hart, rvbox_cpu *cpu, void *user)
{
    const struct direct_calls *imports = &hart->direct_calls;
    uint64_t offset = cpu->x[RVBOX_A7] - imports->first;
    const struct direct_call *import = &imports->table[offset < imports->span ? offset / IMPORT_ALIGN : 0];
    if (__builtin_expect(offset < imports->span && import->function, true))
        ((rvbox_host_fn *)import->function)(imports->argument, cpu, import->user);
    else
        serve_system_call(user, imports->argument, cpu);
}

void rvbox_raise(rvbox_instance *instance, const char *message)
{
    if (!instance_is_running(instance)) return;
    struct run *run = instance->box->harts->user;
    text_escape(run->message, sizeof run->message, message ?: "a host function failed");
    run->ending = RVBOX_ERR_RAISED;
    rvbox_hart_stop(run->hart);
}
