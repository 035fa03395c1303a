#include "bootstrap/stub/placement.h"

#include "kernel/shared/layout.h"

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
        .stack_top = stack_top,
        .stack_size = stack_size,
        .guard_size = STACK_GUARD_SIZE,
        .heap_end = STUB_ENTRY,
    };
    enum plan_error error = plan_layout(elf, &params, out);
    if (error == PLAN_ERR_NO_ROOM && out->image.end > STUB_ENTRY)
        return "a segment ends past 0x1ff00000, where the kernel's link range does";
    if (error == PLAN_ERR_NO_ROOM) return "a segment leaves no guard gap under the stack";
    if (error) return plan_error_text(error);

    for (uint32_t i = 0; i < out->image.run_count; i++)
        if (out->image.runs[i].perms == PERM_ALL)
            return "a page would be both writable and executable, which the kernel forbids";
    return NULL;
}
