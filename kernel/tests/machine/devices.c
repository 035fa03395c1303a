/* Device registers, DMA and interrupts, tried with a driver for QEMU's virtio entropy device (legacy MMIO).
 */
#include "kernel/tests/machine/harness.h"

enum { /* registers, in words */
       MAGIC = 0x00 / 4,
       DEVICE_ID = 0x08 / 4,
       GUEST_PAGE_SIZE = 0x28 / 4,
       QUEUE_SIZE = 0x38 / 4,
       QUEUE_ALIGN = 0x3c / 4,
       QUEUE_FRAME = 0x40 / 4,
       QUEUE_NOTIFY = 0x50 / 4,
       INTERRUPT_STATUS = 0x60 / 4,
       INTERRUPT_ACK = 0x64 / 4,
       STATUS = 0x70 / 4,
};
enum {
    VIRTIO_MAGIC = 0x74726976,
    ENTROPY_DEVICE = 4,
    DRIVER_FOUND = 3,
    DRIVER_READY = 7,
    DEVICE_WRITES = 2,
    REQUEST_LEN = 64
};

/* A queue of one entry, and its buffer. */
struct queue {
    uint64_t address;
    uint32_t len;
    uint16_t flags, next;
    uint16_t available_flags, available_index, available_entry;
    _Alignas(PAGE_SIZE) uint16_t used_flags;
    uint16_t used_index;
    uint32_t used_entry, used_len;
    uint8_t buffer[REQUEST_LEN];
};

static word drive(word rounds)
{
    handle interrupts = new_endpoint();
    void *mapping;
    MUST(map_device(PARENT_HANDLE, interrupts, &mapping));
    volatile uint32_t *registers = mapping;
    EXPECT(registers[MAGIC], VIRTIO_MAGIC);
    EXPECT(registers[DEVICE_ID], ENTROPY_DEVICE);
    EXPECT(registers[STATUS], 0); /* the last driver left it running */
    EXPECT(registers[QUEUE_FRAME], 0);

    paddr physical;
    MUST(dma_alloc(PARENT_HANDLE, sizeof(struct queue), &mapping, &physical));
    volatile struct queue *queue = mapping;
    registers[STATUS] = DRIVER_FOUND;
    registers[GUEST_PAGE_SIZE] = registers[QUEUE_ALIGN] = PAGE_SIZE;
    registers[QUEUE_SIZE] = 1;
    registers[QUEUE_FRAME] = physical.pa / PAGE_SIZE;
    registers[STATUS] = DRIVER_READY;
    queue->address = physical.pa + offsetof(struct queue, buffer);
    queue->len = REQUEST_LEN;
    queue->flags = DEVICE_WRITES;

    for (word round = 1;; round++) {
        uint8_t before[REQUEST_LEN];
        memcpy(before, (void *)queue->buffer, sizeof before);
        queue->available_index = round;
        __asm__ volatile("fence" : : : "memory");
        registers[QUEUE_NOTIFY] = 0;
        EXPECT(next_message(interrupts).kind, MESSAGE_INTERRUPT);
        EXPECT(queue->used_index, round);
        CHECK(memcmp(before, (void *)queue->buffer, sizeof before));
        if (round == rounds) return 0; /* with the interrupt unanswered */
        registers[INTERRUPT_ACK] = registers[INTERRUPT_STATUS];
        MUST(interrupt_done(PARENT_HANDLE));
    }
}

TEST(a_driver_gets_dma_and_interrupts, SMP)
{
    for (int driver = 0; driver < 3; driver++) EXPECT_EXIT(spawn(drive, 5, RNG_HANDLE), 0);
}

static word map_taken_device(word unused)
{
    void *mapping;
    paddr physical;
    EXPECT(dma_alloc(PARENT_HANDLE, PAGE_SIZE, &mapping, &physical), ERR_BUSY);
    EXPECT(interrupt_done(PARENT_HANDLE), ERR_BUSY);
    return map_device(PARENT_HANDLE, NO_HANDLE + unused, &mapping);
}

TEST(device_memory_stays_with_its_driver)
{
    void *pinned[2];
    paddr physical;
    handle process;
    MUST(process_create(OWN_BUDGET, &process));
    MUST(map_device(RNG_HANDLE, NO_HANDLE, &pinned[0]));
    MUST(dma_alloc(RNG_HANDLE, PAGE_SIZE, &pinned[1], &physical));
    EXPECT(dma_alloc(RNG_HANDLE, 200 << 20, &pinned[1], &physical), ERR_NO_MEMORY);
    for (int i = 0; i < 2; i++) {
        EXPECT(unmap((word)pinned[i], PAGE_SIZE), ERR_BUSY);
        EXPECT(set_flags((word)pinned[i], PAGE_SIZE, RX), ERR_BUSY);
        EXPECT(process_map(process, (word)pinned[i], 0, PAGE_SIZE, RW), ERR_BUSY);
        EXPECT(random_bytes(pinned[i], 4), ERR_FAULT);
        EXPECT(call(new_endpoint(),
                    &(struct message){ .pages = pinned[i], .len = PAGE_SIZE, .mode = PAGES_LEND }),
               ERR_BUSY);
    }
    EXPECT_EXIT(spawn(map_taken_device, 0, RNG_HANDLE), ERR_BUSY);
}
