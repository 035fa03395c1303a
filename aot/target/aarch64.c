/* AArch64. Guest memory is at x27, and the context at x28. LLVM sees guest addresses as pointers; the last
 * pass masks them and adds the base, with x25 and x26. */
#include "aot/lower/context.h"
#include "aot/target/assembly.h"

#include <ctype.h>
#include <elf.h>
#include <inttypes.h>
#include <stdlib.h>

enum { TAIL_CONVENTION = 18 }; /* tailcc, which the C API has no name for */

static void describe(struct job *job)
{
    job->direct_amos = strstr(job->options->cpu_features ?: "", "+lse") ? ~0u : 0;
    job->vector_size = 16;
}

/* ---- Lowering ---- */

static value context(struct module *mod)
{
    return build_call(mod, module_pure_function(mod, CONTEXT_NAME, mod->pointer, 0), NULL, 0);
}

/* LLVM has no form for an absolute symbol. */
static value symbol_value(struct module *mod, value symbol)
{
    static const char code[] = "movz $0, #:abs_g1:${1:c}\nmovk $0, #:abs_g0_nc:${1:c}";
    return build_assembly(mod, mod->i64, code, "=r,S", &symbol, 1, false);
}

/* Only the prologue compares the stack pointer, which takes a register that may hold a host address. */
static value safepoint_fails(machine *m)
{
    value request = context_load(m, m->mod->i8, CONTEXT_FIELD(m, limit.bytes[LIMIT_REQUEST_BYTE]));
    LLVMSetVolatile(request, true);
    return LLVMBuildIsNotNull(m->ir, request, "");
}

static value call_c_function(machine *m, enum helper which, value *arguments, unsigned count)
{
    LLVMTypeRef i64 = m->mod->i64,
                type = LLVMFunctionType(i64, (LLVMTypeRef[]){ i64, i64, i64, i64 }, count, false);
    value call = build_call(m->mod, declare_helper(m, which, type, LLVMCCallConv), arguments, count);
    add_attribute(call, "nounwind", NULL);
    return call;
}

static value read_fflags(machine *m) { return call_c_function(m, HELPER_FFLAGS, NULL, 0); }

static value add_dependency(struct module *mod, value v, value source)
{
    return build_assembly(mod, mod->i64, "extr $0, $2, $1, #0", "=r,r,r", (value[]){ v, source }, 2, false);
}

/* Unlike a select, a mask keeps the dependency on a NaN. */
static value replace_nan(struct module *mod, value number, value nan)
{
    const char *code = LLVMTypeOf(number) == mod->f32
                           ? "fcmeq ${0:s}, ${1:s}, ${1:s}\n\tbsl $0.8b, $1.8b, $2.8b"
                           : "fcmeq ${0:d}, ${1:d}, ${1:d}\n\tbsl $0.8b, $1.8b, $2.8b";
    return build_assembly(mod, LLVMTypeOf(number), code, "=&w,w,w", (value[]){ number, nan }, 2, false);
}

/* ---- Placeholders ---- */

static value expand_context(struct module *mod, __attribute__((unused)) value call)
{
    return LLVMBuildIntToPtr(mod->builder, build_read_register(mod, "x28"), mod->pointer, "");
}

static value expand_branch(struct module *mod, value call)
{
    value v = LLVMGetOperand(call, 0);
    if (LLVMIsConstant(v)) return build_assembly(mod, mod->i64, "", "=r,i", &v, 1, true);
    return build_assembly(mod, mod->i64, "eor $0, $1, $1\n\tcbnz $0, .Lnext${:uid}\n.Lnext${:uid}:", "=r,r",
                          &v, 1, true);
}

/* A load into a lane or a store from one takes no offset, so for a field of the context LLVM would compute
 * the host's address. This hides each scalar on its way into a vector or out of one. */
static void keep_lanes_from_memory(struct module *mod)
{
    FOR_EACH_INSTRUCTION (i, mod->ir) {
        if (!LLVMIsAInsertElementInst(i) && !LLVMIsAStoreInst(i)) continue;
        unsigned which = !LLVMIsAStoreInst(i);
        value scalar = LLVMGetOperand(i, which);
        LLVMTypeRef type = LLVMTypeOf(scalar);
        if (which ? LLVMIsConstant(scalar) || type == mod->i1 : !LLVMIsAExtractElementInst(scalar)) continue;
        LLVMPositionBuilderBefore(mod->builder, i);
        const char *operands = LLVMGetTypeKind(type) == LLVMIntegerTypeKind ? "=r,0" : "=w,0";
        LLVMSetOperand(i, which, build_assembly(mod, type, "", operands, &scalar, 1, false));
    }
}

/* LLVM folds an offset into an access from another block only while it has few uses. Otherwise it would keep
 * the address of a field of the context in a register. */
static void keep_offsets_near(struct module *mod)
{
    FOR_EACH_INSTRUCTION (i, mod->ir) {
        if (!LLVMIsALoadInst(i) && !LLVMIsAStoreInst(i)) continue;
        unsigned which = !LLVMIsALoadInst(i);
        value pointer = LLVMGetOperand(i, which);
        if (!LLVMIsAGetElementPtrInst(pointer) || !LLVMIsAConstantInt(LLVMGetOperand(pointer, 1)) ||
            LLVMGetInstructionParent(pointer) == LLVMGetInstructionParent(i))
            continue;
        LLVMPositionBuilderBefore(mod->builder, i);
        LLVMInsertIntoBuilder(mod->builder, pointer = LLVMInstructionClone(pointer));
        LLVMSetOperand(i, which, pointer);
    }
}

static void prepare_accesses(struct module *mod)
{
    keep_lanes_from_memory(mod);
    keep_offsets_near(mod);
}

/* ---- Assembly ---- */

enum { SCRATCH = 25 };

#define SAVE_LINK "\tstr\tx30, [sp, #-16]!\n"
#define RESTORE_LINK "\tldr\tx30, [sp], #16\n"

/* A bit for each general register that is named before the address. */
static uint32_t registers_named(const char *line)
{
    uint32_t set = 0;
    for (const char *at = line + 1; *at && *at != '['; at++)
        if (isspace(at[-1]) && (*at == 'x' || *at == 'w') && isdigit(at[1]))
            set |= 1u << strtoul(at + 1, NULL, 10);
    return set;
}

static bool call_through_context(struct rewriter *r, size_t offset)
{
    return fprintf(r->out, SAVE_LINK "\tldr\tx26, [x28, #%zu]\n\tblr\tx26\n" RESTORE_LINK, offset);
}

static void put_prologue(struct rewriter *r, const char *label, size_t limit_offset)
{
    fprintf(r->out, "\tb\t" OSR_LABEL "%1$s\n.L%1$s:\n", label);
    call_through_context(r, offsetof(struct context, prologue_helper));
    fprintf(r->out, "%1$s:\n\tldr\tx26, [x28, #%2$zu]\n\tcmp\tsp, x26\n\tb.lo\t.L%1$s\n", label,
            limit_offset);
}

static bool rewrite_call(struct rewriter *r, const char *line, const char *target)
{
    r->masked = 0;
    if (helper_offset(target)) return call_through_context(r, helper_offset(target));
    /* Where a CPU lacks an instruction, LLVM calls a function of a library, which no unit is linked with. */
    if (*target != SYMBOL_FUNCTION || strspn(target + 1, "0123456789abcdef") != SYMBOL_NAME_SIZE - 2)
        return false;
    return fprintf(r->out, SAVE_LINK "%s\n" RESTORE_LINK, line);
}

static bool jump_through_table(struct rewriter *r, const char *table)
{
    r->in_table_jump = true;
    return fprintf(r->out,
                   "\tadrp\tx26, %1$s\n\tadd\tx26, x26, :lo12:%1$s\n\tldur\tw25, [x26, #-4]\n\tcmp\tx16, "
                   "x25\n\tb.hs\t.+16\n"
                   "\tldrsw\tx25, [x26, x16, lsl #2]\n\tadd\tx26, x26, x25\n\tbr\tx26\n\tudf\t#0\n",
                   table);
}

/* An access, taken apart: OPERATION [BASE, OFFSET] and what follows. */
struct access {
    const char *operation, *base, *offset, *step;
    bool steps_first;
};

static struct access parse_access(char *line)
{
    struct access a = { .operation = line };
    line = strrchr(line, '[');
    *line++ = 0;
    char *inside = strsep(&line, "]");
    a.base = strsep(&inside, ",");
    a.offset = inside ? inside + 1 : "#0";
    a.steps_first = *line == '!';
    a.step = a.steps_first ? a.offset : *line == ',' ? line + 2 : NULL;
    if (a.steps_first) a.offset = "#0";
    return a;
}

/* Pushing leaves nothing of an earlier call in the frame. */
static bool grow_frame(struct rewriter *r, long bytes)
{
    for (; bytes > 0; bytes -= 16) put_line(r, "\tstp\txzr, xzr, [sp, #-16]!");
    return true;
}

static bool rewrite_frame_access(struct rewriter *r, char *line)
{
    char *link = strstr(line, "x30"); /* each call saves it instead */
    if (link) link[1] = 'z', link[2] = 'r';
    struct access a = parse_access(line);
    if (a.steps_first) grow_frame(r, -strtol(a.step + 1, NULL, 10));
    fprintf(r->out, "%s[sp, %s]\n", a.operation, a.offset);
    return !a.step || a.steps_first || fprintf(r->out, "\tadd\tsp, sp, %s\n", a.step);
}

static void point_at(struct rewriter *r, unsigned base)
{
    uint64_t mask = r->job->options->memory_size - 1;
    if (r->masked == 1u << base) return;
    if (mask == UINT32_MAX)
        fprintf(r->out, "\tadd\tx26, x27, w%u, uxtw\n", base);
    else
        fprintf(r->out, "\tand\tx26, x%u, #%#" PRIx64 "\n\tadd\tx26, x27, x26\n", base, mask);
    r->masked = 1u << base;
}

static bool rewrite_guest_access(struct rewriter *r, char *line)
{
    struct access a = parse_access(line);
    unsigned base = strtoul(a.base + 1, NULL, 10), changed = 1u << SCRATCH | (a.step ? 1u << base : 0);
    long offset = *a.offset == '#' ? strtol(a.offset + 1, NULL, 10) : 0;
    if (a.steps_first) {
        fprintf(r->out, "\tadd\t%1$s, %1$s, %2$s\n", a.base, a.step);
        r->masked &= ~changed;
    }
    if (*a.offset != '#' || offset > NATIVE_MAX_OFFSET) {
        if (offset) fprintf(r->out, "\tmov\tx25, %s\n", a.offset);
        fprintf(r->out, "\tadd\tx25, %s, %s\n", a.base, offset ? "x25" : a.offset);
        base = SCRATCH, offset = 0;
    }
    bool takes_index = STARTS_ANY(line, "\tldr", "\tstr");
    bool is_direct = takes_index && !offset && r->job->options->memory_size == UINT64_C(1) << 32;
    if (!is_direct) point_at(r, base);
    bool only_loads = STARTS_ANY(line, "\tldr", "\tldur", "\tldp", "\tldar", "\tldapr", "\tld1");
    add_row(r, only_loads ? ACCESS_LOAD : ACCESS_STORE);
    if (is_direct)
        fprintf(r->out, "%s[x27, w%u, uxtw]\n", a.operation, base);
    else
        fprintf(r->out, offset ? "%s[x26, #%ld]\n" : "%s[x26]\n", a.operation, offset);
    if (a.step && !a.steps_first) fprintf(r->out, "\tadd\t%1$s, %1$s, %2$s\n", a.base, a.step);
    r->masked &= ~changed;
    return true;
}

/* LLVM's adrp is dropped, since it would put a host address in a register of any kind. */
static bool rewrite_constant_load(struct rewriter *r, char *line)
{
    if (!strchr(line, '[')) return false;
    struct access a = parse_access(line);
    r->masked = 0;
    return fprintf(r->out, "\tadrp\tx26, %s\n%s[x26, %s]\n", a.offset + strlen(":lo12:"), a.operation,
                   a.offset);
}

static bool rewrite_instruction(struct rewriter *r, char *line)
{
    const char *operands = line + 1 + strcspn(line + 1, "\t");
    operands += *operands != 0;
    if (starts(line, "\tbl\t")) return rewrite_call(r, line, operands);
    if (helper_offset(operands))
        return fprintf(r->out, "\tldr\tx26, [x28, #%zu]\n\tbr\tx26\n", helper_offset(operands));
    if (starts(line, "\tadrp\tx17, .LJTI")) return jump_through_table(r, strchr(line, '.'));
    if (starts(line, "\tadrp\t")) return true;
    if (strstr(line, ":lo12:")) return rewrite_constant_load(r, line);
    if (starts(line, "\tsub\tsp, sp, #"))
        return grow_frame(r, strtol(strchr(line, '#') + 1, NULL, 10) << (strstr(line, "lsl") ? 12 : 0));
    if (strstr(line, "[sp")) return rewrite_frame_access(r, line);
    return strstr(line, "[x") && !strstr(line, "[x28") ? rewrite_guest_access(r, line) : put_line(r, line);
}

static bool rewrite_line(struct rewriter *r, char *line)
{
    *(strstr(line, "//") ?: strchr(line, 0)) = 0;
    if (r->in_table_jump) return r->in_table_jump = !starts(line, "\tbr\t"), true;
    if (*line != '\t' || !line[1]) return true;
    if (line[1] == '.') return put_line(r, line);
    uint32_t named = registers_named(line);
    if (r->held && (named & registers_named(r->held) || STARTS_ANY(line, "\tb\t", "\tb.", "\tcb", "\ttb")))
        release_held(r);
    _Static_assert(offsetof(struct context, limit.bytes[LIMIT_REQUEST_BYTE]) == 527, "");
    bool is_held = !r->held && starts(line, "\tldrb\t") && strstr(line, "[x28, #527]"),
         is_store = starts(line, "\tst") && !strstr(line, "xr\t");
    if (is_held) r->held = line;
    bool succeeded = is_held || rewrite_instruction(r, line);
    if (!is_store) r->masked &= ~named;
    return succeeded;
}

const struct host aarch64_host = {
    .name = "aarch64",
    .triple = "aarch64-unknown-linux-gnu",
    .features = "+reserve-x25,+reserve-x26,+reserve-lr-for-ra,+reserve-x27,+reserve-x28,-outline-atomics",
    .elf_machine = EM_AARCH64,
    .describe = describe,
    .convention = TAIL_CONVENTION,
    HOT(AARCH64_HOT_X(AS_HOT_X) AARCH64_HOT_F(AS_HOT_F)),
    .direct_reach = 8 << 20, /* a sixteenth of what a branch spans */
    .tiny_before_rounding = true,
    .failed_exchange_is_load = true,
    .reorders_loads = true,
    .saturation_is_a_flag = true,
    .float_constraint = "=w,0",
    .context = context,
    .symbol_value = symbol_value,
    .safepoint_fails = safepoint_fails,
    .call_helper = call_c_function,
    .read_fflags = read_fflags,
    .add_dependency = add_dependency,
    .replace_nan = replace_nan,
    .expansions = (const struct expansion[]){ { GUEST_POINTER_NAME, expand_guest_pointer },
                                              { BRANCH_NAME, expand_branch },
                                              { CONTEXT_NAME, expand_context },
                                              { 0 } },
    .prepare_accesses = prepare_accesses,
    .put_prologue = put_prologue,
    .jump = "b",
    .table_mark = "udf\t#1",
    .table_entry = ".word",
    .table_entry_size = 4,
    .padding = 0x1f2003d5,
    .rewrite_line = rewrite_line,
};
