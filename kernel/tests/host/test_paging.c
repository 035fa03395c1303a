/* The kernel's own page-table and mapping code, built for one width, against an array of pages. Its steps
 * are shorter than the kernel's, so that most calls take several. */
#include "abi/tests/seeded.h"
#include "abi/tests/unit.h"
#include "kernel/tlb.h"

enum { POOL_FRAMES = 256, ISLAND_PAGES = 12, RW = PERM_R | PERM_W };
#define POOL_ADDRESS 0xc0000000

/* The machine: a pool of frames, and no TLB. */

static _Alignas(PAGE_SIZE) char pool[POOL_FRAMES][PAGE_SIZE];
static bool taken[POOL_FRAMES];

void *phys_to_virt(paddr address) { return pool[0] + (address.pa - POOL_ADDRESS); }
paddr virt_to_phys(const void *pointer)
{
    return (paddr){ POOL_ADDRESS + ((const char *)pointer - pool[0]) };
}
bool frame_is_ram(paddr address) { return address.pa >= POOL_ADDRESS; }

void account_charge(struct account *account, word amount)
{
    assert_true(account_can_pay(account, amount));
    account->used += amount;
}

void account_refund(struct account *account, word amount) { account->used -= amount; }

void *frame_alloc(struct account *account)
{
    if (!account_can_pay(account, 1)) return NULL;
    bool *slot = memchr(taken, false, sizeof taken);
    *slot = true;
    account->used++;
    return memset(pool[slot - taken], 0, PAGE_SIZE);
}

void frame_free(struct account *account, void *frame)
{
    size_t number = ((char *)frame - pool[0]) / PAGE_SIZE;
    assert_true(taken[number]);
    taken[number] = false;
    account->used--;
}

void tlb_flush_page(struct space *space, word va) { (void)space, (void)va; }
void tlb_flush_space(struct space *space) { (void)space; }
void tlb_shootdown(struct space *space) { (void)space; }
void tlb_renew(struct space *space) { (void)space; }

/* The model. Calls stay within islands of pages that straddle each kind of boundary. */

static const word islands[] = {
    0,
    0x400000 - 5 * PAGE_SIZE,
    0x40000000 - 6 * PAGE_SIZE,
    0x40400000 - 5 * PAGE_SIZE, /* the second's indices, in another gigabyte */
    USER_AREA_END - ISLAND_PAGES *PAGE_SIZE,
};

struct page {
    bool mapped, backed;
    unsigned perms;
    char content;
};

struct world {
    struct space space;
    struct account account;
    struct page pages[COUNT(islands)][ISLAND_PAGES];
    word tables[4 * COUNT(islands)]; /* each named by its first address plus its level */
    unsigned table_count;
};

struct span {
    struct world *world;
    struct page *pages;
    word va, count;
};

/* Counts the tables that a span lacks, and records them if `add`. */
static word model_tables(struct span span, bool add)
{
    struct world *w = span.world;
    unsigned count = w->table_count;
    for (word i = 0; i < span.count; i++)
        for (int level = 1; level < LEVELS; level++) {
            word name =
                align_down(span.va + i * PAGE_SIZE, (uint64_t)PAGE_SIZE << INDEX_BITS * level) + level;
            unsigned at = 0;
            while (at < count && w->tables[at] != name) at++;
            if (at == count) w->tables[count++] = name;
        }
    word missing = count - w->table_count;
    if (add) w->table_count = count;
    return missing;
}

static word count_pages(struct span span, bool backed)
{
    word count = 0;
    for (word i = 0; i < span.count; i++) count += backed ? span.pages[i].backed : span.pages[i].mapped;
    return count;
}

static bool is_legal(unsigned perms)
{
    return perms != PERM_W && perms != (PERM_W | PERM_X) && perms != PERM_ALL;
}

static enum error model_map(struct span to, unsigned perms, word frames)
{
    if (count_pages(to, false)) return ERR_BUSY;
    if (to.world->account.used + model_tables(to, false) + frames > to.world->account.limit)
        return ERR_NO_MEMORY;
    model_tables(to, true);
    for (word i = 0; i < to.count; i++) to.pages[i] = (struct page){ .mapped = true, .perms = perms };
    return OK;
}

static enum error model_protect(struct span span, unsigned perms)
{
    if (count_pages(span, false) < span.count) return ERR_FAULT;
    for (word i = 0; i < span.count; i++) span.pages[i].perms = perms;
    return OK;
}

static enum error model_move(struct span from, struct span to, unsigned perms)
{
    enum error error =
        count_pages(from, false) < from.count ? ERR_FAULT : model_map(to, perms, count_pages(from, true));
    if (error) return error;
    memcpy(to.pages, from.pages, from.count * sizeof *from.pages);
    memset(from.pages, 0, from.count * sizeof *from.pages);
    return model_protect(to, perms);
}

static enum error model_write(struct span span, char content)
{
    struct page *page = span.pages;
    if (!(page->perms & PERM_W)) return ERR_FAULT;
    if (!page->backed && span.world->account.used == span.world->account.limit) return ERR_NO_MEMORY;
    page->backed = true;
    page->content = content;
    return OK;
}

/* Translates as the privileged specification does, with none of the kernel's code. Returns the last entry
 * read. */
static word hardware_walk(const struct space *space, word va)
{
    const word *table = (const word *)space->table.root;
    for (int level = LEVELS - 1;; level--) {
        word entry = table[(va >> (12 + INDEX_BITS * level)) % (1 << INDEX_BITS)];
        if (level == 0 || !entry) return entry;
        assert_int_equal(entry & 0x3ff, 1);
        table = phys_to_virt((paddr){ entry >> 10 << 12 });
    }
}

static void compare(const struct world *w)
{
    word frames = 0;
    for (size_t island = 0; island < COUNT(islands); island++)
        for (word i = 0; i < ISLAND_PAGES; i++) {
            const struct page *page = &w->pages[island][i];
            word entry = hardware_walk(&w->space, islands[island] + i * PAGE_SIZE);
            word state = !page->backed ? 0 : page->perms ? 0x001 : 0x200;
            assert_int_equal(entry & 0x3ff, page->mapped ? 0xd0 | page->perms << 1 | state : 0);
            if (page->backed)
                assert_int_equal(*(char *)phys_to_virt((paddr){ entry >> 10 << 12 }), page->content);
            frames += page->backed;
        }
    assert_int_equal(w->account.used, SPACE_FRAMES + w->table_count + frames);
}

static struct span random_span(uint64_t *random, struct world *w, word count)
{
    size_t island = seeded_below(random, COUNT(islands));
    word first = seeded_below(random, ISLAND_PAGES + 1 - count);
    return (struct span){ w, &w->pages[island][first], islands[island] + first * PAGE_SIZE, count };
}

static enum error random_call(uint64_t *random, struct world *w, struct world *other)
{
    struct span span =
        random_span(random, w, 1 + seeded_below(random, seeded_below(random, 2) ? 3 : ISLAND_PAGES));
    struct span to = random_span(random, other, span.count);
    word len = span.count * PAGE_SIZE;
    unsigned perms = seeded_below(random, 2) ? RW : seeded_below(random, 8);
    char content = (char)seeded_below(random, 100);
    enum error want = OK;
    enum error got;
    switch (seeded_below(random, 8)) {
    case 0:
    case 1:
        want = is_legal(perms) ? model_map(span, perms, 0) : ERR_INVALID;
        while ((got = space_map_fixed(&w->space, span.va, len, perms)) == ERR_AGAIN) continue;
        break;
    case 2:
        memset(span.pages, 0, span.count * sizeof *span.pages);
        while ((got = space_unmap(&w->space, span.va, len)) == ERR_AGAIN) continue;
        break;
    case 3:
        want = is_legal(perms) ? model_protect(span, perms) : ERR_INVALID;
        while ((got = space_protect(&w->space, span.va, len, perms)) == ERR_AGAIN) continue;
        break;
    case 4:
        want = is_legal(perms) ? model_move(span, to, perms) : ERR_INVALID;
        while ((got = space_move(&w->space, span.va, &other->space, to.va, len, perms)) == ERR_AGAIN)
            continue;
        break;
    default: want = model_write(span, content); got = space_copy_out(&w->space, span.va, &content, 1);
    }
    w->space.progress = (struct progress){ 0 };
    assert_int_equal(got, want);
    return got;
}

static void mapping_calls_agree_with_the_model(void **state)
{
    (void)state;
    static pte kernel_root[PT_ENTRIES];
    static struct world worlds[2];
    kernel_space.table.root = kernel_root;
    uint64_t random = 1;
    unsigned outcomes = 0;
    for (int life = 0; life < 200; life++) {
        for (struct world *w = worlds; w < worlds + 2; w++) {
            *w = (struct world){ .account.limit = SPACE_FRAMES + seeded_below(&random, 40) };
            space_init(&w->space, &w->account, FIRST_PID, frame_alloc(&w->account), pool[POOL_FRAMES - 1]);
        }
        for (int call = 0; call < 400; call++) {
            outcomes |= 1U << random_call(&random, &worlds[call & 1], &worlds[~call & 1]);
            compare(&worlds[0]);
            compare(&worlds[1]);
        }
        for (struct world *w = worlds; w < worlds + 2; w++)
            while (!space_reap(&w->space)) continue;
        assert_null(memchr(taken, true, sizeof taken));
    }
    assert_int_equal(outcomes,
                     1 << OK | 1 << ERR_INVALID | 1 << ERR_NO_MEMORY | 1 << ERR_BUSY | 1 << ERR_FAULT);
}

static void entries_are_encoded_as_specified(void **state)
{
    (void)state;
    paddr frame = { 0x80123000 };
    assert_int_equal(pte_owned(frame, RW).bits, 0x20048cd7);
    assert_int_equal(pte_owned(frame, 0).bits, 0x20048ed0);
    assert_int_equal(pte_with_state(pte_owned(frame, RW), PAGE_LENT).bits, 0x20048dd6);
    assert_int_equal(pte_with_state(pte_owned(frame, RW), PAGE_BORROWED).bits, 0x20048dd7);
    assert_int_equal(pte_global(frame, PERM_R | PERM_X).bits, 0x20048ceb);
    assert_int_equal(pte_reserved(PERM_R).bits, 0xd2);
    assert_int_equal(pte_target(pte_owned(frame, RW)).pa, frame.pa);
    assert_int_equal(pt_satp(&(struct page_table){ (pte *)pool[1], MAX_PID }),
                     XLEN == 64 ? 0x801ff000000c0001 : 0xffcc0001);
}

static void missing_tables_are_counted_by_address(void **state)
{
    (void)state;
    static pte root[PT_ENTRIES];
    const struct page_table empty = { root, FIRST_PID };
    assert_int_equal(pt_missing_tables(&empty, 0, USER_AREA_END), XLEN == 64 ? 256 + 256 * 512 : 512);
    assert_int_equal(pt_missing_tables(&empty, 0x400000, 0x40401000), XLEN == 64 ? 2 + 513 : 257);
}

UNIT_MAIN(cmocka_unit_test(mapping_calls_agree_with_the_model),
          cmocka_unit_test(entries_are_encoded_as_specified),
          cmocka_unit_test(missing_tables_are_counted_by_address))
