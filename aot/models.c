/* What the routines of routines.h do, without their loops. */
#include "machine.h"
#include "routines.h"

enum { A0 = X_A0, A1, A2, A3, A4, A5, A6, A7, T1 = X_T0 + 1, T3 = X_S11 + 1, T4, S3 = X_S2 + 1 };

static value plus(machine *m, value a, int64_t n) { return add(m, a, constant(m, n)); }
static value masked(machine *m, value a, int64_t mask) { return bit_and(m, a, constant(m, mask)); }
static value below(machine *m, value a, int64_t n) { return compare(m, BELOW, a, constant(m, n)); }

/* ---- libgcc's __ctzdi2 and __clzdi2, which find the top nonzero byte and look that up in a table ---- */

static value top_byte_shift(machine *m, value v)
{
    return masked(m, bit_xor(m, leading_zeros(m, 64, bit_or(m, v, constant(m, 1))), constant(m, 63)), 56);
}

/* Gives the entry's address too. */
static value look_up_byte(machine *m, value byte, value *address)
{
    struct step loading = *m->step;
    const struct step *own = m->step;
    value global = guest_address(m, routine_global(m->job->program, own->pc, &loading.pc));
    m->step = &loading;
    *address = add(m, load(m, 64, global, 0), byte);
    value bits = load(m, 8, *address, 0);
    m->step = own;
    return bits;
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

/* ---- glibc's generic memcpy: bytes until the destination is aligned, words, then bytes ---- */

enum { COPY_FRAME = 48, COPY_USES_WORDS = 16, MAX_COPY = 16 << 20, CHUNK = 32 };

/* Whether [a, a + a_length) and [b, b + b_length) share a byte, once they wrap. */
static value overlap(machine *m, value a, value a_length, value b, value b_length)
{
    value reach = plus(m, a_length, -1);
    return compare(m, BELOW, wrap(m, add(m, sub(m, a, b), reach)), add(m, reach, b_length));
}

static value copy_length(machine *m) { return m->step->insn.rm ? constant(m, m->step->insn.rm) : x(m, A2); }

/* The model takes a copy that is disjoint, and that faults at its first access or not at all. */
static value copy_is_unsuitable(machine *m)
{
    value to = x(m, A0), from = x(m, A1), n = copy_length(m), frame = plus(m, x(m, X_SP), -COPY_FRAME);
    uint64_t limit =
        m->job->options->memory_size / 4 < MAX_COPY ? m->job->options->memory_size / 4 : MAX_COPY;
    value bad_length = m->step->insn.rm ? compare(m, NOT_EQUAL, x(m, A2), n)
                                        : compare(m, NOT_BELOW, plus(m, n, -1), constant(m, limit));
    return truth(
        m, bit_or(m, bad_length,
                  bit_or(m, overlap(m, to, n, from, n), overlap(m, to, n, frame, constant(m, COPY_FRAME)))));
}

static value copy_doubts(machine *m)
{
    value crosses = LLVMBuildOr(m->ir, crosses_page(m, x(m, A0), copy_length(m)),
                                crosses_page(m, x(m, A1), copy_length(m)), "");
    return LLVMBuildOr(m->ir, copy_is_unsuitable(m), crosses, "");
}

static value copy_declines(machine *m)
{
    value to = x(m, A0), from = x(m, A1), n = x(m, A2);
    struct fork fork = fork_if(m, LLVMBuildNot(m->ir, copy_is_unsuitable(m), ""));
    value readable = is_allowed(m, from, n, false), writable = is_allowed(m, to, n, true);
    value faults = LLVMBuildNot(m->ir, LLVMBuildAnd(m->ir, readable, writable, ""), "");
    fork_switch(m, &fork);
    return fork_close(m, fork, faults, LLVMConstAllOnes(m->mod->i1));
}

static LLVMTypeRef bytes_type(const machine *m, unsigned size)
{
    return size <= 8 ? LLVMIntTypeInContext(m->mod->llvm, 8 * size) : LLVMVectorType(m->mod->i64, size / 8);
}

static void copy_piece(machine *m, unsigned size, value to, value from, value offset)
{
    value data = access_load(m, bytes_type(m, size), add(m, from, offset), 0);
    access_store(m, data, add(m, to, offset), 0);
}

/* Each size class copies its first and last piece, which may overlap. */
static void copy_bytes(machine *m, value to, value from, value n)
{
    LLVMBasicBlockRef done = new_block(m);
    value start = constant(m, 0);
    for (unsigned size = 1; size < CHUNK; size *= size == 1 ? 4 : 2) {
        LLVMBasicBlockRef fits = new_block(m), larger = new_block(m);
        branch_with_odds(m, truth(m, below(m, n, size == 1 ? 4 : 2 * size + (2 * size == CHUNK))), fits,
                         larger, .4);
        LLVMPositionBuilderAtEnd(m->ir, fits);
        copy_piece(m, size, to, from, start);
        if (size == 1) copy_piece(m, size, to, from, shift_right(m, 64, false, n, constant(m, 1)));
        if (!LLVMIsAConstantInt(n) || LLVMConstIntGetZExtValue(n) != size)
            copy_piece(m, size, to, from, plus(m, n, -(int)size));
        LLVMBuildBr(m->ir, done);
        LLVMPositionBuilderAtEnd(m->ir, larger);
    }
    LLVMBasicBlockRef blocks[] = { LLVMGetInsertBlock(m->ir), new_block(m) }, last = new_block(m);
    value end = plus(m, n, -CHUNK);
    LLVMBuildBr(m->ir, blocks[1]);
    LLVMPositionBuilderAtEnd(m->ir, blocks[1]);
    value offset = LLVMBuildPhi(m->ir, m->mod->i64, ""), next = plus(m, offset, CHUNK);
    LLVMAddIncoming(offset, (value[]){ start, next }, blocks, 2);
    copy_piece(m, CHUNK, to, from, offset);
    branch_with_odds(m, truth(m, compare(m, BELOW, next, end)), blocks[1], last, .75);
    LLVMPositionBuilderAtEnd(m->ir, last);
    copy_piece(m, CHUNK, to, from, end);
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
    for (size_t k = 0; k < sizeof saves / sizeof *saves; k++)
        store(m, 64, x(m, X_SP), saves[k].offset - COPY_FRAME, x(m, saves[k].r));

    value to = x(m, A0), from = x(m, A1), n = copy_length(m), zero = constant(m, 0);
    value by_words = compare(m, NOT_BELOW, n, constant(m, COPY_USES_WORDS));
    value head = choose(m, by_words, masked(m, sub(m, zero, to), 7), zero),
          has_head = compare(m, NOT_EQUAL, head, zero);
    value word_bytes = choose(m, by_words, masked(m, sub(m, n, head), -8), zero),
          words_end = add(m, head, word_bytes);
    /* With no head, the first access is to the aligned word that holds the first byte. */
    load(m, 8,
         bit_and(m, from, choose(m, compare(m, BELOW, has_head, by_words), constant(m, -8), constant(m, -1))),
         0);
    copy_bytes(m, to, from, n);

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

void lower_model(machine *m, struct insn i)
{
    static void (*const models[ROUTINE_COUNT])(machine *) = {
        [ROUTINE_CTZ] = count_trailing_zeros,
        [ROUTINE_CLZ] = count_leading_zeros,
        [ROUTINE_MEMCPY] = copy_memory,
    };
    if (i.op == OP_MODEL)
        models[i.imm](m);
    else
        m->condition = i.op == OP_MODEL_DOUBTS ? copy_doubts(m) : copy_declines(m);
}
