/* The programs that are installed beside rvbox. */
#pragma once

#define COMPILER_NAME "rvbox-aot"

/* The path of one, from malloc. */
char *program_path(const char *name);

/* Replaces this process with one. `argv[0]` is overwritten; `package` is named if it is missing. */
__attribute__((noreturn)) void program_exec(const char *name, const char *package, char **argv);
