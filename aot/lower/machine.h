/* The machine that lowering runs each instruction's meaning on. Its values are LLVM's, so running an
 * instruction emits its code. A copy of a machine has registers of its own, and emits into the same function.
 *
 * The IR has no undefined behaviour and no poison for any guest input, since the optimiser is trusted. */
#pragma once

#include "aot/analyze/analyze.h"
#include "aot/lower/ir.h"

typedef LLVMValueRef value;

/* The host's arithmetic gives NaNs other than RISC-V's canonical one. Only a look at the bits can tell, so
 * each register and operand comes in two forms, and LLVM drops the one that nothing uses. */
typedef struct {
    value number; /* may be another NaN */
    value exact;  /* NULL until it is needed */
    int from;     /* the register that can supply that, or -1 to canonicalise the number */
} fvalue;

/* The forms of a floating-point register. An integer register has only the first. */
enum view {
    VIEW_RAW,          /* its 64 bits */
    VIEW_DOUBLE,       /* as a number */
    VIEW_SINGLE,       /* unboxed, as a number */
    VIEW_SINGLE_EXACT, /* unboxed */
    VIEW_COUNT,
};

/* The registers at the point being lowered. */
struct register_state {
    value views[REGISTER_COUNT][VIEW_COUNT]; /* NULL until fetched or derived */
    registers present;                       /* have a view */
    registers cached;                        /* if not present, are in their variables */
    registers changed;                       /* differ from their variables */
    registers words;                         /* if not present, are in their word variables */
    registers dirty;                         /* differ from the context */
    registers boxed;                         /* were written as singles in this block */
    struct division {
        value a, b, quotient, residue;
        unsigned bits;
        bool is_signed;
    } division; /* the last in this block */
};

/* What all machines of one function share. */
struct locals {
    LLVMBasicBlockRef prologue;
    /* These carry registers from block to block, until LLVM turns them into SSA values. */
    value variables[REGISTER_COUNT][VIEW_COUNT];
    value word_variables[FIRST_F]; /* for those that some block has without their sign extension */
    struct merged_values {
        value base, data;
    } *merged_values; /* for each group of merged accesses */
    unsigned opaque_count;
};

typedef struct machine {
    struct module *mod;
    LLVMBuilderRef ir;
    const struct job *job;
    const struct analysis *analysis;
    const struct graph *graph;
    struct locals *locals;
    value function, context;
    value entry_ra;   /* where the native frame below expects to go on */
    value flag_bound; /* see flags.c; NULL unless the function writes the flags */
    LLVMMetadataRef scope;

    /* In a vector machine, each value has a lane for each of this many iterations of a loop. It is 0 in any
     * other, and never changes. A vector machine cannot branch or access memory: where an instruction would
     * take its slow path, it adds those lanes to `slow_lanes`. */
    unsigned lanes;
    value slow_lanes;

    const struct block *block;
    const struct step *step;
    struct register_state regs;
    value condition, target; /* of the last branch, and of the last computed jump */
} machine;

#define OPERATION
#include "isa/vocabulary.h"
