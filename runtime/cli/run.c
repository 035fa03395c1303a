/* `rvbox run` and `rvbox exec`, and their continuation after a guest's execve. */
#include "cache/tiering.h"
#include "cache/units.h"
#include "cli/commands.h"
#include "cli/grants.h"
#include "cli/report.h"
#include "cli/shipped.h"
#include "debug/native_symbols.h"
#include "support/message.h"
#include "support/quantity.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

/* These take the interpreter about as long as the baseline compiler would take over a C library's start. */
enum { START_UP_JUMPS = 100000 };

enum { LONG_RUN_NS = 1000000000 };

static struct options options;
static struct shipped shipped;
static rvbox_unit *program_unit; /* translated for --wait before the guest takes over the signals */
static uint64_t interpreter_ns;
static const rvbox_sandbox *sandbox;

static rvbox_unit *ready_unit(const rvbox_linux_image *image)
{
    if (image->bundled >= 0) return shipped_unit(image->bundled + 1);
    if (image->bundled == RVBOX_LINUX_FIRST_PROGRAM && shipped_unit(0)) return shipped_unit(0);
    return image->is_program ? program_unit : NULL;
}

/* Whether to go on without a file's unit until it is unpacked and verified, which takes longer than a short
 * run. */
static bool starts_without_unit(rvbox_sandbox *box, const rvbox_linux_image *image)
{
    if (options.wait || options.native_symbols) return false;
    if (image->bundled >= 0) return shipped_attach_later(image->bundled + 1, box, image->bias);
    return image->bundled == RVBOX_LINUX_FIRST_PROGRAM && shipped_attach_later(0, box, image->bias);
}

static void set_up(rvbox_sandbox *box)
{
    sandbox = box;
    rvbox_sandbox_trust_baseline(box);
    if (options.tier != TIER_BASELINE)
        rvbox_sandbox_interpret(box, options.tier == TIER_INTERPRETER ? INT64_MAX : START_UP_JUMPS);
    if (options.vlen && rvbox_sandbox_set_vlen(box, options.vlen)) die("--vlen: %s", rvbox_last_error());
}

static void code_mapped(rvbox_sandbox *box, const rvbox_linux_image *image)
{
    if (!sandbox) set_up(box);
    if (options.tier != TIER_OPTIMISED) return;
    if (starts_without_unit(box, image)) return;
    rvbox_unit *unit = ready_unit(image);
    struct elf_file guest = { .path = image->path, .bytes = image->bytes, .size = image->size };
    if (unit) {
        units_attach(box, unit, &guest, image->bias);
    } else if (elf_open(&guest)) {
        return;
    } else if (options.wait) {
        unit = units_require(&guest);
        if (unit) units_attach(box, unit, &guest, image->bias);
        rvbox_unit_free(unit);
    } else {
        tiering_add(box, &guest, image->fd, image->bias);
    }
}

static void before_fork(void)
{
    shipped_finish();
    tiering_before_fork();
    native_symbols_before_fork();
}

static void after_fork(bool in_child)
{
    native_symbols_after_fork(in_child);
    tiering_after_fork(in_child);
}

static void finish(const rvbox_linux_result *result, bool is_vfork_child)
{
    if (result->end == RVBOX_LINUX_REFUSED) die("%s", rvbox_last_error());
    report_end(result);
    if (options.stats && !result->is_child) report_stats(monotonic_ns() - options.started_ns, interpreter_ns);
    if (!result->is_child && sandbox && rvbox_sandbox_lacks_baseline(sandbox) &&
        monotonic_ns() - options.started_ns > LONG_RUN_NS)
        say("the guest was interpreted, which is slow, since this host refuses executable memory");
    if (!is_vfork_child) tiering_interrupt();
    if (result->end == RVBOX_LINUX_EXITED) _exit(result->status);
    if (result->end == RVBOX_LINUX_TIMED_OUT) _exit(STATUS_TIMEOUT);
    die_by_signal(result->signal);
}

static void add_number(struct strings *argv, const char *option, uint64_t value)
{
    if (value) strings_add(argv, text_of("%s=%" PRIu64, option, value));
}

static const char *const *resume_argv(void)
{
    struct strings argv = { 0 };
    strings_add(&argv, "rvbox");
    strings_add(&argv, "resume");
    strings_add(&argv, text_of("--cache=%s", units_cache_option()));
    if (options.cpu) strings_add(&argv, text_of("--cpu=%s", options.cpu));
    if (options.features & RVBOX_UNIT_PRECISE) strings_add(&argv, "--precise");
    if (options.wait) strings_add(&argv, "--wait");
    if (options.trusted) strings_add(&argv, "--trusted");
    if (options.tier_name) strings_add(&argv, text_of("--tier=%s", options.tier_name));
    if (options.native_symbols) strings_add(&argv, "--native-symbols");
    if (options.stats) strings_add(&argv, "--stats");
    add_number(&argv, "--memory", options.memory_size);
    add_number(&argv, "--vlen", options.vlen);
    add_number(&argv, "--jobs", options.jobs);
    add_number(&argv, "--artifact-fd", options.artifact_fd);
    add_number(&argv, "--umask", options.umask);
    add_number(&argv, "--deadline", options.deadline_ns);
    add_number(&argv, "--started", options.started_ns);
    strings_add(&argv, "--");
    return argv.items;
}

/* The part of the configuration that outlasts an execve. */
static rvbox_linux_config lasting_config(void)
{
    if (!options.started_ns) options.started_ns = monotonic_ns();
    return (rvbox_linux_config){
        .bundle = shipped.files ? shipped.files + 1 : NULL,
        .bundle_count = shipped.files ? shipped.artifact.image_count - 1 : 0,
        .unit_features = options.features,
        .interpreter_ns = options.stats ? &interpreter_ns : NULL,
        .resume_argv = resume_argv(),
        .resume_fd = (int)options.artifact_fd,
        .hooks = { .code_mapped = code_mapped,
                   .before_fork = before_fork,
                   .after_fork = after_fork,
                   .before_exec = tiering_interrupt,
                   .root_changed = units_forgo,
                   .finish = finish },
    };
}

static __attribute__((noreturn)) void start(const struct elf_file *guest, int fd, const struct grants *grants)
{
    units_init(&options);
    if (options.wait && options.tier == TIER_OPTIMISED && !shipped_unit(0))
        program_unit = units_require(guest);
    if (options.argv0) options.operands.items[0] = options.argv0;

    rvbox_linux_config config = lasting_config();
    config.path = guest->path;
    config.bytes = guest->bytes;
    config.size = guest->size;
    config.fd = fd;
    config.argv = options.operands.items;
    config.envp = options_environment(&options);
    config.memory_size = options.memory_size;
    config.stack_size = options.stack_size;
    config.page_size = options.page_size;
    config.grants = grants->items;
    config.grant_count = grants->count;
    config.protected_paths = grants_protected(&options);
    config.sysroot = options.sysroot;
    config.host = options.host;
    config.root = options.root;
    config.release = options.release;
    config.is_interpreter = options.is_interpreter;
    config.timeout_ns = options_time_left(&options);
    config.strace = options.strace;
    rvbox_linux_run(&config);
    tiering_interrupt();
    die("%s", rvbox_last_error());
}

void run_program(const struct options *given, const char *path, int fd)
{
    options = *given;
    struct grants grants = grants_parse(&options);
    struct elf_file guest = guest_map(grants_find_program(&options, path), &fd);
    guest_check(&guest, &options);
    start(&guest, fd, &grants);
}

int run_main(int argc, char **argv)
{
    struct options given = options_parse(COMMAND_RUN, argc, argv);
    run_program(&given, given.operands.items[0], -1);
}

int exec_main(int argc, char **argv)
{
    options = options_parse(COMMAND_EXEC, argc, argv);
    struct grants grants = grants_parse(&options);
    const char *path = options.operands.items[0];
    options.artifact_fd = shipped_open(path, grants.count && !options.host);
    shipped = shipped_load((int)options.artifact_fd, path, &options);
    options.memory_size = shipped.artifact.memory_size;
    options.features = shipped.artifact.features;
    if (!options.stack_size) options.stack_size = shipped.artifact.stack_size;

    struct elf_file guest = { .path = path, .bytes = shipped.files[0].bytes, .size = shipped.files[0].size };
    const char *cause = elf_open(&guest);
    if (cause) die("%s: damaged artifact: %s", path, cause);
    guest_check(&guest, &options);
    start(&guest, -1, &grants);
}

int resume_main(int argc, char **argv)
{
    options = options_parse(COMMAND_RESUME, argc, argv);
    if (options.artifact_fd) shipped = shipped_load((int)options.artifact_fd, NULL, &options);
    units_init(&options);
    rvbox_linux_config config = lasting_config();
    rvbox_linux_resume(options.operands.items[0], &config);
    tiering_interrupt();
    die("%s", rvbox_last_error());
}

void fill_streams(void)
{
    int fd;
    while ((fd = open("/", O_PATH | O_CLOEXEC)) >= 0 && fd <= STDERR_FILENO) continue;
    close(fd);
}
