/* F and D: NaNs, boxing, rounding and flags. */
#include "rows.inc"

#define ZERO 0
#define ONE D(3ff0000000000000)
#define MINUS_ONE D(bff0000000000000)
#define THREE D(4008000000000000)
#define INF D(7ff0000000000000)
#define QNAN D(7ff8000000000000)
#define SNAN D(7ff0000000000001)
#define PAYLOAD D(fff8000000000123)
#define UNBOXED D(000000003f800000)

/* One mode of an instruction: static, static against another frm, and through frm. */
.macro in_mode kind, code, mode, number, want, flags, a, b, c
    \kind "\code, \mode", \want, \flags, \a, \b, \c
    \kind "\code, \mode", \want, \flags, \a, \b, \c, (\number+2)%5
    \kind "\code, dyn", \want, \flags, \a, \b, \c, \number
.endm

.macro modes kind, code, rne, rtz, rdn, rup, rmm, flags, a, b=0, c=0
    in_mode \kind, "\code", rne, 0, \rne, \flags, \a, \b, \c
    in_mode \kind, "\code", rtz, 1, \rtz, \flags, \a, \b, \c
    in_mode \kind, "\code", rdn, 2, \rdn, \flags, \a, \b, \c
    in_mode \kind, "\code", rup, 3, \rup, \flags, \a, \b, \c
    in_mode \kind, "\code", rmm, 4, \rmm, \flags, \a, \b, \c
.endm

/* A single that is not boxed reads as the canonical NaN, except in moves. */
frow "fadd.s fa0, fa1, fa1", S(7fc00000), 0, UNBOXED
frow "fsgnjn.s fa0, fa1, fa1", S(ffc00000), 0, UNBOXED
xrow "fclass.s a0, fa1", 0x200, 0, UNBOXED
frow "fcvt.d.s fa0, fa1", QNAN, 0, UNBOXED
xrow "fmv.x.w a0, fa1", S(80000001), 0, 0x1234567880000001
xrow "fsw fa1, (a4); lwu a0, (a4)", 0x80000001, 0, 0x1234567880000001
frow "fmv.w.x fa0, a1", S(3f800000), 0, 0x3f800000

/* Arithmetic gives the canonical NaN, however its result is then looked at. */
frow "fdiv.d fa0, fa1, fa1", QNAN, NV, ZERO
frow "fsqrt.d fa0, fa1", QNAN, NV, MINUS_ONE
frow "fadd.d fa0, fa1, fa2", QNAN, NV, SNAN, ONE
frow "fadd.d fa0, fa1, fa2", QNAN, 0, PAYLOAD, ONE
frow "fmul.d fa0, fa1, fa2", QNAN, 0, PAYLOAD, ONE
frow "fcvt.s.d fa0, fa1", S(7fc00000), 0, PAYLOAD
frow "fcvt.d.s fa0, fa1", QNAN, NV, S(7f800001)
xrow "fdiv.d fa0, fa1, fa1; fsd fa0, (a4); ld a0, (a4)", QNAN, NV, ZERO
xrow "fdiv.d fa0, fa1, fa1; fmv.x.w a0, fa0", 0, 0, PAYLOAD
frow "fdiv.d fa0, fa1, fa1; fsgnj.d fa0, fa2, fa0", ONE, NV, ZERO, MINUS_ONE
frow "fdiv.d fa0, fa1, fa1; fneg.d fa0, fa0", D(fff8000000000000), NV, ZERO
frow "fadd.s fa0, fa1, fa1; fadd.d fa0, fa0, fa0", QNAN, 0, S(3f800000)

/* Moves keep a payload and do not quiet it. */
frow "fsgnjn.d fa0, fa1, fa1", D(fff0000000000001), 0, SNAN
frow "fmv.d fa0, fa1", SNAN, 0, SNAN
frow "sw a1, (a4); flw fa0, (a4)", S(7f800001), 0, 0x7f800001

/* Conversions to integers round first, then saturate. */
xrow "fcvt.w.d a0, fa1", 0x7fffffff, NV, D(fff8000000000000)
xrow "fcvt.l.d a0, fa1", 0x7fffffffffffffff, NV, D(fff8000000000000)
xrow "fcvt.wu.d a0, fa1", -1, NV, D(fff8000000000000)
xrow "fcvt.lu.d a0, fa1", -1, NV, D(fff8000000000000)
xrow "fcvt.w.d a0, fa1, rtz", 0x7fffffff, NV, D(fff8000000000000)
xrow "fcvt.l.s a0, fa1, rtz", 0x7fffffffffffffff, NV, S(ffc00000)
xrow "fcvt.w.d a0, fa1", S(80000000), NV, D(fff0000000000000)
xrow "fcvt.l.d a0, fa1", 0x7fffffffffffffff, NV, D(43e0000000000000)
xrow "fcvt.l.d a0, fa1, rtz", MIN, 0, D(c3e0000000000000)
xrow "fcvt.lu.d a0, fa1", MIN, 0, D(43e0000000000000)
xrow "fcvt.wu.d a0, fa1", S(80000000), 0, D(41e0000000000000)
xrow "fcvt.wu.d a0, fa1, rtz", 0, NX, D(bfe0000000000000)
xrow "fcvt.wu.d a0, fa1, rdn", 0, NV, D(bfe0000000000000)
xrow "fcvt.w.d a0, fa1, rtz", 0x7fffffff, NX, D(41dfffffffe00000)
xrow "fcvt.w.d a0, fa1, rne", 0x7fffffff, NV, D(41dfffffffe00000)
xrow "fcvt.w.d a0, fa1, rtz", 0x7fffffff, NV, D(41e0000000100000)
modes xrow, "fcvt.w.d a0, fa1", -2, -2, -3, -2, -3, NX, D(c004000000000000)
modes xrow, "fcvt.w.d a0, fa1", 4, 3, 3, 4, 4, NX, D(400c000000000000)

frow "fcvt.s.l fa0, a1", S(5d800001), NX, 0x1000001000000001
frow "fcvt.s.lu fa0, a1", S(5f800000), NX, -1
frow "fcvt.d.wu fa0, a1", D(41efffffffe00000), 0, -1
frow "fcvt.d.lu fa0, a1", ZERO, 0, 0, 0, 0, 2

frow "fmin.d fa0, fa1, fa2", MIN, 0, ZERO, MIN
frow "fmin.d fa0, fa1, fa2", MIN, 0, MIN, ZERO
frow "fmax.d fa0, fa1, fa2", ZERO, 0, ZERO, MIN
frow "fmax.d fa0, fa1, fa2", ZERO, 0, MIN, ZERO
frow "fmin.d fa0, fa1, fa2", ONE, 0, ONE, QNAN
frow "fmin.d fa0, fa1, fa2", ONE, NV, ONE, SNAN
frow "fmin.d fa0, fa1, fa2", ONE, NV, SNAN, ONE
frow "fmax.d fa0, fa1, fa2", QNAN, 0, PAYLOAD, PAYLOAD

/* The sign of zero. */
modes frow, "fsub.d fa0, fa1, fa1", ZERO, ZERO, MIN, ZERO, ZERO, 0, ONE
frow "fsqrt.d fa0, fa1", MIN, 0, MIN
frow "fadd.d fa0, fa1, fa2", ZERO, 0, MIN, ZERO
frow "fnmadd.d fa0, fa1, fa2, fa3", ZERO, 0, ONE, ONE, MINUS_ONE
frow "fnmsub.d fa0, fa1, fa2, fa3", ZERO, 0, ONE, ONE, ONE

/* A tie, and an overflow. */
modes frow, "fadd.s fa0, fa1, fa2", S(3f800000), S(3f800000), S(3f800000), S(3f800001), S(3f800001), NX, S(3f800000), S(33800000)
modes frow, "fmul.s fa0, fa1, fa1", S(7f800000), S(7f7fffff), S(7f7fffff), S(7f800000), S(7f800000), OF|NX, S(7f7fffff)

/* Reserved rounding modes trap where they are used, even if the result is exact. */
illegal ".insn r 0x53, 5, 0x01, fa0, fa1, fa2"
illegal ".insn r 0x53, 6, 0x01, fa0, fa1, fa2"
#if CSRS
.irp frm, 5, 6, 7
    illegal "fadd.d fa0, fa1, fa2, dyn", "fsrmi \frm"
    illegal ".insn r 0x53, 7, 0x21, fa0, fa1, f0", "fsrmi \frm" /* fcvt.d.s */
    frow "fadd.d fa0, fa1, fa2, rne", ONE, 0, ONE, ZERO, 0, \frm
    frow "fsgnj.d fa0, fa1, fa2", MINUS_ONE, 0, ONE, MIN, 0, \frm
    xrow "frrm a0", \frm, 0, 0, 0, 0, \frm
.endr
#endif

/* Fused operations round once; others are never fused. */
frow "fmadd.d fa0, fa1, fa1, fa2", D(3970000000000000), 0, D(3ff0000000000001), D(bff0000000000002)
frow "fmul.d fa0, fa1, fa1; fadd.d fa0, fa0, fa2", ZERO, NX, D(3ff0000000000001), D(bff0000000000002)
frow "fmadd.d fa0, fa1, fa2, fa3", QNAN, NV, INF, ZERO, QNAN
frow "fmadd.d fa0, fa1, fa2, fa3", QNAN, 0, ZERO, ZERO, QNAN
frow "fnmsub.s fa0, fa1, fa2, fa3", S(7fc00000), NV, S(00000000), S(7f800000), S(7fc00000)

/* Tininess is tested after rounding. */
frow "fmul.s fa0, fa1, fa2", S(00800000), NX, S(007fffff), S(3f800001)
frow "fmul.s fa0, fa1, fa2", S(00800000), UF|NX, S(00800000), S(3f7fffff)
frow "fmul.s fa0, fa1, fa2", S(00400000), 0, S(00800000), S(3f000000)

xrow "feq.d a0, fa1, fa2", 0, 0, QNAN, ONE
xrow "flt.d a0, fa1, fa2", 0, NV, QNAN, ONE
xrow "fle.d a0, fa1, fa2", 0, NV, QNAN, ONE
xrow "feq.d a0, fa1, fa2", 0, NV, SNAN, ONE
xrow "feq.d a0, fa1, fa1", 0, NV, SNAN

/* An unused result still raises its flags. */
xrow "flt.d zero, fa1, fa2; li a0, 0", 0, NV, QNAN, ONE
frow "fdiv.d fa0, fa1, fa2; fdiv.d fa0, fa1, fa3; fmv.d fa0, fa1", ONE, DZ|NX, ONE, ZERO, THREE
#if CSRS
/* Compilers make a comparison quiet by restoring the flags. The last two rows only look like that. */
xrow "frflags t0; flt.d a0, fa1, fa2; fsflags t0", 0, 0, SNAN, ONE
xrow "frflags t0; fle.s a0, fa1, fa2; fsflags t0", 0, 0, UNBOXED, S(7f800000)
xrow "frflags t0; flt.d a0, fa1, fa2; fsflags t0", 1, 0, ONE, INF
xrow "fdiv.d fa0, fa2, fa3; frflags a0; flt.d t0, fa1, fa2; fsflags a0", DZ, DZ, QNAN, ONE, ZERO
xrow "frflags a0; flt.d a0, fa1, fa2; fsflags a0", 1, NX, ONE, INF
xrow "frflags t0; flt.d t1, fa1, fa2; fsflags a0, t0", NV, 0, QNAN, ONE

xrow "fscsr a1; frcsr a0", 0xff, 0x1f, -1
xrow "fdiv.d fa0, fa1, fa2; fsflags a0, zero; fdiv.d fa0, fa1, fa3", DZ, NX, ONE, ZERO, THREE
xrow "fdiv.d fa0, fa1, fa2; fsflags zero; fdiv.d fa0, fa1, fa2; li a0, 0", 0, DZ, ONE, ZERO
xrow "fdiv.d fa0, fa1, fa2; csrrci a0, fflags, 8; li a7, 172; mv t1, a0; ecall; mv a0, t1", 8, 0, ONE, ZERO
xrow "fdiv.d fa0, fa1, fa2; fsrmi 3; fdiv.d fa0, fa1, fa2; fmv.x.d a0, fa0", D(3fd5555555555556), NX, ONE, THREE
#endif

/* The mode and the flags survive a system call. */
frow "fdiv.d fa0, fa1, fa2; li a7, 172; ecall; fdiv.d fa0, fa1, fa3", D(3fd5555555555556), DZ|NX, ONE, ZERO, THREE, 3
