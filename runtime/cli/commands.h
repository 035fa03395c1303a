/* The subcommands. `argv[0]` is the subcommand's name; the result is the exit status. */
#pragma once

int run_main(int argc, char **argv);
int exec_main(int argc, char **argv);
int resume_main(int argc, char **argv);
int call_main(int argc, char **argv);
int inspect_main(int argc, char **argv);
int cache_main(int argc, char **argv);
