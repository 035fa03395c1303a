/* Control flow that no compiler's calling convention explains. */
#include "rows.inc"

#define MILLION 1000000

/* A jump reads its base before it links, and clears bit 0 after the addition. a0 is the link's distance. */
row "mv t2, ra; lla ra, 2f; .option push; .option norvc; 1: jalr ra, 0(ra); .option pop; ebreak; 2: lla a0, 1b; sub a0, ra, a0; mv ra, t2", 4
row "mv t2, ra; lla ra, 2f; 1: c.jalr ra; ebreak; 2: lla a0, 1b; sub a0, ra, a0; mv ra, t2", 2
row "lla t1, 1f; jalr zero, 1(t1); ebreak; 1: li a0, 7", 7
row "lla t1, 1f; add t1, t1, a1; c.jr t1; ebreak; 1: li a0, 7", 7, 1
row "lla t1, 1f; add t1, t1, a1; jalr zero, 1(t1); ebreak; 1: li a0, 7", 7, -1

/* The word is a `lui zero`; its upper half is `c.li t1, 7`. */
row "li t1, 0; beqz a1, 1f; j 1f + 2; 1: .4byte 0x431d0037; mv a0, t1", 7, 1
row "li t1, 0; beqz a1, 1f; j 1f + 2; 1: .4byte 0x431d0037; mv a0, t1", 0, 0
row "li t1, 0; lla t0, 1f; add t0, t0, a1; jr t0; 1: .4byte 0x431d0037; mv a0, t1", 7, 2

/* A callee that returns past its return address, one that returns through another register, and a call that
 * only reads the pc. */
row "mv t2, ra; jal 1f; c.ebreak; mv ra, t2; j 2f; 1: add ra, ra, a1; li a0, 7; ret; 2:", 7, 2
row "mv t2, ra; jal 1f; mv ra, t2; j 2f; 1: mv t1, ra; li ra, 0; li a0, 7; jr t1; 2:", 7
row "mv t2, ra; jal 1f; 1: lla a0, 1b; sub a0, a0, ra; mv ra, t2", 0

/* Arguments and results in registers that the convention calls dead. */
row "mv t2, ra; mv t4, a1; fmv.d.x ft9, a2; jal 1f; add a0, t5, a7; mv ra, t2; j 2f; 1: mv t5, t4; fmv.x.d a7, ft9; ret; 2:", 7, 3, 4

.macro function name
    once \name, \name\()_result
    .text
\name:
.endm

.set direct_tail_calls_result, 100 * MILLION
function direct_tail_calls
    li a0, 0
    li a1, 50 * MILLION
    tail ping
ping:
    addi a0, a0, 1
    tail pong
pong:
    addi a0, a0, 1
    addi a1, a1, -1
    beqz a1, 1f
    tail ping
1:  ret

.set indirect_tail_calls_result, 100 * MILLION
function indirect_tail_calls
    li a0, 0
    li a1, 100 * MILLION
    ld a2, players
    ld a3, players + 8
    jr a2
serve:
    addi a0, a0, 1
    jr a3
volley:
    addi a0, a0, 1
    beq a0, a1, 1f
    jr a2
1:  ret
.data
.balign 8
players: .quad serve, volley, ping, pong

.set calls_that_never_return_result, 100 * MILLION
function calls_that_never_return
    mv t2, ra
    li a0, 0
    li a1, 100 * MILLION
1:  addi a0, a0, 1
    beq a0, a1, 2f
    jal ra, 1b
2:  jr t2

.set deep_recursion_result, 100000 * 100001 / 2
function deep_recursion
    li a0, 100000
sum_to:
    beqz a0, 1f
    addi sp, sp, -16
    sd ra, 0(sp)
    sd a0, 8(sp)
    addi a0, a0, -1
    call sum_to
    ld t0, 8(sp)
    add a0, a0, t0
    ld ra, 0(sp)
    addi sp, sp, 16
1:  ret

/* The return addresses are all the same, so a counter stands in for the stack. */
.set recursion_without_a_stack_result, 3 * MILLION
function recursion_without_a_stack
    mv t2, ra
    li a0, 0
    li a1, 3 * MILLION
    mv a2, a1
1:  addi a2, a2, -1
    beqz a2, 2f
    jal ra, 1b
2:  addi a0, a0, 1
    beq a0, a1, 3f
    ret
3:  jr t2

/* The same where the loop begins with a branch, which the interpreter must then take by itself. */
.set into_a_loop_that_branches_result, (1 << 40) + 1
function into_a_loop_that_branches
    mv t2, ra
    call branch_and_add_up
    mv ra, t2
    li a0, 1 << 40
    li a2, 2
    li a3, 0
    ld t1, loop_offset
    lla t0, branch_and_add_up
    add t1, t1, t0
    jr t1
.option push
.option norvc
branch_and_add_up:
    li a0, 0
    li a2, 3
    li a3, 0
1:  bnez a2, 2f
    mv a0, a3
    ret
    .fill 20, 4, 0
2:  add a3, a3, a0
    addiw a0, a0, 1
    addi a2, a2, -1
    j 1b
.option pop

/* On each path through its function, the loop's a0 is sign-extended from 32 bits. Not so from outside. */
.set into_a_loop_of_words_result, (1 << 40) + 1
function into_a_loop_of_words
    mv t2, ra
    call add_up
    mv ra, t2
    li a0, 1 << 40
    li a2, 2
    li a3, 0
    ld t1, loop_offset
    lla t0, add_up
    add t1, t1, t0
    jr t1
.option push
.option norvc
add_up:
    li a0, 0
    li a2, 3
    li a3, 0
1:  add a3, a3, a0
    addiw a0, a0, 1
    addi a2, a2, -1
    bnez a2, 1b
    mv a0, a3
    ret
.option pop
.data
.balign 8
loop_offset: .quad 12
