/* A plugin's exports and imports, as rvbox_guest.h lays them out, and its symbols. */
#include "embed/module.h"
#include "support/error.h"
#include "support/text.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

static const char gp_name[] = "__global_pointer$";

static rvbox_status damaged(const char *table)
{
    return rvbox_fail(RVBOX_ERR_FORMAT,
                      "its %s are damaged, more than %d, or have a name longer than %d bytes", table,
                      MAX_NAMES, MAX_NAME - 1);
}

static rvbox_status reserve_names(struct names *names, size_t capacity)
{
    names->texts = calloc(capacity + 1, sizeof *names->texts);
    names->addresses = calloc(capacity + 1, sizeof *names->addresses);
    return names->texts && names->addresses ? RVBOX_OK : fail_out_of_memory();
}

static rvbox_status add_name(struct names *names, const char *text, uint64_t address)
{
    if (!(names->texts[names->count] = strdup(text))) return fail_out_of_memory();
    names->addresses[names->count++] = address;
    return RVBOX_OK;
}

void names_free(struct names *names)
{
    while (names->count) free(names->texts[--names->count]);
    free(names->texts);
    free(names->addresses);
}

static rvbox_status read_exports(rvbox_module *module, rvbox_sandbox *box)
{
    struct section section;
    struct {
        uint64_t address, name;
    } record;
    if (!section_find(module->file.bytes, module->file.size, "rvbox_exports", &section)) return RVBOX_OK;
    size_t count = section.size / sizeof record;
    rvbox_status st = count > MAX_NAMES ? damaged("exports") : reserve_names(&module->exports, count);
    for (size_t k = 0; !st && k < count; k++) {
        char text[MAX_NAME];
        if (rvbox_read(box, section.address + module->image.bias + k * sizeof record, &record,
                       sizeof record) ||
            rvbox_read_string(box, record.name, text, sizeof text))
            return damaged("exports");
        if (!strcmp(text, gp_name))
            module->gp = record.address;
        else
            st = add_name(&module->exports, text, record.address);
    }
    return st;
}

static rvbox_status read_imports(rvbox_module *module)
{
    struct section section;
    if (!section_find(module->file.bytes, module->file.size, "rvbox_imports", &section)) return RVBOX_OK;
    if (section.size > MAX_NAMES * IMPORT_ALIGN) return damaged("imports");
    module->imports_start = section.address + module->image.bias;
    module->imports_size = section.size;
    rvbox_status st = reserve_names(&module->imports, section.size / IMPORT_ALIGN);
    for (size_t at = 0, length; !st && at < section.size; at = align_up(at + length + 1, IMPORT_ALIGN)) {
        const char *text = (const char *)section.bytes + at;
        length = strnlen(text, section.size - at);
        if (length == section.size - at || length >= MAX_NAME) return damaged("imports");
        if (length) st = add_name(&module->imports, text, module->imports_start + at);
    }
    return st;
}

rvbox_status names_read(rvbox_module *module, rvbox_sandbox *box)
{
    rvbox_status st = read_exports(module, box);
    uint64_t gp = symbols_absolute(&module->symbols, gp_name);
    if (gp) module->gp = gp + module->image.bias;
    return st ?: read_imports(module);
}

rvbox_status rvbox_module_find(const rvbox_module *module, const char *name, uint64_t *address)
{
    for (size_t k = 0; k < module->exports.count; k++) {
        if (strcmp(module->exports.texts[k], name)) continue;
        *address = module->exports.addresses[k];
        return RVBOX_OK;
    }
    struct symbol symbol;
    bool found = symbols_find(&module->symbols, name, &symbol);
    if (found && symbol.is_global && !symbol.is_ifunc) {
        *address = symbol.address + module->image.bias;
        return RVBOX_OK;
    }
    char text[MAX_NAME];
    text_escape(text, sizeof text, name);
    if (found && symbol.is_ifunc)
        return rvbox_fail(RVBOX_ERR_NOT_FOUND, "`%s` is an ifunc; export a function that calls it", text);
    return rvbox_fail(RVBOX_ERR_NOT_FOUND, "the plugin does not export `%s`%s; mark it with RVBOX_EXPORT",
                      text,
                      found                             ? ", which is static"
                      : module->symbols.tables[0].count ? ""
                                                        : " and is stripped");
}

void names_describe(const rvbox_module *module, uint64_t address, bool is_return, char *to, size_t size)
{
    struct symbol symbol;
    char text[MAX_NAME / 2];
    uint64_t linked = address - module->image.bias;
    *to = 0;
    if (symbols_at(&module->symbols, linked - is_return, &symbol))
        snprintf(to, size, "%s+0x%" PRIx64, text_escape(text, sizeof text, symbol.name),
                 linked - symbol.address);
}
