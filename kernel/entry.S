/* Every way into and out of the kernel. */
#include "kernel/hart.h"
#include "kernel/shared/riscv.h"

#define FROM_X11 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31
#define PLAIN_REGISTERS 1, 3, 5, 6, 7, 8, 9, 10, FROM_X11 /* sp and tp hold the context and the hart meanwhile */
#define FP_REGISTERS 0, 2, 4, PLAIN_REGISTERS

    .section .text.entry, "ax"

/* Each hart arrives by the fetch fault that follows the loader's write to satp. a0: hart ID; a1: handoff. */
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
    tail trap_from_user

/* a0: the context. The lock is free by now, but whoever would end this thread must wait for this hart's next trap. */
    .globl return_to_user
return_to_user:
    LOAD t0, 0(a0)
    csrw sepc, t0
    sc.w zero, zero, (tp) /* aimed at HART_SCRATCH; ends any reservation that another thread's lr left */
    .irp n, 1, 2, 3, 4, 5, 6, 7, 8, 9, FROM_X11, 10
    LOAD x\n, \n * WORD_SIZE(a0)
    .endr
    sret

/* On a stack of its own, since the fault may be an overflow of the trap stack. */
    .balign 4
kernel_fault:
    li sp, KERNEL_STACK_TOP
    tail trap_from_kernel

    .option arch, +d, +v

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

/* Moves all 32 vector registers, eight at a time, to or from the frame that the context in a0 names. */
    .macro each_vector_group instruction
    vsetvli t1, zero, e8, m8, ta, ma
    LOAD t0, 0(a0)
    .irp n, 0, 8, 16, 24
    \instruction v\n, (t0)
    add t0, t0, t1
    .endr
    .endm

    .globl vector_save
vector_save:
    .set field, 1
    .irp name, vl, vtype, vstart, vcsr
    csrr t0, \name
    STORE t0, field * WORD_SIZE(a0)
    .set field, field + 1
    .endr
    each_vector_group vse8.v
    j 1f /* the thread may resume here without a load, so its CSRs go back */

    .globl vector_load
vector_load:
    each_vector_group vle8.v
1:  LOAD t0, 1 * WORD_SIZE(a0)
    LOAD t1, 2 * WORD_SIZE(a0)
    vsetvl zero, t0, t1
    LOAD t0, 3 * WORD_SIZE(a0)
    csrw vstart, t0
    LOAD t0, 4 * WORD_SIZE(a0)
    csrw vcsr, t0
    ret
