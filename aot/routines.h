/* Library routines that are slow on RV64GC for want of instructions that the hosts have.
 *
 * Each is known by its code alone, and has a model that leaves every register and every byte of memory as
 * that code would, scratch registers and stack frame included. So no calling convention is assumed. A model
 * may decline a call, which then runs the code. */
#pragma once

#include "program.h"
#include "register_set.h"

enum routine {
    NO_ROUTINE,
    ROUTINE_CTZ,
    ROUTINE_CLZ,
    ROUTINE_MEMCPY,
    ROUTINE_MEMMOVE,
    ROUTINE_MEMSET,
    ROUTINE_STRLEN,
    ROUTINE_STRCMP,
    /* What memmove calls for the words in the middle: up or down, from an aligned source or merging two. */
    ROUTINE_WORDS_UP,
    ROUTINE_WORDS_UP_MERGED,
    ROUTINE_WORDS_DOWN,
    ROUTINE_WORDS_DOWN_MERGED,
    ROUTINE_COUNT
};

/* In a graph, a model is an instruction past the end of the table. It has the routine in `imm`, and in `rm`
 * the length that it was made for, or 0. Before it stand branches: quick tests, and if one is taken a full
 * one. A copy has a model for each way that it can go, and branches that choose it. `rs3` says which test or
 * way. */
enum { OP_MODEL_DOUBTS = OP_COUNT, OP_MODEL_DECLINES, OP_MODEL_WAY, OP_MODEL };
enum doubt { DOUBT_PAGES, DOUBT_SOURCE, DOUBT_FRAME };
enum copy_way { COPY_WORDS, COPY_ALIGNED, COPY_BYTES };
enum { COPY_USES_WORDS = 16 }; /* from this length on */

registers model_reads(struct insn i);
registers model_writes(struct insn i);

#define EACH_BYTE(byte) (UINT64_C(0x0101010101010101) * (byte))

struct routine_facts {
    uint64_t fingerprint;
    struct {
        uint8_t offset, op;
        int8_t imm;
    } telltale;              /* one of its instructions, which rules out nearly every other function */
    registers reads, writes; /* what it only may write, it reads too */
    enum {
        MODEL_ALWAYS,   /* takes every call */
        MODEL_OR_CODE,  /* may decline */
        MODEL_THEN_CODE /* only skips ahead */
    } use;
    uint64_t constants[2]; /* what the globals that it loads must be, if the model relies on that */
};

extern const struct routine_facts routine_facts[ROUTINE_COUNT];

/* Also adds all that the answer rests on to the program's `relied_on`. */
enum routine routine_at(struct program *p, uint64_t entry);

/* Where the first global that a routine loads is: the first load after an auipc. */
uint64_t routine_global(const struct program *p, uint64_t entry);
