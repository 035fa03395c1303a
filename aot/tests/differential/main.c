/* The differential tester: runs random programs in each tier and under qemu-riscv64, and shrinks
 * the first on which they disagree. */
#include "compare.h"

#include <err.h>
#include <getopt.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static const char usage[] =
    "usage: rvbox-differential [OPTION...]\n"
    "  --seed N           the first program's; the next program's is one more (default 0)\n"
    "  --programs N       run at least this many programs (default 12: the quick run)\n"
    "  --instructions N   go on until this many instructions have been executed\n"
    "  --runs N           inputs for each case of a program (default 24)\n"
    "  --rvbox COMMAND    translate with this rvbox (default: the one of this build)\n"
    "  --no-translation   leave translated code out\n"
    "  --no-qemu          leave qemu-riscv64 out\n"
    "  --no-shrinking     report a failure as it is\n";

static struct program program;
static struct node_list left_out;

/* Leaves out more nodes, and keeps that change only if the failure stays. */
static bool try_without(const uint64_t *seeds, int count, const struct settings *settings,
                        enum verdict verdict)
{
    static struct program smaller;
    int before = left_out.count;
    if (before + count > MAX_NODES) return false;
    for (int i = 0; i < count; i++) left_out.seeds[left_out.count++] = seeds[i];
    program_generate(&smaller, program.seed, &left_out);
    if (compare_program(&smaller, settings, false, &(struct totals){ 0 }).verdict != verdict) {
        left_out.count = before;
        return false;
    }
    program = smaller;
    return true;
}

static void shrink(struct settings settings, struct outcome failure)
{
    if (failure.verdict == QEMU_DIFFERS || failure.verdict == BASELINE_DIFFERS) settings.rvbox = NULL;
    if (failure.verdict != QEMU_DIFFERS) settings.reference_guest = NULL;

    uint64_t others[CASES];
    int count = 0;
    for (int i = 0; i < program.case_count; i++)
        if (program.cases[i].seed != failure.case_seed) others[count++] = program.cases[i].seed;
    try_without(others, count, &settings, failure.verdict);

    for (int chunk = program.nodes.count; chunk > 1;) {
        chunk = (chunk + 1) / 2;
        for (int first = 0; first + chunk <= program.nodes.count;)
            if (!try_without(&program.nodes.seeds[first], chunk, &settings, failure.verdict)) first += chunk;
    }
}

static uint64_t parse_number(const char *text)
{
    char *end;
    uint64_t number = strtoull(text, &end, 0);
    if (end == text || *end) errx(2, "'%s' is not a number", text);
    return number;
}

static void print_totals(uint64_t programs, const struct totals *totals)
{
    printf("%" PRIu64 " programs agree: %" PRIu64 " instructions generated, at least %" PRIu64 " executed\n",
           programs, totals->generated, totals->executed);
    printf("%" PRIu64 " runs: %" PRIu64 " trapped, %" PRIu64 " needed no new baseline code, %" PRIu64
           " also ran under qemu-riscv64; %" PRIu64 " more were endless\n",
           totals->runs, totals->trapped, totals->all_native, totals->under_qemu, totals->endless);
    printf("%" PRIu64 " stops at a safepoint\n", totals->safepoints);
}

int main(int argc, char **argv)
{
    static const struct option options[] = {
        { "seed", required_argument, NULL, 's' },
        { "programs", required_argument, NULL, 'p' },
        { "instructions", required_argument, NULL, 'i' },
        { "runs", required_argument, NULL, 'r' },
        { "rvbox", required_argument, NULL, 'c' },
        { "no-translation", no_argument, NULL, 'T' },
        { "no-qemu", no_argument, NULL, 'Q' },
        { "no-shrinking", no_argument, NULL, 'S' },
        { 0 },
    };
    char folder[PATH_MAX / 2];
    snprintf(folder, sizeof folder, "%s/rvbox-differential-XXXXXX", getenv("TMPDIR") ?: P_tmpdir);
    struct settings settings = { RVBOX_COMMAND, REFERENCE_GUEST, folder, 24 };
    uint64_t first_seed = 0, programs = 12, instructions = 0;
    bool shrinking = true;
    for (int option; (option = getopt_long(argc, argv, "", options, NULL)) != -1;) {
        switch (option) {
        case 's': first_seed = parse_number(optarg); break;
        case 'p': programs = parse_number(optarg); break;
        case 'i': instructions = parse_number(optarg); break;
        case 'r': settings.runs = parse_number(optarg); break;
        case 'c': settings.rvbox = optarg; break;
        case 'T': settings.rvbox = NULL; break;
        case 'Q': settings.reference_guest = NULL; break;
        case 'S': shrinking = false; break;
        default: return fputs(usage, stderr), 2;
        }
    }
    if (!mkdtemp(folder)) err(2, "%s", folder);
    setlinebuf(stdout);
    setenv("RVBOX_STRICT_TRANSLATION", "1", true);

    struct totals totals = { 0 };
    uint64_t done = 0;
    for (; done < programs || totals.executed < instructions; done++) {
        program_generate(&program, first_seed + done, &left_out);
        struct outcome outcome = compare_program(&program, &settings, false, &totals);
        if (outcome.verdict == AGREES) continue;
        printf("FAILED with --seed %" PRIu64 " --programs 1; the guest is left in %s\n", program.seed,
               folder);
        if (shrinking) shrink(settings, outcome);
        compare_program(&program, &settings, true, &totals);
        return 1;
    }
    print_totals(done, &totals);

    char elf[PATH_MAX];
    snprintf(elf, sizeof elf, "%s/program.elf", folder);
    unlink(elf);
    rmdir(folder);
    /* Agreement means little if the interpreter did the translator's work. */
    if (settings.rvbox && totals.all_native < totals.runs / 4) errx(1, "too few runs stayed in native code");
    return 0;
}
