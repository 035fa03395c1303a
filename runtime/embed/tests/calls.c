/* Modules, initialisation, arguments and host functions. */
#include "support.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

static void numbers_go_in_and_out(void)
{
    struct plugin p = plugin_new("bare", NULL, (rvbox_config){ 0 });
    rvbox_result r;
    for (int warm = 0; warm < 2; warm++) {
        assert_int_equal(CALL(p, "add", INT64_MAX, -5), INT64_MAX - 5);
        assert_int_equal(CALL(p, "spilled", 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11), 11100936);
        assert_ok(rvbox_call(p.instance, address_of(p, "divide"),
                             (rvbox_value[]){ rvbox_double(1), rvbox_double(3) }, 2, &r));
        assert_true(r.d == 1.0 / 3);
        assert_ok(rvbox_call(p.instance, address_of(p, "halve"), (rvbox_value[]){ rvbox_float(5) }, 1, &r));
        assert_true(r.f == 2.5F);
    }
    rvbox_value many[RVBOX_MAX_ARGS + 1];
    for (int k = 0; k <= RVBOX_MAX_ARGS; k++)
        many[k] = k == 7 ? rvbox_float(8) : k < 9 ? rvbox_double(k + 1) : rvbox_int(k - 8);
    assert_ok(rvbox_call(p.instance, address_of(p, "many"), many, RVBOX_MAX_ARGS, &r));
    assert_true(r.d == 1234567891234567.0);
    assert_status(rvbox_call(p.instance, address_of(p, "many"), many, RVBOX_MAX_ARGS + 1, &r),
                  RVBOX_ERR_ARGUMENT, "at most 16");
    plugin_free(p);
}

static void check_buffers(struct plugin p, size_t length)
{
    uint8_t *from = memset(malloc(length + 1), 3, length), *to = memset(malloc(length + 1), 5, length + 1);
    rvbox_result r;
    for (int keeps = 1; keeps >= 0; keeps--) {
        rvbox_value args[] = { rvbox_in(from, length),
                               keeps ? rvbox_in_out(to, length) : rvbox_out(to, length), rvbox_int(length) };
        assert_ok(rvbox_call(p.instance, address_of(p, "invert"), args, 3, &r));
        assert_int_equal(r.i, length * (keeps ? 8 : 3));
        assert_true((!length || (to[0] == 0xfc && to[length - 1] == 0xfc)) && to[length] == 5);
    }
    free(from);
    free(to);
}

static void buffers_are_copied(void)
{
    struct plugin p = plugin_new("bare", NULL, (rvbox_config){ .stack_size = 64 * KIB, .memory_limit = MIB });
    rvbox_mapping mapping;
    for (size_t length = 0; length < 200 * KIB; length = length * 7 + 1) check_buffers(p, length);
    assert_true(rvbox_find_mapping(rvbox_instance_sandbox(p.instance), 2 * MIB, &mapping) &&
                mapping.address > MEMORY_SIZE - MIB);
    assert_int_equal(mapping.flags, 0); /* the guard: no copy is left */
    plugin_free(p);

    static uint8_t large[64 * KIB];
    p = plugin_new("bare", NULL, (rvbox_config){ .stack_size = sizeof large });
    assert_status(rvbox_call(p.instance, address_of(p, "load"),
                             (rvbox_value[]){ rvbox_in(large, sizeof large) }, 1, NULL),
                  RVBOX_ERR_LIMIT, "stack_size");
    assert_status(
        rvbox_call(p.instance, address_of(p, "load"), (rvbox_value[]){ rvbox_in(large, SIZE_MAX) }, 1, NULL),
        RVBOX_ERR_LIMIT, "buffer");
    plugin_free(p);
}

static void a_bare_plugin_is_set_up(void)
{
    struct plugin p = plugin_new("bare", NULL, (rvbox_config){ 0 });
    assert_false(rvbox_module_info_of(p.module).has_libc);
    assert_int_equal(CALL(p, "count"), 101);
    assert_int_equal(CALL(p, "count_local"), 8);
    assert_int_equal(CALL(p, "memory_size"), MEMORY_SIZE);

    /* The heap is there from the start, from the image to one page below the stack. */
    rvbox_result heap;
    assert_ok(call_integers(p, "heap", NULL, 0, &heap));
    assert_in_range(heap.i - address_of(p, "nodes"), 1, 64 * KIB);
    assert_int_equal(heap.second,
                     MEMORY_SIZE - 8 * MIB -
                         2 * rvbox_sandbox_config_of(rvbox_instance_sandbox(p.instance))->page_size);
    for (int64_t at = heap.i; at < heap.second; at += at == heap.i ? heap.second - heap.i - 8 : 8) {
        assert_int_equal(CALL(p, "load", at), 0);
        CALL(p, "store", at, 1);
    }
    assert_status(TRY(p, "load", heap.second), RVBOX_ERR_TRAP, "stack overflow");
    plugin_free(p);
}

static void reply(rvbox_instance *instance, rvbox_cpu *cpu, void *user)
{
    (void)user;
    ++*(int *)rvbox_instance_user(instance);
    rvbox_return_double(cpu, rvbox_arg_double(cpu, 0) + rvbox_arg_float(cpu, 1) + (double)rvbox_arg(cpu, 0));
}

static void host_functions_are_bound_by_name(void)
{
    int calls = 0;
    struct plugin p = plugin_new("bare", reply, (rvbox_config){ .user = &calls });
    rvbox_result r;
    assert_ok(
        rvbox_call(p.instance, address_of(p, "call_host_real"), (rvbox_value[]){ rvbox_double(6) }, 1, &r));
    assert_true(r.d == 23 && calls == 1);

    rvbox_instance *other;
    rvbox_import imports[] = { { "host", reply, NULL }, { "host_real", reply, NULL } };
    assert_status(
        rvbox_instance_new(p.module, &(rvbox_config){ .imports = imports, .import_count = 1 }, &other),
        RVBOX_ERR_NOT_FOUND, "`host_real`");
    assert_ok(rvbox_instance_new(p.module, &(rvbox_config){ .imports = imports, .import_count = 2 }, &other));
    assert_status(TRY(((struct plugin){ p.module, other }), "system_call", 1, 0, 0, 0, 0, 0, LINUX_WRITE),
                  RVBOX_ERR_TRAP, "system call 64");
    rvbox_instance_free(other);
    uint64_t address;
    assert_status(rvbox_module_find(p.module, "no\033such", &address), RVBOX_ERR_NOT_FOUND, "no\\x1bsuch");
    assert_status(rvbox_module_find(p.module, "counter", &address), RVBOX_ERR_NOT_FOUND, "static");
    plugin_free(p);
}

struct output {
    size_t lines;
    char last[64];
};

static void collect(rvbox_instance *instance, int stream, const void *bytes, size_t length)
{
    struct output *output = rvbox_instance_user(instance);
    output->lines += stream == 1;
    snprintf(output->last, sizeof output->last, "%.*s", (int)length, (const char *)bytes);
}

static void a_stripped_glibc_plugin_is_called_many_times(void)
{
    struct output output = { 0 };
    struct plugin p = plugin_new("hosted", NULL, (rvbox_config){ .output = collect, .user = &output });
    uint64_t address;
    assert_status(rvbox_module_find(p.module, "main", &address), RVBOX_ERR_NOT_FOUND, "stripped");
    assert_int_equal(output.lines, 0);
    for (int k = 0; k < 1000; k++) {
        char got[64], wanted[64];
        rvbox_result r;
        rvbox_value args[] = { rvbox_string("world"), rvbox_out(got, sizeof got), rvbox_int(sizeof got) };
        assert_ok(rvbox_call(p.instance, address_of(p, "greet"), args, 3, &r));
        assert_int_equal(r.i, snprintf(wanted, sizeof wanted, "constructed world %d %.2f", k, k / 4.0));
        assert_string_equal(got, wanted);
    }
    assert_int_equal(output.lines, 1000);
    assert_string_equal(output.last, "call 999\n");
    assert_ok(rvbox_instance_finish(p.instance));
    assert_string_equal(output.last, "destroyed after 1000 calls");
    assert_status(TRY(p, "ask", 1), RVBOX_ERR_STATE, "finished");
    plugin_free(p);
}

static void main_initialises_the_plugin(void)
{
    struct plugin p = plugin_new("hosted", NULL,
                                 (rvbox_config){ .argv = (const char *[]){ "name", "word", NULL },
                                                 .envp = (const char *[]){ "MOOD=calm", NULL } });
    char text[8];
    assert_ok(rvbox_copy_string(p.instance, text, sizeof text, CALL(p, "started_with", 0)));
    assert_string_equal(text, "word");
    assert_ok(rvbox_copy_string(p.instance, text, sizeof text, CALL(p, "started_with", 1)));
    assert_string_equal(text, "calm");

    static const struct {
        const char *argument, *words;
        rvbox_status status;
        uint64_t timeout_ns;
    } failures[] = { { "fail", "main() returned 3", RVBOX_ERR_EXIT, 0 },
                     { "exit", "must return", RVBOX_ERR_EXIT, 0 },
                     { "sleep", "initialising the plugin: timeout", RVBOX_ERR_TIMEOUT, 20 * MILLISECOND },
                     { "dawdle", "initialising the plugin: timeout", RVBOX_ERR_TIMEOUT, 500 * MILLISECOND } };
    rvbox_instance *other;
    for (size_t k = 0; k < sizeof failures / sizeof *failures; k++) {
        rvbox_config config = { .argv = (const char *[]){ failures[k].argument, NULL },
                                .timeout_ns = failures[k].timeout_ns };
        assert_status(plugin_try(p.module, NULL, config, &other), failures[k].status, failures[k].words);
    }
    assert_status(rvbox_instance_new(p.module, NULL, &other), RVBOX_ERR_ARGUMENT, "rvbox_linux_system");
    plugin_free(p);
}

static void a_call_returns_when_the_stack_is_executable(void)
{
    struct plugin p = plugin_new("bare", NULL, (rvbox_config){ 0 });
    uint64_t page = getpagesize();
    assert_int_equal(
        CALL(p, "system_call", MEMORY_SIZE - 2 * page, page, PROT_WRITE | PROT_EXEC, 0, 0, 0, LINUX_MPROTECT),
        0);
    assert_int_equal(CALL(p, "add", 1, 2), 3);
    plugin_free(p);
}

static void a_shared_object_that_stands_alone_works(void)
{
    struct plugin p = plugin_new("shared", NULL, (rvbox_config){ 0 });
    assert_int_equal(CALL(p, "marked", 1), 42);
    assert_int_equal(CALL(p, "plain", 2), 42);
    plugin_free(p);
}

static void a_file_of_the_wrong_kind_is_refused(void)
{
    size_t size;
    rvbox_module *module;
    uint8_t *elf = read_guest("bare", "elf", &size);
    assert_status(rvbox_module_open("plugin-bare.elf", &module), RVBOX_ERR_FORMAT, "not an artifact");
    assert_status(rvbox_module_open("absent", &module), RVBOX_ERR_SYSTEM, "absent");
    assert_status(rvbox_module_from_elf(elf, 100, 0, &module), RVBOX_ERR_FORMAT, "truncated");
    assert_status(rvbox_module_from_elf(elf, size, 3 * MIB, &module), RVBOX_ERR_ARGUMENT, "power of two");
    assert_status(rvbox_module_from_elf(elf, size, 64 * KIB, &module), RVBOX_ERR_LIMIT,
                  "memory size is 64 KiB");
    free(elf);
    if (!translated) return;
    uint8_t *artifact = read_guest("bare", "rvbox", &size);
    assert_status(rvbox_module_from_elf(artifact, size, 0, &module), RVBOX_ERR_FORMAT, "an artifact");
    artifact[size - 1] ^= 1;
    assert_status(rvbox_module_new(artifact, size, &module), RVBOX_ERR_FORMAT, "damaged");
    free(artifact);
}

/* More modules than a thread keeps harts for. */
static void modules_take_turns(void)
{
    enum { COUNT = 12 };
    struct plugin p[COUNT];
    for (int k = 0; k < COUNT; k++) p[k] = plugin_new(k % 2 ? "shared" : "bare", NULL, (rvbox_config){ 0 });
    for (int round = 1; round < 4; round++)
        for (int k = 0; k < COUNT; k++)
            assert_int_equal(CALL(p[k], k % 2 ? "plain" : "count", round), (k % 2 ? 40 : 100) + round);
    for (int k = 0; k < COUNT; k++) plugin_free(p[k]);
}

int test_calls(void)
{
    const struct CMUnitTest tests[] = {
        TEST(numbers_go_in_and_out),
        TEST(buffers_are_copied),
        TEST(a_bare_plugin_is_set_up),
        TEST(host_functions_are_bound_by_name),
        TEST(a_stripped_glibc_plugin_is_called_many_times),
        TEST(main_initialises_the_plugin),
        TEST(a_call_returns_when_the_stack_is_executable),
        TEST(a_shared_object_that_stands_alone_works),
        TEST(a_file_of_the_wrong_kind_is_refused),
        TEST(modules_take_turns),
    };
    return cmocka_run_group_tests_name("calls", tests, NULL, NULL);
}
