/* The stub's planning, against a model and against the hosted runtime's. */
#include "abi/tests/random_program.h"
#include "abi/tests/unit.h"
#include "bootstrap/stub/placement.h"
#include "kernel/shared/block.h"

enum { STACK_SIZE = 8 << 20 };

static struct plan plan;

static bool model_accepts(const struct elf_program *elf, uint64_t stack_bottom)
{
    const uint64_t forbidden[][2] = { { 0, PAGE_SIZE },
                                      { STUB_ENTRY, UINT64_MAX },
                                      { stack_bottom - STACK_GUARD_SIZE, UINT64_MAX } };
    for (uint64_t page = align_down(elf->load[0].vaddr, PAGE_SIZE); page < program_end(elf);
         page += PAGE_SIZE) {
        uint32_t perms = modelled_perms(elf, page, PAGE_SIZE);
        if (perms & PERM_W && perms & PERM_X) return false;
        for (size_t i = 0; i < COUNT(forbidden); i++)
            if (page >= forbidden[i][0] && page < forbidden[i][1]) return false;
    }
    return true;
}

static void refuses_what_the_model_refuses(void **state)
{
    (void)state;
    enum { LOW_STACK_TOP = 0x1000000, REACH = 8 * PAGE_SIZE };
    const uint64_t edges[] = { REACH,    STUB_ENTRY, STUB_ENTRY + STUB_MAX_SIZE,
                               IMAGE_AT, STARTUP_AT, LOW_STACK_TOP - STACK_SIZE - STACK_GUARD_SIZE };
    uint64_t random = 1;
    unsigned accepted = 0;
    for (int round = 0; round < 50000; round++) {
        struct elf_program elf =
            random_program(&random, edges[round % COUNT(edges)] - seeded_below(&random, REACH), PAGE_SIZE);
        uint64_t stack_top = seeded_below(&random, 2) ? PROGRAM_STACK_TOP : LOW_STACK_TOP;
        bool accepts = !stub_place(&elf, stack_top, STACK_SIZE, &plan);
        assert_int_equal(accepts, model_accepts(&elf, stack_top - STACK_SIZE));
        if (accepts)
            assert_true(plan.heap_end <= STUB_ENTRY && plan.heap_end + STACK_GUARD_SIZE <= plan.stack_bottom);
        accepted += accepts;
    }
    assert_in_range(accepted, 5000, 45000);
}

static void places_an_image_as_a_sandbox_does(void **state)
{
    (void)state;
    static struct plan hosted;
    uint64_t random = 2;
    unsigned compared = 0;
    for (int round = 0; round < 20000; round++) {
        struct elf_program elf = random_program(&random, seeded_below(&random, 0x40000), PAGE_SIZE);
        elf.is_dyn = round & 1;
        if (stub_place(&elf, 0, 0, &plan)) continue;
        assert_int_equal(
            plan_layout(&elf, &(struct plan_params){ .page_size = PAGE_SIZE, .size = PLAN_DEFAULT_SIZE },
                        &hosted),
            PLAN_OK);
        assert_true(plan.image.bias == hosted.image.bias && plan.image.entry == hosted.image.entry);
        assert_int_equal(plan.heap_start, hosted.heap_start);
        for (uint64_t page = 0; page <= hosted.image.end; page += PAGE_SIZE)
            assert_int_equal(planned_perms(&plan.image, page), planned_perms(&hosted.image, page));
        compared++;
    }
    assert_true(compared > 5000);
}

static void keeps_the_stack_out_of_the_fixed_regions(void **state)
{
    (void)state;
    enum { MOST = PROGRAM_STACK_TOP - MESSAGE_AREA_END - STACK_GUARD_SIZE, ABOVE_STARTUP = 0x80000 };
    static const struct {
        uint64_t top, size;
        bool fits;
    } cases[] = {
        { 0, MOST, true },
        { 0, MOST + 1, false },
        { STUB_SLOTS_AT, 0, true },
        { STUB_SLOTS_AT + PAGE_SIZE, 0, false },
        { STUB_ENTRY, 0, true },
        { STUB_ENTRY + PAGE_SIZE, 0, false },
        { STACK_TOP, ABOVE_STARTUP, true },
        { STACK_TOP, ABOVE_STARTUP + 1, false },
        { STACK_TOP + PAGE_SIZE, PAGE_SIZE, false },
    };
    const struct elf_program elf = { .load_count = 1,
                                     .load = { { .vaddr = 0x10000, .memsz = 8, .perms = PERM_R } } };
    for (size_t i = 0; i < COUNT(cases); i++)
        assert_int_equal(!stub_place(&elf, cases[i].top, cases[i].size, &plan), cases[i].fits);
}

UNIT_MAIN(cmocka_unit_test(refuses_what_the_model_refuses),
          cmocka_unit_test(keeps_the_stack_out_of_the_fixed_regions),
          cmocka_unit_test(places_an_image_as_a_sandbox_does))
