/* Spans, handles and checks, against a guest whose memory is being corrupted. */
#define RVBOX_CHECKED 1
#include "core/artifact.h"
#include "rvbox_testing.h"
#include "support.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

enum { TAG_FILE = 10, TAG_PIPE = 11, TAG_OTHER = 12 };

static void spans_are_checked(void)
{
    struct plugin p = plugin_new("bare", NULL, (rvbox_config){ 0 });
    uint64_t cells = address_of(p, "cells"), address, word;
    rvbox_span span;
    assert_ok(rvbox_borrow(p.instance, cells + MEMORY_SIZE, 32, RVBOX_READ | RVBOX_WRITE, &span));
    span.bytes[8] = 99;
    assert_int_equal(CALL(p, "load", cells + 8), 99);
    assert_ok(rvbox_address_of(p.instance, span.bytes + 8, &address));
    assert_int_equal(address, cells + 8);
    assert_status(rvbox_address_of(p.instance, &span, &address), RVBOX_ERR_RANGE, "not into");
    assert_status(rvbox_address_of(p.instance, span.bytes - cells + MEMORY_SIZE, &address), RVBOX_ERR_RANGE,
                  "not into");
    assert_true(rvbox_is_outside(p.instance, &span, sizeof span) &&
                !rvbox_is_outside(p.instance, span.bytes, 1));
    assert_false(rvbox_is_outside(p.instance, span.bytes - cells - MIB, MIB));
    assert_status(rvbox_borrow(p.instance, address_of(p, "add"), 4, RVBOX_WRITE, &span), RVBOX_ERR_RANGE,
                  "not writable");

    assert_ok(rvbox_shift(p.instance, MEMORY_SIZE - 1, &word));
    assert_int_equal(word, 0xffffffff00000000);
    assert_int_equal(rvbox_unshift(p.instance, UINT64_MAX), MEMORY_SIZE - 1);
    assert_status(rvbox_shift(p.instance, (uintptr_t)&span, &word), RVBOX_ERR_RANGE, "not below");

    /* A string may end just before a page that cannot be read. */
    rvbox_result heap;
    char text[8];
    assert_ok(call_integers(p, "heap", NULL, 0, &heap));
    assert_ok(rvbox_copy_to(p.instance, heap.second - 4, "abc", 4));
    assert_ok(rvbox_copy_string(p.instance, text, sizeof text, heap.second - 4));
    assert_string_equal(text, "abc");
    assert_status(rvbox_copy_string(p.instance, text, 3, heap.second - 4), RVBOX_ERR_LIMIT, "3 bytes");
    assert_ok(rvbox_copy_to(p.instance, heap.second - 1, "d", 1));
    assert_status(rvbox_copy_string(p.instance, text, sizeof text, heap.second - 4), RVBOX_ERR_RANGE, "");
    plugin_free(p);
}

static void count_destruction(void *count) { ++*(int *)count; }

static rvbox_handle own(struct plugin p, unsigned tag, int *count)
{
    rvbox_handle handle = 0;
    assert_ok(rvbox_handle_new(p.instance, tag, count, count_destruction, &handle));
    return handle;
}

static void handles_have_tags_and_generations(void)
{
    struct plugin p = plugin_new("bare", NULL, (rvbox_config){ .max_handles = 2 });
    int destroyed = 0;
    void *object = NULL;
    rvbox_handle pipe = own(p, TAG_PIPE, &destroyed), other = own(p, TAG_OTHER, &destroyed), more;
    assert_status(rvbox_handle_new(p.instance, TAG_FILE, NULL, NULL, &more), RVBOX_ERR_LIMIT, "2 handles");
    assert_ok(rvbox_handle_get(p.instance, pipe, TAG_FILE, TAG_PIPE, &object));
    assert_ptr_equal(object, &destroyed);
    assert_status(rvbox_handle_get(p.instance, other, TAG_FILE, TAG_PIPE, &object), RVBOX_ERR_NOT_FOUND,
                  "another type");
    assert_status(rvbox_handle_release(p.instance, pipe, TAG_OTHER, TAG_OTHER), RVBOX_ERR_NOT_FOUND,
                  "another type");
    assert_ok(rvbox_handle_release(p.instance, pipe, TAG_PIPE, TAG_PIPE));
    assert_int_equal(destroyed, 1);
    const rvbox_handle forged[] = { 0, 1, pipe, pipe + (UINT64_C(1) << 32), other + 1, UINT64_MAX };
    for (int reused = 0; reused < 2; reused++) {
        if (reused) assert_int_equal((uint32_t)own(p, TAG_PIPE, &destroyed), (uint32_t)pipe);
        for (size_t k = 0; k < sizeof forged / sizeof *forged; k++)
            assert_status(rvbox_handle_get(p.instance, forged[k], 0, RVBOX_MAX_TAG, &object),
                          RVBOX_ERR_NOT_FOUND, "stale or forged");
    }
    rvbox_span span;
    assert_ok(rvbox_borrow(p.instance, address_of(p, "cells"), 8, RVBOX_READ, &span));
    assert_status(rvbox_handle_new(p.instance, TAG_FILE, span.bytes, NULL, &more), RVBOX_ERR_ARGUMENT,
                  "guest memory");
    assert_status(rvbox_handle_new(p.instance, RVBOX_MAX_TAG + 1, NULL, NULL, &more), RVBOX_ERR_ARGUMENT,
                  "127");
    plugin_free(p);
    assert_int_equal(destroyed, 3);
}

static void owned_objects_are_swept_and_reset(void)
{
    struct plugin p = plugin_new("bare", NULL, (rvbox_config){ 0 });
    int destroyed[100] = { 0 };
    rvbox_handle shared, handles[100];
    assert_ok(rvbox_handle_new(p.instance, TAG_OTHER, destroyed, NULL, &shared));
    rvbox_snapshot_free(plugin_freeze(&p, 0));
    for (int k = 0; k < 100; k++) handles[k] = own(p, TAG_FILE, &destroyed[k]);
    assert_status(rvbox_snapshot_new(p.instance, 0, &(rvbox_snapshot *){ NULL }), RVBOX_ERR_STATE, "owns");
    for (int k = 0; k < 100; k++) rvbox_handle_mark(p.instance, k % 4 ? (rvbox_handle)k : handles[k]);
    assert_int_equal(rvbox_handle_sweep(p.instance), 76);
    for (int k = 0; k < 100; k++) assert_int_equal(destroyed[k], k % 4 != 0);
    rvbox_handle_mark(p.instance, handles[0]);
    rvbox_handle_mark(p.instance, handles[4]);
    assert_int_equal(rvbox_handle_sweep(p.instance), 23);
    rvbox_handle_mark(p.instance, handles[0]);
    assert_ok(rvbox_instance_reset(p.instance));
    for (int k = 0; k < 100; k++) assert_int_equal(destroyed[k], 1);
    assert_ok(rvbox_handle_get(p.instance, shared, TAG_OTHER, TAG_OTHER, &(void *){ NULL }));
    plugin_free(p);
}

/* As in the guest. */
struct node {
    uint64_t next, handle, name, shifted_text, shifted_length;
};

struct census {
    uint64_t objects_reached, refusals;
    int live;
};

static void discount(void *live) { --*(int *)live; }

/* Uses each kind of accessor on whatever the node holds. */
static void visit_node(rvbox_instance *instance, rvbox_cpu *cpu, void *user)
{
    (void)user;
    struct census *census = rvbox_instance_user(instance);
    struct node node;
    char name[32];
    void *object;
    rvbox_span span;
    if (rvbox_copy_from(instance, &node, rvbox_arg(cpu, 0), sizeof node))
        return rvbox_raise(instance, rvbox_last_error());
    census->refusals += rvbox_copy_string(instance, name, sizeof name, node.name) != RVBOX_OK;
    if (!rvbox_borrow(instance, rvbox_unshift(instance, node.shifted_text),
                      rvbox_unshift(instance, node.shifted_length), RVBOX_WRITE, &span) &&
        span.length)
        span.bytes[span.length - 1] ^= span.bytes[0];
    if (!rvbox_handle_get(instance, node.handle, TAG_FILE, TAG_PIPE, &object)) {
        census->objects_reached += object == &census->live;
        if (node.next & 1) rvbox_handle_release(instance, node.handle, TAG_FILE, TAG_PIPE);
    } else if (!rvbox_handle_new(instance, TAG_FILE + node.next % 3, &census->live, discount, &node.handle)) {
        census->live++;
        node.name = rvbox_arg(cpu, 0);
        rvbox_copy_to(instance, rvbox_arg(cpu, 0), &node, sizeof node);
    } else {
        rvbox_handle_mark(instance, node.next);
        rvbox_handle_sweep(instance);
    }
}

static void call_while_scribbling(void *argument)
{
    const int calls = sanitized ? 20000 : 1000000;
    struct census census = { 0 };
    struct plugin p = plugin_new("bare", visit_node,
                                 (rvbox_config){ .user = &census, .max_handles = 64, .memory_limit = MIB });
    uint64_t function = address_of(p, "visit_nodes"), nodes = address_of(p, "nodes"), failures = 0;
    rvbox_scribbler *scribbler = NULL;
    (void)argument;
    assert_ok(rvbox_set_timeout(p.instance, 2 * MILLISECOND));
    assert_ok(rvbox_crash_filter_watch(p.instance));
    assert_ok(rvbox_scribbler_start(p.instance, 1, &scribbler));
    for (uint64_t word = 0; !word; usleep(100)) rvbox_copy_from(p.instance, &word, nodes, sizeof word);
    for (int k = 0; k < calls; k++) {
        rvbox_status st = rvbox_call(p.instance, function, (rvbox_value[]){ rvbox_int(k) }, 1, NULL);
        assert_true(!st || st >= RVBOX_ERR_TRAP);
        failures += st != RVBOX_OK;
    }
    uint64_t written = rvbox_scribbler_stop(scribbler);
    rvbox_crash_filter_forget(p.instance);
    plugin_free(p);
    print_message("%d calls, %lu failed; %lu words scribbled; %lu objects reached, %lu refusals\n", calls,
                  failures, written, census.objects_reached, census.refusals);
    assert_true(written && census.objects_reached && census.refusals);
    assert_int_equal(census.live, 0);
}

static void scribbling_causes_no_escape(void) { assert_int_equal(in_child(call_while_scribbling, NULL), 0); }

enum flaw { UNMASKED_POINTER, UNCHECKED_PAGE, FAILED_CHECK, CHECK_OF_GUEST_MEMORY, NO_FLAW };

static void visit_carelessly(rvbox_instance *instance, rvbox_cpu *cpu, void *user)
{
    (void)user;
    volatile uint8_t *base = rvbox_host_address(rvbox_instance_sandbox(instance), 0, 0);
    uint64_t node = rvbox_arg(cpu, 0), name = rvbox_arg(cpu, 1);
    switch (*(enum flaw *)rvbox_instance_user(instance)) {
    case UNMASKED_POINTER: rvbox_return(cpu, *(volatile uint8_t *)((uintptr_t)base + name)); break;
    case UNCHECKED_PAGE: rvbox_return(cpu, base[name % MEMORY_SIZE]); break;
    case FAILED_CHECK: RVBOX_CHECK(instance, name < MEMORY_SIZE); break;
    case CHECK_OF_GUEST_MEMORY: RVBOX_CHECK(instance, base[node] == 0); break;
    case NO_FLAW: RVBOX_CHECK(instance, node < MEMORY_SIZE); break;
    }
}

static void call_with_a_corrupt_name(void *flaw)
{
    struct plugin p = plugin_new("bare", visit_carelessly, (rvbox_config){ .user = flaw });
    assert_ok(rvbox_crash_filter_watch(p.instance));
    /* Any fixed distance from the random base could land on readable host memory. */
    uintptr_t base = (uintptr_t)rvbox_host_address(rvbox_instance_sandbox(p.instance), 0, 0);
    uintptr_t unreadable = (uintptr_t)mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    uint64_t name = *(enum flaw *)flaw == UNMASKED_POINTER ? unreadable - base : 4 * MEMORY_SIZE;
    assert_true(rvbox_corrupt(p.instance, address_of(p, "nodes") + offsetof(struct node, name), name));
    assert_false(rvbox_corrupt(p.instance, address_of(p, "add"), 0));
    assert_status(TRY(p, "load", 0), RVBOX_ERR_TRAP, "load fault");
    CALL(p, "visit_nodes", 0);
    assert_int_equal(CALL(p, "count"), 101);
}

static void the_crash_filter_catches_a_planted_flaw(void)
{
    static const int verdicts[] = { RVBOX_EXIT_ESCAPED, RVBOX_EXIT_CONTAINED, RVBOX_EXIT_CONTAINED,
                                    RVBOX_EXIT_CONTAINED, 0 };
    for (enum flaw flaw = 0; flaw <= NO_FLAW; flaw++)
        assert_int_equal(in_child(call_with_a_corrupt_name, &flaw), verdicts[flaw]);
}

/* The host's mappings above 4 GiB; any lower number could be a guest's own. */
struct host_map {
    size_t count;
    uintptr_t ranges[4096][2];
};

static void read_host_map(struct host_map *map)
{
    FILE *maps = fopen("/proc/self/maps", "r");
    map->count = 0;
    for (char line[4352], *rest; map->count < 4096 && fgets(line, sizeof line, maps);) {
        uintptr_t *range = map->ranges[map->count];
        range[0] = strtoull(line, &rest, 16);
        range[1] = strtoull(rest + 1, NULL, 16);
        /* A sanitizer's shadow is so large that any number would hit it. */
        map->count += range[0] >= MEMORY_SIZE && range[1] - range[0] <= MEMORY_SIZE + MIB;
    }
    fclose(maps);
}

static bool is_host_address(const struct host_map *map, uint64_t word)
{
    for (size_t k = 0; word >= MEMORY_SIZE && word >> 56 == 0 && k < map->count; k++)
        if (word >= map->ranges[k][0] && word < map->ranges[k][1]) return true;
    return false;
}

/* Counts aligned words, but for those in the plugin's file, which match only by chance. */
static size_t count_in_bytes(const struct host_map *map, const uint8_t *bytes, size_t size,
                             const uint8_t *elf, size_t elf_size)
{
    size_t count = 0;
    for (size_t at = 0; at + sizeof(uint64_t) <= size; at += sizeof(uint64_t)) {
        uint64_t word;
        memcpy(&word, bytes + at, sizeof word);
        count += is_host_address(map, word) && !memmem(elf, elf_size, &word, sizeof word);
    }
    return count;
}

static size_t count_in_text(const struct host_map *map, const char *text)
{
    size_t count = 0;
    for (; *text; text++)
        count += isxdigit(*text) && (is_host_address(map, strtoull(text, NULL, 16)) ||
                                     is_host_address(map, strtoull(text, NULL, 10)));
    return count;
}

static void keep_registers(rvbox_instance *instance, rvbox_cpu *cpu, void *user)
{
    (void)user;
    *(rvbox_cpu *)rvbox_instance_user(instance) = *cpu;
}

static size_t count_host_addresses(bool plant)
{
    static struct host_map map;
    rvbox_cpu seen[2];
    char text[2048];
    size_t elf_size, count = 0;
    uint8_t *elf = read_guest("hosted", "elf", &elf_size);
    struct plugin p = plugin_new("hosted", keep_registers, (rvbox_config){ .user = seen });
    rvbox_snapshot *snapshot = plugin_freeze(&p, 0);
    rvbox_sandbox *box = rvbox_instance_sandbox(p.instance);
    read_host_map(&map);
    assert_ok(rvbox_call(p.instance, address_of(p, "greet"),
                         (rvbox_value[]){ rvbox_string("x"), rvbox_out(text, 64), rvbox_int(64) }, 3, NULL));
    CALL(p, "resize", CALL(p, "resize", 0, MIB), 2 * MIB);
    CALL(p, "ask", 0);
    seen[1] = seen[0];
    for (int k = 0; k < 3; k++) {
        assert_int_not_equal(
            k == 2 ? rvbox_copy_from(p.instance, text, 8, 8) : TRY(p, k ? "leave" : "sum", -1, 64), RVBOX_OK);
        count += count_in_text(&map, rvbox_last_error()) +
                 count_in_text(&map, rvbox_backtrace(p.instance, text, sizeof text));
        const rvbox_trap *trap = rvbox_last_trap(p.instance);
        count += is_host_address(&map, trap->address) +
                 count_in_bytes(&map, (const uint8_t *)trap->frames, sizeof trap->frames, elf, 0);
        CALL(p, "ask", 0);
        count += count_in_bytes(&map, (const uint8_t *)seen, sizeof seen, elf, elf_size);
    }
    if (plant)
        assert_true(rvbox_corrupt(p.instance, MEMORY_SIZE - MIB, (uintptr_t)rvbox_host_address(box, 8, 8)));
    for (rvbox_mapping m = { 0 }; rvbox_find_mapping(box, m.address + m.length, &m);)
        if (m.flags)
            count +=
                count_in_bytes(&map, rvbox_host_address(box, m.address, m.length), m.length, elf, elf_size);
    rvbox_snapshot_free(snapshot);
    plugin_free(p);
    free(elf);
    return count;
}

/* Its writer was another process, so look for the addresses that any process has: near the top of the space.
 */
static size_t count_in_artifact(void)
{
    static const struct host_map usual = {
        2, { { 0x550000000000, 0x570000000000 }, { 0x7e0000000000, 0x800000000000 } }
    };
    size_t size, count = 0;
    uint8_t *bytes = read_guest("bare", "rvbox", &size);
    struct artifact artifact;
    assert_ok(artifact_parse(bytes, size, &artifact));
    struct artifact_image image = artifact_image(&artifact, 0);
    count += count_in_bytes(&usual, bytes, ((const struct artifact_header *)bytes)->index_size, bytes, 0);
    for (const struct artifact_extent *blob = &image.elf; blob;
         blob = blob == &image.elf ? &image.unit : NULL) {
        uint8_t *unpacked = malloc(blob->size);
        assert_ok(artifact_unpack(&artifact, blob, unpacked));
        count += count_in_bytes(&usual, unpacked, blob->size, bytes, 0);
        free(unpacked);
    }
    free(bytes);
    return count;
}

static void no_host_address_shows(void)
{
    /* A word that matches by chance will not match a second random base. */
    assert_true(!count_host_addresses(false) || !count_host_addresses(false));
    assert_int_not_equal(count_host_addresses(true), 0);
    if (translated) assert_int_equal(count_in_artifact(), 0);
}

int test_objects(void)
{
    const struct CMUnitTest tests[] = {
        TEST(spans_are_checked),
        TEST(handles_have_tags_and_generations),
        TEST(owned_objects_are_swept_and_reset),
        TEST(scribbling_causes_no_escape),
        TEST(the_crash_filter_catches_a_planted_flaw),
        TEST(no_host_address_shows),
    };
    return cmocka_run_group_tests_name("objects", tests, NULL, NULL);
}
