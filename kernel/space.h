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

struct space {
    struct page_table table;
    word satp;
    struct account *account;
    unsigned stale_harts; /* see tlb.h */
    word version;         /* counts the changes to valid entries */
    struct area anon, messages;
};

/* Has the kernel half alone. A hart is in it when it runs no process. */
extern struct space kernel_space;

/* Gives `root` the kernel half, and `header` at PROCESS_AREA. The account must be able to pay for the tables.
 */
void space_init(struct space *space, struct account *account, unsigned asid, pte *root, void *header);

/* Frees every frame but the header. No hart may be in the space, and no loan open. */
void space_destroy(struct space *space);

/* The mapping calls. They check every argument, and change nothing if they fail. */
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

/* Changes the entry of a page whose table exists, and flushes it on this hart. */
void space_set(struct space *space, word va, pte value);

static inline pte space_get(const struct space *space, word va) { return *pt_find(&space->table, va).entry; }

#define FOR_EACH_PAGE(offset, len) for (word offset = 0; offset < (len); offset += PAGE_SIZE)
