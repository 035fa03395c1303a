/* The library as a guest in someone else's process: signals, forks, system calls and scarce resources. Each
 * test runs in a child, where the library starts from nothing. */
#include "support.h"

#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static void run_body(void *body)
{
    signal(SIGSEGV, SIG_DFL);
    signal(SIGBUS, SIG_DFL);
    ((void (*)(void))body)();
}

static void run_apart(void **state) { assert_int_equal(in_child(run_body, *state), 0); }

#define APART(function) { .name = #function, .test_func = run_apart, .initial_state = (void *)(function) }

static char *forbidden, own_stack[256 * KIB];
static volatile int faults_on_own_stack;

static void allow_page(int number, siginfo_t *info, void *context)
{
    (void)number, (void)context;
    if (info->si_addr != forbidden) _exit(1);
    faults_on_own_stack += (uintptr_t)__builtin_frame_address(0) - (uintptr_t)own_stack < sizeof own_stack;
    mprotect(forbidden, 1, PROT_READ | PROT_WRITE);
}

static void fault_in_host(rvbox_instance *instance, rvbox_cpu *cpu, void *user)
{
    (void)instance, (void)cpu, (void)user;
    mprotect(forbidden, 1, PROT_NONE);
    ++*(volatile char *)forbidden;
}

static void the_hosts_handler_gets_the_hosts_faults(void)
{
    forbidden = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    sigaltstack(&(stack_t){ .ss_sp = own_stack, .ss_size = sizeof own_stack }, NULL);
    sigaction(SIGSEGV, &(struct sigaction){ .sa_sigaction = allow_page, .sa_flags = SA_SIGINFO | SA_ONSTACK },
              NULL);
    struct plugin p = plugin_new("bare", fault_in_host, (rvbox_config){ 0 });
    for (int round = 1; round <= 2; round++) {
        assert_status(TRY(p, "load", 0), RVBOX_ERR_TRAP, "load fault");
        fault_in_host(NULL, NULL, NULL);
        assert_int_equal(CALL(p, "call_host", 4), 5);
        assert_int_equal(faults_on_own_stack, 2 * round);
    }
    struct sigaction action;
    stack_t stack;
    assert_true(!sigaction(SIGSEGV, NULL, &action) && action.sa_flags & SA_ONSTACK);
    assert_true(!sigaltstack(NULL, &stack) && stack.ss_sp == own_stack);
}

static void fault_with_no_handler(void *unused)
{
    (void)unused;
    forbidden = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    (void)TRY(plugin_new("bare", fault_in_host, (rvbox_config){ 0 }), "call_host");
}

static void without_one_the_host_dies_as_usual(void)
{
    assert_int_equal(in_child(fault_with_no_handler, NULL), 128 + SIGSEGV);
}

static void a_closed_pipe_raises_no_signal(void)
{
    int ends[2];
    assert_true(!pipe(ends) && !close(ends[0]));
    struct plugin p = plugin_new("bare", NULL, (rvbox_config){ .streams = (int[]){ -1, ends[1], -1 } });
    assert_int_equal(CALL(p, "system_call", 1, address_of(p, "cells"), 8, 0, 0, 0, LINUX_WRITE), -EPIPE);
}

static void a_limit_on_file_size_raises_no_signal(void)
{
    struct plugin p = plugin_new("bare", NULL, (rvbox_config){ 0 });
    assert_int_equal(setrlimit(RLIMIT_FSIZE, &(struct rlimit){ MEMORY_SIZE / 2, MEMORY_SIZE / 2 }), 0);
    assert_status(rvbox_snapshot_new(p.instance, 0, &(rvbox_snapshot *){ NULL }), RVBOX_ERR_LIMIT,
                  "ulimit -f");
}

/* With no descriptor left for the kernel's page map, as where there is no /proc. */
static void a_reset_works_without_the_page_map(void)
{
    struct plugin p = plugin_new("bare", NULL, (rvbox_config){ .memory_limit = MIB });
    int last = dup(0);
    assert_true(!close(last) && !setrlimit(RLIMIT_NOFILE, &(struct rlimit){ last + 1, last + 1 }));
    rvbox_snapshot_free(plugin_freeze(&p, 0));
    for (int round = 0; round < 2; round++) {
        assert_int_equal(CALL(p, "count"), 101);
        assert_ok(rvbox_instance_reset(p.instance));
    }
}

static void use_after_fork(void *argument)
{
    struct plugin p = *(struct plugin *)argument;
    assert_status(TRY(p, "spin"), RVBOX_ERR_TIMEOUT, "");
    assert_ok(rvbox_set_timeout(p.instance, 0));
    CALL(p, "store", MIB, 1);
    assert_ok(rvbox_instance_reset(p.instance));
    assert_ok(rvbox_set_timeout(p.instance, 0));
    assert_int_equal(CALL(p, "load", MIB), 0);
    CALL(p, "store", MIB, 2);
    CALL(p, "store", address_of(p, "cells"), 3);
}

static void fork_here(rvbox_instance *instance, rvbox_cpu *cpu, void *user)
{
    (void)cpu, (void)user;
    *(pid_t *)rvbox_instance_user(instance) = fork();
}

static void a_forked_child_keeps_deadlines_and_its_own_memory(void)
{
    pid_t child = -1;
    struct plugin p = plugin_new("bare", fork_here, (rvbox_config){ .user = &child });
    rvbox_snapshot_free(plugin_freeze(&p, 0));
    assert_ok(rvbox_set_timeout(p.instance, 20 * MILLISECOND));
    assert_status(TRY(p, "spin"), RVBOX_ERR_TIMEOUT, "");
    assert_int_equal(in_child(use_after_fork, &p), 0);
    assert_ok(rvbox_set_timeout(p.instance, 0));
    assert_int_equal(CALL(p, "load", MIB), 0);
    assert_int_equal(CALL(p, "load", address_of(p, "cells")), 11);

    /* In the middle of a call. */
    int status;
    assert_ok(rvbox_set_timeout(p.instance, 200 * MILLISECOND));
    rvbox_status st = TRY(p, "signal_then_spin");
    if (!child) _exit(st);
    assert_true(waitpid(child, &status, 0) == child && WEXITSTATUS(status) == RVBOX_ERR_TIMEOUT &&
                st == RVBOX_ERR_TIMEOUT);
}

static void calls_make_no_system_call(void)
{
    struct plugin p = plugin_new("bare", NULL, (rvbox_config){ 0 }), timed = p;
    assert_ok(plugin_try(p.module, NULL, (rvbox_config){ .timeout_ns = UINT64_C(100000) * MILLISECOND },
                         &timed.instance));
    struct sock_filter only_exit[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_exit_group, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
    };
    for (int k = 0; k < 10000; k++) {
        if (k == 10)
            assert_true(!prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) &&
                        !prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){ 4, only_exit }));
        struct plugin turn = k / 2 % 2 ? timed : p;
        assert_int_equal(CALL(turn, "call_host", k, 1), k + 2);
        assert_ok(rvbox_call(turn.instance, address_of(p, "call_host_real"),
                             (rvbox_value[]){ rvbox_double(k) }, 1, NULL));
    }
    _exit(0);
}

static void large_host_pages_behave(void)
{
    size_t size;
    uint8_t *elf = read_guest("hosted", "elf", &size);
    for (uint32_t page = 16 * KIB; page <= 64 * KIB; page *= 4) {
        struct plugin p;
        assert_ok(rvbox_module_from_parts(&(rvbox_module_parts){ elf, size, .page_size = page }, &p.module));
        assert_ok(plugin_try(p.module, NULL, (rvbox_config){ 0 }, &p.instance));
        rvbox_snapshot_free(plugin_freeze(&p, 0));
        for (int round = 0; round < 2; round++) {
            int64_t block = CALL(p, "resize", 0, 133 * KIB);
            assert_ok(rvbox_copy_to(p.instance, block + 132 * KIB, "\7", 1));
            assert_int_equal(CALL(p, "allocate", 131 * KIB, 5), 5);
            assert_int_equal(CALL(p, "sum", CALL(p, "resize", block, 301 * KIB), 301 * KIB), 7);
            assert_ok(rvbox_instance_reset(p.instance));
        }
        plugin_free(p);
    }
    assert_status(rvbox_module_from_parts(&(rvbox_module_parts){ elf, size, MIB, .page_size = 5000 },
                                          &(rvbox_module *){ NULL }),
                  RVBOX_ERR_ARGUMENT, "page size");
}

/* As on a host with 39 bits of address space. */
static void too_little_address_space_is_an_error(void)
{
    size_t size, count = 0;
    uint8_t *elf = read_guest("bare", "elf", &size);
    struct plugin p = plugin_new("bare", NULL, (rvbox_config){ 0 }), last = p;
    assert_int_equal(setrlimit(RLIMIT_AS, &(struct rlimit){ UINT64_C(1) << 39, UINT64_C(1) << 39 }), 0);
    assert_status(rvbox_module_from_elf(elf, size, UINT64_C(1) << 40, &(rvbox_module *){ NULL }),
                  RVBOX_ERR_NOMEM, "cannot reserve 1073741952 KiB");
    rvbox_status st;
    while (!(st = plugin_try(p.module, NULL, (rvbox_config){ 0 }, &last.instance))) count++;
    assert_status(st, RVBOX_ERR_NOMEM, "ulimit -v");
    assert_in_range(count, 120, 127);
    assert_int_equal(CALL(last, "count"), 101);
}

static void ten_thousand_instances_fit(void)
{
    enum { DEFAULT_MAX_MAP_COUNT = 65530, WANTED = 10000 };
    struct plugin p = plugin_new("hosted", NULL, (rvbox_config){ 0 }), last = p;
    rvbox_snapshot *snapshot = plugin_freeze(&p, 0);
    for (int k = 0; k < WANTED; k++) assert_ok(rvbox_instance_take(snapshot, &last.instance));
    size_t mappings = count_mappings(0, UINTPTR_MAX, NULL);
    assert_in_range(mappings, WANTED, DEFAULT_MAX_MAP_COUNT);
    assert_int_equal(CALL(last, "allocate", MIB, 2), 2);

    /* Whatever the limit is here, use up most of the rest. */
    size_t page = getpagesize(), pages = 4 * MIB, split = 0;
    char *filler = mmap(NULL, pages * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    while (split < pages && !mprotect(filler + split * page, page, PROT_READ)) split += 2;
    if (split == pages) return;
    munmap(filler, 20 * page);
    rvbox_status st;
    while (!(st = rvbox_instance_take(snapshot, &last.instance))) continue;
    assert_status(st, RVBOX_ERR_NOMEM, "vm.max_map_count");
    while (!(st = plugin_try(p.module, NULL, (rvbox_config){ 0 }, &last.instance))) continue;
    assert_non_null(strstr(rvbox_last_error(), "vm.max_map_count"));
    assert_int_equal(CALL(last, "ask", 3), 3);
}

int test_host(void)
{
    const struct CMUnitTest tests[] = {
        APART(the_hosts_handler_gets_the_hosts_faults), APART(without_one_the_host_dies_as_usual),
        APART(a_closed_pipe_raises_no_signal),          APART(a_limit_on_file_size_raises_no_signal),
        APART(a_reset_works_without_the_page_map),      APART(large_host_pages_behave),
    };
    /* The sanitizers have threads, system calls and address space of their own. */
    const struct CMUnitTest unsanitized[] = {
        APART(a_forked_child_keeps_deadlines_and_its_own_memory),
        APART(calls_make_no_system_call),
        APART(too_little_address_space_is_an_error),
        APART(ten_thousand_instances_fit),
    };
    int failures = cmocka_run_group_tests_name("host", tests, NULL, NULL);
    return failures + (sanitized ? 0 : cmocka_run_group_tests_name("resources", unsanitized, NULL, NULL));
}
