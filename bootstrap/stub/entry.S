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

/* A portable call, with the thread's ID in t0. The kernel has put the program's registers aside, and `resume`
 * brings back all but a0. */
    li t1, STUB_SLOT_SIZE
    mul t0, t0, t1
    li sp, STUB_SLOTS_AT
    add sp, sp, t0
    call stub_serve
    li a7, SYS_RESUME
    ecall

/* The program starts as on Linux, with a0 zero; only t0, its entry, shows that the stub ran. */
load:
    li sp, STUB_STACK_TOP
    call stub_load
    mv t0, a0
    mv sp, a1
    .irp name, ra, t1, t2, t3, t4, t5, t6, a0, a1, a2, a3, a4, a5, a6, a7
    li \name, 0
    .endr
    jr t0
