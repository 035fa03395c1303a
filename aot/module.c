#include "module.h"

#include "list.h"

#include <inttypes.h>
#include <llvm-c/DebugInfo.h>
#include <stdio.h>

static LLVMTypeRef register_type(const struct module *mod, unsigned r)
{
    return r < FIRST_F ? mod->i64 : mod->f64;
}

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
    if (!mod->llvm) return; /* abandoned by backend_compile() */
    LLVMDisposeDIBuilder(mod->debug);
    LLVMDisposeBuilder(mod->builder);
    LLVMContextDispose(mod->llvm);
}

void bindings_free(struct bindings *bindings)
{
    arrfree(bindings->symbols);
    arrfree(bindings->lines);
    arrfree(bindings->loop_entries);
}

void add_attribute(LLVMValueRef where, const char *name, const char *value)
{
    LLVMContextRef llvm = LLVMGetTypeContext(LLVMTypeOf(where));
    unsigned kind = value ? 0 : LLVMGetEnumAttributeKindForName(name, strlen(name));
    LLVMAttributeRef attribute =
        kind ? LLVMCreateEnumAttribute(llvm, kind, 0)
             : LLVMCreateStringAttribute(llvm, name, strlen(name), value, value ? strlen(value) : 0);
    if (LLVMIsAFunction(where))
        LLVMAddAttributeAtIndex(where, LLVMAttributeFunctionIndex, attribute);
    else
        LLVMAddCallSiteAttribute(where, LLVMAttributeFunctionIndex, attribute);
}

void mark_pure(LLVMValueRef where)
{
    add_attribute(where, "memory", NULL); /* memory(none) */
    add_attribute(where, "nounwind", NULL);
    add_attribute(where, "willreturn", NULL);
}

void mark_reading(LLVMValueRef call)
{
    enum { READS_ANYTHING = 0x555 }; /* two bits for each kind of memory, the lower for reading */
    LLVMContextRef llvm = LLVMGetTypeContext(LLVMTypeOf(call));
    LLVMAddCallSiteAttribute(
        call, LLVMAttributeFunctionIndex,
        LLVMCreateEnumAttribute(llvm, LLVMGetEnumAttributeKindForName("memory", 6), READS_ANYTHING));
    add_attribute(call, "nounwind", NULL);
    add_attribute(call, "willreturn", NULL);
}

static LLVMValueRef add_symbol(struct module *mod, LLVMValueRef symbol, uint64_t value)
{
    LLVMSetVisibility(symbol, LLVMHiddenVisibility);
    arrput(mod->symbols, symbol);
    arrput(mod->bindings.symbols, value);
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

LLVMValueRef module_linked_word(struct module *mod, const char *name)
{
    LLVMValueRef variable = LLVMGetNamedGlobal(mod->ir, name);
    if (variable) return variable;
    variable = LLVMAddGlobal(mod->ir, mod->i64, name);
    LLVMSetGlobalConstant(variable, true);
    LLVMSetVisibility(variable, LLVMHiddenVisibility);
    LLVMSetAlignment(variable, sizeof(uint64_t));
    return variable;
}

LLVMValueRef module_function_of_words(struct module *mod, const char *name, LLVMTypeRef result,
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
    function = module_function_of_words(mod, name, result, argument_count);
    mark_pure(function);
    add_attribute(function, "speculatable", NULL);
    return function;
}

LLVMValueRef build_intrinsic(struct module *mod, const char *name, LLVMTypeRef *types, size_t type_count,
                             LLVMValueRef *arguments, unsigned count)
{
    LLVMValueRef function =
        LLVMGetIntrinsicDeclaration(mod->ir, LLVMLookupIntrinsicID(name, strlen(name)), types, type_count);
    return LLVMBuildCall2(mod->builder, LLVMGlobalGetValueType(function), function, arguments, count, "");
}

LLVMValueRef next_instruction(LLVMModuleRef ir, LLVMValueRef i)
{
    if (i && LLVMGetNextInstruction(i)) return LLVMGetNextInstruction(i);
    LLVMBasicBlockRef block = i ? LLVMGetInstructionParent(i) : NULL;
    if (i && LLVMGetNextBasicBlock(block)) return LLVMGetFirstInstruction(LLVMGetNextBasicBlock(block));
    LLVMValueRef function =
        i ? LLVMGetNextFunction(LLVMGetBasicBlockParent(block)) : LLVMGetFirstFunction(ir);
    while (function && LLVMIsDeclaration(function)) function = LLVMGetNextFunction(function);
    return function ? LLVMGetFirstInstruction(LLVMGetFirstBasicBlock(function)) : NULL;
}

LLVMValueRef build_assembly(struct module *mod, LLVMTypeRef result, const char *code, const char *operands,
                            LLVMValueRef *arguments, unsigned count, bool has_effects)
{
    LLVMTypeRef taken[2];
    for (unsigned k = 0; k < count; k++) taken[k] = LLVMTypeOf(arguments[k]);
    LLVMTypeRef type = LLVMFunctionType(result, taken, count, false);
    LLVMValueRef assembly = LLVMGetInlineAsm(type, code, strlen(code), operands, strlen(operands),
                                             has_effects, false, LLVMInlineAsmDialectATT, false);
    LLVMValueRef call = LLVMBuildCall2(mod->builder, type, assembly, arguments, count, "");
    if (!has_effects) mark_pure(call);
    return call;
}

LLVMValueRef build_read_register(struct module *mod, const char *name)
{
    LLVMMetadataRef text = LLVMMDStringInContext2(mod->llvm, name, strlen(name));
    LLVMValueRef argument = LLVMMetadataAsValue(mod->llvm, LLVMMDNodeInContext2(mod->llvm, &text, 1));
    return build_intrinsic(mod, "llvm.read_register", &mod->i64, 1, &argument, 1);
}

LLVMValueRef build_offset(struct module *mod, LLVMValueRef pointer, LLVMValueRef bytes)
{
    return LLVMIsNull(bytes) ? pointer : LLVMBuildGEP2(mod->builder, mod->i8, pointer, &bytes, 1, "");
}
