/* Runs the rows of isa/vector_table.h: checks the operands, widens their elements to 64 bits, applies the
 * meaning, and narrows the results. */
#include "core/interpreter_vocabulary.h"
#include "isa/vector_meaning.h"
#include "isa/vector_table.h"

enum { MAX_ELEMENTS = RVBOX_MAX_VLEN, CONFIGURES = 7, MOVES_REGISTERS = 0x27 };

/* A meaning fills in `d` for the active elements. It may change which those are. */
struct lanes {
    machine *m;
    unsigned bits, from; /* the widths of `d` and of `a` */
    unsigned start, end, vlmax;
    unsigned rd;         /* for a scalar result */
    const uint8_t *mask; /* NULL if all are active */
    value *a, *b, *d;
};

#define FOR_EACH_ACTIVE(k, l)                                                                                \
    for (unsigned k = (l)->start, k##_end = (l)->end; k < k##_end; k++)                                      \
        if (!(l)->mask || mask_bit((l)->mask, k))

/* ---- Meanings ---- */

#define AS_LOOP(name, result)                                                                                \
    static void each_##name(struct lanes *l)                                                                 \
    {                                                                                                        \
        __attribute__((unused)) machine *m = l->m;                                                           \
        __attribute__((unused)) unsigned bits = l->bits, from = l->from;                                     \
        FOR_EACH_ACTIVE (k, l) {                                                                             \
            __attribute__((unused)) value a = l->a[k], b = l->b[k], d = l->d[k];                             \
            l->d[k] = result;                                                                                \
        }                                                                                                    \
    }
RV_VECTOR_MEANINGS(AS_LOOP)

static value a_at(const struct lanes *l, value k) { return k < l->vlmax ? l->a[k] : 0; }

static void each_gather(struct lanes *l)
{
    FOR_EACH_ACTIVE (k, l) l->d[k] = a_at(l, l->b[k]);
}

static void each_slide_down(struct lanes *l)
{
    FOR_EACH_ACTIVE (k, l) l->d[k] = l->b[k] < l->vlmax ? a_at(l, k + l->b[k]) : 0;
}

static void each_slide_up(struct lanes *l)
{
    if (l->b[0] > l->start) l->start = l->b[0] < l->end ? l->b[0] : l->end;
    FOR_EACH_ACTIVE (k, l) l->d[k] = l->a[k - l->b[0]];
}

static void each_slide_1_up(struct lanes *l)
{
    FOR_EACH_ACTIVE (k, l) l->d[k] = k ? l->a[k - 1] : l->b[0];
}

static void each_slide_1_down(struct lanes *l)
{
    FOR_EACH_ACTIVE (k, l) l->d[k] = k + 1 < l->end ? l->a[k + 1] : l->b[0];
}

static void each_compress(struct lanes *l)
{
    unsigned count = 0;
    FOR_EACH_ACTIVE (k, l)
        if (l->b[k]) l->d[count++] = l->a[k];
    l->end = count;
}

static void each_index(struct lanes *l)
{
    FOR_EACH_ACTIVE (k, l) l->d[k] = k;
}

/* Returns how many of the active bits are set. */
static unsigned count_before(struct lanes *l)
{
    unsigned count = 0;
    FOR_EACH_ACTIVE (k, l) l->d[k] = count, count += l->a[k];
    return count;
}

static void each_count_before(struct lanes *l) { count_before(l); }
static void each_count_to_x(struct lanes *l) { set_x(l->m, l->rd, count_before(l)); }

static value find_first(const struct lanes *l)
{
    FOR_EACH_ACTIVE (k, l)
        if (l->a[k]) return k;
    return UINT64_MAX;
}

static void mark_around_first(struct lanes *l, bool before, bool at)
{
    value first = find_first(l);
    FOR_EACH_ACTIVE (k, l) l->d[k] = k < first ? before : k == first && at;
}

static void each_before_first(struct lanes *l) { mark_around_first(l, true, false); }
static void each_up_to_first(struct lanes *l) { mark_around_first(l, true, true); }
static void each_only_first(struct lanes *l) { mark_around_first(l, false, true); }
static void each_find_to_x(struct lanes *l) { set_x(l->m, l->rd, find_first(l)); }
static void each_first_to_x(struct lanes *l) { set_x(l->m, l->rd, l->a[0]); }
static void each_first_to_f(struct lanes *l) { set_f(l->m, l->from, l->rd, l->a[0]); }
static void each_b_to_first(struct lanes *l) { l->d[0] = l->b[0]; }

/* ---- The table ---- */

static const struct row {
    void (*meaning)(struct lanes *l);
    uint32_t properties;
    uint8_t funct6, vs1, forms;
} rows[] = { { 0 },
#define AS_ROW(name, funct6, vs1, forms, meaning, properties)                                                \
    { each_##meaning, properties, funct6, vs1, forms },
             RV_VECTOR_INSNS(AS_ROW) };

/* The rows of each funct6 make a chain, which ends at row 0. */
static uint8_t first_rows[64], next_rows[sizeof rows / sizeof *rows];

static __attribute__((constructor)) void chain_rows(void)
{
    for (size_t k = 1; k < sizeof next_rows; k++) {
        next_rows[k] = first_rows[rows[k].funct6];
        first_rows[rows[k].funct6] = k;
    }
}

struct fields {
    unsigned vd, vs1, vs2, form;
    bool is_masked;
};

static const struct row *find_row(unsigned funct6, struct fields f)
{
    uint32_t excluded = (f.is_masked ? UNMASKED : MASKED) | (f.vs2 ? NO_A : 0);
    for (unsigned k = first_rows[funct6]; k; k = next_rows[k])
        if (rows[k].forms & f.form && (rows[k].vs1 == B || rows[k].vs1 == f.vs1) &&
            !(rows[k].properties & excluded))
            return &rows[k];
    return NULL;
}

/* ---- Operands ---- */

/* A group of no bits stands for an operand that is not in vector registers. */
struct operands {
    struct group a, b, d;
};

static struct operands find_operands(const struct vector_state *v, const struct row *row, struct fields f)
{
    uint32_t p = row->properties;
    unsigned sew = vector_sew(v), d_bits = p & D_MASK ? 1 : p & D_WIDE ? 2 * sew : sew;
    unsigned a_bits = p & A_MASK   ? 1
                      : p & A_WIDE ? 2 * sew
                                   : sew / (p & A_HALF      ? 2
                                            : p & A_QUARTER ? 4
                                            : p & A_EIGHTH  ? 8
                                                            : 1);
    struct operands o = { 0 };
    if (!(p & NO_A)) o.a = p & A_FIRST ? (struct group){ f.vs2, a_bits, 8 } : group_of(v, f.vs2, a_bits);
    if (!(p & D_SCALAR)) o.d = p & D_FIRST ? (struct group){ f.vd, d_bits, 8 } : group_of(v, f.vd, d_bits);
    if (row->vs1 == B && f.form & (IVV | FVV | MVV))
        o.b = p & FOLDS ? (struct group){ f.vs1, d_bits, 8 }
                        : group_of(v, f.vs1,
                                   p & B_MASK   ? 1
                                   : p & B_HALF ? 16
                                                : sew);
    return o;
}

static bool is_legal_source(struct group source, struct group d, uint32_t p)
{
    if (!source.bits) return true;
    if (!group_is_legal(source)) return false;
    return !d.bits || p & D_FIRST || (p & APART ? !groups_overlap(source, d) : group_may_feed(source, d));
}

static bool are_legal(const struct vector_state *v, struct operands o, uint32_t p, struct fields f)
{
    bool may_write_v0 = !f.is_masked || p & (D_FIRST | D_SCALAR) || (p & D_MASK && !(p & APART));
    return !(p & SCANS && v->vstart) && (may_write_v0 || f.vd) && (p & (A_MASK | NO_A) || o.a.bits >= 8) &&
           (!o.d.bits || group_is_legal(o.d)) && is_legal_source(o.a, o.d, p) && is_legal_source(o.b, o.d, p);
}

/* The narrowest floating-point elements are the source's, unless those are integers or wide. */
static bool has_float_type(const struct vector_state *v, uint32_t p)
{
    bool only_wide_ones = (p & A_INTEGER && p & D_WIDE) || (p & D_INTEGER && p & A_WIDE);
    return vector_sew(v) << only_wide_ones >= (p & TAKES_HALVES ? 16 : 32);
}

static void unpack(value *to, const uint8_t *bytes, unsigned bits, bool is_signed, unsigned count)
{
    FOR_WIDTH(BITS, bits, for (unsigned k = 0; k < count; k++) to[k] = element_at(bytes, BITS, k));
    for (unsigned k = 0; is_signed && k < count; k++) to[k] = sext(NULL, bits, to[k]);
}

static value scalar_operand(machine *m, unsigned sew, uint32_t p, struct fields fields)
{
    if (fields.form == FVF) return f(m, sew, fields.vs1);
    value b = fields.form != IVI ? x(m, fields.vs1) : p & B_UIMM ? fields.vs1 : sext(m, 5, fields.vs1);
    return p & INDEXES_A ? b : p & B_SIGNED ? sext(m, sew, b) : zext(m, sew, b);
}

static void promote(const struct lanes *l, value *numbers)
{
    FOR_EACH_ACTIVE (k, l) numbers[k] = f_resized(l->m, 64, 32, numbers[k]);
}

/* ---- Running ---- */

static void fold(struct lanes *l, const struct row *row)
{
    struct lanes one = *l;
    one.end = 1;
    one.mask = NULL;
    one.b = l->d;
    l->d[0] = l->b[0];
    FOR_EACH_ACTIVE (k, l) {
        one.a = &l->a[k];
        row->meaning(&one);
    }
}

static void run_row(machine *m, const struct row *row, struct operands o, struct fields f)
{
    struct vector_state *v = &m->hart->vector;
    uint32_t p = row->properties;
    unsigned vlenb = m->hart->box->vlenb, sew = vector_sew(v), vl = v->vl;
    uint8_t *destination = v->bytes + f.vd * vlenb;
    value a[MAX_ELEMENTS], b[MAX_ELEMENTS], d[MAX_ELEMENTS];
    struct lanes l = { .m = m,
                       .bits = o.d.bits,
                       .from = o.a.bits,
                       .start = v->vstart,
                       .end = vl,
                       .vlmax = vlenb * vector_lmul_eighths(v) / sew,
                       .rd = f.vd,
                       .mask = f.is_masked && !(p & CARRIES) ? v->bytes : NULL,
                       .a = a,
                       .b = b,
                       .d = d };

    if (o.a.bits)
        unpack(a, v->bytes + f.vs2 * vlenb, o.a.bits, p & A_SIGNED,
               p & A_FIRST     ? 1
               : p & INDEXES_A ? l.vlmax
                               : vl);
    if (o.b.bits) {
        unpack(b, v->bytes + f.vs1 * vlenb, o.b.bits, p & B_SIGNED, p & FOLDS ? 1 : vl);
    } else {
        b[0] = scalar_operand(m, sew, p, f);
        for (unsigned k = 1; k < vl; k++) b[k] = b[0];
    }
    if (p & READS_D) unpack(d, destination, o.d.bits, false, vl);
    for (unsigned k = 0; p & CARRIES && k < vl; k++) d[k] = f.is_masked && mask_bit(v->bytes, k);
    if (p & WIDENS_FIRST && !(p & A_WIDE)) promote(&l, a);
    if (p & WIDENS_FIRST && !(p & FOLDS)) promote(&l, b);

    if (p & FOLDS)
        fold(&l, row);
    else
        row->meaning(&l);

    if (p & D_FIRST) l = (struct lanes){ .end = l.start < l.end }; /* element 0, unless there is none */
    if (o.d.bits) FOR_WIDTH(BITS, o.d.bits, FOR_EACH_ACTIVE (k, &l) set_element(destination, BITS, k, d[k]));
}

/* Some compilers move registers before any vsetvli, so this needs no legal vtype. */
static bool move_registers(struct vector_state *v, unsigned vlenb, struct fields f)
{
    unsigned count = f.vs1 + 1, start = v->vstart * (vector_sew(v) / 8);
    if (f.is_masked || count > 8 || count & (count - 1) || (f.vd | f.vs2) % count) return false;
    if (start < count * vlenb)
        memmove(v->bytes + f.vd * vlenb + start, v->bytes + f.vs2 * vlenb + start, count * vlenb - start);
    return true;
}

void vector_configure(rvbox_hart *hart, uint64_t vtype, uint64_t wanted)
{
    struct vector_state *v = &hart->vector;
    v->vtype = vtype;
    unsigned sew = vector_sew(v), eighths = vector_lmul_eighths(v), vlmax = hart->box->vlenb * eighths / sew;
    v->is_used = true;
    v->is_legal = vtype <= UINT8_MAX && sew <= 64 && eighths <= 64 && sew <= 8 * eighths;
    v->vl = !v->is_legal ? 0 : wanted < vlmax ? wanted : vlmax;
    if (!v->is_legal) v->vtype = 0;
}

/* vsetvli, vsetivli and vsetvl. */
static bool configure(machine *m, uint32_t word, struct fields f)
{
    enum { IMMEDIATE_LENGTH = 3, TYPE_IN_REGISTER = 0x40 };
    bool has_register = word >> 25 == TYPE_IN_REGISTER, has_immediate = word >> 30 == IMMEDIATE_LENGTH;
    if (word >> 31 && !has_register && !has_immediate) return false;
    uint64_t wanted = has_immediate ? f.vs1 : f.vs1 ? x(m, f.vs1) : f.vd ? UINT64_MAX : m->hart->vector.vl;
    vector_configure(m->hart, has_register ? x(m, f.vs2) : word >> 20 & (has_immediate ? 0x3ff : 0x7ff),
                     wanted);
    set_x(m, f.vd, m->hart->vector.vl);
    return true;
}

bool vector_compute(rvbox_hart *hart, uint32_t word)
{
    struct vector_state *v = &hart->vector;
    machine m = { .hart = hart };
    struct fields f = { .vd = word >> 7 & 31,
                        .vs1 = word >> 15 & 31,
                        .vs2 = word >> 20 & 31,
                        .form = 1 << (word >> 12 & 7),
                        .is_masked = !(word >> 25 & 1) };
    if (f.form == 1 << CONFIGURES) return configure(&m, word, f);
    if (f.form == IVI && word >> 26 == MOVES_REGISTERS) return move_registers(v, hart->box->vlenb, f);
    const struct row *row = find_row(word >> 26, f);
    if (!row || !v->is_legal) return false;
    if (f.form & (FVV | FVF) && (frm(&m) > ROUND_AWAY || !has_float_type(v, row->properties))) return false;
    struct operands o = find_operands(v, row, f);
    if (!are_legal(v, o, row->properties, f)) return false;
    run_row(&m, row, o, f);
    return true;
}
