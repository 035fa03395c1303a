/* A program as an ELF file, and a case as text. */
#include "program.h"

#include "isa/disassemble.h"

#include <elf.h>
#include <stdio.h>
#include <string.h>

enum { IMAGE_OFFSET = 4096 };

bool program_write_elf(const struct program *program, const char *path)
{
    const uint64_t code_size = program->code_size, tables_offset = IMAGE_OFFSET + CODE_SIZE;
    const struct {
        Elf64_Ehdr header;
        Elf64_Phdr segments[4];
    } start = {
        { .e_ident = { ELFMAG0, 'E', 'L', 'F', ELFCLASS64, ELFDATA2LSB, EV_CURRENT },
          .e_type = program->flavour.bias ? ET_DYN : ET_EXEC,
          .e_machine = EM_RISCV,
          .e_version = EV_CURRENT,
          .e_entry = program->entry,
          .e_phoff = sizeof(Elf64_Ehdr),
          .e_flags = EF_RISCV_RVC | EF_RISCV_FLOAT_ABI_DOUBLE,
          .e_ehsize = sizeof(Elf64_Ehdr),
          .e_phentsize = sizeof(Elf64_Phdr),
          .e_phnum = 4 },
        { { PT_LOAD, PF_R | PF_X, IMAGE_OFFSET, CODE_START, 0, code_size, code_size, 4096 },
          { PT_LOAD, PF_R, tables_offset, TABLES_START, 0, TABLES_SIZE, TABLES_SIZE, 4096 },
          { PT_LOAD, PF_R | PF_W, 0, DATA_START, 0, 0, DATA_SIZE, 4096 },
          { PT_LOAD, PF_R | PF_W, 0, STACK_START, 0, 0, STACK_SIZE, 4096 } },
    };
    FILE *file = fopen(path, "wb");
    if (!file) return false;
    bool written = fwrite(&start, sizeof start, 1, file) && !fseek(file, IMAGE_OFFSET, SEEK_SET) &&
                   fwrite(&program->image, sizeof program->image, 1, file);
    return !fclose(file) && written;
}

void program_print_case(const struct program *program, const struct test_case *test)
{
    for (uint32_t pc = test->start; pc < test->end;) {
        uint32_t word;
        char text[DISASSEMBLY_SIZE];
        memcpy(&word, &program->image.code[pc - CODE_START], sizeof word);
        disassemble(decode(word), pc, text);
        printf("    %x: %s\n", pc, text);
        pc += insn_length(word);
    }
}
