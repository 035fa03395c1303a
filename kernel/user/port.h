/* The virtio serial port to rvbox-boot, for the console driver or a program that replaces init. */
#pragma once

#include "kernel/shared/wire.h"
#include "kernel/user/virtio.h"

/* The first process's handle to it. It is in the last slot, as QEMU fills the others from the first on. */
enum { FIRST_PORT = FIRST_VIRTIO + 7 };

struct port {
    struct virtio_queue input, output;
};

/* Every buffer of `input` is with the device afterwards. */
enum error port_open(handle device, handle interrupts, struct port *out);

/* The payload is at most WIRE_MAX_PAYLOAD bytes. Returns once the device has the frame. If it has to wait,
 * thread_wake() at each interrupt shortens that. */
void port_send(struct port *port, struct wire_header header, const void *payload);
