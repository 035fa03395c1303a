/* See platform.h. */
#pragma once

#include "isa/softfloat.h"

#include <elf.h>
#include <signal.h>
#include <string.h>
#include <ucontext.h>

enum { PLATFORM_MACHINE = EM_AARCH64, PLATFORM_LEAD_IN = AARCH64_LEAD_IN, SIGNAL_GENERAL_REGISTERS = 32 };

/* The entry stub loads the base into x27, which the host preserves. */
static inline void platform_set_base(const uint8_t *base) { (void)base; }

void platform_ecall(void); // NOLINT(readability-redundant-declaration)

static inline void (*platform_best_ecall(void))(void) { return platform_ecall; }

static inline bool platform_has_avx(void) { return false; }

struct fpu {
    uint64_t fpcr, fpsr;
};

static inline struct fpu fpu_get(void)
{
    struct fpu fpu;
    __asm__ volatile("mrs %0, fpcr; mrs %1, fpsr" : "=r"(fpu.fpcr), "=r"(fpu.fpsr));
    return fpu;
}

static inline void fpu_set(struct fpu from, struct fpu to)
{
    if (from.fpcr != to.fpcr) __asm__ volatile("msr fpcr, %0" : : "r"(to.fpcr));
    if (from.fpsr != to.fpsr) __asm__ volatile("msr fpsr, %0" : : "r"(to.fpsr));
}

static inline struct fpu fpu_for_guest(enum rounding rm, bool inexact)
{
    enum { ROUNDING_SHIFT = 22 };
    static const uint8_t control[] = {
        [ROUND_NEAREST] = 0, [ROUND_UP] = 1, [ROUND_DOWN] = 2, [ROUND_ZERO] = 3
    };
    return (struct fpu){ .fpcr = control[rm] << ROUNDING_SHIFT, .fpsr = inexact << 4 };
}

/* The FPU's underflow flag is not RISC-V's, since it detects tininess before rounding. Translated code
 * computes tiny results again in software, which raises the right one. */
static inline uint32_t fpu_flags(struct fpu fpu)
{
    uint64_t f = fpu.fpsr;
    return (f & 1 ? FLAG_NV : 0) | (f & 2 ? FLAG_DZ : 0) | (f & 4 ? FLAG_OF : 0) | (f & 16 ? FLAG_NX : 0);
}

/* Few of these CPUs can trap, and translated code never asks for it. */
static inline struct fpu fpu_trapping(struct fpu fpu, uint32_t flags) { return (void)flags, fpu; }
static inline void fpu_provoke_trap(void) {}
static inline void signal_stop_trapping(ucontext_t *uc) { (void)uc; }

static inline uintptr_t signal_pc(const ucontext_t *uc) { return uc->uc_mcontext.pc; }
static inline uintptr_t signal_sp(const ucontext_t *uc) { return uc->uc_mcontext.sp; }

static inline uint64_t signal_register(const ucontext_t *uc, int r)
{
    const struct fpsimd_context *fp = (const void *)uc->uc_mcontext.__reserved;
    return r < 32 ? uc->uc_mcontext.regs[r] : (uint64_t)fp->vregs[r - 32];
}

_Noreturn void
platform_unwind(uintptr_t sp); // NOLINT(readability-redundant-declaration): this header stands alone

static inline void signal_unwind(ucontext_t *uc, uintptr_t sp)
{
    uc->uc_mcontext.regs[0] = sp;
    uc->uc_mcontext.pc = (uintptr_t)platform_unwind;
}

/* The general registers, then the FP registers, which are always the first record. Translated code uses no
 * SVE. */
enum { SIGNAL_STATE_SIZE = offsetof(mcontext_t, __reserved) + sizeof(struct fpsimd_context) };

static inline size_t signal_state_size(const ucontext_t *uc) { return (void)uc, SIGNAL_STATE_SIZE; }
static inline void signal_save(const ucontext_t *uc, uint8_t *to)
{
    memcpy(to, &uc->uc_mcontext, SIGNAL_STATE_SIZE);
}
static inline void signal_restore(ucontext_t *uc, const uint8_t *from)
{
    memcpy(&uc->uc_mcontext, from, SIGNAL_STATE_SIZE);
    /* End the records here: the kernel would take the vector registers from an SVE record that follows. */
    memset((uint8_t *)&uc->uc_mcontext + SIGNAL_STATE_SIZE, 0, sizeof(struct _aarch64_ctx));
}
