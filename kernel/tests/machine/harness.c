#include "kernel/tests/machine/harness.h"

#include "abi/plan.h"
#include "kernel/shared/format.h"
#include "kernel/user/port.h"

enum {
    CHILD_FRAMES = 400,
    CHILD_STACK_SIZE = 16 * PAGE_SIZE,
    THREAD_STACK_PAGES = 4,
    SPARE_FRAMES = 400,
    MAX_IMAGE_FILE = 1 << 24
};

extern const struct test __start_tests[], __stop_tests[];
extern const char __ehdr_start[];
_Noreturn void _start(const struct bundle *bundle, word bundle_len);

static struct port port; /* of the first process */
static struct plan_image image;
static word parameter;

static void transmit(enum wire_kind kind, const void *payload, word len)
{
    port_send(&port, (struct wire_header){ .kind = kind, .len = len }, payload);
}

static _Noreturn void finish(bool passed)
{
    transmit(WIRE_END, &(struct wire_end){ END_EXITED, .code = !passed }, sizeof(struct wire_end));
    process_exit(system_reset(FIRST_POWER, 0));
}

void fail(const char *file, int line, const char *text, word got, word want)
{
    char report[256];
    struct usage usage;
    word len =
        format_text(report, sizeof report, "%s:%d: %s is 0x%lx, not 0x%lx\n", file, line, text, got, want);
    if (!budget_usage(OWN_BUDGET, &usage) && usage.machine_free) { /* only the first process sees that */
        transmit(WIRE_STDOUT, report, len);
        finish(false);
    }
    print("%s", report);
    process_exit(0xbad);
}

word load_from(word address) { return *(volatile char *)address; }
word store_to(word address) { return *(volatile char *)address = 0; }
word jump_to(word address) { return ((word (*)(void))address)(); }

word spin(word unused)
{
    for (;;) __asm__ volatile("" : : "r"(unused));
}

word test_parameter(word fallback) { return parameter ?: fallback; }

word used_frames(handle budget)
{
    struct usage usage;
    MUST(budget_usage(budget, &usage));
    return usage.used;
}

handle new_endpoint(void)
{
    handle endpoint;
    MUST(endpoint_create(&endpoint));
    return endpoint;
}

void *new_pages(word count)
{
    void *pages;
    MUST(map_anon(count * PAGE_SIZE, RW, &pages));
    return pages;
}

void start_thread(child_main *run, word argument)
{
    MUST(
        thread_create(run, (char *)new_pages(THREAD_STACK_PAGES) + THREAD_STACK_PAGES * PAGE_SIZE, argument));
}

struct message next_message(handle endpoint)
{
    struct message message;
    MUST(receive(endpoint, TIMEOUT_NEVER, MAX_MESSAGE_LEN, ACCEPT_TRANSFER | ACCEPT_HANDLE, &message));
    return message;
}

struct child child_prepare(word frames, word processes)
{
    struct child child = { .exits = new_endpoint() };
    MUST(budget_create(frames, processes, &child.budget));
    return child;
}

static handle clone(handle budget)
{
    handle process;
    MUST(process_create(budget, &process));
    for (const struct plan_run *r = image.runs; r < image.runs + image.run_count; r++)
        MUST(launch_copy(process, r->start, (struct bytes){ (void *)(word)r->start, r->end - r->start },
                         r->perms));
    MUST(launch_reserve(process, STACK_TOP - CHILD_STACK_SIZE, CHILD_STACK_SIZE));
    return process;
}

void child_start(struct child child, child_main *run, word argument,
                 const handle gifts[MAX_START_HANDLES - 1])
{
    struct start start = { (word)run, STACK_TOP, argument, 0, child.exits, { CONSOLE_HANDLE } };
    memcpy(start.handles + 1, gifts, sizeof start.handles - sizeof *gifts);
    MUST(process_start(clone(child.budget), &start));
}

struct child spawn(child_main *run, word argument, handle gift)
{
    struct child child = child_prepare(CHILD_FRAMES, 1);
    child_start(child, run, argument, (handle[MAX_START_HANDLES - 1]){ gift });
    return child;
}

static struct ending take_ending(handle exits)
{
    struct message notice = next_message(exits);
    EXPECT(notice.kind, MESSAGE_EXIT);
    MUST(handle_close(exits));
    return (struct ending){ notice.words[EXIT_HOW], notice.words[EXIT_CODE], notice.words[EXIT_ADDRESS],
                            notice.words[EXIT_PC] };
}

struct ending await(struct child child)
{
    struct ending ending = take_ending(child.exits);
    EXPECT(used_frames(child.budget), 0);
    MUST(budget_destroy(child.budget));
    return ending;
}

void kill(struct child child)
{
    MUST(budget_destroy(child.budget));
    EXPECT(take_ending(child.exits).how, KILLED);
}

static word run_case(word test)
{
    ((const struct test *)test)->run();
    return 0;
}

static const struct test *find_case(struct bytes args)
{
    const char *name = (const char *)args.data + strlen(args.data) + 1;
    const char *end = (const char *)args.data + args.len;
    for (const char *digit = name + strlen(name) + 1; digit < end - 1; digit++)
        parameter = parameter * 10 + (*digit - '0');
    const struct test *test = __start_tests;
    while (strcmp(test->name, name)) CHECK(++test < __stop_tests);
    return test;
}

/* Tables stay with their process, so all that this one will need are made before frames are counted. */
static void make_tables(word start, word end)
{
    for (word va = end - PAGE_SIZE; va >= start; va -= 2 << 20)
        if (!map_fixed(va, PAGE_SIZE, 0)) MUST(unmap(va, PAGE_SIZE));
}

/* Prints for the case's processes until its first one ends. */
static struct message serve_output(handle endpoint)
{
    for (;;) {
        struct message message = next_message(endpoint);
        if (message.kind == MESSAGE_EXIT) return message;
        transmit(WIRE_STDOUT, message.pages, message.words[1]);
        reply(message.call, (word[MESSAGE_WORDS]){ 0, message.words[1] });
    }
}

/* How the loader starts the first process. */
static void check_entry(const struct bundle *bundle, word bundle_len, word sp)
{
    EXPECT(bundle, ANON_AREA);
    CHECK(bundle_is_valid(bundle, bundle_len) && !bundle_is_valid(bundle, bundle_len - 1));
    EXPECT(sp, STACK_TOP - 16);
    EXPECT(map_fixed(STACK_TOP - FIRST_STACK_SIZE, PAGE_SIZE, RW), ERR_BUSY);
    EXPECT(set_flags(STACK_TOP - FIRST_STACK_SIZE - PAGE_SIZE, PAGE_SIZE, RW), ERR_FAULT);
    word used = used_frames(OWN_BUDGET);
    store_to(STACK_TOP - FIRST_STACK_SIZE);
    EXPECT(used_frames(OWN_BUDGET), used + 1);
    for (word va = STACK_TOP - FIRST_STACK_SIZE; va < STACK_TOP; va += PAGE_SIZE) load_from(va);
}

void _start(const struct bundle *bundle, word bundle_len)
{
    if (port_open(FIRST_PORT, NO_HANDLE, &port)) process_exit(1);
    check_entry(bundle, bundle_len, (word)__builtin_frame_address(0));
    const struct test *test = find_case(bundle_part(bundle, PART_ARGS));
    struct elf_program self;
    MUST(elf_parse(__ehdr_start, MAX_IMAGE_FILE, &self));
    MUST(plan_place_image(&self, PAGE_SIZE, 0, &image));
    make_tables(ANON_AREA, ANON_AREA_END);
    make_tables(MESSAGE_AREA, MESSAGE_AREA_END);
    handle endpoint = new_endpoint();

    struct usage before;
    struct usage after;
    handle budget;
    MUST(budget_usage(OWN_BUDGET, &before));
    EXPECT(before.limit - before.used, before.machine_free);
    MUST(budget_create(before.machine_free - SPARE_FRAMES, MAX_PID - FIRST_PID, &budget));
    handle process = clone(budget);
    MUST(launch_copy(process, (word)BUNDLE, (struct bytes){ bundle, bundle_len }, PERM_R));
    MUST(process_start(
        process,
        &(struct start){ (word)run_case, STACK_TOP, (word)test, 0, endpoint, { endpoint, FIRST_VIRTIO } }));

    struct message end = serve_output(endpoint);
    if (end.words[EXIT_HOW] == FAULTED)
        fail(test->name, 0, trap_name(end.words[EXIT_CODE]), end.words[EXIT_ADDRESS], end.words[EXIT_PC]);
    MUST(budget_destroy(budget));
    MUST(budget_usage(OWN_BUDGET, &after));
    EXPECT(after.machine_free, before.machine_free);
    EXPECT(after.used, before.used);
    finish(end.words[EXIT_CODE] == 0);
}
