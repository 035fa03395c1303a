/* Budgets. A new one is carved out of its maker's, whole, so what a budget allows is always there to be had.
 */
#pragma once

#include "kernel/frame.h"
#include "kernel/object.h"
#include "kernel/turn.h"

struct budget {
    struct object object;
    struct budget *parent; /* NULL for the root */
    struct account frames, processes;
    struct turn turn;
};

extern struct budget root_budget;

/* Gives the root all free frames, and the `frames_in_use` that the loader gave the first process.
 */
void budget_init_root(word frames_in_use);

/* Finds a budget by the calling process's handle, or by OWN_BUDGET. */
enum error budget_lookup(word number, struct budget **out);

static inline bool budget_is_dying(const struct budget *budget)
{
    return budget->object.is_dying || (budget->object.owner && budget->object.owner->is_dying);
}

/* For object_reap(): gives an empty budget's allowance back. */
void budget_return(struct budget *budget);
