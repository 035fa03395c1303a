/* Short forms of common sequences of the LLVM C API. */
#pragma once

#include "aot/lower/module.h"

/* `where` is a function or a call. An attribute that LLVM has no number for is a string. */
void add_attribute(LLVMValueRef where, const char *name, const char *value);

/* Says that a function or a call touches no memory and cannot fail. */
void mark_pure(LLVMValueRef where);

/* Likewise, but it may read. */
void mark_reading(LLVMValueRef call);

/* Calls an intrinsic that is overloaded on `type_count` of `types`. */
LLVMValueRef build_intrinsic(struct module *mod, const char *name, LLVMTypeRef *types, size_t type_count,
                             LLVMValueRef *arguments, unsigned count);

/* The one after `i` in a module, or the first; NULL at the end. */
LLVMValueRef next_instruction(LLVMModuleRef ir, LLVMValueRef i);
#define FOR_EACH_INSTRUCTION(i, ir) for (LLVMValueRef i = NULL; (i = next_instruction(ir, i));)

/* Inline assembly that gives a `result` from up to two arguments. It is pure unless it has effects. */
LLVMValueRef build_assembly(struct module *mod, LLVMTypeRef result, const char *code, const char *operands,
                            LLVMValueRef *arguments, unsigned count, bool has_effects);

static inline LLVMValueRef const_i64(const struct module *mod, int64_t n)
{
    return LLVMConstInt(mod->i64, n, false);
}

/* What GUEST_POINTER_NAME becomes on each host: the address, with no mask yet. */
LLVMValueRef expand_guest_pointer(struct module *mod, LLVMValueRef call);

LLVMValueRef build_read_register(struct module *mod, const char *name);
LLVMValueRef build_offset(struct module *mod, LLVMValueRef pointer, LLVMValueRef bytes);

LLVMValueRef build_call(struct module *mod, LLVMValueRef function, LLVMValueRef *arguments, unsigned count);
