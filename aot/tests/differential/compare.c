#include "compare.h"

#include "abi/trap.h"
#include "isa/disassemble.h"
#include "machines.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

enum { RUNS_UNDER_QEMU = 8, MAX_STEPS = 100000, MAX_STOPS = 24 };

/* Sets of registers: x0 to x31, then f0 to f31. */
static const uint64_t AT_TRAP = 1 << X_GP | 1 << X_TP,
                      AT_SAFEPOINT = 0x0ffc03000ffc031e; /* ra, sp, gp, tp, s0 to s11 and fs0 to fs11 */

struct trial {
    const struct program *program;
    bool explain;
    rvbox_sandbox *interpreter, *baseline, *translation;
    rvbox_unit *unit;
    struct qemu qemu;
    struct state input, want, got;
};

static bool differs(const struct trial *c, const char *what, uint64_t input, uint64_t want, uint64_t got)
{
    if (c->explain && want != got)
        printf("  %-12s was %16" PRIx64 ", interpreter %16" PRIx64 ", other %16" PRIx64 "\n", what, input,
               want, got);
    return want != got;
}

#define FIELD_DIFFERS(c, what, field) differs(c, what, (c)->input.field, (c)->want.field, (c)->got.field)

static bool memory_differs(const struct trial *c, size_t offset, size_t size, uint32_t address)
{
    const uint8_t *states[] = { (const uint8_t *)&c->input, (const uint8_t *)&c->want,
                                (const uint8_t *)&c->got };
    if (!memcmp(states[1] + offset, states[2] + offset, size)) return false;
    for (size_t at = 0, shown = 0; at < size && shown < 8; at += 8) {
        uint64_t words[3];
        char name[24];
        for (int k = 0; k < 3; k++) memcpy(&words[k], states[k] + offset + at, 8);
        snprintf(name, sizeof name, "at %zx", address + at);
        shown += differs(c, name, words[0], words[1], words[2]);
    }
    return true;
}

static bool registers_differ(const struct trial *c, uint64_t set)
{
    bool any = false;
    for (int r = 0; r < 32; r++) {
        if (set >> r & 1) any |= FIELD_DIFFERS(c, x_names[r], x[r]);
        if (set >> (32 + r) & 1) any |= FIELD_DIFFERS(c, f_names[r], f[r]);
    }
    if (set == AT_TRAP) return any;
    any |= FIELD_DIFFERS(c, "pc", pc);
    return FIELD_DIFFERS(c, "fcsr", fcsr) || any;
}

static bool data_differs(const struct trial *c)
{
    bool any = memory_differs(c, offsetof(struct state, data), DATA_SIZE, DATA_START);
    return memory_differs(c, offsetof(struct state, stack), STACK_SIZE, STACK_START) || any;
}

static bool states_differ(const struct trial *c, uint64_t registers, bool trap_is_named)
{
    bool any = FIELD_DIFFERS(c, "signal", signal);
    if (trap_is_named) {
        any |= FIELD_DIFFERS(c, "trap kind", trap_kind);
        any |= FIELD_DIFFERS(c, "trap address", trap_address);
    }
    any |= registers_differ(c, registers);
    return data_differs(c) || any;
}

static void read_state(const struct trial *c, rvbox_hart *hart, struct state *out)
{
    sandbox_read_registers(hart, out);
    sandbox_read_memory(hart, c->program, out);
}

static bool is_endless(const struct trial *c)
{
    rvbox_hart *hart = sandbox_load(c->interpreter, c->program, &c->input);
    int steps = 0;
    while (steps < MAX_STEPS && sandbox_step(hart)) steps++;
    rvbox_hart_free(hart);
    return steps == MAX_STEPS;
}

/* Steps the interpreter until it is in the state that translated code has stopped in. If it never is, `want`
 * is its first state at the same pc. */
static bool catches_up(struct trial *c, rvbox_hart *reference, bool is_precise)
{
    static struct state first;
    bool explain = c->explain, found = false, has_first = false;
    uint64_t registers = is_precise ? UINT64_MAX : AT_SAFEPOINT;
    c->explain = false;
    for (int steps = 0; !found && steps < MAX_STEPS && (!steps || sandbox_step(reference)); steps++) {
        if (rvbox_hart_cpu(reference)->pc != c->got.pc) continue;
        sandbox_read_registers(reference, &c->want);
        if (has_first && registers_differ(c, registers)) continue;
        sandbox_read_memory(reference, c->program, &c->want);
        found = !states_differ(c, registers, false);
        if (!has_first) first = c->want;
        has_first = true;
    }
    c->explain = explain;
    if (found || !explain) return found;
    printf("  At the safepoint %" PRIx64 ":\n", c->got.pc - c->program->flavour.bias);
    if (has_first) c->want = first;
    states_differ(c, registers, false);
    return false;
}

/* Every other run stops at random safepoints, and every other one of those changes tiers there. An endless
 * one can be judged by nothing else. A stop ends a reservation, and so may change what sc does. */
static bool agrees_in(rvbox_sandbox *box, struct trial *c, const struct test_case *test, int run,
                      bool endless, struct totals *totals)
{
    static struct state result;
    if (endless && test->has_lr) return true;
    result = c->want;
    struct random random = { test->seed - run };
    bool has_obstacles = !test->has_lr && (endless || run % 2), agrees = true;
    bool is_precise = box == c->baseline || c->program->flavour.precise,
         changes_tiers = box == c->translation && has_obstacles && run % 4 == 3;
    uint64_t interpreted_ns = 0, compiled = rvbox_baseline_instructions();
    rvbox_hart *reference = sandbox_load(c->interpreter, c->program, &c->input),
               *hart = sandbox_load(box, c->program, &c->input);
    rvbox_hart_time_interpreter(hart, &interpreted_ns);
    enum run_end end = RUN_AT_SAFEPOINT;
    for (int stops = 0; agrees && end == RUN_AT_SAFEPOINT && stops < MAX_STOPS + !endless; stops++) {
        if (changes_tiers) sandbox_set_unit(box, c->program, percent(&random, 50) ? c->unit : NULL);
        end = sandbox_run(hart, c->program, has_obstacles && stops < MAX_STOPS ? &random : NULL,
                          endless ? 100 : 70);
        read_state(c, hart, &c->got);
        totals->safepoints += end == RUN_AT_SAFEPOINT;
        if (end == RUN_AT_SAFEPOINT) agrees = catches_up(c, reference, is_precise);
    }
    rvbox_hart_free(reference);
    rvbox_hart_free(hart);
    if (changes_tiers) sandbox_set_unit(box, c->program, c->unit);
    if (agrees) c->want = result;
    if (endless || !agrees) return agrees;
    totals->all_native +=
        box == c->translation && !interpreted_ns && compiled == rvbox_baseline_instructions();
    return !differs(c, "ended", 0, true, end == RUN_FINISHED) &&
           !states_differ(c, !result.signal || is_precise ? UINT64_MAX : AT_TRAP, true);
}

static enum verdict compare_run(struct trial *c, const struct test_case *test, int run, struct totals *totals)
{
    program_input(c->program, test, run, &c->input);
    bool endless = is_endless(c);
    totals->endless += endless;
    if (!endless) {
        rvbox_hart *hart = sandbox_load(c->interpreter, c->program, &c->input);
        sandbox_run(hart, c->program, NULL, 0);
        read_state(c, hart, &c->want);
        rvbox_hart_free(hart);
        totals->runs++;
        totals->trapped += c->want.signal != 0;
        totals->executed += c->want.signal ? 0 : test->sure_instructions;
    }
    if (!endless && c->qemu.pid && run < RUNS_UNDER_QEMU) {
        totals->under_qemu++;
        c->got = c->input;
        qemu_run(&c->qemu, &c->got);
        if (states_differ(c, UINT64_MAX, false)) return QEMU_DIFFERS;
    }
    if (!agrees_in(c->baseline, c, test, run, endless, totals)) return BASELINE_DIFFERS;
    return !c->unit || agrees_in(c->translation, c, test, run, endless, totals) ? AGREES
                                                                                : TRANSLATION_DIFFERS;
}

static void explain_run(const struct trial *c, const struct test_case *test, int run, enum verdict verdict)
{
    const struct flavour *flavour = &c->program->flavour;
    printf("  The other is %s. Run %d ends at %" PRIx64 " with %s. Memory %" PRIx64 ", bias %" PRIx64 "%s.\n",
           verdict == QEMU_DIFFERS       ? "qemu-riscv64"
           : verdict == BASELINE_DIFFERS ? "baseline code"
                                         : "translated code",
           run, c->want.pc - flavour->bias, trap_name(c->want.trap_kind), flavour->memory_size, flavour->bias,
           flavour->precise ? ", precise" : "");
    program_print_case(c->program, test);
    printf("  It starts with fcsr=%" PRIx64, c->input.fcsr);
    for (int r = 1; r < 32; r++) printf(" %s=%" PRIx64, x_names[r], c->input.x[r]);
    for (int r = 0; r < 32; r++) printf(" %s=%" PRIx64, f_names[r], c->input.f[r]);
    printf("\n");
}

struct outcome compare_program(const struct program *program, const struct settings *settings, bool explain,
                               struct totals *totals)
{
    struct trial c = { .program = program, .explain = explain };
    if (settings->rvbox) {
        if (!(c.unit = translate_program(program, settings->rvbox, settings->folder))) {
            if (explain && program->case_count == 1) program_print_case(program, program->cases);
            return (struct outcome){ TRANSLATOR_FAILS, 0 };
        }
        sandbox_set_unit(c.translation = sandbox_start(program), program, c.unit);
    }
    rvbox_sandbox_interpret(c.interpreter = sandbox_start(program), INT64_MAX);
    c.baseline = sandbox_start(program);
    if (settings->reference_guest && program->flavour.ordinary)
        c.qemu = qemu_start(program, settings->reference_guest);

    struct outcome outcome = { AGREES, 0 };
    for (const struct test_case *test = program->cases;
         test < program->cases + program->case_count && !outcome.verdict; test++) {
        totals->generated += test->instructions;
        for (int run = 0; run < settings->runs && !outcome.verdict; run++) {
            outcome = (struct outcome){ compare_run(&c, test, run, totals), test->seed };
            if (outcome.verdict && explain) explain_run(&c, test, run, outcome.verdict);
        }
    }
    if (c.qemu.pid) qemu_stop(&c.qemu);
    rvbox_sandbox_free(c.interpreter);
    rvbox_sandbox_free(c.baseline);
    rvbox_sandbox_free(c.translation);
    rvbox_unit_free(c.unit);
    return outcome;
}
