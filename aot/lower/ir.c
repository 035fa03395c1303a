#include "aot/lower/ir.h"

#include <string.h>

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

LLVMValueRef build_call(struct module *mod, LLVMValueRef function, LLVMValueRef *arguments, unsigned count)
{
    return LLVMBuildCall2(mod->builder, LLVMGlobalGetValueType(function), function, arguments, count, "");
}

LLVMValueRef build_intrinsic(struct module *mod, const char *name, LLVMTypeRef *types, size_t type_count,
                             LLVMValueRef *arguments, unsigned count)
{
    LLVMValueRef function =
        LLVMGetIntrinsicDeclaration(mod->ir, LLVMLookupIntrinsicID(name, strlen(name)), types, type_count);
    return build_call(mod, function, arguments, count);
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

LLVMValueRef expand_guest_pointer(struct module *mod, LLVMValueRef call)
{
    return LLVMBuildIntToPtr(mod->builder, LLVMGetOperand(call, 0), LLVMTypeOf(call), "");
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
