/* The subcommands. `argv[0]` is the subcommand's name; the result is the exit status. */
#pragma once

#include "support/options.h"

int run_main(int argc, char **argv);
int exec_main(int argc, char **argv);
int resume_main(int argc, char **argv);
int call_main(int argc, char **argv);
int inspect_main(int argc, char **argv);
int verify_main(int argc, char **argv);
int cache_main(int argc, char **argv);

/* `rvbox run`, once its options are parsed. `fd` is the program, or -1 to open `path`. */
__attribute__((noreturn)) void run_program(const struct options *given, const char *path, int fd);

/* Occupies the descriptor of each closed standard stream. Otherwise the next file that rvbox opens would get
 * that number, and reach the guest as its stream. */
void fill_streams(void);
