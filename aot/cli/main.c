/* rvbox-aot: all that the rvbox command needs LLVM for. Its arguments are those of `rvbox compile`; after a
 * first argument --warm, those of `rvbox cache warm`; after --unit, those of a request from a running guest.
 */
#include "aot/cli/artifact_writer.h"
#include "aot/cli/bundle.h"
#include "aot/cli/compile.h"
#include "aot/cli/translation.h"
#include "support/message.h"
#include "support/output.h"

#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>

static void warm(const struct options *options)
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
static void serve_unit(const struct options *options)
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
