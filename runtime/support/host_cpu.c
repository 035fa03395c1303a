#include "support/host_cpu.h"

#include "support/text.h"

#include <stdio.h>
#include <string.h>

struct feature {
    char name[12];
    unsigned flag;
};

/* libc has probed the CPU already, and asking again would cost a trap to the hypervisor for each leaf. */
#ifdef __x86_64__
#include <sys/platform/x86.h>

static const struct feature features[] = {
    { "sse2", x86_cpu_SSE2 },       { "sse3", x86_cpu_SSE3 },
    { "ssse3", x86_cpu_SSSE3 },     { "sse4.1", x86_cpu_SSE4_1 },
    { "sse4.2", x86_cpu_SSE4_2 },   { "popcnt", x86_cpu_POPCNT },
    { "cx16", x86_cpu_CMPXCHG16B }, { "sahf", x86_cpu_LAHF64_SAHF64 },
    { "avx", x86_cpu_AVX },         { "avx2", x86_cpu_AVX2 },
    { "bmi", x86_cpu_BMI1 },        { "bmi2", x86_cpu_BMI2 },
    { "f16c", x86_cpu_F16C },       { "fma", x86_cpu_FMA },
    { "lzcnt", x86_cpu_LZCNT },     { "movbe", x86_cpu_MOVBE },
};

static bool is_active(unsigned flag) { return x86_cpu_active(flag); }
#else
#include <sys/auxv.h>

static const struct feature features[] = { { "neon", HWCAP_ASIMD }, { "lse", HWCAP_ATOMICS } };

static bool is_active(unsigned flag) { return getauxval(AT_HWCAP) & flag; }
#endif

static bool has_feature(const char *name, size_t length)
{
    for (size_t i = 0; i < sizeof features / sizeof *features; i++)
        if (!strncmp(features[i].name, name, length) && !features[i].name[length])
            return is_active(features[i].flag);
    return false;
}

bool host_cpu_has(const char *needs, char *missing, size_t size)
{
    char list[256] = "";
    for (size_t length; *(needs += strspn(needs, " ")); needs += length) {
        length = strcspn(needs, " ");
        if (has_feature(needs, length)) continue;
        size_t used = strlen(list);
        snprintf(list + used, sizeof list - used, "%s%.*s", used ? ", " : "",
                 (int)(length < 32 ? length : 32), needs);
    }
    text_escape(missing, size, list);
    return !*list;
}
