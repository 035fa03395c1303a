#include "isa/disassemble.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

const char x_names[32][5] = { "zero", "ra", "sp", "gp", "tp",  "t0",  "t1", "t2", "s0", "s1", "a0",
                              "a1",   "a2", "a3", "a4", "a5",  "a6",  "a7", "s2", "s3", "s4", "s5",
                              "s6",   "s7", "s8", "s9", "s10", "s11", "t3", "t4", "t5", "t6" };
const char f_names[32][5] = { "ft0", "ft1", "ft2", "ft3", "ft4",  "ft5",  "ft6", "ft7", "fs0",  "fs1", "fa0",
                              "fa1", "fa2", "fa3", "fa4", "fa5",  "fa6",  "fa7", "fs2", "fs3",  "fs4", "fs5",
                              "fs6", "fs7", "fs8", "fs9", "fs10", "fs11", "ft8", "ft9", "ft10", "ft11" };

static char *fence_set(char *to, unsigned set)
{
    for (unsigned k = 0; k < 4; k++)
        if (set & FENCE_I >> k) *to++ = "iorw"[k];
    return stpcpy(to, set & 15 ? "" : "0");
}

static char *operand(char *to, char letter, struct insn i, uint64_t pc)
{
    static const char modes[8][5] = { ",rne", ",rtz", ",rdn", ",rup", ",rmm" };
    switch (letter) {
    case 'd': return stpcpy(to, x_names[i.rd]);
    case '1': return stpcpy(to, x_names[i.rs1]);
    case '2': return stpcpy(to, x_names[i.rs2]);
    case 'D': return stpcpy(to, f_names[i.rd]);
    case 'A': return stpcpy(to, f_names[i.rs1]);
    case 'B': return stpcpy(to, f_names[i.rs2]);
    case 'C': return stpcpy(to, f_names[i.rs3]);
    case 'r': return stpcpy(to, modes[i.rm]);
    case 'i': return to + sprintf(to, "%" PRId32, i.imm);
    case 'z': return to + sprintf(to, "%d", i.rs1);
    case 'c':
    case 'u': return to + sprintf(to, "0x%" PRIx32, i.imm & 0xfffff);
    case 'p': return to + sprintf(to, "0x%" PRIx64, pc + i.imm);
    default: return to + sprintf(to, "%c", letter);
    }
}

void disassemble(struct insn i, uint64_t pc, char text[static DISASSEMBLY_SIZE])
{
#define AS_SYNTAX(name, syntax, properties) syntax,
    static const char syntaxes[][10] = { RV_FORMATS(AS_SYNTAX) };
    static const char orders[4][6] = { "", ".rl", ".aq", ".aqrl" };

    char *to = stpcpy(text, encodings[i.op].name);
    for (char *dot = text; (dot = strchr(dot, '_'));) *dot = '.';
    if (i.format == FORMAT_LR || i.format == FORMAT_AMO) to = stpcpy(to, orders[i.imm]);
    if (i.format == FORMAT_FENCE && i.imm == FENCE_TSO)
        stpcpy(to, ".tso");
    else if (i.format == FORMAT_FENCE)
        fence_set(stpcpy(fence_set(stpcpy(to, " "), i.imm >> FENCE_PRED_SHIFT), ","), i.imm);
    else if (*syntaxes[i.format])
        to = stpcpy(to, " ");
    for (const char *letter = syntaxes[i.format]; *letter; letter++) to = operand(to, *letter, i, pc);
}
