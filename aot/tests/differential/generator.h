/* What the generators of nodes share. */
#pragma once

#include "assembler.h"

typedef uint32_t register_set;

static inline register_set bit(int r) { return r ? 1U << r : 0; }

/* Where a node stands. Each node gets its own copy. */
struct scope {
    struct assembler *a;
    struct program *program;
    const struct test_case *test;
    struct random random;
    int depth;
    int float_percent;
    register_set favourite_x, favourite_f; /* most operands are these, so that results feed each other */
    register_set reserved;                 /* must keep their values: counters, pointers, return addresses */
    register_set pinned;                   /* reserved, and not to be freed by saving them on the stack */
    int frame_bytes;                       /* taken from the stack since `landing` was set */
    int landing;                           /* where a longjmp may go, or -1 */
    bool has_slots;                        /* the 32 bytes at sp are free for use */
};

enum { SLOTS_SIZE = 32 };

/* generator.c */
void generate_block(struct scope *s, int most_nodes);
/* A block that may not run. */
void generate_optional_block(struct scope *s, int most_nodes);
int any_x(struct scope *s);
int any_f(struct scope *s);
int writable_x(struct scope *s); /* never x0 */
int reserve_x(struct scope *s);  /* a writable register, reserved for the rest of this scope */
void emit_address(struct scope *s, int rd, int label);
void emit_random_branch(struct scope *s, int label);

/* instructions.c */
void node_compute(struct scope *s);
void node_compressed(struct scope *s);
void node_access(struct scope *s);
void node_atomic(struct scope *s);
void node_constant(struct scope *s);
void node_csr(struct scope *s);
void node_system(struct scope *s);
void node_wild(struct scope *s);
/* A random load or store within [offset, offset + 8) from `base`. */
void emit_access(struct scope *s, int base, int offset, bool may_store);

/* control.c */
void node_if(struct scope *s);
void node_loop(struct scope *s);
void node_endless_loop(struct scope *s);
void node_switch(struct scope *s);

/* calls.c */
void node_call(struct scope *s);
void node_setjmp(struct scope *s);
void node_longjmp(struct scope *s);
/* Emits the functions that the case has called so far, and those that they call. */
void generate_functions(void);

/* arrays.c */
void node_array_loop(struct scope *s);

/* library.c */
/* Puts the routines at the start of the code. They are linked for a bias of 0. */
void add_library(struct assembler *a, struct program *program, struct random random);
void node_library_call(struct scope *s);

/* idioms.c */
/* Emits a pointer into the data, now and then so near an end that `reach` bytes from it pass that end. */
int emit_pointer(struct scope *s, int reach);
void node_piecewise_load(struct scope *s);
void node_piecewise_store(struct scope *s);
void node_piecewise_copy(struct scope *s);
void node_quiet_comparison(struct scope *s);
void node_shift_pair(struct scope *s);
void node_copy_loop(struct scope *s);
void node_scan_loop(struct scope *s);
void node_strided_loop(struct scope *s);

/* Mostly keeps to the case's share and precision of floating point. */
enum op random_op(struct scope *s, bool (*wanted)(enum op));

/* The instruction whose encoding differs from that of `op` in these bits. */
static inline enum op op_flipped(enum op op, uint32_t bits) { return decode(encodings[op].match ^ bits).op; }

/* The load or store of 1 << `width` bytes that is like the one of a byte. */
static inline enum op op_sized(enum op of_byte, int width) { return op_flipped(of_byte, width << 12); }

static inline enum op any_branch(struct random *random)
{
    return ONE_OF(random, enum op, OP_beq, OP_bne, OP_blt, OP_bge, OP_bltu, OP_bgeu);
}
