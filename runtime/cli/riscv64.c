/* rvbox-riscv64: `rvbox run --host` with the command line of qemu-riscv64, and an interpreter for
 * binfmt_misc. */
#include "abi/plan.h"
#include "cli/commands.h"
#include "isa/insn.h"
#include "rvbox.h"
#include "support/message.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/binfmts.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>

/* What QEMU's options have asked for so far: arguments for `rvbox run`, and what that has no option for. */
static struct strings run_arguments, variables, unset;
static const char *release;

static void show_help(const char *value);

static void show_version(const char *value)
{
    (void)value;
    printf("rvbox-riscv64 version %s\n", rvbox_version());
    exit(finish_output());
}

static void set_sysroot(const char *value) { strings_add(&run_arguments, text_of("--sysroot=%s", value)); }
static void set_argv0(const char *value) { strings_add(&run_arguments, text_of("--argv0=%s", value)); }
static void set_release(const char *value) { release = value; }

static void set_strace(const char *value)
{
    (void)value;
    strings_add(&run_arguments, "--strace");
}

static void set_variables(const char *value)
{
    for (char *rest = must(strdup(value)), *setting; (setting = strsep(&rest, ","));) {
        if (!strchr(setting, '=')) die("-E takes NAME=VALUE, not '%s'", setting);
        strings_add(&variables, setting);
    }
}

static void unset_variables(const char *value)
{
    for (char *rest = must(strdup(value)), *name; (name = strsep(&rest, ","));) {
        if (!*name || strchr(name, '=')) die("-U takes a name, not '%s'", name);
        strings_unset(&variables, name);
        strings_add(&unset, name);
    }
}

/* QEMU's sizes are numbers as in C, with a suffix or none. */
static unsigned long long size_of(const char *option, const char *value)
{
    char *end;
    unsigned long long size = strtoull(value, &end, 0);
    int shift = *end == 'k' || *end == 'K' ? 10 : *end == 'M' ? 20 : *end == 'G' ? 30 : 0;
    if (end == value || end[shift != 0] || size > PLAN_MAX_SIZE >> shift)
        die("%s takes a size of up to 1 TiB, such as 64M, not '%s'", option, value);
    return size << shift;
}

static void set_stack(const char *value)
{
    strings_add(&run_arguments, text_of("--stack=%llu", size_of("-s", value)));
}

static void set_memory(const char *value)
{
    unsigned long long wanted = size_of("-R", value), size = PLAN_MIN_SIZE;
    while (size < wanted) size *= 2;
    if (wanted) strings_add(&run_arguments, text_of("--memory=%llu", size));
}

/* rvbox has one CPU, which stands for QEMU's generic ones. A property is honoured if it says what is so. */
static void set_cpu(const char *value)
{
    if (!strcmp(value, "help")) {
        puts("Available CPUs:\n  max\n  rv64");
        exit(finish_output());
    }
    char *rest = must(strdup(value)), *model = strsep(&rest, ",");
    if (strcmp(model, "rv64") != 0 && strcmp(model, "max") != 0 && strcmp(model, "any") != 0)
        say("-cpu %s is not honoured; the guest gets rvbox's own CPU", model);
    for (char *setting; (setting = strsep(&rest, ","));) {
        const char *name = strsep(&setting, "="), *state = setting ?: "on";
        bool is_on = !strcmp(state, "true") || !strcmp(state, "on"),
             is_off = !strcmp(state, "false") || !strcmp(state, "off");
        if (!strcmp(name, "vlen"))
            strings_add(&run_arguments, text_of("--vlen=%s", state));
        else if (!(isa_has_extension(name) ? is_on : is_off))
            say("-cpu %s=%s is not honoured", name, state);
    }
}

static const struct qemu_option {
    const char *name, *value, *variable;
    void (*take)(const char *value); /* NULL if it is not honoured */
    const char *help;
} table[] = {
    { "h", NULL, NULL, show_help, "print this help" },
    { "help", NULL, NULL, show_help, "the same" },
    { "version", NULL, "QEMU_VERSION", show_version, "print the version" },
    { "L", "DIR", "QEMU_LD_PREFIX", set_sysroot, "look for files here first" },
    { "s", "SIZE", "QEMU_STACK_SIZE", set_stack, "the stack's size" },
    { "cpu", "MODEL[,...]", "QEMU_CPU", set_cpu, "check that rvbox's CPU is like this" },
    { "E", "NAME=VALUE[,...]", "QEMU_SET_ENV", set_variables, "set variables for the guest" },
    { "U", "NAME[,...]", "QEMU_UNSET_ENV", unset_variables, "remove variables" },
    { "0", "NAME", "QEMU_ARGV0", set_argv0, "the guest's argv[0]" },
    { "r", "RELEASE", "QEMU_UNAME", set_release, "the kernel's release, for uname" },
    { "R", "SIZE", "QEMU_RESERVED_VA", set_memory, "the address space, rounded up to a power of two" },
    { "strace", NULL, "QEMU_STRACE", set_strace, "print each system call" },
    { "g", "PORT", "QEMU_GDB", NULL, NULL },
    { "B", "ADDRESS", "QEMU_GUEST_BASE", NULL, NULL },
    { "t", "SIGNALS", "QEMU_RTSIG_MAP", NULL, NULL },
    { "d", "ITEMS", "QEMU_LOG", NULL, NULL },
    { "dfilter", "RANGES", "QEMU_DFILTER", NULL, NULL },
    { "D", "FILE", "QEMU_LOG_FILENAME", NULL, NULL },
    { "p", "SIZE", "QEMU_PAGESIZE", NULL, NULL },
    { "one-insn-per-tb", NULL, "QEMU_ONE_INSN_PER_TB", NULL, NULL },
    { "singlestep", NULL, "QEMU_SINGLESTEP", NULL, NULL },
    { "tb-size", "SIZE", "QEMU_TB_SIZE", NULL, NULL },
    { "seed", "N", "QEMU_RAND_SEED", NULL, NULL },
    { "trace", "EVENTS", "QEMU_TRACE", NULL, NULL },
    { "perfmap", NULL, "QEMU_PERFMAP", NULL, NULL },
    { "jitdump", NULL, "QEMU_JITDUMP", NULL, NULL },
};
static const struct qemu_option *const table_end = table + sizeof table / sizeof *table;

static void show_help(const char *value)
{
    (void)value;
    puts("Usage: rvbox-riscv64 [options] PROGRAM [args]\n\n"
         "Runs an RV64 Linux program with all that you have, in place of qemu-riscv64.\n\nOptions:");
    for (const struct qemu_option *option = table; option < table_end; option++)
        printf("  %-22s %-21s %s\n", text_of("-%s %s", option->name, option->value ?: ""),
               option->variable ?: "", option->help ?: "not honoured");
    puts("\nThe options of `rvbox run` work too, in the form --NAME or --NAME=VALUE.");
    exit(finish_output());
}

static void take(const struct qemu_option *option, const char *spelling, const char *value)
{
    if (option->take)
        option->take(value);
    else
        say("%s is not honoured", spelling);
}

/* Like QEMU, takes --NAME for -NAME. */
static const struct qemu_option *find_option(const char *argument)
{
    for (const struct qemu_option *option = table; option < table_end; option++)
        if (!strcmp(argument + 1 + (argument[1] == '-'), option->name)) return option;
    return NULL;
}

/* Returns the arguments from the program on. */
static char **take_arguments(char **argv)
{
    for (; *argv && **argv == '-'; argv++) {
        const char *argument = *argv;
        if (!strcmp(argument, "--")) return argv + 1;
        const struct qemu_option *option = find_option(argument);
        if (!option && argument[1] != '-') die("unknown option %s; see `rvbox-riscv64 -h`", argument);
        if (option && option->value && !*++argv) die("%s needs %s", argument, option->value);
        if (option)
            take(option, argument, *argv);
        else
            strings_add(&run_arguments, argument);
    }
    return argv;
}

int main(int argc, char **argv)
{
    /* binfmt_misc passes the program's path, with the flag P its argv[0] after that, and with O the open
     * file. */
    errno = 0;
    int fd = (int)getauxval(AT_EXECFD);
    if (errno) fd = -1;
    fcntl(fd, F_SETFD, FD_CLOEXEC);
    fill_streams();
    bool has_argv0 = getauxval(AT_FLAGS) & AT_FLAGS_PRESERVE_ARGV0 && argc > 2,
         is_interpreter = has_argv0 || fd >= 0;
    if (!is_interpreter && argc > 1 && !strcmp(argv[0], "rvbox") && !strcmp(argv[1], "resume"))
        return resume_main(argc - 1, argv + 1);

    strings_add(&run_arguments, "run");
    strings_add(&run_arguments, "--host");
    for (const struct qemu_option *option = table; option < table_end; option++) {
        const char *value = option->variable ? secure_getenv(option->variable) : NULL;
        if (value) take(option, option->variable, value);
    }
    char **guest = is_interpreter ? argv + 1 : take_arguments(argv + 1);
    if (!*guest) die("no program; see `rvbox-riscv64 -h`");
    strings_add(&run_arguments, "--");
    for (char **word = guest + has_argv0; *word; word++) strings_add(&run_arguments, *word);

    struct options options =
        options_parse(COMMAND_RUN, (int)run_arguments.count, (char **)run_arguments.items);
    for (size_t i = 0; i < variables.count; i++) strings_add(&options.env, variables.items[i]);
    options.unset = unset;
    options.release = release;
    options.is_interpreter = is_interpreter;
    run_program(&options, *guest, fd);
}
