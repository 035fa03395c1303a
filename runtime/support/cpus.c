#include "support/cpus.h"

#include "support/host_cpu.h"
#include "support/message.h"

#include <fnmatch.h>
#include <stdio.h>
#include <string.h>

#define V1 "sse2"
#define V2 V1 " sse3 ssse3 sse4.1 sse4.2 popcnt cx16 sahf"
#define V3 V2 " avx avx2 bmi bmi2 f16c fma lzcnt movbe"

/* Each target's levels ascend. */
static const struct cpu_level levels[] = {
    { "x86_64", "x86-64", "x86-64", "", .has_tso = true, .needs = V1 },
    { "x86_64", "x86-64-v2", "x86-64-v2", "", .has_tso = true, .needs = V2 },
    { "x86_64", "x86-64-v3", "x86-64-v3", "", .has_tso = true, .needs = V3, .is_portable = true },
    { "aarch64", "armv8-a", "generic", "", .needs = "neon", .is_portable = true },
    { "aarch64", "armv8.1-a", "generic", "+lse", .needs = "neon lse" },
};
enum { LEVEL_COUNT = sizeof levels / sizeof *levels };

/* An architecture's name may begin a triple for Linux, such as x86_64-pc-linux-gnu. */
static const char *canonical_target(const char *target)
{
    if (!fnmatch("@(x86_64|x86-64|amd64)?(?(-*)-linux*)", target, FNM_EXTMATCH)) return "x86_64";
    if (!fnmatch("@(aarch64|arm64)?(?(-*)-linux*)", target, FNM_EXTMATCH)) return "aarch64";
    die("unknown --target '%s'; choose x86_64 or aarch64", target);
}

static bool is_here(const struct cpu_level *level)
{
    char missing[8];
    return !strcmp(level->target, HOST_TARGET) && host_cpu_has(level->needs, missing, sizeof missing);
}

static const struct cpu_level *best_here(void)
{
    for (int i = LEVEL_COUNT - 1; i >= 0; i--)
        if (is_here(&levels[i])) return &levels[i];
    die("this CPU lacks the baseline features of " HOST_TARGET);
}

const struct cpu_level *cpu_choose(const char *target, const char *name, bool runs_here)
{
    target = target ? canonical_target(target) : HOST_TARGET;
    if (name ? !strcmp(name, "native") : runs_here) {
        if (strcmp(target, HOST_TARGET) != 0) die("--cpu native is " HOST_TARGET ", not %s", target);
        return best_here();
    }
    if (name && !strcmp(name, "x86-64-v4")) name = "x86-64-v3"; /* the verifier does not decode AVX-512 */
    char names[128] = "";
    for (const struct cpu_level *level = levels; level < levels + LEVEL_COUNT; level++) {
        if (strcmp(level->target, target) != 0) continue;
        snprintf(names + strlen(names), sizeof names - strlen(names), "%s, ", level->name);
        if (name ? strcmp(name, level->name) != 0 && strcmp(name, "baseline") != 0 : !level->is_portable)
            continue;
        if (runs_here && !is_here(level)) die("this CPU cannot run code for --cpu %s", level->name);
        return level;
    }
    die("unknown --cpu '%s' for %s; choose %sbaseline or native", name, target, names);
}
