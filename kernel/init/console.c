/* The UART's driver. It turns console requests into frames on the wire. Output is polled; input comes by
 * interrupt, so a reader that waits holds up no writer. */
#include "kernel/shared/uart.h"
#include "kernel/user/user.h"

static volatile struct uart *uart;
static struct wire_reader input;

/* The calls that wait for input, oldest first. The host has been asked on behalf of the first alone. */
static struct message readers[MAX_HANDLES];
static unsigned reader_count;

static void transmit(enum wire_kind kind, const void *payload, word len)
{
    static uint8_t frame[WIRE_MAX_FRAME];
    uart_write(uart, frame, wire_encode(frame, kind, payload, len));
}

static void answer(const struct message *request, word linux_errno, word len)
{
    reply(request->call, (word[MESSAGE_WORDS]){ linux_errno, len });
}

static void ask_for_input(void)
{
    uint32_t wanted = readers[0].words[1];
    transmit(WIRE_READ, &wanted, sizeof wanted);
}

static void finish_read(void)
{
    if (wire_kind(&input) == WIRE_STDIN) {
        memcpy(readers[0].pages, input.payload, input.len);
        answer(&readers[0], 0, input.len);
    } else {
        answer(&readers[0], input.payload[0], 0);
    }
    memmove(readers, readers + 1, --reader_count * sizeof *readers);
    if (reader_count) ask_for_input();
}

static void serve_interrupt(void)
{
    while (uart->line_status & UART_HAS_INPUT)
        if (wire_decode(&input, uart->data) == WIRE_FRAME && reader_count) finish_read();
    interrupt_done(UART_HANDLE);
}

static void serve_call(const struct message *request)
{
    word kind = request->words[0];
    word len = request->words[1];
    bool is_output =
        kind == WIRE_STDOUT || kind == WIRE_STDERR || (kind == WIRE_END && request->badge == BADGE_INIT);
    if (!len || len > request->len) {
        answer(request, LINUX_EINVAL, 0);
    } else if (is_output) {
        transmit(kind, request->pages, len);
        answer(request, 0, len);
    } else if (kind == WIRE_STDIN && request->mode == PAGES_LEND) {
        readers[reader_count++] = *request;
        if (reader_count == 1) ask_for_input();
    } else {
        answer(request, LINUX_EINVAL, 0);
    }
}

int main(int argc, char **argv)
{
    (void)argc, (void)argv;
    void *registers;
    if (map_device(UART_HANDLE, CONSOLE_HANDLE, &registers)) return 1;
    uart = registers;
    uart->fifo_control = UART_FIFO_ENABLE | UART_FIFO_TRIGGER_14;
    uart->interrupt_enable = UART_INTERRUPT_ON_INPUT;

    for (struct message message; !receive(CONSOLE_HANDLE, TIMEOUT_NEVER, PAGE_SIZE, 0, &message);) {
        if (message.kind == MESSAGE_INTERRUPT) serve_interrupt();
        if (message.kind == MESSAGE_CALL) serve_call(&message);
    }
    return 1;
}
