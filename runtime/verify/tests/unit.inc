/* `unit RULE, "BODY"` makes a unit of one function that breaks only that rule, or none with NONE. Each starts a
 * page. Its header is at label 0, the function at 8 and a constant at 9. Its line table holds the rule and the
 * body as text.
 * `region` does the same for baseline code, with a landing at byte 8 of the header, and the routines and one other
 * link at LINKS from it. The including file defines `prologue`, `region_prologue` and HOST. */
#include "core/baseline.h"
#include "core/native.h"

#define LIMIT 520
#define FP_LIMIT 528
#define FRM 564
#define HELPERS 600
#define PROLOGUE_HELPER 680
#define MASK_FIELD 712
#define COUNTDOWN 720
#define REGION_HELPER 792
.set LINKS, -(1 << 19)
.set STEP, 2 * 24
.set PAUSE, 3 * 24
.set OTHERS, LINK_OTHERS

.macro unit rule, body, bits=32, limit=LIMIT, constant=0, machine=HOST, entry=0, extent=0, functions=1, shift=0, start=prologue, is_region=0, osr_index=0
    .balign 4096, 0
0:
.Lunit\@:
    .long NATIVE_ABI_VERSION
    .short \machine, \is_region
    .quad 1 << \bits, 0, 0
    .long .Lcode\@ - .Lunit\@, 9f - .Lcode\@
    .long .Lfunctions\@ - .Lunit\@, \functions
    .long .Lentries\@ - .Lunit\@, 1
    .long .Lextents\@ - .Lunit\@, 1
    .long 0, 0
    .long .Ltext\@ - .Lunit\@, 0
.Lfunctions\@:
    .long 0, 8f + \shift - .Lunit\@
.Lentries\@:
    .long 0, 8f + \shift + \entry - .Lunit\@, \osr_index
.Lextents\@:
    .long \extent, 0
.Ltext\@:
    .asciz "\rule"
    .asciz "\body"
    .balign 16, 0
.Lcode\@:
    \start \limit
    \body
9:  .quad \constant
.endm

.macro region rule, body, bits=32, limit=FP_LIMIT
    unit \rule, "\body", \bits, \limit, start=region_prologue, is_region=1
.endm

/* `jump` and `through` are the host's. */
.macro region_cases
    region NONE, "through call, OTHERS; through call, STEP; through call; through jump"
    region PROLOGUE, "ret", limit=LIMIT
    region SLOT, "through jump, OTHERS+8"
    region SLOT, "through jump, OTHERS+24"
    region SLOT, "through jump, 5*24"
    region SLOT, "through jump, -24"
    region NONE, "jump 0b+8"
    region CALLEE, "jump 0b+12"
    region TARGET, "jump 8b; ret"
    region NONE, "1: through call, PAUSE; jump 1b"
    region SAFEPOINT, "1: through call, STEP; jump 1b"
.endm

.macro osr_at_1 limit
    prologue \limit, osr=1f
.endm

/* The rules for a unit's tables and its second entry, which are the same on both hosts. */
.macro table_cases
    unit NONE, "ret"
    unit MACHINE, "ret", bits=41
    unit TABLE_PLACE, "ret", functions=1000
    unit EXTENT, "ret", extent=2
    unit ENTRY, "ret", entry=4
    unit NONE, "ret", osr_index=0xffff
    unit ENTRY, "ret", osr_index=0x10000
    unit FUNCTION, "ret", shift=4096
    unit NONE, "ret; 1: ret", start=osr_at_1
    unit END, "ret; 1: nop", start=osr_at_1
    unit CALLEE, "ret; 1:", start=osr_at_1
.endm
