/* Long calls and teardown go in steps, so that they hold up nobody else. */
#include "kernel/tests/machine/harness.h"
#include "kernel/tests/machine/probe.h"

#if XLEN == 64
#define VAST_AT (4UL << 30)
#define VAST_LEN (2UL << 30)
#else
#define VAST_AT 0x34000000UL
#define VAST_LEN (640UL << 20)
#endif
enum { TOUCHED_LEN = 24 << 20, HOG_FRAMES = 12000, LONGEST_HOLD = 500000, TURN_NS = 10000000 };

static word reserve_a_lot(word unused)
{
    handle process;
    MUST(process_create(OWN_BUDGET, &process));
    MUST(map_fixed(VAST_AT, VAST_LEN, RW));
    for (word offset = 0; offset < TOUCHED_LEN; offset += PAGE_SIZE) store_to(VAST_AT + offset);
    EXPECT(map_fixed(VAST_AT - TOUCHED_LEN, VAST_LEN, RW), ERR_BUSY);
    MUST(set_flags(VAST_AT, VAST_LEN, RX));
    MUST(process_map(process, VAST_AT + TOUCHED_LEN / 2, VAST_AT, VAST_LEN / 2, RW));
    MUST(unmap(VAST_AT + TOUCHED_LEN / 4, VAST_LEN));
    new_pages((ANON_AREA_END - ANON_AREA) / PAGE_SIZE - 1);
    EXPECT(map_anon(2 * PAGE_SIZE, RW, &(void *){ NULL }), ERR_NO_MEMORY);
    for (handle made; !endpoint_create(&made);) MUST(handle_close(made)); /* the endpoints stay */
    return unused;
}

/* One hart, on which this process should get every other turn, both while the hog runs and while it is freed.
 */
TEST(a_process_that_reserves_gigabytes_stalls_no_other, PROBE, ICOUNT)
{
    struct child hog = child_prepare(HOG_FRAMES, 2);
    child_start(hog, reserve_a_lot, 0, (handle[MAX_START_HANDLES - 1]){ 0 });
    probe(PROBE_LONGEST_HOLD, 0);
    struct message notice;
    uint64_t longest_wait = 0;
    enum error error;
    do {
        uint64_t before = time_now();
        error = receive(hog.exits, 1, 0, 0, &notice);
        if (time_now() - before > longest_wait) longest_wait = time_now() - before;
    } while (error);
    CHECK(notice.words[EXIT_HOW] == EXITED && notice.words[EXIT_CODE] == 0);

    word hold = probe(PROBE_LONGEST_HOLD, 0);
    print("longest hold of the lock: %lu instructions; longest wait: %lu\n", hold, (word)longest_wait);
    CHECK(hold < LONGEST_HOLD);
    CHECK(longest_wait < TURN_NS + LONGEST_HOLD); /* an instruction takes a nanosecond */
}

static word map_and_unmap(word done)
{
    enum { LEN = 16 << 20 };
    for (int round = 0; round < 5; round++) {
        char *pages = new_pages(LEN / PAGE_SIZE);
        MUST(set_flags((word)pages, LEN, PERM_R));
        MUST(unmap((word)pages, LEN));
    }
    return send(done, &(struct message){ 0 });
}

TEST(long_calls_of_one_process_take_turns, SMP)
{
    handle done = new_endpoint();
    for (int i = 0; i < 3; i++) start_thread(map_and_unmap, done);
    for (int i = 0; i < 3; i++) next_message(done);
}

static word make_processes(word unused)
{
    MUST(send(PARENT_HANDLE, &(struct message){ 0 }));
    for (handle process;; handle_close(process)) MUST(process_create(OWN_BUDGET + unused, &process));
}

static word hold_a_child(word unused)
{
    child_start(child_prepare(200, 2), make_processes, 0, (handle[MAX_START_HANDLES - 1]){ PARENT_HANDLE });
    for (;;) {
        MUST(map_fixed(VAST_AT, TOUCHED_LEN, RW));
        MUST(unmap(VAST_AT + unused, TOUCHED_LEN));
    }
}

/* It dies in the middle of a long call, and its child while waiting for the reaper. */
TEST(a_process_may_be_killed_between_steps, SMP)
{
    handle started = new_endpoint();
    for (int round = 0; round < 10; round++) {
        struct child child = child_prepare(600, 3);
        child_start(child, hold_a_child, 0, (handle[MAX_START_HANDLES - 1]){ started });
        next_message(started);
        thread_sleep(1 + round * 200);
        kill(child);
    }
}

/* Dies so late in a turn that the reaper cannot free its endpoints before the next. */
static word die_late_in_a_turn(word status)
{
    for (int i = 0; i < 4000; i++) MUST(handle_close(new_endpoint()));
    uint64_t turn_start = time_now();
    for (uint64_t before = turn_start; (turn_start = time_now()) - before < TURN_NS / 2;) before = turn_start;
    while (time_now() - turn_start < TURN_NS - TURN_NS / 50) continue;
    return status;
}

static word die_while_a_budget_empties(word status)
{
    for (word before = 0, used; (used = used_frames(PARENT_HANDLE)) >= before;) before = used;
    return status;
}

/* Otherwise a process that kept making and closing children could put off the end of any other. */
TEST(processes_are_freed_in_the_order_of_their_deaths, ICOUNT)
{
    struct child first = child_prepare(4200, 1);
    struct child second = { child_prepare(200, 1).budget, first.exits };
    child_start(first, die_late_in_a_turn, 1, (handle[MAX_START_HANDLES - 1]){ 0 });
    child_start(second, die_while_a_budget_empties, 2, (handle[MAX_START_HANDLES - 1]){ first.budget });
    EXPECT(next_message(first.exits).words[EXIT_CODE], 1);
    EXPECT(next_message(first.exits).words[EXIT_CODE], 2);
}
