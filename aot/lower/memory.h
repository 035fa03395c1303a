/* The loads, stores, fences and atomics of isa/vocabulary.h over LLVM values, and tests of address ranges. */
#pragma once

#include "aot/lower/machine.h"

/* The one way to guest memory. Every access through it is volatile, and unaligned unless it is atomic. */
value access_load(machine *m, LLVMTypeRef type, value base, int32_t offset);
void access_store(machine *m, value v, value base, int32_t offset);

value is_alone(machine *m);   /* 1 if nothing else can see the order of this hart's accesses; else 0 */
value alias_mask(machine *m); /* two addresses that differ within it are not the same byte */

/* 1 if [a, a + a_length) and [b, b + b_length) share a byte, once they are masked. */
value ranges_overlap(machine *m, value a, value a_length, value b, value b_length, value mask);

/* These give an i1. */
value crosses_page(machine *m, value address, value length);
value is_allowed(machine *m, value address, value length, bool writes);
