/* Deadlines, interrupts, pauses and budgets. */
#include "core/sandbox.h"
#include "support.h"

#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <unistd.h>

enum { LOOP, SLEEP, FUTEX, READ, WRITE, WAYS };

/* Never returns by itself. Streams 0 and 1 are pipes that nobody else uses. */
static rvbox_status block(struct plugin p, int way)
{
    uint64_t cells = address_of(p, "cells");
    switch (way) {
    case LOOP: return TRY(p, "spin");
    case SLEEP:
        return rvbox_copy_to(p.instance, cells, (int64_t[]){ 100000, 0 }, 16)
                   ?: TRY(p, "system_call", cells, 0, 0, 0, 0, 0, LINUX_NANOSLEEP);
    case FUTEX: return TRY(p, "system_call", cells + 16, 0, 33, 0, 0, 0, LINUX_FUTEX);
    case READ: return TRY(p, "system_call", 0, cells, 8, 0, 0, 0, LINUX_READ);
    default: return TRY(p, "system_call", 1, cells, MIB, 0, 0, 0, LINUX_WRITE);
    }
}

static void *interrupt_once(void *instance)
{
    do usleep(5000);
    while (!rvbox_interrupt(instance));
    return NULL;
}

static void a_blocked_call_ends_by_deadline_or_interrupt(void)
{
    enum { TIMEOUT = 10 * MILLISECOND };
    int input[2], output[2];
    assert_true(!pipe(input) && !pipe(output));
    struct plugin p =
        plugin_new("bare", NULL, (rvbox_config){ .streams = (int[]){ input[0], output[1], -1 } });
    for (int way = 0; way < WAYS; way++) {
        assert_ok(rvbox_set_timeout(p.instance, TIMEOUT));
        uint64_t start = now_ns();
        assert_status(block(p, way), RVBOX_ERR_TIMEOUT, "timeout");
        assert_true(now_ns() - start >= TIMEOUT);

        pthread_t thread;
        assert_ok(rvbox_set_timeout(p.instance, 0));
        pthread_create(&thread, NULL, interrupt_once, p.instance);
        assert_status(block(p, way), RVBOX_ERR_INTERRUPTED, "interrupt");
        pthread_join(thread, NULL);
        assert_false(rvbox_interrupt(p.instance));
        assert_int_equal(CALL(p, "recurse", 10), 11);
    }
    plugin_free(p);
    for (int k = 0; k < 2; k++) close(input[k]), close(output[k]);
}

struct pest {
    rvbox_instance *instance;
    atomic_bool done;
};

static void *interrupt_always(void *argument)
{
    struct pest *pest = argument;
    while (!pest->done) rvbox_interrupt(pest->instance);
    return NULL;
}

/* Two instances take turns on one hart, so many requests for the first arrive during a call to the second. */
static void a_late_request_does_not_stop_the_next_call(void)
{
    struct plugin hunted = plugin_new("bare", NULL, (rvbox_config){ 0 }), spared = hunted;
    assert_ok(plugin_try(hunted.module, NULL, (rvbox_config){ 0 }, &spared.instance));
    assert_ok(rvbox_set_timeout(hunted.instance, 1));
    struct pest pest = { hunted.instance, false };
    pthread_t thread;
    pthread_create(&thread, NULL, interrupt_always, &pest);
    for (int k = 0; k < 20000; k++) {
        rvbox_status st = TRY(hunted, k % 1000 ? "recurse" : "spin", k % 7);
        assert_true(!st || st == RVBOX_ERR_TIMEOUT || st == RVBOX_ERR_INTERRUPTED);
        assert_int_equal(CALL(spared, "recurse", 20), 21);
    }
    pest.done = true;
    pthread_join(thread, NULL);
    rvbox_instance_free(spared.instance);
    plugin_free(hunted);
}

/* The watchdog sleeps, and is often woken for an instance that is gone by the time it looks. */
static void deadlines_hold_after_instances_come_and_go(void)
{
    struct plugin p = { open_module("bare"), NULL };
    for (int k = 0; k < 40; k++) {
        usleep(2000);
        assert_ok(plugin_try(p.module, NULL, (rvbox_config){ 0 }, &p.instance));
        assert_ok(rvbox_set_timeout(p.instance, MILLISECOND));
        if (k % 2) assert_status(TRY(p, "spin"), RVBOX_ERR_TIMEOUT, "");
        rvbox_instance_free(p.instance);
    }
    rvbox_module_free(p.module);
}

static void outstay(rvbox_instance *instance, rvbox_cpu *cpu, void *module)
{
    struct plugin other = { module, rvbox_instance_user(instance) };
    if (rvbox_arg(cpu, 0)) assert_status(TRY(other, "spin"), RVBOX_ERR_TIMEOUT, "");
    while (!rvbox_is_cancelled(instance)) sched_yield();
    assert_status(TRY(other, "spin"), RVBOX_ERR_TIMEOUT, "");
}

static void a_deadline_covers_host_functions_and_nested_calls(void)
{
    struct plugin other = plugin_new("bare", NULL, (rvbox_config){ 0 }), p = other;
    assert_ok(plugin_try(other.module, outstay, (rvbox_config){ .user = other.instance }, &p.instance));
    assert_ok(rvbox_set_timeout(p.instance, 5 * MILLISECOND));
    for (int nests = 0; nests < 2; nests++) assert_status(TRY(p, "call_host", nests), RVBOX_ERR_TIMEOUT, "");
    assert_int_equal(CALL(other, "recurse", 10), 11);
    rvbox_instance_free(p.instance);
    plugin_free(other);
}

static void pause_or_refuse(rvbox_instance *instance, rvbox_cpu *cpu, void *user)
{
    (void)user;
    rvbox_return(cpu, -(int)rvbox_pause(instance));
}

struct resumption {
    rvbox_instance *instance;
    rvbox_value answer;
    rvbox_status status;
    rvbox_result result;
};

static void *resume(void *argument)
{
    struct resumption *r = argument;
    r->status = rvbox_resume(r->instance, &r->answer, &r->result);
    return NULL;
}

static void a_paused_call_resumes_on_any_thread(void)
{
    struct plugin p = plugin_new("bare", pause_or_refuse, (rvbox_config){ 0 });
    int64_t answers[3] = { 0 };
    struct resumption r = { .instance = p.instance };
    r.status = rvbox_call(p.instance, address_of(p, "fill_from_host"),
                          (rvbox_value[]){ rvbox_out(answers, sizeof answers), rvbox_int(3) }, 2, NULL);
    for (int k = 0; k < 3; k++) {
        assert_int_equal(r.status, RVBOX_PAUSED);
        CALL(p, "fill_registers", -1);
        assert_int_equal(CALL(p, "keep_state", 1), -RVBOX_ERR_STATE);
        assert_status(rvbox_snapshot_new(p.instance, 0, &(rvbox_snapshot *){ NULL }), RVBOX_ERR_STATE,
                      "paused");
        pthread_t thread;
        r.answer = rvbox_int(70 + k);
        pthread_create(&thread, NULL, resume, &r);
        pthread_join(thread, NULL);
    }
    assert_true(!r.status && r.result.i == 3 && answers[0] == 70 && answers[1] == 71 && answers[2] == 72);
    assert_status(rvbox_resume(p.instance, NULL, NULL), RVBOX_ERR_STATE, "no call is paused");

    assert_status(
        rvbox_call(p.instance, address_of(p, "call_host_real"), (rvbox_value[]){ rvbox_double(1) }, 1, NULL),
        RVBOX_PAUSED, "");
    r.answer = rvbox_double(1.25);
    assert_true(!resume(&r) && !r.status && r.result.d == 2.5);

    assert_status(TRY(p, "recurse", 100000), RVBOX_PAUSED, "");
    rvbox_abandon(p.instance);
    assert_status(TRY(p, "recurse", 200000), RVBOX_PAUSED, "");
    r.answer = rvbox_int(0);
    assert_true(!resume(&r) && !r.status && r.result.i == 200001);
    assert_status(TRY(p, "call_host"), RVBOX_PAUSED, ""); /* and is freed like that */
    plugin_free(p);
}

static void vector_state_belongs_to_its_instance(void)
{
    struct plugin p = plugin_new("bare", pause_or_refuse, (rvbox_config){ 0 });
    struct plugin other = plugin_new("bare", NULL, (rvbox_config){ 0 });
    rvbox_result result;
    assert_status(TRY(p, "keep_vector", 7), RVBOX_PAUSED, "");
    assert_int_equal(CALL(other, "read_vector"), 0);
    assert_true(!rvbox_resume(p.instance, NULL, &result) && result.i == 7);
    assert_status(TRY(p, "fault_in_vector", 9), RVBOX_ERR_TRAP, "load fault");
    assert_int_equal(CALL(p, "read_vector"), 9);
    plugin_free(other);
    plugin_free(p);
}

static void memory_has_a_limit(void)
{
    struct plugin p = plugin_new("hosted", NULL, (rvbox_config){ .memory_limit = 8 * MIB });
    assert_in_range(CALL(p, "allocate", MIB, 100), 4, 6);
    assert_in_range(CALL(p, "allocate", 1000, 100000), 1, 1200);
    assert_status(
        plugin_try(p.module, NULL, (rvbox_config){ .memory_limit = 256 * KIB }, &(rvbox_instance *){ NULL }),
        RVBOX_ERR_LIMIT, "memory limit is 256 KiB");
    plugin_free(p);

    /* Pages with no permission keep their contents, so they count. */
    p = plugin_new("bare", NULL, (rvbox_config){ .memory_limit = MIB });
    rvbox_result heap;
    assert_ok(call_integers(p, "heap", NULL, 0, &heap));
    assert_in_range(heap.second - heap.i, MIB / 2, MIB - MIB / 8);
    assert_status(TRY(p, "store", heap.second, 1), RVBOX_ERR_TRAP, "store fault");
    assert_int_equal(CALL(p, "system_call", heap.i, MIB / 2, PROT_NONE, 0, 0, 0, LINUX_MPROTECT), 0);
    assert_int_equal(guest_mmap(p, 64 * KIB, PROT_WRITE), -ENOMEM);
    assert_int_equal(CALL(p, "system_call", heap.i, MIB / 2, 0, 0, 0, 0, LINUX_MUNMAP), 0);
    assert_true(guest_mmap(p, 64 * KIB, PROT_WRITE) > 0);
    plugin_free(p);
}

static void room_for_baseline_code_follows_the_memory(void)
{
    static const struct {
        const char *name;
        uint64_t memory_limit, wanted;
    } cases[] = { { "bare", 0, 256 * MIB },
                  { "bare", 16 * MIB, 8 * MIB },
                  { "hosted", 0, 256 * MIB },
                  { "hosted", 16 * MIB, 8 * MIB } };
    for (size_t k = 0; k < sizeof cases / sizeof *cases; k++) {
        struct plugin p =
            plugin_new(cases[k].name, NULL, (rvbox_config){ .memory_limit = cases[k].memory_limit });
        assert_int_equal(rvbox_instance_sandbox(p.instance)->baseline_size, cases[k].wanted);
        plugin_free(p);
    }
}

static void host_mappings_have_a_budget(void)
{
    enum { BUDGET = 50 };
    struct plugin p = plugin_new("bare", NULL, (rvbox_config){ .max_mappings = BUDGET });
    int64_t result = 0, changed = 0;
    for (; !result && changed < 40000; changed++)
        result =
            CALL(p, "system_call", MIB + changed * 128 * KIB, 64 * KIB, PROT_READ, 0, 0, 0, LINUX_MPROTECT);
    assert_int_equal(result, -ENOMEM);
    uintptr_t base = (uintptr_t)rvbox_host_address(rvbox_instance_sandbox(p.instance), 0, 0);
    assert_in_range(count_mappings(base, base + MEMORY_SIZE, NULL), BUDGET - 4, BUDGET);
    plugin_free(p);
}

int test_limits(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_blocked_call_ends_by_deadline_or_interrupt),
        TEST(a_late_request_does_not_stop_the_next_call),
        TEST(deadlines_hold_after_instances_come_and_go),
        TEST(a_deadline_covers_host_functions_and_nested_calls),
        TEST(a_paused_call_resumes_on_any_thread),
        TEST(vector_state_belongs_to_its_instance),
        TEST(memory_has_a_limit),
        TEST(room_for_baseline_code_follows_the_memory),
        TEST(host_mappings_have_a_budget),
    };
    return cmocka_run_group_tests_name("limits", tests, NULL, NULL);
}
