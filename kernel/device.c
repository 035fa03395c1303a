#include "kernel/device.h"

#include "kernel/ipc.h"
#include "kernel/shared/board.h"
#include "kernel/syscalls.h"
#include "kernel/tlb.h"

enum {
    PLIC_ENABLE = 0x2000,
    PLIC_ENABLE_STRIDE = 0x80,
    PLIC_CONTEXT = 0x200000,
    PLIC_CONTEXT_STRIDE = 0x1000
};
enum { VIRTIO_STATUS = 0x70 / sizeof(uint32_t) };

_Static_assert(FIRST_POWER == DEVICE_POWER + 1 && FIRST_UART == DEVICE_UART + 1 &&
                   FIRST_VIRTIO == DEVICE_VIRTIO + 1,
               "device n is handle n + 1");

static struct device {
    struct object object;
    struct device_info info;
    volatile uint32_t *registers; /* in the device window */
    const struct process *driver;
    struct handle interrupts;
    bool is_claimed; /* the PLIC holds back its interrupts until the driver is done with the last */
} devices[MAX_DEVICES];
static unsigned device_count;

static volatile uint32_t *plic_priority;
static volatile struct {
    uint32_t threshold, claim;
} *plic_context;

#define FOR_EACH_DEVICE(device)                                                                              \
    for (struct device *device = devices; device < devices + device_count; device++)

/* The loader built the tables under both windows, and every space shares them. */
static volatile void *map_window(word window, word offset, paddr base)
{
    struct pt_slot slot = pt_find(&kernel_space.table, window + page_down(offset));
    ASSERT(slot.level == 0);
    pt_write(&kernel_space.table, slot, pte_global((paddr){ base.pa + page_down(offset) }, PERM_R | PERM_W));
    tlb_flush_global(slot.va);
    return (volatile void *)(window + offset);
}

void device_init(const struct handoff *boot)
{
    device_count = boot->device_count;
    for (unsigned i = 0; i < device_count; i++) {
        object_init(&devices[i].object, TYPE_DEVICE, NULL);
        devices[i].info = boot->devices[i];
        devices[i].registers = map_window(DEVICE_WINDOW + i * PAGE_SIZE, 0, boot->devices[i].registers);
        if (i == DEVICE_UART)
            board_init("kernel", (volatile struct uart *)devices[i].registers,
                       devices[DEVICE_POWER].registers);
    }

    /* Every source is enabled, and silent until it gets a priority. */
    plic_priority = map_window(PLIC_WINDOW, 0, boot->plic);
    plic_context =
        map_window(PLIC_WINDOW, PLIC_CONTEXT + boot->plic_context * PLIC_CONTEXT_STRIDE, boot->plic);
    volatile uint32_t *enable =
        map_window(PLIC_WINDOW, PLIC_ENABLE + boot->plic_context * PLIC_ENABLE_STRIDE, boot->plic);
    FOR_EACH_DEVICE (device) {
        if (!device->info.irq) continue;
        plic_priority[device->info.irq] = 0;
        enable[device->info.irq / 32] |= 1U << device->info.irq % 32;
    }
    plic_context->threshold = 0;
}

void device_grant_all(struct process *first)
{
    for (unsigned i = 0; i < device_count; i++) handle_bind(&first->handles[i + 1], &devices[i].object, 0, 0);
}

void device_interrupt(void)
{
    for (word irq; (irq = plic_context->claim);)
        FOR_EACH_DEVICE (device) {
            if (device->info.irq != irq) continue;
            device->is_claimed = true;
            notice_post(&device->interrupts, MESSAGE_INTERRUPT, (word[MESSAGE_WORDS]){ irq });
        }
}

static void complete(struct device *device)
{
    if (device->is_claimed) plic_context->claim = device->info.irq;
    device->is_claimed = false;
}

static bool can_dma(const struct device *device) { return device >= &devices[DEVICE_VIRTIO]; }

void device_release_all(const struct process *driver)
{
    FOR_EACH_DEVICE (device) {
        if (device->driver != driver) continue;
        if (can_dma(device)) {
            device->registers[VIRTIO_STATUS] = 0; /* a reset, which is over when the status reads 0 */
            while (device->registers[VIRTIO_STATUS]) continue;
        }
        plic_priority[device->info.irq] = 0;
        complete(device);
        notice_unsubscribe(&device->interrupts);
        device->driver = NULL;
    }
}

/* Finds a device by the caller's handle. It must have `driver`, or none if that is NULL. */
static enum error lookup(word number, const struct process *driver, struct device **out)
{
    struct handle *handle;
    enum error error = handle_lookup(number, TYPE_DEVICE, 0, &handle);
    if (error) return error;
    *out = (struct device *)handle->object;
    if (*out == &devices[DEVICE_POWER]) return ERR_HANDLE;
    return (*out)->driver == driver ? OK : ERR_BUSY;
}

static void map_pinned(struct space *space, word va, word len, paddr start)
{
    space_add_tables(space, va, len);
    FOR_EACH_PAGE (offset, len)
        space_set(space, va + offset, pte_leaf((paddr){ start.pa + offset }, PERM_R | PERM_W, PAGE_PINNED));
}

word sys_map_device(struct thread *caller, word *arg)
{
    struct space *space = &caller->process->space;
    struct device *device;
    struct handle *endpoint = NULL;
    word va;
    enum error error = lookup(arg[0], NULL, &device);
    if (!error && arg[1]) error = notice_lookup(arg[1], &endpoint);
    if (!error) error = space_find_room(space, &space->anon, PAGE_SIZE, 0, &va);
    if (error) return error;

    device->driver = caller->process;
    map_pinned(space, va, PAGE_SIZE, device->info.registers);
    if (endpoint) {
        notice_subscribe(&device->interrupts, endpoint);
        plic_priority[device->info.irq] = 1;
    }
    arg[1] = va;
    return OK;
}

word sys_interrupt_done(struct thread *caller, word *arg)
{
    struct device *device;
    enum error error = lookup(arg[0], caller->process, &device);
    if (error) return error;
    if (notice_has_interrupt(&device->interrupts, device->info.irq)) return ERR_BUSY;
    complete(device);
    return OK;
}

word sys_dma_alloc(struct thread *caller, word *arg)
{
    struct space *space = &caller->process->space;
    struct device *device;
    word len = arg[1];
    word va;
    enum error error = range_is_valid(0, len) ? lookup(arg[0], caller->process, &device) : ERR_RANGE;
    if (!error)
        error =
            can_dma(device) ? space_find_room(space, &space->anon, len, len / PAGE_SIZE, &va) : ERR_HANDLE;
    if (error) return error;
    void *memory = frame_alloc_run(space->account, len / PAGE_SIZE);
    if (!memory) return ERR_NO_MEMORY;
    map_pinned(space, va, len, virt_to_phys(memory));
    arg[1] = va;
    arg[2] = virt_to_phys(memory).pa;
    return OK;
}

word sys_system_reset(struct thread *caller, word *arg)
{
    (void)caller;
    struct handle *handle;
    if (handle_lookup(arg[0], TYPE_DEVICE, 0, &handle) || handle->object != &devices[DEVICE_POWER].object)
        return ERR_HANDLE;
    if (arg[1] > UINT8_MAX) return ERR_INVALID;
    board_power_off(arg[1]);
}
