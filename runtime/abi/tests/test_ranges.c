#include "abi/ranges.h"
#include "abi/tests/seeded.h"
#include "abi/tests/unit.h"

enum { UNITS = 48, FREE = 0xff };

static uint32_t model[UNITS];

static bool model_is_free(uint64_t start, uint64_t end)
{
    while (start < end && model[start] == FREE) start++;
    return start >= end;
}

static void check_contents(const struct ranges *set)
{
    size_t runs = 0;
    for (uint64_t at = 0; at < UNITS; at++) {
        const struct range *found = ranges_find(set, at);
        assert_int_equal(found ? found->attrs : FREE, model[at]);
        assert_int_equal(!ranges_next(set, at), model_is_free(at, UNITS));
        runs += model[at] != FREE && (at == 0 || model[at - 1] != model[at]);
    }
    assert_int_equal(set->count, runs);
}

static void check_queries(const struct ranges *set, uint64_t start, uint64_t end, uint32_t attrs,
                          uint64_t len)
{
    bool covered = true;
    uint64_t lowest = UNITS, highest = UNITS, found;
    for (uint64_t at = start; at < end; at++) {
        covered &= model[at] != FREE && (model[at] & attrs) == attrs;
        if (at + len > end || !model_is_free(at, at + len)) continue;
        highest = at;
        if (lowest == UNITS) lowest = at;
    }
    assert_int_equal(ranges_is_free(set, start, end), model_is_free(start, end));
    assert_int_equal(ranges_covers(set, start, end, attrs), covered);
    assert_int_equal(ranges_gap_up(set, start, end, len, &found) ? found : UNITS, lowest);
    assert_int_equal(ranges_gap_down(set, start, end, len, &found) ? found : UNITS, highest);
}

static void agrees_with_an_array(void **state)
{
    (void)state;
    struct range storage[10];
    struct ranges set = { storage, 0, COUNT(storage) };
    uint64_t random = 1;
    unsigned refusals = 0;
    for (int at = 0; at < UNITS; at++) model[at] = FREE;
    for (int round = 0; round < 50000; round++) {
        uint64_t start = seeded_below(&random, UNITS);
        uint64_t end = start + seeded_below(&random, UNITS + 1 - start) / (1 + round % 4);
        uint32_t attrs = seeded_below(&random, 3) ? seeded_below(&random, 4) : FREE;
        check_queries(&set, start, end, attrs & 3, 1 + seeded_below(&random, 6));
        if (attrs == FREE ? ranges_clear(&set, start, end) : ranges_set(&set, start, end, attrs)) {
            while (start < end) model[start++] = attrs;
        } else {
            assert_true(set.count + RANGES_MAX_GROWTH > set.capacity);
            refusals++;
        }
        check_contents(&set);
    }
    assert_true(refusals > 0);
}

UNIT_MAIN(cmocka_unit_test(agrees_with_an_array))
