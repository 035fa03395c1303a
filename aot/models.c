/* What the routines of routines.h do, without their loops. */
#include "machine.h"
#include "routines.h"

enum { A0 = X_A0, A1, A2, A3, A4, A5, A6, A7, T1 = X_T0 + 1, T3 = X_S11 + 1, T4, S3 = X_S2 + 1 };

static value plus(machine *m, value a, int64_t n) { return add(m, a, constant(m, n)); }
static value masked(machine *m, value a, int64_t mask) { return bit_and(m, a, constant(m, mask)); }
static value below(machine *m, value a, int64_t n) { return compare(m, BELOW, a, constant(m, n)); }

static value load_global(machine *m)
{
    return load(m, 64, guest_address(m, routine_global(m->job->program, m->step->pc)), 0);
}

/* ---- libgcc's __ctzdi2 and __clzdi2, which find the top nonzero byte and look that up in a table ---- */

static value top_byte_shift(machine *m, value v)
{
    return masked(m, bit_xor(m, leading_zeros(m, 64, bit_or(m, v, constant(m, 1))), constant(m, 63)), 56);
}

/* Gives the entry's address too. */
static value look_up_byte(machine *m, value byte, value *address)
{
    *address = add(m, load_global(m), byte);
    return load(m, 8, *address, 0);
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
    set_x(m, A0, add(m, plus(m, shift, -1), bits));
}

static void count_leading_zeros(machine *m)
{
    value shift = top_byte_shift(m, x(m, A0)), byte = shift_right(m, 64, false, x(m, A0), shift), address;
    value bits = look_up_byte(m, byte, &address);
    set_x(m, A3, sub(m, constant(m, 64), shift));
    set_x(m, A4, choose(m, below(m, shift, 56), byte, x(m, A4)));
    set_x(m, A5, address);
    set_x(m, A0, sub(m, x(m, A3), bits));
}

/* ---- glibc's generic memcpy, memmove and memset: bytes until the destination is aligned, words, bytes ----
 */

enum { COPY_FRAME = 48, COPY_USES_WORDS = 16, FILL_USES_WORDS = 8, MAX_LENGTH = 16 << 20, CHUNK = 32 };
#define EACH_BYTE_ONE INT64_C(0x0101010101010101)

static bool is_fill(const machine *m) { return m->step->insn.imm == ROUTINE_MEMSET; }
static value length(machine *m) { return m->step->insn.rm ? constant(m, m->step->insn.rm) : x(m, A2); }

/* Whether [a, a + a_length) and [b, b + b_length) share a byte, once they wrap. */
static value overlap(machine *m, value a, value a_length, value b, value b_length)
{
    value reach = plus(m, a_length, -1);
    return compare(m, BELOW, wrap(m, add(m, sub(m, a, b), reach)), add(m, reach, b_length));
}

/* A model takes a call whose ranges are disjoint, and which faults at its first access or not at all. */
static value is_unsuitable(machine *m)
{
    uint64_t quarter = m->job->options->memory_size / 4, limit = quarter < MAX_LENGTH ? quarter : MAX_LENGTH;
    int64_t least = is_fill(m) ? FILL_USES_WORDS : 1;
    value to = x(m, A0), n = length(m);
    value bad = bit_or(m, compare(m, NOT_EQUAL, x(m, A2), n),
                       compare(m, NOT_BELOW, plus(m, n, -least), constant(m, limit)));
    if (is_fill(m)) return truth(m, bad);
    value in_frame = overlap(m, to, n, plus(m, x(m, X_SP), -COPY_FRAME), constant(m, COPY_FRAME));
    return truth(m, bit_or(m, bad, bit_or(m, overlap(m, to, n, x(m, A1), n), in_frame)));
}

/* Gives true for an unsuitable call. memset multiplies by a constant in memory, which must be intact. */
static value is_unsuitable_or(machine *m, value (*test)(machine *, unsigned address, bool writes))
{
    struct fork fork = fork_if(m, LLVMBuildNot(m->ir, is_unsuitable(m), ""));
    value source = is_fill(m) ? truth(m, compare(m, NOT_EQUAL, load_global(m), constant(m, EACH_BYTE_ONE)))
                              : test(m, A1, false);
    value either = LLVMBuildOr(m->ir, source, test(m, A0, true), "");
    fork_switch(m, &fork);
    return fork_close(m, fork, either, LLVMConstAllOnes(m->mod->i1));
}

static value crosses(machine *m, unsigned address, bool writes)
{
    return (void)writes, crosses_page(m, x(m, address), length(m));
}

static value faults(machine *m, unsigned address, bool writes)
{
    return LLVMBuildNot(m->ir, is_allowed(m, x(m, address), x(m, A2), writes), "");
}

static value doubts(machine *m)
{
    if (is_fill(m)) return is_unsuitable_or(m, crosses);
    return LLVMBuildOr(m->ir, is_unsuitable(m),
                       LLVMBuildOr(m->ir, crosses(m, A0, true), crosses(m, A1, false), ""), "");
}

static LLVMTypeRef bytes_type(const machine *m, unsigned size)
{
    return size <= 8 ? LLVMIntTypeInContext(m->mod->llvm, 8 * size) : LLVMVectorType(m->mod->i64, size / 8);
}

static value repeated(machine *m, value word, unsigned size)
{
    if (size <= 8) return LLVMBuildTruncOrBitCast(m->ir, word, bytes_type(m, size), "");
    value vector = LLVMConstNull(bytes_type(m, size));
    for (unsigned k = 0; k < size / 8; k++)
        vector = LLVMBuildInsertElement(m->ir, vector, word, constant(m, k), "");
    return vector;
}

/* `source` is an address to copy from, or a word to fill with. */
static void write_piece(machine *m, unsigned size, value to, value source, value offset)
{
    value data = is_fill(m) ? repeated(m, source, size)
                            : access_load(m, bytes_type(m, size), add(m, source, offset), 0);
    access_store(m, data, add(m, to, offset), 0);
}

/* Each size class writes its first and last piece, which may overlap. */
static void write_bytes(machine *m, value to, value source, value n)
{
    LLVMBasicBlockRef done = new_block(m);
    value start = constant(m, 0);
    for (unsigned size = is_fill(m) ? FILL_USES_WORDS : 1; size < CHUNK; size *= size == 1 ? 4 : 2) {
        LLVMBasicBlockRef fits = new_block(m), larger = new_block(m);
        branch_with_odds(m, truth(m, below(m, n, size == 1 ? 4 : 2 * size + (2 * size == CHUNK))), fits,
                         larger, .4);
        LLVMPositionBuilderAtEnd(m->ir, fits);
        write_piece(m, size, to, source, start);
        if (size == 1) write_piece(m, size, to, source, shift_right(m, 64, false, n, constant(m, 1)));
        if (m->step->insn.rm != size) write_piece(m, size, to, source, plus(m, n, -(int)size));
        LLVMBuildBr(m->ir, done);
        LLVMPositionBuilderAtEnd(m->ir, larger);
    }
    /* After the first chunk, stores are aligned. */
    write_piece(m, CHUNK, to, source, start);
    LLVMBasicBlockRef blocks[] = { LLVMGetInsertBlock(m->ir), new_block(m) }, last = new_block(m);
    value end = plus(m, n, -CHUNK), second = sub(m, constant(m, CHUNK), masked(m, to, CHUNK - 1));
    branch_with_odds(m, truth(m, compare(m, BELOW, constant(m, 2 * CHUNK), n)), blocks[1], last, .6);
    LLVMPositionBuilderAtEnd(m->ir, blocks[1]);
    value offset = LLVMBuildPhi(m->ir, m->mod->i64, ""), next = plus(m, offset, CHUNK);
    LLVMAddIncoming(offset, (value[]){ second, next }, blocks, 2);
    write_piece(m, CHUNK, to, source, offset);
    branch_with_odds(m, truth(m, compare(m, BELOW, next, end)), blocks[1], last, .9);
    LLVMPositionBuilderAtEnd(m->ir, last);
    write_piece(m, CHUNK, to, source, end);
    LLVMBuildBr(m->ir, done);
    LLVMPositionBuilderAtEnd(m->ir, done);
}

/* Reads what the copy has just read, or else the frame. That cannot fault, so LLVM may drop it. */
static value read_again(machine *m, unsigned bits, value is_inside, value address)
{
    value at = choose(m, is_inside, address, plus(m, x(m, X_SP), -8));
    value data = access_load(m, bytes_type(m, bits / 8), at, 0);
    LLVMSetVolatile(data, false);
    return LLVMBuildZExtOrBitCast(m->ir, data, m->mod->i64, "");
}

static void set_if(machine *m, unsigned r, value condition, value v)
{
    set_x(m, r, choose(m, condition, v, x(m, r)));
}

static void copy_memory(machine *m)
{
    static const struct {
        uint8_t r, offset;
    } saves[] = { { X_S0, 32 }, { X_S2, 16 }, { X_RA, 40 }, { X_S1, 24 }, { S3, 8 } };
    static const uint8_t memcpy_order[] = { 0, 1, 2, 3, 4 }, memmove_order[] = { 1, 2, 0, 3, 4 };
    for (size_t k = 0; k < sizeof saves / sizeof *saves; k++) {
        size_t which = (m->step->insn.imm == ROUTINE_MEMCPY ? memcpy_order : memmove_order)[k];
        store(m, 64, x(m, X_SP), saves[which].offset - COPY_FRAME, x(m, saves[which].r));
    }

    value to = x(m, A0), from = x(m, A1), n = length(m), zero = constant(m, 0);
    value by_words = compare(m, NOT_BELOW, n, constant(m, COPY_USES_WORDS));
    value head = choose(m, by_words, masked(m, sub(m, zero, to), 7), zero),
          has_head = compare(m, NOT_EQUAL, head, zero);
    value word_bytes = choose(m, by_words, masked(m, sub(m, n, head), -8), zero),
          words_end = add(m, head, word_bytes);
    /* With no head, the first access is to the aligned word that holds the first byte. */
    load(m, 8,
         bit_and(m, from, choose(m, compare(m, BELOW, has_head, by_words), constant(m, -8), constant(m, -1))),
         0);
    write_bytes(m, to, from, n);

    value skew = masked(m, sub(m, from, to), 7), shift = mul(m, skew, constant(m, 8));
    value merges = bit_and(m, by_words, compare(m, NOT_EQUAL, skew, zero));
    value two_words = compare(m, NOT_BELOW, word_bytes, constant(m, 16)),
          three_words = compare(m, NOT_BELOW, word_bytes, constant(m, 24));
    value from_end = add(m, from, words_end), second_last_to = plus(m, add(m, to, words_end), -16);
    value has_tail = compare(m, NOT_EQUAL, words_end, n), end = add(m, from, n), always = constant(m, 1);

    set_if(m, A3, has_head, read_again(m, 8, has_head, plus(m, add(m, from, head), -1)));
    set_if(m, A3, two_words, second_last_to);
    value upper_bytes = bit_xor(m, shift_right(m, 64, false, constant(m, -1), shift), constant(m, -1));
    set_if(m, A3, merges, bit_and(m, read_again(m, 64, by_words, plus(m, from_end, -8)), upper_bytes));
    set_if(m, A3, has_tail, plus(m, add(m, to, n), -1));
    set_if(m, A6, merges, shift);
    set_if(m, A6, two_words, read_again(m, 64, two_words, plus(m, from_end, -16)));
    set_if(m, A7, bit_and(m, merges, two_words), plus(m, masked(m, from_end, -8), 8));
    set_if(m, T1, merges, shift);
    set_if(m, T3, bit_and(m, merges, three_words), read_again(m, 64, three_words, plus(m, from_end, -24)));
    set_if(m, T4, bit_and(m, merges, two_words), second_last_to);
    set_x(m, A2, choose(m, has_tail, read_again(m, 8, always, plus(m, end, -1)), zero));
    set_x(m, A4, plus(m, sub(m, to, from), -1));
    set_x(m, A1, end);
    set_x(m, A5, end);
}

static void fill_memory(machine *m)
{
    value to = x(m, A0), n = length(m), byte = masked(m, x(m, A1), 0xff), zero = constant(m, 0);
    write_bytes(m, to, mul(m, byte, constant(m, EACH_BYTE_ONE)), n);

    value head = masked(m, sub(m, zero, to), 7), aligned = add(m, to, head), rest = sub(m, n, head);
    value in_blocks = masked(m, rest, -64), in_words = masked(m, rest, 56), end = add(m, to, n);
    set_x(m, A3, choose(m, below(m, rest, 8), zero, add(m, aligned, masked(m, rest, -8))));
    set_if(m, A7, compare(m, NOT_EQUAL, in_blocks, zero), aligned);
    set_if(m, A7, compare(m, NOT_EQUAL, in_words, zero), add(m, aligned, in_blocks));
    set_x(m, A6, in_words);
    set_x(m, A1, byte);
    set_x(m, A2, masked(m, rest, 7));
    set_x(m, A4, end);
    set_x(m, A5, end);
}

void lower_model(machine *m, struct insn i)
{
    static void (*const models[ROUTINE_COUNT])(machine *) = {
        [ROUTINE_CTZ] = count_trailing_zeros, [ROUTINE_CLZ] = count_leading_zeros,
        [ROUTINE_MEMCPY] = copy_memory,       [ROUTINE_MEMMOVE] = copy_memory,
        [ROUTINE_MEMSET] = fill_memory,
    };
    if (i.op == OP_MODEL)
        models[i.imm](m);
    else
        m->condition = i.op == OP_MODEL_DOUBTS ? doubts(m) : is_unsuitable_or(m, faults);
}
