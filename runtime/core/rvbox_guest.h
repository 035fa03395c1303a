/* The plugin's side of librvbox, for C and C++ with or without a C library.
 *
 *     RVBOX_IMPORT(void, log_line, (const char *text, size_t length));
 *
 *     static long add(long a, long b) { return log_line("adding", 6), a + b; }
 *     RVBOX_EXPORT(add);
 *
 *     int main(void) { return 0; }
 *
 * With a C library:  riscv64-linux-gnu-gcc -O2 -static plugin.c -o plugin.elf
 * With none:         riscv64-linux-gnu-gcc -O2 -static -nostdlib -Wl,-e0 plugin.c -o plugin.elf   (no main)
 * Then:              rvbox compile plugin.elf -o plugin.rvbox */
#ifndef RVBOX_GUEST_H
#define RVBOX_GUEST_H

#include <stddef.h>
#include <stdint.h>

/* The section rvbox_exports is an array of these. */
struct rvbox_export {
    const void *address;
    const char *name;
};

/* Lets the host find a function or variable, static or not, under its name in the source. Write it at file
 * scope, after the declaration. It survives strip, --gc-sections and link-time optimisation. */
#define RVBOX_EXPORT(name) RVBOX_EXPORT_AS(name, name)
#define RVBOX_EXPORT_AS(name, symbol)                                                                        \
    __extension__ static struct rvbox_export rvbox_export_##name                                             \
        __attribute__((used, retain, section("rvbox_exports"))) = { (const void *)&(symbol), #name }

/* Declares a host function, with up to six integer or pointer arguments and eight floating-point ones. It may
 * stand in a header. The stub makes an ecall whose number is the address of the name, in the section
 * rvbox_imports. */
#define RVBOX_IMPORT(result, name, parameters)                                                               \
    __asm__(".ifndef rvbox_import_" #name "\n"                                                               \
            ".pushsection rvbox_imports, \"aG\", @progbits, rvbox_import_" #name ", comdat\n"                \
            ".balign 8\n"                                                                                    \
            "1: .asciz \"" #name "\"\n"                                                                      \
            ".popsection\n"                                                                                  \
            ".pushsection .text.rvbox_import_" #name ", \"axG\", @progbits, rvbox_import_" #name             \
            ", comdat\n"                                                                                     \
            ".balign 2\n"                                                                                    \
            ".weak rvbox_import_" #name "\n"                                                                 \
            ".hidden rvbox_import_" #name "\n"                                                               \
            ".type rvbox_import_" #name ", @function\n"                                                      \
            "rvbox_import_" #name ": lla a7, 1b\n"                                                           \
            "ecall\n"                                                                                        \
            "ret\n"                                                                                          \
            ".size rvbox_import_" #name ", . - rvbox_import_" #name "\n"                                     \
            ".popsection\n"                                                                                  \
            ".endif");                                                                                       \
    __attribute__((visibility("hidden"))) result name parameters __asm__("rvbox_import_" #name)

/* The heap of a plugin with no C library: zeroed, writable and all its own. With a C library it is empty; use
 * malloc(). */
struct rvbox_range {
    char *start, *end;
};
RVBOX_IMPORT(struct rvbox_range, rvbox_heap, (void));

/* A power of two. Addresses wrap at it. */
RVBOX_IMPORT(uint64_t, rvbox_memory_size, (void));

/* The linker may address data through gp, and a plugin with no start-up code relies on the host to set it. */
__asm__(".ifndef rvbox_gp_export\n"
        ".weak __global_pointer$\n"
        ".pushsection .rodata\n"
        "1: .asciz \"__global_pointer$\"\n"
        ".popsection\n"
        ".pushsection rvbox_exports, \"awR\", @progbits\n"
        ".balign 8\n"
        "rvbox_gp_export: .quad __global_pointer$, 1b\n"
        ".popsection\n"
        ".endif");

#endif
