/* Infers a guest's frames. Most RISC-V code has neither frame pointers nor unwind tables, so this reads the
 * code: a function that calls has stored ra in its frame, by the nearest such instruction before the pc, and
 * a return address follows a call. Where that slot holds none, as under alloca, the next one up the stack is
 * taken.
 *
 * After a fault in translated code, sp and ra are among the host's registers, and are picked out likewise. */
#include "embed/run.h"
#include "isa/insn.h"

enum { MAX_FUNCTION = 64 << 10, MAX_SCAN = 256 << 10, SLOT_BYTES = 8 };

struct walk {
    const rvbox_instance *instance;
    rvbox_sandbox *box;
    uint64_t stack_bottom, stack_top;
};

struct ra_save {
    uint64_t pc; /* 0 if there is none */
    uint64_t offset;
};

static struct insn insn_at(const struct walk *w, uint64_t pc)
{
    uint32_t word = 0;
    if (sandbox_allows(w->box, pc, sizeof word, PERM_X)) rvbox_read(w->box, pc, &word, sizeof word);
    return decode(word);
}

static uint64_t slot_at(const struct walk *w, uint64_t address)
{
    uint64_t word = 0;
    if (sandbox_allows(w->box, address, sizeof word, PERM_R)) rvbox_read(w->box, address, &word, sizeof word);
    return word;
}

/* Whether a call ends at `address`. Sets `*target` to where that goes, or to 0 if it is indirect. */
static bool follows_call(const struct walk *w, uint64_t address, uint64_t *target)
{
    *target = 0;
    if (address == return_address(w->box)) return true;
    if (address & 1 || address > w->box->mask || !sandbox_allows(w->box, address - 2, 2, PERM_X))
        return false;
    struct insn call = insn_at(w, address - 4), shorter = insn_at(w, address - 2);
    if (call.length != 4 || call.rd != RVBOX_RA || (call.op != OP_jal && call.op != OP_jalr))
        return shorter.length == 2 && shorter.op == OP_jalr && shorter.rd == RVBOX_RA;
    if (call.op == OP_jal) *target = address - 4 + call.imm;
    return true;
}

static bool is_return(const struct walk *w, uint64_t address)
{
    uint64_t target;
    return follows_call(w, address, &target);
}

static struct ra_save find_save(const struct walk *w, uint64_t pc)
{
    enum { C_SDSP_MASK = 0xe07f, C_SDSP_RA = 0xe006, SD_MASK = 0x01fff07f, SD_RA_SP = 0x00113023 };
    const struct range *code = ranges_find(&w->box->mapped, pc - 1);
    if (!code || !(code->attrs & PERM_X)) return (struct ra_save){ 0 };
    uint64_t low = pc - code->start > MAX_FUNCTION ? pc - MAX_FUNCTION : code->start;
    uint32_t word = 0;
    for (uint64_t at = align_down(pc, 2) - 2; at >= low; at -= 2) {
        uint16_t half;
        if (rvbox_read(w->box, at, &half, sizeof half)) break; /* code may be mapped past the end of a file */
        word = word << 16 | half;
        if ((word & C_SDSP_MASK) != C_SDSP_RA && (word & SD_MASK) != SD_RA_SP) continue;
        int32_t offset = decode(word).imm;
        if (offset >= 0) return (struct ra_save){ at, offset };
    }
    return (struct ra_save){ 0 };
}

/* The start of the function that holds `pc`, if a symbol tells. */
static uint64_t function_start(const struct walk *w, uint64_t pc)
{
    const rvbox_module *module = w->instance->setup->module;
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

static struct top exact_top(const struct walk *w, const rvbox_cpu *cpu, struct ra_save save)
{
    struct top top = { cpu->x[RVBOX_SP], cpu->x[RVBOX_RA], true };
    uint64_t start = function_start(w, cpu->pc), target;
    if (!follows_call(w, top.ra, &target)) return (struct top){ top.sp, 0, save.pc < start };
    /* Without a symbol: ra is left over from a call only if that lies in this very function. */
    if (start)
        top.is_leaf = save.pc < start;
    else if (save.pc && !(target > save.pc && target <= cpu->pc))
        top.is_leaf = find_save(w, top.ra).pc != save.pc && slot_at(w, top.sp + save.offset) != top.ra;
    if (!top.is_leaf) top.ra = 0;
    return top;
}

static struct top guess_top(const struct walk *w, const rvbox_hart *hart, struct ra_save save)
{
    const uint64_t *registers = (const uint64_t *)hart_saved_state(hart);
    uint64_t pc = hart->context.cpu.pc, start = function_start(w, pc), target, nearest = save.pc;
    struct top top = { w->stack_top, 0, save.pc < start || !save.pc };
    for (int k = 0; hart->can_reenter && k < SIGNAL_GENERAL_REGISTERS; k++) {
        if (!follows_call(w, registers[k], &target) || target <= nearest || target > pc || target < start)
            continue;
        top = (struct top){ top.sp, registers[k], true };
        nearest = target;
    }
    /* A register may hold sp as it is now, or as it was on entry, just above the saved ra. */
    for (int k = 0; hart->can_reenter && k < SIGNAL_GENERAL_REGISTERS; k++) {
        uint64_t sp = registers[k];
        if (sp % STACK_ALIGN || sp < w->instance->setup->guard_start || sp > w->stack_top) continue;
        if (!top.is_leaf && !is_return(w, slot_at(w, sp + save.offset)) &&
            is_return(w, slot_at(w, sp - SLOT_BYTES)))
            sp -= SLOT_BYTES + save.offset;
        if (sp < top.sp) top.sp = sp;
    }
    return top;
}

void backtrace_infer(const rvbox_instance *instance, const rvbox_hart *hart, rvbox_trap *trap)
{
    const struct walk w = { instance, instance->box, instance->setup->stack_bottom,
                            instance->setup->stack_top };
    const rvbox_cpu *cpu = &hart->context.cpu;
    struct ra_save save = find_save(&w, cpu->pc);
    struct top top =
        !hart->trap.kind || hart->trap.precise ? exact_top(&w, cpu, save) : guess_top(&w, hart, save);
    trap->frames[trap->frame_count++] = cpu->pc;
    uint64_t sp = align_down(top.sp, SLOT_BYTES), ra = top.ra;
    if (!ra) sp += top.is_leaf ? 0 : save.offset;
    if (sp < w.stack_bottom) sp = w.stack_bottom;
    for (uint64_t scanned = 0; trap->frame_count < RVBOX_MAX_FRAMES; ra = 0) {
        for (; !ra && sp < w.stack_top && scanned < MAX_SCAN; sp += SLOT_BYTES, scanned += SLOT_BYTES) {
            uint64_t word = slot_at(&w, sp);
            if (is_return(&w, word)) ra = word;
        }
        if (!ra || ra == return_address(w.box)) break;
        /* Translated code may have dropped a leaf's ra. Its caller's frame then shows as the start of that
         * function, which is the target of the call before `ra`. */
        uint64_t target;
        if (trap->frame_count == 1 && top.is_leaf && !top.ra && follows_call(&w, ra, &target) && target &&
            (target > cpu->pc || target <= save.pc))
            trap->frames[trap->frame_count++] = target + 2;
        trap->frames[trap->frame_count++] = ra;
        sp += align_down(find_save(&w, ra).offset, SLOT_BYTES);
    }
}
