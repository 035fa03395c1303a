/* What the parts of the baseline compiler share. operations.c turns one instruction's meaning into a few
 * operations, the host's file emits each, and region.c joins the instructions. */
#pragma once

#include "baseline/buffer.h"
#include "isa/softfloat.h"

/* Guest and host registers are both numbered with the floating-point ones from here. */
enum { FIRST_FLOAT = 32, REGISTER_COUNT = 64 };

/* For each guest register, 1 more than its host register, or 0 if it is in the context. */
struct placement {
    uint8_t host[REGISTER_COUNT];
};

struct operand {
    enum { CONSTANT, IN_REGISTER, IN_CONTEXT, RESULT } place;
    int64_t n; /* the constant, the host's register, the offset in struct context, or which operation */
};

static inline struct operand immediate(int64_t n) { return (struct operand){ CONSTANT, n }; }
static inline struct operand in_register(int r) { return (struct operand){ IN_REGISTER, r }; }
static inline bool is_register(struct operand o, int r) { return o.place == IN_REGISTER && o.n == r; }
#define FIELD(name) ((struct operand){ IN_CONTEXT, offsetof(struct context, name) })

static inline struct operand in_context(unsigned r)
{
    size_t first = r < FIRST_FLOAT ? offsetof(struct context, cpu.x) : offsetof(struct context, cpu.f);
    return (struct operand){ IN_CONTEXT, (int64_t)(first + 8 * (r % FIRST_FLOAT)) };
}

/* Unless a line says otherwise, these are the vocabulary's operations of the same name. */
enum kind {
    DO_MOVE, /* between any two places; only a field of the context may have 32 bits */
    DO_ADD,
    DO_SUB,
    DO_MUL,
    DO_AND,
    DO_OR,
    DO_XOR,
    DO_MUL_HIGH,
    DO_QUOTIENT, /* these two never divide by 0 or -1 */
    DO_RESIDUE,
    DO_SHIFT_LEFT,
    DO_SHIFT_RIGHT,
    DO_ROTATE_RIGHT,
    DO_EXTEND,
    DO_LEADING_ZEROS,
    DO_TRAILING_ZEROS,
    DO_COUNT_ONES,
    DO_SWAP_BYTES,
    DO_COMPARE,
    DO_CHOOSE,
    DO_LOAD,  /* from a, at the offset b, and extends */
    DO_STORE, /* c */
    DO_COMPARE_EXCHANGE,
    DO_FENCE,
    DO_STEP_IF, /* leaves the instruction to the interpreter if the comparison holds */
    DO_FFLAGS,
    DO_BOX,
    DO_FLOAT, /* in the FPU's rounding mode. It converts only between a number and a 64-bit integer that fits.
               */
};

enum fence { FENCE_AFTER_LOAD, FENCE_BUT_STORE_LOAD, FENCE_ALL };

/* An operation that meets a case in which the host differs from RISC-V also leaves it to the interpreter. */
struct operation {
    uint8_t kind, bits;
    uint8_t how; /* an enum comparison, fence or fp_op */
    uint8_t rm;
    bool is_signed;
    uint16_t spill;             /* where in the context a later operation needs the result, or 0 */
    struct operand to, a, b, c; /* `to` is a register, but in a move */
};

enum { MAX_OPERATIONS = 24 };

/* One guest instruction. */
struct instruction {
    uint64_t pc, mask;
    const struct placement *placement;
    uint32_t boxed;      /* the floating-point registers that are known to hold a single */
    struct operand base; /* a CONSTANT if this is a jalr whose only source is known */
    enum { GOES_ON, MAY_BRANCH, LEAVES, CALLS_HOST, IS_INTERPRETED } ending;
    struct operand target;
    struct operation condition;
    unsigned count, spills;
    struct operation operations[MAX_OPERATIONS];
};

/* Sets `ending` and all after it, and updates `boxed`. */
void operations_record(struct instruction *out, struct insn i);

/* False for one that ends a stretch. The second half of an instruction counts as going on. */
static inline bool insn_goes_on(struct insn i)
{
    return !i.length || (i.op && i.op != OP_ecall && !(format_properties(i.format) & JUMPS));
}

/* Instructions that follow one another with no jump, by halfword. */
enum { MAX_STRETCH = 1024 };
struct stretch {
    uint64_t start;
    unsigned length;
    struct half {
        struct insn insn; /* its length is 0 in the second half of one */
        int16_t loops;    /* how many it is in */
        bool is_target;   /* of a branch in the stretch */
        uint8_t *label;
    } halves[MAX_STRETCH + 2];
};

/* Marks the loops and targets. */
void stretch_analyze(struct stretch *stretch);

/* Returns the end of the SPAN at `start`: a nest of loops, or else a block. If other registers than the
 * standard ones would serve it better, fills in `better` and sets `*is_better`. */
unsigned stretch_next_span(const struct stretch *stretch, unsigned start, struct placement *better,
                           bool *is_better);

/* Compiles what can be reached from `pc` by direct jumps, and returns its entry. NULL if the guest's code
 * vanished meanwhile. */
const uint8_t *region_compile(struct baseline *baseline, const rvbox_sandbox *box, struct page *page,
                              uint64_t pc);

/* ---- In the host's file ---- */

/* A SITE is a jump or branch whose target is filled in later. */
struct emitter {
    uint8_t *at;
    ptrdiff_t to_executable; /* from the view that is written */
    const struct link *links;
    uint64_t mask;
    uint8_t *steps[MAX_OPERATIONS]; /* this instruction's sites that lead to the interpreter */
    unsigned step_count;
};

static inline void step_from(struct emitter *e, uint8_t *site) { e->steps[e->step_count++] = site; }

/* Holds at every label. */
extern const struct placement standard_placement;

/* The registers in which an operation passes its result to the next. */
extern const uint8_t host_accumulator, host_float_accumulator;

/* False if this CPU has no instruction for it. */
bool host_emit(struct emitter *e, const struct operation *o);

/* A region starts with a safepoint, whose first bytes come before the entry. */
void host_prologue(struct emitter *e);
extern const uint8_t host_lead_in;

/* These return a site. */
uint8_t *host_branch(struct emitter *e, enum comparison how, struct operand a, struct operand b);
uint8_t *host_jump(struct emitter *e);
uint8_t *host_safepoint(struct emitter *e);                   /* taken if it fails */
uint8_t *host_count_down(struct emitter *e, unsigned weight); /* taken if the count has run out */

/* False if a branch cannot reach that far. */
bool host_patch(uint8_t *site, const uint8_t *target);

/* Leaves through a link; without one, through that of the pc in the accumulator. A call returns a site, which
 * is taken if the callee returns to another address than ra had. */
void host_jump_through(struct emitter *e, const struct link *link);
uint8_t *host_call_through(struct emitter *e, const struct link *link);
void host_return(struct emitter *e);

/* Calls a routine that acts on the pc in the accumulator. */
void host_call_routine(struct emitter *e, enum routine routine);
