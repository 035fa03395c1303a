/* rvbox-aot: all that the rvbox command needs LLVM for. Its arguments are those of `rvbox compile`; after a
 * first argument --warm, those of `rvbox cache warm`; after --unit, those of a request from a running guest.
 */
#include "aot/cli/artifact_writer.h"
#include "aot/cli/bundle.h"
#include "aot/cli/object.h"
#include "aot/cli/translation.h"
#include "support/message.h"
#include "support/output.h"

#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

/* ---- rvbox compile ---- */

enum product { PRODUCT_ARTIFACT, PRODUCT_OBJECT, PRODUCT_LLVM, PRODUCT_ASM };

static enum product product_named(const char *name)
{
    static const char *const names[] = { "artifact", "obj", "llvm", "asm" };
    for (size_t i = 0; i < sizeof names / sizeof *names; i++)
        if (!name || !strcmp(name, names[i])) return i;
    die("unknown --emit '%s'; choose artifact, obj, llvm or asm", name);
}

static struct buffer make_artifact(const struct translation *translation, struct bundle *bundle,
                                   uint64_t stack_size)
{
    struct packed_image *images = must(calloc(bundle->count, sizeof *images));
    for (uint32_t i = 0; i < bundle->count; i++) {
        struct elf_file *guest = &bundle->files[i].guest;
        sha256_of(guest->bytes, guest->size, images[i].sha256);
        elf_strip_debug(guest);
        struct buffer unit = translation_whole(translation, guest, NULL);
        images[i].name = bundle->files[i].name;
        images[i].elf = (struct bytes){ guest->bytes, guest->size };
        images[i].unit = (struct bytes){ unit.bytes, unit.size };
    }
    struct buffer file = artifact_write(&(struct packed_artifact){ .settings = translation->settings,
                                                                   .stack_size = stack_size,
                                                                   .images = images,
                                                                   .image_count = bundle->count,
                                                                   .compress = true });
    for (uint32_t i = 0; i < bundle->count; i++) free((void *)images[i].unit.at);
    free(images);
    return file;
}

static void put_make_path(FILE *to, const char *path)
{
    if (strpbrk(path, "\n\t\r")) die("--depfile cannot name %s: Make has no way to spell it", path);
    for (; *path; path++) {
        if (strchr(" #:$", *path)) fputc(*path == '$' ? '$' : '\\', to);
        fputc(*path, to);
    }
}

static void write_depfile(const struct options *options, const struct bundle *bundle)
{
    char *text;
    size_t size;
    FILE *to = must(open_memstream(&text, &size));
    put_make_path(to, options->output);
    fputc(':', to);
    for (uint32_t i = 0; i < bundle->count; i++) {
        fputs(" \\\n  ", to);
        put_make_path(to, bundle->files[i].guest.path);
    }
    fputc('\n', to);
    fclose(to);
    output_write(options->depfile, text, size);
    free(text);
}

/* Dies on a failure, leaving existing outputs as they were. */
static void compile(struct options *options)
{
    enum product product = product_named(options->emit);
    bool is_text = product == PRODUCT_LLVM || product == PRODUCT_ASM;
    if (!options->output && !is_text) die("name the output with -o OUT");
    if (!options->output) options->output = "-";
    if (!is_text && !strcmp(options->output, "-") && isatty(STDOUT_FILENO))
        die("an artifact is not for a terminal; use -o OUT");
    options->no_bundle |= is_text;
    const struct cpu_level *cpu = cpu_choose(options->target, options->cpu, false);
    struct object_names names =
        product == PRODUCT_OBJECT ? object_names(options) : (struct object_names){ 0 };

    struct bundle bundle = bundle_collect(options->operands.items[0], options);
    const char *outputs[] = { options->output, names.header_path, options->depfile };
    for (size_t i = 0; i < sizeof outputs / sizeof *outputs; i++)
        for (uint32_t k = 0; outputs[i] && k < bundle.count; k++)
            output_check(outputs[i], bundle.files[k].guest.path);
    if (names.header_path) object_check_header(names.header_path);

    struct translation translation = translation_open(options, cpu);
    struct translate_options as_text = { .emit = product == PRODUCT_LLVM ? EMIT_LLVM : EMIT_ASM };
    struct buffer out = is_text ? translation_run(&translation, &bundle.files[0].guest, as_text)
                                : make_artifact(&translation, &bundle, options->stack_size);
    translation_close(&translation);

    if (options->depfile) write_depfile(options, &bundle);
    if (product == PRODUCT_OBJECT) {
        struct buffer artifact = out;
        out = object_file(names.symbol, cpu->target, artifact);
        free(artifact.bytes);
        object_write_header(&names);
    }
    output_write(options->output, out.bytes, out.size);
    free(out.bytes);
    bundle_free(&bundle);
}

/* ---- Filling the cache ---- */

static void warm(struct options *options)
{
    struct translation translation = translation_open(options, cpu_choose(NULL, options->cpu, true));
    const char *root = cache_root(options->cache);
    if (!root) die("there is no cache; set RVBOX_CACHE_DIR or HOME");
    if (translation.folder_fd < 0) die("cannot use the cache %s: %m", root);
    for (size_t i = 0; i < options->operands.count; i++) {
        struct bundle bundle = bundle_collect(options->operands.items[i], options);
        for (uint32_t k = 0; k < bundle.count; k++) {
            bool stored;
            free(translation_whole(&translation, &bundle.files[k].guest, &stored).bytes);
            if (!stored) die("cannot write to the cache %s: %m", root);
        }
        bundle_free(&bundle);
    }
    translation_close(&translation);
}

/* Reads an ELF file from standard input, and writes its unit to standard output and to the cache. */
static void serve_unit(struct options *options)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    signal(SIGTTOU, SIG_IGN); /* the progress line comes from outside the terminal's foreground group */
    if (options->background) sched_setscheduler(0, SCHED_BATCH, &(struct sched_param){ 0 });
    struct elf_file guest = guest_read("/proc/self/fd/0");
    guest.path = options->operands.items[0];

    struct translation translation =
        translation_open(options, cpu_choose(options->target, options->cpu, false));
    if (options->background && translation.root_fd >= 0) /* it is likely to be killed before the end */
        cache_prune(translation.root_fd, cache_limit());
    struct buffer unit = options->samples ? translation_hot(&translation, &guest, options)
                                          : translation_whole(&translation, &guest, NULL);
    output_write("-", unit.bytes, unit.size);
    translation_close(&translation);
}

int main(int argc, char **argv)
{
    const char *mode = argc > 1 ? argv[1] : "";
    if (!strcmp(mode, "--version")) {
        puts(translator_version());
        return finish_output();
    }
    signal(SIGCHLD, SIG_DFL); /* if it came ignored, the linker's status would be lost */
    signal(SIGXFSZ, SIG_IGN);
    cache_limit();

    enum command command = !strcmp(mode, "--warm")   ? COMMAND_WARM
                           : !strcmp(mode, "--unit") ? COMMAND_UNIT
                                                     : COMMAND_COMPILE;
    int skipped = command != COMMAND_COMPILE;
    struct options options = options_parse(command, argc - skipped, argv + skipped);
    (command == COMMAND_WARM ? warm : command == COMMAND_UNIT ? serve_unit : compile)(&options);
    return 0;
}
