/* Infers a guest's frames. Most RISC-V code has neither frame pointers nor unwind tables, so this reads the
 * code: a function that calls has stored ra in its frame, by the nearest such instruction before the pc, and
 * a return address follows a call. Where that slot holds none, as under alloca, the next one up the stack is
 * taken.
 *
 * After a fault in translated code, sp and ra are among the host's registers, and are picked out likewise. */
#include "embed/run.h"
#include "isa/insn.h"

enum { MAX_FUNCTION = 64 << 10, MAX_SCAN = 256 << 10, SLOT_BYTES = 8 };

struct ra_save {
    uint64_t pc; /* 0 if there is none */
    uint64_t offset;
};

/* The `size` bytes at `address`, or 0 unless the guest has `perms` for them. */
static uint64_t peek(rvbox_sandbox *box, uint64_t address, size_t size, uint32_t perms)
{
    uint64_t bits = 0;
    if (sandbox_allows(box, address, size, perms)) rvbox_read(box, address, &bits, size);
    return bits;
}

static struct insn insn_at(rvbox_sandbox *box, uint64_t pc) { return decode(peek(box, pc, 4, PERM_X)); }
static uint64_t slot_at(rvbox_sandbox *box, uint64_t slot) { return peek(box, slot, SLOT_BYTES, PERM_R); }

/* Whether a call ends at `address`. Sets `*target` to where that goes, or to 0 if it is indirect. */
static bool follows_call(rvbox_sandbox *box, uint64_t address, uint64_t *target)
{
    *target = 0;
    if (address == return_address(box)) return true;
    if (address & 1 || address > box->mask || !sandbox_allows(box, address - 2, 2, PERM_X)) return false;
    struct insn call = insn_at(box, address - 4), shorter = insn_at(box, address - 2);
    if (call.length != 4 || call.rd != RVBOX_RA || (call.op != OP_jal && call.op != OP_jalr))
        return shorter.length == 2 && shorter.op == OP_jalr && shorter.rd == RVBOX_RA;
    if (call.op == OP_jal) *target = address - 4 + call.imm;
    return true;
}

static bool is_return(rvbox_sandbox *box, uint64_t address)
{
    uint64_t target;
    return follows_call(box, address, &target);
}

static struct ra_save find_save(rvbox_sandbox *box, uint64_t pc)
{
    enum { C_SDSP_MASK = 0xe07f, C_SDSP_RA = 0xe006, SD_MASK = 0x01fff07f, SD_RA_SP = 0x00113023 };
    const struct range *code = ranges_find(&box->mapped, pc - 1);
    if (!code || !(code->attrs & PERM_X)) return (struct ra_save){ 0 };
    uint64_t low = pc - code->start > MAX_FUNCTION ? pc - MAX_FUNCTION : code->start;
    uint32_t word = 0;
    for (uint64_t at = align_down(pc, 2) - 2; at >= low; at -= 2) {
        uint16_t half;
        if (rvbox_read(box, at, &half, sizeof half)) break; /* code may be mapped past the end of a file */
        word = word << 16 | half;
        if ((word & C_SDSP_MASK) != C_SDSP_RA && (word & SD_MASK) != SD_RA_SP) continue;
        int32_t offset = decode(word).imm;
        if (offset >= 0) return (struct ra_save){ at, offset };
    }
    return (struct ra_save){ 0 };
}

/* The start of the function that holds `pc`, if a symbol tells. */
static uint64_t function_start(const rvbox_module *module, uint64_t pc)
{
    struct symbol symbol;
    return symbols_at(&module->symbols, pc - module->image.bias, &symbol)
               ? symbol.address + module->image.bias
               : 0;
}

struct top {
    uint64_t sp;
    uint64_t ra; /* if the function has not saved it, and it is known; else 0 */
    bool is_leaf;
};

static struct top exact_top(const struct setup *setup, rvbox_sandbox *box, const rvbox_cpu *cpu,
                            struct ra_save save)
{
    struct top top = { cpu->x[RVBOX_SP], cpu->x[RVBOX_RA], true };
    uint64_t start = function_start(setup->module, cpu->pc), target;
    if (!follows_call(box, top.ra, &target)) return (struct top){ top.sp, 0, save.pc < start };
    /* Without a symbol: ra is left over from a call only if that lies in this very function. */
    if (start)
        top.is_leaf = save.pc < start;
    else if (save.pc && !(target > save.pc && target <= cpu->pc))
        top.is_leaf = find_save(box, top.ra).pc != save.pc && slot_at(box, top.sp + save.offset) != top.ra;
    if (!top.is_leaf) top.ra = 0;
    return top;
}

static struct top guess_top(const struct setup *setup, rvbox_sandbox *box, const rvbox_hart *hart,
                            struct ra_save save)
{
    const uint64_t *registers = (const uint64_t *)hart_saved_state(hart);
    uint64_t pc = hart->context.cpu.pc, start = function_start(setup->module, pc), target, nearest = save.pc;
    struct top top = { setup->stack_top, 0, save.pc < start || !save.pc };
    for (int k = 0; hart->can_reenter && k < SIGNAL_GENERAL_REGISTERS; k++) {
        if (!follows_call(box, registers[k], &target) || target <= nearest || target > pc || target < start)
            continue;
        top = (struct top){ top.sp, registers[k], true };
        nearest = target;
    }
    /* A register may hold sp as it is now, or as it was on entry, just above the saved ra. */
    for (int k = 0; hart->can_reenter && k < SIGNAL_GENERAL_REGISTERS; k++) {
        uint64_t sp = registers[k];
        if (sp % STACK_ALIGN || sp < setup->guard_start || sp > setup->stack_top) continue;
        if (!top.is_leaf && !is_return(box, slot_at(box, sp + save.offset)) &&
            is_return(box, slot_at(box, sp - SLOT_BYTES)))
            sp -= SLOT_BYTES + save.offset;
        if (sp < top.sp) top.sp = sp;
    }
    return top;
}

void backtrace_infer(const rvbox_instance *instance, const rvbox_hart *hart, rvbox_trap *trap)
{
    const struct setup *setup = instance->setup;
    rvbox_sandbox *box = instance->box;
    const rvbox_cpu *cpu = &hart->context.cpu;
    struct ra_save save = find_save(box, cpu->pc);
    struct top top = !hart->trap.kind || hart->trap.precise ? exact_top(setup, box, cpu, save)
                                                            : guess_top(setup, box, hart, save);
    trap->frames[trap->frame_count++] = cpu->pc;
    uint64_t sp = align_down(top.sp, SLOT_BYTES), ra = top.ra;
    if (!ra) sp += top.is_leaf ? 0 : save.offset;
    if (sp < setup->stack_bottom) sp = setup->stack_bottom;
    for (uint64_t scanned = 0; trap->frame_count < RVBOX_MAX_FRAMES; ra = 0) {
        for (; !ra && sp < setup->stack_top && scanned < MAX_SCAN; sp += SLOT_BYTES, scanned += SLOT_BYTES) {
            uint64_t word = slot_at(box, sp);
            if (is_return(box, word)) ra = word;
        }
        if (!ra || ra == return_address(box)) break;
        /* Translated code may have dropped a leaf's ra. Its caller's frame then shows as the start of that
         * function, which is the target of the call before `ra`. */
        uint64_t target;
        if (trap->frame_count == 1 && top.is_leaf && !top.ra && follows_call(box, ra, &target) && target &&
            (target > cpu->pc || target <= save.pc))
            trap->frames[trap->frame_count++] = target + 2;
        trap->frames[trap->frame_count++] = ra;
        sp += align_down(find_save(box, ra).offset, SLOT_BYTES);
    }
}
