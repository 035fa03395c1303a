#include "cli/outline.h"

#include "support/quantity.h"
#include "support/text.h"

#include <inttypes.h>
#include <stdio.h>

static void begin_value(struct outline *out, const char *name)
{
    if (out->json) {
        if (out->depth) printf("%s\n%*s", out->has_items ? "," : "", 2 * out->depth, "");
        if (name) printf("\"%s\": ", name);
    } else {
        int indent = 2 * (out->depth - 1);
        printf("%*s", indent, out->starts_item ? "- " : "");
        for (const char *c = name; c && *c; c++) putchar(*c == '_' ? ' ' : *c);
        fputs(name ? ":" : "-", stdout);
    }
    out->has_items = true;
    out->starts_item = false;
}

static void open_group(struct outline *out, const char *name, const char *brackets)
{
    if (out->json || name) {
        begin_value(out, name);
        putchar(out->json ? brackets[0] : '\n');
    }
    out->starts_item = !name && out->depth;
    out->closers[out->depth++] = brackets[1];
    out->has_items = false;
}

void outline_open(struct outline *out) { open_group(out, NULL, "{}"); }
void outline_open_list(struct outline *out, const char *name) { open_group(out, name, "[]"); }

void outline_close(struct outline *out)
{
    out->depth--;
    if (out->json && out->has_items) printf("\n%*s", 2 * out->depth, "");
    if (out->json) printf("%c%s", out->closers[out->depth], out->depth ? "" : "\n");
    out->has_items = true;
}

static void put_plain(struct outline *out, const char *name, const char *value)
{
    begin_value(out, name);
    printf(out->json ? "%s" : " %s\n", value);
}

void outline_text(struct outline *out, const char *name, const char *text)
{
    char escaped[4096], quoted[2 * sizeof escaped + 2] = "\"", *end = quoted + 1;
    for (const char *c = text_escape(escaped, sizeof escaped, text); *c; *end++ = *c++)
        if (*c == '"' || *c == '\\') *end++ = '\\';
    *end = '"';
    put_plain(out, name, out->json ? quoted : escaped);
}

void outline_flag(struct outline *out, const char *name, bool flag)
{
    static const char *const spellings[2][2] = { { "no", "yes" }, { "false", "true" } };
    put_plain(out, name, spellings[out->json][flag]);
}

void outline_count(struct outline *out, const char *name, uint64_t count)
{
    char text[24];
    snprintf(text, sizeof text, "%" PRIu64, count);
    put_plain(out, name, text);
}

void outline_size(struct outline *out, const char *name, uint64_t bytes)
{
    if (out->json)
        outline_count(out, name, bytes);
    else
        put_plain(out, name, size_text(bytes).text);
}

void outline_address(struct outline *out, const char *name, uint64_t address)
{
    char text[24];
    snprintf(text, sizeof text, "0x%" PRIx64, address);
    outline_text(out, name, text);
}
