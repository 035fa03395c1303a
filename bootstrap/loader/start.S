#include "kernel/shared/riscv.h"

/* Every hart starts here with paging off and its ID in a0: the first from the firmware, with the device tree in
 * a1, and the others when the kernel asks. They are told apart by who comes first, because OpenSBI before 1.3 can
 * send a later hart to the boot address instead of the one asked for. */
    .section .text.entry, "ax"
    .globl loader_start
loader_start:
    la t0, arrivals
    li t1, 1
    amoadd.w.aqrl t1, t1, (t0)
    bnez t1, later_hart

    la t0, bss_start
    la t1, loader_end
1:  STORE zero, (t0)
    addi t0, t0, WORD_SIZE
    bltu t0, t1, 1b
    la sp, stack_top
    tail loader_main

    .globl enter_kernel
enter_kernel:
    STORE a2, kernel_entry, t0
    STORE a3, kernel_satp, t0
    j 2f
later_hart:
    li a1, 0
    LOAD a2, kernel_entry
    LOAD a3, kernel_satp
2:  csrw sie, zero
    csrw stvec, a2
    fence.i
    sfence.vma
    csrw satp, a3
3:  j 3b

    .data
    .balign WORD_SIZE
kernel_entry: .zero WORD_SIZE
kernel_satp: .zero WORD_SIZE
arrivals: .zero 4

    .bss
    .balign 16
    .zero 0x8000
stack_top:
