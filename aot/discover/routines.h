/* Library routines that are slow on RV64GC for want of instructions that the hosts have.
 *
 * Each is known by its code alone, and has a model that leaves every register and every byte of memory as
 * that code would, scratch registers and stack frame included. So no calling convention is assumed. A model
 * may decline a call, which then runs the code. */
#pragma once

#include "aot/discover/program.h"
#include "aot/discover/register_set.h"

enum routine {
    NO_ROUTINE,
    ROUTINE_CTZ,
    ROUTINE_CLZ,
    ROUTINE_MEMCPY,
    ROUTINE_MEMMOVE,
    ROUTINE_MEMSET,
    ROUTINE_STRLEN,
    ROUTINE_STRCMP,
    /* What memmove calls for the doublewords in the middle: up or down, from an aligned source or merging
       two. */
    ROUTINE_WORDCOPY_UP,
    ROUTINE_WORDCOPY_UP_MERGED,
    ROUTINE_WORDCOPY_DOWN,
    ROUTINE_WORDCOPY_DOWN_MERGED,
    ROUTINE_COUNT
};

/* A model is a few nodes of a function's graph. Quick tests come first, and if one fails, a full test that
 * may decline the call. A copy has a body for each path through its code, and tests that choose one. */
enum model_part { NO_MODEL, MODEL_QUICK_TEST, MODEL_FULL_TEST, MODEL_PATH_TEST, MODEL_BODY };
enum hazard {
    HAZARD_PAGES,
    HAZARD_SOURCE,
    HAZARD_FRAME
}; /* crosses a page; overwrites its source; its frame */
enum copy_path { COPY_MERGED, COPY_ALIGNED, COPY_BYTES };
enum { MIN_WIDE_COPY = 16 }; /* the code copies less than this byte by byte */

struct model {
    uint8_t part, routine;
    uint8_t hazard; /* that a quick test looks for */
    uint8_t path;   /* of a path test or a body */
    uint8_t length; /* the one length that it was made for, or 0 */
};

registers model_reads(struct model model);
registers model_writes(struct model model);

#define EACH_BYTE(byte) (UINT64_C(0x0101010101010101) * (byte))

struct routine_facts {
    uint64_t fingerprint;
    struct {
        uint8_t offset;
        uint16_t op;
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
