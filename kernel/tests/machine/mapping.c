/* Entries, reservations and the mapping calls. */
#include "kernel/shared/pt.h"
#include "kernel/tests/machine/harness.h"
#include "kernel/tests/machine/probe.h"

enum { FLAG_BITS = 0x3ff, PRESET = PTE_U | PTE_A | PTE_D };

static word flags_at(word va) { return probe(PROBE_ENTRY, va) & FLAG_BITS; }

TEST(entry_bits, PROBE)
{
    MUST(map_fixed(SCRATCH, PAGE_SIZE, RW));
    EXPECT(probe(PROBE_ENTRY, SCRATCH), PRESET | PTE_R | PTE_W);
    *(volatile word *)SCRATCH = 7;
    EXPECT(flags_at(SCRATCH), PRESET | PTE_V | PTE_R | PTE_W);
    MUST(set_flags(SCRATCH, PAGE_SIZE, 0));
    EXPECT(flags_at(SCRATCH), PRESET | PTE_P);
    MUST(set_flags(SCRATCH, PAGE_SIZE, RX));
    EXPECT(flags_at(SCRATCH), PRESET | PTE_V | PTE_R | PTE_X);
    EXPECT(*(volatile word *)SCRATCH, 7);
    MUST(unmap(SCRATCH, PAGE_SIZE));
    EXPECT(probe(PROBE_ENTRY, SCRATCH), 0);
}

TEST(no_page_is_writable_and_executable)
{
    static const word refused[] = { PERM_W, PERM_W | PERM_X, PERM_ALL,
                                    8,      PERM_R | 1 << 4, (word)1 << (XLEN - 1) };
    void *page = new_pages(1);
    handle process;
    MUST(process_create(OWN_BUDGET, &process));
    for (size_t i = 0; i < sizeof refused / sizeof *refused; i++) {
        EXPECT(map_anon(PAGE_SIZE, refused[i], &page), ERR_INVALID);
        EXPECT(map_fixed(SCRATCH, PAGE_SIZE, refused[i]), ERR_INVALID);
        EXPECT(set_flags((word)page, PAGE_SIZE, refused[i]), ERR_INVALID);
        EXPECT(process_map(process, (word)page, SCRATCH, PAGE_SIZE, refused[i]), ERR_INVALID);
    }
}

TEST(reservations_are_backed_when_needed)
{
    enum { PAGES = 64 };
    for (int round = 0; round < 2; round++) { /* the second gets the frames that the first dirtied */
        MUST(map_fixed(SCRATCH, PAGES * PAGE_SIZE, RW));
        word used = used_frames(OWN_BUDGET);
        MUST(random_bytes((void *)SCRATCH + PAGE_SIZE - 1, 2));
        EXPECT(used_frames(OWN_BUDGET), used + 2);
        for (word *at = (word *)SCRATCH + 2 * PAGE_SIZE / WORD_SIZE; (word)at < SCRATCH + PAGES * PAGE_SIZE;
             at++) {
            EXPECT(*at, 0);
            *at = (word)-1;
        }
        EXPECT(used_frames(OWN_BUDGET), used + PAGES);
        MUST(unmap(SCRATCH, PAGES * PAGE_SIZE));
        EXPECT(used_frames(OWN_BUDGET), used);
    }
}

enum { BACKED = 8, ACCESS_SHIFT = 4 };

static word access_page(word how)
{
    MUST(map_fixed(SCRATCH, PAGE_SIZE, RW));
    if (how & BACKED) *(uint32_t *)SCRATCH = 0x00008067; /* ret */
    MUST(set_flags(SCRATCH, PAGE_SIZE, how & PERM_ALL));
    word access = how >> ACCESS_SHIFT;
    (access == PERM_R ? load_from : access == PERM_W ? store_to : jump_to)(SCRATCH);
    return 0;
}

TEST(permissions_are_enforced)
{
    static const word legal[] = { 0, PERM_R, RW, PERM_X, RX };
    static const word faults[] = { [PERM_R] = TRAP_LOAD_FAULT,
                                   [PERM_W] = TRAP_STORE_FAULT,
                                   [PERM_X] = TRAP_FETCH_FAULT };
    for (size_t i = 0; i < sizeof legal / sizeof *legal; i++)
        for (word access = PERM_R; access <= PERM_X; access <<= 1)
            for (word backed = 0; backed <= BACKED; backed += BACKED) {
                word how = legal[i] | backed | access << ACCESS_SHIFT;
                if (!(legal[i] & access))
                    EXPECT_FAULT(access_page, how, faults[access], SCRATCH);
                else if (access == PERM_X && !backed)
                    EXPECT_FAULT(access_page, how, TRAP_ILLEGAL_INSTRUCTION, SCRATCH); /* zeros */
                else
                    EXPECT_EXIT(spawn(access_page, how, NO_HANDLE), 0);
            }
}

TEST(bad_ranges_are_refused_first)
{
    static const struct {
        word va, len;
    } ranges[] = {
        { USER_AREA_END, PAGE_SIZE },        { USER_AREA_END - PAGE_SIZE, 2 * PAGE_SIZE },
        { KERNEL_DATA, PAGE_SIZE },          { PROCESS_AREA, PAGE_SIZE },
        { (word)-PAGE_SIZE, 2 * PAGE_SIZE }, { SCRATCH, -SCRATCH },
        { SCRATCH, (word)-PAGE_SIZE },       { SCRATCH, 0 },
        { SCRATCH + 1, PAGE_SIZE },          { SCRATCH, PAGE_SIZE + 1 },
    };
    word page = (word)new_pages(2);
    for (size_t i = 0; i < sizeof ranges / sizeof *ranges; i++) { /* the other arguments are bad too */
        EXPECT(map_fixed(ranges[i].va, ranges[i].len, PERM_ALL), ERR_RANGE);
        EXPECT(unmap(ranges[i].va, ranges[i].len), ERR_RANGE);
        EXPECT(set_flags(ranges[i].va, ranges[i].len, PERM_ALL), ERR_RANGE);
        EXPECT(process_map(NO_HANDLE, page, ranges[i].va, ranges[i].len, PERM_ALL), ERR_RANGE);
        EXPECT(process_map(NO_HANDLE, ranges[i].va, page, ranges[i].len, PERM_ALL), ERR_RANGE);
    }
}

TEST(page_zero_is_ordinary)
{
    MUST(map_fixed(0, PAGE_SIZE, RW));
    store_to(8);
    MUST(set_flags(0, PAGE_SIZE, PERM_R));
    handle process;
    MUST(process_create(OWN_BUDGET, &process));
    MUST(process_map(process, 0, 0, PAGE_SIZE, RW));
    MUST(map_fixed(0, PAGE_SIZE, RW));
    MUST(unmap(0, PAGE_SIZE));
    EXPECT(set_flags(0, PAGE_SIZE, RW), ERR_FAULT);
}

TEST(failed_calls_change_nothing)
{
    const word middle = SCRATCH + PAGE_SIZE;
    handle process;
    MUST(process_create(OWN_BUDGET, &process));
    MUST(launch_reserve(process, middle, PAGE_SIZE));
    char *gift = memset(new_pages(3), 9, 3 * PAGE_SIZE);
    MUST(map_fixed(middle, PAGE_SIZE, RW));
    *(word *)middle = 5;
    word used = used_frames(OWN_BUDGET);

    EXPECT(map_fixed(SCRATCH - (16 << 20), 32 << 20, PERM_R), ERR_BUSY);
    EXPECT(set_flags(middle, 2 * PAGE_SIZE, 0), ERR_FAULT);
    EXPECT(process_map(process, (word)gift, SCRATCH, 3 * PAGE_SIZE, RW), ERR_BUSY);
    EXPECT(process_map(process, middle, 0, 2 * PAGE_SIZE, RW), ERR_FAULT);
    EXPECT(used_frames(OWN_BUDGET), used);
    EXPECT((*(volatile word *)middle)++, 5);
    EXPECT(gift[0] + gift[3 * PAGE_SIZE - 1], 18);
    MUST(map_fixed(SCRATCH, PAGE_SIZE, RW));
    MUST(process_map(process, (word)gift, SCRATCH, PAGE_SIZE, RW));
}

TEST(map_anon_searches_from_its_last_choice)
{
    word first = (word)new_pages(1);
    word second = (word)new_pages(1);
    EXPECT(second, first + PAGE_SIZE);
    MUST(unmap(first, PAGE_SIZE));
    EXPECT(new_pages(1), second + PAGE_SIZE);
    EXPECT(new_pages((ANON_AREA_END - second) / PAGE_SIZE - 2), second + 2 * PAGE_SIZE);
    EXPECT(new_pages(1), first);
    void *none;
    EXPECT(map_anon(PAGE_SIZE, RW, &none), ERR_NO_MEMORY);
}

/* Leaves this process `spare` frames, and returns the budget that holds the rest. */
static handle tighten(word spare)
{
    struct usage usage;
    handle budget;
    MUST(budget_usage(OWN_BUDGET, &usage));
    MUST(budget_create(usage.limit - usage.used - spare - 1, 0, &budget));
    return budget;
}

/* On Sv39 the range has the same indices in two gigabytes, and needs a middle table for each. */
TEST(missing_tables_are_charged_in_full)
{
#if XLEN == 64
    const word start = (8UL << 30) + (4 << 20), len = (1UL << 30) + PAGE_SIZE, tables = 2 + 513;
#else
    const word start = 0x48000000 - PAGE_SIZE, len = (4 << 20) + 2 * PAGE_SIZE, tables = 3;
#endif
    handle hoard = tighten(tables - 1);
    word used = used_frames(OWN_BUDGET);
    EXPECT(map_fixed(start, len, RW), ERR_NO_MEMORY);
    EXPECT(used_frames(OWN_BUDGET), used);
    MUST(budget_destroy(hoard));

    tighten(tables);
    used = used_frames(OWN_BUDGET);
    MUST(map_fixed(start, len, RW));
    EXPECT(used_frames(OWN_BUDGET), used + tables);
}
