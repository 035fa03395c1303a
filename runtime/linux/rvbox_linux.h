/* Linux for RV64 guests. This header is internal, and has two parts.
 *
 * A PROCESS turns the rvbox command into the guest: its threads, signals and children are the host's.
 * A PLUGIN gets the few calls that a C library needs, and leaves the host process as it is. Only this part is
 * in librvbox-linux, behind rvbox_linux_system(). */
#pragma once

#include "rvbox_system.h"

/* ---- Processes ---- */

typedef struct {
    const char *host;  /* a folder */
    const char *guest; /* where the guest finds it; NULL for the host's absolute path */
    bool read_only;
} rvbox_linux_grant;

/* A file served from memory. The dynamic linker finds it under `name` in whichever folder it looks, so the
 * name is that of a DT_NEEDED entry. The dynamic linker itself goes by the last part of PT_INTERP. */
typedef struct {
    const char *name;
    const void *bytes;
    size_t size;
} rvbox_linux_file;

enum { RVBOX_LINUX_NOT_BUNDLED = -1, RVBOX_LINUX_FIRST_PROGRAM = -2 };

/* An ELF file whose code is mapped. */
typedef struct {
    const char *path;  /* as the guest named it: untrusted text */
    const void *bytes; /* the whole file; it may be a mapping of one that others can change */
    size_t size;
    int fd; /* the file, open for reading, or -1 if the bytes last and never change */
    /* Its index in the bundle; RVBOX_LINUX_FIRST_PROGRAM for a program that was given as bytes alone, also
     * after it has executed itself; else RVBOX_LINUX_NOT_BUNDLED. */
    int bundled;
    bool is_program; /* rather than the dynamic linker or a library */
    uint64_t bias;
} rvbox_linux_image;

typedef enum {
    RVBOX_LINUX_EXITED,    /* with `status` */
    RVBOX_LINUX_TRAPPED,   /* by `fault`, for which Linux would send `signal` */
    RVBOX_LINUX_SIGNALLED, /* by `signal`. A signal that the guest leaves alone may also just end the host. */
    RVBOX_LINUX_TIMED_OUT,
    RVBOX_LINUX_REFUSED, /* it loaded a library that cannot be run; rvbox_last_error() says why */
} rvbox_linux_end;

typedef struct {
    rvbox_linux_end end;
    int status, signal;
    rvbox_hart_fault fault;
    const rvbox_linux_image *image; /* the file that holds fault.pc, or NULL */
    bool needs_precise;             /* the guest's handler changed registers that the code did not keep */
    bool is_child;                  /* the guest started this process, by fork or vfork */

    /* What may explain a failure. */
    const char *refused_path; /* the last path outside the grants, or NULL: untrusted text */
    bool refused_write;       /* that path is granted, but read-only */
    bool refused_host;        /* a socket, a host program or another process was refused */
    bool out_of_memory;       /* the sandbox had no room for a mapping */
    bool lacked_proc;         /* it could not execute a program, since /proc is not mounted */
} rvbox_linux_result;

/* Hooks run on any guest thread. A thread that they start must block all signals but SIGSEGV and SIGBUS, and
 * a descriptor that they open must be close-on-exec. They must not wait for children that are not their own.
 * All but `finish` may be NULL. */
typedef struct {
    /* The moment to attach a unit, now or later from any thread. `box` lasts as long as the process, `image`
     * only for the call. Calls do not overlap. */
    void (*code_mapped)(rvbox_sandbox *box, const rvbox_linux_image *image);

    /* Around a fork, as for pthread_atfork(). They are not called for vfork, whose child borrows the parent's
     * memory until it executes a program or ends, and calls no hook but `finish`. */
    void (*before_fork)(void);
    void (*after_fork)(bool in_child);

    /* The process is about to be replaced, or to change its root or namespaces, so the hooks' own threads and
     * processes must end. That can still fail. */
    void (*before_exec)(void);

    /* The guest has changed its root, now or before an execve. No host path means what it did. */
    void (*root_changed)(void);

    /* The guest has ended, and its other threads are stopping. Must end the process, with _exit() or a
     * signal; all signals are blocked. In the child of a vfork it must report, but change no
     * state. */
    void (*finish)(const rvbox_linux_result *result, bool is_vfork_child);
} rvbox_linux_hooks;

typedef struct {
    /* The program: an ELF file, whose pages are copied from `bytes`. Those must never change. /proc/self/exe
     * is `fd`, or without one (-1) is served from them. */
    const char *path; /* on the host */
    const void *bytes;
    size_t size;
    int fd;

    const char *const *argv; /* from argv[0]; ends in NULL */
    const char *const *envp; /* the whole environment; ends in NULL */

    uint64_t memory_size;   /* 0 for 4 GiB */
    uint64_t stack_size;    /* 0 for RLIMIT_STACK with `host` or `root`, else for the planner's default */
    uint32_t page_size;     /* as in rvbox_sandbox_config */
    uint32_t unit_features; /* for rvbox_sandbox_require() */

    const rvbox_linux_grant *grants;
    size_t grant_count;
    const char *sysroot; /* NULL for the cross toolchain's, if the program needs one */
    bool host;           /* grants all that the user has: every right of policy.h */
    const char *root; /* with all other rights, the writable folder that replaces the host's files; or NULL */
    const char *release; /* for uname(); NULL or empty for the host's */
    bool is_interpreter; /* binfmt_misc has started rvbox, so the host's kernel can execute RISC-V programs */

    /* Absolute host paths that no grant lets the guest change, or make lead elsewhere; ends in NULL. */
    const char *const *protected_paths;

    const rvbox_linux_file *bundle;
    size_t bundle_count;

    uint64_t timeout_ns;      /* 0 for none; children share the deadline */
    bool strace;              /* print each call on standard error */
    uint64_t *interpreter_ns; /* for rvbox_hart_time_interpreter(), or NULL */

    /* Grants execve. To start a RISC-V program, the host's own executable is run again with these arguments
     * (from argv[0], ending in NULL) and one more, which it must pass to rvbox_linux_resume(). It keeps its
     * first environment, and `resume_fd`, unless it is 0, stays open under its number, hidden from the guest.
     */
    const char *const *resume_argv;
    int resume_fd;

    rvbox_linux_hooks hooks;
} rvbox_linux_config;

/* Runs the guest, and returns only if it cannot start; otherwise hooks.finish ends the process. Call it once,
 * on the main thread. It borrows all that `config` points to, and takes over every signal and the standard
 * streams. With `host`, the guest also gets the other descriptors that are not close-on-exec. */
rvbox_status rvbox_linux_run(const rvbox_linux_config *config);

/* The same, after a guest's execve. The program, its arguments, descriptors, grants, sizes, deadline and
 * budgets come from `token`; `config` gives only unit_features, bundle, interpreter_ns, hooks and the
 * resume_ fields. */
rvbox_status rvbox_linux_resume(const char *token, const rvbox_linux_config *config);

/* The sysroot that is used when none is named. */
#define RVBOX_LINUX_DEFAULT_SYSROOT "/usr/riscv64-linux-gnu"

/* ---- Plugins ---- */

/* Like rvbox_linux_system(), but with the files that rvbox_linux_run() would grant, if there are any, and
 * with its `strace`. It is for a process that does nothing but call one instance, on this thread; with files
 * and a timeout it starts a thread and takes over SIGALRM. It borrows `config`. */
rvbox_status rvbox_linux_system_for_command(const rvbox_linux_config *config, rvbox_system *out);
