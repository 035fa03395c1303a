/* The LLVM module of one partition.
 *
 * It holds no guest address. Each is a numbered symbol, and each guest instruction a numbered line, which are
 * bound when the object is linked; so code that has only moved makes the same module. */
#pragma once

#include "core/native.h"
#include "graph.h"
#include "translate.h"

#include <llvm-c/Core.h>
#include <llvm-c/TargetMachine.h>

/* What differs between the hosts. */
struct host {
    enum target target;
    const char *triple;
    uint16_t machine;
    unsigned convention, helper_convention;
    const char *stack_pointer;
    unsigned guest_space, context_space; /* LLVM address spaces */
    bool reorders_loads;                 /* with later accesses; see ordering.c */
    unsigned hot_count;
    uint8_t hot[16]; /* the arguments of translated code, as members of `registers`; the results omit ra */
};

/* What all partitions of one translation share. */
struct job {
    const struct translate_options *options;
    const struct host *host;
    struct program *program;
    struct function *functions; /* those that are being translated */
    registers hot;
    bool has_fma, has_round, has_amo; /* the CPU has instructions for these */
    bool masks_by_prefix; /* x86-64 and 4 GiB: an address-size prefix on each access is the mask */
};

/* A symbol's name is a letter and eight hex digits: its number until it is bound, then its value. */
enum { SYMBOL_ADDRESS = 'g', SYMBOL_FUNCTION = 'f', SYMBOL_NAME_SIZE = 10 };

/* What the numbers in a module stand for. */
struct bindings {
    uint64_t *symbols; /* an address; a function's counts from the origin */
    uint64_t *lines;   /* line n + 1 */
    struct loop_entry {
        uint64_t pc, function;
        uint32_t resume;
    } *loop_entries;
};

/* These functions stand, until the confinement check has passed, for what an access may be relative to. */
#define REACH_NAME "rvbox.reach"     /* (address): where a guest address is, once it is masked */
#define CONTEXT_NAME "rvbox.context" /* a function on AArch64, and a variable on x86-64 */
#define SLOT_NAME "rvbox.slot"       /* (pc): the pc's slot in the target cache */
#define BIAS_NAME "rvbox.bias"       /* a variable, which the linker places */
#define MASK_NAME "rvbox.mask"       /* likewise; only their expansion uses it */

/* And these, likewise, for assembly that has effects. */
#define MXCSR_NAME "rvbox.mxcsr"   /* (): reads x86-64's FPU status */
#define BRANCH_NAME "rvbox.branch" /* (value): see order_stores_after() */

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
    struct bindings bindings;
};

struct module module_new(const struct job *job, LLVMTargetMachineRef machine);

/* Numbers the symbols. Nothing is added afterwards. */
void module_finish(struct module *mod);

/* Leaves the bindings to the caller. */
void module_free(struct module *mod);
void bindings_free(struct bindings *bindings);

LLVMValueRef module_function(struct module *mod, uint64_t entry);

/* The variable whose address is `address`, which is below SYMBOL_LIMIT and the sandbox's size. */
LLVMValueRef module_address(struct module *mod, uint64_t address, bool is_shared);
#define SYMBOL_LIMIT (UINT64_C(1) << 30)

/* A constant word that the linker places. */
LLVMValueRef module_linked_word(struct module *mod, const char *name);

LLVMValueRef module_function_of_words(struct module *mod, const char *name, LLVMTypeRef result,
                                      unsigned argument_count);

/* Declares a function that touches no memory and cannot fail. */
LLVMValueRef module_pure_function(struct module *mod, const char *name, LLVMTypeRef result,
                                  unsigned argument_count);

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

LLVMValueRef build_read_register(struct module *mod, const char *name);
LLVMValueRef build_offset(struct module *mod, LLVMValueRef pointer, LLVMValueRef bytes);
