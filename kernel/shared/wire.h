/* What passes over the virtio serial port, between the console driver and rvbox-boot.
 *
 * A frame is a header and then its payload. The machine sends requests. The host answers WIRE_STDIN and
 * WIRE_POLL, in any order, with a frame that has the request's tag. */
#pragma once

#include "abi/trap.h"

enum { WIRE_MAX_PAYLOAD = 64 << 10, WIRE_TAGS = 64, WIRE_STREAMS = 3 };

enum wire_kind {
    WIRE_STDIN, /* has no payload: `len` is the most bytes wanted. The answer is empty at the end of input. */
    WIRE_STDOUT,
    WIRE_STDERR,
    WIRE_POLL,   /* a struct wire_poll, both ways */
    WIRE_LACKED, /* a uint32_t: the number of a Linux call that was made and is not served */
    WIRE_END,    /* a struct wire_end. A run without one has failed. */
};

struct wire_header {
    union {
        uint16_t kind;
        uint16_t linux_errno; /* in an answer */
    };
    uint16_t tag;
    uint32_t len;
};

static inline uint32_t wire_request_payload(enum wire_kind kind, uint32_t len)
{
    return kind == WIRE_STDIN ? 0 : len;
}

#define WIRE_FOREVER UINT64_MAX
enum { WIRE_UNWATCHED = -1 };

struct wire_poll {
    uint64_t timeout_ns;
    int32_t events[WIRE_STREAMS]; /* Linux's POLL bits: those awaited, and in the answer those that came */
};

enum wire_outcome { END_EXITED, END_SIGNALLED, END_TRAPPED, END_NOT_STARTED };

struct wire_end {
    uint32_t outcome;
    uint16_t code;      /* the status or the signal */
    uint16_t is_server; /* it was the server that ended, and not the guest */
    struct trap trap;
};
