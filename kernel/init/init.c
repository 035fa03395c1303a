/* The first process. It launches the console driver, the server if the bundle has one, and the guest; then it
 * reports how the guest ended and turns the machine off. If anything else fails it exits, and the kernel
 * halts. */
#include "kernel/user/console.h"
#include "kernel/user/launch.h"
#include "kernel/user/port.h"

enum { CONSOLE_FRAMES = 384, CONSOLE_PROCESSES = 1, SERVER_PROCESSES = 128, GUEST_PROCESSES = 256 };
enum { SERVER_SHARE = 4 };     /* the server gets a quarter of the memory */
enum { WORKING_FRAMES = 416 }; /* what init keeps, to launch with */
enum child { CHILD_CONSOLE, CHILD_SERVER, CHILD_GUEST };

#define ARGS(text) ((struct bytes){ text, sizeof(text) })

_Noreturn void _start(const struct bundle *bundle);

static void must(enum error error)
{
    if (error) process_exit(error);
}

static handle minted(handle endpoint, word rights, word badge)
{
    handle copy;
    must(mint(endpoint, rights, badge, &copy));
    return copy;
}

static handle new_endpoint(void)
{
    handle endpoint;
    must(endpoint_create(&endpoint));
    return endpoint;
}

static word spare_frames(void)
{
    struct usage usage;
    must(budget_usage(OWN_BUDGET, &usage));
    return usage.limit - min_word(usage.limit, usage.used + WORKING_FRAMES);
}

struct child_spec {
    enum child badge;
    enum bundle_part part;
    struct bytes args;
    word frames, processes;
    handle console, second;
};

static enum error start(const struct bundle *bundle, handle exits, struct child_spec child)
{
    const struct host_facts *host = bundle_part(bundle, PART_HOST).data;
    struct launch request = {
        .stub = bundle_part(bundle, PART_STUB),
        .elf = bundle_part(bundle, child.part),
        .args = child.args,
        .host = host,
        .exit_endpoint = minted(exits, RIGHT_RECEIVE, child.badge),
        .handles = { child.console, child.second },
    };
    if (child.badge == CHILD_GUEST) {
        request.env = bundle_part(bundle, PART_ENV);
        request.stack_size = host->stack_size;
    }
    return budget_create(child.frames, child.processes, &request.budget) ?: launch(&request);
}

static struct wire_end describe(const word record[MESSAGE_WORDS])
{
    word code = record[EXIT_CODE];
    if (record[EXIT_HOW] == FAULTED)
        return (struct wire_end){ END_TRAPPED, .trap = { record[EXIT_ADDRESS], record[EXIT_PC], code, 0 } };
    if (code == STATUS_BAD_IMAGE) return (struct wire_end){ .outcome = END_NOT_STARTED };
    return (struct wire_end){ code >> 8 == STATUS_SIGNAL >> 8 ? END_SIGNALLED : END_EXITED,
                              .code = (uint8_t)code };
}

/* A server must outlast the guest, whose calls would otherwise wait for ever. */
static struct wire_end await_end(handle exits)
{
    struct message notice;
    must(receive(exits, TIMEOUT_NEVER, 0, 0, &notice));
    if (notice.badge == CHILD_CONSOLE) process_exit(ERR_DEAD);
    struct wire_end end = describe(notice.words);
    end.is_server = notice.badge == CHILD_SERVER;
    return end;
}

void _start(const struct bundle *bundle)
{
    static _Alignas(PAGE_SIZE) union {
        struct wire_end end;
        char bytes[PAGE_SIZE];
    } page;
    handle exits = new_endpoint();
    handle console = new_endpoint();
    handle output = minted(console, RIGHT_SEND, BADGE_PROGRAM);
    handle service = NO_HANDLE;
    enum error error = OK;

    must(start(bundle, exits,
               (struct child_spec){ CHILD_CONSOLE, PART_CONSOLE, ARGS("console"), CONSOLE_FRAMES,
                                    CONSOLE_PROCESSES, console, FIRST_PORT }));
    if (bundle_part(bundle, PART_SERVER).len) {
        handle endpoint = new_endpoint();
        service = minted(endpoint, RIGHT_SEND, 0);
        error =
            start(bundle, exits,
                  (struct child_spec){ CHILD_SERVER, PART_SERVER, ARGS("server"),
                                       spare_frames() / SERVER_SHARE, SERVER_PROCESSES, output, endpoint });
    }
    if (!error)
        error = start(bundle, exits,
                      (struct child_spec){ CHILD_GUEST, PART_GUEST, bundle_part(bundle, PART_ARGS),
                                           spare_frames(), GUEST_PROCESSES, output, service });

    page.end = error ? (struct wire_end){ .outcome = END_NOT_STARTED } : await_end(exits);
    console_request(minted(console, RIGHT_SEND, BADGE_INIT), WIRE_END, &page, sizeof page.end);
    process_exit(system_reset(FIRST_POWER, 0));
}
