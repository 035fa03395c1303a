/* Instruction counts, kernel and user together. They are exact only under QEMU's -icount, on one hart. */
#include "kernel/shared/riscv.h"
#include "kernel/tests/machine/tiny.h"

enum { ROUNDS = 200, IPC_GOAL = 550 };

/* Averages over many rounds, so the timer's interrupts count too. */
#define MEASURE(name, statement)                                                                             \
    ({                                                                                                       \
        word start_ = csr_read(instret);                                                                     \
        for (word round = 0; round < ROUNDS; round++) statement;                                             \
        word each_ = (csr_read(instret) - start_) / ROUNDS;                                                  \
        print("%s: %lu instructions\n", name, each_);                                                        \
        each_;                                                                                               \
    })

static word answer_calls(word unused)
{
    for (struct message request; !receive(PARENT_HANDLE, TIMEOUT_NEVER, PAGE_SIZE, unused, &request);)
        reply(request.call, request.words);
    return 1;
}

static word answer_calls_in_one(word unused)
{
    struct message request = next_message(PARENT_HANDLE);
    while (!reply_receive(PARENT_HANDLE, PAGE_SIZE, unused, &request)) continue;
    return 1;
}

static void launch_and_wait(const struct launch *request)
{
    MUST(launch(request));
    EXPECT(next_message(request->exit_endpoint).words[EXIT_CODE], TINY_STATUS);
}

TEST(instruction_counts, ICOUNT)
{
    handle endpoint = new_endpoint();
    struct child server = spawn(answer_calls_in_one, 0, endpoint);
    handle other_endpoint = new_endpoint();
    struct child other_server = spawn(answer_calls, 0, other_endpoint);
    struct message plain = { 0 };
    struct message lending = { .pages = new_pages(1), .len = PAGE_SIZE, .mode = PAGES_LEND };
    MUST(call(other_endpoint, &plain));
    MUST(call(endpoint, &lending));
    word pages = (word)new_pages(ROUNDS);
    struct launch request = tiny_program((struct test_header){ 0 });
    request.exit_endpoint = new_endpoint();

    MEASURE("null system call", EXPECT(handle_close(NO_HANDLE), ERR_HANDLE));
    word round_trip = MEASURE("IPC round trip", MUST(call(endpoint, &plain)));
    MEASURE("IPC round trip with separate reply and receive", MUST(call(other_endpoint, &plain)));
    MEASURE("IPC round trip with a lent page", MUST(call(endpoint, &lending)));
    MEASURE("page fault", store_to(pages + round * PAGE_SIZE));
    MEASURE("launch and exit", launch_and_wait(&request));
    CHECK(round_trip < IPC_GOAL);
    kill(server);
    kill(other_server);
}
