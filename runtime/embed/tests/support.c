#include "support.h"

#include "support/file.h"

#include <dlfcn.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

bool translated, interpreted, sanitized;
static struct sigaction cmocka_handler;

void support_init(int argc, char **argv)
{
    translated = argc > 1 && !strcmp(argv[1], "translated");
    interpreted = argc > 1 && !strcmp(argv[1], "interpreted");
    sanitized = dlsym(RTLD_DEFAULT, "__sanitizer_print_stack_trace");
    if (argc > 2) cmocka_set_test_filter(argv[2]);
    setrlimit(RLIMIT_CORE, &(struct rlimit){ 0 });
}

static void on_fault(int number, siginfo_t *info, void *context)
{
    if (!rvbox_handle_signal(number, info, context)) cmocka_handler.sa_handler(number);
}

void support_run(void **state)
{
    rvbox_sandbox *box;
    assert_ok(
        rvbox_sandbox_new(&(rvbox_sandbox_config){ .size = MIB }, &box)); /* the first installs handlers */
    rvbox_sandbox_free(box);
    struct sigaction action = { .sa_sigaction = on_fault, .sa_flags = SA_SIGINFO | SA_ONSTACK | SA_NODEFER },
                     before;
    sigaction(SIGSEGV, &action, &before);
    sigaction(SIGBUS, &action, NULL);
    cmocka_handler = before;
    ((void (*)(void))*state)();
}

void check_status(rvbox_status got, rvbox_status wanted, const char *words, const char *file, int line)
{
    if (got == wanted && (!got || strstr(rvbox_last_error(), words))) return;
    print_error("status %d, not %d with '%s': %s\n", got, wanted, words, rvbox_last_error());
    _fail(file, line);
}

uint8_t *read_guest(const char *name, const char *suffix, size_t *size)
{
    char path[64];
    uint8_t *bytes = NULL;
    snprintf(path, sizeof path, "plugin-%s.%s", name, suffix);
    assert_ok(file_read(path, &bytes, size));
    return bytes;
}

rvbox_module *open_module(const char *name)
{
    size_t size;
    rvbox_module *module = NULL;
    uint8_t *bytes = read_guest(name, translated ? "rvbox" : "elf", &size);
    assert_ok(translated ? rvbox_module_new(bytes, size, &module)
                         : rvbox_module_from_elf(bytes, size, 0, &module));
    free(bytes);
    if (interpreted) rvbox_module_interpret(module);
    assert_int_equal(rvbox_module_info_of(module).is_native, translated);
    assert_int_equal(!rvbox_module_why_interpreted(module), translated);
    return module;
}

static void add_arguments(rvbox_instance *instance, rvbox_cpu *cpu, void *user)
{
    (void)instance, (void)user;
    rvbox_return(cpu, rvbox_arg(cpu, 0) + rvbox_arg(cpu, 1));
}

rvbox_status plugin_try(rvbox_module *module, rvbox_host_fn *host, rvbox_config config, rvbox_instance **out)
{
    rvbox_import imports[] = { { "host", host ?: add_arguments, module },
                               { "host_real", host ?: add_arguments, module } };
    config.imports = imports;
    config.import_count = 2;
    config.system = rvbox_linux_system();
    return rvbox_instance_new(module, &config, out);
}

struct plugin plugin_new(const char *name, rvbox_host_fn *host, rvbox_config config)
{
    struct plugin plugin = { .module = open_module(name) };
    assert_ok(plugin_try(plugin.module, host, config, &plugin.instance));
    return plugin;
}

void plugin_free(struct plugin plugin)
{
    rvbox_module_free(plugin.module);
    rvbox_instance_free(plugin.instance);
}

rvbox_snapshot *plugin_freeze(struct plugin *plugin, size_t pool_size)
{
    rvbox_snapshot *snapshot = NULL;
    assert_ok(rvbox_snapshot_new(plugin->instance, pool_size, &snapshot));
    rvbox_instance_free(plugin->instance);
    assert_ok(rvbox_instance_take(snapshot, &plugin->instance));
    return snapshot;
}

uint64_t address_of(struct plugin plugin, const char *name)
{
    uint64_t address = 0;
    assert_ok(rvbox_module_find(plugin.module, name, &address));
    return address;
}

rvbox_status call_integers(struct plugin plugin, const char *name, const int64_t *args, size_t count,
                           rvbox_result *result)
{
    rvbox_value values[RVBOX_MAX_ARGS];
    for (size_t k = 0; k < count; k++) values[k] = rvbox_int(args[k]);
    return rvbox_call(plugin.instance, address_of(plugin, name), values, count, result);
}

int64_t call_returning(struct plugin plugin, const char *name, const int64_t *args, size_t count,
                       const char *file, int line)
{
    rvbox_result result = { 0 };
    check_status(call_integers(plugin, name, args, count, &result), RVBOX_OK, "", file, line);
    return result.i;
}

int64_t guest_mmap(struct plugin plugin, uint64_t length, int protection)
{
    return CALL(plugin, "system_call", 0, length, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0, LINUX_MMAP);
}

int in_child(void (*body)(void *), void *argument)
{
    fflush(NULL);
    pid_t child = fork();
    if (!child) {
        setenv("CMOCKA_TEST_ABORT", "1", 1);
        alarm(300);
        body(argument);
        _exit(0);
    }
    int status = 0;
    assert_int_equal(waitpid(child, &status, 0), child);
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

size_t count_mappings(uintptr_t start, uintptr_t end, bool *executable)
{
    FILE *maps = fopen("/proc/self/maps", "r");
    assert_non_null(maps);
    size_t count = 0;
    for (char line[4352], *rest; fgets(line, sizeof line, maps);) {
        uintptr_t low = strtoull(line, &rest, 16), high = strtoull(rest + 1, &rest, 16);
        if (low >= end || high <= start) continue;
        count++;
        if (executable) *executable |= rest[3] == 'x';
    }
    fclose(maps);
    return count;
}

uint64_t now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * UINT64_C(1000) * MILLISECOND + now.tv_nsec;
}
