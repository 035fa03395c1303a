/* Hand-made units: each way out of a sandbox, beside its harmless twin. */
#define HOST 183
#include "unit.inc"

.arch armv8.1-a
.set helpers, HELPERS
.set limit, LIMIT
.set frm, FRM
.set prologue_helper, PROLOGUE_HELPER

.macro keeping_link call, then=
    str x30, [sp, -16]!
    \call
    \then
    ldr x30, [sp], 16
.endm

.macro helper offset:vararg
    keeping_link "ldr x26, [x28, \offset]", "blr x26"
.endm

.macro prologue limit, offset=PROLOGUE_HELPER, branch=b.lo, osr=8f
    b \osr
7:  helper \offset
8:  ldr x26, [x28, \limit]
    cmp sp, x26
    \branch 7b
.endm

.macro wrong_helper limit
    prologue \limit, offset=HELPERS
.endm

.macro wrong_branch limit
    prologue \limit, branch=b.vs
.endm

.macro call target
    keeping_link "bl \target"
.endm

.macro push
    stp xzr, xzr, [sp, -16]!
.endm

/* adrp x26, for 0, 1 or -1 pages from here. The assembler would leave that to a linker. */
.macro page pages=0
    .inst 0x9000001a | (\pages & 3) << 29 | (\pages >> 2 & 0x7ffff) << 5
.endm

.macro switch table
    page
    add x26, x26, \table - 0b
    ldur w25, [x26, -4]
    cmp x16, x25
    b.hs 6f
    ldrsw x25, [x26, x16, lsl 2]
    add x26, x26, x25
    br x26
6:  udf 0
.endm

.macro region_prologue limit
7:  ldr x26, [x28, REGION_HELPER]
    br x26
8:  ldr x26, [x28, \limit]
    cmp sp, x26
    b.lo 7b
    mov x16, xzr
    mov x17, xzr
.endm

.macro jump target
    b \target
.endm

.macro through how, link
    .ifc \how, call
    stp x30, x7, [sp, -16]!
    .endif
    .ifb \link
    ldr x26, [x28, CONTEXT_LINKS]
    and x17, x15, 0xfffe
    add x17, x26, x17, lsl 1
    ldr w17, [x17, LINK_HEADS]
    add x17, x26, x17
    ldr x16, [x17, LINK_PC]
    cmp x15, x16
    csel x17, x17, x26, eq
    .else
    .set place, LINKS + \link
    .inst 0x90000011 | (place >> 12 & 3) << 29 | (place >> 14 & 0x7ffff) << 5
    add x17, x17, place & 4095
    .endif
    ldr x26, [x17]
    .ifc \how, call
    blr x26
    ldp x30, x16, [sp], 16
    .else
    br x26
    .endif
.endm

    region_cases
    region NONE, "mrs x0, fpsr; ret"
    region MASK, "add x26, x27, w0, uxtw; through call; ldr x0, [x26]; ret"
    region RETURN, "push; through jump"
    unit FPU, "mrs x0, fpsr; ret"

    table_cases
    unit PROLOGUE, "ret", limit=8
    unit PROLOGUE, "ret", start=wrong_helper
    unit PROLOGUE, "ret", start=wrong_branch

    unit NONE, "madd x0, x1, x2, x29; cmp x0, xzr; add v26.4s, v27.4s, v28.4s; fmov d30, x0; dmb ish; ret"
    unit INSTRUCTION, "svc 0; ret"
    unit INSTRUCTION, "brk 0; ret"
    unit INSTRUCTION, ".inst 0xa9400380; ret" /* ldp x0, x0, [x28] */
    unit INSTRUCTION, "mrs x0, tpidr_el0; ret"
    unit INSTRUCTION, "msr fpcr, x0; ret"
    unit INSTRUCTION, "dc zva, x0; ret"
    unit INSTRUCTION, "adr x0, 8b; ret"
    unit INSTRUCTION, "ldr x0, 9f; ret"
    unit INSTRUCTION, "br x0; ret"
    unit INSTRUCTION, "ret x0; ret"
    unit INSTRUCTION, "bl 8b; ret"
    unit INSTRUCTION, "ldr x0, [x28], 8; ret"
    unit INSTRUCTION, "ldr x0, [x27, x1]; ret"
    unit INSTRUCTION, "ldr x0, [x27, w1, uxtw 3]; ret"
    unit INSTRUCTION, "ldr x0, [x27, w1, sxtw]; ret"
    unit INSTRUCTION, "str x30, [sp, -16]!; ret"

    unit REGISTER, "mov x27, x0; ret"
    unit REGISTER, "mov x0, x28; ret"
    unit REGISTER, "mov x30, x0; ret"
    unit REGISTER, "mov x0, sp; ret"
    unit REGISTER, "and sp, x0, 16; ret"
    unit REGISTER, "sub sp, sp, 16; ret"
    unit REGISTER, "add sp, sp, 8; ret"
    unit REGISTER, "madd x0, x1, x2, x26; ret"
    unit REGISTER, "fmov d0, x27; ret"
    unit REGISTER, "umov w28, v0.s[0]; ret"
    unit REGISTER, "stp x0, x30, [x28]; ret"
    unit REGISTER, "cbz x26, 1f; 1: ret"
    unit REGISTER, "ldr x0, [x27, w28, uxtw]; ret"
    unit REGISTER, "ldr x27, [x27, w0, uxtw]; ret"
    unit REGISTER, "add x26, x27, w0, uxtw; stxr w28, x0, [x26]; ret"
    unit REGISTER, "ldrb w30, [x28, limit + 7]; cbz w30, 1f; 1: ret"

    unit NONE, "fadd d0, d0, d1; fmul v0.4s, v1.4s, v2.4s; ret", limit=FP_LIMIT
    unit FPU, "fadd d0, d0, d1; ret"
    unit FPU, "sqadd v0.4s, v1.4s, v2.4s; ret"

    unit NONE, "str x0, [x27, w1, uxtw]; add x26, x27, w0, uxtw; ldr x0, [x26, 2048]; swp x0, x1, [x26]; ret"
    unit ADDRESS, "ldr x0, [x1]; ret"
    unit ADDRESS, "ldr x0, [x27]; ret"
    unit ADDRESS, "swp x0, x1, [x28]; ret"

    unit NONE, "and x26, x0, 0xfffff; add x26, x27, x26; ldp q0, q1, [x26]; ret", bits=20
    unit MASK, "and x26, x0, 0x1fffff; add x26, x27, x26; ret", bits=20
    unit MASK, "ldr x0, [x27, w1, uxtw]; ret", bits=31
    unit MASK, "ldr x0, [x26]; ret"
    unit MASK, "add x26, x27, w0, uxtw; helper helpers; ldr x0, [x26]; ret"
    unit MASK, "add x26, x27, w0, uxtw; page; ldr x0, [x26]; str x0, [x26]; ret"
    unit OFFSET, "add x26, x27, w0, uxtw; ldr x0, [x26, 4096]; ret"

    unit NONE, "str x0, [x28, limit - 8]; ldr w0, [x28, frm]; ret"
    unit CONTEXT, "strb wzr, [x28, limit + 7]; ret"
    unit CONTEXT, "ldr q0, [x28, limit - 8]; ret"
    unit CONTEXT, "str w0, [x28, frm]; ret"
    unit CONTEXT, "ldr x0, [x28, helpers]; ret"
    unit CONTEXT, "ldur x0, [x28, -8]; ret"

    unit NONE, "page; ldr q0, [x26, 16]; page -1; ldr x0, [x26, 4088]; ret"
    unit CONSTANT, "page -1; str x0, [x26, 4088]; ret"
    unit CONSTANT, "page -1; ldr x0, [x26, 4080]; ret"
    unit CONSTANT, "page 1; ldr x0, [x26]; ret"

    unit NONE, "push; ldp x0, x1, [sp]; add sp, sp, 16; ret"
    unit FRAME, "ldr x0, [sp]; ret"
    unit FRAME, "push; ldur x0, [sp, -16]; add sp, sp, 16; ret"
    unit FRAME, "push; ldp x0, x1, [sp, 8]; add sp, sp, 16; ret"
    unit DEPTH, "add sp, sp, 16; ret"
    unit JOIN, "1: ldrb w0, [x28, limit + 7]; cbnz w0, 2f; push; b 1b; 2: ret"
    unit RETURN, "push; ret"
    unit RETURN, "push; b 8b"

    unit TARGET, "cbz x0, 1f; add x26, x27, w0, uxtw; 1: ldr x0, [x26]; ret"
    unit TARGET, "cbz x0, 1f; and x26, x0, 0xffff; 1: add x26, x27, x26; ret"
    unit TARGET, "cbz x0, 1f; ldr x26, [x28, helpers]; 1: br x26; ret"
    unit NONE, "call 8b; tbz x0, 3, 8b; b 8b"
    unit CALLEE, "call 1f; 1: ret"
    unit CALLEE, "b 7b"

    unit NONE, "helper helpers + 8; ldr x26, [x28, helpers]; br x26"
    unit SLOT, "helper 8; ret"
    unit SLOT, "helper prologue_helper; ret"

    unit NONE, "switch 1f; 2: ret; udf 1; .word 1; 1: .word 2b - 1b"
    unit TARGET, "switch 1f; 2: ret; udf 1; .word 1; 1: .word 2b + 2 - 1b; ret"
    unit JUMP_TABLE, "switch 1f; udf 1; .word 2; 1: .word 0"
    unit JUMP_TABLE, "switch 1f; nop; nop; 1: ret"

    unit END, "nop"
    unit END, "helper helpers"

    unit NONE, "1: ldrb w0, [x28, limit + 7]; cbz w0, 1b; ret"
    unit SAFEPOINT, "1: b 1b"
    unit SAFEPOINT, "1: ldrb w0, [x28, limit + 7]; cbnz w0, 1b; ret"
    unit SAFEPOINT, "2: switch 1f; udf 1; .word 1; 1: .word 2b - 1b"
    .balign 4096, 0
