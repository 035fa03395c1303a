#include "abi/plan.h"

enum {
    MIN_PAGE_SIZE = 4096,
    DEFAULT_STACK_SIZE = 8 << 20,
    DEFAULT_DYN_BASE = 64 << 10,
    SMALL_SIZE = 1 << 20
};

static uint64_t min(uint64_t a, uint64_t b) { return a < b ? a : b; }
static uint64_t saturating_add(uint64_t a, uint64_t b) { return a + min(b, UINT64_MAX - a); }
static bool is_page_size(uint64_t n)
{
    return is_power_of_two(n) && n >= MIN_PAGE_SIZE && n <= PLAN_MAX_SIZE;
}

static void append_run(struct plan_image *image, uint64_t start, uint64_t end, uint32_t perms)
{
    if (start == end) return;
    struct plan_run *next = &image->runs[image->run_count];
    if (image->run_count && next[-1].end == start && next[-1].perms == perms) {
        next[-1].end = end;
    } else {
        *next = (struct plan_run){ start, end, perms };
        image->run_count++;
    }
}

/* Segments are sorted and disjoint, so only the first page of this one can already be in a run. */
static void add_segment(struct plan_image *image, const struct elf_segment *s, uint64_t page_size)
{
    uint64_t start = align_down(s->vaddr + image->bias, page_size);
    uint64_t end = align_up(s->vaddr + image->bias + s->memsz, page_size);
    uint32_t perms = perm_effective(s->perms);
    if (image->run_count && image->runs[image->run_count - 1].end > start) {
        struct plan_run *last = &image->runs[image->run_count - 1];
        uint32_t shared = last->perms | perms;
        last->end = start;
        if (last->start == start) image->run_count--;
        append_run(image, start, start + page_size, shared);
        start += page_size;
    }
    append_run(image, start, end, perms);
}

/* On PLAN_ERR_NO_ROOM, `out->end` still tells how far the image would reach. */
enum plan_error plan_place_image(const struct elf_program *elf, uint64_t page_size, uint64_t dyn_base,
                                 struct plan_image *out)
{
    *out = (struct plan_image){ 0 };
    if (!is_page_size(page_size) || dyn_base > PLAN_MAX_SIZE) return PLAN_ERR_PARAMS;

    const struct elf_segment *last = &elf->load[elf->load_count - 1];
    uint64_t low = align_down(elf->load[0].vaddr, page_size);
    out->start = low;
    if (elf->is_dyn) {
        uint64_t align = page_size;
        for (uint32_t i = 0; i < elf->load_count; i++)
            if (elf->load[i].align > align) align = elf->load[i].align;
        out->bias = align_up(dyn_base - low, align);
        out->start = low + out->bias;
    }
    out->end = saturating_add(out->start, last->vaddr + last->memsz - low);
    if (out->start < page_size) return PLAN_ERR_NULL_PAGE;
    if (out->end > PLAN_MAX_SIZE) return PLAN_ERR_NO_ROOM;

    out->end = align_up(out->end, page_size);
    out->entry = elf->entry + out->bias;
    out->phdr = elf->phdr_loaded ? elf->phdr_vaddr + out->bias : 0;
    for (uint32_t i = 0; i < elf->load_count; i++) add_segment(out, &elf->load[i], page_size);
    return PLAN_OK;
}

enum plan_error plan_layout(const struct elf_program *elf, const struct plan_params *params, struct plan *out)
{
    uint64_t page = params->page_size;
    uint64_t size = params->size;
    *out = (struct plan){ 0 };
    if (!is_power_of_two(size) || size < PLAN_MIN_SIZE || size > PLAN_MAX_SIZE) return PLAN_ERR_SIZE;
    if (!is_page_size(page) || page > size) return PLAN_ERR_PARAMS;
    if ((params->stack_top | params->heap_end) & (page - 1) || params->stack_top > size - page ||
        params->stack_size > PLAN_MAX_SIZE || params->guard_size > PLAN_MAX_SIZE)
        return PLAN_ERR_PARAMS;

    uint64_t top = params->stack_top ?: size - page;
    uint64_t stack = align_up(params->stack_size ?: min(DEFAULT_STACK_SIZE, size / 8), page);
    uint64_t guard = align_up(params->guard_size ?: page, page);
    uint64_t dyn_base = params->dyn_base ?: (size > SMALL_SIZE ? DEFAULT_DYN_BASE : page);
    enum plan_error error = plan_place_image(elf, page, dyn_base, &out->image);
    if (error && error != PLAN_ERR_NO_ROOM) return error;

    out->needed_bytes = saturating_add(out->image.end, guard + stack + (size - top));
    if (error || out->needed_bytes > size) return PLAN_ERR_NO_ROOM;
    out->stack_top = top;
    out->stack_bottom = top - stack;
    out->guard_start = out->stack_bottom - guard;
    out->heap_start = out->image.end;
    out->heap_end = min(params->heap_end ?: UINT64_MAX, out->guard_start);
    return out->heap_start > out->heap_end ? PLAN_ERR_NO_ROOM : PLAN_OK;
}

const char *plan_error_text(enum plan_error error)
{
    switch (error) {
    case PLAN_OK: return "no error";
    case PLAN_ERR_SIZE: return "the memory size must be a power of two from 64 KiB to 1 TiB";
    case PLAN_ERR_PARAMS: return "the page size, stack or heap limit does not suit the memory size";
    case PLAN_ERR_NULL_PAGE: return "a segment lies on the first page, which is never mapped";
    case PLAN_ERR_NO_ROOM: return "the image and stack do not fit in guest memory";
    }
    return "unknown error";
}
