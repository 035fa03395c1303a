/* The native ABI: all that a unit and the runtime know of each other. docs/native-abi.md describes it. */
#pragma once

/* Raise this with any change to this file, or to the calling convention of translated code. */
#define NATIVE_ABI_VERSION 5

/* Offsets in struct context, for the stubs. */
#define CONTEXT_F 8
#define CONTEXT_X 264
#define CONTEXT_HOST_SP 568
#define CONTEXT_STACK_TOP 576
#define CONTEXT_BASE 584
#define CONTEXT_ECALL 616
#define CONTEXT_JUMP_TARGET 688
#define CONTEXT_HAS_AVX 696
#define CONTEXT_LINKS 704
#define CONTEXT_SCRATCH 728
#define CONTEXT_SCRATCH_SIZE 64
#define CONTEXT_TARGETS 800
#define TARGET_COUNT 4096

/* The context register points this far into the context, which puts x2 to x31 and the two limits within reach
 * of a one-byte displacement on x86-64. */
#define CONTEXT_BIAS 408

/* The hot registers: the guest registers that translated code passes and returns in host registers. ra goes
 * last, since it is passed but not returned. The others cross calls in the context. */
#define X86_64_HOT_X(X) /* guest, host */                                                                    \
    X(15, rax)                                                                                               \
    X(13, rcx) X(14, rdx) X(10, rdi) X(11, rsi) X(12, r8) X(2, r9) X(8, r12) X(9, r13) X(18, r14) X(1, r15)
#define X86_64_HOT_F(X) X(10, xmm0) X(11, xmm1) X(14, xmm2) X(15, xmm3)
#define AARCH64_HOT_X(X) X(10, x0) X(11, x1) X(12, x2) X(13, x3) X(14, x4) X(15, x5) X(2, x6) X(1, x7)
#define AARCH64_HOT_F(X) X(10, d0) X(11, d1) X(14, d2) X(15, d3)

/* The bytes that come before a function's start. The first is a jump, for on-stack replacement. */
#define X86_64_LEAD_IN 11
#define AARCH64_LEAD_IN 20

#ifndef __ASSEMBLER__

#include "rvbox_system.h"

/* The largest distance from a masked address, and the widest access, that translated code uses. */
enum { NATIVE_MAX_OFFSET = 2048, NATIVE_MAX_WIDTH = 32 };

/* The largest frame of one translated function. */
#define NATIVE_MAX_FRAME 131072

/* The longest range that HELPER_ALLOWS looks at. */
enum { NATIVE_MAX_PROBE = 32 << 20 };

enum helper {
    /* These have the convention of translated code, and act on the pc in the context. */
    HELPER_SIDE_EXIT, /* drops all native frames, and goes on from the dispatcher */
    HELPER_ENTER,     /* becomes the function at the pc if there is one; otherwise takes a side exit */
    HELPER_ECALL,     /* the pc is after the ecall; returns, with ra in the context, or takes a side exit */
    HELPER_STEP,      /* likewise interprets the one instruction at the pc */
    /* These are C functions of integers. On x86-64 they keep all registers but the flags, and their arguments
     * and result are in the context's `scratch`. */
    HELPER_FLOAT,      /* (op | bits << 8 | rm << 16, a, b, c): fp_compute() */
    HELPER_FFLAGS,     /* () */
    HELPER_SET_FFLAGS, /* (flags) */
    HELPER_CSR,        /* (csr) */
    HELPER_ALLOWS, /* (address, length, permissions): false if that access may fault or write shared pages */
    HELPER_COPY, /* (to, from or a byte, length, fills): within a page, or what HELPER_ALLOWS has just allowed
                  */
    HELPER_COUNT,
};

/* A cache from guest pc to function, for HELPER_ENTER. The tag is pc | 1; others are the dispatcher's. */
struct target_slot {
    uint64_t tag;
    uintptr_t native;
};

/* A safepoint compares the native stack pointer with a limit, whose two top bytes make it fail on demand. */
enum { LIMIT_OWN_BYTE = 6, LIMIT_REQUEST_BYTE = 7 };
enum { LIMIT_FP_OFF = 2 }; /* in the own byte, which only the hart's thread writes */
union limit {
    uint64_t value;
    uint8_t bytes[8];
};

/* Reading x86-64's flags is slow. For a guest that does so often, the FPU is told to trap instead of raising
 * a flag that the context lacks. Until it does, there is nothing to read. */
enum flag_watch { WATCH_NEVER, WATCH_LATER, WATCH_ON };

/* Native code may read and write `cpu`, `scratch`, and from `reserved_tag` to `reads_until_watch`; it may
 * read from `flag_watch` to `frm`, and `alias_mask`. Baseline code also reads `mask` and writes `countdown`.
 * Both use the rest only in the forms of docs/verifier.md. */
struct context {
    rvbox_cpu cpu;
    union limit limit;
    union limit fp_limit;  /* checked on entry by a function that needs the guest's rounding mode and flags */
    uint64_t reserved_tag; /* what the last lr reserved, or 0 */
    uint64_t reserved_value;   /* and what it read */
    uint32_t osr_index;        /* for on-stack replacement: which loop of the function */
    uint32_t fflags;           /* without those that the host's FPU has gathered */
    int16_t reads_until_watch; /* translated code makes the limits fail when this runs out */
    uint8_t flag_watch;
    bool is_alone; /* nothing else can see the order of this hart's accesses */
    uint32_t frm;
    uintptr_t host_sp, stack_top;
    uint8_t *base;
    uint64_t alias_mask; /* the sandbox's mask; or a page's, if writable pages may be mapped twice */
    void (*helpers[HELPER_COUNT])(void);
    void (*prologue_helper)(void); /* serves the safepoint at a function's start */
    uintptr_t jump_target;         /* x86-64 jumps through this, so that no register has a host address */
    bool has_avx;
    /* For baseline code. */
    const void *links;
    uint64_t mask;
    int32_t countdown;                          /* roughly the instructions until the next sample */
    uint64_t scratch[CONTEXT_SCRATCH_SIZE / 8]; /* for any code, within one guest instruction */
    void (*region_helper)(void); /* serves the safepoint at the start of a region of baseline code */
    _Alignas(16) struct target_slot targets[TARGET_COUNT];
};

_Static_assert(offsetof(struct context, cpu.f) == CONTEXT_F && offsetof(struct context, cpu.x) == CONTEXT_X &&
                   offsetof(struct context, host_sp) == CONTEXT_HOST_SP &&
                   offsetof(struct context, stack_top) == CONTEXT_STACK_TOP &&
                   offsetof(struct context, base) == CONTEXT_BASE &&
                   offsetof(struct context, helpers[HELPER_ECALL]) == CONTEXT_ECALL &&
                   offsetof(struct context, links) == CONTEXT_LINKS &&
                   offsetof(struct context, scratch) == CONTEXT_SCRATCH &&
                   offsetof(struct context, jump_target) == CONTEXT_JUMP_TARGET &&
                   offsetof(struct context, has_avx) == CONTEXT_HAS_AVX &&
                   offsetof(struct context, targets) == CONTEXT_TARGETS,
               "the stubs and struct context must agree");
_Static_assert(offsetof(struct context, limit) == sizeof(rvbox_cpu), "the limits follow the registers");

/* A unit is this header, position-independent code, constants and tables. A relocatable one finds its load
 * bias in the eight bytes before the header. Guest addresses in the tables count from `origin`, native ones
 * from the header. */
struct unit_table {
    uint32_t offset, count;
};

struct unit_header {
    uint32_t abi_version;
    uint16_t machine;  /* the host's, as in ELF */
    uint16_t features; /* RVBOX_UNIT_ bits */
    uint64_t memory_size;
    uint64_t origin;
    uint64_t code_hash;          /* unit_hash_code() over the extents */
    struct unit_table code;      /* bytes */
    struct unit_table functions; /* struct unit_function, by native address */
    struct unit_table entries;   /* struct unit_entry, by guest address */
    struct unit_table extents;   /* struct unit_extent, ascending: the guest bytes that were translated */
    struct unit_table marks;     /* struct unit_mark, ascending */
    struct unit_table lines;     /* bytes */
};

struct unit_function {
    uint32_t guest, native;
};

enum { MAX_OSR_INDEX = 0xffff };
struct unit_entry {
    uint32_t guest, native;
    uint32_t osr_index; /* 0 at a function's start */
};

struct unit_extent {
    uint32_t start, end;
};

/* The line table maps each native memory access to its guest instruction. A row is two LEB128 numbers: the
 * step in the native address, and the step in the guest's, zigzag-coded. A mark gives the state before every
 * LINES_PER_MARK rows. */
enum { LINES_PER_MARK = 256 };

/* x86-64 can merge a load with the store back to its address. The load is what faults, unless it is allowed.
 */
enum access_kind { ACCESS_LOAD, ACCESS_STORE, ACCESS_LOAD_THEN_STORE };

/* What the line table has as a guest address. */
static inline uint32_t line_pack(uint32_t guest, enum access_kind kind) { return guest << 1 | kind; }

struct unit_mark {
    uint32_t native, guest, line_offset;
};

#endif
