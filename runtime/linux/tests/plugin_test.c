/* The plugin's calls, made without a guest, and the table that lists them. */
#include "linux/syscall.h"

#include <linux/futex.h>
#include <pthread.h>
#include <setjmp.h>
#include <stdarg.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cmocka.h>

enum { SIZE = 1 << 20, PAGE = RVBOX_PAGE_SIZE, BUFFER = 0x10000, HEAP = 0x20000, PC = 0x1004 };

static rvbox_sandbox *box;
static _Alignas(16) char plugin[256];
static int streams[3];
static rvbox_system_call io;
static rvbox_system_outcome outcome;
static rvbox_cpu cpu;
static int code;
static struct sigaction sandbox_action;

static long serve(uint64_t number, const uint64_t args[6])
{
    sigaction(SIGSEGV, &sandbox_action, NULL); /* cmocka puts its own in place for each test */
    cpu = (rvbox_cpu){ .pc = PC, .x[RVBOX_A7] = number };
    memcpy(&cpu.x[RVBOX_A0], args, 6 * sizeof *args);
    io.box = box;
    outcome = rvbox_linux_system()->serve(plugin, &io, &code);
    return (long)cpu.x[RVBOX_A0];
}

#define SERVE(name, ...) serve(NR_##name, (const uint64_t[6]){ __VA_ARGS__ })

static int set_up(void **state)
{
    (void)state;
    rvbox_sandbox_free(box);
    rvbox_linux_system()->start(plugin, HEAP, 0, 0);
    memset(streams, -1, sizeof streams);
    io = (rvbox_system_call){ .cpu = &cpu, .streams = streams };
    return rvbox_sandbox_new(&(rvbox_sandbox_config){ .size = SIZE }, &box) ||
           rvbox_linux_system()->state_size > sizeof plugin ||
           rvbox_map(box, &(rvbox_mapping){ BUFFER, 0x10000, RVBOX_READ | RVBOX_WRITE }, RVBOX_AT, -1, 0);
}

static void no_call_needs_a_right_or_a_process(void **state)
{
    (void)state;
    for (uint64_t number = 0; number < CALL_COUNT; number++)
        if (plugin_personality.handlers[number])
            assert_false(call_row(number)->flags & (ALL_RIGHTS | CALL_GIVES_FD));
        else
            assert_int_equal(serve(number, (const uint64_t[6]){ 0 }), -ENOSYS);
    assert_int_equal(serve(CALL_COUNT, (const uint64_t[6]){ 0 }), -ENOSYS);
}

static void rows_fit_the_room_for_their_copies(void **state)
{
    (void)state;
    for (uint64_t number = 0; number < CALL_COUNT; number++) {
        const uint16_t *arguments = call_row(number)->arguments;
        int strings = 0;
        for (int i = 0; i < CALL_MAX_ARGUMENTS; i++) {
            unsigned kind = arguments[i] & ARG_KIND_MASK;
            strings += kind == ARG_STRING;
            assert_in_range(arguments[i] >> ARG_SIZE_SHIFT, 0, CALL_MAX_STRUCT);
            /* The host must see the very length that was checked. */
            if (kind == ARG_SOURCE || kind == ARG_SINK)
                assert_true(i + 1 < CALL_MAX_ARGUMENTS && arguments[i + 1] == ARG_LONG);
        }
        assert_in_range(strings, 0, 2);
    }
}

static void the_host_gets_no_sigpipe(void **state)
{
    (void)state;
    int ends[2];
    sigset_t pending;
    signal(SIGPIPE, SIG_DFL);
    assert_int_equal(pipe(ends), 0);
    streams[1] = ends[1];
    assert_int_equal(SERVE(write, 1, BUFFER, 3), 3);
    assert_int_equal(SERVE(write, 1, 8, 3), -EFAULT);
    assert_int_equal(SERVE(write, 1, BUFFER, SIZE), -EFAULT);
    close(ends[0]);
    assert_int_equal(SERVE(write, 1, BUFFER, 3), -EPIPE);
    sigpending(&pending);
    assert_false(sigismember(&pending, SIGPIPE));
}

static void *cancel_soon(void *flag)
{
    usleep(5000);
    __atomic_store_n((uint32_t *)flag, 1, __ATOMIC_RELAXED);
    return NULL;
}

static void blocked_calls_are_cancelled(void **state)
{
    (void)state;
    static const struct {
        uint64_t number, args[6];
    } calls[] = { { NR_read, { 0, BUFFER, 1 } },
                  { NR_nanosleep, { BUFFER } },
                  { NR_futex, { BUFFER + 64, FUTEX_WAIT } } };
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    streams[0] = ends[0];
    rvbox_write(box, BUFFER, &(struct timespec){ .tv_sec = 1000 }, sizeof(struct timespec));
    for (size_t i = 0; i < COUNT_OF(calls); i++) {
        static uint32_t flag;
        pthread_t thread;
        flag = 0;
        io.cancel = &flag;
        pthread_create(&thread, NULL, cancel_soon, &flag);
        assert_int_equal(serve(calls[i].number, calls[i].args), calls[i].args[0]);
        assert_int_equal(outcome, RVBOX_SYSTEM_CANCELLED);
        assert_int_equal(cpu.pc, PC - 4);
        pthread_join(thread, NULL);
    }
}

static void memory_stays_within_its_limit(void **state)
{
    (void)state;
    enum { PIECE = 0x10000, ANONYMOUS = MAP_PRIVATE | MAP_ANONYMOUS };
    rvbox_linux_system()->start(plugin, HEAP, 0, 3 * PIECE);
    assert_int_equal(SERVE(brk, HEAP + PIECE), HEAP + PIECE);
    long reserved = SERVE(mmap, 0, PIECE, PROT_NONE, ANONYMOUS);
    assert_int_equal(SERVE(mprotect, reserved, PIECE, PROT_WRITE), 0);
    assert_int_equal(SERVE(brk, HEAP + PIECE + PAGE), HEAP + PIECE);
    assert_int_equal(SERVE(mmap, 0, PAGE, PROT_NONE, ANONYMOUS), -ENOMEM);

    assert_int_equal(SERVE(mremap, reserved, PIECE, 2 * PIECE, MREMAP_MAYMOVE), -ENOMEM);
}

static void a_signal_is_fatal_once_it_is_unblocked(void **state)
{
    (void)state;
    rvbox_write(box, BUFFER, &(uint64_t){ UINT64_MAX }, sizeof(uint64_t));
    SERVE(rt_sigprocmask, SIG_BLOCK, BUFFER);
    SERVE(tgkill, 1, 1, SIGABRT);
    assert_int_equal(outcome, RVBOX_SYSTEM_SERVED);
    SERVE(rt_sigprocmask, SIG_UNBLOCK, BUFFER);
    assert_int_equal(outcome, RVBOX_SYSTEM_KILLED);
    assert_int_equal(code, SIGABRT);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(no_call_needs_a_right_or_a_process, set_up),
        cmocka_unit_test(rows_fit_the_room_for_their_copies),
        cmocka_unit_test_setup(the_host_gets_no_sigpipe, set_up),
        cmocka_unit_test_setup(blocked_calls_are_cancelled, set_up),
        cmocka_unit_test_setup(memory_stays_within_its_limit, set_up),
        cmocka_unit_test_setup(a_signal_is_fatal_once_it_is_unblocked, set_up),
    };
    if (set_up(NULL) || sigaction(SIGSEGV, NULL, &sandbox_action)) return 1;
    return cmocka_run_group_tests(tests, NULL, NULL);
}
