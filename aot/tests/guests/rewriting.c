/* Code written at run time. After a flush the new code runs, whatever was translated before. */
#include "bare.h"

/* Permissions follow host pages, and 16 KiB is the largest that the tests run with. */
enum { PAGE = 16384, READ = 1, WRITE = 2, EXECUTE = 4, PRIVATE_ANONYMOUS = 0x22, FIXED = 0x10 };
enum { SYS_MUNMAP = 215, SYS_MMAP = 222, SYS_MPROTECT = 226, SYS_FLUSH_ICACHE = 259 };
enum { RET = 0x00008067 };

typedef long routine(void);

/* Translated routines, each on a page of its own. `patches_itself` calls a0, then runs the word at `resumes`.
 */
__asm__(".pushsection .text.pages, \"ax\"\n"
        ".option push\n"
        ".option norvc\n"
        ".option norelax\n"
        ".balign 16384\n"
        "patched: li a0, 1; ret\n"
        ".balign 16384\n"
        "replaced: li a0, 1; ret\n"
        ".balign 16384\n"
        "patches_itself: addi sp, sp, -16; sd ra, (sp); jalr a0\n"
        "resumes: li a0, 1; ld ra, (sp); addi sp, sp, 16; ret\n"
        ".balign 16384\n"
        "reads_constant: ld a0, constant; ret\n"
        ".balign 16384\n"
        ".section .rodata.page, \"a\"\n"
        ".balign 16384\n"
        "constant: .quad 1\n"
        ".balign 16384\n"
        ".option pop\n"
        ".popsection");
routine patched, replaced, resumes, reads_constant;
long patches_itself(void (*callee)(void));
extern long constant;

static bool good = true;

static void check(const char *what, long got, long want)
{
    if (got == want) return;
    good = false;
    print(what);
    print(": got ");
    print_hex(got);
    print("\n");
}

static void protect(void *address, int permissions)
{
    check("mprotect", syscall3(SYS_MPROTECT, (long)address & -4096, PAGE, permissions), 0);
}

static routine *map(void *fixed_address, int permissions)
{
    int flags = PRIVATE_ANONYMOUS | (fixed_address ? FIXED : 0);
    return (routine *)syscall6(SYS_MMAP, (long)fixed_address, PAGE, permissions, flags, -1, 0);
}

static void flush_by_call(void) { check("flush", syscall3(SYS_FLUSH_ICACHE, 0, -1, 0), 0); }
static void flush_by_fence(void) { __asm__ volatile("fence.i" : : : "memory"); }

static void write_li(routine *code, long value) { *(volatile uint32_t *)code = value << 20 | 0x00000513; }

static void write_routine(routine *code, long value)
{
    write_li(code, value);
    ((volatile uint32_t *)code)[1] = RET;
}

/* Runs each version often enough for it to count as hot. */
static void rewrite_often(const char *what, routine *code, void (*flush)(void))
{
    for (long value = 42; value < 46; value++) {
        write_routine(code, value);
        flush();
        long sum = 0;
        for (int i = 0; i < 20000; i++) sum += code();
        check(what, sum, value * 20000);
    }
}

static void patch_the_caller(void)
{
    protect(resumes, READ | WRITE | EXECUTE);
    write_li(resumes, 2);
    flush_by_fence();
}

static void new_pages(void)
{
    rewrite_often("call 259", map(NULL, READ | WRITE | EXECUTE), flush_by_call);
    rewrite_often("fence.i", map(NULL, READ | WRITE | EXECUTE), flush_by_fence);
}

static void write_or_execute(void)
{
    routine *code = map(NULL, READ);
    for (long value = 42; value < 45; value++) {
        protect(code, READ | WRITE);
        write_routine(code, value);
        protect(code, READ | EXECUTE);
        flush_by_call();
        check("after", code(), value);
    }
}

static void patch_a_routine(void)
{
    check("before", patched(), 1);
    protect(patched, READ | WRITE | EXECUTE);
    rewrite_often("after", patched, flush_by_call);
}

static void patch_a_writable_image(void)
{
    check("before", patched(), 1);
    rewrite_often("fence.i", patched, flush_by_fence);
    rewrite_often("call 259", replaced, flush_by_call);
}

static void replace_a_page(void)
{
    check("before", replaced(), 1);
    check("munmap", syscall3(SYS_MUNMAP, (long)replaced, PAGE, 0), 0);
    write_routine(map(replaced, READ | WRITE | EXECUTE), 2);
    flush_by_call();
    check("after", replaced(), 2);
}

static void patch_a_live_frame(void)
{
    check("before", patches_itself(flush_by_fence), 1);
    check("after", patches_itself(patch_the_caller), 2);
}

static void change_a_constant(void)
{
    check("before", reads_constant(), 1);
    protect(&constant, READ | WRITE);
    constant = 2;
    check("after", reads_constant(), 2);
}

static void forbid_execution(void)
{
    check("before", patched(), 1);
    protect(patched, READ);
    patched();
}

/* Each case has a process of its own, as one may retire native code that the next is meant to find. */
int main(int argc, char **argv)
{
#define CASE(name)                                                                                           \
    {                                                                                                        \
        #name, name                                                                                          \
    }
    static const struct {
        const char *name;
        void (*run)(void);
    } cases[] = {
        CASE(new_pages),      CASE(write_or_execute),   CASE(patch_a_routine),   CASE(patch_a_writable_image),
        CASE(replace_a_page), CASE(patch_a_live_frame), CASE(change_a_constant), CASE(forbid_execution),
    };
    for (size_t i = 0; argc > 1 && i < sizeof cases / sizeof *cases; i++) {
        if (!same_text(argv[1], cases[i].name)) continue;
        cases[i].run();
        return !good;
    }
    return 2;
}
