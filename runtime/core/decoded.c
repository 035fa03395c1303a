#include "core/decoded.h"

#include <sys/mman.h>

struct decoded_pages *decoded_new(void)
{
    void *pages = mmap(NULL, sizeof(struct decoded_pages), PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
    return pages == MAP_FAILED ? NULL : pages;
}

void decoded_free(struct decoded_pages *pages)
{
    if (pages) munmap(pages, sizeof *pages);
}

void decoded_forget(struct decoded_pages *pages)
{
    while (pages->count) pages->table[pages->indices[--pages->count]].slots = NULL;
}

struct slot *decoded_find(rvbox_hart *hart, uint64_t address)
{
    struct decoded_pages *pages = hart->decoded;
    if (pages->count == MAX_DECODED_PAGES) decoded_forget(pages);
    size_t index = decoded_index(address);
    for (; pages->table[index].slots; index = (index + 1) % (2 * MAX_DECODED_PAGES))
        if (pages->table[index].address == address) return pages->table[index].slots;
    rvbox_sandbox *box = hart->box;
    pthread_mutex_lock(&box->lock);
    bool may_execute = sandbox_page_perms(box, address & box->mask) & PERM_X;
    /* The page's last instruction may run into the next. */
    for (uint64_t at = address; may_execute && at <= address + RVBOX_PAGE_SIZE; at += RVBOX_PAGE_SIZE)
        box->has_decoded_mutable |=
            sandbox_page_perms(box, at & box->mask) & PERM_X && sandbox_page_is_mutable(box, at & box->mask);
    pthread_mutex_unlock(&box->lock);
    if (!may_execute) return NULL;

    struct slot *slots = pages->storage[pages->count];
    if (pages->count < pages->touched)
        memset(slots, 0, sizeof pages->storage[0]);
    else
        pages->touched++;
    slots[PAGE_SLOTS].handler = slots[PAGE_SLOTS + 1].handler = HANDLER_NEXT_PAGE;
    pages->indices[pages->count++] = index;
    pages->table[index] = (struct decoded_page){ address, slots };
    return slots;
}

bool instruction_stores(rvbox_sandbox *box, uint64_t pc)
{
    uint32_t word = 0;
    if (!rvbox_read(box, pc, &word, 2) && insn_length(word) == 4) rvbox_read(box, pc, &word, 4);
    return format_properties(decode(word).format) & WRITES_MEMORY;
}
