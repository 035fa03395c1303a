#include "support/options.h"

#include "abi/plan.h"
#include "rvbox_system.h"
#include "support/message.h"
#include "support/quantity.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static const struct usage {
    const char *name, *operands, *summary;
    size_t least, most; /* operands; with no `most`, all after the first are the guest's */
    const char *details;
} usages[] = {
    [COMMAND_RUN] = { "run", "GUEST.elf [args]", "run a program, translating it through the cache", 1, 0,
                      "The guest gets the standard streams and nothing else unless you grant it. Options "
                      "come\n"
                      "before the guest; all after it is the guest's." },
    [COMMAND_COMPILE] = { "compile", "GUEST.elf -o OUT", "translate a program into an artifact", 1, 1,
                          "The artifact holds the program, the libraries it needs and their native code." },
    [COMMAND_EXEC] = { "exec", "ARTIFACT [args]", "run an artifact; needs neither LLVM nor the ELF file", 1,
                       0, "Its native code is verified before it runs." },
    [COMMAND_CALL] = { "call", "GUEST.elf FUNCTION [args]", "call one function and print its result", 2, 0,
                       "The guest is initialised as a plugin first.\n"
                       "An argument is an integer (42, -0x10), a double (1.5), a float (1.5f), @FILE for a "
                       "pointer to\n"
                       "its bytes and their length, or else a string; s:TEXT is always a string." },
    [COMMAND_INSPECT] = { "inspect", "FILE", "describe an ELF file or an artifact", 1, 1,
                          "Prints the layout, permissions, ISA, exports, CPU needs and sizes. Runs no "
                          "native code." },
    [COMMAND_BOOT] = { "boot", "GUEST.elf [args]", "run a program on rvbox's RISC-V kernel under QEMU", 1, 0,
                       "The guest is a static program. Its standard streams and exit status are this "
                       "command's." },
    [COMMAND_VERIFY] = { "verify", "ARTIFACT", "check that an artifact's native code is confined", 1, 1,
                         "The status is 0 if it is, and otherwise 125. The artifact may be for any target." },
    [COMMAND_CACHE] = { "cache", "dir | list | warm ELF... | prune | clear",
                        "manage the cache of native code", 1, 1,
                        "  dir    print its folder\n"
                        "  list   list its entries, the most recently used first\n"
                        "  warm   translate programs and their libraries ahead of `rvbox run`\n"
                        "  prune  drop the oldest files until it fits $RVBOX_CACHE_SIZE (default 2GiB)\n"
                        "  clear  drop everything" },
    [COMMAND_WARM] = { "cache warm", "ELF...", "translate programs and their libraries into the cache", 1,
                       SIZE_MAX, "Give the same --memory, --precise and --cpu as to `rvbox run`." },
    [COMMAND_UNIT] = { "unit", "NAME", "translate standard input to standard output", 1, 1, "Internal." },
    [COMMAND_RESUME] = { "resume", "TOKEN", "go on after a guest's execve", 1, 0, "Internal." },
};

enum {
    RUN = 1 << COMMAND_RUN,
    COMPILE = 1 << COMMAND_COMPILE,
    EXEC = 1 << COMMAND_EXEC,
    CALL = 1 << COMMAND_CALL,
    INSPECT = 1 << COMMAND_INSPECT,
    BOOT = 1 << COMMAND_BOOT,
    CACHE = 1 << COMMAND_CACHE,
    WARM = 1 << COMMAND_WARM,
    UNIT = 1 << COMMAND_UNIT,
    RESUME = 1 << COMMAND_RESUME,
    TRANSLATING = RUN | COMPILE | CALL | WARM | UNIT,
    RUNNING = RUN | EXEC | CALL,
};

enum kind { FLAG, TEXT, LIST, COUNT, SIZE, DURATION };

#define INTO(kind, field) kind, offsetof(struct options, field)

static const struct option {
    const char *name;
    char letter;
    const char *value;
    unsigned commands;
    enum kind kind;
    size_t offset;
    const char *help;
} table[] = {
    { "output", 'o', "OUT", COMPILE, INTO(TEXT, output), "the file to write; - for standard output" },
    { "dir", 0, "HOST[:GUEST][:ro]", RUNNING, INTO(LIST, dirs), "grant a folder" },
    { "env", 0, "NAME[=VALUE]", RUNNING | BOOT, INTO(LIST, env), "set a variable, or pass on yours" },
    { "host", 0, NULL, RUNNING, INTO(FLAG, host), "grant all that you have, as qemu-riscv64 does" },
    { "root", 0, "DIR", RUN, INTO(TEXT, root), "like --host, but with DIR as /, and as its root user" },
    { "sysroot", 'L', "DIR", RUNNING | COMPILE | WARM, INTO(TEXT, sysroot),
      "the guest's read-only /, with its libraries" },
    { "timeout", 0, "SECONDS", RUNNING | BOOT, INTO(DURATION, timeout_ns),
      "end the guest then, with status 124" },
    { "argv0", 0, "NAME", RUNNING, INTO(TEXT, argv0), "the guest's argv[0]" },
    { "memory", 0, "SIZE", TRANSLATING | INSPECT | RESUME, INTO(SIZE, memory_size),
      "address space: a power of two, 64KiB to 1TiB (4GiB)" },
    { "stack", 0, "SIZE", RUNNING | COMPILE | WARM | INSPECT | BOOT, INTO(SIZE, stack_size),
      "stack size (8MiB, at most an eighth of the memory)" },
    { "precise", 0, NULL, TRANSLATING | RESUME, INTO(FLAG, precise),
      "keep registers exact for the guest's fault handlers" },
    { "any-isa", 0, NULL, TRANSLATING, INTO(FLAG, any_isa), "do not warn of extensions that rvbox lacks" },
    { "target", 0, "ARCH", COMPILE | UNIT, INTO(TEXT, target), "x86_64 or aarch64 (this machine's)" },
    { "cpu", 0, "NAME", TRANSLATING | RESUME, INTO(TEXT, cpu),
      "x86-64[-v2|-v3|-v4], armv8[.1]-a, baseline or native" },
    { "emit", 0, "KIND", COMPILE, INTO(TEXT, emit), "artifact (default), obj with a header, llvm or asm" },
    { "name", 0, "SYMBOL", COMPILE, INTO(TEXT, name), "the C name for --emit obj (from OUT)" },
    { "bundle", 0, "LIBRARY", COMPILE | WARM, INTO(LIST, bundle),
      "add a library that the guest opens with dlopen" },
    { "library-dir", 0, "DIR", COMPILE | WARM, INTO(LIST, library_dirs),
      "take libraries from this folder too, besides the sysroot" },
    { "no-bundle", 0, NULL, COMPILE, INTO(FLAG, no_bundle), "leave the libraries in the sysroot" },
    { "depfile", 0, "FILE", COMPILE, INTO(TEXT, depfile), "list the inputs, for Make and Ninja" },
    { "artifact", 0, NULL, CALL, INTO(FLAG, artifact), "the guest is an artifact" },
    { "trusted", 0, NULL, EXEC | CALL | RESUME, INTO(FLAG, trusted),
      "do not verify the artifact: trust it like a shared library" },
    { "returns", 0, "TYPE", CALL, INTO(TEXT, returns),
      "long, int, unsigned, hex, double, float, string or void (as the first FP argument, or long)" },
    { "wait", 0, NULL, RUNNING | RESUME, INTO(FLAG, wait),
      "have the native code ready before running, not in the background" },
    { "tier", 0, "TIER", RUNNING | RESUME, INTO(TEXT, tier_name),
      "go no further than baseline, or interpreter" },
    { "interpret", 0, NULL, RUNNING, INTO(FLAG, interpret), "the same as --tier interpreter" },
    { "jobs", 'j', "N", TRANSLATING | RESUME, INTO(COUNT, jobs), "threads that translate (all cores)" },
    { "cache", 0, "DIR", TRANSLATING | EXEC | CACHE | RESUME, INTO(TEXT, cache),
      "the cache ($RVBOX_CACHE_DIR, ~/.cache/rvbox), or none" },
    { "page-size", 0, "SIZE", RUN | EXEC | INSPECT, INTO(SIZE, page_size),
      "act as on a host with larger pages" },
    { "vlen", 0, "BITS", RUN | EXEC | RESUME, INTO(COUNT, vlen), "the length of a vector register (256)" },
    { "stats", 0, NULL, RUNNING | RESUME, INTO(FLAG, stats), "print times and counts at the end" },
    { "strace", 0, NULL, RUNNING, INTO(FLAG, strace), "print each system call" },
    { "native-symbols", 0, NULL, RUN | EXEC | RESUME, INTO(FLAG, native_symbols),
      "name the native code for perf and gdb" },
    { "json", 0, NULL, INSPECT, INTO(FLAG, json), "print JSON" },
    { "disassemble", 0, NULL, INSPECT, INTO(FLAG, disassemble), "print the guest's instructions" },
    { "smp", 0, "N", BOOT, INTO(COUNT, harts), "harts, from 1 to 8 (1)" },
    { "ram", 0, "SIZE", BOOT, INTO(SIZE, ram_size), "the machine's memory (2016MiB)" },
    { "server", 0, "FILE", BOOT, INTO(TEXT, server), "start this program too, for the guest to call" },
    { "firmware", 0, "FILE", BOOT, INTO(TEXT, firmware), "OpenSBI's fw_dynamic.bin ($RVBOX_FIRMWARE)" },
    { "gdb", 0, NULL, BOOT, INTO(FLAG, gdb), "wait for a debugger" },
    { "verbose", 'v', NULL, BOOT, INTO(FLAG, verbose), "print the log of the firmware and the kernel" },
    { "checked", 0, NULL, BOOT, INTO(FLAG, checked), "boot the kernel that audits its flushes" },
    { "image", 0, "NAME=FILE", BOOT, INTO(LIST, images),
      "replace the loader, kernel, init, stub or console" },
    { "qemu", 0, "ARGUMENT", BOOT, INTO(LIST, qemu), "add an argument to QEMU's command line" },
    { "samples", 0, "PC,...", UNIT, INTO(TEXT, samples), "just the functions where these are densest" },
    { "worth", 0, "N", UNIT, INTO(COUNT, worth), "all samples together repay translating N instructions" },
    { "budget", 0, "N", UNIT, INTO(COUNT, budget), "there is time for N instructions" },
    { "done", 0, "PC,...", UNIT, INTO(TEXT, done), "but none that starts at one of these" },
    { "background", 0, NULL, UNIT, INTO(FLAG, background), "run beside a guest, on one core" },
    { "artifact-fd", 0, "FD", RESUME, INTO(COUNT, artifact_fd), "the artifact that is running" },
    { "umask", 0, "N", RESUME, INTO(COUNT, umask), "the user's umask" },
    { "deadline", 0, "NS", RESUME, INTO(COUNT, deadline_ns), "when --timeout ends" },
    { "started", 0, "NS", RESUME, INTO(COUNT, started_ns), "when the run began" },
};
static const struct option *const table_end = table + sizeof table / sizeof *table;

void strings_add(struct strings *strings, const char *string)
{
    if (!(strings->count & (strings->count - 1))) /* doubles at each power of two */
        strings->items = must(reallocarray(strings->items, 2 * strings->count + 2, sizeof string));
    strings->items[strings->count++] = string;
    strings->items[strings->count] = NULL;
}

void options_print_commands(void)
{
    for (int i = 0; i <= COMMAND_CACHE; i++) printf("  %-8s %s\n", usages[i].name, usages[i].summary);
}

static __attribute__((noreturn)) void help(enum command command)
{
    const struct usage *usage = &usages[command];
    printf("Usage: rvbox %s [options] %s\n\n%c%s.\n%s\n\nOptions:\n", usage->name, usage->operands,
           *usage->summary - 'a' + 'A', usage->summary + 1, usage->details);
    for (const struct option *option = table; option < table_end; option++) {
        if (!(option->commands & 1 << command)) continue;
        int width = option->letter ? printf("  -%c, ", option->letter) : printf("      ");
        width += printf("--%s %s", option->name, option->value ? option->value : "");
        printf("%*s%s\n", 31 - width, "", option->help);
    }
    exit(finish_output());
}

/* Sets `*value` if the argument holds one. Abbreviations are refused, since a new option could break them. */
static const struct option *find_option(enum command command, const char *string, const char **value)
{
    bool is_long = string[1] == '-';
    int length = is_long ? (int)strcspn(string, "=") : 2;
    *value = string[length] ? string + length + is_long : NULL;
    for (const struct option *option = table; option < table_end; option++) {
        bool named = is_long ? !strncmp(option->name, string + 2, length - 2) && !option->name[length - 2]
                             : option->letter == string[1];
        if (named && option->commands & 1 << command) return option;
        if (named && command == COMMAND_EXEC && option->commands & COMPILE)
            die("%.*s is fixed when an artifact is compiled; give it to `rvbox compile`", length, string);
    }
    die("`rvbox %s` has no option %.*s; see `rvbox %s --help`", usages[command].name, length, string,
        usages[command].name);
}

static bool parse_count(const char *text, uint64_t *count)
{
    char *end;
    errno = 0;
    *count = strtoull(text, &end, 10);
    return *text >= '0' && *text <= '9' && !*end && !errno && *count;
}

static void set_option(struct options *options, const struct option *option, const char *value)
{
    void *field = (char *)options + option->offset;
    const char *wanted = NULL;
    switch (option->kind) {
    case FLAG: *(bool *)field = true; break;
    case TEXT: *(const char **)field = value; break;
    case LIST: strings_add(field, value); break;
    case COUNT: wanted = parse_count(value, field) ? NULL : "a positive whole number"; break;
    case SIZE:
        wanted = parse_size(value, field) && *(uint64_t *)field ? NULL : "a size, such as 64k or 2GiB";
        break;
    case DURATION: wanted = parse_duration(value, field) ? NULL : "a time, such as 10, 0.5 or 250ms"; break;
    }
    if (wanted) die("--%s takes %s, not '%s'", option->name, wanted, value);
}

static void check_sizes(struct options *options)
{
    uint64_t size = options->memory_size;
    options->has_memory_size = size;
    if (!size)
        options->memory_size = PLAN_DEFAULT_SIZE;
    else if (size < PLAN_MIN_SIZE || size > PLAN_MAX_SIZE)
        die("--memory %s is out of range: it must be from 64 KiB to 1 TiB", size_text(size).text);
    else if (!is_power_of_two(size))
        die("--memory %s is not a power of two; the next is %s", size_text(size).text,
            size_text(UINT64_C(2) << (63 - __builtin_clzll(size))).text);
    size = options->page_size;
    if (size && (!is_power_of_two(size) || size < 4096 || size > 65536))
        die("--page-size must be a power of two from 4 KiB to 64 KiB");
}

static enum tier parse_tier(const char *name)
{
    if (!name || !strcmp(name, "optimised") || !strcmp(name, "optimized")) return TIER_OPTIMISED;
    if (!strcmp(name, "baseline")) return TIER_BASELINE;
    if (!strcmp(name, "interpreter")) return TIER_INTERPRETER;
    die("--tier takes interpreter, baseline or optimised, not '%s'", name);
}

struct options options_parse(enum command command, int argc, char **argv)
{
    const struct usage *usage = &usages[command];
    struct options options = { 0 };
    bool only_operands = false;
    for (int i = 1; i < argc; i++) {
        const char *string = argv[i], *value;
        if (only_operands || string[0] != '-' || !string[1]) {
            strings_add(&options.operands, string);
            only_operands |= !usage->most;
        } else if (!strcmp(string, "--")) {
            only_operands = true;
        } else if (!strcmp(string, "--help") || !strcmp(string, "-h")) {
            help(command);
        } else {
            const struct option *option = find_option(command, string, &value);
            if (value && !option->value) die("--%s takes no value", option->name);
            if (!value && option->value && !(value = argv[++i])) die("%s needs %s", string, option->value);
            set_option(&options, option, value);
        }
    }
    if (options.operands.count < usage->least || (usage->most && options.operands.count > usage->most))
        die("usage: rvbox %s [options] %s", usage->name, usage->operands);
    check_sizes(&options);
    if (options.interpret) options.tier_name = "interpreter";
    options.tier = parse_tier(options.tier_name);
    if (options.root && (options.host || options.sysroot)) die("--root excludes --host and --sysroot");
    if (!options.sysroot && !options.root) options.sysroot = secure_getenv("QEMU_LD_PREFIX");
    if (options.sysroot && !*options.sysroot) options.sysroot = NULL;
    if (options.cache && !*options.cache) die("--cache takes a folder or none, not ''");
    if (options.timeout_ns) options.deadline_ns = monotonic_ns() + options.timeout_ns;
    if (command != COMMAND_RESUME) umask(options.umask = umask(0));
    options.features = options.precise ? RVBOX_UNIT_PRECISE : 0;
    return options;
}

uint64_t options_time_left(const struct options *options)
{
    return options->deadline_ns ? ns_until(options->deadline_ns) ?: 1 : 0;
}

static bool has_name_of(const char *variable, const char *setting)
{
    size_t length = strcspn(setting, "=");
    return !strncmp(variable, setting, length) && variable[length] == '=';
}

static void set_variable(struct strings *environment, const char *setting)
{
    size_t length = strcspn(setting, "=");
    if (!length) die("--env '%s' names no variable", setting);
    if (!setting[length]) {
        const char *value = getenv(setting);
        if (!value) return;
        setting = text_of("%s=%s", setting, value);
    }
    for (size_t i = 0; i < environment->count; i++) {
        if (!has_name_of(environment->items[i], setting)) continue;
        environment->items[i] = setting;
        return;
    }
    strings_add(environment, setting);
}

void strings_unset(struct strings *variables, const char *name)
{
    size_t kept = 0;
    for (size_t i = 0; i < variables->count; i++)
        if (!has_name_of(variables->items[i], name)) variables->items[kept++] = variables->items[i];
    if (kept < variables->count) variables->items[variables->count = kept] = NULL;
}

const char **options_environment(const struct options *options)
{
    static const char *empty[1];
    struct strings environment = { 0 };
    for (char **setting = environ; (options->host || options->root) && *setting; setting++)
        strings_add(&environment, *setting);
    for (size_t i = 0; i < options->unset.count; i++) strings_unset(&environment, options->unset.items[i]);
    for (size_t i = 0; i < options->env.count; i++) set_variable(&environment, options->env.items[i]);
    return environment.count ? environment.items : empty;
}
