/* The command line of rvbox, rvbox-aot and rvbox-boot. One table gives the parser and --help. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum command {
    COMMAND_RUN,
    COMMAND_COMPILE,
    COMMAND_EXEC,
    COMMAND_CALL,
    COMMAND_INSPECT,
    COMMAND_BOOT,
    COMMAND_VERIFY,
    COMMAND_CACHE,
    COMMAND_WARM,
    COMMAND_UNIT,   /* internal: rvbox asks rvbox-aot for one unit */
    COMMAND_RESUME, /* internal: a guest has executed another */
};

struct strings {
    const char **items; /* ends in NULL, unless there is none */
    size_t count;
};

void strings_add(struct strings *strings, const char *string);

/* Removes a variable from a list of NAME=VALUE. */
void strings_unset(struct strings *variables, const char *name);

/* What was not given is zero, unless a default is named. */
enum tier { TIER_OPTIMISED, TIER_BASELINE, TIER_INTERPRETER };

struct options {
    uint64_t memory_size; /* valid; 4 GiB by default */
    bool has_memory_size;
    uint64_t stack_size;
    bool precise, any_isa;
    uint32_t features;   /* that native code must have, as those flags ask */
    const char *sysroot; /* QEMU_LD_PREFIX by default */
    const char *cache;
    uint64_t jobs;

    const char *output, *target, *cpu, *emit, *name, *depfile;
    struct strings bundle, library_dirs;
    bool no_bundle;

    struct strings dirs, env;
    bool host, stats, native_symbols, strace, interpret, wait, artifact, trusted;
    const char *tier_name;
    enum tier tier; /* the highest that may be used */
    uint64_t timeout_ns, page_size, vlen;
    const char *argv0, *returns, *root;

    /* From rvbox-riscv64 alone. */
    struct strings unset; /* variables not to inherit */
    const char *release;
    bool is_interpreter; /* binfmt_misc has started it */

    bool json, disassemble;

    uint64_t harts, ram_size;
    const char *server, *firmware;
    struct strings images, qemu;
    bool gdb, verbose, checked;

    const char *samples, *done;
    uint64_t worth, budget;
    bool background;
    uint64_t artifact_fd, started_ns;
    uint64_t umask;       /* the user's, whatever a guest has made the process's */
    uint64_t deadline_ns; /* when --timeout ends, on the monotonic clock */

    struct strings operands; /* the guest, then its arguments */
};

/* `argv[0]` is the command's name. Exits after --help, and dies on a mistake or on too few operands. */
struct options options_parse(enum command command, int argc, char **argv);

/* What remains of --timeout, in nanoseconds: at least 1, or 0 if there is no limit. */
uint64_t options_time_left(const struct options *options);

/* The guest's whole environment, ending in NULL. Dies on a mistake. */
const char **options_environment(const struct options *options);

void options_print_commands(void);
