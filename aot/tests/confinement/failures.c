/* However the translation of one function fails, it costs only that function's speed. */
#include "aot/link/translate.h"
#include "aot/list.h"
#include "aot/lower/ir.h"
#include "aot/target/assembly.h"
#include "elf/symbols.h"
#include "support/error.h"
#include "support/file.h"

#include <llvm-c/Transforms/PassBuilder.h>
#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <stdlib.h>

#include <cmocka.h>

#ifdef __aarch64__
#define HOST .target = "aarch64", .cpu = "generic"
#else
#define HOST .target = "x86_64", .cpu = "x86-64"
#endif

/* Only the function `doomed` of failing.S has this constant. */
enum { MARK = 0x5a5 };

static rvbox_status refuse(__attribute__((unused)) const struct module *mod)
{
    return rvbox_fail(RVBOX_ERR_FORMAT, "refused");
}

static rvbox_status crash(__attribute__((unused)) const struct module *mod) { return raise(SIGSEGV); }

static rvbox_status give_up(const struct module *mod)
{
    static const char pass[] = "function(trigger-crash-function)";
    return LLVMRunPasses(mod->ir, pass, NULL, LLVMCreatePassBuilderOptions()) != NULL;
}

static rvbox_status (*sabotage)(const struct module *);

rvbox_status __real_assembly_rewrite(const struct module *mod, const char *text, size_t size,
                                     struct buffer *out);
rvbox_status __wrap_assembly_rewrite(const struct module *mod, const char *text, size_t size,
                                     struct buffer *out);
rvbox_status __wrap_assembly_rewrite(const struct module *mod, const char *text, size_t size,
                                     struct buffer *out)
{
    FOR_EACH_INSTRUCTION (i, mod->ir) {
        LLVMValueRef operand = LLVMGetInstructionOpcode(i) == LLVMXor ? LLVMGetOperand(i, 1) : NULL;
        if (LLVMIsAConstantInt(operand) && LLVMConstIntGetZExtValue(operand) == MARK) return sabotage(mod);
    }
    return __real_assembly_rewrite(mod, text, size, out);
}

static void note(const void *list, uint64_t entry, __attribute__((unused)) const char *reason)
{
    arrput(*(uint64_t **)list, entry);
}

static void stop(rvbox_hart *hart, __attribute__((unused)) rvbox_cpu *cpu, __attribute__((unused)) void *user)
{
    rvbox_hart_stop(hart);
}

static rvbox_status copy(void *to, size_t size, void *from) { return memcpy(to, from, size), RVBOX_OK; }

static void check(rvbox_status (*how)(const struct module *))
{
    uint8_t *file;
    size_t size;
    struct buffer code;
    struct symbol doomed;
    struct elf_program elf;
    uint64_t *left_out = NULL, interpreted_ns = 0;
    struct translate_options options = { HOST, .memory_size = 1 << 24, .jobs = 1, .left_out = note,
                                         .user = &left_out };
    sabotage = how;
    assert_int_equal(file_read("failing.elf", &file, &size), RVBOX_OK);
    assert_int_equal(translate(file, size, &options, &code), RVBOX_OK);
    struct symbols symbols = symbols_open(file, size);
    assert_true(symbols_find(&symbols, "doomed", &doomed));
    assert_int_equal(arrlen(left_out), 1);
    assert_int_equal(left_out[0], doomed.address);

    rvbox_sandbox *box;
    rvbox_unit *unit;
    rvbox_hart *hart;
    assert_int_equal(elf_parse(file, size, &elf), 0);
    rvbox_mapping text = { elf.load[0].vaddr, RVBOX_PAGE_SIZE, RVBOX_READ | RVBOX_WRITE | RVBOX_EXEC };
    assert_int_equal(rvbox_sandbox_new(&(rvbox_sandbox_config){ .size = options.memory_size }, &box),
                     RVBOX_OK);
    assert_int_equal(rvbox_map(box, &text, RVBOX_AT, -1, 0), RVBOX_OK);
    assert_int_equal(rvbox_write(box, text.address, file, elf.load[0].filesz), RVBOX_OK);
    assert_int_equal(rvbox_unit_new(code.size, copy, code.bytes, &unit), RVBOX_OK);
    assert_int_equal(rvbox_sandbox_attach(box, unit, 0), RVBOX_OK);
    assert_int_equal(rvbox_hart_new(box, stop, NULL, &hart), RVBOX_OK);
    rvbox_hart_time_interpreter(hart, &interpreted_ns);
    rvbox_cpu *cpu = rvbox_hart_cpu(hart);
    cpu->pc = elf.entry;
    assert_int_equal(rvbox_hart_run(hart), RVBOX_RUN_STOPPED);
    assert_int_equal(cpu->x[RVBOX_A0], 6);
    assert_int_equal(interpreted_ns, 0);
    assert_int_equal(rvbox_hart_run(hart), RVBOX_RUN_STOPPED);
    assert_int_equal(cpu->x[RVBOX_A0], (6 ^ MARK) + 6);
}

/* Not under cmocka's runner, which takes over the signals of a crash. */
int main(void)
{
    check(refuse);
    check(crash);
    check(give_up);
    return 0;
}
