/* Constant propagation by guesswork: guesses at what registers hold, along the first path that reaches an
 * instruction. They find jump tables, and tell a tail call from a jump within a function. */
#pragma once

#include "aot/discover/program.h"

struct guess {
    enum {
        GUESS_UNKNOWN,
        GUESS_NUMBER,
        GUESS_ADDRESS,
        GUESS_STACK,   /* sp at the function's entry, plus `value` */
        GUESS_INDEXED, /* `value` plus something */
        GUESS_ENTRY,   /* `value` plus an entry of the table at `table` */
    } kind;
    uint8_t bits; /* of an entry */
    bool is_signed;
    uint64_t value, table;
};

struct guesses {
    struct guess x[32];
};

/* What a function has stored in its frame, by offset. */
struct spill {
    uint64_t key;
    struct guess value;
};

void guess_step(struct program *p, struct guesses *g, struct spill **spills, struct insn i, uint64_t pc);
void guess_call(struct guesses *g);

static inline bool guess_frame_is_closed(const struct guesses *g)
{
    return g->x[X_SP].kind == GUESS_STACK && !g->x[X_SP].value;
}

/* Where a computed jump through `target` may go within a function's `range`: a sorted list. */
uint64_t *guess_jump_targets(struct program *p, struct guess target, struct span range, bool frame_is_closed);
