/* The CPUs that native code can be made for. Each is a fixed set of features, so an artifact can name all
 * that it needs, and machines of one level can share a cache. */
#pragma once

#include <stdbool.h>

struct cpu_level {
    const char *target, *name;
    const char *llvm_cpu, *llvm_features;
    const char *needs; /* for host_cpu_has() */
    bool has_tso;      /* total store order */
    bool is_portable;  /* the default of `rvbox compile` */
};

/* Resolves --target and --cpu, either of which may be NULL, or dies. The default is the portable level, or
 * with `runs_here` a level that this machine has. */
const struct cpu_level *cpu_choose(const char *target, const char *name, bool runs_here);
