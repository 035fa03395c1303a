/* The C functions that translated code calls, on its native stack; native.h lists them. */
#include "core/code.h"
#include "core/hart.h"

#include <time.h>

/* All three count time: `time` at 10 MHz, as QEMU's machines do, and the others at 1 GHz. */
uint64_t counter_read(enum csr which)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    uint64_t ns = now.tv_sec * UINT64_C(1000000000) + now.tv_nsec;
    return which == CSR_TIME ? ns / 100 : ns;
}

static uint64_t helper_float(uint64_t how, uint64_t a, uint64_t b, uint64_t c)
{
    struct context *context = &this_thread.hart->context;
    uint8_t op = how, bits = how >> 8, rm = how >> 16;
    uint32_t flags = 0;
    uint64_t result = fp_compute(op, bits, rm == ROUND_DYNAMIC ? context->frm : rm, a, b, c, &flags);
    context->fflags |= flags;
    return result;
}

static uint64_t helper_fflags(void) { return hart_fflags(this_thread.hart); }

static void helper_set_fflags(uint64_t flags) { hart_set_fflags(this_thread.hart, flags); }

static _Noreturn void helper_misaligned(uint64_t address, uint64_t pc)
{
    rvbox_hart *hart = this_thread.hart;
    const rvbox_unit *unit = code_map_unit_at(hart->code, (uintptr_t)__builtin_return_address(0));
    hart_set_trap(hart, TRAP_MISALIGNED_ATOMIC, address & hart->box->mask, pc,
                  unit->header->flags & UNIT_PRECISE);
    platform_unwind(hart->context.host_sp);
}

/* A page of a file may still raise SIGBUS, so the record is not enough: try both ends. */
struct probe {
    uint8_t *first, *last;
    bool writes;
};

static void probe_ends(void *argument)
{
    const struct probe *p = argument;
    for (int k = 0; k < 2; k++) {
        volatile uint8_t *byte = k ? p->last : p->first;
        if (p->writes)
            __atomic_fetch_or(byte, 0, __ATOMIC_RELAXED);
        else
            (void)*byte;
    }
}

static uint64_t helper_allows(uint64_t address, uint64_t length, uint64_t perms)
{
    const rvbox_sandbox *box = this_thread.hart->box;
    struct probe probe = { box->base + (address & box->mask),
                           box->base + ((address + length - 1) & box->mask), perms & PERM_W };
    struct host_fault fault;
    return fault_guard(box, probe_ends, &probe, &fault);
}

void helpers_install(struct context *context)
{
    typedef void (*any)(void);
    const any helpers[HELPER_COUNT] = {
        [HELPER_LEAVE] = platform_leave,
        [HELPER_ENTER] = platform_enter,
        [HELPER_ECALL] = platform_ecall_with_shortcuts(),
        [HELPER_STEP] = platform_step,
        [HELPER_FLOAT] = (any)helper_float,
        [HELPER_FFLAGS] = (any)helper_fflags,
        [HELPER_SET_FFLAGS] = (any)helper_set_fflags,
        [HELPER_COUNTER] = (any)counter_read,
        [HELPER_MISALIGNED] = (any)helper_misaligned,
        [HELPER_ALLOWS] = (any)helper_allows,
    };
    memcpy(context->helpers, helpers, sizeof helpers);
}
