/* Calls into a plugin. The usual one makes no system call, takes no lock and uses no atomic instruction. */
#include "core/dispatch.h"
#include "embed/arguments.h"
#include "embed/run.h"
#include "support/error.h"

#include <stdlib.h>

#define HOT static inline __attribute__((always_inline))
#define unlikely(condition) __builtin_expect(!!(condition), false)

/* A paused call. Native stack frames hold no guest state, so the registers are enough to resume it. */
struct paused {
    bool is_saved; /* false until the host function that asked for it has returned */
    rvbox_cpu cpu;
    struct vector_state vector; /* only `is_used` is set unless that is true */
    struct buffers buffers;
    uint64_t idle_sp; /* where calls start when none is paused */
};

/* Makes the call visible to the threads that may stop it. The instance's innermost call heads its sandbox's
 * list of harts. */
HOT void enter(struct run *run, rvbox_instance *instance)
{
    rvbox_hart *hart = run->hart;
    thread_runs.ready = NULL;
    thread_runs.current = run;
    hart_enlist(hart, instance->box);
    atomic_store_explicit(&run->serial, atomic_load_explicit(&run->serial, memory_order_relaxed) + 1,
                          memory_order_release);
    atomic_store_explicit(&run->timeout_ns, instance->carried.timeout_ns, memory_order_release);
    atomic_store_explicit(&run->instance, instance, memory_order_release);
}

HOT void leave(struct run *run, rvbox_instance *instance)
{
    atomic_store_explicit(&run->instance, NULL, memory_order_release);
    instance->box->harts = run->hart->next;
}

/* Sets the registers that every call starts with. */
HOT void aim(struct context *context, const rvbox_instance *instance, uint64_t function)
{
    context->cpu.pc = function;
    context->cpu.x[RVBOX_RA] = return_address(instance->box);
    context->cpu.x[RVBOX_SP] = instance->carried.sp;
    context->cpu.x[RVBOX_GP] = instance->carried.gp;
    context->cpu.x[RVBOX_TP] = instance->carried.tp;
}

HOT void load_fcsr(rvbox_hart *hart, uint32_t frm, uint32_t fflags)
{
    if (unlikely(hart->context.frm != frm)) hart_set_frm(hart, frm);
    hart->context.fflags = fflags;
}

HOT void keep_fcsr(rvbox_instance *instance, const struct context *context)
{
    instance->carried.frm = context->frm;
    instance->carried.fflags = context->fflags;
}

HOT void give_result(const rvbox_instance *instance, const rvbox_cpu *cpu, rvbox_result *result)
{
    if (!result) return;
    result->i = cpu->x[RVBOX_A0];
    /* Keeps the two loads apart: merged into one, they would defeat store-to-load forwarding. */
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    result->second = cpu->x[RVBOX_A0 + 1];
    memcpy(&result->d, instance->soft_float ? &cpu->x[RVBOX_A0] : &cpu->f[RVBOX_A0], sizeof result->d);
}

/* Turns the hart's outcome into the call's status. Continues after a request to stop that was meant for an
 * earlier call. */
static rvbox_status settle(struct run *run, rvbox_instance *instance, rvbox_run_result outcome)
{
    for (;; outcome = rvbox_hart_run(run->hart)) {
        if (outcome == RVBOX_RUN_RETURNED) return RVBOX_OK;
        if (outcome == RVBOX_RUN_TRAPPED) return trap_record(instance, run, RVBOX_ERR_TRAP);
        __atomic_store_n(&run->cancel, 0, __ATOMIC_SEQ_CST);
        rvbox_status st = run->ending && run->ending != RVBOX_PAUSED ? run->ending : run_cancellation(run) ?: run->ending;
        if (st == RVBOX_PAUSED) return rvbox_fail(st, "the call is paused");
        if (st) return trap_record(instance, run, st);
        if ((st = watchdog_revive())) return st;
    }
}

static void save_pause(rvbox_instance *instance, const struct run *run, const struct buffers *buffers)
{
    struct paused *paused = instance->paused;
    paused->is_saved = true;
    paused->cpu = run->hart->context.cpu;
    paused->vector.is_used = false;
    if (run->hart->vector.is_used) paused->vector = run->hart->vector;
    paused->buffers.count = buffers->count;
    memcpy(paused->buffers.items, buffers->items, buffers->count * sizeof *buffers->items);
    paused->idle_sp = instance->carried.sp;
    instance->carried.sp = align_down(paused->cpu.x[RVBOX_SP], STACK_ALIGN);
}

/* The slow way out of a call, after enter() and the hart's first run. */
static __attribute__((noinline)) rvbox_status conclude(struct run *run, rvbox_instance *instance,
                                                       rvbox_run_result outcome,
                                                       const struct buffers *buffers, rvbox_result *result)
{
    rvbox_status st = settle(run, instance, outcome);
    rvbox_hart *hart = run->hart;
    run->ending = RVBOX_OK;
    hart->vector.vstart = 0; /* which a fault may have set */
    leave(run, instance);
    thread_runs.current = run->outer;
    if (run->outer) atomic_store_explicit(&run->outer->inner, NULL, memory_order_release);
    run->outer = NULL;

    /* The next call inherits fcsr, except from a failed call, which may have changed the rounding mode for a
     * moment, or from a nested one, whose caller has its own. */
    if (!hart->next && (!st || st == RVBOX_PAUSED)) keep_fcsr(instance, &hart->context);
    if (st == RVBOX_PAUSED) {
        save_pause(instance, run, buffers);
    } else {
        if (!hart->next && instance->paused && !instance->paused->is_saved) rvbox_abandon(instance);
        if (!(st = arguments_finish(instance, buffers, st)))
            give_result(instance, &hart->context.cpu, result);
    }
    return st;
}

/* After an outermost call, makes its run the one that the next call tries first. Returns `status`. */
static rvbox_status let_go(struct run *run, rvbox_status status)
{
    if (thread_runs.current) return status;
    run_keep(run);
    thread_runs.ready = run->hart->code != &code_map_of_last_resort ? run : NULL;
    return status;
}

/* Runs any call whose registers are set. */
static rvbox_status execute(struct run *run, rvbox_instance *instance, const struct buffers *buffers,
                            rvbox_result *result)
{
    const rvbox_hart *caller = instance->box->harts;
    load_fcsr(run->hart, caller ? caller->context.frm : instance->carried.frm, instance->carried.fflags);
    run->outer = thread_runs.current;
    enter(run, instance);
    /* Either whoever stops an outer call sees this link, or this call sees the request. */
    if (run->outer) run->outer->inner = run;
    bool is_cancelled = run->outer && run_cancellation(run);
    return conclude(run, instance, is_cancelled ? RVBOX_RUN_INTERRUPTED : rvbox_hart_run(run->hart), buffers,
                    result);
}

static __attribute__((noinline)) rvbox_status call_in_general(rvbox_instance *instance, uint64_t function,
                                                              const rvbox_value *args, size_t count,
                                                              rvbox_result *result)
{
    struct run *run;
    struct buffers buffers;
    rvbox_status st = run_prepare(instance, &run);
    if (st) return st;
    rvbox_cpu *cpu = &run->hart->context.cpu;
    aim(&run->hart->context, instance, function);
    const rvbox_hart *caller = instance->box->harts;
    if (caller) {
        cpu->x[RVBOX_SP] = align_down(caller->context.cpu.x[RVBOX_SP], STACK_ALIGN);
        cpu->x[RVBOX_TP] = caller->context.cpu.x[RVBOX_TP];
    }
    st = arguments_pass(instance, cpu, args, count, &buffers);
    /* Mapping a buffer may have changed the code, and the hart is not on the sandbox's list yet. */
    if (run->hart->code != instance->box->code) hart_refresh_code(run->hart);
    return let_go(run,
                  st ? arguments_finish(instance, &buffers, st) : execute(run, instance, &buffers, result));
}

static const struct buffers no_buffers;

rvbox_status rvbox_call(rvbox_instance *instance, uint64_t function, const rvbox_value *args, size_t count,
                        rvbox_result *result)
{
    struct run *run = thread_runs.ready;
    if (unlikely(!run || run->hart->code != instance->box->code || count > ARGUMENT_REGISTERS))
        return call_in_general(instance, function, args, count, result);
    if (unlikely(run->tenant != instance->tenant)) {
        if (instance->unusable) return call_in_general(instance, function, args, count, result);
        run_set_tenant(run, instance);
    }
    rvbox_hart *hart = run->hart;
    struct context *context = &hart->context;
    uint64_t *x = &context->cpu.x[RVBOX_A0], *f = &context->cpu.f[RVBOX_A0];
    for (size_t k = 0; k < count; k++) {
        if (!unlikely(args[k].kind_and_length != RVBOX_INT))
            *x++ = args[k].bits;
        else if (args[k].kind_and_length <= RVBOX_FLOAT && !instance->soft_float)
            *f++ = value_boxed(args[k]);
        else
            return call_in_general(instance, function, args, count, result);
    }
    aim(context, instance, function);
    load_fcsr(hart, instance->carried.frm, instance->carried.fflags);
    enter(run, instance);
    rvbox_run_result outcome = dispatch_call(hart);
    if (unlikely(outcome != RVBOX_RUN_RETURNED || run != thread_runs.all))
        return let_go(run, conclude(run, instance, outcome, &no_buffers, result));
    leave(run, instance);
    thread_runs.current = NULL;
    thread_runs.ready = unlikely(hart->code == &code_map_of_last_resort) ? NULL : run;
    keep_fcsr(instance, context);
    give_result(instance, &context->cpu, result);
    return RVBOX_OK;
}

rvbox_status call_from(rvbox_instance *instance, rvbox_cpu *cpu)
{
    struct run *run;
    rvbox_status st = run_prepare(instance, &run);
    if (st) return st;
    run->hart->context.cpu = *cpu;
    st = execute(run, instance, &no_buffers, NULL);
    *cpu = run->hart->context.cpu;
    return let_go(run, st);
}

rvbox_status rvbox_pause(rvbox_instance *instance)
{
    rvbox_hart *hart = instance->box->harts;
    const char *refusal = !hart                    ? "no call is running"
                          : !instance->initialised ? "the plugin is starting or finishing"
                          : hart->next             ? "it is nested in another on the same instance"
                          : instance->paused       ? "a call is paused already"
                                                   : NULL;
    if (refusal) return rvbox_fail(RVBOX_ERR_STATE, "cannot pause the call: %s", refusal);
    struct run *run = hart->user;
    if (!(instance->paused = malloc(sizeof *instance->paused))) return fail_out_of_memory();
    instance->paused->is_saved = false;
    if (!run->ending) run->ending = RVBOX_PAUSED;
    rvbox_hart_stop(hart);
    return RVBOX_OK;
}

static struct paused *take_paused(rvbox_instance *instance)
{
    struct paused *paused = instance->paused;
    instance->paused = NULL;
    if (paused->is_saved) instance->carried.sp = paused->idle_sp;
    return paused;
}

rvbox_status rvbox_resume(rvbox_instance *instance, const rvbox_value *answer, rvbox_result *result)
{
    if (!instance->paused || instance_is_running(instance))
        return rvbox_fail(RVBOX_ERR_STATE, "cannot resume: %s",
                          instance->paused ? "another call is running" : "no call is paused");
    if (answer && value_kind(*answer) > RVBOX_FLOAT)
        return rvbox_fail(RVBOX_ERR_ARGUMENT, "an answer must be a number");
    struct run *run;
    rvbox_status st = run_prepare(instance, &run);
    if (st) return st;
    struct paused *paused = take_paused(instance);
    rvbox_cpu *cpu = &run->hart->context.cpu;
    *cpu = paused->cpu;
    if (paused->vector.is_used) run->hart->vector = paused->vector;
    if (answer && (value_kind(*answer) == RVBOX_INT || instance->soft_float))
        cpu->x[RVBOX_A0] = answer->bits;
    else if (answer)
        cpu->f[RVBOX_A0] = value_boxed(*answer);
    st = let_go(run, execute(run, instance, &paused->buffers, result));
    free(paused);
    return st;
}

void rvbox_abandon(rvbox_instance *instance)
{
    if (!instance->paused || instance_is_running(instance)) return;
    struct paused *paused = take_paused(instance);
    if (paused->is_saved) arguments_finish(instance, &paused->buffers, RVBOX_PAUSED);
    free(paused);
}
