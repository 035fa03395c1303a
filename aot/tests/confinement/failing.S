/* The guest of failures.c. The loops keep the functions from being inlined. */
.globl _start, doomed
_start:
    li a0, 0
    call add_six
    ecall
    call doomed
    ecall
    ebreak

add_six:
    li t0, 3
1:  add a0, a0, t0
    addi t0, t0, -1
    bnez t0, 1b
    ret

doomed:
    li t0, 3
1:  xori a0, a0, 0x5a5
    addi t0, t0, -1
    bnez t0, 1b
    tail add_six
