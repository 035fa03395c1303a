/* A guest function: what can be reached from one entry without a call or a tail call. Functions may overlap.
 * Where one starts and ends decides only how fast it runs, since every way out is checked at run time. */
#pragma once

#include "aot/discover/routines.h"
#include "aot/options.h"

enum ending {
    END_FALL,      /* to `next` */
    END_BRANCH,    /* to `taken` or `next` */
    END_CALL,      /* calls `target`, which returns to `next` */
    END_TAIL,      /* jumps to the function at `target` */
    END_RETURN,    /* jumps to ra */
    END_SWITCH,    /* passes the target of its jump to `next`, which is an END_CASES */
    END_CASES,     /* goes to the one of its cases that is at that address; else as a computed END_TAIL */
    END_RUNTIME,   /* has the runtime carry out its instruction, then goes to `next` */
    END_SIDE_EXIT, /* goes to the dispatcher at its own pc */
};

/* A `target` that is known only at run time. */
#define COMPUTED UINT64_MAX

enum { NO_NODE = -1 };

/* A node of the control-flow graph: an instruction, a part of a model, or just an ending. */
struct node {
    uint64_t pc;
    uint64_t target; /* of a call or tail call; of END_CASES, an index into `cases` */
    struct insn insn;
    struct model model;
    uint8_t ending;
    bool returned_to; /* other code may jump here as if a call had returned */
    bool inlined;     /* a copy of another function's instruction */
    int32_t next, taken;
};

static inline bool node_is_empty(const struct node *n) { return !n->insn.length && !n->model.part; }
static inline registers node_reads(const struct node *n)
{
    return insn_reads(n->insn) | model_reads(n->model);
}
static inline registers node_writes(const struct node *n)
{
    return insn_writes(n->insn) | model_writes(n->model);
}

static inline struct node exit_node(enum ending ending, uint64_t pc)
{
    return (struct node){ .pc = pc, .target = pc, .ending = ending, .next = NO_NODE, .taken = NO_NODE };
}

struct function {
    uint64_t entry;     /* first, for by_address() */
    struct node *nodes; /* the first is the entry's; in a piece, an END_CASES of the entry */
    int32_t **cases;    /* lists of nodes, by ascending pc */
    registers ignores;  /* it writes these before anything can observe them */
    char *failure; /* why it could not be translated, in which case its code is only a side exit; or NULL */
    enum { RETURN_UNKNOWN, MAY_RETURN, NEVER_RETURNS } returns;
};

struct function function_build(struct program *p, uint64_t entry);

/* Adds a function to a list, which takes it over; if it is enormous, as several. */
void function_add_in_pieces(struct program *p, struct function whole, struct function **functions);
void function_free(struct function *f);

/* All functions of a program, by ascending entry. If a list of addresses is given, only those around them. */
struct function *discover_functions(struct program *p, const uint64_t *near);

/* Drops all functions but those that repay their translation, by the options' samples. */
void keep_hottest(struct function *functions, const struct translate_options *options);

/* The function with that entry, or NULL. */
struct function *function_at(struct function *functions, uint64_t entry);

/* Whether translated code leaves an instruction to the runtime. */
static inline bool insn_needs_runtime(struct insn i)
{
    return i.op == OP_illegal || i.format == FORMAT_SYSTEM || insn_has(i, STEPPED) ||
           (insn_has(i, ACCESSES_CSR) && csr_writes(i) && i.imm != CSR_FFLAGS);
}
