/* Initialises a plugin, and finishes it.
 *
 * A C library's entry point passes (main, argc, argv) to its start routine within a few jumps. Replacing main
 * by rvbox_return_address() makes start-up return to the host just where main would begin, with no need for
 * symbols. */
#include "core/interpreter.h"
#include "core/load.h"
#include "embed/instance.h"
#include "support/error.h"

#include <inttypes.h>
#include <stdlib.h>

enum { MAX_JUMPS = 16 };

rvbox_status start_find_main(const rvbox_module *module, const struct plan *plan, const rvbox_config *config,
                             rvbox_sandbox *box, rvbox_cpu *cpu, uint64_t *main)
{
    static const char *const default_argv[] = { "plugin", NULL };
    struct startup startup = { .argv = config->argv ?: default_argv, .envp = config->envp };
    struct startup_stack stack;
    uint64_t argc;
    rvbox_hart *hart;
    rvbox_status st;
    if ((st = load_stack(box, &module->file.elf, plan, (plan->stack_top - plan->stack_bottom) / 2, startup,
                         &stack)) ||
        (st = rvbox_read(box, stack.sp, &argc, sizeof argc)) || (st = rvbox_hart_new(box, NULL, NULL, &hart)))
        return st;
    rvbox_cpu *now = rvbox_hart_cpu(hart);
    now->pc = plan->image.entry & -2;
    now->x[RVBOX_SP] = stack.sp;
    rvbox_hart_interrupt(hart); /* so that the interpreter pauses at every jump */
    *main = 0;
    for (int k = 0; !*main && k < MAX_JUMPS && interpret(hart) == INTERPRETER_PAUSED; k++) {
        const uint64_t *a = &now->x[RVBOX_A0];
        if (a[1] == argc && a[2] == stack.sp + sizeof argc && sandbox_allows(box, a[0], 1, PERM_X))
            *main = a[0];
    }
    *cpu = *now;
    rvbox_hart_free(hart);
    return RVBOX_OK;
}

static rvbox_status attach_code(rvbox_instance *instance)
{
    const rvbox_module *module = instance->setup->module;
    instance_limit_code(instance);
    if (module->code) code_adopt(instance->box, module->code);
    if (module->code || !module->unit) return RVBOX_OK;
    /* The first instructions may have changed writable code, which the unit then does not match. */
    rvbox_status st = rvbox_sandbox_attach(instance->box, module->unit, module->image.bias);
    return st == RVBOX_ERR_RANGE ? RVBOX_OK : st;
}

/* Initialisation takes several calls, which share one timeout. This one gets what remains of it. */
static rvbox_status call_in_time(rvbox_instance *instance, uint64_t started_ns, uint64_t function,
                                 const rvbox_value *args, size_t count, rvbox_result *result)
{
    uint64_t *timeout = &instance->carried.timeout_ns, whole = *timeout;
    uint64_t spent = whole ? counter_read(CSR_CYCLE) - started_ns : 0;
    if (whole && spent >= whole) return rvbox_fail(RVBOX_ERR_TIMEOUT, "timeout");
    *timeout = whole - spent;
    rvbox_status st = rvbox_call(instance, function, args, count, result);
    if (*timeout == whole - spent) *timeout = whole; /* unless a host function has set another */
    return st;
}

static rvbox_status start_libc(rvbox_instance *instance, const struct plan *plan, const rvbox_config *config)
{
    rvbox_cpu *cpu = &instance->setup->at_main;
    uint64_t main, started_ns = counter_read(CSR_CYCLE);
    rvbox_status st;
    if ((st = start_find_main(instance->setup->module, plan, config, instance->box, cpu, &main)) ||
        (st = attach_code(instance)))
        return st;
    if (!main) return rvbox_fail(RVBOX_ERR_FORMAT, "the entry point does not start the C library");
    cpu->x[RVBOX_A0] = rvbox_return_address(instance->box);
    if ((st = call_from(instance, cpu))) return st;
    instance->carried.sp = cpu->x[RVBOX_SP];
    instance->carried.gp = cpu->x[RVBOX_GP];
    instance->carried.tp = cpu->x[RVBOX_TP];

    const uint64_t *a = &cpu->x[RVBOX_A0];
    rvbox_result result;
    st = call_in_time(instance, started_ns, main,
                      (rvbox_value[]){ rvbox_int(a[0]), rvbox_int(a[1]), rvbox_int(a[2]) }, 3, &result);
    if (st == RVBOX_ERR_EXIT) return rvbox_fail(st, "%s; its main() must return instead", rvbox_last_error());
    return st || !(int)result.i ? st : rvbox_fail(RVBOX_ERR_EXIT, "main() returned %d", (int)result.i);
}

/* Thread-local variables go at the top of the stack. */
static rvbox_status place_thread_locals(rvbox_instance *instance)
{
    const struct setup *setup = instance->setup;
    const struct elf_segment *tls = &setup->module->file.elf.tls;
    uint64_t room = (setup->stack_top - setup->stack_bottom) / 4;
    if (!tls->memsz) return RVBOX_OK;
    if (tls->memsz > room || tls->align > room)
        return rvbox_fail(RVBOX_ERR_LIMIT,
                          "the thread-local variables take more than a quarter of the stack");
    uint64_t tp = instance->carried.tp = align_down(setup->stack_top - tls->memsz, tls->align);
    instance->carried.sp = align_down(tp, STACK_ALIGN);
    rvbox_span initial;
    return rvbox_borrow(instance, tls->vaddr + setup->module->image.bias, tls->filesz, RVBOX_READ, &initial)
               ?: rvbox_write(instance->box, tp, initial.bytes, initial.length);
}

static rvbox_status run_constructors(rvbox_instance *instance, uint64_t started_ns, const char *section_name)
{
    const rvbox_module *module = instance->setup->module;
    struct section table;
    rvbox_status st = RVBOX_OK;
    if (!section_find(module->file.bytes, module->file.size, section_name, &table)) return RVBOX_OK;
    for (uint64_t at = 0, function; !st && at < table.size; at += sizeof function)
        st = rvbox_read(instance->box, table.address + module->image.bias + at, &function, sizeof function)
                 ?: call_in_time(instance, started_ns, function, NULL, 0, NULL);
    return st;
}

static rvbox_status start_bare(rvbox_instance *instance)
{
    instance->carried.sp = instance->setup->stack_top;
    instance->carried.gp = instance->setup->module->gp;
    uint64_t started_ns = counter_read(CSR_CYCLE);
    rvbox_status st;
    if ((st = attach_code(instance)) || (st = place_thread_locals(instance)) ||
        (st = run_constructors(instance, started_ns, ".preinit_array")))
        return st;
    return run_constructors(instance, started_ns, ".init_array");
}

rvbox_status start_instance(rvbox_instance *instance, const struct plan *plan, const rvbox_config *config)
{
    rvbox_status st =
        instance->setup->module->has_libc ? start_libc(instance, plan, config) : start_bare(instance);
    return st ? rvbox_fail(st, "initialising the plugin: %s", rvbox_last_error()) : RVBOX_OK;
}

rvbox_status rvbox_instance_finish(rvbox_instance *instance)
{
    if (instance_is_running(instance))
        return rvbox_fail(RVBOX_ERR_STATE, "a call is running on the instance");
    rvbox_abandon(instance);
    rvbox_status st = RVBOX_OK;
    if (instance->setup->module->has_libc) {
        rvbox_cpu cpu = instance->setup->at_main;
        cpu.pc = cpu.x[RVBOX_RA];
        cpu.x[RVBOX_A0] = 0;
        instance->initialised = false;
        st = call_from(instance, &cpu);
        instance->initialised = true;
    }
    instance_renew(instance, instance->unusable ?: "it has finished");
    return st == RVBOX_ERR_EXIT && !instance->trap.exit_status ? RVBOX_OK : st;
}
