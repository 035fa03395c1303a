/* A program with no C library, which prints its arguments. It makes only Linux calls, so the same file
 * runs under `rvbox run` and `rvbox boot`.
 *
 *     riscv64-linux-gnu-gcc -O2 -static -nostdlib -ffreestanding bare.c -o bare.elf
 */
enum { LINUX_WRITE = 64, LINUX_EXIT = 93, STDOUT = 1 };

_Noreturn void start(const long *stack);
__asm__(".globl _start\n_start: mv a0, sp\ntail start");

static void linux_call(long number, long first, const void *second, long third)
{
    register long a0 __asm__("a0") = first;
    register const void *a1 __asm__("a1") = second;
    register long a2 __asm__("a2") = third;
    register long a7 __asm__("a7") = number;
    __asm__ volatile("ecall" : "+r"(a0) : "r"(a1), "r"(a2), "r"(a7) : "memory");
}

/* The stack holds the number of arguments, then the pointers to them. */
void start(const long *stack)
{
    for (long i = 1; i < stack[0]; i++) {
        const char *text = (const char *)stack[1 + i];
        long len = 0;
        while (text[len]) len++;
        linux_call(LINUX_WRITE, STDOUT, text, len);
        linux_call(LINUX_WRITE, STDOUT, i + 1 < stack[0] ? " " : "\n", 1);
    }
    for (;;) linux_call(LINUX_EXIT, 0, 0, 0);
}
