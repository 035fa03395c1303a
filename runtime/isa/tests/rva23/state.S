/* run_with_state(state, code): loads the state of random.c, calls the code, and stores the state again. */
    .option arch, +v

.macro scalars integer, float
    .irp n, 0, 1, 2
    \integer a\n, 40 + 8 * \n(t0)
    \float fa\n, 64 + 8 * \n(t0)
    .endr
.endm

.macro vectors move
    vsetvli t1, zero, e8, m8, ta, ma
    addi t2, t0, 88
    .irp n, 0, 8, 16, 24
    \move v\n, (t2)
    add t2, t2, t1
    .endr
.endm

    .globl run_with_state
run_with_state:
    mv t0, a0
    mv t3, a1
    mv t4, ra
    vectors vle8.v
    ld t1, 0(t0)
    ld t2, 8(t0)
    vsetvl zero, t2, t1
    .set at, 16
    .irp name, vstart, vcsr, fcsr
    ld t1, at(t0)
    csrw \name, t1
    .set at, at + 8
    .endr
    scalars ld, fld

    jalr t3

    scalars sd, fsd
    .set at, 0
    .irp name, vtype, vl, vstart, vcsr, fcsr
    csrr t1, \name
    sd t1, at(t0)
    .set at, at + 8
    .endr
    vectors vse8.v
    jr t4

    .section .note.GNU-stack, "", @progbits
