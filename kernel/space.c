#include "kernel/space.h"

#include "kernel/audit.h"
#include "kernel/shared/string.h"
#include "kernel/tlb.h"

struct space kernel_space;

static void *new_table(void *account) { return frame_alloc(account); }

void space_init(struct space *space, struct account *account, unsigned asid, pte *root, void *header)
{
    *space = (struct space){
        .table = { root, asid },
        .account = account,
        .anon = { ANON_AREA, ANON_AREA_END, ANON_AREA },
        .messages = { MESSAGE_AREA, MESSAGE_AREA_END, MESSAGE_AREA },
    };
    space->satp = pt_satp(&space->table);
    pt_share_kernel(&space->table, &kernel_space.table);
    struct pt_slot slot = pt_reach(&space->table, PROCESS_AREA, 0, new_table, account);
    pt_write(&space->table, slot, pte_private(virt_to_phys(header), PERM_R | PERM_W));
    tlb_flush_space(space);
    tlb_renew(space); /* the ASID's last owner may have run anywhere */
}

static void *frame_of(pte entry) { return phys_to_virt(pte_target(entry)); }
static bool owns_frame(pte entry) { return pte_state(entry) == PAGE_OWNED || pte_state(entry) == PAGE_KEPT; }

static void release(struct pt_slot slot, void *account)
{
    pte entry = *slot.entry;
    bool is_dma = pte_state(entry) == PAGE_PINNED && frame_is_ram(pte_target(entry));
    if (pte_is_table(entry) || owns_frame(entry) || is_dma) frame_free(account, frame_of(entry));
}

void space_destroy(struct space *space)
{
    audit_retire(space->table.asid);
    pt_visit(&space->table, 0, USER_AREA_END - 1, release, space->account);
    pt_visit(&space->table, PROCESS_AREA, PROCESS_AREA, release, space->account);
    frame_free(space->account, space->table.root);
}

static void set_slot(struct space *space, struct pt_slot slot, pte value)
{
    bool cacheable = pte_is_valid(*slot.entry) || pte_is_valid(value);
    pt_write(&space->table, slot, value);
    if (!cacheable) return;
    space->version++;
    tlb_flush_page(space, slot.va);
}

void space_set(struct space *space, word va, pte value)
{
    set_slot(space, pt_find(&space->table, va), value);
}

void space_add_tables(struct space *space, word va, word len)
{
    word used = space->account->used;
    for (word at = va & ~(pt_span(1) - 1); at < va + len; at += pt_span(1))
        pt_reach(&space->table, at, 0, new_table, space->account);
    if (space->account->used != used) tlb_flush_space(space);
}

/* Whether a new mapping can go at `va`, with `frames` to pay for besides its tables. */
static enum error check_room(const struct space *space, word va, word len, word frames)
{
    if (pt_next(&space->table, va, va + len).entry) return ERR_BUSY;
    return account_can_pay(space->account, pt_missing_tables(&space->table, va, va + len) + frames)
               ? OK
               : ERR_NO_MEMORY;
}

static bool find_gap(const struct space *space, word start, word end, word len, word *va)
{
    for (*va = start; span_fits(*va, len, end);) {
        struct pt_slot obstacle = pt_next(&space->table, *va, *va + len);
        if (!obstacle.entry) return true;
        *va = obstacle.va + PAGE_SIZE;
    }
    return false;
}

enum error space_find_room(const struct space *space, const struct area *area, word len, word frames,
                           word *va)
{
    if (!find_gap(space, area->last, area->end, len, va) && !find_gap(space, area->start, area->end, len, va))
        return ERR_NO_MEMORY;
    return check_room(space, *va, len, frames);
}

static void reserve(struct space *space, word va, word len, unsigned perms)
{
    space_add_tables(space, va, len);
    FOR_EACH_PAGE (offset, len) space_set(space, va + offset, pte_reserved(perms));
}

static enum error check_arguments(word va, word len, word perms)
{
    return !range_is_valid(va, len) ? ERR_RANGE : !perms_are_legal(perms) ? ERR_INVALID : OK;
}

enum error space_map_anon(struct space *space, word len, word perms, word *va)
{
    word found;
    enum error error = check_arguments(0, len, perms) ?: space_find_room(space, &space->anon, len, 0, &found);
    if (error) return error;
    reserve(space, found, len, perms);
    *va = space->anon.last = found;
    return OK;
}

enum error space_map_fixed(struct space *space, word va, word len, word perms)
{
    enum error error = check_arguments(va, len, perms) ?: check_room(space, va, len, 0);
    if (!error) reserve(space, va, len, perms);
    return error;
}

/* What a range holds. */
struct survey {
    word pages, frames;
    bool busy; /* some page is not the process's to change */
};

static struct survey survey(const struct space *space, word va, word len)
{
    struct survey found = { 0 };
    PT_FOR_EACH (slot, &space->table, va, va + len) {
        found.pages++;
        if (owns_frame(*slot.entry))
            found.frames++;
        else if (pte_state(*slot.entry) != PAGE_RESERVED)
            found.busy = true;
    }
    return found;
}

static enum error check_whole(struct survey found, word len)
{
    return found.busy ? ERR_BUSY : found.pages < len / PAGE_SIZE ? ERR_FAULT : OK;
}

static pte with_perms(pte entry, unsigned perms)
{
    return owns_frame(entry) ? pte_owned(pte_target(entry), perms) : pte_reserved(perms);
}

static void change_perms(struct space *space, word va, word len, unsigned perms)
{
    PT_FOR_EACH (slot, &space->table, va, va + len) set_slot(space, slot, with_perms(*slot.entry, perms));
    if (perms & PERM_X)
        tlb_renew(space);
    else
        tlb_shootdown(space);
}

enum error space_unmap(struct space *space, word va, word len)
{
    if (!range_is_valid(va, len)) return ERR_RANGE;
    if (survey(space, va, len).busy) return ERR_BUSY;
    change_perms(space, va, len, 0); /* no hart may reach a frame by the time it is free */
    PT_FOR_EACH (slot, &space->table, va, va + len) {
        release(slot, space->account);
        set_slot(space, slot, (pte){ 0 });
    }
    return OK;
}

enum error space_protect(struct space *space, word va, word len, word perms)
{
    enum error error = check_arguments(va, len, perms) ?: check_whole(survey(space, va, len), len);
    if (!error) change_perms(space, va, len, perms);
    return error;
}

enum error space_move(struct space *from, word from_va, struct space *to, word to_va, word len, word perms)
{
    enum error error = range_is_valid(from_va, len) ? check_arguments(to_va, len, perms) : ERR_RANGE;
    if (error) return error;
    struct survey found = survey(from, from_va, len);
    error = check_whole(found, len)
                ?: check_room(to, to_va, len, from->account == to->account ? 0 : found.frames);
    if (error) return error;

    account_refund(from->account, found.frames);
    account_charge(to->account, found.frames);
    space_add_tables(to, to_va, len);
    PT_FOR_EACH (slot, &from->table, from_va, from_va + len) {
        space_set(to, to_va + (slot.va - from_va), with_perms(*slot.entry, perms));
        set_slot(from, slot, (pte){ 0 });
    }
    tlb_shootdown(from);
    return OK;
}

enum error space_touch(struct space *space, word va, unsigned perms)
{
    if (va >= USER_AREA_END) return ERR_FAULT;
    struct pt_slot slot = pt_find(&space->table, page_down(va));
    pte entry = *slot.entry;
    if (!pte_is_user(entry) || !pte_allows(entry, perms) || pte_state(entry) == PAGE_LENT) return ERR_FAULT;
    if (pte_state(entry) != PAGE_RESERVED) return OK;

    void *frame = frame_alloc(space->account);
    if (!frame) return ERR_NO_MEMORY;
    set_slot(space, slot, pte_owned(virt_to_phys(frame), pte_perms(entry)));
    if (pte_allows(entry, PERM_X)) tlb_renew(space); /* an instruction cache may hold the frame's past */
    return OK;
}

/* Copies into user memory if `perm` is PERM_W, and otherwise out of it. */
static enum error copy(struct space *space, word va, char *buffer, word len, unsigned perm)
{
    if (!span_fits(va, len, USER_AREA_END)) return ERR_FAULT;
    for (word chunk; len; va += chunk, buffer += chunk, len -= chunk) {
        enum error error = space_touch(space, va, perm);
        if (error) return error;
        pte entry = space_get(space, va);
        if (pte_state(entry) != PAGE_OWNED) return ERR_FAULT;
        char *user = (char *)frame_of(entry) + va % PAGE_SIZE;
        chunk = min_word(len, PAGE_SIZE - va % PAGE_SIZE);
        memcpy(perm == PERM_W ? user : buffer, perm == PERM_W ? buffer : user, chunk);
    }
    return OK;
}

enum error space_copy_in(struct space *space, void *to, word from, word len)
{
    return copy(space, from, to, len, PERM_R);
}

enum error space_copy_out(struct space *space, word to, const void *from, word len)
{
    return copy(space, to, (char *)from, len, PERM_W);
}
