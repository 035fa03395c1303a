/* Puts a planned ELF image into a sandbox. */
#include "core/load.h"

#include "core/sandbox.h"
#include "isa/insn.h"
#include "support/error.h"
#include "support/file.h"

#include <sys/mman.h>
#include <sys/random.h>

static rvbox_status copy_in(rvbox_sandbox *box, uint64_t start, uint64_t end, const uint8_t *from)
{
    if (start == end) return RVBOX_OK;
    pthread_mutex_lock(&box->lock);
    bool has_room = origins_reserve(&box->origins);
    if (has_room) origins_add(&box->origins, (struct origin){ start, end, .bytes = from });
    pthread_mutex_unlock(&box->lock);
    if (!has_room) return fail_out_of_memory();

    /* Populating the range in one call, with huge pages, is faster than a fault for each page. Both are only
     * hints. */
    uint64_t low = align_down(start, box->config.page_size);
    if (end - start >= HUGE_PAGE_SIZE) madvise(box->base + low, end - low, MADV_HUGEPAGE);
    madvise(box->base + low, end - low, MADV_POPULATE_WRITE);
    return rvbox_write(box, start, from, end - start);
}

static rvbox_status load_segment(rvbox_sandbox *box, const uint8_t *file, int fd, const struct elf_segment *s,
                                 uint64_t start)
{
    uint64_t end = start + s->filesz, page = box->config.page_size;
    uint64_t low = align_up(start, page), high = align_down(end, page);
    if (fd < 0 || low >= high || (start - s->offset) % page)
        return copy_in(box, start, end, file + s->offset);
    rvbox_mapping whole = { low, high - low, RVBOX_READ | RVBOX_WRITE };
    rvbox_status st;
    if ((st = rvbox_map(box, &whole, RVBOX_OVER, fd, s->offset + (low - start))) ||
        (st = copy_in(box, start, low, file + s->offset)))
        return st;
    return copy_in(box, high, end, file + s->offset + (high - start));
}

rvbox_status rvbox_sandbox_load(rvbox_sandbox *box, const void *file, int fd, const struct elf_program *elf,
                                const struct plan_image *image)
{
    rvbox_status st = RVBOX_OK;
    const struct plan_run *runs = image->runs;
    uint32_t mapped = 0;
    while (mapped < image->run_count) {
        rvbox_mapping run = { runs[mapped].start, runs[mapped].end - runs[mapped].start,
                              RVBOX_READ | RVBOX_WRITE };
        if ((st = rvbox_map(box, &run, RVBOX_AT, -1, 0))) break;
        mapped++;
    }
    for (uint32_t k = 0; !st && k < elf->load_count; k++)
        st = load_segment(box, file, fd, &elf->load[k], elf->load[k].vaddr + image->bias);
    for (uint32_t k = 0; !st && k < mapped; k++)
        st = rvbox_protect(box, runs[k].start, runs[k].end - runs[k].start, runs[k].perms);
    for (uint32_t k = 0; st && k < mapped; k++) rvbox_unmap(box, runs[k].start, runs[k].end - runs[k].start);
    return st;
}

rvbox_status load_stack(rvbox_sandbox *box, const struct elf_program *elf, const struct plan *plan,
                        uint64_t room, struct startup startup, struct startup_stack *out)
{
    startup.is_64bit = true;
    startup.hwcap |= isa_letters();
    startup.page_size = RVBOX_PAGE_SIZE;
    startup.entry = plan->image.entry;
    startup.phdr = plan->image.phdr;
    startup.phdr_count = elf->phdr_count;
    if (getrandom(startup.random, sizeof startup.random, GRND_INSECURE) < 0 &&
        getrandom(startup.random, sizeof startup.random, 0) < 0)
        return rvbox_fail(RVBOX_ERR_SYSTEM, "cannot get random bytes: %m");
    if (startup_write(&startup, box->base + plan->stack_top - room, room, plan->stack_top, out))
        return RVBOX_OK;
    return rvbox_fail(RVBOX_ERR_LIMIT, "the arguments and environment do not fit the stack");
}
