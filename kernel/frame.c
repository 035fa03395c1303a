#include "kernel/frame.h"

#include "kernel/audit.h"
#include "kernel/shared/board.h"
#include "kernel/shared/string.h"

static struct region ram;
static word *in_use; /* a bit for each frame */
static word frame_count, free_count;
static word lowest_free; /* no frame below this one is free */

void *phys_to_virt(paddr address) { return (void *)physmap_address(address); }
paddr virt_to_phys(const void *pointer) { return (paddr){ (word)pointer - physmap_address((paddr){ 0 }) }; }

void account_charge(struct account *account, word amount)
{
    ASSERT(account_can_pay(account, amount));
    account->used += amount;
}

void account_refund(struct account *account, word amount)
{
    ASSERT(amount <= account->used);
    account->used -= amount;
}

static word number_of(paddr address) { return (address.pa - ram.start) / PAGE_SIZE; }
static word bit_of(word frame) { return (word)1 << frame % XLEN; }
static bool is_free(word frame) { return !(in_use[frame / XLEN] & bit_of(frame)); }

static void mark_used(word frame)
{
    in_use[frame / XLEN] |= bit_of(frame);
    free_count--;
}

void frame_init(const struct handoff *boot)
{
    ram = boot->ram;
    in_use = phys_to_virt(boot->frame_bitmap);
    free_count = frame_count = number_of((paddr){ ram.end });
    for (const struct region *r = boot->reserved; r < boot->reserved + MAX_RESERVED; r++)
        for (paddr at = { r->start }; at.pa < r->end; at.pa += PAGE_SIZE)
            if (is_free(number_of(at))) mark_used(number_of(at));
}

word frame_free_count(void) { return free_count; }

bool frame_is_ram(paddr address) { return address.pa >= ram.start && address.pa < ram.end; }

/* The first free frame at or after `frame`, or the frame count. */
static word next_free(word frame)
{
    while (frame < frame_count && !is_free(frame))
        frame = ~in_use[frame / XLEN] ? frame + 1 : (frame | (XLEN - 1)) + 1;
    return frame;
}

static void *take(struct account *account, word first, word count)
{
    account_charge(account, count);
    for (word i = 0; i < count; i++) mark_used(first + i);
    return memset(phys_to_virt((paddr){ ram.start + first * PAGE_SIZE }), 0, count * PAGE_SIZE);
}

void *frame_alloc(struct account *account)
{
    if (!account_can_pay(account, 1)) return NULL;
    word frame = next_free(lowest_free);
    ASSERT(frame < frame_count);
    lowest_free = frame + 1;
    return take(account, frame, 1);
}

void *frame_alloc_run(struct account *account, word count)
{
    if (!account_can_pay(account, count)) return NULL;
    for (word first = next_free(lowest_free); count <= frame_count - first;) {
        word len = 1;
        while (len < count && is_free(first + len)) len++;
        if (len == count) return take(account, first, count);
        first = next_free(first + len);
    }
    return NULL;
}

void frame_free(struct account *account, void *frame)
{
    word number = number_of(virt_to_phys(frame));
    ASSERT(number < frame_count && !is_free(number));
    audit_other_harts();
    in_use[number / XLEN] &= ~bit_of(number);
    free_count++;
    lowest_free = min_word(lowest_free, number);
    account_refund(account, 1);
}
