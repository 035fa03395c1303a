/* QEMU drops what a busy host cannot take from port 0, which is for consoles. So this is port 1. */
#include "kernel/user/port.h"

#include "kernel/shared/string.h"

enum { FEATURE_MULTIPORT = 1 << 1, PORT_ID = 1 };
enum { CONTROL_OUTPUT_QUEUE = 3, INPUT_QUEUE = 2 + 2 * PORT_ID, OUTPUT_QUEUE };
enum { DEVICE_READY = 0, PORT_READY = 3, PORT_OPEN = 6 };
enum { LOOK_AGAIN_US = 10000 };

static const struct control {
    uint32_t port;
    uint16_t event, value;
} greetings[] = { { 0, DEVICE_READY, 1 }, { PORT_ID, PORT_READY, 1 }, { PORT_ID, PORT_OPEN, 1 } };
enum { GREETINGS = sizeof greetings / sizeof *greetings };

enum error port_open(handle device, handle interrupts, struct port *out)
{
    struct virtio virtio;
    struct virtio_queue control;
    enum error error;
    if ((error = virtio_open(device, interrupts, VIRTIO_CONSOLE, FEATURE_MULTIPORT, &virtio)) ||
        (error = virtio_add_queue(&virtio, CONTROL_OUTPUT_QUEUE, GREETINGS, sizeof *greetings, false,
                                  &control)) ||
        (error = virtio_add_queue(&virtio, INPUT_QUEUE, VIRTIO_MAX_BUFFERS, PAGE_SIZE, true, &out->input)) ||
        (error = virtio_add_queue(&virtio, OUTPUT_QUEUE, 1, sizeof(struct wire_header) + WIRE_MAX_PAYLOAD,
                                  false, &out->output)))
        return error;
    virtio_start(&virtio);

    memcpy(control.buffers, greetings, sizeof greetings);
    for (unsigned i = 0; i < GREETINGS; i++) virtio_offer(&control, i, sizeof *greetings);
    virtio_notify(&control);
    for (unsigned i = 0; i < VIRTIO_MAX_BUFFERS; i++) virtio_offer(&out->input, i, PAGE_SIZE);
    virtio_notify(&out->input);
    return OK;
}

void port_send(struct port *port, struct wire_header header, const void *payload)
{
    struct virtio_queue *queue = &port->output;
    word len = wire_request_payload(header.kind, header.len);
    memcpy(queue->buffers, &header, sizeof header);
    memcpy(queue->buffers + sizeof header, payload, len);

    /* The device is nearly always done by the time that the notification returns. */
    virtio_want_interrupts(queue, false);
    virtio_offer(queue, 0, sizeof header + len);
    virtio_notify(queue);
    virtio_want_interrupts(queue, true);
    for (unsigned index; !virtio_take(queue, &index, &len);) thread_sleep(LOOK_AGAIN_US);
}
