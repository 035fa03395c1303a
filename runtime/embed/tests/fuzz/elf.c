/* Any bytes as a plugin's ELF file: the readers of headers, sections, symbols, exports and relocations, the
 * planner and the loader, and then the plugin itself. */
#include "exercise.h"

static void answer(rvbox_instance *instance, rvbox_cpu *cpu, void *user)
{
    (void)user;
    char text[64];
    rvbox_return(cpu, rvbox_copy_string(instance, text, sizeof text, rvbox_arg(cpu, 0)));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    enum { MAX_IMPORTS = 16, MAX_CALLS = 2 };
    rvbox_module *module;
    rvbox_module_parts parts = { data, size, UINT64_C(1) << (20 + size % 3),
                                 .page_size = size % 5 ? 0 : 64 << 10 };
    if (rvbox_module_from_parts(&parts, &module)) return require_plain_text(rvbox_last_error()), 0;

    rvbox_module_info info = rvbox_module_info_of(module);
    rvbox_import imports[MAX_IMPORTS];
    rvbox_config config = { .imports = imports,
                            .system = rvbox_linux_system(),
                            .timeout_ns = FUZZ_TIMEOUT_NS,
                            .memory_limit = FUZZ_MEMORY_LIMIT };
    for (; config.import_count < info.import_count && config.import_count < MAX_IMPORTS;
         config.import_count++)
        imports[config.import_count] = (rvbox_import){ info.imports[config.import_count], answer, NULL };
    uint64_t function;
    rvbox_module_find(module, "main", &function);
    rvbox_instance *instance = NULL;
    if (rvbox_instance_new(module, &config, &instance)) require_plain_text(rvbox_last_error());
    for (size_t k = 0; instance && k < info.export_count && k < MAX_CALLS; k++) {
        require(!rvbox_module_find(module, info.exports[k], &function));
        call_and_report(instance, function, (rvbox_value[]){ rvbox_string("text"), rvbox_int(4) }, 2);
    }
    rvbox_instance_free(instance);
    rvbox_module_free(module);
    return 0;
}
