/* The C functions that translated code calls, on its native stack; native.h lists them. */
#include "core/code_map.h"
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

uint64_t native_float(uint64_t how, uint64_t a, uint64_t b, uint64_t c)
{
    struct context *context = &this_thread.hart->context;
    uint8_t op = how, bits = how >> 8, rm = how >> 16;
    uint32_t flags = 0;
    uint64_t result = fp_compute(op, bits, rm == ROUND_DYNAMIC ? context->frm : rm, a, b, c, &flags);
    context->fflags |= flags;
    return result;
}

uint64_t native_fflags(void) { return hart_fflags(this_thread.hart); }

void native_set_fflags(uint64_t flags) { hart_set_fflags(this_thread.hart, flags); }

uint64_t native_counter(uint64_t which) { return counter_read(which); }

static _Noreturn void helper_misaligned(uint64_t address, uint64_t pc)
{
    rvbox_hart *hart = this_thread.hart;
    const rvbox_unit *unit = code_map_unit_at(hart->code, (uintptr_t)__builtin_return_address(0));
    hart_set_trap(hart, TRAP_MISALIGNED_ATOMIC, address & hart->box->mask, pc,
                  unit->header->features & RVBOX_UNIT_PRECISE);
    platform_unwind(hart->context.host_sp);
}

struct probe {
    const rvbox_sandbox *box;
    uint64_t address, length;
    bool writes;
};

static void probe_pages(void *argument)
{
    const struct probe *p = argument;
    for (uint64_t done = 0; done < p->length;
         done += RVBOX_PAGE_SIZE - (p->address + done) % RVBOX_PAGE_SIZE) {
        volatile uint8_t *byte = p->box->base + ((p->address + done) & p->box->mask);
        if (p->writes)
            __atomic_fetch_add(byte, 0, __ATOMIC_RELAXED);
        else
            (void)*byte;
    }
}

/* A page of a file may still raise SIGBUS, so the record of mappings is not enough. */
uint64_t native_allows(uint64_t address, uint64_t length, uint64_t perms)
{
    rvbox_sandbox *box = this_thread.hart->box;
    struct probe probe = { box, address, length, perms & PERM_W };
    struct host_fault fault;
    if (probe.writes && box->alias_mask != box->mask && sandbox_shares(box, address & box->mask, length))
        return false;
    return fault_guard(probe.box, probe_pages, &probe, &fault);
}

void helpers_install(struct context *context)
{
    typedef void (*any)(void);
    const any helpers[HELPER_COUNT] = {
        [HELPER_SIDE_EXIT] = platform_side_exit,
        [HELPER_ENTER] = platform_enter,
        [HELPER_ECALL] = platform_best_ecall(),
        [HELPER_STEP] = platform_step,
        [HELPER_FLOAT] = platform_float,
        [HELPER_FFLAGS] = platform_fflags,
        [HELPER_SET_FFLAGS] = platform_set_fflags,
        [HELPER_COUNTER] = platform_counter,
        [HELPER_MISALIGNED] = (any)helper_misaligned,
        [HELPER_ALLOWS] = platform_allows,
    };
    memcpy(context->helpers, helpers, sizeof helpers);
}
