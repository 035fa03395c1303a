/* Prints a greeting, its arguments and its environment. With the argument "work" it instead repeats a
 * computation until its standard input ends, and fails if the result ever changes or if it has a child. */
#include "bare.h"

#ifndef GREETING
#define GREETING "hello"
#endif

#ifdef PADDING
__asm__(".text; .fill " PADDING);
#endif

static __attribute__((noinline)) uint64_t mix(uint64_t state)
{
    return (state ^ state >> 29) * 0x9e3779b97f4a7c15 + 1;
}

static __attribute__((noinline)) uint64_t work(uint64_t state)
{
    for (int i = 0; i < 1000000; i++) state = mix(state);
    return state;
}

static bool input_has_ended(void)
{
    struct {
        int fd;
        short events, result;
    } input = { .events = 1 };
    long no_time[2] = { 0 };
    return syscall6(73, (long)&input, 1, (long)no_time, 0, 0, 0) != 0;
}

int main(int argc, char **argv)
{
    const char *mode = argc > 1 ? argv[1] : "";
    if (same_text(mode, "work")) {
        static volatile uint64_t seed = 1;
        uint64_t expected = work(seed);
        print("ready\n");
        while (!input_has_ended())
            if (work(seed) != expected) return 1;
        print_hex(expected);
        print("\n");
        return syscall6(260, -1, 0, 1, 0, 0, 0) != -10; /* wait4() finds no child */
    }
    print(GREETING "\n");
    for (char **word = argv; word <= argv + argc || *word; word++) {
        print(*word ? *word : "--");
        print("\n");
    }
    return 0;
}
