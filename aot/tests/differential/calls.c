/* Calls and functions. Values pass in any register, and some functions save registers as a compiler would,
 * only to change the saved copies or their return address. */
#include "generator.h"

#include <err.h>

enum { MAX_FUNCTIONS = 256, MOST_SAVED = 6, FRAME_SIZE = SLOTS_SIZE + 8 * MOST_SAVED };

struct function {
    struct scope scope; /* with the link register reserved */
    int label, link, weight;
    bool skips; /* returns 4 bytes past its return address */
};

static struct function pending[MAX_FUNCTIONS];
static int pending_count;

static struct function *add_function(struct scope *s, int link, int weight)
{
    if (pending_count == MAX_FUNCTIONS) errx(2, "the random program has too many functions");
    struct function *function = &pending[pending_count++];
    *function = (struct function){ *s, new_label(s->a), link, weight, false };
    function->scope.random.state = random_bits(&s->random);
    function->scope.reserved |= bit(link);
    return function;
}

/* Jumps directly, or through a register whose value is more or less hidden. */
static void emit_transfer(struct scope *s, int link, int label)
{
    struct assembler *a = s->a;
    int via = writable_x(s), form = below(&s->random, 10);
    if (form < 5) {
        emit_jal(a, link, label);
        return;
    }
    if (form < 7) {
        emit_pair(a, OP_auipc, (struct insn){ .op = OP_jalr, .rd = link, .rs1 = via }, label);
        return;
    }
    if (form == 7 && !s->program->flavour.bias) {
        a->table_end = (a->table_end + 7) & -8;
        emit_pair(a, OP_auipc, (struct insn){ .op = OP_ld, .rd = via, .rs1 = via },
                  label_at(a, a->table_end));
        add_table_entry(a, FIXUP_POINTER, label, 0);
    } else {
        emit_address(s, via, label);
    }
    if (form == 8) {
        emit_store(a, OP_sd, via, s->test->data_register, -2048);
        emit_i(a, OP_ld, via, s->test->data_register, -2048);
    }
    emit_i(a, OP_jalr, link, via, percent(&s->random, 10));
}

static int choose_link(struct scope *s)
{
    int usual = percent(&s->random, 85) ? X_RA : X_T0, other = writable_x(s);
    return s->reserved & bit(usual) || percent(&s->random, 5) ? other : usual;
}

/* One or two call sites of a function, or one site with two callees. */
void node_call(struct scope *s)
{
    struct assembler *a = s->a;
    int link = choose_link(s), weight = a->weight;
    if (percent(&s->random, 15)) {
        int via = writable_x(s), chosen = new_label(a);
        emit_address(s, via, add_function(s, link, 0)->label);
        emit_random_branch(s, chosen);
        a->weight = 0;
        emit_address(s, via, add_function(s, link, 0)->label);
        a->weight = weight;
        place(a, chosen);
        emit_i(a, OP_jalr, link, via, 0);
        return;
    }
    int sites = between(&s->random, 1, 2);
    struct function *callee = add_function(s, link, weight * sites);
    callee->skips = percent(&s->random, 5);
    while (sites--) {
        emit_transfer(s, link, callee->label);
        a->weight = 0;
        if (callee->skips) emit_bits(a, EBREAK_WORD);
        a->weight = weight;
        if (sites) generate_block(s, 3);
    }
}

/* Calls itself until a counter runs out. */
static void emit_recursion(struct scope *s, const struct function *function, int counter)
{
    int done = new_label(s->a), weight = s->a->weight;
    emit_branch(s->a, OP_beq, counter, X_ZERO, done);
    s->a->weight = 0;
    emit_i(s->a, OP_addi, counter, counter, -1);
    emit_jal(s->a, function->link, function->label);
    s->a->weight = weight;
    place(s->a, done);
}

/* Overwrites a saved register that the caller does not depend on, perhaps through a copy of sp. */
static void tamper_with_frame(struct scope *s, int slot)
{
    int base = X_SP;
    if (percent(&s->random, 60)) {
        base = writable_x(s);
        emit_store(s->a, OP_sd, X_SP, s->test->data_register, -2048);
        emit_i(s->a, OP_ld, base, s->test->data_register, -2048);
    }
    emit_store(s->a, ONE_OF(&s->random, enum op, OP_sd, OP_sd, OP_sw, OP_sb), any_x(s), base,
               SLOTS_SIZE + 8 * slot);
}

/* `counter` is that of a recursive function, or 0. */
static void generate_frame(struct scope *outer, const struct function *function, int counter)
{
    struct assembler *a = outer->a;
    struct scope s = *outer;
    s.random.state = random_bits(&outer->random);
    int saved[MOST_SAVED] = { function->link }, count = between(&s.random, 1, MOST_SAVED - 1);
    for (int k = 1; k < count; k++)
        saved[k] = percent(&s.random, 25) ? any_x(&s) : ONE_OF(&s.random, int, 8, 9, 18, 19, 20, 21, 27);
    int saved_f = percent(&s.random, s.float_percent) ? any_f(&s) : -1;

    emit_i(a, OP_addi, X_SP, X_SP, -FRAME_SIZE);
    for (int k = 0; k < count; k++) {
        if (s.pinned & bit(saved[k]) || saved[k] == counter) saved[k] = X_ZERO;
        emit_store(a, OP_sd, saved[k], X_SP, SLOTS_SIZE + 8 * k);
        s.reserved &= ~bit(saved[k]);
        s.favourite_x |= bit(saved[k]);
    }
    if (saved_f >= 0) emit_store(a, OP_fsd, saved_f, X_SP, SLOTS_SIZE + 8 * count);
    s.frame_bytes += FRAME_SIZE;
    s.has_slots = true;

    generate_block(&s, 5);
    if (counter) emit_recursion(&s, function, counter);
    int victim = below(&s.random, count);
    if (percent(&s.random, 25) && !(outer->reserved & bit(saved[victim]))) tamper_with_frame(&s, victim);
    generate_block(&s, 2);

    for (int k = 0; k < count; k++) emit_i(a, OP_ld, saved[k], X_SP, SLOTS_SIZE + 8 * k);
    if (saved_f >= 0) emit_i(a, OP_fld, saved_f, X_SP, SLOTS_SIZE + 8 * count);
    emit_i(a, OP_addi, X_SP, X_SP, FRAME_SIZE);
}

static void generate_function(struct function function)
{
    struct scope *s = &function.scope;
    struct assembler *a = s->a;
    int counter = 0, leave = new_label(a);
    a->weight = function.weight;
    place(a, function.label);
    if (!function.skips && percent(&s->random, 12)) {
        /* The depth, and so the stack in use, is not known, which rules out a longjmp. */
        counter = reserve_x(s);
        s->pinned |= bit(counter);
        s->landing = -1;
        emit_i(a, OP_andi, counter, any_x(s), 3);
        function.label = label_at(a, a->pc);
    }
    if (percent(&s->random, 20)) {
        emit_random_branch(s, leave);
        a->weight = 0;
    }
    if (counter || percent(&s->random, 60))
        generate_frame(s, &function, counter);
    else
        generate_block(s, 6);
    place(a, leave);

    if (function.skips) emit_i(a, OP_addi, function.link, function.link, 4);
    if (!counter && percent(&s->random, 15)) {
        s->depth++;
        emit_transfer(s, X_ZERO, add_function(s, function.link, a->weight)->label);
    } else {
        emit_i(a, OP_jalr, X_ZERO, function.link, 0);
    }
}

void generate_functions(void)
{
    for (int next = 0; next < pending_count; next++) generate_function(pending[next]);
    pending_count = 0;
}

void node_setjmp(struct scope *s)
{
    int weight = s->a->weight;
    s->landing = new_label(s->a);
    s->frame_bytes = 0;
    s->pinned = s->reserved;
    s->a->weight = 0;
    node_call(s);
    generate_block(s, 2);
    s->a->weight = weight;
    place(s->a, s->landing);
}

/* Leaves any number of frames by what looks like a return. */
void node_longjmp(struct scope *s)
{
    if (s->landing < 0) return;
    int stay = new_label(s->a);
    emit_random_branch(s, stay);
    s->reserved = s->pinned;
    int link = choose_link(s);
    emit_i(s->a, OP_addi, X_SP, X_SP, s->frame_bytes);
    emit_address(s, link, s->landing);
    emit_i(s->a, OP_jalr, X_ZERO, link, 0);
    place(s->a, stay);
}
