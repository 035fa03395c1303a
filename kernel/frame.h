/* Physical memory. Every frame is charged to an account.
 *
 * Invariant: the accounts together promise no more frames than exist, so an account that can pay for a frame
 * always gets one, whatever the others have taken. */
#pragma once

#include "kernel/shared/handoff.h"
#include "kernel/shared/pt.h"

struct account {
    word used, limit;
};

static inline bool account_can_pay(const struct account *account, word amount)
{
    return amount <= account->limit - account->used;
}
void account_charge(struct account *account, word amount); /* the caller has seen that it can pay */
void account_refund(struct account *account, word amount);

void frame_init(const struct handoff *boot);
word frame_free_count(void);
bool frame_is_ram(paddr address);

/* These return zeroed memory in the physmap, or NULL. Only a run can fail although the account can pay. */
void *frame_alloc(struct account *account);
void *frame_alloc_run(struct account *account, word count);

void frame_free(struct account *account, void *frame);
