#include "abi/elf.h"

/* Values from the ELF specification and the RISC-V psABI. */
enum { IDENT_CLASS = 4, IDENT_DATA = 5, HEADER_TYPE = 16, HEADER_MACHINE = 18, HEADER_ENTRY = 24 };
enum { CLASS_32 = 1, CLASS_64 = 2, DATA_LITTLE = 1, DATA_BIG = 2 };
enum { TYPE_REL = 1, TYPE_EXEC = 2, TYPE_DYN = 3, MACHINE_RISCV = 243 };
enum { FLAG_FLOAT_ABI = 6, FLAG_FLOAT_QUAD = 6, FLAG_RVE = 8 };
enum { SEGMENT_X = 1, SEGMENT_W = 2, SEGMENT_R = 4 };
enum {
    SEGMENT_LOAD = 1,
    SEGMENT_DYNAMIC = 2,
    SEGMENT_INTERP = 3,
    SEGMENT_TLS = 7,
    SEGMENT_EH_FRAME = 0x6474e550,
    SEGMENT_STACK = 0x6474e551,
    SEGMENT_ATTRIBUTES = 0x70000003,
};

/* Reads a little-endian field and steps over it. */
static uint64_t take(const uint8_t **at, unsigned size)
{
    uint64_t value = 0;
    for (unsigned i = size; i-- > 0;) value = value << 8 | (*at)[i];
    *at += size;
    return value;
}

static uint16_t read16(const uint8_t *at) { return (uint16_t)take(&at, 2); }

static unsigned pointer_size(const struct elf_program *elf) { return elf->is_64bit ? 8 : 4; }

/* Checks the fields that both classes keep at the same offsets. */
static enum elf_error identify(const uint8_t *file, size_t len, struct elf_program *elf)
{
    if (len < 4 || file[0] != 0x7f || file[1] != 'E' || file[2] != 'L' || file[3] != 'F')
        return ELF_ERR_NOT_ELF;
    if (len < HEADER_ENTRY) return ELF_ERR_TRUNCATED;
    if (file[IDENT_DATA] == DATA_BIG) return ELF_ERR_BIG_ENDIAN;
    if (file[IDENT_DATA] != DATA_LITTLE) return ELF_ERR_CLASS;
    if (file[IDENT_CLASS] != CLASS_32 && file[IDENT_CLASS] != CLASS_64) return ELF_ERR_CLASS;
    elf->is_64bit = file[IDENT_CLASS] == CLASS_64;
    elf->machine = read16(file + HEADER_MACHINE);
    if (elf->machine != MACHINE_RISCV) return ELF_ERR_MACHINE;

    uint16_t type = read16(file + HEADER_TYPE);
    if (type == TYPE_REL) return ELF_ERR_RELOCATABLE;
    if (type != TYPE_EXEC && type != TYPE_DYN) return ELF_ERR_TYPE;
    elf->is_dyn = type == TYPE_DYN;
    return len < (elf->is_64bit ? 64U : 52U) ? ELF_ERR_TRUNCATED : ELF_OK;
}

/* Reads a program header from just after its type. The classes differ in where the flags are. */
static struct elf_segment read_segment(const uint8_t *at, const struct elf_program *elf)
{
    unsigned word = pointer_size(elf);
    struct elf_segment s;
    uint64_t flags = elf->is_64bit ? take(&at, 4) : 0;
    s.offset = take(&at, word);
    s.vaddr = take(&at, word);
    at += word; /* p_paddr */
    s.filesz = take(&at, word);
    s.memsz = take(&at, word);
    if (!elf->is_64bit) flags = take(&at, 4);
    s.align = take(&at, word);
    if (!s.align) s.align = 1;
    if (!s.filesz) s.offset = 0; /* strip may leave the offset of a bss segment past the end */
    s.perms = (flags & SEGMENT_R ? PERM_R : 0) | (flags & SEGMENT_W ? PERM_W : 0) |
              (flags & SEGMENT_X ? PERM_X : 0);
    return s;
}

static enum elf_error check_segment(const struct elf_segment *s, size_t len, const struct elf_program *elf)
{
    if (!span_fits(s->offset, s->filesz, len)) return ELF_ERR_SEGMENT_TRUNCATED;
    if (!span_fits(s->vaddr, s->memsz, elf->is_64bit ? UINT64_MAX : UINT32_MAX)) return ELF_ERR_SEGMENT_WRAPS;
    return is_power_of_two(s->align) ? ELF_OK : ELF_ERR_SEGMENT_ALIGN;
}

static enum elf_error add_load(struct elf_program *elf, const struct elf_segment *s)
{
    if (s->filesz > s->memsz) return ELF_ERR_SEGMENT_SIZE;
    if (!s->memsz) return ELF_OK;
    if (elf->load_count == ELF_MAX_SEGMENTS) return ELF_ERR_TOO_MANY_SEGMENTS;
    uint32_t i = elf->load_count++;
    for (; i > 0 && elf->load[i - 1].vaddr > s->vaddr; i--) elf->load[i] = elf->load[i - 1];
    elf->load[i] = *s;
    return ELF_OK;
}

static enum elf_error add_header(struct elf_program *elf, const uint8_t *at, const uint8_t *file, size_t len)
{
    uint64_t type = take(&at, 4);
    struct elf_segment s = read_segment(at, elf);
    enum elf_error error = check_segment(&s, len, elf);
    switch (type) {
    case SEGMENT_LOAD: return error ? error : add_load(elf, &s);
    case SEGMENT_TLS: elf->tls = s; return !error && s.filesz > s.memsz ? ELF_ERR_SEGMENT_SIZE : error;
    case SEGMENT_DYNAMIC: elf->dynamic = s; return error;
    case SEGMENT_EH_FRAME: elf->eh_frame = s; return error;
    case SEGMENT_INTERP:
        if (error) return error;
        if (s.filesz < 2 || s.filesz > ELF_MAX_INTERP || file[s.offset + s.filesz - 1]) return ELF_ERR_INTERP;
        elf->interp = s;
        return ELF_OK;
    case SEGMENT_ATTRIBUTES: /* never loaded, so a tool that cuts off all unloaded bytes may have lost it */
        if (!error) elf->attributes = s;
        return ELF_OK;
    case SEGMENT_STACK: elf->wants_exec_stack = s.perms & PERM_X; return ELF_OK;
    default: return ELF_OK;
    }
}

enum elf_error elf_parse(const void *bytes, size_t len, struct elf_program *out)
{
    const uint8_t *file = bytes;
    *out = (struct elf_program){ 0 };
    enum elf_error error = identify(file, len, out);
    if (error) return error;

    const uint8_t *at = file + HEADER_ENTRY;
    out->entry = take(&at, pointer_size(out));
    uint64_t phdr_offset = take(&at, pointer_size(out));
    at += pointer_size(out); /* e_shoff */
    out->flags = (uint32_t)take(&at, 4);
    at += 2; /* e_ehsize */
    uint64_t phdr_size = take(&at, 2);
    out->phdr_count = (uint32_t)take(&at, 2);
    uint64_t table_size = phdr_size * out->phdr_count;

    if (out->flags & FLAG_RVE) return ELF_ERR_RVE;
    if ((out->flags & FLAG_FLOAT_ABI) == FLAG_FLOAT_QUAD) return ELF_ERR_QUAD_FLOAT;
    if (!out->phdr_count) return ELF_ERR_NO_SEGMENTS;
    if (phdr_size != elf_phdr_size(out->is_64bit)) return ELF_ERR_HEADER_SIZE;
    if (!span_fits(phdr_offset, table_size, len)) return ELF_ERR_TRUNCATED;
    for (uint32_t i = 0; i < out->phdr_count; i++) {
        error = add_header(out, file + phdr_offset + i * phdr_size, file, len);
        if (error) return error;
    }
    if (!out->load_count) return ELF_ERR_NO_SEGMENTS;

    for (uint32_t i = 0; i < out->load_count; i++) {
        const struct elf_segment *s = &out->load[i];
        if (i > 0 && s[-1].vaddr + s[-1].memsz > s->vaddr) return ELF_ERR_SEGMENTS_OVERLAP;
        if (phdr_offset >= s->offset && span_fits(phdr_offset - s->offset, table_size, s->filesz)) {
            out->phdr_vaddr = s->vaddr + (phdr_offset - s->offset);
            out->phdr_loaded = true;
        }
    }
    return ELF_OK;
}

static const char *foreign_machine_text(uint16_t machine)
{
#define BUILT_FOR(name) "built for " name ", not for RISC-V"
    switch (machine) {
    case 3: return BUILT_FOR("32-bit x86");
    case 8: return BUILT_FOR("MIPS");
    case 20:
    case 21: return BUILT_FOR("PowerPC");
    case 40: return BUILT_FOR("32-bit Arm");
    case 62: return BUILT_FOR("x86-64");
    case 183: return BUILT_FOR("AArch64");
    case 247: return BUILT_FOR("BPF");
    case 258: return BUILT_FOR("LoongArch");
    default: return BUILT_FOR("another machine");
    }
}

const char *elf_error_text(enum elf_error error, const struct elf_program *elf)
{
    switch (error) {
    case ELF_OK: return "no error";
    case ELF_ERR_NOT_ELF: return "not an ELF file";
    case ELF_ERR_TRUNCATED: return "truncated: the file ends inside its ELF headers";
    case ELF_ERR_CLASS: return "unknown ELF class or byte order";
    case ELF_ERR_BIG_ENDIAN: return "a big-endian ELF file; guests are little-endian RISC-V";
    case ELF_ERR_MACHINE: return foreign_machine_text(elf->machine);
    case ELF_ERR_RVE: return "built for the RVE ABI, which is not supported";
    case ELF_ERR_QUAD_FLOAT: return "built for the quad-float ABI, which is not supported";
    case ELF_ERR_RELOCATABLE: return "a relocatable object; link it first";
    case ELF_ERR_TYPE: return "neither an executable nor a shared object";
    case ELF_ERR_HEADER_SIZE: return "the program headers have the wrong size for the ELF class";
    case ELF_ERR_NO_SEGMENTS: return "has no loadable segment";
    case ELF_ERR_TOO_MANY_SEGMENTS: return "has more than 64 loadable segments";
    case ELF_ERR_SEGMENT_TRUNCATED: return "truncated: a segment runs past the end of the file";
    case ELF_ERR_SEGMENT_SIZE: return "a segment is larger in the file than in memory";
    case ELF_ERR_SEGMENT_ALIGN: return "a segment's alignment is not a power of two";
    case ELF_ERR_SEGMENT_WRAPS: return "a segment wraps around the address space";
    case ELF_ERR_SEGMENTS_OVERLAP: return "two loadable segments overlap";
    case ELF_ERR_INTERP: return "the program interpreter's path is malformed";
    }
    return "unknown error";
}
