/* The ways in and out of translated code; see platform.h. There, x28 is the context and x27 the base. */
#include "core/native.h"

#define LOAD_X(guest, host) ldr host, [x28, CONTEXT_X + 8 * guest];
#define LOAD_F(guest, host) ldr host, [x28, CONTEXT_F + 8 * guest];
#define STORE_X(guest, host) str host, [x28, CONTEXT_X + 8 * guest];
#define STORE_F(guest, host) str host, [x28, CONTEXT_F + 8 * guest];

.macro load_hot
    AARCH64_HOT_X(LOAD_X)
    AARCH64_HOT_F(LOAD_F)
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

/* Calls function(context, native stack pointer) on the host's stack. To go on, `resume` must follow. */
.macro call_host function
    store_hot
    mov x1, sp
    switch_stack CONTEXT_HOST_SP
    stp x1, x30, [sp, -16]!
    mov x0, x28
    bl \function
    ldp x9, x30, [sp], 16
.endm

.macro osr_index
    mov sp, x9
    load_hot
.endm

.macro service function
    call_host \function
    tbz w0, 0, side_exit
    osr_index
    ret
.endm

    .text

function platform_call_native
    save_host x0, CONTEXT_HOST_SP
    mov x28, x0
    mov x16, x1
    ldr x27, [x28, CONTEXT_BASE]
    switch_stack CONTEXT_STACK_TOP
    load_hot
    blr x16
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
    call_host native_enter
    cbz x0, side_exit
    mov x16, x0
    osr_index
    br x16

function platform_ecall
    service native_ecall

function platform_step
    service native_step

.irp name, float, fflags, set_fflags, counter, allows
function platform_\name
    b native_\name
.endr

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
