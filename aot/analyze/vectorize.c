#include "aot/analyze/vectorize.h"

#include "aot/list.h"

#include <stdlib.h>

enum { MAX_STRIDE = 1 << 20 };

static const struct shape VARYING = { .kind = SHAPE_VARYING };

static bool is_fixed(struct shape s) { return s.kind == SHAPE_AFFINE && !s.stride; }

/* Whether the lowering of an instruction is straight code that works on vectors too. */
static bool is_lanewise(struct insn i)
{
    if (!insn_has(i, LANEWISE)) return false;
    if (i.op == OP_jal) return !i.rd;
    if (i.format == FORMAT_F_PICK) return i.rs1 == i.rs2;
    return !insn_has(i, ROUNDS) || insn_has(i, EXACT) ||
           i.rm == (i.format == FORMAT_F_TO_X ? ROUND_ZERO : ROUND_DYNAMIC);
}

static bool list_steps(const struct graph *g, const struct merges *merges, int32_t header,
                       struct vector_loop *loop)
{
    int back_edges = 0; /* a second would come by way of an inner loop */
    FOR_EACH (from, g->blocks[header].predecessors) back_edges += *from >= header;
    if (back_edges > 1) return false;
    int32_t index = header;
    do {
        const struct block *b = &g->blocks[index];
        if (b->ending != END_FALL && b->ending != END_BRANCH) return false;
        if (index != header && (b->is_header || arrlen(b->predecessors) > 1)) return false;
        for (uint32_t k = b->first_step; k < b->first_step + b->step_count; k++) {
            const struct step *s = &g->steps[k];
            if ((s->role != ROLE_JOIN && !is_lanewise(s->insn)) || s->raises_nothing ||
                arrlen(loop->steps) == MAX_VECTOR_STEPS || merges->steps[k].piece_of != NO_GROUP ||
                s->writes & ALWAYS_STORED)
                return false;
            arrput(loop->steps, ((struct vector_step){ .step = s }));
        }
        index = b->successors[0];
        if (b->ending == END_FALL) continue;
        bool exits_if_taken = g->blocks[index].loop == header;
        if (exits_if_taken == (g->blocks[b->successors[1]].loop == header)) return false;
        arrlast(loop->steps).exit = EXIT_DATA_DEPENDENT;
        arrlast(loop->steps).exits_if_taken = exits_if_taken;
        index = b->successors[!exits_if_taken];
    } while (index != header);
    return true;
}

/* What a register held when the iteration began, plus a number. The root is 0 for anything else. */
struct origin {
    uint8_t root;
    bool is_word;
    int32_t offset;
};

static void trace_origins(const struct vector_loop *loop, struct origin *x)
{
    for (unsigned r = 0; r < FIRST_F; r++) x[r] = (struct origin){ .root = r };
    FOR_EACH (l, loop->steps) {
        struct insn i = l->step->insn;
        if (!(insn_writes(i) & X_REGISTERS)) continue;
        struct origin from = x[insn_copies(i) >= 0 ? insn_copies(i) : i.rs1];
        bool adds = i.op == OP_addiw || (i.op == OP_addi && !from.is_word);
        if (l->step->role != ROLE_PLAIN || (!adds && insn_copies(i) < 0)) from.root = 0;
        x[i.rd] =
            (struct origin){ from.root, from.is_word || i.op == OP_addiw, from.offset + (adds ? i.imm : 0) };
    }
}

static bool sort_registers(struct vector_loop *loop)
{
    registers exposed = 0, written = 0, killed = 0, after_exit = 0;
    bool has_passed_exit = false;
    FOR_EACH (l, loop->steps) {
        const struct step *s = l->step;
        exposed |= s->reads & ~killed;
        written |= s->writes;
        if (has_passed_exit) after_exit |= s->writes;
        has_passed_exit |= l->exit;
        if (s->role == ROLE_PLAIN) killed |= s->writes;
        if (s->role == ROLE_JOIN) exposed |= written & ~(killed |= s->in_both_arms);
    }
    if (exposed & written & F_REGISTERS) return false;
    loop->invariants = exposed & ~written;

    struct origin x[FIRST_F];
    trace_origins(loop, x);
    FOR_EACH_REGISTER (r, written & X_REGISTERS) {
        struct origin root = x[x[r].root];
        if (x[r].root && root.root == x[r].root && root.offset && (x[r].is_word || !root.is_word)) {
            loop->carried[r] = (struct shape){ .stride = root.offset, .is_word = x[r].is_word };
            loop->inductions |= one_register(r);
            if (x[r].root == r && !x[r].is_word) loop->counter = r;
        } else if (exposed & one_register(r)) {
            loop->carried[r] = VARYING;
            loop->accumulators |= one_register(r);
            if (!(loop->reductions[r] = reduction_find(loop, r, exposed & written)).how) return false;
        }
    }
    loop->keeps_old_values = after_exit & ~loop->inductions;
    return loop->counter;
}

static struct shape shape_of_result(const struct step *s, const struct shape *x)
{
    struct insn i = s->insn;
    if (s->role != ROLE_PLAIN || insn_has(i, F_RD | F_RS1) || insn_accesses(i)) return VARYING;
    if (insn_copies(i) >= 0) return x[insn_copies(i)];
    struct shape a = x[i.rs1], b = x[i.rs2], result = { .is_loaded = a.is_loaded || b.is_loaded };
    if (is_fixed(a) && is_fixed(b)) return result;
    result.is_word = insn_bits(i) == 32;
    if (a.kind || b.kind || (!result.is_word && (a.is_word || b.is_word))) return VARYING;
    int64_t stride;
    switch (i.op) {
    case OP_addi:
    case OP_addiw:
    case OP_add:
    case OP_addw: stride = a.stride + b.stride; break;
    case OP_sub:
    case OP_subw: stride = a.stride - b.stride; break;
    case OP_slli: stride = a.stride * (INT64_C(1) << (i.imm < 32 ? i.imm : 32)); break;
    case OP_sh1add: stride = a.stride * 2 + b.stride; break;
    case OP_sh2add: stride = a.stride * 4 + b.stride; break;
    case OP_sh3add: stride = a.stride * 8 + b.stride; break;
    default: return VARYING;
    }
    result.stride = (int32_t)stride;
    result.is_word &= stride != 0;
    return labs(stride) < MAX_STRIDE ? result : VARYING;
}

/* An exit counts if one operand moves towards the other, and the loop goes on at least until they meet. */
static void classify_exit(struct vector_step *l, const struct shape *x)
{
    struct insn i = l->step->insn;
    l->counts_rs2 = is_fixed(x[i.rs1]);
    struct shape moving = x[l->counts_rs2 ? i.rs2 : i.rs1], other = x[l->counts_rs2 ? i.rs1 : i.rs2];
    if (moving.kind || !moving.stride || !is_fixed(other) || moving.is_loaded) return;
    bool stays_while_it_holds = insn_has(i, NEGATED) == l->exits_if_taken,
         rs1_gains = (moving.stride > 0) != l->counts_rs2;
    if (insn_has(i, ORDERED) ? stays_while_it_holds != rs1_gains : stays_while_it_holds) return;
    if (moving.is_word && insn_has(i, UNSIGNED)) return;
    if (insn_has(i, ORDERED) && other.is_loaded)
        return; /* it may have changed since the last iteration passed */
    l->exit = EXIT_COUNTED;
    l->stride = moving.stride;
    l->counts_word = moving.is_word;
}

static bool classify_access(struct vector_loop *loop, struct vector_step *l, struct shape base)
{
    struct insn i = l->step->insn;
    if (base.kind || base.is_word || base.is_loaded) return false;
    l->stride = base.stride;
    if (!base.stride) {
        l->result = (struct shape){ .is_loaded = true };
        return !insn_stores(i);
    }
    if (access_size(i) > loop->widest) loop->widest = access_size(i);
    return (unsigned)abs(base.stride) == access_size(i);
}

/* Each floating-point register must be read at the width that it was written, or first read, with. */
static bool keeps_widths(struct insn i, uint8_t *widths)
{
    FOR_EACH_REGISTER (r, insn_reads(i) & F_REGISTERS) {
        if (widths[r] && widths[r] != insn_float_bits_read(i)) return false;
        widths[r] = insn_float_bits_read(i);
    }
    FOR_EACH_REGISTER (r, insn_writes(i) & F_REGISTERS) widths[r] = insn_bits(i);
    return true;
}

static bool find_shapes(struct vector_loop *loop)
{
    struct shape x[FIRST_F];
    uint8_t widths[REGISTER_COUNT] = { 0 };
    memcpy(x, loop->carried, sizeof x);
    int accesses = 0, exits = 0;
    bool has_effects = loop->accumulators;
    FOR_EACH (l, loop->steps) {
        struct insn i = l->step->insn;
        l->result = shape_of_result(l->step, x);
        if (l->exit) classify_exit(l, x);
        if (insn_accesses(i) && !classify_access(loop, l, x[i.rs1])) return false;
        if (!keeps_widths(i, widths)) return false;
        if (insn_writes(i) & X_REGISTERS) x[i.rd] = l->result;
        accesses += insn_accesses(i);
        exits += l->exit != EXIT_NONE;
        loop->is_search |= l->exit == EXIT_DATA_DEPENDENT;
        has_effects |= insn_stores(i) || insn_has(i, RAISES);
    }
    if (accesses > MAX_VECTOR_ACCESSES || !loop->widest) return false;
    return loop->is_search ? !has_effects : exits == 1 && !loop->keeps_old_values;
}

struct vector_loop vector_loop_find(const struct graph *g, const struct merges *merges, int32_t header)
{
    struct vector_loop loop = { 0 };
    if (!list_steps(g, merges, header, &loop) || !sort_registers(&loop) || !find_shapes(&loop))
        arrfree(loop.steps);
    return loop;
}
