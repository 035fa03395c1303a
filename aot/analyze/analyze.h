/* All that is known about a function before any of its code is emitted. */
#pragma once

#include "aot/analyze/vectorize.h"

struct analysis {
    struct graph graph;
    struct merges merges;
    struct vector_loop *vector_loops; /* for each block; with no steps unless it heads one */

    bool uses_fpu; /* needs the guest's rounding mode and flags from its entry on */
    bool writes_flags, touches_floats;
    registers read_as_double, read_as_single;
};

struct analysis_options {
    registers hot;
    bool precise, vectorize;
};

struct analysis analyze(const struct function *f, struct function *callees, struct analysis_options options);
void analysis_free(struct analysis *a);
