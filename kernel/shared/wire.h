/* What passes over the machine's one UART, between its driver and rvbox-boot.
 *
 * A frame is WIRE_MARK, then a kind, a 16-bit length and that many bytes, in all of which WIRE_MARK and
 * WIRE_ESCAPE are escaped. So a mark always starts afresh, even when a panic cuts a frame short. Bytes
 * outside frames are the log of the firmware, the loader and the kernel. */
#pragma once

#include "abi/trap.h"

#include <stdbool.h>
#include <stddef.h>

enum { WIRE_MARK = 0xf5, WIRE_ESCAPE = 0xf6, WIRE_HEADER = 3, WIRE_MAX_PAYLOAD = 4096 };
enum { WIRE_MAX_FRAME = 1 + 2 * (WIRE_HEADER + WIRE_MAX_PAYLOAD) };

enum wire_kind {
    WIRE_STDIN, /* to the machine, in answer to WIRE_READ; empty at the end of input */
    WIRE_STDOUT,
    WIRE_STDERR,
    WIRE_READ,       /* a uint32_t: the most bytes wanted. Input sent unasked could be lost during boot. */
    WIRE_READ_ERROR, /* to the machine instead of WIRE_STDIN: one byte, an errno */
    WIRE_END,        /* a struct wire_end. A run without one has failed. */
    WIRE_NOTHING,
};

/* An empty WIRE_NOTHING frame. */
#define WIRE_BREAK "\xf5\x06\x00\x00"
_Static_assert(WIRE_NOTHING == 6, "WIRE_BREAK spells this out");

enum wire_outcome { END_EXITED, END_SIGNALLED, END_TRAPPED, END_NOT_STARTED };

struct wire_end {
    uint32_t outcome;
    uint16_t code;      /* the status or the signal */
    uint16_t is_server; /* it was the server that ended, and not the guest */
    struct trap trap;
};

/* Start it zeroed. */
struct wire_reader {
    bool in_frame, escaped;
    size_t filled;
    size_t len; /* of the payload */
    uint8_t header[WIRE_HEADER];
    uint8_t payload[WIRE_MAX_PAYLOAD];
};

enum wire_event { WIRE_MORE, WIRE_LOG_BYTE, WIRE_FRAME };

/* Returns the frame's length. */
size_t wire_encode(uint8_t frame[WIRE_MAX_FRAME], enum wire_kind kind, const void *payload, size_t len);

enum wire_event wire_decode(struct wire_reader *reader, uint8_t byte);
static inline enum wire_kind wire_kind(const struct wire_reader *reader)
{
    return (enum wire_kind)reader->header[0];
}
