#include "kernel/shared/board.h"

#include "kernel/shared/format.h"
#include "kernel/shared/riscv.h"

enum { POWER_FAIL = 0x3333, POWER_PASS = 0x5555, POWER_STATUS_SHIFT = 16, PANIC_STATUS = 70 };

static struct {
    const char *name;
    volatile struct uart *uart;
    volatile uint32_t *power; /* a "sifive,test" device */
} board;

void board_init(const char *name, volatile struct uart *uart, volatile uint32_t *power)
{
    board.name = name;
    board.uart = uart;
    board.power = power;
}

static void print_line(const char *prefix, const char *format, va_list args)
{
    char text[160];
    char line[200];
    if (!board.uart) return;
    format_list(text, sizeof text, format, args);
    uart_write(board.uart, line, format_text(line, sizeof line, "%s: %s%s\n", board.name, prefix, text));
}

void board_log(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    print_line("", format, args);
    va_end(args);
}

void panic(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    print_line("panic: ", format, args);
    va_end(args);
    board_power_off(PANIC_STATUS);
}

void board_power_off(uint8_t status)
{
    if (board.uart) uart_await(board.uart, UART_IDLE);
    if (board.power) *board.power = status ? (uint32_t)status << POWER_STATUS_SHIFT | POWER_FAIL : POWER_PASS;
    for (;;) wait_for_interrupt();
}
