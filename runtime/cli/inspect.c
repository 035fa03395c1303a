/* `rvbox inspect`. It accepts both kinds of file, and so never maps native code. */
#include "cli/commands.h"
#include "cli/outline.h"
#include "core/artifact.h"
#include "elf/guest.h"
#include "isa/disassemble.h"
#include "support/message.h"
#include "support/text.h"

#include <elf.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void show_range(struct outline *out, const char *name, uint64_t start, uint64_t end, uint32_t perms)
{
    char letters[] = { perms & PERM_R ? 'r' : '-', perms & PERM_W ? 'w' : '-', perms & PERM_X ? 'x' : '-',
                       0 };
    if (!out->json) {
        char line[80];
        snprintf(line, sizeof line, "0x%010" PRIx64 "-0x%010" PRIx64 " %s %s", start, end, letters, name);
        outline_text(out, NULL, line);
        return;
    }
    outline_open(out);
    outline_text(out, "name", name);
    outline_address(out, "start", start);
    outline_address(out, "end", end);
    outline_text(out, "permissions", letters);
    outline_close(out);
}

static void show_layout(struct outline *out, const struct elf_file *guest, const struct options *options)
{
    struct plan plan;
    outline_size(out, "memory_size", options->memory_size);
    if (guest_plan(guest, options, plan_process_guard(options->memory_size), &plan)) {
        outline_text(out, "layout_error", rvbox_last_error());
        return;
    }
    outline_size(out, "stack_size", plan.stack_top - plan.stack_bottom);
    outline_open_list(out, "layout");
    for (const struct plan_run *run = plan.image.runs; run < plan.image.runs + plan.image.run_count; run++)
        show_range(out, "image", run->start, run->end, run->perms);
    show_range(out, "heap", plan.heap_start, plan.heap_end, PERM_R | PERM_W);
    show_range(out, "guard", plan.guard_start, plan.stack_bottom, 0);
    show_range(out, "stack", plan.stack_bottom, plan.stack_top, PERM_R | PERM_W);
    outline_close(out);
}

static void show_libraries(struct outline *out, const struct elf_file *guest)
{
    if (elf_interpreter(guest)) outline_text(out, "interpreter", elf_interpreter(guest));
    struct strings needed = guest_dynamic_strings(guest, DT_NEEDED);
    if (!needed.count && !out->json) return;
    outline_open_list(out, "libraries");
    for (size_t i = 0; i < needed.count; i++) outline_text(out, NULL, needed.items[i]);
    outline_close(out);
    free(needed.items);
}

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

/* Lists a plugin's imports, and what a host can call: its exports and its global functions. */
static void list_interface(struct outline *out, const struct elf_file *guest, uint64_t memory_size)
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
        outline_open(out);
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

/* The instructions of the code sections, or else of the executable segments. In JSON, they are the items of
 * an open list. */
static void list_instructions(struct outline *out, const struct elf_file *guest)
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

static void show_program(struct outline *out, const struct elf_file *guest, const struct options *options)
{
    static const char *const abis[] = { "lp64", "lp64f", "lp64d", "lp64q" };
    char isa[2048];
    outline_flag(out, "position_independent", guest->elf.is_dyn);
    outline_text(out, "isa", elf_isa(guest, isa, sizeof isa) ? isa : "rv64");
    outline_text(out, "abi", abis[(guest->elf.flags & EF_RISCV_FLOAT_ABI) >> 1]);
    outline_address(out, "entry", guest->elf.entry);
    show_libraries(out, guest);
    show_layout(out, guest, options);
    list_interface(out, guest, options->memory_size);
    if (!options->disassemble) return;
    outline_open_list(out, "instructions");
    list_instructions(out, guest);
    outline_close(out);
}

static void show_images(struct outline *out, const struct artifact *artifact)
{
    outline_open_list(out, "images");
    for (uint32_t i = 0; i < artifact->image_count; i++) {
        struct artifact_image image = artifact_image(artifact, i);
        char hash[2 * sizeof image.sha256 + 1];
        for (size_t k = 0; k < sizeof image.sha256; k++) sprintf(hash + 2 * k, "%02x", image.sha256[k]);
        outline_open(out);
        outline_text(out, "name", i ? image.name : "(the program)");
        outline_text(out, "sha256", hash);
        outline_size(out, "elf_size", image.elf.size);
        outline_size(out, "native_size", image.unit.size);
        outline_size(out, "stored_size", image.elf.stored_size + image.unit.stored_size);
        outline_close(out);
    }
    outline_close(out);
}

static void show_artifact(struct outline *out, const struct artifact *artifact)
{
    outline_count(out, "format", ARTIFACT_VERSION);
    outline_text(out, "translator", artifact->translator);
    outline_text(out, "target", artifact->target);
    outline_text(out, "cpu", artifact->cpu);
    outline_text(out, "cpu_needs", artifact->needs);
    bool runs_here = !artifact_check_unit(artifact, 0);
    outline_flag(out, "runs_here", runs_here);
    if (!runs_here) outline_text(out, "why_not", rvbox_last_error());
    outline_flag(out, "precise", artifact->features & RVBOX_UNIT_PRECISE);
    show_images(out, artifact);
}

/* Checks all of the artifact, and replaces the guest's bytes with those of its program. */
static void open_artifact(struct elf_file *guest, struct artifact *artifact)
{
    if (artifact_parse(guest->bytes, guest->size, artifact) || artifact_check_limits(artifact) ||
        artifact_check_all(artifact))
        die("%s: %s", guest->path, rvbox_last_error());
    struct artifact_extent elf = artifact_image(artifact, 0).elf;
    uint8_t *bytes = must(malloc(elf.size));
    if (artifact_unpack(artifact, &elf, bytes)) die("%s: %s", guest->path, rvbox_last_error());
    guest->bytes = bytes;
    guest->size = elf.size;
}

int inspect_main(int argc, char **argv)
{
    struct options options = options_parse(COMMAND_INSPECT, argc, argv);
    const char *path = options.operands.items[0];
    struct buffer file = must_read(path);
    struct elf_file guest = { .path = path, .bytes = file.bytes, .size = file.size };

    struct artifact artifact;
    bool is_artifact = file_is_artifact(file.bytes, file.size);
    if (is_artifact) {
        if (options.has_memory_size) die("%s: an artifact's --memory is fixed when it is compiled", path);
        open_artifact(&guest, &artifact);
        options.memory_size = artifact.memory_size;
        if (!options.stack_size) options.stack_size = artifact.stack_size;
    }
    const char *cause = elf_open(&guest);
    if (cause) die("%s: %s", path, cause);

    struct outline out = { .json = options.json };
    if (options.disassemble && !options.json) {
        list_instructions(&out, &guest);
        return finish_output();
    }
    outline_open(&out);
    outline_text(&out, "file", path);
    outline_text(&out, "kind", is_artifact ? "artifact" : "elf");
    outline_size(&out, "file_size", file.size);
    if (is_artifact) show_artifact(&out, &artifact);
    show_program(&out, &guest, &options);
    outline_close(&out);
    return finish_output();
}
