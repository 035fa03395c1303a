/* A plugin that is linked in many ways. */
#include "core/rvbox_guest.h"

long base = 40;
static long *volatile pointer = &base;

long plain(long a);
__attribute__((noinline)) long plain(long a) { return *pointer + a; }

#ifdef UNDEFINED
long missing(long a);
#define plain missing
#endif

static long marked(long a) { return plain(a) + (rvbox_memory_size() > 0); }
RVBOX_EXPORT(marked);

__attribute__((used)) static double mix(double a, long b, float c) { return a * (double)b + c; }
#ifndef __riscv_float_abi_soft
RVBOX_EXPORT(mix);
#else
/* The compiler's library is for another ABI, so this one only moves bits. */
static double second(double a, double b) { return (void)a, b; }
RVBOX_EXPORT(second);
#endif
