/* The ways in and out of translated code; see platform.h. There, rbp is the context and no register is saved. */
#include "core/native.h"

#define FIELD(offset) ((offset) - CONTEXT_BIAS)(%rbp)
#define LOAD_X(guest, host) mov FIELD(CONTEXT_X + 8 * guest), %host;
#define LOAD_F(guest, host) movq FIELD(CONTEXT_F + 8 * guest), %host;
#define STORE_X(guest, host) mov %host, FIELD(CONTEXT_X + 8 * guest);
#define STORE_F(guest, host) movq %host, FIELD(CONTEXT_F + 8 * guest);

.macro load_hot
    X86_64_HOT_X(LOAD_X)
    X86_64_HOT_F(LOAD_F)
.endm

.macro store_hot
    X86_64_HOT_X(STORE_X)
    X86_64_HOT_F(STORE_F)
.endm

.macro function name
    .globl \name
    .hidden \name
    .type \name, @function
    .p2align 4
\name:
.endm

/* Leaves the stack aligned for a call. */
.macro save_host
    .irp register, rbp, rbx, r12, r13, r14, r15, rax
    push %\register
    .endr
.endm

.macro return_to_host result
    .irp register, rax, r15, r14, r13, r12, rbx, rbp
    pop %\register
    .endr
    mov $\result, %eax
    ret
.endm

/* Calls function(context, native stack pointer) on the host's stack. */
.macro call_host function
    store_hot
    mov %rsp, %rbx
    mov FIELD(CONTEXT_HOST_SP), %rsp
    lea -CONTEXT_BIAS(%rbp), %rdi
    mov %rbx, %rsi
    call \function
.endm

.macro service function
    call_host \function
    test %al, %al
    jz left
    mov %rbx, %rsp
    load_hot
    ret
.endm

    .text

function platform_call_native
    save_host
    lea CONTEXT_BIAS(%rdi), %rbp
    mov %rsi, %r11
    mov %rsp, FIELD(CONTEXT_HOST_SP)
    mov FIELD(CONTEXT_STACK_TOP), %rsp
    load_hot
    call *%r11
    store_hot
    mov FIELD(CONTEXT_HOST_SP), %rsp
    return_to_host 0

function platform_leave
    store_hot
    mov FIELD(CONTEXT_HOST_SP), %rsp
left:
    return_to_host 1

function platform_enter
    call_host native_enter
    test %rax, %rax
    jz left
    mov %rax, %r11
    mov %rbx, %rsp
    load_hot
    jmp *%r11

function platform_ecall
    service native_ecall

function platform_step
    service native_step

function platform_call
    save_host
    mov %rsp, (%rdi)
    mov %rdx, %rdi
    call *%rsi
    return_to_host 0

function platform_unwind
    mov %rdi, %rsp
    return_to_host 2

function platform_reenter
    save_host
    mov %rsp, CONTEXT_HOST_SP(%rdi)
function platform_reentry
    hlt

    .section .note.GNU-stack, "", @progbits
