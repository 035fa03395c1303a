/* The dispatcher: runs a hart in native code where it has an entry, and in baseline code or the interpreter
 * elsewhere. Native frames hold no guest state across a call, so it may drop them at any side exit. */
#include "core/dispatch.h"

#include "core/code_map.h"
#include "core/decoded.h"
#include "core/interpreter.h"
#include "support/error.h"

/* The target cache keeps an entry at a loop, or the lack of any, under a tag that translated code never asks
 * for. */
enum { OSR_SHIFT = 48 };
_Static_assert(MAX_OSR_INDEX <= UINT64_MAX >> OSR_SHIFT, "");

/* A sample stands for RVBOX_SAMPLE_PERIOD instructions on average. A fixed period could keep in step with a
 * loop. */
static void take_sample(rvbox_hart *hart)
{
    hart->jitter = hart->jitter * 1664525 + 1013904223;
    hart->context.countdown = RVBOX_SAMPLE_PERIOD / 2 + (hart->jitter >> 8) % RVBOX_SAMPLE_PERIOD;
    hart_fp_off(hart);
    if (hart->box->profile) hart->box->profile(hart->box->profile_user, hart->context.cpu.pc);
}

static void give_up_baseline(rvbox_sandbox *box)
{
    box->jumps_to_interpret = INT64_MAX;
    box->lacks_baseline = true;
}

/* Whether the hart can run baseline code, which this prepares for. */
static bool has_baseline(rvbox_hart *hart)
{
    rvbox_sandbox *box = hart->box;
    struct code_map *code = hart->code;
    if (box->jumps_to_interpret > 0 || code == &code_map_of_last_resort) return false;
    if (!code->baseline) {
        struct baseline *made = baseline_new(box->baseline_size);
        if (!made) return give_up_baseline(box), false;
        if (!atomic_compare_exchange_strong(&code->baseline, &(struct baseline *){ NULL }, made))
            baseline_release(made);
    }
    hart->context.links = baseline_links(code->baseline);
    return true;
}

static __attribute__((noinline)) struct entry_point look_up(rvbox_hart *hart, uint64_t pc, size_t index)
{
    struct entry_point entry = code_map_find(hart->code, pc);
    if (!entry.native && has_baseline(hart)) entry.native = (uintptr_t)platform_baseline_enter;
    hart->filled_targets |= UINT64_C(1) << index / (TARGET_COUNT / 64);
    hart->context.targets[index] =
        (struct target_slot){ pc | (entry.native && !entry.osr_index),
                              entry.native | (uint64_t)entry.osr_index << OSR_SHIFT };
    return entry;
}

static inline struct entry_point find_entry(rvbox_hart *hart, uint64_t pc)
{
    size_t index = pc / 2 % TARGET_COUNT;
    struct target_slot slot = hart->context.targets[index];
    if ((slot.tag ^ pc) > 1) return look_up(hart, pc, index);
    return (struct entry_point){ slot.native & ((UINT64_C(1) << OSR_SHIFT) - 1), slot.native >> OSR_SHIFT };
}

static inline void call_host(rvbox_hart *hart)
{
    hart_fp_off(hart);
    hart->context.reserved_tag = 0;
    hart->ecall(hart, &hart->context.cpu, hart->user);
}

/* Whether translated code can go on at `pc` after a helper, and if so prepares for that. */
static inline bool can_return(rvbox_hart *hart, uint64_t pc, bool fp_was_on)
{
    if (hart->context.cpu.pc != pc || hart_has_request(hart) || !hart_can_run_native(hart)) return false;
    if (fp_was_on) hart_fp_on(hart);
    return true;
}

bool native_ecall(struct context *context)
{
    rvbox_hart *hart = hart_of(context);
    uint64_t next = context->cpu.pc, ra = context->cpu.x[RVBOX_RA];
    bool fp_was_on = hart->fp_on;
    call_host(hart);
    platform_set_base(context->base);
    /* The ecall may be in an inlined function, whose return takes ra for granted. */
    return context->cpu.x[RVBOX_RA] == ra && can_return(hart, next, fp_was_on);
}

bool native_step(struct context *context)
{
    rvbox_hart *hart = hart_of(context);
    uint64_t next = (context->cpu.pc &= -2) + 4; /* no compressed instruction that goes on is stepped */
    bool fp_was_on = hart->fp_on;
    enum interpreter_exit exit = interpret_one(hart);
    if (exit == INTERPRETER_ECALL) return native_ecall(context);
    return exit == INTERPRETER_PAUSED && can_return(hart, next, fp_was_on);
}

static bool must_leave(const rvbox_hart *hart, uintptr_t native_sp)
{
    return hart_has_request(hart) || native_sp < hart->context.stack_top - NATIVE_STACK_SIZE;
}

bool native_pause(struct context *context, uintptr_t native_sp)
{
    rvbox_hart *hart = hart_of(context);
    if (context->countdown < 0) take_sample(hart);
    hart_fp_on(hart);
    return !must_leave(hart, native_sp);
}

/* On-stack replacement passes no prologue. */
static inline void prepare_entry(rvbox_hart *hart, struct entry_point entry)
{
    hart->context.osr_index = entry.osr_index;
    if (entry.osr_index) hart_fp_on(hart);
}

uintptr_t native_enter(struct context *context, uintptr_t native_sp)
{
    rvbox_hart *hart = hart_of(context);
    struct entry_point entry = find_entry(hart, context->cpu.pc &= -2);
    prepare_entry(hart, entry);
    return must_leave(hart, native_sp) ? 0 : entry.native;
}

bool native_prologue(struct context *context, uintptr_t native_sp, uintptr_t function)
{
    rvbox_hart *hart = hart_of(context);
    if (!must_leave(hart, native_sp)) {
        hart_fp_on(hart);
        return true;
    }
    context->cpu.pc = unit_function_pc(code_map_unit_at(hart->code, function), function);
    return false;
}

static __attribute__((cold)) void trap_in_native_code(rvbox_hart *hart)
{
    const struct host_fault *fault = &hart->host_fault;
    const rvbox_unit *unit = code_map_unit_at(hart->code, fault->native_pc);
    if (!unit) return trap_at_access(hart, fault);
    enum access_kind kind;
    uint64_t pc = unit_guest_pc(unit, fault->native_pc, &kind);
    if (unit->header->features & RVBOX_UNIT_PRECISE) pc = hart->context.cpu.pc;
    bool is_store = kind == ACCESS_LOAD_THEN_STORE ? sandbox_allows(hart->box, fault->address, 1, PERM_R)
                                                   : kind == ACCESS_STORE;
    hart_set_trap(hart,
                  fault->is_illegal     ? TRAP_ILLEGAL_INSTRUCTION
                  : fault->is_bus_error ? TRAP_BUS_ERROR
                  : is_store            ? TRAP_STORE_FAULT
                                        : TRAP_LOAD_FAULT,
                  fault->address, pc, unit->header->features & RVBOX_UNIT_PRECISE);
    hart->fp_on_at_trap = hart->fp_on;
}

static inline void finish_native(rvbox_hart *hart, enum platform_exit exit)
{
    rvbox_cpu *cpu = &hart->context.cpu;
    if (exit == PLATFORM_RETURNED) {
        cpu->x[RVBOX_RA] = hart->entry_ra;
        cpu->pc = hart->entry_ra & -2;
    } else if (exit == PLATFORM_UNWOUND) {
        trap_in_native_code(hart);
    }
}

static inline void run_native(rvbox_hart *hart, struct entry_point entry)
{
    struct context *context = &hart->context;
    prepare_entry(hart, entry);
    hart->entry_ra = context->cpu.x[RVBOX_RA];
    platform_set_base(context->base);
    finish_native(hart, platform_call_native(context, entry.native));
}

static void run_interpreter(rvbox_hart *hart)
{
    uint64_t start = hart->interpreter_ns ? counter_read(CSR_CYCLE) : 0;
    enum interpreter_exit exit = interpret(hart);
    if (start) __atomic_add_fetch(hart->interpreter_ns, counter_read(CSR_CYCLE) - start, __ATOMIC_RELAXED);
    if (exit == INTERPRETER_ECALL) call_host(hart);
}

bool native_link(struct context *context)
{
    rvbox_hart *hart = hart_of(context);
    rvbox_sandbox *box = hart->box;
    uint64_t pc = context->cpu.pc;
    struct entry_point entry = find_entry(hart, pc);
    if (pc == return_address(box) || !entry.native || entry.osr_index) return false;
    pthread_mutex_lock(&box->lock);
    bool is_current = hart->code == box->code;
    enum link_result result = is_current ? baseline_link(hart->code->baseline, box, pc,
                                                         entry.native != (uintptr_t)platform_baseline_enter)
                                         : LINKED;
    if (result == FAILS_VERIFICATION) give_up_baseline(box);
    if (result == FAILS_VERIFICATION || result == BUFFER_FULL) code_empty_baseline(box);
    pthread_mutex_unlock(&box->lock);
    if (result == FAILS_VERIFICATION && is_strict())
        hart_set_trap(hart, TRAP_ILLEGAL_INSTRUCTION, pc, pc, true);
    if (result == NOT_EXECUTABLE) run_interpreter(hart); /* to trap */
    return is_current && result == LINKED && !hart_has_request(hart);
}

/* Returns true if a request ends the run. An interrupt that comes with a stop is kept for the next run. */
static __attribute__((noinline)) bool serve_requests(rvbox_hart *hart, rvbox_run_result *result)
{
    __atomic_store_n(&hart->context.limit.bytes[LIMIT_REQUEST_BYTE], 0, __ATOMIC_SEQ_CST);
    __atomic_store_n(&hart->context.fp_limit.bytes[LIMIT_REQUEST_BYTE], 0, __ATOMIC_SEQ_CST);
    unsigned requests = atomic_exchange(&hart->requests, 0);
    if (requests & REQUEST_NEW_CODE) hart_refresh_code(hart);
    if (hart->context.flag_watch == WATCH_LATER && hart->context.reads_until_watch < 0)
        hart_watch_flags(hart);
    if (requests & REQUEST_STOP && requests & REQUEST_INTERRUPT) hart_request(hart, REQUEST_INTERRUPT);
    *result = requests & REQUEST_STOP ? RVBOX_RUN_STOPPED : RVBOX_RUN_INTERRUPTED;
    return requests & (REQUEST_STOP | REQUEST_INTERRUPT);
}

static inline rvbox_run_result dispatch(rvbox_hart *hart)
{
    rvbox_cpu *cpu = &hart->context.cpu;
    while (!hart->trap.kind) {
        rvbox_run_result result;
        uint64_t pc = cpu->pc &= -2; /* a side exit may leave bit 0 set */
        if (hart_has_request(hart) && serve_requests(hart, &result)) return result;
        if (pc == return_address(hart->box)) return RVBOX_RUN_RETURNED;
        struct entry_point entry = find_entry(hart, pc);
        if (entry.native && hart_can_run_native(hart)) {
            run_native(hart, entry);
        } else {
            if (entry.native) hart->entries_hidden = true;
            run_interpreter(hart);
        }
    }
    return RVBOX_RUN_TRAPPED;
}

static inline __attribute__((always_inline)) rvbox_run_result run(rvbox_hart *hart, bool reenter)
{
    if (!this_thread.has_signal_stack) fault_prepare_thread();
    rvbox_hart *outer = hart_begin_run(hart);
    if (reenter) {
        if (hart->fp_on_at_trap) hart_fp_on(hart); /* the saved state includes the FPU's */
        platform_set_base(hart->context.base);
        finish_native(hart, platform_reenter(&hart->context));
    }
    rvbox_run_result result = dispatch(hart);
    hart_end_run(hart, outer);
    return result;
}

rvbox_run_result dispatch_after(rvbox_hart *hart, enum platform_exit exit, rvbox_hart *outer)
{
    finish_native(hart, exit);
    rvbox_run_result result = dispatch(hart);
    hart_end_run(hart, outer);
    return result;
}

rvbox_run_result rvbox_hart_run(rvbox_hart *hart) { return run(hart, false); }

rvbox_run_result rvbox_hart_retry(rvbox_hart *hart)
{
    if (hart->trap.precise) return rvbox_hart_run(hart);
    return hart->can_reenter ? run(hart, true) : RVBOX_RUN_TRAPPED;
}
