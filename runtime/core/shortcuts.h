/* Ecalls that the stub of translated code may pass straight to a C function, without the hart's ecall
 * function. That must serve them in the same way, since the stub takes the shortcut only where it can. Such a
 * function changes no register but its result, and may find s0 to s11 and fcsr out of date. */
#pragma once

/* Offsets from struct context, for the stubs. */
#define HART_HOST_FPU (-48)
#define SHORTCUTS_FIRST (-32)
#define SHORTCUTS_SPAN (-24)
#define SHORTCUTS_TABLE (-16)
#define SHORTCUTS_INSTANCE (-8)
#define CONTEXT_POKED 527
#define CONTEXT_FP_OFF 534
#define CONTEXT_RESERVED_TAG 536
#define SHORTCUT_STRIDE 8

#ifndef __ASSEMBLER__

#include "core/native.h"

struct shortcut {
    rvbox_host_fn *function; /* or NULL */
    void *user;
};

/* Number `first + n`, for n below `span`, goes to table[n / SHORTCUT_STRIDE]. */
struct shortcuts {
    _Alignas(16) uint64_t first;
    uint64_t span;
    const struct shortcut *table;
    rvbox_instance *instance;
};

_Static_assert(offsetof(struct context, limit) + LIMIT_POKED_BYTE == CONTEXT_POKED &&
                   offsetof(struct context, fp_limit) + LIMIT_OWN_BYTE == CONTEXT_FP_OFF &&
                   LIMIT_FP_OFF == 2 && offsetof(struct context, reserved_tag) == CONTEXT_RESERVED_TAG &&
                   sizeof(struct shortcut) == 2 * SHORTCUT_STRIDE &&
                   sizeof(struct shortcuts) == -SHORTCUTS_FIRST,
               "the stubs and these structures must agree");

#endif
