/* Random segment lists, and a slow, plain answer to what each of their pages allows. */
#pragma once

#include "abi/plan.h"
#include "abi/tests/seeded.h"

enum { UNMAPPED = 8 };

static inline struct elf_program random_program(uint64_t *random, uint64_t start, uint32_t page_size)
{
    struct elf_program elf = { .is_64bit = true, .entry = start };
    elf.load_count = 1 + seeded_below(random, seeded_below(random, 8) ? 3 : ELF_MAX_SEGMENTS);
    for (uint32_t i = 0; i < elf.load_count; i++) {
        uint32_t scale = seeded_below(random, 2) ? page_size / 4 : 3 * page_size;
        uint64_t memsz = 1 + seeded_below(random, scale);
        elf.load[i] = (struct elf_segment){
            .vaddr = start, .memsz = memsz, .align = 1, .perms = seeded_below(random, 8)
        };
        start += memsz + seeded_below(random, 2) * seeded_below(random, scale);
    }
    return elf;
}

static inline uint64_t program_end(const struct elf_program *elf)
{
    return elf->load[elf->load_count - 1].vaddr + elf->load[elf->load_count - 1].memsz;
}

static inline uint32_t modelled_perms(const struct elf_program *elf, uint64_t page, uint64_t page_size)
{
    uint32_t perms = UNMAPPED;
    for (const struct elf_segment *s = elf->load; s < elf->load + elf->load_count; s++)
        if (s->vaddr < page + page_size && s->vaddr + s->memsz > page)
            perms = (perms & PERM_ALL) | s->perms | (s->perms & PERM_W ? PERM_R : 0);
    return perms;
}

static inline uint32_t planned_perms(const struct plan_image *image, uint64_t page)
{
    for (const struct plan_run *run = image->runs; run < image->runs + image->run_count; run++)
        if (page >= run->start && page < run->end) return run->perms;
    return UNMAPPED;
}
