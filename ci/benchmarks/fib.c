/* Nothing but calls and returns. */
#include <stdio.h>

__attribute__((noinline)) long fib(long n) { return n < 2 ? n : fib(n - 1) + fib(n - 2); }

int main(int argc, char **argv)
{
    (void)argv;
    printf("%ld\n", fib(41 + argc));
}
