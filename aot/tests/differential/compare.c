#include "compare.h"

#include "abi/trap.h"
#include "isa/disassemble.h"
#include "machines.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

enum { RUNS_UNDER_QEMU = 8 };

struct comparison {
    const struct program *program;
    bool explain;
    rvbox_sandbox *interpreter, *translation;
    struct qemu qemu;
    struct state input, want, got;
};

static bool differs(const struct comparison *c, const char *what, uint64_t input, uint64_t want, uint64_t got)
{
    if (c->explain && want != got)
        printf("  %-12s was %16" PRIx64 ", interpreter %16" PRIx64 ", other %16" PRIx64 "\n", what, input,
               want, got);
    return want != got;
}

#define FIELD_DIFFERS(c, what, field) differs(c, what, (c)->input.field, (c)->want.field, (c)->got.field)

static bool memory_differs(const struct comparison *c, size_t offset, size_t size, uint32_t address)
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

static bool states_differ(const struct comparison *c, bool registers_are_exact, bool trap_is_named)
{
    bool any = FIELD_DIFFERS(c, "signal", signal);
    if (trap_is_named) {
        any |= FIELD_DIFFERS(c, "trap kind", trap_kind);
        any |= FIELD_DIFFERS(c, "trap address", trap_address);
    }
    for (int r = 0; r < 32; r++)
        if (registers_are_exact || r == X_GP || r == X_TP) any |= FIELD_DIFFERS(c, x_names[r], x[r]);
    if (registers_are_exact) {
        for (int r = 0; r < 32; r++) any |= FIELD_DIFFERS(c, f_names[r], f[r]);
        any |= FIELD_DIFFERS(c, "pc", pc);
        any |= FIELD_DIFFERS(c, "fcsr", fcsr);
    }
    any |= memory_differs(c, offsetof(struct state, data), DATA_SIZE, DATA_START);
    any |= memory_differs(c, offsetof(struct state, stack), STACK_SIZE, STACK_START);
    return any;
}

static enum verdict compare_run(struct comparison *c, const struct test_case *test, int run,
                                struct totals *totals)
{
    program_input(c->program, test, run, &c->input);
    c->want = c->input;
    if (!sandbox_run(c->interpreter, c->program, 0, &c->want).ended) {
        totals->endless++;
        return AGREES;
    }
    totals->runs++;
    totals->trapped += c->want.signal != 0;
    totals->executed += c->want.signal ? 0 : test->sure_instructions;
    if (c->qemu.pid && run < RUNS_UNDER_QEMU) {
        totals->under_qemu++;
        c->got = c->input;
        qemu_run(&c->qemu, &c->got);
        if (states_differ(c, true, false)) return QEMU_DIFFERS;
    }
    if (!c->translation) return AGREES;
    c->got = c->input;
    /* An interruption ends a reservation, and so may change what sc does. */
    static const uint32_t obstacles[] = { 0, DATA_START, 0, DATA_START + 4096, 0, STACK_START };
    uint32_t obstacle = test->has_lr ? 0 : obstacles[run % COUNT(obstacles)];
    struct run_report report = sandbox_run(c->translation, c->program, obstacle, &c->got);
    totals->all_native += !report.used_interpreter;
    bool exact = !c->want.signal || c->program->flavour.precise;
    return differs(c, "ended", 0, true, report.ended) || states_differ(c, exact, true) ? TRANSLATION_DIFFERS
                                                                                       : AGREES;
}

static void explain_run(const struct comparison *c, const struct test_case *test, int run,
                        enum verdict verdict)
{
    const struct flavour *flavour = &c->program->flavour;
    printf("  The other is %s. Run %d ends at %" PRIx64 " with %s. Memory %" PRIx64 ", bias %" PRIx64 "%s.\n",
           verdict == QEMU_DIFFERS ? "qemu-riscv64" : "translated code", run, c->want.pc - flavour->bias,
           trap_name(c->want.trap_kind), flavour->memory_size, flavour->bias,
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
    struct comparison c = { .program = program, .explain = explain };
    if (settings->rvbox) {
        rvbox_unit *unit = translate_program(program, settings->rvbox, settings->folder);
        if (!unit) {
            if (explain && program->case_count == 1) program_print_case(program, program->cases);
            return (struct outcome){ TRANSLATOR_FAILS, 0 };
        }
        c.translation = sandbox_start(program, unit);
        rvbox_unit_free(unit);
    }
    c.interpreter = sandbox_start(program, NULL);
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
    rvbox_sandbox_free(c.translation);
    return outcome;
}
