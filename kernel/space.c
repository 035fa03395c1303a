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

static void release(struct space *space, pte entry)
{
    bool is_dma = pte_state(entry) == PAGE_PINNED && frame_is_ram(pte_target(entry));
    if (owns_frame(entry) || is_dma) frame_free(space->account, frame_of(entry));
}

bool space_reap(struct space *space)
{
    audit_retire(space->table.asid);
    pte *table = pt_prune(&space->table);
    for (word i = 0; i < PT_ENTRIES; i++)
        if (!pte_is_empty(table[i])) release(space, table[i]);
    frame_free(space->account, table);
    return table == space->table.root;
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

/* Searches from the area's last choice, and then from its start. */
static enum error find_gap(const struct space *space, const struct area *area, word len, struct search *s)
{
    if (!s->va) s->va = area->last;
    for (word pages = 0; s->free_len < len; pages++) {
        if (pages == STEP_PAGES) return ERR_AGAIN;
        if (!span_fits(s->va, len, area->end)) {
            if (s->has_wrapped) return ERR_NO_MEMORY;
            *s = (struct search){ area->start, 0, true };
        } else if (pte_is_empty(space_get(space, s->va + s->free_len))) {
            s->free_len += PAGE_SIZE;
        } else {
            s->va += s->free_len + PAGE_SIZE;
            s->free_len = 0;
        }
    }
    return OK;
}

enum error space_find_room(const struct space *space, const struct area *area, word len, word frames,
                           word *va)
{
    struct search search = { 0 };
    enum error error;
    while ((error = find_gap(space, area, len, &search)) == ERR_AGAIN) continue;
    if (error) return error;
    *va = search.va;
    return account_can_pay(space->account, pt_missing_tables(&space->table, *va, *va + len) + frames)
               ? OK
               : ERR_NO_MEMORY;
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

void space_discard(struct space *space, word va, word len)
{
    change_perms(space, va, len, 0); /* no hart may reach a frame by the time it is free */
    PT_FOR_EACH (slot, &space->table, va, va + len) {
        release(space, *slot.entry);
        set_slot(space, slot, (pte){ 0 });
    }
}

/* Every mapping call takes pages from one place to another. Without `from` they are new, without `to` they
 * are freed, and if the two are the same only the permissions change. */
struct change {
    struct space *from, *to;
    word from_va, to_va, len, perms;
};

/* Adds what a part of the change would meet and cost to `found`. */
static void survey(const struct change *c, word offset, word len, struct survey *found)
{
    if (c->from) {
        word pages = 0;
        PT_FOR_EACH (slot, &c->from->table, c->from_va + offset, c->from_va + offset + len) {
            pages++;
            if (owns_frame(*slot.entry))
                found->frames++;
            else if (pte_state(*slot.entry) != PAGE_RESERVED)
                found->is_busy = true;
        }
        found->has_holes |= pages < len / PAGE_SIZE;
    }
    if (c->to && c->to != c->from) {
        const struct page_table *table = &c->to->table;
        word va = c->to_va + offset;
        word counted = offset ? va - PAGE_SIZE : va; /* the part before may need some of the same tables */
        found->is_taken |= pt_next(table, va, va + len).entry != NULL;
        found->tables += pt_missing_tables(table, counted, va + len) - pt_missing_tables(table, counted, va);
    }
}

static enum error judge(const struct change *c, const struct survey *found)
{
    if (found->is_busy) return ERR_BUSY;
    if (!c->to) return OK;
    if (found->has_holes) return ERR_FAULT;
    if (found->is_taken) return ERR_BUSY;
    word frames = c->from && c->from->account != c->to->account ? found->frames : 0;
    return account_can_pay(c->to->account, found->tables + frames) ? OK : ERR_NO_MEMORY;
}

static void move(struct space *from, word from_va, struct space *to, word to_va, word len, unsigned perms)
{
    PT_FOR_EACH (slot, &from->table, from_va, from_va + len) {
        account_refund(from->account, owns_frame(*slot.entry));
        account_charge(to->account, owns_frame(*slot.entry));
        space_set(to, to_va + (slot.va - from_va), with_perms(*slot.entry, perms));
        set_slot(from, slot, (pte){ 0 });
    }
    tlb_shootdown(from);
}

/* Walks once for each table, since every stack is thousands of pages. No hart caches a reservation. */
static void reserve(struct space *space, word va, word len, unsigned perms)
{
    for (word end = va + len; va < end;) {
        pte *entry = pt_find(&space->table, va).entry;
        word stop = min_word(end, (va | (pt_span(1) - 1)) + 1);
        for (; va < stop; va += PAGE_SIZE)
            pt_write(&space->table, (struct pt_slot){ entry++, va, 0 }, pte_reserved(perms));
    }
}

static void apply(const struct change *c, word offset, word len)
{
    word from_va = c->from_va + offset;
    word to_va = c->to_va + offset;
    if (!c->to) {
        space_discard(c->from, from_va, len);
    } else if (c->to == c->from) {
        change_perms(c->to, to_va, len, c->perms);
    } else {
        space_add_tables(c->to, to_va, len);
        if (c->from)
            move(c->from, from_va, c->to, to_va, len, c->perms);
        else
            reserve(c->to, to_va, len, c->perms);
    }
}

/* A change of several steps is surveyed whole before any of it is made. Each step is surveyed again as it is
 * made, because loans and other spenders of the budget do not wait. */
static enum error step(const struct change *c)
{
    if (!range_is_valid(c->from_va, c->len) || !range_is_valid(c->to_va, c->len)) return ERR_RANGE;
    struct progress *p = &(c->from ?: c->to)->progress;
    if (!perms_are_legal(c->perms) || p->done >= c->len) return ERR_INVALID;
    word offset = p->done;
    word len = min_word(c->len - offset, STEP_PAGES * PAGE_SIZE);
    p->done += len;

    if (len < c->len && !p->is_surveyed) {
        survey(c, offset, len, &p->survey);
        if (p->done < c->len) return ERR_AGAIN;
        p->is_surveyed = true;
        p->done = 0;
        return judge(c, &p->survey) ?: ERR_AGAIN;
    }
    struct survey found = { 0 };
    survey(c, offset, len, &found);
    enum error error = judge(c, &found);
    if (error) return error;
    apply(c, offset, len);
    return p->done < c->len ? ERR_AGAIN : OK;
}

enum error space_map_anon(struct space *space, word len, word perms, word *va)
{
    if (!range_is_valid(0, len)) return ERR_RANGE;
    if (!perms_are_legal(perms)) return ERR_INVALID;
    struct search *search = &space->progress.search;
    enum error error =
        find_gap(space, &space->anon, len, search) ?: space_map_fixed(space, search->va, len, perms);
    if (!error) *va = space->anon.last = search->va;
    return error;
}

enum error space_map_fixed(struct space *space, word va, word len, word perms)
{
    return step(&(struct change){ NULL, space, va, va, len, perms });
}

enum error space_unmap(struct space *space, word va, word len)
{
    return step(&(struct change){ space, NULL, va, va, len, 0 });
}

enum error space_protect(struct space *space, word va, word len, word perms)
{
    return step(&(struct change){ space, space, va, va, len, perms });
}

enum error space_move(struct space *from, word from_va, struct space *to, word to_va, word len, word perms)
{
    return step(&(struct change){ from, to, from_va, to_va, len, perms });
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
