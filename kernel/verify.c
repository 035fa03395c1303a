#include "kernel/verify.h"

#include "kernel/hart.h"
#include "kernel/shared/board.h"
#include "kernel/shared/riscv.h"
#include "kernel/space.h"

void verify_hart(void)
{
    ASSERT(!(csr_read(sstatus) & (SSTATUS_SUM | SSTATUS_MXR)));
    unsigned bits = hart_asid_bits();
    if (MAX_PID >> bits)
        panic("hart %u has %u ASID bits, too few for %u processes", this_hart()->id, bits, MAX_PID);
}

static void verify_leaf(struct pt_slot slot, void *code_pages)
{
    pte entry = *slot.entry;
    if (pte_is_table(entry)) return;
    if (pte_is_user(entry)) panic("W^X audit: 0x%lx is open to user mode", slot.va);
    if (!pte_is_global(entry)) panic("W^X audit: 0x%lx is not global", slot.va);

    bool is_code_or_constant = slot.va >= KERNEL_CODE && slot.va < KERNEL_DATA;
    if (!is_code_or_constant) {
        if (pte_allows(entry, PERM_X))
            panic("W^X audit: 0x%lx is executable, and is not kernel code", slot.va);
        return;
    }
    if (pte_allows(entry, PERM_W)) panic("W^X audit: the code at 0x%lx is writable", slot.va);
    pte alias = space_get(&kernel_space, (word)phys_to_virt(pte_target(entry)));
    if (pte_perms(alias) != PERM_R) panic("W^X audit: the alias of 0x%lx is not read-only", slot.va);
    *(unsigned *)code_pages += pte_allows(entry, PERM_X);
}

void verify_kernel_half(void)
{
    unsigned code_pages = 0;
    pt_visit(&kernel_space.table, PHYSMAP_BASE, (word)-1, verify_leaf, &code_pages);
    board_log("W^X audit passed: %u pages of code, none writable at any address", code_pages);
}
