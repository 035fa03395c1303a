/* The ways in and out of translated code; see platform.h. There, x28 is the context and x27 the base. */
#include "core/baseline.h"
#include "core/native.h"

#define LOAD_X(guest, host) ldr host, [x28, CONTEXT_X + 8 * guest];
#define LOAD_F(guest, host) ldr host, [x28, CONTEXT_F + 8 * guest];
#define STORE_X(guest, host) str host, [x28, CONTEXT_X + 8 * guest];
#define STORE_F(guest, host) str host, [x28, CONTEXT_F + 8 * guest];

.macro load_hot
    AARCH64_HOT_X(LOAD_X)
    AARCH64_HOT_F(LOAD_F)
.endm

/* Clears what a C function may leave in the registers from x\first and v\first_vector on, and in the flags. */
.macro clear_scratch first, first_vector
    .irp n, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18
    .if \n >= \first
    mov x\n, 0
    .endif
    .endr
    .irp n, 0, 1, 2, 3, 4, 5, 6, 7, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31
    .if \n >= \first_vector
    movi d\n, 0
    .endif
    .endr
    .irp n, 8, 9, 10, 11, 12, 13, 14, 15
    fmov d\n, d\n
    .endr
    cmp xzr, xzr
.endm

.macro store_hot
    AARCH64_HOT_X(STORE_X)
    AARCH64_HOT_F(STORE_F)
.endm

.macro function name
    .globl \name
    .hidden \name
    .type \name, %function
    .p2align 2
\name:
.endm

.macro each_saved_pair op
    \op x29, x30, [sp]
    \op x19, x20, [sp, 16]
    \op x21, x22, [sp, 32]
    \op x23, x24, [sp, 48]
    \op x25, x26, [sp, 64]
    \op x27, x28, [sp, 80]
    \op d8, d9, [sp, 96]
    \op d10, d11, [sp, 112]
    \op d12, d13, [sp, 128]
    \op d14, d15, [sp, 144]
.endm

/* Saves the host's registers, and the stack pointer at [to + offset]. */
.macro save_host to, offset
    sub sp, sp, 160
    each_saved_pair stp
    mov x9, sp
    str x9, [\to, \offset]
.endm

.macro switch_stack field
    ldr x9, [x28, \field]
    mov sp, x9
.endm

/* Calls function(context, native stack pointer, the address after the call's last word) on the host's stack.
 * To go on, `resume` must follow. */
.macro call_host function
    store_hot
    mov x1, sp
    switch_stack CONTEXT_HOST_SP
    stp x1, x30, [sp, -16]!
    mov x0, x28
    add x2, x30, 4
    bl \function
    ldp x9, x30, [sp], 16
.endm

.macro resume
    mov sp, x9
    load_hot
    clear_scratch 8, 4
.endm

.macro service function
    call_host \function
    tbz w0, 0, side_exit
    resume
    ret
.endm

    .text

function platform_call_native
    save_host x0, CONTEXT_HOST_SP
    mov x28, x0
    mov x26, x1
    ldr x27, [x28, CONTEXT_BASE]
    switch_stack CONTEXT_STACK_TOP
    load_hot
    .irp n, 19, 20, 21, 22, 23, 24, 25, 29
    mov x\n, 0
    .endr
    .irp n, 8, 9, 10, 11, 12, 13, 14, 15
    movi d\n, 0
    .endr
    clear_scratch 8, 4
    blr x26
    store_hot
    switch_stack CONTEXT_HOST_SP
returned:
    mov w0, 0
return_to_host:
    each_saved_pair ldp
    add sp, sp, 160
    ret

function platform_side_exit
    store_hot
    switch_stack CONTEXT_HOST_SP
side_exit:
    mov w0, 1
    b return_to_host

function platform_enter
    ldr x16, [x28]
    and x17, x16, 2 * (TARGET_COUNT - 1)
    add x26, x28, x17, lsl 3
    ldr x17, [x26, CONTEXT_TARGETS]
    ldr x26, [x26, CONTEXT_TARGETS + 8]
    orr x16, x16, 1
    cmp x16, x17
    mov x17, 0 /* the tag may be another instance's */
    b.ne 1f
    br x26
1:  call_host native_enter
    cbz x0, side_exit
    mov x26, x0
    resume
    br x26

function platform_prologue
    service native_prologue

function platform_ecall
    service native_ecall

function platform_step
    service native_step

.irp name, float, fflags, set_fflags, csr, allows, copy
function platform_\name
    adrp x26, native_\name
    add x26, x26, :lo12:native_\name
    b call_clearing
.endr

call_clearing:
    str x30, [sp, -16]!
    blr x26
    ldr x30, [sp], 16
    clear_scratch 1, 0
    ret

/* ---- Baseline code, which has a pc in x15 and a link in x17 ---- */

#define LOAD_EXTRA_X(guest, host) LOAD_X(guest, x##host)
#define LOAD_EXTRA_F(guest, host) LOAD_F(guest, d##host)
#define STORE_EXTRA_X(guest, host) STORE_X(guest, x##host)
#define STORE_EXTRA_F(guest, host) STORE_F(guest, d##host)

.macro from_baseline
    AARCH64_EXTRA_X(STORE_EXTRA_X)
    AARCH64_EXTRA_F(STORE_EXTRA_F)
.endm

.macro to_baseline
    AARCH64_EXTRA_X(LOAD_EXTRA_X)
    AARCH64_EXTRA_F(LOAD_EXTRA_F)
.endm

function platform_baseline_enter
    to_baseline
    stp x30, x7, [sp, -16]!
    ldr x15, [x28]
    bl platform_baseline_find
0:  ldp x30, x16, [sp]
    cmp x16, x7
    b.ne 1f
    add sp, sp, 16
    from_baseline
    clear_scratch 8, 4
    ret
1:  bl platform_baseline_return
    b 0b

function platform_baseline_return
    mov x15, x7
function platform_baseline_find
    and x15, x15, -2
    ldr x26, [x28, CONTEXT_LINKS]
    add x17, x26, w15, uxth 1
    ldr w17, [x17, LINK_HEADS]
0:  add x17, x26, x17
    ldr x16, [x17, LINK_PC]
    cmp x15, x16
    b.ne 1f
    ldr x26, [x17]
    br x26
1:  ldr w17, [x17, LINK_NEXT]
    cbnz w17, 0b
link:
    adr x16, platform_link
2:  str x30, [sp, -16]!
    bl call_helper
    ldr x30, [sp], 16
    ldr x15, [x28]
    b platform_baseline_find

function platform_baseline_prologue
    ldr x15, [x17, LINK_PC]
    adr x16, platform_pause
    b 2b

/* An optimised function returns only to the ra that it was given, so it serves for a jump as for a call. */
function platform_baseline_leave
    ldr x15, [x17, LINK_PC]
    and x17, x15, 2 * TARGET_COUNT - 2
    add x17, x28, x17, lsl 3
    ldr x14, [x17, CONTEXT_TARGETS]
    ldr x26, [x17, CONTEXT_TARGETS + 8]
    adr x17, platform_baseline_enter
    sub x14, x14, x15
    cmp x14, 1
    ccmp x26, x17, 4, eq
    b.eq link
    from_baseline
    clear_scratch 8, 4
    stp x30, x7, [sp, -16]!
    blr x26
    ldp x30, x7, [sp], 16
    to_baseline
    ret

function platform_baseline_step
    adr x16, platform_step
    b call_helper
function platform_baseline_pause
    adr x16, platform_pause
    b call_helper
function platform_baseline_ecall
    adr x16, platform_ecall
call_helper:
    str x15, [x28]
    from_baseline
    str x30, [sp, -16]!
    blr x16
    ldr x30, [sp], 16
    to_baseline
    ret

platform_link:
    service native_link

platform_pause:
    service native_pause

function platform_call
    save_host x0, 0
    mov x0, x2
    blr x1
    b returned

function platform_unwind
    mov sp, x0
    mov w0, 2
    b return_to_host

function platform_reenter
    save_host x0, CONTEXT_HOST_SP
    mov x0, 0
function platform_reentry
    ldr x0, [x0]

    .section .note.GNU-stack, "", %progbits
