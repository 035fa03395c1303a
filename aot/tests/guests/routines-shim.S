/* For routines.c: a call with every register set and recorded, and the code that is called that way. */

.macro move_registers how, place
    lla tp, \place
    .irp r, 1,2,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31
        \how x\r, 8 * \r(tp)
    .endr
.endm

/* Defines a function that loads `registers`, runs `code`, and stores them again. */
.macro shim name, code
    .globl \name
    .type \name, @function
\name:
    move_registers sd, outer_registers
    move_registers ld, registers
    \code
    move_registers sd, registers
    move_registers ld, outer_registers
    ret
    .size \name, . - \name
.endm

shim copy_directly, "call memcpy"
shim copy_through_a_pointer, "ld tp, memcpy_pointer; jalr tp"
.irp length, 1, 3, 8, 15, 16, 17, 24, 32
    shim copy_\length, "li a2, \length; call memcpy"
.endr
shim move, "call memmove"
shim fill, "call memset"
.irp length, 8, 17
    shim move_\length, "li a2, \length; call memmove"
    shim fill_\length, "li a2, \length; call memset"
.endr
shim words_up, "call _wordcopy_fwd_aligned"
shim words_up_merged, "call _wordcopy_fwd_dest_aligned"
shim words_down, "call _wordcopy_bwd_aligned"
shim words_down_merged, "call _wordcopy_bwd_dest_aligned"
shim count_leading, "call __clzdi2"
shim count_trailing, "call __ctzdi2"

/* A word that is read from a1, or written to a0, a byte at a time, in the order given. */
.macro load_bytes order:vararg
    li a3, 0
    .irp k, \order
        lbu a4, \k(a1); slli a4, a4, 8 * \k; or a3, a3, a4
    .endr
.endm

.macro store_bytes order:vararg
    .irp k, \order
        srli a4, a3, 8 * \k; sb a4, \k(a0)
    .endr
.endm

.macro copy_bytes order:vararg
    .irp k, \order
        lbu a4, \k(a1); sb a4, \k(a0)
    .endr
.endm

shim pieces_up, "load_bytes 0, 1, 2, 3, 4, 5, 6, 7; store_bytes 0, 1, 2, 3, 4, 5, 6, 7"
shim pieces_shuffled, "load_bytes 1, 0, 3, 2, 7, 5, 6, 4; store_bytes 7, 6, 5, 4, 0, 1, 2, 3"
/* These only look like one access: a piece is missing, or a store may change what the next load reads. */
shim pieces_with_a_gap, "load_bytes 0, 1, 2, 4, 5, 6, 7; store_bytes 0, 1, 3, 4, 5, 6, 7"
shim pieces_in_turn, "copy_bytes 0, 1, 2, 3, 4, 5, 6, 7"

/* These keep the rest of glibc out. */
.globl __stack_chk_guard, __stack_chk_fail
__stack_chk_fail: ebreak

.data
.balign 8
__stack_chk_guard: .quad 0
memcpy_pointer: .quad memcpy
outer_registers: .zero 8 * 32
.section .note.GNU-stack, "", @progbits
