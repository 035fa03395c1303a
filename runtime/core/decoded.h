/* A hart's cache of decoded instructions, by guest page. */
#pragma once

#include "core/hart.h"
#include "isa/insn.h"

/* One for each two bytes of guest code. */
struct slot {
    uint16_t handler;
    uint8_t rd, rs1, rs2;
    int32_t imm : 24; /* for an instruction that rounds: rs3 << 3 | rm */
};
_Static_assert(sizeof(struct slot) == 8, "");

enum {
    HANDLER_DECODE,    /* not decoded yet */
    HANDLER_NEXT_PAGE, /* past the end of this one */
    HANDLER_ENTRY,     /* native code can take over here */
    HANDLER_FIRST_OP,  /* then two for each op: compressed, and not */
};

enum { PAGE_SLOTS = RVBOX_PAGE_SIZE / 2 };

struct decoded_page {
    uint64_t address;
    struct slot *slots; /* NULL if unused */
};

enum { MAX_DECODED_PAGES = 2048 };

struct decoded_pages {
    struct decoded_page table[2 * MAX_DECODED_PAGES]; /* open addressing */
    uint32_t count, touched;                          /* of the storage: in use, and ever used */
    uint16_t indices[MAX_DECODED_PAGES];              /* where in the table each one is */
    struct slot storage[MAX_DECODED_PAGES][PAGE_SLOTS + 2];
};

struct decoded_pages *decoded_new(void);
void decoded_free(struct decoded_pages *pages);
void decoded_forget(struct decoded_pages *pages);

/* The slots of the page at `address`, or NULL if the guest may not execute it. Other pages may be forgotten.
 */
struct slot *decoded_find(rvbox_hart *hart, uint64_t address);

static inline size_t decoded_index(uint64_t address)
{
    return address / RVBOX_PAGE_SIZE % (2 * MAX_DECODED_PAGES);
}

static inline struct slot *decoded_page(rvbox_hart *hart, uint64_t address)
{
    const struct decoded_page *page = &hart->decoded->table[decoded_index(address)];
    return __builtin_expect(page->address == address && page->slots, true) ? page->slots
                                                                           : decoded_find(hart, address);
}

/* Whether the instruction at `pc` writes to memory. */
bool instruction_stores(rvbox_sandbox *box, uint64_t pc);
