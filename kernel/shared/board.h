/* How the loader and the kernel print, and how they stop the machine. */
#pragma once

#include "kernel/shared/uart.h"

/* `name` starts each message. Until this is called, nothing prints and a halt hangs. */
void board_init(const char *name, volatile struct uart *uart, volatile uint32_t *power);

__attribute__((format(printf, 1, 2))) void board_log(const char *format, ...);
__attribute__((format(printf, 1, 2))) _Noreturn void panic(const char *format, ...);

/* QEMU exits with `status`. The firmware's own shutdown call would always report success. */
_Noreturn void board_power_off(uint8_t status);

/* For our own bugs, never for what a program does. */
#define ASSERT(condition)                                                                                    \
    ((condition) ? (void)0 : panic("%s:%u: assertion failed: %s", __FILE_NAME__, __LINE__, #condition))
