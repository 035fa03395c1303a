/* Address spaces. The page tables are the only record of what a space holds.
 *
 * Invariant: a frame is owned by exactly one entry of one space, and charged to that space's account. While
 * it is borrowed, a second entry names it and the borrower is charged too. Tables stay until the space ends.
 */
#pragma once

#include "kernel/frame.h"
#include "kernel/shared/syscall.h"

enum {
    SPACE_FRAMES = LEVELS
}; /* what a new space costs: its root, and the tables down to the process area */

/* Where the kernel chooses addresses. A search starts from the last choice. */
struct area {
    word start, end, last;
};

#ifndef STEP_PAGES /* host tests choose fewer */
#define STEP_PAGES 512
#endif

/* How far a mapping call has come. A program that changes its own ecall can make one call inherit another's,
 * so no step relies on it for safety. */
struct progress {
    struct search {
        word va, free_len;
        bool has_wrapped;
    } search;
    struct survey {
        word frames, tables;
        bool is_busy;   /* a page of the source is not the process's to change */
        bool has_holes; /* in the source */
        bool is_taken;  /* a page of the destination is mapped */
    } survey;
    bool is_surveyed;
    word done; /* bytes, first of the survey and then of the change */
};

struct space {
    struct page_table table;
    word satp;
    struct account *account;
    unsigned stale_harts; /* see tlb.h */
    word version;         /* counts the changes to valid entries */
    struct area anon, messages;
    struct progress progress;
};

/* Has the kernel half alone. A hart is in it when it runs no process. */
extern struct space kernel_space;

/* Gives `root` the kernel half, and `header` at PROCESS_AREA. The account must be able to pay for the tables.
 */
void space_init(struct space *space, struct account *account, unsigned asid, pte *root, void *header);

/* Frees one table and the frames that it names, the header excepted. Returns true if that was the root. No
 * hart may be in the space, and no loan open. */
bool space_reap(struct space *space);

/* The mapping calls. They check every argument, and change nothing if they fail. Each works on STEP_PAGES at
 * a time, and gives ERR_AGAIN until it is done; the caller then zeroes the first space's `progress`. */
enum error space_map_anon(struct space *space, word len, word perms, word *va);
enum error space_map_fixed(struct space *space, word va, word len, word perms);
enum error space_unmap(struct space *space, word va, word len);
enum error space_protect(struct space *space, word va, word len, word perms);
enum error space_move(struct space *from, word from_va, struct space *to, word to_va, word len, word perms);

/* Readies a page for an access with `perms`, which backs it if it is a reservation. Fails with ERR_FAULT or
 * ERR_NO_MEMORY. */
enum error space_touch(struct space *space, word va, unsigned perms);

/* The kernel's only way to user memory: a walk of the tables, then the physmap. */
enum error space_copy_in(struct space *space, void *to, word from, word len);
enum error space_copy_out(struct space *space, word to, const void *from, word len);

/* The steps of which the mapping calls are made, for loans and devices. */

static inline bool range_is_valid(word va, word len)
{
    return len && (va | len) % PAGE_SIZE == 0 && span_fits(va, len, USER_AREA_END);
}

/* Finds `len` free bytes in `area`, and checks that the account can pay for their tables and `frames` more.
 */
enum error space_find_room(const struct space *space, const struct area *area, word len, word frames,
                           word *va);

/* Adds the tables that a range lacks. The account must be able to pay for them. */
void space_add_tables(struct space *space, word va, word len);

/* Frees a range whose pages are all the space's own. */
void space_discard(struct space *space, word va, word len);

/* Changes the entry of a page whose table exists, and flushes it on this hart. */
void space_set(struct space *space, word va, pte value);

static inline pte space_get(const struct space *space, word va) { return *pt_find(&space->table, va).entry; }

#define FOR_EACH_PAGE(offset, len) for (word offset = 0; offset < (len); offset += PAGE_SIZE)
