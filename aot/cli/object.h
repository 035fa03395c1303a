/* --emit obj: an artifact as an object file and a C header, to link into a host program. */
#pragma once

#include "aot/link/translate.h"
#include "support/options.h"

struct object_names {
    char *symbol; /* defines SYMBOL_artifact and SYMBOL_artifact_size */
    char *header_path;
};

/* From --name and -o, or dies. */
struct object_names object_names(const struct options *options);

struct buffer object_file(const char *symbol, const char *target, struct buffer artifact);

/* Dies if the path holds a header that rvbox did not write, such as the guest's own. */
void object_check_header(const char *path);
void object_write_header(const struct object_names *names);
