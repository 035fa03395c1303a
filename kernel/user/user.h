/* The user library: all that a native program includes. It starts at main(), with CONSOLE_HANDLE to print by.
 */
#pragma once

#include "kernel/shared/string.h"
#include "kernel/user/console.h"

int main(int argc, char **argv);

/* Writes up to a page to standard output, with the conversions of format.h. Any thread may call it. */
__attribute__((format(printf, 1, 2))) void print(const char *format, ...);
