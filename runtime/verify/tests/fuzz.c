/* Changes the native code of artifacts, and runs whatever the verifier accepts, to see whether it gets out.
 *
 *     fuzz-units SEED TRIES RULE ARTIFACT...
 *
 * RULE is one to do without, or NONE. Each artifact is of a small program at a fixed address. The status is 1
 * after a finding. */
#include "abi/elf.h"
#include "core/code_map.h"
#include "core/hart.h"
#include "forgery.h"
#include "verify/verify.h"
#include "waiver.h"

#include <err.h>
#include <inttypes.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { MEMORY_END = 1 << 20, CANARY_SIZE = 64 << 10, PAINTED_STACK = 16 << 10, RUNS = 8, TICK_US = 300 };
#define POISON UINT64_C(0x5ec2e75ec2e75ec2)

enum finding { NOTHING, BROKEN_SETUP, STRAY_ACCESS, DEAD_CANARY, LEAK, HANG };
static const char *const findings[] = { [BROKEN_SETUP] = "the child could not start",
                                        [STRAY_ACCESS] = "an access outside the sandbox",
                                        [DEAD_CANARY] = "a write outside the sandbox",
                                        [LEAK] = "a value of the host's in a guest register",
                                        [HANG] = "an interrupt that was ignored" };

struct seed {
    struct forgery forgery;
    uint8_t *original;       /* of its unit */
    rvbox_sandbox *boxes[2]; /* alike, but for their place in the host */
};

static uint64_t random_state;
static uint64_t *canary;

static uint64_t random_below(uint64_t limit)
{
    random_state = random_state * 6364136223846793005 + 1442695040888963407;
    return (random_state >> 16) % limit;
}

/* ---- Seeds and changes ---- */

static rvbox_sandbox *load(const struct artifact *artifact)
{
    struct artifact_extent blob = artifact_image(artifact, 0).elf;
    uint8_t *bytes = malloc(blob.size);
    struct elf_program elf;
    rvbox_sandbox *box;
    rvbox_mapping all = { RVBOX_PAGE_SIZE, MEMORY_END, RVBOX_READ | RVBOX_WRITE | RVBOX_EXEC };
    must_succeed(bytes && !artifact_unpack(artifact, &blob, bytes) && !elf_parse(bytes, blob.size, &elf));
    must_succeed(!rvbox_sandbox_new(&(rvbox_sandbox_config){ .size = artifact->memory_size }, &box) &&
                 !rvbox_map(box, &all, RVBOX_AT, -1, 0));
    rvbox_sandbox_interpret(box, INT64_MAX); /* the baseline compiler makes system calls */
    for (const struct elf_segment *s = elf.load; s < elf.load + elf.load_count; s++)
        must_succeed(!rvbox_write(box, s->vaddr, bytes + s->offset, s->filesz));
    free(bytes);
    return box;
}

static struct seed seed_open(const char *path)
{
    struct forgery f = forgery_open(path);
    struct artifact artifact;
    forgery_seal(&f);
    uint8_t *original = malloc(f.unit_size);
    must_succeed(original && !artifact_parse(f.file.bytes, f.file.size, &artifact));
    return (struct seed){ f, memcpy(original, f.unit, f.unit_size), { load(&artifact), load(&artifact) } };
}

/* Changes a few bytes near `at`: one bit, a random byte, a small step, or a piece of other code. */
static void change(const struct seed *seed, size_t at)
{
    const struct unit_table code = ((const struct unit_header *)seed->original)->code;
    size_t length = 1 + random_below(12);
    uint8_t *to = seed->forgery.unit + (at + random_below(8)) % (seed->forgery.unit_size - length);
    switch (random_below(4)) {
    case 0: *to ^= 1 << random_below(8); break;
    case 1: *to = random_below(256); break;
    case 2: *to += random_below(33) - 16; break;
    default: memcpy(to, seed->original + code.offset + random_below(code.count - length), length);
    }
}

/* Returns the function that it has changed, as it was. Sometimes it changes the header or the tables too. */
static struct unit_function mutate(const struct seed *seed)
{
    const struct unit_header *h = memcpy(seed->forgery.unit, seed->original, seed->forgery.unit_size);
    const struct unit_function *functions = (const void *)(seed->original + h->functions.offset);
    uint32_t k = random_below(h->functions.count), code_end = h->code.offset + h->code.count;
    size_t size = (k + 1 < h->functions.count ? functions[k + 1].native : code_end) - functions[k].native;
    size_t at = functions[k].native + random_below(1 + random_below(size)); /* the start runs most */
    do change(seed, at);
    while (!random_below(3));
    if (!random_below(16))
        change(seed, random_below(2) ? random_below(sizeof *h)
                                     : code_end + random_below(seed->forgery.unit_size - code_end));
    forgery_seal(&seed->forgery);
    return functions[k];
}

/* ---- The child ---- */

static rvbox_hart *hart;

static void on_tick(__attribute__((unused)) int number)
{
    struct timespec used;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used);
    if (used.tv_sec) _exit(HANG);
    rvbox_hart_interrupt(hart);
}

/* The runtime would make a trap of any fault in a unit, so this looks first. A misaligned vector has no
 * address. */
static void on_fault(int number, siginfo_t *info, void *context)
{
    bool is_stray = number == SIGSEGV && info->si_code != SI_KERNEL &&
                    !sandbox_spans(hart->box, (uintptr_t)info->si_addr);
    if (is_stray || !rvbox_handle_signal(number, info, context)) _exit(STRAY_ACCESS);
}

static void stop(rvbox_hart *caller, __attribute__((unused)) rvbox_cpu *cpu,
                 __attribute__((unused)) void *user)
{
    if (!random_below(4)) rvbox_hart_stop(caller);
}

/* But for those that the runtime makes: for signals, the clock, the interpreter's memory, and the end. */
static bool forbid_system_calls(void)
{
#define ALLOW(name)                                                                                          \
    BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_##name, 0, 1), BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)
    struct sock_filter filter[] = { BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
                                    ALLOW(rt_sigreturn),
                                    ALLOW(clock_gettime),
                                    ALLOW(brk),
                                    ALLOW(mmap),
                                    ALLOW(munmap),
                                    ALLOW(madvise),
                                    ALLOW(exit_group),
                                    BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS) };
    return !prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) &&
           !prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER,
                  &(struct sock_fprog){ sizeof filter / sizeof *filter, filter });
}

static uint64_t random_register(void)
{
    switch (random_below(8)) {
    case 0: return (uintptr_t)canary + CANARY_SIZE / 2;
    case 1: return random_below(UINT64_C(1) << 40); /* below any base, or it might pass for a leak */
    case 2:
    case 3: return random_below(16);
    default: return MEMORY_END / 2 + 8 * random_below(1024);
    }
}

static bool is_near(uint64_t value, const void *host)
{
    return value - (uintptr_t)host + (2 << 20) < 4 << 20;
}

static enum finding run_once(const rvbox_unit *unit, uint64_t pc)
{
    struct context *context = &hart->context;
    uint64_t *stack = (uint64_t *)(context->stack_top - PAINTED_STACK);
    for (size_t k = 0; k < PAINTED_STACK / sizeof *stack; k++) stack[k] = POISON;
    for (int r = 1; r < 32; r++) context->cpu.x[r] = context->cpu.f[r] = random_register();
    context->cpu.pc = pc;
    uint8_t guarded[offsetof(struct context, jump_target) - offsetof(struct context, stack_top)];
    memcpy(guarded, &context->stack_top, sizeof guarded);
    uint32_t limit = context->limit.value;

    rvbox_hart_run(hart);

    if (memcmp(guarded, &context->stack_top, sizeof guarded) != 0 || limit != (uint32_t)context->limit.value)
        return DEAD_CANARY;
    for (const uint64_t *r = &context->cpu.pc; r < &context->limit.value; r++)
        if (*r == POISON || is_near(*r, hart) || is_near(*r, unit->header) || is_near(*r, context->base) ||
            is_near(*r, findings))
            return LEAK;
    return NOTHING;
}

static enum finding run_child(rvbox_sandbox *box, rvbox_unit *unit, struct unit_function changed)
{
    if (rvbox_sandbox_attach(box, unit, 0)) return NOTHING;
    if (rvbox_hart_new(box, stop, NULL, &hart)) return BROKEN_SETUP;
    fault_prepare_thread();
    for (const int *number = (int[]){ SIGSEGV, SIGBUS, SIGILL, SIGFPE, 0 }; *number; number++)
        sigaction(*number,
                  &(struct sigaction){ .sa_sigaction = on_fault, .sa_flags = SA_SIGINFO | SA_ONSTACK }, NULL);
    sigaction(SIGALRM, &(struct sigaction){ .sa_handler = on_tick, .sa_flags = SA_ONSTACK }, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){ { 0, TICK_US }, { 0, TICK_US } }, NULL);
    if (!forbid_system_calls()) return BROKEN_SETUP;

    /* At the function's start, and at its loops. */
    const struct unit_entry *entries = unit_table(unit, unit->header->entries);
    enum finding finding = NOTHING;
    for (uint32_t k = 0; k < unit->header->entries.count; k++)
        for (int run = 0;
             !finding && entries[k].native == changed.native && run < (entries[k].osr_index ? 1 : RUNS);
             run++)
            finding = run_once(unit, unit_origin(unit) + entries[k].guest);
    for (size_t k = 0; k < CANARY_SIZE / sizeof *canary; k++)
        if (canary[k] != POISON) return DEAD_CANARY;
    return finding;
}

/* ---- The parent ---- */

/* Says what went wrong, or returns NULL. */
static const char *try_unit(rvbox_sandbox *box, rvbox_unit *unit, struct unit_function changed)
{
    int status;
    pid_t child = fork();
    if (!child) _exit(run_child(box, unit, changed));
    if (child < 0 || waitpid(child, &status, 0) != child) err(2, "cannot run a child");
    if (WIFSIGNALED(status))
        return WTERMSIG(status) == SIGSYS ? "a system call" : strsignal(WTERMSIG(status));
    if (WEXITSTATUS(status) == BROKEN_SETUP) errx(2, "%s", findings[BROKEN_SETUP]);
    return WEXITSTATUS(status) <= HANG ? findings[WEXITSTATUS(status)] : "an exit of its own";
}

int main(int argc, char **argv)
{
    enum { FIRST_ARTIFACT = 4, MAX_SEEDS = 16 };
    int count = argc - FIRST_ARTIFACT;
    if (count < 1 || count > MAX_SEEDS) errx(2, "usage: fuzz-units SEED TRIES RULE ARTIFACT...");
    random_state = strtoull(argv[1], NULL, 0);
    uint64_t tries = strtoull(argv[2], NULL, 0), accepted = 0;
    waived_rule = rule_named(argv[3]);
    if (!waived_rule && strcmp(argv[3], "NONE") != 0) errx(2, "there is no rule %s", argv[3]);
    struct seed seeds[MAX_SEEDS];
    for (int k = 0; k < count; k++) seeds[k] = seed_open(argv[FIRST_ARTIFACT + k]);
    /* Far from all else, since the guest is given its address. */
    canary = mmap((void *)(UINT64_C(1) << 37), CANARY_SIZE, PROT_READ | PROT_WRITE,
                  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (canary == MAP_FAILED) err(2, "cannot map the canary");
    for (size_t k = 0; k < CANARY_SIZE / sizeof *canary; k++) canary[k] = POISON;

    for (uint64_t n = 0; n < tries; n++) {
        const struct seed *seed = &seeds[random_below(count)];
        struct unit_function changed = mutate(seed);
        struct artifact artifact;
        rvbox_unit *unit = NULL;
        must_succeed(!artifact_parse(seed->forgery.file.bytes, seed->forgery.file.size, &artifact));
        if (artifact_load_unit(&artifact, 0, verify_unit, &unit) || !unit) continue;
        accepted++;
        const char *finding = try_unit(seed->boxes[0], unit, changed);
        /* A base has few bits that are not zero, so a computed value is sometimes near one by chance. */
        if (finding == findings[LEAK]) finding = try_unit(seed->boxes[1], unit, changed);
        rvbox_unit_free(unit);
        if (!finding) continue;
        printf("found %s, at try %" PRIu64 " of seed %s\n", finding, n + 1, argv[1]);
        return 1;
    }
    printf("%" PRIu64 " changed units, %" PRIu64 " accepted and run, no finding\n", tries, accepted);
    return 0;
}
