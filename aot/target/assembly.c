#include "aot/target/assembly.h"

#include "aot/list.h"
#include "support/error.h"

#include <stdlib.h>

bool starts_any(const char *text, const char *const *prefixes)
{
    while (*prefixes && !starts(text, *prefixes)) prefixes++;
    return *prefixes;
}

bool put_line(struct rewriter *r, const char *line)
{
    return fputs_unlocked(line, r->out) >= 0 && fputc_unlocked('\n', r->out) >= 0;
}

void add_row(struct rewriter *r, enum access_kind kind)
{
    fprintf(r->out, ".LA%td:\n", arrlen(r->rows));
    arrput(r->rows, r->line << 2 | (r->column == COLUMN_ATOMIC_STORE ? ACCESS_STORE : kind));
}

void release_held(struct rewriter *r)
{
    if (r->held) put_line(r, r->held);
    r->held = NULL;
}

size_t helper_offset(const char *operand)
{
    if (!starts(operand, HELPER_PREFIX)) return 0;
    return offsetof(struct context, helpers) +
           strtoul(operand + strlen(HELPER_PREFIX), NULL, 10) * sizeof(uint64_t);
}

/* A jump table follows its function in the code: a mark, a count, and offsets from the first of them. Returns
 * whether the line is part of one. */
static bool rewrite_table(struct rewriter *r, char *line)
{
    const struct host *host = r->job->host;
    char *entry = r->table ? strstr(line, "\t.LBB") : NULL;
    if (entry)
        return fprintf(r->out, "\t%s%.*s-%s\n", host->table_entry, (int)strcspn(entry, "-"), entry, r->table);
    if (r->table) fprintf(r->out, "%s_end:\n", r->table);
    r->table = starts(line, ".LJTI") ? strsep(&line, ":") : NULL;
    if (r->table)
        fprintf(r->out, "\t.text\n\t%1$s\n\t%2$s\t(%3$s_end-%3$s)/%4$u\n%3$s:\n", host->table_mark,
                host->table_entry, r->table, host->table_entry_size);
    return r->table;
}

/* The second entry is a copy of the code so far, and goes after the function. That code is straight, since
 * the mark ends the function's first block; the assembler would refuse the copy of a label. */
static bool fork_osr_entry(struct rewriter *r, const char *target)
{
    r->osr_entry_count++;
    fflush(r->out);
    return asprintf(&r->osr_entry, "%s\t%s\t%s\n", r->text + r->body, r->job->host->jump, target) >= 0;
}

/* The lead-in of a function with no second entry is never run, but its jump needs a target. */
static void end_function(struct rewriter *r)
{
    if (r->osr_entry)
        fprintf(r->out, OSR_LABEL "%s:\n%s", r->function, r->osr_entry);
    else
        fprintf(r->out, OSR_LABEL "%1$s = %1$s\n", r->function);
    free(r->osr_entry);
    r->osr_entry = NULL;
}

static bool rewrite_label(struct rewriter *r, const struct module *mod, char *line)
{
    if (STARTS_ANY(line, ".Ltmp", ".Lfunc_begin")) return true; /* debug information's */
    release_held(r);
    r->masked = 0;
    r->flags_are_dead = false;
    line[strcspn(line, ":")] = 0;
    if (starts(line, ".Lfunc_end")) end_function(r);
    LLVMValueRef function = LLVMGetNamedFunction(mod->ir, line);
    if (!function) return fprintf(r->out, "%s:\n", line);
    bool uses_fpu = LLVMGetStringAttributeAtIndex(function, LLVMAttributeFunctionIndex, USES_FPU_ATTRIBUTE,
                                                  strlen(USES_FPU_ATTRIBUTE));
    r->job->host->put_prologue(
        r, line, uses_fpu ? offsetof(struct context, fp_limit) : offsetof(struct context, limit));
    r->function = line;
    r->body = ftell(r->out);
    return true;
}

static bool rewrite_line(struct rewriter *r, const struct module *mod, char *line)
{
    if (rewrite_table(r, line)) return true;
    if (STARTS_ANY(line, "\t.section", "\t.text")) r->in_debug_section = strstr(line, ".debug_");
    if (starts(line, "\t.loc\t")) {
        char *at = line + strlen("\t.loc\t");
        strtoul(at, &at, 10);
        unsigned number = strtoul(at, &at, 10); /* 0 where LLVM has merged accesses */
        r->line = number ? number : r->line;
        r->column = number ? strtoul(at, &at, 10) : 0;
        return true;
    }
    if (r->in_debug_section || STARTS_ANY(line, "\t.cfi_", "\t.file") || !*line) return true;
    if (starts(line, "\t" OSR_MARK)) return fork_osr_entry(r, line + 1 + strlen(OSR_MARK));
    return *line != '\t' && strchr(line, ':') ? rewrite_label(r, mod, line)
                                              : r->job->host->rewrite_line(r, line);
}

rvbox_status assembly_rewrite(const struct module *mod, const char *text, size_t size, struct buffer *out)
{
    char *copy = strndup(text, size), *rest = copy;
    struct rewriter r = { .job = mod->job };
    r.out = open_memstream(&r.text, &out->size);
    if (!copy || !r.out) abort();
    rvbox_status st = RVBOX_OK;
    for (char *line; !st && (line = strsep(&rest, "\n"));)
        if (!rewrite_line(&r, mod, line))
            st = rvbox_fail(RVBOX_ERR_FORMAT, "LLVM has emitted what no unit may hold:%s", line);
    if (!st && r.osr_entry_count != mod->osr_mark_count)
        st = rvbox_fail(RVBOX_ERR_FORMAT, "LLVM has lost an entry for on-stack replacement");
    fputs("\t.section " LINES_SECTION ",\"\",%progbits\n", r.out);
    FOR_EACH (row, r.rows) fprintf(r.out, "\t.long .LA%td, %u\n", row - r.rows, *row);
    fclose(r.out);
    arrfree(r.rows);
    free(copy);
    free(r.osr_entry);
    if (st) free(r.text);
    out->bytes = st ? NULL : (uint8_t *)r.text;
    return st;
}
