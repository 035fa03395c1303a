#include "aot/discover/jump_tables.h"

#include "aot/list.h"

enum { MAX_TABLE_ENTRIES = 1 << 20 };

static struct guess known(int kind, uint64_t value) { return (struct guess){ .kind = kind, .value = value }; }

static struct guess sum(struct guess a, struct guess b)
{
    if (a.kind > b.kind) return sum(b, a);
    if (a.kind == GUESS_ADDRESS && b.kind == GUESS_ENTRY) return b.value += a.value, b;
    /* A number is only the first value of a loop's index. */
    if (a.kind < GUESS_ADDRESS && (b.kind == GUESS_ADDRESS || b.kind == GUESS_INDEXED))
        return known(GUESS_INDEXED, b.value);
    if (a.kind == GUESS_NUMBER && (b.kind == GUESS_NUMBER || b.kind == GUESS_STACK))
        return known(b.kind, a.value + b.value);
    return known(GUESS_UNKNOWN, 0);
}

static struct guess loaded(struct program *p, struct spill **spills, struct guess base, struct insn i)
{
    uint64_t address = base.value + i.imm, value;
    if (base.kind == GUESS_INDEXED)
        return (struct guess){ GUESS_ENTRY, insn_bits(i), !insn_has(i, UNSIGNED), 0, address };
    if (base.kind == GUESS_STACK && i.op == OP_ld) return hmget(*spills, address);
    if (base.kind == GUESS_ADDRESS && i.op == OP_ld && program_read(p, address, 64, false, &value) && value &&
        program_holds(p, value))
        return known(GUESS_ADDRESS, value);
    return known(GUESS_UNKNOWN, 0);
}

void guess_step(struct program *p, struct guesses *g, struct spill **spills, struct insn i, uint64_t pc)
{
    g->x[0] = known(GUESS_NUMBER, 0);
    struct guess a = g->x[i.rs1], b = g->x[i.rs2], result = known(GUESS_UNKNOWN, 0);
    if (i.op == OP_sd && a.kind == GUESS_STACK && b.kind >= GUESS_ADDRESS) hmput(*spills, a.value + i.imm, b);
    if (!insn_has(i, X_RD)) return;
    switch (i.op) {
    case OP_lui: result = known(GUESS_NUMBER, i.imm * INT64_C(4096)); break;
    case OP_auipc: result = known(GUESS_ADDRESS, pc + i.imm * INT64_C(4096)); break;
    case OP_addi:
    case OP_addiw:
        result = a;
        result.value += i.imm;
        if (i.op == OP_addi && a.kind == GUESS_NUMBER && !p->file.elf.is_dyn &&
            program_holds(p, result.value))
            result.kind = GUESS_ADDRESS;
        break;
    case OP_add: result = !i.rs1 ? b : !i.rs2 ? a : sum(a, b); break;
    case OP_sub: result = b.kind == GUESS_NUMBER ? sum(a, known(GUESS_NUMBER, -b.value)) : result; break;
    default:
        if (insn_has(i, INDEXES)) result = sum(result, b);
        if (i.format == FORMAT_LOAD) result = loaded(p, spills, a, i);
    }
    g->x[i.rd] = result;
}

void guess_call(struct guesses *g)
{
    for (unsigned r = X_T0; r < 32; r++)
        if (r != X_S0 && r != X_S1 && (r < X_S2 || r > X_S11)) g->x[r].kind = GUESS_UNKNOWN;
}

/* A table ends where its entries stop making sense, or where the next thing that the code refers to begins.
 * The code may refer to the middle of a table of pointers, which is the program's own. */
static void read_table(struct program *p, struct guess table, struct span range, uint64_t **targets)
{
    uint64_t end = table.bits == 64 ? UINT64_MAX : addresses_after(p->referenced, table.table), entry;
    for (uint64_t k = 0, at = table.table; k < MAX_TABLE_ENTRIES && at < end; k++, at += table.bits / 8) {
        if (!program_read(p, at, table.bits, table.is_signed, &entry)) break;
        uint64_t target = entry + table.value;
        if (!entry && !table.value) continue;
        if (target < range.start || target > range.end) break;
        if (target == range.end) continue; /* a case that cannot happen */
        if (!(program_marks(p, target) & MARK_INSN)) break;
        arrput(*targets, target);
    }
}

/* With no table to go by: the labels whose addresses are taken, and every table that the function refers to.
 */
static void search(struct program *p, struct span range, uint64_t **targets)
{
    for (uint64_t pc = range.start; (pc = addresses_after(p->taken, pc)) < range.end;) arrput(*targets, pc);
    struct guesses g = { 0 };
    struct spill *spills = NULL;
    struct insn i;
    for (uint64_t pc = range.start; pc < range.end && (i = program_insn(p, pc)).length; pc += i.length) {
        struct guess before = g.x[i.rd];
        guess_step(p, &g, &spills, i, pc);
        /* An epilogue is no part of the path to the code that follows it. */
        if (i.op == OP_ld && i.rs1 == X_SP && g.x[i.rd].kind == GUESS_UNKNOWN) g.x[i.rd] = before;
        if (i.op == OP_add && g.x[i.rd].kind == GUESS_ENTRY && g.x[i.rd].value)
            read_table(p, g.x[i.rd], range, targets);
        uint64_t table = g.x[i.rd].value;
        if (i.op != OP_addi || g.x[i.rd].kind != GUESS_ADDRESS) continue;
        read_table(p, (struct guess){ GUESS_ENTRY, 32, true, table, table }, range, targets);
        if (!p->file.elf.is_dyn)
            read_table(p, (struct guess){ GUESS_ENTRY, 32, true, 0, table }, range, targets);
    }
    hmfree(spills);
}

uint64_t *guess_jump_targets(struct program *p, struct guess target, struct span range, bool frame_is_closed)
{
    uint64_t *targets = NULL;
    if (target.kind == GUESS_ENTRY) read_table(p, target, range, &targets);
    if (!targets && !frame_is_closed) search(p, range, &targets);
    addresses_sort(targets);
    /* Pointers that a function jumps through with no frame may be to the functions after it. */
    if (!frame_is_closed || target.bits < 64)
        FOR_EACH (label, targets) program_mark(p, *label, MARK_LABEL);
    return targets;
}
