/* The boot loader: builds the kernel half and the first process from the bundle, with paging off. */
#include "abi/plan.h"
#include "bootstrap/loader/loader.h"
#include "bootstrap/loader/machine.h"
#include "kernel/shared/board.h"
#include "kernel/shared/bundle.h"
#include "kernel/shared/pt.h"
#include "kernel/shared/string.h"

enum { PERM_RW = PERM_R | PERM_W };

static struct handoff handoff;
static word next_free; /* memory is handed out upwards from the loader's end, and never taken back */
static word frames_taken;

void *phys_to_virt(paddr address) { return (void *)address.pa; }
paddr virt_to_phys(const void *pointer) { return (paddr){ (word)pointer }; }

/* Returns zeroed, contiguous pages. */
static paddr take(word len)
{
    len = page_up(len);
    for (const struct region *r = handoff.reserved; r < handoff.reserved + MAX_RESERVED; r++) {
        if (!span_fits(next_free, len, handoff.ram.end)) panic("out of RAM");
        if (!spans_overlap(next_free, next_free + len, r->start, r->end)) continue;
        next_free = r->end;
        return take(len);
    }
    paddr start = { next_free };
    next_free += len;
    frames_taken += len / PAGE_SIZE;
    memset(phys_to_virt(start), 0, len);
    return start;
}

static void *new_table(void *unused)
{
    (void)unused;
    return phys_to_virt(take(PAGE_SIZE));
}

static void map(const struct page_table *table, word va, int level, pte leaf)
{
    struct pt_slot slot = pt_reach(table, va, level, new_table, NULL);
    if (!pte_is_empty(*slot.entry)) panic("two mappings meet at 0x%lx", va);
    pt_write(table, slot, leaf);
}

static void map_pages(const struct page_table *table, word va, paddr start, word len, unsigned perms)
{
    for (word offset = 0; offset < len; offset += PAGE_SIZE) {
        paddr frame = { start.pa + offset };
        map(table, va + offset, 0,
            table->asid == KERNEL_PID ? pte_global(frame, perms) : pte_owned(frame, perms));
    }
}

static void parse(const char *name, struct bytes file, struct elf_program *elf)
{
    enum elf_error error = elf_parse(file.data, file.len, elf);
    if (error) panic("%s: %s", name, elf_error_text(error, elf));
    if (elf->is_64bit != (XLEN == 64) || elf->is_dyn)
        panic("%s: not a fixed-address program for RV%u", name, XLEN);
}

static bool lies_within(const struct elf_program *elf, uint64_t start, uint64_t end)
{
    const struct elf_segment *last = &elf->load[elf->load_count - 1];
    return elf->load[0].vaddr >= start && span_fits(last->vaddr, last->memsz, end) && elf->entry >= start &&
           elf->entry < end;
}

static void copy_segments(const struct page_table *table, const struct elf_program *elf, struct bytes file)
{
    for (const struct elf_segment *s = elf->load; s < elf->load + elf->load_count; s++)
        for (word done = 0, chunk; done < s->filesz; done += chunk) {
            word va = s->vaddr + done;
            char *page = phys_to_virt(pte_target(*pt_find(table, va).entry));
            chunk = min_word(s->filesz - done, PAGE_SIZE - va % PAGE_SIZE);
            memcpy(page + va % PAGE_SIZE, (const char *)file.data + s->offset + done, chunk);
        }
}

/* Extends the physmap from `*mapped` to `end`, in the largest leaves that fit. */
static void extend_physmap(const struct page_table *kernel, word *mapped, word end, unsigned perms)
{
    while (*mapped < end) {
        int level = LEVELS - 1;
        while (*mapped % pt_span(level) || end - *mapped < pt_span(level)) level--;
        map(kernel, physmap_address((paddr){ *mapped }), level, pte_global((paddr){ *mapped }, perms));
        *mapped += pt_span(level);
    }
}

/* Maps the image, and all of RAM with the aliases of the image's read-only pages read-only. Returns the
 * entry. */
static word load_kernel(const struct page_table *kernel, struct bytes file)
{
    struct elf_program elf;
    parse("the kernel", file, &elf);
    if (!lies_within(&elf, KERNEL_CODE, KERNEL_END)) panic("the kernel lies outside the kernel area");

    word mapped = handoff.ram.start;
    for (const struct elf_segment *s = elf.load; s < elf.load + elf.load_count; s++) {
        word va = page_down(s->vaddr);
        word len = page_up(s->vaddr + s->memsz) - va;
        paddr start = take(len);
        map_pages(kernel, va, start, len, perm_effective(s->perms | PERM_R));
        if (s->perms & PERM_W) continue;
        extend_physmap(kernel, &mapped, start.pa, PERM_RW);
        extend_physmap(kernel, &mapped, start.pa + len, PERM_R);
    }
    extend_physmap(kernel, &mapped, handoff.ram.end, PERM_RW);
    copy_segments(kernel, &elf, file);
    return elf.entry;
}

static void add_stack(const struct page_table *kernel, word top)
{
    map_pages(kernel, top - KERNEL_STACK_SIZE, take(KERNEL_STACK_SIZE), KERNEL_STACK_SIZE, PERM_RW);
}

/* The kernel fills in the windows' leaves. With the tables in place, it never has to write a root entry. */
static void add_stacks_and_windows(const struct page_table *kernel)
{
    add_stack(kernel, KERNEL_STACK_TOP);
    for (unsigned id = 0; id < MAX_HARTS; id++)
        if (handoff.harts & 1U << id) add_stack(kernel, TRAP_STACK_TOP(id));
    for (word va = PLIC_WINDOW; va < DEVICE_WINDOW + DEVICE_WINDOW_SIZE; va += pt_span(1))
        pt_reach(kernel, va, 0, new_table, NULL);
}

static void load_first_process(struct bytes file, struct region bundle)
{
    struct elf_program elf;
    struct plan_image image;
    parse("the first program", file, &elf);
    if (!lies_within(&elf, PAGE_SIZE, USER_AREA_END) || plan_place_image(&elf, PAGE_SIZE, 0, &image))
        panic("the first program lies outside user space");

    frames_taken = 0;
    struct page_table table = { new_table(NULL), FIRST_PID };
    for (const struct plan_run *run = image.runs; run < image.runs + image.run_count; run++) {
        if (!perms_are_legal(run->perms)) panic("the first program has a writable and executable page");
        map_pages(&table, run->start, take(run->end - run->start), run->end - run->start, run->perms);
    }
    copy_segments(&table, &elf, file);

    word bundle_len = bundle.end - bundle.start;
    map_pages(&table, ANON_AREA, (paddr){ bundle.start }, bundle_len, PERM_R);
    map_pages(&table, STACK_TOP - PAGE_SIZE, take(PAGE_SIZE), PAGE_SIZE, PERM_RW);
    for (word va = STACK_TOP - FIRST_STACK_SIZE; va < STACK_TOP - PAGE_SIZE; va += PAGE_SIZE)
        map(&table, va, 0, pte_reserved(PERM_RW));

    handoff.first.root = virt_to_phys(table.root);
    handoff.first.entry = image.entry;
    handoff.first.bundle_len = bundle_len;
    handoff.first.frames = frames_taken + page_up(bundle_len) / PAGE_SIZE;
}

void loader_main(unsigned hart_id, const void *device_tree)
{
    struct region where = machine_probe(device_tree, hart_id, &handoff);
    const struct bundle *bundle = (const struct bundle *)where.start;
    if (!bundle_is_valid(bundle, where.end - where.start)) panic("the boot bundle is damaged");
    next_free = (word)loader_end;

    struct page_table kernel = { new_table(NULL), KERNEL_PID };
    word entry = load_kernel(&kernel, bundle_part(bundle, PART_KERNEL));
    add_stacks_and_windows(&kernel);
    load_first_process(bundle_part(bundle, PART_INIT), where);

    handoff.frame_bitmap = take((handoff.ram.end - handoff.ram.start) / PAGE_SIZE / 8 + WORD_SIZE);
    handoff.kernel_root = virt_to_phys(kernel.root);
    handoff.hart_entry = virt_to_phys(loader_start);
    machine_reserve(&handoff, handoff.ram.start, next_free - handoff.ram.start); /* the firmware's too */
    enter_kernel(hart_id, &handoff, entry, pt_satp(&kernel));
}
