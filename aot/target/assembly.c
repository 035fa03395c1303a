#include "aot/target/assembly.h"

#include "aot/list.h"
#include "support/error.h"

#include <stdlib.h>

bool put_line(struct rewriter *r, const char *line)
{
    return fputs_unlocked(line, r->out) >= 0 && fputc_unlocked('\n', r->out) >= 0;
}

void add_row(struct rewriter *r, enum access_kind kind)
{
    fprintf(r->out, ".LA%td:\n", arrlen(r->rows));
    arrput(r->rows, r->line << 2 | (r->column == COLUMN_ATOMIC_STORE ? ACCESS_STORE : kind));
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
    return r->job->host->rewrite_line(r, line);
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
