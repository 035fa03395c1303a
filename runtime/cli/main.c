#include "cli/commands.h"
#include "rvbox.h"
#include "support/message.h"
#include "support/options.h"
#include "support/programs.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

static int print_help(void)
{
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

static int dispatch(int argc, char **argv)
{
    const char *name = argv[0];
    if (!strcmp(name, "run")) return run_main(argc, argv);
    if (!strcmp(name, "exec")) return exec_main(argc, argv);
    if (!strcmp(name, "resume")) return resume_main(argc, argv);
    if (!strcmp(name, "call")) return call_main(argc, argv);
    if (!strcmp(name, "inspect")) return inspect_main(argc, argv);
    if (!strcmp(name, "verify")) return verify_main(argc, argv);
    if (!strcmp(name, "cache")) return cache_main(argc, argv);
    if (!strcmp(name, "boot")) program_exec("rvbox-boot", "rvbox-kernel", argv);
    if (!strcmp(name, "compile")) {
        options_parse(COMMAND_COMPILE, argc, argv); /* so that --help needs no compiler */
        program_exec(COMPILER_NAME, "rvbox-compiler", argv);
    }
    if (!strcmp(name, "help") || !strcmp(name, "--help") || !strcmp(name, "-h"))
        return argc > 1 ? dispatch(2, (char *[]){ argv[1], "--help", NULL }) : print_help();
    if (!strcmp(name, "version") || !strcmp(name, "--version")) {
        printf("rvbox %s\n", rvbox_version());
        return finish_output();
    }
    if (!access(name, F_OK)) die("'%s' is not a command; did you mean `rvbox run %s`?", name, name);
    die("unknown command '%s'; see `rvbox --help`", name);
}

int main(int argc, char **argv)
{
    fill_streams();
    if (argc < 2) die("no command; see `rvbox --help`");
    return dispatch(argc - 1, argv + 1);
}
