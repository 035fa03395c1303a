/* Prints nested named values on standard output, as indented text or as JSON. A NULL name is a list's item.
 * Text may be a guest's. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct outline {
    bool json;
    int depth;
    bool has_items;   /* the innermost group so far */
    bool starts_item; /* in text, the next line gets a dash */
    char closers[8];
};

void outline_open(struct outline *out);
void outline_open_list(struct outline *out, const char *name);
void outline_close(struct outline *out);

void outline_text(struct outline *out, const char *name, const char *text);
void outline_flag(struct outline *out, const char *name, bool flag);
void outline_count(struct outline *out, const char *name, uint64_t count);
void outline_size(struct outline *out, const char *name, uint64_t bytes);

/* In JSON a string, which no reader rounds. */
void outline_address(struct outline *out, const char *name, uint64_t address);
