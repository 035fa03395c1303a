#include "bootstrap/loader/machine.h"

#include "bootstrap/loader/fdt.h"
#include "kernel/shared/board.h"
#include "kernel/shared/string.h"

enum { SUPERVISOR_EXTERNAL_INTERRUPT = 9 };

struct probe {
    struct handoff *out;
    unsigned boot_hart, memory_nodes;
    struct fdt_range ram, plic;
    uint64_t bundle_start, bundle_end;
    bool has_seed;
};

static void read_device(const struct fdt_node *node, struct device_info *out)
{
    *out = (struct device_info){ { (word)fdt_reg(node).start }, fdt_number(node, "interrupts", 0) };
}

/* Each pair of cells is a context. Those for supervisor mode come in the order of the hart IDs. */
static void read_plic(const struct fdt_node *node, struct probe *probe)
{
    struct bytes contexts = fdt_property(node, "interrupts-extended");
    probe->plic = fdt_reg(node);
    for (unsigned i = 0, hart = 0; i < contexts.len / (2 * sizeof(uint32_t)); i++)
        if (fdt_cell(contexts, 2 * i + 1) == SUPERVISOR_EXTERNAL_INTERRUPT && hart++ == probe->boot_hart)
            probe->out->plic_context = i;
}

static void read_chosen(const struct fdt_node *node, struct probe *probe)
{
    probe->bundle_start = fdt_number(node, "linux,initrd-start", 0);
    probe->bundle_end = fdt_number(node, "linux,initrd-end", 0);
    struct bytes seed = fdt_property(node, "rng-seed");
    probe->has_seed = seed.len >= SEED_BYTES;
    if (!probe->has_seed) return;
    memcpy(probe->out->seed, seed.data, SEED_BYTES);
    memset((void *)seed.data, 0, seed.len); /* the tree stays in RAM */
}

/* The ISA is "rv32" or "rv64", single letters, and then longer names that each follow an underscore. */
static void read_cpu(const struct fdt_node *node, struct handoff *out)
{
    uint64_t id = fdt_reg(node).start;
    if (id >= MAX_HARTS || fdt_lists(node, "status", "disabled")) return;
    out->harts |= 1U << id;
    struct bytes isa = fdt_property(node, "riscv,isa");
    bool in_letters = true;
    for (size_t i = strlen("rv64"); i < isa.len; i++) {
        const char *at = (const char *)isa.data + i;
        in_letters &= *at != '_';
        out->has_vectors |= in_letters && *at == 'v';
        out->has_cache_blocks |= isa.len - i > strlen("_zicboz") && !memcmp(at, "_zicboz", strlen("_zicboz"));
    }
}

static void read_node(const struct fdt_node *node, void *context)
{
    struct probe *probe = context;
    struct handoff *out = probe->out;
    if (!strcmp(node->name, "chosen")) {
        read_chosen(node, probe);
    } else if (!strcmp(node->name, "cpus")) {
        out->ticks_per_second = fdt_number(node, "timebase-frequency", 0);
    } else if (fdt_lists(node, "device_type", "cpu")) {
        read_cpu(node, out);
    } else if (fdt_lists(node, "device_type", "memory")) {
        probe->ram = fdt_reg(node);
        probe->memory_nodes++;
    } else if (fdt_lists(node, "compatible", "riscv,plic0")) {
        read_plic(node, probe);
    } else if (fdt_lists(node, "compatible", "sifive,test0")) {
        read_device(node, &out->devices[DEVICE_POWER]);
    } else if (fdt_lists(node, "compatible", "ns16550a")) {
        read_device(node, &out->devices[DEVICE_UART]);
    } else if (fdt_lists(node, "compatible", "virtio,mmio") && out->device_count < MAX_DEVICES) {
        read_device(node, &out->devices[out->device_count++]);
    }
}

void machine_reserve(struct handoff *handoff, uint64_t start, uint64_t size)
{
    uint64_t end = start + size < handoff->ram.end ? start + size : handoff->ram.end;
    if (start < handoff->ram.start) start = handoff->ram.start;
    if (start >= end) return;
    struct region *spare = handoff->reserved;
    while (spare->end)
        if (++spare == handoff->reserved + MAX_RESERVED) panic("too many reserved regions");
    *spare = (struct region){ page_down((word)start), page_up((word)end) };
}

static void reserve_node(const struct fdt_node *node, void *handoff)
{
    if (node->parent && !strcmp(node->parent->name, "reserved-memory"))
        machine_reserve(handoff, fdt_reg(node).start, fdt_reg(node).size);
}

static void check(const struct probe *probe)
{
    if (probe->boot_hart >= MAX_HARTS)
        panic("started on hart %u; hart IDs must be below %u", probe->boot_hart, MAX_HARTS);
    if (probe->memory_nodes != 1) panic("RAM must be one bank, not %u", probe->memory_nodes);
    if (!span_fits(probe->ram.start - PHYSMAP_PHYS_BASE, probe->ram.size, PHYSMAP_SIZE))
        panic("%lu MiB of RAM do not fit in the physmap", (word)(probe->ram.size >> 20));
    if (!probe->plic.size) panic("the machine has no PLIC");
    if (probe->plic.size > PLIC_WINDOW_SIZE) panic("the PLIC does not fit in its window");
    if (!probe->out->devices[DEVICE_UART].registers.pa || !probe->out->devices[DEVICE_POWER].registers.pa)
        panic("the machine needs a 16550 UART and a sifive,test device");
    if (!probe->out->ticks_per_second) panic("the device tree gives no timebase-frequency");
    if (!probe->has_seed) panic("the device tree gives no rng-seed");
    if (probe->bundle_start >= probe->bundle_end || probe->bundle_start % PAGE_SIZE ||
        probe->bundle_end > probe->ram.start + probe->ram.size)
        panic("no boot bundle starts on a page of RAM and ends in RAM");
}

struct region machine_probe(const void *tree, unsigned boot_hart, struct handoff *out)
{
    struct probe probe = { .out = out, .boot_hart = boot_hart };
    if (!fdt_size(tree)) panic("no device tree");
    out->device_count = DEVICE_VIRTIO;
    fdt_walk(tree, read_node, &probe);
    board_init("loader", (struct uart *)out->devices[DEVICE_UART].registers.pa,
               (uint32_t *)out->devices[DEVICE_POWER].registers.pa);
    check(&probe);

    out->ram = (struct region){ page_up((word)probe.ram.start),
                                page_down((word)(probe.ram.start + probe.ram.size)) };
    out->plic.pa = (word)probe.plic.start;
    machine_reserve(out, (word)tree, fdt_size(tree));
    machine_reserve(out, probe.bundle_start, probe.bundle_end - probe.bundle_start);
    fdt_walk(tree, reserve_node, out);
    for (unsigned i = 0; fdt_reservation(tree, i).size; i++)
        machine_reserve(out, fdt_reservation(tree, i).start, fdt_reservation(tree, i).size);
    return (struct region){ (word)probe.bundle_start, (word)probe.bundle_end };
}
