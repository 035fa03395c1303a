/* A threaded interpreter over decoded slots. Each row of the instruction table becomes a handler, or two, so
 * that the step to the next slot is a constant. */

/* GCC would merge the handlers' indirect jumps into one. */
#ifndef __clang__
#pragma GCC optimize("no-gcse", "no-crossjumping", "no-tree-tail-merge")
#endif

#include "core/interpreter.h"

#include "core/code_map.h"
#include "core/decoded.h"
#include "core/interpreter_vocabulary.h"

struct job {
    rvbox_hart *hart;
    bool single_step;
    bool fetching;
    int64_t jumps; /* left before it pauses */
    enum interpreter_exit exit;
};

static uint32_t fetch_half(const machine *m, uint64_t address)
{
    return *(unaligned16 *)(m->hart->context.base + (address & m->mask));
}

/* The page at the pc is executable. Returns false, having trapped, if the instruction runs into one that is
 * not. */
static __attribute__((noinline)) bool fetch(struct job *job, uint64_t pc, uint32_t *word)
{
    rvbox_hart *hart = job->hart;
    machine m = { .hart = hart, .mask = hart->box->mask, .pc = pc };
    hart->context.cpu.pc = pc;
    job->fetching = true;
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    *word = fetch_half(&m, pc);
    if (insn_length(*word) == 4) {
        if ((pc + 2) % RVBOX_PAGE_SIZE == 0 && !sandbox_allows(hart->box, pc + 2, 1, PERM_X))
            trap(&m, TRAP_FETCH_FAULT, wrap(&m, pc + 2));
        else
            *word |= fetch_half(&m, pc + 2) << 16;
    }
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    job->fetching = false;
    return m.outcome != TRAP;
}

static struct slot to_slot(struct insn i)
{
    return (struct slot){ HANDLER_FIRST_OP + 2 * i.op + (i.length == 4), i.rd, i.rs1, i.rs2,
                          format_properties(i.format) & ROUNDS ? i.rs3 << 3 | i.rm : i.imm };
}

OPERATION struct insn from_slot(const struct slot *s, enum op op, enum format format, unsigned length)
{
    bool rounds = format_properties(format) & ROUNDS;
    return (struct insn){
        op, format, s->rd, s->rs1, s->rs2, rounds ? s->imm >> 3 : 0, rounds ? s->imm & 7 : 0, length, s->imm
    };
}

/* The pc is implied by the slot: pc = page + 2 * (slot - slots). */
#define PC() (pc_offset + (uintptr_t)slot / 4)
#define DISPATCH() goto *handlers[slot->handler]

#define HANDLER(name, format, meaning, bits, length)                                                         \
    {                                                                                                        \
        struct insn i = from_slot(slot, OP_##name, FORMAT_##format, length);                                 \
        if (i.rm == ROUND_DYNAMIC && frm(&m) > ROUND_AWAY) goto illegal;                                     \
        m.pc = PC();                                                                                         \
        m.outcome = GO_ON;                                                                                   \
        op_##meaning(&m, i, bits);                                                                           \
        if (m.outcome == ILLEGAL) goto illegal;                                                              \
        if (m.outcome == JUMP_BY) JUMP_WITHIN_PAGE();                                                        \
        if (m.outcome == JUMP_TO) goto jump;                                                                 \
        slot += length / 2;                                                                                  \
        if (m.outcome != GO_ON) goto unusual;                                                                \
        DISPATCH();                                                                                          \
    }

/* Each jump is a safepoint. Every handler has its own copy of the usual case, for the branch predictor's
 * sake. */
#define JUMP_WITHIN_PAGE()                                                                                   \
    {                                                                                                        \
        uint64_t target = m.pc + m.target;                                                                   \
        if ((target ^ m.pc) >= slots_span || has_request(hart) || --jumps < 0) {                             \
            m.target = target;                                                                               \
            goto jump;                                                                                       \
        }                                                                                                    \
        __atomic_store_n(&hart->context.cpu.pc, target, __ATOMIC_RELAXED);                                   \
        slot = (struct slot *)((char *)slot + (int64_t)m.target * 4);                                        \
        DISPATCH();                                                                                          \
    }

static inline bool has_request(const rvbox_hart *hart)
{
    return __builtin_expect(__atomic_load_n(&hart->context.limit.bytes[LIMIT_REQUEST_BYTE], __ATOMIC_RELAXED),
                            0);
}

/* Where a format has no compressed form, the first handler is never reached, and shares the second. */
#define AS_HANDLERS(name, mask, match, format, meaning, bits, ...)                                           \
    short_##name : if (PROPERTIES_##format & COMPRESSIBLE) HANDLER(name, format, meaning, bits, 2)           \
                       long_##name : HANDLER(name, format, meaning, bits, 4)
#define AS_LABELS(name, ...) &&short_##name, &&long_##name,

// NOLINTNEXTLINE(readability-function-size)
static void run(void *argument)
{
    static const void *const handlers[] = { &&decode,  &&next_page, &&entry,
                                            &&illegal, &&illegal,   RV_INSNS(AS_LABELS) };
    struct job *job = argument;
    rvbox_hart *hart = job->hart;
    machine m = { .hart = hart, .mask = hart->box->mask, .target = hart->context.cpu.pc };
    struct slot *slot, alone[3];
    const uint64_t slots_span =
        job->single_step ? 0 : RVBOX_PAGE_SIZE; /* the code that `slot` may move over */
    int64_t jumps = job->jumps;
    uint64_t pc_offset;
    uint32_t word;

    if (!job->single_step) goto go_to_target;
    slot = alone;
    pc_offset = m.target - (uintptr_t)slot / 4;
    alone[1] = alone[2] = (struct slot){ .handler = HANDLER_NEXT_PAGE };
    goto decode_as_it_is;

    RV_INSNS(AS_HANDLERS)

decode:
    m.target = PC();
    if (m.target == return_address(hart->box)) goto pause; /* the stack is executable */
    if (code_map_find(hart->code, PC()).native) slot->handler = HANDLER_ENTRY;
    if (slot->handler != HANDLER_ENTRY) goto decode_as_it_is;
entry:
    m.target = PC();
    if (hart_can_run_native(hart)) goto pause;
    hart->entries_hidden = true;
decode_as_it_is:
    if (!fetch(job, PC(), &word)) goto trapped;
    *slot = to_slot(decode(word));
    DISPATCH();

next_page:
    m.target = PC();
jump:
    if (!slots_span || has_request(hart) || --jumps < 0) goto pause;
go_to_target:
    __atomic_store_n(&hart->context.cpu.pc, m.target, __ATOMIC_RELAXED);
    slot = decoded_page(hart, align_down(m.target, RVBOX_PAGE_SIZE));
    if (slot) {
        slot += m.target % RVBOX_PAGE_SIZE / 2;
        pc_offset = m.target - (uintptr_t)slot / 4;
        DISPATCH();
    }
    if (m.target == return_address(hart->box)) goto pause;
    hart_set_trap(hart, TRAP_FETCH_FAULT, wrap(&m, m.target), m.target, true);
    goto trapped;

unusual:
    if (m.outcome == TRAP) goto trapped;
    if (m.outcome == SYNCHRONIZE) rvbox_sandbox_flush_code(hart->box);
    if (m.outcome == ECALL) job->exit = INTERPRETER_ECALL;
    m.target = PC();
pause:
    job->jumps = jumps;
    hart->context.cpu.pc = m.target;
    return;

illegal:
    m.pc = PC();
    if (!fetch(job, m.pc, &word)) goto trapped;
    trap(&m, TRAP_ILLEGAL_INSTRUCTION, m.pc);
    hart->trap.instruction = word;
trapped:
    job->exit = INTERPRETER_TRAPPED;
}

void trap_at_access(rvbox_hart *hart, const struct host_fault *fault)
{
    uint64_t pc = hart->context.cpu.pc;
    enum trap_kind kind = fault->is_bus_error                 ? TRAP_BUS_ERROR
                          : instruction_stores(hart->box, pc) ? TRAP_STORE_FAULT
                                                              : TRAP_LOAD_FAULT;
    hart_set_trap(hart, kind, fault->address, pc, true);
}

/* After the last, each hart must forget that it found no code. */
static void count_jumps(rvbox_sandbox *box, int64_t count)
{
    if ((box->jumps_to_interpret -= count) > 0) return;
    pthread_mutex_lock(&box->lock);
    for (rvbox_hart *hart = box->harts; hart; hart = hart->next) hart_request(hart, REQUEST_NEW_CODE);
    pthread_mutex_unlock(&box->lock);
}

static enum interpreter_exit run_guarded(rvbox_hart *hart, bool single_step)
{
    int64_t jumps = hart->box->jumps_to_interpret;
    struct job job = { hart, single_step, false, jumps > 0 ? jumps : INT64_MAX, INTERPRETER_PAUSED };
    struct host_fault fault;
    hart_order_after_loads(hart);
    bool returned = fault_guard(hart->box, run, &job, &fault);
    if (jumps > 0) count_jumps(hart->box, jumps - job.jumps);
    if (returned) return job.exit;
    if (job.fetching && !fault.is_bus_error)
        hart_set_trap(hart, TRAP_FETCH_FAULT, fault.address, hart->context.cpu.pc, true);
    else
        trap_at_access(hart, &fault);
    return INTERPRETER_TRAPPED;
}

enum interpreter_exit interpret(rvbox_hart *hart) { return run_guarded(hart, false); }

enum interpreter_exit interpret_one(rvbox_hart *hart) { return run_guarded(hart, true); }
