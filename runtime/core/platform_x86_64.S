/* The ways in and out of translated code; see platform.h. There, rbp is the context and no register is saved. */
#include "core/baseline.h"
#include "core/native.h"
#include "core/direct_calls.h"

#define FIELD(offset) ((offset) - CONTEXT_BIAS)(%rbp)
#define LOAD_X(guest, host) mov FIELD(CONTEXT_X + 8 * guest), %host;
#define LOAD_F(guest, host) movq FIELD(CONTEXT_F + 8 * guest), %host;
#define STORE_X(guest, host) mov %host, FIELD(CONTEXT_X + 8 * guest);
#define STORE_F(guest, host) movq %host, FIELD(CONTEXT_F + 8 * guest);

.macro load_hot
    X86_64_HOT_X(LOAD_X)
    X86_64_HOT_F(LOAD_F)
.endm

/* Clears the registers that are not hot, and so the flags. */
.macro clear_others
    cmpb $0, FIELD(CONTEXT_HAS_AVX)
    je 9f
    vzeroupper
9:  .irp n, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
    xorps %xmm\n, %xmm\n
    .endr
    .irp register, ebx, r10d, r11d
    xor %\register, %\register
    .endr
.endm

.macro store_hot
    X86_64_HOT_X(STORE_X)
    X86_64_HOT_F(STORE_F)
.endm

/* Loads or stores a hot register if a C function preserves it (`kept` is 1), or if it does not (0). Translated
 * code reads ra from the context after an ecall, so r15 counts among the latter. */
.macro move_if kept, guest, host, loads
    .set is_kept, 0
    .irp register, r12, r13, r14
    .ifc \host, \register
    .set is_kept, 1
    .endif
    .endr
    .if is_kept == \kept && \loads
    LOAD_X(\guest, \host)
    .elseif is_kept == \kept
    STORE_X(\guest, \host)
    .endif
.endm
#define STORE_KEPT(guest, host) move_if 1, guest, host, 0;
#define STORE_CLOBBERED(guest, host) move_if 0, guest, host, 0;
#define LOAD_CLOBBERED(guest, host) move_if 0, guest, host, 1;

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

/* Calls function(context, native stack pointer, return address) on the host's stack. */
.macro call_host function
    store_hot
    mov %rsp, %rbx
    mov FIELD(CONTEXT_HOST_SP), %rsp
    lea -CONTEXT_BIAS(%rbp), %rdi
    mov %rbx, %rsi
    mov (%rbx), %rdx
    call \function
.endm

.macro service function
    call_host \function
    test %al, %al
    jz side_exit
    mov %rbx, %rsp
    load_hot
    clear_others
    ret
.endm

    .text

function platform_call_native
    save_host
    lea CONTEXT_BIAS(%rdi), %rbp
    mov %rsi, FIELD(CONTEXT_JUMP_TARGET)
    mov %rsp, FIELD(CONTEXT_HOST_SP)
    mov FIELD(CONTEXT_STACK_TOP), %rsp
    load_hot
    clear_others
    call *FIELD(CONTEXT_JUMP_TARGET)
    store_hot
    mov FIELD(CONTEXT_HOST_SP), %rsp
    return_to_host 0

function platform_side_exit
    store_hot
    mov FIELD(CONTEXT_HOST_SP), %rsp
side_exit:
    return_to_host 1

function platform_enter
    mov FIELD(0), %r11
    lea (, %r11, 8), %r10d
    and $16 * (TARGET_COUNT - 1), %r10d
    or $1, %r11
    cmp %r11, (CONTEXT_TARGETS - CONTEXT_BIAS)(%rbp, %r10)
    jne 1f
    jmp *(CONTEXT_TARGETS + 8 - CONTEXT_BIAS)(%rbp, %r10)
1:  call_host native_enter
    test %rax, %rax
    jz side_exit
    mov %rax, FIELD(CONTEXT_JUMP_TARGET)
    mov %rbx, %rsp
    load_hot
    clear_others
    jmp *FIELD(CONTEXT_JUMP_TARGET)

function platform_prologue
    service native_prologue

/* Makes a direct call if there is one. The spare slot of save_host holds the guest's MXCSR meanwhile. */
function platform_ecall_or_direct
    mov FIELD(CONTEXT_X + 8 * 17), %r11
    sub FIELD(DIRECT_FIRST), %r11
    cmp FIELD(DIRECT_SPAN), %r11
    jae platform_ecall
    and $-DIRECT_STRIDE, %r11
    add %r11, %r11
    add FIELD(DIRECT_TABLE), %r11
    mov (%r11), %r10
    test %r10, %r10
    jz platform_ecall
    X86_64_HOT_X(STORE_CLOBBERED)
    X86_64_HOT_F(STORE_F)
    movq $0, FIELD(CONTEXT_RESERVED_TAG)
    mov %rsp, %rbx
    mov FIELD(CONTEXT_HOST_SP), %rsp
    mov FIELD(DIRECT_ARGUMENT), %rdi
    lea FIELD(0), %rsi
    mov 8(%r11), %rdx
    testb $2, FIELD(CONTEXT_FP_OFF)
    jz 4f
    call *%r10
0:  cmpb $0, FIELD(CONTEXT_REQUEST)
    jne 3f
    rdgsbase %rax
    cmp FIELD(CONTEXT_BASE), %rax
    jne 2f
1:  mov %rbx, %rsp
    X86_64_HOT_X(LOAD_CLOBBERED)
    X86_64_HOT_F(LOAD_F)
    clear_others
    ret
2:  mov FIELD(CONTEXT_BASE), %rax
    wrgsbase %rax
    jmp 1b
3:  X86_64_HOT_X(STORE_KEPT)
    jmp side_exit
4:  stmxcsr (%rsp)
    ldmxcsr FIELD(HART_HOST_FPU)
    call *%r10
    stmxcsr FIELD(HART_HOST_FPU)
    ldmxcsr (%rsp)
    jmp 0b

function platform_ecall
    service native_ecall

function platform_step
    service native_step

.irp name, float, fflags, set_fflags, csr, allows, copy
function platform_\name
    push %r11
    lea native_\name(%rip), %r11
    jmp call_preserving
.endr

.macro call_keeping_vectors move, name
    .irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
    \move %\name\n, 32 * \n(%rsp)
    .endr
    .ifc \name, ymm
    vzeroupper
    .endif
    call *%r11
    .irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
    \move 32 * \n(%rsp), %\name\n
    .endr
.endm

/* Calls r11, whose own value is on the stack, and keeps every register. The stack may have any alignment. */
call_preserving:
    .irp register, rax, rbx, rcx, rdx, rsi, rdi, r8, r9, r10
    push %\register
    .endr
    mov FIELD(CONTEXT_SCRATCH), %rdi
    mov FIELD(CONTEXT_SCRATCH + 8), %rsi
    mov FIELD(CONTEXT_SCRATCH + 16), %rdx
    mov FIELD(CONTEXT_SCRATCH + 24), %rcx
    mov %rsp, %rbx
    sub $512, %rsp
    and $-32, %rsp
    cmpb $0, FIELD(CONTEXT_HAS_AVX)
    je 2f
    call_keeping_vectors vmovaps, ymm
1:  mov %rbx, %rsp
    mov %rax, FIELD(CONTEXT_SCRATCH)
    sub %eax, %eax /* for the flags */
    .irp register, r10, r9, r8, rdi, rsi, rdx, rcx, rbx, rax, r11
    pop %\register
    .endr
    ret
2:  call_keeping_vectors movaps, xmm
    jmp 1b

/* ---- Baseline code, which has a pc in rdx and a link in rcx ---- */

#define LOAD_EXTRA(guest, host) LOAD_F(guest, xmm##host)
#define STORE_EXTRA(guest, host) STORE_F(guest, xmm##host)

.macro exchange
    xchg %rax, %rbx
    xchg %rcx, %r10
    xchg %rdx, %r11
.endm

.macro from_baseline
    X86_64_EXTRA_F(STORE_EXTRA)
    exchange
.endm

.macro to_baseline
    exchange
    X86_64_EXTRA_F(LOAD_EXTRA)
.endm

function platform_baseline_enter
    to_baseline
    push %r15
    mov FIELD(0), %rdx
    call platform_baseline_find
0:  cmp %r15, (%rsp)
    jne 1f
    pop %rax
    from_baseline
    clear_others
    ret
1:  call platform_baseline_return
    jmp 0b

function platform_baseline_return
    mov %r15, %rdx
function platform_baseline_find
    and $-2, %rdx
    mov FIELD(CONTEXT_LINKS), %rax
    movzwl %dx, %ecx
    mov LINK_HEADS(%rax, %rcx, 2), %ecx
0:  add %rax, %rcx
    cmp LINK_PC(%rcx), %rdx
    jne 1f
    jmp *(%rcx)
1:  mov LINK_NEXT(%rcx), %ecx
    test %ecx, %ecx
    jnz 0b
link:
    lea platform_link(%rip), %rax
2:  call call_helper
    mov FIELD(0), %rdx
    jmp platform_baseline_find

function platform_baseline_prologue
    mov LINK_PC(%rcx), %rdx
    lea platform_pause(%rip), %rax
    jmp 2b

/* An optimised function returns only to the ra that it was given, so it serves for a jump as for a call. */
function platform_baseline_leave
    mov LINK_PC(%rcx), %rdx
    mov %edx, %ecx
    and $2 * TARGET_COUNT - 2, %ecx
    lea 1(%rdx), %rax
    cmp CONTEXT_TARGETS - CONTEXT_BIAS(%rbp, %rcx, 8), %rax
    jne link
    mov CONTEXT_TARGETS + 8 - CONTEXT_BIAS(%rbp, %rcx, 8), %rax
    lea platform_baseline_enter(%rip), %rcx
    cmp %rcx, %rax
    je link
    mov %rax, FIELD(CONTEXT_JUMP_TARGET)
    from_baseline
    clear_others
    push %r15
    call *FIELD(CONTEXT_JUMP_TARGET)
    pop %r15
    to_baseline
    ret

function platform_baseline_step
    lea platform_step(%rip), %rax
    jmp call_helper
function platform_baseline_pause
    lea platform_pause(%rip), %rax
    jmp call_helper
function platform_baseline_ecall
    mov FIELD(CONTEXT_ECALL), %rax
call_helper:
    mov %rdx, FIELD(0)
    from_baseline
    call *%rbx
    to_baseline
    ret

platform_link:
    service native_link

platform_pause:
    service native_pause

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
