/* See platform.h. */
#pragma once

#include "isa/softfloat.h"

#include <asm/hwcap2.h>
#include <asm/prctl.h>
#include <elf.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/platform/x86.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

enum { PLATFORM_MACHINE = EM_X86_64, PLATFORM_LEAD_IN = X86_64_LEAD_IN, SIGNAL_GENERAL_REGISTERS = REG_RSP };

/* Translated code reaches guest memory through gs. Writing it is slow, and reading it is not. */
static inline void platform_set_base(const uint8_t *base)
{
    static _Atomic bool has_instructions;
    if (__builtin_expect(!has_instructions, false)) {
        if (!(getauxval(AT_HWCAP2) & HWCAP2_FSGSBASE)) {
            syscall(SYS_arch_prctl, ARCH_SET_GS, base);
            return;
        }
        has_instructions = true;
    }
    const uint8_t *current;
    __asm__ volatile("rdgsbase %0" : "=r"(current));
    if (current != base) __asm__ volatile("wrgsbase %0" : : "r"(base) : "memory");
}

void platform_ecall(void), platform_ecall_or_direct(void); // NOLINT(readability-redundant-declaration)

static inline void (*platform_best_ecall(void))(void)
{
    return getauxval(AT_HWCAP2) & HWCAP2_FSGSBASE ? platform_ecall_or_direct : platform_ecall;
}

static inline bool platform_has_avx(void)
{
    enum { SSE_AND_AVX_STATE = 6 };
    uint32_t enabled = 0;
    if (CPU_FEATURE_PRESENT(OSXSAVE)) __asm__ volatile("xgetbv" : "=a"(enabled) : "c"(0) : "edx");
    return (enabled & SSE_AND_AVX_STATE) == SSE_AND_AVX_STATE;
}

/* MXCSR has a mask for each flag, this far above it. */
enum { MASK_SHIFT = 7, ALL_MASKED = 0x3f << MASK_SHIFT };

struct fpu {
    uint32_t mxcsr;
};

static inline struct fpu fpu_get(void) { return (struct fpu){ __builtin_ia32_stmxcsr() }; }

static inline void fpu_set(struct fpu from, struct fpu to)
{
    if (from.mxcsr != to.mxcsr) __builtin_ia32_ldmxcsr(to.mxcsr);
}

static inline struct fpu fpu_for_guest(enum rounding rm, bool inexact)
{
    enum { ROUNDING_SHIFT = 13 };
    static const uint8_t control[] = {
        [ROUND_NEAREST] = 0, [ROUND_DOWN] = 1, [ROUND_UP] = 2, [ROUND_ZERO] = 3
    };
    return (struct fpu){ ALL_MASKED | control[rm] << ROUNDING_SHIFT | inexact << 5 };
}

static inline uint32_t fpu_flags(struct fpu fpu)
{
    uint32_t f = fpu.mxcsr;
    return (f & 1 ? FLAG_NV : 0) | (f & 4 ? FLAG_DZ : 0) | (f & 8 ? FLAG_OF : 0) | (f & 16 ? FLAG_UF : 0) |
           (f & 32 ? FLAG_NX : 0);
}

static inline struct fpu fpu_trapping(struct fpu fpu, uint32_t flags)
{
    for (uint32_t bit = 1; bit < 1 << (MASK_SHIFT - 1); bit *= 2)
        if (fpu_flags((struct fpu){ bit }) & flags) fpu.mxcsr &= ~(bit << MASK_SHIFT);
    return fpu;
}

static inline void fpu_provoke_trap(void)
{
    struct fpu before = fpu_get();
    float zero = 0;
    fpu_set(before, fpu_trapping(fpu_for_guest(ROUND_NEAREST, false), FLAG_NV));
    __asm__ volatile("divss %0, %0" : "+x"(zero) : : "memory");
    __builtin_ia32_ldmxcsr(before.mxcsr);
}

/* The trap has set a flag that the operation may not raise once it is masked: underflow, if it is exact. */
static inline void signal_stop_trapping(ucontext_t *uc)
{
    uint32_t *mxcsr = &uc->uc_mcontext.fpregs->mxcsr;
    *mxcsr = (*mxcsr & ~((~*mxcsr & ALL_MASKED) >> MASK_SHIFT)) | ALL_MASKED;
}

static inline uintptr_t signal_pc(const ucontext_t *uc) { return uc->uc_mcontext.gregs[REG_RIP]; }
static inline uintptr_t signal_sp(const ucontext_t *uc) { return uc->uc_mcontext.gregs[REG_RSP]; }

static inline uint64_t signal_register(const ucontext_t *uc, int r)
{
    static const uint8_t low[] = { REG_RAX, REG_RCX, REG_RDX, REG_RBX, REG_RSP, REG_RBP, REG_RSI, REG_RDI };
    if (r < 32) return uc->uc_mcontext.gregs[r < 8 ? low[r] : REG_R8 + r - 8];
    const uint32_t *halves = uc->uc_mcontext.fpregs->_xmm[r - 32].element;
    return halves[0] | (uint64_t)halves[1] << 32;
}

_Noreturn void
platform_unwind(uintptr_t sp); // NOLINT(readability-redundant-declaration): this header stands alone

static inline void signal_unwind(ucontext_t *uc, uintptr_t sp)
{
    enum { DIRECTION_FLAG = 0x400 };
    uc->uc_mcontext.gregs[REG_EFL] &= ~DIRECTION_FLAG;
    uc->uc_mcontext.gregs[REG_RDI] = sp;
    uc->uc_mcontext.gregs[REG_RIP] = (uintptr_t)platform_unwind;
}

/* The kernel describes the XSAVE area in the last 48 bytes of its first 512. */
static inline size_t signal_fpu_size(const ucontext_t *uc)
{
    const struct _fpx_sw_bytes *described =
        (const void *)((const char *)(uc->uc_mcontext.fpregs + 1) - sizeof *described);
    return described->magic1 == FP_XSTATE_MAGIC1 ? described->xstate_size : sizeof *uc->uc_mcontext.fpregs;
}

static inline size_t signal_state_size(const ucontext_t *uc)
{
    return sizeof(gregset_t) + signal_fpu_size(uc);
}

static inline void signal_save(const ucontext_t *uc, uint8_t *to)
{
    memcpy(to, uc->uc_mcontext.gregs, sizeof(gregset_t));
    memcpy(to + sizeof(gregset_t), uc->uc_mcontext.fpregs, signal_fpu_size(uc));
}

static inline void signal_restore(ucontext_t *uc, const uint8_t *from)
{
    memcpy(uc->uc_mcontext.gregs, from, sizeof(gregset_t));
    memcpy(uc->uc_mcontext.fpregs, from + sizeof(gregset_t), signal_fpu_size(uc));
}
