/* Every way into and out of the kernel. */
#include "kernel/hart.h"
#include "kernel/shared/riscv.h"

/* All but sp (x2) and tp (x4), which hold the context and the hart meanwhile. */
#define PLAIN_REGISTERS 1, 3, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31
#define FP_REGISTERS 0, 2, 4, PLAIN_REGISTERS

    .section .text.entry, "ax"

/* Each hart arrives by the fetch fault that follows the loader's write to satp. a0: hart ID; a1: handoff.
 * A vector unit stays off, because nothing saves its registers. */
    .globl _start
    .balign 4
_start:
    li t0, SSTATUS_SUM | SSTATUS_MXR | SSTATUS_FS | SSTATUS_VS | SSTATUS_SPP | SSTATUS_SIE
    csrc sstatus, t0
    la t0, kernel_fault
    csrw stvec, t0
    li sp, TRAP_STACK_TOP(0)
    li t0, TRAP_STACK_STRIDE
    mul t0, t0, a0
    sub sp, sp, t0
    call kernel_main
    la t0, trap_entry
    csrw stvec, t0
    j return_to_user

    .balign 4
trap_entry:
    csrrw tp, sscratch, tp
    STORE sp, HART_SCRATCH(tp)
    csrr sp, sstatus
    andi sp, sp, SSTATUS_SPP
    bnez sp, kernel_fault

    LOAD sp, HART_CONTEXT(tp)
    .irp n, PLAIN_REGISTERS
    STORE x\n, \n * WORD_SIZE(sp)
    .endr
    LOAD t0, HART_SCRATCH(tp)
    STORE t0, 2 * WORD_SIZE(sp)
    csrrw t0, sscratch, tp
    STORE t0, 4 * WORD_SIZE(sp)
    csrr t0, sepc
    STORE t0, 0(sp)
    LOAD sp, HART_STACK_TOP(tp)
    call trap_from_user

/* a0: the context. The lock is free by now, but whoever would end this thread must wait for this hart's next trap. */
return_to_user:
    mv sp, a0
    LOAD t0, 0(sp)
    csrw sepc, t0
    addi t0, tp, HART_SCRATCH
    sc.w zero, zero, (t0) /* ends any reservation that another thread's lr left */
    .irp n, PLAIN_REGISTERS, 4, 2
    LOAD x\n, \n * WORD_SIZE(sp)
    .endr
    sret

/* On a stack of its own, since the fault may be an overflow of the trap stack. */
    .balign 4
kernel_fault:
    li sp, KERNEL_STACK_TOP
    tail trap_from_kernel

    .option arch, +d

    .globl fp_save
fp_save:
    .irp n, FP_REGISTERS
    fsd f\n, \n * 8(a0)
    .endr
    frcsr t0
    sw t0, 32 * 8(a0)
    ret

    .globl fp_load
fp_load:
    .irp n, FP_REGISTERS
    fld f\n, \n * 8(a0)
    .endr
    lw t0, 32 * 8(a0)
    fscsr t0
    ret
