/* What the tests of the library share. They run in the folder of their guests, in one tier. */
#pragma once

#include "rvbox_system.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

enum { MILLISECOND = 1000000, KIB = 1 << 10, MIB = 1 << 20 };
#define MEMORY_SIZE (UINT64_C(1) << 32)

extern bool translated, interpreted, sanitized;

/* Reads the mode from the command line. */
void support_init(int argc, char **argv);

/* cmocka takes SIGSEGV and SIGBUS for each test, so each starts by putting the library in front again. */
void support_run(void **state);
#define TEST(function) { .name = #function, .test_func = support_run, .initial_state = (void *)(function) }

#define assert_ok(call) assert_status(call, RVBOX_OK, "")

/* The call fails in that way, with those words in its message. */
#define assert_status(call, status, words) check_status(call, status, words, __FILE__, __LINE__)
void check_status(rvbox_status got, rvbox_status wanted, const char *words, const char *file, int line);

/* Free the result. */
uint8_t *read_guest(const char *name, const char *suffix, size_t *size);
rvbox_module *open_module(const char *name);

/* A plugin whose imports `host` and `host_real` are both `host`, and which has Linux. */
struct plugin {
    rvbox_module *module;
    rvbox_instance *instance;
};

struct plugin plugin_new(const char *name, rvbox_host_fn *host, rvbox_config config);
rvbox_status plugin_try(rvbox_module *module, rvbox_host_fn *host, rvbox_config config, rvbox_instance **out);
void plugin_free(struct plugin plugin);

/* Swaps the instance for one that is taken from a snapshot of it. */
rvbox_snapshot *plugin_freeze(struct plugin *plugin, size_t pool_size);

uint64_t address_of(struct plugin plugin, const char *name);

/* Calls with integers. The first gives the result of a call that must return, the second the status. */
#define INTEGERS(...)                                                                                        \
    (const int64_t[]){ 0, ##__VA_ARGS__ } + 1, sizeof((int64_t[]){ 0, ##__VA_ARGS__ }) / sizeof(int64_t) - 1
#define CALL(plugin, name, ...) call_returning(plugin, name, INTEGERS(__VA_ARGS__), __FILE__, __LINE__)
#define TRY(plugin, name, ...) call_integers(plugin, name, INTEGERS(__VA_ARGS__), NULL)
rvbox_status call_integers(struct plugin plugin, const char *name, const int64_t *args, size_t count,
                           rvbox_result *result);
int64_t call_returning(struct plugin plugin, const char *name, const int64_t *args, size_t count,
                       const char *file, int line);

enum {
    LINUX_READ = 63,
    LINUX_WRITE = 64,
    LINUX_FUTEX = 98,
    LINUX_NANOSLEEP = 101,
    LINUX_MUNMAP = 215,
    LINUX_MREMAP = 216,
    LINUX_MMAP = 222,
    LINUX_MPROTECT = 226,
    LINUX_MADVISE = 233,
    LINUX_FLUSH_ICACHE = 259
};

/* Has the bare plugin map private zeroes. */
int64_t guest_mmap(struct plugin plugin, uint64_t length, int protection);

/* Runs `body` in a child, where a failed assertion aborts, and gives the status as a shell would. */
int in_child(void (*body)(void *), void *argument);

/* How many of this process's mappings overlap a range of host addresses, and whether one is executable. */
size_t count_mappings(uintptr_t start, uintptr_t end, bool *executable);

uint64_t now_ns(void);

/* Each file of tests has one. */
int test_calls(void), test_traps(void), test_limits(void), test_snapshots(void), test_objects(void),
    test_host(void), test_mappings(void), test_harts(void);
