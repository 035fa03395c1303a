/* The C functions that translated code calls, on its native stack; native.h lists them. Their arguments
 * may be anything. */
#include "core/hart.h"
#include "support/host_cpu.h"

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
    if (rm == ROUND_DYNAMIC) rm = context->frm;
    if (op > FP_FROM_LU || rm > ROUND_AWAY) return 0;
    if (bits == 32 && op != FP_RESIZE && op < FP_FROM_W) a = (uint32_t)a, b = (uint32_t)b, c = (uint32_t)c;
    if (bits != 32 && op == FP_RESIZE) a = (uint32_t)a;
    uint32_t flags = 0;
    uint64_t result = fp_compute(op, bits, rm, a, b, c, &flags);
    context->fflags |= flags;
    return result;
}

uint64_t native_fflags(void) { return hart_fflags(this_thread.hart); }

void native_set_fflags(uint64_t flags) { hart_set_fflags(this_thread.hart, flags); }

uint64_t native_counter(uint64_t which) { return counter_read(which); }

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
    if (length > NATIVE_MAX_PROBE) return false;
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
        [HELPER_ALLOWS] = platform_allows,
    };
    memcpy(context->helpers, helpers, sizeof helpers);
    context->prologue_helper = platform_prologue;
    char missing[8];
    context->has_avx = host_cpu_has("avx", missing, sizeof missing);
}
