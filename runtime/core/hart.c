/* The life of a hart, and its state as seen from outside. */
#include "core/hart.h"

#include "core/code_map.h"
#include "core/decoded.h"
#include "isa/insn.h"
#include "support/error.h"
#include "support/sanitizers.h"

#include <stdio.h>
#include <sys/mman.h>

enum {
    BELOW_HART = STACK_GUARD_SIZE + SAVED_STATE_SIZE + STACK_HEADROOM + NATIVE_STACK_SIZE,
    MAPPING_SIZE = BELOW_HART + sizeof(rvbox_hart),
    POOL_SIZE = 16,
};

/* Lock-free, so that a fork cannot leave it locked. */
static _Atomic(rvbox_hart *) pool[POOL_SIZE];

static uint8_t *mapping_of(rvbox_hart *hart) { return hart_saved_state(hart) - STACK_GUARD_SIZE; }

static rvbox_hart *take_from_pool(void)
{
    rvbox_hart *hart = NULL;
    for (int k = 0; !hart && k < POOL_SIZE; k++)
        if (atomic_load_explicit(&pool[k], memory_order_relaxed)) hart = atomic_exchange(&pool[k], NULL);
    if (hart) return hart;

    uint8_t *start =
        mmap(NULL, MAPPING_SIZE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
    if (start == MAP_FAILED) return NULL;
    if (mprotect(start + STACK_GUARD_SIZE, MAPPING_SIZE - STACK_GUARD_SIZE, PROT_READ | PROT_WRITE)) {
        munmap(start, MAPPING_SIZE);
        return NULL;
    }
    hart = (rvbox_hart *)(start + BELOW_HART);
    hart->context.stack_top = (uintptr_t)hart;
    helpers_install(&hart->context);
    if (__lsan_register_root_region) __lsan_register_root_region(hart, offsetof(rvbox_hart, context));
    return hart;
}

static void return_to_pool(rvbox_hart *hart)
{
    for (int k = 0; k < POOL_SIZE; k++)
        if (atomic_compare_exchange_strong(&pool[k], &(rvbox_hart *){ NULL }, hart)) return;
    decoded_free(hart->decoded);
    if (__lsan_unregister_root_region) __lsan_unregister_root_region(hart, offsetof(rvbox_hart, context));
    munmap(mapping_of(hart), MAPPING_SIZE);
}

void hart_use_code(rvbox_hart *hart, struct code_map *code)
{
    enum { SLOTS_PER_BIT = TARGET_COUNT / 64 };
    for (uint64_t filled = hart->filled_targets; filled; filled &= filled - 1)
        memset(&hart->context.targets[__builtin_ctzll(filled) * SLOTS_PER_BIT], 0,
               SLOTS_PER_BIT * sizeof(struct target_slot));
    hart->filled_targets = 0;
    hart->entries_hidden = false;
    decoded_forget(hart->decoded);
    code_map_release(hart->code);
    hart->code = code;
}

void hart_refresh_code(rvbox_hart *hart)
{
    pthread_mutex_lock(&hart->box->lock);
    struct code_map *code = code_map_retain(hart->box->code);
    pthread_mutex_unlock(&hart->box->lock);
    hart_use_code(hart, code);
}

rvbox_status hart_new_unbound(rvbox_ecall_fn *ecall, void *user, rvbox_hart **out)
{
    rvbox_hart *hart = take_from_pool();
    if (hart && !hart->decoded && !(hart->decoded = decoded_new())) {
        return_to_pool(hart);
        hart = NULL;
    }
    if (!hart) return rvbox_fail(RVBOX_ERR_NOMEM, "cannot map a native stack (see vm.max_map_count): %m");

    struct context *context = &hart->context;
    memset(context, 0, offsetof(struct context, host_sp));
    hart_clear_fields(hart);
    context->limit.value = context->fp_limit.value = context->stack_top - NATIVE_STACK_SIZE;
    context->fp_limit.bytes[LIMIT_OWN_BYTE] = LIMIT_FP_OFF;
    struct decoded_pages *decoded = hart->decoded;
    memset(hart, 0, offsetof(rvbox_hart, context));
    hart->decoded = decoded;
    hart->ecall = ecall;
    hart->user = user;
    *out = hart;
    return RVBOX_OK;
}

void hart_free_unbound(rvbox_hart *hart)
{
    hart_use_code(hart, NULL);
    return_to_pool(hart);
}

rvbox_status rvbox_hart_new(rvbox_sandbox *box, rvbox_ecall_fn *ecall, void *user, rvbox_hart **out)
{
    rvbox_hart *hart = NULL;
    rvbox_status st = hart_new_unbound(ecall, user, &hart);
    if (st) return st;
    hart_bind(hart, box);
    pthread_mutex_lock(&box->lock);
    bool allowed = box->hart_count < box->config.max_harts;
    if (allowed) {
        box->hart_count++;
        hart_enlist(hart, box);
        hart->code = code_map_retain(box->code);
        hart->context.is_alone = box->promises & RVBOX_ONE_THREAD;
        if (box->promises & RVBOX_PASSES_SIGFPE) hart_watch_later(hart);
    }
    pthread_mutex_unlock(&box->lock);
    if (!allowed) {
        return_to_pool(hart);
        return rvbox_fail(RVBOX_ERR_LIMIT, "the sandbox has used its budget of %u threads",
                          box->config.max_harts);
    }
    *out = hart;
    return RVBOX_OK;
}

void rvbox_hart_free(rvbox_hart *hart)
{
    if (!hart) return;
    rvbox_sandbox *box = hart->box;
    pthread_mutex_lock(&box->lock);
    /* After a fork, only the survivor is still listed. */
    for (rvbox_hart **link = &box->harts; *link; link = &(*link)->next) {
        if (*link != hart) continue;
        *link = hart->next;
        box->hart_count--;
        break;
    }
    pthread_mutex_unlock(&box->lock);
    hart_free_unbound(hart);
}

rvbox_cpu *rvbox_hart_cpu(rvbox_hart *hart) { return &hart->context.cpu; }

uint32_t rvbox_hart_fcsr(const rvbox_hart *hart) { return hart->context.frm << 5 | hart_fflags(hart); }

void rvbox_hart_set_fcsr(rvbox_hart *hart, uint32_t fcsr)
{
    hart_set_frm(hart, fcsr >> 5);
    hart_set_fflags(hart, fcsr);
}

bool rvbox_hart_vectors(rvbox_hart *hart, rvbox_vectors *out)
{
    *out = (rvbox_vectors){ hart_csr(hart, CSR_VSTART), hart_csr(hart, CSR_VL),    hart_csr(hart, CSR_VTYPE),
                            hart_csr(hart, CSR_VCSR),   hart_csr(hart, CSR_VLENB), hart->vector.bytes };
    return hart->vector.is_used;
}

void rvbox_hart_set_vectors(rvbox_hart *hart, const rvbox_vectors *vectors)
{
    vector_configure(hart, vectors->vtype, vectors->vl);
    hart_set_csr(hart, CSR_VSTART, vectors->vstart);
    hart_set_csr(hart, CSR_VCSR, vectors->vcsr);
}

/* Emulators of x86-64 may ignore the request to trap, so this tries it. */
void hart_watch_flags(rvbox_hart *hart)
{
    hart_fp_off(hart);
    hart->context.flag_watch = WATCH_ON;
    fpu_provoke_trap();
    bool has_trapped = *(volatile uint8_t *)&hart->context.flag_watch != WATCH_ON;
    hart->context.flag_watch = has_trapped ? WATCH_ON : WATCH_NEVER;
    hart->context.reads_until_watch = 0;
}

void rvbox_hart_stop(rvbox_hart *hart) { hart_request(hart, REQUEST_STOP); }

void rvbox_hart_interrupt(rvbox_hart *hart) { hart_request(hart, REQUEST_INTERRUPT); }

const rvbox_hart_fault *rvbox_hart_trap(const rvbox_hart *hart) { return &hart->trap; }

void rvbox_hart_time_interpreter(rvbox_hart *hart, uint64_t *nanoseconds)
{
    hart->interpreter_ns = nanoseconds;
}

void hart_set_trap(rvbox_hart *hart, enum trap_kind kind, uint64_t address, uint64_t pc, bool precise)
{
    hart->trap = (rvbox_hart_fault){ .kind = kind, .address = address, .pc = pc, .precise = precise };
    hart->context.cpu.pc = pc;
}

void rvbox_fault_describe(const rvbox_hart_fault *fault, char *to, size_t size)
{
    const char *name = trap_name(fault->kind), *extension = missing_extension(fault->instruction);
    int digits = 2 * insn_length(fault->instruction);
    if (fault->kind != TRAP_ILLEGAL_INSTRUCTION)
        snprintf(to, size, "%s", name);
    else if (extension)
        snprintf(to, size, "%s 0x%0*x (the %s extension is not supported)", name, digits, fault->instruction,
                 extension);
    else
        snprintf(to, size, "%s 0x%0*x", name, digits, fault->instruction);
}
