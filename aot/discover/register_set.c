#include "aot/discover/register_set.h"

registers insn_reads(struct insn i)
{
    unsigned has = format_properties(i.format);
    registers set = (has & X_RS1 ? one_register(i.rs1) : 0) | (has & X_RS2 ? one_register(i.rs2) : 0) |
                    (has & F_RS1 ? one_register(FIRST_F + i.rs1) : 0) |
                    (has & F_RS2 ? one_register(FIRST_F + i.rs2) : 0) |
                    (has & F_RS3 ? one_register(FIRST_F + i.rs3) : 0);
    return set & ALL_REGISTERS;
}

registers insn_writes(struct insn i)
{
    unsigned has = format_properties(i.format);
    return (has & X_RD ? one_register(i.rd) : has & F_RD ? one_register(FIRST_F + i.rd) : 0) & ALL_REGISTERS;
}

int insn_copies(struct insn i)
{
    return (i.op == OP_addi && !i.imm) || (i.op == OP_add && !i.rs2) ? i.rs1
           : i.op == OP_add && !i.rs1                                ? i.rs2
                                                                     : -1;
}
