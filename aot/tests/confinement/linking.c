/* Links partitions of hand-written assembly, for cases that no guest of a test's size brings about. */
#include "aot/link/link.h"
#include "aot/list.h"
#include "aot/target/backend.h"
#include "elf/symbols.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

/* In each text, f00000000 is the function at offset 0. */
static rvbox_status link_texts(const char *target, const char *cpu, const char *const *texts,
                               struct buffer *out)
{
    struct translate_options options = { .target = target, .cpu = cpu, .memory_size = UINT64_C(1) << 32 };
    struct program program = { 0 };
    struct job job = { .options = &options, .program = &program };
    backend_describe(&job);
    LLVMTargetMachineRef machine = backend_new(&job);
    struct partition *partitions = NULL;
    for (; *texts; texts++) {
        struct module mod = module_new(&job, machine);
        struct partition partition = { 0 };
        LLVMSetModuleInlineAsm2(mod.ir, *texts, strlen(*texts));
        module_finish(&mod);
        assert_int_equal(backend_compile(&mod, machine, &partition.output), RVBOX_OK);
        module_free(&mod);
        arrput(partitions, partition);
    }
    rvbox_status status = link_partitions(&job, partitions, out);
    FOR_EACH (partition, partitions) free(partition->output.bytes);
    arrfree(partitions);
    LLVMDisposeTargetMachine(machine);
    return status;
}

static void a_unit_imports_nothing(void **state)
{
    (void)state;
    struct buffer linked;
    const char *const texts[] = { ".text\n.globl f00000000\nf00000000: call __udivti3", NULL };
    assert_int_not_equal(link_texts("x86_64", "x86-64", texts, &linked), RVBOX_OK);
    assert_non_null(strstr(rvbox_last_error(), "undefined symbol: __udivti3"));
}

int main(void)
{
    const struct CMUnitTest tests[] = { cmocka_unit_test(a_unit_imports_nothing) };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
