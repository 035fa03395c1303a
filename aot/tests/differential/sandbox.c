#include "machines.h"

#include "abi/trap.h"
#include "core/artifact.h"
#include "core/dispatch.h"
#include "core/interpreter.h"
#include "support/file.h"

#include <err.h>
#include <inttypes.h>
#include <limits.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#ifdef __aarch64__
#define HOST "aarch64"
static const char *const cpus[] = { "--cpu=baseline" };
#else
#define HOST "x86_64"
static const char *const cpus[] = { "--cpu=x86-64-v3", "--cpu=native", "--cpu=baseline" };
#endif

static void must(rvbox_status status, const char *what)
{
    if (status) errx(2, "%s: %s", what, rvbox_last_error());
}

rvbox_unit *translate_program(const struct program *program, const char *rvbox, const char *folder)
{
    char elf[PATH_MAX], output[PATH_MAX], size[24];
    snprintf(elf, sizeof elf, "%s/program.elf", folder);
    snprintf(output, sizeof output, "%s/program.rvbox", folder);
    snprintf(size, sizeof size, "%" PRIu64, program->flavour.memory_size);
    if (!program_write_elf(program, elf)) err(2, "%s", elf);

    bool precise = program->flavour.precise;
    const char *words[] = { rvbox,
                            "compile",
                            "--cache=none",
                            "-j",
                            "1",
                            "--target",
                            HOST,
                            cpus[program->seed % COUNT(cpus)],
                            "--memory",
                            size,
                            "-o",
                            output,
                            precise ? "--precise" : elf,
                            precise ? elf : NULL,
                            NULL };
    pid_t pid;
    int status;
    if (posix_spawnp(&pid, rvbox, NULL, NULL, (char **)words, environ)) errx(2, "cannot start %s", rvbox);
    if (waitpid(pid, &status, 0) < 0 || status) return NULL;

    uint8_t *bytes;
    size_t length;
    struct artifact artifact;
    rvbox_unit *unit;
    must(file_read(output, &bytes, &length), output);
    must(artifact_parse(bytes, length, &artifact), output);
    must(artifact_load_unit(&artifact, 0, NULL, &unit), output);
    free(bytes);
    unlink(output);
    return unit;
}

static void load(rvbox_sandbox *box, uint64_t address, const void *bytes, size_t size, uint32_t flags)
{
    rvbox_mapping mapping = { address, (size + 4095) & -4096, RVBOX_READ | RVBOX_WRITE };
    must(rvbox_map(box, &mapping, RVBOX_AT, -1, 0), "mapping");
    if (bytes) must(rvbox_write(box, address, bytes, size), "loading");
    must(rvbox_protect(box, address, mapping.length, flags), "protecting");
}

static void on_new_flag(int number, siginfo_t *info, void *context)
{
    if (!rvbox_handle_signal(number, info, context)) abort();
}

rvbox_sandbox *sandbox_start(const struct program *program)
{
    rvbox_sandbox *box;
    uint64_t bias = program->flavour.bias;
    must(rvbox_sandbox_new(&(rvbox_sandbox_config){ .size = program->flavour.memory_size }, &box),
         "reserving");
    rvbox_sandbox_promise(box, RVBOX_PASSES_SIGFPE | (program->code_size & 8 ? RVBOX_ONE_THREAD : 0));
    sigaction(SIGFPE, &(struct sigaction){ .sa_sigaction = on_new_flag, .sa_flags = SA_SIGINFO }, NULL);
    load(box, bias + CODE_START, program->image.code, program->code_size, RVBOX_READ | RVBOX_EXEC);
    load(box, bias + TABLES_START, program->image.tables, TABLES_SIZE, RVBOX_READ);
    load(box, bias + DATA_START, NULL, DATA_SIZE, RVBOX_READ | RVBOX_WRITE);
    load(box, bias + STACK_START, NULL, STACK_SIZE, RVBOX_READ | RVBOX_WRITE);
    return box;
}

void sandbox_set_unit(rvbox_sandbox *box, const struct program *program, rvbox_unit *unit)
{
    uint64_t code = program->flavour.bias + CODE_START, size = align_up(program->code_size, RVBOX_PAGE_SIZE);
    must(rvbox_protect(box, code, size, RVBOX_READ)
             ?: rvbox_protect(box, code, size, RVBOX_READ | RVBOX_EXEC),
         "retiring the code");
    if (unit) must(rvbox_sandbox_attach(box, unit, program->flavour.bias), "attaching");
}

/* Every register goes into the result, so a stale one shows. */
static void serve_ecall(rvbox_hart *hart, rvbox_cpu *cpu, void *box)
{
    uint16_t next;
    if (rvbox_read(box, cpu->pc, &next, sizeof next) || next == END_MARK) {
        rvbox_hart_stop(hart);
        return;
    }
    uint64_t mix = rvbox_hart_fcsr(hart);
    for (int r = 0; r < 32; r++) mix = mix * 31 + (cpu->x[r] ^ cpu->f[r]);
    cpu->x[RVBOX_A0] = mix;
}

rvbox_hart *sandbox_load(rvbox_sandbox *box, const struct program *program, const struct state *state)
{
    rvbox_hart *hart;
    must(rvbox_hart_new(box, serve_ecall, box, &hart), "making a hart");
    rvbox_cpu *cpu = rvbox_hart_cpu(hart);
    cpu->pc = state->pc;
    memcpy(cpu->x, state->x, sizeof cpu->x);
    memcpy(cpu->f, state->f, sizeof cpu->f);
    rvbox_hart_set_fcsr(hart, state->fcsr);
    /* No case reads the flags often enough to have them watched. So some start that way, and some nearly. */
    hart->context.reads_until_watch = (int16_t)(state->data[0] % 4);
#ifdef __x86_64__
    if (state->data[1] % 2) hart->context.flag_watch = WATCH_ON;
#endif
    uint64_t bias = program->flavour.bias;
    must(rvbox_write(box, bias + DATA_START, state->data, DATA_SIZE), "writing the data");
    must(rvbox_write(box, bias + STACK_START, state->stack, STACK_SIZE), "writing the stack");
    return hart;
}

void sandbox_read_registers(rvbox_hart *hart, struct state *out)
{
    const rvbox_cpu *cpu = rvbox_hart_cpu(hart);
    const rvbox_hart_fault *fault = rvbox_hart_trap(hart);
    out->pc = cpu->pc;
    memcpy(out->x, cpu->x, sizeof cpu->x);
    memcpy(out->f, cpu->f, sizeof cpu->f);
    out->fcsr = rvbox_hart_fcsr(hart);
    out->signal = fault->kind ? trap_signal(fault->kind) : 0;
    out->trap_kind = fault->kind;
    out->trap_address = fault->kind ? fault->address : 0;
}

void sandbox_read_memory(rvbox_hart *hart, const struct program *program, struct state *out)
{
    uint64_t bias = program->flavour.bias;
    must(rvbox_read(hart->box, bias + DATA_START, out->data, DATA_SIZE), "reading the data");
    must(rvbox_read(hart->box, bias + STACK_START, out->stack, STACK_SIZE), "reading the stack");
}

bool sandbox_step(rvbox_hart *hart)
{
    uint64_t reserved_tag = hart->context.reserved_tag;
    if (!this_thread.has_signal_stack) fault_prepare_thread();
    rvbox_hart *outer = hart_begin_run(hart);
    hart->context.reserved_tag = reserved_tag;
    enum interpreter_exit exit = interpret_one(hart);
    if (exit == INTERPRETER_ECALL) {
        hart->context.reserved_tag = 0;
        serve_ecall(hart, rvbox_hart_cpu(hart), hart->box);
    }
    hart_end_run(hart, outer);
    return exit != INTERPRETER_TRAPPED && !(hart->requests & REQUEST_STOP);
}

static rvbox_hart *volatile running;
static volatile bool timed_out;

static void on_timer(int signal)
{
    (void)signal;
    timed_out = true;
    if (running) rvbox_hart_interrupt(running);
}

static void protect_state(rvbox_sandbox *box, uint64_t bias, uint32_t flags)
{
    must(rvbox_protect(box, bias + DATA_START, DATA_SIZE, flags), "protecting the data");
    must(rvbox_protect(box, bias + STACK_START, STACK_SIZE, flags), "protecting the stack");
}

static bool is_obstacle(const rvbox_hart_fault *fault, uint64_t bias)
{
    uint64_t address = fault->address - bias;
    return (fault->kind == TRAP_LOAD_FAULT || fault->kind == TRAP_STORE_FAULT) &&
           (address - DATA_START < DATA_SIZE || address - STACK_START < STACK_SIZE);
}

enum run_end sandbox_run(rvbox_hart *hart, const struct program *program, struct random *obstacles,
                         int stop_percent)
{
    uint64_t bias = program->flavour.bias;
    signal(SIGVTALRM, on_timer);
    setitimer(ITIMER_VIRTUAL, &(struct itimerval){ .it_value.tv_sec = 3 }, NULL);
    timed_out = false;
    running = hart;
    if (obstacles) protect_state(hart->box, bias, 0);
    rvbox_run_result result = rvbox_hart_run(hart);
    while (obstacles && result == RVBOX_RUN_TRAPPED && is_obstacle(rvbox_hart_trap(hart), bias)) {
        must(rvbox_protect(hart->box, align_down(rvbox_hart_trap(hart)->address, RVBOX_PAGE_SIZE),
                           RVBOX_PAGE_SIZE, RVBOX_READ | RVBOX_WRITE),
             "removing an obstacle");
        if (percent(obstacles, stop_percent)) rvbox_hart_interrupt(hart);
        result = rvbox_hart_retry(hart);
    }
    if (obstacles) protect_state(hart->box, bias, RVBOX_READ | RVBOX_WRITE);
    running = NULL;
    return result != RVBOX_RUN_INTERRUPTED ? RUN_FINISHED : timed_out ? RUN_TIMED_OUT : RUN_AT_SAFEPOINT;
}
