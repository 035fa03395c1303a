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

/* For object_destroy(). */
void budget_free(struct budget *budget);
