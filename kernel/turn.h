/* Whose turn it is. Ready threads hang in a tree with the shape of the budgets, and each node serves its
 * members in rotation. So a budget gets one turn among its siblings, however many threads it holds.
 *
 * Invariant: a budget's node is among its parent's members exactly when it has members of its own. */
#pragma once

#include "kernel/list.h"

struct turn {
    struct turn *parent; /* NULL for the root */
    struct list link;    /* in the parent's `members` */
    struct list members; /* always empty for a thread */
};

static inline void turn_init(struct turn *turn, struct turn *parent)
{
    turn->parent = parent;
    list_init(&turn->link);
    list_init(&turn->members);
}

static inline void turn_join(struct turn *turn)
{
    for (; turn->parent && list_is_empty(&turn->link); turn = turn->parent)
        list_append(&turn->parent->members, &turn->link);
}

/* Harmless for a thread that is not ready. */
static inline void turn_leave(struct turn *turn)
{
    for (; turn->parent && list_is_empty(&turn->members); turn = turn->parent) list_remove(&turn->link);
}

/* Takes the next thread's node out of a tree that has one. */
static inline struct turn *turn_take(struct turn *turn)
{
    while (!list_is_empty(&turn->members)) {
        turn = CONTAINER(turn->members.next, struct turn, link);
        list_remove(&turn->link);
        list_append(&turn->parent->members, &turn->link);
    }
    turn_leave(turn);
    return turn;
}
