/* AArch64. Guest memory is at x27, and the context at x28. */
#include "aot/lower/context.h"
#include "aot/target/assembly.h"

#include <elf.h>

enum { TAIL_CONVENTION = 18 }; /* tailcc, which the C API has no name for */

static void register_with_llvm(void)
{
    LLVMInitializeAArch64TargetInfo();
    LLVMInitializeAArch64Target();
    LLVMInitializeAArch64TargetMC();
    LLVMInitializeAArch64AsmPrinter();
    LLVMInitializeAArch64AsmParser();
}

static void describe(struct job *job)
{
    job->has_amo = strstr(job->options->cpu_features ?: "", "+lse");
    job->vector_size = 16;
}

/* ---- Lowering ---- */

static value context(struct module *mod)
{
    return build_call(mod, module_pure_function(mod, CONTEXT_NAME, mod->pointer, 0), NULL, 0);
}

/* LLVM has no form for an absolute symbol. */
static value symbol_value(struct module *mod, value symbol)
{
    static const char code[] = "movz $0, #:abs_g1:${1:c}\nmovk $0, #:abs_g0_nc:${1:c}";
    return build_assembly(mod, mod->i64, code, "=r,S", &symbol, 1, false);
}

static value read_fflags(machine *m) { return call_helper(m, HELPER_FFLAGS, NULL, NULL, NULL, NULL); }

static value add_dependency(struct module *mod, value v, value source)
{
    return build_assembly(mod, mod->i64, "extr $0, $2, $1, #0", "=r,r,r", (value[]){ v, source }, 2, false);
}

/* Unlike a select, a mask keeps the dependency on a NaN. */
static value replace_nan(struct module *mod, value number, value nan)
{
    const char *code = LLVMTypeOf(number) == mod->f32
                           ? "fcmeq ${0:s}, ${1:s}, ${1:s}\n\tbsl $0.8b, $1.8b, $2.8b"
                           : "fcmeq ${0:d}, ${1:d}, ${1:d}\n\tbsl $0.8b, $1.8b, $2.8b";
    return build_assembly(mod, LLVMTypeOf(number), code, "=&w,w,w", (value[]){ number, nan }, 2, false);
}

/* ---- Placeholders ---- */

static value pointer_in(struct module *mod, const char *name)
{
    return LLVMBuildIntToPtr(mod->builder, build_read_register(mod, name), mod->pointer, "");
}

static value expand_context(struct module *mod, __attribute__((unused)) value call)
{
    return pointer_in(mod, "x28");
}

static value expand_slot(struct module *mod, value call)
{
    value offset = build_slot_offset(mod, LLVMGetOperand(call, 0));
    return build_offset(mod, build_offset(mod, expand_context(mod, call), offset),
                        const_i64(mod, offsetof(struct context, targets)));
}

static value expand_guest_pointer(struct module *mod, value call)
{
    value address = LLVMBuildAnd(mod->builder, LLVMGetOperand(call, 0),
                                 const_i64(mod, mod->job->options->memory_size - 1), "");
    return build_offset(mod, pointer_in(mod, "x27"), address);
}

static value expand_branch(struct module *mod, value call)
{
    value v = LLVMGetOperand(call, 0);
    if (LLVMIsConstant(v)) return build_assembly(mod, mod->i64, "", "=r,i", &v, 1, true);
    return build_assembly(mod, mod->i64, "eor $0, $1, $1\n\tcbnz $0, .Lnext${:uid}\n.Lnext${:uid}:", "=r,r",
                          &v, 1, true);
}

/* ---- Assembly ---- */

/* Where a CPU lacks an instruction, LLVM calls a function of a library, which no unit is linked with. */
static bool calls_library(const char *line)
{
    return starts(line, "\tbl\t") &&
           (line[4] != SYMBOL_FUNCTION || strspn(line + 5, "0123456789abcdef") != SYMBOL_NAME_SIZE - 2);
}

/* The rows also take in accesses to the context and to constants, which never fault. */
static bool rewrite_line(struct rewriter *r, char *line)
{
    if (calls_library(line)) return false;
    if (strstr(line, "[x") && !strstr(line, "[x28")) {
        bool only_loads = starts(line, "\tldr") || starts(line, "\tldur") || starts(line, "\tldp") ||
                          starts(line, "\tldar") || starts(line, "\tldapr") || starts(line, "\tld1");
        add_row(r, only_loads ? ACCESS_LOAD : ACCESS_STORE);
    }
    return put_line(r, line);
}

const struct host aarch64_host = {
    .name = "aarch64",
    .triple = "aarch64-unknown-linux-gnu",
    .features = "+reserve-x27,+reserve-x28,-outline-atomics",
    .elf_machine = EM_AARCH64,
    .register_with_llvm = register_with_llvm,
    .describe = describe,
    .convention = TAIL_CONVENTION,
    .helper_convention = LLVMCCallConv,
    HOT(AARCH64_HOT_X(AS_HOT_X) AARCH64_HOT_F(AS_HOT_F)),
    .stack_pointer = "sp",
    .tiny_before_rounding = true,
    .failed_exchange_is_load = true,
    .reorders_loads = true,
    .float_constraint = "=w,0",
    .context = context,
    .symbol_value = symbol_value,
    .read_fflags = read_fflags,
    .add_dependency = add_dependency,
    .replace_nan = replace_nan,
    .expansions = (const struct expansion[]){ { GUEST_POINTER_NAME, expand_guest_pointer },
                                              { BRANCH_NAME, expand_branch },
                                              { SLOT_NAME, expand_slot },
                                              { CONTEXT_NAME, expand_context },
                                              { 0 } },
    .rewrite_line = rewrite_line,
};
