/* What the sanitizers of a host must be told. Each is NULL in a host without them. */
#pragma once

#include <stddef.h>

#define SANITIZER_HOOK __attribute__((weak, visibility("default")))

/* Abandoned frames would leave their red zones on the stack. */
SANITIZER_HOOK void __asan_unpoison_memory_region(const volatile void *start, size_t size);

/* The search for leaks does not look into a hart's mapping by itself. */
SANITIZER_HOOK void __lsan_register_root_region(const void *start, size_t size);
SANITIZER_HOOK void __lsan_unregister_root_region(const void *start, size_t size);

/* ThreadSanitizer keeps a stack of its own, where each abandoned frame would stay until it overflows. So a
 * function that may fault must be hidden from it, and call nothing that it intercepts. */
SANITIZER_HOOK void __tsan_init(void);
#ifdef __clang__
#define MAY_BE_ABANDONED __attribute__((disable_sanitizer_instrumentation))
#else
#define MAY_BE_ABANDONED __attribute__((no_sanitize_thread))
#endif
