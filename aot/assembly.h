/* The last pass over a partition, on its assembly text. It does what LLVM cannot be asked for. */
#pragma once

#include "module.h"

/* Holds a row for each guest memory access: its address, and its line << 2 | enum access_kind. */
#define LINES_SECTION ".rvbox.lines"

/* Gives text that ends in a NUL, which `size` does not count. */
rvbox_status assembly_rewrite(const struct job *job, const char *text, size_t size, struct buffer *out);
