/* Gathers hints about functions: from the code itself, symbols, unwind tables, relocations and data. */
#include "aot/discover/program.h"
#include "aot/list.h"
#include "elf/symbols.h"

static void add_root(struct program *p, uint64_t pc, bool is_boundary)
{
    if (!pc || !program_insn(p, pc).length) return;
    arrput(p->roots, pc);
    if (is_boundary) program_mark(p, pc, MARK_BOUNDARY);
}

static void sweep(struct program *p, struct span code)
{
    uint64_t upper[32] = { 0 }; /* what lui or auipc last put in each register */
    bool detached = true;
    for (uint64_t pc = code.start; pc < code.end;) {
        struct insn i = program_insn(p, pc);
        if (!i.length) break;
        program_mark(p, pc, MARK_INSN | (detached ? MARK_DETACHED : 0));
        bool is_nop = i.op == OP_addi && !i.rd;
        detached = is_nop ? detached : insn_has(i, JUMPS) || i.op == OP_illegal || i.format == FORMAT_SYSTEM;

        uint64_t address = upper[i.rs1] ? upper[i.rs1] + i.imm : 0;
        if (i.op == OP_jal && i.rd == X_RA) program_mark(p, pc + i.imm, MARK_BOUNDARY);
        if (i.op == OP_jalr && i.rd == X_RA && address) program_mark(p, address, MARK_BOUNDARY);
        if ((i.format == FORMAT_BRANCH || (i.op == OP_jal && !i.rd)) && i.imm <= 0)
            program_mark(p, pc + i.imm, MARK_LOOP);
        if (i.op == OP_addi && address && program_holds(p, address)) {
            arrput(p->referenced, address);
            program_mark(p, address, MARK_TAKEN);
        }
        if (insn_has(i, X_RD) && i.rd)
            upper[i.rd] = i.op == OP_auipc                        ? pc + i.imm * INT64_C(4096)
                          : i.op == OP_lui && !p->file.elf.is_dyn ? (uint64_t)i.imm * 4096
                                                                  : 0;
        pc += i.length;
    }
}

static void read_symbols(struct program *p)
{
    struct symbols symbols = symbols_open(p->file.bytes, p->file.size);
    struct symbol s;
    for (size_t k = 0; k < symbols.count; k++)
        if (symbols_get(&symbols, k, &s) && s.is_function && (s.size || s.is_global))
            add_root(p, s.address, s.size);
}

/* Every RISC-V toolchain writes a frame description's start as four bytes, relative to themselves. */
static void read_unwind_tables(struct program *p)
{
    struct section section;
    uint64_t at = 0, length, id, start;
    if (section_find(p->file.bytes, p->file.size, ".eh_frame", &section))
        at = section.address;
    else if (p->file.elf.eh_frame.filesz && program_read(p, p->file.elf.eh_frame.vaddr + 4, 32, true, &at))
        at += p->file.elf.eh_frame.vaddr + 4;
    for (; at && program_read(p, at, 32, false, &length) && length; at += 4 + length)
        if (program_read(p, at + 4, 32, false, &id) && id && program_read(p, at + 8, 32, true, &start) &&
            program_marks(p, at + 8 + start) & MARK_INSN)
            add_root(p, at + 8 + start, true);
}

/* Returns whether the relocations show all pointers, so that the data need not be searched. */
static bool read_relocations(struct program *p)
{
    add_root(p, elf_dynamic(&p->file, DT_INIT), true);
    add_root(p, elf_dynamic(&p->file, DT_FINI), true);
    struct relocations table = elf_relocations(&p->file, DT_RELA, DT_RELASZ);
    for (struct relocation r; relocations_next(&table, &r);) {
        if (r.type != R_RISCV_RELATIVE && r.type != R_RISCV_IRELATIVE) continue;
        hmput(p->relocated, r.offset, r.addend);
        program_mark(p, r.addend, MARK_TAKEN);
    }
    return p->file.elf.is_dyn && !elf_dynamic(&p->file, DT_RELR);
}

static void search_data(struct program *p)
{
    for (const struct elf_segment *s = p->file.elf.load; s < p->file.elf.load + p->file.elf.load_count; s++) {
        if (p->file.elf.is_dyn && !(s->perms & PERM_W)) continue;
        for (uint64_t at = -s->vaddr % 8, pointer; at + 8 <= s->filesz; at += 8) {
            memcpy(&pointer, p->file.bytes + s->offset + at, sizeof pointer);
            program_mark(p, pointer, MARK_TAKEN);
        }
    }
}

void program_find_hints(struct program *p)
{
    FOR_EACH (code, p->code) sweep(p, *code);
    add_root(p, p->file.elf.entry, true);
    read_symbols(p);
    read_unwind_tables(p);
    if (!read_relocations(p)) search_data(p);

    FOR_EACH (code, p->code) {
        arrput(p->boundaries, code->end);
        for (uint64_t pc = code->start; pc < code->end; pc += 2) {
            bool taken = (program_marks(p, pc) & (MARK_TAKEN | MARK_INSN)) == (MARK_TAKEN | MARK_INSN);
            if (taken) arrput(p->taken, pc);
            if (taken && program_marks(p, pc) & MARK_DETACHED && insn_opens_frame(program_insn(p, pc)))
                program_mark(p, pc, MARK_BOUNDARY);
            if (program_marks(p, pc) & MARK_BOUNDARY) arrput(p->boundaries, pc);
        }
    }
    addresses_sort(p->roots);
    addresses_sort(p->boundaries);
    addresses_sort(p->referenced);
}
