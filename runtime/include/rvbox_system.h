/* The lower half of librvbox, for building a personality such as the Linux layer on. Plugins need only
 * rvbox.h.
 *
 * A SANDBOX is one masked reservation and the record of what is mapped in it. A UNIT is native code for one
 * ELF file; attached to a sandbox, it runs in place of baseline code. A HART is one guest thread.
 *
 * Threads: any thread may call any sandbox or unit function at any time. A hart belongs to one host thread at
 * a time, but for rvbox_hart_interrupt(). */
#ifndef RVBOX_SYSTEM_H
#define RVBOX_SYSTEM_H

#include "rvbox.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct rvbox_sandbox rvbox_sandbox;
typedef struct rvbox_unit rvbox_unit;
typedef struct rvbox_hart rvbox_hart;

/* ---- Sandboxes ---- */

typedef struct {
    uint64_t size;         /* a power of two from 64 KiB to 1 TiB */
    uint32_t page_size;    /* 0 for the host's; a multiple of it makes the sandbox act as on such a host */
    uint32_t max_mappings; /* host mappings, holes included; 0 for the default, 16,384 */
    uint32_t max_harts;    /* 0 for the default, 4,096 */
} rvbox_sandbox_config;

/* Reserves an empty sandbox. Free it after its harts. */
RVBOX_API rvbox_status rvbox_sandbox_new(const rvbox_sandbox_config *config, rvbox_sandbox **out);
RVBOX_API void rvbox_sandbox_free(rvbox_sandbox *box);

/* The configuration, with its defaults filled in. */
RVBOX_API const rvbox_sandbox_config *rvbox_sandbox_config_of(const rvbox_sandbox *box);

/* What a personality can promise, to make guests faster. */
enum {
    /* Only one thread at a time touches the sandbox's memory, so fences need not wait. A shared mapping
     * withdraws this. */
    RVBOX_ONE_THREAD = 1,
    /* A handler passes SIGFPE to rvbox_handle_signal(), and no thread blocks it while it runs a hart. A guest
     * that often reads its floating-point flags then does so faster. */
    RVBOX_PASSES_SIGFPE = 2,
};

/* Make promises before there is a hart or a mapping. rvbox_sandbox_share() withdraws RVBOX_ONE_THREAD: call
 * it from the one thread, before another starts. */
RVBOX_API void rvbox_sandbox_promise(rvbox_sandbox *box, uint32_t promises);
RVBOX_API void rvbox_sandbox_share(rvbox_sandbox *box);

/* Call these around fork(), the second in both processes, so that the child inherits no held lock. In the
 * child, pass the hart that forked: it alone lives on. In the parent, pass NULL. */
RVBOX_API void rvbox_sandbox_before_fork(rvbox_sandbox *box);
RVBOX_API void rvbox_sandbox_after_fork(rvbox_sandbox *box, rvbox_hart *survivor);

/* ---- Mappings ----
 * Guest pages are 4 KiB on every host, and addresses and lengths here are multiples of that. Where host pages
 * are larger, one gets the union of its guest pages' permissions. These calls do not wrap. The first and last
 * host page can never be mapped. A call that is refused for its arguments changes nothing. One that runs out
 * of host memory or mappings may leave its range changed in part, or unmapped. */

enum { RVBOX_PAGE_SIZE = 4096 };

enum {
    RVBOX_EXEC = 4,   /* with RVBOX_READ and RVBOX_WRITE */
    RVBOX_SHARED = 8, /* writes reach the file, and a forked child */
    RVBOX_FILE = 16,  /* reported by rvbox_find_mapping() */
    RVBOX_USER = 256, /* this bit and those above it are the caller's, and stay with the pages */
};

typedef enum {
    RVBOX_ANYWHERE, /* at `address` if that is free, else in the highest gap that fits */
    RVBOX_AT,       /* at `address`, or RVBOX_ERR_EXISTS */
    RVBOX_OVER,     /* at `address`, replacing what is there */
} rvbox_placement;

typedef struct {
    uint64_t address, length;
    uint32_t flags;
} rvbox_mapping;

/* Maps zeroes (fd -1) or a file from `offset`, and sets mapping->address to where.
 * Errors: RVBOX_ERR_RANGE if it does not fit, RVBOX_ERR_EXISTS, RVBOX_ERR_LIMIT, RVBOX_ERR_SYSTEM. */
RVBOX_API rvbox_status rvbox_map(rvbox_sandbox *box, rvbox_mapping *mapping, rvbox_placement placement,
                                 int fd, uint64_t offset);

/* Holes in the range are no error. Errors: RVBOX_ERR_RANGE past the end, RVBOX_ERR_LIMIT. */
RVBOX_API rvbox_status rvbox_unmap(rvbox_sandbox *box, uint64_t address, uint64_t length);

/* Sets the read, write and execute bits. Errors: RVBOX_ERR_RANGE at a hole, RVBOX_ERR_LIMIT,
 * RVBOX_ERR_SYSTEM. */
RVBOX_API rvbox_status rvbox_protect(rvbox_sandbox *box, uint64_t address, uint64_t length, uint32_t flags);

/* Drops what was written to private pages: those of a file or a loaded program read as the file afterwards,
 * and anonymous ones as zero. Errors: RVBOX_ERR_RANGE at a hole, RVBOX_ERR_LIMIT. */
RVBOX_API rvbox_status rvbox_discard(rvbox_sandbox *box, uint64_t address, uint64_t length);

/* Resizes and moves pages of one mapping to to->length bytes, and sets to->address to where. RVBOX_ANYWHERE
 * grows in place if it can; RVBOX_AT only does that; RVBOX_OVER moves to to->address, which must not overlap
 * the source.
 * Errors: RVBOX_ERR_ARGUMENT if the source is not within one mapping, and those of rvbox_map(). */
RVBOX_API rvbox_status rvbox_remap(rvbox_sandbox *box, uint64_t address, uint64_t length, rvbox_mapping *to,
                                   rvbox_placement placement);

/* Finds the mapping that holds `address`, or else the next one above it. Adjacent mappings with equal flags
 * count as one. */
RVBOX_API bool rvbox_find_mapping(rvbox_sandbox *box, uint64_t address, rvbox_mapping *out);

struct elf_program;
struct plan_image;

/* Maps an ELF file's segments where abi/plan.h placed them, copying them from `file`, which must outlast the
 * sandbox. With a descriptor of that file in `fd`, rather than -1, it maps the pages that it can from there.
 * The pages must be free. */
RVBOX_API rvbox_status rvbox_sandbox_load(rvbox_sandbox *box, const void *file, int fd,
                                          const struct elf_program *elf, const struct plan_image *image);

/* ---- Guest memory ----
 * An address wraps at the sandbox's size; a range that would pass the end is an error. */

/* Copies with the guest's permissions. An inaccessible page gives RVBOX_ERR_RANGE, perhaps after a part. */
RVBOX_API rvbox_status rvbox_read(rvbox_sandbox *box, uint64_t address, void *to, size_t length);
RVBOX_API rvbox_status rvbox_write(rvbox_sandbox *box, uint64_t address, const void *from, size_t length);

/* Likewise a string with its NUL. Errors: also RVBOX_ERR_LIMIT, having copied as much as fits. */
RVBOX_API rvbox_status rvbox_read_string(rvbox_sandbox *box, uint64_t address, char *to, size_t size);

/* The host address of a range, or NULL if it passes the end. Its pages may be inaccessible, and may change at
 * any time: hand it to the host kernel, or touch it under rvbox_guard(). */
RVBOX_API void *rvbox_host_address(rvbox_sandbox *box, uint64_t address, uint64_t length);

/* Calls `function`. A fault in the sandbox, or past the end of any mapped file, abandons it and gives
 * RVBOX_ERR_RANGE, so it must hold no resource. */
RVBOX_API rvbox_status rvbox_guard(rvbox_sandbox *box, void (*function)(void *), void *argument);

/* ---- Units ---- */

/* What a unit's code may be able to do beyond running the guest. */
enum {
    RVBOX_UNIT_RELOCATABLE = 1, /* works at any load bias; otherwise only at 0 */
    RVBOX_UNIT_PRECISE = 2,     /* all registers are exact at a trap */
};

typedef struct {
    uint64_t memory_size;      /* the sandbox size that it was compiled for */
    bool relocatable, precise; /* the same as those two features */
    uint16_t features;
    uint32_t entries; /* places where it can be entered */
    uint64_t code_size;
} rvbox_unit_info;

/* Makes a unit of the `size` bytes that the translator produced, which are TRUSTED like a shared library.
 * `fill` writes them to their final place. Units are counted references: release each with rvbox_unit_free().
 * Errors: those of `fill`, and RVBOX_ERR_FORMAT for the work of a translator with another native ABI. */
RVBOX_API rvbox_status rvbox_unit_new(size_t size, rvbox_status (*fill)(void *to, size_t size, void *user),
                                      void *user, rvbox_unit **out);

/* The same for bytes that lie in a file, at a multiple of the host's page size. They are mapped, not copied,
 * so the file must never change; `fd` may be closed. Errors: also RVBOX_ERR_SYSTEM, as on a noexec mount. */
RVBOX_API rvbox_status rvbox_unit_map(int fd, uint64_t offset, size_t size, rvbox_unit **out);

RVBOX_API void rvbox_unit_free(rvbox_unit *unit);
RVBOX_API rvbox_unit_info rvbox_unit_info_of(const rvbox_unit *unit);

typedef struct {
    uint64_t address; /* the guest's, as linked */
    const void *code;
    size_t size;
} rvbox_unit_function;

/* For profilers: lists the unit's functions in the order of their native code, and returns how many. `out`
 * has room for the unit's `entries`. A unit that is attached at a second bias runs there as a copy,
 * elsewhere. */
RVBOX_API size_t rvbox_unit_functions(const rvbox_unit *unit, rvbox_unit_function *out);

/* From now on, only units with all of these features can be attached. Call it before there is a hart. */
RVBOX_API void rvbox_sandbox_require(rvbox_sandbox *box, uint32_t features);

/* Runs `unit` for its ELF file, mapped at its link addresses plus `bias`; running harts move onto it at their
 * next safepoint. The sandbox takes its own reference, and retires the unit when the guest unmaps that code,
 * changes its permissions or rewrites it. Where units overlap, the later one wins.
 * Errors: RVBOX_ERR_ARGUMENT for another size or bias, or a missing feature; RVBOX_ERR_RANGE unless the code
 * is mapped, executable and what was translated. The guest then runs correctly without it. */
RVBOX_API rvbox_status rvbox_sandbox_attach(rvbox_sandbox *box, rvbox_unit *unit, uint64_t bias);

/* Sets the bits of a vector register, before a hart runs. Errors: RVBOX_ERR_ARGUMENT. */
enum { RVBOX_MIN_VLEN = 128, RVBOX_DEFAULT_VLEN = 256, RVBOX_MAX_VLEN = 1024 };
RVBOX_API rvbox_status rvbox_sandbox_set_vlen(rvbox_sandbox *box, uint64_t bits);

/* Code that no unit covers is compiled as it is first run, by the baseline compiler. After this call, made
 * before there is a hart, it is interpreted for that many jumps first, which suits a run that may be very
 * short. INT64_MAX stands for always, as on a host that forbids executable memory. */
RVBOX_API void rvbox_sandbox_interpret(rvbox_sandbox *box, int64_t jumps);

/* Whether the interpreter has had to take over from the baseline compiler. */
RVBOX_API bool rvbox_sandbox_lacks_baseline(const rvbox_sandbox *box);

/* Baseline code is verified before it runs, which doubles the time to make it. This call skips that. */
RVBOX_API void rvbox_sandbox_trust_baseline(rvbox_sandbox *box);

/* Has baseline code call `function` with its pc, at a function's entry or in a loop, once in about this many
 * instructions. That happens on the hart's thread. Call it while no hart runs. */
enum { RVBOX_SAMPLE_PERIOD = 1 << 21 };
typedef void rvbox_profile_fn(void *user, uint64_t pc);
RVBOX_API void rvbox_sandbox_profile(rvbox_sandbox *box, rvbox_profile_fn *function, void *user);

/* How many instructions the baseline compiler has compiled in this process. */
RVBOX_API uint64_t rvbox_baseline_instructions(void);

/* Makes every hart see code that the guest has written, as fence.i does for one. */
RVBOX_API void rvbox_sandbox_flush_code(rvbox_sandbox *box);

/* ---- Harts ---- */

/* Serves an ecall, on the stack and with the floating-point state of the thread that runs the hart. All
 * registers are in `cpu`, with the pc after the ecall; it may change any of them. It may run other harts, but
 * not this one. */
typedef void rvbox_ecall_fn(rvbox_hart *hart, rvbox_cpu *cpu, void *user);

/* Makes a hart with all registers zero. Errors: RVBOX_ERR_LIMIT, RVBOX_ERR_NOMEM. */
RVBOX_API rvbox_status rvbox_hart_new(rvbox_sandbox *box, rvbox_ecall_fn *ecall, void *user,
                                      rvbox_hart **out);
RVBOX_API void rvbox_hart_free(rvbox_hart *hart);

/* The registers. Use them between runs and in the ecall function. */
RVBOX_API rvbox_cpu *rvbox_hart_cpu(rvbox_hart *hart);
RVBOX_API uint32_t rvbox_hart_fcsr(const rvbox_hart *hart);
RVBOX_API void rvbox_hart_set_fcsr(rvbox_hart *hart, uint32_t fcsr);

/* The CSRs of V, and the hart's own 32 registers of `vlenb` bytes each. */
typedef struct {
    uint64_t vstart, vl, vtype, vcsr, vlenb;
    uint8_t *registers;
} rvbox_vectors;

/* Returns whether the hart has used them. */
RVBOX_API bool rvbox_hart_vectors(rvbox_hart *hart, rvbox_vectors *out);

/* Sets the first four, to what the instructions would make of those values. Call it before writing the
 * registers. */
RVBOX_API void rvbox_hart_set_vectors(rvbox_hart *hart, const rvbox_vectors *vectors);

typedef enum {
    RVBOX_RUN_RETURNED,    /* the pc reached rvbox_return_address() */
    RVBOX_RUN_STOPPED,     /* the ecall function called rvbox_hart_stop() */
    RVBOX_RUN_INTERRUPTED, /* rvbox_hart_interrupt() was called */
    RVBOX_RUN_TRAPPED,     /* see rvbox_hart_trap() */
} rvbox_run_result;

/* Runs from the pc. Unless it trapped, all state is then in the registers, and a later run, on any thread,
 * goes on from there. The first sandbox in a process installs handlers for SIGSEGV and SIGBUS, which pass on
 * what is not a guest's fault; the thread must not block the two. */
RVBOX_API rvbox_run_result rvbox_hart_run(rvbox_hart *hart);

/* An address that never holds code: put it in ra to call a guest function. */
RVBOX_API uint64_t rvbox_return_address(const rvbox_sandbox *box);

/* Ends the run when the ecall function, from which this is called, returns. */
RVBOX_API void rvbox_hart_stop(rvbox_hart *hart);

/* Ends the current run at its next safepoint or after its current ecall, or else the next run at once. Safe
 * from any thread and from a signal handler. */
RVBOX_API void rvbox_hart_interrupt(rvbox_hart *hart);

typedef struct {
    uint32_t kind;    /* an enum trap_kind of abi/trap.h */
    uint64_t address; /* the guest address that faulted, or the pc */
    uint64_t pc;
    uint32_t instruction; /* its bits, for an illegal one */
    bool precise; /* the registers are exact and the pc is at the instruction, so a run tries it again */
} rvbox_hart_fault;

/* The last trap. Memory is always as the earlier instructions left it. After one that is not precise, only gp
 * and tp are sure, and the hart can go on by rvbox_hart_retry() or with a whole new set of registers. */
RVBOX_API const rvbox_hart_fault *rvbox_hart_trap(const rvbox_hart *hart);

/* Like rvbox_hart_run(), but tries the trapped access again, as it was. The registers must not have been
 * changed nor the hart run since the trap, so a guest's handler runs on a second hart meanwhile. */
RVBOX_API rvbox_run_result rvbox_hart_retry(rvbox_hart *hart);

/* Adds the time that the hart spends in the interpreter to `*nanoseconds`, atomically; NULL ends that. */
RVBOX_API void rvbox_hart_time_interpreter(rvbox_hart *hart, uint64_t *nanoseconds);

/* Writes one line about a trap's kind, such as which extension an illegal instruction belongs to. */
RVBOX_API void rvbox_fault_describe(const rvbox_hart_fault *fault, char *to, size_t size);

/* ---- Plugins: where the two halves meet ---- */

typedef struct {
    const void *elf; /* untrusted; copied */
    size_t size;
    uint64_t memory_size;
    uint64_t stack_size; /* 0 for the default */
    uint32_t page_size;  /* as in rvbox_sandbox_config */
    rvbox_unit *unit;    /* NULL for none; the module takes its own reference */
} rvbox_module_parts;

RVBOX_API rvbox_status rvbox_module_from_parts(const rvbox_module_parts *parts, rvbox_module **out);

/* The sandbox lasts as long as the instance. Only the instance's thread may change its mappings. Make no
 * harts in it. */
RVBOX_API rvbox_sandbox *rvbox_instance_sandbox(const rvbox_instance *instance);

typedef struct {
    rvbox_sandbox *box;
    rvbox_cpu *cpu;
    const int *streams; /* three host descriptors, each or -1 */
    void (*output)(void *user, int stream, const void *bytes, size_t length); /* or NULL */
    void *user;
    const volatile uint32_t *cancel; /* a blocked call must give up soon after this becomes nonzero */
} rvbox_system_call;

typedef enum {
    RVBOX_SYSTEM_SERVED,
    RVBOX_SYSTEM_CANCELLED, /* the pc is back at the ecall */
    RVBOX_SYSTEM_EXIT,      /* `*code` is the status */
    RVBOX_SYSTEM_KILLED,    /* `*code` is the signal */
} rvbox_system_outcome;

/* What serves an instance's ecalls, but for those of its imports. Its state is plain data, which starts as
 * zeroes and is copied by snapshots. It may map only private, anonymous memory. */
struct rvbox_system {
    size_t state_size;
    /* `memory_limit` bounds the bytes that are mapped in the sandbox, accessible or not; 0 for none. */
    void (*start)(void *state, uint64_t image_end, uint64_t stack_size, uint64_t memory_limit);
    rvbox_system_outcome (*serve)(void *state, const rvbox_system_call *call, int *code);
};

#ifdef __cplusplus
}
#endif
#endif
