#include "kernel/shared/wire.h"

enum { ESCAPE_FLIP = 0x80 };

static uint8_t *put_escaped(uint8_t *at, const uint8_t *bytes, size_t len)
{
    for (size_t i = 0; i < len; i++) {
        bool special = bytes[i] == WIRE_MARK || bytes[i] == WIRE_ESCAPE;
        if (special) *at++ = WIRE_ESCAPE;
        *at++ = special ? bytes[i] ^ ESCAPE_FLIP : bytes[i];
    }
    return at;
}

size_t wire_encode(uint8_t frame[WIRE_MAX_FRAME], enum wire_kind kind, const void *payload, size_t len)
{
    const uint8_t header[WIRE_HEADER] = { kind, (uint8_t)len, (uint8_t)(len >> 8) };
    frame[0] = WIRE_MARK;
    return put_escaped(put_escaped(frame + 1, header, WIRE_HEADER), payload, len) - frame;
}

enum wire_event wire_decode(struct wire_reader *reader, uint8_t byte)
{
    if (byte == WIRE_MARK) {
        reader->in_frame = true;
        reader->escaped = false;
        reader->filled = 0;
        return WIRE_MORE;
    }
    if (!reader->in_frame) return WIRE_LOG_BYTE;
    bool escaped = reader->escaped;
    reader->escaped = byte == WIRE_ESCAPE;
    if (reader->escaped) return WIRE_MORE;
    if (escaped) byte ^= ESCAPE_FLIP;

    size_t at = reader->filled++;
    *(at < WIRE_HEADER ? &reader->header[at] : &reader->payload[at - WIRE_HEADER]) = byte;
    if (reader->filled < WIRE_HEADER) return WIRE_MORE;
    reader->len = reader->header[1] | (size_t)reader->header[2] << 8;
    bool complete = reader->filled == WIRE_HEADER + reader->len;
    reader->in_frame = !complete && reader->len <= WIRE_MAX_PAYLOAD;
    return complete ? WIRE_FRAME : WIRE_MORE;
}
