#include "aot/discover/program.h"

#include "aot/list.h"
#include "elf/symbols.h"
#include "support/error.h"

#include <stdlib.h>

enum { MAX_CODE_SIZE = 256 << 20, MAX_CODE_SPAN = 1 << 30 };

bool program_holds(const struct program *p, uint64_t address) { return elf_segment_at(&p->file, address, 1); }

bool program_read(struct program *p, uint64_t address, unsigned bits, bool is_signed, uint64_t *out)
{
    const uint8_t *bytes = elf_bytes_at(&p->file, address, bits / 8);
    if (!bytes) return false;
    uint64_t value = 0;
    memcpy(&value, bytes, bits / 8);
    const struct pointer *relocated = bits == 64 && p->relocated ? hmgetp_null(p->relocated, address) : NULL;
    if (relocated) value = relocated->value;
    *out = is_signed ? (uint64_t)((int64_t)(value << (64 - bits)) >> (64 - bits)) : value;
    return true;
}

struct insn program_insn(const struct program *p, uint64_t pc)
{
    const struct elf_segment *s =
        pc % 2 == 0 && pc >= p->origin && pc < p->end ? elf_segment_at(&p->file, pc, 2) : NULL;
    if (!s || !(s->perms & PERM_X)) return (struct insn){ 0 };
    uint32_t word = 0;
    uint64_t left = s->vaddr + s->filesz - pc;
    memcpy(&word, p->file.bytes + s->offset + (pc - s->vaddr), left < 4 ? 2 : 4);
    return insn_length(word) <= left ? decode(word) : (struct insn){ 0 };
}

/* Constants often share a segment with the code, and only the sections tell them apart. */
static void find_code(struct program *p)
{
    struct section section;
    uint64_t last = 0;
    for (uint32_t k = 0; k < section_count(p->file.bytes, p->file.size); k++) {
        if (!section_get(p->file.bytes, p->file.size, k, &section) || !(section.flags & SHF_EXECINSTR) ||
            !section.size)
            continue;
        const struct elf_segment *s = elf_segment_at(&p->file, section.address, section.size);
        if (!s || !(s->perms & PERM_X) || section.address < last) continue;
        last = section.address + section.size;
        arrput(p->code, ((struct span){ align_up(section.address, 2), last }));
    }
    for (const struct elf_segment *s = p->file.elf.load;
         !last && s < p->file.elf.load + p->file.elf.load_count; s++)
        if (s->perms & PERM_X && s->filesz)
            arrput(p->code, ((struct span){ align_up(s->vaddr, 2), s->vaddr + s->filesz }));
    /* What lies further from the first code than this is left to the baseline compiler. */
    while (arrlen(p->code) > 1 && arrlast(p->code).end - p->code[0].start > MAX_CODE_SPAN)
        (void)arrpop(p->code);
}

rvbox_status program_open(const uint8_t *file, size_t size, struct program *out)
{
    struct program p = { .file = { .bytes = file, .size = size } };
    const char *cause = elf_open(&p.file);
    if (cause) return rvbox_fail(RVBOX_ERR_FORMAT, "%s", cause);
    find_code(&p);
    uint64_t code_size = 0;
    FOR_EACH (code, p.code) code_size += code->end - code->start;
    if (code_size > MAX_CODE_SIZE) {
        program_close(&p);
        return rvbox_fail(RVBOX_ERR_LIMIT,
                          "it has more than %d MiB of code, which is the most that can be translated",
                          MAX_CODE_SIZE >> 20);
    }
    if (arrlen(p.code)) {
        p.origin = p.code[0].start;
        p.end = arrlast(p.code).end;
    }
    if (!(p.marks = calloc((p.end - p.origin) / 2 + 1, sizeof *p.marks))) {
        program_close(&p);
        return fail_out_of_memory();
    }
    program_find_hints(&p);
    *out = p;
    return RVBOX_OK;
}

void program_close(struct program *p)
{
    free(p->marks);
    arrfree(p->code);
    arrfree(p->relied_on);
    arrfree(p->roots);
    arrfree(p->boundaries);
    arrfree(p->taken);
    arrfree(p->referenced);
    hmfree(p->relocated);
}
