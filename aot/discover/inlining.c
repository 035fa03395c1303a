#include "aot/discover/inlining.h"

#include "aot/discover/function.h"
#include "aot/discover/routines.h"

enum {
    MAX_INLINED = 36,           /* instructions in a callee that is copied in */
    INLINED_BRANCH_COST = 6,    /* for which a branch counts as this many more */
    MAX_INLINED_MILLICODE = 64, /* likewise for one that links through another register than ra */
    MAX_EARLY_EXIT = 8,         /* before a function's first branch, and from there to its return */
};

bool jumps_to_link(struct insn i, unsigned link)
{
    return i.op == OP_jalr && !i.rd && i.rs1 == link && !i.imm;
}

/* Whether every path from `pc` is short, has no loop and no call, and keeps the return address in `link`. */
static bool is_small(const struct program *p, uint64_t pc, unsigned link, int *budget)
{
    while (--*budget >= 0) {
        struct insn i = program_insn(p, pc);
        if (!i.length || (insn_needs_runtime(i) && i.op != OP_ecall) || (i.op == OP_ecall && link != X_RA) ||
            (insn_has(i, X_RD) && (i.rd == link || i.rd == X_RA)))
            return false;
        if (insn_has(i, JUMPS) && i.rd == X_T0) return false; /* calls millicode */
        if (i.op == OP_jalr)
            return jumps_to_link(i, link) || (link == X_RA && i.rs1 != X_RA && i.rd); /* as in a PLT */
        if (i.op == OP_jal && link == X_RA && program_marks(p, pc + i.imm) & MARK_BOUNDARY) return true;
        if (i.format == FORMAT_BRANCH) *budget -= INLINED_BRANCH_COST;
        if (i.format == FORMAT_BRANCH && (i.imm <= 0 || !is_small(p, pc + i.imm, link, budget))) return false;
        pc += i.op == OP_jal ? i.imm : i.length;
    }
    return false;
}

bool can_inline(const struct program *p, uint64_t entry, unsigned link)
{
    int budget = link == X_RA ? MAX_INLINED : MAX_INLINED_MILLICODE;
    return is_small(p, entry, link, &budget);
}

/* Where the rest of a function begins, if its first branch can take it straight back to its caller; or 0. The
 * rest is a function of its own, so it must lie ahead, and need no address from here to find its tables. */
uint64_t after_early_exit(struct program *p, uint64_t entry)
{
    uint64_t pc = entry;
    struct insn i;
    for (int k = 0; (i = program_insn(p, pc)).format != FORMAT_BRANCH; k++, pc += i.length) {
        bool is_plain = i.format == FORMAT_REG || i.format == FORMAT_IMM || i.format == FORMAT_SHIFT ||
                        i.format == FORMAT_LOAD;
        if (k == MAX_EARLY_EXIT || !i.length || !is_plain || i.rd == X_RA || i.rd == X_SP) return 0;
    }
    int budgets[] = { MAX_EARLY_EXIT, MAX_EARLY_EXIT };
    uint64_t next = pc + i.length, taken = pc + i.imm;
    if (i.imm <= 0 || program_marks(p, taken) & MARK_BOUNDARY) return 0;
    bool next_exits = is_small(p, next, X_RA, &budgets[0]),
         taken_exits = is_small(p, taken, X_RA, &budgets[1]);
    if (next_exits == taken_exits || (next_exits && i.imm > 4 * (MAX_EARLY_EXIT + 1))) return 0;
    return can_inline(p, entry, X_RA) || routine_at(p, entry) ? 0 : next_exits ? taken : next;
}

/* What __riscv_restore_N does: it returns for the function that jumps to it. */
bool is_epilogue(const struct program *p, uint64_t pc)
{
    for (int k = 0; k < MAX_INLINED_MILLICODE; k++) {
        struct insn i = program_insn(p, pc);
        if (i.op != OP_ld && (i.op != OP_addi || insn_opens_frame(i))) return k && jumps_to_link(i, X_RA);
        pc += i.length;
    }
    return false;
}

/* What setjmp and swapcontext do: they keep their return address outside their frame. */
bool keeps_return_address(const struct program *p, uint64_t pc)
{
    for (int k = 0; k < MAX_INLINED; k++) {
        struct insn i = program_insn(p, pc);
        if (i.op == OP_sd && i.rs2 == X_RA) return i.rs1 != X_SP;
        if (i.op == OP_jalr || i.op == OP_illegal || (i.op == OP_jal && i.rd)) break;
        pc += i.op == OP_jal ? i.imm : i.length;
    }
    return false;
}
