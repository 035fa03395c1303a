#include "aot/analyze/analyze.h"

#include "aot/list.h"

static bool names_flags(struct insn i)
{
    return insn_has(i, ACCESSES_CSR) && (i.imm == CSR_FFLAGS || i.imm == CSR_FCSR) && !insn_needs_runtime(i);
}

static void summarize_floats(struct analysis *a)
{
    FOR_EACH (s, a->graph.steps) {
        registers floats = s->reads & F_REGISTERS;
        if (floats && s->insn.format != FORMAT_F_STORE)
            *(insn_float_bits_read(s->insn) == 32 ? &a->read_as_single : &a->read_as_double) |= floats;
        a->uses_fpu |= insn_has(s->insn, RAISES) || names_flags(s->insn);
        a->writes_flags |= names_flags(s->insn) && csr_writes(s->insn);
        a->touches_floats |= floats || s->writes & F_REGISTERS;
    }
}

static bool completes_address(struct insn i)
{
    bool has_offset = i.op == OP_addi || i.op == OP_jalr ||
                      (insn_accesses(i) && i.format != FORMAT_AMO && i.format != FORMAT_LR);
    return has_offset && i.rs1 != i.rs2;
}

static void find_known_addresses(struct graph *g, const struct block *b)
{
    registers known = 0;
    uint64_t upper[FIRST_F];
    for (struct step *s = &g->steps[b->first_step], *end = s + b->step_count; s < end; s++) {
        struct insn i = s->insn;
        s->has_known_address = s->role == ROLE_PLAIN && completes_address(i) && known & one_register(i.rs1);
        if (s->has_known_address) s->address = upper[i.rs1] + i.imm;
        known = i.op == OP_auipc ? known | s->writes : known & ~s->writes;
        if (i.op == OP_auipc) upper[i.rd] = s->pc + i.imm * INT64_C(4096);
    }
}

struct analysis analyze(const struct function *f, struct function *callees, struct analysis_options options)
{
    struct analysis a = { .graph = graph_build(f, callees) };
    struct graph *g = &a.graph;
    graph_find_loops(g);
    if (!options.precise) a.merges = merges_find(g);
    graph_place_registers(g, options.hot, options.precise);
    if (!options.precise) graph_eliminate_sign_extensions(g);
    summarize_floats(&a);
    FOR_EACH (b, g->blocks) {
        find_known_addresses(g, b);
        bool may_vectorize = b->is_header && options.vectorize && !options.precise;
        arrput(a.vector_loops,
               may_vectorize ? vector_loop_find(g, &a.merges, b - g->blocks) : (struct vector_loop){ 0 });
    }
    return a;
}

void analysis_free(struct analysis *a)
{
    FOR_EACH (loop, a->vector_loops) arrfree(loop->steps);
    arrfree(a->vector_loops);
    arrfree(a->merges.groups);
    arrfree(a->merges.steps);
    graph_free(&a->graph);
}
