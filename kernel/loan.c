#include "kernel/loan.h"

#include "kernel/shared/board.h"
#include "kernel/tlb.h"

/* Inlined, these would make every message without pages save the many registers that they need. */
#define OUT_OF_LINE __attribute__((noinline))

static unsigned perms_of(enum page_mode mode) { return mode == PAGES_LEND_READ ? PERM_R : PERM_R | PERM_W; }

static void change_state(struct space *space, word va, word len, enum page_state from, enum page_state to)
{
    FOR_EACH_PAGE (offset, len) {
        pte entry = space_get(space, va + offset);
        ASSERT(pte_state(entry) == from);
        space_set(space, va + offset, to == PAGE_EMPTY ? (pte){ 0 } : pte_with_state(entry, to));
    }
}

OUT_OF_LINE enum error loan_open(struct space *lender, word va, word len, word mode, struct loan *out)
{
    if (!range_is_valid(va, len) || len > MAX_MESSAGE_LEN) return ERR_RANGE;
    if (mode > PAGES_TRANSFER) return ERR_INVALID;
    FOR_EACH_PAGE (offset, len) {
        enum error error = space_touch(lender, va + offset, perms_of(mode));
        if (error) return error;
        if (pte_state(space_get(lender, va + offset)) != PAGE_OWNED) return ERR_BUSY;
    }
    change_state(lender, va, len, PAGE_OWNED, PAGE_LENT);
    tlb_shootdown(lender);
    *out = (struct loan){ va, len, mode };
    return OK;
}

OUT_OF_LINE void loan_cancel(struct space *lender, const struct loan *loan)
{
    change_state(lender, loan->va, loan->len, PAGE_LENT, PAGE_OWNED);
}

OUT_OF_LINE enum error loan_deliver(struct space *lender, const struct loan *loan, struct space *receiver,
                                    word *va)
{
    word frames = loan->len / PAGE_SIZE;
    enum error error = space_find_room(receiver, &receiver->messages, loan->len, frames, va);
    if (error) return error;
    receiver->messages.last = *va;
    account_charge(receiver->account, frames);
    space_add_tables(receiver, *va, loan->len);

    bool is_transfer = loan->mode == PAGES_TRANSFER;
    FOR_EACH_PAGE (offset, loan->len) {
        paddr frame = pte_target(space_get(lender, loan->va + offset));
        space_set(receiver, *va + offset,
                  pte_leaf(frame, perms_of(loan->mode), is_transfer ? PAGE_OWNED : PAGE_BORROWED));
    }
    if (is_transfer) loan_abandon(lender, loan);
    return OK;
}

OUT_OF_LINE void loan_return(struct space *lender, const struct loan *loan, struct space *borrower, word va)
{
    FOR_EACH_PAGE (offset, loan->len)
        ASSERT(pte_target(space_get(lender, loan->va + offset)).pa ==
               pte_target(space_get(borrower, va + offset)).pa);
    change_state(borrower, va, loan->len, PAGE_BORROWED, PAGE_EMPTY);
    tlb_shootdown(borrower);
    account_refund(borrower->account, loan->len / PAGE_SIZE);
    loan_cancel(lender, loan);
}

OUT_OF_LINE void loan_abandon(struct space *lender, const struct loan *loan)
{
    change_state(lender, loan->va, loan->len, PAGE_LENT, PAGE_EMPTY);
    account_refund(lender->account, loan->len / PAGE_SIZE);
}

OUT_OF_LINE void loan_discard(struct space *borrower, word va, word len)
{
    change_state(borrower, va, len, PAGE_BORROWED, PAGE_OWNED);
    space_discard(borrower, va, len);
}
