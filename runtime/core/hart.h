/* A guest thread. Each lives at the top of a mapping of its own, which is pooled:
 *
 *     [guard][saved state][headroom] floor [native stack] [struct rvbox_hart] */
#pragma once

#include "abi/trap.h"
#include "core/direct_calls.h"
#include "core/fault.h"
#include "core/platform.h"
#include "core/sandbox.h"
#include "core/vector.h"

#include <stdatomic.h>

enum {
    STACK_GUARD_SIZE = 64 << 10,
    SAVED_STATE_SIZE = 64 << 10, /* the host's registers at a fault, for rvbox_hart_retry() */
    /* Below the floor: a function that has just passed its first safepoint, a helper and a signal handler. */
    STACK_HEADROOM = NATIVE_MAX_FRAME + (128 << 10),
    NATIVE_STACK_SIZE = 1 << 20,
};

enum request { REQUEST_INTERRUPT = 1, REQUEST_STOP = 2, REQUEST_NEW_CODE = 4 };

struct rvbox_hart {
    rvbox_sandbox *box;
    rvbox_ecall_fn *ecall;
    void *user;
    atomic_uint requests;
    bool fp_on;       /* the FPU has the guest's rounding mode, and gathers its flags */
    bool can_reenter; /* the saved state and the native stack are those of the last trap */
    bool fp_on_at_trap;
    bool may_copy_pages; /* see native_copy() */
    bool entries_hidden; /* the interpreter has decoded over native entries that it could not take */
    uint64_t entry_ra;   /* where the outermost native frame returns to */

    struct code_map *code; /* what the target cache and the decoded pages were filled from */
    struct decoded_pages *decoded;
    uint64_t filled_targets; /* a bit for each 64th of the target cache that may be in use */

    struct host_fault host_fault;
    rvbox_hart_fault trap; /* TRAP_NONE while it runs */
    uint64_t *interpreter_ns;
    uint32_t jitter;  /* of the period of samples */
    rvbox_hart *next; /* in the sandbox, under its lock */

    struct vector_state vector;
    _Alignas(16) struct fpu host_fpu; /* while fp_on */
    struct direct_calls direct_calls;
    struct context context;
};
_Static_assert(offsetof(rvbox_hart, direct_calls) - DIRECT_FIRST == offsetof(rvbox_hart, context) &&
                   offsetof(rvbox_hart, host_fpu) - HART_HOST_FPU == offsetof(rvbox_hart, context),
               "the stubs and struct rvbox_hart must agree");

static inline rvbox_hart *hart_of(struct context *context)
{
    return (rvbox_hart *)((char *)context - offsetof(rvbox_hart, context));
}

static inline uint8_t *hart_saved_state(const rvbox_hart *hart)
{
    return (uint8_t *)hart->context.stack_top - NATIVE_STACK_SIZE - STACK_HEADROOM - SAVED_STATE_SIZE;
}

/* Past the end, so that no linked code has it. It wraps to the top of the stack, because a guest's unwinder
 * reads the bytes at a return address that it has no table for. */
static inline uint64_t return_address(const rvbox_sandbox *box)
{
    return 2 * box->config.size - box->config.page_size - 16;
}

/* Makes the hart's next safepoint fail. Safe from any thread and in a signal handler. */
static inline void hart_request(rvbox_hart *hart, enum request request)
{
    hart->requests |= request;
    __atomic_store_n(&hart->context.limit.bytes[LIMIT_REQUEST_BYTE], 1, __ATOMIC_SEQ_CST);
    __atomic_store_n(&hart->context.fp_limit.bytes[LIMIT_REQUEST_BYTE], 1, __ATOMIC_SEQ_CST);
}

static inline bool hart_has_request(const rvbox_hart *hart)
{
    return __atomic_load_n(&hart->context.limit.bytes[LIMIT_REQUEST_BYTE], __ATOMIC_RELAXED) |
           __atomic_load_n(&hart->context.fp_limit.bytes[LIMIT_REQUEST_BYTE], __ATOMIC_RELAXED);
}

/* RISC-V orders a load before the accesses that depend on it. Compiled C does not keep the guest's
 * dependencies, so it needs this barrier in their place. On x86-64 it is no instruction. */
static inline void hart_order_after_loads(const rvbox_hart *hart)
{
    if (!hart->context.is_alone) atomic_thread_fence(memory_order_acquire);
}

/* No host has a mode for ROUND_AWAY, and the modes above it trap: the interpreter takes both. */
static inline bool hart_can_run_native(const rvbox_hart *hart) { return hart->context.frm < ROUND_AWAY; }

static inline void hart_fp_on(rvbox_hart *hart)
{
    if (hart->fp_on) return;
    hart->fp_on = true;
    hart->context.fp_limit.bytes[LIMIT_OWN_BYTE] = 0;
    hart->host_fpu = fpu_get();
    /* Skips the slow write when the host's and the guest's inexact flags agree, as they soon do. */
    struct fpu guest = fpu_for_guest(hart->context.frm, hart->context.fflags & FLAG_NX);
    if (hart->context.flag_watch == WATCH_ON) guest = fpu_trapping(guest, ~hart->context.fflags);
    fpu_set(hart->host_fpu, guest);
}

/* See enum flag_watch. Starting to watch costs a signal, and so does each new flag; so it waits for many
 * reads. */
enum { READS_BEFORE_WATCH = 16384 };
void hart_watch_flags(rvbox_hart *hart);

static inline void hart_watch_later(rvbox_hart *hart)
{
    hart->context.flag_watch = WATCH_LATER;
    hart->context.reads_until_watch = READS_BEFORE_WATCH;
}

static inline void hart_fp_off(rvbox_hart *hart)
{
    if (!hart->fp_on) return;
    hart->fp_on = false;
    hart->context.fp_limit.bytes[LIMIT_OWN_BYTE] = LIMIT_FP_OFF;
    struct fpu guest = fpu_get();
    hart->context.fflags |= fpu_flags(guest);
    fpu_set(guest, hart->host_fpu);
}

static inline uint32_t hart_fflags(const rvbox_hart *hart)
{
    return (hart->context.fflags & FLAG_ALL) | (hart->fp_on ? fpu_flags(fpu_get()) : 0);
}

static inline void hart_set_fflags(rvbox_hart *hart, uint32_t flags)
{
    bool unwatched_is_cleared = hart->context.flag_watch == WATCH_ON && hart->context.fflags & ~flags;
    hart->context.fflags = flags & FLAG_ALL;
    if (!hart->fp_on) return;
    struct fpu fpu = fpu_get();
    if (unwatched_is_cleared) hart_watch_later(hart);
    if (unwatched_is_cleared || fpu_flags(fpu) & ~flags)
        fpu_set(fpu, fpu_for_guest(hart->context.frm, false));
}

static inline void hart_set_frm(rvbox_hart *hart, uint32_t frm)
{
    if ((frm & 7) != hart->context.frm) hart_fp_off(hart);
    hart->context.frm = frm & 7;
    if (hart->entries_hidden && hart_can_run_native(hart)) hart_request(hart, REQUEST_NEW_CODE);
}

/* A hart that belongs to no sandbox and has no code map. To run it, bind it, give it the sandbox's map, and
 * enlist it. */
rvbox_status hart_new_unbound(rvbox_ecall_fn *ecall, void *user, rvbox_hart **out);
void hart_free_unbound(rvbox_hart *hart);

/* The sandbox keeps the harts on its list up to date. */
static inline void hart_enlist(rvbox_hart *hart, rvbox_sandbox *box)
{
    hart->next = box->harts;
    box->harts = hart;
    hart->context.alias_mask = atomic_load_explicit(&box->alias_mask, memory_order_relaxed);
}

/* Leaves nothing of the last guest in the vector unit, or in the fields that native code can write other than
 * `cpu`. */
static inline void hart_clear_fields(rvbox_hart *hart)
{
    struct context *context = &hart->context;
    memset(&context->reserved_value, 0,
           offsetof(struct context, flag_watch) - offsetof(struct context, reserved_value));
    memset(context->scratch, 0, sizeof context->scratch);
    context->countdown = 0;
    if (hart->vector.is_used) hart->vector = (struct vector_state){ 0 };
}

static inline void hart_bind(rvbox_hart *hart, rvbox_sandbox *box)
{
    hart->box = box;
    hart->context.base = box->base;
    hart->context.mask = box->mask;
}

/* Forgets all that was cached from the old map, and takes over the reference to the new one. */
void hart_use_code(rvbox_hart *hart, struct code_map *code);

/* Moves onto the sandbox's current code map. No native frame may be live. */
void hart_refresh_code(rvbox_hart *hart);

void hart_set_trap(rvbox_hart *hart, enum trap_kind kind, uint64_t address, uint64_t pc, bool precise);

/* The value of a counter CSR. */
uint64_t counter_read(enum csr which);

/* A counter or a CSR of V. Any other number stands for a counter. */
static inline uint64_t hart_csr(const rvbox_hart *hart, enum csr which)
{
    const struct vector_state *v = &hart->vector;
    switch (which) {
    case CSR_VSTART: return v->vstart;
    case CSR_VXSAT: return v->vcsr & 1;
    case CSR_VXRM: return v->vcsr >> VXRM_SHIFT;
    case CSR_VCSR: return v->vcsr;
    case CSR_VL: return v->vl;
    case CSR_VTYPE: return v->is_legal ? v->vtype : UINT64_C(1) << 63;
    case CSR_VLENB: return hart->box->vlenb;
    default: return counter_read(which);
    }
}

static inline void hart_set_csr(rvbox_hart *hart, enum csr which, uint64_t value)
{
    struct vector_state *v = &hart->vector;
    v->is_used = true;
    if (which == CSR_VSTART) v->vstart = value % (8 * hart->box->vlenb);
    if (which == CSR_VXSAT) v->vcsr = (v->vcsr & ~1) | (value & 1);
    if (which == CSR_VXRM) v->vcsr = (v->vcsr & 1) | (value & 3) << VXRM_SHIFT;
    if (which == CSR_VCSR) v->vcsr = value & 7;
}

/* Fills in context->helpers. */
void helpers_install(struct context *context);
