#include "aot/cli/object.h"

#include "aot/target/backend.h"
#include "elf/object.h"
#include "support/message.h"
#include "support/output.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

static bool is_identifier_character(char c) { return c == '_' || isalnum((unsigned char)c); }

struct object_names object_names(const struct options *options)
{
    const char *path = options->output, *file = basename(path), *dot = strrchr(file, '.');
    if (!strcmp(path, "-")) die("--emit obj writes an object and a header, so -o must name a file");
    if (dot && !strcmp(dot, ".h")) die("-o names the object; the header is written beside it");
    const char *end = dot && dot != file ? dot : strchr(file, 0);
    struct object_names names = { .header_path = text_of("%.*s.h", (int)(end - path), path) };

    names.symbol = options->name ? text_of("%s", options->name)
                                 : text_of("%s%.*s", isdigit((unsigned char)*file) ? "guest_" : "",
                                           (int)(end - file), file);
    bool is_valid = *names.symbol && !isdigit((unsigned char)*names.symbol);
    for (char *c = names.symbol; *c; c++) {
        if (!options->name && !is_identifier_character(*c)) *c = '_';
        is_valid &= is_identifier_character(*c);
    }
    if (!is_valid) die("--name '%s' is not a C identifier", names.symbol);
    return names;
}

#define HEADER_MARK "/* Written by `rvbox compile --emit obj`"

void object_check_header(const char *path)
{
    uint8_t *bytes;
    size_t size;
    if (file_read(path, &bytes, &size)) return;
    if (size && (size < strlen(HEADER_MARK) || memcmp(bytes, HEADER_MARK, strlen(HEADER_MARK)) != 0))
        die("%s exists and rvbox did not write it; choose another -o", path);
    free(bytes);
}

void object_write_header(const struct object_names *names)
{
    char *text = text_of(HEADER_MARK ": an artifact that is linked into this program. */\n"
                                     "#pragma once\n\n"
                                     "#include <stddef.h>\n\n"
                                     "#ifdef __cplusplus\nextern \"C\" {\n#endif\n\n"
                                     "extern const unsigned char %s_artifact[];\n"
                                     "extern const size_t %s_artifact_size;\n\n"
                                     "#ifdef __cplusplus\n}\n#endif\n",
                         names->symbol, names->symbol);
    output_write(names->header_path, text, strlen(text));
    free(text);
}

struct buffer object_file(const char *symbol, const char *target, struct buffer artifact)
{
    uint64_t size = artifact.size;
    uint8_t *data = must(malloc(sizeof size + size));
    memcpy(mempcpy(data, &size, sizeof size), artifact.bytes, size);
    struct symbol symbols[] = { { text_of("%s_artifact_size", symbol), .size = sizeof size },
                                { text_of("%s_artifact", symbol), sizeof size, .size = size } };
    struct buffer file =
        object_write(host_named(target)->elf_machine,
                     (struct section){ .bytes = data, .size = sizeof size + size }, symbols, 2);
    free(data);
    return file;
}
