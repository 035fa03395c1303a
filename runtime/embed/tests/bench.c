/* Times the embedding paths. Each figure is the best of several batches. It runs in the folder of the test
 * guests. */
#include <rvbox.h>

#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

enum { BATCHES = 25, CALLS = 100000, POOL = 64, IDLE = 10000 };

static void must(rvbox_status status)
{
    if (!status) return;
    fprintf(stderr, "bench-embedding: %s\n", rvbox_last_error());
    exit(1);
}

static double now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

/* Prints the time of one of the `count` operations that `timed` does. */
#define MEASURE(name, count, timed, untimed)                                                                 \
    do {                                                                                                     \
        double best = 1e18;                                                                                  \
        for (int batch = 0; batch < BATCHES; batch++) {                                                      \
            double start = now_ns();                                                                         \
            timed;                                                                                           \
            double each = (now_ns() - start) / (count);                                                      \
            best = each < best ? each : best;                                                                \
            untimed;                                                                                         \
        }                                                                                                    \
        printf("%-52s %10.1f ns\n", name, best);                                                             \
    } while (0)

#define REPEAT(name, count, operation) MEASURE(name, count, for (int k = 0; k < (count); k++) operation, )

static void host(rvbox_instance *instance, rvbox_cpu *cpu, void *user)
{
    (void)instance, (void)user;
    rvbox_return(cpu, rvbox_arg(cpu, 0) + rvbox_arg(cpu, 1));
}

static void host_real(rvbox_instance *instance, rvbox_cpu *cpu, void *user)
{
    (void)instance, (void)user;
    rvbox_return_double(cpu, rvbox_arg_double(cpu, 0) * 1.1);
}

static long native_add(long a, long b) { return a + b; }

static rvbox_instance *instantiate(rvbox_module *module)
{
    static const rvbox_import imports[] = { { "host", host, NULL }, { "host_real", host_real, NULL } };
    rvbox_instance *instance;
    must(
        rvbox_instance_new(module, &(rvbox_config){ imports, 2, .system = rvbox_linux_system() }, &instance));
    return instance;
}

static uint64_t find(rvbox_module *module, const char *name)
{
    uint64_t address;
    must(rvbox_module_find(module, name, &address));
    return address;
}

#define CALL(instance, function, ...)                                                                        \
    must(rvbox_call(instance, function, (rvbox_value[]){ __VA_ARGS__ },                                      \
                    sizeof((rvbox_value[]){ __VA_ARGS__ }) / sizeof(rvbox_value), &result))

static void time_calls(rvbox_module *module)
{
    rvbox_instance *pair[] = { instantiate(module), instantiate(module) }, *one = pair[0];
    uint64_t add = find(module, "add"), multiply = find(module, "multiply");
    uint64_t out = find(module, "call_host_often"), out_real = find(module, "call_host_real_often");
    rvbox_result result;
    REPEAT("call in, integers", CALLS, CALL(one, add, rvbox_int(k), rvbox_int(1)));
    REPEAT("call in, floating point", CALLS, CALL(one, multiply, rvbox_double(k), rvbox_double(0.1)));
    REPEAT("call in, integers, two instances in turn", CALLS,
           CALL(pair[k % 2], add, rvbox_int(k), rvbox_int(1)));
    REPEAT("call in, floating point, two instances in turn", CALLS,
           CALL(pair[k % 2], multiply, rvbox_double(k), rvbox_double(0.1)));
    MEASURE("call out, integers", CALLS, CALL(one, out, rvbox_int(CALLS)), );
    MEASURE("call out, floating point", CALLS, CALL(one, out_real, rvbox_int(CALLS)), );
    must(rvbox_set_timeout(one, 1000000000));
    REPEAT("call in, integers, with a deadline", CALLS, CALL(one, add, rvbox_int(k), rvbox_int(1)));
    MEASURE("call out, integers, with a deadline", CALLS, CALL(one, out, rvbox_int(CALLS)), );
    rvbox_instance_free(pair[0]);
    rvbox_instance_free(pair[1]);
}

static void time_cycles(rvbox_module *module, rvbox_snapshot *snapshot)
{
    uint64_t touch = find(module, "touch_pages"), arena = find(module, "arena");
    for (int pages = 1; pages <= 256; pages *= 16) {
        char name[64];
        rvbox_instance *instance;
        rvbox_result result;
        snprintf(name, sizeof name, "take, call and reset, %d dirty page%s", pages, pages > 1 ? "s" : "");
        REPEAT(name, 100,
               (must(rvbox_instance_take(snapshot, &instance)),
                CALL(instance, touch, rvbox_int(arena), rvbox_int(pages)), rvbox_instance_free(instance)));
    }
}

static size_t count_mappings(void)
{
    size_t lines = 0;
    FILE *maps = fopen("/proc/self/maps", "r");
    for (int c; maps && (c = getc(maps)) != EOF;) lines += c == '\n';
    if (maps) fclose(maps);
    return lines;
}

static void time_instances(rvbox_module *module)
{
    static rvbox_instance *taken[IDLE];
    rvbox_snapshot *pooled, *unpooled;
    rvbox_instance *first = instantiate(module);
    must(rvbox_snapshot_new(first, POOL, &pooled));
    must(rvbox_snapshot_new(first, 0, &unpooled));
#define TAKE_ALL(snapshot)                                                                                   \
    for (int k = 0; k < POOL; k++) must(rvbox_instance_take(snapshot, &taken[k]))
#define FREE_ALL                                                                                             \
    for (int k = 0; k < POOL; k++) rvbox_instance_free(taken[k])
    MEASURE("instance from the pool", POOL, TAKE_ALL(pooled), FREE_ALL);
    MEASURE("instance from a snapshot, with the pool empty", POOL, TAKE_ALL(unpooled), FREE_ALL);
    MEASURE("instance initialised from scratch (glibc)", 1, taken[0] = instantiate(module),
            rvbox_instance_free(taken[0]));
    time_cycles(module, pooled);

    size_t before = count_mappings();
    for (int k = 0; k < IDLE; k++) must(rvbox_instance_take(unpooled, &taken[k]));
    printf("%d idle instances of 4 GiB: %.2f host mappings each\n", IDLE,
           (double)(count_mappings() - before) / IDLE);
}

int main(void)
{
    long (*volatile indirect)(long, long) = native_add;
    REPEAT("native indirect call", CALLS, indirect(k, 1));
    REPEAT("getppid", CALLS, getppid());
    rvbox_module *bare, *hosted;
    must(rvbox_module_open("plugin-bare.rvbox", &bare));
    must(rvbox_module_open("plugin-hosted.rvbox", &hosted));
    time_calls(bare);
    time_instances(hosted);
}
