#include "embed/module.h"

#include "core/artifact.h"
#include "core/fault.h"
#include "support/error.h"
#include "support/file.h"
#include "support/text.h"
#include "verify/verify.h"

#include <elf.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static rvbox_status parse(rvbox_module *module)
{
    struct elf_program *elf = &module->file.elf;
    const char *cause = elf_open(&module->file);
    if (cause) return rvbox_fail(RVBOX_ERR_FORMAT, "%s", cause);
    if (elf_check_isa_here(&module->file)) return RVBOX_ERR_FORMAT;
    if (elf_least_vlen(&module->file) > RVBOX_DEFAULT_VLEN)
        return rvbox_fail(RVBOX_ERR_FORMAT, "built for longer vectors than a plugin's %d bits",
                          RVBOX_DEFAULT_VLEN);
    if ((elf->flags & EF_RISCV_FLOAT_ABI) == EF_RISCV_FLOAT_ABI_SINGLE)
        return rvbox_fail(RVBOX_ERR_FORMAT, "built with -mabi=lp64f; a plugin uses lp64d or lp64");
    module->soft_float = (elf->flags & EF_RISCV_FLOAT_ABI) == EF_RISCV_FLOAT_ABI_SOFT;
    module->symbols = symbols_open(module->file.bytes, module->file.size);
    return image_check(module);
}

/* Loads the image once, in a sandbox that is then dropped. */
static rvbox_status examine(rvbox_module *module)
{
    struct plan plan;
    rvbox_sandbox *box = NULL;
    rvbox_cpu cpu;
    uint64_t main = 0;
    rvbox_status st = image_plan(module, 0, 0, &plan);
    if (st) return st;
    module->image = plan.image;
    if ((st = image_load(module, &plan, 0, &box))) return st;
    struct code_map *empty = code_map_retain(box->code);
    if ((st = names_read(module, box))) goto done;
    if (module->unit && (st = rvbox_sandbox_attach(box, module->unit, plan.image.bias))) goto done;
    module->code = code_map_to_share(box);
    code_adopt(box, empty);
    st = start_find_main(module, &plan, &(rvbox_config){ 0 }, box, &cpu, &main);
    module->has_libc = main;
    if (!st && !main) st = image_check_bare(module);
done:
    code_map_release(empty);
    rvbox_sandbox_free(box);
    return st;
}

/* Takes over `bytes`. */
static rvbox_status adopt(uint8_t *bytes, const rvbox_module_parts *parts, const char *why_interpreted,
                          rvbox_module **out)
{
    rvbox_module *module = bytes ? malloc(sizeof *module) : NULL;
    if (!module) {
        free(bytes);
        return fail_out_of_memory();
    }
    *module = (rvbox_module){ .references = 1,
                              .file = { .bytes = bytes, .size = parts->size },
                              .memory_size = parts->memory_size ?: PLAN_DEFAULT_SIZE,
                              .stack_size = parts->stack_size,
                              .page_size = parts->page_size ?: (uint32_t)getpagesize(),
                              .unit = parts->unit };
    if (module->unit) module->unit->references++;
    if (module->unit) fault_catch_illegal_code();
    snprintf(module->why_interpreted, sizeof module->why_interpreted, "%s", why_interpreted);
    rvbox_status st;
    if ((st = parse(module)) || (st = examine(module)))
        rvbox_module_free(module);
    else
        *out = module;
    return st;
}

rvbox_status rvbox_module_from_parts(const rvbox_module_parts *parts, rvbox_module **out)
{
    uint8_t *bytes = malloc(parts->size ?: 1);
    if (bytes && parts->size) memcpy(bytes, parts->elf, parts->size);
    return adopt(bytes, parts, "loaded from an ELF file; `rvbox compile` makes faster code", out);
}

rvbox_status rvbox_module_from_elf(const void *elf, size_t size, uint64_t memory_size, rvbox_module **out)
{
    return rvbox_module_from_parts(
        &(rvbox_module_parts){ .elf = elf, .size = size, .memory_size = memory_size }, out);
}

static rvbox_status from_artifact(const void *artifact, size_t size, bool is_trusted, rvbox_module **out)
{
    struct artifact parsed;
    rvbox_status st = artifact_parse(artifact, size, &parsed);
    if (st || (!is_trusted && (st = artifact_check_limits(&parsed)))) return st;
    struct artifact_extent elf = artifact_image(&parsed, 0).elf;
    rvbox_module_parts parts = { .size = elf.size,
                                 .memory_size = parsed.memory_size,
                                 .stack_size = parsed.stack_size };
    if ((st = artifact_load_unit(&parsed, 0, is_trusted ? NULL : verify_unit, &parts.unit))) return st;
    uint8_t *bytes = malloc(elf.size);
    if (bytes && (st = artifact_unpack(&parsed, &elf, bytes)))
        free(bytes);
    else
        st = adopt(bytes, &parts, rvbox_last_error(), out);
    rvbox_unit_free(parts.unit);
    return st;
}

static rvbox_status from_file(const char *path, bool is_trusted, rvbox_module **out)
{
    uint8_t *bytes = NULL;
    size_t size;
    rvbox_status st = file_read(path, &bytes, &size);
    if (!st) st = from_artifact(bytes, size, is_trusted, out);
    free(bytes);
    char name[MAX_NAME];
    return st ? rvbox_fail(st, "%s: %s", text_escape(name, sizeof name, path), rvbox_last_error()) : RVBOX_OK;
}

rvbox_status rvbox_module_open(const char *path, rvbox_module **out) { return from_file(path, false, out); }

rvbox_status rvbox_module_open_trusted(const char *path, rvbox_module **out)
{
    return from_file(path, true, out);
}

rvbox_status rvbox_module_new(const void *artifact, size_t size, rvbox_module **out)
{
    return from_artifact(artifact, size, false, out);
}

rvbox_status rvbox_module_new_trusted(const void *artifact, size_t size, rvbox_module **out)
{
    return from_artifact(artifact, size, true, out);
}

void rvbox_module_interpret(rvbox_module *module) { module->interprets = true; }

void rvbox_module_free(rvbox_module *module)
{
    if (!module || --module->references) return;
    names_free(&module->exports);
    names_free(&module->imports);
    code_map_release(module->code);
    rvbox_unit_free(module->unit);
    free((void *)module->file.bytes);
    free(module);
}

const char *rvbox_module_why_interpreted(const rvbox_module *module)
{
    return module->unit ? NULL : module->why_interpreted;
}

rvbox_module_info rvbox_module_info_of(const rvbox_module *module)
{
    return (rvbox_module_info){ .memory_size = module->memory_size,
                                .is_native = module->unit,
                                .has_libc = module->has_libc,
                                .export_count = module->exports.count,
                                .import_count = module->imports.count,
                                .exports = (const char *const *)module->exports.texts,
                                .imports = (const char *const *)module->imports.texts };
}
