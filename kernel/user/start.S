/* The entry of a launched program: runs its constructors, then main(). The stub has left a Linux start-up stack. */
#include "kernel/shared/riscv.h"
#include "kernel/shared/syscall.h"

    .globl _start
_start:
    la s0, __init_array_start
    la s1, __init_array_end
1:  beq s0, s1, 2f
    LOAD t1, 0(s0)
    jalr t1
    addi s0, s0, WORD_SIZE
    j 1b

2:  LOAD a0, 0(sp)
    addi a1, sp, WORD_SIZE
    call main
    andi a0, a0, 0xff
    li a7, SYS_PROCESS_EXIT
    ecall
