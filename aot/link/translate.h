/* The translator: one ELF file in, one native unit out. */
#pragma once

#include "aot/options.h"

/* Gives what rvbox_unit_new() takes, or text. The result depends on neither `jobs` nor the partition cache.
 */
rvbox_status translate(const uint8_t *elf, size_t size, const struct translate_options *options,
                       struct buffer *out);
