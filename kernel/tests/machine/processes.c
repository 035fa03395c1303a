/* Processes, threads, budgets, handles and scheduling. */
#include "kernel/shared/riscv.h"
#include "kernel/tests/machine/harness.h"

static word give_back(word value) { return value; }

static word wait_for_message(word endpoint) { return next_message(endpoint).words[0]; }

TEST(a_process_pays_for_what_it_has)
{
    struct child child = child_prepare(100, 1);
    handle process;
    MUST(process_create(child.budget, &process));
    EXPECT(used_frames(child.budget), 1 + LEVELS); /* the header, and the tables that lead to it */
    MUST(handle_close(process));
    EXPECT(used_frames(child.budget), 0);

    handle endpoint = new_endpoint();
    char *stacks = memset(new_pages(MAX_THREADS), 0, MAX_THREADS * PAGE_SIZE);
    word used = used_frames(OWN_BUDGET);
    for (word i = 1; i < MAX_THREADS; i++) {
        MUST(thread_create(wait_for_message, stacks + i * PAGE_SIZE, endpoint));
        EXPECT(used_frames(OWN_BUDGET), used + i);
    }
    EXPECT(thread_create(spin, NULL, 0), ERR_LIMIT);
    for (word i = 1; i < MAX_THREADS; i++) MUST(send(endpoint, &(struct message){ 0 }));
    while (used_frames(OWN_BUDGET) != used) continue; /* each returns to EXIT_THREAD */
}

static word leave_a_thread(word status)
{
    start_thread(give_back, status);
    thread_exit(status);
}

TEST(only_exit_thread_ends_a_thread)
{
    EXPECT_EXIT(spawn(give_back, 77, NO_HANDLE), 77);
    EXPECT_EXIT(spawn(leave_a_thread, 78, NO_HANDLE), 78);
    static const word near[] = { EXIT_THREAD - 2, EXIT_THREAD + 2, EXIT_THREAD + PAGE_SIZE, PROCESS_AREA };
    for (size_t i = 0; i < sizeof near / sizeof *near; i++)
        EXPECT_FAULT(jump_to, near[i], TRAP_FETCH_FAULT, near[i]);
    EXPECT_FAULT(load_from, EXIT_THREAD, TRAP_LOAD_FAULT, EXIT_THREAD);
    EXPECT_FAULT(store_to, EXIT_THREAD, TRAP_STORE_FAULT, EXIT_THREAD);
}

static word misbehave(word kind)
{
    static word cell[2];
    if (kind == TRAP_BREAKPOINT) __asm__ volatile("ebreak");
    if (kind == TRAP_ILLEGAL_INSTRUCTION) __asm__ volatile("csrr zero, sstatus");
    if (kind == TRAP_MISALIGNED_ATOMIC)
        __asm__ volatile("amoadd.w zero, zero, (%0)" : : "r"((char *)cell + 2) : "memory");
    return 0;
}

TEST(faults_are_named)
{
    static const word kinds[] = { TRAP_BREAKPOINT, TRAP_ILLEGAL_INSTRUCTION, TRAP_MISALIGNED_ATOMIC };
    for (size_t i = 0; i < sizeof kinds / sizeof *kinds; i++) {
        struct ending ending = await(spawn(misbehave, kinds[i], NO_HANDLE));
        EXPECT(ending.how, FAULTED);
        EXPECT(ending.code, kinds[i]);
        CHECK(ending.pc - (word)misbehave < 128);
    }
    EXPECT(sys3(SYS_END, 0, 0, 0).error, ERR_NO_CALL);
    EXPECT(sys3(SYS_resume, 0, 0, 0).error, ERR_INVALID);
}

TEST(a_spinning_process_is_preempted)
{
    struct child spinner = spawn(spin, 0, NO_HANDLE);
    EXPECT(thread_sleep(0), ERR_TIMEOUT);
    EXPECT_EXIT(spawn(give_back, 1, NO_HANDLE), 1);
    kill(spinner);
}

/* Under -icount the clock is exact. The slack is the kernel's and the firmware's own instructions. */
TEST(timeouts_have_their_length, ICOUNT)
{
    enum { SLACK_NS = 20000 };
    static const word lengths_us[] = { 1, 300, 9999, 25000, 1000000, 3500001 };
    handle silent = new_endpoint();
    struct message none;
    for (size_t i = 0; i < 2 * sizeof lengths_us / sizeof *lengths_us; i++) {
        word us = lengths_us[i / 2];
        uint64_t due = time_now() + us * UINT64_C(1000);
        EXPECT(i % 2 ? thread_sleep(us) : receive(silent, us, 0, 0, &none), ERR_TIMEOUT);
        uint64_t now = time_now();
        CHECK(now >= due);
        CHECK(now < due + SLACK_NS);
    }
}

static word answer_wakes(word rounds)
{
    while (rounds--) {
        MUST(thread_sleep(TIMEOUT_NEVER));
        MUST(thread_wake(1));
    }
    return 0;
}

TEST(a_wake_is_never_lost, SMP)
{
    enum { ROUNDS = 300 };
    word id;
    MUST(thread_start(answer_wakes, (char *)new_pages(1) + PAGE_SIZE, ROUNDS, &id));
    for (int round = 0; round < ROUNDS; round++) {
        MUST(thread_wake(id));
        MUST(thread_sleep(TIMEOUT_NEVER));
    }
    MUST(thread_wake(1));
    MUST(thread_wake(1));
    MUST(thread_sleep(0));
    EXPECT(thread_sleep(1), ERR_TIMEOUT); /* early wakes do not add up */
    EXPECT(thread_wake(0), ERR_DEAD);
    EXPECT(thread_wake(MAX_THREADS + 1), ERR_DEAD);
    EXPECT(thread_fork(0, 0, &id), ERR_INVALID);
}

TEST(a_wake_ends_no_other_wait)
{
    handle endpoint = new_endpoint();
    word id;
    MUST(thread_start(wait_for_message, (char *)new_pages(1) + PAGE_SIZE, endpoint, &id));
    thread_sleep(0); /* on one hart, the other thread now runs until it waits */
    MUST(thread_wake(id));
    MUST(send(endpoint, &(struct message){ 0 }));
}

static word spin_in_many_threads(word count)
{
    while (count--) MUST(thread_create(spin, NULL, 0));
    MUST(send(PARENT_HANDLE, &(struct message){ 0 }));
    return spin(0);
}

/* In instructions, which -icount makes exact. An equal share for each thread would leave this one a fortieth.
 */
TEST(many_threads_get_one_share, ICOUNT)
{
    enum { OWN_INSTRUCTIONS = 30000000 };
    handle endpoint = new_endpoint();
    struct child hog = spawn(spin_in_many_threads, 40, endpoint);
    next_message(endpoint);
    word start = csr_read(instret);
    word left = OWN_INSTRUCTIONS / 2;
    __asm__ volatile("1: addi %0, %0, -1\nbnez %0, 1b" : "+r"(left));
    word all = csr_read(instret) - start;
    CHECK(all > OWN_INSTRUCTIONS / 2 * 3 && all < 3 * OWN_INSTRUCTIONS);
    kill(hog);
}

static word exhaust_frames(word unused)
{
    for (word va = (word)new_pages(4096);; va += PAGE_SIZE) store_to(va + unused);
}

/* Takes all that each call will give, then holds on to it. */
static word exhaust_everything(word unused)
{
    handle made;
    void *pages;
    while (!process_create(OWN_BUDGET, &made)) continue;
    EXPECT(process_create(OWN_BUDGET, &made), ERR_LIMIT);
    while (!map_anon(2 << 20, RW, &pages)) continue;
    while (!thread_create(spin, NULL, unused)) continue;
    while (!endpoint_create(&made)) continue;
    struct usage usage;
    MUST(budget_usage(OWN_BUDGET, &usage));
    EXPECT(usage.used, usage.limit);
    MUST(send(PARENT_HANDLE, &(struct message){ 0 }));
    return spin(0);
}

TEST(a_spent_budget_harms_no_other)
{
    handle endpoint = new_endpoint();
    struct child glutton = child_prepare(180, 3);
    child_start(glutton, exhaust_everything, 0, (handle[MAX_START_HANDLES - 1]){ endpoint });
    next_message(endpoint);
    EXPECT_EXIT(spawn(give_back, 1, NO_HANDLE), 1);
    EXPECT(await(spawn(exhaust_frames, 0, NO_HANDLE)).code, TRAP_OUT_OF_MEMORY);
    kill(glutton);
}

static word exhaust_machine(word unused)
{
    for (word va = (word)new_pages((ANON_AREA_END - ANON_AREA) / PAGE_SIZE);; va += PAGE_SIZE)
        store_to(va + unused);
}

TEST(running_out_of_memory_loses_nothing)
{
    for (int round = 0; round < 2; round++) {
        struct usage usage;
        MUST(budget_usage(OWN_BUDGET, &usage));
        struct child child = child_prepare(usage.limit - usage.used - 64, 1);
        child_start(child, exhaust_machine, 0, (handle[MAX_START_HANDLES - 1]){ 0 });
        struct ending ending = await(child);
        EXPECT(ending.how, FAULTED);
        EXPECT(ending.code, TRAP_OUT_OF_MEMORY);
        CHECK(ending.address - ANON_AREA > (usage.limit - usage.used - 400) * PAGE_SIZE);
    }
}

static word nest(word depth)
{
    if (!depth) {
        MUST(send(PARENT_HANDLE, &(struct message){ 0 }));
        return spin(0);
    }
    struct child child = child_prepare(depth * 60, depth);
    child_start(child, nest, depth - 1, (handle[MAX_START_HANDLES - 1]){ PARENT_HANDLE });
    return await(child).code;
}

TEST(a_budget_ends_with_all_that_it_holds)
{
    enum { DEPTH = 100 };
    handle endpoint = new_endpoint();
    struct child top = child_prepare((DEPTH + 1) * 60, DEPTH + 1);
    child_start(top, nest, DEPTH, (handle[MAX_START_HANDLES - 1]){ endpoint });
    next_message(endpoint);
    kill(top);
}

static word destroy_own_budget(word unused)
{
    start_thread(spin, unused);
    return budget_destroy(PARENT_HANDLE);
}

TEST(a_process_may_destroy_its_own_budget, SMP)
{
    struct child child = child_prepare(200, 1);
    child_start(child, destroy_own_budget, 0, (handle[MAX_START_HANDLES - 1]){ child.budget });
    EXPECT(next_message(child.exits).words[EXIT_HOW], KILLED);
    EXPECT(budget_destroy(child.budget), ERR_DEAD);
    MUST(handle_close(child.budget));
}

TEST(handles_are_checked)
{
    handle endpoint = new_endpoint();
    handle client;
    handle copy;
    struct message message = { 0 };
    MUST(mint(endpoint, RIGHT_SEND, 42, &client));
    EXPECT(receive(client, 0, 0, 0, &message), ERR_HANDLE);
    EXPECT(mint(client, RIGHT_SEND | RIGHT_RECEIVE, 42, &copy), ERR_HANDLE);
    EXPECT(mint(client, RIGHT_SEND, 43, &copy), ERR_HANDLE);
    EXPECT(budget_destroy(endpoint), ERR_HANDLE);
    EXPECT(budget_destroy(OWN_BUDGET), ERR_HANDLE);
    EXPECT(reply(endpoint, message.words), ERR_HANDLE);
    EXPECT(system_reset(RNG_HANDLE, 0), ERR_HANDLE);
    EXPECT(handle_close(MAX_HANDLES), ERR_HANDLE);
    EXPECT(handle_close((word)-1), ERR_HANDLE);
    EXPECT(budget_create((word)-1, 0, &copy), ERR_NO_MEMORY);
    EXPECT(budget_create(1, MAX_PID, &copy), ERR_LIMIT);
    while (!mint(client, RIGHT_SEND, 42, &copy)) continue;
    EXPECT(copy, MAX_HANDLES - 1);
    EXPECT(endpoint_create(&copy), ERR_LIMIT);
}

TEST(every_exit_notice_has_a_place)
{
    handle exits = new_endpoint();
    handle process;
    const struct start start = { .entry = EXIT_THREAD, .exit_endpoint = exits };
    for (int i = 0; i <= MAX_NOTICES; i++) {
        MUST(process_create(OWN_BUDGET, &process));
        EXPECT(process_start(process, &start), i < MAX_NOTICES ? OK : ERR_LIMIT);
    }
    for (int i = 0; i < MAX_NOTICES; i++) EXPECT(next_message(exits).kind, MESSAGE_EXIT);
    MUST(process_start(process, &start));
}
