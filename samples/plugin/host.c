/* Loads the plugin, offers it one function, and calls it under two memory limits. */
#include <rvbox.h>

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

static void check(rvbox_status status)
{
    if (!status) return;
    fprintf(stderr, "host: %s\n", rvbox_last_error());
    exit(1);
}

/* The pointer and the text are the plugin's choice, so neither is trusted. */
static void say(rvbox_instance *instance, rvbox_cpu *cpu, void *user)
{
    char text[256];
    if (rvbox_copy_string(instance, text, sizeof text, rvbox_arg(cpu, 0)))
        return rvbox_raise(instance, rvbox_last_error());
    for (char *c = text; *c; c++)
        if (*c < ' ' || *c > '~') *c = '?';
    fprintf(user, "plugin: %s\n", text);
}

static int64_t count_primes(rvbox_module *module, int64_t limit, uint64_t memory_limit)
{
    rvbox_import imports[] = { { "say", say, stdout } };
    rvbox_config config = { .imports = imports,
                            .import_count = 1,
                            .memory_limit = memory_limit,
                            .timeout_ns = UINT64_C(60000000000) };
    rvbox_instance *instance;
    uint64_t function;
    rvbox_result result;
    check(rvbox_module_find(module, "count_primes", &function));
    check(rvbox_instance_new(module, &config, &instance));
    check(rvbox_call(instance, function, (rvbox_value[]){ rvbox_int(limit) }, 1, &result));
    rvbox_instance_free(instance);
    return result.i;
}

int main(int argc, char **argv)
{
    rvbox_module *module;
    check(rvbox_module_open(argc > 1 ? argv[1] : "primes.rvbox", &module));
    printf("%" PRId64 " primes below 1000000\n", count_primes(module, 1000000, 2 << 20));
    printf("with too little memory: %" PRId64 "\n", count_primes(module, 1000000, 1 << 20));
    rvbox_module_free(module);
}
