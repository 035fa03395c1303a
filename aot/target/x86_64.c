/* x86-64. Guest memory is at gs. LLVM sees the context at fs, which the last pass turns into rbp. */
#include "aot/lower/context.h"
#include "aot/target/assembly.h"

#include <elf.h>
#include <stdlib.h>

enum { SPACE_GS = 256, SPACE_FS = 257 };

static void register_with_llvm(void)
{
    LLVMInitializeX86TargetInfo();
    LLVMInitializeX86Target();
    LLVMInitializeX86TargetMC();
    LLVMInitializeX86AsmPrinter();
    LLVMInitializeX86AsmParser();
}

static void describe(struct job *job)
{
    job->has_amo = true;
    job->vector_size = job->has_fma ? NATIVE_MAX_WIDTH : 16; /* AVX2 comes with FMA */
    job->masks_by_prefix = job->options->memory_size == UINT64_C(1) << 32;
}

/* ---- Lowering ---- */

static value context(struct module *mod)
{
    return LLVMGetNamedGlobal(mod->ir, CONTEXT_NAME)
               ?: LLVMAddGlobalInAddressSpace(mod->ir, LLVMArrayType2(mod->i64, sizeof(struct context) / 8),
                                              CONTEXT_NAME, SPACE_FS);
}

static value symbol_value(struct module *mod, value symbol) { return LLVMConstPtrToInt(symbol, mod->i64); }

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
    return bit_or(
        m, reduced,
        LLVMBuildZExt(m->ir, context_load(m, m->mod->i32, CONTEXT_FIELD(m, fflags)), m->mod->i64, ""));
}

/* ---- Placeholders ---- */

static value expand_context(struct module *mod, __attribute__((unused)) value call)
{
    return LLVMConstIntToPtr(const_i64(mod, -CONTEXT_BIAS), LLVMPointerTypeInContext(mod->llvm, SPACE_FS));
}

/* Computes the slot's offset in one register, since rbp takes the operand's other one. */
static value expand_slot(struct module *mod, value call)
{
    value offset = LLVMBuildAdd(mod->builder, build_slot_offset(mod, LLVMGetOperand(call, 0)),
                                const_i64(mod, offsetof(struct context, targets) - CONTEXT_BIAS), "");
    return LLVMBuildIntToPtr(mod->builder, offset, LLVMTypeOf(call), "");
}

/* A mask that is too wide for an immediate is best in memory, from where it needs no register. */
static value mask(struct module *mod)
{
    uint64_t bits = mod->job->options->memory_size - 1;
    if (bits <= UINT32_MAX) return const_i64(mod, bits);
    return LLVMBuildLoad2(mod->builder, mod->i64, module_linked_constant(mod, MASK_NAME), "");
}

/* Whether an address is a symbol from module_address(), which is inside the sandbox and needs no mask. */
static bool is_symbol(struct module *mod, value address)
{
    if (!LLVMIsAConstantExpr(address) || LLVMGetConstOpcode(address) != LLVMPtrToInt) return false;
    value variable = LLVMIsAGlobalVariable(LLVMGetOperand(address, 0));
    return variable && !LLVMABISizeOfType(LLVMGetModuleDataLayout(mod->ir), LLVMGlobalGetValueType(variable));
}

static value expand_guest_pointer(struct module *mod, value call)
{
    value address = LLVMGetOperand(call, 0);
    if (!mod->job->masks_by_prefix && !is_symbol(mod, address))
        address = LLVMBuildAnd(mod->builder, address, mask(mod), "");
    return LLVMBuildIntToPtr(mod->builder, address, LLVMTypeOf(call), "");
}

static int from_rbp(size_t offset) { return (int)offset - CONTEXT_BIAS; }
#define FROM_RBP(field) from_rbp(offsetof(struct context, field))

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

/* ---- Assembly ----
 *
 * This refuses any access that has lost its segment, and any use of rbp. In a 4 GiB sandbox it gives each
 * access through gs a 32-bit address, so that the CPU applies the mask after all of its address arithmetic,
 * at no cost. */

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
    static const char *const only_write[] = { "mov",    "vmov",    "set",      "pextr",
                                              "vpextr", "extract", "vextract", "kmov" };
    static const char *const read_last[] = { "cmp", "test", "bt" }, *const read_alone[] = { "mul", "imul",
                                                                                            "div", "idiv" };
    if (starts(mnemonic, "lock") || starts(mnemonic, "xchg")) return ACCESS_STORE;
    if (*o->rest == ',') return ACCESS_LOAD;
    for (size_t k = 0; k < sizeof only_write / sizeof *only_write; k++)
        if (starts(mnemonic, only_write[k])) return ACCESS_STORE;
    for (size_t k = 0; k < sizeof read_last / sizeof *read_last; k++)
        if (starts(mnemonic, read_last[k])) return ACCESS_LOAD;
    for (size_t k = 0; is_only_operand && k < sizeof read_alone / sizeof *read_alone; k++)
        if (starts(mnemonic, read_alone[k])) return ACCESS_LOAD;
    return ACCESS_LOAD_THEN_STORE;
}

static bool rewrite_guest_operand(struct rewriter *r, const char *line, const char *segment,
                                  const struct operand_text *o)
{
    const char *mnemonic = line + strspn(line, "\t ");
    add_row(r, access_kind_of(mnemonic, o, segment[-1] == '\t'));
    /* That ends an atomic. The next access may have lost its location, and must not inherit this one's kind.
     */
    if (starts(mnemonic, "lock") || starts(mnemonic, "xchg")) r->column = 0;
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

/* LLVM's back end rewrites accesses after the confinement check, and has been known to drop a segment.
 * Without one, an instruction may name only its own frame, a constant of the unit, or an entry of a jump
 * table. */
static bool stays_in_unit(const char *line)
{
    if (*line != '\t' || line[1] == '.' || starts(line, "\tlea")) return true;
    if (starts(line, "\trep\t\tbsf")) line += strlen("\trep\t"); /* which is tzcnt where there is one */
    const char *operand = strchr(line, '(');
    if (operand)
        return starts(operand, "(%rsp)") || starts(operand, "(%rip)") ||
               (starts(line, "\tmovslq\t(") && strstr(operand, ",4)"));
    bool is_jump = line[1] == 'j' || starts(line, "\tcall");
    for (const char *at = strchr(line + 1, '\t'); at; at = strchr(at, ',')) {
        at += strspn(at, "\t, ");
        if (is_jump ? *at == '*' && at[1] != '%' : *at && *at != '%' && *at != '$') return false;
    }
    return true;
}

static bool rewrite_line(struct rewriter *r, char *line)
{
    /* Where a CPU lacks an instruction, LLVM calls a function of a library, which no unit is linked with. */
    if (strstr(line, "@PLT") || strstr(line, "@GOTPCREL")) return false;
    if (starts(line, ".Ltmp")) return true; /* only debug information refers to these labels */
    line[strcspn(line, "#")] = 0;
    if (strstr(line, "%rbp") || strstr(line, "%ebp") || strstr(line, "%bp")) return false;
    keep_addresses_absolute(line);
    const char *colon = strstr(line, "s:");
    if (!colon || colon - line < 2 || colon[-2] != '%') return stays_in_unit(line) && put_line(r, line);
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
    .register_with_llvm = register_with_llvm,
    .describe = describe,
    .convention = LLVMX86RegCallCallConv,
    .helper_convention = LLVMPreserveAllCallConv,
    HOT(X86_64_HOT_X(AS_HOT_X) X86_64_HOT_F(AS_HOT_F)),
    .stack_pointer = "rsp",
    .reserves_frame_pointer = true, /* or LLVM would take rbp to align a frame that holds wide vectors */
    .guest_space = SPACE_GS,
    .float_constraint = "=x,0",
    .context = context,
    .symbol_value = symbol_value,
    .read_fflags = read_fflags,
    .expansions = (const struct expansion[]){ { GUEST_POINTER_NAME, expand_guest_pointer },
                                              { MXCSR_NAME, expand_mxcsr },
                                              { SLOT_NAME, expand_slot },
                                              { CONTEXT_NAME, expand_context },
                                              { 0 } },
    .rewrite_line = rewrite_line,
    /* A symbol less an offset may be negative, where it is part of a 32-bit address. */
    .unsigned_relocation = R_X86_64_32,
    .signed_relocation = R_X86_64_32S,
};
