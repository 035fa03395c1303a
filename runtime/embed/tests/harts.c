/* Harts and units. Samples, and the time in the interpreter, tell which code ran. */
#include "abi/plan.h"
#include "abi/trap.h"
#include "core/artifact.h"
#include "core/hart.h"
#include "elf/symbols.h"
#include "support.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

enum { DATA = 16 * MIB, STACKS = 17 * MIB, STACK_SIZE = 64 * KIB };

struct program {
    uint8_t *bytes;
    size_t size;
    struct elf_program elf;
    rvbox_unit *unit; /* NULL unless translated */
};

static struct program program_open(const char *name)
{
    struct program program = { 0 };
    program.bytes = read_guest(name, "elf", &program.size);
    assert_int_equal(elf_parse(program.bytes, program.size, &program.elf), ELF_OK);
    if (!translated) return program;
    size_t size;
    uint8_t *bytes = read_guest(name, "rvbox", &size);
    struct artifact artifact;
    assert_ok(artifact_parse(bytes, size, &artifact));
    assert_ok(artifact_load_unit(&artifact, 0, NULL, &program.unit));
    free(bytes);
    return program;
}

static _Atomic unsigned samples;

static void count_sample(void *user, uint64_t pc) { (void)user, (void)pc, samples++; }

static rvbox_sandbox *sandbox_new(void)
{
    rvbox_sandbox *box = NULL;
    assert_ok(rvbox_sandbox_new(&(rvbox_sandbox_config){ MEMORY_SIZE, .max_harts = 2 }, &box));
    if (interpreted) rvbox_sandbox_interpret(box, INT64_MAX);
    rvbox_sandbox_profile(box, count_sample, NULL);
    samples = 0;
    assert_ok(rvbox_map(box, &(rvbox_mapping){ DATA, 2 * MIB, RVBOX_WRITE }, RVBOX_AT, -1, 0));
    return box;
}

/* Returns the bias. */
static uint64_t load(rvbox_sandbox *box, const struct program *program, uint64_t base, bool attach)
{
    struct plan_image image;
    assert_int_equal(plan_place_image(&program->elf, getpagesize(), base, &image), PLAN_OK);
    assert_ok(rvbox_sandbox_load(box, program->bytes, -1, &program->elf, &image));
    if (attach && program->unit) assert_ok(rvbox_sandbox_attach(box, program->unit, image.bias));
    return image.bias;
}

static void free_all(rvbox_sandbox *box, struct program *program)
{
    rvbox_unit_free(program->unit);
    rvbox_sandbox_free(box);
    free(program->bytes);
}

static uint64_t symbol(const struct program *program, const char *name)
{
    struct symbols symbols = symbols_open(program->bytes, program->size);
    struct symbol found;
    assert_true(symbols_find(&symbols, name, &found));
    return found.address;
}

struct job {
    rvbox_hart *hart;
    pthread_t thread;
    rvbox_run_result result;
    uint64_t interpreter_ns;
};

static void job_start(struct job *job, rvbox_sandbox *box, uint64_t function, const int64_t *args,
                      size_t count)
{
    static int stacks;
    *job = (struct job){ 0 };
    assert_ok(rvbox_hart_new(box, NULL, NULL, &job->hart));
    rvbox_hart_time_interpreter(job->hart, &job->interpreter_ns);
    rvbox_cpu *cpu = rvbox_hart_cpu(job->hart);
    cpu->pc = function;
    cpu->x[RVBOX_RA] = rvbox_return_address(box);
    cpu->x[RVBOX_SP] = STACKS + (1 + stacks++ % 2) * STACK_SIZE;
    memcpy(&cpu->x[RVBOX_A0], args, count * sizeof *args);
}

static void *job_run(void *argument)
{
    struct job *job = argument;
    job->result = rvbox_hart_run(job->hart);
    return NULL;
}

/* Returns a0. */
static uint64_t job_end(struct job *job, rvbox_run_result wanted)
{
    uint64_t result = rvbox_hart_cpu(job->hart)->x[RVBOX_A0];
    assert_int_equal(job->result, wanted);
    rvbox_hart_free(job->hart);
    return result;
}

static volatile int64_t *shared(rvbox_sandbox *box, int index)
{
    return rvbox_host_address(box, DATA + index * sizeof(int64_t), sizeof(int64_t));
}

/* Neither returns until both have run, so they must overlap. */
static void two_harts_run_on_two_threads(void)
{
    enum { TIMES = 200000 };
    struct program program = program_open("bare");
    rvbox_sandbox *box = sandbox_new();
    load(box, &program, 0, true);
    struct job jobs[2];
    for (int k = 0; k < 2; k++)
        job_start(&jobs[k], box, symbol(&program, "race"), INTEGERS(DATA, TIMES, 2 * TIMES));
    assert_status(rvbox_hart_new(box, NULL, NULL, &(rvbox_hart *){ NULL }), RVBOX_ERR_LIMIT, "2 threads");
    for (int k = 0; k < 2; k++) pthread_create(&jobs[k].thread, NULL, job_run, &jobs[k]);
    for (int k = 0; k < 2; k++) pthread_join(jobs[k].thread, NULL);
    for (int k = 0; k < 2; k++) {
        job_end(&jobs[k], RVBOX_RUN_RETURNED);
        assert_int_equal(*shared(box, k), 2 * TIMES);
        assert_int_equal(!jobs[k].interpreter_ns, !interpreted);
    }
    assert_int_equal(!samples, translated || interpreted);
    free_all(box, &program);
}

static void one_unit_runs_at_two_addresses(void)
{
    struct program program = program_open("shared");
    rvbox_sandbox *box = sandbox_new();
    uint64_t compiled = rvbox_baseline_instructions();
    const uint64_t biases[] = { load(box, &program, MIB, true),
                                load(box, &program, 3 * (MEMORY_SIZE / 4), true) };
    for (int k = 0; k < 4; k++) {
        struct job job;
        job_start(&job, box, symbol(&program, "locate") + biases[k % 2], INTEGERS());
        job_run(&job);
        assert_int_equal(job_end(&job, RVBOX_RUN_RETURNED), symbol(&program, "locate") + biases[k % 2]);
        assert_int_equal(!job.interpreter_ns, !interpreted);
    }
    if (translated) assert_int_equal(rvbox_baseline_instructions(), compiled);
    free_all(box, &program);
}

static void wait_for_progress(rvbox_sandbox *box)
{
    for (int64_t start = *shared(box, 1); *shared(box, 1) < start + 2 * RVBOX_SAMPLE_PERIOD;) usleep(100);
}

static bool runs_baseline_code(rvbox_sandbox *box)
{
    wait_for_progress(box);
    samples = 0;
    wait_for_progress(box);
    return samples;
}

/* The loop never leaves its function, and its count stays in a register. */
static void a_unit_is_attached_and_retired_mid_run(void)
{
    if (!translated) skip();
    struct program program = program_open("bare");
    rvbox_sandbox *box = sandbox_new();
    load(box, &program, 0, false);
    struct job job;
    uint64_t function = symbol(&program, "count_until");
    job_start(&job, box, function, INTEGERS(DATA, DATA + 8));
    pthread_create(&job.thread, NULL, job_run, &job);
    assert_true(runs_baseline_code(box));

    assert_ok(rvbox_sandbox_attach(box, program.unit, 0));
    assert_false(runs_baseline_code(box));

    assert_ok(rvbox_protect(box, function & -RVBOX_PAGE_SIZE, RVBOX_PAGE_SIZE, RVBOX_WRITE | RVBOX_EXEC));
    assert_true(runs_baseline_code(box));
    *shared(box, 0) = 1;
    pthread_join(job.thread, NULL);
    assert_int_equal(job_end(&job, RVBOX_RUN_RETURNED), *shared(box, 1));

    /* A unit is only for the very code that it was made from. */
    assert_ok(rvbox_write(box, function, "\1\0", 2));
    assert_status(rvbox_sandbox_attach(box, program.unit, 0), RVBOX_ERR_RANGE, "not what was translated");
    assert_status(rvbox_sandbox_attach(box, program.unit, MIB), RVBOX_ERR_ARGUMENT, "that address");
    rvbox_sandbox_require(box, RVBOX_UNIT_PRECISE);
    assert_status(rvbox_sandbox_attach(box, program.unit, 0), RVBOX_ERR_ARGUMENT, "lacks a feature");
    free_all(box, &program);
}

static void a_page_past_the_end_of_a_file_is_a_bus_error(void)
{
    enum { AT = 32 * MIB, LENGTH = 64 * KIB };
    struct program program = program_open("bare");
    rvbox_sandbox *box = sandbox_new();
    load(box, &program, 0, true);
    int fd = memfd_create("short", 0);
    assert_ok(rvbox_map(box, &(rvbox_mapping){ AT, LENGTH, RVBOX_READ | RVBOX_SHARED }, RVBOX_AT, fd, 0));
    struct job job;
    job_start(&job, box, symbol(&program, "load"), INTEGERS(AT + 8));
    job_run(&job);
    const rvbox_hart_fault *fault = rvbox_hart_trap(job.hart);
    assert_true(job.result == RVBOX_RUN_TRAPPED && fault->kind == TRAP_BUS_ERROR && fault->address == AT + 8);
    assert_int_equal(fault->pc, symbol(&program, "load"));
    assert_status(rvbox_read(box, AT, &(char){ 0 }, 1), RVBOX_ERR_RANGE, "not accessible");

    assert_int_equal(pwrite(fd, &(int64_t){ 77 }, 8, 8), 8);
    job.result = rvbox_hart_retry(job.hart);
    assert_int_equal(job_end(&job, RVBOX_RUN_RETURNED), 77);
    close(fd);
    free_all(box, &program);
}

static void a_pooled_hart_keeps_nothing_that_native_code_wrote(void)
{
    rvbox_sandbox *box = sandbox_new();
    rvbox_hart *first, *second;
    assert_ok(rvbox_hart_new(box, NULL, NULL, &first));
    first->context.scratch[7] = first->context.countdown = 1;
    rvbox_hart_free(first);
    assert_ok(rvbox_hart_new(box, NULL, NULL, &second));
    assert_ptr_equal(second, first);
    assert_int_equal(second->context.scratch[7] | second->context.countdown, 0);
    rvbox_hart_free(second);
    rvbox_sandbox_free(box);
}

int test_harts(void)
{
    const struct CMUnitTest tests[] = {
        TEST(two_harts_run_on_two_threads),
        TEST(a_pooled_hart_keeps_nothing_that_native_code_wrote),
        TEST(one_unit_runs_at_two_addresses),
        TEST(a_unit_is_attached_and_retired_mid_run),
        TEST(a_page_past_the_end_of_a_file_is_a_bus_error),
    };
    return cmocka_run_group_tests_name("harts", tests, NULL, NULL);
}
