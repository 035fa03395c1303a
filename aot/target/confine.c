/* The lowering reaches memory only through the placeholders of lower/module.h, which the optimiser can move
 * and share but not see through. So the check is short, and whatever passes it is masked. */
#include "aot/target/confine.h"

#include "aot/list.h"
#include "support/error.h"

enum { MAX_DEPTH = 64 };

enum use { USE_LOAD, USE_STORE, USE_CALLEE };

struct check {
    const struct module *mod;
    LLVMTargetDataRef layout;
    enum use use;
    int64_t width;
    struct seen {
        LLVMValueRef phi;
        int64_t offset;
    } *seen;
};

static LLVMOpcode opcode(LLVMValueRef v)
{
    return LLVMIsAInstruction(v)    ? LLVMGetInstructionOpcode(v)
           : LLVMIsAConstantExpr(v) ? LLVMGetConstOpcode(v)
                                    : 0;
}

static bool is_named(LLVMValueRef v, const char *name)
{
    size_t length;
    return LLVMIsAGlobalValue(v) && !strcmp(LLVMGetValueName2(v, &length), name);
}

static bool stands_for(LLVMValueRef v, const char *name)
{
    return is_named(LLVMIsACallInst(v) ? LLVMGetCalledValue(v) : v, name);
}

static bool within(const struct check *c, int64_t offset, int64_t start, int64_t end)
{
    return offset >= start && offset <= end - c->width;
}

static bool root_is_safe(const struct check *c, LLVMValueRef root, int64_t offset)
{
    if (stands_for(root, GUEST_POINTER_NAME))
        return c->use != USE_CALLEE && c->width <= NATIVE_MAX_WIDTH && offset >= -NATIVE_MAX_OFFSET &&
               offset <= NATIVE_MAX_OFFSET;
    if (stands_for(root, BIAS_NAME)) return c->use == USE_LOAD && within(c, offset, 0, sizeof(uint64_t));
    if (stands_for(root, SLOT_NAME))
        return c->use == USE_CALLEE ? offset == offsetof(struct target_slot, native)
                                    : c->use == USE_LOAD && within(c, offset, 0, sizeof(struct target_slot));
    if (!stands_for(root, CONTEXT_NAME)) return false;
    bool in_helpers =
        within(c, offset, offsetof(struct context, helpers), offsetof(struct context, helpers[HELPER_COUNT]));
    if (c->use == USE_CALLEE) return in_helpers && offset % sizeof(void *) == 0;
    bool is_readable =
        in_helpers || within(c, offset, offsetof(struct context, alias_mask), sizeof(struct context));
    return within(c, offset, 0, offsetof(struct context, host_sp)) || (c->use == USE_LOAD && is_readable);
}

static bool all_sources(struct check *c, LLVMValueRef v, int64_t offset, int depth,
                        bool (*is_safe)(struct check *, LLVMValueRef, int64_t, int))
{
    if (LLVMIsASelectInst(v))
        return is_safe(c, LLVMGetOperand(v, 1), offset, depth + 1) &&
               is_safe(c, LLVMGetOperand(v, 2), offset, depth + 1);
    FOR_EACH (seen, c->seen)
        if (seen->phi == v) return seen->offset == offset;
    arrput(c->seen, ((struct seen){ v, offset }));
    for (unsigned k = 0; k < LLVMCountIncoming(v); k++)
        if (!is_safe(c, LLVMGetIncomingValue(v, k), offset, depth + 1)) return false;
    return true;
}

static bool pointer_is_safe(struct check *c, LLVMValueRef v, int64_t offset, int depth)
{
    if (depth > MAX_DEPTH) return false;
    if (LLVMIsAPHINode(v) || LLVMIsASelectInst(v)) return all_sources(c, v, offset, depth, pointer_is_safe);
    if (opcode(v) != LLVMGetElementPtr) return root_is_safe(c, v, offset);
    LLVMValueRef step = LLVMGetOperand(v, 1);
    if (LLVMGetGEPSourceElementType(v) != c->mod->i8 || LLVMGetNumOperands(v) != 2 ||
        !LLVMIsAConstantInt(step))
        return false;
    return !__builtin_add_overflow(offset, LLVMConstIntGetSExtValue(step), &offset) &&
           pointer_is_safe(c, LLVMGetOperand(v, 0), offset, depth + 1);
}

static bool is_translated(LLVMValueRef function, const struct module *mod)
{
    return LLVMGetFunctionCallConv(function) == mod->job->host->convention;
}

static bool callee_is_safe(struct check *c, LLVMValueRef v, int64_t offset, int depth)
{
    if (depth > MAX_DEPTH) return false;
    if (LLVMIsAPHINode(v) || LLVMIsASelectInst(v)) return all_sources(c, v, offset, depth, callee_is_safe);
    if (LLVMIsAFunction(v)) return is_translated(v, c->mod);
    return LLVMIsALoadInst(v) && pointer_is_safe(c, LLVMGetOperand(v, 0), 0, depth + 1);
}

static LLVMTypeRef scalar_type(LLVMValueRef v)
{
    LLVMTypeRef type = LLVMTypeOf(v);
    return LLVMGetTypeKind(type) == LLVMVectorTypeKind ? LLVMGetElementType(type) : type;
}

static bool takes_pointer(LLVMValueRef call)
{
    for (unsigned k = 0; k < LLVMGetNumArgOperands(call); k++)
        if (LLVMGetTypeKind(scalar_type(LLVMGetOperand(call, k))) == LLVMPointerTypeKind) return true;
    return false;
}

static bool call_is_safe(struct check *c, LLVMValueRef call)
{
    LLVMValueRef callee = LLVMGetCalledValue(call);
    if (LLVMIsAInlineAsm(callee)) return !LLVMGetInlineAsmHasSideEffects(callee); /* ours only name a value */
    if (takes_pointer(call)) return false;
    if (LLVMIsAFunction(callee) && LLVMGetIntrinsicID(callee)) return true;
    if (is_named(callee, GUEST_POINTER_NAME) || is_named(callee, SLOT_NAME) ||
        is_named(callee, CONTEXT_NAME) || is_named(callee, MXCSR_NAME) || is_named(callee, BRANCH_NAME))
        return true;
    c->use = USE_CALLEE;
    c->width = sizeof(void *);
    return callee_is_safe(c, callee, 0, 0);
}

static bool access_is_safe(struct check *c, enum use use, LLVMValueRef pointer, LLVMValueRef data)
{
    c->use = use;
    c->width = LLVMStoreSizeOfType(c->layout, LLVMTypeOf(data));
    return pointer_is_safe(c, pointer, 0, 0);
}

static bool instruction_is_safe(struct check *c, LLVMValueRef i)
{
    switch (LLVMGetInstructionOpcode(i)) {
    case LLVMLoad: return access_is_safe(c, USE_LOAD, LLVMGetOperand(i, 0), i);
    case LLVMStore: return access_is_safe(c, USE_STORE, LLVMGetOperand(i, 1), LLVMGetOperand(i, 0));
    case LLVMAtomicRMW:
    case LLVMAtomicCmpXchg: return access_is_safe(c, USE_STORE, LLVMGetOperand(i, 0), LLVMGetOperand(i, 1));
    case LLVMCall: return call_is_safe(c, i);
    case LLVMAlloca:
    case LLVMIndirectBr:
    case LLVMInvoke:
    case LLVMCallBr:
    case LLVMVAArg:
    case LLVMPtrToInt: /* would show the guest a host address */ return false;
    default: return true;
    }
}

rvbox_status confine_check(const struct module *mod)
{
    struct check c = { .mod = mod, .layout = LLVMGetModuleDataLayout(mod->ir) };
    rvbox_status st = RVBOX_OK;
    FOR_EACH_INSTRUCTION (i, mod->ir) {
        if (c.seen) arrdeln(c.seen, 0, arrlen(c.seen));
        if (st || instruction_is_safe(&c, i)) continue;
        char *text = LLVMPrintValueToString(i);
        st = rvbox_fail(RVBOX_ERR_FORMAT, "the translation failed its confinement check at:%s", text);
        LLVMDisposeMessage(text);
    }
    arrfree(c.seen);
    return st;
}

void confine_expand(struct module *mod)
{
    for (const struct expansion *e = mod->job->host->expansions; e->placeholder; e++) {
        LLVMValueRef variable = LLVMGetNamedGlobal(mod->ir, e->placeholder),
                     function = LLVMGetNamedFunction(mod->ir, e->placeholder);
        if (variable) {
            LLVMReplaceAllUsesWith(variable, e->expand(mod, NULL));
            LLVMDeleteGlobal(variable);
        }
        for (LLVMUseRef use; function && (use = LLVMGetFirstUse(function));) {
            LLVMValueRef call = LLVMGetUser(use);
            LLVMPositionBuilderBefore(mod->builder, call);
            LLVMReplaceAllUsesWith(call, e->expand(mod, call));
            LLVMInstructionEraseFromParent(call);
        }
        if (function) LLVMDeleteFunction(function);
    }
}
