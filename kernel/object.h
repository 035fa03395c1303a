/* Kernel objects, and the handles by which programs name them.
 *
 * Objects form one tree: a budget owns the processes that run in it, and a process owns the budgets and
 * endpoints that it made. An object ends with its owner, and its handles then go dead, so nothing is counted
 * and nothing that another process holds can keep memory from coming back.
 *
 * An object ends in two phases. All that runs in it stops at once; then the reaper frees it, a step at a
 * time. */
#pragma once

#include "kernel/list.h"
#include "kernel/shared/syscall.h"

enum object_type {
    TYPE_NONE, /* of a free handle */
    TYPE_BUDGET,
    TYPE_PROCESS, /* a handle to one lasts only until it starts */
    TYPE_ENDPOINT,
    TYPE_DEVICE,
    TYPE_CALL, /* of a handle alone: the duty to answer a call */
};

/* The first member of each kind of object. */
struct object {
    enum object_type type;
    struct object *owner;
    struct list sibling; /* in the owner's `owned` */
    struct list owned, handles;
    bool is_dying;
    struct list doomed;  /* among the trees that the reaper has yet to free */
    struct list waiters; /* the threads that wait for that */
};

struct handle {
    uint8_t type, rights;
    union {
        struct {
            struct object *object; /* NULL once it has ended */
            struct list link;      /* in the object's `handles` */
            word badge;
        };
        struct {
            struct thread *client; /* NULL once it has died */
            word loan_va, loan_len;
        };
    };
};

struct process;

void object_init(struct object *object, enum object_type type, struct object *owner);

/* Ends an object and all that it owns. The calling thread dies with them, or waits until they are free. */
void object_destroy(struct object *object);

/* Marks an object as dying, and makes every handle to it dead. */
void object_revoke(struct object *object);

/* Does one step of freeing what has been destroyed. Returns false if nothing is left. */
bool object_reap(void);

void handle_bind(struct handle *handle, struct object *object, unsigned rights, word badge);
static inline void handle_copy(struct handle *to, const struct handle *from)
{
    handle_bind(to, from->object, from->rights, from->badge);
}
void handle_unbind(struct handle *handle);

/* The lowest free handle after number `after`, or NO_HANDLE. */
word handle_find_free(const struct process *process, word after);

/* Finds a live handle of the calling process. */
enum error handle_lookup(word number, enum object_type type, unsigned rights, struct handle **out);

/* Finds a live handle of which there may be copies: one to a budget, an endpoint or a device. */
enum error handle_lookup_shareable(struct process *process, word number, struct handle **out);

void handle_close(struct process *process, struct handle *handle);
