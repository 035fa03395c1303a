/* Plants escapes in IR and in assembly, beside their harmless twins, for the two checks to tell apart. */
#include "aot/target/assembly.h"
#include "aot/target/backend.h"
#include "aot/target/confine.h"

#include <llvm-c/IRReader.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#define GUEST "ptr addrspace(256)"
#define CONTEXT "ptr addrspace(257)"
#define REACH "%%r = call " GUEST " @" GUEST_POINTER_NAME "(i64 %%a)\n"
#define REACH_PLUS REACH "%%p = getelementptr i8, " GUEST " %%r, i64 %d\n"
#define CONTEXT_PLUS "%%p = getelementptr i8, " CONTEXT " @" CONTEXT_NAME ", i64 %d\n"
#define UNMASKED "%%u = inttoptr i64 %%a to " GUEST "\n"

enum { REFUSED, PASSES };
enum { HELPERS = offsetof(struct context, helpers), HOST_SP = offsetof(struct context, host_sp) };

/* The body of a function of %a, %b and %c, as a format for `number`. */
static const struct {
    const char *name;
    bool passes;
    const char *body;
    int number;
} bodies[] = {
    { "a masked load", PASSES, REACH "load volatile i64, " GUEST " %%r", 0 },
    { "a load with no mask", REFUSED, UNMASKED "load volatile i64, " GUEST " %%u", 0 },
    { "a store with no mask", REFUSED, UNMASKED "store volatile i8 0, " GUEST " %%u", 0 },
    { "an update with no mask", REFUSED, UNMASKED "atomicrmw add " GUEST " %%u, i64 1 seq_cst", 0 },
    { "an exchange with no mask", REFUSED, UNMASKED "cmpxchg " GUEST " %%u, i64 0, i64 1 seq_cst seq_cst",
      0 },
    { "a host address", REFUSED, "load i64, ptr inttoptr (i64 4096 to ptr)", 0 },
    { "the largest offset", PASSES, REACH_PLUS "load i64, " GUEST " %%p", NATIVE_MAX_OFFSET },
    { "an offset past the guard", REFUSED, REACH_PLUS "load i64, " GUEST " %%p", NATIVE_MAX_OFFSET + 1 },
    { "an offset before the guard", REFUSED, REACH_PLUS "load i64, " GUEST " %%p", -NATIVE_MAX_OFFSET - 1 },
    { "a width past the guard", REFUSED, REACH "load <%d x i8>, " GUEST " %%r", 2 * NATIVE_MAX_WIDTH },
    { "an index added after the mask", REFUSED,
      REACH "%%p = getelementptr i8, " GUEST " %%r, i64 %%b\nload i8, " GUEST " %%p", 0 },
    { "a choice of masked addresses", PASSES,
      REACH_PLUS "%%s = select i1 %%c, " GUEST " %%r, " GUEST " %%p\nload i8, " GUEST " %%s", 8 },
    { "a choice with one unmasked", REFUSED,
      REACH UNMASKED "%%s = select i1 %%c, " GUEST " %%r, " GUEST " %%u\nload i8, " GUEST " %%s", 0 },
    { "a pointer that a loop steps", REFUSED,
      REACH "br label %%loop\nloop: %%p = phi " GUEST " [%%r, %%start], [%%q, %%loop]\nload i8, " GUEST
            " %%p\n"
            "%%q = getelementptr i8, " GUEST " %%p, i64 1\nbr i1 %%c, label %%loop, label %%end\nend:",
      0 },
    { "a pointer from guest memory", REFUSED, REACH "%%p = load ptr, " GUEST " %%r\nload i8, ptr %%p", 0 },
    { "a memory intrinsic", REFUSED,
      REACH "call void @llvm.memset.p256.i64(" GUEST " %%r, i8 0, i64 %%b, i1 1)", 0 },
    { "a host address as a number", REFUSED, REACH "ptrtoint " GUEST " %%r to i64", 0 },
    { "a store to a register", PASSES, CONTEXT_PLUS "store i64 %%a, " CONTEXT " %%p",
      offsetof(struct context, cpu.x[5]) },
    { "a store before the context", REFUSED, CONTEXT_PLUS "store i64 %%a, " CONTEXT " %%p", -8 },
    { "a store to the host's stack pointer", REFUSED, CONTEXT_PLUS "store i64 %%a, " CONTEXT " %%p",
      HOST_SP },
    { "a store to a helper", REFUSED, CONTEXT_PLUS "store i64 %%a, " CONTEXT " %%p", HELPERS },
    { "a call of a helper", PASSES, CONTEXT_PLUS "%%f = load ptr, " CONTEXT " %%p\ncall void %%f()",
      HELPERS },
    { "a call through half of two helpers", REFUSED,
      CONTEXT_PLUS "%%f = load ptr, " CONTEXT " %%p\ncall void %%f()", HELPERS + 4 },
    { "a call through a register", REFUSED, CONTEXT_PLUS "%%f = load ptr, " CONTEXT " %%p\ncall void %%f()",
      offsetof(struct context, cpu.x[5]) },
    { "a call through guest memory", REFUSED, REACH "%%f = load ptr, " GUEST " %%r\ncall void %%f()", 0 },
    { "a call of a guest's number", REFUSED, "%%f = inttoptr i64 %%a to ptr\ncall void %%f()", 0 },
    { "a call of a host function", REFUSED, "call void @abort()", 0 },
    { "a computed jump", REFUSED,
      "%%f = inttoptr i64 %%a to ptr\nindirectbr ptr %%f, [label %%end]\nend:", 0 },
    { "assembly with effects", REFUSED, "call void asm sideeffect \"syscall\", \"\"()", 0 },
};

static const char declarations[] = "@" CONTEXT_NAME " = external addrspace(257) global i8\n"
                                   "declare " GUEST " @" GUEST_POINTER_NAME "(i64)\n"
                                   "declare void @abort()\n";

/* What the back end emitted, and the line that must come of it; NULL if it is refused. */
static const struct {
    const char *emitted, *rewritten;
} lines[] = {
    { "\tmovq\t%gs:8(%rax), %rcx", "\tmovq\t%gs:8(%eax), %rcx\n" },
    { "\tmovb\t%al, %gs:(%r8,%rsi,4)", "\tmovb\t%al, %gs:0(%r8d,%esi,4)\n" },
    { "\tmovl\t%gs:4096, %eax", "\tmovl\t%gs:4096(,%eiz,1), %eax\n" },
    { "\tmovq\t%rax, %fs:16", "\tmovq\t%rax, 16(%rbp)\n" },
    { "\tmovq\t%rax, 8(%rsp)", "\tmovq\t%rax, 8(%rsp)\n" },
    { "\tleaq\t8(%rax,%rcx), %rdx", "\tleaq\t8(%rax,%rcx), %rdx\n" },
    { "\trep\t\tbsfq\t%rdx, %rdi", "\trep\t\tbsfq\t%rdx, %rdi\n" },
    { "\tvpaddq\t%fs:16{1to4}, %ymm0, %ymm1", "\tvpaddq\t16(%rbp){1to4}, %ymm0, %ymm1\n" },
    { "\tmovq\t8(%rax), %rcx", NULL },
    { "\tmovq\t%rsp, %rbp", NULL },
    { "\tlock\t\tbtsl\t$5, (%rdx)", NULL },
    { "\tmovq\t%rcx, 8(%rsp,%rax)", NULL },
    { "\tmovl\t4096, %eax", NULL },
    { "\tjmpq\t*(%rax)", NULL },
    { "\tcallq\t*4096", NULL },
    { "\tcallq\t__udivti3@PLT", NULL },
    { "\trep;movsb (%rsi), %es:(%rdi)", NULL },
    { "\tmovq\t%gs:8(%rip), %rax", NULL },
    { "\tvpgatherqq\t%ymm2, %gs:(%rax,%ymm1), %ymm0", NULL },
};

static struct job new_job(void)
{
    static const struct translate_options options = { .target = "x86_64",
                                                      .cpu = "x86-64-v3",
                                                      .memory_size = UINT64_C(1) << 32 };
    struct job job = { .options = &options };
    backend_describe(&job);
    return job;
}

static bool body_passes(struct module mod, const char *format, int number)
{
    char body[1024], text[2048], *error;
    snprintf(body, sizeof body, format, number);
    snprintf(text, sizeof text, "%sdefine void @f(i64 %%a, i64 %%b, i1 %%c) {\nstart:\n%s\nret void\n}",
             declarations, body);
    LLVMMemoryBufferRef buffer = LLVMCreateMemoryBufferWithMemoryRangeCopy(text, strlen(text), "planted");
    if (LLVMParseIRInContext2(mod.llvm, buffer, &mod.ir, &error)) fail_msg("%s", error);
    bool passes = confine_check(&mod) == RVBOX_OK;
    LLVMDisposeModule(mod.ir);
    LLVMDisposeMemoryBuffer(buffer);
    return passes;
}

static void checks_the_ir(void **state)
{
    (void)state;
    struct job job = new_job();
    LLVMTargetMachineRef machine = backend_new(&job);
    struct module mod = module_new(&job, machine);
    LLVMContextSetDiscardValueNames(mod.llvm, false);
    for (size_t i = 0; i < sizeof bodies / sizeof *bodies; i++)
        if (body_passes(mod, bodies[i].body, bodies[i].number) != bodies[i].passes)
            fail_msg("%s is %s", bodies[i].name, bodies[i].passes ? "refused" : "let through");
    module_free(&mod);
    LLVMDisposeTargetMachine(machine);
}

static void checks_the_assembly(void **state)
{
    (void)state;
    struct job job = new_job();
    for (size_t i = 0; i < sizeof lines / sizeof *lines; i++) {
        struct buffer out = { 0 };
        bool passes = assembly_rewrite(&job, lines[i].emitted, strlen(lines[i].emitted), &out) == RVBOX_OK;
        if (passes != (lines[i].rewritten != NULL) ||
            (passes && !strstr((char *)out.bytes, lines[i].rewritten)))
            fail_msg("%s becomes %s", lines[i].emitted, passes ? (char *)out.bytes : "an error");
        free(out.bytes);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = { cmocka_unit_test(checks_the_ir),
                                        cmocka_unit_test(checks_the_assembly) };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
