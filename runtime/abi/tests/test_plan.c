#include "abi/tests/random_program.h"
#include "abi/tests/unit.h"
#include "abi/trap.h"

static struct plan plan;

static void check_plan(const struct elf_program *elf, const struct plan_params *params)
{
    uint64_t page = params->page_size;
    const struct plan_image *image = &plan.image;
    assert_true(image->start >= page && image->bias % page == 0 && (elf->is_dyn || !image->bias));
    assert_int_equal(image->entry, elf->entry + image->bias);
    for (uint64_t at = image->start - page; at <= image->end; at += page)
        assert_int_equal(planned_perms(image, at),
                         at < image->start ? UNMAPPED : modelled_perms(elf, at - image->bias, page));
    for (const struct plan_run *run = image->runs + 1; run < image->runs + image->run_count; run++)
        assert_true(run[-1].end < run->start || (run[-1].end == run->start && run[-1].perms != run->perms));

    uint64_t stack = params->size / 8 < 8 << 20 ? params->size / 8 : 8 << 20;
    assert_int_equal(plan.heap_start, align_up(program_end(elf) + image->bias, page));
    assert_true(plan.heap_start <= plan.heap_end && plan.heap_end == plan.guard_start);
    assert_int_equal(plan.guard_start + page, plan.stack_bottom);
    assert_int_equal(plan.stack_top - plan.stack_bottom, align_up(stack, page));
    assert_int_equal(plan.stack_top, params->size - page);
}

static void agrees_with_the_model_at_every_size(void **state)
{
    (void)state;
    uint64_t random = 1;
    unsigned outcomes[PLAN_ERR_NO_ROOM + 1] = { 0 };
    for (int round = 0; round < 20000; round++) {
        struct plan_params params = { .page_size = 4096 << 2 * seeded_below(&random, 3),
                                      .size = PLAN_MIN_SIZE << seeded_below(&random, 25) };
        struct elf_program elf = random_program(&random, seeded_below(&random, 0x30000), params.page_size);
        elf.is_dyn = round & 1;
        enum plan_error error = plan_layout(&elf, &params, &plan);
        outcomes[error]++;
        assert_int_equal(error == PLAN_ERR_NULL_PAGE, !elf.is_dyn && elf.load[0].vaddr < params.page_size);
        if (error == PLAN_ERR_NO_ROOM) assert_true(plan.needed_bytes > params.size);
        if (error == PLAN_OK) check_plan(&elf, &params);
    }
    assert_true(outcomes[PLAN_OK] && outcomes[PLAN_ERR_NULL_PAGE] && outcomes[PLAN_ERR_NO_ROOM]);
}

static void handles_the_extremes(void **state)
{
    (void)state;
    static const struct {
        uint64_t vaddr, memsz, align, size, stack_size;
        bool is_dyn;
        enum plan_error error;
        uint64_t start;
    } cases[] = {
        { 0x1000, 0xb000, 1, 0x10000, 0, false, PLAN_OK, 0x1000 },
        { 0x1000, 0xb001, 1, 0x10000, 0, false, PLAN_ERR_NO_ROOM, 0 },
        { 0, 8, 1, 0x10000, 0, true, PLAN_OK, 0x1000 },
        { 0, 8, 1, PLAN_DEFAULT_SIZE, 0, true, PLAN_OK, 0x10000 },
        { 0, 8, 0x200000, PLAN_DEFAULT_SIZE, 0, true, PLAN_OK, 0x200000 },
        { UINT64_MAX - 8, 8, 1, PLAN_DEFAULT_SIZE, 0, true, PLAN_OK, 0x10000 },
        { UINT64_MAX - 8, 8, 1, PLAN_MAX_SIZE, 0, false, PLAN_ERR_NO_ROOM, 0 },
        { 0, UINT64_MAX, 1, PLAN_MAX_SIZE, 0, true, PLAN_ERR_NO_ROOM, 0 },
        { 0, 8, UINT64_C(1) << 63, PLAN_MAX_SIZE, 0, true, PLAN_ERR_NO_ROOM, 0 },
        { 0x10000, 8, 1, PLAN_DEFAULT_SIZE, PLAN_DEFAULT_SIZE, false, PLAN_ERR_NO_ROOM, 0 },
        { 0x10000, 8, 1, PLAN_DEFAULT_SIZE, UINT64_MAX, false, PLAN_ERR_PARAMS, 0 },
        { 0x10000, 8, 1, 3 << 20, 0, false, PLAN_ERR_SIZE, 0 },
        { 0x10000, 8, 1, 2 * PLAN_MAX_SIZE, 0, false, PLAN_ERR_SIZE, 0 },
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        struct elf_program elf = { .is_dyn = cases[i].is_dyn,
                                   .load_count = 1,
                                   .load = {
                                       { cases[i].vaddr, cases[i].memsz, 0, 0, cases[i].align, PERM_R } } };
        struct plan_params params = { .page_size = 4096,
                                      .size = cases[i].size,
                                      .stack_size = cases[i].stack_size };
        assert_int_equal(plan_layout(&elf, &params, &plan), cases[i].error);
        if (!cases[i].error) assert_int_equal(plan.image.start, cases[i].start);
    }
}

static void only_an_access_in_the_guard_is_an_overflow(void **state)
{
    (void)state;
    assert_int_equal(trap_classify(TRAP_LOAD_FAULT, 0x1000, 0x1000, 0x2000), TRAP_STACK_OVERFLOW);
    assert_int_equal(trap_classify(TRAP_STORE_FAULT, 0x1fff, 0x1000, 0x2000), TRAP_STACK_OVERFLOW);
    assert_int_equal(trap_classify(TRAP_STORE_FAULT, 0xfff, 0x1000, 0x2000), TRAP_STORE_FAULT);
    assert_int_equal(trap_classify(TRAP_STORE_FAULT, 0x2000, 0x1000, 0x2000), TRAP_STORE_FAULT);
    assert_int_equal(trap_classify(TRAP_FETCH_FAULT, 0x1000, 0x1000, 0x2000), TRAP_FETCH_FAULT);
}

UNIT_MAIN(cmocka_unit_test(agrees_with_the_model_at_every_size), cmocka_unit_test(handles_the_extremes),
          cmocka_unit_test(only_an_access_in_the_guard_is_an_overflow))
