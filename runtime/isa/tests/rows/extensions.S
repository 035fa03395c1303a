/* The scalar extensions beyond RV64GC, and some that rvbox lacks. */
#include "rows.inc"

/* Zba */
row "add.uw a0, a1, a2", 0x100000000, -1, 1
row "sh1add a0, a1, a2", 1, MIN, 1
row "sh2add a0, a1, a2", 13, 3, 1
row "sh3add a0, a1, a2", -7, -1, 1
row "sh1add.uw a0, a1, a2", 0x1ffffffff, -1, 1
row "sh2add.uw a0, a1, a2", 0x3fffffffd, -1, 1
row "sh3add.uw a0, a1, a2", 0x7fffffff9, -1, 1
row "slli.uw a0, a1, 36", 0xfffffff000000000, -1
row "slli.uw a0, a1, 4", 0xffffffff0, -1

/* Zbb */
row "andn a0, a1, a2", 0x4, 0xc, 0xa
row "orn a0, a1, a2", -3, 0xc, 0xa
row "xnor a0, a1, a2", -7, 0xc, 0xa
row "clz a0, a1", 64, 0
row "clz a0, a1", 63, 1
row "clzw a0, a1", 32, S(00000000)
row "clzw a0, a1", 0, 0x80000000
row "ctz a0, a1", 64, 0
row "ctz a0, a1", 63, MIN
row "ctzw a0, a1", 32, MIN
row "cpop a0, a1", 64, -1
row "cpopw a0, a1", 32, -1
row "max a0, a1, a2", 1, -1, 1
row "maxu a0, a1, a2", -1, -1, 1
row "min a0, a1, a2", -1, -1, 1
row "minu a0, a1, a2", 1, -1, 1
row "mv t1, a1; sext.b a0, t1", -128, 0x180
row "sext.h a0, a1", -32768, 0x18000
row "zext.h a0, a1", 0xffff, -1
row "rol a0, a1, a2", 3, MIN+1, 65
row "rol a0, a1, a2", MIN+1, MIN+1, 0
row "ror a0, a1, a2", 0xc000000000000000, MIN+1, 65
row "rori a0, a1, 63", 3, MIN+1
row "rolw a0, a1, a2", S(80000000), 0x140000000, 33
row "rorw a0, a1, a2", S(80000000), 1, 33
row "rorw a0, a1, a2", S(80000000), 0x80000000, 32
row "roriw a0, a1, 31", 3, S(80000001)
row "orc.b a0, a1", 0xff00ff0000ff00ff, 0x8000010000100002
row "rev8 a0, a1", 0x0807060504030201, 0x0102030405060708

/* Zbs */
row "bclr a0, a1, a2", -3, -1, 65
row "bclri a0, a1, 63", 0x7fffffffffffffff, -1
row "bext a0, a1, a2", 1, MIN, -1
row "bexti a0, a1, 33", 0, ~(1<<33)
row "binv a0, a1, a2", 1, 3, 65
row "binvi a0, a1, 63", MIN+1, 1
row "bset a0, a1, a2", 0x80000001, 1, 95
row "bseti a0, a1, 32", 0x100000001, 1

/* The counters are read-only and never go back; time moves. */
.irp counter, cycle, time, instret
    row "csrr t0, \counter; csrr t1, \counter; sltu a0, t1, t0", 0
    illegal "csrw \counter, a1"
.endr
row "rdtime t0; 1: rdtime t1; beq t0, t1, 1b; sltu a0, t0, t1", 1
illegal "csrr a0, mstatus"
illegal "mret"

/* Zicond */
.option arch, +zicond
row "czero.eqz a0, a1, a2", 0, 7, 0
row "czero.eqz a0, a1, a2", 7, 7, MIN
row "czero.nez a0, a1, a2", 7, 7, 0
row "czero.nez a0, a1, a2", 0, 7, MIN

/* Zcb */
.option arch, +zcb
row "sd a1, (a4); c.lbu a0, 1(a4)", 0x82, 0x84838281
row "sd a1, (a4); c.lbu a0, 2(a4)", 0x83, 0x84838281
row "sd a1, (a4); c.lhu a0, 2(a4)", 0x8483, 0x84838281
row "sd a1, (a4); c.lh a0, 2(a4)", 0xffffffffffff8483, 0x84838281
row "sd zero, (a4); c.sb a1, 1(a4); ld a0, (a4)", 0xff00, -1
row "sd zero, (a4); c.sh a1, 2(a4); ld a0, (a4)", 0xffff0000, -1
row "mv a0, a1; c.zext.b a0", 0xff, -1
row "mv a0, a1; c.sext.b a0", -128, 0x180
row "mv a0, a1; c.zext.h a0", 0xffff, -1
row "mv a0, a1; c.sext.h a0", -32768, 0x18000
row "mv a0, a1; c.zext.w a0", 0xffffffff, -1
row "mv a0, a1; c.not a0", -6, 5
row "mv a0, a1; c.mul a0, a2", -15, 5, -3

/* An instruction of another extension traps only when reached, and the message names the extension. */
.macro lacking extension, name, instruction
    .option push
    .option arch, +\extension
    row "mv a0, a1; bnez a1, 1f; \instruction; 1:", 1, 1
    trap_row nop, "\instruction", "illegal instruction.*\name.* at address", SIGILL
    .option pop
.endm
lacking zfh, Zfh, "fadd.h fa0, fa1, fa2"
lacking zbc, Zbc, "clmul a0, a1, a2"
lacking zacas, Zacas, "amocas.d a0, a1, (a4)"
lacking zknh, Zk, "sha256sig0 a0, a1"
