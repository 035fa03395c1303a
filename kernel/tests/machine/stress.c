/* Random IPC, mapping and killing on several harts. Each page carries a stamp, which shows a lost or shared
 * frame. */
#include "abi/tests/seeded.h"
#include "kernel/tests/machine/harness.h"

enum {
    WORKERS = 5,
    ENDPOINTS = 2,
    MAX_PAGES = 4,
    DEFAULT_SECONDS = 3,
    PAGE_WORDS = PAGE_SIZE / WORD_SIZE,
    REPORT_EVERY = 16
};
enum { PROGRESS_HANDLE = PARENT_HANDLE + ENDPOINTS };

static void stamp(volatile word *pages, word len, word value)
{
    for (word i = 0; i < len / WORD_SIZE; i += PAGE_WORDS / 2) pages[i] = value;
}

static void verify(const volatile word *pages, word len, word value)
{
    for (word i = 0; i < len / WORD_SIZE; i += PAGE_WORDS / 2) EXPECT(pages[i], value);
}

static word serve(word seed)
{
    for (uint64_t random = seed;;) {
        struct message request;
        handle endpoint = PARENT_HANDLE + seeded_below(&random, ENDPOINTS);
        if (receive(endpoint, seeded_below(&random, 4) ? 5000 : 0, MAX_MESSAGE_LEN,
                    ACCEPT_TRANSFER | ACCEPT_HANDLE, &request))
            continue;
        verify(request.pages, request.len, request.words[0]);
        if (request.mode != PAGES_LEND_READ) stamp(request.pages, request.len, request.words[0] + 1);
        if (request.gift) MUST(handle_close(request.gift));
        if (request.mode == PAGES_TRANSFER) MUST(unmap((word)request.pages, request.len));
        if (!request.call) continue;
        if (seeded_below(&random, 16))
            reply(request.call, request.words);
        else
            MUST(handle_close(request.call));
    }
}

static void exchange(uint64_t *random, word *pages, word len, word value)
{
    struct message message = {
        .words = { value }, .pages = pages, .len = len, .mode = seeded_below(random, PAGES_TRANSFER + 1)
    };
    handle endpoint = PARENT_HANDLE + seeded_below(random, ENDPOINTS);
    if (!seeded_below(random, 8)) message.gift = endpoint;
    bool is_transfer = message.mode == PAGES_TRANSFER;
    enum error error = (is_transfer && seeded_below(random, 2) ? send : call)(endpoint, &message);
    CHECK(!error || error == ERR_DEAD);
    if (!error && is_transfer) EXPECT(set_flags((word)pages, PAGE_SIZE, RW), ERR_FAULT);
    if (!error && !is_transfer) verify(pages, len, value + (message.mode == PAGES_LEND));
}

/* Each client has addresses of its own, so it knows what they should hold. */
static word act(word seed)
{
    word *pages = (word *)(SCRATCH + seed % 2 * MAX_PAGES * PAGE_SIZE);
    uint64_t random = seed;
    for (word round = 1;; round++) {
        word len = (1 + seeded_below(&random, MAX_PAGES)) * PAGE_SIZE;
        word value = seeded_next(&random);
        MUST(map_fixed((word)pages, len, RW));
        verify(pages, len, 0);
        stamp(pages, len, value);
        if (!seeded_below(&random, 4)) {
            MUST(set_flags((word)pages, len, seeded_below(&random, 2) ? 0 : RX));
            MUST(set_flags((word)pages, len, RW));
        }
        exchange(&random, pages, len, value);
        MUST(unmap((word)pages, len));
        if (round % REPORT_EVERY == 0) MUST(send(PROGRESS_HANDLE, &(struct message){ 0 }));
    }
}

static word work(word seed)
{
    start_thread(serve, seed);
    start_thread(serve, ~seed);
    start_thread(act, 2 * seed);
    return act(2 * seed + 1);
}

TEST(stress, SMP)
{
    handle progress = new_endpoint();
    const handle gifts[MAX_START_HANDLES - 1] = { new_endpoint(), new_endpoint(), progress };
    struct child workers[WORKERS];
    for (word i = 0; i < WORKERS; i++) child_start(workers[i] = child_prepare(200, 1), work, i, gifts);

    uint64_t random = 1;
    word kills = 0;
    word exchanges = 0;
    uint64_t end = time_now() + test_parameter(DEFAULT_SECONDS) * UINT64_C(1000000000);
    while (time_now() < end || !kills || !exchanges) {
        struct message report;
        if (!receive(progress, 20000, 0, 0, &report)) exchanges += REPORT_EVERY;
        if (seeded_below(&random, 4)) continue;
        struct child *victim = &workers[seeded_below(&random, WORKERS)];
        kill(*victim); /* which fails if it had ended by itself */
        child_start(*victim = child_prepare(200, 1), work, WORKERS + kills++, gifts);
    }
    for (word i = 0; i < WORKERS; i++) kill(workers[i]);
    print("%lu exchanges, %lu processes killed\n", exchanges, kills);
}
