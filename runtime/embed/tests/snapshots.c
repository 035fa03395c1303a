/* Snapshots, pools and resets. */
#include "support.h"

#include <dirent.h>
#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define POISON INT64_C(0x5a5a5a5a5a5a5a5a)

static void copies_start_from_the_snapshot(void)
{
    struct plugin first = plugin_new("bare", NULL, (rvbox_config){ .user = &translated }), a = first,
                  b = first;
    rvbox_snapshot *snapshot, *later;
    CALL(first, "count");
    CALL(first, "store", 3 * (MEMORY_SIZE / 4), 77);
    assert_status(rvbox_instance_reset(first.instance), RVBOX_ERR_STATE, "snapshot");
    assert_ok(rvbox_snapshot_new(first.instance, 1, &snapshot));
    assert_int_equal(CALL(first, "count"), 102);
    assert_ok(rvbox_instance_take(snapshot, &a.instance));
    assert_ok(rvbox_instance_take(snapshot, &b.instance));
    rvbox_snapshot_free(snapshot);
    assert_int_equal(CALL(a, "count") + CALL(a, "count"), 102 + 103);
    assert_int_equal(CALL(b, "count"), 102);
    rvbox_instance_set_user(a.instance, NULL);
    assert_ok(rvbox_instance_reset(a.instance));
    assert_ptr_equal(rvbox_instance_user(a.instance), &translated);
    assert_int_equal(CALL(a, "count"), 102);

    /* A snapshot of a copy has both what that inherited and what it changed. */
    CALL(b, "store", address_of(b, "cells"), 0);
    assert_ok(rvbox_snapshot_new(b.instance, 0, &later));
    rvbox_instance_free(b.instance);
    assert_ok(rvbox_instance_take(later, &b.instance));
    assert_int_equal(CALL(b, "count"), 103);
    assert_int_equal(CALL(b, "load", address_of(b, "cells")), 0);
    assert_int_equal(CALL(b, "load", 3 * (MEMORY_SIZE / 4)), 77);
    rvbox_snapshot_free(later);
    plugin_free(first);
    rvbox_instance_free(a.instance);
    rvbox_instance_free(b.instance);
}

static size_t count_descriptors(void)
{
    size_t count = 0;
    DIR *folder = opendir("/proc/self/fd");
    while (readdir(folder)) count++;
    closedir(folder);
    return count;
}

static const uint64_t places[] = { MIB, 3 * MIB, MEMORY_SIZE / 2, MEMORY_SIZE - MIB, MEMORY_SIZE - 80 * KIB };

static void make_a_mess(struct plugin p, bool remaps)
{
    for (size_t k = 0; k < sizeof places / sizeof *places; k++) CALL(p, "store", places[k], POISON);
    CALL(p, "store", address_of(p, "cells"), POISON);
    if (remaps) {
        assert_int_equal(CALL(p, "system_call", places[0], 64 * KIB, PROT_READ, 0, 0, 0, LINUX_MPROTECT), 0);
        assert_int_equal(CALL(p, "system_call", places[1], 64 * KIB, 0, 0, 0, 0, LINUX_MUNMAP), 0);
        assert_int_equal(CALL(p, "system_call", address_of(p, "add") & -4096, 4096, PROT_WRITE | PROT_EXEC, 0,
                              0, 0, LINUX_MPROTECT),
                         0);
        assert_ok(rvbox_copy_to(p.instance, address_of(p, "add"),
                                (uint16_t[]){ 0x4505 /* li a0, 1 */, 0x8082 /* ret */ }, 4));
        CALL(p, "system_call", 0, 0, 0, 0, 0, 0, LINUX_FLUSH_ICACHE);
        assert_int_equal(CALL(p, "add", 20, 22), 1);
    }
    CALL(p, "swap_fcsr", 0x5f);
    CALL(p, "fill_registers", POISON);
}

static void assert_no_trace(struct plugin p)
{
    int64_t registers[64];
    assert_ok(rvbox_call(p.instance, address_of(p, "dump_registers"),
                         (rvbox_value[]){ rvbox_int(places[0] + 8) }, 1, NULL));
    assert_ok(rvbox_copy_from(p.instance, registers, places[0] + 8, sizeof registers));
    for (int k = 0; k < 64; k++) assert_int_not_equal(registers[k], POISON);
    assert_int_not_equal(CALL(p, "store_conditional", address_of(p, "cells")), 0);
    assert_int_equal(CALL(p, "swap_fcsr", 0), 0);
    assert_int_equal(CALL(p, "load", address_of(p, "cells")), 11);
    assert_int_equal(CALL(p, "add", 20, 22), 42);
    assert_status(TRY(p, "store", address_of(p, "add"), 0), RVBOX_ERR_TRAP, "store fault");
    for (size_t k = 0; k < sizeof places / sizeof *places; k++) {
        assert_int_equal(CALL(p, "load", places[k]), 0);
        CALL(p, "store", places[k], 0);
    }
}

static void the_next_tenant_finds_no_trace(void)
{
    struct plugin p = plugin_new("bare", NULL, (rvbox_config){ 0 }), neighbour = p;
    rvbox_snapshot *snapshot = plugin_freeze(&p, 1);
    assert_ok(rvbox_instance_take(snapshot, &neighbour.instance));
    size_t descriptors = count_descriptors();
    for (int remaps = 0; remaps < 2; remaps++) {
        make_a_mess(p, remaps);
        assert_no_trace(neighbour);
        assert_ok(rvbox_instance_reset(neighbour.instance));
        CALL(p, "fill_registers", POISON);
        rvbox_instance *slot = p.instance;
        rvbox_instance_free(p.instance);
        assert_ok(rvbox_instance_take(snapshot, &p.instance));
        assert_ptr_equal(p.instance, slot);
        assert_no_trace(p);
    }
    rvbox_instance_free(neighbour.instance);
    make_a_mess(p, true);
    uintptr_t base = (uintptr_t)rvbox_host_address(rvbox_instance_sandbox(p.instance), 0, 0);
    rvbox_snapshot_free(snapshot);
    plugin_free(p);
    assert_int_equal(count_mappings(base + MIB, base + MEMORY_SIZE / 2, NULL), 0);
    assert_int_equal(count_descriptors(), descriptors - 1);

    p = plugin_new("bare", NULL, (rvbox_config){ 0 });
    assert_no_trace(p);
    plugin_free(p);
}

/* Runs `body` as process 1 of a new PID namespace. */
static void as_process_1(void (*body)(void *), void *argument)
{
    assert_int_equal(unshare(CLONE_NEWPID), 0);
    assert_int_equal(in_child(body, argument), 0);
}

static void write_and_reset(void *plugin)
{
    struct plugin p = *(struct plugin *)plugin;
    CALL(p, "store", places[0], POISON);
    assert_ok(rvbox_instance_reset(p.instance));
    assert_int_equal(CALL(p, "load", places[0]), 0);
}

static void freeze_and_fork(void *unused)
{
    (void)unused;
    struct plugin p = plugin_new("bare", NULL, (rvbox_config){ 0 });
    rvbox_snapshot_free(plugin_freeze(&p, 0));
    as_process_1(write_and_reset, &p);
    plugin_free(p);
}

static void enter_namespaces(void *unused)
{
    if (unshare(CLONE_NEWUSER)) _exit(EPERM);
    as_process_1(freeze_and_fork, unused);
}

static void a_reset_works_in_a_child_with_the_pid_of_its_parent(void)
{
    int status = sanitized ? EPERM : in_child(enter_namespaces, NULL);
    if (status == EPERM) skip();
    assert_int_equal(status, 0);
}

static void copies_do_not_share_writable_code(void)
{
    struct plugin a = plugin_new("bare", NULL, (rvbox_config){ 0 }), b = a;
    assert_int_equal(CALL(a, "system_call", MIB, 64 * KIB, PROT_WRITE | PROT_EXEC, 0, 0, 0, LINUX_MPROTECT),
                     0);
    rvbox_snapshot *snapshot = plugin_freeze(&a, 0);
    assert_ok(rvbox_instance_take(snapshot, &b.instance));
    for (int k = 0; k < 4; k++) {
        struct plugin p = k % 2 ? a : b;
        assert_ok(rvbox_instance_reset(p.instance));
        assert_ok(rvbox_copy_to(p.instance, MIB,
                                (uint16_t[]){ 0x4501 | k << 2 /* li a0, k */, 0x8082 /* ret */ }, 4));
        assert_int_equal(CALL(p, "call_pointer", MIB), k + 1);
    }
    rvbox_snapshot_free(snapshot);
    rvbox_instance_free(b.instance);
    plugin_free(a);
}

/* They are pages of a file to the host, but must act as anonymous ones. */
static void inherited_pages_are_anonymous_to_the_guest(void)
{
    enum { BLOCK = 64 * KIB };
    struct plugin p = plugin_new("bare", NULL, (rvbox_config){ 0 });
    for (int k = 0; k < 4; k++) CALL(p, "store", MIB + k * BLOCK, POISON);
    assert_int_equal(CALL(p, "system_call", MIB + 3 * BLOCK, BLOCK, PROT_NONE, 0, 0, 0, LINUX_MPROTECT), 0);
    rvbox_snapshot_free(plugin_freeze(&p, 0));
    for (int round = 0; round < 2; round++) {
        assert_int_equal(
            CALL(p, "system_call", MIB + 2 * BLOCK, BLOCK, MADV_DONTNEED, 0, 0, 0, LINUX_MADVISE), 0);
        assert_int_equal(CALL(p, "load", MIB + 2 * BLOCK), 0);
        assert_int_equal(CALL(p, "system_call", MIB, BLOCK, 2 * BLOCK, MREMAP_MAYMOVE | MREMAP_FIXED, 2 * MIB,
                              0, LINUX_MREMAP),
                         2 * MIB);
        assert_int_equal(CALL(p, "load", 2 * MIB), POISON);
        assert_int_equal(CALL(p, "load", 2 * MIB + BLOCK), 0);
        assert_int_equal(CALL(p, "system_call", MIB + 3 * BLOCK, BLOCK, PROT_READ, 0, 0, 0, LINUX_MPROTECT),
                         0);
        assert_int_equal(CALL(p, "load", MIB + 3 * BLOCK), POISON);
        assert_ok(rvbox_instance_reset(p.instance));
        assert_int_equal(CALL(p, "load", MIB + 2 * BLOCK), POISON);
    }
    plugin_free(p);
}

static void discarded_pages_of_the_image_read_as_the_file(void)
{
    struct plugin p = plugin_new("bare", NULL, (rvbox_config){ 0 });
    uint64_t cells = address_of(p, "cells"), code = address_of(p, "load");
    CALL(p, "store", cells, POISON);
    rvbox_snapshot_free(plugin_freeze(&p, 0));
    for (int round = 0; round < 2; round++) {
        assert_int_equal(CALL(p, "load", cells), POISON);
        assert_int_equal(CALL(p, "system_call", code & -4096, 1, MADV_DONTNEED, 0, 0, 0, LINUX_MADVISE), 0);
        assert_int_equal(CALL(p, "system_call", cells & -4096, 1, MADV_DONTNEED, 0, 0, 0, LINUX_MADVISE), 0);
        assert_int_equal(CALL(p, "load", cells), 11);
        assert_ok(rvbox_instance_reset(p.instance));
    }
    plugin_free(p);
}

static uint64_t snapshot_bytes(void)
{
    for (int fd = 0; fd < 256; fd++) {
        struct stat status;
        if (!fstat(fd, &status) && status.st_size == MEMORY_SIZE) return status.st_blocks * 512;
    }
    return UINT64_MAX;
}

static void a_greedy_copy_leaves_no_memory_behind(void)
{
    enum { PAGES = 80 * MIB / 4096 };
    struct plugin p = plugin_new("bare", NULL, (rvbox_config){ 0 }), other = p;
    rvbox_snapshot *snapshot = plugin_freeze(&p, 0);
    assert_ok(rvbox_instance_take(snapshot, &other.instance));
    CALL(other, "store", 8 * MIB, POISON);
    CALL(p, "touch_pages", MIB, PAGES);
    rvbox_instance_free(p.instance);
    assert_in_range(snapshot_bytes(), 1, MIB);
    assert_int_equal(CALL(other, "load", 8 * MIB), POISON);
    assert_int_equal(CALL(other, "count"), 101);
    rvbox_snapshot_free(snapshot);
    plugin_free(other);
}

struct worker {
    pthread_t thread;
    rvbox_snapshot *snapshot;
    struct plugin plugin;
    int good;
};

enum { REQUESTS = 100 };

static void *serve(void *argument)
{
    struct worker *w = argument;
    for (int k = 0; k < REQUESTS && !rvbox_instance_take(w->snapshot, &w->plugin.instance); k++) {
        char text[64];
        rvbox_value args[] = { rvbox_string("you"), rvbox_out(text, sizeof text), rvbox_int(sizeof text) };
        w->good += !rvbox_call(w->plugin.instance, address_of(w->plugin, "greet"), args, 3, NULL) &&
                   !strcmp(text, "constructed you 0 0.00") &&
                   !TRY(w->plugin, "allocate", k % 3 * 100 * KIB, 3) &&
                   TRY(w->plugin, "sum", 0, k % 2) == (k % 2 ? RVBOX_ERR_TRAP : RVBOX_OK);
        rvbox_instance_free(w->plugin.instance);
    }
    return NULL;
}

static void threads_share_a_pool(void)
{
    struct plugin p = plugin_new("hosted", NULL, (rvbox_config){ .timeout_ns = UINT64_MAX });
    rvbox_snapshot *snapshot = plugin_freeze(&p, 2);
    struct worker workers[4];
    for (int k = 0; k < 4; k++) {
        workers[k] = (struct worker){ .snapshot = snapshot, .plugin = p };
        pthread_create(&workers[k].thread, NULL, serve, &workers[k]);
    }
    for (int k = 0; k < 4; k++) pthread_join(workers[k].thread, NULL);
    for (int k = 0; k < 4; k++) assert_int_equal(workers[k].good, REQUESTS);
    rvbox_snapshot_free(snapshot);
    plugin_free(p);
}

static void an_idle_instance_takes_six_mappings(void)
{
    for (int hosted = 0; hosted < 2; hosted++) {
        struct plugin p = plugin_new(hosted ? "hosted" : "bare", NULL, (rvbox_config){ 0 });
        for (int is_copy = 0; is_copy < 2; is_copy++) {
            if (is_copy) {
                rvbox_snapshot_free(plugin_freeze(&p, 0));
                CALL(p, hosted ? "allocate" : "count", 100 * KIB, 50);
                assert_ok(rvbox_instance_reset(p.instance));
            }
            bool executable = false;
            uintptr_t base = (uintptr_t)rvbox_host_address(rvbox_instance_sandbox(p.instance), 0, 0);
            assert_in_range(count_mappings(base - 64 * KIB, base + MEMORY_SIZE + 64 * KIB, &executable), 1,
                            6);
            assert_false(executable);
        }
        plugin_free(p);
    }
}

int test_snapshots(void)
{
    const struct CMUnitTest tests[] = {
        TEST(copies_start_from_the_snapshot),
        TEST(the_next_tenant_finds_no_trace),
        TEST(a_reset_works_in_a_child_with_the_pid_of_its_parent),
        TEST(copies_do_not_share_writable_code),
        TEST(inherited_pages_are_anonymous_to_the_guest),
        TEST(discarded_pages_of_the_image_read_as_the_file),
        TEST(a_greedy_copy_leaves_no_memory_behind),
        TEST(threads_share_a_pool),
        TEST(an_idle_instance_takes_six_mappings),
    };
    return cmocka_run_group_tests_name("snapshots", tests, NULL, NULL);
}
