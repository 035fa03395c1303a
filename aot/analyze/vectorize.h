/* Loop vectorisation. Finds loops whose iterations can run side by side, each in a lane of a host vector.
 *
 * Such a loop is one path with exits. Each register that it carries from one iteration to the next is an
 * induction variable or a reduction, and each access walks through an array or stays in one place. */
#pragma once

#include "aot/analyze/merging.h"

enum { MAX_VECTOR_STEPS = 96, MAX_VECTOR_ACCESSES = 12 };

/* How a value changes from one iteration to the next. */
struct shape {
    enum { SHAPE_AFFINE, SHAPE_VARYING } kind;
    int32_t stride; /* of an affine one, which may be 0 */
    bool is_word;   /* it wraps at 32 bits, and is sign-extended */
    bool is_loaded; /* it depends on memory */
};

struct vector_step {
    const struct step *step;
    struct shape result;
    int32_t stride; /* of an access's address, or of the operand of an exit that counts */
    enum { EXIT_NONE, EXIT_COUNTED, EXIT_DATA_DEPENDENT } exit;
    bool exits_if_taken;
    bool counts_rs2, counts_word; /* of an exit that counts */
};

/* Those from REDUCE_MAX on keep one of their operands. */
enum reduction_op {
    NO_REDUCTION,
    REDUCE_SUM,
    REDUCE_XOR,
    REDUCE_OR,
    REDUCE_AND,
    REDUCE_MAX,
    REDUCE_MAXU,
    REDUCE_MIN,
    REDUCE_MINU
};

struct reduction {
    enum reduction_op how;
    bool wraps;            /* at 32 bits, and is sign-extended */
    bool has_wide_operand; /* what it accumulates may need more than 32 bits */
};

struct vector_loop {
    struct vector_step *steps; /* NULL unless the loop is of this kind */
    struct shape carried[FIRST_F];
    struct reduction reductions[FIRST_F];
    registers inductions, accumulators, invariants;
    unsigned counter; /* a 64-bit induction variable */
    unsigned widest;  /* bytes in an element */
    /* It has no effect but on registers, and may end anywhere. Others end only by counting, at their last
     * step. */
    bool is_search;
    bool keeps_old_values; /* an early exit leaves a register as the iteration before did */
};

struct vector_loop vector_loop_find(const struct graph *g, const struct merges *merges, int32_t header);

/* How the loop accumulates into `r`, which is one of the registers that are `carried` from iteration to
 * iteration. */
struct reduction reduction_find(const struct vector_loop *loop, unsigned r, registers carried);
