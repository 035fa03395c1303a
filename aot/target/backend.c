#include "aot/target/backend.h"

#include "aot/list.h"
#include "aot/lower/ir.h"
#include "aot/target/assembly.h"
#include "support/error.h"

#include <llvm-c/DebugInfo.h>
#include <llvm-c/ErrorHandling.h>
#include <llvm-c/Support.h>
#include <llvm-c/Transforms/PassBuilder.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

extern const struct host x86_64_host, aarch64_host;
static const struct host *const hosts[] = { &x86_64_host, &aarch64_host, NULL };

const struct host *host_named(const char *name)
{
    const struct host *const *host = hosts;
    while (*host && strcmp((*host)->name, name)) host++;
    return *host;
}

/* The guest's compiler has optimised already; what is left is to undo the RISC-V in its code. */
static const char PASSES[] = "function(mem2reg,early-cse,instcombine<no-verify-fixpoint>,adce)";

/* For code that a running guest waits for: these halve the time that a very large function takes. */
static const char *const hurried_options[] = {
    "-large-interval-size-threshold=20",
    "-large-interval-freq-threshold=10",
    "-disable-machine-sink",
    "-disable-machine-licm",
    "-disable-machine-cse",
    "-disable-early-taildup",
    "-enable-shrink-wrap=false",
};

static _Thread_local sigjmp_buf *recovery; /* set while this thread is in backend_guard() */

static void on_fatal_error(const char *reason)
{
    sigjmp_buf *point = recovery;
    recovery = NULL;
    if (!point) return;
    rvbox_fail(RVBOX_ERR_FORMAT, "the translator failed: %.*s", (int)strcspn(reason, "\n"), reason);
    siglongjmp(*point, 1);
}

static void on_crash(int number)
{
    on_fatal_error(sigdescr_np(number));
    signal(number, SIG_DFL);
    raise(number);
}

/* LLVM's options are the process's, so the first job decides them. */
static void initialize(const struct job *job)
{
    LLVMInstallFatalErrorHandler(on_fatal_error);
    for (const int *number = (int[]){ SIGSEGV, SIGBUS, SIGILL, SIGTRAP, SIGFPE, SIGABRT, 0 }; *number;
         number++)
        signal(*number, on_crash);
    LLVMInitializeAllTargetInfos();
    LLVMInitializeAllTargets();
    LLVMInitializeAllTargetMCs();
    LLVMInitializeAllAsmPrinters();
    LLVMInitializeAllAsmParsers();
    const char *options[64] = {
        "rvbox-aot",
        "-jump-table-density=0", /* a switch is on an address, so its table is sparse */
        "-max-jump-table-size=65536",
        "-disable-lsr",               /* the guest's compiler has chosen its induction variables */
        "-disable-constant-hoisting", /* and which constants are worth a register */
        "-x86-cmov-converter=false",
        "-aarch64-enable-atomic-cfg-tidy=false", /* which would choose between fields by an index */
        "-aarch64-enable-compress-jump-tables=false",
        "-aarch64-tbz-offset-bits=12", /* the last pass lengthens the code between a branch and its target */
        "-aarch64-cbz-offset-bits=17",
        "-aarch64-bcc-offset-bits=17",
        "-experimental-debug-variable-locations=false", /* there are lines, but no variables to follow */
        "-enable-misched=false", /* gains nothing, and under regcall can leave an instruction without a
                                    register */
    };
    int count = 0;
    while (options[count]) count++;
    for (size_t k = 0; job->options->samples && k < sizeof hurried_options / sizeof *hurried_options; k++)
        options[count++] = hurried_options[k];
    if (job->host == &x86_64_host && job->options->memory_size != UINT64_C(1) << 32)
        options[count++] = "-enable-tail-merge=false"; /* which would part an access from its mask */
    LLVMParseCommandLineOptions(count, options, NULL);
}

LLVMTargetMachineRef backend_new(const struct job *job)
{
    LLVMTargetRef target;
    char *features;
    const char *given = job->options->cpu_features ?: "";
    if (LLVMGetTargetFromTriple(job->host->triple, &target, NULL) ||
        asprintf(&features, "%s%s%s", given, *given ? "," : "", job->host->features) < 0)
        abort();
    /* Static, so that a jump through a table is one instruction. The last pass makes it position-independent.
     */
    LLVMTargetMachineRef machine =
        LLVMCreateTargetMachine(target, job->host->triple, job->options->cpu, features,
                                LLVMCodeGenLevelDefault, LLVMRelocStatic, LLVMCodeModelSmall);
    free(features);
    return machine;
}

/* Appends to `out`. */
static rvbox_status emit(LLVMTargetMachineRef machine, LLVMModuleRef ir, LLVMCodeGenFileType type,
                         struct buffer *out)
{
    char *message;
    LLVMMemoryBufferRef emitted;
    if (LLVMTargetMachineEmitToMemoryBuffer(machine, ir, type, &message, &emitted)) {
        rvbox_fail(RVBOX_ERR_FORMAT, "LLVM cannot generate code: %s", message);
        LLVMDisposeMessage(message);
        return RVBOX_ERR_FORMAT;
    }
    buffer_append(out, LLVMGetBufferStart(emitted), LLVMGetBufferSize(emitted), 1);
    LLVMDisposeMemoryBuffer(emitted);
    return RVBOX_OK;
}

/* LLVM has no query for a CPU's features, but it calls a function where it lacks the instruction. */
static bool has_instruction(const struct job *job, LLVMTargetMachineRef machine, const char *intrinsic,
                            unsigned count)
{
    struct module mod = module_new(job, machine);
    LLVMValueRef function = LLVMAddFunction(mod.ir, "probe", LLVMFunctionType(mod.f64, &mod.f64, 1, false)),
                 a = LLVMGetParam(function, 0);
    LLVMPositionBuilderAtEnd(mod.builder, LLVMAppendBasicBlockInContext(mod.llvm, function, ""));
    LLVMBuildRet(mod.builder,
                 build_intrinsic(&mod, intrinsic, &mod.f64, 1, (LLVMValueRef[]){ a, a, a }, count));
    module_finish(&mod);
    struct buffer text = { 0 };
    bool has = !emit(machine, mod.ir, LLVMAssemblyFile, &text) && !memmem(text.bytes, text.size, "@PLT", 4);
    free(text.bytes);
    module_free(&mod);
    return has;
}

void backend_describe(struct job *job)
{
    static bool is_initialized;
    job->host = host_named(job->options->target);
    if (!is_initialized) initialize(job);
    is_initialized = true;
    for (unsigned k = 0; k < job->host->hot_count; k++) job->hot |= one_register(job->host->hot[k]);
    LLVMTargetMachineRef machine = backend_new(job);
    job->has_fma = has_instruction(job, machine, "llvm.fma", 3);
    job->has_round = has_instruction(job, machine, "llvm.rint", 1);
    job->host->describe(job);
    LLVMDisposeTargetMachine(machine);
}

static void on_diagnostic(LLVMDiagnosticInfoRef info, void *status)
{
    if (LLVMGetDiagInfoSeverity(info) > LLVMDSWarning) return;
    char *message = LLVMGetDiagInfoDescription(info);
    message[strcspn(message, "\n")] = 0;
    *(rvbox_status *)status = rvbox_fail(RVBOX_ERR_FORMAT, "LLVM cannot compile the guest: %s", message);
    LLVMDisposeMessage(message);
}

static rvbox_status optimize(struct module *mod, LLVMTargetMachineRef machine)
{
    LLVMPassBuilderOptionsRef options = LLVMCreatePassBuilderOptions();
    LLVMErrorRef error = LLVMRunPasses(mod->ir, PASSES, machine, options);
    LLVMDisposePassBuilderOptions(options);
    if (!error) return RVBOX_OK;
    char *message = LLVMGetErrorMessage(error);
    rvbox_fail(RVBOX_ERR_FORMAT, "LLVM cannot optimise the guest: %s", message);
    LLVMDisposeErrorMessage(message);
    return RVBOX_ERR_FORMAT;
}

/* No optimiser may run afterwards. */
static void expand_placeholders(struct module *mod)
{
    for (const struct expansion *e = mod->job->host->expansions; e->placeholder; e++) {
        LLVMValueRef variable = LLVMGetNamedGlobal(mod->ir, e->placeholder),
                     function = LLVMGetNamedFunction(mod->ir, e->placeholder);
        if (variable) {
            LLVMReplaceAllUsesWith(variable, e->expand(mod, NULL));
            LLVMDeleteGlobal(variable);
        }
        for (LLVMUseRef use; function && (use = LLVMGetFirstUse(function));) {
            LLVMValueRef call = LLVMGetUser(use);
            LLVMPositionBuilderBefore(mod->builder, call);
            LLVMReplaceAllUsesWith(call, e->expand(mod, call));
            LLVMInstructionEraseFromParent(call);
        }
        if (function) LLVMDeleteFunction(function);
    }
}

static LLVMValueRef only_user(LLVMValueRef v)
{
    LLVMUseRef use = LLVMGetFirstUse(v);
    return use && !LLVMGetNextUse(use) && !LLVMIsAPHINode(LLVMGetUser(use)) ? LLVMGetUser(use) : NULL;
}

/* A load that is folded into the instruction that uses it takes that one's location, so give that the load's.
 */
static void spread_locations(const struct module *mod)
{
    enum { FOLDED_DEPTH = 3 };
    FOR_EACH_INSTRUCTION (i, mod->ir) {
        LLVMMetadataRef location = LLVMIsALoadInst(i) ? LLVMInstructionGetDebugLoc(i) : NULL;
        LLVMValueRef user = i;
        for (int depth = 0; location && depth < FOLDED_DEPTH && (user = only_user(user)); depth++) {
            bool is_access = LLVMIsALoadInst(user) || LLVMIsAStoreInst(user) || LLVMIsAAtomicRMWInst(user) ||
                             LLVMIsAAtomicCmpXchgInst(user);
            if (is_access) break;
            LLVMInstructionSetDebugLoc(user, location);
        }
    }
}

/* Loads on each way into the pointer's block instead, if the pointer is a phi. */
static LLVMValueRef load_on_edges(const struct module *mod, LLVMTypeRef type, LLVMValueRef pointer,
                                  LLVMBasicBlockRef block)
{
    if (!LLVMIsAPHINode(pointer)) {
        LLVMPositionBuilderBefore(mod->builder, LLVMGetBasicBlockTerminator(block));
        return LLVMBuildLoad2(mod->builder, type, pointer, "");
    }
    LLVMPositionBuilderBefore(mod->builder, pointer);
    LLVMValueRef phi = LLVMBuildPhi(mod->builder, type, "");
    for (unsigned k = 0; k < LLVMCountIncoming(pointer); k++) {
        LLVMBasicBlockRef from = LLVMGetIncomingBlock(pointer, k);
        LLVMValueRef loaded = load_on_edges(mod, type, LLVMGetIncomingValue(pointer, k), from);
        LLVMAddIncoming(phi, &loaded, &from, 1);
    }
    return phi;
}

/* Each access to the context needs a constant offset. The optimiser has turned a phi of loads into a load
 * from a phi of addresses, and the back end would do the same with a select. */
static void keep_loads_apart(const struct module *mod)
{
    FOR_EACH_INSTRUCTION (i, mod->ir) {
        if (LLVMIsALoadInst(i) && !LLVMGetVolatile(i) && LLVMIsAPHINode(LLVMGetOperand(i, 0)))
            LLVMReplaceAllUsesWith(i, load_on_edges(mod, LLVMTypeOf(i), LLVMGetOperand(i, 0), NULL));
        if (LLVMIsASelectInst(i) && LLVMIsALoadInst(LLVMGetOperand(i, 1)) &&
            LLVMIsALoadInst(LLVMGetOperand(i, 2)))
            LLVMSetVolatile(LLVMGetOperand(i, 1), true);
    }
}

static rvbox_status assemble(const struct module *mod, LLVMTargetMachineRef machine, struct buffer text,
                             struct buffer *out)
{
    LLVMModuleRef ir = LLVMModuleCreateWithNameInContext("guest", mod->llvm);
    LLVMSetTarget(ir, mod->job->host->triple);
    LLVMSetModuleDataLayout(ir, LLVMGetModuleDataLayout(mod->ir));
    LLVMSetModuleInlineAsm2(ir, (const char *)text.bytes, text.size);
    return emit(machine, ir, LLVMObjectFile, out);
}

rvbox_status backend_compile(struct module *mod, LLVMTargetMachineRef machine, struct buffer *out)
{
    rvbox_status st, diagnosed = RVBOX_OK;
    struct buffer emitted = { 0 }, text = { 0 }, result = { 0 };
    LLVMContextSetDiagnosticHandler(mod->llvm, on_diagnostic, &diagnosed);
    if ((st = optimize(mod, machine))) goto done;
    if (mod->job->options->emit == EMIT_LLVM) {
        char *ir = LLVMPrintModuleToString(mod->ir);
        buffer_append(&result, ir, strlen(ir), 1);
        LLVMDisposeMessage(ir);
        goto done;
    }
    keep_loads_apart(mod);
    expand_placeholders(mod);
    mod->job->host->prepare_accesses(mod);
    spread_locations(mod);
    if ((st = emit(machine, mod->ir, LLVMAssemblyFile, &emitted)) ||
        (st = assembly_rewrite(mod, (char *)emitted.bytes, emitted.size, &text)))
        goto done;
    if (mod->job->options->emit == EMIT_ASM)
        buffer_append(&result, text.bytes, text.size, 1);
    else
        st = assemble(mod, machine, text, &result);
done:
    LLVMContextSetDiagnosticHandler(mod->llvm, NULL, NULL);
    free(emitted.bytes);
    free(text.bytes);
    if (!st) st = diagnosed;
    if (st)
        free(result.bytes);
    else
        *out = result;
    return st;
}

rvbox_status backend_guard(rvbox_status (*work)(void *), void *argument, bool *crashed)
{
    sigjmp_buf point;
    if (sigsetjmp(point, true)) return *crashed = true, RVBOX_ERR_FORMAT;
    recovery = &point;
    rvbox_status st = work(argument);
    recovery = NULL;
    return st;
}
