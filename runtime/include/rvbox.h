/* librvbox: runs untrusted RV64 plugins, confined, inside a host process.
 *
 * A MODULE is a plugin's code, loaded once and shared. An INSTANCE is one running copy of it, with memory of
 * its own; the host CALLS its exported functions, and it calls the HOST FUNCTIONS that it was given. A
 * SNAPSHOT freezes an instance, and hands out fresh copies from a pool. Host objects reach a plugin as
 * HANDLES.
 *
 *     rvbox_module *module;
 *     rvbox_instance *instance;
 *     uint64_t add;
 *     rvbox_result sum;
 *     if (rvbox_module_open("plugin.rvbox", &module) || rvbox_module_find(module, "add", &add) ||
 *         rvbox_instance_new(module, &(rvbox_config){ .system = rvbox_linux_system() }, &instance) ||
 *         rvbox_call(instance, add, (rvbox_value[]){ rvbox_int(2), rvbox_int(3) }, 2, &sum))
 *         fprintf(stderr, "%s\n", rvbox_last_error());
 *
 * Errors: a fallible function returns a status, and fills its outputs only on success. None prints or aborts.
 *
 * Ownership: release each object with its _free function, which accepts NULL, in any order. Arguments are
 * borrowed for the call alone, unless the function says otherwise.
 *
 * Threads: any number may use a module or a snapshot at once. An instance belongs to one thread at a time,
 * which may change between calls; only rvbox_interrupt() may come from another.
 *
 * Signals: the first module installs handlers for SIGSEGV and SIGBUS, and the first with native code for
 * SIGILL and SIGFPE. They pass on whatever is not a guest's fault. A thread that calls a plugin must not
 * block the four. See rvbox_handle_signal().
 *
 * Forks: the child may use all objects, except the instances that other threads were using.
 *
 * The plugin's side is in rvbox_guest.h. */
#ifndef RVBOX_H
#define RVBOX_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#ifdef __cplusplus
extern "C" {
#endif

#define RVBOX_API __attribute__((visibility("default")))

typedef struct rvbox_module rvbox_module;
typedef struct rvbox_instance rvbox_instance;
typedef struct rvbox_snapshot rvbox_snapshot;
typedef struct rvbox_system rvbox_system;

/* The library's release, such as "0.4.0". It runs the native code of artifacts from releases with the same
 * first two numbers, and runs other artifacts as baseline code. */
RVBOX_API const char *rvbox_version(void);

/* ---- Errors ---- */

typedef enum {
    RVBOX_OK = 0,
    RVBOX_ERR_ARGUMENT,  /* a value that the function does not accept */
    RVBOX_ERR_NOMEM,     /* the host has no memory, address space or mappings left */
    RVBOX_ERR_LIMIT,     /* a budget of the sandbox is used up */
    RVBOX_ERR_RANGE,     /* a guest range that is not mapped, not accessible or past the end */
    RVBOX_ERR_EXISTS,    /* a guest range that is taken */
    RVBOX_ERR_FORMAT,    /* a damaged or foreign file */
    RVBOX_ERR_CPU,       /* native code that this CPU cannot run */
    RVBOX_ERR_SYSTEM,    /* a host system call failed; errno says why */
    RVBOX_ERR_NOT_FOUND, /* no such export, import or handle */
    RVBOX_ERR_STATE,     /* the instance cannot do that now, such as resume when no call is paused */

    /* How a call ends without returning. rvbox_last_trap() describes all but the last. */
    RVBOX_ERR_TRAP,        /* the guest faulted or aborted */
    RVBOX_ERR_EXIT,        /* the guest called exit() */
    RVBOX_ERR_RAISED,      /* a host function called rvbox_raise() */
    RVBOX_ERR_TIMEOUT,     /* the deadline passed */
    RVBOX_ERR_INTERRUPTED, /* by rvbox_interrupt() */
    RVBOX_PAUSED,          /* a host function called rvbox_pause() */
} rvbox_status;

/* One line that names the cause of this thread's last failure. Valid until its next one. A guest's text in it
 * is escaped. */
RVBOX_API const char *rvbox_last_error(void);

/* ---- Modules ---- */

/* Loads an artifact of `rvbox compile`, from a file or from memory, and verifies its native code.
 * Errors: RVBOX_ERR_SYSTEM, RVBOX_ERR_FORMAT, RVBOX_ERR_LIMIT, RVBOX_ERR_CPU, RVBOX_ERR_NOMEM. */
RVBOX_API rvbox_status rvbox_module_open(const char *path, rvbox_module **out);
RVBOX_API rvbox_status rvbox_module_new(const void *artifact, size_t size, rvbox_module **out);

/* The same without verification, so the artifact is TRUSTED like a shared library. */
RVBOX_API rvbox_status rvbox_module_open_trusted(const char *path, rvbox_module **out);
RVBOX_API rvbox_status rvbox_module_new_trusted(const void *artifact, size_t size, rvbox_module **out);

/* Loads an untrusted ELF file, to run as baseline code: each function is compiled when it is first called.
 * `memory_size` is a power of two from 64 KiB to 1 TiB, or 0 for 4 GiB. */
RVBOX_API rvbox_status rvbox_module_from_elf(const void *elf, size_t size, uint64_t memory_size,
                                             rvbox_module **out);

/* Has the interpreter take the place of the baseline compiler, so that no code is made at run time. Call it
 * before there is an instance. */
RVBOX_API void rvbox_module_interpret(rvbox_module *module);

RVBOX_API void rvbox_module_free(rvbox_module *module);

/* Gives the guest address, in every instance, of a function or variable that the plugin marked with
 * RVBOX_EXPORT, or else of a global symbol. It takes linear time, so keep the result.
 * Errors: RVBOX_ERR_NOT_FOUND, also for an ifunc. */
RVBOX_API rvbox_status rvbox_module_find(const rvbox_module *module, const char *name, uint64_t *address);

typedef struct {
    uint64_t memory_size;
    bool is_native; /* if not, see rvbox_module_why_interpreted() */
    bool has_libc;  /* it starts as a C program does, and needs a system */
    size_t export_count, import_count;
    const char *const *exports, *const *imports; /* the guest's text; they last as long as the module */
} rvbox_module_info;

RVBOX_API rvbox_module_info rvbox_module_info_of(const rvbox_module *module);

/* NULL if the module has optimised code, else one line for the host's log that says why it has none. It lasts
 * as long as the module. */
RVBOX_API const char *rvbox_module_why_interpreted(const rvbox_module *module);

/* ---- Host functions ---- */

/* The guest's registers. */
typedef struct {
    uint64_t pc;
    uint64_t f[32];
    uint64_t x[32]; /* x[0] must stay 0 */
} rvbox_cpu;

enum { RVBOX_RA = 1, RVBOX_SP = 2, RVBOX_GP = 3, RVBOX_TP = 4, RVBOX_A0 = 10, RVBOX_A7 = 17 };

/* Runs on the stack, and with the floating-point state, of the thread that called the guest. It may call this
 * instance or others, up to RVBOX_MAX_DEPTH calls deep. It must return: no exception, longjmp or switch of
 * stacks may pass through it. To wait for something, use rvbox_pause(). Every argument is the guest's choice.
 * Of the registers, it may read its arguments and write its result. */
typedef void rvbox_host_fn(rvbox_instance *instance, rvbox_cpu *cpu, void *user);

enum { RVBOX_MAX_DEPTH = 32 };

typedef struct {
    const char *name; /* as in the plugin's RVBOX_IMPORT */
    rvbox_host_fn *function;
    void *user;
} rvbox_import;

/* Read an argument. Integers and pointers have indexes 0 to 5, and floating-point arguments, which are
 * counted separately, 0 to 7. A guest built for the soft-float ABI passes the bits of the latter as
 * integers. */
static inline int64_t rvbox_arg(const rvbox_cpu *cpu, unsigned index)
{
    return (int64_t)cpu->x[RVBOX_A0 + index];
}

static inline double rvbox_arg_double(const rvbox_cpu *cpu, unsigned index)
{
    double value;
    memcpy(&value, &cpu->f[RVBOX_A0 + index], sizeof value);
    return value;
}

static inline float rvbox_arg_float(const rvbox_cpu *cpu, unsigned index)
{
    float value;
    memcpy(&value, &cpu->f[RVBOX_A0 + index], sizeof value);
    return value;
}

/* Set the result. It overwrites the first argument of its kind, so read that before. RISC-V returns a
 * uint32_t sign-extended, so cast one to int32_t. */
static inline void rvbox_return(rvbox_cpu *cpu, int64_t value) { cpu->x[RVBOX_A0] = (uint64_t)value; }

static inline void rvbox_return_double(rvbox_cpu *cpu, double value)
{
    memcpy(&cpu->f[RVBOX_A0], &value, sizeof value);
}

static inline void rvbox_return_float(rvbox_cpu *cpu, float value)
{
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    cpu->f[RVBOX_A0] = bits | ~(uint64_t)UINT32_MAX;
}

/* When the host function returns, the call ends with RVBOX_ERR_RAISED and a copy of `message`. */
RVBOX_API void rvbox_raise(rvbox_instance *instance, const char *message);

/* ---- Instances ---- */

/* Linux for a plugin with a C library: memory, clocks, random bytes and three streams, but no files, network,
 * threads or processes. This function is in librvbox-linux. */
RVBOX_API const rvbox_system *rvbox_linux_system(void);

/* Zero selects each default. */
typedef struct {
    const rvbox_import *imports; /* must hold all that the plugin imports; others are ignored */
    size_t import_count;
    void *user; /* for rvbox_instance_user() */

    const rvbox_system *system; /* serves system calls; without one, each is a trap */
    const char *const *argv;    /* for main(), ending in NULL; by default just "plugin" */
    const char *const *envp;    /* likewise; by default empty */
    const int *streams; /* three host descriptors, each or -1; by default no input, and output is dropped */
    /* If set, takes what the guest writes to streams 1 and 2 instead. It must not call the instance. */
    void (*output)(rvbox_instance *instance, int stream, const void *bytes, size_t length);

    uint64_t timeout_ns;   /* see rvbox_set_timeout(); also for all of initialisation; by default none */
    uint64_t memory_limit; /* bytes of image, stack and heap; by default the module's memory size */
    uint64_t stack_size;   /* by default the artifact's, or else 8 MiB or an eighth of the memory if less */
    uint32_t max_mappings; /* of the host's vm.max_map_count; by default 1,024 */
    uint32_t max_handles;  /* by default 65,536 */
} rvbox_config;

/* Makes an instance and initialises it. A plugin with a C library runs its start-up code, its constructors
 * and main(), which must return 0, but no exit handlers. One without, a BARE plugin, runs its constructors
 * and never its entry point. `config` may be NULL; its `system` must outlast the instance and its copies.
 * Errors: RVBOX_ERR_NOT_FOUND for a missing import, RVBOX_ERR_LIMIT, RVBOX_ERR_NOMEM, and those of a call. */
RVBOX_API rvbox_status rvbox_instance_new(rvbox_module *module, const rvbox_config *config,
                                          rvbox_instance **out);

/* Runs the C library's exit handlers, which flush its streams. It is optional. The instance takes no more
 * calls until it is reset. Errors: those of a call. */
RVBOX_API rvbox_status rvbox_instance_finish(rvbox_instance *instance);

/* Destroys the handles' objects, and runs no guest code. An instance of a snapshot is reset and goes back to
 * the pool, if that has room. No call may be running on it; a paused one is dropped. */
RVBOX_API void rvbox_instance_free(rvbox_instance *instance);

RVBOX_API void *rvbox_instance_user(const rvbox_instance *instance);
RVBOX_API void rvbox_instance_set_user(rvbox_instance *instance, void *user);

/* ---- Calls ---- */

typedef enum { RVBOX_INT, RVBOX_DOUBLE, RVBOX_FLOAT, RVBOX_IN, RVBOX_OUT, RVBOX_IN_OUT } rvbox_kind;

/* An argument. Make it with one of the functions below. */
typedef struct {
    uint64_t bits;
    uint64_t kind_and_length; /* an rvbox_kind in the low byte */
} rvbox_value;

static inline rvbox_value rvbox_value_of(rvbox_kind kind, uint64_t bits, size_t length)
{
    rvbox_value value = { bits, (length >> 56 ? UINT64_MAX : length) << 8 | kind };
    return value;
}

/* An integer or a guest address. RISC-V passes a uint32_t as if it were signed, so cast one to int32_t. */
static inline rvbox_value rvbox_int(int64_t number) { return rvbox_value_of(RVBOX_INT, (uint64_t)number, 0); }

static inline rvbox_value rvbox_double(double number)
{
    uint64_t bits;
    memcpy(&bits, &number, sizeof bits);
    return rvbox_value_of(RVBOX_DOUBLE, bits, 0);
}

static inline rvbox_value rvbox_float(float number)
{
    uint32_t bits;
    memcpy(&bits, &number, sizeof bits);
    return rvbox_value_of(RVBOX_FLOAT, bits, 0);
}

/* A buffer. The guest gets a pointer to a copy that lasts for the call; pass the length as another argument.
 * An `out` buffer starts as zeroes. It and an `in_out` one are copied back if the function returns, so they
 * must outlast a pause. A buffer goes on the guest's stack if it takes at most half of what is left there,
 * and otherwise in a mapping of its own, for which a bare plugin without a memory limit leaves no room. */
static inline rvbox_value rvbox_in(const void *bytes, size_t length)
{
    return rvbox_value_of(RVBOX_IN, (uintptr_t)bytes, length);
}

static inline rvbox_value rvbox_out(void *bytes, size_t length)
{
    return rvbox_value_of(RVBOX_OUT, (uintptr_t)bytes, length);
}

static inline rvbox_value rvbox_in_out(void *bytes, size_t length)
{
    return rvbox_value_of(RVBOX_IN_OUT, (uintptr_t)bytes, length);
}

static inline rvbox_value rvbox_string(const char *text) { return rvbox_in(text, strlen(text) + 1); }

/* Read the member that suits the function's type. */
typedef struct {
    int64_t i;
    int64_t second; /* the rest of a 16-byte structure of integers */
    union {
        double d;
        float f;
    };
} rvbox_result;

enum { RVBOX_MAX_ARGS = 16 };

/* Calls the function at a guest address, from rvbox_module_find() or from the guest. `result` may be NULL.
 * After a call that did not return, the instance still takes calls, but the plugin's own data is as it was
 * left, perhaps halfway through a change; rvbox_instance_reset() cures that.
 * Errors: RVBOX_ERR_TRAP and those after it; RVBOX_ERR_LIMIT for nesting too deep or a buffer too large. */
RVBOX_API rvbox_status rvbox_call(rvbox_instance *instance, uint64_t function, const rvbox_value *args,
                                  size_t count, rvbox_result *result);

/* ---- Traps ---- */

enum { RVBOX_MAX_FRAMES = 32 };

typedef struct {
    rvbox_status status; /* RVBOX_OK if no call has failed */
    const char *kind;    /* such as "load fault", "stack overflow", "abort", "exit" or "timeout" */
    int signal;          /* what Linux would end a process with, for RVBOX_ERR_TRAP */
    int exit_status;     /* for RVBOX_ERR_EXIT */
    uint64_t address;    /* the guest address that faulted, or the pc */
    /* The pc, then return addresses. They are inferred from the guest's code and stack, with no need for
     * unwind tables, so a frame can be missing or stale. */
    uint32_t frame_count;
    uint64_t frames[RVBOX_MAX_FRAMES];
} rvbox_trap;

/* Why the instance's last failed call ended. Valid until the next one fails, or a reset. */
RVBOX_API const rvbox_trap *rvbox_last_trap(const rvbox_instance *instance);

/* Writes that trap's frames, a line each, with the names that the module has. Cuts the text to fit `size`,
 * and returns `to`. */
RVBOX_API char *rvbox_backtrace(const rvbox_instance *instance, char *to, size_t size);

/* ---- Deadlines, interrupts and pauses ----
 * A deadline or an interrupt ends a call at its next loop or function, during a blocked system call, or when
 * a host function returns. It also ends the calls that are nested in that one, on any instance. */

/* Gives each later call and resumption this much wall-clock time; 0 for no limit. A call never ends early,
 * and is late by about an eighth of the timeout, from 1 to 50 ms. One background thread keeps the time, so a
 * call pays nothing for it. Errors: RVBOX_ERR_SYSTEM if that thread cannot start. */
RVBOX_API rvbox_status rvbox_set_timeout(rvbox_instance *instance, uint64_t nanoseconds);

/* Ends the call that is running on the instance, and tells whether there was one. It never affects a later
 * call. Any thread may call it, but not a signal handler. */
RVBOX_API bool rvbox_interrupt(rvbox_instance *instance);

/* For a slow host function: whether its call has timed out or been interrupted, and ends when it returns. */
RVBOX_API bool rvbox_is_cancelled(const rvbox_instance *instance);

/* For a host function: when it returns, the call ends with RVBOX_PAUSED, holding no thread or host stack.
 * Meanwhile the instance takes other calls, which cannot pause.
 * Errors: RVBOX_ERR_STATE in one of those, in a call nested in another on this instance, or during
 * initialisation; RVBOX_ERR_NOMEM. */
RVBOX_API rvbox_status rvbox_pause(rvbox_instance *instance);

/* Goes on with the paused call, on any thread, and ends as rvbox_call() does. `answer`, unless NULL, is a
 * number that becomes the host function's result. Errors: also RVBOX_ERR_STATE. */
RVBOX_API rvbox_status rvbox_resume(rvbox_instance *instance, const rvbox_value *answer,
                                    rvbox_result *result);

/* Drops the paused call, if there is one. */
RVBOX_API void rvbox_abandon(rvbox_instance *instance);

/* ---- Snapshots ---- */

/* Freezes an idle instance: its memory, configuration and handles. The instance goes on as it was. The pool
 * starts with `pool_size` copies, and keeps at most that many.
 * Errors: RVBOX_ERR_STATE if a call is running or paused or a handle owns its object; RVBOX_ERR_NOMEM. */
RVBOX_API rvbox_status rvbox_snapshot_new(rvbox_instance *instance, size_t pool_size, rvbox_snapshot **out);
RVBOX_API void rvbox_snapshot_free(rvbox_snapshot *snapshot);

/* Takes a copy from the pool, or else makes one. Its memory is copied on write. Errors: RVBOX_ERR_NOMEM. */
RVBOX_API rvbox_status rvbox_instance_take(rvbox_snapshot *snapshot, rvbox_instance **out);

/* Makes an instance of a snapshot as it was when taken, its user pointer and timeout included.
 * Errors: RVBOX_ERR_STATE if it has no snapshot or a call is running; RVBOX_ERR_NOMEM, after which it takes
 * no calls until a reset succeeds. */
RVBOX_API rvbox_status rvbox_instance_reset(rvbox_instance *instance);

/* ---- Guest memory ----
 * Trust nothing in it: copy a value out once, then check the copy. A guest pointer is an offset, which wraps
 * at the memory size. These functions give RVBOX_ERR_RANGE for a range that passes the end, or that the guest
 * itself could not access in that way; a copy may then be partly done. */

RVBOX_API rvbox_status rvbox_copy_from(rvbox_instance *instance, void *to, uint64_t address, size_t length);
RVBOX_API rvbox_status rvbox_copy_to(rvbox_instance *instance, uint64_t address, const void *from,
                                     size_t length);

/* Copies a string with its NUL. Errors: also RVBOX_ERR_LIMIT if that takes more than `size` bytes. */
RVBOX_API rvbox_status rvbox_copy_string(rvbox_instance *instance, char *to, size_t size, uint64_t address);

typedef struct {
    uint8_t *bytes;
    size_t length;
} rvbox_span;

enum { RVBOX_READ = 1, RVBOX_WRITE = 2 };

/* Gives direct access, with no copy, until the instance next runs or is reset. `access` is RVBOX_READ,
 * RVBOX_WRITE or both. */
RVBOX_API rvbox_status rvbox_borrow(rvbox_instance *instance, uint64_t address, uint64_t length,
                                    unsigned access, rvbox_span *out);

/* The guest address of a byte in a span. Refuses any host pointer from outside the instance. */
RVBOX_API rvbox_status rvbox_address_of(const rvbox_instance *instance, const void *pointer,
                                        uint64_t *address);

/* The shifted encoding, for pointers and sizes that the host keeps in guest memory. The value takes the top
 * bits of the value, so that every value decodes to an address inside, or to a size that is bounded by the
 * memory's. rvbox_shift() refuses a value that is not. Give the decoded pair to rvbox_borrow(). */
RVBOX_API rvbox_status rvbox_shift(const rvbox_instance *instance, uint64_t value, uint64_t *bits);
RVBOX_API uint64_t rvbox_unshift(const rvbox_instance *instance, uint64_t bits);

/* ---- Handles ----
 * A handle names a host object in a table outside the sandbox, one to an instance. The guest can forge any
 * value, and so reach any live object of its own instance that has a tag which the host function asks for,
 * but nothing else. 0 is never a handle. */

typedef uint64_t rvbox_handle;
enum { RVBOX_MAX_TAG = 127 };

/* `tag` is the object's type. With `destroy`, the entry owns the object, and destroys it when it is released
 * or swept, or the instance is reset or freed. `destroy` may release other handles, but not call the guest.
 * On failure the object stays the caller's. Errors: RVBOX_ERR_LIMIT, RVBOX_ERR_NOMEM. */
RVBOX_API rvbox_status rvbox_handle_new(rvbox_instance *instance, unsigned tag, void *object,
                                        void (*destroy)(void *object), rvbox_handle *out);

/* These two accept the tags from `first_tag` to `last_tag`, so a type's subtypes can follow it.
 * Errors: RVBOX_ERR_NOT_FOUND for a forged or stale handle, or another tag. */
RVBOX_API rvbox_status rvbox_handle_get(const rvbox_instance *instance, rvbox_handle handle,
                                        unsigned first_tag, unsigned last_tag, void **object);
RVBOX_API rvbox_status rvbox_handle_release(rvbox_instance *instance, rvbox_handle handle, unsigned first_tag,
                                            unsigned last_tag);

/* For a guest with a collector: mark each handle that is in use, then sweep. Marking a value that is no
 * handle does nothing. The sweep releases all entries without a mark, clears the marks, and counts what it
 * released. */
RVBOX_API void rvbox_handle_mark(rvbox_instance *instance, rvbox_handle handle);
RVBOX_API size_t rvbox_handle_sweep(rvbox_instance *instance);

/* ---- Hardening ---- */

/* Marks a condition that confinement rests on and that only a bug in the host can make false. It stays in
 * release builds, and stops the process. Where RVBOX_CHECKED is defined, the instance's memory is unreadable
 * while it runs, which exposes a check of a value that the guest could change afterwards. */
#ifdef RVBOX_CHECKED
#define RVBOX_CHECK(instance, condition)                                                                     \
    (rvbox_hide_memory(instance, true), (condition) ? rvbox_hide_memory(instance, false) : __builtin_trap())
#else
#define RVBOX_CHECK(instance, condition) ((void)(instance), (condition) ? (void)0 : __builtin_trap())
#endif
RVBOX_API void rvbox_hide_memory(const rvbox_instance *instance, bool hidden);

/* Whether an object lies wholly outside the instance's reservation, as each trusted one must. */
RVBOX_API bool rvbox_is_outside(const rvbox_instance *instance, const void *object, size_t size);

/* A handler for one of those four signals that is installed after the library's must call the one that it
 * replaced, or else call this with its own three arguments and return at once if the answer is true. Install
 * it with SA_SIGINFO | SA_ONSTACK. */
RVBOX_API bool rvbox_handle_signal(int number, void *info, void *context);

#ifdef __cplusplus
}
#endif
#endif
