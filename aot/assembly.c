/* For both hosts, this turns debug locations into the line table. For x86-64, it also:
 *
 *  - refuses any access that has lost its segment, and any use of rbp;
 *  - turns fs, which stands for the context, into rbp;
 *  - in a 4 GiB sandbox, gives each access through gs a 32-bit address. The CPU then applies the mask after
 * all of its address arithmetic, at no cost. */
#include "assembly.h"

#include "core/error.h"
#include "list.h"

#include <stdio.h>
#include <stdlib.h>

struct rewriter {
    const struct job *job;
    FILE *out;
    uint32_t *rows;
    unsigned line, column;
    bool in_debug_section;
};

static bool starts(const char *text, const char *prefix) { return !strncmp(text, prefix, strlen(prefix)); }

static bool put_line(struct rewriter *r, const char *line)
{
    return fputs_unlocked(line, r->out) >= 0 && fputc_unlocked('\n', r->out) >= 0;
}

static void add_row(struct rewriter *r, enum access_kind kind)
{
    fprintf(r->out, ".LA%td:\n", arrlen(r->rows));
    arrput(r->rows, r->line << 2 | (r->column == COLUMN_ATOMIC_STORE ? ACCESS_STORE : kind));
}

/* A memory operand: SEGMENT:displacement(base,index,scale), in which any part may be missing. */
struct operand_text {
    const char *displacement, *base, *index, *scale;
    const char *rest;
    char buffer[96];
};

static bool parse_operand(const char *text, struct operand_text *o)
{
    size_t length = strcspn(text, "(,{ ");
    if (text[length] == '(') length += strcspn(text + length, ")") + 1;
    if (length >= sizeof o->buffer) return false;
    o->rest = text + length;
    char *at = memcpy(o->buffer, text, length);
    at[length] = 0;
    o->displacement = strsep(&at, "(");
    o->base = strsep(&at, ",)") ?: "";
    o->index = strsep(&at, ",)") ?: "";
    o->scale = strsep(&at, ",)") ?: "";
    return !strstr(o->base, "ip") && !strstr(o->index, "mm");
}

static bool rewrite_context_operand(struct rewriter *r, const char *line, const char *segment,
                                    const struct operand_text *o)
{
    if (*o->base && *o->index) return false;
    fwrite(line, 1, segment - line, r->out);
    if (*o->base || *o->index)
        fprintf(r->out, "%s(%%rbp,%s%s,%s)%s\n", o->displacement, o->base, o->index,
                *o->scale ? o->scale : "1", o->rest);
    else
        fprintf(r->out, "%s(%%rbp)%s\n", o->displacement, o->rest);
    return true;
}

static void put_low_half(FILE *out, const char *name)
{
    if (*name) fprintf(out, name[2] <= '9' ? "%%r%sd" : "%%e%s", name + 2);
}

static enum access_kind x86_access_kind(const char *mnemonic, const struct operand_text *o,
                                        bool is_only_operand)
{
    static const char *const only_write[] = { "mov",    "vmov",    "set",      "pextr",
                                              "vpextr", "extract", "vextract", "kmov" };
    static const char *const read_last[] = { "cmp", "test", "bt" }, *const read_alone[] = { "mul", "imul",
                                                                                            "div", "idiv" };
    if (starts(mnemonic, "lock") || starts(mnemonic, "xchg")) return ACCESS_STORE;
    if (*o->rest == ',') return ACCESS_LOAD;
    for (size_t k = 0; k < sizeof only_write / sizeof *only_write; k++)
        if (starts(mnemonic, only_write[k])) return ACCESS_STORE;
    for (size_t k = 0; k < sizeof read_last / sizeof *read_last; k++)
        if (starts(mnemonic, read_last[k])) return ACCESS_LOAD;
    for (size_t k = 0; is_only_operand && k < sizeof read_alone / sizeof *read_alone; k++)
        if (starts(mnemonic, read_alone[k])) return ACCESS_LOAD;
    return ACCESS_LOAD_THEN_STORE;
}

static bool rewrite_guest_operand(struct rewriter *r, const char *line, const char *segment,
                                  const struct operand_text *o)
{
    const char *mnemonic = line + strspn(line, "\t ");
    add_row(r, x86_access_kind(mnemonic, o, segment[-1] == '\t'));
    /* That ends an atomic. The next access may have lost its location, and must not inherit this one's kind.
     */
    if (starts(mnemonic, "lock") || starts(mnemonic, "xchg")) r->column = 0;
    if (!r->job->masks_by_prefix) return put_line(r, line);

    if (starts(mnemonic, "movabs")) {
        fputs("\tmov", r->out);
        line = mnemonic + strlen("movabs");
    }
    fwrite(line, 1, segment - line, r->out);
    char *end;
    int32_t number = strtoull(o->displacement, &end, 10);
    if (*end)
        fprintf(r->out, "%%gs:%s(", o->displacement);
    else
        fprintf(r->out, "%%gs:%d(", number);
    put_low_half(r->out, o->base);
    if (*o->index || !*o->base) {
        fputc(',', r->out);
        put_low_half(r->out,
                     *o->index ? o->index : "%riz"); /* no register, but a 32-bit address all the same */
        fprintf(r->out, ",%s", *o->scale ? o->scale : "1");
    }
    fprintf(r->out, ")%s\n", o->rest);
    return true;
}

/* LLVM makes any lone symbol relative to rip, even one that it knows to be absolute. */
static void keep_addresses_absolute(char *line)
{
    static const char relative[] = "(%rip)";
    char *end = strstr(line, relative), *start = end;
    while (start && !strchr("\t :*", start[-1])) start--;
    if (start && *start == SYMBOL_ADDRESS)
        memmove(end, end + strlen(relative), strlen(end + strlen(relative)) + 1);
}

/* LLVM's back end rewrites accesses after the confinement check, and has been known to drop a segment.
 * Without one, an instruction may name only its own frame, a constant of the unit, or an entry of a jump
 * table. */
static bool stays_in_unit(const char *line)
{
    if (*line != '\t' || line[1] == '.' || starts(line, "\tlea")) return true;
    if (starts(line, "\trep\t\tbsf")) line += strlen("\trep\t"); /* which is tzcnt where there is one */
    const char *operand = strchr(line, '(');
    if (operand)
        return starts(operand, "(%rsp)") || starts(operand, "(%rip)") ||
               (starts(line, "\tmovslq\t(") && strstr(operand, ",4)"));
    bool is_jump = line[1] == 'j' || starts(line, "\tcall");
    for (const char *at = strchr(line + 1, '\t'); at; at = strchr(at, ',')) {
        at += strspn(at, "\t, ");
        if (is_jump ? *at == '*' && at[1] != '%' : *at && *at != '%' && *at != '$') return false;
    }
    return true;
}

static bool rewrite_x86(struct rewriter *r, char *line)
{
    line[strcspn(line, "#")] = 0;
    if (strstr(line, "%rbp") || strstr(line, "%ebp") || strstr(line, "%bp")) return false;
    keep_addresses_absolute(line);
    const char *colon = strstr(line, "s:");
    if (!colon || colon - line < 2 || colon[-2] != '%') return stays_in_unit(line) && put_line(r, line);
    struct operand_text o;
    if (!parse_operand(colon + 2, &o)) return false;
    return colon[-1] == 'f' ? rewrite_context_operand(r, line, colon - 2, &o)
                            : colon[-1] == 'g' && rewrite_guest_operand(r, line, colon - 2, &o);
}

/* The rows also take in accesses to the context and to constants, which never fault. */
static bool rewrite_aarch64(struct rewriter *r, const char *line)
{
    if (strstr(line, "[x") && !strstr(line, "[x28")) {
        bool only_loads = starts(line, "\tldr") || starts(line, "\tldur") || starts(line, "\tldp") ||
                          starts(line, "\tldar") || starts(line, "\tldapr") || starts(line, "\tld1");
        add_row(r, only_loads ? ACCESS_LOAD : ACCESS_STORE);
    }
    return put_line(r, line);
}

/* Where a CPU lacks an instruction, LLVM calls a function of a library, which no unit is linked with. */
static bool calls_library(const char *line)
{
    if (!starts(line, "\tbl\t")) return strstr(line, "@PLT") || strstr(line, "@GOTPCREL");
    return line[4] != SYMBOL_FUNCTION || strspn(line + 5, "0123456789abcdef") != SYMBOL_NAME_SIZE - 2;
}

static bool rewrite_line(struct rewriter *r, char *line)
{
    if (starts(line, "\t.section") || starts(line, "\t.text")) r->in_debug_section = strstr(line, ".debug_");
    if (starts(line, "\t.loc\t")) {
        char *at = line + strlen("\t.loc\t");
        strtoul(at, &at, 10);
        unsigned number = strtoul(at, &at, 10); /* 0 where LLVM has merged accesses */
        r->line = number ? number : r->line;
        r->column = number ? strtoul(at, &at, 10) : 0;
        return true;
    }
    if (r->in_debug_section || starts(line, "\t.cfi_") || starts(line, "\t.file") || !*line) return true;
    if (calls_library(line)) return false;
    if (r->job->host->target == TARGET_AARCH64) return rewrite_aarch64(r, line);
    return starts(line, ".Ltmp") || rewrite_x86(r, line); /* only AArch64's jump tables use these labels */
}

rvbox_status assembly_rewrite(const struct job *job, const char *text, size_t size, struct buffer *out)
{
    char *result, *copy = strndup(text, size), *rest = copy;
    struct rewriter r = { .job = job, .out = open_memstream(&result, &out->size) };
    if (!copy || !r.out) abort();
    rvbox_status st = RVBOX_OK;
    for (char *line; !st && (line = strsep(&rest, "\n"));)
        if (!rewrite_line(&r, line))
            st = rvbox_fail(RVBOX_ERR_FORMAT, "the translation failed its confinement check at:%s", line);
    fputs("\t.section " LINES_SECTION ",\"\",%progbits\n", r.out);
    FOR_EACH (row, r.rows) fprintf(r.out, "\t.long .LA%td, %u\n", row - r.rows, *row);
    fclose(r.out);
    arrfree(r.rows);
    free(copy);
    if (st) free(result);
    out->bytes = st ? NULL : (uint8_t *)result;
    return st;
}
