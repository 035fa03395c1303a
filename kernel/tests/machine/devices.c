/* Device registers, DMA and interrupts, tried with a driver for QEMU's virtio entropy device. */
#include "kernel/tests/machine/harness.h"
#include "kernel/user/virtio.h"

enum { REQUEST_LEN = 64 };

static word drive(word rounds)
{
    handle interrupts = new_endpoint();
    struct virtio virtio;
    struct virtio_queue queue;
    /* This fails unless the kernel has reset the device, which the last driver left running. */
    MUST(virtio_open(PARENT_HANDLE, interrupts, VIRTIO_ENTROPY, 0, &virtio));
    MUST(virtio_add_queue(&virtio, 0, 1, REQUEST_LEN, true, &queue));
    virtio_start(&virtio);

    for (word round = 1;; round++) {
        uint8_t before[REQUEST_LEN];
        unsigned index;
        word len;
        memcpy(before, queue.buffers, sizeof before);
        virtio_offer(&queue, 0, REQUEST_LEN);
        virtio_notify(&queue);
        EXPECT(next_message(interrupts).kind, MESSAGE_INTERRUPT);
        CHECK(virtio_take(&queue, &index, &len) && len == REQUEST_LEN);
        CHECK(memcmp(before, queue.buffers, sizeof before));
        if (round == rounds) return 0; /* with the interrupt unanswered */
        MUST(virtio_interrupt_done(&virtio));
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
