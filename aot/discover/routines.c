#include "aot/discover/routines.h"

#include "aot/list.h"
#include "core/unit_hash.h"

#define A(n) ((registers)1 << (X_A0 + (n)))
#define T(n) ((registers)1 << ((n) < 3 ? X_T0 + (n) : X_S11 - 2 + (n)))
#define S(n) ((registers)1 << ((n) < 2 ? X_S0 + (n) : X_S2 - 2 + (n)))

#define COPY_SCRATCH (A(1) | A(2) | A(3) | A(6) | A(7) | T(1) | T(3) | T(4))
#define COPY_READS (A(0) | COPY_SCRATCH | S(0) | S(1) | S(2) | S(3) | 1 << X_RA | 1 << X_SP)
#define COPY_WRITES (COPY_SCRATCH | A(4) | A(5))

/* As Debian 12 builds libgcc and glibc. */
// clang-format off
const struct routine_facts routine_facts[ROUTINE_COUNT] = {
    [ROUTINE_CTZ]     = { 0x7e4e268542a1bd10, { 6, OP_srli, 56 },  A(0) | A(2) | A(3),        A(0) | A(2) | A(3) | A(4) | A(5), MODEL_ALWAYS, { 0 } },
    [ROUTINE_CLZ]     = { 0x8d1eb1e91b6d0c7d, { 0, OP_srli, 56 },  A(0) | A(4),               A(0) | A(3) | A(4) | A(5), MODEL_ALWAYS, { 0 } },
    [ROUTINE_MEMCPY]  = { 0x82755e065fdf3c1f, { 12, OP_addi, 15 }, COPY_READS,                COPY_WRITES, MODEL_OR_CODE, { 0 } },
    [ROUTINE_MEMMOVE] = { 0x692931e958e8efdc, { 22, OP_addi, 15 }, COPY_READS,                COPY_WRITES, MODEL_OR_CODE, { 0 } },
    [ROUTINE_MEMSET]  = { 0xf6f9d900e4e9239c, { 0, OP_addi, 7 },   A(0) | A(1) | A(2) | A(7), A(8) - A(1), MODEL_OR_CODE, { EACH_BYTE(1) } },
    [ROUTINE_STRLEN]  = { 0xc000365d5e5ae0ac, { 0, OP_andi, 7 },   (A(4) - A(0)) | A(6),      A(7) - A(0), MODEL_ALWAYS, { -EACH_BYTE(1), EACH_BYTE(0x80) } },
    [ROUTINE_STRCMP]  = { 0x6028532f4f02c9d3, { 8, OP_lbu, -1 },   A(0) | A(1),               A(0) | A(1), MODEL_THEN_CODE, { 0 } },
    [ROUTINE_WORDCOPY_UP]          = { 0xb5d73ed0595948f5, { 0, OP_andi, 7 }, A(3) - A(0), A(3) - A(0), MODEL_THEN_CODE, { 0 } },
    [ROUTINE_WORDCOPY_UP_MERGED]   = { 0xe2d8b42eecf01e72, { 0, OP_andi, 7 }, A(3) - A(0), A(3) - A(0), MODEL_THEN_CODE, { 0 } },
    [ROUTINE_WORDCOPY_DOWN]        = { 0x0a5758a35cb5e684, { 0, OP_andi, 7 }, A(3) - A(0), A(3) - A(0), MODEL_THEN_CODE, { 0 } },
    [ROUTINE_WORDCOPY_DOWN_MERGED] = { 0x17ad1e28aa556006, { 0, OP_andi, 7 }, A(3) - A(0), A(3) - A(0), MODEL_THEN_CODE, { 0 } },
};
// clang-format on

static registers left_alone(enum copy_path path)
{
    return path == COPY_MERGED ? 0 : A(7) | T(1) | T(3) | T(4) | (path == COPY_BYTES ? A(6) : 0);
}

registers model_reads(struct model model)
{
    if (model.part != MODEL_BODY) return model.part ? A(0) | A(1) | A(2) | 1 << X_SP : 0;
    return routine_facts[model.routine].reads &
           ~(model.path == COPY_MERGED ? 0 : left_alone(model.path) | A(3) | A(6));
}

registers model_writes(struct model model)
{
    return model.part == MODEL_BODY ? routine_facts[model.routine].writes & ~left_alone(model.path) : 0;
}

enum { MAX_INSNS = 600, TABLE_ENTRIES = 8 };

/* Hashes all code that a routine can reach, without what depends on where it was linked. */
struct walk {
    struct program *p;
    uint64_t hash;
    uint64_t *seen, globals[2];
    struct span *spans;
    bool failed;
};

static void mix(struct walk *w, int64_t number)
{
    w->hash = unit_hash_code(w->hash * 0x9e3779b97f4a7c15, (const uint8_t *)&number, sizeof number);
}

static void walk_from(struct walk *w, uint64_t entry, uint64_t pc);

/* Constants can be relied on only among the code, since only that is watched for changes. */
static void rely_on(struct walk *w, uint64_t address, uint64_t size)
{
    const struct elf_segment *segment = elf_segment_at(&w->p->file, address, size);
    w->failed |= !segment || segment->perms & PERM_W || !(segment->perms & PERM_X) || address % 2 ||
                 address - w->p->origin > UINT32_MAX / 2;
    arrput(w->spans, ((struct span){ address, address + size }));
}

/* The only computed jumps in these routines go through a table of offsets from itself. */
static void walk_table(struct walk *w, uint64_t entry, uint64_t table)
{
    rely_on(w, table, 4 * TABLE_ENTRIES);
    for (uint64_t k = 0, offset;
         k < TABLE_ENTRIES && !w->failed && program_read(w->p, table + 4 * k, 32, true, &offset); k++) {
        mix(w, table + offset - entry);
        walk_from(w, entry, table + offset);
    }
}

static void walk_from(struct walk *w, uint64_t entry, uint64_t pc)
{
    for (uint64_t upper = 0, table = 0;;) {
        FOR_EACH (seen, w->seen)
            if (*seen == pc) return;
        struct insn i = program_insn(w->p, pc);
        w->failed |= i.op == OP_illegal || arrlen(w->seen) == MAX_INSNS;
        if (w->failed) return;
        arrput(w->seen, pc);
        arrput(w->spans, ((struct span){ pc, pc + i.length }));

        bool is_call = i.op == OP_jal && i.rd;
        mix(w, encodings[i.op].match | i.rd << 7 | i.rs1 << 15 | i.rs2 << 20 | (int64_t)(pc - entry) << 32);
        mix(w, i.op == OP_auipc || upper || is_call ? 0 : i.imm);
        if (upper && i.op == OP_addi) table = upper + i.imm;
        if (upper && i.op != OP_addi) {
            bool is_second = w->globals[0] && w->globals[0] != upper + i.imm;
            w->failed |= is_second && w->globals[1];
            w->globals[is_second] = upper + i.imm;
            if (is_second) mix(w, 1);
        }
        upper = i.op == OP_auipc ? pc + i.imm * INT64_C(4096) : 0;

        if (is_call || i.format == FORMAT_BRANCH) walk_from(w, is_call ? pc + i.imm : entry, pc + i.imm);
        if (i.op == OP_jalr && table) walk_table(w, entry, table);
        if (i.op == OP_jalr) return;
        pc += i.op == OP_jal && !is_call ? i.imm : i.length;
    }
}

enum routine routine_at(struct program *p, uint64_t entry)
{
    bool plausible = false;
    for (const struct routine_facts *r = routine_facts + 1; r < routine_facts + ROUTINE_COUNT; r++) {
        struct insn i = program_insn(p, entry + r->telltale.offset);
        plausible |= i.op == r->telltale.op && i.imm == r->telltale.imm;
    }
    if (!plausible || p->precise) return NO_ROUTINE;

    struct walk w = { .p = p };
    walk_from(&w, entry, entry);
    enum routine found = NO_ROUTINE;
    for (enum routine r = NO_ROUTINE + 1; r < ROUTINE_COUNT; r++)
        if (!w.failed && w.hash == routine_facts[r].fingerprint) found = r;
    for (int k = 0; k < 2 && routine_facts[found].constants[k]; k++) {
        uint64_t constant;
        rely_on(&w, w.globals[k], sizeof constant);
        if (w.failed || !program_read(p, w.globals[k], 64, false, &constant) ||
            constant != routine_facts[found].constants[k])
            found = NO_ROUTINE;
    }
    if (found)
        FOR_EACH (span, w.spans) arrput(p->relied_on, *span);
    arrfree(w.seen);
    arrfree(w.spans);
    return found;
}

uint64_t routine_global(const struct program *p, uint64_t entry)
{
    struct insn i;
    while ((i = program_insn(p, entry)).op != OP_auipc) entry += i.length;
    return entry + i.imm * INT64_C(4096) + program_insn(p, entry + i.length).imm;
}
