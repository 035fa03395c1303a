/* `rvbox verify`. */
#include "verify/verify.h"
#include "cli/commands.h"
#include "core/artifact.h"
#include "support/message.h"
#include "support/options.h"
#include "support/text.h"

#include <stdlib.h>

int verify_main(int argc, char **argv)
{
    const char *path = options_parse(COMMAND_VERIFY, argc, argv).operands.items[0];
    struct buffer file = must_read(path);
    struct artifact artifact;
    if (artifact_parse(file.bytes, file.size, &artifact) || artifact_check_limits(&artifact) ||
        artifact_check_all(&artifact))
        die("%s: %s", path, rvbox_last_error());
    for (uint32_t i = 0; i < artifact.image_count; i++) {
        struct artifact_image image = artifact_image(&artifact, i);
        char name[256];
        void *unit = must(malloc(image.unit.size));
        if (artifact_unpack(&artifact, &image.unit, unit) || verify_unit(unit, image.unit.size))
            die("%s: %s: %s", path, i ? text_escape(name, sizeof name, image.name) : "the program",
                rvbox_last_error());
        free(unit);
    }
    free(file.bytes);
    return 0;
}
