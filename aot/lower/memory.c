#include "aot/lower/memory.h"

#include "aot/list.h"
#include "aot/lower/branches.h"
#include "aot/lower/calls.h"
#include "aot/lower/context.h"
#include "aot/lower/integer.h"

#include <llvm-c/DebugInfo.h>

value wrap(machine *m, value address)
{
    return bit_and(m, address, constant(m, m->job->options->memory_size - 1));
}

value is_alone(machine *m)
{
    return to_i64(m, LLVMBuildIsNotNull(m->ir, context_load(m, m->mod->i8, CONTEXT_FIELD(m, is_alone)), ""));
}

value alias_mask(machine *m) { return context_load(m, m->mod->i64, CONTEXT_FIELD(m, alias_mask)); }

value ranges_overlap(machine *m, value a, value a_length, value b, value b_length, value mask)
{
    value last = add(m, a_length, constant(m, -1));
    return compare(m, BELOW, bit_and(m, add(m, sub(m, a, b), last), mask), add(m, last, b_length));
}

value crosses_page(machine *m, value address, value length)
{
    value end = add(m, bit_and(m, address, constant(m, RVBOX_PAGE_SIZE - 1)), length);
    return truth(m, compare(m, BELOW, constant(m, RVBOX_PAGE_SIZE), end));
}

value is_allowed(machine *m, value address, value length, bool writes)
{
    value arguments[] = { address, length, constant(m, writes ? RVBOX_WRITE : RVBOX_READ) };
    value allowed = m->job->host->call_helper(m, HELPER_ALLOWS, arguments, 3);
    return truth(m, compare(m, NOT_EQUAL, allowed, constant(m, 0)));
}

static value guest_pointer(machine *m, value base, int32_t offset)
{
    if (m->job->program->precise)
        LLVMSetVolatile(LLVMBuildStore(m->ir, pc_plus(m, 0), CONTEXT_FIELD(m, cpu.pc)), true);
    LLVMTypeRef pointer = LLVMPointerTypeInContext(m->mod->llvm, m->job->host->guest_space);
    value function = module_pure_function(m->mod, GUEST_POINTER_NAME, pointer, 1);
    return build_offset(m->mod, build_call(m->mod, function, &base, 1), constant(m, offset));
}

/* Volatile, or LLVM would drop it, reorder it or hoist it out of a loop that waits on it. */
static value finish_access(machine *m, value access, unsigned alignment, unsigned column)
{
    LLVMSetVolatile(access, true);
    LLVMSetAlignment(access, alignment);
    arrput(m->mod->lines, m->step->pc);
    LLVMInstructionSetDebugLoc(access, LLVMDIBuilderCreateDebugLocation(m->mod->llvm, arrlen(m->mod->lines),
                                                                        column, m->scope, NULL));
    return access;
}

value access_load(machine *m, LLVMTypeRef type, value base, int32_t offset)
{
    return finish_access(m, LLVMBuildLoad2(m->ir, type, guest_pointer(m, base, offset), ""), 1, 0);
}

void access_store(machine *m, value v, value base, int32_t offset)
{
    finish_access(m, LLVMBuildStore(m->ir, v, guest_pointer(m, base, offset)), 1, 0);
}

value load(machine *m, unsigned bits, value base, int32_t offset)
{
    return to_i64(m, access_load(m, integer(m, bits), base, offset));
}

void store(machine *m, unsigned bits, value base, int32_t offset, value v)
{
    access_store(m, low_part(m, bits, v), base, offset);
}

static struct diamond diamond_if_alone(machine *m) { return diamond_with_odds(m, truth(m, is_alone(m)), .5); }

/* GCC puts a full fence after each load that acquires, so a hart that is alone skips the costly part. */
void fence(machine *m, bool orders_store_before_load)
{
    if (!orders_store_before_load) {
        LLVMBuildFence(m->ir, LLVMAtomicOrderingAcquireRelease, false, "");
        return;
    }
    struct diamond diamond = diamond_if_alone(m);
    LLVMBuildFence(m->ir, LLVMAtomicOrderingAcquire, false, ""); /* even a private file mapping can change */
    diamond_else(m, &diamond);
    LLVMBuildFence(m->ir, LLVMAtomicOrderingSequentiallyConsistent, false, "");
    diamond_close(m, diamond, NULL, NULL);
}

bool require_aligned(machine *m, unsigned bits, value address)
{
    deoptimize_if(m, LLVMBuildIsNotNull(m->ir, bit_and(m, address, constant(m, bits / 8 - 1)), ""));
    return true;
}

value load_acquire(machine *m, unsigned bits, value address)
{
    value access = finish_access(m, LLVMBuildLoad2(m->ir, integer(m, bits), guest_pointer(m, address, 0), ""),
                                 bits / 8, 0);
    LLVMSetOrdering(access, LLVMAtomicOrderingAcquire);
    return to_i64(m, access);
}

/* Gives the old value and whether it was replaced. With exclusive accesses that can fail for no reason. */
static value try_exchange(machine *m, unsigned bits, value address, value expected, value v)
{
    value access = LLVMBuildAtomicCmpXchg(m->ir, guest_pointer(m, address, 0), low_part(m, bits, expected),
                                          low_part(m, bits, v), LLVMAtomicOrderingSequentiallyConsistent,
                                          LLVMAtomicOrderingSequentiallyConsistent, false);
    LLVMSetWeak(access, true);
    return finish_access(m, access, bits / 8, COLUMN_ATOMIC_STORE);
}

/* LLVM's own loops around an exchange would have no safepoint. */
static LLVMBasicBlockRef begin_attempt(machine *m)
{
    LLVMBasicBlockRef attempt = new_block(m);
    LLVMBuildBr(m->ir, attempt);
    LLVMPositionBuilderAtEnd(m->ir, attempt);
    return attempt;
}

static void repeat_if(machine *m, value condition, LLVMBasicBlockRef attempt)
{
    struct diamond slow_path = slow_path_if(m, condition);
    inner_safepoint(m);
    LLVMBuildBr(m->ir, attempt);
    diamond_close(m, slow_path, NULL, NULL);
}

static value update_by_exchange(machine *m, unsigned bits, enum amo how, value address, value v)
{
    LLVMBasicBlockRef attempt = begin_attempt(m);
    value old = LLVMBuildLoad2(m->ir, integer(m, bits), guest_pointer(m, address, 0), "");
    old = to_i64(m, finish_access(m, old, bits / 8, COLUMN_ATOMIC_STORE));
    value result = try_exchange(m, bits, address, old, amo_result(m, bits, how, old, v));
    repeat_if(m, LLVMBuildNot(m->ir, LLVMBuildExtractValue(m->ir, result, 1, ""), ""), attempt);
    return to_i64(m, LLVMBuildExtractValue(m->ir, result, 0, ""));
}

/* The operand is hidden. Otherwise LLVM turns an update that changes nothing, such as adding 0, into a load,
 * which faults on fewer pages. And on x86-64 it turns one whose result is only tested into an intrinsic, such
 * as `lock bts`, that loses the segment prefix. */
static value update_with_lock(machine *m, unsigned bits, enum amo how, value address, value v)
{
    static const LLVMAtomicRMWBinOp ops[] = {
        [AMO_SWAP] = LLVMAtomicRMWBinOpXchg, [AMO_ADD] = LLVMAtomicRMWBinOpAdd,
        [AMO_XOR] = LLVMAtomicRMWBinOpXor,   [AMO_AND] = LLVMAtomicRMWBinOpAnd,
        [AMO_OR] = LLVMAtomicRMWBinOpOr,     [AMO_MIN] = LLVMAtomicRMWBinOpMin,
        [AMO_MAX] = LLVMAtomicRMWBinOpMax,   [AMO_MINU] = LLVMAtomicRMWBinOpUMin,
        [AMO_MAXU] = LLVMAtomicRMWBinOpUMax,
    };
    if (!(m->job->direct_amos & 1 << how)) return update_by_exchange(m, bits, how, address, hide(m, v));
    v = low_part(m, bits, hide(m, v));
    value access = LLVMBuildAtomicRMW(m->ir, ops[how], guest_pointer(m, address, 0), v,
                                      LLVMAtomicOrderingSequentiallyConsistent, false);
    return to_i64(m, finish_access(m, access, bits / 8, COLUMN_ATOMIC_STORE));
}

/* An AMO is one access, whose read and write are both ordered. A loop of exclusive accesses only acquires
 * with its read and releases with its write; a barrier after it makes up for that. */
static value finish_atomic(machine *m, value result)
{
    if (!m->job->direct_amos) LLVMBuildFence(m->ir, LLVMAtomicOrderingSequentiallyConsistent, false, "");
    return result;
}

/* GCC 12 makes even a relaxed atomic store a swap, as in each free(). For a hart that is alone it is a plain
 * store. */
value atomic_update(machine *m, unsigned bits, enum amo how, value address, value v)
{
    if (how != AMO_SWAP || m->step->insn.rd)
        return finish_atomic(m, update_with_lock(m, bits, how, address, v));
    struct diamond diamond = diamond_if_alone(m);
    store(m, bits, address, 0, v);
    diamond_else(m, &diamond);
    finish_atomic(m, update_with_lock(m, bits, how, address, v));
    diamond_close(m, diamond, NULL, NULL);
    return constant(m, 0);
}

value compare_exchange(machine *m, unsigned bits, value address, value expected, value v)
{
    if (m->job->host->failed_exchange_is_load) update_with_lock(m, bits, AMO_ADD, address, constant(m, 0));
    LLVMBasicBlockRef attempt = begin_attempt(m);
    value result = try_exchange(m, bits, address, expected, v);
    value old = LLVMBuildExtractValue(m->ir, result, 0, ""),
          stored = LLVMBuildExtractValue(m->ir, result, 1, "");
    if (!m->job->direct_amos) {
        value matched = LLVMBuildICmp(m->ir, LLVMIntEQ, old, low_part(m, bits, expected), "");
        repeat_if(m, LLVMBuildXor(m->ir, matched, stored, ""), attempt);
    }
    return finish_atomic(m, to_i64(m, stored));
}
