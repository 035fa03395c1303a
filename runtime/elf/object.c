#include "elf/object.h"

#include "support/message.h"

#include <elf.h>
#include <stdio.h>
#include <string.h>

enum { CONTENTS = 1, SYMBOLS, NAMES, STACK_NOTE, SECTION_COUNT };

static uint32_t add_name(FILE *to, long table, const char *name)
{
    long offset = ftell(to) - table;
    fwrite(name, strlen(name) + 1, 1, to);
    return offset;
}

/* The file is the headers, the symbols, the contents and the names. */
struct buffer object_write(uint16_t machine, struct section section, const struct symbol *symbols,
                           size_t count)
{
    struct headers {
        Elf64_Ehdr file;
        Elf64_Shdr sections[SECTION_COUNT];
        Elf64_Sym no_symbol;
    } h = { .file = { .e_ident = { ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT },
                      .e_type = section.bytes ? ET_REL : ET_EXEC,
                      .e_machine = machine,
                      .e_version = EV_CURRENT,
                      .e_shoff = offsetof(struct headers, sections),
                      .e_ehsize = sizeof(Elf64_Ehdr),
                      .e_shentsize = sizeof(Elf64_Shdr),
                      .e_shnum = SECTION_COUNT,
                      .e_shstrndx = NAMES } };
    char *bytes;
    size_t size;
    FILE *to = must(open_memstream(&bytes, &size));
    fwrite(&h, sizeof h, 1, to);
    for (uint32_t k = 0, name = 1; k < count; name += strlen(symbols[k++].name) + 1) {
        Elf64_Sym s = { name,
                        ELF64_ST_INFO(STB_GLOBAL, section.bytes ? STT_OBJECT : STT_FUNC),
                        0,
                        CONTENTS,
                        symbols[k].address,
                        symbols[k].size };
        fwrite(&s, sizeof s, 1, to);
    }
    long contents = ftell(to);
    if (section.bytes) fwrite(section.bytes, section.size, 1, to);
    long names = ftell(to);
    add_name(to, names, "");
    for (size_t k = 0; k < count; k++) add_name(to, names, symbols[k].name);

    h.sections[CONTENTS] = (Elf64_Shdr){ add_name(to, names, section.bytes ? ".rodata" : ".text"),
                                         section.bytes ? SHT_PROGBITS : SHT_NOBITS,
                                         SHF_ALLOC | (section.bytes ? 0 : SHF_EXECINSTR),
                                         section.address,
                                         contents,
                                         section.size,
                                         .sh_addralign = 8 };
    h.sections[SYMBOLS] = (Elf64_Shdr){ add_name(to, names, ".symtab"),
                                        SHT_SYMTAB,
                                        .sh_offset = offsetof(struct headers, no_symbol),
                                        .sh_size = (count + 1) * sizeof(Elf64_Sym),
                                        .sh_link = NAMES,
                                        .sh_info = 1 /* the first global */,
                                        .sh_addralign = 8,
                                        .sh_entsize = sizeof(Elf64_Sym) };
    h.sections[STACK_NOTE] = (Elf64_Shdr){ add_name(to, names, ".note.GNU-stack"), .sh_type = SHT_PROGBITS };
    h.sections[NAMES] = (Elf64_Shdr){ add_name(to, names, ".strtab"), SHT_STRTAB, .sh_offset = names };
    h.sections[NAMES].sh_size = ftell(to) - names;
    if (fclose(to)) die("out of memory");
    return (struct buffer){ memcpy(bytes, &h, sizeof h), size };
}

void object_bind_symbols(struct buffer object, bool (*bind)(char *name, uint64_t *value, const void *user),
                         const void *user)
{
    struct symbol_table table = symbols_open(object.bytes, object.size).tables[0];
    for (Elf64_Sym *s = (Elf64_Sym *)table.entries; table.count--; s++) {
        uint64_t value;
        if (ELF64_ST_BIND(s->st_info) != STB_LOCAL && bind((char *)table.names + s->st_name, &value, user))
            *s =
                (Elf64_Sym){ s->st_name, ELF64_ST_INFO(STB_WEAK, STT_NOTYPE), STV_HIDDEN, SHN_ABS, value, 0 };
    }
}

void object_replace_relocations(struct buffer object, uint32_t old_type, uint32_t new_type)
{
    struct section table;
    if (!section_find(object.bytes, object.size, ".rela.text", &table)) return;
    for (Elf64_Rela *r = (Elf64_Rela *)table.bytes; (uint8_t *)r < table.bytes + table.size; r++)
        if (ELF64_R_TYPE(r->r_info) == old_type) r->r_info = ELF64_R_INFO(ELF64_R_SYM(r->r_info), new_type);
}
