/* Start-up code, system calls and printing for a test guest with no libc, which translates in a moment.
 * Include it in the one file that defines main. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

int main(int argc, char **argv);

__asm__(".pushsection .text\n"
        ".globl _start\n"
        ".type _start, @function\n"
        "_start:\n"
        ".option push\n"
        ".option norelax\n"
        "    lla gp, __global_pointer$\n"
        ".option pop\n"
        "    ld a0, 0(sp)\n"
        "    addi a1, sp, 8\n"
        "    call main\n"
        "    li a7, 94\n"
        "    ecall\n"
        ".size _start, . - _start\n"
        ".popsection");

static inline long syscall6(long number, long a, long b, long c, long d, long e, long f)
{
    register long a0 __asm__("a0") = a;
    register long a1 __asm__("a1") = b;
    register long a2 __asm__("a2") = c;
    register long a3 __asm__("a3") = d;
    register long a4 __asm__("a4") = e;
    register long a5 __asm__("a5") = f;
    register long a7 __asm__("a7") = number;
    __asm__ volatile("ecall" : "+r"(a0) : "r"(a1), "r"(a2), "r"(a3), "r"(a4), "r"(a5), "r"(a7) : "memory");
    return a0;
}

static inline long syscall3(long number, long a, long b, long c)
{
    return syscall6(number, a, b, c, 0, 0, 0);
}

static inline bool same_text(const char *left, const char *right)
{
    while (*left && *left == *right) left++, right++;
    return *left == *right;
}

static inline void print(const char *text)
{
    long length = 0;
    while (text[length]) length++;
    syscall3(64, 1, (long)text, length);
}

/* Prints lower-case digits with no prefix and no leading zeros. */
static inline void print_hex(uint64_t value)
{
    char digits[17];
    char *first = &digits[16];
    *first = 0;
    do *--first = "0123456789abcdef"[value & 15];
    while (value >>= 4);
    print(first);
}
