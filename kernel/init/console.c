/* The console driver. Its first thread sends each request to the host as a frame, and its second takes the
 * host's answers. So a client that waits for input holds up no other. */
#include "kernel/user/port.h"
#include "kernel/user/user.h"

enum { FIRST_THREAD = 1 };

static struct port port;
static struct message unanswered[WIRE_TAGS];
_Static_assert((int)MAX_HANDLES <= WIRE_TAGS, "a call's handle is its frame's tag");

static void answer(handle call, word linux_errno, word len)
{
    reply(call, (word[MESSAGE_WORDS]){ linux_errno, len });
}

/* Frames arrive in pieces, which are cut anywhere. */
static void take_bytes(const char *bytes, word len)
{
    static struct wire_header header;
    static word filled;
    for (word part; len; bytes += part, len -= part) {
        bool in_header = filled < sizeof header;
        part = min_word(len, sizeof header + (in_header ? 0 : header.len) - filled);
        memcpy(in_header ? (char *)&header + filled
                         : (char *)unanswered[header.tag].pages + (filled - sizeof header),
               bytes, part);
        filled += part;
        if (filled < sizeof header || filled < sizeof header + header.len) continue;
        answer(header.tag, header.linux_errno, header.len);
        filled = 0;
    }
}

static word serve_interrupts(word endpoint)
{
    for (struct message notice; !receive(endpoint, TIMEOUT_NEVER, 0, 0, &notice);) {
        virtio_interrupt_done(&port.input.virtio);
        thread_wake(FIRST_THREAD);
        word len;
        for (unsigned index; virtio_take(&port.input, &index, &len);) {
            take_bytes(virtio_buffer(&port.input, index), len);
            virtio_offer(&port.input, index, port.input.buffer_size);
        }
        virtio_notify(&port.input);
    }
    process_exit(1);
}

static bool is_allowed(const struct message *request)
{
    word len = request->words[1];
    if (!len || len > request->len) return false;
    switch (request->words[0]) {
    case WIRE_STDIN: return request->mode == PAGES_LEND;
    case WIRE_POLL: return request->mode == PAGES_LEND && len == sizeof(struct wire_poll);
    case WIRE_END: return request->badge == BADGE_INIT;
    default: return request->words[0] < WIRE_END;
    }
}

static void serve_call(const struct message *request)
{
    if (!is_allowed(request)) {
        answer(request->call, LINUX_EINVAL, 0);
        return;
    }
    struct wire_header header = { { request->words[0] }, request->call, request->words[1] };
    unanswered[header.tag] = *request;
    port_send(&port, header, request->pages);
    if (header.kind != WIRE_STDIN && header.kind != WIRE_POLL) answer(request->call, 0, header.len);
}

int main(int argc, char **argv)
{
    (void)argc, (void)argv;
    static _Alignas(16) char stack[PAGE_SIZE];
    handle interrupts;
    if (endpoint_create(&interrupts) || port_open(PORT_HANDLE, interrupts, &port) ||
        thread_create(serve_interrupts, stack + sizeof stack, interrupts))
        return 1;
    for (struct message message; !receive(CONSOLE_HANDLE, TIMEOUT_NEVER, WIRE_MAX_PAYLOAD, 0, &message);)
        if (message.kind == MESSAGE_CALL) serve_call(&message);
    return 1;
}
