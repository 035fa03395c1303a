/* Calls to the real routines of glibc and libgcc, which a translator may recognise and replace. Every
 * register that they leave behind is compared, like any other. */
#include "generator.h"
#include "reference/routines.h"

#include "abi/elf.h"
#include "support/file.h"

#include <err.h>
#include <string.h>

enum takes { TWO_RANGES, ONE_RANGE, NUMBER };

#define AS_ROUTINE(name, share, takes) { share, takes },
static const struct {
    int share;
    enum takes takes;
} routines[] = { LIBRARY_ROUTINES(AS_ROUTINE) };

enum { A1 = X_A0 + 1, A2, CALLER_SAVED = (int)0xf003fce2, SPILL_SIZE = 32 * 8 };

static uint32_t table_entry(const struct program *program, int index)
{
    uint32_t address;
    memcpy(&address, &program->image.code[4 * index], sizeof address);
    return address;
}

/* Changes one bit in one of every few dozen instructions that only compute. */
static void make_look_alikes(struct program *program, struct random *random)
{
    uint8_t *code = program->image.code;
    for (uint32_t at = 4 * (COUNT(routines) + 1); at < table_entry(program, COUNT(routines)) - CODE_START;) {
        uint32_t word;
        memcpy(&word, code + at, sizeof word);
        struct insn i = decode(word);
        bool computes = i.format == FORMAT_IMM || i.format == FORMAT_SHIFT || i.format == FORMAT_REG;
        if (computes && i.length == 4 && i.rd != X_SP && percent(random, 5)) code[at + 2] ^= 0x10;
        at += i.length;
    }
}

void add_library(struct assembler *a, struct program *program, struct random random)
{
    static uint8_t *file;
    static struct elf_program elf;
    size_t size;
    if (!file && (file_read(LIBRARY_GUEST, &file, &size) || elf_parse(file, size, &elf)))
        errx(2, "cannot read %s", LIBRARY_GUEST);
    memcpy(program->image.code, file + elf.load->offset, elf.load->filesz);
    a->pc += (elf.load->filesz + 15) & -16;
    if (!program->flavour.ordinary && percent(&random, 30)) make_look_alikes(program, &random);
}

/* Leaves the two pointers in a0 and a1: apart, overlapping, or overlapping only once they wrap. */
static void emit_ranges(struct scope *s, enum takes takes)
{
    struct assembler *a = s->a;
    const struct flavour *flavour = &s->program->flavour;
    struct scope pointers = *s;
    pointers.random.state = random_bits(&s->random);
    int to = emit_pointer(&pointers, 100), from = emit_pointer(&pointers, 100);
    if (percent(&s->random, 50)) emit_i(a, OP_addi, from, from, percent(&s->random, 70) ? -1024 : 3);
    if (!flavour->ordinary && percent(&s->random, 20)) {
        int size = writable_x(&pointers);
        emit_i(a, OP_addi, size, X_ZERO, 1);
        emit_i(a, OP_slli, size, size, __builtin_ctzll(flavour->memory_size));
        emit_r(a, OP_add, from, from, size);
    }
    if (!flavour->ordinary && percent(&s->random, 6))
        emit_i(a, OP_addi, percent(&s->random, 50) ? to : from, X_SP, -between(&s->random, 24, 80));
    emit_i(a, OP_addi, X_A0, to, 0);
    emit_i(a, OP_addi, A1, takes == TWO_RANGES ? from : any_x(s), 0);
    if (percent(&s->random, 40))
        emit_i(a, OP_addi, A2, X_ZERO, ONE_OF(&s->random, int, 0, 1, 2, 3, 4, 8, 12, 15, 16, 17, 24, 32, 33));
    else
        emit_i(a, OP_andi, A2, any_x(s), ONE_OF(&s->random, int, 0x1f, 0x3f, 0xff));
}

void node_library_call(struct scope *s)
{
    struct assembler *a = s->a;
    if (s->program->flavour.bias) return;
    int index;
    do index = below(&s->random, COUNT(routines));
    while (below(&s->random, 8) >= routines[index].share);

    register_set spilled = s->reserved & CALLER_SAVED;
    emit_i(a, OP_addi, X_SP, X_SP, -SPILL_SIZE);
    for (int r = 1; r < 32; r++)
        if (spilled & bit(r)) emit_store(a, OP_sd, r, X_SP, 8 * r);
    s->reserved |= bit(X_A0) | bit(A1) | bit(A2);
    if (routines[index].takes == NUMBER)
        emit_i(a, OP_addi, X_A0, any_x(s), 0);
    else
        emit_ranges(s, routines[index].takes);
    emit_jal(a, X_RA, label_at(a, table_entry(s->program, index)));
    for (int r = 1; r < 32; r++)
        if (spilled & bit(r)) emit_i(a, OP_ld, r, X_SP, 8 * r);
    emit_i(a, OP_addi, X_SP, X_SP, SPILL_SIZE);
}
