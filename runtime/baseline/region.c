/* Compiles a REGION: all the code that direct jumps reach from an entry without leaving its group of pages,
 * in one pass and in the order of its addresses. What is rarely run follows in stubs. */
#include "baseline/compiler.h"
#include "core/code_map.h"
#include "core/fault.h"

#include <string.h>

enum { MAX_INSTRUCTIONS = 4096, MAX_EXITS = 4096, GROUP_PAGES = GROUP_SIZE / RVBOX_PAGE_SIZE };

_Static_assert(MAX_INSTRUCTIONS + MAX_EXITS <= REGION_LINKS, "");

/* Bounds, in bytes, on a stub, on one that changes the placement, and on all that one instruction adds. */
enum { SMALL_STUB = 48, LARGE_STUB = 512, INSTRUCTION_ROOM = 16 << 10 };

/* How many instructions the count takes an entry for, and a loop at most. An entry counts for little, since
 * crossing between the tiers costs much of what optimising a short function wins. */
enum { ENTRY_WEIGHT = 12, MAX_LOOP_WEIGHT = 100, BYTES_PER_INSTRUCTION = 3 };

/* A site that leads to a guest address, or to a routine that acts on it and comes back to `resume`. */
struct exit {
    uint8_t *site, *resume;
    uint64_t pc;
    const struct placement *placement;
    enum routine routine; /* ROUTINE_FIND marks a plain jump to `pc` */
};

static struct region {
    struct baseline *baseline;
    const rvbox_sandbox *box;
    struct emitter emitter;
    struct instruction instruction;
    uint8_t *start;
    uint64_t entry, group;
    struct page *first, *pages[GROUP_PAGES];
    struct access *accesses;
    unsigned instructions, exit_count, pending_count, stub_bytes;
    uint64_t pending[GROUP_SIZE / 2 / 64]; /* a bit for each halfword at which a jump wants a label */
    struct exit exits[MAX_EXITS];
    struct stretch stretch;
} region;

static _Atomic uint64_t instructions_compiled;

uint64_t rvbox_baseline_instructions(void) { return instructions_compiled; }

/* NULL if the region may not extend there. */
static inline struct page *page_of(struct region *r, uint64_t pc)
{
    if (pc - r->group >= GROUP_SIZE) return NULL;
    struct page **page = &r->pages[(pc - r->group) / RVBOX_PAGE_SIZE];
    if (*page || r->first->is_mutable) return *page;
    struct page *found = buffer_page(r->baseline, r->box, align_down(pc, RVBOX_PAGE_SIZE));
    return *page = found && !found->is_mutable ? found : NULL;
}

static unsigned least(unsigned a, unsigned b) { return a < b ? a : b; }
static unsigned half_of(uint64_t pc) { return pc % RVBOX_PAGE_SIZE / 2; }

/* The same, and NULL where optimised code takes over. */
static inline struct page *page_to_compile(struct region *r, uint64_t pc)
{
    struct page *page = page_of(r, pc);
    return page && page->has_entries && code_map_find(r->box->code, pc).native ? NULL : page;
}

static uint8_t *label_in(const struct region *r, const struct page *page, uint64_t pc)
{
    return page && page->labels[half_of(pc)] > NO_LABEL ? r->baseline->writable + page->labels[half_of(pc)]
                                                        : NULL;
}

static bool is_standard(const struct region *r) { return r->instruction.placement == r->baseline->standard; }

static void add_exit(struct region *r, uint8_t *site, enum routine routine, uint64_t pc)
{
    r->stub_bytes += is_standard(r) ? SMALL_STUB : LARGE_STUB;
    r->exits[r->exit_count++] = (struct exit){ site, r->emitter.at, pc, r->instruction.placement, routine };
}

static void safepoint(struct region *r, uint64_t pc, unsigned weight)
{
    uint8_t *counted = weight && r->box->profile ? host_count_down(&r->emitter, weight) : NULL;
    add_exit(r, host_safepoint(&r->emitter), ROUTINE_PAUSE, pc);
    if (counted) add_exit(r, counted, ROUTINE_PAUSE, pc);
}

/* Whether the target already has a label in this region. Older regions never jump straight into this one, so
 * every cycle has such a jump, or a link. */
static bool needs_safepoint(struct region *r, uint64_t target)
{
    const uint8_t *label = label_in(r, page_of(r, target), target);
    return label && label >= r->start;
}

static void want_label(struct region *r, uint64_t pc)
{
    const struct page *page = page_to_compile(r, pc);
    if (!page || label_in(r, page, pc)) return;
    uint64_t half = (pc - r->group) / 2, *bits = &r->pending[half / 64];
    r->pending_count += !(*bits >> half % 64 & 1);
    *bits |= UINT64_C(1) << half % 64;
}

/* In a span with a placement of its own, end_span() decides where it leads. */
static void lead_to(struct region *r, uint8_t *site, uint64_t pc)
{
    add_exit(r, site, ROUTINE_FIND, pc);
    if (is_standard(r)) want_label(r, pc);
}

static void jump(struct region *r, uint64_t pc)
{
    if (page_to_compile(r, pc))
        lead_to(r, host_jump(&r->emitter), pc);
    else
        host_jump_through(&r->emitter, buffer_link(r->baseline, pc));
}

static bool take_pending(struct region *r, uint64_t pc)
{
    uint64_t half = (pc - r->group) / 2, *bits = &r->pending[half / 64];
    if (!(*bits >> half % 64 & 1)) return false;
    *bits ^= UINT64_C(1) << half % 64;
    r->pending_count--;
    return true;
}

/* The first from `pc` on, or else the lowest. */
static uint64_t next_pending(const struct region *r, uint64_t pc)
{
    uint64_t half = (pc - r->group) % GROUP_SIZE / 2, word = half / 64;
    uint64_t bits = r->pending[word] & UINT64_MAX << half % 64;
    while (!bits) bits = r->pending[word = (word + 1) % (GROUP_SIZE / 2 / 64)];
    return r->group + 2 * (64 * word + __builtin_ctzll(bits));
}

static bool has_room(const struct region *r)
{
    return r->instructions < MAX_INSTRUCTIONS && r->exit_count < MAX_EXITS - 2 * MAX_OPERATIONS &&
           r->emitter.at - r->start + r->stub_bytes < REGION_ROOM - INSTRUCTION_ROOM;
}

/* All code from a mutable page is made from one version of each halfword, with which a flush compares. Any
 * label but NOT_COMPILED marks a halfword as in use. */
static uint32_t keep_half(struct page *page, unsigned half, uint16_t bits)
{
    if (page->labels[half] == NOT_COMPILED) page->compiled[half] = bits, page->labels[half] = NO_LABEL;
    return page->compiled[half];
}

/* An instruction that runs into a page which the region may not reach reads as illegal. The interpreter then
 * fetches it each time. */
static struct insn fetch(struct region *r, struct page *page, uint64_t pc)
{
    typedef const volatile uint32_t __attribute__((aligned(2), may_alias)) unaligned32;
    const void *at = r->box->base + (pc & r->box->mask);
    unsigned half = half_of(pc);
    bool is_cut = half == PAGE_HALVES - 1 && !page_of(r, pc + 2);
    uint32_t word = is_cut ? *(const volatile uint16_t *)at : *(unaligned32 *)at;
    if (page->is_mutable) word = (word & ~0xffffU) | keep_half(page, half, word);
    if (insn_length(word) == 2) return decode(word);
    if (is_cut) return (struct insn){ .length = 4 };
    return decode(page->is_mutable ? (word & 0xffff) | keep_half(page, half + 1, word >> 16) << 16 : word);
}

static void move(struct region *r, struct operand to, struct operand from)
{
    host_emit(&r->emitter, &(struct operation){ DO_MOVE, 64, .to = to, .a = from });
}

static void change_placement(struct region *r, const struct placement *from, const struct placement *to)
{
    if (from == to) return;
    for (unsigned k = 0; k < REGISTER_COUNT; k++)
        if (from->host[k] && !to->host[k]) move(r, in_context(k), in_register(from->host[k] - 1));
    for (unsigned k = 0; k < REGISTER_COUNT; k++)
        if (to->host[k] && !from->host[k]) move(r, in_register(to->host[k] - 1), in_context(k));
}

static void call_routine(struct region *r, enum routine routine, uint64_t pc,
                         const struct placement *placement)
{
    change_placement(r, placement, r->baseline->standard);
    move(r, in_register(host_accumulator), immediate((int64_t)pc));
    host_call_routine(&r->emitter, routine);
    change_placement(r, r->baseline->standard, placement);
}

static void emit_operations(struct region *r, struct insn i)
{
    struct emitter *e = &r->emitter;
    struct instruction *in = &r->instruction;
    uint8_t *start = e->at;
    e->step_count = 0;
    for (const struct operation *o = in->operations; o < in->operations + in->count; o++) {
        if (!host_emit(e, o)) in->ending = IS_INTERPRETED;
        if (o->spill) move(r, (struct operand){ IN_CONTEXT, o->spill }, o->to);
    }
    if (in->ending == IS_INTERPRETED) {
        e->at = start;
        return call_routine(r, ROUTINE_STEP, in->pc, in->placement);
    }
    for (unsigned k = 0; k < e->step_count; k++) add_exit(r, e->steps[k], ROUTINE_STEP, in->pc);
    if (insn_has(i, READS_MEMORY | WRITES_MEMORY))
        *--r->accesses = (struct access){ in->pc, start - r->baseline->writable,
                                          (const char *)in->placement - (const char *)e->links };
}

/* Returns whether control goes on with the next instruction. */
static bool emit_jump(struct region *r, struct insn i)
{
    struct operand target = r->instruction.target;
    bool is_direct = target.place == CONSTANT;
    if (i.op == OP_jal && i.rd != X_RA) return jump(r, target.n), false;
    const struct link *link = is_direct ? buffer_link(r->baseline, target.n) : NULL;
    if (i.rd != X_RA) return host_jump_through(&r->emitter, link), false;
    add_exit(r, host_call_through(&r->emitter, link), ROUTINE_RETURN, 0);
    r->instruction.boxed = 0;
    return true;
}

/* A loop that lies in one stretch probably runs all of its instructions; one with jumps in it, a few. */
static unsigned loop_weight(const struct region *r, uint64_t pc, unsigned length)
{
    unsigned instructions = 1 + length / BYTES_PER_INSTRUCTION;
    return pc - length >= r->stretch.start ? instructions : least(instructions, MAX_LOOP_WEIGHT);
}

static bool compile_instruction(struct region *r, struct insn i)
{
    struct instruction *in = &r->instruction;
    uint64_t pc = in->pc, next = pc + i.length;
    if (i.op == OP_jalr && !i.rd && i.rs1 == X_RA && !i.imm) return host_return(&r->emitter), false;
    bool is_local = i.format == FORMAT_BRANCH || (i.op == OP_jal && i.rd != X_RA);
    if (is_local && (needs_safepoint(r, pc + i.imm) || (i.imm <= 0 && !is_standard(r))))
        safepoint(r, pc, i.imm > 0 ? ENTRY_WEIGHT : loop_weight(r, pc, -i.imm));

    operations_record(in, i);
    emit_operations(r, i);
    if (in->ending == MAY_BRANCH)
        lead_to(r, host_branch(&r->emitter, in->condition.how, in->condition.a, in->condition.b),
                in->target.n);
    if (in->ending == LEAVES && !emit_jump(r, i)) return false;
    if (in->ending == CALLS_HOST) call_routine(r, ROUTINE_ECALL, next, in->placement), in->boxed = 0;
    /* An illegal instruction traps, and what follows is seldom code. */
    if (!i.op) return host_jump_through(&r->emitter, buffer_link(r->baseline, next)), false;
    /* Another thread may have rewritten what follows, and this one may just have learnt so. */
    if (r->first->is_mutable &&
        (in->ending == LEAVES || i.format == FORMAT_FENCE || i.format == FORMAT_LR || i.format == FORMAT_AMO))
        safepoint(r, next, 0);
    return true;
}

/* Decodes from `pc` until control cannot simply go on, or meets code that is compiled. */
static void read_stretch(struct region *r, uint64_t pc)
{
    struct stretch *s = &r->stretch;
    s->start = pc;
    s->length = 0;
    for (struct page *page;
         s->length < MAX_STRETCH && (page = page_to_compile(r, pc)) && !label_in(r, page, pc);) {
        struct insn i = fetch(r, page, pc);
        s->halves[s->length] = (struct half){ .insn = i };
        s->halves[s->length + 1] = (struct half){ 0 };
        s->length += i.length / 2;
        pc += i.length;
        if (!insn_goes_on(i)) break;
    }
    s->halves[s->length] = (struct half){ 0 };
    stretch_analyze(s);
}

/* The branches of a span stay in it where they can. */
static void end_span(struct region *r, unsigned first_exit, unsigned start, unsigned end)
{
    for (struct exit *x = r->exits + first_exit; x < r->exits + r->exit_count; x++) {
        uint64_t half = (x->pc - r->stretch.start) / 2;
        if (x->routine != ROUTINE_FIND) continue;
        if (half >= start && half < end && r->stretch.halves[half].label)
            host_patch(x->site, r->stretch.halves[half].label), x->site = NULL;
        else
            want_label(r, x->pc);
    }
    change_placement(r, r->instruction.placement, r->baseline->standard);
    r->instruction.placement = r->baseline->standard;
}

/* An instruction gets no label if its code rests on those before it. A later jump there compiles it again. */
static void place_label(struct region *r, unsigned half)
{
    struct instruction *in = &r->instruction;
    const struct half *h = &r->stretch.halves[half];
    uint64_t pc = r->stretch.start + 2 * half;
    bool is_target = (is_standard(r) && take_pending(r, pc)) || h->is_target;
    bool is_far = h->insn.op == OP_jalr && !is_target && half >= 2 && h[-2].insn.op == OP_auipc &&
                  h->insn.rs1 && h->insn.rs1 == h[-2].insn.rd;
    if (is_target) in->boxed = 0;
    in->base = is_far ? immediate((int64_t)(pc - 4 + (int64_t)h[-2].insn.imm * 4096)) : in_register(0);
    in->pc = pc;
    page_of(r, pc)->labels[half_of(pc)] =
        is_far || in->boxed || !is_standard(r) ? NO_LABEL : r->emitter.at - r->baseline->writable;
}

/* Moves `*half` past the span, or as far as there is room. Returns whether control goes on there. */
static bool compile_span(struct region *r, unsigned *half)
{
    struct placement better;
    bool is_better, goes_on = true;
    unsigned start = *half, end = stretch_next_span(&r->stretch, start, &better, &is_better),
             first_exit = r->exit_count;
    while (goes_on && *half < end && has_room(r)) {
        struct half *h = &r->stretch.halves[*half];
        place_label(r, *half);
        if (is_better && *half == start) {
            r->instruction.placement =
                memcpy(buffer_allocate(r->baseline, sizeof better), &better, sizeof better);
            change_placement(r, r->baseline->standard, r->instruction.placement);
        }
        h->label = r->emitter.at;
        r->instructions++;
        goes_on = compile_instruction(r, h->insn);
        *half += h->insn.length / 2;
    }
    if (!is_standard(r)) end_span(r, first_exit, start, *half);
    return goes_on;
}

/* Compiles until control cannot go on, and returns where that is. */
static uint64_t compile_run(struct region *r, uint64_t pc)
{
    unsigned before = r->instructions;
    r->instruction.boxed = 0;
    while (has_room(r) && (read_stretch(r, pc), r->stretch.length)) {
        unsigned half = 0;
        while (half < r->stretch.length && has_room(r))
            if (!compile_span(r, &half)) return r->instruction.pc;
        pc += 2 * half;
    }
    if (needs_safepoint(r, pc)) safepoint(r, pc, 1 + least(r->instructions - before, MAX_LOOP_WEIGHT));
    jump(r, pc);
    return pc;
}

static void emit_stubs(struct region *r)
{
    struct emitter *e = &r->emitter;
    uint8_t *stub = NULL, *return_stub = NULL;
    for (const struct exit *x = r->exits; x < r->exits + r->exit_count; x++) {
        if (!x->site) continue;
        if (x->routine == ROUTINE_FIND) {
            uint8_t *label = label_in(r, page_of(r, x->pc), x->pc);
            if (label && x->placement == r->baseline->standard && host_patch(x->site, label)) continue;
            host_patch(x->site, e->at);
            change_placement(r, x->placement, r->baseline->standard);
            if (label)
                host_patch(host_jump(e), label);
            else
                host_jump_through(e, buffer_link(r->baseline, x->pc));
        } else if (x->routine == ROUTINE_RETURN) {
            if (!return_stub) return_stub = e->at, host_jump_through(e, &e->links[ROUTINE_RETURN]);
            host_patch(x->site, return_stub);
        } else {
            if (x == r->exits || x[-1].routine != x->routine || x[-1].resume != x->resume) {
                stub = e->at;
                call_routine(r, x->routine, x->pc, x->placement);
                host_patch(host_jump(e), x->resume);
            }
            host_patch(x->site, stub);
        }
    }
}

static void compile(void *argument)
{
    struct region *r = argument;
    host_prologue(&r->emitter);
    if (r->box->profile) add_exit(r, host_count_down(&r->emitter, ENTRY_WEIGHT), ROUTINE_PAUSE, r->entry);
    uint64_t pc = compile_run(r, r->entry);
    while (r->pending_count && has_room(r)) pc = compile_run(r, next_pending(r, pc));
    emit_stubs(r);
}

const uint8_t *region_compile(struct baseline *b, const rvbox_sandbox *box, struct page *page, uint64_t pc)
{
    struct region *r = &region;
    if (r->pending_count) memset(r->pending, 0, sizeof r->pending);
    memset(r->pages, 0, sizeof r->pages);
    r->baseline = b;
    r->box = box;
    r->start = b->writable + align_up(b->used + host_lead_in, 16) - host_lead_in;
    r->emitter.at = r->start;
    r->emitter.to_executable = b->code - b->writable;
    r->emitter.links = b->links;
    r->emitter.mask = r->instruction.mask = box->mask;
    r->instruction.placement = b->standard;
    r->entry = pc;
    r->group = align_down(pc, GROUP_SIZE);
    r->first = r->pages[(pc - r->group) / RVBOX_PAGE_SIZE] = page;
    r->accesses = b->accesses;
    r->instructions = r->exit_count = r->pending_count = r->stub_bytes = 0;

    struct host_fault fault;
    if (!fault_guard(box, compile, r, &fault)) return NULL;
    uint8_t *start = r->start + r->emitter.to_executable;
    b->used = r->emitter.at - b->writable;
    atomic_store_explicit(&b->accesses, r->accesses, memory_order_release);
    instructions_compiled += r->instructions;
    __builtin___clear_cache((char *)start, (char *)b->code + b->used);
    return start + host_lead_in;
}
