/* The guest's fflags are those in the context together with those that the FPU has gathered.
 *
 * Reading the FPU's waits for all arithmetic before it, and C libraries save and restore the flags around
 * small things such as floor(). So a function that writes them follows which ones the FPU can have since it
 * read them, and where the new value has all of those, leaves the FPU alone. */
#include "machine.h"

static void bound_flags(machine *m, value bound)
{
    if (m->flag_bound) LLVMBuildStore(m->ir, bound, m->flag_bound);
}

static value flag_bound(machine *m) { return LLVMBuildLoad2(m->ir, m->mod->i64, m->flag_bound, ""); }

void flags_may_rise(machine *m, value flags)
{
    if (m->flag_bound) bound_flags(m, bit_or(m, flag_bound(m), flags));
}

void flags_forget(machine *m) { bound_flags(m, constant(m, FLAG_ALL)); }

/* From MXCSR, which has the invalid flag in bit 0 and the others, in reverse, in bits 2 to 5. */
static value read_x86_flags(machine *m)
{
    const int64_t reversed_nibbles = (int64_t)0xf7b3d591e6a2c480;
    value function = module_function_of_words(m->mod, MXCSR_NAME, m->mod->i64, 0);
    value mxcsr = LLVMBuildCall2(m->ir, LLVMGlobalGetValueType(function), function, NULL, 0, "");
    mark_reading(mxcsr); /* so that LLVM drops it if nothing looks */
    value four =
        shift_right(m, 64, false, constant(m, reversed_nibbles), bit_and(m, mxcsr, constant(m, 0x3c)));
    value gathered = bit_or(m, zext(m, 4, four), mul(m, zext(m, 1, mxcsr), constant(m, FLAG_NV)));
    return bit_or(
        m, gathered,
        LLVMBuildZExt(m->ir, context_load(m, m->mod->i32, CONTEXT_FIELD(m, fflags)), m->mod->i64, ""));
}

value fflags(machine *m)
{
    bool is_x86 = m->job->host->target == TARGET_X86_64;
    value flags =
        zext(m, 5, is_x86 ? read_x86_flags(m) : call_helper(m, HELPER_FFLAGS, NULL, NULL, NULL, NULL));
    bound_flags(m, flags);
    return flags;
}

void set_fflags(machine *m, value v)
{
    v = zext(m, 5, v);
    struct fork fork = fork_if(m, truth(m, compare(m, EQUAL, bit_or(m, flag_bound(m), v), v)));
    LLVMSetVolatile(
        LLVMBuildStore(m->ir, LLVMBuildTrunc(m->ir, v, m->mod->i32, ""), CONTEXT_FIELD(m, fflags)), true);
    fork_switch(m, &fork);
    call_helper(m, HELPER_SET_FFLAGS, v, NULL, NULL, NULL);
    fork_close(m, fork, NULL, NULL);
    bound_flags(m, v);
}
