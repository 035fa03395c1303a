/* The reader of RISC-V ELF program headers, of both classes. The input may be hostile and need not be
 * aligned, but must not change during the call. */
#pragma once

#include "abi/page.h"

#include <stddef.h>

enum { ELF_MAX_SEGMENTS = 64, ELF_MAX_INTERP = 4096 };

enum elf_error {
    ELF_OK,
    ELF_ERR_NOT_ELF,
    ELF_ERR_TRUNCATED,
    ELF_ERR_CLASS,
    ELF_ERR_BIG_ENDIAN,
    ELF_ERR_MACHINE,
    ELF_ERR_RVE,
    ELF_ERR_QUAD_FLOAT,
    ELF_ERR_RELOCATABLE,
    ELF_ERR_TYPE,
    ELF_ERR_HEADER_SIZE,
    ELF_ERR_NO_SEGMENTS,
    ELF_ERR_TOO_MANY_SEGMENTS,
    ELF_ERR_SEGMENT_TRUNCATED,
    ELF_ERR_SEGMENT_SIZE,
    ELF_ERR_SEGMENT_ALIGN,
    ELF_ERR_SEGMENT_WRAPS,
    ELF_ERR_SEGMENTS_OVERLAP,
    ELF_ERR_INTERP,
};

/* One program header. [offset, offset + filesz) lies in the file and [vaddr, vaddr + memsz) does not wrap.
 * An absent header is all zero. */
struct elf_segment {
    uint64_t vaddr, memsz, offset, filesz;
    uint64_t align; /* a power of two */
    uint32_t perms; /* PERM_ bits */
};

struct elf_program {
    bool is_64bit;
    bool is_dyn; /* ET_DYN: addresses are relative to a load bias. Otherwise ET_EXEC. */
    bool wants_exec_stack;
    uint16_t machine; /* e_machine; also set when the result is ELF_ERR_MACHINE */
    uint32_t flags;   /* e_flags */
    uint64_t entry;
    uint64_t phdr_vaddr; /* where the program headers are loaded, if `phdr_loaded` */
    bool phdr_loaded;
    uint32_t phdr_count;
    struct elf_segment interp; /* a path at `offset`; its last byte is NUL */
    struct elf_segment tls, dynamic, eh_frame, attributes;
    uint32_t load_count;                       /* at least 1 */
    struct elf_segment load[ELF_MAX_SEGMENTS]; /* non-empty, disjoint, sorted, filesz <= memsz */
};

enum elf_error elf_parse(const void *bytes, size_t len, struct elf_program *out);

/* A phrase that names the cause, to follow "FILE: ". `elf` is what elf_parse() filled. */
const char *elf_error_text(enum elf_error error, const struct elf_program *elf);

/* The size of one program header. */
static inline uint32_t elf_phdr_size(bool is_64bit) { return is_64bit ? 56 : 32; }
