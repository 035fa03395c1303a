/* Recognises a reduction: a register that accumulates something from every iteration of a loop, in any order.
 */
#include "aot/analyze/vectorize.h"

#include "aot/list.h"

/* What a register holds during an iteration. */
struct part {
    bool in_chain; /* it is the accumulator, perhaps with more added */
    struct reduction reduction;
    bool negated;
    int source; /* if not: equal for copies of one value */
};

struct finder {
    struct part x[FIRST_F];
    registers words; /* known to be sign-extended from 32 bits */
    int sources;
};

static bool is_word(const struct finder *f, unsigned r) { return !r || f->words & one_register(r); }

/* Adds an operation to a chain, whose other operand may be a word. */
static bool accumulate(struct part *chain, enum reduction_op how, bool operand_is_word)
{
    struct reduction *r = &chain->reduction;
    if (r->how && r->how != how) return false;
    r->how = how;
    r->has_wide_operand |= !operand_is_word || how == REDUCE_SUM;
    return true;
}

static enum reduction_op reduction_op_of(struct insn i)
{
    switch (i.op) {
    case OP_addi:
    case OP_addiw:
    case OP_add:
    case OP_addw:
    case OP_sub:
    case OP_subw: return REDUCE_SUM;
    case OP_xor: return REDUCE_XOR;
    case OP_or: return REDUCE_OR;
    case OP_and: return REDUCE_AND;
    case OP_max: return REDUCE_MAX;
    case OP_maxu: return REDUCE_MAXU;
    case OP_min: return REDUCE_MIN;
    case OP_minu: return REDUCE_MINU;
    default: return NO_REDUCTION;
    }
}

static bool follow(struct finder *f, struct insn i)
{
    registers chains = 0;
    FOR_EACH_REGISTER (r, insn_reads(i) & X_REGISTERS) chains |= f->x[r].in_chain ? one_register(r) : 0;
    struct part result = { .source = f->sources++ };
    if (insn_copies(i) >= 0 || (i.op == OP_addiw && !i.imm && (chains || is_word(f, i.rs1)))) {
        result = f->x[i.op == OP_addiw ? i.rs1 : insn_copies(i)];
        result.reduction.wraps |= i.op == OP_addiw;
    } else if (chains) {
        bool is_second = !f->x[i.rs1].in_chain, wraps = insn_bits(i) == 32;
        unsigned other = is_second ? i.rs1 : i.rs2;
        result = f->x[is_second ? i.rs2 : i.rs1];
        enum reduction_op how = reduction_op_of(i);
        if (!how || f->x[other].in_chain || !accumulate(&result, how, is_word(f, other))) return false;
        /* What has been cut to a word must not grow again. */
        if (result.reduction.wraps && !wraps && (how == REDUCE_SUM || !is_word(f, other))) return false;
        result.reduction.wraps |= wraps;
        result.negated ^= is_second && (i.op == OP_sub || i.op == OP_subw);
    }
    registers written = insn_writes(i) & X_REGISTERS;
    f->words = insn_gives_word(i, f->words) ? f->words | written : f->words & ~written;
    if (written) f->x[i.rd] = result;
    return true;
}

/* Where a guard compares the chain, its arms must choose between the two operands. */
static bool choose_extreme(const struct finder *before, struct insn guard, struct part if_taken,
                           struct part if_not, struct part *out)
{
    bool chain_is_first = before->x[guard.rs1].in_chain;
    unsigned other = chain_is_first ? guard.rs2 : guard.rs1;
    struct part compared = before->x[chain_is_first ? guard.rs1 : guard.rs2],
                apart = if_taken.in_chain ? if_not : if_taken;
    *out = if_taken.in_chain ? if_taken : if_not;
    if (!insn_has(guard, ORDERED) || compared.reduction.how || out->reduction.how ||
        before->x[other].in_chain || !out->in_chain || apart.in_chain ||
        apart.source != before->x[other].source)
        return false;
    bool taken_if_less = !insn_has(guard, NEGATED);
    bool keeps_less = (taken_if_less == chain_is_first) == if_taken.in_chain;
    out->reduction.wraps |= compared.reduction.wraps;
    static const enum reduction_op extremes[2][2] = { { REDUCE_MAX, REDUCE_MAXU },
                                                      { REDUCE_MIN, REDUCE_MINU } };
    return accumulate(out, extremes[keeps_less][insn_has(guard, UNSIGNED)], is_word(before, other));
}

static bool merge(struct part if_taken, struct part if_not, struct part *out)
{
    *out = if_taken.reduction.how ? if_taken : if_not;
    struct reduction a = if_taken.reduction, b = if_not.reduction;
    out->reduction.has_wide_operand = a.has_wide_operand || b.has_wide_operand;
    out->reduction.wraps = a.wraps || b.wraps;
    return if_taken.in_chain && if_not.in_chain && if_taken.negated == if_not.negated &&
           (!a.how || !b.how || (a.how == b.how && a.wraps == b.wraps)) && (a.how || b.wraps || !a.wraps) &&
           (b.how || a.wraps || !b.wraps);
}

/* Goes from a guard to its join, which it leaves in `*at`. */
static bool follow_guard(struct finder *f, const struct vector_step **at)
{
    struct insn guard = (*at)->step->insn;
    struct finder before = *f, arms[2] = { *f, *f };
    arms[1].sources += MAX_VECTOR_STEPS;
    registers written = 0;
    for (++*at; (*at)->step->role != ROLE_JOIN; ++*at) {
        if (!follow(&arms[(*at)->step->role == ROLE_IF_TAKEN], (*at)->step->insn)) return false;
        written |= (*at)->step->writes;
    }
    f->words = arms[0].words & arms[1].words;
    f->sources = arms[1].sources;
    FOR_EACH_REGISTER (r, written & X_REGISTERS) {
        struct part if_taken = arms[1].x[r], if_not = arms[0].x[r];
        if (before.x[guard.rs1].in_chain || before.x[guard.rs2].in_chain) {
            if (!choose_extreme(&before, guard, if_taken, if_not, &f->x[r])) return false;
        } else if (if_taken.in_chain || if_not.in_chain) {
            if (!merge(if_taken, if_not, &f->x[r])) return false;
        } else {
            f->x[r] = (struct part){ .source = f->sources++ };
        }
    }
    return !(written & F_REGISTERS);
}

struct reduction reduction_find(const struct vector_loop *loop, unsigned r, registers carried)
{
    static const struct reduction none = { .how = NO_REDUCTION };
    struct finder f = { .sources = FIRST_F };
    for (int k = 0; k < FIRST_F; k++) f.x[k] = (struct part){ .in_chain = (unsigned)k == r, .source = k };
    for (const struct vector_step *l = loop->steps; l < loop->steps + arrlen(loop->steps); l++)
        if (!(l->step->role == ROLE_GUARD ? follow_guard(&f, &l) : follow(&f, l->step->insn))) return none;
    FOR_EACH_REGISTER (other, carried & X_REGISTERS)
        if (f.x[other].in_chain != (other == r)) return none;
    struct reduction found = f.x[r].reduction;
    bool compares = found.how >= REDUCE_MAX;
    return f.x[r].negated || (compares && found.wraps && found.has_wide_operand) ? none : found;
}
