#include "aot/lower/branches.h"

#include "aot/list.h"

LLVMBasicBlockRef new_block(machine *m)
{
    return LLVMAppendBasicBlockInContext(m->mod->llvm, m->function, "");
}

void branch_with_odds(machine *m, value condition, LLVMBasicBlockRef if_true, LLVMBasicBlockRef if_false,
                      double odds)
{
    enum { TOTAL = 1000000 };
    unsigned weight = odds * TOTAL;
    set_weights(m, LLVMBuildCondBr(m->ir, condition, if_true, if_false),
                (unsigned[]){ weight, TOTAL - weight }, 2);
}

void set_weights(machine *m, value terminator, const unsigned *weights, size_t count)
{
    static const char name[] = "branch_weights";
    LLVMMetadataRef *operands = NULL;
    arrput(operands, LLVMMDStringInContext2(m->mod->llvm, name, sizeof name - 1));
    for (size_t k = 0; k < count; k++)
        arrput(operands, LLVMValueAsMetadata(LLVMConstInt(m->mod->i32, weights[k], false)));
    LLVMSetMetadata(
        terminator, LLVMGetMDKindIDInContext(m->mod->llvm, "prof", 4),
        LLVMMetadataAsValue(m->mod->llvm, LLVMMDNodeInContext2(m->mod->llvm, operands, arrlenu(operands))));
    arrfree(operands);
}

value phi(machine *m, value *values, LLVMBasicBlockRef *blocks, unsigned count)
{
    value result = LLVMBuildPhi(m->ir, LLVMTypeOf(values[0]), "");
    LLVMAddIncoming(result, values, blocks, count);
    return result;
}

void add_slow_lanes(machine *m, value lanes)
{
    m->slow_lanes = m->slow_lanes ? LLVMBuildOr(m->ir, m->slow_lanes, lanes, "") : lanes;
}

struct diamond slow_path_if(machine *m, value condition)
{
    struct diamond slow_path = { .first_end = LLVMGetInsertBlock(m->ir), .rest = new_block(m) };
    LLVMBasicBlockRef rare = new_block(m);
    branch_with_odds(m, condition, rare, slow_path.rest, RARE_ODDS);
    LLVMPositionBuilderAtEnd(m->ir, rare);
    return slow_path;
}

struct diamond diamond_with_odds(machine *m, value condition, double odds)
{
    LLVMBasicBlockRef first = new_block(m);
    struct diamond diamond = { .second = new_block(m) };
    diamond.rest = new_block(m);
    branch_with_odds(m, condition, first, diamond.second, odds);
    LLVMPositionBuilderAtEnd(m->ir, first);
    return diamond;
}

struct diamond diamond_if(machine *m, value likely) { return diamond_with_odds(m, likely, 1 - RARE_ODDS); }

void diamond_else(machine *m, struct diamond *diamond)
{
    diamond->first_end = LLVMGetInsertBlock(m->ir);
    LLVMBuildBr(m->ir, diamond->rest);
    LLVMPositionBuilderAtEnd(m->ir, diamond->second);
}

value diamond_close(machine *m, struct diamond diamond, value first, value second)
{
    diamond_close_all(m, diamond, &first, &second, second != NULL);
    return first;
}

void diamond_close_all(machine *m, struct diamond diamond, value *first, const value *second, size_t count)
{
    LLVMBasicBlockRef ends[] = { diamond.first_end, LLVMGetInsertBlock(m->ir) };
    if (!LLVMGetBasicBlockTerminator(ends[1])) LLVMBuildBr(m->ir, diamond.rest);
    LLVMPositionBuilderAtEnd(m->ir, diamond.rest);
    for (size_t k = 0; k < count; k++) first[k] = phi(m, (value[]){ first[k], second[k] }, ends, 2);
}
