/* The last pass over a partition, on its assembly text. It turns debug locations into the line table, and has
 * the host do what LLVM cannot be asked for. */
#pragma once

#include "aot/lower/module.h"

#include <stdio.h>
#include <string.h>

/* Holds a row for each guest memory access: its address, and its line << 2 | enum access_kind. */
#define LINES_SECTION ".rvbox.lines"

/* Gives text that ends in a NUL, which `size` does not count. */
rvbox_status assembly_rewrite(const struct job *job, const char *text, size_t size, struct buffer *out);

/* ---- For the hosts ---- */

struct rewriter {
    const struct job *job;
    FILE *out;
    uint32_t *rows;
    unsigned line, column;
    bool in_debug_section;
};

static inline bool starts(const char *text, const char *prefix)
{
    return !strncmp(text, prefix, strlen(prefix));
}

bool put_line(struct rewriter *r, const char *line);

/* Says that the next line accesses guest memory. */
void add_row(struct rewriter *r, enum access_kind kind);
