#include "aot/lower/module.h"

#include "aot/list.h"
#include "aot/lower/ir.h"

#include <inttypes.h>
#include <llvm-c/DebugInfo.h>
#include <stdio.h>

struct module module_new(const struct job *job, LLVMTargetMachineRef machine)
{
    LLVMContextRef llvm = LLVMContextCreate();
    LLVMContextSetDiscardValueNames(llvm, true);
    struct module mod = {
        .job = job,
        .llvm = llvm,
        .ir = LLVMModuleCreateWithNameInContext("guest", llvm),
        .builder = LLVMCreateBuilderInContext(llvm),
        .i1 = LLVMInt1TypeInContext(llvm),
        .i8 = LLVMInt8TypeInContext(llvm),
        .i32 = LLVMInt32TypeInContext(llvm),
        .i64 = LLVMInt64TypeInContext(llvm),
        .f32 = LLVMFloatTypeInContext(llvm),
        .f64 = LLVMDoubleTypeInContext(llvm),
        .pointer = LLVMPointerTypeInContext(llvm, 0),
    };
    LLVMSetTarget(mod.ir, job->host->triple);
    LLVMTargetDataRef layout = LLVMCreateTargetDataLayout(machine);
    LLVMSetModuleDataLayout(mod.ir, layout);
    LLVMDisposeTargetData(layout);

    LLVMTypeRef arguments[sizeof job->host->hot], results[sizeof job->host->hot];
    unsigned result_count = 0;
    for (unsigned k = 0; k < job->host->hot_count; k++) {
        arguments[k] = register_type(&mod, job->host->hot[k]);
        if (job->host->hot[k] != X_RA) results[result_count++] = arguments[k];
    }
    mod.result_type = LLVMStructTypeInContext(llvm, results, result_count, false);
    mod.function_type = LLVMFunctionType(mod.result_type, arguments, job->host->hot_count, false);

    /* Debug locations are how a memory access keeps its line through LLVM. No debug information is emitted.
     */
    mod.debug = LLVMCreateDIBuilder(mod.ir);
    mod.debug_file = LLVMDIBuilderCreateFile(mod.debug, "guest", 5, "", 0);
    LLVMDIBuilderCreateCompileUnit(mod.debug, LLVMDWARFSourceLanguageC, mod.debug_file, "", 0, true, "", 0, 0,
                                   "", 0, LLVMDWARFEmissionLineTablesOnly, 0, false, false, "", 0, "", 0);
    static const char version[] = "Debug Info Version";
    LLVMAddModuleFlag(mod.ir, LLVMModuleFlagBehaviorWarning, version, sizeof version - 1,
                      LLVMValueAsMetadata(LLVMConstInt(mod.i32, LLVMDebugMetadataVersion(), false)));
    return mod;
}

void module_finish(struct module *mod)
{
    LLVMDIBuilderFinalize(mod->debug);
    FOR_EACH (symbol, mod->symbols) {
        char name[SYMBOL_NAME_SIZE];
        snprintf(name, sizeof name, "%c%08x", LLVMIsAFunction(*symbol) ? SYMBOL_FUNCTION : SYMBOL_ADDRESS,
                 (unsigned)(symbol - mod->symbols));
        LLVMSetValueName2(*symbol, name, strlen(name));
    }
}

void module_free(struct module *mod)
{
    arrfree(mod->symbols);
    arrfree(mod->symbol_values);
    arrfree(mod->lines);
    LLVMDisposeDIBuilder(mod->debug);
    LLVMDisposeBuilder(mod->builder);
    LLVMContextDispose(mod->llvm);
}

static LLVMValueRef add_symbol(struct module *mod, LLVMValueRef symbol, uint64_t value)
{
    LLVMSetVisibility(symbol, LLVMHiddenVisibility);
    arrput(mod->symbols, symbol);
    arrput(mod->symbol_values, value);
    return symbol;
}

/* Until module_finish(), symbols are named by value, which makes the module the map that finds them again. */
LLVMValueRef module_function(struct module *mod, uint64_t entry)
{
    char name[32];
    snprintf(name, sizeof name, "F%" PRIx64, entry);
    LLVMValueRef function = LLVMGetNamedFunction(mod->ir, name);
    if (function) return function;
    function = LLVMAddFunction(mod->ir, name, mod->function_type);
    LLVMSetFunctionCallConv(function, mod->job->host->convention);
    add_attribute(function, "nounwind", NULL);
    add_attribute(function, "no_callee_saved_registers", NULL);
    return add_symbol(mod, function, entry - mod->job->program->origin);
}

LLVMValueRef module_address(struct module *mod, uint64_t address, bool is_shared)
{
    char name[32] = "";
    if (is_shared) snprintf(name, sizeof name, "G%" PRIx64, address);
    LLVMValueRef variable = is_shared ? LLVMGetNamedGlobal(mod->ir, name) : NULL;
    if (variable) return variable;
    /* Of no size and unnamed, so that LLVM assumes nothing about how it compares with others. */
    variable = LLVMAddGlobal(mod->ir, LLVMArrayType2(mod->i8, 0), name);
    LLVMMetadataRef range[] = { LLVMValueAsMetadata(LLVMConstInt(mod->i64, 0, false)),
                                LLVMValueAsMetadata(LLVMConstInt(mod->i64, SYMBOL_LIMIT, false)) };
    static const char absolute[] = "absolute_symbol";
    LLVMGlobalSetMetadata(variable, LLVMGetMDKindIDInContext(mod->llvm, absolute, sizeof absolute - 1),
                          LLVMMDNodeInContext2(mod->llvm, range, 2));
    LLVMSetUnnamedAddress(variable, LLVMGlobalUnnamedAddr);
    return add_symbol(mod, variable, address);
}

LLVMValueRef module_linked_constant(struct module *mod, const char *name)
{
    LLVMValueRef variable = LLVMGetNamedGlobal(mod->ir, name);
    if (variable) return variable;
    variable = LLVMAddGlobal(mod->ir, mod->i64, name);
    LLVMSetGlobalConstant(variable, true);
    LLVMSetVisibility(variable, LLVMHiddenVisibility);
    LLVMSetAlignment(variable, sizeof(uint64_t));
    return variable;
}

LLVMValueRef module_integer_function(struct module *mod, const char *name, LLVMTypeRef result,
                                     unsigned argument_count)
{
    return LLVMGetNamedFunction(mod->ir, name)
               ?: LLVMAddFunction(mod->ir, name, LLVMFunctionType(result, &mod->i64, argument_count, false));
}

LLVMValueRef module_pure_function(struct module *mod, const char *name, LLVMTypeRef result,
                                  unsigned argument_count)
{
    LLVMValueRef function = LLVMGetNamedFunction(mod->ir, name);
    if (function) return function;
    function = module_integer_function(mod, name, result, argument_count);
    mark_pure(function);
    add_attribute(function, "speculatable", NULL);
    return function;
}
