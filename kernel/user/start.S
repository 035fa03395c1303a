/* The entry of a launched program. The stub has left a Linux start-up stack. */
#include "kernel/shared/riscv.h"
#include "kernel/shared/syscall.h"

    .globl _start
_start:
    LOAD a0, 0(sp)
    addi a1, sp, WORD_SIZE
    call main
    andi a0, a0, 0xff
    li a7, SYS_PROCESS_EXIT
    ecall
