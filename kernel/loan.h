/* Pages that travel with a message.
 *
 *     loan_open -+- loan_cancel                                         never delivered
 *                +- loan_deliver -+                                     a transfer ends here
 *                                 +- loan_return                        the reply
 *                                 +- loan_abandon - loan_discard        the lender died first
 *
 * A borrower pays for the pages while it has them. So it can keep them if the lender and its budget go, and
 * no client can crash a server by dying. */
#pragma once

#include "kernel/space.h"

struct loan {
    word va, len; /* in the lender's space */
    enum page_mode mode;
};

/* Checks what a program asked for, and takes the pages out of the lender's reach. */
enum error loan_open(struct space *lender, word va, word len, word mode, struct loan *out);
void loan_cancel(struct space *lender, const struct loan *loan);

/* Maps the pages in the receiver's message area, at `*va`. Changes nothing if it fails. */
enum error loan_deliver(struct space *lender, const struct loan *loan, struct space *receiver, word *va);

void loan_return(struct space *lender, const struct loan *loan, struct space *borrower, word va);
void loan_abandon(struct space *lender, const struct loan *loan);
void loan_discard(struct space *borrower, word va, word len);
