/* x86-64. Guest memory is at gs. LLVM sees the context at fs, which the last pass turns into rbp. */
#include "aot/lower/context.h"
#include "aot/lower/integer.h"
#include "aot/target/assembly.h"

#include <elf.h>
#include <stdlib.h>

enum { SPACE_GS = 256, SPACE_FS = 257 };

static void describe(struct job *job)
{
    job->direct_amos = 1 << AMO_SWAP | 1 << AMO_ADD;
    job->vector_size = job->has_fma ? NATIVE_MAX_WIDTH : 16; /* AVX2 comes with FMA */
    job->masks_by_prefix = job->options->memory_size == UINT64_C(1) << 32;
}

/* ---- Lowering ---- */

static int from_rbp(size_t offset) { return (int)offset - CONTEXT_BIAS; }
#define FROM_RBP(field) from_rbp(offsetof(struct context, field))

static value context(struct module *mod)
{
    return LLVMGetNamedGlobal(mod->ir, CONTEXT_NAME)
               ?: LLVMAddGlobalInAddressSpace(mod->ir, LLVMArrayType2(mod->i64, sizeof(struct context) / 8),
                                              CONTEXT_NAME, SPACE_FS);
}

static value symbol_value(struct module *mod, value symbol) { return LLVMConstPtrToInt(symbol, mod->i64); }

static value safepoint_fails(machine *m)
{
    value sp = build_read_register(m->mod, "rsp"),
          limit = context_load(m, m->mod->i64, CONTEXT_FIELD(m, limit));
    LLVMSetVolatile(limit, true);
    return LLVMBuildICmp(m->ir, LLVMIntULT, sp, limit, "");
}

/* Most such calls are on rare paths, which must not make the usual path spill. The helper's stub keeps the
 * general registers and ymm0 to ymm15, so a CPU level with AVX-512 would have to name its others here. */
static value call_keeping_registers(machine *m, enum helper which, value *arguments, unsigned count)
{
    for (unsigned k = 0; k < count; k++)
        LLVMBuildStore(m->ir, arguments[k], context_at(m, offsetof(struct context, scratch) + 8 * k));
    char code[32];
    snprintf(code, sizeof code, "callq *%d(%%rbp)", FROM_RBP(helpers) + 8 * which);
    build_assembly(m->mod, LLVMVoidTypeInContext(m->mod->llvm), code, "~{flags},~{memory}", NULL, 0, true);
    return context_load(m, m->mod->i64, CONTEXT_FIELD(m, scratch));
}

/* From MXCSR, which has the invalid flag in bit 0 and the others, in reverse, in bits 2 to 5. */
static value read_fflags(machine *m)
{
    const int64_t reversed_nibbles = (int64_t)0xf7b3d591e6a2c480;
    value function = module_integer_function(m->mod, MXCSR_NAME, m->mod->i64, 0);
    value mxcsr = build_call(m->mod, function, NULL, 0);
    mark_reading(mxcsr); /* so that LLVM drops it if nothing looks */
    value four =
        shift_right(m, 64, false, constant(m, reversed_nibbles), bit_and(m, mxcsr, constant(m, 0x3c)));
    value reduced = bit_or(m, zext(m, 4, four), mul(m, zext(m, 1, mxcsr), constant(m, FLAG_NV)));
    return bit_or(m, reduced, to_i64(m, context_load(m, m->mod->i32, CONTEXT_FIELD(m, fflags))));
}

/* ---- Placeholders ---- */

static value expand_context(struct module *mod, __attribute__((unused)) value call)
{
    return LLVMConstIntToPtr(const_i64(mod, -CONTEXT_BIAS), LLVMPointerTypeInContext(mod->llvm, SPACE_FS));
}

/* While the flags are watched it gives WATCH_ON, a bit that stands for none of RISC-V's. Otherwise MXCSR
 * passes through the pc in the context, which is written again before anything reads it. */
static value expand_mxcsr(struct module *mod, value call)
{
    char code[512];
    snprintf(code, sizeof code,
             "movzbl %%fs:%d, ${0:k}\n\t"
             "cmpl $$%d, ${0:k}\n\t"
             "je .Lknown${:uid}\n\t"
             "subw ${0:w}, %%fs:%d\n\t"
             "jns .Lread${:uid}\n\t"
             "movb $$1, %%fs:%d\n\t"
             "movb $$1, %%fs:%d\n"
             ".Lread${:uid}:\n\t"
             "stmxcsr %%fs:%d\n\t"
             "movl %%fs:%d, ${0:k}\n"
             ".Lknown${:uid}:",
             FROM_RBP(flag_watch), WATCH_ON, FROM_RBP(reads_until_watch),
             FROM_RBP(limit.bytes[LIMIT_REQUEST_BYTE]), FROM_RBP(fp_limit.bytes[LIMIT_REQUEST_BYTE]),
             FROM_RBP(cpu.pc), FROM_RBP(cpu.pc));
    return build_assembly(mod, LLVMTypeOf(call), code, "=r,~{flags}", NULL, 0, true);
}

/* ---- Masks, at sizes other than 4 GiB ----
 *
 * The verifier must see a mask on the register of each access, but LLVM may spill a masked address. So an
 * access that shares the mask of an earlier one has a second mask, which the last pass drops if the register
 * has not been touched in between. */

#define MASK_OPERAND "\tandq\t" MASK_NAME "(%rip), "
#define SECOND_MASK_OPERAND "\tandq\t" MASK_NAME ".again(%rip), "

struct masked {
    LLVMBasicBlockRef block;
    value pointer, address;
};

static void mask_accesses(struct module *mod)
{
    enum { SHARED = 4 };
    struct masked recent[SHARED] = { 0 };
    unsigned count = 0;
    if (mod->job->masks_by_prefix) return;
    FOR_EACH_INSTRUCTION (i, mod->ir) {
        unsigned which = LLVMIsAStoreInst(i) != NULL;
        if (!which && !LLVMIsALoadInst(i) && !LLVMIsAAtomicRMWInst(i) && !LLVMIsAAtomicCmpXchgInst(i))
            continue;
        value pointer = LLVMGetOperand(i, which), offset = const_i64(mod, 0);
        if (LLVMGetPointerAddressSpace(LLVMTypeOf(pointer)) != SPACE_GS) continue;
        if (LLVMIsAGetElementPtrInst(pointer) && LLVMIsAConstantInt(LLVMGetOperand(pointer, 1))) {
            offset = LLVMGetOperand(pointer, 1);
            pointer = LLVMGetOperand(pointer, 0);
        }

        LLVMBasicBlockRef block = LLVMGetInstructionParent(i);
        LLVMPositionBuilderBefore(mod->builder, i);
        struct masked *m = recent;
        while (m < recent + SHARED && (m->block != block || m->pointer != pointer)) m++;
        bool is_first = m == recent + SHARED;
        if (is_first)
            *(m = &recent[count++ % SHARED]) =
                (struct masked){ block, pointer, LLVMBuildPtrToInt(mod->builder, pointer, mod->i64, "") };
        m->address = build_assembly(mod, mod->i64, is_first ? MASK_OPERAND "$0" : SECOND_MASK_OPERAND "$0",
                                    "=r,0,~{flags}", &m->address, 1, true);
        LLVMSetOperand(
            i, which,
            build_offset(mod, LLVMBuildIntToPtr(mod->builder, m->address, LLVMTypeOf(pointer), ""), offset));
        LLVMSetVolatile(i, true); /* so that it stays beside its mask */
    }
}

/* ---- Assembly ----
 *
 * In a 4 GiB sandbox, each access through gs gets a 32-bit address, so that the CPU applies the mask after
 * all of its address arithmetic, at no cost. */

/* A memory operand: SEGMENT:displacement(base,index,scale), in which any part may be missing. */
struct operand_text {
    const char *displacement, *base, *index, *scale;
    const char *rest;
    char buffer[96];
};

static bool parse_operand(const char *text, struct operand_text *o)
{
    size_t length = strcspn(text, "(,{ ");
    if (text[length] == '(') length += strcspn(text + length, ")") + 1;
    if (length >= sizeof o->buffer) return false;
    o->rest = text + length;
    char *at = memcpy(o->buffer, text, length);
    at[length] = 0;
    o->displacement = strsep(&at, "(");
    o->base = strsep(&at, ",)") ?: "";
    o->index = strsep(&at, ",)") ?: "";
    o->scale = strsep(&at, ",)") ?: "";
    return !strstr(o->base, "ip") && !strstr(o->index, "mm");
}

static bool rewrite_context_operand(struct rewriter *r, const char *line, const char *segment,
                                    const struct operand_text *o)
{
    if (*o->base && *o->index) return false;
    fwrite(line, 1, segment - line, r->out);
    if (*o->base || *o->index)
        fprintf(r->out, "%s(%%rbp,%s%s,%s)%s\n", o->displacement, o->base, o->index,
                *o->scale ? o->scale : "1", o->rest);
    else
        fprintf(r->out, "%s(%%rbp)%s\n", o->displacement, o->rest);
    return true;
}

static void put_low_half(FILE *out, const char *name)
{
    if (*name) fprintf(out, name[2] <= '9' ? "%%r%sd" : "%%e%s", name + 2);
}

static enum access_kind access_kind_of(const char *mnemonic, const struct operand_text *o,
                                       bool is_only_operand)
{
    if (STARTS_ANY(mnemonic, "lock", "xchg")) return ACCESS_STORE;
    if (*o->rest == ',') return ACCESS_LOAD;
    if (STARTS_ANY(mnemonic, "mov", "vmov", "set", "pextr", "vpextr", "extract", "vextract", "kmov"))
        return ACCESS_STORE;
    if (STARTS_ANY(mnemonic, "cmp", "test", "bt")) return ACCESS_LOAD;
    if (is_only_operand && STARTS_ANY(mnemonic, "mul", "imul", "div", "idiv")) return ACCESS_LOAD;
    return ACCESS_LOAD_THEN_STORE;
}

static bool rewrite_guest_operand(struct rewriter *r, const char *line, const char *segment,
                                  const struct operand_text *o)
{
    const char *mnemonic = line + strspn(line, "\t ");
    add_row(r, access_kind_of(mnemonic, o, segment[-1] == '\t'));
    /* That ends an atomic. The next access may have lost its location, and must not inherit this one's kind.
     */
    if (STARTS_ANY(mnemonic, "lock", "xchg")) r->column = 0;
    if (!r->job->masks_by_prefix) return put_line(r, line);

    if (starts(mnemonic, "movabs")) {
        fputs("\tmov", r->out);
        line = mnemonic + strlen("movabs");
    }
    fwrite(line, 1, segment - line, r->out);
    char *end;
    int32_t number = strtoull(o->displacement, &end, 10);
    if (*end)
        fprintf(r->out, "%%gs:%s(", o->displacement);
    else
        fprintf(r->out, "%%gs:%d(", number);
    put_low_half(r->out, o->base);
    if (*o->index || !*o->base) {
        fputc(',', r->out);
        put_low_half(r->out,
                     *o->index ? o->index : "%riz"); /* no register, but a 32-bit address all the same */
        fprintf(r->out, ",%s", *o->scale ? o->scale : "1");
    }
    fprintf(r->out, ")%s\n", o->rest);
    return true;
}

/* LLVM makes any lone symbol relative to rip, even one that it knows to be absolute. */
static void keep_addresses_absolute(char *line)
{
    static const char relative[] = "(%rip)";
    char *end = strstr(line, relative), *start = end;
    while (start && !strchr("\t :*", start[-1])) start--;
    if (start && *start == SYMBOL_ADDRESS)
        memmove(end, end + strlen(relative), strlen(end + strlen(relative)) + 1);
}

/* A bit for each 64-bit register that is an operand by itself. */
static uint32_t registers_named(const char *line)
{
    static const char *const names[] = { "ax", "cx", "dx", "bx", "si", "di", "8",
                                         "9",  "10", "11", "12", "13", "14", "15" };
    uint32_t set = 0;
    for (const char *at = line; (at = strstr(at + 1, "%r"));)
        for (size_t k = 0; at[-1] != '(' && k < sizeof names / sizeof *names; k++)
            set |= starts(at + 2, names[k]) << k;
    return set;
}

static bool rewrite_mask(struct rewriter *r, const char *line)
{
    uint64_t mask = r->job->options->memory_size - 1;
    const char *name = strrchr(line, '%');
    r->flags_are_dead = true;
    if (starts(line, SECOND_MASK_OPERAND) && r->masked & registers_named(line)) return true;
    r->masked |= registers_named(line);
    /* A mask that is too wide for an immediate is best in memory, from where it needs no register. */
    if (mask > INT32_MAX) return fprintf(r->out, "%s%s\n", MASK_OPERAND, name);
    fprintf(r->out, "\tandl\t$%d, ", (int)mask);
    put_low_half(r->out, name);
    return put_line(r, "");
}

/* The register allocator may have copied or spilled an address since its mask. Masking it again changes only
 * the flags, and with pext not even those. That relies on LLVM keeping any offset in the displacement. */
static void mask_again(struct rewriter *r, const char *line)
{
    const char *segment = strstr(line, "%gs:");
    struct operand_text o;
    if (segment && !r->job->masks_by_prefix && parse_operand(segment + strlen("%gs:"), &o) && *o.base &&
        !*o.index) {
        char mask[64];
        snprintf(mask, sizeof mask, "%s%s", SECOND_MASK_OPERAND, o.base);
        if (r->flags_are_dead)
            rewrite_mask(r, mask);
        else if (r->job->has_fma && !(r->masked & registers_named(mask))) /* BMI2 comes with FMA */
            fprintf(r->out, "\tpextq\t" MASK_NAME "(%%rip), %1$s, %1$s\n", o.base);
    }
    r->flags_are_dead &= STARTS_ANY(line, "\tmov", "\tvmov", "\tlea");
}

static void put_prologue(struct rewriter *r, const char *label, size_t limit_offset)
{
    /* The padding makes the lead-in 16 bytes, which keeps the start aligned to that. */
    fprintf(r->out,
            "\t.nops\t5\n\t{disp32} jmp\t" OSR_LABEL "%1$s\n0:\tcallq\t*%2$d(%%rbp)\n"
            "%1$s:\n\tcmpq\t%3$d(%%rbp), %%rsp\n\tjb\t0b\n",
            label, FROM_RBP(prologue_helper), from_rbp(limit_offset));
}

/* Pushing leaves nothing of an earlier call in the frame. */
static bool move_stack_pointer(struct rewriter *r, const char *line)
{
    long bytes = strtol(line + strcspn(line, "-0123456789"), NULL, 10) * (starts(line, "\tsub") ? -1 : 1);
    long slots = (labs(bytes) + 7) / 8; /* a leaf's frame may end in a single */
    if (bytes > 0) return fprintf(r->out, "\tleaq\t%ld(%%rsp), %%rsp\n", 8 * slots);
    return fprintf(r->out, "\t.rept\t%ld\n\tpushq\t%%rax\n\t.endr\n", slots);
}

static bool jump_through_table(struct rewriter *r, const char *operand)
{
    struct operand_text o;
    if (!parse_operand(operand, &o) || *o.base || !*o.index) return false;
    return fprintf(r->out,
                   "\tpushq\t%1$s\n\tleaq\t%2$s(%%rip), %1$s\n\tcmpq\t-8(%1$s), %3$s\n\tjae\t1f\n"
                   "\taddq\t(%1$s,%3$s,8), %1$s\n\tmovq\t%1$s, "
                   "%4$d(%%rbp)\n\tpopq\t%1$s\n\tjmpq\t*%4$d(%%rbp)\n1:\tud2\n",
                   strcmp(o.index, "%rax") ? "%rax" : "%rcx", o.displacement, o.index, FROM_RBP(jump_target));
}

/* Looks the pc up in the target cache, and goes to HELPER_ENTER only if it is not there. */
static bool call_through_cache(struct rewriter *r, bool is_jump)
{
    return fprintf(
        r->out,
        "\tmovq\t%d(%%rbp), %%r11\n\tleal\t(,%%r11,8), %%r10d\n\tandl\t$%d, %%r10d\n\torq\t$1, %%r11\n"
        "\tcmpq\t%%r11, %d(%%rbp,%%r10)\n\tje\t1f\n\tmovq\t$%d, %%r10\n1:\t%s\t*%d(%%rbp,%%r10)\n",
        FROM_RBP(cpu.pc), 16 * (TARGET_COUNT - 1), FROM_RBP(targets[0].tag),
        FROM_RBP(helpers[HELPER_ENTER]) - FROM_RBP(targets[0].native), is_jump ? "jmpq" : "callq",
        FROM_RBP(targets[0].native));
}

static bool uses_flags(const char *line)
{
    return line[1] == 'j' || STARTS_ANY(line, "\tcmov", "\tset", "\tadc", "\tsbb");
}

static bool rewrite_line(struct rewriter *r, char *line)
{
    line[strcspn(line, "#")] = 0;
    if (*line != '\t' || !line[1] || line[1] == '.') return put_line(r, line);
    if (STARTS_ANY(line, MASK_OPERAND, SECOND_MASK_OPERAND)) return rewrite_mask(r, line);
    mask_again(r, line);
    if (r->masked) r->masked &= starts(line, "\tcall") ? 0 : ~registers_named(line);
    if (uses_flags(line)) release_held(r);

    const char *operands = line + 1 + strcspn(line + 1, "\t");
    operands += *operands != 0;
    if (helper_offset(operands) == offsetof(struct context, helpers[HELPER_ENTER]))
        return call_through_cache(r, line[1] == 'j');
    if (helper_offset(operands))
        return fprintf(r->out, "%.*s*%d(%%rbp)\n", (int)(operands - line), line,
                       from_rbp(helper_offset(operands)));
    if (starts(line, "\tjmpq\t*.LJTI")) return jump_through_table(r, operands + 1);
    if (strstr(line, ", %rsp")) {
        if (!starts(line, "\tcmpq\t%fs:")) return move_stack_pointer(r, line);
        _Static_assert(offsetof(struct context, limit) - CONTEXT_BIAS == 112, "");
        return (r->held = "\tcmpq\t112(%rbp), %rsp");
    }
    /* A full fence, which LLVM aims at what may be the return address. */
    if (starts(line, "\tlock") && strstr(line, "(%rsp)"))
        return fprintf(r->out, "\tlock orl\t$0, %d(%%rbp)\n", FROM_RBP(osr_index));
    /* These would fail the link of the whole unit. Where a CPU lacks an instruction, LLVM calls a library. */
    if (strchr(line, '@') || (line[1] != 'j' && strstr(line, ".L") && !strstr(line, "(%rip)"))) return false;
    keep_addresses_absolute(line);
    const char *colon = strstr(line, "s:");
    if (!colon || colon - line < 2 || colon[-2] != '%') return put_line(r, line);
    struct operand_text o;
    if (!parse_operand(colon + 2, &o)) return false;
    return colon[-1] == 'f' ? rewrite_context_operand(r, line, colon - 2, &o)
                            : colon[-1] == 'g' && rewrite_guest_operand(r, line, colon - 2, &o);
}

const struct host x86_64_host = {
    .name = "x86_64",
    .triple = "x86_64-unknown-linux-gnu",
    .features = "-slow-3ops-lea,-slow-incdec,-idivq-to-divl",
    .elf_machine = EM_X86_64,
    .describe = describe,
    .convention = LLVMX86RegCallCallConv,
    HOT(X86_64_HOT_X(AS_HOT_X) X86_64_HOT_F(AS_HOT_F)),
    .reserves_frame_pointer = true, /* or LLVM would take rbp to align a frame that holds wide vectors */
    .guest_space = SPACE_GS,
    .float_constraint = "=x,0",
    .context = context,
    .symbol_value = symbol_value,
    .safepoint_fails = safepoint_fails,
    .call_helper = call_keeping_registers,
    .read_fflags = read_fflags,
    .expansions = (const struct expansion[]){ { GUEST_POINTER_NAME, expand_guest_pointer },
                                              { MXCSR_NAME, expand_mxcsr },
                                              { CONTEXT_NAME, expand_context },
                                              { 0 } },
    .prepare_accesses = mask_accesses,
    .put_prologue = put_prologue,
    .jump = "jmp",
    .table_mark = "ud2",
    .table_entry = ".quad",
    .table_entry_size = 8,
    .padding = 0x90909090,
    .rewrite_line = rewrite_line,
    /* A symbol less an offset may be negative, where it is part of a 32-bit address. */
    .unsigned_relocation = R_X86_64_32,
    .signed_relocation = R_X86_64_32S,
};
