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

/* For RVBOX_IMPORT's compile-time check. The cost of a signature is the number of its integer registers, plus
 * RVBOX_DIGIT_ for each floating-point one. A type that cannot be passed costs more than is allowed. */
enum {
    RVBOX_INTEGER_ = 1,
    RVBOX_UNFIT_ = 7,
    RVBOX_DIGIT_ = 1024,
#ifdef __riscv_float_abi_soft
    RVBOX_REAL_ = RVBOX_INTEGER_
#else
    RVBOX_REAL_ = RVBOX_DIGIT_
#endif
};
#define RVBOX_FITS_(cost) ((cost) % RVBOX_DIGIT_ <= 6 && (cost) / RVBOX_DIGIT_ <= 8)

/* `p` is a parameter's declaration, with or without a name. */
#define RVBOX_PARAMETER_COST_(p)                                                                             \
    (RVBOX_IS_(p, float) || RVBOX_IS_(p, double) ? RVBOX_REAL_                                               \
     : RVBOX_IS_(p, long double) || RVBOX_IS_(p, __int128_t) || RVBOX_IS_(p, __uint128_t) ||                 \
             RVBOX_IS_RECORD_(p)                                                                             \
         ? RVBOX_UNFIT_                                                                                      \
         : RVBOX_INTEGER_)

// clang-format off
#ifdef __cplusplus
#define RVBOX_ASSERT_ static_assert
#define RVBOX_IS_(p, type) __is_same(p, type)
#define RVBOX_IS_RECORD_(p) (__is_class(p) || __is_union(p))
#define RVBOX_COST_(result, parameters) rvbox_cost<result parameters>::value
extern "C++" {
template <class F> struct rvbox_cost;
template <> struct rvbox_cost<void()> { static const int value = 0; };
/* Any other result is returned through a hidden pointer, which would displace the arguments. */
template <class R> struct rvbox_cost<R()> {
    static const int value = sizeof(R) <= 16 && __is_trivially_constructible(R, R) ? 0 : RVBOX_UNFIT_;
};
template <class R, class P, class... Rest> struct rvbox_cost<R(P, Rest...)> {
    static const int value = RVBOX_PARAMETER_COST_(P) + rvbox_cost<R(Rest...)>::value;
};
}
#else
#define RVBOX_ASSERT_ __extension__ _Static_assert
#define RVBOX_IS_(p, type) __builtin_types_compatible_p(void(p), void(type))
/* C cannot ask whether a parameter is a structure, but it refuses to pass 0 for one. */
#define RVBOX_IS_RECORD_(p) \
    !sizeof(__builtin_choose_expr(RVBOX_IS_(p, void), (int (*)(int))0, (int (*)(p))0)(0 /* no structures */))
#define RVBOX_COST_(result, parameters) ((sizeof(result) > 16) * RVBOX_UNFIT_ + RVBOX_PAD_ parameters)
/* Pads the list to 15 with void. Any 15 parameters exceed the limit, so later ones are ignored. */
#define RVBOX_PAD_(...) \
    RVBOX_SUM_(RVBOX_TERM_, __VA_ARGS__, void, void, void, void, void, void, void, void, void, void, void, void, void, void, )
#define RVBOX_SUM_(T, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, ...) \
    T(a) + T(b) + T(c) + T(d) + T(e) + T(f) + T(g) + T(h) + T(i) + T(j) + T(k) + T(l) + T(m) + T(n) + T(o)
#define RVBOX_TERM_(p) (RVBOX_IS_(p, void) ? 0 : RVBOX_PARAMETER_COST_(p))
#endif
// clang-format on

/* Declares a host function, with up to six integer or pointer arguments and eight floating-point ones, and a
 * result of up to 16 bytes. With the soft-float ABI, floating-point arguments count as integers. Anything
 * else, such as a structure by value, does not compile. It may stand in a header. The stub makes an ecall
 * whose number is the address of the name, in the section rvbox_imports. */
#define RVBOX_IMPORT(result, name, parameters)                                                               \
    RVBOX_ASSERT_(RVBOX_FITS_(RVBOX_COST_(result, parameters)),                                              \
                  "RVBOX_IMPORT(" #name ") takes at most 6 integers or pointers and 8 floats or doubles, "   \
                  "and returns plain data of at most 16 bytes; pass the rest through a pointer");            \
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
