/* The models of routines that copy and fill memory. */
#include "aot/lower/models.h"

#include "aot/lower/branches.h"
#include "aot/lower/integer.h"
#include "aot/lower/memory.h"

#include <limits.h>

/* ---- glibc's generic memcpy, memmove and memset: bytes, aligned doublewords, bytes ---- */

enum { COPY_FRAME = 48, MIN_WIDE_FILL = 8, MAX_LENGTH = NATIVE_MAX_PROBE / 2, BLOCK = 32 };

static bool is_fill(const machine *m) { return m->step->model.routine == ROUTINE_MEMSET; }

static value length_or(machine *m, value asked)
{
    return m->step->model.length ? constant(m, m->step->model.length) : asked;
}
static value length(machine *m) { return length_or(m, x(m, A2)); }

static int64_t longest(const machine *m)
{
    uint64_t quarter = m->job->options->memory_size / 4;
    return quarter < MAX_LENGTH ? (int64_t)quarter : MAX_LENGTH;
}

static int64_t least_length(const machine *m) { return is_fill(m) ? MIN_WIDE_FILL : 1; }

/* The bits in which the first and the last address of a range differ. */
static value spanned_bits(machine *m, value address, value n)
{
    return bit_xor(m, address, plus(m, add(m, address, n), -1));
}

struct arguments {
    value to, from, length;
};

/* A model takes a call whose ranges are disjoint, and which faults at its first access or not at all. */
static value has_hazard(machine *m, struct arguments call, enum hazard hazard, value mask)
{
    value n = length_or(m, call.length);
    if (hazard == HAZARD_SOURCE) return ranges_overlap(m, call.to, n, call.from, n, mask);
    if (hazard == HAZARD_FRAME)
        return ranges_overlap(m, call.to, n, plus(m, x(m, X_SP), -COPY_FRAME), constant(m, COPY_FRAME), mask);
    value bits = bit_or(m, spanned_bits(m, call.to, n), plus(m, n, -least_length(m)));
    if (!is_fill(m)) bits = bit_or(m, bits, spanned_bits(m, call.from, n));
    return bit_or(m, compare(m, NOT_BELOW, bits, constant(m, RVBOX_PAGE_SIZE)),
                  compare(m, NOT_EQUAL, call.length, n));
}

static value declines(machine *m, struct arguments call)
{
    /* If this test shared any value with the quick ones, they would have to keep that in a register. */
    call = (struct arguments){ hide(m, call.to), hide(m, call.from), hide(m, call.length) };
    value n = length_or(m, call.length);
    value size_mask = constant(m, m->job->options->memory_size - 1); /* the helper refuses shared pages */
    value unsuitable = bit_or(m, compare(m, NOT_BELOW, plus(m, n, -least_length(m)), constant(m, longest(m))),
                              compare(m, NOT_EQUAL, call.length, n));
    for (enum hazard hazard = HAZARD_SOURCE; !is_fill(m) && hazard <= HAZARD_FRAME; hazard++)
        unsuitable = bit_or(m, unsuitable, has_hazard(m, call, hazard, size_mask));
    struct diamond diamond = diamond_if(m, truth(m, below(m, unsuitable, 1)));
    value allowed = is_allowed(m, call.to, call.length, true);
    if (!is_fill(m)) allowed = LLVMBuildAnd(m->ir, allowed, is_allowed(m, call.from, call.length, false), "");
    value would_fault = LLVMBuildNot(m->ir, allowed, "");
    diamond_else(m, &diamond);
    return diamond_close(m, diamond, would_fault, LLVMConstAllOnes(m->mod->i1));
}

static value takes_path(machine *m, enum copy_path way)
{
    value odd_bits = masked(m, bit_or(m, bit_or(m, x(m, A0), x(m, A1)), x(m, A2)), 7);
    return truth(m, way == COPY_BYTES ? below(m, x(m, A2), MIN_WIDE_COPY) : below(m, odd_bits, 1));
}

value copy_test(machine *m)
{
    struct model model = m->step->model;
    if (model.part == MODEL_PATH_TEST) return takes_path(m, model.path);
    struct arguments call = { x(m, A0), x(m, A1), x(m, A2) };
    return model.part == MODEL_QUICK_TEST ? truth(m, has_hazard(m, call, model.hazard, alias_mask(m)))
                                          : declines(m, call);
}

static LLVMTypeRef bytes_type(const machine *m, unsigned size)
{
    return size <= 8 ? integer(m, 8 * size) : LLVMVectorType(m->mod->i64, size / 8);
}

static value repeated(machine *m, value dword, unsigned size)
{
    if (size <= 8) return LLVMBuildTruncOrBitCast(m->ir, dword, bytes_type(m, size), "");
    return splat(m, dword, size / 8);
}

/* `source` is an address to copy from, or a doubleword to fill with. */
static void write_piece(machine *m, unsigned size, value to, value source, value offset)
{
    /* Left to split a block itself, LLVM may take the upper half first, and a fault would name that address.
     */
    if (size > m->job->vector_size) {
        write_piece(m, BLOCK / 2, to, source, offset);
        return write_piece(m, BLOCK / 2, to, source, plus(m, offset, BLOCK / 2));
    }
    value data = is_fill(m) ? repeated(m, source, size)
                            : access_load(m, bytes_type(m, size), add(m, source, offset), 0);
    access_store(m, data, add(m, to, offset), 0);
}

/* Each size class writes its first and last piece, which may overlap. */
static void write_class(machine *m, unsigned size, value to, value source, value n)
{
    write_piece(m, size, to, source, constant(m, 0));
    if (size == 1) write_piece(m, size, to, source, shift_right(m, 64, false, n, constant(m, 1)));
    if (m->step->model.length != size) write_piece(m, size, to, source, plus(m, n, -(int)size));
}

static void write_blocks(machine *m, value to, value source, value n)
{
    /* After the first block, stores are aligned. */
    write_piece(m, BLOCK, to, source, constant(m, 0));
    LLVMBasicBlockRef blocks[] = { LLVMGetInsertBlock(m->ir), new_block(m) }, loop = new_block(m),
                      stopped = new_block(m), last = new_block(m);
    value end = plus(m, n, -BLOCK), second = sub(m, constant(m, BLOCK), masked(m, to, BLOCK - 1));
    branch_with_odds(m, truth(m, compare(m, BELOW, constant(m, 2 * BLOCK), n)), loop, last, .6);
    LLVMPositionBuilderAtEnd(m->ir, loop);
    value offset = LLVMBuildPhi(m->ir, m->mod->i64, ""), next = plus(m, offset, BLOCK);
    LLVMAddIncoming(offset, (value[]){ second, next }, blocks, 2);
    write_piece(m, BLOCK, to, source, offset);
    branch_with_odds(m, truth(m, compare(m, BELOW, next, end)), blocks[1], last, .9);
    LLVMPositionBuilderAtEnd(m->ir, blocks[1]);
    branch_with_odds(m, m->job->host->safepoint_fails(m), stopped, loop, RARE_ODDS);
    /* The guest's code is never in this state, so there can be no side exit. */
    LLVMPositionBuilderAtEnd(m->ir, stopped);
    m->job->host->call_helper(m, HELPER_COPY, (value[]){ to, source, n, constant(m, is_fill(m)) }, 4);
    LLVMBuildBr(m->ir, last);
    LLVMPositionBuilderAtEnd(m->ir, last);
    write_piece(m, BLOCK, to, source, end);
}

/* For `least` <= n < `limit`, which are bounds of size classes. */
static void write_bytes(machine *m, value to, value source, value n, unsigned least, unsigned limit)
{
    if (least == BLOCK) return write_blocks(m, to, source, n);
    unsigned next = least == 1 ? 4 : 2 * least;
    if (next == limit) return write_class(m, least, to, source, n);
    struct diamond diamond = diamond_with_odds(m, truth(m, below(m, n, next + (next == BLOCK))), .4);
    write_class(m, least, to, source, n);
    diamond_else(m, &diamond);
    write_bytes(m, to, source, n, next, limit);
    diamond_close(m, diamond, NULL, NULL);
}

/* Reads what the copy has just read. That cannot fault, so LLVM may drop it. */
static value read_again(machine *m, unsigned bits, value from, value offset)
{
    value data = access_load(m, bytes_type(m, bits / 8), add(m, from, offset), 0);
    LLVMSetVolatile(data, false);
    return to_i64(m, data);
}

/* Where the two are aligned differently, the code merges each doubleword from two. */
static void copy_merged(machine *m)
{
    value to = x(m, A0), from = x(m, A1), n = length(m), zero = constant(m, 0);
    value head = masked(m, sub(m, zero, to), 7), has_head = compare(m, NOT_EQUAL, head, zero);
    /* With no head, the first access is to the aligned doubleword that holds the first byte. */
    load(m, 8, choose(m, has_head, from, masked(m, from, -8)), 0);
    write_bytes(m, to, from, n, MIN_WIDE_COPY, UINT_MAX);

    value dword_bytes = masked(m, sub(m, n, head), -8), dwords_end = add(m, head, dword_bytes);
    value shift = mul(m, masked(m, sub(m, from, to), 7), constant(m, 8)),
          merges = compare(m, NOT_EQUAL, shift, zero);
    value two_dwords = compare(m, NOT_BELOW, dword_bytes, constant(m, 16)),
          merges_two = bit_and(m, merges, two_dwords);
    value merges_three = bit_and(m, merges, compare(m, NOT_BELOW, dword_bytes, constant(m, 24)));
    value second_last = plus(m, dwords_end, -16);
    value upper_bytes = bit_xor(m, shift_right(m, 64, false, constant(m, -1), shift), constant(m, -1));

    set_if(m, A3, has_head, read_again(m, 8, from, masked(m, plus(m, head, -1), 7)));
    set_if(m, A3, two_dwords, add(m, to, second_last));
    set_if(m, A3, merges, bit_and(m, read_again(m, 64, from, plus(m, dwords_end, -8)), upper_bytes));
    set_if(m, A6, merges, shift);
    set_if(m, A6, two_dwords, read_again(m, 64, from, choose(m, two_dwords, second_last, zero)));
    set_if(m, A7, merges_two, plus(m, masked(m, add(m, from, dwords_end), -8), 8));
    set_if(m, T1, merges, shift);
    set_if(m, T3, merges_three,
           read_again(m, 64, from, choose(m, merges_three, plus(m, dwords_end, -24), zero)));
    set_if(m, T4, merges_two, add(m, to, second_last));
    value has_tail = compare(m, NOT_EQUAL, dwords_end, n), last = plus(m, n, -1);
    set_if(m, A3, has_tail, add(m, to, last));
    set_x(m, A2, choose(m, has_tail, read_again(m, 8, from, last), zero));
}

static void copy_aligned(machine *m)
{
    value second_last = plus(m, length(m), -16);
    write_bytes(m, x(m, A0), x(m, A1), length(m), MIN_WIDE_COPY, UINT_MAX);
    set_x(m, A6, read_again(m, 64, x(m, A1), second_last));
    set_x(m, A3, add(m, x(m, A0), second_last));
    set_x(m, A2, constant(m, 0));
}

static void copy_by_bytes(machine *m)
{
    value last = plus(m, length(m), -1);
    write_bytes(m, x(m, A0), x(m, A1), length(m), 1, MIN_WIDE_COPY);
    set_x(m, A3, add(m, x(m, A0), last));
    set_x(m, A2, read_again(m, 8, x(m, A1), last));
}

void copy_memory(machine *m)
{
    static const struct {
        uint8_t r, offset;
    } saves[] = { { X_S0, 32 }, { X_S2, 16 }, { X_RA, 40 }, { X_S1, 24 }, { S3, 8 } };
    static const uint8_t memcpy_order[] = { 0, 1, 2, 3, 4 }, memmove_order[] = { 1, 2, 0, 3, 4 };
    for (size_t k = 0; k < sizeof saves / sizeof *saves; k++) {
        size_t which = (m->step->model.routine == ROUTINE_MEMCPY ? memcpy_order : memmove_order)[k];
        store(m, 64, x(m, X_SP), saves[which].offset - COPY_FRAME, x(m, saves[which].r));
    }

    static void (*const ways[])(machine *) = { [COPY_MERGED] = copy_merged,
                                               [COPY_BYTES] = copy_by_bytes,
                                               [COPY_ALIGNED] = copy_aligned };
    value to = x(m, A0), from = x(m, A1), n = length(m);
    ways[m->step->model.path](m);
    set_x(m, A4, plus(m, sub(m, to, from), -1));
    set_x(m, A1, add(m, from, n));
    set_x(m, A5, x(m, A1));
}

void fill_memory(machine *m)
{
    value to = x(m, A0), n = length(m), byte = masked(m, x(m, A1), 0xff), zero = constant(m, 0);
    write_bytes(m, to, mul(m, byte, constant(m, EACH_BYTE(1))), n, MIN_WIDE_FILL, UINT_MAX);

    value head = masked(m, sub(m, zero, to), 7), aligned = add(m, to, head), rest = sub(m, n, head);
    value in_blocks = masked(m, rest, -64), in_dwords = masked(m, rest, 56), end = add(m, to, n);
    set_x(m, A3, choose(m, below(m, rest, 8), zero, add(m, aligned, masked(m, rest, -8))));
    set_if(m, A7, compare(m, NOT_EQUAL, in_blocks, zero), aligned);
    set_if(m, A7, compare(m, NOT_EQUAL, in_dwords, zero), add(m, aligned, in_blocks));
    set_x(m, A6, in_dwords);
    set_x(m, A1, byte);
    set_x(m, A2, masked(m, rest, 7));
    set_x(m, A4, end);
    set_x(m, A5, end);
}

/* ---- The unrolled _wordcopy loops of glibc's memmove. Going down, a0 and a1 are the ends ---- */

enum { UNROLLED = 8, LEFT_TO_CODE = 2 * UNROLLED, WORTH_SKIPPING = 96 };

/* Gives how many bytes it has copied, which is less than `size` if a safepoint fails. */
static value copy_vectors(machine *m, value to, value from, value size, bool goes_down)
{
    int step = goes_down ? -(int)m->job->vector_size : (int)m->job->vector_size,
        count = 8 * UNROLLED / m->job->vector_size;
    LLVMBasicBlockRef blocks[] = { LLVMGetInsertBlock(m->ir), new_block(m) }, loop = new_block(m),
                      done = new_block(m);
    value zero = constant(m, 0), end = goes_down ? sub(m, zero, size) : size;
    LLVMBuildBr(m->ir, loop);
    LLVMPositionBuilderAtEnd(m->ir, loop);
    value offset = LLVMBuildPhi(m->ir, m->mod->i64, ""), next = plus(m, offset, count * step);
    LLVMAddIncoming(offset, (value[]){ zero, next }, blocks, 2);
    for (int k = goes_down; k < goes_down + count; k++)
        write_piece(m, m->job->vector_size, to, from, plus(m, offset, k * step));
    branch_with_odds(m, truth(m, compare(m, NOT_EQUAL, next, end)), blocks[1], done, .95);
    LLVMPositionBuilderAtEnd(m->ir, blocks[1]);
    branch_with_odds(m, m->job->host->safepoint_fails(m), done, loop, RARE_ODDS);
    LLVMPositionBuilderAtEnd(m->ir, done);
    return goes_down ? sub(m, zero, next) : next;
}

/* Copies all but the last rounds of the loop, which give every scratch register its value. */
void skip_wordcopy(machine *m)
{
    enum routine routine = m->step->model.routine;
    bool goes_down = routine >= ROUTINE_WORDCOPY_DOWN,
         merges = routine == ROUTINE_WORDCOPY_UP_MERGED || routine == ROUTINE_WORDCOPY_DOWN_MERGED;
    value to = x(m, A0), from = x(m, A1), dwords = x(m, A2), zero = constant(m, 0),
          size = mul(m, dwords, constant(m, 8));
    value lead = wrap(m, plus(m, goes_down ? sub(m, from, to) : sub(m, to, from), -1));
    value suits = bit_and(m, below(m, plus(m, dwords, -WORTH_SKIPPING), longest(m) / 8),
                          compare(m, NOT_BELOW, lead, plus(m, size, 16)));
    if (merges) suits = bit_and(m, suits, compare(m, NOT_EQUAL, masked(m, from, 7), zero));

    struct diamond is_long = diamond_with_odds(m, truth(m, suits), .1);
    value writable = is_allowed(m, goes_down ? sub(m, to, size) : to, size, true),
          readable = is_allowed(m, goes_down ? sub(m, from, size) : from, size, false);
    struct diamond is_safe = diamond_if(m, LLVMBuildAnd(m->ir, writable, readable, ""));
    value skipped = masked(m, plus(m, dwords, -LEFT_TO_CODE), -UNROLLED);
    value copied = copy_vectors(m, to, from, mul(m, skipped, constant(m, 8)), goes_down);
    skipped = shift_right(m, 64, false, copied, constant(m, 3));
    diamond_else(m, &is_safe);
    skipped = diamond_close(m, is_safe, skipped, zero);
    diamond_else(m, &is_long);
    skipped = diamond_close(m, is_long, skipped, zero);

    value moved = mul(m, skipped, constant(m, goes_down ? -8 : 8));
    set_x(m, A0, add(m, to, moved));
    set_x(m, A1, add(m, from, moved));
    set_x(m, A2, sub(m, dwords, skipped));
}
