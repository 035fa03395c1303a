/* Assembler macros for tables of instruction tests, which rows.c runs.
 *
 * A row's code finds its operands a, b and c in a1, a2 and a3, the same bits in fa1, fa2 and fa3, and in a4
 * the address of 64 aligned bytes of scratch memory. It may change any caller-saved register but ra.
 *
 * With NO_CSRS the guest never touches fcsr, which lets a translator take its fastest path; the flags then go
 * unchecked, and rows that set frm are left out. */

#define MIN 0x8000000000000000
#define D(bits) 0x##bits
#define S(bits) 0xffffffff##bits /* a NaN-boxed single, or a negative word */

#define NV 0x10
#define DZ 0x08
#define OF 0x04
#define UF 0x02
#define NX 0x01

#ifdef NO_CSRS
#define CSRS 0
#else
#define CSRS 1
#endif

/* An instruction sequence as a function: operands as constants or from the row at a0; fcsr set and read here
 * or by the caller. */
.macro row_function label, code, constants, own_fcsr, a, b, c, frm
    .text
    .balign 2
\label:
    .if \constants
        li a1, \a; li a2, \b; li a3, \c
    .else
        ld a1, 0(a0); ld a2, 8(a0); ld a3, 16(a0)
    .endif
    fmv.d.x fa1, a1; fmv.d.x fa2, a2; fmv.d.x fa3, a3
    lla a4, scratch
    li a0, 0x5a
    .if \own_fcsr && CSRS
        li t0, \frm << 5; fscsr t0
    .endif
    \code
    .if \own_fcsr && CSRS
        frflags a1
    .endif
    ret
.endm

.macro row_text label, text
    .section .rodata
\label: .asciz "\text"
.endm

/* The code leaves `want` in a0 and raises exactly `flags`. */
.macro xrow code, want, flags, a=0, b=0, c=0, frm=0
    .if CSRS || \frm == 0
        row_function .Lconstant\@, "\code", 1, 1, \a, \b, \c, \frm
        row_function .Lloaded\@, "\code", 0, 1, \a, \b, \c, \frm
        row_function .Lcalled\@, "\code", 0, 0, \a, \b, \c, \frm
        row_text .Lname\@, "\code"
        .section value_rows, "aw"
        .balign 8
        .quad \a, \b, \c, \frm, \want, \flags, .Lname\@, .Lconstant\@, .Lloaded\@, .Lcalled\@
    .endif
.endm

/* The code leaves `want` in a0. */
.macro row code, want, a=0, b=0, c=0
    xrow "\code", \want, 0, \a, \b, \c
.endm

/* The code leaves `want` in fa0 and raises exactly `flags`. */
.macro frow code, want, flags, a=0, b=0, c=0, frm=0
    xrow "\code; fmv.x.d a0, fa0", \want, \flags, \a, \b, \c, \frm
.endm

/* `function` returns `want`. It is called once, so it may run long. */
.macro once function, want
    row_text .Lname\@, \function
    .section value_rows, "aw"
    .balign 8
    .quad 0, 0, 0, 0, \want, 0, .Lname\@, 0, 0, \function
.endm

.macro row_address address, label
    .ifc \address, here
        .quad \label
    .else
        .quad \address
    .endif
.endm

/* After `setup`, the one instruction `faulting` ends the guest in a trap whose message matches `kind`, with
 * the signal `signal`. An address or a pc of -1 is not checked; `here` is that instruction's address. */
.macro trap_row setup, faulting, kind, signal, address=here, pc=here
    row_function .Ltrap\@, "\setup; .Lhere\@: \faulting", 1, 0, 0, 0, 0, 0
    row_text .Lname\@, "\setup; \faulting"
    row_text .Lkind\@, "\kind"
    .section trap_rows, "aw"
    .balign 8
    .quad .Lname\@, .Lkind\@, \signal
    row_address \address, .Lhere\@
    row_address \pc, .Lhere\@
    .quad .Ltrap\@
.endm

#define SIGILL 4
#define SIGTRAP 5
#define SIGBUS 7
#define SIGSEGV 11

.macro illegal instruction, setup=nop
    trap_row "\setup", "\instruction", "illegal instruction", SIGILL
.endm

.section .note.GNU-stack, "", @progbits
.bss
.balign 64
scratch: .zero 64
