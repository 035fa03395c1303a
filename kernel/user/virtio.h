/* What a driver of any virtio device needs, for the legacy MMIO transport that QEMU's `virt` machine has.
 *
 * Open the device, add its queues, and start it. Each descriptor of a queue has a buffer of its own. */
#pragma once

#include "kernel/user/sys.h"

enum { VIRTIO_MAX_BUFFERS = 8 };
enum { VIRTIO_CONSOLE = 3, VIRTIO_ENTROPY = 4 };

struct virtio {
    handle device;
    volatile uint32_t *registers;
};

struct virtio_queue {
    struct virtio virtio;
    unsigned number;
    volatile struct virtio_ring *ring;
    char *buffers;
    word buffer_size;
    uint16_t taken;
};

/* Fails with ERR_INVALID unless the slot holds a device of that type, which offers the features and has been
 * reset. The caller stays the slot's driver even then, so a second try gives ERR_BUSY. */
enum error virtio_open(handle device, handle interrupts, uint32_t type, uint32_t features,
                       struct virtio *out);

/* Sets up queue `number` with `count` buffers, at most VIRTIO_MAX_BUFFERS. They start with the driver. */
enum error virtio_add_queue(const struct virtio *virtio, unsigned number, unsigned count, word buffer_size,
                            bool device_writes, struct virtio_queue *out);
void virtio_start(const struct virtio *virtio);

static inline char *virtio_buffer(const struct virtio_queue *queue, unsigned index)
{
    return queue->buffers + index * queue->buffer_size;
}

/* Hands the device `len` bytes of a buffer. It need not look until virtio_notify(). */
void virtio_offer(struct virtio_queue *queue, unsigned index, word len);
void virtio_notify(const struct virtio_queue *queue);

/* Takes back a buffer, with the length that the device wrote. Returns false if it is done with none. */
bool virtio_take(struct virtio_queue *queue, unsigned *index, word *len);

/* A new queue interrupts for each buffer that the device is done with. */
void virtio_want_interrupts(struct virtio_queue *queue, bool wanted);

/* Answers an interrupt's notice. Look at the queues afterwards. */
enum error virtio_interrupt_done(const struct virtio *virtio);
