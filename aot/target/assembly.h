/* The last pass over a partition, on its assembly text. It turns debug locations into the line table, and has
 * the host put the code into the forms of docs/verifier.md. Safety does not rest on it. */
#pragma once

#include "aot/lower/module.h"

#include <stdio.h>
#include <string.h>

/* Holds a row for each guest memory access: its address, and its line << 2 | enum access_kind. */
#define LINES_SECTION ".rvbox.lines"

/* Gives text that ends in a NUL, which `size` does not count. */
rvbox_status assembly_rewrite(const struct module *mod, const char *text, size_t size, struct buffer *out);

/* ---- For the hosts ---- */

/* With a function's name, the label of its entry for on-stack replacement. */
#define OSR_LABEL ".Losr_"

struct rewriter {
    const struct job *job;
    FILE *out;
    char *text;           /* of `out` */
    const char *function; /* its name */
    long body;            /* where its code starts in the text, after the prologue */
    char *osr_entry;      /* the code of its second entry */
    unsigned osr_entry_count;
    uint32_t *rows;
    unsigned line, column;
    bool in_debug_section;
    const char *table;   /* the label of the jump table that is being read */
    const char *held;    /* the first half of a safepoint, which must come directly before its branch */
    uint32_t masked;     /* a bit for each register that needs no new mask; none does after a label */
    bool flags_are_dead; /* only moves have come since a mask */
    bool in_table_jump;
};

static inline bool starts(const char *text, const char *prefix)
{
    return !strncmp(text, prefix, strlen(prefix));
}

/* The list ends in NULL. */
bool starts_any(const char *text, const char *const *prefixes);
#define STARTS_ANY(text, ...) starts_any(text, (const char *[]){ __VA_ARGS__, NULL })

bool put_line(struct rewriter *r, const char *line);

void release_held(struct rewriter *r);

/* The offset in the context of the helper that an operand names, or 0. */
size_t helper_offset(const char *operand);

/* Says that the next line accesses guest memory. */
void add_row(struct rewriter *r, enum access_kind kind);
