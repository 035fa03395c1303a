/* The commands' own messages: one line on standard error, with any guest text made harmless. */
#pragma once

#include "support/file.h"

#include <unistd.h>

enum { STATUS_TIMEOUT = 124, STATUS_ERROR = 125 };

/* %m prints errno. Neither takes a lock or allocates. */
__attribute__((format(printf, 1, 2))) void say(const char *format, ...);
#define die(...) (say(__VA_ARGS__), _exit(STATUS_ERROR))

/* Ends the process by the signal, with no core dump. */
__attribute__((noreturn)) void die_by_signal(int number);

/* Returns `memory`, or dies if it is NULL. */
void *must(void *memory);

/* Like file_read(), but returns the contents or dies. */
struct buffer must_read(const char *path);

/* Like asprintf(), but returns the text or dies. */
__attribute__((format(printf, 1, 2))) char *text_of(const char *format, ...);

/* Flushes standard output and returns 0, or dies if any of it was lost. */
int finish_output(void);
