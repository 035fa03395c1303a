#include "object.h"

#include "cli/message.h"
#include "core/file.h"
#include "output.h"

#include <ctype.h>
#include <elf.h>
#include <stdlib.h>
#include <string.h>

static bool is_word_character(char c) { return c == '_' || isalnum((unsigned char)c); }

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
        if (!options->name && !is_word_character(*c)) *c = '_';
        is_valid &= is_word_character(*c);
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

enum { SECTION_DATA = 1, SECTION_SYMBOLS, SECTION_NAMES, SECTION_STACK, SECTION_COUNT };

/* The file: these tables, the size, the artifact, then the names. */
struct tables {
    Elf64_Ehdr header;
    Elf64_Shdr sections[SECTION_COUNT];
    Elf64_Sym symbols[3];
};

static uint32_t add_name(char *names, size_t *size, const char *stem, const char *suffix)
{
    uint32_t offset = *size;
    *size = stpcpy(stpcpy(names + offset, stem), suffix) + 1 - names;
    return offset;
}

struct buffer object_file(const char *symbol, const char *target, struct buffer artifact)
{
    uint64_t size = artifact.size, data_size = sizeof size + size,
             names_offset = sizeof(struct tables) + data_size;
    uint8_t *file = must(calloc(1, names_offset + 2 * strlen(symbol) + 128));
    char *names = (char *)file + names_offset;
    size_t names_size = 1;

    struct tables tables = { .header = {
                                 .e_ident = { ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB,
                                              EV_CURRENT },
                                 .e_type = ET_REL,
                                 .e_machine = strcmp(target, "aarch64") ? EM_X86_64 : EM_AARCH64,
                                 .e_version = EV_CURRENT,
                                 .e_shoff = offsetof(struct tables, sections),
                                 .e_ehsize = sizeof(Elf64_Ehdr),
                                 .e_shentsize = sizeof(Elf64_Shdr),
                                 .e_shnum = SECTION_COUNT,
                                 .e_shstrndx = SECTION_NAMES,
                             } };
    for (int i = 1; i <= 2; i++)
        tables.symbols[i] = (Elf64_Sym){ .st_name = add_name(names, &names_size, symbol,
                                                             i == 1 ? "_artifact_size" : "_artifact"),
                                         .st_info = ELF64_ST_INFO(STB_GLOBAL, STT_OBJECT),
                                         .st_shndx = SECTION_DATA,
                                         .st_value = i == 1 ? 0 : sizeof size,
                                         .st_size = i == 1 ? sizeof size : size };
    Elf64_Shdr *sections = tables.sections;
    sections[SECTION_DATA] = (Elf64_Shdr){ .sh_name = add_name(names, &names_size, ".rodata", ""),
                                           .sh_type = SHT_PROGBITS,
                                           .sh_flags = SHF_ALLOC,
                                           .sh_offset = sizeof tables,
                                           .sh_size = data_size,
                                           .sh_addralign = sizeof size };
    sections[SECTION_SYMBOLS] = (Elf64_Shdr){ .sh_name = add_name(names, &names_size, ".symtab", ""),
                                              .sh_type = SHT_SYMTAB,
                                              .sh_offset = offsetof(struct tables, symbols),
                                              .sh_size = sizeof tables.symbols,
                                              .sh_link = SECTION_NAMES,
                                              .sh_info = 1, /* the first global */
                                              .sh_addralign = 8,
                                              .sh_entsize = sizeof(Elf64_Sym) };
    sections[SECTION_STACK] = (Elf64_Shdr){ .sh_name = add_name(names, &names_size, ".note.GNU-stack", ""),
                                            .sh_type = SHT_PROGBITS };
    sections[SECTION_NAMES] = (Elf64_Shdr){ .sh_name = add_name(names, &names_size, ".strtab", ""),
                                            .sh_type = SHT_STRTAB,
                                            .sh_offset = names_offset };
    sections[SECTION_NAMES].sh_size = names_size;

    memcpy(file, &tables, sizeof tables);
    memcpy(file + sizeof tables, &size, sizeof size);
    memcpy(file + sizeof tables + sizeof size, artifact.bytes, size);
    return (struct buffer){ file, names_offset + names_size };
}
