/* All that differs between hosts. Each has a file in aot/target that fills this in. */
#pragma once

#include "aot/discover/function.h"
#include "core/native.h"

#include <llvm-c/Core.h>

struct job;
struct machine;
struct module;
struct rewriter;

/* Replaces one of the placeholders of module.h with real code. `call` is NULL if the placeholder is a
 * variable. */
struct expansion {
    const char *placeholder;
    LLVMValueRef (*expand)(struct module *mod, LLVMValueRef call);
};

struct host {
    const char *name, *triple;
    const char *features; /* LLVM's, added to the CPU's */
    uint16_t elf_machine;
    void (*describe)(struct job *job); /* fills in the last group of its fields */

    /* The native ABI. */
    unsigned convention;
    unsigned hot_count;
    uint8_t hot[16]; /* the arguments of translated code, as members of `registers`; the results omit ra */
    uint64_t direct_reach; /* guest functions this far apart may be beyond a direct call; or 0 */
    bool reserves_frame_pointer;
    unsigned guest_space; /* the LLVM address space of guest memory */

    /* Where its instructions are unlike RISC-V's. */
    bool tiny_before_rounding;    /* detects underflow before it rounds */
    bool failed_exchange_is_load; /* a compare-and-swap that fails needs no right to write */
    bool saturation_is_a_flag;    /* of the FPU, which a vectorised loop of integers may raise */
    bool reorders_loads;          /* with later accesses; see ordering.c */

    /* Lowering. The last two are for a host that reorders loads. */
    const char *float_constraint; /* of inline assembly that passes a floating-point value through */
    LLVMValueRef (*context)(struct module *mod);
    LLVMValueRef (*symbol_value)(struct module *mod, LLVMValueRef symbol);
    LLVMValueRef (*safepoint_fails)(struct machine *m);
    LLVMValueRef (*call_helper)(struct machine *m, enum helper which, LLVMValueRef *arguments,
                                unsigned count);
    LLVMValueRef (*read_fflags)(struct machine *m);
    LLVMValueRef (*add_dependency)(struct module *mod, LLVMValueRef v, LLVMValueRef source);
    LLVMValueRef (*replace_nan)(struct module *mod, LLVMValueRef number,
                                LLVMValueRef nan); /* keeping the dependency */

    /* After the optimiser. */
    const struct expansion *expansions;           /* up to one with no placeholder */
    void (*prepare_accesses)(struct module *mod); /* so that they come out in forms that can be verified */
    void (*put_prologue)(struct rewriter *r, const char *label, size_t limit_offset);
    const char *jump;        /* its mnemonic */
    const char *table_mark;  /* the assembly that starts a jump table */
    const char *table_entry; /* and its entries' directive */
    unsigned table_entry_size;
    uint32_t padding; /* instructions that do nothing, as a linker script has them */
    bool (*rewrite_line)(struct rewriter *r, char *line); /* of assembly; false refuses it */
    uint32_t unsigned_relocation, signed_relocation;      /* the linker gets the second for the first */
};

#define AS_HOT_X(guest, host) guest,
#define AS_HOT_F(guest, host) FIRST_F + (guest),
#define HOT(...) .hot = { __VA_ARGS__ }, .hot_count = sizeof((uint8_t[]){ __VA_ARGS__ })

/* What all partitions of one translation share. */
struct job {
    const struct translate_options *options;
    const struct host *host;
    struct program *program;
    struct function *functions; /* those that are being translated */
    registers hot;
    bool has_fma, has_round; /* the CPU has instructions for these */

    unsigned direct_amos; /* a bit for each enum amo that is one instruction; 0 if it has only exclusives */
    unsigned vector_size; /* the widest access that it makes as one */
    bool masks_by_prefix; /* x86-64 and 4 GiB: an address-size prefix on each access is the mask */
};
