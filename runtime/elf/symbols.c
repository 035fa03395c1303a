#include "elf/symbols.h"

#include "abi/page.h"

#include <elf.h>
#include <string.h>

/* All zero unless the file has a 64-bit header whose section headers lie inside it. */
static Elf64_Ehdr header_of(const void *elf, size_t size)
{
    Elf64_Ehdr header;
    if (size < sizeof header) return (Elf64_Ehdr){ 0 };
    memcpy(&header, elf, sizeof header);
    bool valid = header.e_ident[EI_CLASS] == ELFCLASS64 && header.e_shentsize == sizeof(Elf64_Shdr) &&
                 span_fits(header.e_shoff, header.e_shnum * sizeof(Elf64_Shdr), size);
    return valid ? header : (Elf64_Ehdr){ 0 };
}

static bool section_header(const uint8_t *elf, size_t size, uint32_t index, Elf64_Shdr *out)
{
    Elf64_Ehdr header = header_of(elf, size);
    if (index >= header.e_shnum) return false;
    memcpy(out, elf + header.e_shoff + index * sizeof *out, sizeof *out);
    return out->sh_type == SHT_NOBITS || span_fits(out->sh_offset, out->sh_size, size);
}

/* The size of a string table, which ends in NUL, or 0. */
static size_t string_table(const uint8_t *elf, size_t size, uint32_t index, const char **out)
{
    Elf64_Shdr table;
    if (!section_header(elf, size, index, &table) || table.sh_type != SHT_STRTAB || !table.sh_size ||
        elf[table.sh_offset + table.sh_size - 1])
        return 0;
    *out = (const char *)elf + table.sh_offset;
    return table.sh_size;
}

uint32_t section_count(const void *elf, size_t size) { return header_of(elf, size).e_shnum; }

bool section_get(const void *elf, size_t size, uint32_t index, struct section *out)
{
    Elf64_Shdr header;
    if (!section_header(elf, size, index, &header)) return false;
    const char *names = NULL;
    size_t names_size = string_table(elf, size, header_of(elf, size).e_shstrndx, &names);
    bool in_file = header.sh_type != SHT_NOBITS;
    *out = (struct section){
        .name = header.sh_name < names_size ? names + header.sh_name : "",
        .type = header.sh_type,
        .link = header.sh_link,
        .flags = header.sh_flags,
        .address = header.sh_addr,
        .bytes = (const uint8_t *)elf + (in_file ? header.sh_offset : 0),
        .size = in_file ? header.sh_size : 0,
    };
    return true;
}

bool section_find(const void *elf, size_t size, const char *name, struct section *out)
{
    for (uint32_t i = 0, count = section_count(elf, size); i < count; i++)
        if (section_get(elf, size, i, out) && !strcmp(out->name, name)) return true;
    return false;
}

struct symbols symbols_open(const void *elf, size_t size)
{
    struct symbols symbols = { .elf = elf, .elf_size = size };
    for (uint32_t i = 0, count = section_count(elf, size); i < count; i++) {
        struct section section;
        if (!section_get(elf, size, i, &section) ||
            (section.type != SHT_SYMTAB && section.type != SHT_DYNSYM))
            continue;
        struct symbol_table *table = &symbols.tables[section.type == SHT_DYNSYM];
        table->entries = section.bytes;
        table->count = section.size / sizeof(Elf64_Sym);
        table->names_size = string_table(elf, size, section.link, &table->names);
    }
    symbols.count = symbols.tables[0].count + symbols.tables[1].count;
    return symbols;
}

static bool read_symbol(const struct symbols *symbols, size_t index, struct symbol *out, Elf64_Shdr *home)
{
    const struct symbol_table *table = symbols->tables;
    if (index >= table->count) index -= table++->count;
    Elf64_Sym entry;
    memcpy(&entry, table->entries + index * sizeof entry, sizeof entry);

    unsigned type = ELF64_ST_TYPE(entry.st_info);
    bool is_code = type == STT_FUNC || type == STT_GNU_IFUNC;
    if ((!is_code && type != STT_OBJECT && type != STT_NOTYPE) || entry.st_name >= table->names_size ||
        entry.st_shndx == SHN_UNDEF || entry.st_shndx >= SHN_LORESERVE ||
        !section_header(symbols->elf, symbols->elf_size, entry.st_shndx, home))
        return false;
    const char *name = table->names + entry.st_name;
    if (!*name || (type == STT_NOTYPE && (*name == '$' || !strncmp(name, ".L", 2)))) return false;
    bool inside = entry.st_value - home->sh_addr < home->sh_size;
    *out = (struct symbol){
        .name = name,
        .address = entry.st_value,
        .size = entry.st_size,
        .is_function = is_code || (type == STT_NOTYPE && inside && home->sh_flags & SHF_EXECINSTR),
        .is_global = ELF64_ST_BIND(entry.st_info) != STB_LOCAL,
        .is_ifunc = type == STT_GNU_IFUNC,
    };
    return true;
}

bool symbols_get(const struct symbols *symbols, size_t index, struct symbol *out)
{
    Elf64_Shdr home;
    return read_symbol(symbols, index, out, &home);
}

bool symbols_find(const struct symbols *symbols, const char *name, struct symbol *out)
{
    bool found = false;
    for (size_t i = 0; i < symbols->count; i++) {
        struct symbol symbol;
        if (!symbols_get(symbols, i, &symbol) || strcmp(symbol.name, name)) continue;
        if (!found || symbol.is_global) *out = symbol;
        found = true;
        if (symbol.is_global) break;
    }
    return found;
}

/* Of two symbols for one address: a sized one, the nearer, a global, and `write` before `__write`. */
static bool is_better(const struct symbol *a, const struct symbol *b)
{
    if (!a->size != !b->size) return a->size;
    if (a->address != b->address) return a->address > b->address;
    if (a->is_global != b->is_global) return a->is_global;
    return *a->name != '_' && *b->name == '_';
}

bool symbols_at(const struct symbols *symbols, uint64_t address, struct symbol *out)
{
    bool found = false;
    for (size_t i = 0; i < symbols->count; i++) {
        struct symbol symbol;
        Elf64_Shdr home;
        if (!read_symbol(symbols, i, &symbol, &home) || symbol.address > address) continue;
        bool holds = symbol.size ? address - symbol.address < symbol.size
                                 : symbol.address >= home.sh_addr && address - home.sh_addr < home.sh_size;
        if (!holds || (found && !is_better(&symbol, out))) continue;
        *out = symbol;
        found = true;
    }
    return found;
}

uint64_t symbols_absolute(const struct symbols *symbols, const char *name)
{
    const struct symbol_table *table = symbols->tables;
    for (size_t k = 0; k < table->count; k++) {
        Elf64_Sym entry;
        memcpy(&entry, table->entries + k * sizeof entry, sizeof entry);
        if (entry.st_name < table->names_size && !strcmp(table->names + entry.st_name, name))
            return entry.st_value;
    }
    return 0;
}
