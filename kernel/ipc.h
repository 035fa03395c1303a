/* Endpoints and messages. A message goes from one thread's saved registers to another's when both are there,
 * so the kernel stores none.
 *
 * The exceptions are notices, which the kernel itself sends and cannot wait with: a process's end and a
 * device's interrupt. Each source of them subscribes first, which books it a place in the endpoint's own
 * page. */
#pragma once

#include "kernel/process.h"

struct notice {
    word badge, kind;
    word words[MESSAGE_WORDS];
};

struct endpoint {
    struct object object;
    struct list senders, receivers; /* at least one is empty */
    unsigned subscribers;
    unsigned first_notice, notice_count;
    struct notice notices[MAX_NOTICES];
};

_Static_assert(sizeof(struct endpoint) <= PAGE_SIZE, "an endpoint is one page");

/* For object_reap(): fails one waiting thread's call. Returns true if there was none. */
bool endpoint_reap(struct endpoint *endpoint);

/* Ends a call with no reply: returns the loan, wakes the client with ERR_DEAD and frees the handle. */
void ipc_fail_call(struct process *server, struct handle *call);

/* Settles the loan of a stopped thread. The server may have closed its `call` by now. */
void ipc_settle_loan(struct thread *thread);

/* Finds an endpoint of the calling process that can take one more subscriber. */
enum error notice_lookup(word number, struct handle **out);
void notice_subscribe(struct handle *subscription, const struct handle *endpoint);

/* These do nothing without a subscription, or if its endpoint has ended. */
void notice_post(const struct handle *subscription, enum message_kind kind, const word words[MESSAGE_WORDS]);
void notice_unsubscribe(struct handle *subscription);

/* Whether an interrupt's notice is still unread. A subscriber has one place, so it must not post another yet.
 */
bool notice_has_interrupt(const struct handle *subscription, word irq);
