#include "bootstrap/boot/boot.h"
#include "linux/syscall_table.h"
#include "support/memory_file.h"
#include "support/message.h"
#include "support/quantity.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

enum { LOG_SIZE = 16 << 10, MAX_LACKED = 8 };

/* The last of it, which is where a failure shows. */
static struct {
    char text[LOG_SIZE];
    size_t len;
    bool is_live;
} boot_log;

/* The last few calls that the stub does not serve, each once, the newest first. */
static struct {
    uint32_t numbers[MAX_LACKED];
    size_t count;
} lacked;

struct frame {
    struct wire_header header;
    union {
        uint8_t bytes[WIRE_MAX_PAYLOAD];
        uint32_t number;
        struct wire_poll poll;
        struct wire_end end;
    };
};

/* What the relay waits on: QEMU, and for each tag the streams that its request watches. */
enum { PORT, LOG, FIRST_WATCH, WATCHES = FIRST_WATCH + WIRE_TAGS * WIRE_STREAMS };

struct relay {
    struct pollfd watches[WATCHES];
    struct request {
        uint64_t deadline_ns; /* 0 if the tag has no request */
        uint32_t wanted; /* bytes of standard input, which is read only when the guest asks; 0 for a poll */
    } requests[WIRE_TAGS];
    struct frame frame;
    struct wire_end *end;
    bool has_ended;
};

static struct pollfd *watches_of(struct relay *relay, unsigned tag)
{
    return &relay->watches[FIRST_WATCH + tag * WIRE_STREAMS];
}

static void note_lacked(uint32_t number)
{
    size_t at = 0;
    while (at < lacked.count && at < MAX_LACKED - 1 && lacked.numbers[at] != number) at++;
    memmove(lacked.numbers + 1, lacked.numbers, at * sizeof number);
    lacked.numbers[0] = number;
    lacked.count += at == lacked.count;
}

void boot_show_lacked(void)
{
#define AS_NAME(name, number, ...) [number] = #name,
    static const char *const names[] = { LINUX_CALLS(AS_NAME, AS_NAME) };
    for (size_t i = lacked.count; i--;) {
        uint32_t number = lacked.numbers[i];
        const char *name = number < sizeof names / sizeof *names ? names[number] : NULL;
        if (name && !strcmp(name, "rt_sigreturn"))
            say("the guest had raised a signal that it has a handler for; `rvbox boot` runs no handlers");
        else
            say("the guest had made system call %u (%s), which `rvbox boot` lacks", number,
                name ?: "unknown");
    }
}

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

/* Returns false at the end of the stream. */
static bool take_log(int fd)
{
    uint8_t bytes[4096];
    ssize_t len = read(fd, bytes, sizeof bytes);
    for (ssize_t i = 0; i < len; i++) log_byte(bytes[i]);
    return len > 0;
}

static bool receive_all(int port, void *to, size_t len)
{
    for (ssize_t got; len; to = (char *)to + got, len -= got)
        if ((got = read(port, to, len)) <= 0) return false;
    return true;
}

static void add_request(struct relay *relay, unsigned tag, uint32_t wanted, const struct wire_poll *poll)
{
    uint64_t deadline;
    if (__builtin_add_overflow(monotonic_ns(), poll->timeout_ns, &deadline)) deadline = WIRE_FOREVER;
    relay->requests[tag] = (struct request){ deadline, wanted };
    for (int fd = 0; fd < WIRE_STREAMS; fd++)
        watches_of(relay, tag)[fd] =
            (struct pollfd){ poll->events[fd] == WIRE_UNWATCHED ? -1 : fd, poll->events[fd], 0 };
}

/* Returns false at the end of the stream. */
static bool take_frame(struct relay *relay, int port)
{
    static const struct wire_poll for_input = { WIRE_FOREVER, { POLLIN, WIRE_UNWATCHED, WIRE_UNWATCHED } };
    struct frame *frame = &relay->frame;
    const struct wire_header *header = &frame->header;
    if (!receive_all(port, &frame->header, sizeof *header)) return false;
    if (header->kind > WIRE_END || header->tag >= WIRE_TAGS || header->len > WIRE_MAX_PAYLOAD)
        die("the machine sent a frame that makes no sense");
    if (!receive_all(port, frame->bytes, wire_request_payload(header->kind, header->len))) return false;

    switch ((enum wire_kind)header->kind) {
    case WIRE_STDIN: add_request(relay, header->tag, header->len, &for_input); break;
    case WIRE_STDOUT: forward_output(STDOUT_FILENO, frame->bytes, header->len); break;
    case WIRE_STDERR: forward_output(STDERR_FILENO, frame->bytes, header->len); break;
    case WIRE_POLL: add_request(relay, header->tag, 0, &frame->poll); break;
    case WIRE_LACKED: note_lacked(frame->number); break;
    case WIRE_END: *relay->end = frame->end; relay->has_ended = true;
    }
    return true;
}

static void answer(struct relay *relay, unsigned tag)
{
    struct frame *frame = &relay->frame;
    struct pollfd *watches = watches_of(relay, tag);
    ssize_t len = sizeof frame->poll;
    for (int fd = 0; fd < WIRE_STREAMS; fd++) {
        frame->poll.events[fd] = watches[fd].revents;
        watches[fd].fd = -1;
    }
    if (relay->requests[tag].wanted) len = read(STDIN_FILENO, frame->bytes, relay->requests[tag].wanted);
    relay->requests[tag].deadline_ns = 0;
    frame->header =
        (struct wire_header){ .linux_errno = len < 0 ? errno : 0, .tag = tag, .len = len < 0 ? 0 : len };

    /* It fails only if QEMU has gone, which the next read shows. */
    const char *at = (const char *)frame;
    for (ssize_t sent = 0, left = sizeof frame->header + frame->header.len; left && sent >= 0; left -= sent)
        sent = send(relay->watches[PORT].fd, at += sent, left, MSG_NOSIGNAL);
}

/* Answers one at most, since a read may take the input that another request has seen. */
static void answer_one_request(struct relay *relay)
{
    uint64_t now = monotonic_ns();
    for (unsigned tag = 0; tag < WIRE_TAGS; tag++) {
        const struct pollfd *watches = watches_of(relay, tag);
        uint64_t deadline = relay->requests[tag].deadline_ns;
        if (!deadline || !(deadline <= now || watches[0].revents || watches[1].revents || watches[2].revents))
            continue;
        answer(relay, tag);
        return;
    }
}

static void await_anything(struct relay *relay)
{
    uint64_t deadline = WIRE_FOREVER;
    nfds_t count = FIRST_WATCH;
    for (unsigned tag = 0; tag < WIRE_TAGS; tag++) {
        if (!relay->requests[tag].deadline_ns) continue;
        if (relay->requests[tag].deadline_ns < deadline) deadline = relay->requests[tag].deadline_ns;
        count = FIRST_WATCH + (tag + 1) * WIRE_STREAMS;
    }
    uint64_t left = ns_until(deadline);
    struct timespec timeout = { left / 1000000000, left % 1000000000 };
    if (ppoll(relay->watches, count, deadline == WIRE_FOREVER ? NULL : &timeout, NULL) < 0)
        die("cannot wait for QEMU: %m");
}

bool boot_relay(const struct machine *machine, bool verbose, struct wire_end *end)
{
    struct relay relay = { .watches = { { machine->port, POLLIN, 0 }, { machine->log, POLLIN, 0 } },
                           .end = end };
    struct pollfd *watches = relay.watches;
    for (int i = FIRST_WATCH; i < WATCHES; i++) watches[i].fd = -1;
    boot_log.is_live = verbose;
    while (watches[PORT].fd >= 0 || watches[LOG].fd >= 0) {
        await_anything(&relay);
        answer_one_request(&relay);
        if (watches[PORT].revents && !take_frame(&relay, machine->port)) watches[PORT].fd = -1;
        if (watches[LOG].revents && !take_log(machine->log)) watches[LOG].fd = -1;
    }
    return relay.has_ended;
}
