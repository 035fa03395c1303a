/* The C functions that translated code calls, on its native stack; native.h lists them. Their arguments
 * may be anything. */
#include "abi/page.h"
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

/* Like each helper it has a result, since the register would otherwise keep whatever the C code left there.
 */
uint64_t native_set_fflags(uint64_t flags) { return hart_set_fflags(this_thread.hart, flags), 0; }

uint64_t native_csr(uint64_t which) { return hart_csr(this_thread.hart, which); }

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
    rvbox_hart *hart = this_thread.hart;
    rvbox_sandbox *box = hart->box;
    struct probe probe = { box, address, length, perms & PERM_W };
    struct host_fault fault;
    if (length > NATIVE_MAX_PROBE || hart_has_request(hart)) return false;
    hart->may_copy_pages = true;
    if (probe.writes && box->alias_mask != box->mask && sandbox_shares(box, address & box->mask, length))
        return false;
    return fault_guard(probe.box, probe_pages, &probe, &fault);
}

struct copy {
    uint8_t *base;
    uint64_t to, source, length, fills;
};

static void copy_or_fill(void *argument)
{
    const struct copy *c = argument;
    if (c->fills)
        memset(c->base + c->to, (uint8_t)c->source, c->length);
    else
        memmove(c->base + c->to, c->base + c->source, c->length);
}

/* Finishes a model's loop whose safepoint has failed. A request waits for one long copy at most. */
uint64_t native_copy(uint64_t to, uint64_t source, uint64_t length, uint64_t fills)
{
    rvbox_hart *hart = this_thread.hart;
    const rvbox_sandbox *box = hart->box;
    struct copy copy = { box->base, to & box->mask, source & box->mask, length, fills };
    struct host_fault fault;
    if (length > (hart->may_copy_pages ? NATIVE_MAX_PROBE : RVBOX_PAGE_SIZE) ||
        !span_fits(copy.to, length, box->config.size) ||
        (!fills && !span_fits(copy.source, length, box->config.size)))
        return false;
    hart->may_copy_pages = false;
    return fault_guard(box, copy_or_fill, &copy, &fault);
}

void helpers_install(struct context *context)
{
    typedef void (*any)(void);
    const any helpers[HELPER_COUNT] = {
        [HELPER_SIDE_EXIT] = platform_side_exit,   [HELPER_ENTER] = platform_enter,
        [HELPER_ECALL] = platform_best_ecall(),    [HELPER_STEP] = platform_step,
        [HELPER_FLOAT] = platform_float,           [HELPER_FFLAGS] = platform_fflags,
        [HELPER_SET_FFLAGS] = platform_set_fflags, [HELPER_CSR] = platform_csr,
        [HELPER_ALLOWS] = platform_allows,         [HELPER_COPY] = platform_copy,
    };
    memcpy(context->helpers, helpers, sizeof helpers);
    context->prologue_helper = platform_prologue;
    context->region_helper = platform_baseline_prologue;
    context->has_avx = platform_has_avx();
}
