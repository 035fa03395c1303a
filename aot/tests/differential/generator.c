/* Programs, cases and blocks: which nodes go where. */
#include "generator.h"

#include <err.h>
#include <string.h>

enum { MAX_DEPTH = 4, REGISTERS_FOR_A_NODE = 14 };

static const struct {
    void (*generate)(struct scope *s);
    int weight;
    bool nests;
} kinds[] = {
    { node_compute, 460, false },
    { node_compressed, 50, false },
    { node_access, 170, false },
    { node_atomic, 15, false },
    { node_constant, 30, false },
    { node_csr, 25, false },
    { node_system, 8, false },
    { node_wild, 5, false },
    { node_longjmp, 15, false },
    { node_piecewise_load, 16, false },
    { node_piecewise_store, 8, false },
    { node_piecewise_copy, 6, false },
    { node_quiet_comparison, 8, false },
    { node_library_call, 14, false },
    { node_shift_pair, 12, false },
    { node_copy_loop, 10, false },
    { node_scan_loop, 5, false },
    { node_strided_loop, 15, true },
    { node_array_loop, 40, true },
    { node_if, 50, true },
    { node_loop, 35, true },
    { node_endless_loop, 2, true },
    { node_switch, 12, true },
    { node_call, 65, true },
    { node_setjmp, 8, true },
};

static const struct node_list *nodes_left_out;

static int pick_from(struct random *random, register_set set)
{
    for (int skip = below(random, __builtin_popcount(set)); skip; skip--) set &= set - 1;
    return __builtin_ctz(set);
}

static int pick_favouring(struct scope *s, register_set allowed, register_set favourites)
{
    return pick_from(&s->random,
                     percent(&s->random, 85) && (allowed & favourites) ? allowed & favourites : allowed);
}

int any_x(struct scope *s) { return pick_favouring(s, UINT32_MAX, s->favourite_x); }
int any_f(struct scope *s) { return pick_favouring(s, UINT32_MAX, s->favourite_f); }
int writable_x(struct scope *s) { return pick_favouring(s, ~s->reserved & ~1U, s->favourite_x); }

int reserve_x(struct scope *s)
{
    int r = writable_x(s);
    s->reserved |= bit(r);
    return r;
}

void emit_address(struct scope *s, int rd, int label)
{
    bool absolute = !s->program->flavour.bias && percent(&s->random, 50);
    emit_pair(s->a, absolute ? OP_lui : OP_auipc, (struct insn){ .op = OP_addi, .rd = rd, .rs1 = rd }, label);
}

void emit_random_branch(struct scope *s, int label)
{
    int left = any_x(s), right = percent(&s->random, 30) ? X_ZERO : any_x(s);
    emit_branch(s->a, any_branch(&s->random), left, right, label);
}

/* Records a node, unless it is left out. */
static bool keep_node(struct program *program, uint64_t seed)
{
    for (int i = 0; i < nodes_left_out->count; i++)
        if (nodes_left_out->seeds[i] == seed) return false;
    if (program->nodes.count == MAX_NODES) errx(2, "the random program has too many nodes");
    program->nodes.seeds[program->nodes.count++] = seed;
    return true;
}

static void generate_node(struct scope s)
{
    bool may_nest = s.depth < MAX_DEPTH && __builtin_popcount(~s.reserved) > REGISTERS_FOR_A_NODE;
    int total = 0, kind;
    for (kind = 0; kind < COUNT(kinds); kind++) total += kinds[kind].weight;
    do {
        int choice = below(&s.random, total);
        for (kind = 0; choice >= kinds[kind].weight; kind++) choice -= kinds[kind].weight;
    } while (kinds[kind].nests && !may_nest);
    s.depth++;
    s.a->compress = percent(&s.random, 70);
    kinds[kind].generate(&s);
}

void generate_block(struct scope *s, int most_nodes)
{
    for (int count = between(&s->random, (most_nodes + 2) / 3, most_nodes); count; count--) {
        struct scope node = *s;
        node.random.state = random_bits(&s->random);
        if (keep_node(s->program, node.random.state)) generate_node(node);
    }
}

void generate_optional_block(struct scope *s, int most_nodes)
{
    int weight = s->a->weight;
    s->a->weight = 0;
    generate_block(s, most_nodes);
    s->a->weight = weight;
}

static register_set random_set(struct random *random, int most)
{
    register_set set = 0;
    while (most--) set |= 1U << (percent(random, 50) ? between(random, X_S0, X_A7) : below(random, 32));
    return set;
}

static void generate_case(struct assembler *a, struct program *program, struct test_case *test)
{
    struct scope s = {
        .a = a, .program = program, .test = test, .random = { test->seed }, .landing = -1, .has_slots = true
    };
    s.favourite_x = random_set(&s.random, 8);
    s.favourite_f = random_set(&s.random, 6);
    s.float_percent = ONE_OF(&s.random, int, 0, 0, 30, 70, 90);
    test->float_bits = ONE_OF(&s.random, int, 32, 64);
    test->data_register = between(&s.random, X_GP, 31);
    s.reserved = bit(X_SP) | bit(test->data_register);
    if (!program->flavour.changes_gp_and_tp) s.reserved |= bit(X_GP) | bit(X_TP);
    s.pinned = s.reserved;

    a->weight = 1;
    a->instructions = a->sure_instructions = 0;
    a->has_lr = false;
    test->start = a->pc;
    generate_block(&s, 20);
    test->last_ecall = a->pc;
    emit_bits(a, encodings[OP_ecall].match);
    a->weight = 0;
    emit_bits(a, END_MARK);
    generate_functions();
    test->end = a->pc;
    test->has_lr = a->has_lr;
    test->instructions = a->instructions;
    test->sure_instructions = a->sure_instructions;
}

static struct flavour random_flavour(uint64_t seed, struct random *random)
{
    /* Any six seeds in a row cover the combinations that matter most. */
    struct flavour flavour = { .ordinary = seed % 2 == 0,
                               .precise = seed % 3 == 0,
                               .reads_flags = seed % 6 > 1 };
    flavour.sets_rounding = flavour.reads_flags && percent(random, 60);
    flavour.changes_gp_and_tp = percent(random, 30);
    flavour.memory_size = UINT64_C(1) << ONE_OF(random, int, 32, 32, 32, 24, 31, 36);
    flavour.bias = !flavour.ordinary && percent(random, 30) ? between(random, 1, 64) << 16 : 0;
    return flavour;
}

/* Never run: it shows the translator where the cases are. */
static void generate_start(struct assembler *a, struct program *program)
{
    program->entry = a->pc;
    for (int i = 0; i < program->case_count; i++) {
        int next = new_label(a);
        emit_branch(a, OP_beq, X_A0, X_ZERO, next);
        emit_jal(a, X_RA, label_at(a, program->cases[i].start));
        place(a, next);
    }
    emit_bits(a, END_MARK);
}

void program_generate(struct program *program, uint64_t seed, const struct node_list *left_out)
{
    static struct assembler a;
    struct random random = { seed };
    nodes_left_out = left_out;
    program->seed = seed;
    program->flavour = random_flavour(seed, &random);
    program->case_count = program->nodes.count = 0;
    assembler_start(&a, &program->image);
    a.use_zcb = !program->flavour.ordinary;
    if (!program->flavour.bias) add_library(&a, program, (struct random){ ~seed });
    for (int at = 0; at < CONSTANTS_SIZE; at += 8) {
        uint64_t constant =
            percent(&random, 30) ? random_integer(&random) : random_float(&random, at & 8 ? 32 : 64);
        memcpy(&program->image.tables[at], &constant, 8);
    }
    for (int i = 0; i < CASES; i++) {
        uint64_t case_seed = random_bits(&random);
        if (!keep_node(program, case_seed)) continue;
        struct test_case *test = &program->cases[program->case_count++];
        test->seed = case_seed;
        generate_case(&a, program, test);
    }
    generate_start(&a, program);
    assembler_finish(&a);
    program->code_size = a.pc - CODE_START;
}
