/* `rvbox call`: one function of a plugin, from the shell. */
#include "cache/tiering.h"
#include "cache/units.h"
#include "cli/commands.h"
#include "cli/grants.h"
#include "cli/shipped.h"
#include "embed/module.h"
#include "support/message.h"
#include "support/quantity.h"
#include "support/text.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { MAX_STRING = 1 << 20, LARGE_BUFFER = 1 << 20, NAME_SIZE = 256 };

enum type { LONG, INT, UNSIGNED, HEX, DOUBLE, FLOAT, STRING, VOID, TYPE_COUNT };
static const char type_names[TYPE_COUNT][9] = { "long",   "int",   "unsigned", "hex",
                                                "double", "float", "string",   "void" };

struct arguments {
    rvbox_value values[RVBOX_MAX_ARGS];
    size_t count;
    uint64_t buffer_bytes;
    enum type first_fp; /* or LONG */
};

static void add(struct arguments *arguments, rvbox_value value)
{
    if (arguments->count == RVBOX_MAX_ARGS) die("a function takes at most %d arguments", RVBOX_MAX_ARGS);
    arguments->values[arguments->count++] = value;
}

static void add_buffer(struct arguments *arguments, const void *bytes, size_t size)
{
    add(arguments, rvbox_in(bytes, size));
    arguments->buffer_bytes += size;
}

static bool add_number(struct arguments *arguments, const char *operand)
{
    const char *digits = operand + (*operand == '-' || *operand == '+');
    if (!isdigit((unsigned char)digits[*digits == '.'])) return false;
    int base = digits[0] == '0' && tolower((unsigned char)digits[1]) == 'x' ? 16 : 10;
    char *end;
    errno = 0;
    int64_t integer = *operand == '-' ? strtoll(operand, &end, base) : (int64_t)strtoull(operand, &end, base);
    if (!*end && errno) die("%s does not fit in 64 bits", operand);
    if (!*end) return add(arguments, rvbox_int(integer)), true;

    double real = strtod(operand, &end);
    bool is_float = !strcmp(end, "f");
    if (*end && !is_float) die("%s is not a number; for a string, write s:%s", operand, operand);
    add(arguments, is_float ? rvbox_float(strtof(operand, NULL)) : rvbox_double(real));
    if (arguments->first_fp == LONG) arguments->first_fp = is_float ? FLOAT : DOUBLE;
    return true;
}

static void add_argument(struct arguments *arguments, const char *operand)
{
    if (*operand == '@') {
        struct buffer file = must_read(operand + 1);
        add_buffer(arguments, file.bytes, file.size);
        add(arguments, rvbox_int(file.size));
    } else if (!add_number(arguments, operand)) {
        if (!strncmp(operand, "s:", 2)) operand += 2;
        add_buffer(arguments, operand, strlen(operand) + 1);
    }
}

static enum type type_named(const char *name)
{
    for (int type = 0; type < TYPE_COUNT; type++)
        if (!strcmp(name, type_names[type])) return type;
    die("--returns takes long, int, unsigned, hex, double, float, string or void, not '%s'", name);
}

/* With the fewest digits that read back as the same number. */
static void print_real(double value, bool is_float)
{
    char text[32];
    for (int digits = is_float ? 6 : 15; digits <= 17; digits++) {
        snprintf(text, sizeof text, "%.*g", digits, value);
        if ((is_float ? strtof(text, NULL) : strtod(text, NULL)) == value) break;
    }
    puts(text);
}

static const char *read_string(rvbox_instance *instance, uint64_t address)
{
    static char text[MAX_STRING], shown[4 * MAX_STRING];
    if (rvbox_copy_string(instance, text, sizeof text, address))
        die("the result is no string: %s", rvbox_last_error());
    return isatty(STDOUT_FILENO) ? text_escape(shown, sizeof shown, text) : text;
}

static void print_result(enum type type, rvbox_result result, const char *string)
{
    switch (type) {
    case LONG: printf("%" PRId64 "\n", result.i); break;
    case INT: printf("%" PRId32 "\n", (int32_t)result.i); break;
    case UNSIGNED: printf("%" PRIu32 "\n", (uint32_t)result.i); break;
    case HEX: printf("0x%" PRIx64 "\n", (uint64_t)result.i); break;
    case DOUBLE: print_real(result.d, false); break;
    case FLOAT: print_real(result.f, true); break;
    case STRING: puts(string); break;
    default: break;
    }
}

/* Also sets `*function` to the address of the function to call. */
static rvbox_module *module_of(const rvbox_module_parts *parts, const struct options *options,
                               uint64_t *function)
{
    rvbox_module *module;
    if (rvbox_module_from_parts(parts, &module) ||
        rvbox_module_find(module, options->operands.items[1], function))
        die("%s: %s", options->operands.items[0], rvbox_last_error());
    return module;
}

/* Fills in `to_tier` if the guest has no optimised code yet, and may get some. */
static rvbox_module *load(struct options *options, uint64_t *function, struct elf_file *to_tier)
{
    const char *path = options->operands.items[0];
    if (options->artifact) {
        if (options->has_memory_size) die("--memory is fixed when an artifact is compiled");
        struct shipped shipped = shipped_load(shipped_open(path, false), path, options);
        if (!options->stack_size) options->stack_size = shipped.artifact.stack_size;
        rvbox_module_parts parts = { shipped.files[0].bytes, shipped.files[0].size,
                                     shipped.artifact.memory_size, .stack_size = shipped.artifact.stack_size,
                                     .unit = shipped_unit(0) };
        return module_of(&parts, options, function);
    }
    struct elf_file guest = guest_read(path);
    guest_check(&guest, options);
    rvbox_module_parts parts = { guest.bytes, guest.size, .memory_size = options->memory_size };
    /* Find what is wrong with the file or the name before the wait for a translation. */
    rvbox_module *trial = module_of(&parts, options, function);
    if (options->tier != TIER_OPTIMISED) return trial;
    units_init(options);
    struct cache_key key = units_key(&guest);
    parts.unit = options->wait ? units_require(&guest) : units_find_whole(&guest, &key);
    if (!parts.unit) return *to_tier = guest, trial;
    rvbox_module_free(trial);
    return module_of(&parts, options, function);
}

static void refuse_import(rvbox_instance *instance, rvbox_cpu *cpu, void *name)
{
    (void)cpu;
    rvbox_raise(
        instance,
        text_of("the plugin called the host function `%s`, which `rvbox call` does not have", (char *)name));
}

static const rvbox_system *system_of(const struct options *options)
{
    static rvbox_linux_config config;
    static rvbox_system system;
    struct grants grants = grants_parse(options);
    config = (rvbox_linux_config){ .path = options->operands.items[0],
                                   .fd = -1,
                                   .grants = grants.items,
                                   .grant_count = grants.count,
                                   .protected_paths = grants_protected(options),
                                   .sysroot = options->sysroot,
                                   .host = options->host,
                                   .timeout_ns = options->timeout_ns,
                                   .strace = options->strace };
    if (rvbox_linux_system_for_command(&config, &system)) die("%s", rvbox_last_error());
    return &system;
}

static rvbox_status instantiate(rvbox_module *module, const struct options *options, rvbox_instance **out)
{
    rvbox_module_info info = rvbox_module_info_of(module);
    rvbox_import *imports = must(calloc(info.import_count + 1, sizeof *imports));
    for (size_t k = 0; k < info.import_count; k++)
        imports[k] = (rvbox_import){ info.imports[k], refuse_import, (void *)info.imports[k] };
    rvbox_config config = { .imports = imports,
                            .import_count = info.import_count,
                            .system = system_of(options),
                            .argv = (const char *[]){ options->argv0 ?: options->operands.items[0], NULL },
                            .envp = options_environment(options),
                            .streams = (int[]){ 0, 1, 2 },
                            .timeout_ns = options_time_left(options),
                            .stack_size = options->stack_size };
    rvbox_status status = rvbox_instance_new(module, &config, out);
    free(imports);
    return status;
}

static int report_failure(const rvbox_instance *instance, rvbox_status status)
{
    fflush(stdout);
    say("%s%s", status == RVBOX_ERR_TRAP ? "trap: " : "", rvbox_last_error());
    if (status == RVBOX_ERR_TIMEOUT) return STATUS_TIMEOUT;
    if (instance && status == RVBOX_ERR_EXIT) return rvbox_last_trap(instance)->exit_status;
    if (!instance || status != RVBOX_ERR_TRAP) return STATUS_ERROR;
    static char frames[RVBOX_MAX_FRAMES * NAME_SIZE];
    fputs(rvbox_backtrace(instance, frames, sizeof frames), stderr);
    die_by_signal(rvbox_last_trap(instance)->signal);
}

int call_main(int argc, char **argv)
{
    struct options options = options_parse(COMMAND_CALL, argc, argv);
    struct arguments arguments = { 0 };
    for (size_t k = 2; k < options.operands.count; k++) add_argument(&arguments, options.operands.items[k]);
    enum type type = options.returns ? type_named(options.returns) : arguments.first_fp;
    struct elf_file to_tier = { 0 };
    uint64_t function;
    rvbox_module *module = load(&options, &function, &to_tier);
    if (options.tier == TIER_INTERPRETER) rvbox_module_interpret(module);
    uint64_t started = monotonic_ns();

    /* The heap of a plugin with no C library takes all free memory, so buffers must fit on its stack. */
    if (!options.stack_size && !rvbox_module_info_of(module).has_libc &&
        arguments.buffer_bytes > LARGE_BUFFER)
        options.stack_size = 8 * arguments.buffer_bytes;
    rvbox_instance *instance = NULL;
    rvbox_result result;
    rvbox_status status = instantiate(module, &options, &instance);
    if (!status && to_tier.bytes)
        tiering_add(rvbox_instance_sandbox(instance), &to_tier, -1, module->image.bias);
    if (!status) status = rvbox_set_timeout(instance, options_time_left(&options));
    if (!status) status = rvbox_call(instance, function, arguments.values, arguments.count, &result);
    tiering_interrupt();
    if (status) return report_failure(instance, status);

    /* The guest's own output comes first, but its exit handlers may free a string. */
    const char *string = type == STRING ? read_string(instance, result.i) : "";
    status = rvbox_set_timeout(instance, options_time_left(&options)) ?: rvbox_instance_finish(instance);
    print_result(type, result, string);
    uint64_t run_ns = monotonic_ns() - started;
    if (options.stats)
        fprintf(stderr, "run time: %.6f s\nunits from the cache: %u\nunits translated: %u\n",
                (double)run_ns / 1e9, unit_counts.cached, unit_counts.translated);
    return status ? report_failure(instance, status) : finish_output();
}
