/* The console driver's protocol. A request is a call whose words are an `enum wire_kind` and a length, and
 * which lends that many bytes. The reply's words are an errno and the length done. */
#pragma once

#include "kernel/shared/wire.h"
#include "kernel/user/sys.h"

/* The handles that init gives a launched program. The second is the server's endpoint, or in the console
 * driver its device. */
enum { CONSOLE_HANDLE = 1, SERVICE_HANDLE = 2, PORT_HANDLE = 2 };

/* Only init may end the run. */
enum { BADGE_PROGRAM, BADGE_INIT };

enum { LINUX_EIO = 5, LINUX_EINVAL = 22 };

/* `pages` is page-aligned, and `len` is from 1 to WIRE_MAX_PAYLOAD. The answer to WIRE_STDIN or WIRE_POLL
 * replaces what `pages` held. Returns the length done, which is 0 at the end of input, or a negated errno. */
static inline long console_request(handle console, enum wire_kind kind, void *pages, word len)
{
    struct message request = {
        .words = { kind, len },
        .pages = pages,
        .len = page_up(len),
        .mode = kind == WIRE_STDIN || kind == WIRE_POLL ? PAGES_LEND : PAGES_LEND_READ,
    };
    if (call(console, &request)) return -LINUX_EIO;
    return request.words[0] ? -(long)request.words[0] : (long)request.words[1];
}
