/* Messages, loans and transfers. */
#include "kernel/shared/pt.h"
#include "kernel/tests/machine/harness.h"
#include "kernel/tests/machine/probe.h"

enum { PAGES = 3, LEN = PAGES * PAGE_SIZE, LAST = LEN / WORD_SIZE - 1, MARK = 1234, ANSWER = 5678 };
enum { STATE_BITS = PTE_V | PTE_S };

static const word no_words[MESSAGE_WORDS];

static struct message scratch_message(enum page_mode mode)
{
    MUST(map_fixed(SCRATCH, LEN, RW));
    ((word *)SCRATCH)[LAST] = MARK;
    return (struct message){ .pages = (void *)SCRATCH, .len = LEN, .mode = mode };
}

/* Returns the call's error, or else what the pages hold afterwards. */
static word lend(word mode)
{
    struct message message = scratch_message(mode);
    enum error error = call(PARENT_HANDLE, &message);
    if (error) EXPECT(((volatile word *)SCRATCH)[LAST]++, MARK);
    return error ?: ((volatile word *)SCRATCH)[LAST];
}

static word send_words(word badge)
{
    struct message message = { .words = { 1, 2, 3, badge }, .gift = new_endpoint() };
    MUST(call(PARENT_HANDLE, &message));
    CHECK(!memcmp(message.words, (word[]){ 5, 6, 7, 8 }, sizeof message.words));
    return next_message(message.gift).words[0];
}

TEST(a_call_carries_words_a_badge_and_a_handle)
{
    handle endpoint = new_endpoint();
    handle badged;
    MUST(mint(endpoint, RIGHT_SEND, 99, &badged));
    struct child client = spawn(send_words, 4, badged);
    struct message request = next_message(endpoint);
    CHECK(!memcmp(request.words, (word[]){ 1, 2, 3, 4 }, sizeof request.words));
    EXPECT(request.kind, MESSAGE_CALL);
    EXPECT(request.badge, 99);
    MUST(reply(request.call, (word[]){ 5, 6, 7, 8 }));
    EXPECT(reply(request.call, no_words), ERR_HANDLE);
    MUST(send(request.gift, &(struct message){ .words = { 9 } }));
    EXPECT_EXIT(client, 9);
    EXPECT(send(request.gift, &(struct message){ 0 }), ERR_DEAD);
    EXPECT(receive(endpoint, 0, 0, 0, &request), ERR_TIMEOUT);
}

TEST(reply_receive_serves_one_client_after_another)
{
    handle endpoint = new_endpoint();
    struct child clients[] = { spawn(lend, PAGES_LEND, endpoint), spawn(lend, PAGES_LEND, endpoint) };
    struct message request = next_message(endpoint);
    ((word *)request.pages)[LAST] = ANSWER;
    MUST(reply_receive(endpoint, LEN, 0, &request));
    EXPECT(request.len, LEN);
    ((word *)request.pages)[LAST] = ANSWER;
    EXPECT(reply_receive(NO_HANDLE, LEN, 0, &request), ERR_HANDLE); /* having replied */
    EXPECT(reply_receive(endpoint, LEN, 0, &request), ERR_HANDLE);
    EXPECT_EXIT(clients[0], ANSWER);
    EXPECT_EXIT(clients[1], ANSWER);
}

TEST(a_loan_goes_back_with_the_reply)
{
    handle endpoint = new_endpoint();
    struct child client = spawn(lend, PAGES_LEND, endpoint);
    struct message request = next_message(endpoint);
    word va = (word)request.pages;
    CHECK(va >= MESSAGE_AREA && va + LEN <= MESSAGE_AREA_END);
    EXPECT(request.len, LEN);
    EXPECT(((word *)va)[LAST], MARK);
    ((word *)va)[LAST] = ANSWER;
    word used = used_frames(OWN_BUDGET);
    MUST(reply(request.call, no_words));
    EXPECT(used_frames(OWN_BUDGET), used - PAGES);
    EXPECT(set_flags(va, PAGE_SIZE, RW), ERR_FAULT);
    EXPECT_EXIT(client, ANSWER);
}

static word lend_to_own_process(word endpoint)
{
    struct message message = { .pages = (void *)SCRATCH, .len = LEN, .mode = PAGES_LEND };
    return call(endpoint, &message);
}

static struct message borrow_from_own_thread(void)
{
    handle endpoint = new_endpoint();
    scratch_message(PAGES_LEND);
    start_thread(lend_to_own_process, endpoint);
    return next_message(endpoint);
}

TEST(a_loan_is_recorded_in_both_entries, PROBE)
{
    handle endpoint = new_endpoint();
    scratch_message(PAGES_LEND);
    start_thread(lend_to_own_process, endpoint);
    while ((probe(PROBE_ENTRY, SCRATCH) & STATE_BITS) != PTE_S) continue;
    EXPECT(probe(PROBE_ENTRY, MESSAGE_AREA), 0); /* not until the call is taken */

    struct message request = next_message(endpoint);
    word lent = probe(PROBE_ENTRY, SCRATCH);
    EXPECT(lent & STATE_BITS, PTE_S);
    EXPECT(probe(PROBE_ENTRY, (word)request.pages), lent | PTE_V);
    MUST(reply(request.call, no_words));
    EXPECT(probe(PROBE_ENTRY, (word)request.pages), 0);
    EXPECT(probe(PROBE_ENTRY, SCRATCH), lent ^ STATE_BITS);
}

TEST(nothing_overwrites_a_loan)
{
    struct message request = borrow_from_own_thread();
    handle process;
    MUST(process_create(OWN_BUDGET, &process));
    const word both[] = { SCRATCH, (word)request.pages };
    for (int i = 0; i < 2; i++) {
        EXPECT(unmap(both[i], PAGE_SIZE), ERR_BUSY);
        EXPECT(map_fixed(both[i], PAGE_SIZE, RW), ERR_BUSY);
        EXPECT(set_flags(both[i], PAGE_SIZE, PERM_R), ERR_BUSY);
        EXPECT(process_map(process, both[i], 0, PAGE_SIZE, RW), ERR_BUSY);
        EXPECT(random_bytes((void *)both[i], 8), ERR_FAULT);
        for (enum page_mode mode = PAGES_LEND_READ; mode <= PAGES_TRANSFER; mode++)
            EXPECT(call(new_endpoint(),
                        &(struct message){ .pages = (void *)both[i], .len = PAGE_SIZE, .mode = mode }),
                   i ? ERR_BUSY : ERR_FAULT);
    }
    MUST(reply(request.call, no_words));
    EXPECT(((word *)SCRATCH)[LAST], MARK);
}

static word touch_while_lent(word unused)
{
    borrow_from_own_thread();
    return load_from(SCRATCH + unused);
}

static word touch_after_reply(word unused)
{
    MUST(reply(borrow_from_own_thread().call, no_words));
    return load_from(MESSAGE_AREA + unused);
}

TEST(touching_a_page_that_is_away_is_fatal)
{
    EXPECT_FAULT(touch_while_lent, 0, TRAP_LOAD_FAULT, SCRATCH);
    EXPECT_FAULT(touch_after_reply, 0, TRAP_LOAD_FAULT, MESSAGE_AREA);
}

static word write_to_loan(word unused) { return store_to((word)next_message(PARENT_HANDLE).pages + unused); }

TEST(a_read_only_loan_cannot_be_written)
{
    handle endpoint = new_endpoint();
    struct child server = spawn(write_to_loan, 0, endpoint);
    EXPECT_EXIT(spawn(lend, PAGES_LEND_READ, endpoint), ERR_DEAD);
    EXPECT(await(server).code, TRAP_STORE_FAULT);

    struct message message = scratch_message(PAGES_LEND);
    EXPECT(send(endpoint, &message), ERR_INVALID);
    MUST(set_flags(SCRATCH, LEN, PERM_R));
    EXPECT(call(endpoint, &message), ERR_FAULT);
}

static word transfer(word unused)
{
    struct message message = scratch_message(PAGES_TRANSFER);
    MUST(send(PARENT_HANDLE, &message));
    return load_from(SCRATCH + unused);
}

TEST(a_transfer_changes_the_owner, PROBE)
{
    handle endpoint = new_endpoint();
    struct child sender = spawn(transfer, 0, endpoint);
    struct message gift = next_message(endpoint);
    EXPECT(gift.kind, MESSAGE_SEND);
    EXPECT(await(sender).address, SCRATCH);
    EXPECT(probe(PROBE_ENTRY, (word)gift.pages) & STATE_BITS, PTE_V);
    EXPECT(((word *)gift.pages)[LAST], MARK);
    word used = used_frames(OWN_BUDGET);
    MUST(unmap((word)gift.pages, LEN));
    EXPECT(used_frames(OWN_BUDGET), used - PAGES);
}

static word accept_little(word max_len)
{
    struct message request;
    MUST(receive(PARENT_HANDLE, TIMEOUT_NEVER, max_len, 0, &request));
    return request.words[0];
}

TEST(a_receiver_gets_only_what_it_accepts)
{
    handle endpoint = new_endpoint();
    struct child server = spawn(accept_little, LEN - PAGE_SIZE, endpoint);
    struct message message = scratch_message(PAGES_LEND);
    EXPECT(call(endpoint, &message), ERR_REFUSED);
    message.len = PAGE_SIZE;
    message.mode = PAGES_TRANSFER;
    EXPECT(send(endpoint, &message), ERR_REFUSED);
    EXPECT(send(endpoint, &(struct message){ .gift = endpoint }), ERR_REFUSED);
    store_to(SCRATCH);
    MUST(send(endpoint, &(struct message){ .words = { 3 } }));
    EXPECT_EXIT(server, 3);
}

/* The refusals are steps of their own, between which the reply must not be made again. */
TEST(reply_receive_passes_over_refused_senders, PROBE)
{
    handle endpoint = new_endpoint();
    struct child first = spawn(lend, PAGES_LEND, endpoint);
    struct message request = next_message(endpoint);
    struct child queued[3];
    for (word i = 0; i < 3; i++) {
        queued[i] = spawn(lend, i < 2 ? PAGES_TRANSFER : PAGES_LEND, endpoint);
        while (probe(PROBE_SENDERS, endpoint) <= i) thread_sleep(0);
    }
    MUST(reply_receive(endpoint, LEN, 0, &request));
    MUST(reply(request.call, no_words));
    EXPECT_EXIT(first, MARK);
    for (word i = 0; i < 3; i++) EXPECT_EXIT(queued[i], i < 2 ? ERR_REFUSED : MARK);
}

static word hold_call(word unused)
{
    next_message(PARENT_HANDLE);
    MUST(send(PARENT_HANDLE + 1, &(struct message){ 0 }));
    return spin(unused);
}

TEST(server_killed_mid_loan, SMP)
{
    handle endpoint = new_endpoint();
    handle progress = new_endpoint();
    struct child server = child_prepare(200, 1);
    child_start(server, hold_call, 0, (handle[MAX_START_HANDLES - 1]){ endpoint, progress });
    struct child client = spawn(lend, PAGES_LEND, endpoint);
    next_message(progress);
    kill(server);
    EXPECT_EXIT(client, ERR_DEAD);
}

static word take_one_loan(word and_reply)
{
    struct message request = next_message(PARENT_HANDLE);
    MUST(call(PARENT_HANDLE + 1, &(struct message){ 0 })); /* the client dies meanwhile */
    EXPECT(((volatile word *)request.pages)[LAST]++, MARK);
    if (!and_reply) return 0;
    word used = used_frames(OWN_BUDGET);
    EXPECT(reply(request.call, no_words), ERR_DEAD);
    EXPECT(used_frames(OWN_BUDGET), used - PAGES);
    return set_flags((word)request.pages, PAGE_SIZE, RW);
}

TEST(client_killed_mid_loan, SMP)
{
    for (word and_reply = 0; and_reply < 2; and_reply++) {
        handle endpoint = new_endpoint();
        handle progress = new_endpoint();
        struct child server = child_prepare(200, 1);
        child_start(server, take_one_loan, and_reply, (handle[MAX_START_HANDLES - 1]){ endpoint, progress });
        struct child client = spawn(lend, PAGES_LEND, endpoint);
        struct message taken = next_message(progress);
        kill(client);
        memset(new_pages(100), 0xff, 100 * PAGE_SIZE); /* would land on the loan's frames if they were free */
        MUST(reply(taken.call, no_words));
        EXPECT_EXIT(server, and_reply ? ERR_FAULT : 0);
    }
}

static word offer_endpoint(word unused)
{
    MUST(send(PARENT_HANDLE, &(struct message){ .gift = new_endpoint() }));
    return spin(unused);
}

TEST(a_waiting_loan_survives_either_death, PROBE)
{
    handle endpoint = new_endpoint();
    struct child owner = spawn(offer_endpoint, 0, endpoint);
    handle unserved = next_message(endpoint).gift;
    struct child first = spawn(lend, PAGES_LEND, unserved);
    struct child second = spawn(lend, PAGES_TRANSFER, unserved);
    while (probe(PROBE_SENDERS, unserved) < 2) thread_sleep(0);
    kill(first);
    EXPECT(probe(PROBE_SENDERS, unserved), 1);
    kill(owner);
    EXPECT_EXIT(second, ERR_DEAD);
}
