/* Hand-made units: each way out of a sandbox, beside its harmless twin. */
#define HOST 62
#include "unit.inc"

#define AT(offset) ((offset) - CONTEXT_BIAS)(%rbp)
.set helpers, HELPERS - CONTEXT_BIAS
.set limit, LIMIT - CONTEXT_BIAS
.set frm, FRM - CONTEXT_BIAS
.set host_sp, CONTEXT_HOST_SP - CONTEXT_BIAS
.set scratch, CONTEXT_SCRATCH - CONTEXT_BIAS
.set mask, MASK_FIELD - CONTEXT_BIAS
.set countdown, COUNTDOWN - CONTEXT_BIAS
.set jump_target, CONTEXT_JUMP_TARGET - CONTEXT_BIAS
.set prologue_helper, PROLOGUE_HELPER - CONTEXT_BIAS

.macro prologue limit, helper=PROLOGUE_HELPER, branch=jb, osr=8f
    .byte 0xe9
    .long \osr - 7f
7:  call *AT(\helper)
8:  cmp AT(\limit), %rsp
    \branch 7b
.endm

.macro wrong_helper limit
    prologue \limit, helper=HELPERS
.endm

.macro wrong_branch limit
    prologue \limit, branch=jo
.endm

.macro switch table, index=%rdx
    push %rax
    lea \table(%rip), %rax
    cmp -8(%rax), \index
    jae 6f
    add (%rax, \index, 8), %rax
    mov %rax, jump_target(%rbp)
    pop %rax
    jmp *jump_target(%rbp)
6:  ud2
.endm

.macro cached how
    mov -CONTEXT_BIAS(%rbp), %r11
    lea (, %r11, 8), %r10d
    and $0xfff0, %r10d
    or $1, %r11
    cmp %r11, CONTEXT_TARGETS - CONTEXT_BIAS(%rbp, %r10)
    je 5f
    mov $(HELPERS - CONTEXT_TARGETS), %r10
5:  \how *CONTEXT_TARGETS + 8 - CONTEXT_BIAS(%rbp, %r10)
.endm

.macro region_prologue limit
7:  jmp *AT(REGION_HELPER)
8:  cmp AT(\limit), %rsp
    jb 7b
    xor %eax, %eax
    xor %ecx, %ecx
.endm

.macro jump target
    jmp \target
.endm

.macro through how, link
    .ifb \link
    mov AT(CONTEXT_LINKS), %rax
    .byte 0x8b, 0xca /* mov %edx, %ecx */
    and $0xfffe, %ecx
    mov LINK_HEADS(%rax, %rcx, 2), %ecx
    .byte 0x48, 0x03, 0xc8 /* add %rax, %rcx */
    cmp LINK_PC(%rcx), %rdx
    cmovne %rax, %rcx
    .else
    lea 0b + LINKS + \link(%rip), %rcx
    .endif
    .ifc \how, call
    call *(%rcx)
    .else
    jmp *(%rcx)
    .endif
.endm

    region_cases
    region NONE, "subl $1, countdown(%rbp); and mask(%rbp), %rcx; mov %gs:(%rcx), %rax; ret", bits=36
    region MASK, "and mask - 120(%rbp), %rcx; mov %gs:(%rcx), %rax; ret", bits=36
    region MASK, "and $1, %edx; through call; mov %gs:(%rdx), %rax; ret", bits=20
    region CONTEXT, "mov %rax, mask(%rbp); ret"
    region CONTEXT, "mov mask - 1(%rbp), %rax; ret"
    region CONTEXT, "mov %rax, countdown(%rbp); ret"
    region CONSTANT, "mov 0b(%rip), %rax; ret"
    region CALLEE, "call 0b + 8; ret"
    region RETURN, "push %rax; jmp 0b + 8"
    region RETURN, "push %rax; through jump"
    region REGISTER, "lea 0b + LINKS(%rip), %rcx; ret"
    unit CONTEXT, "subl $1, countdown(%rbp); ret"

    table_cases
    unit PROLOGUE, "ret", limit=FRM - 60
    unit PROLOGUE, "ret", start=wrong_helper
    unit PROLOGUE, "ret", start=wrong_branch

    unit NONE, "div %rcx; mulx %rax, %rbx, %rcx; movzbl %ch, %eax; bt %rax, %rcx; vpaddd %ymm4, %ymm5, %ymm4; ret"
    unit INSTRUCTION, "syscall; ret"
    unit INSTRUCTION, "int3; ret"
    unit INSTRUCTION, "std; ret"
    unit INSTRUCTION, "popf; ret"
    unit INSTRUCTION, "movsb; ret"
    unit INSTRUCTION, "rdtsc; ret"
    unit INSTRUCTION, ".byte 0xf3, 0x0f, 0xae, 0xd8; ret" /* wrgsbase */
    unit INSTRUCTION, "bts %rax, %gs:(%ecx); ret"
    unit INSTRUCTION, "ldmxcsr (%rbp); ret"
    unit INSTRUCTION, ".byte 0x66; ret; ret"
    unit INSTRUCTION, ".byte 0x66; push %rax; ret"
    unit INSTRUCTION, ".byte 0x64; nop; ret" /* fs */
    unit INSTRUCTION, ".byte 0x2e, 0x65, 0x67, 0x8b, 0x00; ret" /* two segments */
    unit INSTRUCTION, "call *%gs:helpers(%rbp); ret"

    unit REGISTER, "mov %rax, %rbp; ret"
    unit REGISTER, "mov %rsp, %rax; ret"
    unit REGISTER, "mov %bpl, %al; ret"
    unit REGISTER, "sub $8, %rsp; ret"
    unit REGISTER, "push %rbp; pop %rax; ret"
    unit REGISTER, "lea -8(%rsp), %rsp; ret"
    unit REGISTER, "lea (%rip), %rax; ret"
    unit REGISTER, "lea (%rax, %rbp), %rax; ret"
    unit REGISTER, "mov %gs:(%esp), %eax; ret"
    unit REGISTER, "mov %gs:(%eip), %eax; ret"
    unit REGISTER, "vmovq %xmm0, %rsp; ret"
    unit REGISTER, "mulx %rax, %rbp, %rcx; ret"
    unit REGISTER, "switch 1f, %rbp; ud2; .quad 0; 1:"
    unit REGISTER, "switch 1f, %rax; ud2; .quad 0; 1:"

    unit NONE, "addsd %xmm1, %xmm0; stmxcsr (%rbp); ret", limit=FP_LIMIT
    unit FPU, "addsd %xmm1, %xmm0; ret"
    unit FPU, "stmxcsr (%rbp); ret"

    unit NONE, "mov %rax, %gs:-8(%ecx, %edx, 8); ret"
    unit ADDRESS, "mov (%rax), %rax; ret"
    unit ADDRESS, "mov 4096, %rax; ret"
    unit ADDRESS, "mov (%rbp, %rax), %rax; ret"
    unit ADDRESS, "mov (%ebp), %rax; ret"

    unit NONE, "and $0xfffff, %ecx; mov %gs:2048(%rcx), %rax; je 1f; mov %rax, %gs:-2048(%rcx); 1: ret", bits=20
    unit NONE, "and 9f(%rip), %rcx; mov %gs:(%rcx), %rax; ret", bits=36, constant=0xfffffffff
    unit MASK, "and 9f(%rip), %rcx; mov %gs:(%rcx), %rax; ret", bits=36, constant=0x1fffffffff
    unit MASK, "mov %gs:(%rcx), %rax; ret"
    unit MASK, "mov %gs:(%ecx), %rax; ret", bits=31
    unit MASK, "mov %gs:4096, %rax; ret", bits=20
    unit MASK, "and $0x1fffff, %ecx; mov %gs:(%rcx), %rax; ret", bits=20
    unit MASK, "and $-8, %rcx; mov %gs:(%rcx), %rax; ret", bits=40
    unit MASK, "and $1, %ecx; mov %rdx, %rcx; mov %gs:(%rcx), %rax; ret", bits=20
    unit NONE, "pext 9f(%rip), %rdx, %rcx; mov %gs:(%rcx), %rax; ret", bits=20, constant=0xfffff
    unit MASK, "pext 9f(%rip), %rcx, %rdx; mov %gs:(%rcx), %rax; ret", bits=20, constant=0xfffff
    unit MASK, "pext %rdx, %rcx, %rcx; mov %gs:(%rcx), %rax; ret", bits=20
    unit MASK, "and $1, %cx; mov %gs:(%rcx), %rax; ret", bits=20
    unit MASK, "and $1, %cl; mov %gs:(%rcx), %rax; ret", bits=20
    unit MASK, "and $1, %ecx; mov %gs:(%rcx, %rdx), %rax; ret", bits=20
    unit MASK, "and $1, %ecx; dec %rcx; mov %gs:(%rcx), %rax; ret", bits=20
    unit MASK, "and $1, %ecx; mov $1, %ch; mov %gs:(%rcx), %rax; ret", bits=20
    unit MASK, "and $1, %edx; mul %rcx; mov %gs:(%rdx), %rax; ret", bits=20
    unit MASK, "and $1, %ecx; call *helpers(%rbp); mov %gs:(%rcx), %rax; ret", bits=20
    unit OFFSET, "and $1, %ecx; mov %gs:4096(%rcx), %rax; ret", bits=20
    unit OFFSET, "and $1, %ecx; mov %gs:-2049(%rcx), %rax; ret", bits=20

    unit NONE, "mov %rax, limit - 8(%rbp); mov frm(%rbp), %eax; movb $1, limit + 7(%rbp); ret"
    unit CONTEXT, "movb $0, limit + 7(%rbp); ret"
    unit CONTEXT, "mov limit(%rbp), %rax; ret"
    unit CONTEXT, "movups limit - 8(%rbp), %xmm0; ret"
    unit CONTEXT, "mov %eax, frm(%rbp); ret"
    unit CONTEXT, "mov %rax, host_sp(%rbp); ret"
    unit CONTEXT, "mov helpers(%rbp), %rax; ret"
    unit CONTEXT, "mov %rax, jump_target(%rbp); ret"
    unit NONE, "mov %rax, scratch(%rbp); mov scratch + 56(%rbp), %rax; ret"
    unit CONTEXT, "mov %rax, scratch - 1(%rbp); ret"
    unit CONTEXT, "mov %rax, scratch + 57(%rbp); ret"
    unit CONTEXT, "mov -409(%rbp), %al; ret"

    unit NONE, "mov 9f(%rip), %rax; ret"
    unit CONSTANT, "mov %rax, 9f(%rip); ret"
    unit CONSTANT, "mov 9f + 4096(%rip), %rax; ret"
    unit CONSTANT, "mov 9f - 4096(%rip), %rax; ret"

    unit NONE, "push %rax; push %rax; movups (%rsp), %xmm0; lea 8(%rsp), %rsp; pop %rax; ret"
    unit FRAME, "mov %rax, (%rsp); ret"
    unit FRAME, "push %rax; mov -8(%rsp), %rax; pop %rax; ret"
    unit FRAME, "push %rax; mov 1(%rsp), %rax; pop %rax; ret"
    unit DEPTH, "pop %rax; ret"
    unit JOIN, "1: cmp limit(%rbp), %rsp; jb 2f; push %rax; jmp 1b; 2: ret"
    unit RETURN, "push %rax; ret"
    unit RETURN, "push %rax; jmp 8b"
    unit RETURN, "push %rax; jmp *helpers(%rbp)"

    unit TARGET, "je 1f + 1; 1: mov $0x050f, %eax; ret"
    unit TARGET, "je 1f; and $1, %ecx; 1: mov %gs:(%rcx), %rax; ret", bits=20
    unit TARGET, "je 1f; cmp limit(%rbp), %rsp; 1: jb 2f; 2: ret"
    unit NONE, "call 8b; je 8b; jmp 8b"
    unit CALLEE, "call 1f; 1: ret"
    unit CALLEE, "jmp 7b"
    unit CALLEE, "jmp 9f + 4096"

    unit NONE, "call *helpers + 8(%rbp); jmp *helpers(%rbp)"
    unit NONE, "cached call; cached jmp"
    unit TARGET, "je 5f; cached jmp; ret"
    unit RETURN, "push %rax; cached jmp"
    unit MASK, "and $1, %ecx; cached call; mov %gs:(%rcx), %rax; ret", bits=20
    unit SLOT, "jmp *304(%rbp, %r10)"
    unit SLOT, "jmp *%rax"
    unit SLOT, "call *(%rax); ret"
    unit SLOT, "call *(%rbp); ret"
    unit SLOT, "call *helpers + 4(%rbp); ret"
    unit SLOT, "call *prologue_helper(%rbp); ret"
    unit SLOT, "jmp *jump_target(%rbp)"
    unit SLOT, "jmp *9f(%rip)"

    unit NONE, "switch 1f; 2: ret; ud2; .quad 1; 1: .quad 2b - 1b"
    unit TARGET, "switch 1f; ret; ud2; .quad 1; 1: .quad 4096; ret"
    unit JUMP_TABLE, "switch 1f; ud2; .quad 2; 1: .quad 0"
    unit JUMP_TABLE, "switch 1f; movabs $1, %rax; 1: ret"

    unit END, "nop"
    unit END, "call *helpers(%rbp)"
    unit END, "ret; .byte 0xb8"

    unit NONE, "1: cmp limit(%rbp), %rsp; jae 1b; ret"
    unit NONE, "1: cmp limit(%rbp), %rsp; jb 2f; jmp 1b; 2: ret"
    unit NONE, "jmp 2f; 1: ret; 2: jmp 1b"
    unit SAFEPOINT, "1: jmp 1b"
    unit SAFEPOINT, "1: cmp limit(%rbp), %rsp; jb 1b; ret"
    unit SAFEPOINT, "1: je 2f; cmp limit(%rbp), %rsp; jb 3f; 2: jmp 1b; 3: ret"
    unit SAFEPOINT, "2: switch 1f; ud2; .quad 1; 1: .quad 2b - 1b"
    .balign 4096, 0
