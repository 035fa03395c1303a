/* The state of lowering one function to LLVM IR, and the pieces that the lowering's files share.
 *
 * The IR has no undefined behaviour and no poison for any guest input, since the optimiser is trusted. */
#pragma once

#include "lanes.h"
#include "module.h"

typedef LLVMValueRef value;

/* The host's arithmetic gives NaNs other than the canonical one. Only a look at the bits can tell, so each
 * register and operand comes in two forms, and LLVM drops the one that nothing uses. */
typedef struct {
    value number; /* may be another NaN */
    value exact;  /* NULL until it is needed */
    int from;     /* the register that can supply that, or -1 to canonicalise the number */
} fvalue;

/* The forms of a floating-point register. An integer register has only the first, but see `word_variables`.
 */
enum view {
    VIEW_RAW,          /* its 64 bits */
    VIEW_DOUBLE,       /* as a number */
    VIEW_SINGLE,       /* unboxed, as a number */
    VIEW_SINGLE_EXACT, /* unboxed */
    VIEW_COUNT,
};

/* The registers at the point being lowered. */
struct held {
    value views[REGISTER_COUNT][VIEW_COUNT]; /* NULL until fetched or derived */
    registers present;                       /* have a view */
    registers cached;                        /* if not present, are in their variables */
    registers changed;                       /* differ from their variables */
    registers words;                         /* if not present, are in their word variables */
    registers dirty;                         /* differ from the context */
    registers boxed;                         /* were written as singles in this block */
    registers addressed; /* hold `addresses`, plus the bias, from an auipc in this block */
    uint64_t addresses[FIRST_F];
    struct division {
        value a, b, quotient, residue;
        unsigned bits;
        bool is_signed;
    } division; /* the last in this block */
};

typedef struct {
    struct module *mod;
    LLVMBuilderRef ir;
    const struct job *job;
    const struct graph *graph;
    value function, context;
    value entry_ra; /* where the native frame below expects to go on */
    LLVMMetadataRef scope;
    LLVMBasicBlockRef prologue;

    /* What carries registers from block to block, until LLVM turns them into SSA values. */
    value variables[REGISTER_COUNT][VIEW_COUNT];
    value word_variables[FIRST_F]; /* for those that some block has as words */
    value flag_bound;              /* see flags.c; only in a function that writes the flags */
    registers read_as_double, read_as_single;
    unsigned opaque_count;

    struct widening wide;
    struct wide_values {
        value base, data;
    } *wide_values; /* for each group */

    const struct block *block;
    const struct step *step;
    struct held held;
    value *arm;          /* while in an arm of a guard: what it has written, by register */
    value base;          /* if not NULL, stands for rs1 in this step */
    struct lanes *lanes; /* if not NULL, each value is a vector over iterations of a loop */

    /* What the last step decided. */
    value condition, target;
} machine;

#define WORD
#include "isa/vocabulary.h"

/* ---- words.c ---- */

LLVMTypeRef integer(const machine *m, unsigned bits);
value truth(machine *m, value zero_or_one);       /* as an i1 */
value widen(machine *m, value a);                 /* with zeroes */
value is_no_word(machine *m, value a);            /* 1 unless it is sign-extended from 32 bits */
bool is_extended_word(const machine *m, value a); /* the IR shows that it is */
value low_part(machine *m, unsigned bits, value a);
value hide(machine *m, value v); /* from the optimiser; an i64 or a float */
value guest_address(machine *m, uint64_t link_address);

#define CONTEXT_FIELD(m, field) context_at(m, offsetof(struct context, field))
value context_at(machine *m, size_t offset);
value context_load(machine *m, LLVMTypeRef type, value pointer);
value helper_address(machine *m, enum helper which);
value call_helper(machine *m, enum helper which, value a, value b, value c, value d);

/* ---- words_memory.c ---- */

value is_alone(machine *m);   /* 0 or 1 */
value alias_mask(machine *m); /* two addresses that differ within it are not the same byte */

/* Whether [a, a + a_length) and [b, b + b_length) share a byte, once they are masked. */
value ranges_overlap(machine *m, value a, value a_length, value b, value b_length, value mask);

/* The widest access that the host makes as one. */
unsigned vector_size(const machine *m);

/* The one way to guest memory. Every access through it is volatile, and unaligned unless it is atomic. */
value access_load(machine *m, LLVMTypeRef type, value base, int32_t offset);
void access_store(machine *m, value v, value base, int32_t offset);

/* ---- ordering.c ---- */

/* The same value, about which LLVM knows nothing. The second is for what goes into an integer register. */
value opaque(machine *m, value v);
value opaque_result(machine *m, value v);

/* Call these before and after an instruction, to make its result depend on each of its operands. */
struct dependencies {
    value sources[2];
    unsigned count;
};
struct dependencies dependencies_at_risk(machine *m, struct insn i);
void dependencies_restore(machine *m, unsigned rd, struct dependencies d);

/* A control dependency on `v`. */
void order_stores_after(machine *m, value v);

/* Keeps the branch that leads here from being removed. */
void keep_branch(machine *m);

/* A helper is compiled C, which keeps no dependency. */
void order_helper_after_loads(machine *m);

/* Orders all earlier loads before all later accesses. */
void order_after_loads(machine *m);

/* ---- paths.c ---- */

#define RARE_ODDS 1e-5

LLVMBasicBlockRef new_block(machine *m);
value phi(machine *m, value *values, LLVMBasicBlockRef *blocks, unsigned count);
void set_weights(machine *m, value terminator, const unsigned *weights, size_t count);
void branch_with_odds(machine *m, value condition, LLVMBasicBlockRef if_true, LLVMBasicBlockRef if_false,
                      double odds);

/* A rare path: open it, emit it, and close it with the value that it gives, if any. It must not change
 * `held`. */
struct detour {
    LLVMBasicBlockRef from, rest;
};
struct detour detour_if(machine *m, value condition);
value detour_close(machine *m, struct detour detour, value rare, value usual);

/* A choice between two paths that both compute: the first is open on return, the second after fork_switch().
 */
struct fork {
    LLVMBasicBlockRef second, rest, first_end;
};
struct fork fork_with_odds(machine *m, value condition, double odds);
struct fork fork_if(machine *m, value likely);
void fork_switch(machine *m, struct fork *fork);
value fork_close(machine *m, struct fork fork, value first, value second);
/* For several values. The results replace the first. */
void fork_close_all(machine *m, struct fork fork, value *first, const value *second, size_t count);

/* ---- registers.c ---- */

void registers_begin_block(machine *m, const struct block *b);
value register_view(machine *m, unsigned r, enum view view);
void register_set(machine *m, unsigned r, enum view view, value v);
void register_add_view(machine *m, unsigned r, enum view view, value v);

/* Writes those of `set` that are dirty to the context. */
void registers_flush(machine *m, registers set);

/* Brings the registers to the state that a block begins with. */
void registers_prepare_for(machine *m, const struct block *to);

/* Whether that takes more than setting variables. */
bool registers_need_moving(const machine *m, const struct block *to);

/* Stores the changed registers of `set` in their variables. */
void registers_publish(machine *m, registers set);

/* ---- words_float.c ---- */

value canonicalize(machine *m, value number);
value box(machine *m, value single);
value unbox(machine *m, value raw);

/* ---- flags.c ---- */

/* These say what the FPU may have raised: those flags, or any. */
void flags_may_rise(machine *m, value flags);
void flags_forget(machine *m);

/* ---- lower_steps.c ---- */

/* Stores each register of `to_store` in the context as soon as the steps are done with it. */
void lower_steps(machine *m, const struct step *s, const struct step *end, registers to_store);

/* ---- lower_calls.c ---- */

/* Takes the hot registers from the function's arguments, or from a call's `results` and `ra`. */
void receive(machine *m, value results, value ra);

void lower_call(machine *m, const struct block *b);
void lower_service(machine *m, const struct step *s);

/* These end the LLVM block. */
void lower_return(machine *m);
void lower_tail(machine *m, uint64_t target, value computed);
void leave(machine *m, value pc, registers live);
void step_aside(machine *m, registers live);  /* to the interpreter, for at least the context's pc */
void enter_again(machine *m, registers live); /* once the runtime has seen to what failed the entry poll */

/* Leaves the current step, and what follows, to the interpreter. */
void replay_if(machine *m, value condition);

/* ---- lower_wide.c ---- */

/* Returns false if the step has no part in a wide access. */
bool lower_wide(machine *m, const struct step *s);

/* These give an i1. */
value crosses_page(machine *m, value address, value length);
value is_allowed(machine *m, value address, value length, bool writes);

/* ---- lower_lanes.c ---- */

/* For the start of a loop, and for its back edge. These give the value of its counter at which to skip next.
 */
value lanes_first_stop(machine *m, const struct lane_loop *loop);
value lanes_skip_ahead(machine *m, const struct lane_loop *loop);

value splat(machine *m, value v, unsigned count);

/* These change nothing unless there are lanes. */
LLVMTypeRef in_lanes(const machine *m, LLVMTypeRef type);
value in_each_lane(machine *m, value v);

/* With lanes: the current step's access, and a condition under which ordinary iterations are to take over. */
value lanes_load(machine *m, LLVMTypeRef type);
void lanes_store(machine *m, value v);
void lanes_doubt(machine *m, value condition);

/* ---- models.c ---- */

void lower_model(machine *m);
