/* Has a loop of lanes.h skip ahead, by doing iterations side by side.
 *
 * That happens on the back edge, so an iteration has just gone the whole way. It has shown that the page of
 * each of its accesses does not fault, and the lanes stay within those pages. At least one ordinary iteration
 * follows them, and gives the scratch registers their values. Whatever is unusual is left to ordinary
 * iterations too. */
#include "list.h"
#include "machine.h"

#include <stdlib.h>

enum { MAX_LANES = 16 };

/* A loop first runs this often as it is, since most are short. */
enum { TRIPS_BEFORE_LANES = 4, TRIPS_BEFORE_BYTE_SEARCH = 12 };

struct lanes {
    const struct lane_loop *loop;
    unsigned count;
    /* For each step, in the first iteration that is skipped. */
    struct first {
        value result, address;
    } firsts[MAX_LANE_STEPS];

    const struct lane_step *step; /* being lowered */
    value iteration;              /* of the first lane, counted from that one */
    value doubtful;               /* NULL, or the lanes that are to be left to ordinary iterations */
    value stored[MAX_LANE_STEPS]; /* all stores wait until it is clear that there are none */
};

LLVMTypeRef in_lanes(const machine *m, LLVMTypeRef type)
{
    return m->lanes ? LLVMVectorType(type, m->lanes->count) : type;
}

static value lane_numbers(unsigned count, int64_t first, int64_t step, LLVMTypeRef type)
{
    value numbers[MAX_LANES];
    for (unsigned k = 0; k < count; k++) numbers[k] = LLVMConstInt(type, first + k * step, true);
    return LLVMConstVector(numbers, count);
}

static value shuffle(machine *m, value v, unsigned count, int first, int step)
{
    return LLVMBuildShuffleVector(m->ir, v, v, lane_numbers(count, first, step, m->mod->i32), "");
}

value splat(machine *m, value v, unsigned count)
{
    value one = LLVMBuildInsertElement(m->ir, LLVMConstNull(LLVMVectorType(LLVMTypeOf(v), count)), v,
                                       LLVMConstNull(m->mod->i32), "");
    return shuffle(m, one, count, 0, 0);
}

value in_each_lane(machine *m, value v) { return m->lanes ? splat(m, v, m->lanes->count) : v; }

static value times(machine *m, value a, int64_t n) { return mul(m, a, constant(m, n)); }
static value least(machine *m, value a, value b) { return a ? choose(m, compare(m, BELOW, a, b), a, b) : b; }
static struct first *first_of(struct lanes *l, const struct lane_step *s)
{
    return &l->firsts[s - l->loop->steps];
}

/* ---- How far the lanes may go ---- */

/* The address at which the access of a step for `count` iterations from `iteration` begins. */
static value lowest_address(machine *m, struct lanes *l, const struct lane_step *s, value iteration,
                            value count)
{
    if (s->stride < 0) iteration = add(m, iteration, add(m, count, constant(m, -1)));
    return add(m, first_of(l, s)->address, times(m, iteration, s->stride));
}

static value room_in_page(machine *m, const struct lane_step *s, value address)
{
    value bytes = s->stride > 0 ? sub(m, constant(m, 0), address) : sub(m, address, constant(m, s->stride));
    return shift_right(m, 64, false, bit_and(m, bytes, constant(m, RVBOX_PAGE_SIZE - 1)),
                       constant(m, __builtin_ctz(access_size(s->step->insn))));
}

/* The operands were apart, or just met, in the iteration before. */
static value room_before_exit(machine *m, const struct lane_step *s)
{
    struct insn i = s->step->insn;
    value moving = x(m, s->counts_rs2 ? i.rs2 : i.rs1), other = x(m, s->counts_rs2 ? i.rs1 : i.rs2);
    value stride = constant(m, abs(s->stride)), one = constant(m, 1);
    value distance = add(m, s->stride > 0 ? sub(m, other, moving) : sub(m, moving, other), stride);
    distance = zext(m, s->counts_word ? 32 : 64, distance);
    return LLVMBuildUDiv(m->ir, sub(m, distance, least(m, distance, one)), stride, "");
}

/* Goes through the steps that do not vary, for one iteration. Gives how many can go by with no exit that
 * counts and no new page. */
static value survey(machine *m, struct lanes *l)
{
    value room = NULL;
    FOR_EACH (s, l->loop->steps) {
        struct insn i = s->step->insn;
        struct first *first = first_of(l, s);
        if (insn_accesses(i)) first->address = add(m, x(m, i.rs1), constant(m, i.imm));
        if (insn_accesses(i) && s->stride) room = least(m, room, room_in_page(m, s, first->address));
        if (s->exit == EXIT_COUNTS) room = least(m, room, room_before_exit(m, s));
        if (s->result.kind == SHAPE_VARYING || !insn_writes(i)) continue;
        lower_steps(m, s->step, s->step + 1, 0);
        first->result = i.format == FORMAT_F_LOAD ? f_low(m, insn_bits(i), i.rd).exact : x(m, i.rd);
    }
    return room;
}

/* Whether the lanes would change the order of two accesses to the same byte. The first is not a fixed one. */
static value depends(machine *m, struct lanes *l, const struct lane_step *a, const struct lane_step *b,
                     value room)
{
    if (b->stride == a->stride && b < a && !insn_stores(b->step->insn)) {
        value lead = sub(m, first_of(l, a)->address, first_of(l, b)->address);
        lead = bit_and(m, times(m, lead, a->stride > 0 ? 1 : -1), alias_mask(m));
        return compare(m, BELOW, add(m, lead, constant(m, -1)), constant(m, l->count * abs(a->stride) - 1));
    }
    value zero = constant(m, 0), count = b->stride == a->stride ? constant(m, l->count) : room;
    value size = b->stride ? times(m, count, abs(b->stride)) : constant(m, access_size(b->step->insn));
    return ranges_overlap(m, lowest_address(m, l, a, zero, count), times(m, count, abs(a->stride)),
                          lowest_address(m, l, b, zero, count), size, alias_mask(m));
}

static value is_refused(machine *m, struct lanes *l, value room)
{
    value refused = compare(m, BELOW, room, constant(m, l->count));
    /* What only another thread's stores could show: the order of two loads, an early exit that an ordinary
     * iteration takes and its lane did not, or a dependency that the lanes lack. */
    value in_company = constant(m, l->loop->keeps_old_values || m->job->host->reorders_loads);
    FOR_EACH (later, l->loop->steps)
        for (const struct lane_step *earlier = l->loop->steps; earlier < later; earlier++) {
            struct insn a = later->step->insn, b = earlier->step->insn;
            if (!insn_accesses(a) || !insn_accesses(b) || (!later->stride && !earlier->stride)) continue;
            value *verdict = insn_stores(a) || insn_stores(b) ? &refused : &in_company;
            *verdict = bit_or(m, *verdict,
                              later->stride ? depends(m, l, later, earlier, room)
                                            : depends(m, l, earlier, later, room));
        }
    return bit_or(m, refused, bit_and(m, in_company, bit_xor(m, is_alone(m), constant(m, 1))));
}

/* ---- The lanes ---- */

static value in_memory_order(machine *m, const struct lanes *l, value v)
{
    return l->step->stride > 0 ? v : shuffle(m, v, l->count, (int)l->count - 1, -1);
}

value lanes_load(machine *m, LLVMTypeRef type)
{
    struct lanes *l = m->lanes;
    m->lanes = NULL;
    value v = access_load(m, type, lowest_address(m, l, l->step, l->iteration, constant(m, l->count)), 0);
    m->lanes = l;
    return in_memory_order(m, l, v);
}

void lanes_store(machine *m, value v)
{
    struct lanes *l = m->lanes;
    l->stored[l->step - l->loop->steps] = in_memory_order(m, l, v);
}

void lanes_doubt(machine *m, value condition)
{
    struct lanes *l = m->lanes;
    l->doubtful = l->doubtful ? LLVMBuildOr(m->ir, l->doubtful, condition, "") : condition;
}

/* Gives a register the values of something steady, from what it is in the first iteration. */
static void spread(machine *m, unsigned r, value first, struct shape shape)
{
    struct lanes *l = m->lanes;
    value v = in_each_lane(m, first);
    if (r >= FIRST_F) {
        unsigned bits = LLVMTypeOf(first) == m->mod->f32 ? 32 : 64;
        return set_f(m, bits, r - FIRST_F, (fvalue){ v, v, -1 });
    }
    if (shape.stride) {
        value iterations = add(m, in_each_lane(m, l->iteration), lane_numbers(l->count, 0, 1, m->mod->i64));
        v = sext(m, shape.is_word ? 32 : 64, add(m, v, times(m, iterations, shape.stride)));
    }
    set_x(m, r, v);
}

static void lower_body(machine *m, struct lanes *l)
{
    const struct lane_step *end = l->loop->steps + arrlen(l->loop->steps);
    for (const struct lane_step *s = l->loop->steps; s < end; s++) {
        const struct step *from = s->step;
        l->step = s;
        if (s->exit == EXIT_COUNTS || from->insn.op == OP_jal) continue;
        if (first_of(l, s)->result) {
            spread(m, first_register(from->writes), first_of(l, s)->result, s->result);
            continue;
        }
        while (from->role == ROLE_GUARD && s->step->role != ROLE_JOIN) s++;
        if (s->result.kind == SHAPE_STEADY && !s->exit) continue; /* it writes x0 */
        lower_steps(m, from, s->step + 1, 0);
        if (s->exit)
            lanes_doubt(m, s->leaves_if_taken ? m->condition : LLVMBuildNot(m->ir, m->condition, ""));
    }
}

static void store_all(machine *m, struct lanes *l)
{
    FOR_EACH (s, l->loop->steps) {
        value v = l->stored[s - l->loop->steps];
        m->step = s->step;
        if (v) access_store(m, v, lowest_address(m, l, s, l->iteration, constant(m, l->count)), 0);
    }
}

static const char *const gatherings[] = {
    [GATHER_SUM] = "llvm.vector.reduce.add",  [GATHER_XOR] = "llvm.vector.reduce.xor",
    [GATHER_OR] = "llvm.vector.reduce.or",    [GATHER_AND] = "llvm.vector.reduce.and",
    [GATHER_MAX] = "llvm.vector.reduce.smax", [GATHER_MAXU] = "llvm.vector.reduce.umax",
    [GATHER_MIN] = "llvm.vector.reduce.smin", [GATHER_MINU] = "llvm.vector.reduce.umin",
};

static unsigned lane_bits(struct reduction r) { return r.wraps || !r.gathers_wide ? 32 : 64; }

/* What each lane begins with. A value that the register already has is neutral to a minimum or a maximum. */
static value neutral(machine *m, struct reduction r, value initial)
{
    return low_part(m, lane_bits(r),
                    r.how >= GATHER_MAX ? in_each_lane(m, initial)
                                        : constant(m, r.how == GATHER_AND ? -1 : 0));
}

static value gathered(machine *m, struct reduction r, value initial, value lanes)
{
    LLVMTypeRef type = LLVMTypeOf(lanes);
    value all =
        sext(m, lane_bits(r), widen(m, build_intrinsic(m->mod, gatherings[r.how], &type, 1, &lanes, 1)));
    if (r.how >= GATHER_MAX) return all;
    static value (*const combine[])(machine *, value, value) = {
        [GATHER_SUM] = add, [GATHER_XOR] = bit_xor, [GATHER_OR] = bit_or, [GATHER_AND] = bit_and
    };
    return sext(m, r.wraps ? 32 : 64, combine[r.how](m, initial, all));
}

/* Runs up to `room` iterations from registers that are `initial`. Gives how many, and what they gathered. */
static value run_lanes(machine *m, struct lanes *l, value room, const value *initial, value *totals)
{
    const struct lane_loop *loop = l->loop;
    value zero = constant(m, 0), end = bit_and(m, room, constant(m, -(int)l->count)), before[FIRST_F],
          after[FIRST_F];
    LLVMBasicBlockRef entry = LLVMGetInsertBlock(m->ir), head = new_block(m), sure = new_block(m),
                      done = new_block(m);
    m->lanes = l;
    FOR_EACH_REGISTER (r, loop->gatherers) before[r] = neutral(m, loop->reductions[r], initial[r]);
    LLVMBuildBr(m->ir, head);
    LLVMPositionBuilderAtEnd(m->ir, head);
    l->iteration = phi(m, &zero, &entry, 1);
    FOR_EACH_REGISTER (r, loop->gatherers) before[r] = phi(m, &before[r], &entry, 1);
    FOR_EACH_REGISTER (r, loop->gatherers)
        set_x(m, r, sext(m, lane_bits(loop->reductions[r]), widen(m, before[r])));
    FOR_EACH_REGISTER (r, loop->inductions | loop->invariants)
        spread(m, r, initial[r], loop->carried[r < FIRST_F ? r : 0]);
    lower_body(m, l);
    FOR_EACH_REGISTER (r, loop->gatherers) after[r] = low_part(m, lane_bits(loop->reductions[r]), x(m, r));
    m->lanes = NULL;

    value doubts =
        l->doubtful ? LLVMBuildBitCast(m->ir, l->doubtful, LLVMIntTypeInContext(m->mod->llvm, l->count), "")
                    : zero;
    branch_with_odds(m, LLVMBuildIsNull(m->ir, doubts, ""), sure, done, loop->is_search ? .7 : 1 - RARE_ODDS);
    LLVMPositionBuilderAtEnd(m->ir, sure);
    store_all(m, l);
    value next = add(m, l->iteration, constant(m, l->count));
    LLVMAddIncoming(l->iteration, &next, &sure, 1);
    FOR_EACH_REGISTER (r, loop->gatherers) LLVMAddIncoming(before[r], &after[r], &sure, 1);
    branch_with_odds(m, truth(m, compare(m, NOT_EQUAL, next, end)), head, done, .95);

    LLVMPositionBuilderAtEnd(m->ir, done);
    LLVMBasicBlockRef ways[] = { head, sure };
    value count = phi(m, (value[]){ l->iteration, next }, ways, 2);
    doubts = phi(m, (value[]){ doubts, LLVMConstNull(LLVMTypeOf(doubts)) }, ways, 2);
    FOR_EACH_REGISTER (r, loop->gatherers) totals[r] = phi(m, (value[]){ before[r], after[r] }, ways, 2);
    FOR_EACH_REGISTER (r, loop->gatherers)
        totals[r] = gathered(m, loop->reductions[r], initial[r], totals[r]);
    if (!loop->is_search) return count;
    /* The iteration before the one that leaves runs again. */
    doubts = widen(m, doubts);
    count = add(m, count, choose(m, compare(m, EQUAL, doubts, zero), zero, trailing_zeros(m, 64, doubts)));
    return sub(m, count, least(m, count, constant(m, 1)));
}

/* ---- The loop ---- */

static value counter_after(machine *m, const struct lane_loop *loop, value iterations)
{
    return add(m, x(m, loop->counter), times(m, iterations, loop->carried[loop->counter].stride));
}

value lanes_first_stop(machine *m, const struct lane_loop *loop)
{
    return counter_after(
        m, loop,
        constant(m, loop->is_search && loop->widest == 1 ? TRIPS_BEFORE_BYTE_SEARCH : TRIPS_BEFORE_LANES));
}

/* Gives whether lanes cannot stand for them: a single that is stored is not boxed, or a word is not extended.
 */
static value fetch_initial(machine *m, const struct lane_loop *loop, value *initial)
{
    value differs = constant(m, 0);
    FOR_EACH_REGISTER (r, (loop->inductions | loop->invariants | loop->gatherers) & X_REGISTERS)
        initial[r] = x(m, r);
    FOR_EACH_REGISTER (r, loop->gatherers)
        if (loop->reductions[r].wraps ||
            (loop->reductions[r].how >= GATHER_MAX && !loop->reductions[r].gathers_wide))
            differs = bit_or(m, differs, is_no_word(m, initial[r]));
    FOR_EACH (s, loop->steps) {
        struct insn i = s->step->insn;
        FOR_EACH_REGISTER (r, insn_reads(i) & loop->invariants & F_REGISTERS) {
            initial[r] = register_view(m, r, insn_float_bits_read(i) == 32 ? VIEW_SINGLE_EXACT : VIEW_RAW);
            if (i.op != OP_fsw) continue;
            value low = f_to_bits(m, 32, f_low(m, 32, i.rs2));
            differs = bit_or(m, differs, compare(m, NOT_EQUAL, low, f_to_bits(m, 32, f(m, 32, i.rs2))));
        }
    }
    return differs;
}

value lanes_skip_ahead(machine *m, const struct lane_loop *loop)
{
    unsigned count = vector_size(m) / loop->widest;
    struct lanes l = { .loop = loop, .count = count < MAX_LANES ? count : MAX_LANES };
    value initial[REGISTER_COUNT], ends[2][FIRST_F], flag_bound = m->flag_bound;
    value differs = fetch_initial(m, loop, initial);
    struct held held = m->held;
    m->flag_bound = NULL; /* the ordinary iteration has seen to it */

    value room = survey(m, &l);
    for (int r = 0; r < FIRST_F; r++)
        ends[0][r] = ends[1][r] = loop->gatherers & one_register(r) ? initial[r] : constant(m, 0);
    struct fork fork = fork_with_odds(m, truth(m, bit_or(m, differs, is_refused(m, &l, room))), .3);
    fork_switch(m, &fork);
    ends[1][0] = run_lanes(m, &l, room, initial, ends[1]); /* x0 stands for the iterations */
    fork_close_all(m, fork, ends[0], ends[1], FIRST_F);

    m->flag_bound = flag_bound;
    m->held = held;
    value stop = counter_after(m, loop, add(m, room, constant(m, 1)));
    FOR_EACH_REGISTER (r, loop->gatherers) set_x(m, r, ends[0][r]);
    FOR_EACH_REGISTER (r, loop->inductions) {
        value moved = add(m, x(m, r), times(m, ends[0][0], loop->carried[r].stride));
        set_x(m, r, sext(m, loop->carried[r].is_word ? 32 : 64, moved));
    }
    return stop;
}
