/* The stub, and launching through it. */
#include "kernel/tests/machine/probe.h"
#include "kernel/tests/machine/tiny.h"

static struct launch with_segment(word vaddr, word memsz, word perms)
{
    return tiny_program((struct test_header){ TEST_PT_LOAD, perms, vaddr, memsz, 0, 0, 0 });
}

static void expect_status(struct launch request, word status)
{
    word before = probe(PROBE_MAP_CALLS, 0);
    EXPECT_EXIT(launch_child(request), status);
    EXPECT(probe(PROBE_MAP_CALLS, 0) == before,
           status == STATUS_BAD_IMAGE); /* a refusal has mapped nothing */
}

TEST(stub_refuses_bad_segments, PROBE)
{
    static const struct {
        word vaddr, memsz, perms, status;
    } cases[] = {
        { PAGE_SIZE, 8, RW, TINY_STATUS },
        { STUB_ENTRY - 8, 8, RW, TINY_STATUS },
        { 0, 8, RW, STATUS_BAD_IMAGE },
        { PAGE_SIZE - 1, 8, RW, STATUS_BAD_IMAGE },
        { STUB_ENTRY - 8, 9, RW, STATUS_BAD_IMAGE },
        { STUB_ENTRY, 8, RW, STATUS_BAD_IMAGE },
        { STUB_ENTRY + STUB_MAX_SIZE, 8, RW, STATUS_BAD_IMAGE },
        { IMAGE_AT, 8, RW, STATUS_BAD_IMAGE },
        { STARTUP_AT, 8, RW, STATUS_BAD_IMAGE },
        { STACK_TOP - 8, 8, RW, STATUS_BAD_IMAGE },
        { KERNEL_DATA, 8, RW, STATUS_BAD_IMAGE },
        { (word)-8, 16, RW, STATUS_BAD_IMAGE },
        { TINY_AT + 4, 8, PERM_R, STATUS_BAD_IMAGE }, /* over the code */
        { TINY_AT + 64, 8, PERM_R, TINY_STATUS },
        { TINY_AT + 64, 8, RW, STATUS_BAD_IMAGE }, /* the union has W and X */
        { 0x20000, 8, PERM_ALL, STATUS_BAD_IMAGE },
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        expect_status(with_segment(cases[i].vaddr, cases[i].memsz, cases[i].perms), cases[i].status);
}

TEST(stub_refuses_bad_files, PROBE)
{
    struct launch request = tiny_program((struct test_header){ 0 });
    for (request.elf.len = 0; request.elf.len <= TEST_ELF_CODE_OFFSET;
         request.elf.len = request.elf.len * 4 + 4)
        expect_status(request, STATUS_BAD_IMAGE);

    request = tiny_program((struct test_header){ 0 });
    make_elf((uint8_t *)request.elf.data, XLEN != 64, false, TINY_AT,
             &(struct test_header){ TEST_PT_LOAD, RX, TINY_AT, 8, 0, 8, 0 }, 1);
    expect_status(request, STATUS_BAD_IMAGE);
}

TEST(stub_keeps_a_gap_under_the_stack, PROBE)
{
    const word bottom = 0x1000000;
    for (word excess = 0; excess < 2; excess++) {
        struct launch request = with_segment(bottom - STACK_GUARD_SIZE - 8, 8 + excess, RW);
        request.stack_size = 4 * PAGE_SIZE;
        request.stack_top = bottom + request.stack_size;
        expect_status(request, excess ? STATUS_BAD_IMAGE : TINY_STATUS);
    }
}

TEST(stub_unmaps_the_image_copy)
{
    struct launch request = tiny_program((struct test_header){ 0 });
    static const uint32_t code[] = { 0x40000537 /* lui a0, IMAGE_AT */, 0x00052503 /* lw a0, 0(a0) */ };
    memcpy((uint8_t *)request.elf.data + TEST_ELF_CODE_OFFSET, code, sizeof code);
    struct ending ending = await(launch_child(request));
    EXPECT(ending.code, TRAP_LOAD_FAULT);
    EXPECT(ending.address, IMAGE_AT);
}

TEST(a_failed_launch_leaves_nothing)
{
    struct launch request = tiny_program((struct test_header){ 0 });
    request.exit_endpoint = new_endpoint();
    for (word frames = 0, status = 0; status != TINY_STATUS; frames++) {
        MUST(budget_create(frames, 1, &request.budget));
        enum error error = launch(&request);
        CHECK(!error || error == ERR_NO_MEMORY);
        if (!error) status = next_message(request.exit_endpoint).words[EXIT_CODE];
        EXPECT(used_frames(request.budget), 0);
        MUST(budget_destroy(request.budget));
    }
}

TEST(a_launcher_that_cannot_pay_for_the_arguments_lives)
{
    enum { ARGS_PAGES = 30, SPARE_FRAMES = 24 };
    struct launch request = tiny_program((struct test_header){ 0 });
    request.args = (struct bytes){ new_pages(ARGS_PAGES), ARGS_PAGES * PAGE_SIZE };
    memset((void *)request.args.data, 'x', request.args.len - 1);
    MUST(budget_create(1000, 1, &request.budget));
    struct usage usage;
    handle the_rest;
    MUST(budget_usage(OWN_BUDGET, &usage));
    MUST(budget_create(usage.limit - usage.used - SPARE_FRAMES, 0, &the_rest));
    EXPECT(launch(&request), ERR_NO_MEMORY);
    EXPECT(used_frames(request.budget), 0);
    request.args.len = 0;
    MUST(launch(&request));
}

TEST(a_thousand_launches_lose_nothing)
{
    struct launch request = tiny_program((struct test_header){ 0 });
    for (int i = 0; i < 1000; i++) EXPECT_EXIT(launch_child(request), TINY_STATUS);
}
