#include "bootstrap/boot/boot.h"
#include "support/memory_file.h"
#include "support/message.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>

enum { LOG_SIZE = 16 << 10, GATHER_US = 200 };

/* The last of it, which is where a failure shows. */
static struct {
    char text[LOG_SIZE];
    size_t len;
    bool is_live;
} boot_log;

struct relay {
    const struct machine *machine;
    struct wire_reader reader;
    uint32_t wanted; /* bytes of standard input, which is read only when the guest asks */
    struct wire_end *end;
    bool has_ended;
};

void boot_show_log(void)
{
    write_all(STDERR_FILENO, boot_log.text, boot_log.len);
    boot_log.len = 0;
}

static void log_byte(uint8_t byte)
{
    if (byte == '\r') return;
    if (boot_log.len == LOG_SIZE) {
        boot_log.len = LOG_SIZE / 2;
        memmove(boot_log.text, boot_log.text + LOG_SIZE / 2, LOG_SIZE / 2);
    }
    boot_log.text[boot_log.len++] = (char)(byte == '\n' || (byte >= ' ' && byte <= '~') ? byte : '?');
    if (boot_log.is_live && byte == '\n') boot_show_log();
}

/* The guest was told that these bytes are written, so a stream that is full and does not block is waited for.
 */
static void forward_output(int fd, const uint8_t *bytes, size_t len)
{
    while (len) {
        ssize_t done = write(fd, bytes, len);
        if (done < 0 && errno != EAGAIN) die("cannot write the guest's output: %m");
        if (done < 0) {
            poll(&(struct pollfd){ fd, POLLOUT, 0 }, 1, -1);
            continue;
        }
        bytes += done;
        len -= done;
    }
}

static void take_frame(struct relay *relay)
{
    const struct wire_reader *frame = &relay->reader;
    enum wire_kind kind = wire_kind(frame);
    if (kind == WIRE_STDOUT || kind == WIRE_STDERR) {
        forward_output(kind == WIRE_STDOUT ? STDOUT_FILENO : STDERR_FILENO, frame->payload, frame->len);
    } else if (kind == WIRE_READ && frame->len == sizeof relay->wanted) {
        memcpy(&relay->wanted, frame->payload, frame->len);
    } else if (kind == WIRE_END && frame->len == sizeof *relay->end) {
        memcpy(relay->end, frame->payload, frame->len);
        relay->has_ended = true;
    }
}

/* Returns false at the end of the stream. */
static bool drain(struct relay *relay, int fd)
{
    uint8_t bytes[WIRE_MAX_FRAME];
    ssize_t len = read(fd, bytes, sizeof bytes);
    for (ssize_t i = 0; i < len; i++) {
        enum wire_event event =
            fd == relay->machine->output ? wire_decode(&relay->reader, bytes[i]) : WIRE_LOG_BYTE;
        if (event == WIRE_LOG_BYTE) log_byte(bytes[i]);
        if (event == WIRE_FRAME) take_frame(relay);
    }
    /* QEMU writes one byte at a time, and waking this process for each would cost more than the write. */
    if (relay->reader.in_frame) usleep(GATHER_US);
    return len > 0;
}

static void forward_input(struct relay *relay)
{
    uint8_t bytes[WIRE_MAX_PAYLOAD];
    uint8_t frame[WIRE_MAX_FRAME];
    ssize_t len = read(STDIN_FILENO, bytes, relay->wanted < sizeof bytes ? relay->wanted : sizeof bytes);
    size_t size = len < 0 ? wire_encode(frame, WIRE_READ_ERROR, &(uint8_t){ errno }, 1)
                          : wire_encode(frame, WIRE_STDIN, bytes, len);
    relay->wanted = 0;
    if (!write_all(relay->machine->input, frame, size)) die("cannot write to QEMU: %m");
}

bool boot_relay(const struct machine *machine, bool verbose, struct wire_end *end)
{
    enum { UART, ERRORS, INPUT, STREAMS };
    struct relay relay = { .machine = machine, .end = end };
    struct pollfd streams[STREAMS] = { { machine->output, POLLIN, 0 },
                                       { machine->errors, POLLIN, 0 },
                                       { -1, POLLIN, 0 } };
    boot_log.is_live = verbose;
    while (streams[UART].fd >= 0 || streams[ERRORS].fd >= 0) {
        streams[INPUT].fd = relay.wanted ? STDIN_FILENO : -1;
        if (poll(streams, STREAMS, -1) < 0) die("cannot wait for QEMU: %m");
        if (streams[INPUT].revents) forward_input(&relay);
        for (int i = UART; i <= ERRORS; i++)
            if (streams[i].revents && !drain(&relay, streams[i].fd)) streams[i].fd = -1;
    }
    return relay.has_ended;
}
