/* The guest's fflags are those in the context together with those that the FPU has gathered.
 *
 * Reading or writing the FPU's is slow, and C libraries save and restore the flags around small things such
 * as floor(). So a function that writes them keeps an upper bound on the FPU's flags in a variable. A write
 * of a value that includes the bound goes to the context alone. */
#include "aot/lower/branches.h"
#include "aot/lower/context.h"
#include "aot/lower/float.h"
#include "aot/lower/integer.h"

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

value fflags(machine *m)
{
    value flags = zext(m, 5, m->job->host->read_fflags(m));
    bound_flags(m, flags);
    return flags;
}

void set_fflags(machine *m, value v)
{
    v = zext(m, 5, v);
    struct diamond diamond = diamond_if(m, truth(m, compare(m, EQUAL, bit_or(m, flag_bound(m), v), v)));
    LLVMSetVolatile(
        LLVMBuildStore(m->ir, LLVMBuildTrunc(m->ir, v, m->mod->i32, ""), CONTEXT_FIELD(m, fflags)), true);
    diamond_else(m, &diamond);
    m->job->host->call_helper(m, HELPER_SET_FFLAGS, &v, 1);
    diamond_close(m, diamond, NULL, NULL);
    bound_flags(m, v);
}
