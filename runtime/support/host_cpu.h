/* What native code may use on this machine. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#ifdef __x86_64__
#define HOST_TARGET "x86_64"
#define HOST_HAS_TSO true
#else
#define HOST_TARGET "aarch64"
#define HOST_HAS_TSO false
#endif

/* Whether the CPU and the kernel offer all of `needs`: LLVM's names, separated by spaces. If not, lists the
 * missing and the unknown ones in `missing`. */
bool host_cpu_has(const char *needs, char *missing, size_t size);
