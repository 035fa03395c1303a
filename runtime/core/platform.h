/* All that the core needs from the host's architecture. */
#pragma once

#include "core/native.h"
#include "isa/softfloat.h"

#include <signal.h>

/* ---- In the architecture's assembly file ---- */

enum platform_exit { PLATFORM_RETURNED, PLATFORM_SIDE_EXIT, PLATFORM_UNWOUND };

/* Saves the host's registers at context->host_sp, and calls translated code on the context's stack. Unless it
 * is unwound, all guest registers are in the context afterwards, but for ra when the function has returned.
 */
enum platform_exit platform_call_native(struct context *context, uintptr_t function);

/* Calls a C function, having saved the host's registers at `*sp`. */
enum platform_exit platform_call(uintptr_t *sp, void (*function)(void *), void *argument);

/* Makes the call that saved `sp` return PLATFORM_UNWOUND. */
_Noreturn void platform_unwind(uintptr_t sp);

/* Like platform_call_native(), but raises SIGSEGV at platform_reentry, off the context's stack. */
enum platform_exit platform_reenter(struct context *context);
extern const char platform_reentry[];

/* The helpers with the convention of translated code. The last four call these on the host's stack. Like
 * platform_call_native(), they leave nothing of the host's in any register that native code can read. */
void platform_side_exit(void), platform_enter(void), platform_prologue(void), platform_ecall(void),
    platform_step(void);
uintptr_t native_enter(struct context *context, uintptr_t native_sp); /* where to go on, or 0 to leave */
bool native_prologue(struct context *context, uintptr_t native_sp, uintptr_t function);
bool native_ecall(struct context *context); /* false for a side exit */
bool native_step(struct context *context);

/* The ways in and out of baseline code; see baseline.h. The first is a function of the native ABI that runs
 * whatever is at the pc. The others have the convention of baseline code, and most take a pc. */
void platform_baseline_enter(void);
void platform_baseline_find(void), platform_baseline_return(void); /* go to the pc, or to ra */
void platform_baseline_leave(void);    /* goes to a link's pc, which has no baseline code */
void platform_baseline_prologue(void); /* pauses, and then goes to a link's pc */
void platform_baseline_step(void), platform_baseline_ecall(void), platform_baseline_pause(void);
bool native_link(struct context *context); /* makes a link for the pc; false for a side exit */
bool native_pause(struct context *context, uintptr_t native_sp); /* after a safepoint has failed; likewise */

/* The helpers that return to the middle of a function, and the C functions that they call. */
void platform_float(void), platform_fflags(void), platform_set_fflags(void), platform_csr(void),
    platform_allows(void), platform_copy(void);
uint64_t native_float(uint64_t how, uint64_t a, uint64_t b, uint64_t c);
uint64_t native_fflags(void);
uint64_t native_set_fflags(uint64_t flags);
uint64_t native_csr(uint64_t which);
uint64_t native_allows(uint64_t address, uint64_t length, uint64_t perms);
uint64_t native_copy(uint64_t to, uint64_t source, uint64_t length, uint64_t fills);

/* ---- In its header ----
 * PLATFORM_MACHINE                    the ELF machine number
 * PLATFORM_LEAD_IN                    its LEAD_IN of native.h
 * platform_set_base(base)             prepares this thread to run translated code in that sandbox
 * platform_best_ecall()               the helper for an ecall, with direct calls if the host has them
 * platform_has_avx()                  whether the CPU runs it, even if the C library was told not to
 * struct fpu                          the FPU's modes and flags
 * fpu_get(), fpu_set(from, to)
 * fpu_for_guest(rm, inexact)          no other flag, no traps, no flushing to zero; rm is not ROUND_AWAY
 * fpu_flags(fpu)                      as fflags
 * fpu_trapping(fpu, flags)            raises SIGFPE instead of those flags, if the host can
 * fpu_provoke_trap()                  raises SIGFPE that way, and leaves the FPU as it was
 * signal_stop_trapping(uc)            makes the handler return to do the operation without a trap
 * signal_pc(uc), signal_sp(uc)
 * signal_register(uc, r)              by its number in instructions, or 32 more for floating point
 * signal_unwind(uc, sp)               makes the handler return into platform_unwind(sp)
 * signal_save(uc, to), signal_restore(uc, from)   all registers, in signal_state_size(uc) bytes
 * SIGNAL_GENERAL_REGISTERS            how many 64-bit values at its start are general registers */
#ifdef __x86_64__
#include "core/platform_x86_64.h"
#elif defined __aarch64__
#include "core/platform_aarch64.h"
#else
#error "rvbox runs on x86-64 and AArch64"
#endif
