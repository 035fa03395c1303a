/* Faults and wrapping in a reservation of SIZE bytes. */
#include "rows.inc"

.set size, SIZE

row "sd a2, (a4); add t0, a4, a1; ld a0, (t0)", 7, SIZE, 7
row "sd a2, (a4); add t0, a4, a1; ld a0, (t0)", 7, -SIZE, 7
row "add t0, a4, a1; sd a2, 8(t0); ld a0, 8(a4)", 9, MIN+5*SIZE, 9
row "sd a2, (a4); add t0, a4, a1; amoadd.d zero, a2, (t0); ld a0, (a4)", 6, 0x7ff0000000000000, 3
row "sd a2, (a4); add t0, a4, a1; fld fa0, (t0); fmv.x.d a0, fa0", 5, SIZE, 5

trap_row "li t0, 0", "ld a0, 0(t0)", "load fault", SIGSEGV, 0
trap_row nop, "lw a0, 24(zero)", "load fault", SIGSEGV, 24
trap_row "li t0, 16", "sb a0, 1(t0)", "store fault", SIGSEGV, 17
trap_row "li t0, 3 * size + 8", "ld a0, 0(t0)", "load fault", SIGSEGV, 8
/* The offset carries these past each end of the reservation. */
trap_row "li t0, 0", "ld a0, -8(t0)", "load fault", SIGSEGV, SIZE-8
trap_row "li t0, size - 8", "sd a0, 2040(t0)", "store fault", SIGSEGV, 2032
trap_row "li t0, size - 1", "ld a0, 0(t0)", "load fault", SIGSEGV, SIZE-1

trap_row "lla t0, main", "sh zero, 0(t0)", "store fault", SIGSEGV, main
/* An update is a store even if it changes nothing. */
.irp update, amoadd.d, amoor.w, amomaxu.d
    trap_row "lla t0, constant", "\update a0, zero, (t0)", "store fault", SIGSEGV, constant
    trap_row "lla t0, constant", "\update zero, zero, (t0)", "store fault", SIGSEGV, constant
.endr
trap_row "lla t0, not_code", "jr t0", "fetch fault", SIGSEGV, not_code, not_code
trap_row "lla t0, not_code", "jalr t0", "fetch fault", SIGSEGV, not_code, not_code
trap_row "li ra, 0", "ret", "fetch fault", SIGSEGV, 0, 0
illegal "unimp"
trap_row "1: addi sp, sp, -64", "sd ra, 0(sp); jal 1b", "stack overflow", SIGSEGV, -1

.section .rodata
.balign 8
constant: .quad 1
.data
.balign 4096
not_code: ret
