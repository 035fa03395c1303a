/* Emits the vector form of a loop that analyze/vectorize.c has found.
 *
 * The vector form runs on the loop's back edge, so a scalar iteration has just gone the whole way. That has
 * shown that the page of each access does not fault, and the vector form stays within those pages. At least
 * one scalar iteration follows it, and gives the scratch registers their values. Whatever is unusual is left
 * to scalar iterations too. */
#include "aot/list.h"
#include "aot/lower/branches.h"
#include "aot/lower/float.h"
#include "aot/lower/integer.h"
#include "aot/lower/memory.h"
#include "aot/lower/registers.h"
#include "aot/lower/steps.h"

#include <stdlib.h>

enum { MAX_LANES = 16 };

/* A loop first runs this often as it is, since most are short. */
enum { TRIPS_BEFORE_VECTORS = 4, TRIPS_BEFORE_BYTE_SEARCH = 12 };

struct vector_form {
    const struct vector_loop *loop;
    unsigned count;
    /* For each step, in the first iteration of the vector form. */
    struct first {
        value result, address;
    } firsts[MAX_VECTOR_STEPS];

    value iteration;                /* of the first lane, counted from that one */
    value stored[MAX_VECTOR_STEPS]; /* all stores wait until it is clear that no lane is slow */
};

static value lane_numbers(unsigned count, int64_t first, int64_t step, LLVMTypeRef type)
{
    value numbers[MAX_LANES];
    for (unsigned k = 0; k < count; k++) numbers[k] = LLVMConstInt(type, first + k * step, true);
    return LLVMConstVector(numbers, count);
}

static value times(machine *m, value a, int64_t n) { return mul(m, a, constant(m, n)); }
static value least(machine *m, value a, value b) { return a ? choose(m, compare(m, BELOW, a, b), a, b) : b; }
static struct first *first_of(struct vector_form *l, const struct vector_step *s)
{
    return &l->firsts[s - l->loop->steps];
}

/* ---- How far the vector form may go ---- */

/* The address at which the access of a step for `count` iterations from `iteration` begins. */
static value lowest_address(machine *m, struct vector_form *l, const struct vector_step *s, value iteration,
                            value count)
{
    if (s->stride < 0) iteration = add(m, iteration, add(m, count, constant(m, -1)));
    return add(m, first_of(l, s)->address, times(m, iteration, s->stride));
}

static value room_in_page(machine *m, const struct vector_step *s, value address)
{
    value bytes = s->stride > 0 ? sub(m, constant(m, 0), address) : sub(m, address, constant(m, s->stride));
    return shift_right(m, 64, false, bit_and(m, bytes, constant(m, RVBOX_PAGE_SIZE - 1)),
                       constant(m, __builtin_ctz(access_size(s->step->insn))));
}

/* How many more iterations run before a counted exit is taken. It was not taken in the previous one. */
static value room_before_exit(machine *m, const struct vector_step *s)
{
    struct insn i = s->step->insn;
    value moving = x(m, s->counts_rs2 ? i.rs2 : i.rs1), other = x(m, s->counts_rs2 ? i.rs1 : i.rs2);
    value stride = constant(m, abs(s->stride)), one = constant(m, 1);
    value distance = add(m, s->stride > 0 ? sub(m, other, moving) : sub(m, moving, other), stride);
    distance = zext(m, s->counts_word ? 32 : 64, distance);
    return LLVMBuildUDiv(m->ir, sub(m, distance, least(m, distance, one)), stride, "");
}

/* Runs the affine steps for one iteration. Gives how many iterations can go by before a counted exit or a new
 * page. */
static value measure_room(machine *m, struct vector_form *l)
{
    value room = NULL;
    FOR_EACH (s, l->loop->steps) {
        struct insn i = s->step->insn;
        struct first *first = first_of(l, s);
        if (insn_accesses(i)) first->address = add(m, x(m, i.rs1), constant(m, i.imm));
        if (insn_accesses(i) && s->stride) room = least(m, room, room_in_page(m, s, first->address));
        if (s->exit == EXIT_COUNTED) room = least(m, room, room_before_exit(m, s));
        if (s->result.kind == SHAPE_VARYING || !insn_writes(i)) continue;
        lower_steps(m, s->step, s->step + 1, 0);
        first->result = i.format == FORMAT_F_LOAD ? f_low(m, insn_bits(i), i.rd).exact : x(m, i.rd);
    }
    return room;
}

/* Whether the vector form would change the order of two accesses to the same byte. The first is not a fixed
 * one. */
static value depends(machine *m, struct vector_form *l, const struct vector_step *a,
                     const struct vector_step *b, value room)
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

static value is_refused(machine *m, struct vector_form *l, value room)
{
    value refused = compare(m, BELOW, room, constant(m, l->count));
    /* What only another thread's stores could show: the order of two loads, an early exit that a scalar
     * iteration takes and its lane did not, or a dependency that the vector form lacks. */
    value must_be_alone = constant(m, l->loop->keeps_old_values || m->job->host->reorders_loads);
    FOR_EACH (later, l->loop->steps)
        for (const struct vector_step *earlier = l->loop->steps; earlier < later; earlier++) {
            struct insn a = later->step->insn, b = earlier->step->insn;
            if (!insn_accesses(a) || !insn_accesses(b) || (!later->stride && !earlier->stride)) continue;
            value *verdict = insn_stores(a) || insn_stores(b) ? &refused : &must_be_alone;
            *verdict = bit_or(m, *verdict,
                              later->stride ? depends(m, l, later, earlier, room)
                                            : depends(m, l, earlier, later, room));
        }
    return bit_or(m, refused, bit_and(m, must_be_alone, bit_xor(m, is_alone(m), constant(m, 1))));
}

/* ---- The vector form ---- */

static value in_memory_order(machine *v, const struct vector_step *s, value lanes)
{
    if (s->stride > 0) return lanes;
    return LLVMBuildShuffleVector(v->ir, lanes, lanes, lane_numbers(v->lanes, v->lanes - 1, -1, v->mod->i32),
                                  "");
}

/* The scalar machine `m` has the address, and the vector machine `v` the data. */
static void lower_access(machine *m, machine *v, struct vector_form *l, const struct vector_step *s)
{
    struct insn i = s->step->insn;
    unsigned bits = insn_bits(i);
    if (insn_stores(i)) {
        value data = insn_has(i, F_RS2) ? exact(v, f(v, bits, i.rs2)) : low_part(v, bits, x(v, i.rs2));
        l->stored[s - l->loop->steps] = in_memory_order(v, s, data);
        return;
    }
    m->step = s->step;
    value address = lowest_address(m, l, s, l->iteration, constant(m, l->count));
    value data = in_memory_order(
        v, s, access_load(m, insn_has(i, F_RD) ? float_type(v, bits) : integer(v, bits), address, 0));
    if (insn_has(i, F_RD))
        set_f(v, bits, i.rd, exactly(data));
    else
        set_x(v, i.rd, (insn_has(i, UNSIGNED) ? zext : sext)(v, bits, to_i64(v, data)));
}

/* Gives a register the lanes of an affine value, from what it is in the first iteration. */
static void spread(machine *v, const struct vector_form *l, unsigned r, value first, struct shape shape)
{
    value lanes = in_each_lane(v, first);
    if (r >= FIRST_F)
        return set_f(v, LLVMTypeOf(first) == v->mod->f32 ? 32 : 64, r - FIRST_F, exactly(lanes));
    if (shape.stride) {
        value iterations = add(v, in_each_lane(v, l->iteration), lane_numbers(l->count, 0, 1, v->mod->i64));
        lanes = sext(v, shape.is_word ? 32 : 64, add(v, lanes, times(v, iterations, shape.stride)));
    }
    set_x(v, r, lanes);
}

static void lower_body(machine *m, machine *v, struct vector_form *l)
{
    const struct vector_step *end = l->loop->steps + arrlen(l->loop->steps);
    for (const struct vector_step *s = l->loop->steps; s < end; s++) {
        const struct step *from = s->step;
        if (s->exit == EXIT_COUNTED || from->insn.op == OP_jal) continue;
        if (first_of(l, s)->result) {
            spread(v, l, first_register(from->writes), first_of(l, s)->result, s->result);
            continue;
        }
        while (from->role == ROLE_GUARD && s->step->role != ROLE_JOIN) s++;
        if (s->result.kind == SHAPE_AFFINE && !s->exit) continue; /* it writes x0 */
        if (insn_accesses(from->insn))
            lower_access(m, v, l, s);
        else
            lower_steps(v, from, s->step + 1, 0);
        if (s->exit)
            add_slow_lanes(v, s->exits_if_taken ? v->condition : LLVMBuildNot(v->ir, v->condition, ""));
    }
}

static void store_all(machine *m, struct vector_form *l)
{
    FOR_EACH (s, l->loop->steps) {
        value data = l->stored[s - l->loop->steps];
        m->step = s->step;
        if (data) access_store(m, data, lowest_address(m, l, s, l->iteration, constant(m, l->count)), 0);
    }
}

static const char *const reduce_intrinsics[] = {
    [REDUCE_SUM] = "llvm.vector.reduce.add",  [REDUCE_XOR] = "llvm.vector.reduce.xor",
    [REDUCE_OR] = "llvm.vector.reduce.or",    [REDUCE_AND] = "llvm.vector.reduce.and",
    [REDUCE_MAX] = "llvm.vector.reduce.smax", [REDUCE_MAXU] = "llvm.vector.reduce.umax",
    [REDUCE_MIN] = "llvm.vector.reduce.smin", [REDUCE_MINU] = "llvm.vector.reduce.umin",
};

static unsigned lane_bits(struct reduction r) { return r.wraps || !r.has_wide_operand ? 32 : 64; }

/* What each lane begins with. A value that the register already has is neutral to a minimum or a maximum. */
static value neutral(machine *m, struct reduction r, value initial)
{
    return low_part(m, lane_bits(r),
                    r.how >= REDUCE_MAX ? in_each_lane(m, initial)
                                        : constant(m, r.how == REDUCE_AND ? -1 : 0));
}

static value reduced(machine *m, struct reduction r, value initial, value lanes)
{
    LLVMTypeRef type = LLVMTypeOf(lanes);
    value all = sext(m, lane_bits(r),
                     to_i64(m, build_intrinsic(m->mod, reduce_intrinsics[r.how], &type, 1, &lanes, 1)));
    if (r.how >= REDUCE_MAX) return all;
    static value (*const combine[])(machine *, value, value) = {
        [REDUCE_SUM] = add, [REDUCE_XOR] = bit_xor, [REDUCE_OR] = bit_or, [REDUCE_AND] = bit_and
    };
    return sext(m, r.wraps ? 32 : 64, combine[r.how](m, initial, all));
}

/* Runs up to `room` iterations from registers that are `initial`. Gives how many, and the accumulators'
 * totals. */
static value run_vector_form(machine *m, struct vector_form *l, value room, const value *initial,
                             value *totals)
{
    const struct vector_loop *loop = l->loop;
    value zero = constant(m, 0), end = bit_and(m, room, constant(m, -(int)l->count)), before[FIRST_F],
          after[FIRST_F];
    LLVMBasicBlockRef entry = LLVMGetInsertBlock(m->ir), head = new_block(m), sure = new_block(m),
                      again = new_block(m), done = new_block(m);
    machine vector = *m, *v = &vector;
    v->lanes = l->count;
    FOR_EACH_REGISTER (r, loop->accumulators) before[r] = neutral(v, loop->reductions[r], initial[r]);
    LLVMBuildBr(m->ir, head);
    LLVMPositionBuilderAtEnd(m->ir, head);
    l->iteration = phi(m, &zero, &entry, 1);
    FOR_EACH_REGISTER (r, loop->accumulators) before[r] = phi(m, &before[r], &entry, 1);
    FOR_EACH_REGISTER (r, loop->accumulators)
        set_x(v, r, sext(v, lane_bits(loop->reductions[r]), to_i64(v, before[r])));
    FOR_EACH_REGISTER (r, loop->inductions | loop->invariants)
        spread(v, l, r, initial[r], loop->carried[r < FIRST_F ? r : 0]);
    lower_body(m, v, l);
    FOR_EACH_REGISTER (r, loop->accumulators) after[r] = low_part(v, lane_bits(loop->reductions[r]), x(v, r));

    value slow = v->slow_lanes ? LLVMBuildBitCast(m->ir, v->slow_lanes, integer(m, l->count), "") : zero;
    branch_with_odds(m, LLVMBuildIsNull(m->ir, slow, ""), sure, done, loop->is_search ? .7 : 1 - RARE_ODDS);
    LLVMPositionBuilderAtEnd(m->ir, sure);
    store_all(m, l);
    value next = add(m, l->iteration, constant(m, l->count));
    LLVMAddIncoming(l->iteration, &next, &again, 1);
    FOR_EACH_REGISTER (r, loop->accumulators) LLVMAddIncoming(before[r], &after[r], &again, 1);
    branch_with_odds(m, truth(m, compare(m, NOT_EQUAL, next, end)), again, done, .95);
    LLVMPositionBuilderAtEnd(m->ir, again);
    branch_with_odds(m, m->job->host->safepoint_fails(m), done, head, RARE_ODDS);

    LLVMPositionBuilderAtEnd(m->ir, done);
    LLVMBasicBlockRef ways[] = { head, sure, again };
    value count = phi(m, (value[]){ l->iteration, next, next }, ways, 3);
    value none = LLVMConstNull(LLVMTypeOf(slow));
    slow = phi(m, (value[]){ slow, none, none }, ways, 3);
    FOR_EACH_REGISTER (r, loop->accumulators)
        totals[r] = phi(m, (value[]){ before[r], after[r], after[r] }, ways, 3);
    FOR_EACH_REGISTER (r, loop->accumulators)
        totals[r] = reduced(m, loop->reductions[r], initial[r], totals[r]);
    if (!loop->is_search) return count;
    /* The iteration before the one that leaves runs again. */
    slow = to_i64(m, slow);
    count = add(m, count, choose(m, compare(m, EQUAL, slow, zero), zero, trailing_zeros(m, 64, slow)));
    return sub(m, count, least(m, count, constant(m, 1)));
}

/* ---- The loop ---- */

static value counter_after(machine *m, const struct vector_loop *loop, value iterations)
{
    return add(m, x(m, loop->counter), times(m, iterations, loop->carried[loop->counter].stride));
}

value vector_loop_first_stop(machine *m, const struct vector_loop *loop)
{
    return counter_after(
        m, loop,
        constant(m, loop->is_search && loop->widest == 1 ? TRIPS_BEFORE_BYTE_SEARCH : TRIPS_BEFORE_VECTORS));
}

/* Reads the registers that the loop starts with. Gives nonzero if the vector form cannot represent them: a
 * stored single is not NaN-boxed, or a 32-bit accumulator is not sign-extended. */
static value fetch_initial(machine *m, const struct vector_loop *loop, value *initial)
{
    value differs = constant(m, 0);
    FOR_EACH_REGISTER (r, (loop->inductions | loop->invariants | loop->accumulators) & X_REGISTERS)
        initial[r] = x(m, r);
    FOR_EACH_REGISTER (r, loop->accumulators)
        if (loop->reductions[r].wraps ||
            (loop->reductions[r].how >= REDUCE_MAX && !loop->reductions[r].has_wide_operand))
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

value vector_loop_run(machine *m, const struct vector_loop *loop)
{
    unsigned count = m->job->vector_size / loop->widest;
    struct vector_form l = { .loop = loop, .count = count < MAX_LANES ? count : MAX_LANES };
    value initial[REGISTER_COUNT], ends[2][FIRST_F];
    value differs = fetch_initial(m, loop, initial);
    machine scratch = *m;
    scratch.flag_bound = NULL; /* the scalar iteration has raised the bound */

    value room = measure_room(&scratch, &l);
    for (int r = 0; r < FIRST_F; r++)
        ends[0][r] = ends[1][r] = loop->accumulators & one_register(r) ? initial[r] : constant(m, 0);
    struct diamond diamond = diamond_with_odds(m, truth(m, bit_or(m, differs, is_refused(m, &l, room))), .3);
    diamond_else(m, &diamond);
    ends[1][0] = run_vector_form(&scratch, &l, room, initial, ends[1]); /* x0 stands for the iterations */
    diamond_close_all(m, diamond, ends[0], ends[1], FIRST_F);

    value stop = counter_after(m, loop, add(m, room, constant(m, 1)));
    FOR_EACH_REGISTER (r, loop->accumulators) set_x(m, r, ends[0][r]);
    FOR_EACH_REGISTER (r, loop->inductions) {
        value moved = add(m, x(m, r), times(m, ends[0][0], loop->carried[r].stride));
        set_x(m, r, sext(m, loop->carried[r].is_word ? 32 : 64, moved));
    }
    return stop;
}
