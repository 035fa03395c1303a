/* The 16550 UART, which carries the log. It is polled. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct uart {
    uint8_t data, interrupt_enable, fifo_control, line_control, modem_control, line_status;
};

enum { UART_FIFO_SIZE = 16 };
enum { UART_FIFO_EMPTY = 0x20, UART_IDLE = 0x40 };

static inline void uart_await(const volatile struct uart *uart, uint8_t status)
{
    while (!(uart->line_status & status)) continue;
}

/* The firmware leaves the FIFO enabled. */
static inline void uart_write(volatile struct uart *uart, const void *bytes, size_t len)
{
    for (size_t i = 0; i < len; i++) {
        if (i % UART_FIFO_SIZE == 0) uart_await(uart, UART_FIFO_EMPTY);
        uart->data = ((const uint8_t *)bytes)[i];
    }
}
