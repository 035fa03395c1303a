#include "kernel/user/virtio.h"

/* Registers, in words. */
enum {
    VERSION = 0x04 / sizeof(uint32_t),
    DEVICE_TYPE = 0x08 / sizeof(uint32_t),
    DEVICE_FEATURES = 0x10 / sizeof(uint32_t),
    DRIVER_FEATURES = 0x20 / sizeof(uint32_t),
    DRIVER_PAGE_SIZE = 0x28 / sizeof(uint32_t),
    QUEUE_SELECT = 0x30 / sizeof(uint32_t),
    QUEUE_MAX_SIZE = 0x34 / sizeof(uint32_t),
    QUEUE_SIZE = 0x38 / sizeof(uint32_t),
    QUEUE_ALIGN = 0x3c / sizeof(uint32_t),
    QUEUE_FRAME = 0x40 / sizeof(uint32_t),
    QUEUE_NOTIFY = 0x50 / sizeof(uint32_t),
    INTERRUPT_STATUS = 0x60 / sizeof(uint32_t),
    INTERRUPT_ACK = 0x64 / sizeof(uint32_t),
    STATUS = 0x70 / sizeof(uint32_t),
};
enum { LEGACY_VERSION = 1, DRIVER_FOUND = 3, DRIVER_READY = 7, DEVICE_WRITES = 2, NO_INTERRUPT = 1 };

/* The rings have the largest size whatever the number of buffers, so that their layout is fixed. */
struct virtio_ring {
    struct {
        uint64_t address;
        uint32_t len;
        uint16_t flags, next;
    } descriptors[VIRTIO_MAX_BUFFERS];
    uint16_t offered_flags, offered_count, offered[VIRTIO_MAX_BUFFERS];
    _Alignas(PAGE_SIZE) uint16_t used_flags;
    uint16_t used_count;
    struct {
        uint32_t index, len;
    } used[VIRTIO_MAX_BUFFERS];
};

/* Orders memory and device registers alike. */
static void fence(void) { __asm__ volatile("fence" : : : "memory"); }

enum error virtio_open(handle device, handle interrupts, uint32_t type, uint32_t features, struct virtio *out)
{
    void *mapping;
    enum error error = map_device(device, interrupts, &mapping);
    if (error) return error;
    volatile uint32_t *registers = mapping;
    if (registers[VERSION] != LEGACY_VERSION || registers[DEVICE_TYPE] != type || registers[STATUS] ||
        features & ~registers[DEVICE_FEATURES])
        return ERR_INVALID;
    registers[STATUS] = DRIVER_FOUND;
    registers[DRIVER_FEATURES] = features;
    registers[DRIVER_PAGE_SIZE] = PAGE_SIZE;
    *out = (struct virtio){ device, registers };
    return OK;
}

enum error virtio_add_queue(const struct virtio *virtio, unsigned number, unsigned count, word buffer_size,
                            bool device_writes, struct virtio_queue *out)
{
    virtio->registers[QUEUE_SELECT] = number;
    if (count > VIRTIO_MAX_BUFFERS || virtio->registers[QUEUE_MAX_SIZE] < VIRTIO_MAX_BUFFERS)
        return ERR_INVALID;
    void *memory;
    paddr start;
    enum error error =
        dma_alloc(virtio->device, sizeof(struct virtio_ring) + page_up(count * buffer_size), &memory, &start);
    if (error) return error;

    struct virtio_ring *ring = memory;
    *out = (struct virtio_queue){ *virtio, number, ring, (char *)(ring + 1), buffer_size, 0 };
    for (unsigned i = 0; i < count; i++) {
        ring->descriptors[i].address = start.pa + sizeof *ring + i * buffer_size;
        ring->descriptors[i].flags = device_writes ? DEVICE_WRITES : 0;
    }
    virtio->registers[QUEUE_SIZE] = VIRTIO_MAX_BUFFERS;
    virtio->registers[QUEUE_ALIGN] = PAGE_SIZE;
    virtio->registers[QUEUE_FRAME] = start.pa / PAGE_SIZE;
    return OK;
}

void virtio_start(const struct virtio *virtio) { virtio->registers[STATUS] = DRIVER_READY; }

void virtio_offer(struct virtio_queue *queue, unsigned index, word len)
{
    queue->ring->descriptors[index].len = len;
    queue->ring->offered[queue->ring->offered_count % VIRTIO_MAX_BUFFERS] = index;
    fence();
    queue->ring->offered_count++;
}

void virtio_notify(const struct virtio_queue *queue)
{
    fence();
    queue->virtio.registers[QUEUE_NOTIFY] = queue->number;
}

bool virtio_take(struct virtio_queue *queue, unsigned *index, word *len)
{
    if (queue->ring->used_count == queue->taken) return false;
    fence();
    unsigned slot = queue->taken++ % VIRTIO_MAX_BUFFERS;
    *index = queue->ring->used[slot].index;
    *len = queue->ring->used[slot].len;
    return true;
}

void virtio_want_interrupts(struct virtio_queue *queue, bool wanted)
{
    queue->ring->offered_flags = wanted ? 0 : NO_INTERRUPT;
    fence();
}

enum error virtio_interrupt_done(const struct virtio *virtio)
{
    virtio->registers[INTERRUPT_ACK] = virtio->registers[INTERRUPT_STATUS];
    fence();
    return interrupt_done(virtio->device);
}
