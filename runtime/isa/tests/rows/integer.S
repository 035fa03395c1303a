/* RV64IMAC where hosts and LLVM differ from it. */
#include "rows.inc"

/* Division never traps. */
row "div a0, a1, a2", -1, 7, 0
row "divu a0, a1, a2", -1, 7, 0
row "rem a0, a1, a2", 7, 7, 0
row "remu a0, a1, a2", 7, 7, 0
row "div a0, a1, zero", -1, -7
row "rem a0, a1, zero", -7, -7
row "div a0, a1, a2", MIN, MIN, -1
row "rem a0, a1, a2", 0, MIN, -1
row "divw a0, a1, a2", S(80000000), 0x80000000, -1
row "remw a0, a1, a2", 0, 0x80000000, -1
row "divw a0, a1, a2", -1, 7, 0x100000000
row "divuw a0, a1, a2", -1, 7, 0x100000000
row "remw a0, a1, a2", S(80000000), 0x180000000, 0
row "remuw a0, a1, a2", S(80000000), 0x180000000, 0
row "div a0, a1, a2", -3, -7, 2
row "rem a0, a1, a2", -1, -7, 2

/* Every W form sign-extends. */
row "addw a0, a1, a2", S(80000000), 0x7fffffff, 1
row "addiw a0, a1, 1", S(80000000), 0x7fffffff
row "subw a0, a1, a2", 0x7fffffff, 0x80000000, 1
row "mulw a0, a1, a2", S(80000000), 0x10000, 0x8000
row "divuw a0, a1, a2", S(80000000), 0x80000000, 1
row "srliw a0, a1, 0", S(80000000), 0x80000000
row "sraiw a0, a1, 4", S(f8000000), 0x80000000
row "lui a0, 0x80000", S(80000000)

/* Shift amounts are masked. */
row "sll a0, a1, a2", 2, 1, 65
row "srl a0, a1, a2", 1, MIN, -1
row "sra a0, a1, a2", MIN, MIN, 64
row "sllw a0, a1, a2", S(80000000), 1, 63
row "srlw a0, a1, a2", 8, S(00000010), 33
row "sraw a0, a1, a2", S(c0000000), 0x80000000, 33

row "mulh a0, a1, a2", 0, -1, -1
row "mulhu a0, a1, a2", -2, -1, -1
row "mulhsu a0, a1, a2", -1, -1, -1
row "mulhsu a0, a1, a2", 1, 2, -1
row "sltiu a0, a1, -1", 1, -2
row "slt a0, a1, a2", 1, MIN, 0

/* An access to x0 still happens. */
trap_row "li t0, 8", "ld zero, 0(t0)", "load fault", SIGSEGV, 8
row "sd a1, (a4); amoadd.d zero, a2, (a4); ld a0, (a4)", 8, 5, 3
row "sd a1, (a4); amoadd.d zero, a2, (a4); or a0, zero, zero", 0, 5, 3

row "sw a1, (a4); amomaxu.w t0, a2, (a4); lwu a0, (a4)", 0x80000000, 0x80000000, 1
row "sw a1, (a4); amomax.w t0, a2, (a4); lwu a0, (a4)", 1, 0x80000000, 1
row "sw a1, (a4); amomaxu.w a0, a2, (a4)", S(80000000), 0x80000000, 1
row "sw a1, (a4); amomax.w a0, a2, (a4)", S(80000000), 0x80000000, 1
row "sw a1, (a4); amomin.w t0, a2, (a4); lwu a0, (a4)", 1, 1, S(00000002)
row "sd a1, (a4); amoswap.d a2, a2, (a4); ld a0, (a4)", 3, 5, 3
row "sd a1, (a4); amoswap.d a2, a2, (a4); mv a0, a2", 5, 5, 3

/* x86-64 has instructions of its own for an update whose result is only tested. */
row "sw a1, (a4); li t0, 32; amoor.w a0, t0, (a4); andi a0, a0, 32; snez a0, a0; lw t0, (a4); add a0, a0, t0", 33, 1
row "sd a1, (a4); li t0, -33; amoand.d a0, t0, (a4); andi a0, a0, 32; ld t0, (a4); add a0, a0, t0", 33, 33
row "sd a1, (a4); li t0, 1; sll t0, t0, a2; amoxor.d a0, t0, (a4); and a0, a0, t0; ld t0, (a4); add a0, a0, t0", 9, 9, 3
row "sd a1, (a4); amoadd.d a0, a2, (a4); add a0, a0, a2; seqz a0, a0", 1, 5, -5
row "sd a1, (a4); amoor.d a0, a2, (a4); or a0, a0, a2; sltz a0, a0", 1, 5, MIN

/* HINTs and fences change nothing. These name x0, a0 and no other register. */
.irp hint, 0x0005, 0x4005, 0x6005, 0x802a, 0x902a, 0x0006, 0x0502
    row "mv a0, a1; .2byte \hint; add a0, a0, zero", 0x1234, 0x1234
.endr
.irp hint, 0x00106013, 0x0100000f, 0x8330000f
    row "mv a0, a1; .4byte \hint; add a0, a0, zero", 0x1234, 0x1234
.endr

.irp reserved, 0x0000, 0x0008, 0x2001, 0x6101, 0x6501, 0x4002, 0x6002, 0x8002
    illegal ".2byte \reserved"
.endr
illegal ".4byte 0x0205131b"
illegal ".4byte 0x10b5332f"
trap_row nop, ebreak, breakpoint, SIGTRAP

/* sc needs a reservation of its own address. Each row gives the cell times two, plus one if the last sc failed. */
.macro sc_row code, want
    row "sd a1, (a4); sd a1, 32(a4); \code; snez t0, t0; ld a0, (a4); slli a0, a0, 1; or a0, a0, t0", \want, 5, 6, 7
.endm
sc_row "sc.d t0, a2, (a4)", 5*2+1
sc_row "lr.d t0, (a4); sc.d t0, a2, (a4)", 6*2
sc_row "lr.w t0, (a4); sc.w t0, a2, (a4)", 6*2
sc_row "lr.d t0, (a4); sc.d t0, a1, (a4); sc.d t0, a3, (a4)", 5*2+1
sc_row "addi t1, a4, 32; lr.d t0, (t1); sc.d t0, a2, (a4)", 5*2+1
row "sw a1, (a4); lr.w a0, (a4); sc.w t0, a1, (a4)", S(80000000), 0x80000000

/* Plain accesses may be misaligned; atomic ones may not. */
row "sd a1, (a4); sd a2, 8(a4); ld a0, 1(a4)", 0x0807060504030201, 0x0706050403020100, 0x0f0e0d0c0b0a0908
trap_row "lla a0, last_page + 16384; li a1, 16384; li a2, 0; li a7, 226; ecall; lla t0, last_page + 16380", "ld a0, (t0)", "load fault", SIGSEGV, -1
trap_row "addi t0, a4, 2", "amoadd.w a0, a1, (t0)", "misaligned atomic", SIGBUS, scratch+2
trap_row "addi t0, a4, 4", "lr.d a0, (t0)", "misaligned atomic", SIGBUS, scratch+4
trap_row "addi t0, a4, 4", "sc.d a0, a1, (t0)", "misaligned atomic", SIGBUS, scratch+4
trap_row "li t0, 8", "sc.d a0, a1, (t0)", "store fault", SIGSEGV, 8
trap_row "li t0, 0", "sc.d a0, a1, (t0)", "store fault", SIGSEGV, 0

.bss
.balign 16384
last_page: .zero 2 * 16384
