#include "aot/analyze/merging.h"

#include "aot/list.h"
#include "core/native.h"

#include <stdlib.h>

/* How many steps one group may span. */
enum { MAX_SPAN = 96 };

enum { PIECES_WORTH_A_CHECK = 4 };

/* One byte of a register: byte `index` of the value that step `source` made, or what a block began with. */
enum { ZERO = -1, WORD_SIGN = -2, FIRST_INPUT = -3 };
struct byte {
    int32_t source;
    uint8_t index;
};

struct tracked {
    struct byte bytes[8];
    int32_t root; /* as an address, it is that source plus `offset` */
    int64_t offset;
};

struct fact {
    struct tracked result, stored;
    int32_t root; /* of the address that it accesses */
    int64_t offset;
};

struct finder {
    const struct step *steps;
    uint32_t first, end; /* of the block */
    struct fact *facts;  /* by step, from `first` */
    struct merges *merges;
};

static struct fact *fact(const struct finder *f, uint32_t step) { return &f->facts[step - f->first]; }

static struct tracked opaque(int32_t source)
{
    struct tracked t = { .root = source };
    for (int k = 0; k < 8; k++) t.bytes[k] = (struct byte){ source, k };
    return t;
}

/* Gives `t` the bytes of `from`, moved left, within the low `width`. Those that come in are `fill`, unless
 * NULL. */
static void move_bytes(struct tracked *t, const struct tracked *from, int left, int width,
                       const struct byte *fill)
{
    for (int k = 0; k < width; k++)
        if (k - left >= 0 && k - left < width)
            t->bytes[k] = from->bytes[k - left];
        else if (fill)
            t->bytes[k] = *fill;
}

static void extend_word(struct tracked *t)
{
    for (int k = 4; k < 8; k++)
        t->bytes[k] = (struct byte){ t->bytes[3].source == ZERO ? ZERO : WORD_SIGN, 0 };
}

/* For two values with no nonzero byte in common, which is when an add is an or. */
static void combine(struct tracked *t, const struct tracked *a, const struct tracked *b, int width)
{
    for (int k = 0; k < width; k++)
        if (a->bytes[k].source != ZERO && b->bytes[k].source != ZERO) return;
    for (int k = 0; k < width; k++) t->bytes[k] = a->bytes[k].source == ZERO ? b->bytes[k] : a->bytes[k];
}

static struct tracked track(const struct tracked *x, const struct step *s, int32_t index)
{
    static const struct byte zero = { ZERO, 0 };
    struct insn i = s->insn;
    struct tracked t = opaque(index);
    const struct tracked *a = &x[i.rs1], *b = &x[i.rs2];
    if (s->role != ROLE_PLAIN) return t;
    int width = access_size(i);
    switch (i.op) {
    case OP_lbu:
    case OP_lhu:
    case OP_lwu:
        for (int k = width; k < 8; k++) t.bytes[k] = zero;
        return t;
    case OP_lw: break;
    case OP_addi:
        if (!i.imm) return *a;
        t.root = a->root;
        t.offset = a->offset + i.imm;
        return t;
    case OP_addiw:
        if (!i.imm) move_bytes(&t, a, 0, 4, NULL);
        break;
    case OP_andi:
        for (int k = 0; i.imm == 0xff && k < 8; k++) t.bytes[k] = k ? zero : a->bytes[0];
        return t;
    case OP_slli:
    case OP_slliw:
    case OP_srli:
    case OP_srliw:
    case OP_srai:
    case OP_sraiw: {
        bool left = i.op == OP_slli || i.op == OP_slliw, arithmetic = i.op == OP_srai || i.op == OP_sraiw;
        if (i.imm % 8 == 0)
            move_bytes(&t, a, left ? i.imm / 8 : -i.imm / 8, width, arithmetic ? NULL : &zero);
        break;
    }
    case OP_add:
        if (!i.rs1 || !i.rs2) return i.rs1 ? *a : *b;
        __attribute__((fallthrough));
    case OP_addw:
    case OP_xor:
    case OP_or: combine(&t, a, b, width); break;
    default: return t;
    }
    if (width == 4) extend_word(&t);
    return t;
}

static bool is_piece(const struct finder *f, int32_t step)
{
    return step >= 0 && f->steps[step].insn.format == FORMAT_LOAD && f->steps[step].insn.op != OP_ld;
}

/* Whether a byte was loaded by a piece, and from where. */
static bool origin(const struct finder *f, struct byte byte, int32_t *root, int64_t *offset)
{
    if (!is_piece(f, byte.source) || byte.index >= access_size(f->steps[byte.source].insn)) return false;
    *root = fact(f, byte.source)->root;
    *offset = fact(f, byte.source)->offset + byte.index;
    return true;
}

static bool touches_memory(const struct step *s)
{
    return insn_accesses(s->insn) || s->insn.format == FORMAT_FENCE || s->model.part;
}

/* Completes a group whose pieces are marked, from `first` to `last`, or unmarks them. */
static bool settle(struct finder *f, struct merge_group group, int64_t lowest)
{
    int32_t id = arrlen(f->merges->groups);
    unsigned covered = 0, pieces = 0;
    group.offset = f->steps[group.first].insn.imm + (lowest - fact(f, group.first)->offset);
    bool good = group.last - group.first < MAX_SPAN && abs(group.offset) <= NATIVE_MAX_OFFSET;
    for (uint32_t k = group.first; good && k <= group.last; k++) {
        struct insn i = f->steps[k].insn;
        if (f->steps[k].writes & ALWAYS_STORED) {
            good = false; /* a fault would show the write too early, or not yet */
        } else if (f->merges->steps[k].piece_of == id) {
            group.needs_check |= group.stores || fact(f, k)->offset != lowest + covered;
            covered += access_size(i);
            pieces++;
            f->merges->steps[k].position = fact(f, k)->offset - lowest;
        } else if (touches_memory(&f->steps[k])) {
            group.needs_check = true;
            good = !group.stores && (i.format == FORMAT_LOAD || i.format == FORMAT_F_LOAD);
        }
    }
    good &= covered == group.size && (!group.needs_check || pieces >= PIECES_WORTH_A_CHECK);
    for (uint32_t k = group.first; !good && k <= group.last; k++)
        if (f->merges->steps[k].piece_of == id) f->merges->steps[k].piece_of = NO_GROUP;
    if (good) arrput(f->merges->groups, group);
    return good;
}

/* The group that loads `size` bytes in this order or the reverse, which is made if need be. */
static int32_t load_group(struct finder *f, const struct byte *bytes, unsigned size, bool *swapped)
{
    int32_t root, other_root, id = arrlen(f->merges->groups);
    int64_t offsets[8];
    struct merge_group group = { .first = UINT32_MAX, .size = size };
    for (unsigned k = 0; k < size; k++) {
        if (!origin(f, bytes[k], k ? &other_root : &root, &offsets[k]) || (k && other_root != root))
            return NO_GROUP;
        if (k == 1) *swapped = offsets[1] < offsets[0];
        if (k && offsets[k] != offsets[k - 1] + (*swapped ? -1 : 1)) return NO_GROUP;
        if (f->merges->steps[bytes[k].source].piece_of != f->merges->steps[bytes[0].source].piece_of)
            return NO_GROUP;
        if ((uint32_t)bytes[k].source < group.first) group.first = bytes[k].source;
        if ((uint32_t)bytes[k].source > group.last) group.last = bytes[k].source;
    }
    int32_t old = f->merges->steps[group.first].piece_of;
    if (old != NO_GROUP) return f->merges->groups[old].size == size ? old : NO_GROUP;
    if (group.first == group.last) return NO_GROUP;
    for (unsigned k = 0; k < size; k++) f->merges->steps[bytes[k].source].piece_of = id;
    return settle(f, group, offsets[*swapped ? size - 1 : 0]) ? id : NO_GROUP;
}

/* Whether `value` has these bytes at its low end, in this order or the reverse. */
static bool holds(const struct tracked *value, const struct byte *bytes, unsigned size, bool swapped)
{
    for (unsigned k = 0; k < size; k++) {
        struct byte a = value->bytes[k], b = bytes[swapped ? size - 1 - k : k];
        if (a.source != b.source || a.index != b.index || a.source == WORD_SIGN) return false;
    }
    return true;
}

/* Tries the stores that follow one another from `first`, until they have written `size` bytes. */
static void store_group(struct finder *f, uint32_t first, unsigned size)
{
    uint32_t pieces[8], count = 0, written = 0;
    int64_t lowest = INT64_MAX;
    for (uint32_t k = first; written < size; k++) {
        if (k == f->end || k - first == MAX_SPAN) return;
        struct insn i = f->steps[k].insn;
        if (!touches_memory(&f->steps[k])) continue;
        if (i.format != FORMAT_STORE || access_size(i) >= size || fact(f, k)->root != fact(f, first)->root ||
            f->merges->steps[k].piece_of != NO_GROUP)
            return;
        pieces[count++] = k;
        written += access_size(i);
        if (fact(f, k)->offset < lowest) lowest = fact(f, k)->offset;
    }
    if (count < PIECES_WORTH_A_CHECK) return;
    struct byte bytes[8];
    unsigned filled = 0;
    for (uint32_t *k = pieces; k < pieces + count; k++)
        for (unsigned index = 0; index < access_size(f->steps[*k].insn); index++) {
            uint64_t at = fact(f, *k)->offset - lowest + index;
            if (at >= size || filled & 1 << at) return;
            filled |= 1 << at;
            bytes[at] = fact(f, *k)->stored.bytes[index];
        }

    struct merge_group group = { first,          pieces[count - 1],        .size = size,
                                 .stores = true, .source_group = NO_GROUP, .source = UINT32_MAX };
    for (uint32_t k = 0; k < 2 * count && group.source == UINT32_MAX; k++)
        if (holds(&fact(f, pieces[k / 2])->stored, bytes, size, group.swapped = k % 2))
            group.source = pieces[k / 2];
    if (group.source == UINT32_MAX &&
        (group.source_group = load_group(f, bytes, size, &group.swapped)) == NO_GROUP)
        return;
    for (uint32_t *k = pieces; k < pieces + count; k++)
        f->merges->steps[*k].piece_of = arrlen(f->merges->groups);
    settle(f, group, lowest);
}

/* Says how to get a step's result from a wide load, if all its bytes come from one. */
static void describe_result(const struct finder *f, uint32_t index, bool swapped)
{
    struct merge_step described = f->merges->steps[index];
    described.swapped = swapped;
    described.extends_word = false;
    const struct byte *bytes = fact(f, index)->result.bytes;
    for (int k = 0; k < 8; k++) {
        int32_t root;
        int64_t offset;
        described.extends_word |= bytes[k].source == WORD_SIGN;
        if (bytes[k].source == ZERO || bytes[k].source == WORD_SIGN) continue;
        int32_t id =
            origin(f, bytes[k], &root, &offset) ? f->merges->steps[bytes[k].source].piece_of : NO_GROUP;
        if (id == NO_GROUP) return;
        const struct merge_group *group = &f->merges->groups[id];
        int position = f->merges->steps[bytes[k].source].position + bytes[k].index;
        int shift = k - (swapped ? group->size - 1 - position : position);
        if (described.kept_bytes && (id != described.result_from || shift != described.shift_bytes)) return;
        described.result_from = id;
        described.shift_bytes = shift;
        described.kept_bytes |= 1 << k;
    }
    f->merges->steps[index] = described;
}

static void merge_in_block(struct finder *f)
{
    struct tracked x[32];
    for (int r = 0; r < 32; r++) x[r] = opaque(r ? FIRST_INPUT - r : ZERO);
    for (int k = 0; k < 8; k++) x[0].bytes[k].index = 0;
    for (uint32_t k = f->first; k < f->end; k++) {
        struct insn i = f->steps[k].insn;
        *fact(f, k) =
            (struct fact){ track(x, &f->steps[k], k), x[i.rs2], x[i.rs1].root, x[i.rs1].offset + i.imm };
        /* The upper half stands for the sign of byte 3 only for as long as that stays where it is. */
        struct byte *bytes = fact(f, k)->result.bytes;
        bool extended = bytes[4].source == WORD_SIGN && bytes[5].source == WORD_SIGN &&
                        bytes[6].source == WORD_SIGN && bytes[7].source == WORD_SIGN;
        for (int b = 0; b < 8; b++)
            if (bytes[b].source == WORD_SIGN && (b < 4 || !extended)) bytes[b] = (struct byte){ k, b };
        FOR_EACH_REGISTER (r, f->steps[k].writes & X_REGISTERS)
            x[r] = f->steps[k].model.part ? opaque(FIRST_INPUT - 32 * (k + 1) - r) : fact(f, k)->result;
    }
    bool swapped;
    for (unsigned size = 8; size >= 2; size /= 2)
        for (uint32_t k = f->first; k < f->end; k++) {
            if (f->steps[k].insn.format == FORMAT_STORE) store_group(f, k, size);
            if (f->steps[k].insn.format != FORMAT_REG) continue;
            for (unsigned at = 0; at + size <= 8; at++)
                load_group(f, fact(f, k)->result.bytes + at, size, &swapped);
        }
    for (uint32_t k = f->first; k < f->end; k++) {
        if (!insn_has(f->steps[k].insn, X_RD) || f->steps[k].role != ROLE_PLAIN) continue;
        describe_result(f, k, false);
        if (f->merges->steps[k].result_from == NO_GROUP) describe_result(f, k, true);
    }
}

struct merges merges_find(struct graph *g)
{
    struct merges merges = { 0 };
    struct finder f = { .steps = g->steps, .merges = &merges };
    FOR_EACH (s, g->steps)
        arrput(merges.steps, ((struct merge_step){ .piece_of = NO_GROUP, .result_from = NO_GROUP }));
    FOR_EACH (b, g->blocks) {
        f.first = b->first_step;
        f.end = f.first + b->step_count;
        int pieces = 0;
        for (uint32_t k = f.first; k < f.end; k++) {
            enum format format = g->steps[k].insn.format;
            pieces += (format == FORMAT_LOAD || format == FORMAT_STORE) && access_size(g->steps[k].insn) < 8;
        }
        if (pieces < 2) continue;
        arrsetlen(f.facts, b->step_count);
        ptrdiff_t group = arrlen(merges.groups);
        merge_in_block(&f);
        while (group < arrlen(merges.groups)) b->has_safepoint |= merges.groups[group++].needs_check;
    }
    arrfree(f.facts);
    return merges;
}
