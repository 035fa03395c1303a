/* Ecalls that translated code may pass straight to a C function, without the hart's ecall function. That one
 * must serve them in the same way, since not every host has this path. Such a function changes no register
 * but its result, and may find s0 to s11 and fcsr out of date. */
#pragma once

/* Offsets from struct context, for the stubs. */
#define HART_HOST_FPU (-48)
#define DIRECT_FIRST (-32)
#define DIRECT_SPAN (-24)
#define DIRECT_TABLE (-16)
#define DIRECT_ARGUMENT (-8)
#define CONTEXT_REQUEST 527
#define CONTEXT_FP_OFF 534
#define CONTEXT_RESERVED_TAG 536
#define DIRECT_STRIDE 8

#ifndef __ASSEMBLER__

#include "core/native.h"

struct direct_call {
    void (*function)(void); /* called as function(argument, cpu, user); or NULL */
    void *user;
};

/* Number `first + n`, for n below `span`, goes to table[n / DIRECT_STRIDE]. */
struct direct_calls {
    _Alignas(16) uint64_t first;
    uint64_t span;
    const struct direct_call *table;
    void *argument;
};

_Static_assert(offsetof(struct context, limit) + LIMIT_REQUEST_BYTE == CONTEXT_REQUEST &&
                   offsetof(struct context, fp_limit) + LIMIT_OWN_BYTE == CONTEXT_FP_OFF &&
                   LIMIT_FP_OFF == 2 && offsetof(struct context, reserved_tag) == CONTEXT_RESERVED_TAG &&
                   sizeof(struct direct_call) == 2 * DIRECT_STRIDE &&
                   sizeof(struct direct_calls) == -DIRECT_FIRST,
               "the stubs and these structures must agree");

#endif
