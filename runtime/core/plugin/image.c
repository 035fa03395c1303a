/* Puts a plugin's image in a sandbox. There is no dynamic linker, so a shared object must stand alone. */
#include "core/error.h"
#include "core/plugin/module.h"
#include "core/text.h"

#include <elf.h>
#include <inttypes.h>

#define LINK_LINE                                                                                            \
    "link it as a static program with an empty main(): riscv64-linux-gnu-gcc -static plugin.c -o plugin.elf"

enum { GUARD_SIZE = 64 << 10, SMALL_MEMORY = 1 << 20, DEFAULT_STACK = 8 << 20, MAX_DYNAMIC_SIZE = 4096 };

static bool dynamic_entry(const rvbox_module *module, int64_t tag, uint64_t *value)
{
    const struct elf_segment *dynamic = &module->elf.dynamic;
    Elf64_Dyn entry;
    for (uint64_t at = 0; at + sizeof entry <= dynamic->filesz && at < MAX_DYNAMIC_SIZE; at += sizeof entry) {
        memcpy(&entry, module->bytes + dynamic->offset + at, sizeof entry);
        if (entry.d_tag == DT_NULL) break;
        if (entry.d_tag == tag) return *value = entry.d_un.d_val, true;
    }
    return false;
}

rvbox_status image_check(const rvbox_module *module)
{
    uint64_t ignored;
    if (dynamic_entry(module, DT_NEEDED, &ignored))
        return rvbox_fail(RVBOX_ERR_FORMAT, "the plugin needs shared libraries; " LINK_LINE);
    if (dynamic_entry(module, DT_RELR, &ignored))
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
        struct section table;
        Elf64_Rela r;
        if (!section_find(module->bytes, module->size, names[k], &table)) continue;
        for (uint64_t at = 0; at + sizeof r <= table.size; at += sizeof r) {
            memcpy(&r, table.bytes + at, sizeof r);
            if (ELF64_R_TYPE(r.r_info) == R_RISCV_IRELATIVE) return refuse_ifuncs();
        }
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
    enum plan_error error = plan_layout(&module->elf, &params, out);
    if (error == PLAN_ERR_NO_ROOM)
        return rvbox_fail(RVBOX_ERR_LIMIT,
                          "the image and stack need %" PRIu64 " KiB, but the memory size is %" PRIu64 " KiB",
                          out->needed_bytes >> 10, params.size >> 10);
    if (error)
        return rvbox_fail(error == PLAN_ERR_NULL_PAGE ? RVBOX_ERR_FORMAT : RVBOX_ERR_ARGUMENT, "%s",
                          plan_error_text(error));
    if (!memory_limit) return RVBOX_OK;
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

static rvbox_status symbol_value(const rvbox_module *module, rvbox_sandbox *box, uint64_t index,
                                 uint64_t *value)
{
    uint64_t bias = module->image.bias, table = 0, names = 0;
    Elf64_Sym symbol;
    if (!dynamic_entry(module, DT_SYMTAB, &table) ||
        rvbox_read(box, bias + table + index * sizeof symbol, &symbol, sizeof symbol))
        return damaged();
    if (ELF64_ST_TYPE(symbol.st_info) == STT_GNU_IFUNC) return refuse_ifuncs();
    *value = symbol.st_shndx == SHN_UNDEF ? 0 : symbol.st_value + bias;
    if (symbol.st_shndx != SHN_UNDEF || !index || ELF64_ST_BIND(symbol.st_info) == STB_WEAK) return RVBOX_OK;
    char name[MAX_NAME], text[MAX_NAME / 2];
    if (!dynamic_entry(module, DT_STRTAB, &names) ||
        sandbox_read_string(box, name, sizeof name, bias + names + symbol.st_name))
        return damaged();
    return rvbox_fail(RVBOX_ERR_FORMAT,
                      "the plugin does not define `%s`; declare it with RVBOX_IMPORT, or " LINK_LINE,
                      text_escape(text, sizeof text, name));
}

static rvbox_status relocate(const rvbox_module *module, rvbox_sandbox *box, int64_t table_tag,
                             int64_t size_tag)
{
    uint64_t bias = module->image.bias, table, size;
    if (!dynamic_entry(module, table_tag, &table) || !dynamic_entry(module, size_tag, &size)) return RVBOX_OK;
    if (size > module->size) return damaged();
    for (uint64_t at = 0; at < size; at += sizeof(Elf64_Rela)) {
        Elf64_Rela r;
        if (rvbox_read(box, bias + table + at, &r, sizeof r)) return damaged();
        uint64_t value = bias;
        rvbox_status st;
        switch (ELF64_R_TYPE(r.r_info)) {
        case R_RISCV_NONE:
        case R_RISCV_IRELATIVE: continue; /* the C library's start-up code applies these */
        case R_RISCV_RELATIVE: break;
        case R_RISCV_64:
        case R_RISCV_JUMP_SLOT:
            if ((st = symbol_value(module, box, ELF64_R_SYM(r.r_info), &value))) return st;
            break;
        default: return rvbox_fail(RVBOX_ERR_FORMAT, "the plugin needs a dynamic linker; " LINK_LINE);
        }
        value += r.r_addend;
        if (rvbox_write(box, bias + r.r_offset, &value, sizeof value))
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
    if ((st = rvbox_sandbox_load(box, module->bytes, -1, &module->elf, &image)) ||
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
