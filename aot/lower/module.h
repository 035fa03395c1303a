/* The LLVM module of one partition.
 *
 * It holds no guest address. Each is a numbered symbol, and each guest instruction a numbered line, which are
 * bound once the object is compiled or found in the cache; so code that has only moved makes the same module.
 */
#pragma once

#include "aot/lower/host.h"

#include <llvm-c/TargetMachine.h>

/* A symbol's name is a letter and eight hex digits: its number until it is bound, then its value. */
enum { SYMBOL_ADDRESS = 'g', SYMBOL_FUNCTION = 'f', SYMBOL_NAME_SIZE = 10 };

struct osr_entry {
    uint64_t pc, function;
    uint32_t osr_index;
};

/* Placeholders, which the optimiser can move and share but not see through. */
#define GUEST_POINTER_NAME "rvbox.reach" /* (address): where a guest address is, once it is masked */
#define CONTEXT_NAME "rvbox.context"     /* a function or a variable, as the host likes */

/* And these, likewise, for assembly that has effects. */
#define MXCSR_NAME "rvbox.mxcsr"   /* (): reads x86-64's FPU status */
#define BRANCH_NAME "rvbox.branch" /* (value): see order_stores_after() */

/* What the linker places. */
#define BIAS_NAME "rvbox.bias"
#define MASK_NAME "rvbox.mask"

/* For the last pass. */
#define HELPER_PREFIX "rvbox.helper" /* a function that stands for the helper whose number follows */
/* A directive that code has no other use for. It names the label where the second entry goes on. */
#define OSR_MARK ".uleb128 "
#define USES_FPU_ATTRIBUTE "rvbox-uses-fpu"

/* A debug location's column. */
enum { COLUMN_ATOMIC_STORE = 1 };

struct module {
    const struct job *job;
    LLVMContextRef llvm;
    LLVMModuleRef ir;
    LLVMBuilderRef builder;
    LLVMDIBuilderRef debug;
    LLVMMetadataRef debug_file;
    LLVMTypeRef i1, i8, i32, i64, f32, f64, pointer;
    LLVMTypeRef function_type, result_type; /* of translated code */
    LLVMValueRef *symbols;
    struct osr_entry *osr_entries;
    unsigned osr_mark_count;

    /* What its numbers stand for. */
    uint64_t *symbol_values; /* an address; a function's counts from the origin */
    uint64_t *lines;         /* the pc of line n + 1 */
};

static inline LLVMTypeRef register_type(const struct module *mod, unsigned r)
{
    return r < FIRST_F ? mod->i64 : mod->f64;
}

struct module module_new(const struct job *job, LLVMTargetMachineRef machine);

/* Numbers the symbols. Nothing is added afterwards. */
void module_finish(struct module *mod);

/* Leaves `osr_entries` to the caller. */
void module_free(struct module *mod);

LLVMValueRef module_function(struct module *mod, uint64_t entry);

/* The variable whose address is `address`, which is below SYMBOL_LIMIT and the sandbox's size. */
LLVMValueRef module_address(struct module *mod, uint64_t address, bool is_shared);
#define SYMBOL_LIMIT (UINT64_C(1) << 30)

/* A 64-bit constant that the linker places. */
LLVMValueRef module_linked_constant(struct module *mod, const char *name);

LLVMValueRef module_integer_function(struct module *mod, const char *name, LLVMTypeRef result,
                                     unsigned argument_count);

/* Declares a function that touches no memory and cannot fail. */
LLVMValueRef module_pure_function(struct module *mod, const char *name, LLVMTypeRef result,
                                  unsigned argument_count);
