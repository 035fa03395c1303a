/* The user library's main header. docs/kernel-sdk.md is the manual. */
#pragma once

#include "kernel/shared/string.h"
#include "kernel/user/console.h"

int main(int argc, char **argv);

/* Writes up to 4,095 bytes to standard output, by CONSOLE_HANDLE, with the conversions of
 * kernel/shared/format.h. Any thread may call it. */
__attribute__((format(printf, 1, 2))) void print(const char *format, ...);
