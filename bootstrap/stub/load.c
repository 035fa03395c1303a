/* Loads the program. The kernel knows no ELF: a hostile file can harm only the process that it would become.
 */
#include "abi/startup.h"
#include "bootstrap/stub/placement.h"
#include "bootstrap/stub/stub.h"
#include "kernel/shared/string.h"

enum { PERM_RW = PERM_R | PERM_W };

/* AT_HWCAP has a bit for each letter. The kernel asks IMAFDC of its machine. */
enum { HWCAP_IMAFDC = 0x112d, HWCAP_V = 1 << ('V' - 'A') };

static void require(bool condition)
{
    if (!condition) process_exit(STATUS_BAD_IMAGE);
}

static void map_image(const struct elf_program *elf, const struct plan_image *image)
{
    const struct plan_run *end = image->runs + image->run_count;
    for (const struct plan_run *run = image->runs; run < end; run++)
        require(!map_fixed(run->start, run->end - run->start, PERM_RW));
    for (const struct elf_segment *s = elf->load; s < elf->load + elf->load_count; s++)
        memcpy((void *)(word)(s->vaddr + image->bias), (const char *)IMAGE_AT + s->offset, s->filesz);
    for (const struct plan_run *run = image->runs; run < end; run++) {
        require(run->perms == PERM_RW || !set_flags(run->start, run->end - run->start, run->perms));
        ranges_set(&state->memory, run->start, run->end, run->perms);
    }
}

static void map_the_rest(const struct plan *plan)
{
    state->stack_size = plan->stack_top - plan->stack_bottom;
    require(!map_fixed(plan->stack_bottom, state->stack_size, PERM_RW));
    require(!map_fixed(STUB_SLOTS_AT, MAX_THREADS * sizeof *slots, PERM_RW));
    state->heap_start = state->brk = plan->heap_start;
    state->heap_end = plan->heap_end;
    ranges_set(&state->memory, 0, PAGE_SIZE, RANGE_OFF_LIMITS);
    ranges_set(&state->memory, STUB_ENTRY, STUB_ENTRY + STUB_MAX_SIZE, RANGE_OFF_LIMITS);
    ranges_set(&state->memory, STUB_SLOTS_AT, STARTUP_AT + STARTUP_SIZE, RANGE_OFF_LIMITS);
    ranges_set(&state->memory, plan->guard_start, plan->stack_bottom, RANGE_OFF_LIMITS);
    ranges_set(&state->memory, plan->stack_bottom, plan->stack_top, PERM_RW);
}

static word write_stack(const struct elf_program *elf, const struct plan *plan)
{
    const word *env = block->lists;
    while (*env++) continue;
    struct startup startup = {
        .is_64bit = XLEN == 64,
        .argv = (const char *const *)block->lists,
        .envp = (const char *const *)env,
        .execfn = (const char *)block->lists[0],
        .page_size = PAGE_SIZE,
        .hwcap = HWCAP_IMAFDC | (block->host.has_vectors ? HWCAP_V : 0),
        .entry = plan->image.entry,
        .phdr = plan->image.phdr,
        .phdr_count = elf->phdr_count,
    };
    struct startup_stack stack;
    require(!random_bytes(startup.random, sizeof startup.random));
    require(startup_write(&startup, (void *)(word)plan->stack_bottom, state->stack_size, plan->stack_top,
                          &stack));
    return stack.sp;
}

struct program_start stub_load(void)
{
    struct elf_program elf;
    struct plan plan;
    require(block->image_len <= MAX_IMAGE_LEN && !elf_parse((const void *)IMAGE_AT, block->image_len, &elf));
    require(elf.is_64bit == (XLEN == 64) && !stub_place(&elf, block->stack_top, block->stack_size, &plan));

    state->memory = (struct ranges){ state->storage, 0, MAX_RANGES };
    map_image(&elf, &plan.image);
    unmap(IMAGE_AT, page_up(block->image_len));
    map_the_rest(&plan);
    state->threads[0].tid = state->last_tid = PROCESS_ID;
    list_init(&state->futex_waiters);
    return (struct program_start){ plan.image.entry, write_stack(&elf, &plan) };
}
