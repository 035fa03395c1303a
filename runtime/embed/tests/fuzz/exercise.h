/* What the fuzz targets share. */
#pragma once

#include "rvbox_system.h"

#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

enum { FUZZ_TIMEOUT_NS = 1000000, FUZZ_MEMORY_LIMIT = 2 << 20 };

/* A broken promise, which libFuzzer reports with the input. */
static inline void require(bool condition)
{
    if (!condition) abort();
}

static inline void require_plain_text(const char *text)
{
    for (; *text; text++) require(*text == '\n' || (unsigned char)*text >= ' ');
}

/* Makes a call, and reads all that the host can learn from its failure. */
static inline void call_and_report(rvbox_instance *instance, uint64_t function, const rvbox_value *args,
                                   size_t count)
{
    char text[1024];
    if (!rvbox_call(instance, function, args, count, &(rvbox_result){ 0 })) return;
    require(*rvbox_last_error());
    require_plain_text(rvbox_last_error());
    require_plain_text(rvbox_backtrace(instance, text, sizeof text));
}
