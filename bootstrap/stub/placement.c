#include "bootstrap/stub/placement.h"

#include "kernel/shared/block.h"

const char *stub_place(const struct elf_program *elf, uint64_t stack_top, uint64_t stack_size,
                       struct plan *out)
{
    if (elf->interp.filesz)
        return "dynamically linked; the kernel runs only static programs (link with -static)";

    /* The image copy and the startup block lie above the stub, so an image that ends below it meets none of
     * the three. The size is the next one up from 2 GiB, because a plan leaves its last page out. */
    const struct plan_params params = {
        .page_size = PAGE_SIZE,
        .size = UINT64_C(2) * STACK_TOP,
        .stack_top = stack_top ?: PROGRAM_STACK_TOP,
        .stack_size = stack_size,
        .guard_size = STACK_GUARD_SIZE,
        .heap_end = STUB_ENTRY,
    };
    enum plan_error error = plan_layout(elf, &params, out);
    if (error == PLAN_ERR_NO_ROOM && out->image.end > STUB_ENTRY)
        return "a segment ends past 0x1ff00000, where the kernel's link range does";
    if (error == PLAN_ERR_NO_ROOM) return "the stack and its guard gap do not fit above the segments";
    if (error) return plan_error_text(error);
    if (spans_overlap(out->guard_start, out->stack_top, STUB_ENTRY, MESSAGE_AREA_END) ||
        spans_overlap(out->guard_start, out->stack_top, STUB_SLOTS_AT, STARTUP_AT + STARTUP_SIZE) ||
        out->stack_top > STACK_TOP)
        return "the stack does not fit between the kernel's fixed regions";

    for (uint32_t i = 0; i < out->image.run_count; i++)
        if (out->image.runs[i].perms == PERM_ALL)
            return "a page would be both writable and executable, which the kernel forbids";
    return NULL;
}
