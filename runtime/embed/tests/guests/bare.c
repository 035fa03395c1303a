/* A plugin with no C library and no entry point. */
#include "rvbox_guest.h"

#define EXPORT(result, name, parameters)                                                                     \
    result name parameters;                                                                                  \
    RVBOX_EXPORT(name);                                                                                      \
    __attribute__((noinline)) result name parameters

/* The test decides what these do. */
RVBOX_IMPORT(long, host, (long a, long b));
RVBOX_IMPORT(double, host_real, (double a, float b, long c));

long cells[4] = { 11, 22, 33, 44 };
RVBOX_EXPORT(cells);
static long counter;
static _Thread_local long thread_local_value = 7;

__attribute__((constructor)) static void construct(void) { counter = 100; }

EXPORT(long, add, (long a, long b)) { return a + b; }
EXPORT(long, count, (void)) { return ++counter; }
EXPORT(long, count_local, (void)) { return ++thread_local_value; }
EXPORT(double, divide, (double a, double b)) { return a / b; }
EXPORT(float, halve, (float a)) { return a / 2; }
EXPORT(struct rvbox_range, heap, (void)) { return rvbox_heap(); }
EXPORT(uint64_t, memory_size, (void)) { return rvbox_memory_size(); }
EXPORT(long, load, (const volatile long *at)) { return *at; }
EXPORT(void, store, (volatile long *at, long value)) { *at = value; }
EXPORT(long, call_host, (long a, long b)) { return host(a, b) + 1; }
EXPORT(double, call_host_real, (double a)) { return host_real(a / 3, 0.5F, 9) * 2; }
EXPORT(long, call_pointer, (long (*function)(void))) { return function() + 1; }

/* Each argument has a decimal place of its own. */
EXPORT(double, many,
       (double d0, double d1, double d2, double d3, double d4, double d5, double d6, float f7, double d8,
        long i0, long i1, long i2, long i3, long i4, long i5, long i6))
{
    const double all[] = { d0, d1, d2, d3, d4, d5, d6, f7, d8, i0, i1, i2, i3, i4, i5, i6 };
    double sum = 0;
    for (int k = 0; k < 16; k++) sum = sum * 10 + all[k];
    return sum;
}

EXPORT(long, spilled,
       (long a, long b, long c, long d, long e, long f, long g, long h, long i, long j, long k))
{
    return a + b + c + d + e + f + g + h + 100 * i + 10000 * j + 1000000 * k;
}

EXPORT(long, invert, (const unsigned char *from, unsigned char *to, long length))
{
    long sum = 0;
    for (long k = 0; k < length; k++) sum += from[k] + to[k], to[k] = ~from[k];
    return sum;
}

EXPORT(long, fill_from_host, (long *to, long length))
{
    for (long k = 0; k < length; k++) to[k] = host(k, 0);
    return length;
}

EXPORT(long, call_host_often, (long times))
{
    long sum = 0;
    while (times--) sum = host(sum, 1);
    return sum;
}

EXPORT(double, call_host_real_often, (long times))
{
    double sum = 0;
    for (long k = 0; k < times; k++) sum += host_real((double)k * 0.1, 0, 0);
    return sum;
}

#define VECTOR(code) ".option push\n.option arch, +v\n" code "\n.option pop"

/* Gives the first doubleword of v1, with no vsetvli. */
EXPORT(long, read_vector, (void))
{
    long bytes[16];
    __asm__ volatile(VECTOR("vs1r.v v1, (%0)") : : "r"(bytes) : "memory");
    return bytes[0];
}

EXPORT(long, keep_vector, (long value))
{
    __asm__ volatile(VECTOR("vsetivli zero, 2, e64, m1, ta, ma; vmv.v.x v1, %0") : : "r"(value));
    host_real(0, 0, 0);
    return read_vector();
}

/* Loads `value` into the first element of v1, and faults at the second. */
EXPORT(void, fault_in_vector, (long value))
{
    __asm__ volatile(VECTOR("vsetivli zero, 2, e64, m1, ta, ma; vlse64.v v1, (%0), %1")
                     :
                     : "r"(&value), "r"(-(long)&value)
                     : "memory");
}

EXPORT(double, multiply, (double a, double b)) { return a * b; }

/* Adds one to two shared counters, in two ways, and waits until the second reaches `total`. */
EXPORT(void, race, (long *counters, long times, long total))
{
    while (times--) {
        __atomic_fetch_add(&counters[0], 1, __ATOMIC_RELAXED);
        for (long old = 0; !__atomic_compare_exchange_n(&counters[1], &old, old + 1, 1, __ATOMIC_RELAXED,
                                                        __ATOMIC_RELAXED);)
            continue;
    }
    while (__atomic_load_n(&counters[1], __ATOMIC_RELAXED) != total) continue;
}

/* Counts in a register until told to stop, and shows its progress. */
EXPORT(long, count_until, (volatile long *stop, volatile long *progress))
{
    long rounds = 0;
    while (!*stop) *progress = ++rounds;
    return rounds;
}

EXPORT(void, touch_pages, (volatile char *start, long pages))
{
    for (long k = 0; k < pages; k++) start[k * 4096] = 1;
}

EXPORT(void, spin, (void))
{
    for (;;) __asm__ volatile("");
}

EXPORT(void, signal_then_spin, (void))
{
    host(0, 0);
    spin();
}

EXPORT(void, unused_load, (long *unmapped))
{
    __asm__ volatile("sd %0, 0(%0); ld t0, 0(%1); sd %0, 8(%0)"
                     :
                     : "r"(cells), "r"(unmapped)
                     : "t0", "memory");
}

EXPORT(long, recurse, (long depth))
{
    volatile long local = depth;
    return (depth ? recurse(depth - 1) : host(0, 0)) + (local == depth);
}

/* Holds values in saved registers and on the stack across a host call. */
EXPORT(long, keep_state, (long seed))
{
    volatile long frame[8];
    for (int k = 0; k < 8; k++) frame[k] = seed + k;
    long a = count(), b = add(seed, 1), answer = host(seed, 0);
    for (int k = 0; k < 8; k++)
        if (frame[k] != seed + k) return -1;
    return a > 100 && b == seed + 1 ? answer : -2;
}

EXPORT(long, third, (long *at, long how))
{
    if (how == 1) __asm__ volatile("ebreak");
    if (how == 2) host(0, 0);
    return add(how, 1) + *(volatile long *)at;
}
EXPORT(long, second, (long *at, long how)) { return (how == 3 ? load(at) : third(at, how)) + 2; }
EXPORT(long, first, (long *at, long how)) { return second(at, how) + 1; }

EXPORT(long, system_call, (long a, long b, long c, long d, long e, long f, long number))
{
    register long a0 __asm__("a0") = a, a1 __asm__("a1") = b, a2 __asm__("a2") = c, a3 __asm__("a3") = d;
    register long a4 __asm__("a4") = e, a5 __asm__("a5") = f, a7 __asm__("a7") = number;
    __asm__ volatile("ecall" : "+r"(a0) : "r"(a1), "r"(a2), "r"(a3), "r"(a4), "r"(a5), "r"(a7) : "memory");
    return a0;
}

EXPORT(long, swap_fcsr, (long value))
{
    __asm__ volatile("fscsr %0, %0" : "+r"(value));
    return value;
}

/* Sets the rounding mode, divides, and leaves in one of three ways. */
EXPORT(double, round_and_leave, (long mode, long how, double a, double b))
{
    __asm__ volatile("fsrm %1; fdiv.d %0, %0, %2" : "+f"(a) : "r"(mode), "f"(b));
    if (how == 1) host(0, 0);
    if (how == 2) load(0);
    return a;
}

/* A linked list whose nodes name host objects, for the host to walk. */
struct node {
    struct node *next;
    uint64_t handle;
    const char *name;
    uint64_t shifted_text, shifted_length;
} nodes[8];
RVBOX_EXPORT(nodes);

EXPORT(long, visit_nodes, (long k)) { return host((long)&nodes[k & 7], (long)nodes[k & 7].name); }

/* These three are assembly, since they are about every register. */
void fill_registers(long value), dump_registers(long *to);
long store_conditional(long *at);
RVBOX_EXPORT(fill_registers);
RVBOX_EXPORT(dump_registers);
RVBOX_EXPORT(store_conditional);
__asm__(".pushsection .text\n"
        ".macro each op, list:vararg\n .irp n, \\list\n \\op \\n\n .endr\n .endm\n"
        ".macro all_x op\n each \\op, "
        "5,6,7,8,9,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31\n .endm\n"
        ".macro all_f op\n each \\op, 0,1,2,3,4,10\n all_x \\op\n .endm\n"
        ".macro fill_x n\n mv x\\n, a0\n .endm\n"
        ".macro fill_f n\n fmv.d.x f\\n, a0\n .endm\n"
        ".macro dump_x n\n sd x\\n, 8 * \\n(a0)\n .endm\n"
        ".macro dump_f n\n fsd f\\n, 256 + 8 * \\n(a0)\n .endm\n"
        ".globl fill_registers, dump_registers, store_conditional\n"
        "fill_registers:\n lla t0, cells\n lr.d t0, (t0)\n all_x fill_x\n all_f fill_f\n ret\n"
        "dump_registers:\n all_x dump_x\n all_f dump_f\n ret\n"
        "store_conditional:\n sc.d a0, a0, (a0)\n ret\n"
        ".popsection");
