#include "kernel/shared/block.h"
#include "kernel/shared/syscall.h"

    .section .text.entry, "ax"
    .option push
    .option norvc
    .option norelax
    .globl _start, reflect_entry
_start:
    j load
reflect_entry:
    .option pop

/* A portable call. The kernel has put the program's registers aside, and `resume` brings back all but a0. */
    li s0, STUB_STATE_AT
    li s1, 1
1:  amoswap.w.aq t0, s1, (s0)
    bnez t0, 1b
    li sp, STUB_STACK_TOP
    call stub_serve
    amoswap.w.rl zero, zero, (s0)
    li a7, SYS_RESUME
    ecall

/* The program starts as on Linux, with a0 zero; only t0, its entry, shows that the stub ran. */
load:
    mv a0, sp
    li sp, STUB_STACK_TOP
    call stub_load
    mv t0, a0
    mv sp, a1
    .irp name, ra, t1, t2, t3, t4, t5, t6, a0, a1, a2, a3, a4, a5, a6, a7
    li \name, 0
    .endr
    jr t0
