/* Describes a call that did not return. */
#include "embed/run.h"
#include "support/error.h"

#include <inttypes.h>
#include <stdio.h>

enum { LINE_SIZE = 256 };

static void describe_fault(const struct setup *setup, rvbox_hart_fault fault, rvbox_trap *trap, char *what)
{
    fault.kind = trap_classify(fault.kind, fault.address, setup->guard_start, setup->stack_bottom);
    trap->kind = trap_name(fault.kind);
    trap->signal = trap_signal(fault.kind);
    trap->address = fault.address;
    rvbox_fault_describe(&fault, what, LINE_SIZE);
    size_t length = strlen(what);
    if (fault.address != fault.pc)
        snprintf(what + length, LINE_SIZE - length, " at address 0x%" PRIx64, fault.address);
}

static void describe_signal(const struct setup *setup, const struct run *run, rvbox_trap *trap, char *what)
{
    trap->signal = run->code;
    trap->kind = run->code == SIGABRT ? "abort" : setup->system ? "signal" : "system call";
    if (!setup->system)
        snprintf(what, LINE_SIZE, "system call %" PRIu64 " with no `.system` to serve it",
                 run->hart->context.cpu.x[RVBOX_A7]);
    else if (run->code != SIGABRT)
        snprintf(what, LINE_SIZE, "signal %d", run->code);
}

rvbox_status trap_record(rvbox_instance *instance, const struct run *run, rvbox_status status)
{
    const rvbox_hart *hart = run->hart;
    uint64_t pc = hart->context.cpu.pc;
    rvbox_trap *trap = &instance->trap;
    char what[LINE_SIZE] = "", where[MAX_NAME];
    *trap = (rvbox_trap){ .status = status, .address = pc };
    if (status == RVBOX_ERR_TRAP && !run->ending) {
        describe_fault(instance->setup, hart->trap, trap, what);
    } else if (status == RVBOX_ERR_TRAP) {
        describe_signal(instance->setup, run, trap, what);
    } else if (status == RVBOX_ERR_EXIT) {
        trap->kind = "exit";
        trap->exit_status = run->code;
        snprintf(what, sizeof what, "exit with status %d", run->code);
    } else if (status == RVBOX_ERR_RAISED) {
        trap->kind = "raised";
        snprintf(what, sizeof what, "%s", run->message);
    } else {
        trap->kind = status == RVBOX_ERR_TIMEOUT ? "timeout" : "interrupt";
    }
    backtrace_infer(instance, hart, trap);
    names_describe(instance->setup->module, pc, false, where, sizeof where);
    return rvbox_fail(status, "%s, pc 0x%" PRIx64 "%s%s", *what ? what : trap->kind, pc, *where ? " in " : "",
                      where);
}

const rvbox_trap *rvbox_last_trap(const rvbox_instance *instance) { return &instance->trap; }

char *rvbox_backtrace(const rvbox_instance *instance, char *to, size_t size)
{
    const rvbox_trap *trap = &instance->trap;
    if (size) *to = 0;
    for (size_t k = 0, used = 0; k < trap->frame_count && used < size; k++) {
        char where[MAX_NAME];
        names_describe(instance->setup->module, trap->frames[k], k > 0, where, sizeof where);
        used += snprintf(to + used, size - used, "#%zu 0x%" PRIx64 "%s%s\n", k, trap->frames[k],
                         *where ? " " : "", where);
    }
    return to;
}
