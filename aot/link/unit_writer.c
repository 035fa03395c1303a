/* Adds to the linked code the header and the tables that core/native.h describes. */
#include "aot/link/link.h"
#include "aot/list.h"
#include "aot/target/assembly.h"
#include "core/unit_hash.h"
#include "elf/symbols.h"
#include "support/error.h"

#include <stdlib.h>

_Static_assert(sizeof(struct unit_header) <= LINK_HEADER_ROOM, "");

/* A function's start comes before a loop at the same address, and an own loop before another function's. */
static int by_guest(const void *a, const void *b)
{
    const struct unit_entry *x = a, *y = b;
    if (x->guest != y->guest) return x->guest < y->guest ? -1 : 1;
    if (!x->osr_index != !y->osr_index) return x->osr_index ? 1 : -1;
    if (x->native != y->native) return x->native < y->native ? -1 : 1;
    return (x->osr_index > y->osr_index) - (x->osr_index < y->osr_index);
}

static int by_native(const void *a, const void *b)
{
    const struct unit_function *x = a, *y = b;
    return (x->native > y->native) - (x->native < y->native);
}

static struct unit_function *list_functions(struct buffer linked, uint32_t *code_end)
{
    struct unit_function *functions = NULL;
    struct symbols symbols = symbols_open(linked.bytes, linked.size);
    struct symbol s;
    for (size_t k = 0; k < symbols.count; k++) {
        if (!symbols_get(&symbols, k, &s)) continue;
        if (s.name[0] == SYMBOL_FUNCTION)
            arrput(functions,
                   ((struct unit_function){ strtoul(s.name + 1, NULL, 16), s.address - LINK_BASE }));
        if (!strcmp(s.name, CODE_END_NAME)) *code_end = s.address - LINK_BASE;
    }
    if (functions) qsort(functions, arrlenu(functions), sizeof *functions, by_native);
    return functions;
}

static struct unit_entry *list_entries(const struct job *job, const struct partition *partitions,
                                       struct unit_function *functions)
{
    struct unit_entry *entries = NULL;
    FOR_EACH (f, functions) arrput(entries, ((struct unit_entry){ f->guest, f->native, 0 }));
    if (!entries) return NULL;
    qsort(entries, arrlenu(entries), sizeof *entries, by_guest); /* now in step with job->functions */
    FOR_EACH (p, partitions)
        FOR_EACH (loop, p->osr_entries) {
            uint32_t native = entries[function_at(job->functions, loop->function) - job->functions].native;
            arrput(entries,
                   ((struct unit_entry){ loop->pc - job->program->origin, native, loop->osr_index }));
        }
    qsort(entries, arrlenu(entries), sizeof *entries, by_guest);
    size_t count = 0;
    FOR_EACH (entry, entries) {
        bool is_stub =
            !entry->osr_index && function_at(job->functions, job->program->origin + entry->guest)->failure;
        if (!is_stub && (!count || entry->guest != entries[count - 1].guest)) entries[count++] = *entry;
    }
    arrsetlen(entries, count);
    return entries;
}

/* Joins extents across the small gaps between functions, where nothing can write to them. */
static struct unit_extent *list_extents(const struct job *job)
{
    enum { MAX_GAP = 1024 };
    const struct program *p = job->program;
    uint64_t *instructions = NULL; /* start << 3 | length */
    FOR_EACH (f, job->functions)
        FOR_EACH (n, f->nodes)
            if (n->insn.length) arrput(instructions, (n->pc - p->origin) << 3 | n->insn.length);
    FOR_EACH (span, p->relied_on)
        for (uint64_t at = span->start; at < span->end; at += 2)
            arrput(instructions, (at - p->origin) << 3 | 2);
    addresses_sort(instructions);
    struct unit_extent *extents = NULL;
    FOR_EACH (i, instructions) {
        struct unit_extent next = { *i >> 3, (*i >> 3) + (*i & 7) },
                           *last = extents ? &arrlast(extents) : NULL;
        const struct elf_segment *s =
            last ? elf_segment_at(&p->file, p->origin + last->start, next.end - last->start) : NULL;
        if (s && next.start <= last->end + (s->perms & PERM_W ? 0 : MAX_GAP))
            last->end = next.end > last->end ? next.end : last->end;
        else
            arrput(extents, next);
    }
    arrfree(instructions);
    return extents;
}

static void put_leb128(uint8_t **bytes, uint32_t value)
{
    for (; value >= 0x80; value >>= 7) arrput(*bytes, value | 0x80);
    arrput(*bytes, value);
}

static void encode_lines(const struct section *rows, struct unit_mark **marks, uint8_t **lines)
{
    uint32_t row[2], last[2] = { 0 };
    for (size_t k = 0; k < rows->size / sizeof row; k++) {
        memcpy(row, rows->bytes + k * sizeof row, sizeof row);
        row[0] -= LINK_BASE;
        if (k % LINES_PER_MARK == 0) arrput(*marks, ((struct unit_mark){ last[0], last[1], arrlen(*lines) }));
        uint32_t step = row[1] - last[1];
        put_leb128(lines, row[0] - last[0]);
        put_leb128(lines, step << 1 ^ -(step >> 31));
        memcpy(last, row, sizeof row);
    }
}

static struct unit_table append(struct buffer *unit, const void *items, size_t item_size, size_t count)
{
    return (struct unit_table){ buffer_append(unit, items, item_size * count, 4), count };
}

rvbox_status unit_write(const struct job *job, const struct partition *partitions, struct buffer linked,
                        struct buffer *out)
{
    const struct program *p = job->program;
    struct section text, rows = { 0 }, relocations;
    if (!section_find(linked.bytes, linked.size, ".text", &text) || text.address != LINK_BASE ||
        text.size < LINK_HEADER_ROOM ||
        (section_find(linked.bytes, linked.size, ".rela.dyn", &relocations) && relocations.size))
        return rvbox_fail(RVBOX_ERR_FORMAT, "the linker's output is not position-independent code");
    if (text.size > INT32_MAX) return rvbox_fail(RVBOX_ERR_LIMIT, "the native code would pass 2 GiB");
    section_find(linked.bytes, linked.size, LINES_SECTION, &rows);

    uint32_t code_end = LINK_HEADER_ROOM;
    struct unit_function *functions = list_functions(linked, &code_end);
    struct unit_entry *entries = list_entries(job, partitions, functions);
    struct unit_extent *extents = list_extents(job);
    struct unit_mark *marks = NULL;
    uint8_t *lines = NULL;
    encode_lines(&rows, &marks, &lines);
    struct unit_header header = {
        .abi_version = NATIVE_ABI_VERSION,
        .machine = job->host->elf_machine,
        .features = job->options->features | (p->file.elf.is_dyn ? RVBOX_UNIT_RELOCATABLE : 0),
        .memory_size = job->options->memory_size,
        .origin = p->origin,
        .code = { LINK_HEADER_ROOM, code_end - LINK_HEADER_ROOM },
    };
    FOR_EACH (e, extents)
        header.code_hash =
            unit_hash_code(header.code_hash, elf_bytes_at(&p->file, p->origin + e->start, e->end - e->start),
                           e->end - e->start);

    *out = (struct buffer){ 0 };
    append(out, text.bytes, 1, text.size);
    header.functions = append(out, functions, sizeof *functions, arrlenu(functions));
    header.entries = append(out, entries, sizeof *entries, arrlenu(entries));
    header.extents = append(out, extents, sizeof *extents, arrlenu(extents));
    header.marks = append(out, marks, sizeof *marks, arrlenu(marks));
    header.lines = append(out, lines, 1, arrlenu(lines));
    memcpy(out->bytes, &header, sizeof header);
    arrfree(functions);
    arrfree(entries);
    arrfree(extents);
    arrfree(marks);
    arrfree(lines);
    return RVBOX_OK;
}
