/* host_call() of host.h. A signal handler moves a pc in [host_call_check, host_call_done) to host_call_restart. */
    .macro global name
    .globl \name
    .hidden \name
\name:
    .endm

    .text
    .p2align 4
    .type host_call, %function
#if defined(__x86_64__)
    global host_call
    .cfi_startproc
    mov %rdi, %r11
    mov %rsi, %rax
    mov %rdx, %rdi
    mov %rcx, %rsi
    mov %r8, %rdx
    mov %r9, %r10
    mov 8(%rsp), %r8
    mov 16(%rsp), %r9
    global host_call_check
    cmpl $0, (%r11)
    jne host_call_restart
    syscall
    global host_call_done
    ret
    global host_call_restart
    mov $-513, %rax
    ret
    .cfi_endproc

    nop /* an unwinder looks up the address before a return address */
    global host_sigreturn
    mov $15, %rax
    syscall
#elif defined(__aarch64__)
    global host_call
    .cfi_startproc
    mov x9, x0
    mov x8, x1
    mov x0, x2
    mov x1, x3
    mov x2, x4
    mov x3, x5
    mov x4, x6
    mov x5, x7
    global host_call_check
    ldr w10, [x9]
    cbnz w10, host_call_restart
    svc #0
    global host_call_done
    ret
    global host_call_restart
    mov x0, #-513
    ret
    .cfi_endproc

    nop
    global host_sigreturn
    mov x8, #139
    svc #0
#else
#error "unsupported host"
#endif
    .size host_call, . - host_call
    .section .note.GNU-stack, "", %progbits
