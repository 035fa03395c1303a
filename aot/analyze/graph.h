/* A function as basic blocks, and what is known about them before any code is emitted. */
#pragma once

#include "aot/discover/function.h"

/* If-conversion: a branch around a few instructions becomes a GUARD, its two arms, and a JOIN that selects
 * their results. */
enum role { ROLE_PLAIN, ROLE_GUARD, ROLE_IF_NOT_TAKEN, ROLE_IF_TAKEN, ROLE_JOIN };

struct step {
    uint64_t pc;
    struct insn insn; /* of length 0 for a JOIN or a model */
    struct model model;
    registers reads, writes;
    uint8_t role;
    bool raises_nothing;    /* a comparison whose flags the next instruction took back */
    bool has_known_address; /* rs1 is from an auipc in this block, and with the immediate gives `address` */
    uint64_t address;
    uint32_t in_both_arms; /* for a JOIN: the registers that both write */
};

enum { NO_LOOP = -1 };

struct block {
    uint64_t pc, target;
    uint32_t first_step, step_count;
    enum ending ending;
    bool inlined, returned_to;
    registers exposed;   /* what its ending lets other code observe */
    int32_t *successors; /* `next`, then `taken`; or the cases */
    int32_t *predecessors;

    /* From graph_find_loops(). */
    bool is_header;    /* the target of a back edge */
    bool is_cold;      /* leads only to where the program is not expected to go on */
    int32_t loop;      /* the header of the innermost loop that holds this block, which may be itself */
    int32_t outer;     /* for a header: that of the loop around its own */
    int32_t loop_size; /* for a header: the blocks of its loop */
    bool is_osr_entry;
    double frequency;  /* a guess, for one call of the function */
    double taken_odds; /* of a branch */

    /* From graph_find_loops() and merges_find(): it may stop for a signal, at its start or part-way. */
    bool has_safepoint;

    /* From graph_place_registers(), for the block's start. */
    registers live;   /* may be observed before they are written */
    registers cached; /* are held in SSA values; the others are in the context */
    registers dirty;  /* are cached, and the context may be stale */

    /* From graph_eliminate_sign_extensions(), likewise. */
    registers words;         /* are cached as their low 32 bits */
    registers assumed_words; /* are taken to be sign-extended from those, here or later */
};

/* Blocks are in reverse postorder, so an edge is a back edge unless it goes to a higher index. */
struct graph {
    uint64_t entry;
    struct block *blocks;
    struct step *steps;
};

struct graph graph_build(const struct function *f, struct function *callees);
void graph_free(struct graph *g);

void graph_find_loops(struct graph *g);
bool graph_in_loop(const struct graph *g, int32_t block, int32_t header);

/* `hot` registers are cached after each call. With `precise`, all are live everywhere. */
void graph_place_registers(struct graph *g, registers hot, bool precise);

void graph_eliminate_sign_extensions(struct graph *g);

/* Whether its result is sign-extended from 32 bits, if `words` are. */
bool insn_gives_word(struct insn i, registers words);

/* What a step surely writes. */
static inline registers step_kills(const struct step *s)
{
    return s->role == ROLE_PLAIN ? s->writes : s->in_both_arms;
}

static inline registers observed_at_safepoint(const struct block *b)
{
    return b->has_safepoint ? OBSERVABLE : 0;
}

/* The runtime runs an instruction that it serves, so that one is as if after the block. */
static inline uint32_t block_own_steps(const struct block *b)
{
    return b->step_count - (b->ending == END_RUNTIME);
}

/* What is live at a safepoint just before a step of a block. */
registers graph_live_before(const struct graph *g, const struct block *b, uint32_t step);

/* Whether a block ends by giving all registers to other code. */
static inline bool block_exposes_registers(const struct block *b)
{
    return b->ending != END_FALL && b->ending != END_BRANCH && b->ending != END_SWITCH &&
           b->ending != END_CASES;
}
