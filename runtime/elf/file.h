/* A guest's ELF file, by its program headers: what abi/elf.h reads, and the dynamic entries, relocations and
 * attributes. The file may be hostile and need not be aligned, but must not change while it is borrowed. */
#pragma once

#include "abi/plan.h"
#include "rvbox.h"
#include "support/host_cpu.h"

#include <elf.h>

struct elf_file {
    const char *path;
    const uint8_t *bytes;
    size_t size;
    struct elf_program elf;
};

/* Fills `elf`. Returns NULL, or why the file is no RV64 program or library. */
const char *elf_open(struct elf_file *file);

/* The machine in the first 20 bytes of an ELF file of any kind, or EM_NONE if they are not that. */
uint16_t elf_machine(const void *start);

/* The length of the start of the file that holds the headers and all that is loaded. */
size_t elf_loaded_size(const struct elf_file *file);

/* The segment whose file bytes hold a range of link addresses, and those bytes; or NULL. */
const struct elf_segment *elf_segment_at(const struct elf_file *file, uint64_t address, uint64_t length);
const uint8_t *elf_bytes_at(const struct elf_file *file, uint64_t address, uint64_t length);

/* The dynamic linker's path, or NULL. */
const char *elf_interpreter(const struct elf_file *file);

/* Copies the ISA string of the attributes, such as "rv64i2p1_m2p0". False if there is none. */
bool elf_isa(const struct elf_file *file, char *to, size_t size);

/* The fewest bits of a vector register that it names, or 0. V asks for 128. */
unsigned long elf_least_vlen(const struct elf_file *file);

/* Errors: RVBOX_ERR_FORMAT if the string names an extension whose programs would run wrongly with no trap.
 * `has_tso` says whether the host orders memory as Ztso does. Lists the other extensions that rvbox lacks. */
enum { ELF_LIST_SIZE = 256 };
rvbox_status elf_check_isa(const struct elf_file *file, bool has_tso, char missing[static ELF_LIST_SIZE]);

/* The same for this host. */
#define elf_check_isa_here(file) elf_check_isa(file, HOST_HAS_TSO, (char[ELF_LIST_SIZE]){ 0 })

/* Finds the next dynamic entry with `tag`, from `*index` on, which starts at 0. */
bool elf_dynamic_next(const struct elf_file *file, int64_t tag, size_t *index, uint64_t *value);

/* The value of the first, or 0. */
uint64_t elf_dynamic(const struct elf_file *file, int64_t tag);

/* A string of the dynamic string table, or NULL. */
const char *elf_dynamic_string(const struct elf_file *file, uint64_t offset);

/* An entry of the dynamic symbol table. False if the file does not hold it. */
bool elf_dynamic_symbol(const struct elf_file *file, uint32_t index, Elf64_Sym *out);

struct relocations {
    const uint8_t *bytes; /* NULL if the table is not in the file */
    uint64_t size;
};

struct relocation {
    uint64_t offset;
    uint32_t type, symbol;
    int64_t addend;
};

/* The table that two dynamic entries give, such as DT_RELA and DT_RELASZ. */
struct relocations elf_relocations(const struct elf_file *file, int64_t table_tag, int64_t size_tag);

/* Takes the first from a table, or returns false. */
bool relocations_next(struct relocations *table, struct relocation *out);

/* plan_layout(), with a message. Errors: RVBOX_ERR_LIMIT if the memory is too small; RVBOX_ERR_FORMAT;
 * RVBOX_ERR_ARGUMENT. */
rvbox_status elf_plan(const struct elf_file *file, const struct plan_params *params, struct plan *out);

/* Drops debug sections, if that is safe, by replacing `bytes`, which are from malloc. */
void elf_strip_debug(struct elf_file *file);

/* Copies a RISC-V ELF file for the life of the process, so that it can be overwritten while it runs. Its
 * debugging information reads as zeroes. Any other file is only mapped. NULL, with errno, on failure. */
const uint8_t *elf_copy_program(int fd, size_t size);
