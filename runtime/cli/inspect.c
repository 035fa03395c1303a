/* `rvbox inspect`. It accepts both kinds of file, and so never maps native code. */
#include "cli/commands.h"
#include "cli/listing.h"
#include "core/artifact.h"
#include "support/file.h"
#include "support/message.h"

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
    outline_open(out, NULL);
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
        outline_open(out, NULL);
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
    outline_open(&out, NULL);
    outline_text(&out, "file", path);
    outline_text(&out, "kind", is_artifact ? "artifact" : "elf");
    outline_size(&out, "file_size", file.size);
    if (is_artifact) show_artifact(&out, &artifact);
    show_program(&out, &guest, &options);
    outline_close(&out);
    return finish_output();
}
