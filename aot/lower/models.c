/* What the routines of routines.h do, without their loops. */
#include "aot/lower/models.h"

#include "aot/lower/branches.h"
#include "aot/lower/calls.h"
#include "aot/lower/context.h"
#include "aot/lower/integer.h"
#include "aot/lower/memory.h"
#include "aot/lower/ordering.h"

/* ---- libgcc's __ctzdi2 and __clzdi2, which find the top nonzero byte and look that up in a table ---- */

static value top_byte_shift(machine *m, value v)
{
    return masked(m, bit_xor(m, leading_zeros(m, 64, bit_or(m, v, constant(m, 1))), constant(m, 63)), 56);
}

/* Gives the entry's address too. */
static value look_up_byte(machine *m, value byte, value *address)
{
    *address = add(m, load(m, 64, guest_address(m, routine_global(m->job->program, m->step->pc)), 0), byte);
    return load(m, 8, *address, 0);
}

/* The table's answer equals `usual` unless the guest has changed the table. Testing that with a branch keeps
 * the load off the result's critical path. */
static value as_usual(machine *m, value looked_up, value usual)
{
    struct diamond slow_path = slow_path_if(m, truth(m, compare(m, NOT_EQUAL, looked_up, usual)));
    return diamond_close(m, slow_path, usual, hide(m, looked_up));
}

static void count_trailing_zeros(machine *m)
{
    value lowest = bit_and(m, x(m, A0), sub(m, constant(m, 0), x(m, A0))), shift = top_byte_shift(m, lowest),
          address;
    value byte = shift_right(m, 64, false, lowest, shift), bits = look_up_byte(m, byte, &address),
          looped = below(m, shift, 56);
    set_x(m, A2, choose(m, looped, byte, x(m, A2)));
    set_x(m, A3, choose(m, looped, byte, x(m, A3)));
    set_x(m, A4, byte);
    set_x(m, A5, bits);
    set_x(m, A0, as_usual(m, add(m, plus(m, shift, -1), bits), trailing_zeros(m, 64, x(m, A0))));
}

static void count_leading_zeros(machine *m)
{
    value shift = top_byte_shift(m, x(m, A0)), byte = shift_right(m, 64, false, x(m, A0), shift), address;
    value bits = look_up_byte(m, byte, &address);
    set_x(m, A3, sub(m, constant(m, 64), shift));
    set_x(m, A4, choose(m, below(m, shift, 56), byte, x(m, A4)));
    set_x(m, A5, address);
    set_x(m, A0, as_usual(m, sub(m, x(m, A3), bits), leading_zeros(m, 64, x(m, A0))));
}

/* ---- glibc's generic strlen and strcmp ---- */

enum { LANES = 16 };

static value load_lanes(machine *m, value address)
{
    return access_load(m, LLVMVectorType(m->mod->i8, LANES), address, 0);
}

/* A bit for each lane in which the comparison holds. */
static value lanes_where(machine *m, value a, LLVMIntPredicate how, value b)
{
    value holds = LLVMBuildICmp(m->ir, how, a, b ?: LLVMConstNull(LLVMTypeOf(a)), "");
    return to_i64(m, LLVMBuildBitCast(m->ir, holds, integer(m, LANES), ""));
}

/* A loop over offsets from `first` in steps of LANES, which `stops` ends by naming lanes. Gives the first of
 * those. */
static value scan(machine *m, value first, value (*stops)(machine *, value offset))
{
    LLVMBasicBlockRef blocks[] = { LLVMGetInsertBlock(m->ir), NULL }, loop = new_block(m),
                      again = new_block(m), done = new_block(m);
    LLVMBuildBr(m->ir, loop);
    LLVMPositionBuilderAtEnd(m->ir, loop);
    value offset = LLVMBuildPhi(m->ir, m->mod->i64, ""), found = stops(m, offset),
          next = plus(m, offset, LANES);
    branch_with_odds(m, truth(m, compare(m, EQUAL, found, constant(m, 0))), again, done, .5);
    LLVMPositionBuilderAtEnd(m->ir, again);
    inner_safepoint(m);
    blocks[1] = LLVMGetInsertBlock(m->ir);
    LLVMAddIncoming(offset, (value[]){ first, next }, blocks, 2);
    LLVMBuildBr(m->ir, loop);
    LLVMPositionBuilderAtEnd(m->ir, done);
    return add(m, offset, trailing_zeros(m, 64, found));
}

/* The loads are aligned, so they enter a page where the code's would. The first starts before the string. */
static value string_ends(machine *m, value offset)
{
    value zeros = lanes_where(m, load_lanes(m, add(m, x(m, A0), offset)), LLVMIntEQ, NULL),
          zero = constant(m, 0);
    value before = choose(m, compare(m, LESS, offset, zero), sub(m, zero, offset), zero);
    return bit_and(m, zeros, shift_left(m, 64, constant(m, -1), before));
}

/* The code reads bytes until it is aligned, and then doublewords. */
static void measure_string(machine *m)
{
    value start = x(m, A0);
    load(m, 8, start, 0);
    value size = scan(m, sub(m, masked(m, start, -LANES), start), string_ends), end = add(m, start, size),
          dword = masked(m, end, -8);
    value by_dwords = compare(m, NOT_LESS, sub(m, dword, start), constant(m, 0));
    const uint64_t *constants = routine_facts[ROUTINE_STRLEN].constants;
    set_if(m, A6, by_dwords, constant(m, constants[0]));
    set_if(m, A1, by_dwords, constant(m, constants[1]));
    set_if(m, A2, by_dwords, bit_xor(m, load(m, 64, dword, 0), constant(m, -1)));
    set_if(m, A3, by_dwords, plus(m, dword, 8));
    set_x(m, A5,
          choose(m, bit_and(m, by_dwords, compare(m, NOT_EQUAL, end, dword)), sub(m, dword, start), end));
    set_x(m, A4, constant(m, 0));
    set_x(m, A0, size);
}

/* Also stops short of a page's end. The code's loop takes it past that. */
static value strings_part(machine *m, value offset)
{
    value a = add(m, x(m, A0), offset), b = add(m, x(m, A1), offset), reach = constant(m, LANES + 1);
    struct diamond diamond = diamond_if(
        m, LLVMBuildNot(m->ir, LLVMBuildOr(m->ir, crosses_page(m, a, reach), crosses_page(m, b, reach), ""),
                        ""));
    value left = load_lanes(m, a), right = load_lanes(m, b);
    value found = bit_or(m, lanes_where(m, left, LLVMIntEQ, NULL), lanes_where(m, left, LLVMIntNE, right));
    diamond_else(m, &diamond);
    return diamond_close(m, diamond, found, constant(m, 1));
}

static void skip_common_prefix(machine *m)
{
    value a = x(m, A0), b = x(m, A1), common = scan(m, constant(m, 0), strings_part);
    set_x(m, A0, add(m, a, common));
    set_x(m, A1, add(m, b, common));
}

void lower_model(machine *m)
{
    static void (*const models[ROUTINE_COUNT])(machine *) = {
        [ROUTINE_CTZ] = count_trailing_zeros,
        [ROUTINE_CLZ] = count_leading_zeros,
        [ROUTINE_MEMCPY] = copy_memory,
        [ROUTINE_MEMMOVE] = copy_memory,
        [ROUTINE_MEMSET] = fill_memory,
        [ROUTINE_STRLEN] = measure_string,
        [ROUTINE_STRCMP] = skip_common_prefix,
        [ROUTINE_WORDCOPY_UP... ROUTINE_WORDCOPY_DOWN_MERGED] = skip_wordcopy,
    };
    if (m->step->model.part != MODEL_BODY) {
        m->condition = copy_test(m);
        return;
    }
    order_after_loads(m);
    models[m->step->model.routine](m);
}
