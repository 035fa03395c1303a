#pragma once

#include "isa/insn.h"

enum { DISASSEMBLY_SIZE = 64 };

/* Writes an instruction at `pc` as the assembler takes it, with no aliases. */
void disassemble(struct insn i, uint64_t pc, char text[static DISASSEMBLY_SIZE]);

extern const char x_names[32][5], f_names[32][5];
