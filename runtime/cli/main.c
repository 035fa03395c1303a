#include "cli/commands.h"
#include "rvbox.h"
#include "support/message.h"
#include "support/options.h"
#include "support/programs.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

static int compile_main(int argc, char **argv)
{
    options_parse(COMMAND_COMPILE, argc, argv); /* so that --help needs no compiler */
    program_exec(COMPILER_NAME, "rvbox-compiler", argv);
}

static int boot_main(int argc, char **argv)
{
    (void)argc;
    program_exec("rvbox-boot", "rvbox-kernel", argv);
}

static int version_main(int argc, char **argv)
{
    (void)argc, (void)argv;
    printf("rvbox %s\n", rvbox_version());
    return finish_output();
}

static int help_main(int argc, char **argv);

static const struct {
    char name[12];
    int (*main)(int argc, char **argv);
} commands[] = {
    { "run", run_main },           { "exec", exec_main },       { "resume", resume_main },
    { "call", call_main },         { "compile", compile_main }, { "inspect", inspect_main },
    { "verify", verify_main },     { "cache", cache_main },     { "boot", boot_main },
    { "help", help_main },         { "--help", help_main },     { "-h", help_main },
    { "--version", version_main }, { "version", version_main },
};

static int dispatch(int argc, char **argv)
{
    for (size_t i = 0; i < sizeof commands / sizeof *commands; i++)
        if (!strcmp(argv[0], commands[i].name)) return commands[i].main(argc, argv);
    if (!access(argv[0], F_OK)) die("'%s' is not a command; did you mean `rvbox run %s`?", argv[0], argv[0]);
    die("unknown command '%s'; see `rvbox --help`", argv[0]);
}

static int help_main(int argc, char **argv)
{
    if (argc > 1) return dispatch(2, (char *[]){ argv[1], "--help", NULL });
    puts("Usage: rvbox COMMAND [options] ...\n\n"
         "Translates RV64 Linux programs to native code and runs them, confined.\n\n"
         "Commands:");
    options_print_commands();
    puts("\nExamples:\n"
         "  rvbox run hello.elf\n"
         "  rvbox run --dir data:/data:ro --timeout 10 convert.elf /data/in.png\n"
         "  rvbox compile hello.elf -o hello.rvbox && rvbox exec hello.rvbox\n\n"
         "The exit status is the guest's; 124 is a timeout and 125 an error of rvbox itself.\n"
         "`rvbox COMMAND --help` lists a command's options.");
    return finish_output();
}

int main(int argc, char **argv)
{
    fill_streams();
    if (argc < 2) die("no command; see `rvbox --help`");
    return dispatch(argc - 1, argv + 1);
}
