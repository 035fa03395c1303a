/* The rules that both hosts share. */
#include "verify/function.h"

#include "support/error.h"

#include <elf.h>
#include <stdlib.h>

enum { UNREACHED = -1 };

/* ---- Accesses ---- */

static bool within(struct access a, int64_t start, int64_t end)
{
    return a.offset >= start && a.offset + a.width <= end;
}

void check_masks(struct check *c, unsigned r)
{
    c->masked |= 1u << r;
    c->masked_at[r] = c->at;
}

void check_guest(struct check *c, unsigned base, struct access a)
{
    require(c, within(a, -NATIVE_MAX_OFFSET, NATIVE_MAX_OFFSET + NATIVE_MAX_WIDTH), RULE_OFFSET);
    if (!require(c, c->masked >> base & 1, RULE_MASK)) return;
    /* No jump may land between the mask and here. */
    memset(c->landings + c->masked_at[base] + 1, 0, (c->at - c->masked_at[base]) * sizeof *c->landings);
    c->masked_at[base] = c->at;
}

#define FIELD(name) offsetof(struct context, name)

void check_context(struct check *c, struct access a)
{
    bool is_writable = within(a, FIELD(cpu), FIELD(limit)) ||
                       within(a, FIELD(reserved_tag), FIELD(flag_watch)) ||
                       within(a, FIELD(scratch), FIELD(scratch) + CONTEXT_SCRATCH_SIZE);
    bool is_readable =
        within(a, FIELD(reserved_tag), FIELD(host_sp)) || within(a, FIELD(alias_mask), FIELD(helpers));
    if (is_region(c)) {
        is_writable |= within(a, FIELD(countdown), FIELD(countdown) + sizeof(int32_t));
        is_readable |= within(a, FIELD(mask), FIELD(countdown));
    }
    require(c, is_writable || (is_readable && !a.writes), RULE_CONTEXT);
}

bool check_constant(struct check *c, struct access a)
{
    return require(c, !a.writes && within(a, -(int64_t)c->code->readable_before, c->code->size),
                   RULE_CONSTANT);
}

static bool is_item(int64_t offset, int64_t first, uint64_t size, uint32_t count)
{
    return (offset - first) / size < count && (offset - first) % size == 0;
}

void check_helper(struct check *c, int64_t offset)
{
    require(c, is_item(offset, FIELD(helpers), sizeof(uint64_t), HELPER_COUNT), RULE_SLOT);
}

/* ---- Steps ---- */

static void add_step(struct check *c, struct step step)
{
    step.at = c->at;
    step.first_edge = c->edge_count;
    step.depth = UNREACHED;
    c->steps[c->step_count++] = step;
}

static void add_edge(struct check *c, enum edge_kind kind, int64_t to, bool passes_safepoint)
{
    /* No jump may land on the entry, which the prologue covers. So 0 stands for all that is out of range. */
    c->edges[c->edge_count++] = (struct edge){ to > 0 && to < c->size ? to : 0, kind, passes_safepoint };
}

void check_frame(struct check *c, struct access a)
{
    require(c, a.offset >= 0, RULE_FRAME);
    add_step(c, (struct step){ .reach = a.offset < 0 ? 0 : a.offset + a.width });
    add_edge(c, EDGE_NEXT, 0, false);
}

void check_grows(struct check *c, int32_t bytes)
{
    add_step(c, (struct step){ .growth = bytes });
    add_edge(c, EDGE_NEXT, 0, false);
}

bool is_function_start(const struct verify_code *code, int64_t offset)
{
    const struct unit_function *first = code->functions;
    for (uint32_t count = code->function_count; count > 1; count -= count / 2)
        first += first[count / 2].native <= offset ? count / 2 : 0;
    return code->function_count && first->native == offset;
}

void check_call(struct check *c, int64_t target)
{
    require(c, is_function_start(c->code, c->entry + target), RULE_CALLEE);
}

void check_leaves(struct check *c) { add_step(c, (struct step){ .leaves = true }); }

void check_link(struct check *c, int64_t offset, bool is_call)
{
    offset -= c->code->links;
    bool is_link = is_item(offset, 0, sizeof(struct link), ROUTINE_COUNT) ||
                   is_item(offset, LINK_OTHERS, sizeof(struct link), c->code->link_count);
    require(c, is_link, RULE_SLOT);
    c->masked = 0;
    if (!is_call) return check_leaves(c);
    if (offset != ROUTINE_PAUSE * sizeof(struct link)) return;
    add_step(c, (struct step){ 0 });
    add_edge(c, EDGE_NEXT, 0, true);
}

static bool is_in_older_region(const struct check *c, int64_t target)
{
    int64_t at = c->entry + target;
    return is_region(c) && at >= 0 && target < 0 && c->code->region_targets[at / 8] >> at % 8 & 1;
}

void check_branch(struct check *c, enum branch how, int64_t target)
{
    if (target > 0 && target < c->size) {
        add_step(c, (struct step){ 0 });
        add_edge(c, EDGE_JUMP, target, how == BRANCH_IF_NO_REQUEST);
    } else {
        if (!is_in_older_region(c, target)) check_call(c, target);
        check_leaves(c);
    }
    if (how != BRANCH_ALWAYS) add_edge(c, EDGE_NEXT, 0, how == BRANCH_IF_REQUEST);
}

void check_table_jump(struct check *c, int64_t mark)
{
    add_step(c, (struct step){ 0 });
    add_edge(c, EDGE_TO_TABLE, mark, false);
}

uint32_t check_table(struct check *c, unsigned mark_size, unsigned entry_size)
{
    uint32_t first = c->at + mark_size + entry_size;
    uint64_t count = read_signed(c->bytes + c->at + mark_size, entry_size);
    add_step(c, (struct step){ .is_table = true });
    if (!require(c, first <= c->size && count <= (c->size - first) / entry_size, RULE_JUMP_TABLE))
        return c->size - c->at;
    for (uint64_t k = 0, previous = 0; k < count; k++) {
        uint64_t offset = read_signed(c->bytes + first + k * entry_size, entry_size);
        if (!k || offset != previous) add_edge(c, EDGE_JUMP, (int64_t)(first + offset), false);
        previous = offset;
    }
    return first + count * entry_size - c->at;
}

/* ---- The graph ---- */

#define FOR_EACH_EDGE(e, c, step)                                                                            \
    for (struct edge *e = (c)->edges + (step)->first_edge; e < (c)->edges + (step)[1].first_edge; e++)

/* The last step stands for the end of the function. It has no edges. */
static uint32_t follow(struct check *c, uint32_t from, struct edge e)
{
    if (e.kind == EDGE_NEXT) return from + 1;
    if (!require(c, c->landings[e.to], RULE_TARGET)) return from + 1;
    const struct step *to = &c->steps[c->landings[e.to] - 1];
    require(c, e.kind != EDGE_TO_TABLE || (to->is_table && to->at == e.to), RULE_JUMP_TABLE);
    return to - c->steps;
}

/* Finds the frame's depth at each step that can be reached, and returns how many can. */
static uint32_t walk_frames(struct check *c)
{
    uint32_t count = 1;
    c->queue[0] = 0;
    c->steps[0].depth = 0;
    for (uint32_t k = 0; k < count && !c->broken; k++) {
        const struct step *s = &c->steps[c->queue[k]];
        int64_t depth = (int64_t)s->depth + s->growth;
        c->at = s->at;
        require(c, s->at < c->size, RULE_END);
        require(c, s->reach <= (uint32_t)s->depth, RULE_FRAME);
        require(c, !s->leaves || !depth, RULE_RETURN);
        if (!require(c, depth >= 0 && depth <= NATIVE_MAX_FRAME, RULE_DEPTH)) depth = 0;
        FOR_EACH_EDGE(e, c, s)
        {
            struct step *to = &c->steps[e->to = follow(c, c->queue[k], *e)];
            if (to->depth == UNREACHED) {
                to->depth = (int32_t)depth;
                c->queue[count++] = e->to;
            }
            require(c, to->depth == depth, RULE_JOIN);
            to->waiting += !e->passes_safepoint;
        }
    }
    return count;
}

/* Without the edges that pass a safepoint, the steps must have a topological order. */
static void check_cycles(struct check *c, uint32_t reached)
{
    uint32_t count = 0;
    for (uint32_t k = 0; k < reached; k++)
        if (!c->steps[c->queue[k]].waiting) c->queue[count++] = c->queue[k];
    for (uint32_t k = 0; k < count; k++) FOR_EACH_EDGE(e, c, &c->steps[c->queue[k]])
    if (!e->passes_safepoint && !--c->steps[e->to].waiting) c->queue[count++] = e->to;
    for (uint32_t k = 0; count < reached && k < c->step_count; k++)
        if (!require(c, !c->steps[k].waiting, RULE_SAFEPOINT)) {
            c->at = c->steps[k].at;
            break;
        }
}

/* ---- A function ---- */

/* An instruction of n bytes has at most n steps and n edges. */
static bool make_room(struct check *c, struct verify_scratch *scratch)
{
    size_t count = c->size + LOOK_AHEAD;
    size_t room = count * (sizeof *c->steps + sizeof *c->edges + sizeof *c->landings + sizeof *c->queue + 1);
    if (room > scratch->room) {
        free(scratch->memory);
        scratch->memory = malloc(room);
        scratch->room = scratch->memory ? room : 0;
        if (!scratch->memory) return false;
    }
    c->steps = scratch->memory;
    c->edges = (struct edge *)(c->steps + count);
    c->queue = (uint32_t *)(c->edges + count);
    c->landings = memset(c->queue + count, 0, count * sizeof *c->landings);
    uint8_t *copy = (uint8_t *)(c->landings + count);
    memset(mempcpy(copy, c->code->bytes + c->entry, c->size), 0, LOOK_AHEAD);
    c->bytes = copy;
    return true;
}

static void check_function(struct check *c, const struct decoder *decoder)
{
    uint32_t next = is_region(c) ? decoder->region_prologue(c)
                                 : decoder->prologue(c, c->code->bytes + c->entry - decoder->lead_in);
    while (next < c->size && !c->broken) {
        c->at = next;
        c->landings[next] = c->step_count + 1;
        next += decoder->instruction(c, c->bytes + next);
    }
    require(c, next == c->size, RULE_END);
    if (c->broken) return;
    c->at = c->size;
    add_step(c, (struct step){ 0 });
    c->steps[c->step_count].first_edge = c->edge_count;
    uint32_t reached = walk_frames(c);
    if (!c->broken) check_cycles(c, reached);
}

static const struct decoder *decoder_for(const struct verify_code *code)
{
    return code->machine == EM_X86_64 ? &x86_64_decoder : &aarch64_decoder;
}

static rvbox_status verify(struct check *c, bool is_in_place, struct verify_scratch *scratch)
{
    const struct decoder *decoder = decoder_for(c->code);
    if (require(c, is_in_place && c->entry % decoder->alignment == 0 && c->size <= VERIFY_MAX_FUNCTION_SIZE,
                RULE_FUNCTION)) {
        if (!make_room(c, scratch)) return fail_out_of_memory();
        check_function(c, decoder);
    }
    if (!c->broken) return RVBOX_OK;
    return rvbox_fail(RVBOX_ERR_FORMAT, "the native code fails verification at offset %#x: %s",
                      c->entry + c->at, rule_text(c->broken));
}

rvbox_status verify_function(const struct verify_code *code, uint32_t index, struct verify_scratch *scratch)
{
    uint32_t lead_in = decoder_for(code)->lead_in;
    const struct unit_function *f = &code->functions[index];
    int64_t end = index + 1 < code->function_count ? (int64_t)f[1].native - lead_in : code->code_end;
    struct check c = { .code = code, .entry = f->native, .size = end - f->native };
    return verify(&c, f->native >= lead_in && f->native < end && end <= code->size, scratch);
}

rvbox_status verify_region(const struct verify_code *code, uint32_t start, struct verify_scratch *scratch)
{
    struct check c = { .code = code, .entry = start, .size = code->code_end - start, .has_fpu = true };
    rvbox_status st = verify(&c, start < code->code_end, scratch);
    for (uint32_t k = 0; !st && k < c.size; k++)
        if (c.landings[k] && c.steps[c.landings[k] - 1].depth == 0)
            code->region_targets[(start + k) / 8] |= 1 << (start + k) % 8;
    return st;
}
