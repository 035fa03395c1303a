/* The console driver's protocol. A request is a call whose words are an `enum wire_kind` and a length, and
 * which lends one page. The reply's words are an errno and the length done. */
#pragma once

#include "kernel/shared/wire.h"
#include "kernel/user/sys.h"

/* The handles that init gives a launched program. The console driver has the UART for its second. */
enum { CONSOLE_HANDLE = 1, SERVICE_HANDLE = 2, UART_HANDLE = 2 };

/* Only init may end the run. */
enum { BADGE_PROGRAM, BADGE_INIT };

enum { LINUX_EIO = 5, LINUX_EINVAL = 22 };

_Static_assert(WIRE_MAX_PAYLOAD == PAGE_SIZE, "a request is one frame");

/* WIRE_STDOUT, WIRE_STDERR and WIRE_END write from `page`; WIRE_STDIN reads into it. Returns the length done,
 * or a negated errno. */
static inline long console_request(handle console, enum wire_kind kind, void *page, word len)
{
    struct message request = {
        .words = { kind, len },
        .pages = page,
        .len = PAGE_SIZE,
        .mode = kind == WIRE_STDIN ? PAGES_LEND : PAGES_LEND_READ,
    };
    if (call(console, &request)) return -LINUX_EIO;
    return request.words[0] ? -(long)request.words[0] : (long)request.words[1];
}
