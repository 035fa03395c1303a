#include "cli/listing.h"

#include "isa/disassemble.h"
#include "support/message.h"
#include "support/text.h"

#include <elf.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Empty unless the file has the tables of rvbox_guest.h. Loading it as a module interprets a few instructions
 * from its entry point, confined and with no system calls. */
static rvbox_module_info plugin_tables(const struct elf_file *guest, uint64_t memory_size,
                                       rvbox_module **module)
{
    struct section section;
    if ((!section_find(guest->bytes, guest->size, "rvbox_exports", &section) &&
         !section_find(guest->bytes, guest->size, "rvbox_imports", &section)) ||
        rvbox_module_from_elf(guest->bytes, guest->size, memory_size, module))
        return (rvbox_module_info){ 0 };
    return rvbox_module_info_of(*module);
}

void list_interface(struct outline *out, const struct elf_file *guest, uint64_t memory_size)
{
    rvbox_module *module = NULL;
    rvbox_module_info plugin = plugin_tables(guest, memory_size, &module);
    struct functions list = functions_by_address(guest);
    list.items = must(reallocarray(list.items, list.count + plugin.export_count + 1, sizeof *list.items));
    for (size_t i = 0; i < plugin.export_count; i++)
        list.items[list.count++] = (struct symbol){ .name = plugin.exports[i], .is_global = true };
    qsort(list.items, list.count, sizeof *list.items, symbols_by_name);

    if (plugin.import_count || out->json) {
        outline_open_list(out, "imports");
        for (size_t i = 0; i < plugin.import_count; i++) outline_text(out, NULL, plugin.imports[i]);
        outline_close(out);
    }
    outline_open_list(out, "exports");
    const struct symbol *last = NULL;
    for (const struct symbol *symbol = list.items; symbol < list.items + list.count; symbol++) {
        if (!symbol->is_global || (last && !symbols_by_name(last, symbol))) continue;
        outline_text(out, NULL, symbol->name);
        last = symbol;
    }
    outline_close(out);
    free(list.items);
    rvbox_module_free(module);
}

static void list_instruction(struct outline *out, const char *label, uint64_t pc, uint32_t word)
{
    char text[DISASSEMBLY_SIZE], name[256];
    disassemble(decode(word), pc, text);
    if (out->json) {
        outline_open(out, NULL);
        outline_address(out, "address", pc);
        if (label) outline_text(out, "symbol", label);
        outline_address(out, "bits", word);
        outline_text(out, "text", text);
        outline_close(out);
        return;
    }
    if (label) printf("\n%s:\n", text_escape(name, sizeof name, label));
    int digits = 2 * (int)insn_length(word);
    printf("%8" PRIx64 ":  %0*x%*s  %s\n", pc, digits, word, 8 - digits, "", text);
}

/* `*next` is the first function that may lie at or after the code. */
static void list_code(struct outline *out, const struct section *code, const struct functions *list,
                      size_t *next)
{
    for (uint64_t offset = 0; offset + 2 <= code->size;) {
        uint64_t pc = code->address + offset;
        uint32_t word = code->bytes[offset];
        unsigned length = insn_length(word);
        if (offset + length > code->size) break;
        memcpy(&word, code->bytes + offset, length);
        while (*next < list->count && list->items[*next].address < pc) ++*next;
        bool labelled = *next < list->count && list->items[*next].address == pc;
        list_instruction(out, labelled ? list->items[*next].name : NULL, pc, word);
        offset += length;
    }
}

void list_instructions(struct outline *out, const struct elf_file *guest)
{
    struct functions list = functions_by_address(guest);
    size_t next = 0;
    uint64_t listed = 0; /* sections may overlap without end */
    for (uint32_t i = 0; i < section_count(guest->bytes, guest->size) && listed < guest->size; i++) {
        struct section section;
        if (!section_get(guest->bytes, guest->size, i, &section) || !(section.flags & SHF_EXECINSTR))
            continue;
        list_code(out, &section, &list, &next);
        listed += section.size;
    }
    for (uint32_t i = 0; !listed && i < guest->elf.load_count; i++) {
        const struct elf_segment *segment = &guest->elf.load[i];
        struct section code = { .address = segment->vaddr,
                                .bytes = guest->bytes + segment->offset,
                                .size = segment->filesz };
        if (segment->perms & PERM_X) list_code(out, &code, &list, &next);
    }
    free(list.items);
}
