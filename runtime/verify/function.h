/* The check of one function. A host's decoder reads it from start to end, and reports what each instruction
 * does. function.c judges the accesses at once, and then walks the graph of the STEPS: the instructions that
 * branch or that use the stack. */
#pragma once

#include "core/baseline.h"
#include "verify/rules.h"
#include "verify/verify.h"

#include <string.h>

struct step {
    uint32_t at;
    uint32_t first_edge; /* its edges end where the next step's start */
    int32_t growth;      /* of the frame */
    uint32_t reach;      /* the frame must have this many bytes */
    bool leaves, is_table;

    int32_t depth;    /* of the frame before it, or UNREACHED */
    uint32_t waiting; /* edges that come to it, but not past a safepoint */
};

enum edge_kind { EDGE_NEXT, EDGE_JUMP, EDGE_TO_TABLE };

struct edge {
    uint32_t to; /* an offset; once it has been followed, a step */
    uint8_t kind;
    bool passes_safepoint; /* is taken only while the hart has no request */
};

/* A decoder may read this far from where an instruction starts. Beyond the function it finds zeroes. */
enum { LOOK_AHEAD = 64 };

/* Offsets count from the function's entry. */
struct check {
    const struct verify_code *code;
    uint32_t entry; /* in the code */
    const uint8_t *bytes;
    uint32_t size, at;
    bool has_fpu; /* the prologue has switched the FPU to the guest */
    enum rule broken;

    uint32_t masked;        /* a bit for each register that may be the base of a guest access */
    uint32_t masked_at[16]; /* which holds if control has come straight from there */

    uint32_t *landings; /* for each byte: 0 if no jump may go there, or else 1 + the next step */
    struct step *steps;
    struct edge *edges;
    uint32_t *queue;
    uint32_t step_count, edge_count;
};

/* What a host has to say. The decoders return how many bytes they have read. */
struct decoder {
    uint32_t lead_in;   /* the bytes of a prologue that come before the entry */
    uint32_t alignment; /* of an instruction */
    uint32_t (*prologue)(struct check *c, const uint8_t *lead_in);
    uint32_t (*region_prologue)(struct check *c);
    uint32_t (*instruction)(struct check *c, const uint8_t *at);
};

extern const struct decoder x86_64_decoder, aarch64_decoder;

static inline bool is_region(const struct check *c) { return c->code->region_targets; }

static inline bool require(struct check *c, bool holds, enum rule rule)
{
    return rule_require(&c->broken, holds, rule);
}

/* A little-endian number, sign-extended from `size` bytes. */
static inline int64_t read_signed(const uint8_t *at, unsigned size)
{
    uint64_t bits;
    memcpy(&bits, at, sizeof bits);
    return size ? (int64_t)(bits << (64 - 8 * size)) >> (64 - 8 * size) : 0;
}

/* ---- Accesses ---- */

struct access {
    int64_t offset;
    unsigned width;
    bool writes;
};

void check_masks(struct check *c, unsigned r); /* the instruction leaves a register masked */
void check_guest(struct check *c, unsigned base, struct access a);
void check_context(struct check *c, struct access a);
void check_frame(struct check *c, struct access a);
bool check_constant(struct check *c, struct access a); /* the offset is in the code */

/* The pointer of an indirect call or jump: at an offset in the context, or a link at an offset in the code.
 */
void check_helper(struct check *c, int64_t offset);
void check_link(struct check *c, int64_t offset, bool is_call);

/* ---- Control ---- */

enum branch {
    BRANCH_ALWAYS,
    BRANCH_IF,
    BRANCH_IF_REQUEST, /* the two ways to write a safepoint */
    BRANCH_IF_NO_REQUEST,
};

void check_grows(struct check *c, int32_t bytes);
void check_branch(struct check *c, enum branch how, int64_t target);
void check_call(struct check *c, int64_t target);
void check_leaves(struct check *c); /* by a return, or an indirect jump */

/* A jump table is a trapping instruction of `mark_size` bytes, a count, and offsets from the first of them. A
 * jump names the mark. check_table() returns the size of it all. */
void check_table_jump(struct check *c, int64_t mark);
uint32_t check_table(struct check *c, unsigned mark_size, unsigned entry_size);

bool is_function_start(const struct verify_code *code, int64_t offset);
