/* Faults, backtraces, re-entrancy and the floating-point state. */
#include "support.h"

#include <fenv.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>

static void an_unused_load_still_traps_in_order(void)
{
    struct plugin p = plugin_new("bare", NULL, (rvbox_config){ 0 });
    assert_status(TRY(p, "unused_load", 0x808), RVBOX_ERR_TRAP, "load fault at address 0x808");
    const rvbox_trap *trap = rvbox_last_trap(p.instance);
    assert_string_equal(trap->kind, "load fault");
    assert_true(trap->address == 0x808 && trap->signal == SIGSEGV);
    uint64_t cells[2], address = address_of(p, "cells");
    assert_ok(rvbox_copy_from(p.instance, cells, address, sizeof cells));
    assert_int_equal(cells[0], address);
    assert_int_equal(cells[1], 22);
    plugin_free(p);
}

static void nothing_passes_the_end(void)
{
    struct plugin p = plugin_new("bare", NULL, (rvbox_config){ 0 });
    assert_status(TRY(p, "load", MEMORY_SIZE - 1), RVBOX_ERR_TRAP, "load fault");
    assert_status(TRY(p, "store", -1, 0), RVBOX_ERR_TRAP, "store fault");
    assert_status(TRY(p, "store", address_of(p, "add"), 0), RVBOX_ERR_TRAP, "store fault");
    assert_status(TRY(p, "call_pointer", address_of(p, "cells")), RVBOX_ERR_TRAP, "fetch fault");
    uint64_t cells = address_of(p, "cells");
    assert_int_equal(CALL(p, "load", cells + 5 * MEMORY_SIZE), 11);

    const uint64_t ranges[][2] = { { MEMORY_SIZE - 4, 8 },
                                   { -8, 16 },
                                   { cells, UINT64_MAX },
                                   { cells, -cells },
                                   { cells, MEMORY_SIZE },
                                   { 8, 8 },
                                   { MEMORY_SIZE - 68 * KIB, 66 * KIB } };
    for (size_t k = 0; k < sizeof ranges / sizeof *ranges; k++) {
        static char bytes[66 * KIB];
        assert_status(rvbox_borrow(p.instance, ranges[k][0], ranges[k][1], RVBOX_READ, &(rvbox_span){ 0 }),
                      RVBOX_ERR_RANGE, "");
        assert_status(rvbox_copy_from(p.instance, bytes, ranges[k][0], ranges[k][1]), RVBOX_ERR_RANGE, "");
        assert_status(rvbox_copy_to(p.instance, ranges[k][0], bytes, ranges[k][1]), RVBOX_ERR_RANGE, "");
    }
    assert_int_equal(CALL(p, "system_call", 1, cells, -1, 0, 0, 0, LINUX_WRITE), -14);
    plugin_free(p);
}

static void refuse(rvbox_instance *instance, rvbox_cpu *cpu, void *user)
{
    (void)cpu, (void)user;
    rvbox_raise(instance, "not\nallowed");
}

static void a_trap_has_a_backtrace(void)
{
    static const struct {
        int how;
        rvbox_status status;
        const char *words, *frames[4];
    } cases[] = {
        { 0, RVBOX_ERR_TRAP, "load fault", { "third", "second", "first" } },
        { 1, RVBOX_ERR_TRAP, "breakpoint", { "third", "second", "first" } },
        { 2, RVBOX_ERR_RAISED, "not\\x0aallowed", { "rvbox_import_host", "third", "second", "first" } },
        { 3, RVBOX_ERR_TRAP, "in load+", { "load", "second", "first" } }
    };
    struct plugin p = plugin_new("bare", refuse, (rvbox_config){ 0 });
    for (size_t k = 0; k < sizeof cases / sizeof *cases; k++) {
        char text[512], *line = text;
        assert_status(TRY(p, "first", 0, cases[k].how), cases[k].status, cases[k].words);
        rvbox_backtrace(p.instance, text, sizeof text);
        for (int frame = 0; frame < 4 && cases[k].frames[frame]; frame++)
            if (!line || !strstr(strsep(&line, "\n"), cases[k].frames[frame]))
                fail_msg("%s", rvbox_backtrace(p.instance, text, sizeof text));
        assert_string_equal(line, "");
        assert_string_equal(rvbox_backtrace(p.instance, text, 4), "#0 ");
    }
    plugin_free(p);
}

static void exit_and_abort_end_only_the_call(void)
{
    struct plugin p = plugin_new("hosted", NULL, (rvbox_config){ 0 });
    assert_status(TRY(p, "leave", -1), RVBOX_ERR_TRAP, "abort");
    assert_int_equal(rvbox_last_trap(p.instance)->signal, SIGABRT);
    assert_in_range(rvbox_last_trap(p.instance)->frame_count, 3, 6);
    assert_status(TRY(p, "leave", 7), RVBOX_ERR_EXIT, "status 7");
    assert_int_equal(rvbox_last_trap(p.instance)->exit_status, 7);
    assert_int_equal(CALL(p, "ask", 5), 5);
    plugin_free(p);
}

/* Takes a lock, and half of a small thread's stack. */
static void use_stack(rvbox_instance *instance, rvbox_cpu *cpu, void *user)
{
    (void)user;
    volatile char frame[64 * KIB];
    pthread_mutex_lock(rvbox_instance_user(instance));
    for (size_t k = 0; k < sizeof frame; k += KIB) frame[k] = 0;
    pthread_mutex_unlock(rvbox_instance_user(instance));
    rvbox_return(cpu, frame[0]);
}

struct recursion {
    struct plugin plugin;
    rvbox_status deep, endless[2];
    rvbox_result depth;
};

static void *recurse(void *argument)
{
    struct recursion *r = argument;
    r->deep = call_integers(r->plugin, "recurse", INTEGERS(200000), &r->depth);
    for (int k = 0; k < 2; k++) r->endless[k] = TRY(r->plugin, "recurse", -1);
    return NULL;
}

static void deep_recursion_traps_on_a_small_thread(void)
{
    pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    struct recursion r = { .plugin = plugin_new("bare", use_stack, (rvbox_config){ .user = &lock }) };
    pthread_attr_t small;
    pthread_t thread;
    pthread_attr_init(&small);
    assert_int_equal(pthread_attr_setstacksize(&small, 128 * KIB), 0);
    assert_int_equal(pthread_create(&thread, &small, recurse, &r), 0);
    pthread_join(thread, NULL);
    assert_true(!r.deep && r.depth.i == 200001 && r.endless[0] == RVBOX_ERR_TRAP &&
                r.endless[1] == RVBOX_ERR_TRAP);
    assert_string_equal(rvbox_last_trap(r.plugin.instance)->kind, "stack overflow");
    assert_int_equal(rvbox_last_trap(r.plugin.instance)->frame_count, RVBOX_MAX_FRAMES);
    assert_int_equal(pthread_mutex_destroy(&lock), 0);
    plugin_free(r.plugin);
}

/* Each level makes calls that trap, and then goes one deeper for as long as it may. */
static void call_back(rvbox_instance *instance, rvbox_cpu *cpu, void *module)
{
    struct plugin p = { module, instance };
    int64_t level = rvbox_arg(cpu, 0);
    if (level == RVBOX_MAX_DEPTH) {
        assert_status(TRY(p, "add", 1, 2), RVBOX_ERR_LIMIT, "nested more than 32");
        return rvbox_return(cpu, level);
    }
    CALL(p, "fill_registers", -1);
    assert_status(TRY(p, "first", 0, 0), RVBOX_ERR_TRAP, "load fault");
    if (level == 1) assert_status(TRY(p, "recurse", -1), RVBOX_ERR_TRAP, "stack overflow");
    rvbox_return(cpu, CALL(p, "keep_state", level + 1));
}

static void only_the_inner_call_fails(void)
{
    struct plugin p = plugin_new("bare", call_back, (rvbox_config){ 0 });
    for (int warm = 0; warm < 2; warm++) assert_int_equal(CALL(p, "keep_state", 1), RVBOX_MAX_DEPTH);
    plugin_free(p);
}

static void call_neighbour(rvbox_instance *instance, rvbox_cpu *cpu, void *module)
{
    struct plugin other = { module, rvbox_instance_user(instance) };
    rvbox_return(cpu, CALL(other, "count"));
}

static void a_host_function_may_call_another_instance(void)
{
    struct plugin other = plugin_new("bare", NULL, (rvbox_config){ 0 }), p = other;
    assert_ok(
        plugin_try(other.module, call_neighbour, (rvbox_config){ .user = other.instance }, &p.instance));
    CALL(p, "count");
    assert_int_equal(CALL(p, "keep_state", 5), 101);
    assert_int_equal(CALL(p, "count"), 103);
    rvbox_instance_free(p.instance);
    plugin_free(other);
}

static fenv_t host_environment;

static void assert_host_environment(void)
{
    volatile double smallest = 0x1p-1022;
    fenv_t now;
    fegetenv(&now);
    assert_int_equal(fegetround(), FE_UPWARD);
    assert_int_equal(fetestexcept(FE_ALL_EXCEPT), 0);
    assert_true(smallest / 2 == 0);
#ifdef __x86_64__
    assert_int_equal(now.__mxcsr, host_environment.__mxcsr);
#endif
    fesetenv(&host_environment);
}

static void check_environment(rvbox_instance *instance, rvbox_cpu *cpu, void *user)
{
    (void)instance, (void)cpu, (void)user;
    assert_host_environment();
}

static void run_in_odd_environment(void *argument)
{
    enum { NEAREST = 0, DOWN = 2, RETURNS = 0, CALLS_OUT = 1, TRAPS = 2 };
    static const struct {
        int mode;
        double a, b;
        uint64_t bits;
    } cases[] = { { NEAREST, 1, 3, 0x3fd5555555555555 },
                  { DOWN, 1, 10, 0x3fb9999999999999 },
                  { NEAREST, 0x1p-1022, 2, 0x0008000000000000 },
                  { DOWN, 1, 0, 0x7ff0000000000000 } };
    const struct plugin *p = argument;
    feclearexcept(FE_ALL_EXCEPT);
    fesetround(FE_UPWARD);
    feenableexcept(FE_DIVBYZERO);
    fegetenv(&host_environment);
#ifdef __x86_64__
    host_environment.__mxcsr |= 0x8040; /* flush to zero, both ways */
#else
    host_environment.__fpcr |= 1 << 24;
#endif
    fesetenv(&host_environment);
    for (size_t k = 0; k < sizeof cases / sizeof *cases; k++) {
        for (int how = RETURNS; how <= TRAPS; how++) {
            rvbox_value args[] = { rvbox_int(cases[k].mode), rvbox_int(how), rvbox_double(cases[k].a),
                                   rvbox_double(cases[k].b) };
            rvbox_result r;
            assert_status(rvbox_call(p->instance, address_of(*p, "round_and_leave"), args, 4, &r),
                          how == TRAPS ? RVBOX_ERR_TRAP : RVBOX_OK, "");
            if (how != TRAPS) assert_memory_equal(&r.d, &cases[k].bits, sizeof r.d);
            assert_host_environment();
        }
    }
    assert_int_equal(CALL(*p, "swap_fcsr", 0), DOWN << 5 | 0x09); /* the mode and flags outlast a call */
}

static void the_host_keeps_its_floating_point_state(void)
{
    struct plugin p = plugin_new("bare", check_environment, (rvbox_config){ 0 });
    assert_int_equal(in_child(run_in_odd_environment, &p), 0);
    plugin_free(p);
}

int test_traps(void)
{
    const struct CMUnitTest tests[] = {
        TEST(an_unused_load_still_traps_in_order),
        TEST(nothing_passes_the_end),
        TEST(a_trap_has_a_backtrace),
        TEST(exit_and_abort_end_only_the_call),
        TEST(deep_recursion_traps_on_a_small_thread),
        TEST(only_the_inner_call_fails),
        TEST(a_host_function_may_call_another_instance),
        TEST(the_host_keeps_its_floating_point_state),
    };
    return cmocka_run_group_tests_name("traps", tests, NULL, NULL);
}
