/* Emits the models of discover/routines.h. */
#pragma once

#include "aot/discover/routines.h"
#include "aot/lower/machine.h"

/* For the current step. */
void lower_model(machine *m);

/* ---- Shared by models.c and models_copy.c ---- */

enum { A0 = X_A0, A1, A2, A3, A4, A5, A6, A7, T1 = X_T0 + 1, T3 = X_S11 + 1, T4, S3 = X_S2 + 1 };

static inline value plus(machine *m, value a, int64_t n) { return add(m, a, constant(m, n)); }
static inline value masked(machine *m, value a, int64_t mask) { return bit_and(m, a, constant(m, mask)); }
static inline value below(machine *m, value a, int64_t n) { return compare(m, BELOW, a, constant(m, n)); }

static inline void set_if(machine *m, unsigned r, value condition, value v)
{
    set_x(m, r, choose(m, condition, v, x(m, r)));
}

void copy_memory(machine *m);
void fill_memory(machine *m);
void skip_wordcopy(machine *m);

/* The condition of a branch before one of those, as an i1. */
value copy_test(machine *m);
