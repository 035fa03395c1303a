/* Linked into the probe loader. It enters the kernel with SUM and MXR set, which the kernel must clear, and
 * for some cases with an entry spoiled, which the kernel must refuse. */
#include "kernel/shared/bundle.h"
#include "kernel/shared/handoff.h"
#include "kernel/shared/pt.h"
#include "kernel/shared/riscv.h"
#include "kernel/shared/string.h"

_Noreturn void __real_enter_kernel(unsigned hart_id, struct handoff *handoff, word entry, word satp);
_Noreturn void __wrap_enter_kernel(unsigned hart_id, struct handoff *handoff, word entry, word satp);

static pte *entry_at(paddr root, word va)
{
    return pt_find(&(struct page_table){ phys_to_virt(root), 0 }, va).entry;
}

void __wrap_enter_kernel(unsigned hart_id, struct handoff *handoff, word entry, word satp)
{
    const char *args =
        bundle_part(phys_to_virt(pte_target(*entry_at(handoff->first.root, ANON_AREA))), PART_ARGS).data;
    word alias = physmap_address(pte_target(*entry_at(handoff->kernel_root, KERNEL_CODE)));
    const struct {
        const char *name;
        word va, bits;
    } faults[] = {
        { "audit_refuses_writable_code", KERNEL_CODE, PTE_W },
        { "audit_refuses_writable_alias", alias, PTE_W },
        { "audit_refuses_executable_alias", alias, PTE_X },
        { "audit_refuses_user_bit", KERNEL_STACK_TOP - PAGE_SIZE, PTE_U },
    };
    for (size_t i = 0; i < sizeof faults / sizeof *faults; i++)
        if (!strcmp(args + strlen(args) + 1, faults[i].name))
            entry_at(handoff->kernel_root, faults[i].va)->bits |= faults[i].bits;
    csr_set(sstatus, SSTATUS_SUM | SSTATUS_MXR);
    __real_enter_kernel(hart_id, handoff, entry, satp);
}
