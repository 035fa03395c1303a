/* Puts a plugin's image in a sandbox. There is no dynamic linker, so a shared object must stand alone. */
#include "embed/module.h"
#include "support/error.h"
#include "support/text.h"

#include <inttypes.h>

#define LINK_LINE                                                                                            \
    "link it as a static program with an empty main(): riscv64-linux-gnu-gcc -static plugin.c -o plugin.elf"

enum { GUARD_SIZE = 64 << 10, SMALL_MEMORY = 1 << 20, DEFAULT_STACK = 8 << 20 };

rvbox_status image_check(const rvbox_module *module)
{
    if (elf_dynamic(&module->file, DT_NEEDED))
        return rvbox_fail(RVBOX_ERR_FORMAT, "the plugin needs shared libraries; " LINK_LINE);
    if (elf_dynamic(&module->file, DT_RELR))
        return rvbox_fail(RVBOX_ERR_FORMAT, "the plugin has packed relocations; " LINK_LINE);
    return RVBOX_OK;
}

static rvbox_status refuse_ifuncs(void)
{
    return rvbox_fail(RVBOX_ERR_FORMAT, "the plugin has ifuncs, which only a C library resolves; " LINK_LINE);
}

/* A static file has no dynamic section to name its relocations, so this goes by the sections. */
rvbox_status image_check_bare(const rvbox_module *module)
{
    static const char names[][12] = { ".rela.dyn", ".rela.plt", ".rela.iplt" };
    for (size_t k = 0; k < sizeof names / sizeof *names; k++) {
        struct section section;
        if (!section_find(module->file.bytes, module->file.size, names[k], &section)) continue;
        struct relocations table = { section.bytes, section.size };
        for (struct relocation r; relocations_next(&table, &r);)
            if (r.type == R_RISCV_IRELATIVE) return refuse_ifuncs();
    }
    return RVBOX_OK;
}

rvbox_status image_plan(const rvbox_module *module, uint64_t stack_size, uint64_t memory_limit,
                        struct plan *out)
{
    struct plan_params params = { .page_size = module->page_size,
                                  .size = module->memory_size,
                                  .stack_size = stack_size ?: module->stack_size,
                                  .guard_size = module->memory_size > SMALL_MEMORY && module->has_libc
                                                    ? GUARD_SIZE
                                                    : 0 };
    if (memory_limit >= module->memory_size) memory_limit = 0;
    if (!params.stack_size && memory_limit / 8 < DEFAULT_STACK) params.stack_size = memory_limit / 8;
    rvbox_status st = elf_plan(&module->file, &params, out);
    if (st || !memory_limit) return st;
    uint64_t needed = (out->image.end - out->image.start) + (out->stack_top - out->stack_bottom);
    if (needed > memory_limit)
        return rvbox_fail(RVBOX_ERR_LIMIT,
                          "the image and stack need %" PRIu64 " KiB, but the memory limit is %" PRIu64 " KiB",
                          needed >> 10, memory_limit >> 10);
    uint64_t heap_end = out->heap_start + align_down(memory_limit - needed, params.page_size);
    if (heap_end < out->heap_end) out->heap_end = heap_end;
    return RVBOX_OK;
}

static rvbox_status damaged(void)
{
    return rvbox_fail(RVBOX_ERR_FORMAT, "the plugin's relocations are damaged");
}

static rvbox_status symbol_value(const rvbox_module *module, uint32_t index, uint64_t *value)
{
    Elf64_Sym symbol;
    if (!elf_dynamic_symbol(&module->file, index, &symbol)) return damaged();
    if (ELF64_ST_TYPE(symbol.st_info) == STT_GNU_IFUNC) return refuse_ifuncs();
    bool is_defined = symbol.st_shndx != SHN_UNDEF;
    *value = is_defined ? symbol.st_value + module->image.bias : 0;
    if (is_defined || !index || ELF64_ST_BIND(symbol.st_info) == STB_WEAK) return RVBOX_OK;
    const char *name = elf_dynamic_string(&module->file, symbol.st_name);
    if (!name) return damaged();
    char text[MAX_NAME / 2];
    return rvbox_fail(RVBOX_ERR_FORMAT,
                      "the plugin does not define `%s`; declare it with RVBOX_IMPORT, or " LINK_LINE,
                      text_escape(text, sizeof text, name));
}

static rvbox_status relocate(const rvbox_module *module, rvbox_sandbox *box, int64_t table_tag,
                             int64_t size_tag)
{
    uint64_t bias = module->image.bias;
    struct relocations table = elf_relocations(&module->file, table_tag, size_tag);
    if (table.size && !table.bytes) return damaged();
    for (struct relocation r; relocations_next(&table, &r);) {
        uint64_t value = bias;
        rvbox_status st;
        switch (r.type) {
        case R_RISCV_NONE:
        case R_RISCV_IRELATIVE: continue; /* the C library's start-up code applies these */
        case R_RISCV_RELATIVE: break;
        case R_RISCV_64:
        case R_RISCV_JUMP_SLOT:
            if ((st = symbol_value(module, r.symbol, &value))) return st;
            break;
        default: return rvbox_fail(RVBOX_ERR_FORMAT, "the plugin needs a dynamic linker; " LINK_LINE);
        }
        value += r.addend;
        if (rvbox_write(box, bias + r.offset, &value, sizeof value))
            return rvbox_fail(RVBOX_ERR_FORMAT,
                              "the plugin relocates its code; compile it with -fPIC, or " LINK_LINE);
    }
    return RVBOX_OK;
}

static rvbox_status map_zeroes(rvbox_sandbox *box, uint64_t start, uint64_t end, uint32_t flags)
{
    return start == end ? RVBOX_OK
                        : rvbox_map(box, &(rvbox_mapping){ start, end - start, flags }, RVBOX_AT, -1, 0);
}

rvbox_status image_load(const rvbox_module *module, const struct plan *plan, uint32_t max_mappings,
                        rvbox_sandbox **out)
{
    rvbox_sandbox_config config = { .size = module->memory_size,
                                    .page_size = module->page_size,
                                    .max_mappings = max_mappings };
    /* A small gap between segments would cost two host mappings, so it reads as zeroes. */
    struct plan_image image = module->image;
    for (uint32_t k = 0; k + 1 < image.run_count; k++)
        if (image.runs[k + 1].start - image.runs[k].end <= GUARD_SIZE)
            image.runs[k].end = image.runs[k + 1].start;

    rvbox_sandbox *box;
    rvbox_status st = rvbox_sandbox_new(&config, &box);
    if (st) return st;
    if ((st = rvbox_sandbox_load(box, module->file.bytes, -1, &module->file.elf, &image)) ||
        (st = map_zeroes(box, plan->guard_start, plan->stack_bottom, 0)) ||
        (st = map_zeroes(box, plan->stack_bottom, plan->stack_top, RVBOX_READ | RVBOX_WRITE)) ||
        (st = map_zeroes(box, plan->heap_start, module->has_libc ? plan->heap_start : plan->heap_end,
                         RVBOX_READ | RVBOX_WRITE)) ||
        (st = relocate(module, box, DT_RELA, DT_RELASZ)) ||
        (st = relocate(module, box, DT_JMPREL, DT_PLTRELSZ)))
        rvbox_sandbox_free(box);
    else
        *out = box;
    return st;
}
