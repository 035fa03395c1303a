/* --strace: one line for each call, printed from its row. */
#include "linux/syscall.h"
#include "support/text.h"

#include <inttypes.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { SHOWN_BYTES = 32 };

struct line {
    rvbox_sandbox *box;
    char text[2048];
    size_t length;
};

static __attribute__((format(printf, 2, 3))) void add(struct line *line, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    size_t room = sizeof line->text - line->length;
    size_t added = (size_t)vsnprintf(line->text + line->length, room, format, arguments);
    line->length += added < room ? added : room - 1;
    va_end(arguments);
}

static void print(struct line *line, uint64_t deadline_ns)
{
    line->text[line->length++] = '\n';
    while (write(STDERR_FILENO, line->text, line->length) < 0 && errno == EINTR &&
           !(deadline_ns && clock_now_ns(CLOCK_MONOTONIC) >= deadline_ns))
        continue;
}

static bool add_string(struct line *line, uint64_t address)
{
    char text[PATH_MAX], shown[512];
    if (call_string(line->box, address, text, sizeof text) < 0) return false;
    add(line, "\"%s\"", text_escape(shown, sizeof shown, text));
    return true;
}

static bool add_bytes(struct line *line, uint64_t address, uint64_t length)
{
    unsigned char bytes[SHOWN_BYTES];
    size_t count = length < SHOWN_BYTES ? length : SHOWN_BYTES;
    if (rvbox_read(line->box, address, bytes, count)) return false;
    add(line, "\"");
    for (size_t i = 0; i < count; i++) {
        bool plain = bytes[i] >= ' ' && bytes[i] <= '~' && bytes[i] != '"' && bytes[i] != '\\';
        add(line, plain ? "%c" : bytes[i] == '\n' ? "\\n" : "\\x%02x", bytes[i]);
    }
    add(line, count < length ? "\"..." : "\"");
    return true;
}

static void add_argument(struct line *line, unsigned kind, const uint64_t *value, long result)
{
    switch (kind) {
    case ARG_DIR: add(line, (int)*value == AT_FDCWD ? "AT_FDCWD" : "%d", (int)*value); return;
    case ARG_INT:
    case ARG_FD:
    case ARG_PID:
    case ARG_TIMER:
    case ARG_CLOCK: add(line, "%d", (int)*value); return;
    case ARG_LONG: add(line, "%" PRId64, (int64_t)*value); return;
    case ARG_MODE: add(line, "%#o", (unsigned)*value); return;
    }
    if (!(kind == ARG_STRING && *value && add_string(line, *value)) &&
        !(kind == ARG_SOURCE && add_bytes(line, *value, value[1])) &&
        !(kind == ARG_SINK && result >= 0 && add_bytes(line, *value, (uint64_t)result)))
        add(line, "%#" PRIx64, *value);
}

void strace_call(const struct call *call, long result)
{
    const struct call_row *row = call_row(call->number);
    struct line line = { .box = call->box };
    add(&line, "[%d] ", gettid());
    if (row->name)
        add(&line, "%s(", row->name);
    else
        add(&line, "call_%" PRIu64 "(", call->number);
    for (int i = 0; i < CALL_MAX_ARGUMENTS && row->arguments[i]; i++) {
        if (i) add(&line, ", ");
        add_argument(&line, row->arguments[i] & ARG_KIND_MASK, &call->raw[i], result);
    }
    const char *error = result < 0 && result > HOST_RESTART ? strerrorname_np((int)-result) : NULL;
    if (result == CALL_NO_RESULT || result == HOST_RESTART)
        add(&line, result == HOST_RESTART ? ") = ? (restarts)" : ") = ?");
    else if (error)
        add(&line, ") = -1 %s", error);
    else
        add(&line, row->flags & CALL_GIVES_ADDRESS ? ") = %#lx" : ") = %ld", result);
    print(&line, call->deadline_ns);
}

void strace_signal(int signal, uint64_t deadline_ns)
{
    struct line line = { .length = 0 };
    const char *name = sigabbrev_np(signal);
    if (name)
        add(&line, "[%d] --- SIG%s ---", gettid(), name);
    else
        add(&line, "[%d] --- signal %d ---", gettid(), signal);
    print(&line, deadline_ns);
}
