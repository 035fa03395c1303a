/* A guest ELF file, and the hints in it about where its functions are. No hint has to be right: a wrong one
 * costs speed, or the time to translate something that never runs. */
#pragma once

#include "elf/file.h"
#include "isa/insn.h"

enum mark {
    MARK_INSN = 1,       /* reading the code straight through finds an instruction here */
    MARK_DETACHED = 2,   /* and the one before it need not run into it */
    MARK_BOUNDARY = 4,   /* surely the start of a function */
    MARK_TAKEN = 8,      /* something holds this address */
    MARK_LOOP = 16,      /* the target of a backward branch */
    MARK_LABEL = 32,     /* a computed jump within a function goes here */
    MARK_COVERED = 64,   /* part of a function that has been found */
    MARK_FUNCTION = 128, /* the start of one */
    MARK_CUT = 256,      /* where a function goes on as another: past an early exit or a model */
    MARK_PIECE = 512,    /* an entry point of a piece of an enormous function */
};

struct span {
    uint64_t start, end;
};

struct pointer {
    uint64_t key, value; /* where it is stored; what relocation makes it */
};

/* Addresses are as linked. The lists are sorted. */
struct program {
    struct elf_file file;
    struct span *code;
    uint64_t origin, end; /* of all the code */
    uint16_t *marks;      /* for each two bytes from the origin */
    uint64_t *roots;      /* where the outside may enter */
    uint64_t *boundaries;
    uint64_t *taken;      /* code addresses that are MARK_TAKEN */
    uint64_t *referenced; /* all addresses that the code computes */
    struct pointer *relocated;
    struct span *relied_on; /* unsorted: bytes besides the functions' own that the translation depends on */
    bool precise;
};

rvbox_status program_open(const uint8_t *file, size_t size, struct program *out);
void program_close(struct program *p);

/* Reads `bits` as a load would once the file is relocated to its link addresses. */
bool program_read(struct program *p, uint64_t address, unsigned bits, bool is_signed, uint64_t *out);

bool program_holds(const struct program *p, uint64_t address);

/* Has length 0 unless the whole instruction is in executable code. */
struct insn program_insn(const struct program *p, uint64_t pc);

static inline unsigned program_marks(const struct program *p, uint64_t pc)
{
    return pc >= p->origin && pc < p->end && pc % 2 == 0 ? p->marks[(pc - p->origin) / 2] : 0;
}

static inline void program_mark(struct program *p, uint64_t pc, unsigned marks)
{
    if (pc >= p->origin && pc < p->end && pc % 2 == 0) p->marks[(pc - p->origin) / 2] |= marks;
}

static inline bool insn_opens_frame(struct insn i)
{
    return i.op == OP_addi && i.rd == X_SP && i.rs1 == X_SP && i.imm < 0;
}

/* Fills in the marks and the lists. */
void program_find_hints(struct program *p);
