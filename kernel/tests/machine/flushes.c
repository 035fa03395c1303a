/* ASIDs, flushes, shootdowns, and the audit that watches them. */
#include "kernel/tests/machine/harness.h"
#include "kernel/tests/machine/probe.h"

static word own_asid(word unused) { return probe(PROBE_ASID, unused); }

static word hold_pids(word unused)
{
    for (handle process; !process_create(OWN_BUDGET, &process);) continue;
    return call(PARENT_HANDLE + unused, &(struct message){ 0 }); /* never answered */
}

TEST(asid_is_the_pid, PROBE)
{
    EXPECT(own_asid(0), FIRST_PID + 1);
    EXPECT_EXIT(spawn(own_asid, 0, NO_HANDLE), FIRST_PID + 2);
    EXPECT_EXIT(spawn(own_asid, 0, NO_HANDLE), FIRST_PID + 2);

    /* Processes that never start take every PID but the last. Each holder has too few handles for more. */
    handle endpoint = new_endpoint();
    word pid = FIRST_PID + 2;
    for (word count; pid < MAX_PID; pid += count) {
        count = min_word(MAX_PID - pid, 50);
        child_start(child_prepare(400, count), hold_pids, 0, (handle[MAX_START_HANDLES - 1]){ endpoint });
        next_message(endpoint);
    }
    EXPECT_EXIT(spawn(own_asid, 0, NO_HANDLE), MAX_PID);
}

static word echo(word unused)
{
    for (;;) MUST(reply(next_message(PARENT_HANDLE + unused).call, (word[MESSAGE_WORDS]){ 0 }));
}

TEST(a_switch_flushes_nothing, PROBE)
{
    handle endpoint = new_endpoint();
    struct child server = spawn(echo, 0, endpoint);
    MUST(call(endpoint, &(struct message){ 0 }));
    MUST(call(endpoint, &(struct message){ 0 }));
    word before = probe(PROBE_FLUSHES, 0);
    for (int i = 0; i < 100; i++) MUST(call(endpoint, &(struct message){ 0 }));
    EXPECT(probe(PROBE_FLUSHES, 0), before);
    kill(server);
}

static word fault_spuriously(word times)
{
    MUST(map_fixed(SCRATCH, PAGE_SIZE, RW));
    sys3(PROBE_CALL, SCRATCH, times, PROBE_SPURIOUS_FAULTS);
    word before = probe(PROBE_FLUSHES, 0);
    load_from(SCRATCH);
    return probe(PROBE_FLUSHES, 0) - before;
}

TEST(an_allowed_fault_is_retried_once, PROBE)
{
    EXPECT_EXIT(spawn(fault_spuriously, 0, NO_HANDLE), 1); /* the flush of the new leaf */
    EXPECT_EXIT(spawn(fault_spuriously, 1, NO_HANDLE), 2);
    EXPECT_FAULT(fault_spuriously, 5, TRAP_LOAD_FAULT, SCRATCH);
    EXPECT(probe(PROBE_SPURIOUS_FAULTS, 0), 3);
}

TEST(audit_finds_an_unflushed_leaf, PROBE, "flush audit: unflushed leaf at 0x50000000")
{
    MUST(map_fixed(SCRATCH, PAGE_SIZE, RW));
    store_to(SCRATCH);
    probe(PROBE_DROP, DROP_PAGE_FLUSH);
    unmap(SCRATCH, PAGE_SIZE);
}

TEST(audit_finds_an_unflushed_table, PROBE, "flush audit: unflushed table")
{
    probe(PROBE_DROP, DROP_SPACE_FLUSH);
    map_fixed(SCRATCH, PAGE_SIZE, RW);
}

/* The last owner of the PID ran on other harts, which must flush before the new one does. */
TEST(audit_finds_a_reissued_asid, PROBE, SMP, "flush audit: hart . runs ASID 4 with stale translations")
{
    await(spawn(own_asid, 0, NO_HANDLE));
    probe(PROBE_DROP, DROP_STALE_MARKS);
    for (int i = 0; i < 1000; i++) await(spawn(own_asid, 0, NO_HANDLE));
}

/* Leaves the page with no access, so that making it executable owes other harts only a fence. */
static void write_code(void)
{
    MUST(map_fixed(SCRATCH, PAGE_SIZE, RW));
    *(uint32_t *)SCRATCH = 0x00008067; /* ret */
    MUST(set_flags(SCRATCH, PAGE_SIZE, 0));
}

static void run_code(void)
{
    MUST(set_flags(SCRATCH, PAGE_SIZE, RX));
    jump_to(SCRATCH);
}

TEST(audit_finds_a_missing_fence, PROBE, "flush audit: hart . runs ASID 3 with stale instructions")
{
    probe(PROBE_DROP, DROP_FENCE);
    write_code();
    run_code();
}

static word write_for_ever(word address)
{
    for (;;) ++*(volatile word *)address;
}

/* Returns once another hart is seen writing to the page. */
static void share_page(void)
{
    MUST(map_fixed(SCRATCH, PAGE_SIZE, RW));
    start_thread(write_for_ever, SCRATCH);
    while (!*(volatile word *)SCRATCH) continue;
}

enum removal { BY_UNMAP, BY_SET_FLAGS, BY_PROCESS_MAP, BY_LOAN };

/* The freed frame is the next to be handed out, so a stale translation would write to `reused`. */
static word remove_shared_page(word how)
{
    volatile word *reused = new_pages(1);
    handle process;
    MUST(process_create(OWN_BUDGET, &process));
    share_page();
    if (how == BY_UNMAP) MUST(unmap(SCRATCH, PAGE_SIZE));
    if (how == BY_SET_FLAGS) MUST(set_flags(SCRATCH, PAGE_SIZE, PERM_R));
    if (how == BY_PROCESS_MAP) MUST(process_map(process, SCRATCH, 0, PAGE_SIZE, RW));
    if (how == BY_LOAN)
        call(new_endpoint(),
             &(struct message){ .pages = (void *)SCRATCH, .len = PAGE_SIZE, .mode = PAGES_LEND });
    for (;;) EXPECT(*reused, 0);
}

TEST(a_removal_stops_other_harts, SMP)
{
    for (word round = 0; round < 20; round++) {
        struct child child = child_prepare(200, 2);
        child_start(child, remove_shared_page, round % (BY_LOAN + 1), (handle[MAX_START_HANDLES - 1]){ 0 });
        struct ending ending = await(child);
        EXPECT(ending.how, FAULTED);
        EXPECT(ending.address, SCRATCH);
    }
}

TEST(audit_finds_a_missing_shootdown, PROBE, SMP, "flush audit: hart . runs ASID 3 with stale translations")
{
    share_page();
    probe(PROBE_DROP, DROP_SHOOTDOWN);
    for (int i = 0; i < 100000; i++) {
        word page = (word)new_pages(1);
        store_to(page);
        unmap(page, PAGE_SIZE);
    }
}

TEST(new_code_is_fenced_on_every_hart, SMP)
{
    volatile word *count = new_pages(1);
    start_thread(write_for_ever, (word)count);
    for (int round = 0; round < 20; round++) {
        write_code();
        for (word seen = *count; *count == seen;) continue; /* another hart is in user mode */
        run_code();
        MUST(unmap(SCRATCH, PAGE_SIZE));
    }
    process_exit(0);
}

static word report_hart(word unused)
{
    static _Atomic unsigned seen;
    while (__builtin_popcount(seen |= 1U << probe(PROBE_CHECK_SPACE, unused)) < (int)test_parameter(4))
        continue;
    process_exit(0);
}

TEST(every_hart_runs_threads, PROBE, SMP)
{
    for (word i = 1; i < test_parameter(4); i++) start_thread(report_hart, 0);
    report_hart(0);
}

static word spin_on_every_hart(word unused)
{
    for (int i = 0; i < 3; i++) start_thread(write_for_ever, (word)new_pages(1));
    MUST(send(PARENT_HANDLE, &(struct message){ 0 }));
    return spin(unused);
}

TEST(teardown_leaves_a_running_space_first, SMP)
{
    handle endpoint = new_endpoint();
    for (int round = 0; round < 10; round++) {
        struct child child = spawn(spin_on_every_hart, 0, endpoint);
        next_message(endpoint);
        kill(child);
        const word *reused = new_pages(64);
        for (word i = 0; i < 64 * PAGE_SIZE / WORD_SIZE; i++) EXPECT(reused[i], 0);
        MUST(unmap((word)reused, 64 * PAGE_SIZE));
    }
}
