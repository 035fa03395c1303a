/* Random system calls, made beside a bystander that must not notice. */
#include "abi/tests/seeded.h"
#include "kernel/tests/machine/harness.h"

enum { CALLS = 100000, CALLS_PER_LIFE = 2000, RECKLESS_LIVES = 30, ARGUMENTS = 9, PATTERN_PAGES = 16 };

struct raw_call {
    word number, arguments[ARGUMENTS]; /* a7; a0 to a6, t0, t1 */
};

/* Uses no stack, so it can be a thread's entry too. */
static __attribute__((naked)) word make_call(word call)
{
#if XLEN == 64
#define LOAD_WORD(index, name) "ld " #name ", " #index " * 8(a0)\n"
#else
#define LOAD_WORD(index, name) "lw " #name ", " #index " * 4(a0)\n"
#endif
    __asm__(LOAD_WORD(0, a7) LOAD_WORD(2, a1) LOAD_WORD(3, a2) LOAD_WORD(4, a3) LOAD_WORD(5, a4) LOAD_WORD(
        6, a5) LOAD_WORD(7, a6) LOAD_WORD(8, t0) LOAD_WORD(9, t1) LOAD_WORD(1, a0) "ecall\nret");
}

static struct start start;

/* What each argument means, so that many calls get past their first check. */
static const char *const shapes[SYS_END - SYS_BASE] = {
    [SYS_map_anon - SYS_BASE] = "ln",       [SYS_map_fixed - SYS_BASE] = "aln",
    [SYS_unmap - SYS_BASE] = "al",          [SYS_set_flags - SYS_BASE] = "aln",
    [SYS_process_map - SYS_BASE] = "haaln", [SYS_process_start - SYS_BASE] = "hs",
    [SYS_mint - SYS_BASE] = "hnn",          [SYS_call - SYS_BASE] = "hnnnnalhn",
    [SYS_send - SYS_BASE] = "hnnnnalhn",    [SYS_receive - SYS_BASE] = "hnln",
    [SYS_budget_create - SYS_BASE] = "hn",  [SYS_random - SYS_BASE] = "ah",
    [SYS_dma_alloc - SYS_BASE] = "hl",
};

/* A careful process picks no range that holds its own code or stack, and so lives to make all of its calls.
 */
static word pick(uint64_t *random, char shape, bool reckless)
{
    static const word areas[] = { SCRATCH, SCRATCH, ANON_AREA, MESSAGE_AREA };
    static const word edges[] = { USER_AREA_END + PAGE_SIZE, KERNEL_DATA,      PROCESS_AREA,
                                  PHYSMAP_BASE + PAGE_SIZE,  (word)-PAGE_SIZE, (word)-1 };
    switch (seeded_below(random, 24)) {
    case 0: return edges[seeded_below(random, sizeof edges / sizeof *edges)];
    case 1:
        return reckless ? (word)seeded_next(random) >> seeded_below(random, XLEN) << PAGE_SHIFT
                        : (word)seeded_next(random) | USER_AREA_END | PAGE_SIZE;
    case 2: return reckless ? seeded_below(random, 64) * PAGE_SIZE : 0;
    }
    switch (shape) {
    case 'a': return areas[seeded_below(random, 4)] + seeded_below(random, 12) * PAGE_SIZE;
    case 'l': return seeded_below(random, 4) * PAGE_SIZE;
    case 'n': return seeded_below(random, 4);
    case 's': return (word)&start;
    default:
        return seeded_below(random, 2) ? seeded_below(random, 12)
                                       : seeded_below(random, 40) * seeded_below(random, 2);
    }
}

static bool would_end_or_block(word number)
{
    return number == SYS_process_exit || number == SYS_thread_exit || number == SYS_thread_create ||
           number == SYS_call || number == SYS_send || number == SYS_receive || number == SYS_reply_receive ||
           number == SYS_thread_sleep;
}

/* Returns how many calls succeeded. */
static word fuzz(word life)
{
    static struct raw_call background[MAX_THREADS];
    uint64_t random = life;
    bool reckless = life < RECKLESS_LIVES;
    word succeeded = 0;
    MUST(handle_close(CONSOLE_HANDLE));
    for (word made = 0, threads = 0; made < CALLS_PER_LIFE;) {
        struct raw_call raw = { .number = SYS_BASE - 1 + seeded_below(&random, SYS_END - SYS_BASE + 2) };
        const char *shape = raw.number - SYS_BASE < SYS_END - SYS_BASE ? shapes[raw.number - SYS_BASE] : NULL;
        for (int i = 0; i < ARGUMENTS; i++)
            raw.arguments[i] = pick(&random, shape && *shape ? *shape++ : 'h', reckless);
        start = (struct start){
            pick(&random, 'a', true),    0, 0, pick(&random, 'a', true), pick(&random, 'h', true),
            { pick(&random, 'n', true) }
        };

        if (!would_end_or_block(raw.number) || (reckless && !seeded_below(&random, 64))) {
            succeeded += make_call((word)&raw) == OK;
            made++;
        } else if (raw.number != SYS_process_exit && raw.number != SYS_thread_create) {
            struct raw_call *slot = &background[threads++ % MAX_THREADS];
            *slot = raw;
            thread_create(make_call, NULL, (word)slot);
        }
    }
    process_exit(succeeded);
}

/* Answers whatever comes, and ends when the badge says so. */
static word stand_by(word seed)
{
    uint64_t random = seed;
    word *pattern = new_pages(PATTERN_PAGES);
    for (word i = 0; i < PATTERN_PAGES * PAGE_SIZE / WORD_SIZE; i++) pattern[i] = seeded_next(&random);
    for (struct message request = { 0 }; !request.badge;) {
        MUST(receive(PARENT_HANDLE, TIMEOUT_NEVER, MAX_MESSAGE_LEN, 0, &request));
        if (request.len) load_from((word)request.pages + request.len - 1);
        if (request.call) reply(request.call, request.words);
    }
    random = seed;
    for (word i = 0; i < PATTERN_PAGES * PAGE_SIZE / WORD_SIZE; i++) EXPECT(pattern[i], seeded_next(&random));
    return 0;
}

TEST(random_calls_harm_only_the_caller)
{
    handle endpoint = new_endpoint();
    handle client;
    handle stop;
    MUST(mint(endpoint, RIGHT_SEND, 0, &client));
    MUST(mint(endpoint, RIGHT_SEND, 1, &stop));
    struct child bystander = spawn(stand_by, 1, endpoint);

    word succeeded = 0;
    for (word life = 0; life < RECKLESS_LIVES + CALLS / CALLS_PER_LIFE; life++) {
        struct child child = child_prepare(100 + life % 4 * 100, 8);
        child_start(child, fuzz, life, (handle[MAX_START_HANDLES - 1]){ client, client, RNG_HANDLE });
        struct message end;
        enum error error = receive(child.exits, life < RECKLESS_LIVES ? 20000 : TIMEOUT_NEVER, 0, 0, &end);
        if (life >= RECKLESS_LIVES) {
            MUST(error);
            EXPECT(end.words[EXIT_HOW], EXITED);
            succeeded += end.words[EXIT_CODE];
        }
        MUST(budget_destroy(child.budget));
        MUST(handle_close(child.exits));
    }
    print("%d calls, of which %lu succeeded\n", CALLS, succeeded);
    CHECK(succeeded > CALLS / 10);
    MUST(send(stop, &(struct message){ 0 }));
    EXPECT_EXIT(bystander, 0);
}
