/* The reservation, and the mapping calls against a model with one entry for each guest page. */
#include "support.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    PAGE = RVBOX_PAGE_SIZE,
    PAGES = 256,
    SIZE = PAGES * PAGE,
    FILE_PAGES = 64,
    STEPS = 1500,
    PERMS = RVBOX_READ | RVBOX_WRITE | RVBOX_EXEC
};

struct page {
    bool mapped;
    uint32_t flags;
    uint32_t word;      /* its first */
    uint32_t file_word; /* what the file has there; 0 for an anonymous page */
};

struct model {
    rvbox_sandbox *box;
    unsigned per_host_page, seed;
    int fd;
    struct page pages[PAGES];
};

static unsigned below(struct model *m, unsigned limit) { return rand_r(&m->seed) % limit; }

static uint32_t random_perms(struct model *m)
{
    static const uint32_t choices[] = { 0, RVBOX_READ, RVBOX_READ | RVBOX_WRITE, RVBOX_READ | RVBOX_WRITE,
                                        RVBOX_READ | RVBOX_EXEC };
    return choices[below(m, 5)];
}

static unsigned count_mapped(const struct model *m, unsigned first, unsigned count)
{
    unsigned mapped = 0;
    for (unsigned k = first; k < first + count && k < PAGES; k++) mapped += m->pages[k].mapped;
    return mapped;
}

static bool may_map(const struct model *m, unsigned first, unsigned count)
{
    return first >= m->per_host_page && first + count <= PAGES - m->per_host_page;
}

static void step_map(struct model *m, unsigned first, unsigned count)
{
    rvbox_placement placement = below(m, 3);
    bool of_file = !below(m, 4);
    unsigned offset = below(m, 2) * 16;
    rvbox_mapping mapping = { first * PAGE, count * PAGE, random_perms(m) };
    rvbox_status st = rvbox_map(m->box, &mapping, placement, of_file ? m->fd : -1, offset * PAGE);
    if (placement != RVBOX_ANYWHERE) {
        assert_int_equal(st, !may_map(m, first, count)                                ? RVBOX_ERR_RANGE
                             : placement == RVBOX_AT && count_mapped(m, first, count) ? RVBOX_ERR_EXISTS
                                                                                      : RVBOX_OK);
    } else if (st) {
        assert_int_equal(st, RVBOX_ERR_RANGE);
        unsigned roomy = count + 2 * m->per_host_page;
        for (unsigned k = 0; k < PAGES; k++) assert_true(!may_map(m, k, roomy) || count_mapped(m, k, roomy));
    } else {
        first = mapping.address / PAGE;
        assert_true(may_map(m, first, count) && !count_mapped(m, first, count));
    }
    for (unsigned k = 0; !st && k < count; k++) {
        uint32_t word = of_file ? 1 + offset + k : 0;
        m->pages[first + k] = (struct page){ true, mapping.flags | (of_file ? RVBOX_FILE : 0), word, word };
    }
}

static bool is_one_anonymous_mapping(const struct model *m, unsigned first, unsigned count)
{
    for (unsigned k = first; k < first + count; k++)
        if (k >= PAGES || !m->pages[k].mapped || m->pages[k].file_word ||
            m->pages[k].flags != m->pages[first].flags)
            return false;
    return true;
}

static void step_remap(struct model *m, unsigned first, unsigned count)
{
    unsigned new_first = below(m, PAGES), new_count = 1 + below(m, 24);
    rvbox_placement placement = below(m, 3);
    rvbox_mapping to = { new_first * PAGE, new_count * PAGE, 0 };
    if (!is_one_anonymous_mapping(m, first, count)) return;
    rvbox_status st = rvbox_remap(m->box, first * PAGE, count * PAGE, &to, placement);
    bool fits_in_place = new_count <= count ||
                         (may_map(m, first, new_count) && !count_mapped(m, first + count, new_count - count));
    if (placement == RVBOX_OVER)
        assert_int_equal(!st, may_map(m, new_first, new_count) &&
                                  (new_first >= first + count || first >= new_first + new_count));
    else if (fits_in_place || placement == RVBOX_AT)
        assert_int_equal(!st && to.address == first * PAGE, fits_in_place);
    if (st) return;
    struct page old[PAGES];
    memcpy(old, &m->pages[first], count * sizeof *old);
    memset(&m->pages[first], 0, count * sizeof *old);
    if (placement != RVBOX_OVER) assert_int_equal(count_mapped(m, to.address / PAGE, new_count), 0);
    for (unsigned k = 0; k < new_count; k++)
        m->pages[to.address / PAGE + k] = (struct page){ true, old->flags, k < count ? old[k].word : 0, 0 };
}

static void step(struct model *m)
{
    unsigned first = below(m, PAGES), count = 1 + below(m, below(m, 2) ? 4 : 32), perms = random_perms(m);
    bool whole = count_mapped(m, first, count) == count;
    switch (below(m, 7)) {
    case 0:
    case 1: return step_map(m, first, count);
    case 2:
        assert_int_equal(rvbox_unmap(m->box, first * PAGE, count * PAGE),
                         first + count > PAGES ? RVBOX_ERR_RANGE : RVBOX_OK);
        if (first + count <= PAGES) memset(&m->pages[first], 0, count * sizeof *m->pages);
        return;
    case 3:
        assert_int_equal(rvbox_protect(m->box, first * PAGE, count * PAGE, perms),
                         whole ? RVBOX_OK : RVBOX_ERR_RANGE);
        for (unsigned k = first; whole && k < first + count; k++)
            m->pages[k].flags = (m->pages[k].flags & ~PERMS) | perms;
        return;
    case 4:
        assert_int_equal(rvbox_discard(m->box, first * PAGE, count * PAGE),
                         whole ? RVBOX_OK : RVBOX_ERR_RANGE);
        for (unsigned k = first; whole && k < first + count; k++) m->pages[k].word = m->pages[k].file_word;
        return;
    default: return step_remap(m, first, count);
    }
}

/* Compares a page, and writes a new word to it if it allows that. */
static void check_page(struct model *m, unsigned index)
{
    struct page *page = &m->pages[index];
    uint32_t perms = 0, word, fresh = rand_r(&m->seed);
    for (unsigned k = 0; k < m->per_host_page; k++)
        perms |= m->pages[index - index % m->per_host_page + k].flags & PERMS;
    rvbox_mapping found;
    bool mapped = rvbox_find_mapping(m->box, index * PAGE, &found) && found.address <= index * PAGE;
    assert_int_equal(mapped, page->mapped);
    if (mapped) assert_int_equal(found.flags, page->flags);
    assert_int_equal(!rvbox_read(m->box, index * PAGE, &word, sizeof word), perms != 0);
    if (mapped && perms) assert_int_equal(word, page->word);
    assert_int_equal(!rvbox_write(m->box, index * PAGE, &fresh, sizeof fresh), (perms & RVBOX_WRITE) != 0);
    if (mapped && perms & RVBOX_WRITE) page->word = fresh;
}

static void follow_the_model(uint32_t page_size)
{
    static struct model m;
    if (page_size < (uint32_t)getpagesize()) skip();
    m = (struct model){ .per_host_page = page_size / PAGE,
                        .seed = page_size,
                        .fd = memfd_create("pages", 0) };
    for (uint32_t k = 1; k <= FILE_PAGES; k++)
        assert_int_equal(pwrite(m.fd, &k, sizeof k, (k - 1) * PAGE), sizeof k);
    assert_ok(rvbox_sandbox_new(&(rvbox_sandbox_config){ SIZE, .page_size = page_size }, &m.box));
    for (int k = 0; k < STEPS; k++) {
        step(&m);
        for (unsigned index = below(&m, 8); index < PAGES; index += 8) check_page(&m, index);
    }
    bool executable = false;
    uintptr_t base = (uintptr_t)rvbox_host_address(m.box, 0, 0);
    assert_true(count_mappings(base, base + SIZE, &executable) > 1 && !executable);
    for (uintptr_t at = base - 64 * KIB; at < base + SIZE + 64 * KIB; at += page_size)
        assert_int_equal(msync((void *)at, page_size, MS_ASYNC), 0);
    rvbox_sandbox_free(m.box);
    close(m.fd);
}

static void mappings_follow_the_model_at_4_kib(void) { follow_the_model(4 * KIB); }
static void mappings_follow_the_model_at_16_kib(void) { follow_the_model(16 * KIB); }
static void mappings_follow_the_model_at_64_kib(void) { follow_the_model(64 * KIB); }

static void the_budget_counts_real_mappings(void)
{
    enum { BUDGET = 100, STRIDE = 128 * KIB };
    rvbox_sandbox *box;
    assert_ok(rvbox_sandbox_new(&(rvbox_sandbox_config){ MEMORY_SIZE, .max_mappings = BUDGET }, &box));
    uintptr_t base = (uintptr_t)rvbox_host_address(box, 0, 0);
    for (uint64_t k = 0; k < 10 * BUDGET; k++) /* neighbours, which the kernel merges */
        assert_ok(rvbox_map(box, &(rvbox_mapping){ MIB + k * STRIDE, STRIDE, RVBOX_WRITE }, RVBOX_AT, -1, 0));
    rvbox_status st = RVBOX_OK;
    for (uint64_t k = 0; !st && k < 10 * BUDGET; k++)
        st = rvbox_protect(box, MIB + k * STRIDE, STRIDE / 2, RVBOX_READ);
    assert_status(st, RVBOX_ERR_LIMIT, "budget of 100 host mappings");
    assert_in_range(count_mappings(base, base + MEMORY_SIZE, NULL), BUDGET - 4, BUDGET);
    assert_ok(rvbox_unmap(box, MIB, 10 * STRIDE));
    assert_ok(rvbox_map(box, &(rvbox_mapping){ 0, STRIDE, RVBOX_WRITE }, RVBOX_ANYWHERE, -1, 0));
    rvbox_sandbox_free(box);
}

static void the_base_is_random_and_aligned(void)
{
    static const uint64_t sizes[] = { MIB, MEMORY_SIZE, UINT64_C(1) << 40 };
    for (size_t s = 0; s < (sanitized ? 2 : 3); s++) {
        uintptr_t all = UINTPTR_MAX, any = 0;
        for (int k = 0; k < 32; k++) {
            rvbox_sandbox *box;
            assert_ok(rvbox_sandbox_new(&(rvbox_sandbox_config){ .size = sizes[s] }, &box));
            uintptr_t base = (uintptr_t)rvbox_host_address(box, 0, 0);
            all &= base;
            any |= base;
            rvbox_sandbox_free(box);
        }
        assert_int_equal(any % (s ? MEMORY_SIZE : MIB), 0);
        assert_true(sanitized || __builtin_popcountll(any & ~all) >= 6);
    }
    rvbox_sandbox *box;
    assert_status(rvbox_sandbox_new(&(rvbox_sandbox_config){ .size = 3 * MIB }, &box), RVBOX_ERR_ARGUMENT,
                  "power of two");
    assert_status(rvbox_sandbox_new(&(rvbox_sandbox_config){ 64 * KIB, .page_size = 64 * KIB }, &box),
                  RVBOX_ERR_ARGUMENT, "do not suit");
}

int test_mappings(void)
{
    const struct CMUnitTest tests[] = {
        TEST(mappings_follow_the_model_at_4_kib),  TEST(mappings_follow_the_model_at_16_kib),
        TEST(mappings_follow_the_model_at_64_kib), TEST(the_budget_counts_real_mappings),
        TEST(the_base_is_random_and_aligned),
    };
    return cmocka_run_group_tests_name("mappings", tests, NULL, NULL);
}
